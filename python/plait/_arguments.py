"""Checks arguments that must be whole numbers, which may be Python's or NumPy's."""

import operator
from typing import Any

from plait.errors import InputError


def checked_integer(name: str, value: Any, least: int = -(2**63), most: int = 2**63 - 1) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise InputError(f"{name} must be a whole number, not {with_type(value)}") from None
    if not least <= number <= most:
        raise InputError(f"{name} must be from {least} to {most}, not {number}")
    return number


def with_type(value: object) -> str:
    """A value and its type, for an error. NumPy 1's numbers print just like Python's."""
    kind = type(value)
    module = "" if kind.__module__ == "builtins" else f"{kind.__module__}."
    return f"{value!r} of type {module}{kind.__name__}"
