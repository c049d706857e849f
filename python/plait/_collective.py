"""The collectives of hccl_ops that take a tensor or a list of them, and fuse the list."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from plait._dispatch import dispatch
from plait._operation import Fusion, Gradient, Operation, Shape
from plait._runtime import world
from plait._runtime.cann import Array
from plait._runtime.communicator import Communicator
from plait._runtime.fusion import fused, strategy_of
from plait.errors import InputError

#: The values of the argument `fusion`.
APART, BY_STRATEGY, BY_ID = range(3)


@dataclass
class Collective:
    name: str
    group: str
    fusion: int
    call: Callable[[Communicator, Array], Array]
    #: The result's first dimension is the input's, divided by rows_in or multiplied by rows_out.
    rows_in: int | None = None
    rows_out: int | None = None

    def run(self, tensor: Any, kind: Fusion | None, gradient: Gradient | None = None) -> Any:
        """In a graph, it may share a call with other collectives of an equal `kind`."""
        operation = Operation(
            self.name,
            self._compute,
            lambda inputs: [(dtype, self._result_shape(shape)) for dtype, shape in inputs],
            gradient,
            kind,
        )
        if isinstance(tensor, list | tuple) and all(hasattr(part, "dtype") for part in tensor):
            return dispatch(operation, list(tensor)) if tensor else []
        return dispatch(operation, [tensor])[0]

    def _compute(self, *arrays: Array) -> list[Array]:
        group, rank_size = world.find(self.group), self.rows_in or self.rows_out
        if rank_size not in (None, group.size):
            raise InputError(f"rank_size is {rank_size}, and '{group.name}' has {group.size}")
        shapes: list[Any] = [self._result_shape(array.shape) for array in arrays]
        segments = [range(len(arrays))]
        if self.fusion == APART:
            segments = [range(index, index + 1) for index in range(len(arrays))]
        elif self.fusion == BY_STRATEGY:
            segments = strategy_of(group).segments([array.nbytes for array in arrays])
        parts = fused(arrays, segments, lambda b: self.call(group.comm, b), self.rows_in or 1)
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

    def _result_shape(self, shape: Shape) -> Shape:
        if shape is None or not (self.rows_in or self.rows_out):
            return shape
        first, *rest = shape or (1,)
        if first is None:
            return shape
        if first % (self.rows_in or 1):
            raise InputError(f"the first dimension of {shape} is no multiple of {self.rows_in}")
        return (first // (self.rows_in or 1) * (self.rows_out or 1), *rest)
