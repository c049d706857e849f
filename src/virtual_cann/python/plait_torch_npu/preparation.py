"""What must be settled before torch_npu is imported."""

import os
import re

_AUTOLOAD = "TORCH_DEVICE_BACKEND_AUTOLOAD"


def prepare() -> None:
    _turn_off_speed_ups()
    _hide_cuda_from_check()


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


def _hide_cuda_from_check() -> None:
    """On x86, PyPI's PyTorch is built for CUDA, and torch_npu refuses to be the second accelerator.

    Its check gets the answer of a build for the CPU. Once it is loaded, PyTorch prefers the NPU.
    """
    # PyTorch would otherwise import torch_npu, which is only half made.
    autoload = os.environ.get(_AUTOLOAD, "1")
    os.environ[_AUTOLOAD] = "0"
    try:
        import torch
    finally:
        os.environ[_AUTOLOAD] = autoload
    if torch.version.cuda is None:
        return
    get_accelerator = torch._C._get_accelerator

    def answer_once(check: bool = False) -> torch.device:
        torch._C._get_accelerator = get_accelerator
        return torch.device("cpu")

    torch._C._get_accelerator = answer_once
