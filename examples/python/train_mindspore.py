"""Trains in MindSpore, and compares the weights with those of one process on the whole batch.

plait run -t atlas-800t-a2 -n 2 -- python train_mindspore.py
"""

from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np

from plait.communication import get_group_size, get_rank, init, release
from plait.communication.comm_func import all_reduce, broadcast


def new_model(seed: int) -> Any:
    model = ms.nn.SequentialCell(ms.nn.Dense(8, 32), ms.nn.Tanh(), ms.nn.Dense(32, 1))
    random = np.random.default_rng(seed)
    for weight in model.trainable_params():
        weight.set_data(ms.Tensor(random.normal(0, 0.2, weight.shape), ms.float32))
    return model


def train(model: Any, inputs: Any, combine: Callable[[Any], Any]) -> list[Any]:
    targets = ms.Tensor(np.sin(inputs).sum(axis=1, keepdims=True))
    weights = model.trainable_params()
    optimizer = ms.nn.Momentum(weights, learning_rate=0.05, momentum=0.9)
    gradients_of = ms.grad(lambda x: ms.ops.mse_loss(model(x), targets), None, weights)
    for _ in range(10):
        optimizer(tuple(map(combine, gradients_of(ms.Tensor(inputs)))))
    return [weight.asnumpy() for weight in weights]


def main() -> None:
    rank, size = get_rank(), get_group_size()
    batch = np.random.default_rng(7).standard_normal((16 * size, 8), np.float32)

    model = new_model(rank)
    for weight in model.trainable_params():
        weight.set_data(broadcast(weight, src=0))
    together = train(model, batch[rank::size], lambda gradient: all_reduce(gradient)[0] / size)

    alone = train(new_model(0), batch, lambda gradient: gradient)
    for ours, expected in zip(together, alone, strict=True):
        np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-5)
    print(f"Rank {rank} has the weights of one process")


if __name__ == "__main__":
    init()
    main()
    release()
