export OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1

# torchrun meets its ranks on a free port of this machine.
export PET_RDZV_BACKEND=c10d PET_RDZV_ENDPOINT=127.0.0.1:0 PET_LOCAL_ADDR=127.0.0.1

# The page's Python runs as the only rank of a job.
python() {
  if [[ $* == *test_page.py ]]; then
    plait run -t atlas-800t-a2 -n 1 -- python "$@"
  else
    command python "$@"
  fi
}

cat >spawns_its_own_ranks.py <<'PYTHON'
import os

import torch

import plait.torch


def work(rank):
    store = f"file://{os.getcwd()}/store"
    torch.distributed.init_process_group("plait", store, rank=rank, world_size=2)
    total = torch.tensor(rank + 1)
    torch.distributed.all_reduce(total)
    assert total == 3


if __name__ == "__main__":
    torch.multiprocessing.start_processes(work, nprocs=2, start_method="fork")
PYTHON
