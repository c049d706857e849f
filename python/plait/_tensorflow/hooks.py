"""Wraps the functions of TensorFlow in which a graph is completed or run.

Ordering needs to know when a graph is complete and what a run fetches, and there is no callback.
"""

import functools
from collections.abc import Callable
from typing import Any

from tensorflow.python.client.session import BaseSession
from tensorflow.python.eager.polymorphic_function import atomic_function

from plait._tensorflow.order import Order


def install() -> None:
    _wrap(atomic_function, "from_func_graph", _define_function)
    _wrap(BaseSession, "_extend_graph", _extend_graph)
    _wrap(BaseSession, "run", _run)
    _wrap(BaseSession, "make_callable", _make_callable)


def _wrap(owner: object, name: str, replacement: Callable[..., Any]) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return replacement(original, *args, **kwargs)

    setattr(owner, name, wrapper)


def _define_function(original: Any, name: Any, graph: Any, *args: Any, **kwargs: Any) -> Any:
    """For a tf.function, a branch of a cond, the body of a loop, or the gradient of one."""
    Order.of(graph).define_as(name.decode() if isinstance(name, bytes) else name)
    return original(name, graph, *args, **kwargs)


def _extend_graph(original: Any, session: Any) -> None:
    Order.of(session.graph).update()
    original(session)


def _run(
    original: Any, session: Any, fetches: Any, feed_dict: Any = None, *args: Any, **kwargs: Any
) -> Any:
    if skips := Order.of(session.graph).feeds_that_skip(fetches, feed_dict or ()):
        feed_dict = {**skips, **(feed_dict or {})}
    return original(session, fetches, feed_dict, *args, **kwargs)


def _make_callable(
    original: Any, session: Any, fetches: Any, feed_list: Any = None, accept_options: bool = False
) -> Any:
    skips = Order.of(session.graph).feeds_that_skip(fetches, feed_list or ())
    if not skips:
        return original(session, fetches, feed_list, accept_options)
    call = original(session, fetches, [*skips, *(feed_list or ())], accept_options)
    return functools.partial(call, *skips.values())
