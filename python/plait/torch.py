"""Importing this adds the backend "plait", for CPU tensors, to `torch.distributed`."""

import concurrent.futures
from collections.abc import Callable
from concurrent.futures import Future
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from plait._runtime import diagnosis
from plait._runtime.cann import Array
from plait._runtime.communicator import Communicator
from plait._runtime.device import Device
from plait._runtime.group import Group
from plait._torch_collectives import Collectives, as_array, fill
from plait.errors import InputError, Unsupported

__all__: list[str] = []

Tensors = list[Tensor]


class _Work(dist.Work):
    def __init__(self, future: Future[Any], results: list[Tensor], timeout: timedelta) -> None:
        super().__init__()
        self._future, self._results, self._timeout = future, results, timeout

    def wait(self, timeout: timedelta = timedelta(0)) -> bool:
        limit = timeout or self._timeout
        try:
            self._future.result(limit.total_seconds())
        except concurrent.futures.TimeoutError:
            raise dist.DistBackendError(f"an operation did not finish within {limit}") from None
        return True

    def is_completed(self) -> bool:
        return self._future.done()

    def is_success(self) -> bool:
        return self._future.done() and self._future.exception() is None

    def result(self) -> list[Tensor]:
        self.wait()
        return self._results

    def get_future(self) -> torch.futures.Future[Any]:
        finished: torch.futures.Future[None] = torch.futures.Future()
        # Only an exception that a callback raises becomes an error that DDP's C++ code sees.
        chained = finished.then(lambda _: self.result())
        self._future.add_done_callback(lambda _: finished.set_result(None))
        return chained


