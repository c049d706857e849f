"""An operator, described so that it can run now or become a node of a graph."""

from collections.abc import Callable
from typing import Any, NamedTuple

from plait._runtime.cann import Array

#: None stands for what is not known before the graph runs.
Shape = tuple[int | None, ...] | None


class Operation(NamedTuple):
    name: str
    compute: Callable[..., list[Array]]
    #: From the type and shape of each input, those of each result.
    describe: Callable[[list[tuple[Any, Shape]]], list[tuple[Any, Shape]]]
    #: From the gradients of the results, those of the inputs.
    gradient: Callable[[list[Any]], Any] | None = None
