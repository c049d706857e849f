from plait.hccl.manage.api import *
