"""The published timings that accuracy.py reads, and how each was measured."""

import csv
from dataclasses import dataclass
from pathlib import Path

LONG = 16 << 20


@dataclass(frozen=True)
class Table:
    title: str
    files: tuple[str, ...]
    # The lines of a topology, apart from its servers.
    topology: str
    engine: str
    # The calls issued back to back, up to 16 MiB and above. 0 means one synchronised call.
    iters: tuple[int, int]
    # Whether every second size of each sweep is given to the fit.
    is_fitted: bool
    # The highest errors that pass, in percent, below 16 MiB and from there up.
    median_limits: tuple[float, float]
    tail_limits: tuple[float, float]


A2 = "product: atlas-800t-a2"
A3 = "product: atlas-800t-a3\ncann: 8.5"
ASCEND_950 = "product: ascend-950\ncann: 9.1"
ASCEND_950_NEWER = "product: ascend-950\ncann: 9.2"

# The A3's calls came from a PyTorch loop. A short one found the device idle. Longer ones queued up,
# so that the launch of each overlapped the one before.
PYTORCH_LOOP = (1, 20)

TABLES = (
    Table("A2", ("a2_aiconfigurator_hccltest",), A2, "host", (20, 20), True, (15, 5), (48, 15)),
    Table(
        "A2 unaligned",
        ("a2_aiconfigurator_hccltest_unaligned",),
        A2,
        "host",
        (20, 20),
        False,
        (15, 10),
        (45, 45),
    ),
    Table("A2 profiles", ("a2-profiles/1server",), A2, "host", (20, 20), False, (15, 5), (15, 10)),
    Table("A2 over RoCE", ("a2-profiles/roce",), A2, "host", (20, 20), False, (15, 5), (15, 10)),
    Table(
        "A2 single calls", ("a2_pypto_single_call",), A2, "host", (0, 0), False, (15, 15), (55, 55)
    ),
    Table(
        "A3",
        ("a3_msmodeling_1server", "a3_msmodeling_2servers"),
        A3,
        "aiv",
        PYTORCH_LOOP,
        True,
        (10, 5),
        (28, 28),
    ),
    Table(
        "A3 Broadcast",
        ("a3_hudingyi_broadcast",),
        A3,
        "aiv",
        PYTORCH_LOOP,
        False,
        (10, 10),
        (35, 28),
    ),
    Table(
        "950, CANN 9.1",
        ("ascend-950/cann91_1server", "ascend-950/cann91_servers"),
        ASCEND_950,
        "aicpu",
        (20, 20),
        True,
        (15, 10),
        (40, 25),
    ),
    Table(
        "950, CANN 9.2",
        ("ascend-950/cann92_1server",),
        ASCEND_950_NEWER,
        "aicpu",
        (20, 20),
        True,
        (15, 10),
        (25, 25),
    ),
    Table(
        "950 single calls, 9.1",
        ("ascend-950/single_call_cann91",),
        ASCEND_950,
        "aicpu",
        (0, 0),
        False,
        (15, 15),
        (28, 28),
    ),
    Table(
        "950 single calls, 9.2",
        ("ascend-950/single_call_cann92",),
        ASCEND_950_NEWER,
        "aicpu",
        (0, 0),
        False,
        (15, 15),
        (28, 28),
    ),
)


@dataclass(frozen=True, order=True)
class Sweep:
    op: str
    ranks: int
    servers: int
    dtype: str


@dataclass(frozen=True, order=True)
class Row:
    sweep: Sweep
    size: int
    measured: float
    iters: int
    is_fitted: bool


def read_rows(folder: Path, table: Table) -> list[Row]:
    timings: list[tuple[Sweep, int, float]] = []
    for name in table.files:
        with (folder / f"{name}.csv").open() as file:
            for line in csv.DictReader(file):
                sweep = Sweep(line["op"], int(line["ranks"]), int(line["servers"]), line["dtype"])
                timings.append((sweep, int(line["bytes"]), float(line["time_us"])))
    # Repeated timings of one call stay on the same side of the split.
    calls = sorted({(sweep, size) for sweep, size, _ in timings})
    fitted = set(calls[::2]) if table.is_fitted else set()
    return [
        Row(sweep, size, time, table.iters[size > LONG], (sweep, size) in fitted)
        for sweep, size, time in sorted(timings)
    ]
