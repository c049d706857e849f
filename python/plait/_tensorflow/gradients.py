"""An operation's gradient, in the form that TensorFlow needs."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from plait._operation import Operation
from plait.errors import Unsupported


def is_differentiable(tensor: Any) -> bool:
    return bool(tensor.dtype.is_floating or tensor.dtype.is_complex)


def backward(
    operation: Operation, inputs: Sequence[Any], results: Sequence[Any], upstream: Sequence[Any]
) -> list[Any]:
    """A gradient or None for each input."""
    # A result that this rank does not use still takes part, since another rank may use its own.
    wanted = {
        place: tf.zeros_like(result) if part is None else tf.convert_to_tensor(part)
        for place, (part, result) in enumerate(zip(upstream, results, strict=True))
        if is_differentiable(result)
    }
    if operation.gradient is None:
        parts = [_refused(operation.name, part) for part in wanted.values()]
    else:
        parts = operation.gradient(list(wanted.values()), *inputs[len(results) :])
    found = {place: _fitted(part, inputs[place]) for place, part in zip(wanted, parts, strict=True)}
    return [found.get(place) for place in range(len(inputs))]


def _refused(name: str, upstream: Any) -> Any:
    message = f"{name} has a gradient only for a sum: apply tf.stop_gradient to its input"
    if tf.executing_eagerly():
        raise Unsupported(message)
    # TensorFlow differentiates every result of a function or branch, and gives unused ones zeros.
    is_unused = tf.reduce_all(tf.equal(upstream, 0))
    with tf.control_dependencies([tf.debugging.Assert(is_unused, [message])]):
        return tf.identity(upstream)


def _fitted(gradient: Any, tensor: Any) -> Any:
    if tensor.shape.is_fully_defined() and gradient.shape == tensor.shape:
        return gradient
    missing = tf.size(tensor, tf.int64) - tf.size(gradient, tf.int64)
    flat = tf.concat([tf.reshape(gradient, [-1]), tf.zeros([missing], gradient.dtype)], 0)
    return tf.reshape(flat, tf.shape(tensor, tf.int64))
