#!/usr/bin/env bash
# use_python_package.sh EXAMPLES: uses the Plait that pip has installed in the first environment on
# PATH, which must also have pytest. EXAMPLES is the folder of that name.
set -euo pipefail
trap 'echo "Failed: $BASH_COMMAND" >&2' ERR
examples=$1
prefix=$(python -c 'from plait._installation import prefix; print(prefix())')
[[ $prefix == */site-packages/plait/_prefix ]]

# Flows share the links of this topology, so the prediction needs SimGrid's solver.
rows=$(plait predict -t "$prefix/share/plait/topologies/a2-128-leaf-spine.yaml" \
  --op alltoall --bytes 64KiB --check --format csv)
[[ $rows == *alltoall,128,*passed* ]]
python "$examples/python/sweep.py" >/dev/null

sums=$(plait run -t atlas-800t-a2 -n 4 -- python "$examples/python/groups.py")
[[ $sums == *"The odd ranks add up to 4"* ]]

cat >test_installed.py <<'PYTHON'
from hccl.manage.api import get_rank_id
from npu_bridge.hccl import hccl_ops

def gather():
    return hccl_ops.allgather(get_rank_id(), 2).tolist()

def test_the_fixture_and_the_vendors_names(run_ranks):
    assert run_ranks(gather, 2) == [[0, 1], [0, 1]]
PYTHON
pytest -q -p no:cacheprovider --import-mode=importlib test_installed.py
