"""torch_npu's small fused operators and their gradients, composed of PyTorch's, on CPU tensors.

Like the NPU's kernels, they compute in fp32 and round once.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_FAST_GELU_SLOPE = 1.702


def widened(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.element_size() < 4 else tensor


def _normalised_dims(x: Tensor, gamma: Tensor) -> list[int]:
    if x.shape[x.dim() - gamma.dim() :] != gamma.shape:
        raise RuntimeError(
            f"npu_rms_norm: gamma has shape {list(gamma.shape)}, which is not the end of "
            f"{list(x.shape)}"
        )
    return list(range(-gamma.dim(), 0))


def _rms_norm(x: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    wide = widened(x)
    rstd = (wide.square().mean(_normalised_dims(x, gamma), keepdim=True) + epsilon).rsqrt()
    return (wide * rstd * gamma).to(x.dtype), rstd.float()


def _rms_norm_backward(dy: Tensor, x: Tensor, gamma: Tensor, rstd: Tensor) -> tuple[Tensor, Tensor]:
    normalised = x * rstd
    scaled = widened(dy) * gamma
    along = (scaled * normalised).mean(_normalised_dims(x, gamma), keepdim=True)
    dx = (scaled - normalised * along) * rstd
    return dx.to(x.dtype), (dy * normalised).sum_to_size(gamma.shape)


def _add_rms_norm(
    x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float = 1e-6
) -> tuple[Tensor, Tensor, Tensor]:
    total = x1 + x2
    return *_rms_norm(total, gamma, epsilon), total


def _halves(x: Tensor, dim: int, operator: str) -> tuple[Tensor, ...]:
    if x.shape[dim] % 2 != 0:
        raise RuntimeError(f"{operator}: dimension {dim} has the odd size {x.shape[dim]}")
    return widened(x).chunk(2, dim)


def _swiglu(x: Tensor, dim: int = -1) -> Tensor:
    gate, value = _halves(x, dim, "npu_swiglu")
    return (functional.silu(gate) * value).to(x.dtype)


def _swiglu_backward(dy: Tensor, x: Tensor, dim: int = -1) -> Tensor:
    gate, value = _halves(x, dim, "npu_swiglu")
    dgate = torch.ops.aten.silu_backward(dy * value, gate)
    return torch.cat([dgate, dy * functional.silu(gate)], dim).to(x.dtype)


def _quarter_turn(x: Tensor, mode: str) -> Tensor:
    """Takes each pair (a, b) to (-b, a). The mode says which elements are a pair."""
    if mode == "half":
        first, second = _halves(x, -1, "npu_rotary_mul")
        return torch.cat([-second, first], -1)
    if mode == "interleave":
        return torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)
    raise RuntimeError(f"npu_rotary_mul: the mode '{mode}' is neither 'half' nor 'interleave'")


def _rotary_mul(
    x: Tensor, cos: Tensor, sin: Tensor, mode: str = "half", rotate: Tensor | None = None
) -> Tensor:
    wide = widened(x)
    turned = _quarter_turn(wide, mode) if rotate is None else wide @ widened(rotate)
    return (wide * cos + turned * sin).to(x.dtype)


def _rotary_mul_backward(
    dy: Tensor, x: Tensor, cos: Tensor, sin: Tensor, mode: str = "half"
) -> tuple[Tensor, Tensor, Tensor]:
    wide = widened(dy)
    dx = wide * cos - _quarter_turn(wide * sin, mode)
    dcos = (wide * x).sum_to_size(cos.shape)
    dsin = (wide * _quarter_turn(x, mode)).sum_to_size(sin.shape)
    return dx.to(x.dtype), dcos.to(cos.dtype), dsin.to(sin.dtype)


def _fast_gelu(x: Tensor) -> Tensor:
    return (functional.silu(_FAST_GELU_SLOPE * widened(x)) / _FAST_GELU_SLOPE).to(x.dtype)


def _fast_gelu_backward(dy: Tensor, x: Tensor) -> Tensor:
    dx: Tensor = torch.ops.aten.silu_backward(widened(dy), _FAST_GELU_SLOPE * widened(x))
    return dx.to(x.dtype)


def _cast(x: Tensor, dtype: torch.dtype | int, *_: object) -> Tensor:
    """The public operator gets PyTorch's number for the type, or one of torch_npu's own."""
    if isinstance(dtype, int) and dtype >= 256:
        raise NotImplementedError("the virtual CANN serves npu_dtype_cast only for PyTorch's types")
    cast: Tensor = torch.ops.aten._to_copy(x, dtype=dtype)
    return cast


def _any_not_finite(tensors: list[Tensor]) -> bool:
    return not all(tensor.isfinite().all() for tensor in tensors)


KERNELS: dict[str, Callable[..., Any]] = {
    "_amp_foreach_non_finite_check": _any_not_finite,
    "_npu_dtype_cast": _cast,
    "_npu_dtype_cast_backward": _cast,
    "fast_gelu": _fast_gelu,
    "npu_add_rms_norm": _add_rms_norm,
    "npu_dtype_cast": _cast,
    "npu_dtype_cast_backward": _cast,
    "npu_fast_gelu": _fast_gelu,
    "npu_fast_gelu_backward": _fast_gelu_backward,
    "npu_gelu": functional.gelu,
    "npu_gelu_backward": torch.ops.aten.gelu_backward,
    "npu_rms_norm": _rms_norm,
    "npu_rms_norm_backward": _rms_norm_backward,
    "npu_rotary_mul": _rotary_mul,
    "npu_rotary_mul_backward": _rotary_mul_backward,
    "npu_silu": functional.silu,
    "npu_silu_backward": lambda dy, x, _: torch.ops.aten.silu_backward(dy, x),
    "npu_swiglu": _swiglu,
    "npu_swiglu_backward": _swiglu_backward,
    "one_": lambda x: x.fill_(1),
}
