"""copy_, which is an operator within a device, and a transfer to or from anywhere else."""

from typing import Any

import torch
import torch_npu
from torch import Tensor
from torch._C import DispatchKey, DispatchKeySet

from plait_torch_npu import runtime
from plait_torch_npu.host_kernel import HostKernel
from plait_torch_npu.memory import CPU, empty


class Copy:
    """Make it before torch_npu's kernel is replaced, because transfers still go through that.

    It knows pinned memory and the streams of two devices. But it needs operators for anything
    other than a run of bytes, so casts and strides are dealt with here.
    """

    def __init__(self) -> None:
        operator = torch.ops.aten.copy_.default
        self._within_device = HostKernel(operator)
        self._vendor_kernel = torch.library.get_kernel(operator, "PrivateUse1")

    def __call__(self, to: Tensor, source: Any, non_blocking: bool = False) -> Tensor:
        with torch._C.DisableTorchFunction():
            if not isinstance(source, Tensor):
                return to.fill_(source)
            if source._is_zerotensor():
                return to.zero_()
            if to.device == source.device:
                self._within_device(to, source)
            elif to.numel() > 0:
                self._transfer(to, source, non_blocking)
            return to

    def _transfer(self, to: Tensor, source: Tensor, non_blocking: bool) -> None:
        # Whichever end is an NPU does the casting, so that the host need not wait for it.
        like = source if source.is_cpu else to
        if not _is_plain(source, like):
            staged = empty(like.shape, dtype=like.dtype, device=source.device)
            source = staged.copy_(source)
        if _is_plain(to, like):
            self._move_bytes(to, source, non_blocking)
            return
        staged = empty(like.shape, dtype=like.dtype, device=to.device)
        self._move_bytes(staged, source, non_blocking and to.device != CPU)
        to.copy_(staged)

    def _move_bytes(self, to: Tensor, source: Tensor, non_blocking: bool) -> None:
        keys = DispatchKeySet(DispatchKey.PrivateUse1)
        if to.is_cpu or source.is_cpu:
            stream = runtime.current_stream(max(to.get_device(), source.get_device()))
            runtime.note_framework(stream)
            # The kernel would wait with the interpreter's lock held, and so stop all other threads.
            waits = not (non_blocking and (to if to.is_cpu else source).is_pinned())
            if waits and not runtime.is_capturing(stream):
                runtime.synchronize(stream)
            self._vendor_kernel.call_boxed(keys, to, source, non_blocking)
            return
        # torch_npu orders the two streams through the host, but the simulator gives each device a
        # host of its own. Events state the same order in a way that it can see.
        sender, receiver = (torch_npu.npu.current_stream(each.device) for each in (source, to))
        sender.wait_stream(receiver)
        self._vendor_kernel.call_boxed(keys, to, source, non_blocking)
        receiver.wait_stream(sender)


def _is_plain(tensor: Tensor, like: Tensor) -> bool:
    same_form = tensor.dtype == like.dtype and tensor.shape == like.shape
    return same_form and tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg()
