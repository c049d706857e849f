"""Trains on NPUs in four ways, and compares the weights with those that one CPU process gets.

It is an ordinary torch_npu program, which knows nothing of Plait.

plait run -t atlas-800t-a2 -n 2 -- python parallel.py [ddp] [fsdp2] [tensor] [pipeline]
plait run -t atlas-800t-a2 -- torchrun --nproc-per-node 2 parallel.py
"""

import os
import sys
from collections.abc import Callable
from functools import partial

import torch
import torch.distributed as dist
import torch_npu
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.pipelining import PipelineStage, ScheduleGPipe
from torch.distributed.tensor import DTensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.functional import mse_loss

WIDTH = 32
STEPS = 4


def new_model() -> nn.Sequential:
    """A block for each rank."""
    torch.manual_seed(0)
    blocks = [
        nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 64), nn.GELU(), nn.Linear(64, WIDTH))
        for _ in range(dist.get_world_size())
    ]
    return nn.Sequential(*blocks)


def backpropagate(model: nn.Module, inputs: Tensor) -> None:
    torch.autograd.backward(mse_loss(model(inputs), inputs.sin()))


def train(model: nn.Module, find_gradients: Callable[[], object]) -> dict[str, Tensor]:
    # A group for each, since PyTorch cannot update sharded and whole parameters in one call.
    groups = [{"params": [parameter]} for parameter in model.parameters()]
    optimizer = torch.optim.SGD(groups, lr=0.1, momentum=0.9)
    for _ in range(STEPS):
        optimizer.zero_grad()
        find_gradients()
        optimizer.step()
    return {
        name: (weight.full_tensor() if isinstance(weight, DTensor) else weight).detach().cpu()
        for name, weight in model.named_parameters()
    }


def own_share(batch: Tensor) -> Tensor:
    return batch.chunk(dist.get_world_size())[dist.get_rank()]


def ddp(model: nn.Sequential, batch: Tensor) -> dict[str, Tensor]:
    replica = nn.parallel.DistributedDataParallel(model)
    return train(model, partial(backpropagate, replica, own_share(batch)))


def fsdp2(model: nn.Sequential, batch: Tensor) -> dict[str, Tensor]:
    for module in (*model, model):
        fully_shard(module)
    return train(model, partial(backpropagate, model, own_share(batch)))


def tensor(model: nn.Sequential, batch: Tensor) -> dict[str, Tensor]:
    mesh = init_device_mesh("npu", (dist.get_world_size(),))
    for block in model:
        parallelize_module(block, mesh, {"1": ColwiseParallel(), "3": RowwiseParallel()})
    return train(model, partial(backpropagate, model, batch))


def pipeline(model: nn.Sequential, batch: Tensor) -> dict[str, Tensor]:
    rank, size = dist.get_rank(), dist.get_world_size()
    stage = PipelineStage(model[rank], rank, size, batch.device)
    schedule = ScheduleGPipe(stage, n_microbatches=size, loss_fn=mse_loss)
    inputs = [batch] if rank == 0 else []
    target = batch.sin() if rank == size - 1 else None
    weights = train(model[rank], partial(schedule.step, *inputs, target=target))
    return {f"{rank}.{name}": weight for name, weight in weights.items()}


WAYS = {way.__name__: way for way in (ddp, fsdp2, tensor, pipeline)}


def main(ways: list[str]) -> None:
    batch = torch.randn(8 * dist.get_world_size(), WIDTH, generator=torch.manual_seed(7))
    on_cpu = new_model()
    expected = train(on_cpu, partial(backpropagate, on_cpu, batch))
    for way in ways:
        weights = WAYS[way](new_model().to("npu"), batch.to("npu"))
        torch.testing.assert_close(weights, {name: expected[name] for name in weights})
        sys.stdout.write(f"Rank {dist.get_rank()} has the weights of a CPU run after {way}\n")


if __name__ == "__main__":
    torch_npu.npu.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("hccl")
    main(sys.argv[1:] or list(WAYS))
    dist.destroy_process_group()
