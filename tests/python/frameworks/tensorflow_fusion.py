"""What a rank checks of fusion in graphs. Each case has a group, whose calls the report counts."""

import numpy as np
import tensorflow as tf
from numpy.testing import assert_equal

from plait import hccl_ops
from plait.hccl.manage.api import create_group
from plait.hccl.split.api import set_split_strategy_by_idx, set_split_strategy_by_size

v1 = tf.compat.v1


def by_index(group, rank, x):
    set_split_strategy_by_idx([1, 4, 5], group)
    means = [hccl_ops.allreduce(x + k, "sum", group=group) / 2 for k in range(6)]
    return means, np.arange(6) + 1.5


def by_size(group, rank, x):
    set_split_strategy_by_size([50, 50], group)
    sums = [hccl_ops.allreduce(tf.fill([n], x), "sum", group=group) for n in (4, 1, 1, 1, 1)]
    return tf.concat(sums, 0), [3] * 8


def by_id(group, rank, x):
    sums = [hccl_ops.allreduce(x + k, "sum", 2, k % 2, group) for k in range(6)]
    return sums, 2 * np.arange(6) + 3


def apart(group, rank, x):
    """No two have the same reduction, type and fusion."""
    results = [hccl_ops.allreduce(x, how, 2, 0, group) for how in ("sum", "max")]
    results += [hccl_ops.allreduce(x, "sum", 0, 0, group) for _ in range(2)]
    return [*results, hccl_ops.allreduce(tf.cast(x, tf.int32), "max", 2, 0, group)], [3, 2, 3, 3, 2]


def others(group, rank, x):
    results, expected, counts = [], [], np.array([[[1, 2], [0, 3]], [[2, 0], [1, 1]]])
    for k in range(2):
        mine, fused = x * [1, 2, 3, 4] + k, {"fusion": 2, "fusion_id": 7, "group": group}
        both = np.outer([1, 2], [1, 2, 3, 4]) + k
        blocks = [np.split(both[r], counts[k, r].cumsum())[rank] for r in range(2)]
        results += [
            hccl_ops.broadcast([mine], 1, group=group)[0],
            hccl_ops.reduce(mine, "sum", 0, **fused),
            hccl_ops.allgather(mine, 2, **fused),
            hccl_ops.reduce_scatter(mine, "sum", 2, **fused),
            hccl_ops.alltoallvc(mine, counts[k], rank, **fused),
        ]
        total = both.sum(0)
        expected += [both[1], [total, both[1]][rank], both.ravel(), total[2 * rank :][:2]]
        expected += [np.concatenate(blocks)]
    return results, expected


def dependent(group, rank, x):
    """The third needs the first, so it starts the next bucket."""
    first, second = (hccl_ops.allreduce(x + k, "sum", 2, 0, group) for k in range(2))
    third, fourth = (hccl_ops.allreduce(y, "sum", 2, 0, group) for y in (first, x))
    return [first, second, third, fourth], [3, 5, 6, 3]


def lopsided(group, rank, x):
    """Only on rank 1 does the second need the first, and that by way of rank 0."""
    first = hccl_ops.allreduce(x, "sum", 2, 0, group)
    if rank == 0:
        sent = hccl_ops.send(first, 0, 1, group)
    else:
        x = hccl_ops.receive([], tf.float32, 0, 0, group)
    second, third = (hccl_ops.allreduce(x + k, "sum", 2, 0, group) for k in range(2))
    with tf.control_dependencies([sent] if rank == 0 else []):
        return [tf.identity(first), second, third], [3, 4, 6]


def looped(group, rank, x):
    def body(step, *values):
        return step + 1, *(hccl_ops.allreduce(value, "sum", 2, 0, group) for value in values)

    return tf.while_loop(lambda step, *_: step < 3, body, (0, x, x + 1))[1:], [12, 20]


#: The calls of one run.
CASES = {
    by_index: {"allreduce": 3},
    by_size: {"allreduce": 2},
    by_id: {"allreduce": 2},
    apart: {"allreduce": 5},
    others: dict.fromkeys(["broadcast", "reduce", "allgather", "reduce_scatter", "alltoallvc"], 1),
    dependent: {"allreduce": 2},
    lopsided: {"allreduce": 2},
    looped: {"allreduce": 3},
}


def as_function(case, group, rank):
    expected = []

    @tf.function(autograph=False)
    def function(x):
        results, expected[:] = case(group, rank, x)
        return results

    return tf.nest.map_structure(np.array, function(tf.constant(rank + 1.0))), expected


def in_session(case, group, rank):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [])
        results, expected = case(group, rank, x)
        return session.run(results, {x: rank + 1}), expected


def in_old_session(case, group, rank):
    v1.disable_control_flow_v2()
    outcome = in_session(case, group, rank)
    v1.enable_control_flow_v2()
    return outcome


def each_case(rank):
    calls, modes = {}, (as_function, in_session, in_old_session)
    for case, of_one_run in CASES.items():
        create_group(group := case.__name__, 2, [0, 1])
        for mode in modes:
            results, expected = mode(case, group, rank)
            assert_equal(list(results), list(expected), f"{group} {mode.__name__}")
        calls |= {(group, op): len(modes) * count for op, count in of_one_run.items()}
    return calls


def variables_and_printing(rank):
    """tf.function orders the assignments and the print, but no input waits for them."""
    create_group("variables", 2, [0, 1])
    variables = [tf.Variable(10.0 * rank + k) for k in range(3)]

    @tf.function(autograph=False)
    def synchronise():
        for variable in variables:
            variable.assign(hccl_ops.broadcast(variable, 1, group="variables"))
            if rank == 0:
                tf.print(variable)
        # This one reads what the first has written.
        return hccl_ops.broadcast(variables[0] + rank, 1, group="variables")

    assert (synchronise(), variables) == (11, [10, 11, 12])
    return {("variables", "broadcast"): 2}


def some_fetches(rank):
    create_group("fetches", 2, [0, 1])
    with tf.Graph().as_default(), v1.Session() as session:
        inputs = [v1.placeholder(tf.float32, [2]) for _ in range(4)]
        sums = [hccl_ops.allreduce(x, "sum", 2, 0, "fetches") for x in inputs]

        def check(*places):
            results = session.run([sums[k] for k in places], {inputs[k]: [k, 1] for k in places})
            assert_equal(results, [[2 * k, 2] for k in places])

        for places in [0, 1, 2, 3], [1, 3], [2], [], [3, 0]:
            check(*places)
        # The ranks may even divide the same operators between runs differently.
        for places in ([[0, 1, 2]], [[0, 1], [2]])[rank]:
            check(*places)
    return {("fetches", "allreduce"): 4 + 2}


#: Each returns the calls that the report must show.
CHECKS = each_case, variables_and_printing, some_fetches
