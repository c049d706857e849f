from plait.hccl_ops import *
