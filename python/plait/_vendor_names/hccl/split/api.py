from plait.hccl.split.api import *
