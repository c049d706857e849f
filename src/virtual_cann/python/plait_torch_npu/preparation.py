"""What must be settled before torch_npu is imported."""

import importlib
import os
import re
from types import ModuleType

_AUTOLOAD = "TORCH_DEVICE_BACKEND_AUTOLOAD"


def prepare() -> None:
    _turn_off_speed_ups()
    if _import_torch().version.cuda is not None:
        from plait_torch_npu import cuda_build

        cuda_build.make_room_for_npu()


def _turn_off_speed_ups() -> None:
    """Neither changes what a program means."""
    # Operators run on the calling thread, so torch_npu's queue would be emptied before each one.
    os.environ["TASK_QUEUE_ENABLE"] = "0"
    # A tensor could span several allocations, and the simulator's tasks stay within one.
    for name in ("PYTORCH_NPU_ALLOC_CONF", "PYTORCH_ALLOC_CONF"):
        if name in os.environ:
            os.environ[name] = re.sub(
                r"(expandable_segments\s*:\s*)True", r"\1False", os.environ[name]
            )


def _import_torch() -> ModuleType:
    # PyTorch would otherwise import torch_npu, which is only half made.
    autoload = os.environ.get(_AUTOLOAD, "1")
    os.environ[_AUTOLOAD] = "0"
    try:
        return importlib.import_module("torch")
    finally:
        os.environ[_AUTOLOAD] = autoload
