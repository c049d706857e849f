"""The calls of libascendcl.so that run an operator on the host: see runtime/compute.h."""

import ctypes
from array import array
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_size_t, c_uint64, c_void_p
from itertools import chain
from typing import Any, NamedTuple

import torch_npu

_library = ctypes.CDLL("libascendcl.so")
_library.aclGetRecentErrMsg.restype = c_char_p


class Access(NamedTuple):
    """`rows` runs of `length` bytes, each `pitch` bytes after the one before."""

    start: int
    length: int
    rows: int
    pitch: int
    is_written: bool


class Cost(NamedTuple):
    flops_16: float
    flops_32: float
    bytes: float


def _raise_on_error(code: Any, *_: object) -> Any:
    if code != 0:
        reason = (_library.aclGetRecentErrMsg() or b"").decode(errors="replace")
        raise RuntimeError(f"{reason.partition(': ')[2]} (error code {code})")


def _bind(name: str, *types: type) -> Any:
    function = _library[name]
    function.argtypes = types
    function.errcheck = _raise_on_error
    return function


catch_up = _bind("PlaitSimCatchUp", c_void_p)
end_step = _bind("PlaitSimEndStep", c_void_p)
note_framework = _bind("PlaitSimNoteFramework", c_void_p)
synchronize = _bind("aclrtSynchronizeStream", c_void_p)
_view_memory = _bind("PlaitSimViewMemory", c_void_p, c_size_t, c_void_p)
_add_operator = _bind("PlaitSimAddOperator", c_void_p, c_char_p, c_void_p, c_size_t, c_void_p)
_get_capture = _bind("aclmdlRICaptureGetInfo", c_void_p, c_void_p, c_void_p)
_capture_operator = _bind("PlaitSimCaptureOperator", c_void_p, c_void_p, c_uint64)

# They hold no device memory, and stay for as long as the process.
_captured: list[Callable[[int], None]] = []


def _call_captured(number: int, stream: int, failure: int, room: int) -> None:
    try:
        _captured[number](stream)
    except BaseException as error:
        reason = f"a captured operator has failed: {error!r}".encode()[:room]
        ctypes.memmove(failure, reason, len(reason))


_replay = ctypes.CFUNCTYPE(None, c_uint64, c_void_p, c_void_p, c_size_t)(_call_captured)


def is_capturing(stream: int) -> bool:
    status = c_int()
    _get_capture(stream, ctypes.byref(status), None)
    return status.value != 0


def capture(stream: int, replay: Callable[[int], None]) -> None:
    """Each execution of the stream's graph will call `replay`, with the stream that it is on."""
    _captured.append(replay)
    _capture_operator(stream, _replay, len(_captured) - 1)


def current_stream(device: int) -> int:
    return int(torch_npu._C._npu_getCurrentRawStream(device))


def host_address(start: int, length: int) -> int:
    view = c_void_p()
    _view_memory(start, length, ctypes.byref(view))
    return view.value or 0


def add_operator(stream: int, name: str, accesses: list[Access], cost: Cost) -> None:
    operands = array("Q", chain.from_iterable(accesses))
    costs = array("d", cost)
    _add_operator(
        stream, name.encode(), operands.buffer_info()[0], len(accesses), costs.buffer_info()[0]
    )
