from plait import hccl_ops as hccl_ops
from plait.hccl.manage.api import *
from plait.hccl.split.api import *
from plait.tensorflow import *
