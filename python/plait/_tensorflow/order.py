"""Makes each step of a graph wait for the one before it. sequence.py defines step and frame."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import tensorflow as tf
from tensorflow.python.client.session import _FetchMapper

from plait._tensorflow.nodes import Bucket, Node, is_node
from plait._tensorflow.sequence import ends_iteration, frame_of, post_order, sequence, with_loops

_lock = threading.RLock()
#: The names of the functions that have steps.
_communicating: set[str] = set()
#: For each type of op, those of its attributes that name functions.
_function_attributes: dict[str, list[str]] = {}


class Order:
    """The order of the steps of one graph, which may grow between the runs of a Session."""

    def __init__(self, graph: Any) -> None:
        self.nodes: dict[Any, Node] = {}
        self._graph = graph
        self._version = self._ops_seen = 0
        self._chain = _Chain(graph, None)
        self._feeds: dict[tuple[frozenset[str], frozenset[str]], dict[Any, Any]] = {}

    @classmethod
    def of(cls, graph: Any) -> "Order":
        with _lock:
            if not hasattr(graph, "_plait_order"):
                graph._plait_order = cls(graph)
        order: Order = graph._plait_order
        return order

    def update(self) -> None:
        """Appends the steps that have been built since the last update."""
        with _lock:
            if self._version == self._graph.version:
                return
            steps: defaultdict[Any, dict[Any, None]] = defaultdict(dict)
            for op in filter(_communicates, self._graph.get_operations()[self._ops_seen :]):
                for step in with_loops(op):
                    steps[frame_of(step)][step] = None
            sequences = {f: sequence(self._graph, f, list(steps[f]), self.nodes) for f in steps}
            for frame, in_frame in sequences.items():
                chain = self._chain if frame is None else _Chain(self._graph, frame)
                chain.extend(in_frame)
            self._version, self._ops_seen = self._graph.version, len(self._graph.get_operations())
            self._feeds.clear()

    def define_as(self, function: str) -> None:
        """The graph is about to become this function. A call must not end before its steps."""
        self.update()
        if (last := self._chain.last) is not None:
            _communicating.add(function)
            if last not in self._graph.control_outputs:
                self._graph.control_outputs.append(last)

    def feeds_that_skip(self, fetches: Any, fed: Iterable[Any]) -> dict[Any, Any]:
        """The feeds that remove from a run those steps which the fetches do not need."""
        with _lock:
            self.update()
            if not self._chain.dones:
                return {}
            key = self._names(fetches), self._names(list(fed))
            if key not in self._feeds:
                self._feeds[key] = self._skipping_all_but(self._needed(*key))
            return self._feeds[key]

    def _names(self, structure: Any) -> frozenset[str]:
        with self._graph.as_default():
            elements = _FetchMapper.for_fetch(structure).unique_fetches()
        return frozenset(element.name for element in elements)

    def _needed(self, fetches: frozenset[str], fed: frozenset[str]) -> set[Any]:
        def sources(op: Any) -> list[Any]:
            if op in self._chain.gates:
                return []
            return [*(t.op for t in op.inputs if t.name not in fed), *op.control_inputs]

        roots = [self._graph.get_operation_by_name(name.split(":")[0]) for name in fetches - fed]
        return {unit for op in post_order(roots, sources) for unit in with_loops(op)}

    def _skipping_all_but(self, needed: set[Any]) -> dict[Any, Any]:
        feeds: dict[Any, Any] = {}
        for step, done in self._chain.dones.items():
            members = step.members if isinstance(step, Bucket) else []
            absent = [node for node in members if node.op not in needed]
            if len(absent) < len(members):
                for node in absent:
                    feeds |= node.feeds_for_absence()
            elif step not in needed:
                feeds[done] = True
        return feeds


class _Chain:
    """The steps of one frame.

    In a function, each simply waits for the last. But a Session runs only what its fetches need,
    and the chain must not drag in the rest. So there a step waits for a gate, which joins the
    `done` of all earlier steps. Feeding a `done` takes its step out of a run, and leaves the chain
    whole. They are joined as data, because a feed does not cut a control dependency.
    """

    def __init__(self, graph: Any, frame: Any) -> None:
        #: What the next step must wait for.
        self.last: Any = None
        self.dones: dict[Any, Any] = {}
        self.gates: set[Any] = set()
        self._graph, self._frame = graph, frame

    def extend(self, steps: list[Any]) -> None:
        for step in steps:
            entries, end = self._ends_of(step)
            self._hold_back(entries)
            self.last = end if self._graph.building_function else self._gate_after(step, end)
        if self._frame is not None:
            ops = filter(ends_iteration, self._graph.get_operations())
            self._hold_back([op for op in ops if frame_of(op) is self._frame])

    def _ends_of(self, step: Any) -> tuple[list[Any], Any]:
        """The ops with which a step begins, and the one with which it ends."""
        if isinstance(step, Bucket):
            with _building(self._graph, step.members[0].op._control_flow_context):
                step = step.build_collector()
        if isinstance(step, tf.Operation):
            return [step], step
        return [tensor.op for tensor in step.loop_enters], step.loop_exits[0].op

    def _hold_back(self, ops: list[Any]) -> None:
        for op in ops if self.last is not None else []:
            op._add_control_input(self.last)

    def _gate_after(self, step: Any, end: Any) -> Any:
        with _building(self._graph, self._frame):
            # In a branch that is not taken the step is dead, and so is all after it but a trigger.
            with tf.control_dependencies([end]):
                trigger = tf.raw_ops.ControlTrigger()
            # The optimizer drops edges that a path implies, even those that would have carried
            # deadness. It follows no path through a Merge.
            with tf.control_dependencies([trigger]):
                done = self.dones[step] = tf.raw_ops.Merge(inputs=[tf.constant(True)]).output
            joined = done if self.last is None else tf.logical_and(done, self.last.inputs[0])
            # Were it stateless, the optimizer would turn its data into control dependencies.
            gate = tf.raw_ops.Assert(condition=joined, data=[joined])
        self.gates.add(gate)
        return gate


@contextmanager
def _building(graph: Any, context: Any) -> Iterator[None]:
    """New ops go into this cond or loop of the graph, even if that has been finalized."""
    was_finalized = graph.finalized
    graph._unsafe_unfinalize()
    with graph.as_default(), graph.control_dependencies(None), graph.name_scope("plait_order/"):
        graph._set_control_flow_context(context)
        yield
    if was_finalized:
        graph.finalize()


def _communicates(op: Any) -> bool:
    if op.type not in _function_attributes:
        _function_attributes[op.type] = [a.name for a in op.op_def.attr if "func" in a.type]
    functions = tf.nest.flatten([op.get_attr(name) for name in _function_attributes[op.type]])
    return is_node(op) or not _communicating.isdisjoint([op.type, *(f.name for f in functions)])
