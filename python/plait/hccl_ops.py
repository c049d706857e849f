"""The operators of `npu_bridge.hccl.hccl_ops`, for NumPy arrays and TensorFlow's tensors.

Ranks are counted within the group. The first five operators also take a list of tensors, and then
return a list. `fusion` says which tensors share a call: with 0 none, with 1 those of a segment of
the group's split strategy, with 2 those of one `fusion_id`. In a graph that holds for separate
operators too. Elsewhere an operator has finished when it returns, so only a list fuses.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from plait._arguments import checked_integer
from plait._collective import APART, BY_ID, Collective
from plait._dispatch import dispatch
from plait._operation import Fusion, Operation, Shape
from plait._runtime import world
from plait._runtime.cann import Array
from plait._runtime.communicator import Communicator, reduction_code
from plait._runtime.fusion import fused_exchanges
from plait._runtime.world import WORLD
from plait.errors import InputError
from plait.hccl._checks import fails_with_value_error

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


@fails_with_value_error
def allreduce(
    tensor: Any, reduction: str, fusion: int = 1, fusion_id: int = -1, group: str = WORLD
) -> Any:
    reduction_code(reduction)
    kind = _kind(group, fusion, fusion_id, "allreduce", reduction)

    def gradient(upstream: list[Any]) -> Any:
        return allreduce(upstream, "sum", fusion, fusion_id, group)

    collective = Collective("allreduce", group, fusion, lambda c, a: c.all_reduce(a, reduction))
    return collective.run(tensor, kind, gradient if reduction == "sum" else None)


@fails_with_value_error
def allgather(
    tensor: Any, rank_size: int, group: str = WORLD, fusion: int = 0, fusion_id: int = -1
) -> Any:
    """Joins the ranks' tensors along the first dimension."""
    rank_size = checked_integer("rank_size", rank_size, 1, 2**32 - 1)
    kind = _kind(group, fusion, fusion_id, "allgather", rank_size)

    def gradient(upstream: list[Any]) -> Any:
        return reduce_scatter(upstream, "sum", rank_size, group, fusion, fusion_id)

    collective = Collective(
        "allgather", group, fusion, lambda c, a: c.all_gather(a[0]), rows_out=rank_size
    )
    return collective.run(tensor, kind, gradient)


@fails_with_value_error
def broadcast(
    tensor: Any, root_rank: int, fusion: int = 2, fusion_id: int = 0, group: str = WORLD
) -> Any:
    root = checked_integer("root_rank", root_rank)

    def sum_on_root(comm: Communicator, array: Array) -> Array:
        total = comm.reduce(array, "sum", root)
        return total if comm.rank == root else np.zeros_like(total)

    forward = Collective("broadcast", group, fusion, lambda c, a: c.broadcast(a, root))
    backward = Collective("broadcast_gradient", group, fusion, sum_on_root)
    return _run_rooted(forward, backward, tensor, fusion_id, root)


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
    root = checked_integer("root_rank", root_rank)

    def add_the_roots(comm: Communicator, array: Array) -> Array:
        roots = comm.broadcast(array, root)
        return roots if comm.rank == root else roots + array

    forward = Collective("reduce", group, fusion, lambda c, a: c.reduce(a, reduction, root))
    if reduction != "sum":
        return forward.run(tensor, _kind(group, fusion, fusion_id, "reduce", reduction, root))
    backward = Collective("reduce_gradient", group, fusion, add_the_roots)
    return _run_rooted(forward, backward, tensor, fusion_id, root)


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
    rank_size = checked_integer("rank_size", rank_size, 1, 2**32 - 1)
    kind = _kind(group, fusion, fusion_id, "reduce_scatter", reduction, rank_size)

    def gradient(upstream: list[Any]) -> Any:
        return allgather(upstream, rank_size, group, fusion, fusion_id)

    collective = Collective(
        "reduce_scatter", group, fusion, lambda c, a: c.reduce_scatter(a, reduction), rank_size
    )
    return collective.run(tensor, kind, gradient if reduction == "sum" else None)


@fails_with_value_error
def send(tensor: Any, sr_tag: int, dest_rank: int, group: str = WORLD) -> Any:
    """Does not wait for the receiver. In a graph it returns the operation, and otherwise None."""
    checked_integer("sr_tag", sr_tag)

    def compute(array: Array) -> list[Array]:
        world.find(group).send(array, dest_rank, sr_tag)
        return []

    return dispatch(Operation("send", compute, lambda _: []), [tensor])


