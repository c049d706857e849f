from plait import hccl_ops as hccl_ops

# Not the modules of the vendor's names, which would switch a script for TensorFlow 2 to version 1.
from plait._tensorflow import iterations as util  # noqa: F401
from plait._tensorflow import system as npu_ops  # noqa: F401
from plait.hccl.manage.api import *
from plait.hccl.split.api import *
from plait.tensorflow import *
