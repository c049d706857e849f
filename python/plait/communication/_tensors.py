"""Converts between MindSpore's tensors and NumPy's arrays. An array is accepted as a tensor."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from plait._runtime.cann import Array
from plait.errors import Unsupported

Function = Callable[[Array], Array]


def as_array(tensor: Any) -> Array:
    if not isinstance(tensor, np.ndarray) and not hasattr(tensor, "asnumpy"):
        raise TypeError(f"expected a Tensor or a NumPy array, not {type(tensor).__name__}")
    return np.asarray(tensor if isinstance(tensor, np.ndarray) else tensor.asnumpy())


def like(tensor: Any, array: Array) -> Any:
    if isinstance(tensor, np.ndarray):
        return array
    return sys.modules["mindspore"].Tensor(array, tensor.dtype)


def assign(tensor: Any, array: Array) -> None:
    if isinstance(tensor, np.ndarray):
        tensor[...] = array
    else:
        tensor.assign_value(like(tensor, array))


def joined(tensors: Sequence[Any]) -> Any:
    """The tensors flattened and concatenated."""
    if len({tensor.dtype for tensor in tensors}) != 1:
        raise TypeError("the tensors must all have one data type")
    flat = [tensor.reshape(-1) for tensor in tensors]
    if isinstance(flat[0], np.ndarray):
        return np.concatenate(flat)
    return sys.modules["mindspore"].ops.cat(flat)


def apply(forward: Function, tensor: Any, gradient: Function | None = None) -> Any:
    """Calls `forward` so that MindSpore differentiates it, and does not see a constant result."""
    if isinstance(tensor, np.ndarray) or not hasattr(tensor, "asnumpy"):
        return forward(as_array(tensor))
    return _cell_type()(forward, gradient)(tensor)


@functools.cache
def _cell_type() -> Any:
    from mindspore import nn

    class Collective(nn.Cell):  # type: ignore[misc]
        def __init__(self, forward: Function, gradient: Function | None) -> None:
            super().__init__()
            self._forward, self._gradient = forward, gradient

        def construct(self, tensor: Any) -> Any:
            return like(tensor, self._forward(as_array(tensor)))

        def bprop(self, tensor: Any, result: Any, upstream: Any) -> tuple[Any]:
            if self._gradient is None:
                raise Unsupported("Plait has no gradient for this collective: use stop_gradient")
            return (like(tensor, self._gradient(as_array(upstream)).reshape(tensor.shape)),)

    return Collective
