"""hccl.manage.api and plait.communication."""

import numpy as np
import pytest

from plait import communication as ms
from plait import hccl_ops
from plait.communication import comm_func
from plait.hccl.manage import api as hccl
from plait.hccl.split import api as split

# Ranks 0 to 2 share a server, and so do 3 and 4.
UNEVEN = {"product": "atlas-800t-a2", "servers": [3, 2]}
WORLD = "hccl_world_group"


def places_by_hccl():
    def place(*group):
        queries = hccl.get_rank_id, hccl.get_rank_size
        return [q(*group) for q in (*queries, hccl.get_local_rank_id, hccl.get_local_rank_size)]

    rank = hccl.get_rank_id()
    if rank not in (0, 2, 4):
        return place(), None
    hccl.create_group("even", 3, [4, 0, 2])
    assert [hccl.get_world_rank_from_group_rank("even", r) for r in range(3)] == [0, 2, 4]
    assert hccl.get_group_rank_from_world_rank(4, "even") == 2
    assert hccl_ops.allgather(np.array([rank]), 3, "even").tolist() == [0, 2, 4]
    result = place(), place("even")
    hccl.destroy_group("even")
    if rank != 2:
        hccl.create_group("even", 2, [0, 4])
        assert hccl_ops.allreduce(np.int32(rank), "sum", group="even") == 4
    return result


def places_by_mindspore():
    def place(*group):
        queries = ms.get_rank, ms.get_group_size, ms.get_local_rank, ms.get_local_rank_size
        return [query(*group) for query in queries]

    ms.init()
    assert (ms.GlobalComm.BACKEND, ms.GlobalComm.WORLD_COMM_GROUP) == ("hccl", WORLD)
    ms.create_group("even", [4, 0, 2])
    result = place(), None
    if ms.get_rank() % 2 == 0:
        assert ms.get_process_group_ranks("even") == [0, 2, 4]
        assert ms.get_world_rank_from_group_rank("even", 1) == 2
        assert ms.get_group_rank_from_world_rank(4, "even") == 2
        result = place(), place("even")
        ms.GlobalComm.WORLD_COMM_GROUP = "even"
        assert place() == place("even")
    ms.destroy_group("even")
    ms.release()
    return result


@pytest.mark.parametrize("places", [places_by_hccl, places_by_mindspore])
def test_groups_that_span_servers(run_ranks, places):
    assert run_ranks(places, 5, topology=UNEVEN) == [
        ([0, 5, 0, 3], [0, 3, 0, 2]),
        ([1, 5, 1, 3], None),
        ([2, 5, 2, 3], [1, 3, 1, 2]),
        ([3, 5, 0, 2], None),
        ([4, 5, 1, 2], [2, 3, 0, 1]),
    ]


