"""What a report says about a PyTorch program that is wrong, and that a slow one draws none."""

import functools
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PRELUDES = {
    "plait": "import plait.torch; device = 'cpu'",
    "hccl": "import torch_npu; device = 'npu'; torch.npu.set_device(int(os.environ['LOCAL_RANK']))",
}


@pytest.fixture(params=PRELUDES)
def backend(request):
    return request.param


@functools.cache
def python_for(backend):
    """torch_npu has an environment of its own."""
    if backend == "plait":
        return sys.executable
    script = Path(__file__).parents[3] / "scripts/python-env"
    return subprocess.check_output([script, "torch-npu"], text=True).strip() + "/bin/python"


def run(folder, backend, body, ranks=2, variables=()):
    """The body's first line is line 10 of job.py."""
    head = [
        "import os, threading, time, torch, torch.distributed as dist",
        PRELUDES[backend],
        f"dist.init_process_group({backend!r})",
        "rank = dist.get_rank()",
        "def ones(**options): return torch.ones(4, device=device, **options)",
        "def heartbeat():\n    while threading.main_thread().is_alive(): time.sleep(0.5)",
    ]
    lines = [*head, *[""] * (8 - len(head)), textwrap.dedent(body).strip()]
    (folder / "job.py").write_text("\n".join(lines))
    launch = ["plait", "run", "-t", "atlas-800t-a2", "-n", str(ranks), "--"]
    command = ["env", "OMP_NUM_THREADS=1", *variables, *launch, python_for(backend), "job.py"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=90)


def test_idle_threads_hide_no_cycle_and_the_report_names_lines_and_mesh(tmp_path, backend):
    body = """
        mesh = dist.init_device_mesh(device, (1, 2, 2), mesh_dim_names=("pp", "dp", "tp"))
        a, b = mesh.get_group("tp"), mesh.get_group("dp")
        x = ones()
        for group in a, b: dist.all_reduce(x, group=group)
        threading.Thread(target=lambda: [time.sleep(0.1) for _ in range(9999)], daemon=True).start()
        for group in (a, b) if rank in (0, 3) else (b, a): dist.all_reduce(x, group=group), x.cpu()
    """
    ran = run(tmp_path, backend, body, ranks=4)
    assert ran.returncode == 1
    assert "deadlock" in ran.stderr
    assert "(mesh dimension 'tp', global ranks 2-3), at " in ran.stderr
    assert "(mesh dimension 'dp', global ranks 0,2), at " in ran.stderr
    assert "job.py:15" in ran.stderr
    assert "is busy" not in ran.stderr


def test_groups_that_are_first_used_in_opposite_orders(tmp_path, backend):
    body = """
        dist.all_reduce(ones()), threading.Thread(target=heartbeat).start()
        a, b, x = dist.new_group([0, 1]), dist.new_group([0, 1]), ones()
        for group in (a, b) if rank else (b, a): dist.all_reduce(x, group=group)
        print(x)
    """
    ran = run(tmp_path, backend, body)
    assert ran.returncode == 1
    assert "deadlock" in ran.stderr
    assert "the program is at " in ran.stderr
    assert "job.py:12 on global ranks 0-1" in ran.stderr


def test_a_deadlock_that_only_the_simulated_operators_cause_says_so(tmp_path):
    body = """
        gloo, x = dist.new_group(backend="gloo"), ones()
        dist.all_reduce(x)
        if rank == 0: dist.all_reduce(x), x + 1
        dist.barrier(gloo)
        if rank == 1: dist.all_reduce(x)
    """
    assert "NPUs would not deadlock" in run(tmp_path, "hccl", body).stderr


def test_a_backward_pass_that_one_rank_skips(tmp_path, backend):
    body = """
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1).to(device))
        other = dist.new_group([0, 1])
        dist.barrier(other)
        if rank == 0: model(ones()).sum().backward()
        dist.barrier(other)
    """
    ran = run(tmp_path, backend, body)
    assert ran.returncode == 1
    assert "deadlock" in ran.stderr
    assert "job.py:13" in ran.stderr
    assert "job.py:14" in ran.stderr


def test_a_slow_rank_is_no_deadlock_however_it_waits(tmp_path, backend):
    body = """
        gloo, x = dist.new_group(backend="gloo"), ones()
        dist.all_reduce(x)
        loader = threading.Thread(target=time.sleep, args=[3], daemon=True)
        if rank == 1: loader.start(), loader.join()
        dist.all_reduce(x), x.tolist()
        if rank == 0: time.sleep(3)
        pending = dist.all_reduce(x, async_op=True) if rank == 1 else None
        dist.barrier(gloo)
        (pending or dist.all_reduce(x, async_op=True)).wait()
        assert x.tolist() == [8] * 4
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1).to(device))
        result = model(ones())
        if rank == 0: result.register_hook(lambda _: time.sleep(3))
        result.sum().backward()
        assert model.module.bias.grad.item() == 1
    """
    ran = run(tmp_path, backend, body)
    assert ran.returncode == 0, ran.stderr


@pytest.mark.parametrize(
    ("dtype", "first", "second"),
    [("float64", "SUM", "MAX"), ("float32", "SUM", "AVG"), ("int32", "SUM", "BAND")],
)
def test_different_reductions_fail_wherever_the_arithmetic_is_done(tmp_path, dtype, first, second):
    body = f"""
        op = dist.ReduceOp.{second} if rank else dist.ReduceOp.{first}
        dist.all_reduce(ones(dtype=torch.{dtype}), op)
    """
    ran = run(tmp_path, "plait", body)
    assert ran.returncode == 1
    assert f"reduction: {first.lower()} on rank 0; {second.lower()} on rank 1" in ran.stderr
    assert "job.py:11" in ran.stderr


def test_a_strict_backend_refuses_what_an_npu_does(tmp_path):
    body = """
        asked = {"float64": "SUM", "int32": "BOR", "bfloat16": "PRODUCT", "bool": "MAX"}
        for dtype, op in asked.items():
            try: dist.all_reduce(ones(dtype=getattr(torch, dtype)), getattr(dist.ReduceOp, op))
            except plait.Error: print(dtype) if rank == 0 else None
    """
    ran = run(tmp_path, "plait", body, variables=["PLAIT_TORCH_STRICT=1"])
    assert ran.stdout.split() == ["float64", "int32", "bfloat16"], ran.stderr


def test_the_profiler_and_frameworks_find_what_gloo_offers(tmp_path):
    body = """
        with torch.profiler.profile() as profile: dist.all_reduce(ones()), dist.barrier()
        assert {"plait:all_reduce", "plait:barrier"} <= {event.name for event in profile.events()}
        assert dist.group.WORLD._get_sequence_number_for_group() == 2
        backend, x = dist.group.WORLD._get_backend(torch.device("cpu")), ones()
        backend.allreduce([x]).wait()
        assert x.tolist() == [2] * 4 and not backend.supports_splitting
    """
    ran = run(tmp_path, "plait", body)
    assert ran.returncode == 0, ran.stderr
