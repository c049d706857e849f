"""The collectives of `mindspore.communication.comm_func`, for PyNative mode.

They also take NumPy arrays, and then return them. `src`, `dst` and `peer` are world ranks. A
collective has finished when it returns, even with `async_op`.
"""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from plait._runtime.cann import REDUCTIONS, Array
from plait.communication.management import HCCL_WORLD_COMM_GROUP as WORLD
from plait.communication.management import find_group

__all__ = [
    "CommHandle",
    "P2POp",
    "all_gather_into_tensor",
    "all_reduce",
    "all_to_all_single_with_output_shape",
    "all_to_all_with_output_shape",
    "barrier",
    "batch_isend_irecv",
    "broadcast",
    "gather_into_tensor",
    "irecv",
    "isend",
    "recv",
    "reduce",
    "reduce_scatter_tensor",
    "scatter_tensor",
    "send",
]


class CommHandle:
    def __init__(self, finish: Callable[[], object] = lambda: None) -> None:
        self._finish = finish

    def wait(self) -> None:
        self._finish()


Pending = tuple[Any, CommHandle | None]


def all_reduce(tensor: Any, op: str = "sum", group: str = WORLD, async_op: bool = False) -> Pending:
    result = find_group(group).comm.all_reduce(_array(tensor), _checked(op))
    return _like(tensor, result), _handle(async_op)


def all_gather_into_tensor(tensor: Any, group: str = WORLD, async_op: bool = False) -> Pending:
    stacked = find_group(group).comm.all_gather(np.atleast_1d(_array(tensor)))
    return _like(tensor, np.concatenate(stacked)), _handle(async_op)


def reduce_scatter_tensor(
    tensor: Any, op: str = "sum", group: str = WORLD, async_op: bool = False
) -> Pending:
    result = find_group(group).comm.reduce_scatter(_array(tensor), _checked(op))
    return _like(tensor, result), _handle(async_op)


def reduce(tensor: Any, dst: int, op: str = "sum", group: str = WORLD) -> Any:
    """The other ranks get their input back."""
    found = find_group(group)
    return _like(tensor, found.comm.reduce(_array(tensor), _checked(op), _place(dst, group)))


def broadcast(tensor: Any, src: int = 0, group: str = WORLD) -> Any:
    return _like(tensor, find_group(group).comm.broadcast(_array(tensor), _place(src, group)))


def scatter_tensor(tensor: Any, src: int = 0, group: str = WORLD) -> Any:
    return _like(tensor, find_group(group).comm.scatter(_array(tensor), _place(src, group)))


def gather_into_tensor(tensor: Any, dst: int = 0, group: str = WORLD) -> Any:
    """The other ranks get a zero."""
    comm, array, root = find_group(group).comm, np.atleast_1d(_array(tensor)), _place(dst, group)
    flat = comm.gather(array, root)
    shape = (comm.size * len(array), *array.shape[1:])
    return _like(tensor, flat.reshape(shape) if comm.rank == root else np.zeros(1, array.dtype))


def all_to_all_with_output_shape(
    output_shape_list: Sequence[Any],
    input_tensor_list: Sequence[Any],
    group: str | None = None,
    async_op: bool = False,
) -> Pending:
    arrays = [_array(tensor).reshape(-1) for tensor in input_tensor_list]
    shapes = list(map(_shape, output_shape_list))
    sent, received = [array.size for array in arrays], list(map(math.prod, shapes))
    comm = find_group(group or WORLD).comm
    flat = comm.all_to_all_v(np.concatenate(arrays, casting="no"), sent, received)
    parts = zip(np.split(flat, np.cumsum(received)[:-1]), shapes, strict=True)
    results = tuple(_like(input_tensor_list[0], part.reshape(shape)) for part, shape in parts)
    return results, _handle(async_op)


def all_to_all_single_with_output_shape(
    output_shape: Any,
    tensor: Any,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: str | None = None,
    async_op: bool = False,
) -> Pending:
    comm, array, shape = find_group(group or WORLD).comm, _array(tensor), _shape(output_shape)
    sent = _split(array.shape, input_split_sizes, comm.size)
    flat = comm.all_to_all_v(array, sent, _split(shape, output_split_sizes, comm.size))
    return _like(tensor, flat.reshape(shape)), _handle(async_op)


