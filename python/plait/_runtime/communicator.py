"""An HCCL communicator. Its operators take host arrays, wait, and return new ones."""

import ctypes
import itertools
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from plait._arguments import checked_integer
from plait._runtime import cann
from plait._runtime.cann import Array
from plait._runtime.device import Device, Staging
from plait.errors import CannError, InputError


class Communicator:
    def __init__(
        self, device: Device, handle: ctypes.c_void_p, name: str, rank: int, size: int
    ) -> None:
        self.device, self.name, self.rank, self.size = device, name, rank, size
        self._handle: ctypes.c_void_p | None = handle
        self._stream = ctypes.c_void_p()
        cann.call("aclrtCreateStream", ctypes.byref(self._stream))
        self._input, self._output = Staging(), Staging()
        self._lock = threading.Lock()

    @classmethod
    def from_rank_table(cls, name: str, path: str, rank: int) -> "Communicator":
        device = Device.of_rank(rank)
        handle = cann.handle_from("HcclCommInitClusterInfo", path.encode(), rank)
        return cls(device, handle, name, rank, cann.number_from("HcclGetRankSize", handle))

    @classmethod
    def from_root_info(
        cls, name: str, device: Device, rank: int, size: int, share: Callable[[bytes], bytes]
    ) -> "Communicator":
        """`share` returns on every rank what it was given on rank 0."""
        device.enter()
        info = ctypes.create_string_buffer(cann.ROOT_INFO_BYTES)
        if rank == 0:
            cann.call("HcclGetRootInfo", info)
        shared, config = share(info.raw), cann.comm_config(name)
        handle = cann.handle_from("HcclCommInitRootInfoConfig", size, shared, rank, config)
        return cls(device, handle, name, rank, size)

    def subset(
        self, name: str, ranks: Sequence[int], buffer_mib: int | None = None
    ) -> "Communicator":
        """Only the members call it. HCCL cannot divide the result again."""
        self.device.enter()
        rank, size = ranks.index(self.rank), len(ranks)
        parent, members = ctypes.byref(self._open_handle()), (ctypes.c_uint32 * size)(*ranks)
        identity, config = zlib.crc32(name.encode()) >> 1, cann.comm_config(name, buffer_mib)
        handle = cann.handle_from(
            "HcclCreateSubCommConfig", parent, size, members, identity, rank, config
        )
        return Communicator(self.device, handle, name, rank, size)

    def auxiliary(self, group: str, purpose: str, ranks: Sequence[int], mib: int) -> "Communicator":
        """A subset for Plait's own traffic, which the job's report shows as `group:purpose`."""
        if len(f"{group}:{purpose}".encode()) > cann.LONGEST_NAME:
            group = f"{group[:24]}~{zlib.crc32(group.encode()):08x}"
        return self.subset(f"{group}:{purpose}", ranks, mib)

    def ranks_on_this_server(self) -> list[int]:
        self.device.enter()
        ranks, server_layer = ctypes.POINTER(ctypes.c_uint32)(), 0
        count = cann.number_from(
            "HcclRankGraphGetRanksByLayer", self._open_handle(), server_layer, ctypes.byref(ranks)
        )
        return sorted(ranks[:count])

    def close(self) -> None:
        with self._lock:
            handle, self._handle = self._handle, None
            if handle is not None:
                self.device.enter()
                cann.call("HcclCommDestroy", handle)
                cann.call("aclrtDestroyStream", self._stream)
                self._input.free()
                self._output.free()

    def all_reduce(self, array: Array, reduction: str) -> Array:
        result = _like(array)
        self._run("HcclAllReduce", array, result, array.size, *_reducing(array, reduction))
        return result

    def reduce(self, array: Array, reduction: str, root: int) -> Array:
        """Off the root, the result is a copy of the input."""
        result, how = _like(array), _reducing(array, reduction)
        self._run("HcclReduce", array, result, array.size, *how, self.checked_rank(root))
        return result if root == self.rank else array.copy()

    def reduce_scatter(self, array: Array, reduction: str) -> Array:
        result = self._share_of(array)
        self._run("HcclReduceScatter", array, result, result.size, *_reducing(array, reduction))
        return result

    def broadcast(self, array: Array, root: int) -> Array:
        result, root = _like(array), self.checked_rank(root)
        with self._exclusive_use() as queue:
            block = (self._output.upload if root == self.rank else self._output.room_for)(array)
            cann.call("HcclBroadcast", block, *_elements(array), root, *queue)
            self._finish(result)
        return result

    def scatter(self, array: Array, root: int) -> Array:
        """Off the root, only the shape and type of the input count."""
        result = self._share_of(array)
        self._run("HcclScatter", array, result, *_elements(result), self.checked_rank(root))
        return result

    def all_gather(self, array: Array) -> Array:
        """The result has one more dimension, for the ranks."""
        result = np.empty((self.size, *array.shape), array.dtype)
        self._run("HcclAllGather", array, result, *_elements(array))
        return result

    def gather(self, array: Array, root: int) -> Array:
        """The result is flat, and empty off the root. HCCL has no such operator of its own."""
        sent = array.size * (np.arange(self.size) == self.checked_rank(root))
        return self.all_to_all_v(array, sent, [array.size * (self.rank == root)] * self.size)

    def all_to_all(self, array: Array) -> Array:
        result, share = _like(array), _elements(self._share_of(array))
        with self._exclusive_use() as queue:
            source, target = self._input.upload(array), self._output.room_for(result)
            cann.call("HcclAlltoAll", source, *share, target, *share, *queue)
            self._finish(result)
        return result

    def all_to_all_v(
        self,
        array: Array,
        send_counts: ArrayLike,
        recv_counts: ArrayLike,
        send_displacements: ArrayLike | None = None,
        recv_displacements: ArrayLike | None = None,
    ) -> Array:
        """Blocks lie packed by default. The result is flat, with zeros between its blocks."""
        sent = self._blocks("send", send_counts, send_displacements)
        received = self._blocks("recv", recv_counts, recv_displacements)
        _require_elements(array, _extent(sent))
        _require_apart(received)
        result = np.zeros(_extent(received), array.dtype)
        units, code = _wire_type(array)
        sent, received = sent * units, received * units
        with self._exclusive_use() as queue:
            source = self._input.upload(array), *(row.ctypes.data for row in sent), code
            target = self._output.upload(result), *(row.ctypes.data for row in received), code
            cann.call("HcclAlltoAllV", *source, *target, *queue)
            self._finish(result)
        return result

    def all_to_all_vc(self, array: Array, count_matrix: ArrayLike) -> Array:
        matrix = self.checked_matrix(array, count_matrix)
        result = np.empty(matrix[:, self.rank].sum(), array.dtype)
        units, code = _wire_type(array)
        matrix = matrix * units
        with self._exclusive_use() as queue:
            source, target = self._input.upload(array), self._output.room_for(result)
            cann.call("HcclAlltoAllVC", source, matrix.ctypes.data, code, target, code, *queue)
            self._finish(result)
        return result

    def barrier(self) -> None:
        with self._exclusive_use() as queue:
            cann.call("HcclBarrier", *queue)
            self._finish()

    def send(self, array: Array, peer: int) -> None:
        with self._exclusive_use() as queue:
            cann.call("HcclSend", self._input.upload(array), *_elements(array), peer, *queue)
            self._finish()

    def receive_into(self, result: Array, peer: int) -> None:
        with self._exclusive_use() as queue:
            cann.call("HcclRecv", self._output.room_for(result), *_elements(result), peer, *queue)
            self._finish(result)

    def checked_rank(self, rank: object) -> int:
        number = checked_integer("a rank", rank)
        if not 0 <= number < self.size:
            raise InputError(f"{number} is not one of the {self.size} ranks of '{self.name}'")
        return number

    def checked_matrix(self, array: Array, count_matrix: ArrayLike) -> Array:
        matrix = _counts("send_count_matrix", count_matrix, self.size**2).reshape(self.size, -1)
        _require_elements(array, int(matrix[self.rank].sum()))
        return matrix

    def _open_handle(self) -> ctypes.c_void_p:
        if self._handle is None:
            raise CannError(f"'{self.name}' has been destroyed")
        return self._handle

    @contextmanager
    def _exclusive_use(self) -> Iterator[tuple[ctypes.c_void_p, ctypes.c_void_p]]:
        """Yields the communicator and the stream, the last two arguments of every operator."""
        self.device.enter()
        with self._lock:
            yield self._open_handle(), self._stream

    def _finish(self, result: Array | None = None) -> None:
        cann.call("aclrtSynchronizeStream", self._stream)
        if result is not None:
            self._output.download(result)

    def _run(self, operator: str, array: Array, result: Array, *arguments: int) -> None:
        with self._exclusive_use() as queue:
            source, target = self._input.upload(array), self._output.room_for(result)
            cann.call(operator, source, target, *arguments, *queue)
            self._finish(result)

    def _share_of(self, array: Array) -> Array:
        if array.ndim == 0 or len(array) % self.size:
            raise InputError(
                f"the first dimension of {array.shape} must be a multiple of the {self.size} "
                f"ranks of '{self.name}'"
            )
        return _like(array[: len(array) // self.size])

    def _blocks(self, side: str, counts: ArrayLike, displacements: ArrayLike | None) -> Array:
        """A row of counts, and a row of displacements."""
        lengths = _counts(f"{side}_counts", counts, self.size)
        starts = lengths.cumsum() - lengths if displacements is None else displacements
        return np.stack([lengths, _counts(f"{side}_displacements", starts, self.size)])


def _like(array: Array) -> Array:
    return np.empty(array.shape, array.dtype)


def _wire_type(array: Array) -> tuple[int, int]:
    """Units for each element, and their HcclDataType. A type that HCCL lacks moves as bytes."""
    if array.dtype.hasobject:
        raise InputError("an array of Python objects cannot be sent")
    code = cann.DATA_TYPES.get(cann.type_name(array.dtype))
    return (array.itemsize, cann.DATA_TYPES["uint8"]) if code is None else (1, code)


def _elements(array: Array) -> tuple[int, int]:
    units, code = _wire_type(array)
    return array.size * units, code


def reduction_code(reduction: Any) -> int:
    if not isinstance(reduction, str) or reduction not in cann.REDUCTIONS:
        raise InputError(f"the reduction must be sum, prod, max or min, not {reduction!r}")
    return cann.REDUCTIONS[reduction]


def _reducing(array: Array, reduction: str) -> tuple[int, int]:
    name = cann.type_name(array.dtype)
    if name not in cann.DATA_TYPES:
        raise InputError(f"HCCL cannot reduce {array.dtype}")
    return cann.DATA_TYPES[name], reduction_code(reduction)


def _counts(name: str, values: ArrayLike, length: int) -> Array:
    counts = np.asarray(values).reshape(-1)
    if counts.size != length or counts.dtype.kind not in "iu" or (counts < 0).any():
        raise InputError(f"{name} must hold {length} whole numbers from 0, not {values!r}")
    return counts.astype(np.int64)


def _extent(blocks: Array) -> int:
    counts, displacements = blocks
    return int((counts + displacements)[counts > 0].max(initial=0))


def _require_apart(received: Array) -> None:
    counts, starts = received
    peers = sorted(np.flatnonzero(counts), key=lambda peer: starts[peer])
    for left, right in itertools.pairwise(peers):
        if starts[left] + counts[left] > starts[right]:
            raise InputError(
                f"the blocks from ranks {left} and {right} overlap at element {starts[right]}: "
                "recv_displacements must leave room for recv_counts"
            )


def _require_elements(array: Array, needed: int) -> None:
    if needed > array.size:
        raise InputError(f"the counts send {needed} elements, and the tensor has {array.size}")
