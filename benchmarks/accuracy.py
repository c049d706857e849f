#!/usr/bin/env python3
"""Compares `plait predict --algo stock` with published timings, and fails on a regression.

docs/accuracy.md describes the tables, which are not part of the repository.
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

LARGE = 16 << 20
A2, A3 = "atlas-800t-a2", "atlas-800t-a3"


@dataclass(frozen=True)
class Source:
    title: str
    files: tuple[str, ...]
    product: str
    engine: str
    iters: int
    # The highest median error that passes, in percent: below 16 MiB, and from there up.
    limits: tuple[float, float]


A2_FITTED = Source("A2", ("a2_aiconfigurator_hccltest",), A2, "host", 20, (15, 5))
A3_FITTED = Source("A3", ("a3_msmodeling_1server", "a3_msmodeling_2servers"), A3, "aiv", 1, (15, 5))
SOURCES = (
    A2_FITTED,
    A3_FITTED,
    Source("A3 broadcast, not fitted", ("a3_hudingyi_broadcast",), A3, "aiv", 1, (25, 16)),
    Source(
        "A2 unaligned, not fitted",
        ("a2_aiconfigurator_hccltest_unaligned",),
        A2,
        "host",
        20,
        (23, 19),
    ),
    Source("A2 single calls, not fitted", ("a2_pypto_single_call",), A2, "host", 1, (55, 55)),
)


@dataclass(frozen=True, order=True)
class Sweep:
    op: str
    ranks: int
    servers: int
    dtype: str


@dataclass(frozen=True, order=True)
class Point:
    size: int
    measured: float
    predicted: float

    @property
    def error(self) -> float:
        return 100 * abs(self.predicted / self.measured - 1)


Curves = dict[Sweep, list[Point]]


def predict(plait: str, source: Source, sweep: Sweep, sizes: list[int]) -> list[float]:
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as topology:
        npus = [sweep.ranks // sweep.servers] * sweep.servers
        print(f"product: {source.product}\nservers: {npus}", file=topology, flush=True)
        options = {
            "topology": topology.name,
            "op": sweep.op,
            "dtype": sweep.dtype,
            "bytes": ",".join(map(str, sizes)),
            "algo": "stock",
            "engine": source.engine,
            "iters": source.iters,
            "format": "json",
        }
        output = subprocess.check_output(
            [plait, "predict", *(f"--{key}={value}" for key, value in options.items())],
            env={key: value for key, value in os.environ.items() if not key.startswith("HCCL_")},
        )
    return [row["time_us"] for row in json.loads(output)["results"]]


def compare(plait: str, folder: Path, source: Source) -> Curves:
    measured: dict[Sweep, dict[int, float]] = defaultdict(dict)
    for name in source.files:
        with (folder / f"{name}.csv").open() as table:
            for row in csv.DictReader(table):
                sweep = Sweep(row["op"], int(row["ranks"]), int(row["servers"]), row["dtype"])
                measured[sweep][int(row["bytes"])] = float(row["time_us"])
    curves = {}
    for sweep, times in sorted(measured.items()):
        predicted = predict(plait, source, sweep, list(times))
        curves[sweep] = sorted(
            Point(*row) for row in zip(times, times.values(), predicted, strict=True)
        )
    return curves


def report(source: Source, curves: Curves) -> bool:
    """Prints a row of the table for each range of sizes, and tells whether all pass."""
    passed = True
    for is_large, limit in zip((False, True), source.limits, strict=True):
        errors = [
            p.error for points in curves.values() for p in points if (p.size >= LARGE) == is_large
        ]
        if not errors:
            continue
        median = statistics.median(errors)
        passed &= median <= limit
        sizes = "16 MiB and up" if is_large else "below 16 MiB"
        tail = statistics.quantiles(errors, n=10, method="inclusive")[-1]
        print(
            f"| {source.title} | {sizes} | {len(errors)} | {median:.1f}% | {tail:.0f}% "
            f"| {max(errors):.0f}% | {limit:g}%{'' if median <= limit else ' EXCEEDED'} |"
        )
    return passed


def plot(curves: Curves, file: Path) -> None:
    # Only this needs Matplotlib.
    from matplotlib.figure import Figure
    from matplotlib.ticker import FuncFormatter

    def size_label(size: float, _: int) -> str:
        power = min(3, max(0, (int(size).bit_length() - 1) // 10))
        return f"{size / 1024**power:g} {('B', 'KiB', 'MiB', 'GiB')[power]}"

    ops = sorted({sweep.op for sweep in curves})
    ranks = sorted({sweep.ranks for sweep in curves})
    figure = Figure(figsize=(10, 7), layout="constrained")
    for op, axes in zip(ops, figure.subplots(2, 2, sharex=True).flat, strict=True):
        for sweep, points in curves.items():
            if sweep.op != op:
                continue
            sizes = [point.size for point in points]
            colour = f"C{ranks.index(sweep.ranks)}"
            axes.plot(sizes, [p.measured for p in points], ".", color=colour)
            axes.plot(
                sizes,
                [p.predicted for p in points],
                color=colour,
                lw=1,
                label=f"{sweep.ranks} ranks",
            )
        axes.set(title=op, yscale="log", ylabel="time (µs)")
        axes.set_xscale("log", base=32)
        axes.xaxis.set_major_formatter(FuncFormatter(size_label))
        axes.grid(alpha=0.3)
        axes.legend(title="line: predicted\ndots: measured")
    figure.savefig(file, dpi=90)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plait", help="the plait command")
    parser.add_argument("measurements", type=Path, help="the folder of tables")
    parser.add_argument(
        "--plots", type=Path, help="draw accuracy-a2.png and -a3.png in this folder"
    )
    arguments = parser.parse_args()

    print("| Table | Sizes | Rows | Median | 90th percentile | Worst | Limit |")
    print("|---" * 7 + "|")
    passed = True
    for source in SOURCES:
        curves = compare(arguments.plait, arguments.measurements, source)
        passed &= report(source, curves)
        if arguments.plots and source in (A2_FITTED, A3_FITTED):
            plot(curves, arguments.plots / f"accuracy-{source.title.lower()}.png")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