def barrier(group: str = WORLD) -> None:
    find_group(group).comm.barrier()


def isend(tensor: Any, dst: int = 0, group: str = WORLD, tag: int = 0) -> CommHandle:
    return CommHandle(find_group(group).send(_array(tensor), _place(dst, group), tag).result)


def irecv(tensor: Any, src: int = 0, group: str = WORLD, tag: int = 0) -> tuple[Any, CommHandle]:
    """`tensor` gives the shape and type. The result is filled when the handle has been awaited."""
    like = _array(tensor)
    message = find_group(group).receive(like.shape, like.dtype, _place(src, group), tag)
    result = _like(tensor, np.zeros_like(like))

    def fill() -> None:
        if isinstance(result, np.ndarray):
            result[...] = message.result()
        else:
            result.assign_value(_like(tensor, message.result()))

    return result, CommHandle(fill)


def send(tensor: Any, dst: int = 0, group: str = WORLD, tag: int = 0) -> None:
    """Does not wait for the receiver."""
    isend(tensor, dst, group, tag)


def recv(tensor: Any, src: int = 0, group: str = WORLD, tag: int = 0) -> Any:
    result, handle = irecv(tensor, src, group, tag)
    handle.wait()
    return result


@dataclass
class P2POp:
    #: isend or irecv, or its name.
    op: str | Callable[..., Any]
    #: For irecv it may be a shape, with recv_dtype.
    tensor: Any
    peer: int
    group: str | None = None
    tag: int = 0
    recv_dtype: Any = None


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> tuple[Any, ...]:
    """Returns what each irecv received, and a zero for each isend."""
    started = list(map(_start, p2p_op_list))
    for _, handle in started:
        handle.wait()
    return tuple(result for result, _ in started)


def _start(item: P2POp) -> tuple[Any, CommHandle]:
    kind, tensor = getattr(item.op, "__name__", item.op), item.tensor
    where = item.peer, item.group or WORLD, item.tag
    if kind == "isend":
        return _like(tensor, np.zeros((), _array(tensor).dtype)), isend(tensor, *where)
    if kind != "irecv":
        raise TypeError(f"a P2POp is isend or irecv, not {item.op!r}")
    if isinstance(tensor, tuple):
        if item.recv_dtype is None:
            raise ValueError("an irecv that gives a shape needs recv_dtype")
        import mindspore

        tensor = mindspore.ops.zeros(tensor, item.recv_dtype)
    return irecv(tensor, *where)


def _array(tensor: Any) -> Array:
    if not isinstance(tensor, np.ndarray) and not hasattr(tensor, "asnumpy"):
        raise TypeError(f"expected a Tensor or a NumPy array, not {type(tensor).__name__}")
    return np.asarray(tensor if isinstance(tensor, np.ndarray) else tensor.asnumpy())


def _like(tensor: Any, array: Array) -> Any:
    if isinstance(tensor, np.ndarray):
        return array
    return sys.modules["mindspore"].Tensor(array, tensor.dtype)


def _shape(tensor_or_shape: Any) -> tuple[int, ...]:
    return tuple(getattr(tensor_or_shape, "shape", tensor_or_shape))


def _split(shape: tuple[int, ...], rows: Sequence[int] | None, ranks: int) -> list[int]:
    """The elements for each rank."""
    rows = rows or [shape[0] // ranks] * ranks
    if sum(rows) != shape[0]:
        raise ValueError(f"the first dimension of {shape} cannot be split into {list(rows)}")
    return [count * math.prod(shape[1:]) for count in rows]


def _place(world_rank: int, group: str) -> int:
    if not isinstance(world_rank, int):
        raise TypeError(f"a rank must be of type int, not {type(world_rank).__name__}")
    return find_group(group).place_of(world_rank)


def _checked(op: str) -> str:
    if not isinstance(op, str) or op not in REDUCTIONS:
        raise TypeError(f"op must be sum, prod, max or min, not {op!r}")
    return op


def _handle(async_op: bool) -> CommHandle | None:
    return CommHandle() if async_op else None
