"""How much communication a split strategy leaves exposed, and which would leave less.

A segment's AllReduce starts once its last gradient is ready and the one before has finished.
Communication is exposed from the moment that the last gradient is ready.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from plait._predict import Topology, predict
from plait._runtime.cann import Array
from plait._runtime.fusion import MOST_SEGMENTS, Strategy
from plait.errors import InputError
from plait.hccl.split.api import checked_indices, checked_shares

__all__ = ["Split", "predict_split", "suggest_split"]


@dataclass(frozen=True)
class Split:
    #: For set_split_strategy_by_idx.
    indices: list[int]
    #: One for each segment.
    bytes: list[int]
    time_us: list[float]
    exposed_us: float


def predict_split(
    topology: Topology,
    sizes: Sequence[int],
    ready_us: Sequence[float],
    *,
    by_idx: list[int] | None = None,
    by_size: list[float] | None = None,
    **options: Any,
) -> Split:
    """For gradients of `sizes` bytes. By default it is HCCL's split. `options` go to predict."""
    strategy = Strategy(
        () if by_idx is None else checked_indices(by_idx),
        () if by_size is None else checked_shares(by_size),
    )
    return _Backward(topology, sizes, ready_us, options).outcome(strategy)


def suggest_split(
    topology: Topology, sizes: Sequence[int], ready_us: Sequence[float], **options: Any
) -> Split:
    """Searches all splits that HCCL allows. The result is never worse than HCCL's default."""
    backward = _Backward(topology, sizes, ready_us, options)
    strategies = [Strategy(), *map(Strategy, backward.promising_splits())]
    return min(map(backward.outcome, strategies), key=lambda split: split.exposed_us)


class _Backward:
    def __init__(
        self,
        topology: Topology,
        sizes: Sequence[int],
        ready_us: Sequence[float],
        options: dict[str, Any],
    ) -> None:
        lengths, times = np.asarray(sizes), np.asarray(ready_us, np.float64)
        if lengths.ndim != 1 or lengths.size == 0 or times.shape != lengths.shape:
            raise InputError("sizes and ready_us need one number each for every gradient")
        if lengths.dtype.kind not in "iu" or (lengths <= 0).any():
            raise InputError("sizes must be whole numbers of bytes, above 0")
        if not np.isfinite(times).all() or (np.diff(times) < 0).any():
            raise InputError("ready_us must be finite and ascend: list gradients as they get ready")
        self._topology, self._options = topology, options
        self._sizes: list[int] = lengths.tolist()
        self._ready = times
        self._known_us: dict[int, float] = {}

    def outcome(self, strategy: Strategy) -> Split:
        segments = strategy.segments(self._sizes)
        sizes = [sum(self._sizes[segment.start : segment.stop]) for segment in segments]
        lasts, times = [segment[-1] for segment in segments], list(map(self._time_us, sizes))
        finish = -np.inf
        for last, time in zip(lasts, times, strict=True):
            finish = max(finish, self._ready[last]) + time
        return Split(lasts, sizes, times, float(finish - self._ready[-1]))

    def promising_splits(self) -> list[list[int]]:
        """The best for each number of segments, by times interpolated between simulated sizes."""
        totals = np.cumsum([0, *self._sizes])
        octaves = np.log2(totals[-1] / min(self._sizes))
        knots = np.unique(np.geomspace(min(self._sizes), totals[-1], int(octaves) + 2).round())
        knot_times = [self._time_us(int(size)) for size in knots]

        # finish[k, n] is when k segments that hold the first n gradients can be done, and
        # start[k, n] is where the last of them then begins.
        count = len(self._sizes)
        finish = np.full((min(MOST_SEGMENTS, count) + 1, count + 1), np.inf)
        finish[0, 0] = -np.inf
        start = np.zeros(finish.shape, np.int64)
        for end in range(1, count + 1):
            times = np.interp(totals[end] - totals[:end], knots, knot_times)
            choices = np.maximum(finish[:-1, :end], self._ready[end - 1]) + times
            finish[1:, end], start[1:, end] = choices.min(axis=1), choices.argmin(axis=1)
        return [_trace_back(start, segments) for segments in range(1, len(start))]

    def _time_us(self, size: int) -> float:
        if size not in self._known_us:
            result = predict(self._topology, "allreduce", size, **self._options)
            self._known_us[size] = result.time_us
        return self._known_us[size]


def _trace_back(start: Array, segments: int) -> list[int]:
    ends = [start.shape[1] - 1]
    for row in range(segments, 1, -1):
        ends.append(int(start[row, ends[-1]]))
    return [end - 1 for end in reversed(ends)]
