"""Runs an operation with NumPy, or hands it to TensorFlow if the caller is using that."""

import sys
from typing import Any

import numpy as np

from plait._operation import Operation
from plait.errors import InputError


def dispatch(operation: Operation, inputs: list[Any], wants_tensors: bool = False) -> Any:
    """Returns the list of results. If there are none, it returns the graph's op, or else None."""
    for value in inputs:
        _refuse_none(operation.name, value)
    # TensorFlow is optional and slow to import, so it is used only if the caller has imported it.
    tf = sys.modules.get("tensorflow")
    if tf and (wants_tensors or not tf.executing_eagerly() or any(map(tf.is_tensor, inputs))):
        from plait import _tensorflow

        return _tensorflow.run(operation, inputs)
    return operation.compute(*map(np.asarray, inputs)) or None


def _refuse_none(name: str, value: object) -> None:
    """TensorFlow gives None for the gradient of an unused variable, so it often slips in."""
    if value is None:
        raise InputError(f"{name} needs a tensor, not None")
    for place, part in enumerate(value if isinstance(value, list | tuple) else ()):
        if part is None:
            raise InputError(f"item {place} of the list for {name} is None, not a tensor")
