"""HCCL-compatible collectives for Ascend NPUs, with a simulator."""

from plait._predict import Prediction, predict
from plait._replay import Layout, StepPrediction, plan, replay
from plait.errors import CannError, Error, InputError, JobFailure, Unsupported

__all__ = [
    "CannError",
    "Error",
    "InputError",
    "JobFailure",
    "Layout",
    "Prediction",
    "StepPrediction",
    "Unsupported",
    "plan",
    "predict",
    "replay",
]
