"""The NPU of this process, and its memory."""

import ctypes
import os

from plait._runtime import cann
from plait.errors import CannError


class Device:
    """A process is one rank, so it has only one device."""

    _chosen: "Device | None" = None

    def __init__(self, rank: int) -> None:
        cann.call("aclInit", None, tolerated=cann.REPEAT_INITIALIZE)
        cann.call("aclrtSetDevice", _device_id(rank))
        self._context = cann.handle_from("aclrtGetCurrentContext")
        self._process = os.getpid()

    @classmethod
    def of_rank(cls, rank: int) -> "Device":
        """This process's device. The first call chooses it, from the rank in the whole job."""
        if cls._chosen is None:
            cls._chosen = cls(rank)
        cls._chosen.enter()
        return cls._chosen

    @property
    def is_inherited(self) -> bool:
        return os.getpid() != self._process

    def enter(self) -> None:
        """Frameworks call from many threads, and each thread has its own current device."""
        if self.is_inherited:
            raise CannError("a forked process cannot use its parent's NPU: start it with 'spawn'")
        cann.call("aclrtSetCurrentContext", self._context)


def _device_id(rank: int) -> int:
    # A launcher within a launcher hands every child the same RANK_ID and device.
    if os.environ.get("RANK_ID", str(rank)) == str(rank):
        for variable in ("ASCEND_DEVICE_ID", "DEVICE_ID"):
            if os.environ.get(variable):
                return number_in(variable)
    for variable in ("LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK"):
        if os.environ.get(variable) and "RANK_ID" not in os.environ:
            rank = number_in(variable)
    return rank % max(cann.number_from("aclrtGetDeviceCount"), 1)


def number_in(variable: str) -> int:
    text = os.environ[variable]
    if not text.strip().isdecimal():
        raise CannError(f"{variable} must be a whole number, not {text!r}")
    return int(text)


class Staging:
    """Device memory that stands in for host arrays, and grows to fit the largest.

    It holds them in native byte order, so ranks need not agree on theirs.
    """

    def __init__(self) -> None:
        # Freeing may wait for all the device's streams, so outgrown blocks stay until the end.
        self._blocks: list[ctypes.c_void_p] = []
        self._capacity = 0

    def room_for(self, array: cann.Array) -> ctypes.c_void_p:
        if array.nbytes > self._capacity or not self._blocks:
            capacity = max(array.nbytes, 2 * self._capacity, 4096)
            block, huge_pages_first = ctypes.c_void_p(), 0
            cann.call("aclrtMalloc", ctypes.byref(block), capacity, huge_pages_first)
            self._blocks.append(block)
            self._capacity = capacity
        return self._blocks[-1]

    def upload(self, array: cann.Array) -> ctypes.c_void_p:
        block, size = self.room_for(array), array.nbytes
        if size:
            dense = cann.native(array)
            cann.call("aclrtMemcpy", block, size, dense.ctypes.data, size, cann.HOST_TO_DEVICE)
        return block

    def download(self, array: cann.Array) -> None:
        if size := array.nbytes:
            block, dense = self._blocks[-1], cann.native(array)
            cann.call("aclrtMemcpy", dense.ctypes.data, size, block, size, cann.DEVICE_TO_HOST)
            if dense is not array:
                array[...] = dense

    def free(self) -> None:
        while self._blocks:
            cann.call("aclrtFree", self._blocks.pop())
