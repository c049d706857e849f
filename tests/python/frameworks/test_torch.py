import runpy
from datetime import timedelta

import pytest

INTEGERS = "uint8", "int8", "int32", "int64"
FLOATS = "float16", "bfloat16", "float32", "float64"
SAME_WEIGHTS = "has the weights of one process"


def collectives(group):
    """Everything that each leaves in its tensors."""
    import torch
    import torch.distributed as dist

    rank, size, op = dist.get_rank(group), dist.get_world_size(group), dist.ReduceOp
    last = dist.get_global_rank(group, size - 1)
    random = torch.Generator().manual_seed(rank)
    results = {}

    def data(*shape, dtype=torch.float32):
        return torch.randint(0, 5, shape, generator=random).to(dtype)

    def run(name, output, *arguments, label="", keep=True, **options):
        getattr(dist, name)(output, *arguments, group=group, **options)
        outputs = output if isinstance(output, list) else [output]
        results[name + label] = [(str(one.dtype), one.tolist()) for one in outputs if keep]

    for dtype in (*INTEGERS, *FLOATS, "bool"):
        for how in "SUM", "PRODUCT", "MAX", "MIN":
            tensor = data(3, 2, dtype=getattr(torch, dtype))
            run("all_reduce", tensor, getattr(op, how), label=dtype + how)
    for how in "BAND", "BOR", "BXOR":
        run("all_reduce", data(4, dtype=torch.int32), getattr(op, how), label=how)
    run("all_reduce", data(4) * size, op.AVG, label="AVG")
    run("all_reduce", data(4, dtype=torch.complex64), label="complex")
    run("all_reduce", data(), label="scalar")
    run("all_reduce", data(0), label="empty")
    run("all_reduce", data(3, 4).t(), label="transposed")
    run("reduce", data(5), last, keep=rank == size - 1)
    run("broadcast", data(5, dtype=torch.bfloat16), last)
    run("all_gather", [data(2, 2) for _ in range(size)], data(2, 2))
    run("all_gather_into_tensor", data(2 * size), data(2))
    run("reduce_scatter", data(2), [data(2) for _ in range(size)])
    run("reduce_scatter_tensor", data(2), data(2 * size))
    wide = {"dtype": torch.float64}
    run("reduce_scatter_tensor", data(2, **wide), data(2 * size, **wide), label="float64")
    run("scatter", data(3), [data(3) for _ in range(size)] if rank == size - 1 else None, last)
    run("all_to_all_single", data(2 * size), data(2 * size))
    sent, received = list(range(size)), [rank] * size
    run("all_to_all_single", data(rank * size, 2), data(sum(sent), 2), received, sent, label="v")

    gathered = [data(3) for _ in range(size)] if rank == size - 1 else None
    dist.gather(data(3), gathered, last, group)
    results["gather"] = gathered and [one.tolist() for one in gathered]
    short = [data(2), data(2)]
    group.broadcast(short[0], size - 1).wait()
    group.reduce(short[1], 0, op.MAX).wait()
    results["short forms"] = [one.tolist() for one in short[: 2 if rank == 0 else 1]]
    results["objects"] = [None] * size
    dist.all_gather_object(results["objects"], {"rank": "r" * rank}, group)
    pieces = [[data(2), data(1)] for _ in range(size)]
    dist.all_gather_coalesced(pieces, [data(2), data(1)], group)
    results["coalesced"] = [torch.cat(of_rank).tolist() for of_rank in pieces]
    tensor = data(4)
    future = dist.all_reduce(tensor, group=group, async_op=True).get_future()
    results["future"] = future.then(lambda done: done.value()[0] + 1).wait().tolist()

    after, before = ((rank + step) % size for step in (1, -1))
    inbox = [data(2), data(3)]
    batch = [
        dist.P2POp(dist.isend, data(3), group_peer=after, group=group, tag=1),
        dist.P2POp(dist.isend, data(2), group_peer=after, group=group, tag=0),
        dist.P2POp(dist.irecv, inbox[0], group_peer=before, group=group, tag=0),
        dist.P2POp(dist.irecv, inbox[1], group_peer=before, group=group, tag=1),
    ]
    for work in dist.batch_isend_irecv(batch):
        work.wait()
    results["messages"] = [one.tolist() for one in inbox]
    dist.barrier(group)
    return results


