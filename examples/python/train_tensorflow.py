"""Trains with Keras, and compares the weights with those of one process on the whole batch.

plait run -t atlas-800t-a2 -n 2 -- python train_tensorflow.py
"""

from typing import Any

import numpy as np
import tensorflow as tf

from plait import hccl_ops
from plait.hccl.manage.api import get_rank_id, get_rank_size
from plait.hccl.split.api import set_split_strategy_by_idx
from plait.tensorflow import npu_distributed_optimizer_wrapper


def new_model(seed: int) -> Any:
    tf.keras.utils.set_random_seed(seed)
    layers = tf.keras.layers
    return tf.keras.Sequential([layers.Input([8]), layers.Dense(32, "tanh"), layers.Dense(1)])


def new_optimizer() -> Any:
    return tf.keras.optimizers.SGD(0.05, momentum=0.9)


def train(model: Any, optimizer: Any, inputs: Any) -> Any:
    model.compile(optimizer, loss="mse")
    targets = np.sin(inputs).sum(axis=1, keepdims=True)
    model.fit(inputs, targets, batch_size=len(inputs), epochs=10, verbose=0)
    return model.get_weights()


def main() -> None:
    rank, size = get_rank_id(), get_rank_size()
    batch = np.random.default_rng(7).standard_normal((16 * size, 8), np.float32)

    model = new_model(rank)
    model.set_weights(hccl_ops.broadcast(model.get_weights(), root_rank=0))
    set_split_strategy_by_idx([1, 3])  # An AllReduce for each layer, the last one first.
    together = train(model, npu_distributed_optimizer_wrapper(new_optimizer()), batch[rank::size])

    alone = train(new_model(0), new_optimizer(), batch)
    for ours, expected in zip(together, alone, strict=True):
        np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-5)
    print(f"Rank {rank} has the weights of one process")


if __name__ == "__main__":
    main()
