"""Operators in TensorFlow: eagerly, in tf.function, and in graphs that a Session runs.

TensorFlow runs independent nodes in any order, and ranks that order their collectives differently
deadlock, or mix their data. So each of our nodes waits for the one that was built before it.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import tensorflow as tf

from plait._operation import Operation

_ORDER = "_plait_order"


def run(operation: Operation, inputs: list[Any]) -> Any:
    tensors = [tf.convert_to_tensor(value) for value in inputs]
    gradient = operation.gradient
    if gradient is None:
        return _forward(operation, tensors)

    def with_gradient(*sources: Any) -> tuple[Any, Callable[..., Any]]:
        results = _forward(operation, list(sources))

        def backward(*upstream: Any) -> Any:
            pairs = zip(upstream, results, strict=True)
            return gradient([tf.zeros_like(like) if part is None else part for part, like in pairs])

        return results, backward

    return list(tf.custom_gradient(with_gradient)(*tensors))


def _forward(operation: Operation, tensors: list[Any]) -> Any:
    def compute(*values: Any) -> list[Any]:
        return operation.compute(*map(np.asarray, values))

    if tf.executing_eagerly():
        return [tf.constant(result) for result in compute(*tensors)] or None
    shapes = [None if tensor.shape.rank is None else tuple(tensor.shape) for tensor in tensors]
    results = operation.describe([(t.dtype, s) for t, s in zip(tensors, shapes, strict=True)])
    # A node needs a result to be waited for, and a send has none of its own.
    types = [tf.bool, *(dtype for dtype, _ in results)]
    done, *outputs = _order_of(tf.compat.v1.get_default_graph()).append(
        lambda link: tf.numpy_function(
            lambda _, *values: [True, *compute(*values)],
            [link, *tensors],
            types,
            name=f"hccl_{operation.name}",
        )
    )
    for output, (_, shape) in zip(outputs, results, strict=True):
        output.set_shape(shape)
    return outputs or done.op


class _Order:
    """The chain of our nodes in one graph.

    A Session runs only what its fetches need, and the chain must not drag in the rest. So a node
    waits for a link, which joins the link before it with the previous node's `done`. Feeding that
    `done` takes the node out of a run, and leaves the chain whole. Links are data, because a
    feed does not cut a control dependency.
    """

    def __init__(self, graph: Any) -> None:
        self._graph = graph
        self._links: list[Any] = []
        self._dones: list[Any] = []
        self._feeds: dict[tuple[frozenset[str], frozenset[str]], dict[Any, bool]] = {}

    def append(self, build: Callable[[Any], list[Any]]) -> list[Any]:
        """`build` makes a node that takes the link as an input, and whose first result is done."""
        # Inside TensorFlow 1's cond and while_loop, a node may run never or often.
        if self._graph._get_control_flow_context() is not None:
            return build(True)
        link = self._links[-1] if self._links else True
        outputs = build(link)
        with tf.control_dependencies(None):
            self._links.append(tf.logical_and(outputs[0], link))
        self._dones.append(outputs[0])
        self._feeds.clear()
        return outputs

    def feeds_that_skip(self, fetches: Any, fed: Iterable[Any]) -> dict[Any, bool]:
        key = self._names(fetches), self._names(list(fed))
        if key not in self._feeds:
            needed = self._needed(*key)
            self._feeds[key] = {done: True for done in self._dones if done.op not in needed}
        return self._feeds[key]

    def _names(self, structure: Any) -> frozenset[str]:
        elements = tf.nest.flatten(structure, expand_composites=True)
        return frozenset(self._graph.as_graph_element(e).name for e in elements if e is not None)

    def _needed(self, fetches: frozenset[str], fed: frozenset[str]) -> set[Any]:
        seen = {link.op for link in self._links}
        pending = [self._graph.get_operation_by_name(name.split(":")[0]) for name in fetches - fed]
        while pending:
            node = pending.pop()
            if node not in seen:
                seen.add(node)
                pending += [tensor.op for tensor in node.inputs if tensor.name not in fed]
                pending += node.control_inputs
        return seen


def _order_of(graph: Any) -> _Order:
    if not graph.building_function:
        _let_sessions_skip()
    if not hasattr(graph, _ORDER):
        setattr(graph, _ORDER, _Order(graph))
    order: _Order = getattr(graph, _ORDER)
    return order


@functools.cache
def _let_sessions_skip() -> None:
    """Wraps Session.run, which is the one place that knows what a run fetches."""
    base = next(cls for cls in tf.compat.v1.Session.__mro__ if "run" in vars(cls))
    original = base.run

    @functools.wraps(original)
    def run(session: Any, fetches: Any, feed_dict: Any = None, *args: Any, **kwargs: Any) -> Any:
        if order := getattr(session.graph, _ORDER, None):
            feed_dict = {**order.feeds_that_skip(fetches, feed_dict or ()), **(feed_dict or {})}
        return original(session, fetches, feed_dict, *args, **kwargs)

    base.run = run
