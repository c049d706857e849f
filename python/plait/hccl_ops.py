"""The operators of `npu_bridge.hccl.hccl_ops`, for NumPy arrays and TensorFlow's tensors.

Ranks are counted within the group. The first five operators also take a list of tensors, and then
return a list. `fusion` says which of them share a call: with 0 none, with 1 those of a segment of
the group's split strategy, with 2 all.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from plait._operation import Operation, Shape
from plait._runtime import world
from plait._runtime.cann import Array
from plait._runtime.communicator import Communicator, reduction_code
from plait._runtime.fusion import fused, strategy_of
from plait._runtime.group import checked_tag
from plait._runtime.world import WORLD
from plait.errors import InputError
from plait.hccl._checks import check_whole, fails_with_value_error

__all__ = [
    "all_to_all_v",
    "all_to_all_v_c",
    "allgather",
    "allreduce",
    "alltoallv",
    "alltoallvc",
    "broadcast",
    "receive",
    "reduce",
    "reduce_scatter",
    "send",
]

_APART, _BY_STRATEGY, _TOGETHER = range(3)


@fails_with_value_error
def allreduce(
    tensor: Any, reduction: str, fusion: int = 1, fusion_id: int = -1, group: str = WORLD
) -> Any:
    reduction_code(reduction)

    def gradient(upstream: list[Any]) -> Any:
        return allreduce(upstream, "sum", fusion, fusion_id, group)

    collective = _Collective("allreduce", group, fusion)
    return collective.run(
        tensor,
        lambda comm, block: comm.all_reduce(block, reduction),
        gradient if reduction == "sum" else None,
    )


@fails_with_value_error
def allgather(
    tensor: Any, rank_size: int, group: str = WORLD, fusion: int = 0, fusion_id: int = -1
) -> Any:
    """Joins the ranks' tensors along the first dimension."""
    collective = _Collective("allgather", group, fusion, rank_size, rows_out=rank_size)
    return collective.run(
        tensor,
        lambda comm, block: comm.all_gather(block[0]),
        lambda upstream: reduce_scatter(upstream, "sum", rank_size, group, fusion, fusion_id),
    )


@fails_with_value_error
def broadcast(
    tensor: Any, root_rank: int, fusion: int = 2, fusion_id: int = 0, group: str = WORLD
) -> Any:
    collective = _Collective("broadcast", group, fusion)
    return collective.run(tensor, lambda comm, block: comm.broadcast(block, root_rank))


@fails_with_value_error
def reduce(
    tensor: Any,
    reduction: str,
    root_rank: int,
    fusion: int = 0,
    fusion_id: int = -1,
    group: str = WORLD,
) -> Any:
    """The other ranks get their input back."""
    reduction_code(reduction)
    collective = _Collective("reduce", group, fusion)
    return collective.run(tensor, lambda comm, block: comm.reduce(block, reduction, root_rank))


@fails_with_value_error
def reduce_scatter(
    tensor: Any,
    reduction: str,
    rank_size: int,
    group: str = WORLD,
    fusion: int = 0,
    fusion_id: int = -1,
) -> Any:
    """Divides the result along the first dimension."""
    reduction_code(reduction)

    def gradient(upstream: list[Any]) -> Any:
        return allgather(upstream, rank_size, group, fusion, fusion_id)

    collective = _Collective("reduce_scatter", group, fusion, rank_size, rows_in=rank_size)
    return collective.run(
        tensor,
        lambda comm, block: comm.reduce_scatter(block, reduction),
        gradient if reduction == "sum" else None,
    )


@fails_with_value_error
def send(tensor: Any, sr_tag: int, dest_rank: int, group: str = WORLD) -> Any:
    """Does not wait for the receiver. In a graph it returns the operation, and otherwise None."""
    checked_tag(sr_tag)

    def compute(array: Array) -> list[Array]:
        world.find(group).send(array, dest_rank, sr_tag)
        return []

    return _run(Operation("send", compute, lambda _: []), [tensor])


@fails_with_value_error
def receive(
    shape: Sequence[int], data_type: Any, sr_tag: int, src_rank: int, group: str = WORLD
) -> Any:
    """Takes the oldest message with this tag. A TensorFlow type gives a tensor."""
    checked_tag(sr_tag)
    try:
        dtype = np.dtype(getattr(data_type, "as_numpy_dtype", data_type))
        lengths = np.broadcast_shapes(tuple(map(int, shape)))
    except TypeError as error:
        raise InputError(f"receive needs a known shape and a data type: {error}") from None

    def compute() -> list[Array]:
        return [world.find(group).receive(lengths, dtype, src_rank, sr_tag).result()]

    operation = Operation("receive", compute, lambda _: [(dtype, lengths)])
    return _run(operation, [], hasattr(data_type, "as_numpy_dtype"))[0]


