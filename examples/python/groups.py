"""Groups and collectives on NumPy arrays: plait run -t topologies/a2-16.yaml -n 16 -- python ..."""

import numpy as np

from plait import hccl_ops
from plait.hccl.manage.api import create_group, get_local_rank_size, get_rank_id, get_rank_size

rank, size = get_rank_id(), get_rank_size()
group = "odd" if rank % 2 else "even"
members = list(range(rank % 2, size, 2))
create_group(group, len(members), members)

total = hccl_ops.allreduce(np.array([rank], np.int32), "sum", group=group)
if get_rank_id(group) == 0:
    print(f"The {group} ranks add up to {total[0]}; {get_local_rank_size(group)} are on my server")
