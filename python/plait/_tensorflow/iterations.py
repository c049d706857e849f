"""The function of the vendor's `util` that says how many steps one run of a Session takes."""

from typing import Any

import tensorflow as tf

from plait._arguments import checked_integer
from plait.errors import InputError, Unsupported

__all__ = ["set_iteration_per_loop"]


def set_iteration_per_loop(sess: Any, train_op: Any, iterations_per_loop: int = 1) -> Any:
    """The op to run for that many steps. Only the vendor's graph engine can take more than one."""
    if not isinstance(train_op, tf.Operation):
        raise InputError(f"train_op must be a tf.Operation, not {type(train_op).__name__}")
    if checked_integer("iterations_per_loop", iterations_per_loop, 1) > 1:
        raise Unsupported(
            f"iterations_per_loop is {iterations_per_loop}, and Plait takes one step in each run "
            "of a Session: set it to 1"
        )
    return train_op
