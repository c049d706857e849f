"""torch_npu's process group in front of libhccl.so, on simulated ranks."""

import json
import os
import re
import textwrap
import time

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.testing import assert_close

from plait import JobFailure

SAME_WEIGHTS = "has the weights of a CPU run"


def join():
    torch.npu.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("hccl")
    return dist.get_rank()


def collectives():
    rank, results = join(), {}

    def own(*values, dtype=torch.float32):
        return torch.tensor(values, dtype=dtype, device="npu") + 10 * rank

    def run(name, output, *arguments, **options):
        getattr(dist, name)(output, *arguments, **options)
        results[name] = torch.stack(list(output)).tolist()

    run("all_reduce", own(1, 2), op=dist.ReduceOp.AVG)
    run("broadcast", own(1, 2, dtype=torch.int64), 2)
    run("all_gather", [own(0, dtype=torch.uint8) for _ in range(3)], own(1, dtype=torch.uint8))
    run("all_gather_into_tensor", own(0, 0, 0), own(2))
    run("reduce_scatter_tensor", own(0), own(1, 2, 3))
    run("all_to_all_single", own(0, 0, 0), own(1, 2, 3))

    received = own(0)
    ring = (
        dist.P2POp(dist.isend, own(5), (rank + 1) % 3),
        dist.P2POp(dist.irecv, received, (rank - 1) % 3),
    )
    for work in dist.batch_isend_irecv(list(ring)):
        work.wait()
    results["ring"] = (received + 1).tolist()

    results["objects"] = [None] * 3
    dist.all_gather_object(results["objects"], "x" * rank)
    ends, total = dist.new_group([0, 2]), own(1)
    if rank != 1:
        work = dist.all_reduce(total, group=ends, async_op=True)
        while not work.is_completed():
            pass
    results["subgroup"] = total.tolist()

    graph, source = torch.npu.NPUGraph(), own(1)
    with torch.npu.graph(graph):
        doubled = source * 2
        dist.all_reduce(doubled)
    for _ in range(2):
        source += 1
        graph.replay()
    results["graph"] = doubled.tolist()
    graph.reset()

    dist.barrier()
    dist.destroy_process_group()
    return results


def test_collectives(run_ranks):
    # Launch scripts often set these two.
    env = {"TASK_QUEUE_ENABLE": "2", "PYTORCH_NPU_ALLOC_CONF": "expandable_segments:True"}
    for rank, results in enumerate(run_ranks(collectives, 3, env=env)):
        assert results == {
            "all_reduce": [11, 12],
            "broadcast": [21, 22],
            "all_gather": [[1], [11], [21]],
            "all_gather_into_tensor": [2, 12, 22],
            "reduce_scatter_tensor": [30 + 3 * (rank + 1)],
            "all_to_all_single": [rank + 1, rank + 11, rank + 21],
            "ring": [6 + 10 * ((rank - 1) % 3)],
            "objects": ["", "x", "xx"],
            "subgroup": [11 if rank == 1 else 22],
            "graph": [2 * (3 + 13 + 23)],
        }


def normalise(layer, batch, weights):
    batch = batch.clone().requires_grad_()
    result = layer(batch)
    (result * weights).sum().backward()
    return [each.detach().cpu() for each in (result, batch.grad, layer.running_var)]


def normalise_with_cuda_names(batch, weights):
    from torch_npu.contrib import transfer_to_npu  # noqa: F401

    rank = int(os.environ["LOCAL_RANK"])
    torch.cuda.set_device(rank)
    dist.init_process_group("nccl")
    layer = nn.parallel.DistributedDataParallel(nn.SyncBatchNorm(3).cuda(), device_ids=[rank])
    layer.running_var = layer.module.running_var
    results = normalise(layer, batch.chunk(2)[rank].cuda(), weights.chunk(2)[rank].cuda())
    dist.destroy_process_group()
    return results


