"""An operator as plain data. _dispatch runs it at once, or makes it a node of a graph."""

from collections.abc import Callable
from typing import Any, NamedTuple

from plait._runtime.cann import Array

#: None stands for what is not known before the graph runs.
Shape = tuple[int | None, ...] | None
#: From the gradient of each result, that of the input in its place. It also gets any further
#: inputs. What it returns may be flat, and may leave out zeros at the end.
Gradient = Callable[..., list[Any]]


class Fusion(NamedTuple):
    """Operations with equal keys may share a call: any of them can compute for all their inputs."""

    group: str
    arguments: tuple[object, ...]


class Operation(NamedTuple):
    name: str
    #: Communicates at once: from the input arrays, it gives the results.
    compute: Callable[..., list[Array]]
    #: From the type and shape of each input, those of each result.
    describe: Callable[[list[tuple[Any, Shape]]], list[tuple[Any, Shape]]]
    #: Without one, differentiating a result is an error.
    gradient: Gradient | None = None
    fusion: Fusion | None = None
