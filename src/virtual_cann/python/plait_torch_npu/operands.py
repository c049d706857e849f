"""The arguments of one call of an operator, as a kernel for the CPU takes them."""

from typing import Any

import torch
from torch import Tensor

from plait_torch_npu.memory import CPU, HostViews, empty

# The arguments that an NPU operator also takes from the host's memory.
_MAY_BE_ON_HOST = {
    *("actual_seq_kvlen", "actual_seq_qlen", "indices", "input_lengths", "offset", "scalars"),
    *("seed", "state_steps", "target_lengths"),
}


class Operands:
    """The NPU tensors of one call, and the CPU tensors that stand for them."""

    def __init__(self, operator: str) -> None:
        self.device: torch.device | None = None
        self.read: list[Tensor] = []
        self.written: list[tuple[Tensor, Tensor]] = []
        self._operator = operator
        self._views = HostViews()

    def on_host(self, value: Any, name: str, is_written: bool, is_detached: bool) -> Any:
        """A detached tensor is a new one, which the kernel may resize."""
        if isinstance(value, Tensor):
            if value.is_cpu:
                self._check_host_tensor(value, name, is_written)
                return value
            self._note_device(value.device)
            view = empty(0, dtype=value.dtype, device=CPU) if is_detached else self._views.of(value)
            if is_written:
                self.written.append((value, view))
            else:
                self.read.append(value)
            return view
        if isinstance(value, list | tuple):
            return [self.on_host(each, name, is_written, is_detached) for each in value]
        if isinstance(value, torch.device) and value.type == "npu":
            self.device = value
            return CPU
        return value

    def _note_device(self, device: torch.device) -> None:
        if self.device is None:
            self.device = device
        elif device != self.device:
            raise self._mixed_devices(f"{self.device} and {device}")

    def _check_host_tensor(self, tensor: Tensor, name: str, is_written: bool) -> None:
        if (tensor.dim() > 0 or is_written) and tensor.numel() > 0 and name not in _MAY_BE_ON_HOST:
            raise self._mixed_devices(f"npu and cpu (its argument '{name}')")

    def _mixed_devices(self, which: str) -> RuntimeError:
        return RuntimeError(
            f"Expected all tensors to be on the same device, but {self._operator} found {which}"
        )
