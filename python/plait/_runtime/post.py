"""Tagged messages over HCCL's Send and Recv, which have no tags and block until they match.

Each ordered pair of ranks gets a small communicator and, at both ends, a thread. So a message
that waits holds up neither the caller, nor collectives, nor messages in the other direction.
"""

import threading
from collections import defaultdict, deque
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np

from plait._runtime import cann
from plait._runtime.cann import Array
from plait._runtime.communicator import Communicator
from plait._runtime.worker import Worker
from plait.errors import CannError, InputError

_BUFFER_MIB = 20
#: It goes ahead of each message.
_ENVELOPE = np.dtype([("tag", np.int64), ("bytes", np.int64), ("type", "S16")])


class _Message(NamedTuple):
    type: str
    content: Array


class _Order(NamedTuple):
    """What a receiver expects."""

    tag: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    result: Future[Array]

    def fill(self, message: _Message) -> None:
        name, size = cann.type_name(self.dtype), int(np.prod(self.shape)) * self.dtype.itemsize
        if (message.type, message.content.size) == (name, size):
            values = message.content.view(self.dtype.newbyteorder("=")).reshape(self.shape)
            self.result.set_result(values.astype(self.dtype, copy=False))
            return
        sent = f"{message.content.size} bytes of {message.type}"
        self.result.set_exception(
            InputError(f"the message with tag {self.tag} has {sent}, not {size} bytes of {name}")
        )


class _End:
    def __init__(self, root: Communicator, group: str, sender: int, receiver: int) -> None:
        ranks = sorted([sender, receiver])
        self._pair = root.auxiliary(group, f"{sender}>{receiver}", ranks, _BUFFER_MIB)
        self._peer = 1 - self._pair.rank
        self.worker = Worker(self._pair.name)

    def close(self) -> None:
        self.worker.finish()
        self._pair.close()

    def _loss_of(self, tag: int) -> str:
        return f"a message with tag {tag} on '{self._pair.name}' was never received"


class Outbox(_End):
    _failure: Exception | None = None

    def send(self, array: Array, tag: int) -> Future[None]:
        """The array may change as soon as this returns."""
        self._report_failure()
        content = np.frombuffer(cann.native(array).tobytes(), np.uint8)
        envelope = np.array((tag, content.size, cann.type_name(array.dtype)), _ENVELOPE)
        return self.worker.submit(lambda: self._deliver(tag, envelope, content))

    def close(self) -> None:
        super().close()
        self._report_failure()

    def _deliver(self, tag: int, envelope: Array, content: Array) -> None:
        try:
            self._pair.send(envelope, self._peer)
            self._pair.send(content, self._peer)
        except CannError as error:
            self._failure = self._failure or CannError(f"{self._loss_of(tag)}: {error}")
            raise self._failure from None

    def _report_failure(self) -> None:
        """Nobody may have waited for the send that failed."""
        failure, self._failure = self._failure, None
        if failure is not None:
            raise failure


class Inbox(_End):
    def __init__(self, root: Communicator, group: str, sender: int, receiver: int) -> None:
        super().__init__(root, group, sender, receiver)
        self._lock = threading.Lock()
        self._early: defaultdict[int, deque[_Message]] = defaultdict(deque)
        self._orders: list[_Order] = []

    def receive(self, shape: tuple[int, ...], dtype: np.dtype[Any], tag: int) -> Future[Array]:
        order = _Order(tag, shape, dtype, Future())
        with self._lock:
            if messages := self._early.get(tag):
                order.fill(messages.popleft())
                return order.result
            self._orders.append(order)
        self.worker.submit(self._fill_orders)
        return order.result

    def close(self) -> None:
        # Nobody waits for these messages any more, and they may never come.
        if not self._orders:
            super().close()
        for tag, messages in self._early.items():
            if messages:
                raise CannError(self._loss_of(tag))

    def _fill_orders(self) -> None:
        try:
            while self._orders:
                self._sort(*self._next_message())
        except Exception as error:
            with self._lock:
                orders, self._orders = self._orders, []
            for order in orders:
                order.result.set_exception(error)

    def _next_message(self) -> tuple[int, _Message]:
        envelope = np.empty((), _ENVELOPE)
        self._pair.receive_into(envelope, self._peer)
        tag, size, name = envelope.item()
        content = np.empty(size, np.uint8)
        self._pair.receive_into(content, self._peer)
        return tag, _Message(name.decode(), content)

    def _sort(self, tag: int, message: _Message) -> None:
        with self._lock:
            tags = [order.tag for order in self._orders]
            if tag not in tags:
                self._early[tag].append(message)
                return
            order = self._orders.pop(tags.index(tag))
        order.fill(message)
