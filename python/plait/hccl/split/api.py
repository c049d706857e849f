"""`hccl.split.api`. Gradients are counted in the order in which they become ready."""

import itertools
import math

from plait._arguments import with_type
from plait._runtime import world
from plait._runtime.fusion import MOST_SEGMENTS, strategy_of
from plait._runtime.world import WORLD
from plait.errors import InputError
from plait.hccl._checks import check_list, check_whole, fails_with_value_error

__all__ = ["set_split_strategy_by_idx", "set_split_strategy_by_size"]


@fails_with_value_error
def set_split_strategy_by_idx(idxList: list[int], group: str = WORLD) -> None:
    """Each index is the last gradient of a segment."""
    strategy_of(world.find(group)).last_indices = checked_indices(idxList)


@fails_with_value_error
def set_split_strategy_by_size(dataSizeList: list[float], group: str = WORLD) -> None:
    """Each number is a segment's percentage of the bytes. It overrides a strategy by index."""
    strategy_of(world.find(group)).shares = checked_shares(dataSizeList)


def checked_indices(indices: list[int]) -> tuple[int, ...]:
    check_list("idxList", indices, MOST_SEGMENTS)
    for index in indices:
        check_whole("each of idxList", index)
    if any(left >= right for left, right in itertools.pairwise(indices)):
        raise InputError(f"idxList must ascend, unlike {indices}")
    return tuple(indices)


def checked_shares(shares: list[float]) -> tuple[float, ...]:
    check_list("dataSizeList", shares, MOST_SEGMENTS)
    for share in shares:
        if not isinstance(share, int | float):
            raise InputError(f"dataSizeList takes Python's int and float, not {with_type(share)}")
    if not all(share >= 0 for share in shares):
        raise InputError(f"dataSizeList must hold numbers from 0, not {shares}")
    if not math.isclose(sum(shares), 100, rel_tol=1e-12):
        raise InputError(f"dataSizeList must add up to 100, not {sum(shares)}")
    return tuple(shares)
