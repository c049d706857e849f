"""Serves torch_npu's operators on the virtual CANN, with PyTorch's CPU kernels.

The toolkit's sitecustomize calls this around `import torch_npu`. It needs nothing but PyTorch.
"""

import os
import re


def before_import() -> None:
    """Turns off two ways to speed up torch_npu, neither of which changes what a program means."""
    # Operators run on the calling thread, so torch_npu's queue would be emptied before each one.
    os.environ["TASK_QUEUE_ENABLE"] = "0"
    # A tensor could span several allocations, and the simulator's tasks stay within one.
    for name in ("PYTORCH_NPU_ALLOC_CONF", "PYTORCH_ALLOC_CONF"):
        if name in os.environ:
            os.environ[name] = re.sub(
                r"(expandable_segments\s*:\s*)True", r"\1False", os.environ[name]
            )


def after_import() -> None:
    import plait_torch_diagnosis
    from plait_torch_npu import registration, steps

    registration.replace_kernels()
    steps.follow_optimizers()
    plait_torch_diagnosis.install()
