"""Lets the virtual CANN name a PyTorch program's lines and groups, and find its deadlocks.

It serves the backends "hccl" and "plait" alike, through runtime/python_hooks.h.
"""

import atexit
import ctypes
import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from types import FrameType

_SAMPLE_SECONDS = 0.25
#: A process that uses more of a core than this is at work, whatever a sample shows.
_IDLE_LOAD = 0.2
#: A thread that sleeps in one of these waits for other ranks, or for a thread that does.
_COMMUNICATING = re.compile(
    r"(plait\w*|torch_npu\.(npu|distributed)|torch\.(autograd|futures)"
    r"|torch\.distributed(?!\.(checkpoint|elastic|rpc)))(\.|$)"
)
_FRAMEWORK = re.compile(r"(plait\w*|torch|torch_npu)(\.|$)")
#: As torch_npu and the backend "plait" name the communicators of a process group.
_COMMUNICATOR = re.compile(r"(?:group_name_|torch_)([^:]+)")


class _ThreadState(IntEnum):
    RUNNING = 0
    SLEEPING = 1
    BLOCKED = 2
    IN_SIMULATOR = 3


class _Request(threading.local):
    """What a thread does on behalf of another."""

    line = ""
    reduction = ""


_request = _Request()
#: The threads that have made calls of their own, by `threading.get_ident`.
_callers: set[int] = set()
_installed: list["_Diagnosis"] = []


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    """From the innermost frame outwards, without those of the standard library."""
    while frame is not None:
        if _module(frame).partition(".")[0] not in sys.stdlib_module_names:
            yield frame
        frame = frame.f_back


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def _is_installed(file: str) -> bool:
    return "/site-packages/" in file or "/dist-packages/" in file


def _line_in(frame: FrameType | None) -> str:
    """The innermost line of the user's own, or failing that, of any package but the framework."""
    frames = [each for each in _stack(frame) if not _FRAMEWORK.match(_module(each))]
    for each in sorted(frames, key=lambda one: _is_installed(one.f_code.co_filename))[:1]:
        return f"{each.f_code.co_filename}:{each.f_lineno}"
    return ""


def _is_communicating(frame: FrameType | None) -> bool:
    innermost = next(_stack(frame), None)
    return innermost is not None and bool(_COMMUNICATING.match(_module(innermost)))


def calling_line() -> str:
    """A thread of autograd's has no line of its own, and works for the main thread's."""
    if _request.line:
        return _request.line
    if line := _line_in(sys._getframe()):
        _callers.add(threading.get_ident())
    return line or _line_in(sys._current_frames().get(threading.main_thread().ident or 0))


@contextmanager
def on_behalf_of(line: str, reduction: str = "") -> Iterator[None]:
    """Describes the calls that this thread makes meanwhile."""
    before = _request.line, _request.reduction
    _request.line, _request.reduction = line, reduction
    try:
        yield
    finally:
        _request.line, _request.reduction = before


def _ranges(ranks: list[int]) -> str:
    """As "0-3,8"."""
    runs: list[list[int]] = []
    for rank in ranks:
        if runs and runs[-1][1] + 1 == rank:
            runs[-1][1] = rank
        else:
            runs.append([rank, rank])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)


def _group_of(communicator: str) -> str:
    c10d = sys.modules.get("torch.distributed.distributed_c10d")
    named = _COMMUNICATOR.match(communicator)
    if c10d is None or named is None:
        return ""
    for group, name in list(c10d._world.pg_names.items()):
        if name != named[1] or group not in c10d._world.pg_group_ranks:
            continue
        members = f"global ranks {_ranges(list(c10d._world.pg_group_ranks[group]))}"
        purpose = str(group.group_desc)
        if purpose.startswith("mesh_"):
            return f"mesh dimension '{purpose.removeprefix('mesh_')}', {members}"
        return members if purpose in ("", "undefined", "default_pg") else f"'{purpose}', {members}"
    return ""


def _times_slept(thread: int) -> str:
    """It changes whenever the thread has woken and gone to sleep again."""
    with open(f"/proc/self/task/{thread}/status") as status:
        return next(line for line in status if line.startswith("voluntary_ctxt_switches"))


class _Diagnosis:
    def __init__(self, runtime: ctypes.CDLL) -> None:
        self._runtime = runtime
        self._describer = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(self._describe)
        self._watched_process = 0
        self._start_watching()
        runtime.PlaitSimSetDescriber(self._describer)
        atexit.register(runtime.PlaitSimSetDescriber, None)

    def _start_watching(self) -> None:
        """A forked process needs a thread of its own."""
        if self._watched_process != os.getpid():
            self._watched_process = os.getpid()
            threading.Thread(target=self._watch, name="plait diagnosis", daemon=True).start()

    def _describe(self, communicator: bytes) -> None:
        self._start_watching()
        texts = calling_line(), _group_of(os.fsdecode(communicator)), _request.reduction
        self._runtime.PlaitSimDescribeCall(*map(os.fsencode, texts))

    def _watch(self) -> None:
        before = None
        while True:
            used = time.process_time()
            time.sleep(_SAMPLE_SECONDS)
            now = None
            if time.process_time() - used < _IDLE_LOAD * _SAMPLE_SECONDS:
                # A thread may end while it is looked at.
                with suppress(OSError):
                    now = self._waits()
            if now and now == before:
                self._runtime.PlaitSimReportStall(os.fsencode(now[0]))
            before = now

    def _waits(self) -> list[str]:
        """If the program only waits for other ranks: where, and then what shows that it stays so.

        The main thread, and those that have communicated, must wait for communication, or without
        a time limit for another thread. Any other is taken to be a helper while it sleeps.
        """
        threads = {int(task) for task in os.listdir("/proc/self/task")}
        threads.remove(threading.get_native_id())
        states = {thread: self._runtime.PlaitSimGetThreadState(thread) for thread in threads}
        if _ThreadState.RUNNING in states.values():
            return []
        frames, lines, evidence = sys._current_frames(), [], []
        started = [one for one in threading.enumerate() if not one.name.startswith("Dummy-")]
        # Autograd's threads run the program's hooks, although Python did not start them.
        for foreign in frames.keys() - {thread.ident for thread in started}:
            if not _is_communicating(frames[foreign]):
                return []
        for thread in started:
            is_helper = thread is not threading.main_thread() and thread.ident not in _callers
            if is_helper or thread.native_id not in states:
                continue
            state, frame = states[thread.native_id], frames.get(thread.ident or 0)
            if state == _ThreadState.IN_SIMULATOR:
                lines.append(_line_in(frame))
                continue
            if _is_communicating(frame):
                lines.append(_line_in(frame))
            elif state != _ThreadState.BLOCKED:
                return []
            evidence.append(_times_slept(thread.native_id))
        return [*lines, *evidence] if lines else []


def install(runtime_file: str = "libascendcl.so") -> None:
    """Call it once the virtual CANN's runtime can be loaded."""
    if not _installed:
        _installed.append(_Diagnosis(ctypes.CDLL(runtime_file)))
