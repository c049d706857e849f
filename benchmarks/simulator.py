#!/usr/bin/env python3
"""Measures `plait predict` beside SimGrid's MPI simulator, and prints a Markdown table.

Every figure is of a whole process: its CPU time, user and system, and its peak resident memory.
The exit status is 1 if a target is missed. It takes about five minutes.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

MIB = 1 << 20
SMPI_ALGORITHMS = {"allreduce": "lr", "alltoall": "pair"}
PLAIT_ALGORITHMS = {"allreduce": "ring", "alltoall": "pairwise"}

# A message costs its latency plus its bytes, and SMPI does nothing that it can leave out.
SMPI_SETTINGS = [
    "network/model:CM02",
    "network/TCP-gamma:0",
    "network/crosstraffic:0",
    "surf/precision:1e-12",
    "smpi/wtime:0",
    "smpi/simulate-computation:no",
    "smpi/send-is-detached-thresh:0",
    "contexts/stack-size:128",
    "contexts/guard-size:0",
]

# A message crosses two of these links.
SMPI_PLATFORM = """<?xml version='1.0'?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="flat" prefix="n" suffix="" radical="0-{last}" speed="1Gf" bw="200Gbps" lat="1us"
           sharing_policy="SPLITDUPLEX" loopback_bw="1e18Bps" loopback_lat="0s"/>
