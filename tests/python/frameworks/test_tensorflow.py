import os
import runpy
import time
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

from plait import hccl_ops
from plait.hccl.manage.api import get_rank_id
from plait.hccl.split.api import set_split_strategy_by_idx

DATA = np.arange(16, dtype=np.float32).reshape(2, 4, 2)


def every_operator(tf, rank, mine):
    other = 1 - rank
    sends = [hccl_ops.send(mine + tag, tag, other) for tag in (1, 2)]
    counts = tf.constant([[1, 3], [2, 0]], tf.int64)
    with tf.control_dependencies([send for send in sends if send is not None]):
        return [
            hccl_ops.receive([4, 2], tf.float32, 2, other),
            hccl_ops.receive([4, 2], tf.float32, 1, other),
            hccl_ops.allreduce(mine, "sum"),
            tf.cast(hccl_ops.allreduce(tf.cast(mine, tf.bfloat16), "max"), tf.float32),
            hccl_ops.allgather(mine, 2),
            hccl_ops.broadcast([mine, mine > 9], 1)[1],
            hccl_ops.reduce(mine, "min", 1),
            hccl_ops.reduce_scatter(mine, "sum", 2),
            hccl_ops.all_to_all_v(mine, [1, 1], [0, 4], [1, 1], [0, 1]),
            hccl_ops.all_to_all_v_c(mine, counts, rank),
        ]


def check_operators(results, rank):
    expected = [
        DATA[1 - rank] + 2,
        DATA[1 - rank] + 1,
        DATA.sum(0),
        DATA[1],
        DATA.reshape(8, 2),
        DATA[1] > 9,
        DATA[0],
        DATA.sum(0)[2 * rank :][:2],
        [4 * rank, 8 + 4 * rank],
        [[0, 8, 9], [1, 2, 3]][rank],
    ]
    assert_equal([np.asarray(result) for result in results], list(map(np.array, expected)))


def racing_sums(tf, rank):
    """Independent collectives of one shape, whose inputs get ready in opposite orders."""

    def late(value):
        def wait(_):
            time.sleep(0.1 * (value if rank else 2 - value))
            return np.float32(value)

        # With a constant input, it would be folded away before the graph runs.
        return tf.numpy_function(wait, [tf.random.uniform([])], tf.float32, stateful=False)

    return [hccl_ops.allreduce(late(value), "sum", fusion=0) for value in range(3)]


def eager_and_traced(tf, rank):
    mine = tf.constant(DATA[rank])
    check_operators(every_operator(tf, rank, mine), rank)
    traced = tf.function(lambda tensor: every_operator(tf, rank, tensor))
    check_operators(traced(mine), rank)
    assert traced.get_concrete_function(mine).output_shapes[4] == (8, 2)
    check_operators(traced.get_concrete_function(tf.TensorSpec(None))(mine), rank)
    assert_equal(np.array(tf.function(lambda: racing_sums(tf, rank))()), [0, 2, 4])
    with pytest.raises(ValueError, match="item 1 of the list for allreduce is None"):
        hccl_ops.allreduce([mine, None], "sum")


def sessions(tf, rank):
    v1 = tf.compat.v1
    with tf.Graph().as_default():
        mine = v1.placeholder(tf.float32, [None, 2])
        first = racing_sums(tf, rank)
        results = every_operator(tf, rank, mine)
        second = racing_sums(tf, rank)
        for threads in 1, 8:
            config = v1.ConfigProto(inter_op_parallelism_threads=threads, use_per_session_threads=1)
            with v1.Session(config=config) as session:
                # The operators between these need a placeholder, and must stay out of the run.
                assert session.run([first[1:], second[0]]) == [[2, 4], 0]
                check_operators(session.run(results, {mine: DATA[rank]}), rank)


def session_optimizers(tf, rank):
    from plait.tensorflow import NPUDistributedOptimizer, npu_distributed_optimizer_wrapper

    def train(wrap, batch):
        with tf.Graph().as_default():
            table, bias, _unused = tf.Variable(tf.ones([3, 2])), tf.Variable(0.5), tf.Variable(1.0)
            loss = tf.reduce_mean(tf.square(batch * tf.gather(table, [1]) + bias - 3))
            step = wrap(tf.compat.v1.train.MomentumOptimizer(0.001, 0.9)).minimize(loss)
            hooks = [tf.compat.v1.train.NanTensorHook(loss)]
            with tf.compat.v1.train.MonitoredSession(hooks=hooks) as session:
                for _ in range(5):
                    session.run(step)
                return np.append(*session.run([table, bias]))

    set_split_strategy_by_idx([0, 1])
    alone = train(lambda optimizer: optimizer, DATA.reshape(8, 2))
    for wrap in NPUDistributedOptimizer, npu_distributed_optimizer_wrapper:
        assert_allclose(train(wrap, DATA[rank]), alone, atol=1e-6)
    with pytest.raises(ValueError, match="Keras"):
        NPUDistributedOptimizer(tf.keras.optimizers.SGD())


def loss_scaling(tf, rank):
    """The first step overflows on one rank. Both must skip it."""
    from plait.tensorflow import npu_distributed_optimizer_wrapper

    weight = tf.keras.Variable(0.0)
    inner = npu_distributed_optimizer_wrapper(tf.keras.optimizers.SGD(1.0))
    optimizer = tf.keras.optimizers.LossScaleOptimizer(inner, initial_scale=2.0)
    for gradient in [np.inf, 100.0][rank], [2.0, 4.0][rank]:
        optimizer.apply([tf.constant(gradient)], [weight])
    assert weight.numpy() == -3


def without_a_launcher(tf, rank):
    from plait.tensorflow import npu_distributed_optimizer_wrapper

    weight = tf.keras.Variable(0.0)
    with mock.patch.dict(os.environ, RANK_ID=""):
        optimizer = npu_distributed_optimizer_wrapper(tf.keras.optimizers.SGD(1.0))
        optimizer.apply([tf.constant(rank + 1.0)], [weight])
    assert weight.numpy() == -rank - 1


def test_operators_and_training(run_ranks, examples, capfd, calls_in):
    """All in one job, because importing TensorFlow takes longer than the checks."""

    def check_all():
        import tensorflow as tf
        import tensorflow_fusion
        import tensorflow_gradients
        import tensorflow_order

        rank, calls = get_rank_id(), {}
        optimizers = session_optimizers, loss_scaling, without_a_launcher
        for check in eager_and_traced, sessions, *optimizers:
            check(tf, rank)
        for check in *tensorflow_gradients.CHECKS, *tensorflow_order.CHECKS:
            check(rank)
        for check in tensorflow_fusion.CHECKS:
            calls |= check(rank)
        runpy.run_path(str(examples / "train_tensorflow.py"), run_name="__main__")
        return calls

    expected = run_ranks(check_all, 2)[0]
    output, log = capfd.readouterr()
    assert output.count("has the weights of one process") == 2
    assert {row: calls_in(log).get(row) for row in expected} == expected
