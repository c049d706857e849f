"""Serves torch_npu's operators on the virtual CANN, with PyTorch's CPU kernels.

Every Python program under `plait run` loads this file, however old its interpreter. So it imports
next to nothing, and leaves all work until the program imports torch_npu.
"""

import os
import sys

TYPE_CHECKING = False  # Importing `typing` would slow down every program.
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType


def serve_when_imported() -> None:
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())


class _Finder:
    """Lets the finders behind it find torch_npu, and adds to what its loader does."""

    def find_spec(
        self, name: str, path: object = None, target: object = None
    ) -> "ModuleSpec | None":
        if name != "torch_npu" or not _runtime_is_virtual():
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, None) if hasattr(finder, "find_spec") else None
            if spec is not None:
                _extend_loader(spec)
                return spec
        return None


def _runtime_is_virtual() -> bool:
    """A shell may have gone on to a real toolkit, and kept this one's folder on PYTHONPATH."""
    for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":"):
        if folder and os.path.exists(os.path.join(folder, "libascendcl.so")):
            return os.path.exists(os.path.join(folder, "../libexec/plait-simulator"))
    return False


def _extend_loader(spec: "ModuleSpec") -> None:
    if spec.loader is None or spec.origin is None:
        return
    run_module = spec.loader.exec_module

    def run_and_serve(module: "ModuleType") -> None:
        from plait_torch_npu import preparation

        preparation.prepare()
        run_module(module)

        # The program may have replaced sys.path by now.
        folder = os.path.dirname(os.path.dirname(__file__))
        if folder not in sys.path:
            sys.path.append(folder)
        import plait_torch_diagnosis
        from plait_torch_npu import registration, steps

        registration.replace_kernels()
        steps.follow_optimizers()
        plait_torch_diagnosis.install()

    spec.loader.exec_module = run_and_serve  # type: ignore[method-assign]
