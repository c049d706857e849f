import itertools

import numpy as np
import pytest

import plait
from plait._runtime.fusion import Strategy
from plait.hccl.split.advice import predict_split, suggest_split

# A ring of two then takes bytes / 10^4 microseconds.
PAIR = {"product": "ideal", "servers": 2, "network": {"bandwidth": "10GB/s", "latency": "0us"}}


@pytest.mark.parametrize(
    ("strategy", "sizes", "lengths"),
    [
        # The examples of the vendor's documents.
        (Strategy(last_indices=[20, 100, 159]), [1] * 160, [21, 80, 59]),
        (Strategy(shares=[60, 20, 20]), [10] * 15, [9, 3, 3]),
        (Strategy(), [1] * 10000, [9654, 346]),
        (Strategy(), [5, 5], [2]),
        (Strategy(last_indices=[0], shares=[50, 50]), [1] * 4, [2, 2]),
        (Strategy(last_indices=[1]), [1] * 5, [2, 3]),
        (Strategy(last_indices=[1, 70, 80]), [1] * 5, [2, 3]),
        (Strategy(shares=[0, 0, 100]), [1] * 5, [1, 1, 3]),
        (Strategy(shares=[50, 50]), [], []),
    ],
)
def test_segments(strategy, sizes, lengths):
    segments = strategy.segments(sizes)
    assert list(map(len, segments)) == lengths
    assert list(itertools.chain(*segments)) == list(range(len(sizes)))


def test_exposed_time_follows_a_worked_example():
    sizes, ready = [4_000_000, 2_000_000, 1_000_000], [0, 100, 650]
    # The calls run from 0 to 400, from 400 to 600, and from 650 to 750.
    apart = predict_split(PAIR, sizes, ready, by_idx=[0, 1, 2], algorithm="ring")
    assert apart.time_us == pytest.approx([400, 200, 100])
    assert apart.exposed_us == pytest.approx(100)
    together = predict_split(PAIR, sizes, ready, by_size=[100], algorithm="ring")
    assert (together.indices, together.exposed_us) == ([2], pytest.approx(700))


def test_the_suggestion_is_the_best_of_all_splits():
    cluster = {**PAIR, "network": {"bandwidth": "10GB/s", "latency": "20us"}}
    random = np.random.default_rng(1)
    sizes, ready = random.integers(1, 50, 6) * 80_000, random.uniform(0, 300, 6).cumsum()
    every = [
        predict_split(cluster, sizes, ready, by_idx=[*cuts, 5], algorithm="ring").exposed_us
        for count in range(6)
        for cuts in itertools.combinations(range(5), count)
    ]
    best = suggest_split(cluster, sizes, ready, algorithm="ring")
    assert best.exposed_us == pytest.approx(min(every))
    assert best.exposed_us < predict_split(cluster, sizes, ready, algorithm="ring").exposed_us


@pytest.mark.parametrize(
    ("sizes", "ready"),
    [([], []), ([4, 4], [0]), ([4, -4], [0, 1]), ([4, 4], [1, 0]), ([4], [float("nan")])],
)
def test_bad_gradients_are_refused(sizes, ready):
    with pytest.raises(plait.InputError):
        suggest_split(PAIR, sizes, ready)


def test_the_strategy_decides_the_calls(launch, calls_in):
    script = """
import numpy as np
from plait import hccl_ops
from plait.hccl.manage.api import create_group
from plait.hccl.split.api import *

gradients = [np.full(100, index, np.float32) for index in range(30)]
for group in ("default", "by_idx", "by_size", "apart", "together"):
    create_group(group, 2, [0, 1])
set_split_strategy_by_idx([3, 7, 29], "by_idx")
set_split_strategy_by_size([10, 20, 30, 40], "by_size")
set_split_strategy_by_idx([29], "by_size")
for group, fusion in dict(default=1, by_idx=1, by_size=1, apart=0, together=2).items():
    sums = hccl_ops.allreduce(gradients, "sum", fusion, group=group)
    np.testing.assert_array_equal(sums, 2 * np.array(gradients))
"""
    job = launch("-c", script, ranks=2)
    assert job.returncode == 0, job.stderr
    calls = {group: count for (group, _), count in calls_in(job.stderr).items()}
    assert calls == {"default": 2, "by_idx": 3, "by_size": 4, "apart": 30, "together": 1}


def test_the_example_runs(launch, examples):
    job = launch(examples / "sweep.py", topology=None)
    default, better = (float(line.split()[-2]) for line in job.stdout.splitlines()[-2:])
    assert 0 < better < default
