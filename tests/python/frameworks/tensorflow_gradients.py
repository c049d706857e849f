"""What a rank checks of gradients. The reference is TensorFlow's own, for both ranks at once."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_equal

from plait import hccl_ops

v1 = tf.compat.v1
DATA = np.float32([[[1, 2, 3], [4, 5, 6]], [[2, 1, 0], [3, 1, 2]]])
COUNTS = [[1, 3], [2, 0]]


def on_ranks(x, rank):
    # Rank 0 sends its element 2 twice, and both leave gaps on either side.
    sent = [([2, 2], [1, 2]), ([1, 0], [3, 9])][rank]
    received = [([2, 1], [2, 0]), ([2, 0], [1, 0])][rank]
    others = [x > 1, tf.cast(x, tf.int32)]
    return [
        hccl_ops.allreduce(x, "sum"),
        hccl_ops.allgather([x, *others], 2)[0],
        hccl_ops.allgather(x[0, 1], 2),
        hccl_ops.reduce_scatter(x, "sum", 2),
        tf.gather(hccl_ops.broadcast([*others, x, -x], 1)[2], [1]),
        hccl_ops.reduce(x, "sum", 0),
        hccl_ops.alltoallv(x, *sent, *received),
        hccl_ops.alltoallvc(x, COUNTS, rank),
        hccl_ops.alltoallvc(x, np.ravel(COUNTS), rank, fusion=2),
    ]


def in_one_process(both):
    """For each operator, the results of both ranks."""
    total, (first, second) = both[0] + both[1], tf.unstack(tf.reshape(both, [2, -1]))
    exchanged = [tf.stack([first[0], second[0], second[1]]), first[1:4]]
    return [
        [total] * 2,
        [tf.reshape(both, [4, 3])] * 2,
        [both[:, 0, 1]] * 2,
        [total[:1], total[1:]],
        [both[1, 1:]] * 2,
        [total, both[1]],
        [tf.stack([second[3], 0, first[1], first[2]]), tf.stack([0, first[2], first[3]])],
        exchanged,
        exchanged,
    ]


def loss(result, rank):
    """It differs between ranks and between elements."""
    flat = tf.reshape(result, [-1])
    return tf.reduce_sum(flat * flat * tf.cast(tf.range(tf.size(flat)) + 1 + 3 * rank, tf.float32))


def slopes(losses_of, x):
    """The gradient of each loss, and one of second order."""
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(x)
            losses = losses_of(x)
        firsts = [tape.gradient(one, x) for one in losses]
        steepness = tf.reduce_sum(tf.square(firsts))
    return [*firsts, outer.gradient(steepness, x)]


def every_gradient(rank):
    def losses(x):
        return [loss(result, rank) for result in on_ranks(x, rank)]

    def job_losses(both):
        return [loss(first, 0) + loss(second, 1) for first, second in in_one_process(both)]

    mine = tf.constant(DATA[rank])
    expected = np.array(slopes(job_losses, tf.constant(DATA)))[:, rank]
    assert_equal(np.array(slopes(losses, mine)), expected)

    traced = tf.function(losses, input_signature=[tf.TensorSpec(None)], autograph=False)
    with tf.GradientTape() as tape:
        tape.watch(mine)
        total = tf.add_n(traced(mine))
    assert_equal(tape.gradient(total, mine).numpy(), expected[:-1].sum(0))

    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [2, 3])
        gradients = [tf.gradients(one, x)[0] for one in losses(x)]
        assert [gradient.shape for gradient in gradients] == [x.shape] * len(gradients)
        assert_equal(np.array(session.run(gradients, {x: DATA[rank]})), expected[:-1])


def a_scalars_gradient_is_a_scalar(rank):
    x = tf.Variable(1.0)
    with tf.GradientTape() as tape:
        gathered = hccl_ops.allgather(x, 2) * [3.0, 5.0]
    assert tape.gradient(gathered, x).numpy().tolist() == [6, 10][rank]


def other_reductions(rank):
    def slope(function):
        x = tf.constant([rank + 1.0, 1.0])
        with tf.GradientTape() as tape:
            tape.watch(x)
            result = function(x)
        return tape.gradient(result, x).numpy().tolist()

    def largest(x):
        return x + hccl_ops.allreduce(x, "max")

    for function in (
        largest,
        lambda x: hccl_ops.reduce(x, "min", 0),
        lambda x: hccl_ops.reduce_scatter(x, "prod", 2),
    ):
        with pytest.raises(ValueError, match="only for a sum"):
            slope(function)
    with pytest.raises(tf.errors.InvalidArgumentError, match="only for a sum"):
        slope(tf.function(largest, autograph=False))
    assert slope(lambda x: x * hccl_ops.allreduce(tf.stop_gradient(x), "max")) == [2, 1]
    with_a_metric = tf.function(lambda x: (3 * x, largest(x)), autograph=False)
    assert slope(lambda x: with_a_metric(x)[0]) == [3, 3]


def broadcast_initialises_variables(rank):
    def new_variables(kind, **options):
        types = tf.float32, tf.float64, tf.int64, tf.bool
        return [kind(tf.cast(rank, dtype), **options) for dtype in types]

    def assign(variables):
        pairs = zip(variables, hccl_ops.broadcast(variables, 1), strict=True)
        return [variable.assign(value) for variable, value in pairs]

    for function in assign, tf.function(assign, autograph=False):
        variables = new_variables(tf.Variable)
        with tf.GradientTape():
            function(variables)
        assert [variable.numpy() for variable in variables] == [1] * 4
    for use_resource in True, False:
        with tf.Graph().as_default(), v1.Session() as session:
            variables = new_variables(v1.Variable, use_resource=use_resource)
            from_the_start = v1.Variable(hccl_ops.broadcast(rank + 1.0, 1))
            session.run(v1.global_variables_initializer())
            session.run(assign(variables))
            assert session.run([*variables, from_the_start]) == [1, 1, 1, 1, 2]


CHECKS = (
    every_gradient,
    a_scalars_gradient_is_a_scalar,
    other_reductions,
    broadcast_initialises_variables,
)
