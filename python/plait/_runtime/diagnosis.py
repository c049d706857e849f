"""Tells the virtual CANN where a PyTorch program's calls come from. On NPUs it does nothing."""

import functools
import importlib.util
import sys
from collections.abc import Callable
from types import ModuleType
from typing import TypeVar

from plait._runtime.toolkit import chosen_home, libraries

T = TypeVar("T")

_MODULE = "plait_torch_diagnosis"
_hooks: list[ModuleType] = []


@functools.cache
def start() -> None:
    """The module that does the work comes with the toolkit, since torch_npu needs it too."""
    file = chosen_home() / "python" / f"{_MODULE}.py"
    spec = importlib.util.spec_from_file_location(_MODULE, file)
    if not file.exists() or spec is None or spec.loader is None:
        return
    if _MODULE not in sys.modules:
        sys.modules[_MODULE] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[_MODULE])
    runtime, _ = libraries()
    sys.modules[_MODULE].install(runtime._name)
    _hooks.append(sys.modules[_MODULE])


def described(job: Callable[[], T], reduction: str = "") -> Callable[[], T]:
    """On whichever thread the job runs, its calls count as made from the caller's line."""
    if not _hooks:
        return job
    on_behalf = _hooks[0].on_behalf_of(_hooks[0].calling_line(), reduction)

    def run() -> T:
        with on_behalf:
            return job()

    return run
