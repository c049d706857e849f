"""The parts into which SyncBatchNorm splits a normalisation, on CPU tensors.

Dimension 1 is the channels. The statistics of several ranks come as a row for each.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from plait_torch_npu.fused import widened


def _sum_by_channel(x: Tensor) -> Tensor:
    return widened(x).sum([0, *range(2, x.dim())])


def _along_channels(values: Tensor, x: Tensor) -> Tensor:
    return widened(values).reshape(-1, *[1] * (x.dim() - 2))


def _sums(x: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    return _sum_by_channel(x), _sum_by_channel(widened(x).square())


def _statistics(x: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(widened(x), [0, *range(2, x.dim())], correction=0)
    return mean, (variance + eps).rsqrt()


def _gather_sums(
    x: Tensor,
    sums: Tensor,
    squares: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    momentum: float,
    eps: float,
    counts: Tensor,
) -> tuple[Tensor, Tensor]:
    count = counts.double().sum()
    mean = sums.double().sum(0) / count
    variance = (squares.double().sum(0) / count - mean.square()).clamp_min(0)
    for running, now in ((running_mean, mean), (running_var, variance * count / (count - 1))):
        if running is not None:
            running.lerp_(now.to(running.dtype), momentum)
    return mean.float(), (variance + eps).rsqrt().float()


def _gather_statistics(
    x: Tensor,
    means: Tensor,
    invstds: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    momentum: float,
    eps: float,
    counts: Tensor,
) -> tuple[Tensor, Tensor]:
    weights = counts.double()[:, None]
    squares = (invstds.double().pow(-2) - eps + means.double().square()) * weights
    return _gather_sums(
        x, means * weights, squares, running_mean, running_var, momentum, eps, counts
    )


def _normalise(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, mean: Tensor, invstd: Tensor, eps: float
) -> Tensor:
    scale = invstd if weight is None else invstd * weight
    y = (x - _along_channels(mean, x)) * _along_channels(scale, x)
    return (y if bias is None else y + _along_channels(bias, x)).to(x.dtype)


def _gradient_sums(
    dy: Tensor, x: Tensor, mean: Tensor, invstd: Tensor, weight: Tensor | None, *_: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    total = _sum_by_channel(dy)
    centred = _sum_by_channel(dy * (x - _along_channels(mean, x)))
    dtype = total.dtype if weight is None else weight.dtype
    return total, centred, (centred * invstd).to(dtype), total.to(dtype)


def _gradient(
    dy: Tensor,
    x: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor | None,
    total: Tensor,
    centred: Tensor,
    counts: Tensor,
) -> Tensor:
    count = counts.sum()
    slope = _along_channels(centred * invstd.square() / count, x)
    dx = dy - _along_channels(total / count, x) - (x - _along_channels(mean, x)) * slope
    return (dx * _along_channels(invstd if weight is None else invstd * weight, x)).to(x.dtype)


KERNELS: dict[str, Callable[..., Any]] = {
    "batch_norm_backward_elemt": _gradient,
    "batch_norm_backward_reduce": _gradient_sums,
    "batch_norm_elemt": _normalise,
    "batch_norm_gather_stats_update": _gather_sums,
    "batch_norm_gather_stats_with_counts": _gather_statistics,
    "batch_norm_reduce": _sums,
    "batch_norm_stats": _statistics,
}