def test_sync_batch_norm_in_a_script_for_cuda(run_ranks):
    batch, weights = torch.randn(2, 8, 3, 5, generator=torch.Generator().manual_seed(0))
    result, gradient, variance = normalise(nn.BatchNorm1d(3), batch, weights)
    for rank, got in enumerate(run_ranks(normalise_with_cuda_names, 2, batch, weights)):
        assert_close(got, [result.chunk(2)[rank], gradient.chunk(2)[rank], variance])


def forget_to_wait():
    join()
    gradient = torch.ones(4, device="npu")
    dist.all_reduce(gradient)
    dist.all_reduce(gradient, async_op=True)
    halved = gradient / 2
    # This gives torch_npu's watchdog the time to see the collective end, which orders nothing.
    time.sleep(1.5)
    return halved.tolist()


def test_missing_wait_is_a_race(run_ranks, capsys):
    with pytest.raises(JobFailure):
        run_ranks(forget_to_wait, 2)
    assert re.search(r"race on .* a read by aten::div on stream", capsys.readouterr().err)


def read_too_early_and_leave():
    """The race shows only while torch_npu shuts down, which does no more than warn."""
    rank, gradient = join(), torch.ones(4).npu()
    dist.all_reduce(gradient)
    time.sleep(rank)
    dist.all_reduce(gradient, async_op=True)
    return gradient.tolist() if rank == 0 else None


def test_race_that_the_program_never_hears_of_fails_the_job(run_ranks):
    with pytest.raises(JobFailure, match="race on"):
        run_ranks(read_too_early_and_leave, 2)


def test_trace_shows_overlap_and_the_summary_a_step_time(launch, tmp_path):
    program = """
        import os, torch, torch.distributed as dist
        torch.npu.set_device(int(os.environ["LOCAL_RANK"]))
        dist.init_process_group("hccl")
        weight, bucket = torch.ones(1024, 1024, device="npu"), torch.ones(2**21, device="npu")
        optimizer = torch.optim.SGD([weight])
        for _ in range(4):
            work = dist.all_reduce(bucket, async_op=True)
            weight @ weight
            work.wait()
            optimizer.step()
        dist.destroy_process_group()
    """
    trace = tmp_path / "trace.json"
    job = launch("-c", textwrap.dedent(program), ranks=2, flags=["--trace", trace])
    assert job.returncode == 0, job.stderr
    events = json.loads(trace.read_text())["traceEvents"]
    product, collective = (
        [(e["ts"], e["ts"] + e["dur"]) for e in events if e["name"] == name and e["pid"] == pid]
        for pid in [next(e["pid"] for e in events if e["name"] == "aten::mm")]
        for name in ("aten::mm", "allreduce")
    )
    start, end = min(collective)
    assert start <= min(product)[1] < end
    # The product hides behind the collective, so a step is as long as that.
    step = float(re.search(r"step time: ([\d.]+) us", job.stderr)[1])
    assert step == pytest.approx(max(collective)[1] - max(collective)[0], rel=0.02)


def test_four_ways_of_training_under_torchrun(launch, examples):
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node", "4", "--local-addr", "127.0.0.1"]
    torchrun += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    job = launch(*torchrun, examples.parent / "torch-npu/parallel.py")
    assert (job.returncode, job.stdout.count(SAME_WEIGHTS)) == (0, 16), job.stderr
    assert "plait: error" not in job.stderr


@pytest.mark.parametrize("product", ["atlas-800", "ascend-950"])
def test_other_products(launch, examples, product):
    job = launch(examples.parent / "torch-npu/parallel.py", "ddp", ranks=2, topology=product)
    assert (job.returncode, job.stdout.count(SAME_WEIGHTS)) == (0, 2), job.stderr


def test_hugging_face_trainer(launch, examples):
    job = launch(examples.parent / "torch-npu/trainer.py", ranks=2)
    assert job.returncode == 0, job.stderr
    assert f"Rank 1 on npu:1 {SAME_WEIGHTS}" in job.stdout
