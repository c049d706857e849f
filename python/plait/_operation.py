"""An operator, described so that it can run now or become a node of a graph."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from plait._runtime.cann import Array
from plait.errors import InputError

#: None stands for what is not known before the graph runs.
Shape = tuple[int | None, ...] | None
#: From the gradient of each result, that of the input in its place. It also gets any further
#: inputs. What it returns may be flat, and may leave out zeros at the end.
Gradient = Callable[..., list[Any]]


class Fusion(NamedTuple):
    """Operations that are equal in this may merge: any of them computes for the inputs of all."""

    group: str
    arguments: tuple[object, ...]


class Operation(NamedTuple):
    name: str
    compute: Callable[..., list[Array]]
    #: From the type and shape of each input, those of each result.
    describe: Callable[[list[tuple[Any, Shape]]], list[tuple[Any, Shape]]]
    #: Without one, differentiating a result is an error.
    gradient: Gradient | None = None
    fusion: Fusion | None = None

    def run(self, inputs: list[Any], wants_tensors: bool = False) -> Any:
        """A list of results; or, for an operation that has none, whatever stands for it."""
        for value in inputs:
            self._refuse_none(value)
        tf = sys.modules.get("tensorflow")
        if tf and (wants_tensors or not tf.executing_eagerly() or any(map(tf.is_tensor, inputs))):
            from plait import _tensorflow

            return _tensorflow.run(self, inputs)
        return self.compute(*map(np.asarray, inputs)) or None

    def _refuse_none(self, value: object) -> None:
        """TensorFlow gives None for the gradient of an unused variable, so it often slips in."""
        if value is None:
            raise InputError(f"{self.name} needs a tensor, not None")
        for place, part in enumerate(value if isinstance(value, list | tuple) else ()):
            if part is None:
                raise InputError(f"item {place} of the list for {self.name} is None, not a tensor")
