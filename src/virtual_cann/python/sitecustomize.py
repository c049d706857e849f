"""Python runs this at start-up, because the virtual CANN puts its folder on PYTHONPATH.

It arranges for torch_npu's operators to be served if the program ever imports torch_npu, and then
runs the sitecustomize that it would otherwise hide. Any Python 3 may load it, however old.
"""

import os
import sys

TYPE_CHECKING = False  # Importing `typing` would slow down every program.
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType

_FOLDER = os.path.dirname(os.path.abspath(__file__))


class _TorchNpuFinder:
    """Lets the other finders find torch_npu, and adds to what its loader does."""

    def find_spec(self, name: str, path: None = None, target: None = None) -> "ModuleSpec | None":
        if name != "torch_npu" or not _is_active_toolkit():
            return None
        for finder in sys.meta_path:
            if finder is self or not hasattr(finder, "find_spec"):
                continue
            spec = finder.find_spec(name, path, target)
            if spec is not None:
                _extend_loader(spec)
                return spec
        return None


def _is_active_toolkit() -> bool:
    """A shell may have gone on to a real toolkit, and kept this folder on its path."""
    for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":"):
        if folder and os.path.exists(os.path.join(folder, "libascendcl.so")):
            return os.path.exists(os.path.join(folder, "../libexec/plait-simulator"))
    return False


def _extend_loader(spec: "ModuleSpec") -> None:
    if spec.loader is None or spec.origin is None:
        return
    run_module = spec.loader.exec_module

    def run_and_serve(module: "ModuleType") -> None:
        # The program may have replaced sys.path by now.
        if _FOLDER not in sys.path:
            sys.path.append(_FOLDER)
        import plait_torch_npu

        plait_torch_npu.before_import()
        run_module(module)
        plait_torch_npu.after_import()

    spec.loader.exec_module = run_and_serve  # type: ignore[method-assign]


def _run_hidden_sitecustomize() -> None:
    # The path may also name other copies of the toolkit, or this one twice.
    ours = [each for each in sys.path if os.path.isdir(os.path.join(each, "plait_torch_npu"))]
    whole_path = sys.path[:]
    this_module = sys.modules.pop(__name__)
    sys.path[:] = [each for each in whole_path if each not in ours]
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this_module)
        for each in ours:
            sys.path.insert(whole_path.index(each), each)


sys.meta_path.insert(0, _TorchNpuFinder())  # type: ignore[arg-type]
_run_hidden_sitecustomize()
