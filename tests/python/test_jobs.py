"""How jobs start and end, and which CANN and which `hccl` they get."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import plait
from plait import hccl_ops
from plait._runtime import toolkit
from plait.hccl.manage.api import get_rank_id

PRELUDE = """
import numpy as np
from plait import hccl_ops
from plait.hccl.manage.api import *
rank = get_rank_id()
"""


def test_an_exception_ends_the_job_with_its_traceback(launch):
    script = """
if rank == 1:
    hccl_ops.send(np.ones(4), 0, 0)
    1 / 0
hccl_ops.allreduce(np.int32(1), "sum")
"""
    job = launch("-c", PRELUDE + script, ranks=2)
    assert job.returncode == 1
    assert "Traceback" in job.stderr
    assert "ZeroDivisionError" in job.stderr


def test_a_rank_that_exits_still_delivers_what_it_sent(launch):
    script = """
if rank == 0:
    hccl_ops.send(np.int32(42), 0, 1)
else:
    import time; time.sleep(0.5)
    print(hccl_ops.receive([], np.int32, 0, 0))
"""
    job = launch("-c", PRELUDE + script, ranks=2)
    assert (job.returncode, job.stdout) == (0, "42\n"), job.stderr


@pytest.mark.parametrize("taken", ["pass", "hccl_ops.receive([], np.int32, 8, 0)"])
def test_a_message_that_is_never_received_fails_the_job(launch, tmp_path, taken):
    """It stays with the sender, or the receiver sets it aside on the way to a later one."""
    script = f"""
unflushed = open(f"{tmp_path}/{{rank}}", "w")
unflushed.write("kept")
if rank == 0:
    hccl_ops.send(np.int32(1), 7, 1)
    hccl_ops.send(np.int32(2), 8, 1)
else:
    {taken}
"""
    job = launch("-c", PRELUDE + script, ranks=2)
    assert job.returncode == 1
    assert "a message with tag 7 on 'hccl_world_group:0>1' was never received" in job.stderr
    assert [(tmp_path / rank).read_text() for rank in "01"] == ["kept", "kept"]


def test_ranks_that_wait_for_each_other_are_told_so(launch):
    job = launch("-c", PRELUDE + "hccl_ops.receive([], np.int32, 0, 1 - rank)", ranks=2)
    assert job.returncode == 1
    assert "rank 0 waits for rank 1 in a receive" in job.stderr


def test_the_fixture_reports_the_rank_that_failed_first(run_ranks):
    def work(culprit):
        assert get_rank_id() != culprit, "on purpose"
        hccl_ops.allreduce(np.int32(1), "sum")

    with pytest.raises(
        plait.JobFailure, match=r"(?s)^rank 1 raised.*in work.*!= culprit.*on purpose"
    ):
        run_ranks(work, 2, 1)


def test_the_fixture_gives_up_in_time(run_ranks):
    with pytest.raises(plait.JobFailure, match="did not finish"):
        run_ranks(time.sleep, 1, 1000, timeout=0.2)
    with pytest.raises(plait.InputError, match="9 processes"):
        run_ranks(int, 9, topology="atlas-800t-a2")


def test_mpirun_needs_no_rank_table():
    script = PRELUDE + "assert hccl_ops.allgather(np.int32(rank), 2).tolist() == [0, 1]"
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
    command = ["plait", "run", "-t", "atlas-800t-a2", "--", *mpirun, sys.executable, "-c", script]
    subprocess.run(command, check=True, timeout=300)


def test_the_virtual_cann_is_never_chosen_unasked_beside_a_real_one(monkeypatch, tmp_path):
    monkeypatch.delenv("ASCEND_HOME_PATH", raising=False)
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    real = tmp_path / "Ascend"
    monkeypatch.setattr(toolkit, "SIGNS_OF_CANN", [str(real)])
    virtual = toolkit.chosen_home()
    assert toolkit.is_virtual(virtual)

    (real / "lib64").mkdir(parents=True)
    with pytest.raises(plait.CannError, match=r"set_env\.sh"):
        toolkit.chosen_home()
    (real / "lib64/libascendcl.so").touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(real / "lib64"))
    assert toolkit.chosen_home() == real.resolve()
    monkeypatch.setenv("ASCEND_HOME_PATH", str(virtual))
    assert toolkit.chosen_home() == virtual


def test_the_vendors_packages_win_wherever_they_are_on_the_path(launch, tmp_path):
    def origins():
        script = """
from hccl.manage.api import get_rank_id
from npu_bridge.hccl import hccl_ops
print(get_rank_id.__module__, hccl_ops.alltoallv.__module__)
"""
        folders = os.environ.get("PYTHONPATH"), Path(plait.__file__).parent / "_vendor_names"
        path = os.pathsep.join(str(folder) for folder in (*folders, tmp_path) if folder)
        job = launch("-c", script, topology=None, env={**os.environ, "PYTHONPATH": path})
        return job.stdout.split() or job.stderr

    (tmp_path / "hccl/manage").mkdir(parents=True)
    assert origins() == ["plait.hccl.manage.api", "plait.hccl_ops"]
    (tmp_path / "hccl/__init__.py").touch()
    (tmp_path / "hccl/manage/api.py").write_text("def get_rank_id(): pass")
    assert origins() == ["hccl.manage.api", "plait.hccl_ops"]
