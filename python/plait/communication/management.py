"""Groups and ranks, with the exceptions of `mindspore.communication`."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from plait._runtime import world
from plait._runtime.group import Group
from plait.errors import InputError

__all__ = [
    "HCCL_WORLD_COMM_GROUP",
    "MCCL_WORLD_COMM_GROUP",
    "NCCL_WORLD_COMM_GROUP",
    "GlobalComm",
    "create_group",
    "destroy_group",
    "get_comm_name",
    "get_group_rank_from_world_rank",
    "get_group_size",
    "get_local_rank",
    "get_local_rank_size",
    "get_process_group_ranks",
    "get_rank",
    "get_world_rank_from_group_rank",
    "init",
    "release",
]

HCCL_WORLD_COMM_GROUP = world.WORLD
NCCL_WORLD_COMM_GROUP = "nccl_world_group"
MCCL_WORLD_COMM_GROUP = "mccl_world_group"


class GlobalComm:
    BACKEND = "hccl"
    WORLD_COMM_GROUP = HCCL_WORLD_COMM_GROUP
    INITED = False


#: It includes the groups of which this rank is no member.
_created: dict[str, list[int]] = {}


def init(backend_name: str | None = None) -> None:
    """Waits for all ranks of the job."""
    if backend_name is not None:
        check_type("backend_name", backend_name, str)
    if backend_name not in (None, "hccl"):
        raise RuntimeError(f"the backend of Ascend NPUs is 'hccl', not {backend_name!r}")
    world.find()
    GlobalComm.INITED, GlobalComm.WORLD_COMM_GROUP = True, HCCL_WORLD_COMM_GROUP


def release() -> None:
    GlobalComm.INITED = False
    _created.clear()
    world.leave()


def create_group(group: str, rank_ids: list[int], options: None = None) -> None:
    """Every member calls it, and other ranks may."""
    check_type("group", group, str)
    caller = _world_rank()
    check_type("rank_ids", rank_ids, list)
    for rank in rank_ids:
        check_type("each of rank_ids", rank, int)
    if options is not None:
        raise TypeError("Plait takes no options for a group")
    world.check_name(group)
    members = world.checked_members(rank_ids)
    if group == HCCL_WORLD_COMM_GROUP or _created.get(group, members) != members:
        raise ValueError(f"the group '{group}' exists already, and cannot become {rank_ids}")
    if group in _created:
        warnings.warn(f"the group '{group}' exists already", stacklevel=2)
    elif caller in members:
        world.create(group, members)
    _created[group] = members


def destroy_group(group: str) -> None:
    check_type("group", group, str)
    caller = _world_rank()
    members = _created.pop(group, None)
    if members is None or caller in members:
        find_group(group)
        world.destroy(group)


def get_rank(group: str = HCCL_WORLD_COMM_GROUP) -> int:
    return find_group(group).rank


def get_group_size(group: str = HCCL_WORLD_COMM_GROUP) -> int:
    return find_group(group).size


def get_local_rank(group: str = HCCL_WORLD_COMM_GROUP) -> int:
    """The caller's place among the group's ranks on its server."""
    return find_group(group).local_members().index(_world_rank())


def get_local_rank_size(group: str = HCCL_WORLD_COMM_GROUP) -> int:
    """How many of the group's ranks are on the caller's server."""
    return len(find_group(group).local_members())


def get_world_rank_from_group_rank(group: str, group_rank_id: int) -> int:
    check_type("group_rank_id", group_rank_id, int)
    found = _find_user_group(group)
    with _as_runtime_error():
        return found.root_rank_of(group_rank_id)


def get_group_rank_from_world_rank(world_rank_id: int, group: str) -> int:
    check_type("world_rank_id", world_rank_id, int)
    found = _find_user_group(group)
    with _as_runtime_error():
        return found.place_of(world_rank_id)


def get_process_group_ranks(group: str = HCCL_WORLD_COMM_GROUP) -> list[int]:
    return list(find_group(group).members)


def get_comm_name(group: str = HCCL_WORLD_COMM_GROUP) -> str:
    return find_group(group).name


def find_group(group: str) -> Group:
    """The default group is whichever a script has made GlobalComm.WORLD_COMM_GROUP."""
    check_type("group", group, str)
    _require_init()
    with _as_runtime_error():
        return world.find(GlobalComm.WORLD_COMM_GROUP if group == HCCL_WORLD_COMM_GROUP else group)


def _world_rank() -> int:
    _require_init()
    return world.find().rank


def _require_init() -> None:
    if not GlobalComm.INITED:
        raise RuntimeError("distributed communication is not initialised: call init() first")


def _find_user_group(group: str) -> Group:
    found = find_group(group)
    if group == HCCL_WORLD_COMM_GROUP:
        raise ValueError(f"ranks are converted to and from a group of your own, not {group}")
    return found


def check_type(name: str, value: object, wanted: type) -> None:
    if not isinstance(value, wanted):
        raise TypeError(f"{name} must be of type {wanted.__name__}, not {type(value).__name__}")


@contextmanager
def _as_runtime_error() -> Iterator[None]:
    """MindSpore leaves these checks to its C++ code."""
    try:
        yield
    except InputError as error:
        raise RuntimeError(str(error)) from None
