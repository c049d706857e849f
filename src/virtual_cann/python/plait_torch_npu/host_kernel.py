"""Runs an operator on NPU tensors with a kernel for the CPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import takewhile
from typing import Any

import torch
import torch_npu
from torch import Tensor
from torch._C import DispatchKey, DispatchKeySet
from torch._ops import OpOverload
from torch.utils._pytree import tree_leaves, tree_map_only

from plait_torch_npu import random_numbers, runtime
from plait_torch_npu.costs import CostModel
from plait_torch_npu.memory import HostViews, access_to, empty
from plait_torch_npu.operands import Operands
from plait_torch_npu.runtime import Access, Cost

# torch_npu's other results are contiguous, whatever the strides of the operands.
_KEEP_STRIDES = {"clone", "ones_like"}
# The program's autocast for the CPU must not reach the kernel, and autograd has had its turn.
_SKIPPED_KEYS = (
    DispatchKeySet(DispatchKey.AutocastCPU)
    | DispatchKeySet(DispatchKey.AutogradFunctionality)
    | DispatchKeySet(DispatchKey.ADInplaceOrView)
)


class HostKernel:
    """A kernel for NPU tensors. It computes with `function`, or else with the CPU's own kernel."""

    def __init__(self, operator: OpOverload, function: Callable[..., Any] | None = None) -> None:
        schema = operator._schema
        self._function = function or operator
        self._name = schema.name
        self._short_name = schema.name.partition("::")[2]
        self._names = [argument.name for argument in schema.arguments]
        self._positional = [each.name for each in schema.arguments if not each.kwarg_only]
        self._outs = {argument.name for argument in schema.arguments if argument.is_out}
        aliases = {
            argument.name: argument.alias_info.before_set
            for argument in schema.arguments
            if argument.alias_info is not None and argument.alias_info.is_write
        }
        # Batch normalisation changes its statistics, although its schema does not say so.
        self._written = set(aliases)
        if self._short_name == "native_batch_norm" or "batch_norm_gather" in self._short_name:
            self._written |= {"running_mean", "running_var"}
        # For each result, the argument that it is, if any.
        self._returned = [
            next(name for name, alias in aliases.items() if alias == each.alias_info.before_set)
            if each.alias_info is not None
            else None
            for each in schema.returns
        ]
        self._is_random = torch.Tag.nondeterministic_seeded in operator.tags and not function
        self._stalls_host = not {
            torch.Tag.data_dependent_output,
            torch.Tag.dynamic_output_shape,
        }.isdisjoint(operator.tags)
        self._costs = CostModel(self._short_name, self._names)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        given = dict(zip(self._names, args, strict=False), **kwargs)
        with _plain_dispatch():
            try:
                return self._run(given, detach_outs=False)
            except RuntimeError as error:
                if not self._outs or "not resizable" not in str(error):
                    raise
            return self._run(given, detach_outs=True)

    def _run(self, given: dict[str, Any], detach_outs: bool) -> Any:
        operands, on_host = self._on_host(given, detach_outs)
        device = _with_index(operands.device)
        stream = runtime.current_stream(device.index)
        if runtime.is_capturing(stream):
            return self._capture(given, on_host, device, stream)
        runtime.catch_up(stream)
        computed = self._compute(on_host, self._next_seed(on_host, device))

        written = [_take_shape(tensor, view, stream) for tensor, view in operands.written]
        made: list[tuple[Tensor, Tensor]] = []
        results = self._results(given, computed, device, made)
        for tensor, value in made:
            HostViews().of(tensor).copy_(value)
        accesses = _accesses(operands.read, written + [tensor for tensor, _ in made])
        runtime.add_operator(stream, self._name, accesses, self._cost(on_host, computed, accesses))
        if self._waits_for_result(given):
            runtime.synchronize(stream)
        return results

    def _capture(
        self, given: dict[str, Any], on_host: dict[str, Any], device: torch.device, stream: int
    ) -> Any:
        """Makes room for the results, and leaves the work to each execution of the graph."""
        if self._waits_for_result(given):
            runtime.synchronize(stream)  # A capturing stream refuses this, as on an NPU.
        # The operands have no values yet, so a trial gives the shapes of the results. Zeros are
        # always valid as indices, and ones as divisors.
        try:
            trial = tree_map_only(Tensor, torch.zeros_like, on_host)
            shapes = self._compute(trial, seed=0)
        except RuntimeError:
            trial = tree_map_only(Tensor, torch.ones_like, on_host)
            shapes = self._compute(trial, seed=0)
        for name in self._outs:
            for tensor, shaped in zip(*map(tree_leaves, (given[name], trial[name])), strict=True):
                tensor.resize_(shaped.shape)
        made: list[tuple[Tensor, Tensor]] = []
        results = self._results(given, shapes, device, made)
        operands, on_host = self._on_host(given, detach_outs=False)
        written = [tensor for tensor, _ in (*operands.written, *made)]
        accesses = _accesses(operands.read, written)
        cost = self._cost(on_host, shapes, accesses)
        targets = [HostViews().of(tensor) for tensor, _ in made]
        addresses = [runtime.host_address(each.start, each.length) for each in accesses]

        def replay(on: int) -> None:
            if addresses != [runtime.host_address(each.start, each.length) for each in accesses]:
                raise RuntimeError(f"an operand of {self._name} has been freed since the capture")
            runtime.catch_up(on)
            with _plain_dispatch():
                computed = self._listed(self._compute(on_host, self._next_seed(on_host, device)))
                new = [x for name, x in zip(self._returned, computed, strict=True) if name is None]
                values = [each for each in tree_leaves(new) if isinstance(each, Tensor)]
                for target, value in zip(targets, values, strict=True):
                    target.copy_(value)
            runtime.add_operator(on, self._name, accesses, cost)

        runtime.capture(stream, replay)
        return results

    def _on_host(self, given: dict[str, Any], detach_outs: bool) -> tuple[Operands, dict[str, Any]]:
        operands = Operands(self._name)
        return operands, {
            name: operands.on_host(
                value, name, name in self._written, detach_outs and name in self._outs
            )
            for name, value in given.items()
        }

    def _next_seed(self, arguments: dict[str, Any], device: torch.device) -> int:
        if not self._is_random:
            return 0
        return random_numbers.next_seed(arguments.get("generator"), device.index)

    def _compute(self, arguments: dict[str, Any], seed: int) -> Any:
        seeding: Any = nullcontext()
        if self._is_random and "generator" in self._names:
            arguments = {**arguments, "generator": random_numbers.cpu_generator(seed)}
        elif self._is_random:
            seeding = random_numbers.default_cpu_generator(seed)
        args, kwargs = self._split(arguments)
        with seeding:
            return self._function(*args, **kwargs)

    def _cost(self, on_host: dict[str, Any], result: Any, accesses: list[Access]) -> Cost:
        return self._costs.of(*self._split(on_host), result, accesses)

    def _split(self, arguments: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """Into those that go by position, and those that go by name."""
        rest = dict(arguments)
        return [
            rest.pop(name) for name in takewhile(arguments.__contains__, self._positional)
        ], rest

    def _results(
        self,
        given: dict[str, Any],
        computed: Any,
        device: torch.device,
        made: list[tuple[Tensor, Tensor]],
    ) -> Any:
        """Adds each new NPU tensor to `made`, with the values that it has yet to be given."""
        results = [
            given[name] if name is not None else self._allocated(value, device, made)
            for name, value in zip(self._returned, self._listed(computed), strict=True)
        ]
        return results[0] if len(results) == 1 else tuple(results) or None

    def _listed(self, computed: Any) -> Any:
        return [computed] * len(self._returned) if len(self._returned) < 2 else computed

    def _allocated(
        self, value: Any, device: torch.device, made: list[tuple[Tensor, Tensor]]
    ) -> Any:
        if isinstance(value, list | tuple):
            return [self._allocated(each, device, made) for each in value]
        if not isinstance(value, Tensor):
            return value
        if value.layout != torch.strided or value.is_quantized:
            raise NotImplementedError(
                f"the virtual CANN does not serve {self._name} for sparse or quantised tensors"
            )
        if self._short_name in _KEEP_STRIDES and not value.is_contiguous():
            tensor = torch.empty_strided(
                value.shape, value.stride(), dtype=value.dtype, device=device
            )
        else:
            tensor = empty(value.shape, dtype=value.dtype, device=device)
        made.append((tensor, value))
        return tensor

    def _waits_for_result(self, given: dict[str, Any]) -> bool:
        """An NPU's host waits where it needs a value, or the shape of a result."""
        if self._short_name != "index":
            return self._stalls_host and given.get("output_size") is None
        return any(each is not None and each.dtype == torch.bool for each in given["indices"])


@contextmanager
def _plain_dispatch() -> Iterator[None]:
    with torch._C.DisableTorchFunction(), torch._C._ExcludeDispatchKeyGuard(_SKIPPED_KEYS):
        yield


def _accesses(read: list[Tensor], written: list[Tensor]) -> list[Access]:
    return [
        access_to(tensor, is_written)
        for tensors, is_written in ((read, False), (written, True))
        for tensor in tensors
        if tensor.numel() > 0
    ]


def _with_index(device: torch.device | None) -> torch.device:
    if device is not None and device.index is not None:
        return device
    return torch.device("npu", torch_npu.npu.current_device())


def _take_shape(tensor: Tensor, view: Tensor, stream: int) -> Tensor:
    """If the kernel has resized the view, gives the tensor its shape and its values."""
    is_detached = view.untyped_storage().resizable()
    if view.shape != tensor.shape or (is_detached and view.numel() > 0):
        values = view.clone()
        tensor.resize_(view.shape)
        # Growing a tensor enqueues a copy of its old values, which must not land on the new ones.
        runtime.catch_up(stream)
        HostViews().of(tensor).copy_(values)
    return tensor
