"""Python runs this at start-up, because the virtual CANN puts its folder on PYTHONPATH.

It arranges for torch_npu's operators to be served if the program ever imports torch_npu, and then
runs the sitecustomize that it would otherwise hide.
"""

import os
import sys

import plait_torch_npu


def _run_hidden_sitecustomize() -> None:
    # The path may also name other copies of the toolkit.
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


plait_torch_npu.serve_when_imported()
_run_hidden_sitecustomize()
