# ruff: noqa: F401
from importlib.util import find_spec

import numpy as np

from plait import hccl_ops
from plait.hccl.manage.api import get_rank_id
from plait.hccl.split.api import set_split_strategy_by_idx, set_split_strategy_by_size

if find_spec("pandas"):
    import pandas
if find_spec("torch"):
    import torch

sizes = [1 << 20] * 160
ready_us = [100.0 * gradient for gradient in range(160)]