HCCL_MISUSES = [
    "hccl.create_group('', 1, [0])",
    "hccl.create_group('g' * 128, 1, [0])",
    "hccl.create_group(7, 1, [0])",
    "hccl.create_group(WORLD, 1, [0])",
    "hccl.create_group('first', 1, [0])",
    "hccl.create_group('g', 2, [0])",
    "hccl.create_group('g', 0, [])",
    "hccl.create_group('g', '1', [0])",
    "hccl.create_group('g', 32769, list(range(32769)))",
    "hccl.create_group('g', 1, (0,))",
    "hccl.create_group('g', 1, [0.0])",
    "hccl.create_group('g', 2, [0, -1])",
    "hccl.create_group('g', 2, [0, 0])",
    "hccl.create_group('g', 2, [0, 9])",
    "hccl.create_group('g', 1, [1])",
    "hccl.destroy_group(WORLD)",
    "hccl.destroy_group('unknown')",
    "hccl.get_rank_size('unknown')",
    "hccl.get_rank_id(None)",
    "hccl.get_local_rank_id('')",
    "hccl.get_local_rank_size([])",
    "hccl.get_world_rank_from_group_rank('first', 1)",
    "hccl.get_world_rank_from_group_rank('first', -1)",
    "hccl.get_group_rank_from_world_rank(1, 'first')",
    "hccl.get_group_rank_from_world_rank('0', 'first')",
    "split.set_split_strategy_by_idx([])",
    "split.set_split_strategy_by_idx((1, 2))",
    "split.set_split_strategy_by_idx([2, 2])",
    "split.set_split_strategy_by_idx([-1])",
    "split.set_split_strategy_by_idx([1.5])",
    "split.set_split_strategy_by_idx([2**32])",
    "split.set_split_strategy_by_idx(list(range(9)))",
    "split.set_split_strategy_by_idx([1], 'unknown')",
    "split.set_split_strategy_by_size([50, 49])",
    "split.set_split_strategy_by_size([110, -10])",
    "split.set_split_strategy_by_size(['100'])",
    "split.set_split_strategy_by_size([float('nan')])",
    "split.set_split_strategy_by_size([10] * 10)",
    "hccl_ops.allreduce(np.ones(2, 'f4'), 'mean')",
    "hccl_ops.allreduce(np.ones(2, 'f4'), 'sum', fusion=3)",
    "hccl_ops.allreduce(np.ones(2, 'f4'), 'sum', fusion=2, fusion_id='a')",
    "hccl_ops.allreduce(np.ones(2, bool), 'sum')",
    "hccl_ops.allreduce(np.ones(2, 'f8'), 'sum')",
    "hccl_ops.allgather(np.ones(2), 3)",
    "hccl_ops.allgather(np.array([None]), 2)",
    "hccl_ops.broadcast(np.ones(2), 2)",
    "hccl_ops.reduce_scatter(np.ones(3, 'f4'), 'sum', 2)",
    "hccl_ops.send(np.ones(2), 0, 0)",
    "hccl_ops.send(np.ones(2), 'tag', 1)",
    "hccl_ops.receive([-1], np.float32, 0, 1)",
    "hccl_ops.receive([None], np.float32, 0, 1)",
    "hccl_ops.alltoallv(np.ones(2), [1, 2], [0, 1], [1, 1], [0, 1])",
    "hccl_ops.alltoallv(np.ones(2), [1], [0], [1], [0])",
    "hccl_ops.alltoallvc(np.ones(2), [[1, 1], [1, 1]], rank=1)",
]
MINDSPORE_MISUSES = {
    "ms.init(1)": TypeError,
    "ms.get_rank(0)": TypeError,
    "ms.get_group_size(None)": TypeError,
    "ms.get_local_rank(0)": TypeError,
    "ms.get_local_rank_size(0)": TypeError,
    "ms.create_group(0, [0])": TypeError,
    "ms.create_group('g', (0, 1))": TypeError,
    "ms.destroy_group(0)": TypeError,
    "ms.get_world_rank_from_group_rank('mine', '0')": TypeError,
    "ms.get_group_rank_from_world_rank(0, 0)": TypeError,
    "comm_func.all_reduce([1.0])": TypeError,
    "comm_func.all_to_all_v_c(np.ones(2), np.ones(2), (1, 1, 1, 1))": TypeError,
    "comm_func.all_to_all_v_c(np.ones(2), np.ones(2), [1, 1])": TypeError,
    "comm_func.all_to_all_v_c(np.ones(2), np.ones(2), [1] * 4, async_op=1)": TypeError,
    "comm_func.all_to_all_v_c(np.ones((2, 3)), np.ones((2, 4)), [1] * 4)": ValueError,
    "comm_func.P2POp(0, np.ones(2), 1)": TypeError,
    "comm_func.P2POp('isend', (2,), 1)": TypeError,
    "comm_func.P2POp('send', np.ones(2), 1)": ValueError,
    "comm_func.batch_isend_irecv([])": TypeError,
    "ms.create_group('g', [])": ValueError,
    "ms.create_group('g', [0, 0])": ValueError,
    "ms.create_group('mine', [0, 1])": ValueError,
    "ms.destroy_group(WORLD)": ValueError,
    "ms.get_world_rank_from_group_rank(WORLD, 0)": ValueError,
    "ms.get_group_rank_from_world_rank(0, WORLD)": ValueError,
    "ms.init('nccl')": RuntimeError,
    "ms.init('unknown')": RuntimeError,
    "ms.get_rank('unknown')": RuntimeError,
    "ms.get_world_rank_from_group_rank('mine', 5)": RuntimeError,
}
MESSAGES = {
    "hccl_ops.alltoallv(np.ones(4), [2, 2], [0, 2], [2, 2], [1, 0])": "ranks 1 and 0 overlap",
    "hccl_ops.allreduce([np.ones(2, 'f4'), None], 'sum')": "item 1 of the list for allreduce",
    "hccl_ops.broadcast((None, np.ones(2)), 0)": "item 0 of the list for broadcast is None",
    "hccl_ops.send(None, 0, 1)": "send needs a tensor, not None",
    "hccl.create_group('g', 1, [np.int64(0)])": "of type numpy.int64",
    "hccl.create_group('g', np.int32(1), [0])": "of type numpy.int32",
    "hccl.create_group('g', 1, np.arange(1))": "of type numpy.ndarray",
    "hccl.get_world_rank_from_group_rank('first', np.int64(0))": "of type numpy.int64",
    "split.set_split_strategy_by_idx([np.int64(1)])": "of type numpy.int64",
    "split.set_split_strategy_by_size([np.float32(100)])": "of type numpy.float32",
    "hccl_ops.allgather(np.ones(2), np.float32(2))": "of type numpy.float32",
    "hccl_ops.send(np.ones(2), 0, 1.0)": "1.0 of type float",
}
MISUSES = dict.fromkeys([*HCCL_MISUSES, *MESSAGES], ValueError) | MINDSPORE_MISUSES


