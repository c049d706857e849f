"""hccl_ops and comm_func on NumPy arrays. Each rank compares its results with NumPy's own."""

import numpy as np
import pytest
from numpy.testing import assert_equal

from plait import communication, hccl_ops
from plait.communication import comm_func
from plait.hccl.manage.api import create_group, get_rank_id

RANKS = 3
REDUCTIONS = {"sum": np.sum, "prod": np.prod, "max": np.max, "min": np.min}
COUNTS = np.array([[1, 0, 2], [3, 1, 0], [2, 2, 1]])


def inputs(dtype="float32", shape=(6, 2)):
    return np.random.default_rng(1).integers(1, 5, (RANKS, *shape)).astype(dtype)


def assert_same(result, expected):
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    assert_equal(result, expected)


def reductions(rank):
    for dtype in ("int8", "int32", "int64", "float16", "float32"):
        for name, reference in REDUCTIONS.items():
            data = inputs(dtype)
            expected = reference(data, axis=0).astype(dtype)
            assert_same(hccl_ops.allreduce(data[rank], name), expected)
    data = inputs()
    assert_same(hccl_ops.reduce(data[rank], "max", 1), data.max(0) if rank == 1 else data[rank])
    assert_same(hccl_ops.reduce_scatter(data[rank], "sum", RANKS), data.sum(0)[2 * rank :][:2])


def moves(rank):
    for dtype in ("float64", "uint8", "bool", "complex64"):
        data = inputs(dtype)
        assert_same(hccl_ops.allgather(data[rank], RANKS), np.concatenate(data))
        assert_same(hccl_ops.broadcast(data[rank], 2), data[2])


def numpy_integers(rank):
    data, size, one = inputs(), np.int64(RANKS), np.uint8(1)
    assert_same(hccl_ops.allgather(data[rank], size, fusion=one), np.concatenate(data))
    assert_same(hccl_ops.reduce_scatter(data[rank], "sum", size), data.sum(0)[2 * rank :][:2])
    assert_same(hccl_ops.broadcast(data[rank], one), data[1])


def odd_shapes(rank):
    data = inputs(shape=(300, 70))
    assert_same(hccl_ops.allreduce(data[rank].T[::2], "sum"), data.sum(0).T[::2])
    assert_same(hccl_ops.allreduce(data[rank, :, 0], "sum"), data.sum(0)[:, 0])
    assert_same(hccl_ops.allreduce(data[rank, :0], "sum"), data[0, :0])
    assert_same(hccl_ops.allreduce(data[rank, 0, 0], "sum"), data[:, 0, 0].sum())
    assert_same(hccl_ops.allgather(data[rank, 0, 0], RANKS), data[:, 0, 0])
    assert hccl_ops.allreduce([rank, 1], "sum").tolist() == [3, 3]


def fused_lists(rank):
    kinds = [inputs("float32", (3, 4)), inputs("int32", (6,)), inputs("float32", (9, 1, 2))]
    mine = [data[rank] for data in kinds]
    for fusion in (0, 1, 2):
        results = zip(
            kinds,
            hccl_ops.allreduce(mine, "min", fusion),
            hccl_ops.allgather(mine, RANKS, fusion=fusion),
            hccl_ops.reduce_scatter(mine, "max", RANKS, fusion=fusion),
            hccl_ops.broadcast(mine, 1, fusion),
            strict=True,
        )
        for data, least, gathered, share, copy in results:
            assert_same(least, data.min(0))
            assert_same(gathered, np.concatenate(data))
            assert_same(share, np.split(data.max(0), RANKS)[rank])
            assert_same(copy, data[1])


def uneven_exchanges(rank):
    def block(sender, receiver):
        return np.full(COUNTS[sender, receiver], 10 * sender + receiver + 1, np.int32)

    def spaced(blocks):
        return np.concatenate([np.pad(one, (0, 4 - len(one))) for one in blocks])

    sent, received = [block(rank, r) for r in range(RANKS)], [block(r, rank) for r in range(RANKS)]
    assert_same(hccl_ops.alltoallvc(np.concatenate(sent), COUNTS, rank), np.concatenate(received))
    result = hccl_ops.alltoallv(spaced(sent), COUNTS[rank], [0, 4, 8], COUNTS[:, rank], [0, 4, 8])
    assert_same(result, np.trim_zeros(spaced(received), "b"))
    # Sent blocks may overlap, received ones may touch, and an empty one may lie anywhere.
    twice = [2 * (rank != 1)] * RANKS
    result = hccl_ops.alltoallv([rank, 7], twice, [0, 0, 0], [2, 0, 2], [2, 1, 0])
    assert result.tolist() == [2, 7, 0, 7]


