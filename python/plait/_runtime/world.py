"""The named groups of a job that was launched by Ascend's convention, or by mpirun."""

import importlib.util
import os
import threading
from collections.abc import Sequence

from plait._runtime import cann
from plait._runtime.communicator import Communicator
from plait._runtime.device import Device, number_in
from plait._runtime.group import Group
from plait.errors import CannError, InputError

WORLD = "hccl_world_group"

_RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "RANK_ID")

_lock = threading.RLock()
_groups: dict[str, Group] = {}


def find(name: str = WORLD) -> Group:
    """The first call joins the job, and waits for all its ranks."""
    check_name(name)
    with _lock:
        if WORLD not in _groups:
            _groups[WORLD] = Group(_join())
        if name not in _groups:
            raise InputError(f"this rank is in no group named '{name}'")
        return _groups[name]


def was_launched() -> bool:
    """Whether a launcher started this process as a rank of a job."""
    return any(map(os.environ.get, _RANK_VARIABLES))


def create(name: str, ranks: Sequence[int]) -> Group:
    """Only the members call it. They are numbered in ascending order, as HCCL does."""
    check_name(name)
    with _lock:
        world = find()
        if name in _groups:
            raise InputError(f"the group '{name}' exists already")
        members = checked_members(ranks)
        if world.rank not in members:
            raise InputError(f"rank {world.rank} creates '{name}', and is not among {members}")
        _groups[name] = Group(world.comm, name, members)
        return _groups[name]


def checked_members(ranks: Sequence[int]) -> list[int]:
    members = sorted(map(find().comm.checked_rank, ranks))
    if not members or len(set(members)) < len(members):
        raise InputError(f"a group needs ranks that all differ, not {ranks}")
    return members


def destroy(name: str) -> None:
    if name == WORLD:
        raise InputError(f"{WORLD} cannot be destroyed")
    with _lock:
        find(name)
        group = _groups.pop(name)
    group.close()


def leave() -> None:
    """Destroys every group. The next use joins again."""
    with _lock:
        while _groups:
            _groups.popitem()[1].close()


def check_name(name: object) -> None:
    if not isinstance(name, str) or not 0 < len(name.encode()) <= cann.LONGEST_NAME or "\0" in name:
        raise InputError(f"a group's name is a string of 1 to {cann.LONGEST_NAME} bytes: {name!r}")


def _join() -> Communicator:
    table = os.environ.get("MINDSPORE_HCCL_CONFIG_PATH") or os.environ.get("RANK_TABLE_FILE")
    ranks = [name for name in _RANK_VARIABLES if os.environ.get(name)]
    if table and ranks:
        return Communicator.from_rank_table(WORLD, table, number_in(ranks[0]))
    if "OMPI_COMM_WORLD_RANK" in ranks:
        return _join_through_mpi()
    raise CannError(
        f"{'RANK_TABLE_FILE' if ranks else 'RANK_ID'} is not set: start the ranks with "
        "`plait run -t TOPOLOGY -n N -- python ...`, or set RANK_ID and RANK_TABLE_FILE"
    )


def _join_through_mpi() -> Communicator:
    if importlib.util.find_spec("mpi4py") is None:
        raise CannError("under mpirun, the ranks need either RANK_TABLE_FILE or mpi4py to meet")
    from mpi4py.MPI import COMM_WORLD

    rank, size = COMM_WORLD.rank, COMM_WORLD.size
    return Communicator.from_root_info(WORLD, Device.of_rank(rank), rank, size, COMM_WORLD.bcast)
