"""NPU tensors as the host and the race checker see them."""

from typing import Any

import torch
from torch import Tensor

from plait_torch_npu import runtime

# Beyond this, the gaps between a view's rows count as part of it.
_MOST_ROWS = 1024
# torch_npu's transfer_to_npu wraps the public function, and would slow down every operator.
empty = torch._C._VariableFunctions.empty
CPU = torch.device("cpu")


class HostViews:
    """Makes CPU tensors over the memory of NPU tensors, for one operator."""

    def __init__(self) -> None:
        # PyTorch finds operands that overlap by their storage, so it must be shared here too.
        self._storages: dict[int, Any] = {}

    def of(self, tensor: Tensor) -> Tensor:
        if tensor.numel() == 0:
            return empty(tensor.shape, dtype=tensor.dtype, device=CPU)
        view = empty(0, dtype=tensor.dtype, device=CPU)
        view.set_(self._storage_of(tensor), tensor.storage_offset(), tensor.shape, tensor.stride())
        if tensor.is_conj():
            view = view.conj()
        return torch._neg_view(view) if tensor.is_neg() else view

    def _storage_of(self, tensor: Tensor) -> Any:
        storage = tensor.untyped_storage()
        start, length = storage.data_ptr(), storage.nbytes()
        if length == 0:
            raise RuntimeError(
                f"the memory of a tensor of shape {list(tensor.shape)} has been freed"
            )
        if start not in self._storages:
            address = runtime.host_address(start, length)
            self._storages[start] = torch._C._construct_storage_from_data_pointer(
                address, CPU, length
            )
        return self._storages[start]


def access_to(tensor: Tensor, is_written: bool) -> runtime.Access:
    """The bytes that a tensor covers, which must have an element."""
    size = tensor.element_size()
    if tensor.is_contiguous():
        return runtime.Access(tensor.data_ptr(), tensor.numel() * size, 1, 0, is_written)
    length, rows, pitch = 1, 1, 0
    for stride, count in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if count == 1 or stride == 0:
            continue
        if rows > 1 and stride == rows * pitch:
            rows *= count
            continue
        length, rows, pitch = (rows - 1) * pitch + length, count, stride
        if pitch <= length:
            length, rows = (rows - 1) * pitch + length, 1
    if rows > _MOST_ROWS:
        length, rows = (rows - 1) * pitch + length, 1
    return runtime.Access(tensor.data_ptr(), length * size, rows, pitch * size, is_written)
