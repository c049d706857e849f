"""`hccl.manage.api`. The first call joins the job. Only a group's members may name it."""

import re

from plait._runtime import cann, world
from plait._runtime.world import WORLD
from plait.errors import InputError
from plait.hccl._checks import check_list, check_whole, fails_with_value_error

__all__ = [
    "create_group",
    "destroy_group",
    "get_group_rank_from_world_rank",
    "get_local_rank_id",
    "get_local_rank_size",
    "get_rank_id",
    "get_rank_size",
    "get_world_rank_from_group_rank",
]

_LARGEST_GROUP = 32768


@fails_with_value_error
def create_group(group: str, rank_num: int, rank_ids: list[int]) -> None:
    """Its ranks are numbered in ascending order of their world ranks."""
    check_whole("rank_num", rank_num, 1, _LARGEST_GROUP)
    check_list("rank_ids", rank_ids, _LARGEST_GROUP)
    if rank_num != len(rank_ids):
        raise InputError(f"rank_num is {rank_num}, and rank_ids has {len(rank_ids)} ranks")
    for rank in rank_ids:
        check_whole("each of rank_ids", rank)
    _check_shape_on_910(world.checked_members(rank_ids))
    world.create(group, rank_ids)


@fails_with_value_error
def destroy_group(group: str) -> None:
    world.destroy(group)


@fails_with_value_error
def get_rank_size(group: str = WORLD) -> int:
    return world.find(group).size


@fails_with_value_error
def get_rank_id(group: str = WORLD) -> int:
    return world.find(group).rank


@fails_with_value_error
def get_local_rank_size(group: str = WORLD) -> int:
    """How many of the group's ranks are on the caller's server."""
    return len(world.find(group).local_members())


@fails_with_value_error
def get_local_rank_id(group: str = WORLD) -> int:
    """The caller's place among the group's ranks on its server."""
    return world.find(group).local_members().index(world.find().rank)


@fails_with_value_error
def get_world_rank_from_group_rank(group: str, group_rank_id: int) -> int:
    check_whole("group_rank_id", group_rank_id)
    return world.find(group).root_rank_of(group_rank_id)


@fails_with_value_error
def get_group_rank_from_world_rank(world_rank_id: int, group: str) -> int:
    check_whole("world_rank_id", world_rank_id)
    return world.find(group).place_of(world_rank_id)


def _check_shape_on_910(members: list[int]) -> None:
    """The 910 allows only some shapes of group. Each of its servers is two meshes of four NPUs."""
    if not re.fullmatch(r"Ascend910(Pro|Premium)?[AB]?", cann.text_of("aclrtGetSocName")):
        return
    per_server = len(world.find().local_members())
    servers: dict[int, list[int]] = {}
    for rank in members:
        servers.setdefault(rank // per_server, []).append(rank % per_server // 4)
    counts = {len(meshes) for meshes in servers.values()}
    straddles = any(len(set(meshes)) > 1 for meshes in servers.values())
    if counts != {8} and (counts not in ({1}, {2}, {4}) or straddles):
        raise InputError(
            f"on the Ascend 910 a group takes 1, 2, 4 or 8 ranks of each server, as many of each, "
            f"and 2 or 4 from one half of it, not {members}"
        )
