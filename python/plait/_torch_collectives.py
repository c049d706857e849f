"""Collectives on PyTorch's CPU tensors."""

import functools
import os
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from plait._runtime.cann import BFLOAT16, Array
from plait._runtime.communicator import Communicator
from plait.errors import InputError, Unsupported

_ON_HOST: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "sum": torch.add,
    "prod": torch.mul,
    "max": torch.maximum,
    "min": torch.minimum,
    "band": torch.bitwise_and,
    "bor": torch.bitwise_or,
    "bxor": torch.bitwise_xor,
}
# What HCCL reduces on A2 and A3.
_WITH_PRODUCT = {torch.int8, torch.int32, torch.int64, torch.float16, torch.float32}
_REDUCIBLE = {"prod": _WITH_PRODUCT} | dict.fromkeys(
    ("sum", "max", "min"), _WITH_PRODUCT | {torch.int16, torch.bfloat16}
)
# torch_npu reduces these as int32.
_WIDENED = {torch.bool, torch.uint8}


def as_array(tensor: Tensor) -> Array:
    """It shares the tensor's memory."""
    if tensor.layout != torch.strided or tensor.device.type != "cpu":
        raise Unsupported(f"Plait takes dense CPU tensors, not {tensor.layout} on {tensor.device}")
    if tensor.dtype == torch.bfloat16:
        return tensor.detach().view(torch.uint16).numpy().view(BFLOAT16)
    is_8_bit_float = tensor.is_floating_point() and tensor.element_size() == 1
    return (tensor.detach().view(torch.uint8) if is_8_bit_float else tensor.detach()).numpy()


def _tensor(array: Array) -> Tensor:
    if array.dtype == BFLOAT16:
        return torch.from_numpy(array.view(np.uint16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def fill(tensors: Sequence[Tensor], values: Array) -> None:
    """Copies the values into the tensors, filling one after the other."""
    targets, flat = list(map(as_array, tensors)), values.reshape(-1)
    sizes = [target.size for target in targets]
    if sum(sizes) != flat.size or any(target.dtype != flat.dtype for target in targets):
        raise InputError(f"the output must hold {flat.size} elements of the input's type")
    for target, part in zip(targets, np.split(flat, np.cumsum(sizes[:-1], dtype=int)), strict=True):
        target[...] = part.reshape(target.shape)


def _joined(tensors: Sequence[Tensor]) -> Array:
    return np.concatenate([as_array(tensor).reshape(-1) for tensor in tensors], casting="no")


class Collectives:
    """Each method blocks, and works in place. `op` is the name of a ReduceOp, in lower case."""

    def __init__(self, comm: Communicator) -> None:
        self._comm = comm
        self._is_strict = os.environ.get("PLAIT_TORCH_STRICT", "") not in ("", "0")

    def all_reduce(self, tensors: list[Tensor], op: str) -> None:
        fill(tensors, self._reduced(_joined(tensors), op, self._comm.all_reduce))

    def reduce(self, tensor: Tensor, op: str, root: int) -> None:
        result = self._reduced(as_array(tensor), op, lambda a, how: self._comm.reduce(a, how, root))
        if self._comm.rank == root:
            fill([tensor], result)

    def reduce_scatter(self, output: Tensor, inputs: list[Tensor], op: str) -> None:
        values, comm = _joined(inputs), self._comm
        if len({tensor.numel() for tensor in inputs}) > 1:
            start = sum(tensor.numel() for tensor in inputs[: comm.rank])
            result = self._reduced(values, op, comm.all_reduce)[start:][: inputs[comm.rank].numel()]
        else:
            result = self._reduced(values, op, comm.reduce_scatter, scattered=True)
        fill([output], result)

    def broadcast(self, tensor: Tensor, root: int) -> None:
        fill([tensor], self._comm.broadcast(as_array(tensor), root))

    def all_gather(self, outputs: list[Tensor], tensor: Tensor) -> None:
        sizes, ranks = [output.numel() for output in outputs], self._comm.size
        if len(set(sizes)) == 1:
            fill(outputs, self._comm.all_gather(as_array(tensor)))
        else:
            whole = [tensor.numel()] * ranks
            fill(outputs, self._comm.all_to_all_v(as_array(tensor), whole, sizes, [0] * ranks))

    def all_gather_coalesced(self, outputs: list[Tensor], inputs: list[Tensor]) -> None:
        fill(outputs, self._comm.all_gather(_joined(inputs)))

    def gather(self, outputs: list[Tensor], tensor: Tensor, root: int) -> None:
        result = self._comm.gather(as_array(tensor), root)
        if outputs:
            fill(outputs, result)

    def scatter(self, output: Tensor, inputs: list[Tensor], root: int) -> None:
        fill([output], self._comm.scatter(_joined(inputs or [output] * self._comm.size), root))

    def all_to_all(
        self, outputs: list[Tensor], inputs: list[Tensor], received: list[int], sent: list[int]
    ) -> None:
        """Without counts, all blocks are equal."""
        values, comm = _joined(inputs), self._comm
        fill(
            outputs, comm.all_to_all_v(values, sent, received) if sent else comm.all_to_all(values)
        )

    def _reduced(
        self, values: Array, op: str, native: Callable[[Array, str], Array], scattered: bool = False
    ) -> Array:
        how = {"avg": "sum", "product": "prod"}.get(op, op)
        if how not in _ON_HOST:
            raise Unsupported(f"Plait has no ReduceOp.{op.upper()}")
        dtype = _tensor(values).dtype
        if self._is_strict and how not in _REDUCIBLE:
            raise Unsupported(
                f"torch_npu has no ReduceOp.{op.upper()}, and PLAIT_TORCH_STRICT is set"
            )
        # When strict, HCCL gets every type that torch_npu gives it, and refuses as on the product.
        if dtype in _REDUCIBLE.get(how, ()) or (self._is_strict and dtype not in _WIDENED):
            result = _tensor(native(values, how))
        else:
            # HCCL only moves the operands, and the host combines them.
            operands = (self._comm.all_to_all if scattered else self._comm.all_gather)(values)
            rows = _tensor(operands).reshape(self._comm.size, operands.size // self._comm.size)
            result = functools.reduce(_ON_HOST[how], rows.unbind())
        if op == "avg":
            # As in NCCL, an integer's mean is truncated.
            rounding = None if result.is_floating_point() or result.is_complex() else "trunc"
            result = torch.div(result, self._comm.size, rounding_mode=rounding).to(result.dtype)
        return as_array(result)