def messages(rank):
    """Everybody sends first, a collective comes between, and the tags arrive out of order."""
    after, before = (rank + 1) % RANKS, (rank - 1) % RANKS
    value = np.zeros(2, np.int32)
    for serial, tag in enumerate((7, 8, 7, 9)):
        value[:] = rank, serial
        hccl_ops.send(value, tag, after)
    assert hccl_ops.allreduce(np.int32(1), "sum") == RANKS
    for tag, serial in ((8, 1), (7, 0), (7, 2)):
        assert hccl_ops.receive([2], np.int32, tag, before).tolist() == [before, serial]
    with pytest.raises(ValueError, match="8 bytes of int32, not 8 bytes of float32"):
        hccl_ops.receive([2], np.float32, 9, before)


def byte_orders(rank):
    """The ranks differ in theirs, and each gets its own back."""
    data, dtype = inputs("int32", (3,)), np.dtype("><>"[rank] + "i4")
    mine, after, before = data[rank].astype(dtype), (rank + 1) % RANKS, (rank - 1) % RANKS
    ones, places = [1] * RANKS, range(RANKS)
    hccl_ops.send(mine, 0, after)
    for result, expected in [
        (hccl_ops.receive([3], dtype, 0, before), data[before]),
        (hccl_ops.broadcast(mine, 0), data[0]),
        (hccl_ops.broadcast([mine, mine], 0)[1], data[0]),
        (hccl_ops.allgather(mine, RANKS), data.ravel()),
        (hccl_ops.allreduce(mine, "prod"), data.prod(0)),
        (hccl_ops.reduce(mine, "sum", 0), data[rank] if rank else data.sum(0)),
        (hccl_ops.reduce_scatter(mine, "sum", RANKS), data.sum(0)[[rank]]),
        (hccl_ops.alltoallv(mine, ones, places, ones, places), data[:, rank]),
        (hccl_ops.alltoallvc(mine, [ones] * RANKS, rank), data[:, rank]),
    ]:
        assert_same(result, expected.astype(dtype))
    record = np.array([(rank, 0.5)], [("whole", dtype), ("part", ">f8")])
    assert hccl_ops.broadcast(record, 2).tolist() == [(2, 0.5)]


def ranks_within_a_group(rank):
    if rank > 0:
        create_group("last", 2, [1, 2])
        assert hccl_ops.broadcast(np.int32(rank), 1, group="last") == 2
        hccl_ops.send(np.int32(rank), 0, 2 - rank, "last")
        assert hccl_ops.receive([], np.int32, 0, 2 - rank, "last") == 3 - rank


def mindspore_functions(rank):
    communication.init()
    data, share = inputs(), slice(2 * rank, 2 * rank + 2)
    mine, after, before = data[rank], (rank + 1) % RANKS, (rank - 1) % RANKS
    assert_same(comm_func.all_reduce(mine, "max")[0], data.max(0))
    assert_same(comm_func.all_gather_into_tensor(mine)[0], np.concatenate(data))
    assert_same(comm_func.reduce_scatter_tensor(mine)[0], data.sum(0)[share])
    assert_same(comm_func.reduce(mine, 2), data.sum(0) if rank == 2 else mine)
    assert_same(comm_func.scatter_tensor(mine, 1), data[1, share])
    assert_equal(comm_func.gather_into_tensor(mine, 1), np.concatenate(data) if rank == 1 else [0])
    result, _ = comm_func.all_to_all_single_with_output_shape((6, 2), mine)
    assert_same(result, np.concatenate(data[:, share]))
    results, _ = comm_func.all_to_all_with_output_shape([(2, 2)] * 3, np.split(mine, 3))
    assert_equal(results, data[:, share])
    rows = np.empty((COUNTS[:, rank].sum(), 2), np.float32)
    assert comm_func.all_to_all_v_c(rows, mine, COUNTS.ravel().tolist()) is None
    blocks = [np.split(data[sender], COUNTS[sender].cumsum())[rank] for sender in range(RANKS)]
    assert_same(rows, np.concatenate(blocks))
    batch = [comm_func.P2POp("irecv", mine, before), comm_func.P2POp(comm_func.isend, mine, after)]
    assert_same(comm_func.batch_isend_irecv(batch)[0], data[before])
    comm_func.barrier()
    communication.create_group("ends", [0, 2])
    if rank != 1:
        assert_same(comm_func.broadcast(mine, 2, "ends"), data[2])


def test_results_are_numpys(run_ranks):
    def check_all():
        checks = reductions, moves, odd_shapes, fused_lists, uneven_exchanges, messages
        for check in (
            *checks,
            numpy_integers,
            byte_orders,
            ranks_within_a_group,
            mindspore_functions,
        ):
            check(get_rank_id())
        return get_rank_id()

    two_servers = {"product": "atlas-800t-a2", "servers": [2, 1]}
    assert run_ranks(check_all, np.int64(RANKS), topology=two_servers) == [0, 1, 2]
