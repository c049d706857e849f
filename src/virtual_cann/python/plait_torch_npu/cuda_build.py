"""Lets torch_npu load beside a PyTorch that is built for CUDA.

On x86 that is the only build on PyPI, so it is what `pip install torch-npu` brings. torch_npu wants
to be the only accelerator, and two things stop it. Once it is loaded, PyTorch prefers the NPU.
"""

import ctypes

import torch

# The options that the allocators of both declare. A second declaration aborts the process.
_SHARED_OPTIONS = b"per_process_memory_fraction", b"pinned_reserve_segment_size_mb"
# c10::CachingAllocator::AcceleratorAllocatorConfig::getMutableKeys()
_GET_OPTIONS = "_ZN3c1016CachingAllocator26AcceleratorAllocatorConfig14getMutableKeysB5cxx11Ev"


def make_room_for_npu() -> None:
    _hide_cuda_from_next_check()
    _withdraw_shared_options()


def _hide_cuda_from_next_check() -> None:
    get_accelerator = torch._C._get_accelerator

    def answer_once(check: bool = False) -> torch.device:
        torch._C._get_accelerator = get_accelerator
        return torch.device("cpu")

    torch._C._get_accelerator = answer_once


def _withdraw_shared_options() -> None:
    get_options = ctypes.CDLL("libc10.so")[_GET_OPTIONS]
    get_options.restype = ctypes.c_void_p
    erase = ctypes.CDLL("libascendcl.so").PlaitSimEraseFromSet
    for option in _SHARED_OPTIONS:
        erase(ctypes.c_void_p(get_options()), option)
