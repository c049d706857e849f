"""Operators in TensorFlow: eagerly, in tf.function, and in graphs that a Session runs.

TensorFlow runs independent nodes in any order, and ranks that order their collectives differently
deadlock, or mix their data. So once a graph is complete (hooks.py), we put all that communicates in
it into a sequence and choose which nodes may share a call (sequence.py, nodes.py). Then we add the
edges that enforce both (order.py).
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from plait._operation import Operation
from plait._tensorflow import hooks
from plait._tensorflow.gradients import backward, is_differentiable
from plait._tensorflow.nodes import Node
from plait._tensorflow.order import Order

hooks.install()


def run(operation: Operation, inputs: list[Any]) -> Any:
    tensors = [tf.convert_to_tensor(value) for value in inputs]
    if operation.name == "send" or not any(map(is_differentiable, tensors)):
        return _forward(operation, tensors)

    def with_gradient(*sources: Any) -> tuple[Any, Callable[..., Any]]:
        results = _forward(operation, list(sources))
        return results, lambda *upstream: backward(operation, sources, results, upstream)

    return list(tf.custom_gradient(with_gradient)(*tensors))


def _forward(operation: Operation, tensors: list[Any]) -> Any:
    if tf.executing_eagerly():
        return list(map(tf.constant, operation.compute(*map(np.asarray, tensors)))) or None
    node = Node(operation, tensors)
    Order.of(node.op.graph).nodes[node.op] = node
    return node.outputs or node.op
