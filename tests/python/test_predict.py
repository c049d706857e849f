import dataclasses
import json
import multiprocessing
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import plait

A2 = "atlas-800t-a2"


def test_a_ring_takes_the_time_of_its_closed_form():
    network = {"bandwidth": "10GB/s", "latency": "0us"}
    cluster = {"product": "ideal", "servers": np.int64(4), "network": network}
    result = plait.predict(cluster, "allreduce", 40_000_000, algorithm="ring")
    assert result.time_us == pytest.approx(2 * 3 / 4 * 40e6 / 10e9 * 1e6)
    assert (result.ranks, result.bytes, result.algorithm) == (4, 40_000_000, "ring")


@pytest.mark.parametrize(
    ("keywords", "flags"),
    [
        ({"op": "allreduce", "dtype": "fp16", "reduce": "max"}, "--dtype fp16 --reduce max"),
        ({"op": "reduce", "ranks": [0, 2, 5], "root": 1}, "--ranks 0,2,5 --root 1"),
        ({"op": "allgather", "ranks": 4, "check": True}, "--ranks 0-3 --check"),
        ({"op": "alltoall", "groups": "strided:2", "iters": 3}, "--groups strided:2 --iters 3"),
        ({"op": "broadcast", "algorithm": "stock", "engine": "aiv"}, "--algo stock --engine aiv"),
        (
            {"op": "allreduce", "algorithm": "deployed", "expansion_mode": "AIV"},
            "--algo deployed --expansion-mode AIV",
        ),
        ({"op": "allreduce", "deterministic": True}, "--deterministic true"),
    ],
)
def test_it_answers_as_the_command_does(keywords, flags):
    command = f"plait predict -t {A2} --op {keywords['op']} --bytes 1MiB --format json {flags}"
    (expected,) = json.loads(subprocess.check_output(command.split()))["results"]
    result = dataclasses.asdict(plait.predict(A2, bytes="1MiB", **keywords))
    assert {name: result[name] for name in expected} == expected


def test_lists_and_ranges_give_lists():
    assert [r.bytes for r in plait.predict(A2, "allreduce", "1KiB:4KiB")] == [1024, 2048, 4096]
    assert [r.bytes for r in plait.predict(A2, "allreduce", np.array([64]))] == [64]
    assert plait.predict(A2, "allreduce", np.array(64)).bytes == 64
    results = plait.predict(A2, "allreduce", 1e6, algorithm=["ring", "stock"])
    assert [result.requested for result in results] == ["ring", "stock"]


def test_deployed_follows_the_expansion_mode_of_the_environment(monkeypatch):
    assert plait.predict(A2, "allreduce", "1KiB", algorithm="deployed").library == "plait"
    monkeypatch.setenv("HCCL_OP_EXPANSION_MODE", "AIV")
    result = plait.predict(A2, "allreduce", "1KiB", algorithm="deployed")
    assert (result.library, result.engine) == ("vendor", "aiv")


def test_counts_may_be_a_matrix():
    assert plait.predict(A2, "alltoallv", counts=np.full((2, 2), 100), ranks=2).bytes == 800


def test_counts_as_numbers_give_what_their_file_gives(tmp_path):
    (tmp_path / "counts.csv").write_text("0,700000\n30,5\n")
    expected = plait.predict(A2, "alltoallv", counts=tmp_path / "counts.csv", ranks=2)
    assert plait.predict(A2, "alltoallv", counts=[[0, 7e5], [30, 5]], ranks=2) == expected
    assert plait.predict(A2, "allgatherv", counts=iter([3, 4]), ranks=2).bytes == 28


@pytest.mark.parametrize(
    ("counts", "cause"),
    [
        ([1, -2], "not -2"),
        ([1, 2.5], "not 2.5"),
        ([1, None], "not None"),
        ([[1, 2], [3]], "one row has 1 counts"),
        ([1, 2, 3], "this has 1 by 3"),
        ([], "this has 1 by 0"),
    ],
)
def test_bad_counts_are_named(counts, cause):
    with pytest.raises(plait.InputError, match=cause):
        plait.predict(A2, "alltoallv", counts=counts, ranks=2)


def test_both_simulators_agree():
    cluster = {"product": A2, "servers": [4, 4]}
    fast = plait.predict(cluster, "allreduce", "4MiB")
    reference = plait.predict(cluster, "allreduce", "4MiB", simulator="simgrid")
    assert fast.time_us == pytest.approx(reference.time_us, rel=1e-3)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"topology": "missing.yaml"}, "missing.yaml"),
        ({"topology": {"product": A2, "servrs": 2}}, "servrs"),
        ({"topology": 8}, "topology"),
        ({"op": "allreduse"}, "allreduse"),
        ({"bytes": -1}, "-1"),
        ({"bytes": None}, "bytes"),
        ({"ranks": [0, 99]}, "99"),
        ({"ranks": []}, "ranks"),
        ({"plugins": "absent.so"}, "absent.so"),
        ({"plugins": [1]}, "plugin"),
        ({"iters": 0}, "iters"),
        ({"simulator": "simgird"}, "unknown simulator 'simgird'; did you mean 'simgrid'"),
        ({"algorithm": "nothing"}, "nothing"),
        ({"topology": {"product": A2, "servers": 64}, "bytes": "64GiB", "check": True}, "memory"),
    ],
)
def test_bad_input_is_named(keywords, cause):
    with pytest.raises(plait.InputError, match=cause):
        plait.predict(**{"topology": A2, "op": "allreduce", "bytes": 1024, **keywords})


def test_a_fault_that_stops_the_job_is_a_job_failure():
    cluster = {"product": "ideal", "servers": 2, "faults": [{"nic": 1, "down_at": "1us"}]}
    with pytest.raises(plait.JobFailure):
        plait.predict(cluster, "allreduce", "1GiB")


def time_of(size):
    return plait.predict(A2, "allreduce", size).time_us


def test_threads_and_forks_agree():
    sizes = [1 << 10, 1 << 20, 1 << 24]
    expected = list(map(time_of, sizes))
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map(time_of, sizes) == expected
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(time_of, sizes)) == expected


def test_ctrl_c_ends_a_simulation_of_hours():
    expected = time_of(1024)
    threading.Timer(0.3, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        plait.predict(A2, "allreduce", "1GiB", iters=10**7, exact=True)
    assert time_of(1024) == expected
    with pytest.raises(KeyboardInterrupt):  # The handler is still Python's.
        signal.raise_signal(signal.SIGINT) or time.sleep(1)


def test_mpi4py_works_beside_it(launch):
    script = f"""
import plait
before = plait.predict("{A2}", "allreduce", 1024)
from mpi4py import MPI
assert MPI.COMM_WORLD.allreduce(21) == 21 and "SMPI" not in MPI.Get_library_version()
assert plait.predict("{A2}", "allreduce", 1024) == before
"""
    job = launch("-c", script, topology=None)
    assert job.returncode == 0, job.stderr


def test_symmetric_memory_reaches_the_model_of_the_vendor():
    call = ("atlas-800t-a3", "allgather", "64MiB")
    assert plait.predict(*call, algorithm="stock").algorithm == "hccl-double-ring"
    assert plait.predict(*call, algorithm="stock", symmetric=True).algorithm == "hccl-zero-copy"