class _Operators:
    """The methods that torch.distributed and DDP call. They only enqueue."""

    _group: Group
    _collectives: Collectives
    _timeout: timedelta
    #: How many collectives there have been.
    _started = 0

    def allreduce(self, tensors: Tensors | Tensor, opts: Any = None) -> _Work:
        listed, op = _listed(tensors), _reduction(opts)
        return self._start(
            "all_reduce", listed, self._collectives.all_reduce, listed, op, reduction=op
        )

    allreduce_coalesced = allreduce

    def reduce(self, tensors: Tensors | Tensor, opts: Any, op: Any = None) -> _Work:
        listed, root = _listed(tensors), self._root(opts)
        reduction = _reduction(op if isinstance(opts, int) else opts)
        return self._start(
            "reduce",
            listed,
            self._collectives.reduce,
            listed[0],
            reduction,
            root,
            reduction=reduction,
        )

    def broadcast(self, tensors: Tensors | Tensor, opts: Any) -> _Work:
        listed = _listed(tensors)
        return self._start(
            "broadcast", listed, self._collectives.broadcast, listed[0], self._root(opts)
        )

    def allgather(self, outputs: list[Tensors], inputs: Tensors, opts: Any = None) -> _Work:
        return self._start(
            "all_gather", outputs[0], self._collectives.all_gather, outputs[0], inputs[0]
        )

    def allgather_coalesced(
        self, outputs: list[Tensors], inputs: Tensors, opts: Any = None
    ) -> _Work:
        flat = [output for of_rank in outputs for output in of_rank]
        return self._start("all_gather", flat, self._collectives.all_gather_coalesced, flat, inputs)

    def all_gather_single(self, output: Tensor, tensor: Tensor, opts: Any = None) -> _Work:
        return self.all_gather_single_coalesced([output], [tensor])

    def all_gather_single_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: Any = None
    ) -> _Work:
        def gather_each() -> None:
            for output, tensor in zip(outputs, inputs, strict=True):
                self._collectives.all_gather([output], tensor)

        return self._start("all_gather", outputs, gather_each)

    def reduce_scatter(self, outputs: Tensors, inputs: list[Tensors], opts: Any = None) -> _Work:
        reduction = _reduction(opts)

        def scatter_each() -> None:
            for output, blocks in zip(outputs, inputs, strict=True):
                self._collectives.reduce_scatter(output, blocks, reduction)

        return self._start("reduce_scatter", outputs, scatter_each, reduction=reduction)

    def reduce_scatter_single(self, output: Tensor, tensor: Tensor, opts: Any = None) -> _Work:
        return self.reduce_scatter([output], [[tensor]], opts)

    def reduce_scatter_single_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: Any = None
    ) -> _Work:
        return self.reduce_scatter(outputs, [[tensor] for tensor in inputs], opts)

    def gather(self, outputs: list[Tensors], inputs: Tensors, opts: Any) -> _Work:
        targets = outputs[0] if outputs else []
        return self._start(
            "gather", targets, self._collectives.gather, targets, inputs[0], self._root(opts)
        )

    def scatter(self, outputs: Tensors, inputs: list[Tensors], opts: Any) -> _Work:
        sources, root = inputs[0] if inputs else [], self._root(opts)
        return self._start("scatter", outputs, self._collectives.scatter, outputs[0], sources, root)

    def alltoall(self, outputs: Tensors, inputs: Tensors, opts: Any = None) -> _Work:
        counts = ([tensor.numel() for tensor in side] for side in (outputs, inputs))
        return self._start(
            "all_to_all", outputs, self._collectives.all_to_all, outputs, inputs, *counts
        )

    def all_to_all_single(
        self,
        output: Tensor,
        tensor: Tensor,
        rows_out: list[int],
        rows_in: list[int],
        opts: Any = None,
    ) -> _Work:
        if rows_out or rows_in:
            return self.alltoall(self._split(output, rows_out), self._split(tensor, rows_in))
        return self._start(
            "all_to_all", [output], self._collectives.all_to_all, [output], [tensor], [], []
        )

    def barrier(self, opts: Any = None) -> _Work:
        return self._start("barrier", [], self._group.comm.barrier)

    def send(self, tensors: Tensors, peer: int, tag: int) -> _Work:
        with torch.profiler.record_function("plait:send"):
            sent = self._group.send(as_array(tensors[0]), peer, tag)
        return _Work(sent, tensors, self._timeout)

    def recv(self, tensors: Tensors, peer: int, tag: int) -> _Work:
        target = as_array(tensors[0])
        filled: Future[None] = Future()

        def take(message: Future[Array]) -> None:
            if error := message.exception():
                filled.set_exception(error)
            else:
                fill(tensors, message.result())
                filled.set_result(None)

        with torch.profiler.record_function("plait:recv"):
            self._group.receive(target.shape, target.dtype, peer, tag).add_done_callback(take)
        return _Work(filled, tensors, self._timeout)

    def recv_anysource(self, tensors: Tensors, tag: int) -> _Work:
        raise Unsupported("HCCL, like NCCL, cannot receive from any source: give recv a src")

    def _start(
        self,
        name: str,
        results: Tensors,
        job: Callable[..., None],
        *arguments: object,
        reduction: str = "",
    ) -> _Work:
        self._started += 1
        # PyTorch's profiler follows only the caller's thread, so its event is the enqueueing.
        with torch.profiler.record_function(f"plait:{name}"):
            future = self._group.in_background(
                diagnosis.described(lambda: job(*arguments), reduction)
            )
        return _Work(future, results, self._timeout)

    def _root(self, opts: Any) -> int:
        """The root, from options or a number. A bad one fails now, since nobody may ever wait."""
        return self._group.comm.checked_rank(getattr(opts, "rootRank", opts))

    def _split(self, tensor: Tensor, rows: list[int]) -> Tensors:
        ranks = self._group.size
        if not rows and len(tensor) % ranks:
            raise InputError(f"{len(tensor)} rows cannot be divided among {ranks} ranks")
        return list(tensor.detach().split(rows or [len(tensor) // ranks] * ranks))


def _listed(tensors: Tensors | Tensor) -> Tensors:
    return [tensors] if isinstance(tensors, Tensor) else tensors


def _reduction(opts: Any) -> str:
    """The reduction's name, from options, a ReduceOp, or one of its constants."""
    op = dist.ReduceOp.SUM if opts is None else getattr(opts, "reduceOp", opts)
    return str(getattr(op, "op", op).name).lower()


class _ProcessGroup(_Operators, dist.ProcessGroup):  # type: ignore[misc]
    """It is its own backend, and so has a backend's flags."""

    supports_splitting = supports_coalescing = supports_time_estimate = False

    def __init__(self, options: Any, backend_options: object = None) -> None:
        rank, size = options.group_rank, options.group_size
        # Only this overload, which the stubs lack, can make a subclass.
        dist.ProcessGroup.__init__(self, rank, size)  # type: ignore[call-arg]
        self._timeout, self._name, self._description = options.timeout, options.group_id, ""

        def share(root_info: bytes) -> bytes:
            return _from_first_rank(options.store, rank, root_info)

        diagnosis.start()
        # The list is empty for the world. In another backend's world, a subgroup comes first.
        device = Device.of_rank((options.global_ranks_in_group or range(size))[rank])
        name = f"torch_{self._name}"
        self._group = Group(Communicator.from_root_info(name, device, rank, size, share))
        self._collectives = Collectives(self._group.comm)

    def shutdown(self) -> None:
        self._group.close()

    # The base class keeps these in a backend object, which a group written in Python lacks.
    def _get_backend(self, device: torch.device) -> Any:
        if torch.device(device).type != "cpu":
            raise RuntimeError(f"No backend type associated with device type {device}")
        return self

    def _get_sequence_number_for_group(self) -> int:
        return self._started

    def _set_sequence_number_for_group(self) -> None:
        """All ranks count from 0, so there is nothing to agree on."""

    def getBackendName(self) -> str:
        return "plait"

    def getGroupName(self) -> str:
        return str(self._name)

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description


def _from_first_rank(store: Any, rank: int, value: bytes) -> bytes:
    # torchrun's store outlives a group, so the key counts how often this rank has been here.
    key = f"root_info/{store.add(f'visits/{rank}', 1)}"
    if rank == 0:
        store.set(key, value.hex())
    return bytes.fromhex(store.get(key).decode())


dist.Backend.register_backend("plait", _ProcessGroup, extended_api=True, devices=["cpu"])
