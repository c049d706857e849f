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
from plait._runtime.diagnosis import described
from plait._runtime.worker import Worker
from plait.errors import CannError, InputError

_BUFFER_MIB = 20
#: It is sent before each message, so that the receiver knows its tag and size.
_HEADER = np.dtype([("tag", np.int64), ("bytes", np.int64), ("type", "S16")])


class _Message(NamedTuple):
    type: str
    content: Array


class _Receive(NamedTuple):
    """A receive that waits for its message."""

    tag: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    result: Future[Array]

    def complete(self, message: _Message) -> None:
        name, size = cann.type_name(self.dtype), int(np.prod(self.shape)) * self.dtype.itemsize
        if (message.type, message.content.size) == (name, size):
            values = message.content.view(self.dtype.newbyteorder("=")).reshape(self.shape)
            self.result.set_result(values.astype(self.dtype, copy=False))
            return
        sent = f"{message.content.size} bytes of {message.type}"
        self.result.set_exception(
            InputError(f"the message with tag {self.tag} has {sent}, not {size} bytes of {name}")
        )


class _Endpoint:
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


class Outbox(_Endpoint):
    _failure: Exception | None = None

    def send(self, array: Array, tag: int) -> Future[None]:
        """The array may change as soon as this returns."""
        self._report_failure()
        content = np.frombuffer(cann.native(array).tobytes(), np.uint8)
        header = np.array((tag, content.size, cann.type_name(array.dtype)), _HEADER)
        return self.worker.submit(described(lambda: self._deliver(tag, header, content)))

    def close(self) -> None:
        super().close()
        self._report_failure()

    def _deliver(self, tag: int, header: Array, content: Array) -> None:
        try:
            self._pair.send(header, self._peer)
            self._pair.send(content, self._peer)
        except CannError as error:
            self._failure = self._failure or CannError(f"{self._loss_of(tag)}: {error}")
            raise self._failure from None

    def _report_failure(self) -> None:
        """Nobody may have waited for the send that failed."""
        failure, self._failure = self._failure, None
        if failure is not None:
            raise failure


class Inbox(_Endpoint):
    def __init__(self, root: Communicator, group: str, sender: int, receiver: int) -> None:
        super().__init__(root, group, sender, receiver)
        self._lock = threading.Lock()
        self._unmatched: defaultdict[int, deque[_Message]] = defaultdict(deque)
        self._pending: list[_Receive] = []

    def receive(self, shape: tuple[int, ...], dtype: np.dtype[Any], tag: int) -> Future[Array]:
        receive = _Receive(tag, shape, dtype, Future())
        with self._lock:
            if messages := self._unmatched.get(tag):
                receive.complete(messages.popleft())
                return receive.result
            self._pending.append(receive)
        self.worker.submit(described(self._complete_pending))
        return receive.result

    def close(self) -> None:
        # Nobody waits for these messages any more, and they may never come.
        if not self._pending:
            super().close()
        for tag, messages in self._unmatched.items():
            if messages:
                raise CannError(self._loss_of(tag))

    def _complete_pending(self) -> None:
        try:
            while self._pending:
                self._match(*self._next_message())
        except Exception as error:
            with self._lock:
                pending, self._pending = self._pending, []
            for receive in pending:
                receive.result.set_exception(error)

    def _next_message(self) -> tuple[int, _Message]:
        header = np.empty((), _HEADER)
        self._pair.receive_into(header, self._peer)
        tag, size, name = header.item()
        content = np.empty(size, np.uint8)
        self._pair.receive_into(content, self._peer)
        return tag, _Message(name.decode(), content)

    def _match(self, tag: int, message: _Message) -> None:
        with self._lock:
            tags = [receive.tag for receive in self._pending]
            if tag not in tags:
                self._unmatched[tag].append(message)
                return
            receive = self._pending.pop(tags.index(tag))
        receive.complete(message)