</platform>
"""


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    mib: float
    simulated_ms: float

    def __str__(self) -> str:
        return f"{self.cpu_seconds:.2f} s, {self.mib:.0f} MiB"


@dataclass(frozen=True)
class Row:
    work: str
    ours: Cost
    baseline_name: str
    baseline: Cost
    #: The target: the baseline's CPU time over ours, and our memory.
    least_ratio: float
    most_mib: float = float("inf")

    @property
    def ratio(self) -> float:
        return self.baseline.cpu_seconds / self.ours.cpu_seconds

    @property
    def met(self) -> bool:
        return self.ratio >= self.least_ratio and self.ours.mib < self.most_mib

    def __str__(self) -> str:
        least = self.least_ratio
        target = f"{least:.0f}" if least >= 1 else f"1/{1 / least:.0f}"
        if self.most_mib < float("inf"):
            target += f", under {self.most_mib:.0f} MiB"
        cells = [
            self.work,
            str(self.ours),
            f"{self.baseline_name}: {self.baseline}",
            f"{self.ratio:.3g}",
            target + ("" if self.met else " **missed**"),
        ]
        return f"| {' | '.join(cells)} |"


def measure(command: list[str], folder: Path) -> tuple[float, float, str]:
    """Returns the CPU seconds, peak MiB and output of a command and all its children."""
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"this failed: {' '.join(command)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output


@cache
def smpi(folder: Path, op: str, ranks: int) -> Cost:
    if not (folder / "baseline").exists():
        source = Path(__file__).resolve().parent / "smpi" / "baseline.c"
        measure(["smpicc", "-O2", "-o", "baseline", str(source)], folder)
    (folder / "flat.xml").write_text(SMPI_PLATFORM.format(last=ranks - 1))
    (folder / "hosts").write_text("".join(f"n{rank}\n" for rank in range(ranks)))
    command = ["smpirun", "-np", str(ranks), "-no-privatize", "--log=root.thres:warning"]
    command += ["-platform", "flat.xml", "-hostfile", "hosts"]
    command += [f"--cfg={item}" for item in [f"smpi/{op}:{SMPI_ALGORITHMS[op]}", *SMPI_SETTINGS]]
    seconds, mib, output = measure([*command, "./baseline", op, str(64 * MIB)], folder)
    return Cost(seconds, mib, float(output) * 1e3)


def predict(plait: Path, folder: Path, topology: str, *flags: str) -> Cost:
    (folder / "topology.yaml").write_text(topology)
    command = [str(plait), "predict", "-t", "topology.yaml", "--format", "json", *flags]
    seconds, mib, output = measure(command, folder)
    return Cost(seconds, mib, json.loads(output)["results"][0]["time_us"] / 1e3)


def rows(plait: Path, folder: Path, shrink: int) -> Iterator[Row]:
    def flat(op: str, ranks: int, *flags: str) -> Cost:
        network = "{bandwidth: 200Gb/s, latency: 2us}"
        topology = f"{{product: ideal, servers: {ranks}, network: {network}}}"
        work = ["--op", op, "--bytes", "64MiB", "--algo", PLAIT_ALGORITHMS[op]]
        ours = predict(plait, folder, topology, *work, *flags)
        theirs = smpi(folder, op, ranks).simulated_ms
        print(f"{op}, {ranks}: {ours.simulated_ms:.4f} ms; SMPI {theirs:.4f} ms", file=sys.stderr)
        return ours

    def a2(servers: int, faults: str = "", algorithm: str = "auto") -> Cost:
        topology = f"{{product: atlas-800t-a2, servers: {servers}, faults: [{faults}]}}"
        work = ["--op", "allreduce", "--bytes", "256MiB", "--algo", algorithm]
        return predict(plait, folder, topology, *work)

    def hashed(servers: int, *flags: str) -> Cost:
        network = "{servers_per_leaf: 4, routing: ecmp, seed: 1}"
        topology = f"{{product: atlas-800t-a2, servers: {servers}, network: {network}}}"
        work = ["--op", "alltoall", "--bytes", f"{16 * servers}MiB", "--algo", "direct"]
        cost = predict(plait, folder, topology, *work, "--engine", "aicpu", *flags)
        print(f"ECMP, {servers} {' '.join(flags)}: {cost.simulated_ms:.6f} ms", file=sys.stderr)
        return cost

    def fewer(*counts: int) -> list[int]:
        return [max(1, count // shrink) for count in counts]

    sizes = fewer(512, 1024)
    for op, title in [("allreduce", "Ring AllReduce"), ("alltoall", "Pairwise AlltoAll")]:
        for ranks in sizes:
            yield Row(f"{title}, {ranks:,}", flat(op, ranks), "SMPI", smpi(folder, op, ranks), 20)
    rings = [(f"SMPI ring, {ranks:,}", smpi(folder, "allreduce", ranks)) for ranks in sizes]
    for ranks, (_, ring) in zip(sizes, rings, strict=True):
        exact = flat("allreduce", ranks, "--exact")
        yield Row(f"Ring, `--exact`, {ranks:,}", exact, "SMPI", ring, 3, ring.mib)

    many, some = fewer(2048, 128)
    yield Row(f"`auto`, {many:,} servers", a2(many), *rings[0], 1, 1024)
    slow = a2(some, "{link: [0, 1], bandwidth_factor: 0.25}")
    yield Row(f"`auto`, {some} servers, slow link", slow, *rings[1], 1, 1024)
    many, some = fewer(2000, 200)
    for algorithm in ("auto", "mesh+bruck"):
        tenth, whole = a2(some, algorithm=algorithm), a2(many, algorithm=algorithm)
        work = f"`{algorithm}`, {many:,} servers"
        yield Row(work, whole, f"{some} servers", tenth, 1 / 15, 10 * tenth.mib)

    # Four times the servers make 16 times the flows, and the same margin as above makes that 24.
    many, some, few = fewer(128, 32, 16)
    yield Row(f"ECMP, {many} servers", hashed(many), f"{some} servers", hashed(some), 1 / 24)
    yield Row(f"ECMP, {few} servers", hashed(few), "`--exact`", hashed(few, "--exact"), 1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plait", type=Path, help="the plait program of a Release build")
    parser.add_argument("--trial", action="store_true", help="tiny sizes, and no verdict")
    options = parser.parse_args()
    print("| Work | Plait | Baseline | CPU ratio | Target |\n|---|---|---|---|---|")
    all_met = True
    with tempfile.TemporaryDirectory() as folder:
        for row in rows(options.plait.resolve(), Path(folder), 64 if options.trial else 1):
            print(row, flush=True)
            all_met = all_met and row.met
    return 0 if all_met or options.trial else 1


if __name__ == "__main__":
    sys.exit(main())
