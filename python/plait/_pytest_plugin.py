"""pytest loads this wherever Plait is installed."""

from collections.abc import Callable
from typing import Any

import pytest

from plait._torch_npu import provide_toolkit_on_import

provide_toolkit_on_import()


@pytest.fixture(scope="session")
def run_ranks() -> Callable[..., list[Any]]:
    """`run_ranks(function, n, *args, topology=...)` returns the result of each simulated rank."""
    from plait import testing

    return testing.run_ranks
