"""npu_fusion_attention and its gradient, composed of PyTorch's operators, on CPU tensors.

torch_npu's scaled_dot_product_attention comes here too, through the operator's third version.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
import torch_npu
from torch import Tensor

from plait_torch_npu import random_numbers, runtime
from plait_torch_npu.fused import widened

_NO_LIMIT = 2**31 - 1
# The NPU repeats each statistic of the softmax this often, along a last dimension.
_STATISTIC_COPIES = 8
# The values of sparse_mode that are served.
_DEFAULT, _WHOLE_MASK, _CAUSAL_FROM_START, _CAUSAL_FROM_END, _BAND, _PREFIX = range(6)


@dataclass
class _Attention:
    """The operator's arguments, by its own names, for those that both directions share."""

    query: Tensor
    key: Tensor
    value: Tensor
    head_num: int
    input_layout: str
    pse: Tensor | None = None
    padding_mask: Tensor | None = None
    atten_mask: Tensor | None = None
    scale: float = 1.0
    keep_prob: float = 1.0
    pre_tockens: int = _NO_LIMIT
    next_tockens: int = _NO_LIMIT
    inner_precise: int = 0
    prefix: list[int] | None = None
    actual_seq_qlen: Any = None
    actual_seq_kvlen: Any = None
    sparse_mode: int = _DEFAULT
    gen_mask_parallel: bool = True
    sync: bool = False
    softmax_layout: str = ""
    sink: Tensor | None = None
    dropout_mask: Tensor | None = None
    seed: Any = 0
    offset: Any = 0

    def __post_init__(self) -> None:
        self.input_layout = self.input_layout.upper()
        self._is_packed = self.input_layout == "TND"
        if self.input_layout not in ("BNSD", "BSH", "BSND", "SBH", "TND"):
            raise RuntimeError(f"npu_fusion_attention: '{self.input_layout}' is not a layout")
        if not 0 < self.keep_prob <= 1:
            raise RuntimeError("npu_fusion_attention: keep_prob must be above 0, and at most 1")
        if self._is_packed and (self.actual_seq_qlen is None or self.actual_seq_kvlen is None):
            raise RuntimeError(
                "npu_fusion_attention: TND needs actual_seq_qlen and actual_seq_kvlen"
            )
        unserved = {
            f"sparse_mode {self.sparse_mode}": not _DEFAULT <= self.sparse_mode <= _PREFIX,
            "a dropout_mask": self.dropout_mask is not None,
            "a padding_mask": self.padding_mask is not None,
            "a sink": self.sink is not None,
            "a pse and the layout TND": self.pse is not None and self._is_packed,
        }
        for what, is_asked_for in unserved.items():
            if is_asked_for:
                raise NotImplementedError(
                    f"the virtual CANN does not serve npu_fusion_attention with {what}"
                )

    def batches(self, tensor: Tensor, of_keys: bool = False) -> list[Tensor]:
        """As BNSD. Packed sequences differ in length, so each is a batch of its own."""
        if self._is_packed:
            ends = self.actual_seq_kvlen if of_keys else self.actual_seq_qlen
            bounds = pairwise([0, *map(int, ends)])
            return [tensor[start:end].transpose(0, 1)[None] for start, end in bounds]
        if self.input_layout in ("BSH", "SBH"):
            key_heads = self.key.shape[2] * self.head_num // self.query.shape[2]
            tensor = tensor.unflatten(2, (key_heads if of_keys else self.head_num, -1))
        if self.input_layout == "SBH":
            return [tensor.permute(1, 2, 0, 3)]
        return [tensor if self.input_layout == "BNSD" else tensor.transpose(1, 2)]

    def joined(self, batches: list[Tensor], like: Tensor) -> Tensor:
        """The inverse of `batches`."""
        if self._is_packed:
            whole = torch.cat([batch[0].transpose(0, 1) for batch in batches])
            padding = whole.new_zeros(len(like) - len(whole), *whole.shape[1:])
            return torch.cat([whole, padding]).to(like.dtype)
        order = {"BNSD": (0, 1, 2, 3), "SBH": (2, 0, 1, 3)}.get(self.input_layout, (0, 2, 1, 3))
        whole = batches[0].permute(order).to(like.dtype)
        return whole.flatten(2) if self.input_layout in ("BSH", "SBH") else whole

    def joined_statistic(self, batches: list[Tensor]) -> Tensor:
        copies = [batch.float().expand(-1, -1, -1, _STATISTIC_COPIES) for batch in batches]
        if not self._is_packed:
            return copies[0]
        if self.softmax_layout == "TND":
            return torch.cat([batch[0].transpose(0, 1) for batch in copies])
        # The shape is TND's, but within each sequence the elements are in the order NTD.
        return torch.cat([batch.reshape(-1, self.head_num, _STATISTIC_COPIES) for batch in copies])

    def statistic_batches(self, statistic: Tensor) -> list[Tensor]:
        first = statistic[..., :1]
        if not self._is_packed:
            return [first]
        batches = self.batches(first)
        if self.softmax_layout == "TND":
            return batches
        return [batch.transpose(1, 2).reshape(batch.shape) for batch in batches]

    def operands(self) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Queries, keys and values in fp32, with a key and a value for each head of the queries."""
        keys, values = self.batches(self.key, True), self.batches(self.value, True)
        for query, key, value in zip(self.batches(self.query), keys, values, strict=True):
            group = query.shape[1] // key.shape[1]
            key, value = (widened(each).repeat_interleave(group, 1) for each in (key, value))
            yield widened(query), key, value

    def scores(self, query: Tensor, key: Tensor) -> Tensor:
        scores = query @ key.mT
        if self.pse is not None:
            scores += self.pse
        scores *= self.scale
        if self.atten_mask is not None:
            scores.masked_fill_(self._hidden(self.atten_mask, *scores.shape[2:]), -torch.inf)
        return scores

    def _hidden(self, mask: Tensor, queries: int, keys: int) -> Tensor:
        if self.sparse_mode in (_WHOLE_MASK, _PREFIX):
            return mask.bool()[:queries, :keys] if self._is_packed else mask.bool()
        ahead = torch.arange(keys) - torch.arange(queries)[:, None]
        if self.sparse_mode in (_CAUSAL_FROM_END, _BAND):
            ahead -= keys - queries
        if self.sparse_mode in (_CAUSAL_FROM_START, _CAUSAL_FROM_END):
            return ahead > 0
        outside = (ahead > self.next_tockens) | (-ahead > self.pre_tockens)
        if self.sparse_mode == _BAND:
            return outside
        return outside | (mask.bool()[:queries, :keys] if self._is_packed else mask.bool())

    def dropout(self, weights: Tensor, generator: torch.Generator) -> Tensor | float:
        if self.keep_prob == 1:
            return 1.0
        return (torch.rand(weights.shape, generator=generator) < self.keep_prob) / self.keep_prob

    def products(self) -> float:
        """The multiplications in one product of scores with keys, and in one with values."""
        keys, values = self.batches(self.key, True), self.batches(self.value, True)
        total = sum(
            query.shape[:3].numel() * key.shape[2] * (key.shape[3] + value.shape[3])
            for query, key, value in zip(self.batches(self.query), keys, values, strict=True)
        )
        is_causal = self.next_tockens == 0 or self.sparse_mode in (
            _CAUSAL_FROM_START,
            _CAUSAL_FROM_END,
        )
        return total / 2 if is_causal and self.atten_mask is not None else total


def _is_capturing() -> bool:
    return runtime.is_capturing(runtime.current_stream(torch_npu.npu.current_device()))


def _attend(call: _Attention) -> tuple[Tensor, Tensor, Tensor, Tensor, int, int, int]:
    seed = 0
    if call.keep_prob < 1 and not _is_capturing():
        seed = random_numbers.next_seed(None, torch_npu.npu.current_device())
    generator = random_numbers.cpu_generator(seed)
    results, maxima, sums, elements = [], [], [], 0
    for query, key, value in call.operands():
        scores = call.scores(query, key)
        # A query that may see no key gives zeros, as it does on the CPU.
        maxima.append(scores.amax(-1, keepdim=True).clamp_min(torch.finfo(torch.float32).min))
        weights = (scores - maxima[-1]).exp()
        sums.append(weights.sum(-1, keepdim=True).clamp_min(1))
        results.append((weights / sums[-1] * call.dropout(weights, generator)) @ value)
        elements += weights.numel()
    statistics = call.joined_statistic(maxima), call.joined_statistic(sums)
    return call.joined(results, call.query), *statistics, call.query.new_empty(0), seed, 0, elements


def _forward(*args: Any, **kwargs: Any) -> tuple[Tensor, Tensor, Tensor, Tensor, int, int, int]:
    call = _Attention(*args, **kwargs)
    # Its seed is a number and not a tensor, so a replay could not pass a new one to the gradient.
    if call.keep_prob < 1 and _is_capturing():
        raise NotImplementedError("a graph cannot capture npu_fusion_attention with dropout")
    return _attend(call)


def _forward_v3(*args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
    result, maxima, sums, unused, seed, offset, _ = _attend(_Attention(*args, **kwargs))
    return result, maxima, sums, unused, torch.tensor([seed]), torch.tensor([offset])


def _backward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dy: Tensor,
    *args: Any,
    softmax_max: Tensor,
    softmax_sum: Tensor,
    attention_in: Tensor,
    softmax_in: Tensor | None = None,
    scale_value: float = 1.0,
    numels: int = 0,
    **kwargs: Any,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None, None]:
    # It uses the statistics that it is given, because ring attention passes those of all blocks.
    call = _Attention(query, key, value, *args, **{**kwargs, "scale": scale_value})
    generator = random_numbers.cpu_generator(int(call.seed))
    key_heads = call.batches(key, True)[0].shape[1]
    dqueries, dkeys, dvalues, dpse = [], [], [], None
    for (queries, keys, values), dresult, result, maxima, sums in zip(
        call.operands(),
        call.batches(widened(dy)),
        call.batches(attention_in),
        call.statistic_batches(softmax_max),
        call.statistic_batches(softmax_sum),
        strict=True,
    ):
        weights = (call.scores(queries, keys) - maxima).exp() / sums
        kept = call.dropout(weights, generator)
        dweights = dresult @ values.mT * kept
        dscores = weights * (dweights - (dresult * result).sum(-1, keepdim=True)) * call.scale
        dqueries.append(dscores @ keys)
        dkeys.append((dscores.mT @ queries).unflatten(1, (key_heads, -1)).sum(2))
        dvalues.append(((weights * kept).mT @ dresult).unflatten(1, (key_heads, -1)).sum(2))
        if call.pse is not None:
            dpse = dscores.sum_to_size(call.pse.shape).to(call.pse.dtype)
    dquery, dkey = call.joined(dqueries, query), call.joined(dkeys, key)
    return dquery, dkey, call.joined(dvalues, value), dpse, None


def _products(**arguments: Any) -> float:
    shared = {name: arguments[name] for name in arguments.keys() & _Attention.__annotations__}
    return _Attention(**shared).products()


KERNELS: dict[str, Callable[..., Any]] = {
    "npu_fusion_attention": _forward,
    "npu_fusion_attention_grad": _backward,
    "npu_fusion_attention_grad_v3": _backward,
    "npu_fusion_attention_v3": _forward_v3,
}
# The gradient has five products of matrices for the two of the forward pass.
FLOPS: dict[str, Callable[..., float]] = {
    name: (lambda **given: 5 * _products(**given))
    if kernel is _backward
    else (lambda **given: 2 * _products(**given))
    for name, kernel in KERNELS.items()
}
