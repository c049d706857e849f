"""What a rank checks of the order in graphs. The sums are alike, so a wrong order mixes them."""

import contextlib
import time

import numpy as np
import tensorflow as tf
from numpy.testing import assert_equal

from plait import hccl_ops

v1 = tf.compat.v1


def total(tensor):
    return hccl_ops.allreduce(tensor, "sum", fusion=0)


def late(value, is_late):
    def wait(_, value, is_late):
        time.sleep(0.05 * is_late)
        return np.float32(value)

    # With constant inputs alone, it would be folded away before the graph runs.
    inputs = [tf.random.uniform([]), value, is_late]
    return tf.reshape(tf.numpy_function(wait, inputs, tf.float32, stateful=False), [])


def in_cond(value, truth):
    return tf.cond(truth, lambda: total(value), lambda: total(-value))


def in_else(value, truth):
    return tf.cond(~truth, lambda: hccl_ops.receive([], tf.float32, 0, 0), lambda: total(value))


def in_loop(value, truth):
    def body(step, _):
        return step + 1, in_cond(value, truth)

    return tf.while_loop(lambda step, _: step < 2, body, [0, 0.0])[1]


def in_predicate(value, truth):
    return tf.while_loop(lambda x: x < total(value), lambda x: [x + 2], [0.0])[0]


def in_inner_loop(value, truth):
    def body(step, _):
        return step + 1, in_loop(value, truth)

    return tf.while_loop(lambda step, _: step < 2, body, [0, 0.0])[1]


def in_function(value, truth):
    """TensorFlow orders a call that has a variable only against that variable's other users."""
    handle = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[])

    @tf.function(autograph=False)
    def function():
        tf.raw_ops.AssignVariableOp(resource=handle, value=value)
        return total(value)

    return function()


SCOPES = in_cond, in_else, in_loop, in_predicate, in_inner_loop, in_function


def around(scope, rank, truth):
    """Each rank is ready for the outer sums when the other is ready for the inner one."""
    first = total(late(1, rank == 0))
    inner = scope(late(2, rank == 1), truth)
    return [first, inner, total(3.0)]


def iterations(rank):
    """No pass of the loop needs the last one's sum, and the ranks are late in turns."""

    def body(step, sums):
        value = late(tf.cast(step, tf.float32), tf.equal(step % 2, rank))
        return step + 1, sums.write(step, total(value))

    _, sums = tf.while_loop(lambda step, _: step < 3, body, [0, tf.TensorArray(tf.float32, 3)])
    return sums.stack()


def slopes(rank, truth):
    """The gradient of each scope holds sums too."""
    value = late(1, rank == 0)
    inner = [tf.gradients(scope(value, truth), value)[0] for scope in (in_cond, in_loop)]
    return [*inner, total(3.0)]


def everything(rank, truth):
    scopes = [around(scope, rank, truth) for scope in SCOPES]
    return [scopes, iterations(rank), slopes(rank, truth)]


EXPECTED = [[[2, 4, 6]] * len(SCOPES), [0, 2, 4], [2, 2, 6]]


@contextlib.contextmanager
def old_control_flow():
    v1.disable_control_flow_v2()
    yield
    v1.enable_control_flow_v2()


def new_session(threads):
    config = v1.ConfigProto(inter_op_parallelism_threads=threads, use_per_session_threads=True)
    return v1.Session(config=config)


def in_a_traced_function(rank):
    traced = tf.function(lambda truth: everything(rank, truth), autograph=False)
    assert_equal(tf.nest.map_structure(np.array, traced(tf.constant(True))), EXPECTED)


def in_sessions(rank):
    for control_flow in contextlib.nullcontext, old_control_flow:
        with tf.Graph().as_default() as graph, control_flow():
            truth, unfed = v1.placeholder(bool, []), v1.placeholder(tf.float32, [])
            for scope in SCOPES:
                scope(unfed, truth)
            results = everything(rank, truth)
            graph.finalize()
            for threads in 1, 8:
                with new_session(threads) as session:
                    assert_equal(session.run(results, {truth: True}), EXPECTED)
                    assert session.make_callable(results[0][0][1], [truth])(False) == -4


def in_a_graph_that_grows(rank):
    with tf.Graph().as_default(), new_session(8) as session:
        first = total(late(1, rank == 0))
        assert session.run(first) == 2
        second = total(late(2, rank == 1))
        assert session.run([second, first]) == [4, 2]


def sends_overtake_receives(rank):
    with tf.Graph().as_default(), new_session(1) as session:
        received = [hccl_ops.receive([], tf.float32, 0, 1 - rank) for _ in range(2)]
        sends = [hccl_ops.send(late(value, value == 1), 0, 1 - rank) for value in (1, 2)]
        assert session.run([received, sends])[0] == [1, 2]


CHECKS = in_a_traced_function, in_sessions, in_a_graph_that_grows, sends_overtake_receives
