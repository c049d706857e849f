"""In which sequence a graph communicates, and which of its nodes form a bucket.

A step is one of our nodes, an op that calls a function with steps, a loop with steps, or a bucket.
Here a loop is TensorFlow 1's kind, whose ops lie in the graph itself: it is their WhileContext, and
the frame of a sequence of its own. The outermost frame is None.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import tensorflow as tf

from plait._tensorflow.nodes import Bucket, Node


def frame_of(unit: Any) -> Any:
    """The loop around an op or a loop."""
    context = unit._control_flow_context if isinstance(unit, tf.Operation) else unit.outer_context
    return context and context.GetWhileContext()


def with_loops(op: Any) -> Iterator[Any]:
    """The op, and the loops around it from the inside out."""
    while op is not None:
        yield op
        op = frame_of(op)


def post_order(roots: Iterable[Any], sources: Callable[[Any], Iterable[Any]]) -> Iterator[Any]:
    """The roots and all that they depend on, each after its sources."""
    seen = set()
    stack = [(root, False) for root in roots][::-1]
    while stack:
        unit, is_expanded = stack.pop()
        if is_expanded:
            yield unit
        elif unit not in seen:
            seen.add(unit)
            stack += [(unit, True), *((source, False) for source in sources(unit))]


def sequence(graph: Any, frame: Any, steps: list[Any], nodes: Mapping[Any, Node]) -> list[Any]:
    """The steps as they were built, with each bucket before its members, and sends moved early."""
    sources, wanted = _sources_within(graph, frame), set(steps)
    places: dict[Any, float] = {}
    # For each op, the place of the last step that it is, or that it waits for.
    latest: dict[Any, int] = {}
    buckets: dict[object, Bucket] = {}
    earliest_send = -1
    for place, unit in enumerate(post_order(steps, lambda unit: sources[unit])):
        needs = max((latest.get(source, -1) for source in sources[unit]), default=-1)
        latest[unit] = place if unit in wanted else needs
        if unit not in wanted:
            continue
        places[unit] = place
        node = nodes.get(unit)
        if node is None:
            # It may hold any operator, which nothing must overtake.
            buckets.clear()
            earliest_send = place
        elif node.operation.name == "send":
            earliest_send = max(earliest_send, needs)
            places[unit] = earliest_send + 0.25
        elif (kind := node.operation.fusion) is not None:
            inputs_ready = max(latest[tensor.op] for tensor in node.inputs)
            bucket = buckets.get(kind)
            if bucket is None or inputs_ready > places[bucket] or not _is_beside(node, bucket):
                bucket = buckets[kind] = node.bucket
                places[bucket] = place - 0.25
            bucket.members.append(node)
            node.bucket = bucket
    kept = [step for step in places if not isinstance(step, Bucket) or len(step.members) > 1]
    return sorted(kept, key=places.__getitem__)


def _is_beside(node: Node, bucket: Bucket) -> bool:
    """Whether they are in the same branch of TensorFlow 1's cond."""
    return node.op._control_flow_context is bucket.members[0].op._control_flow_context


def _sources_within(graph: Any, frame: Any) -> Mapping[Any, list[Any]]:
    """What each op of the frame waits for in one pass through it. An inner loop counts as an op."""
    ops = graph.get_operations()
    units = {op: unit for op in ops for unit in with_loops(op) if frame_of(unit) is frame}
    sources = defaultdict(list)
    for op, unit in units.items():
        for source in (*(tensor.op for tensor in op.inputs), *op.control_inputs):
            if units.get(source, unit) is not unit and not ends_iteration(source):
                sources[unit].append(units[source])
    return sources


def ends_iteration(op: Any) -> bool:
    return op.type in ("NextIteration", "RefNextIteration")
