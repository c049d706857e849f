"""The ops of the vendor's `npu_ops` with which a Session joins its job, and leaves it."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from plait._runtime import world
from plait.errors import Unsupported

__all__ = ["initialize_system", "shutdown_system"]


def initialize_system(name: str | None = None) -> Any:
    """An op that waits for all ranks to join. A process that is not a rank has none to wait for."""
    return _op_that_calls(_join, "initialize_system", name)


def shutdown_system(name: str | None = None) -> Any:
    """An op that destroys every group."""
    return _op_that_calls(world.leave, "shutdown_system", name)


def _join() -> None:
    if world.was_launched():
        world.find()


def _op_that_calls(action: Callable[[], None], function: str, name: str | None) -> Any:
    if tf.executing_eagerly():
        raise Unsupported(f"{function} builds an op for a Session, and cannot run eagerly")
    return tf.numpy_function(action, [], [], name=name or function)
