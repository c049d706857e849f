"""Where Plait's native programs and libraries are."""

import ctypes
import shutil
import sys
from pathlib import Path

from plait.errors import Error


def prefix() -> Path:
    """The wheel's own files; or, from a checkout, the build or installation that is on PATH."""
    candidates = [Path(folder) / "_prefix" for folder in sys.modules["plait"].__path__]
    if command := shutil.which("plait"):
        candidates.append(Path(command).resolve().parent.parent)
    for candidate in candidates:
        if (candidate / "lib/libplait_python.so").exists():
            return candidate
    raise Error("Plait's libraries are missing: install it with pip, or put a build's bin on PATH")


def load(library: Path) -> ctypes.CDLL:
    """Loads a native library of Plait's.

    A process keeps the first libstdc++ that it loads. If conda's is newer than the system's, it is
    loaded first, because conda's packages would fail with the older one.
    """
    patterns = (sys.base_prefix, "lib"), ("/usr", "lib64"), ("/usr", "lib/*")
    copies = [
        copy
        for root, folder in patterns
        for copy in Path(root).glob(f"{folder}/libstdc++.so.6.0.*")
    ]
    newest = max(copies, key=lambda copy: copy.name, default=None)
    if newest is not None and newest.parent == Path(sys.base_prefix, "lib"):
        ctypes.CDLL("libstdc++.so.6")
    return ctypes.CDLL(str(library))
