"""A thread that runs jobs in order."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


class Worker:
    """Unlike ThreadPoolExecutor, it lets a rank that has failed exit while a job still waits."""

    def __init__(self, name: str) -> None:
        self._jobs: queue.Queue[tuple[Callable[[], Any], Future[Any]] | None] = queue.Queue()
        self._thread = threading.Thread(target=self._serve, name=f"plait {name}", daemon=True)
        self._thread.start()

    @property
    def is_busy(self) -> bool:
        return self._jobs.unfinished_tasks > 0

    def submit(self, job: Callable[[], T]) -> Future[T]:
        """A job that a future's callback submits runs at once, so the callback may wait for it."""
        future: Future[T] = Future()
        if threading.current_thread() is self._thread:
            _run(job, future)
        else:
            self._jobs.put((job, future))
        return future

    def finish(self) -> None:
        """Waits for the jobs submitted so far, and ends the thread."""
        self._jobs.put(None)
        self._thread.join()

    def _serve(self) -> None:
        while entry := self._jobs.get():
            _run(*entry)
            # Tensors that the job holds must not live until the next one comes.
            del entry
            self._jobs.task_done()


def _run(job: Callable[[], T], future: Future[T]) -> None:
    try:
        future.set_result(job())
    except Exception as error:
        future.set_exception(error)
