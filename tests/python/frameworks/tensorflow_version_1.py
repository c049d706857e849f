"""A rank written for TensorFlow 1 and `npu_bridge`. It changes its whole process, so runs alone."""

import numpy as np
import pytest
import tensorflow as tf
from hccl.manage.api import create_group, get_rank_id, get_rank_size
from npu_bridge import npu_init
from npu_bridge.hccl import hccl_ops


def imports_that_leave_version_2_alone():
    assert tf.executing_eagerly()
    assert not hasattr(tf, "Session")
    with pytest.raises(ValueError, match="cannot run eagerly"):
        npu_init.npu_ops.initialize_system()


def training(session, util):
    """The ranks pull a weight towards 2 and 4, so each step halves its distance from 3."""
    weight = tf.get_variable("weight", initializer=0.0)
    target = tf.placeholder(tf.float32, [])
    optimizer = npu_init.NPUDistributedOptimizer(tf.train.GradientDescentOptimizer(0.25))
    step = optimizer.minimize(tf.square(weight - target))
    session.run(tf.global_variables_initializer())
    loop = util.set_iteration_per_loop(session, step, 1)
    for expected in 1.5, 2.25:
        session.run(loop, {target: 2 + 2 * get_rank_id()})
        assert session.run(weight) == expected
    (slope,) = tf.gradients(hccl_ops.allreduce(3 * weight, "sum"), weight)
    assert session.run(slope) == 6
    for op, count, cause in (step, 10, "set it to 1"), (step, 0, "from 1"), (target, 1, "train_op"):
        with pytest.raises(ValueError, match=cause):
            util.set_iteration_per_loop(session, op, count)


def session_of_version_1():
    from npu_bridge.estimator import npu_ops
    from npu_bridge.estimator.npu import util

    from plait._runtime import world

    config = tf.ConfigProto()
    config.graph_options.rewrite_options.custom_optimizers.add().name = "NpuOptimizer"
    start, stop = npu_ops.initialize_system(), npu_ops.shutdown_system("stop")
    assert stop.name == "stop"
    with tf.Session(config=config) as session:
        assert not world._groups
        session.run(start)
        assert list(world._groups) == [world.WORLD]
        # In version 2, the second argument is the share to drop.
        assert session.run(tf.nn.dropout([5.0], 1.0)) == [5]
        total = hccl_ops.allreduce(np.float32([1, get_rank_id()]), "sum")
        assert session.run(total).tolist() == [2, 1]
        training(session, util)
        create_group("pair", 2, [0, 1])
        assert get_rank_size("pair") == 2
        session.run(stop)
        assert not world._groups


imports_that_leave_version_2_alone()
session_of_version_1()
print("The rank has finished")
