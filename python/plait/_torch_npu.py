"""Lets a process that has no CANN in its environment, such as pytest's, import torch_npu.

PyTorch imports torch_npu wherever it is installed, so even `import torch` needs this.
"""

import importlib
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path

# What torch_npu loads by name. It is too late for LD_LIBRARY_PATH, so they are loaded beforehand.
_LIBRARIES = (
    *("ascendcl", "hccl", "acl_op_compiler", "acl_tdt_channel"),
    *("ge_runner", "graph", "nnopbase", "opapi"),
)


def provide_toolkit_on_import() -> None:
    sys.meta_path.insert(0, _Finder())


class _Finder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "torch_npu":
            return None
        sys.meta_path.remove(self)
        if "ASCEND_HOME_PATH" not in os.environ and importlib.util.find_spec(name) is not None:
            _enter_virtual_toolkit()
        # The list of finders has changed under the import that is going through it.
        return importlib.util.find_spec(name)


def _enter_virtual_toolkit() -> None:
    """Does nothing on a machine with a real CANN, where torch_npu's own advice is the right one."""
    from plait._installation import load
    from plait._runtime.toolkit import chosen_home, is_virtual
    from plait.errors import Error

    try:
        home = chosen_home()
    except Error:
        return
    if not is_virtual(home):
        return
    for library in _LIBRARIES:
        load(home / f"lib64/lib{library}.so")
    os.environ.update(ASCEND_HOME_PATH=str(home), ASCEND_OPP_PATH=str(home / "opp"))
    _put_first("LD_LIBRARY_PATH", home / "lib64")
    _put_first("PYTHONPATH", home / "python")
    sys.path.append(str(home / "python"))
    importlib.import_module("plait_torch_npu").serve_when_imported()


def _put_first(variable: str, folder: Path) -> None:
    os.environ[variable] = ":".join(filter(None, [str(folder), os.environ.get(variable)]))
