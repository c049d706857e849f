"""Chooses between a real CANN and the virtual one, and loads it."""

import ctypes
import functools
import os
from pathlib import Path

from plait._installation import load, prefix
from plait.errors import CannError

#: Any of these marks a machine with NPUs or the vendor's software.
SIGNS_OF_CANN = (
    "/dev/davinci_manager",
    "/usr/local/Ascend",
    "~/Ascend",
    "/etc/ascend_install.info",
)

_LIBRARIES = ("libascendcl.so", "libhccl.so")


def is_virtual(home: Path) -> bool:
    return (home / "libexec/plait-simulator").exists()


def chosen_home() -> Path:
    """The toolkit that the environment names; else the virtual one, unless there is a real one."""
    if named := os.environ.get("ASCEND_HOME_PATH"):
        return Path(named)
    for folder in filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":")):
        if Path(folder, _LIBRARIES[0]).exists():
            return Path(folder).resolve().parent
    for sign in map(os.path.expanduser, SIGNS_OF_CANN):
        if os.path.exists(sign):
            raise CannError(
                f"this machine has CANN ({sign}), and ASCEND_HOME_PATH is not set: source the "
                "toolkit's set_env.sh to use the NPUs, or use `plait run` to simulate"
            )
    return prefix() / "lib/plait/cann"


@functools.cache
def libraries() -> tuple[ctypes.CDLL, ctypes.CDLL]:
    """The runtime, and HCCL."""
    home = chosen_home()
    # On a real CANN, the library path says whose libhccl.so it is, as for every other program.
    folder = home / "lib64" if is_virtual(home) else Path()
    try:
        runtime, hccl = (load(folder / name) for name in _LIBRARIES)
    except OSError as error:
        raise CannError(f"cannot load the CANN of {home}; source its set_env.sh: {error}") from None
    return runtime, hccl
