"""Optimizers that average their gradients over all ranks, fused by the split strategy."""

import functools
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from plait import hccl_ops
from plait._collective import BY_STRATEGY, Collective
from plait._runtime import world
from plait.errors import InputError, Unsupported
from plait.hccl._checks import fails_with_value_error

__all__ = ["NPUDistributedOptimizer", "npu_distributed_optimizer_wrapper"]

_WRAPPED = "_plait_averages_gradients"


class NPUDistributedOptimizer(tf.compat.v1.train.Optimizer):  # type: ignore[misc]
    """Wraps a `tf.compat.v1.train.Optimizer`."""

    def __init__(
        self, optimizer: Any, is_weight_update_sharding: bool = False, name: str | None = None
    ) -> None:
        if not isinstance(optimizer, tf.compat.v1.train.Optimizer):
            raise InputError(
                f"{type(optimizer).__name__} is no tf.compat.v1.train.Optimizer: for Keras, use "
                "npu_distributed_optimizer_wrapper"
            )
        if is_weight_update_sharding:
            raise Unsupported("Plait does not shard weight updates")
        super().__init__(use_locking=False, name=name or f"Distributed{type(optimizer).__name__}")
        self._optimizer = optimizer

    def compute_gradients(self, *args: Any, **kwargs: Any) -> list[tuple[Any, Any]]:
        return _averaged_pairs(self._optimizer.compute_gradients(*args, **kwargs))

    def apply_gradients(self, *args: Any, **kwargs: Any) -> Any:
        return self._optimizer.apply_gradients(*args, **kwargs)

    def get_slot(self, *args: Any, **kwargs: Any) -> Any:
        return self._optimizer.get_slot(*args, **kwargs)

    def get_slot_names(self) -> Any:
        return self._optimizer.get_slot_names()

    def variables(self) -> Any:
        return self._optimizer.variables()


def npu_distributed_optimizer_wrapper(optimizer: Any) -> Any:
    """Changes the optimizer and returns it. It may be TensorFlow 1's, or Keras's or its name."""
    if isinstance(optimizer, str):
        optimizer = tf.keras.optimizers.get(optimizer)
    if getattr(optimizer, _WRAPPED, False) or isinstance(optimizer, NPUDistributedOptimizer):
        return optimizer
    if isinstance(optimizer, tf.compat.v1.train.Optimizer):
        compute = optimizer.compute_gradients
        optimizer.compute_gradients = lambda *a, **kw: _averaged_pairs(compute(*a, **kw))
    elif isinstance(optimizer, tf.keras.optimizers.Optimizer):
        _share_overflows()
        # apply_gradients and Model.fit both come here.
        apply = optimizer.apply
        optimizer.apply = functools.wraps(apply)(
            lambda grads, *a, **kw: apply(_averaged(list(grads)), *a, **kw)
        )
    else:
        raise InputError(f"{optimizer!r} is no optimizer of TensorFlow or Keras")
    setattr(optimizer, _WRAPPED, True)
    return optimizer


@functools.cache
def _share_overflows() -> None:
    """For float16, Keras puts a LossScaleOptimizer around ours. All ranks must skip alike."""
    scaler = tf.keras.optimizers.LossScaleOptimizer
    check_locally = scaler.check_finite

    def check_finite(self: Any, grads: Any) -> Any:
        is_finite = check_locally(self, grads)
        if not getattr(self.inner_optimizer, _WRAPPED, False) or not world.was_launched():
            return is_finite
        return hccl_ops.allreduce(tf.cast(is_finite, tf.int32), "min", fusion=0) > 0

    scaler.check_finite = check_finite


@fails_with_value_error
def _averaged(gradients: Sequence[Any]) -> list[Any]:
    if not world.was_launched():
        return list(gradients)
    # The last variable's gradient is ready first, so it has the strategy's index 0.
    places = [place for place, gradient in enumerate(gradients) if gradient is not None][::-1]
    dense = [tf.convert_to_tensor(gradients[place]) for place in places]
    # They merge with no other operator, so the strategy's indices count gradients alone.
    summing = Collective("allreduce", world.WORLD, BY_STRATEGY, lambda c, a: c.all_reduce(a, "sum"))
    sums = summing.run(dense, None, lambda upstream: hccl_ops.allreduce(upstream, "sum"))
    ranks = world.find().size
    means = {place: total / ranks for place, total in zip(places, sums, strict=True)}
    return [means.get(place) for place in range(len(gradients))]


def _averaged_pairs(pairs: Sequence[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    means = _averaged([gradient for gradient, _ in pairs])
    return [(mean, variable) for mean, (_, variable) in zip(means, pairs, strict=True)]
