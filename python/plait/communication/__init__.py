"""The interface of `mindspore.communication`. Collectives on tensors are in `comm_func`."""

from plait.communication.management import *  # noqa: F403
from plait.communication.management import __all__ as __all__
