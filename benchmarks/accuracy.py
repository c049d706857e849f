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
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from accuracy_tables import LONG, TABLES, Row, Sweep, Table, read_rows

# Of the validated rows that were not fitted, this percentage must lie within their ranges.
LEAST_COVERAGE = 90
# The most that the high end of a validated range may be, as a multiple of its low end.
WIDEST_RANGE = 2
PLOTS = {"A2": "accuracy-a2.png", "A3": "accuracy-a3.png", "950, CANN 9.1": "accuracy-950.png"}


@dataclass(frozen=True)
class Result:
    row: Row
    predicted: float
    low: float
    high: float
    bound: float
    validated: bool

    @property
    def error(self) -> float:
        return 100 * abs(self.predicted / self.row.measured - 1)

    @property
    def factor(self) -> float:
        return max(self.predicted / self.row.measured, self.row.measured / self.predicted)

    @property
    def is_in_range(self) -> bool:
        return self.low <= self.row.measured <= self.high


def predict(plait: str, table: Table, sweep: Sweep, iters: int, rows: list[Row]) -> list[Result]:
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as topology:
        npus = [sweep.ranks // sweep.servers] * sweep.servers
        print(f"{table.topology}\nservers: {npus}", file=topology, flush=True)
        sizes = sorted({row.size for row in rows})
        options = {
            "topology": topology.name,
            "op": sweep.op,
            "dtype": sweep.dtype,
            "bytes": ",".join(map(str, sizes)),
            "algo": "stock",
            "engine": table.engine,
            "format": "json",
        }
        method = f"--iters={iters}" if iters else "--sync"
        environment = {k: v for k, v in os.environ.items() if not k.startswith("HCCL_")}
        output = subprocess.check_output(
            [plait, "predict", method, *(f"--{key}={value}" for key, value in options.items())],
            env=environment | {"PLAIT_LOG": "error"},
        )
    by_size = dict(zip(sizes, json.loads(output)["results"], strict=True))
    fields = ("time_us", "low_us", "high_us", "bound_us", "validated")
    return [Result(row, *(by_size[row.size][field] for field in fields)) for row in rows]


def compare(plait: str, table: Table, rows: list[Row]) -> list[Result]:
    runs = [(*key, list(run)) for key, run in groupby(rows, lambda row: (row.sweep, row.iters))]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        parts = pool.map(lambda run: predict(plait, table, *run), runs)
        return [result for part in parts for result in part]


def percentile(values: Sequence[float], percent: int) -> float:
    if len(values) == 1:
        return values[0]
    return statistics.quantiles(values, n=100, method="inclusive")[percent - 1]


def report_errors(table: Table, left_out: list[Result]) -> list[str]:
    """Prints a line for each range of sizes, and returns the limits that are exceeded."""
    failures = []
    for is_long, sizes in enumerate(("below 16 MiB", "from 16 MiB")):
        results = [result for result in left_out if (result.row.size >= LONG) == is_long]
        if not results:
            continue
        errors = [result.error for result in results]
        median, tail = statistics.median(errors), percentile(errors, 90)
        validated = [result for result in results if result.validated]
        in_range = sum(result.is_in_range for result in validated)
        factor = f"{percentile([r.factor for r in validated], 95):.2f}" if validated else ""
        print(
            f"| {table.title} | {sizes} | {len(errors)} | {median:.1f}% | {tail:.0f}% "
            f"| {max(errors):.0f}% | {f'{in_range} of {len(validated)}' if validated else ''} "
            f"| {factor} |"
        )
        for name, value, limit in (
            ("median", median, table.median_limits[is_long]),
            ("90th percentile", tail, table.tail_limits[is_long]),
        ):
            if value > limit:
                failures.append(f"{table.title}, {sizes}: the {name} is above {limit:g}%")
    return failures


def check_ranges(table: Table, results: list[Result]) -> list[str]:
    failures = [f"{r.row} is faster than its bound" for r in results if r.row.measured < r.bound]
    validated = [result for result in results if result.validated]
    failures += [
        f"{r.row} has too wide a range" for r in validated if r.high > WIDEST_RANGE * r.low
    ]
    covered = [result.is_in_range for result in validated if not result.row.is_fitted]
    if 100 * sum(covered) < LEAST_COVERAGE * len(covered):
        failures.append(f"{table.title}: only {sum(covered)} of {len(covered)} rows are in range")
    if table.is_fitted and not covered:
        failures.append(f"{table.title}: no row is validated")
    return failures


def write_fitted_rows(table: Table, rows: list[Row], folder: Path) -> None:
    with (folder / f"{Path(table.files[0]).name}.csv").open("w") as file:
        writer = csv.writer(file)
        writer.writerow(("op", "ranks", "servers", "dtype", "bytes", "time_us", "engine", "iters"))
        for row in rows:
            if row.is_fitted:
                call = (row.sweep.op, row.sweep.ranks, row.sweep.servers, row.sweep.dtype, row.size)
                writer.writerow((*call, row.measured, table.engine, row.iters))


def plot(results: list[Result], file: Path) -> None:
    # Only this needs Matplotlib.
    from matplotlib.figure import Figure
    from matplotlib.ticker import FuncFormatter

    def size_label(size: float, _: int) -> str:
        power = min(3, max(0, (int(size).bit_length() - 1) // 10))
        return f"{size / 1024**power:g} {('B', 'KiB', 'MiB', 'GiB')[power]}"

    curves = {sweep: list(run) for sweep, run in groupby(results, lambda r: r.row.sweep)}
    ops = sorted({sweep.op for sweep in curves} - {"sendrecv"})
    ranks = sorted({sweep.ranks for sweep in curves})
    figure = Figure(figsize=(10, 7), layout="constrained")
    for op, axes in zip(ops, figure.subplots(2, 2, sharex=True).flat, strict=True):
        for sweep, points in curves.items():
            if sweep.op != op:
                continue
            sizes = [point.row.size for point in points]
            colour = f"C{ranks.index(sweep.ranks)}"
            axes.plot(sizes, [p.row.measured for p in points], ".", color=colour)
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
    parser.add_argument("--plots", type=Path, help="draw the manual's plots in this folder")
    parser.add_argument(
        "--fitted-rows", type=Path, help="write the input of plait calibrate in this folder"
    )
    arguments = parser.parse_args()

    print("| Table | Sizes | Rows | Median | 90th percentile | Worst | In range | Error factor |")
    print("|---" * 8 + "|")
    failures = []
    for table in TABLES:
        rows = read_rows(arguments.measurements, table)
        results = compare(arguments.plait, table, rows)
        failures += report_errors(table, [r for r in results if not r.row.is_fitted])
        failures += check_ranges(table, results)
        if arguments.plots and table.title in PLOTS:
            plot(results, arguments.plots / PLOTS[table.title])
        if arguments.fitted_rows and table.is_fitted:
            write_fitted_rows(table, rows, arguments.fitted_rows)
    for failure in failures:
        print(failure, file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