def what_gloo_lacks(rank):
    import torch
    import torch.distributed as dist

    outputs = [torch.empty(1), torch.empty(2), torch.empty(3)]
    dist.all_gather(outputs, torch.full([rank + 1], float(rank)))
    assert torch.cat(outputs).tolist() == [0, 1, 1, 2, 2, 2]
    share = torch.empty(rank + 1)
    dist.reduce_scatter(share, outputs)
    assert share.tolist() == [3 * rank] * (rank + 1)
    dist.all_to_all(outputs, [torch.full([rank + 1], 10.0 * rank + peer) for peer in range(3)])
    assert [one[0] for one in outputs] == [rank, 10 + rank, 20 + rank]

    beyond_float32 = torch.tensor([2**40 + rank, -(rank // 2)])
    dist.all_reduce(beyond_float32, dist.ReduceOp.AVG)
    assert beyond_float32.tolist() == [2**40 + 1, 0]

    with pytest.raises(ValueError, match="3"):
        dist.broadcast(share, 3, async_op=True)
    with pytest.raises(ValueError, match="any source"):
        dist.recv(share)
    with pytest.raises(RuntimeError, match="sparse"):
        dist.all_reduce(torch.ones(2).to_sparse(), async_op=True).get_future().wait()


def uneven_training(group):
    """DDP with an unused layer, accumulated gradients, and ranks that run out of data in turn."""
    import torch
    import torch.distributed as dist

    rank = dist.get_rank(group)
    torch.manual_seed(rank)
    layers = torch.nn.ModuleList(torch.nn.Linear(2, 2) for _ in range(2))
    layers.forward = lambda inputs: layers[rank % 2](inputs).square().sum()
    model = torch.nn.parallel.DistributedDataParallel(
        layers, process_group=group, find_unused_parameters=True
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    with model.join():
        for _ in range(rank + 1):
            optimizer.zero_grad()
            with model.no_sync():
                model(torch.randn(3, 2)).backward()
            model(torch.randn(3, 2)).backward()
            optimizer.step()
    return list(model.parameters())


def compare_backends(example):
    import torch
    import torch.distributed as dist

    import plait.torch  # noqa: F401

    dist.init_process_group("plait", timeout=timedelta(seconds=100))
    pairs = [(None, dist.new_group(backend="gloo"))]
    subgroups = dist.new_group([0, 2]), dist.new_group([0, 2], backend="gloo")
    if dist.get_rank() != 1:
        pairs.append(subgroups)
    results = [(collectives(ours or dist.group.WORLD), collectives(gloo)) for ours, gloo in pairs]
    torch.testing.assert_close(*map(uneven_training, pairs[0]))
    what_gloo_lacks(dist.get_rank())
    runpy.run_path(example)["main"]()
    dist.destroy_process_group()
    return results


def test_collectives_agree_with_gloo_and_ddp_with_one_process(run_ranks, examples, capfd):
    two_servers = {"product": "atlas-800t-a2", "servers": [2, 1]}
    example, loopback = str(examples / "train_torch.py"), {"GLOO_SOCKET_IFNAME": "lo"}
    ranks = run_ranks(compare_backends, 3, example, topology=two_servers, env=loopback)
    assert list(map(len, ranks)) == [2, 1, 2]
    for groups in ranks:
        for ours, gloos in groups:
            assert ours == gloos
    assert capfd.readouterr().out.count(SAME_WEIGHTS) == 3


def test_a_subgroup_of_gloos_world_sits_on_its_members_npus(run_ranks):
    def work():
        import os

        import torch
        import torch.distributed as dist

        import plait.torch  # noqa: F401

        # torchrun sets none of these.
        rank = int(os.environ.pop("RANK_ID"))
        for name in "ASCEND_DEVICE_ID", "DEVICE_ID", "LOCAL_RANK":
            os.environ.pop(name, None)
        dist.init_process_group("gloo")
        pairs = [dist.new_group(members, backend="plait") for members in ([0, 1], [2, 3])]
        total = torch.tensor(rank)
        dist.all_reduce(total, group=pairs[rank // 2])
        dist.destroy_process_group()
        return total.item()

    assert run_ranks(work, 4, env={"GLOO_SOCKET_IFNAME": "lo"}) == [1, 1, 5, 5]


def test_a_forked_rank_delivers_its_messages_before_it_ends(launch, tmp_path):
    (tmp_path / "fork.py").write_text(f"""
import time, torch, torch.distributed as dist, plait.torch

def work(rank):
    dist.init_process_group("plait", "file://{tmp_path}/store", rank=rank, world_size=2)
    message = torch.tensor(7 * rank)
    if rank == 1:
        dist.isend(message, 0)
    else:
        time.sleep(0.5)
        dist.recv(message, 1)
        print("received", message.item())

torch.multiprocessing.start_processes(work, nprocs=2, start_method="fork")
""")
    job = launch(tmp_path / "fork.py")
    assert (job.returncode, job.stdout) == (0, "received 7\n"), job.stderr


def test_torchrun(launch, examples, calls_in):
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node", "2", "--rdzv-backend", "c10d"]
    here = ["--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
    job = launch(*torchrun, *here, examples / "train_torch.py")
    assert (job.returncode, job.stdout.count(SAME_WEIGHTS)) == (0, 2), job.stderr
    assert calls_in(job.stderr)["torch_0", "allreduce"] == 10


def test_spawn_and_a_rank_that_raises(launch, tmp_path):
    (tmp_path / "spawn.py").write_text(f"""
import torch, torch.distributed as dist, plait.torch

def work(rank):
    dist.init_process_group("plait", "file://{tmp_path}/store", rank=rank, world_size=2)
    total = torch.tensor(rank + 1)
    dist.all_reduce(total)
    if rank == 1:
        dist.irecv(total, 0)
        raise LookupError(f"the total is {{total}}")
    dist.barrier()

if __name__ == "__main__":
    torch.multiprocessing.spawn(work, nprocs=2)
""")
    job = launch(tmp_path / "spawn.py")
    assert job.returncode == 1
    assert "LookupError: the total is 3" in job.stderr


def test_a_prediction_leaves_condas_packages_importable(launch):
    script = "import plait; plait.predict('ideal', 'allreduce', 8); import torch"
    job = launch("-c", script, topology=None)
    assert job.returncode == 0, job.stderr
