"""Which tensors share a call."""

import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from plait._runtime.cann import Array
from plait._runtime.communicator import Communicator
from plait._runtime.group import Group

MOST_SEGMENTS = 8
#: HCCL's default split strategy: each segment's percentage of the bytes.
DEFAULT_SHARES = (96.54, 3.46)


@dataclass
class Strategy:
    """Where a list of tensors is cut into segments. If both are set, the shares win, as in HCCL."""

    last_indices: Sequence[int] = ()
    shares: Sequence[float] = ()

    def segments(self, sizes: Sequence[int]) -> list[range]:
        """Divides tensors of these sizes. Each is in one segment, and no segment is empty."""
        if len(sizes) == 0:
            return []
        lasts = self.last_indices
        if self.shares or not lasts:
            lasts = _nearest_indices(sizes, self.shares or DEFAULT_SHARES)
        ends = [*(last + 1 for last in lasts if last + 1 < len(sizes)), len(sizes)]
        return [range(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def _nearest_indices(sizes: Sequence[int], shares: Sequence[float]) -> list[int]:
    """Each segment but the last ends at the tensor nearest its share, and takes at least one."""
    totals = np.cumsum(sizes, dtype=np.float64)
    lasts = [-1]
    for target in np.cumsum(shares[:-1]) / 100 * totals[-1]:
        lasts.append(max(int(np.abs(totals - target).argmin()), lasts[-1] + 1))
    return lasts[1:]


_strategies: "weakref.WeakKeyDictionary[Group, Strategy]" = weakref.WeakKeyDictionary()


def strategy_of(group: Group) -> Strategy:
    return _strategies.setdefault(group, Strategy())


def fused(
    arrays: Sequence[Array],
    segments: Iterable[range],
    call: Callable[[Array], Array],
    rows: int = 1,
) -> list[Array]:
    """Makes one call for each segment and data type, and returns each array's part of the results.

    The call takes a matrix that holds every array as `rows` rows, side by side. It returns one as
    wide, and so the parts are matrices too.
    """
    parts: dict[int, Array] = {}
    for segment in segments:
        for indices in _by_type(arrays, segment):
            blocks = [arrays[index].reshape(rows, arrays[index].size // rows) for index in indices]
            result = call(_joined(blocks) if len(blocks) > 1 else blocks[0])
            cuts = np.cumsum([block.shape[1] for block in blocks[:-1]], dtype=np.int64)
            parts.update(zip(indices, np.split(result, cuts, axis=1), strict=True))
    return [parts[index] for index in range(len(arrays))]


def fused_exchanges(
    comm: Communicator, arrays: Sequence[Array], count_matrices: Sequence[Array]
) -> list[Array]:
    """Makes one AlltoAllVC for each data type. Its block for a peer joins those of the arrays."""
    matrices = np.stack(list(map(comm.checked_matrix, arrays, count_matrices)))
    results: dict[int, Array] = {}
    for indices in _by_type(arrays, range(len(arrays))):
        sent = [np.split(arrays[i].reshape(-1), matrices[i, comm.rank].cumsum()) for i in indices]
        joined = _joined([blocks[peer] for peer in range(comm.size) for blocks in sent])
        arrived = comm.all_to_all_vc(joined, matrices[indices].sum(axis=0))
        received = np.split(arrived, matrices[indices, :, comm.rank].T.cumsum()[:-1])
        for place, index in enumerate(indices):
            results[index] = _joined(received[place :: len(indices)])
    return [results[index] for index in range(len(arrays))]


def _joined(blocks: Sequence[Array]) -> Array:
    """Side by side. Unless it is given the type, NumPy drops its byte order."""
    return np.concatenate(blocks, axis=-1, dtype=blocks[0].dtype)


def _by_type(arrays: Sequence[Array], indices: Iterable[int]) -> Iterable[list[int]]:
    alike: dict[np.dtype[Any], list[int]] = {}
    for index in indices:
        alike.setdefault(arrays[index].dtype, []).append(index)
    return alike.values()
