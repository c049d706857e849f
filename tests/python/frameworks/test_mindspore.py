import inspect
import runpy

import pytest

from plait import communication
from plait.communication import comm_func


def interface_is_mindspores():
    import mindspore.communication as theirs
    import mindspore.communication.comm_func as their_functions

    def parameters(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]

    assert sorted(communication.__all__) == sorted(theirs.__all__)
    assert set(comm_func.__all__) >= set(their_functions.__all__)
    for ours, original in (communication, theirs), (comm_func, their_functions):
        for name in ours.__all__:
            mine, expected = getattr(ours, name), getattr(original, name)
            if inspect.isfunction(mine):
                assert parameters(mine) == parameters(expected), name
            elif isinstance(mine, str):
                assert mine == expected


def collectives_keep_tensors(rank):
    import mindspore as ms

    def values(tensor):
        return tensor.asnumpy().astype("float32").tolist()

    for dtype in ms.float32, ms.float16, ms.bfloat16, ms.int32:
        mine = ms.Tensor([rank + 1, 10], dtype)
        total, handle = comm_func.all_reduce(mine, ms.ops.ReduceOp.SUM, async_op=True)
        handle.wait()
        assert (type(total), total.dtype, values(total)) == (ms.Tensor, dtype, [3, 20])
        assert values(comm_func.all_gather_into_tensor(mine)[0]) == [1, 10, 2, 10]
        assert values(comm_func.reduce_scatter_tensor(mine)[0]) == [[3], [20]][rank]
        shapes, parts = [(1, 1), (1,)], list(mine.split(1))
        blocks, _ = comm_func.all_to_all_with_output_shape(shapes, parts)
        assert list(map(values, blocks)) == [[[[1]], [2]], [[[10]], [10]]][rank]
        output = ms.ops.zeros(2, dtype)
        comm_func.all_to_all_v_c(output, mine, [1, 1, 1, 1], async_op=True).wait()
        assert values(output) == [[1, 2], [10, 10]][rank]
        comm_func.send(mine, 1 - rank)
        assert values(comm_func.recv(mine, 1 - rank)) == [2 - rank, 10]
    batch = [
        comm_func.P2POp("irecv", (2,), 1 - rank, recv_dtype=ms.int32),
        comm_func.P2POp("isend", mine, 1 - rank),
    ]
    assert values(comm_func.batch_isend_irecv(batch)[0]) == [2 - rank, 10]


def gradients(rank):
    import mindspore as ms

    def slope(collective, weights):
        def loss(tensor):
            return (collective(tensor) * ms.Tensor(weights, ms.float32)).sum()

        return ms.grad(loss)(ms.ops.ones(2)).asnumpy().tolist()

    def exchange(tensor):
        return comm_func.all_to_all_single_with_output_shape((2,), tensor)[0]

    def exchange_list(tensor):
        return comm_func.all_to_all_with_output_shape([(1,), (1,)], tensor.split(1))[0][1]

    assert slope(lambda x: comm_func.all_reduce(x)[0], rank + 1) == [3, 3]
    gathered = slope(lambda x: comm_func.all_gather_into_tensor(x)[0], [1, 2, 3, 4])
    assert gathered == [[2, 4], [6, 8]][rank]
    assert slope(lambda x: comm_func.reduce_scatter_tensor(x)[0], rank + 5) == [5, 6]
    assert slope(exchange, [10 * rank, 10 * rank + 1]) == [rank, 10 + rank]
    assert slope(exchange_list, rank + 5) == [[0, 0], [5, 6]][rank]
    assert slope(lambda x: x * ms.ops.stop_gradient(comm_func.broadcast(x)), 2) == [2, 2]
    with pytest.raises(Exception, match="no gradient"):
        slope(comm_func.broadcast, 1)


def test_interface_collectives_and_training(run_ranks, examples, capfd):
    def check_all():
        interface_is_mindspores()
        communication.init()
        collectives_keep_tensors(communication.get_rank())
        gradients(communication.get_rank())
        communication.release()
        runpy.run_path(str(examples / "train_mindspore.py"), run_name="__main__")

    run_ranks(check_all, 2)
    assert capfd.readouterr().out.count("has the weights of one process") == 2
