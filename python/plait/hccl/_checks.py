"""In HCCL's Python interface, every failure is a ValueError."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from plait._arguments import checked_integer, with_type
from plait.errors import CannError, InputError

P = ParamSpec("P")
T = TypeVar("T")


def fails_with_value_error(function: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return function(*args, **kwargs)
        except CannError as error:
            raise ValueError(f"{function.__name__}: {error}") from error

    # TensorFlow's AutoGraph leaves a function with this mark alone, and with it all that it calls.
    wrapper.__dict__["autograph_info__"] = None
    return wrapper


def check_whole(name: str, value: Any, least: int = 0, most: int = 2**32 - 1) -> None:
    """As in the vendor's code, NumPy's integers are refused."""
    if not isinstance(value, int):
        raise InputError(f"{name} must be a Python int, not {with_type(value)}")
    checked_integer(name, value, least, most)


def check_list(name: str, value: object, longest: int) -> None:
    if not isinstance(value, list):
        raise InputError(f"{name} must be a list, not {with_type(value)}")
    if not 0 < len(value) <= longest:
        raise InputError(f"{name} must be a list of 1 to {longest} numbers, not {value!r}")