def try_misuses(names):
    ms.init()
    raised = {}
    if ms.get_rank() == 0:
        hccl.create_group("first", 1, [0])
        ms.create_group("mine", [0])
        with pytest.warns(UserWarning, match="exists already"):
            ms.create_group("mine", [0])
        for misuse in MISUSES:
            try:
                eval(misuse, names)
            except Exception as error:
                raised[misuse] = error
    assert hccl_ops.allreduce(np.int32(1), "sum") == 2, "the job goes on"
    return raised


@pytest.fixture(scope="module")
def raised(run_ranks):
    names = {"hccl": hccl, "split": split, "hccl_ops": hccl_ops, "ms": ms, "np": np, "WORLD": WORLD}
    return run_ranks(try_misuses, 2, {**names, "comm_func": comm_func})[0]


def test_each_misuse_raises_the_documented_exception(raised):
    wrong = {m: raised.get(m) for m, kind in MISUSES.items() if not isinstance(raised.get(m), kind)}
    assert wrong == {}


@pytest.mark.parametrize("misuse", MESSAGES)
def test_the_message_says_what_is_wrong(raised, misuse):
    assert MESSAGES[misuse] in str(raised[misuse])


@pytest.mark.parametrize("variables", [{}, {"RANK_ID": "0"}, {"RANK_TABLE_FILE": "table.json"}])
def test_without_a_launcher_nothing_starts(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(ValueError, match="plait run"):
        hccl.get_rank_id()
    with pytest.raises(RuntimeError, match="is not set"):
        ms.init()
    with pytest.raises(RuntimeError, match="init"):
        ms.get_rank()


def test_the_910_takes_only_its_shapes_of_group(run_ranks):
    def refused(members):
        try:
            hccl.create_group(str(members), len(members), members)
        except ValueError as error:
            return "910" in str(error)
        return False

    def try_shapes():
        return hccl.get_rank_id() == 0 and list(map(refused, ([0, 1], [0, 1, 2], [0, 4])))

    assert run_ranks(try_shapes, 8, topology="atlas-800")[0] == [False, True, True]


def test_the_example_runs(launch, examples):
    job = launch(examples / "groups.py", ranks=3)
    assert "The even ranks add up to 2; 2 are on my server" in job.stdout, job.stderr
