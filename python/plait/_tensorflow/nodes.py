"""An operator as a node of a graph, and the nodes that may share a call."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
import tensorflow as tf

from plait._operation import Operation
from plait._runtime import world
from plait._runtime.cann import Array

_PREFIX = "plait_hccl_"


def is_node(op: Any) -> bool:
    """Whether the op is ours. Only its name shows that, once TensorFlow has copied a graph."""
    return bool(op.type == "PyFunc" and op.name.rpartition("/")[2].startswith(_PREFIX))


class Node:
    def __init__(self, operation: Operation, tensors: list[Any]) -> None:
        self.operation = operation
        self.bucket = Bucket()
        # The first input says whether this node is part of the run. If it is not, a Session feeds
        # dummy values to all of them, so that nothing is computed for it.
        self.inputs = [
            tf.compat.v1.placeholder_with_default(tensor, None) for tensor in (True, *tensors)
        ]
        shapes = [None if tensor.shape.rank is None else tuple(tensor.shape) for tensor in tensors]
        results = operation.describe([(t.dtype, s) for t, s in zip(tensors, shapes, strict=True)])
        # An extra result leads to the op, even for a send, which has none. It comes last because
        # TensorFlow 2.21 crashes on a loop whose condition compares any result but an op's first.
        *self.outputs, extra = tf.numpy_function(
            lambda _, *values: [*self._compute(list(map(np.asarray, values))), True],
            self.inputs,
            [*(dtype for dtype, _ in results), tf.bool],
            name=_PREFIX + operation.name,
        )
        self.op = extra.op
        for output, (_, shape) in zip(self.outputs, results, strict=True):
            output.set_shape(shape)

    def feeds_for_absence(self) -> dict[Any, Any]:
        return {tensor: np.zeros((), tensor.dtype.as_numpy_dtype) for tensor in self.inputs}

    def _compute(self, arrays: list[Array]) -> list[Array]:
        if self.operation.fusion is None:
            return self.operation.compute(*arrays)
        return self.bucket.results_of(self, arrays)


class Bucket:
    """Nodes whose inputs can all be ready before the first of them runs.

    That one then does the work of the others too. But another rank's graph or run may allow less,
    as where an input depends on a receive. So the ranks agree on the least that any of them offers.
    """

    def __init__(self) -> None:
        self.members: list[Node] = []
        self._waiting: dict[Node, list[Array]] = {}
        self._results: dict[Node, list[Array]] = {}

    def build_collector(self) -> Any:
        """An op that takes the members' inputs. It must run before them."""
        inputs = [tensor for node in self.members for tensor in node.inputs]
        return tf.numpy_function(self._collect, inputs, tf.bool, name="plait_bucket").op

    def results_of(self, node: Node, arrays: list[Array]) -> list[Array]:
        if node not in self._results:
            self._waiting.pop(node, None)
            self._waiting = {node: arrays} | self._waiting
            assert node.operation.fusion is not None
            count = world.find(node.operation.fusion.group).least(len(self._waiting))
            batch = list(self._waiting)[:count]
            inputs = [array for member in batch for array in self._waiting.pop(member)]
            parts = _cut(node.operation.compute(*inputs), (len(one.outputs) for one in batch))
            self._results.update(zip(batch, parts, strict=True))
        return self._results.pop(node)

    def _collect(self, *values: Any) -> bool:
        parts = _cut(map(np.asarray, values), (len(node.inputs) for node in self.members))
        pairs = zip(self.members, parts, strict=True)
        self._waiting = {node: arrays for node, (is_present, *arrays) in pairs if is_present}
        self._results = {}
        return True


def _cut(arrays: Iterable[Array], lengths: Iterable[int]) -> list[list[Array]]:
    rest = iter(arrays)
    return [list(itertools.islice(rest, length)) for length in lengths]