@fails_with_value_error
def receive(
    shape: Sequence[int], data_type: Any, sr_tag: int, src_rank: int, group: str = WORLD
) -> Any:
    """Takes the oldest message with this tag. A TensorFlow type gives a tensor."""
    checked_integer("sr_tag", sr_tag)
    try:
        dtype = np.dtype(getattr(data_type, "as_numpy_dtype", data_type))
        lengths = np.broadcast_shapes(tuple(map(int, shape)))
    except TypeError as error:
        raise InputError(f"receive needs a known shape and a data type: {error}") from None

    def compute() -> list[Array]:
        return [world.find(group).receive(lengths, dtype, src_rank, sr_tag).result()]

    operation = Operation("receive", compute, lambda _: [(dtype, lengths)])
    return dispatch(operation, [], hasattr(data_type, "as_numpy_dtype"))[0]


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

    def there(data: Array, *layout: Array) -> list[Array]:
        return [world.find(group).comm.all_to_all_v(data, *layout)]

    def back(data: Array, *layout: Array) -> list[Array]:
        return [_returned_to_senders(world.find(group).comm, data, *layout)]

    forward = Operation("alltoallv", there, _one_flat_result)
    backward = Operation("alltoallv_gradient", back, _one_flat_result)
    inputs = [send_data, send_counts, recv_counts, send_displacements, recv_displacements]
    return _run_exchange(forward, backward, inputs)[0]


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
    rank = checked_integer("rank", rank)

    def there(*pairs: Array) -> list[Array]:
        comm = world.find(group).comm
        if rank != comm.rank:
            raise InputError(f"rank is {rank!r}, and the caller is rank {comm.rank} of '{group}'")
        return fused_exchanges(comm, pairs[::2], pairs[1::2])

    def back(*pairs: Array) -> list[Array]:
        comm = world.find(group).comm
        transposed = [matrix.reshape(comm.size, comm.size).T for matrix in pairs[1::2]]
        return fused_exchanges(comm, pairs[::2], transposed)

    forward, backward = (
        Operation(
            name, compute, _one_flat_result, None, _kind(group, fusion, fusion_id, name, rank)
        )
        for name, compute in (("alltoallvc", there), ("alltoallvc_gradient", back))
    )
    return _run_exchange(forward, backward, [send_data, send_count_matrix])[0]


alltoallv = all_to_all_v
alltoallvc = all_to_all_v_c


def _kind(group: str, fusion: int, fusion_id: int, *arguments: object) -> Fusion | None:
    world.check_name(group)
    checked_integer("fusion", fusion, APART, BY_ID)
    identity = checked_integer("fusion_id", fusion_id) if fusion == BY_ID else None
    return None if fusion == APART else Fusion(group, (identity, *arguments))


def _run_rooted(
    forward: Collective, backward: Collective, tensor: Any, fusion_id: int, root: int
) -> Any:
    """Both are linear, so each is the other's gradient."""
    kind = _kind(forward.group, forward.fusion, fusion_id, forward.name, root)
    return forward.run(tensor, kind, lambda up: _run_rooted(backward, forward, up, fusion_id, root))


def _run_exchange(forward: Operation, backward: Operation, inputs: list[Any]) -> Any:
    """Each is the other's gradient, given the same counts."""

    def gradient(upstream: list[Any], *counts: Any) -> Any:
        return _run_exchange(backward, forward, [*upstream, *counts])

    return dispatch(forward._replace(gradient=gradient), inputs)


def _returned_to_senders(comm: Communicator, data: Array, *layout: Array) -> Array:
    """An AlltoAllV in reverse. Where the sent blocks overlapped, what comes back adds up."""
    sent, received, sent_at, received_at = (row.reshape(-1).astype(np.int64) for row in layout)
    blocks = np.split(comm.all_to_all_v(data, received, sent, received_at), sent.cumsum()[:-1])
    result = np.zeros((sent_at + sent)[sent > 0].max(initial=0), data.dtype)
    for start, block in zip(sent_at, blocks, strict=True):
        result[start : start + block.size] += block
    return result


def _one_flat_result(inputs: list[tuple[Any, Shape]]) -> list[tuple[Any, Shape]]:
    return [(inputs[0][0], (None,))]
