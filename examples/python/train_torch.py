"""Trains with DDP, and compares the weights with those of one process on the whole batch.

plait run -t atlas-800t-a2 -n 2 -- python train_torch.py
plait run -t atlas-800t-a2 -- torchrun --nproc-per-node 2 train_torch.py
"""

import torch
import torch.distributed as dist
from torch import nn

import plait.torch  # noqa: F401  It registers the backend.


def new_model(seed: int) -> nn.Module:
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(8, 32), nn.Tanh(), nn.Linear(32, 1))


def train(model: nn.Module, inputs: torch.Tensor) -> list[torch.Tensor]:
    targets = inputs.sin().sum(dim=1, keepdim=True)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    for _ in range(10):
        optimizer.zero_grad()
        torch.autograd.backward(nn.functional.mse_loss(model(inputs), targets))
        optimizer.step()
    return list(model.parameters())


def main() -> None:
    rank, size = dist.get_rank(), dist.get_world_size()
    batch = torch.randn(16 * size, 8, generator=torch.Generator().manual_seed(7))

    # The ranks start apart, and DDP gives them all the weights of rank 0.
    together = train(nn.parallel.DistributedDataParallel(new_model(rank)), batch[rank::size])
    alone = train(new_model(0), batch)
    torch.testing.assert_close(together, alone, rtol=0, atol=1e-5)
    print(f"Rank {rank} has the weights of one process")


if __name__ == "__main__":
    dist.init_process_group("plait")
    main()
    dist.destroy_process_group()
