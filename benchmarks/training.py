#!/usr/bin/env python3
"""Compares `plait replay` with published training runs on A2, and fails if it misses its limits.

It also fits the product's compute parameters to them, once for each family of models with that
family left out. docs/models.md describes the table, which is not part of the repository.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from training_runs import Run, read_runs

PRODUCT = "atlas-800t-a2"
# Of the median error, in percent.
MOST_ERROR = 10
# A run that is further off than this part counts by its distance, and not by the square of that.
USUAL_ERROR = 0.03
# The part by which a parameter is changed to find the slope of a step's time.
PROBE = 0.1
# How often the slopes are found anew, at the fit so far.
ROUNDS = 2
# Doubling a parameter weighs as much as one run that is off by this part.
PULL_TO_START = 0.1
LEAST_FACTOR = 0.05


@dataclass(frozen=True)
class Parameter:
    """A key under `compute`. Time is nearly linear in a fraction, and in a rate's inverse."""

    key: str
    is_rate: bool
    # A fit starts here, and is drawn here where the runs say nothing. No run informs these values.
    start: float
    unit: str = ""

    def value(self, linear: float) -> float:
        return self.start / linear if self.is_rate else min(1.0, self.start * linear)


PARAMETERS = [
    # Large products in a profile of a chip with 24 cube cores.
    Parameter("tflops_16", True, 311),
    # Three quarters of the memory's nominal bandwidth.
    Parameter("memory", True, 1200, "GB/s"),
    # Fused attention in a profile, less its products, scaled from 20 cores to 24.
    Parameter("gigascores", True, 300),
    Parameter("memory_overlap", False, 0.5),
    Parameter("stream_overlap", False, 0.5),
    Parameter("fused_overlap", False, 0.5),
]

Vector = NDArray[np.float64]


@dataclass(frozen=True)
class Prediction:
    run: Run
    tokens_per_s_per_npu: float
    memory_gib: float
    fits: bool
    is_in_range: bool

    @property
    def error(self) -> float:
        return 100 * (self.tokens_per_s_per_npu / self.run.tokens_per_s_per_npu - 1)


def compute_keys(linear: Vector) -> str:
    return ", ".join(
        f"{parameter.key}: {parameter.value(x):.4g}{parameter.unit}"
        for parameter, x in zip(PARAMETERS, linear, strict=True)
    )


@dataclass(frozen=True)
class Replayer:
    plait: Path
    algorithm: str
    scripts: Path | None

    def predict(self, run: Run, linear: Vector | None = None) -> Prediction:
        """Without parameters, it uses the product's own."""
        keys = "" if linear is None else compute_keys(linear)
        with tempfile.TemporaryDirectory() as folder:
            topology, flags = Path(folder, "topology.yaml"), Path(folder, "flags.txt")
            topology.write_text(
                f"product: {PRODUCT}\nservers: {run.servers}\ncompute: {{{keys}}}\n"
            )
            flags.write_text(run.flags)
            workload = self.scripts / run.script if self.scripts else flags
            command = [str(self.plait), "replay", str(workload), "-t", str(topology)]
            command += ["--algo", self.algorithm, "--format", "json"]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"{run.name}: {done.stderr}")
        result = json.loads(done.stdout)["results"][0]
        rate = result["tokens_per_s_per_npu"]
        measured_ms = result["step_ms"] * rate / run.tokens_per_s_per_npu
        is_in_range = result["low_ms"] <= measured_ms <= result["high_ms"]
        return Prediction(run, rate, result["memory_GiB"], result["fits"], is_in_range)

    def relative_times(self, runs: Sequence[Run], linear: Vector) -> Vector:
        """Returns each step's predicted time over the measured one."""
        return np.array([1 / (1 + self.predict(run, linear).error / 100) for run in runs])


@dataclass(frozen=True)
class LinearModel:
    """The runs' relative times near one choice of the parameters."""

    centre: Vector
    times: Vector
    slopes: Vector

    def fit(self, chosen: Sequence[bool]) -> Vector:
        """Minimises Huber's loss over the chosen runs, by reweighted least squares."""
        times, slopes = self.times[list(chosen)], self.slopes[list(chosen)]
        prior = PULL_TO_START * np.eye(len(PARAMETERS))
        change = np.zeros(len(PARAMETERS))
        for _ in range(50):
            errors = np.abs(times + slopes @ change - 1)
            weights = np.sqrt(USUAL_ERROR / np.maximum(errors, USUAL_ERROR))
            rows = np.vstack([slopes * weights[:, None], prior])
            wanted = np.concatenate([(1 - times) * weights, prior @ (1 - self.centre)])
            change = np.linalg.lstsq(rows, wanted, rcond=None)[0]
        return np.maximum(self.centre + change, LEAST_FACTOR)


def linearise(replayer: Replayer, runs: Sequence[Run], centre: Vector) -> LinearModel:
    times = replayer.relative_times(runs, centre)
    probes = [centre + PROBE * step for step in np.eye(len(PARAMETERS))]
    slopes = np.array([(replayer.relative_times(runs, x) - times) / PROBE for x in probes])
    return LinearModel(centre, times, slopes.T)


def leave_families_out(replayer: Replayer, runs: Sequence[Run]) -> tuple[list[Prediction], Vector]:
    """Returns each run as a fit without its family predicts it, and the fit to all runs."""
    fitted = np.ones(len(PARAMETERS))
    for _ in range(ROUNDS):
        model = linearise(replayer, runs, fitted)
        fitted = model.fit([True] * len(runs))
    without_family = [model.fit([other.family != run.family for other in runs]) for run in runs]
    return list(map(replayer.predict, runs, without_family)), fitted


def summarise(title: str, predictions: Sequence[Prediction]) -> bool:
    errors = [abs(prediction.error) for prediction in predictions]
    median = statistics.median(errors)
    print(
        f"{title}: median error {median:.1f}%, worst {max(errors):.0f}%; of {len(errors)} runs,"
        f" {sum(error <= MOST_ERROR for error in errors)} within {MOST_ERROR}%,"
        f" {sum(prediction.is_in_range for prediction in predictions)} within their range,"
        f" {sum(prediction.fits for prediction in predictions)} fit in memory"
    )
    return median <= MOST_ERROR and all(prediction.fits for prediction in predictions)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plait", type=Path, help="the program")
    parser.add_argument("table", type=Path, help="the published runs, in CSV")
    parser.add_argument("--grade", default="good", help="which runs, by the column `use`")
    parser.add_argument("--algo", default="stock", help="the runs used the vendor's library")
    parser.add_argument(
        "--scripts", type=Path, help="a copy of MindSpeed-LLM, to read its scripts instead of flags"
    )
    arguments = parser.parse_args()
    runs = read_runs(arguments.table, arguments.grade)
    replayer = Replayer(arguments.plait, arguments.algo, arguments.scripts)

    built_in = [replayer.predict(run) for run in runs]
    left_out, fitted = leave_families_out(replayer, runs)
    print("| Run | Published tokens/s/NPU | Error | With its family left out | GiB |")
    print("|---|--:|--:|--:|--:|")
    for own, other in zip(built_in, left_out, strict=True):
        print(
            f"| {own.run.name} | {own.run.tokens_per_s_per_npu:.0f} | {own.error:+.1f}% "
            f"| {other.error:+.1f}% | {own.memory_gib:.1f} |"
        )
    print(f"\nFitted to all runs: {compute_keys(fitted)}")
    families = len({run.family for run in runs})
    passed = summarise("With the product's parameters", built_in)
    passed &= summarise(f"With each of {families} families left out", left_out)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
