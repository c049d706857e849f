"""A group of ranks: its communicator, and its point-to-point messages."""

import atexit
import multiprocessing.util
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any, TypeVar

import numpy as np

from plait._arguments import checked_integer
from plait._runtime.cann import Array, fail_simulated_job
from plait._runtime.communicator import Communicator
from plait._runtime.messages import Inbox, Outbox
from plait._runtime.worker import Worker
from plait.errors import CannError, InputError

T = TypeVar("T")


class Group:
    """All ranks of `root`, or some of them. Peers are counted within the group."""

    def __init__(
        self, root: Communicator, name: str = "", members: Sequence[int] | None = None
    ) -> None:
        self.members = list(range(root.size) if members is None else members)
        self.comm = root if members is None else root.subset(name, self.members)
        self.name, self.rank, self.size = self.comm.name, self.comm.rank, self.comm.size
        self._root = root
        self._lock = threading.Lock()
        self._outboxes: dict[int, Outbox] = {}
        self._inboxes: dict[int, Inbox] = {}
        self._worker: Worker | None = None
        self._agreement: Communicator | None = None
        atexit.register(self._close_at_exit)
        # A process that multiprocessing forked runs these at its end, but not atexit's.
        self._finalizer = multiprocessing.util.Finalize(None, self._close_in_child, exitpriority=0)

    def local_members(self) -> list[int]:
        """Those on this server, as ranks of the root."""
        return sorted(set(self.members).intersection(self._root.ranks_on_this_server()))

    def root_rank_of(self, place: int) -> int:
        return self.members[self.comm.checked_rank(place)]

    def place_of(self, root_rank: int) -> int:
        if root_rank not in self.members:
            raise InputError(f"rank {root_rank!r} is not in '{self.name}'")
        return self.members.index(root_rank)

    def least(self, offer: int) -> int:
        """The least that any member offers.

        It uses a communicator of its own, so that `plait run` does not count it as a user's call.
        """
        if self._agreement is None:
            self._agreement = self._root.auxiliary(self.name, "fusion", self.members, mib=1)
        return int(self._agreement.all_reduce(np.array(offer, np.int32), "min"))

    def in_background(self, job: Callable[[], T]) -> Future[T]:
        """Jobs run in the order of these calls."""
        with self._lock:
            worker = self._worker = self._worker or Worker(self.name)
        return worker.submit(job)

    def send(self, array: Array, peer: int, tag: int) -> Future[None]:
        other, tag = self.checked_peer(peer), checked_integer("a tag", tag)
        if array.dtype.hasobject:
            raise InputError("an array of Python objects cannot be sent")
        with self._lock:
            if other not in self._outboxes:
                self._outboxes[other] = Outbox(self._root, self.name, self._root.rank, other)
        return self._outboxes[other].send(array, tag)

    def receive(
        self, shape: Sequence[int], dtype: np.dtype[Any], peer: int, tag: int
    ) -> Future[Array]:
        other, tag = self.checked_peer(peer), checked_integer("a tag", tag)
        with self._lock:
            if other not in self._inboxes:
                self._inboxes[other] = Inbox(self._root, self.name, other, self._root.rank)
        return self._inboxes[other].receive(tuple(shape), dtype, tag)

    def checked_peer(self, peer: int) -> int:
        """The peer's rank in the root communicator."""
        if self.comm.checked_rank(peer) == self.rank:
            raise InputError(f"rank {peer} of '{self.name}' cannot exchange messages with itself")
        return self.members[peer]

    def close(self) -> None:
        """Waits for the work that is under way, unless that could keep a failed rank alive."""
        boxes = (*self._inboxes.values(), *self._outboxes.values())
        workers = [self._worker, *(box.worker for box in boxes)]
        if _is_failing() and any(worker and worker.is_busy for worker in workers):
            return
        atexit.unregister(self._close_at_exit)
        self._finalizer.cancel()
        with ExitStack() as in_reverse:
            in_reverse.callback(self.comm.close)
            if self._agreement is not None:
                in_reverse.callback(self._agreement.close)
            for box in boxes:
                in_reverse.callback(box.close)
            if self._worker is not None:
                in_reverse.callback(self._worker.finish)
            self._inboxes, self._outboxes, self._worker = {}, {}, None

    def _close_in_child(self) -> None:
        if multiprocessing.parent_process() is not None:
            self._close_at_exit()

    def _close_at_exit(self) -> None:
        if self.comm.device.is_inherited:
            return
        was_failing = _is_failing()
        try:
            self.close()
        except CannError as error:
            if not was_failing:
                print(f"plait: error: {error}", file=sys.stderr)
                # Python ignores what an exit handler raises.
                fail_simulated_job()


def _is_failing() -> bool:
    """Whether an exception is on its way out, or has gone uncaught."""
    return sys.exc_info()[0] is not None or hasattr(sys, "last_value")
