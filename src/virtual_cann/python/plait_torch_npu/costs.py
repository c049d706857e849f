"""How much arithmetic an operator does, and how many bytes it moves."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils.flop_counter import flop_registry

from plait_torch_npu import attention
from plait_torch_npu.runtime import Access, Cost

# These read only as much of their source as they write.
_LOOKUPS = {"embedding", "gather", "index", "index_select", "take"}
# These change their first operand without reading it.
_OVERWRITERS = {"bernoulli_", "copy_", "fill_", "normal_", "random_", "uniform_", "zero_"}


class CostModel:
    """For one operator. Only products of matrices count as arithmetic."""

    def __init__(self, name: str, argument_names: list[str]) -> None:
        self._names = argument_names
        self._is_lookup = name in _LOOKUPS
        self._updates = name.endswith("_") and name not in _OVERWRITERS
        self._attention_flops = attention.FLOPS.get(name)
        self._matrix_flops: Callable[..., float] | None = flop_registry.get(
            getattr(torch.ops.aten, name.removesuffix("_"), None)
        )

    def of(
        self, args: list[Any], kwargs: dict[str, Any], result: Any, accesses: list[Access]
    ) -> Cost:
        written = sum(each.length * each.rows for each in accesses if each.is_written)
        read = sum(each.length * each.rows for each in accesses if not each.is_written)
        if self._is_lookup:
            read = min(read, written)
        moved = read + written * (2 if self._updates else 1)
        if self._matrix_flops is not None:
            flops = self._matrix_flops(*args, out_val=result)
        elif self._attention_flops is not None:
            flops = self._attention_flops(**dict(zip(self._names, args, strict=False)), **kwargs)
        else:
            return Cost(0, 0, moved)
        is_narrow = isinstance(args[0], Tensor) and args[0].element_size() <= 2
        return Cost(flops, 0, moved) if is_narrow else Cost(0, flops, moved)