@fails_with_value_error
def all_to_all_v(
    send_data: Any,
    send_counts: Any,
    send_displacements: Any,
    recv_counts: Any,
    recv_displacements: Any,
    group: str = WORLD,
) -> Any:
    """Counts and displacements are in elements. The result is flat."""

    def compute(data: Array, *layout: Array) -> list[Array]:
        return [world.find(group).comm.all_to_all_v(data, *layout)]

    inputs = [send_data, send_counts, recv_counts, send_displacements, recv_displacements]
    return _run(Operation("alltoallv", compute, _one_flat_result), inputs)[0]


@fails_with_value_error
def all_to_all_v_c(
    send_data: Any,
    send_count_matrix: Any,
    rank: int,
    fusion: int = 0,
    fusion_id: int = -1,
    group: str = WORLD,
) -> Any:
    """Row i of the matrix counts the elements that rank i sends to each. The result is flat."""
    check_whole("fusion", fusion, _APART, _TOGETHER)

    def compute(data: Array, matrix: Array) -> list[Array]:
        comm = world.find(group).comm
        if rank != comm.rank:
            raise InputError(f"rank is {rank!r}, and the caller is rank {comm.rank} of '{group}'")
        return [comm.all_to_all_vc(data, matrix)]

    operation = Operation("alltoallvc", compute, _one_flat_result)
    return _run(operation, [send_data, send_count_matrix])[0]


alltoallv = all_to_all_v
alltoallvc = all_to_all_v_c


class _Collective:
    """An operator that divides each tensor's first dimension by rows_in, or multiplies it."""

    def __init__(
        self,
        name: str,
        group: str,
        fusion: int,
        rank_size: int | None = None,
        rows_in: int = 1,
        rows_out: int = 1,
    ) -> None:
        world.check_name(group)
        check_whole("fusion", fusion, _APART, _TOGETHER)
        check_whole("rank_size", rows_in, 1)
        check_whole("rank_size", rows_out, 1)
        self._name, self._group, self._fusion, self._rank_size = name, group, fusion, rank_size
        self._rows_in, self._rows_out = rows_in, rows_out

    def run(
        self,
        tensor: Any,
        call: Callable[[Communicator, Array], Array],
        gradient: Callable[[list[Any]], Any] | None = None,
    ) -> Any:
        operation = Operation(
            self._name,
            lambda *arrays: self._compute(arrays, call),
            lambda inputs: [(dtype, self._result_shape(shape)) for dtype, shape in inputs],
            gradient,
        )
        if isinstance(tensor, list | tuple) and all(hasattr(part, "dtype") for part in tensor):
            return _run(operation, list(tensor)) if tensor else []
        return _run(operation, [tensor])[0]

    def _compute(
        self, arrays: Sequence[Array], call: Callable[[Communicator, Array], Array]
    ) -> list[Array]:
        group = world.find(self._group)
        if self._rank_size not in (None, group.size):
            raise InputError(f"rank_size is {self._rank_size}, and '{group.name}' has {group.size}")
        shapes: list[Any] = [self._result_shape(array.shape) for array in arrays]
        segments = [range(len(arrays))]
        if self._fusion == _APART:
            segments = [range(index, index + 1) for index in range(len(arrays))]
        elif self._fusion == _BY_STRATEGY:
            segments = strategy_of(group).segments([array.nbytes for array in arrays])
        parts = fused(arrays, segments, lambda block: call(group.comm, block), self._rows_in)
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

    def _result_shape(self, shape: Shape) -> Shape:
        if shape is None or self._rank_size is None:
            return shape
        first, *rest = shape or (1,)
        if first is None:
            return shape
        if first % self._rows_in:
            raise InputError(f"the first dimension of {shape} is no multiple of {self._rows_in}")
        return (first // self._rows_in * self._rows_out, *rest)


def _one_flat_result(inputs: list[tuple[Any, Shape]]) -> list[tuple[Any, Shape]]:
    return [(inputs[0][0], (None,))]


def _run(operation: Operation, inputs: list[Any], wants_tensors: bool = False) -> Any:
    """A list of results; or, for an operation that has none, whatever stands for it."""
    tf = sys.modules.get("tensorflow")
    if tf and (wants_tensors or not tf.executing_eagerly() or any(map(tf.is_tensor, inputs))):
        from plait import _graphs

        return _graphs.run(operation, inputs)
    return operation.compute(*map(np.asarray, inputs)) or None
