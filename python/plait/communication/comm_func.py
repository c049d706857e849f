"""The collectives of `mindspore.communication.comm_func`, for PyNative mode.

They also take NumPy arrays, and then return them. `src`, `dst` and `peer` are world ranks. A
collective has finished when it returns, even with `async_op`.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np

from plait._runtime.cann import REDUCTIONS, Array
from plait._runtime.communicator import Communicator
from plait._runtime.group import Group
from plait.communication._tensors import apply, as_array, assign, joined, like
from plait.communication.management import HCCL_WORLD_COMM_GROUP as WORLD
from plait.communication.management import check_type, find_group

__all__ = [
    "CommHandle",
    "P2POp",
    "all_gather_into_tensor",
    "all_reduce",
    "all_to_all_single_with_output_shape",
    "all_to_all_v_c",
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
    comm, handle = find_group(group).comm, _handle(async_op)
    reduce_all = partial(comm.all_reduce, reduction=_checked(op))
    return apply(reduce_all, tensor, reduce_all if op == "sum" else None), handle


def all_gather_into_tensor(tensor: Any, group: str = WORLD, async_op: bool = False) -> Pending:
    comm, handle = find_group(group).comm, _handle(async_op)
    gradient = partial(comm.reduce_scatter, reduction="sum")
    return apply(
        lambda a: np.concatenate(comm.all_gather(np.atleast_1d(a))), tensor, gradient
    ), handle


def reduce_scatter_tensor(
    tensor: Any, op: str = "sum", group: str = WORLD, async_op: bool = False
) -> Pending:
    comm, handle = find_group(group).comm, _handle(async_op)
    forward = partial(comm.reduce_scatter, reduction=_checked(op))
    return apply(forward, tensor, comm.all_gather if op == "sum" else None), handle


def reduce(tensor: Any, dst: int, op: str = "sum", group: str = WORLD) -> Any:
    """The other ranks get their input back."""
    comm = find_group(group).comm
    return apply(partial(comm.reduce, reduction=_checked(op), root=_place(dst, group)), tensor)


def broadcast(tensor: Any, src: int = 0, group: str = WORLD) -> Any:
    return apply(partial(find_group(group).comm.broadcast, root=_place(src, group)), tensor)


def scatter_tensor(tensor: Any, src: int = 0, group: str = WORLD) -> Any:
    return apply(partial(find_group(group).comm.scatter, root=_place(src, group)), tensor)


def gather_into_tensor(tensor: Any, dst: int = 0, group: str = WORLD) -> Any:
    """The other ranks get a zero."""
    comm, root = find_group(group).comm, _place(dst, group)

    def gather(array: Array) -> Array:
        flat, (rows, *rest) = comm.gather(array, root), array.shape or (1,)
        return (
            flat.reshape(comm.size * rows, *rest) if comm.rank == root else np.zeros(1, flat.dtype)
        )

    return apply(gather, tensor)


def all_to_all_with_output_shape(
    output_shape_list: Sequence[Any],
    input_tensor_list: Sequence[Any],
    group: str | None = None,
    async_op: bool = False,
) -> Pending:
    comm, handle = _group(group).comm, _handle(async_op)
    sent = [as_array(tensor).size for tensor in input_tensor_list]
    shapes = list(map(_shape, output_shape_list))
    received = list(map(math.prod, shapes))
    flat = _exchange(comm, joined(input_tensor_list), sent, received, (-1,))
    ends = itertools.accumulate(received)
    blocks = zip(ends, received, shapes, strict=True)
    return tuple(flat[end - count : end].reshape(shape) for end, count, shape in blocks), handle


def all_to_all_single_with_output_shape(
    output_shape: Any,
    tensor: Any,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: str | None = None,
    async_op: bool = False,
) -> Pending:
    comm, shape, handle = _group(group).comm, _shape(output_shape), _handle(async_op)
    sent = _split(as_array(tensor).shape, input_split_sizes, comm.size)
    received = _split(shape, output_split_sizes, comm.size)
    return _exchange(comm, tensor, sent, received, shape), handle


def all_to_all_v_c(
    output: Any,
    input: Any,
    send_count_matrix: list[int],
    group: str | None = None,
    async_op: bool = False,
) -> CommHandle | None:
    """Fills `output`. The matrix is flat: i * size + j counts the rows that rank i sends to j."""
    comm, array, target = _group(group).comm, as_array(input), as_array(output)
    check_type("send_count_matrix", send_count_matrix, list)
    for count in send_count_matrix:
        check_type("each of send_count_matrix", count, int)
    if len(send_count_matrix) != comm.size**2:
        raise TypeError(f"send_count_matrix needs {comm.size**2} counts: {send_count_matrix}")
    rows, handle = np.reshape(send_count_matrix, (comm.size, -1)), _handle(async_op)
    shape = (int(rows[:, comm.rank].sum()), *array.shape[1:])
    if (target.shape, target.dtype) != (shape, array.dtype):
        raise ValueError(f"output must be {shape} of {array.dtype}, like the rows that it receives")
    assign(output, comm.all_to_all_vc(array, rows * math.prod(shape[1:])).reshape(shape))
    return handle


def barrier(group: str = WORLD) -> None:
    find_group(group).comm.barrier()


def isend(tensor: Any, dst: int = 0, group: str = WORLD, tag: int = 0) -> CommHandle:
    return CommHandle(find_group(group).send(as_array(tensor), _place(dst, group), tag).result)


def irecv(tensor: Any, src: int = 0, group: str = WORLD, tag: int = 0) -> tuple[Any, CommHandle]:
    """`tensor` gives the shape and type. The result is filled when the handle has been awaited."""
    model = as_array(tensor)
    message = find_group(group).receive(model.shape, model.dtype, _place(src, group), tag)
    result = like(tensor, np.zeros_like(model))
    return result, CommHandle(lambda: assign(result, message.result()))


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
    _: KW_ONLY
    recv_dtype: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.op, str) and not callable(self.op):
            raise TypeError(f"op must be a string or a function, not {type(self.op).__name__}")
        self.op = getattr(self.op, "__name__", self.op)
        if self.op not in ("isend", "irecv"):
            raise ValueError(f"a P2POp is isend or irecv, not {self.op!r}")
        if self.op == "isend" or not isinstance(self.tensor, tuple):
            as_array(self.tensor)
        check_type("peer", self.peer, int)


def batch_isend_irecv(p2p_op_list: list[P2POp]) -> tuple[Any, ...]:
    """Returns what each irecv received, and a zero for each isend."""
    if not isinstance(p2p_op_list, list) or {type(item) for item in p2p_op_list} != {P2POp}:
        raise TypeError(f"p2p_op_list must be a list of at least one P2POp, not {p2p_op_list!r}")
    started = list(map(_start, p2p_op_list))
    for _, handle in started:
        handle.wait()
    return tuple(result for result, _ in started)


def _start(item: P2POp) -> tuple[Any, CommHandle]:
    tensor, where = item.tensor, (item.peer, item.group or WORLD, item.tag)
    if item.op == "isend":
        return like(tensor, np.zeros((), as_array(tensor).dtype)), isend(tensor, *where)
    if isinstance(tensor, tuple):
        if item.recv_dtype is None:
            raise ValueError("an irecv that gives a shape needs recv_dtype")
        import mindspore

        tensor = mindspore.ops.zeros(tensor, item.recv_dtype)
    return irecv(tensor, *where)


def _exchange(
    comm: Communicator, tensor: Any, sent: list[int], received: list[int], shape: tuple[int, ...]
) -> Any:
    return apply(
        lambda array: comm.all_to_all_v(array, sent, received).reshape(shape),
        tensor,
        lambda upstream: comm.all_to_all_v(upstream, received, sent),
    )


def _group(name: str | None) -> Group:
    return find_group(WORLD if name is None else name)


def _shape(tensor_or_shape: Any) -> tuple[int, ...]:
    return tuple(getattr(tensor_or_shape, "shape", tensor_or_shape))


def _split(shape: tuple[int, ...], rows: Sequence[int] | None, ranks: int) -> list[int]:
    """The elements for each rank."""
    rows = rows or [shape[0] // ranks] * ranks
    if sum(rows) != shape[0]:
        raise ValueError(f"the first dimension of {shape} cannot be split into {list(rows)}")
    return [count * math.prod(shape[1:]) for count in rows]


def _place(world_rank: int, group: str) -> int:
    check_type("a rank", world_rank, int)
    return find_group(group).place_of(world_rank)


def _checked(op: str) -> str:
    if not isinstance(op, str) or op not in REDUCTIONS:
        raise TypeError(f"op must be sum, prod, max or min, not {op!r}")
    return op


def _handle(async_op: bool) -> CommHandle | None:
    check_type("async_op", async_op, bool)
    return CommHandle() if async_op else None
