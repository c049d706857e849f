"""The part of CANN's C interface that we use. Calls release the interpreter's lock."""

import ctypes
import functools
import struct
from ctypes import c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plait._runtime.toolkit import libraries
from plait.errors import CannError

Array = NDArray[Any]

ROOT_INFO_BYTES = 4108
LONGEST_NAME = 127
HOST_TO_DEVICE, DEVICE_TO_HOST = 1, 2
REPEAT_INITIALIZE = 100002

REDUCTIONS = {"sum": 0, "prod": 1, "max": 2, "min": 3}
DATA_TYPES = {
    **{"int8": 0, "int16": 1, "int32": 2, "int64": 5},
    **{"uint8": 7, "uint16": 8, "uint32": 9, "uint64": 6},
    **{"float16": 3, "float32": 4, "float64": 10, "bfloat16": 11},
}
#: NumPy has no such type, so this stands in unless a framework supplies one.
BFLOAT16 = np.dtype([("bfloat16", np.uint16)])

_P, _QUEUE = c_void_p, (c_void_p, c_void_p)
_PARAMETERS: dict[str, tuple[Any, ...]] = {
    "aclInit": (_P,),
    "aclrtGetDeviceCount": (_P,),
    "aclrtSetDevice": (c_int,),
    "aclrtGetCurrentContext": (_P,),
    "aclrtSetCurrentContext": (_P,),
    "aclrtCreateStream": (_P,),
    "aclrtSynchronizeStream": (_P,),
    "aclrtDestroyStream": (_P,),
    "aclrtMalloc": (_P, c_size_t, c_int),
    "aclrtFree": (_P,),
    "aclrtMemcpy": (_P, c_size_t, _P, c_size_t, c_int),
    "HcclGetRootInfo": (_P,),
    "HcclCommInitRootInfoConfig": (c_uint32, _P, c_uint32, _P, _P),
    "HcclCommInitClusterInfo": (c_char_p, c_uint32, _P),
    "HcclCreateSubCommConfig": (_P, c_uint32, _P, c_uint64, c_uint32, _P, _P),
    "HcclCommDestroy": (_P,),
    "HcclGetRankSize": (_P, _P),
    "HcclRankGraphGetRanksByLayer": (_P, c_uint32, _P, _P),
    "HcclAllReduce": (_P, _P, c_uint64, c_int, c_int, *_QUEUE),
    "HcclReduce": (_P, _P, c_uint64, c_int, c_int, c_uint32, *_QUEUE),
    "HcclReduceScatter": (_P, _P, c_uint64, c_int, c_int, *_QUEUE),
    "HcclBroadcast": (_P, c_uint64, c_int, c_uint32, *_QUEUE),
    "HcclScatter": (_P, _P, c_uint64, c_int, c_uint32, *_QUEUE),
    "HcclAllGather": (_P, _P, c_uint64, c_int, *_QUEUE),
    "HcclAlltoAll": (_P, c_uint64, c_int, _P, c_uint64, c_int, *_QUEUE),
    "HcclAlltoAllV": (_P, _P, _P, c_int, _P, _P, _P, c_int, *_QUEUE),
    "HcclAlltoAllVC": (_P, _P, c_int, _P, c_int, *_QUEUE),
    "HcclSend": (_P, c_uint64, c_int, c_uint32, *_QUEUE),
    "HcclRecv": (_P, c_uint64, c_int, c_uint32, *_QUEUE),
    "HcclBarrier": _QUEUE,
}
_TEXT_PARAMETERS: dict[str, tuple[Any, ...]] = {
    "aclGetRecentErrMsg": (),
    "aclrtGetSocName": (),
    "HcclGetErrorString": (c_int,),
}


@functools.cache
def _function(name: str) -> Any:
    runtime, hccl = libraries()
    function = getattr(hccl if name.startswith("Hccl") else runtime, name, None)
    if function is None:
        raise CannError(f"this CANN lacks {name}")
    function.argtypes = (_PARAMETERS | _TEXT_PARAMETERS)[name]
    function.restype = c_int if name in _PARAMETERS else c_char_p
    return function


def text_of(name: str, *arguments: object) -> str:
    return (_function(name)(*arguments) or b"").decode(errors="replace").strip()


def call(name: str, *arguments: object, tolerated: int = 0) -> None:
    """Raises CannError unless it succeeds."""
    code = _function(name)(*arguments)
    if code in (0, tolerated):
        return
    cause = text_of("aclGetRecentErrMsg")
    if not cause and name.startswith("Hccl"):
        cause = text_of("HcclGetErrorString", code)
    raise CannError(f"{name} failed with code {code}: {cause}")


def handle_from(name: str, *arguments: object) -> c_void_p:
    """For a function whose last parameter receives a handle."""
    handle = c_void_p()
    call(name, *arguments, ctypes.byref(handle))
    return handle


def number_from(name: str, *arguments: object) -> int:
    number = c_uint32()
    call(name, *arguments, ctypes.byref(number))
    return number.value


def fail_simulated_job() -> None:
    """Makes `plait run` exit with status 1. On a real CANN it does nothing."""
    runtime, _ = libraries()
    if hasattr(runtime, "PlaitSimFailJob"):
        runtime.PlaitSimFailJob()


def type_name(dtype: np.dtype[Any]) -> str:
    return "bfloat16" if dtype == BFLOAT16 else dtype.name


def native(array: Array) -> Array:
    """Contiguous, and in this machine's byte order. It is a copy only if it has to be."""
    dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    return array.astype(dtype, order="C", copy=False)


def comm_config(name: str, buffer_mib: int | None = None) -> ctypes.Array[ctypes.c_char]:
    """An HcclCommConfig of version 2, the first with a name. Later releases accept it."""
    layout, magic, version, unset = "=QIIQII128s", 0xF0F0F0F0, 2, 0xFFFFFFFF
    size, latest_size = struct.calcsize(layout), 2248
    text = name.encode()[:LONGEST_NAME]
    packed = struct.pack(layout, size, magic, version, 0, buffer_mib or unset, unset, text)
    return ctypes.create_string_buffer(packed, latest_size)
