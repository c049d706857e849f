"""Tells the simulator where a training step ends, which is when the optimiser has stepped."""

import weakref

import torch_npu
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_post_hook

from plait_torch_npu import runtime


def follow_optimizers() -> None:
    # A step may use several optimisers. Only the first counts, for as long as it exists.
    followed: weakref.WeakSet[Optimizer] = weakref.WeakSet()

    def end_step(optimizer: Optimizer, *_: object) -> None:
        if not followed:
            followed.add(optimizer)
        if optimizer in followed and torch_npu.npu.is_initialized():
            runtime.end_step(runtime.current_stream(torch_npu.npu.current_device()))

    register_optimizer_step_post_hook(end_step)
