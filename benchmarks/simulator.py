#!/usr/bin/env python3
"""Measures the cost of `plait predict` and `plait replay`, and prints a Markdown table.

Each row is compared with SimGrid's MPI simulator (SMPI), or with another run of Plait. With
--baseline, each is compared with the same work on another build instead. Every figure is of a whole
process and its children: CPU time, user and system, and peak resident memory.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

MIB = 1 << 20
SMPI_ALGORITHMS = {"allreduce": "lr", "alltoall": "pair"}
TITLES = {"allreduce": "Ring AllReduce", "alltoall": "Pairwise AlltoAll"}
PLAIT_ALGORITHMS = {"allreduce": "ring", "alltoall": "pairwise"}

DENSE_MODEL = Path(__file__).resolve().parents[1] / "examples/replay/dense.yaml"
TWO_TO_ONE = "servers_per_leaf: 16, oversubscription: 2"
HASHED = "servers_per_leaf: 4, routing: ecmp, seed: 1"
THREE_TIERS = (
    "servers_per_leaf: 8, leaves_per_block: 16, core_oversubscription: 4, hop_latency: 1us"
)
SLOW_NIC = "{nic: 9, bandwidth_factor: 0.5}"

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
    approximate: bool = False
    expected_seconds: float = 0

    def __str__(self) -> str:
        return f"{self.cpu_seconds:.2f} s, {self.mib:.0f} MiB"


@dataclass(frozen=True)
class Work:
    """One run of `plait predict`, or of `plait replay` if it has a model."""

    title: str
    topology: str
    flags: tuple[str, ...]
    model: str = ""


@dataclass(frozen=True)
class SmpiWork:
    title: str
    op: str
    ranks: int


@dataclass(frozen=True)
class Row:
    work: Work
    compared_with: Work | SmpiWork
    takes_minutes: bool = False


def measure(command: list[str], folder: Path) -> tuple[float, float, str]:
    """Returns the CPU seconds, peak MiB and output of a command and all its children.

    Its log is left in the folder.
    """
    environment = {**os.environ, "PLAIT_LOG": "debug"}
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(
            command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=log, text=True
        ) as process,
    ):
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"this failed: {' '.join(command)}\n{(folder / 'log').read_text()}")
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


def predict(plait: Path, folder: Path, work: Work) -> Cost:
    (folder / "topology.yaml").write_text(work.topology)
    (folder / "model.yaml").write_text(work.model)
    action = ["replay", "model.yaml"] if work.model else ["predict"]
    command = [str(plait), *action, "-t", "topology.yaml", "--format", "json", *work.flags]
    seconds, mib, output = measure(command, folder)
    result = json.loads(output)["results"][0]
    simulated = result["step_ms"] if work.model else result["time_us"] / 1e3
    expected = re.findall(r"should take ([\d.]+) s", (folder / "log").read_text())
    return Cost(seconds, mib, simulated, result["approximate"], sum(map(float, expected)))


def predict_in_turns(programs: list[Path], folder: Path, work: Work, repeats: int) -> list[Cost]:
    """The median run of each program. Taking turns spreads any change of load over all of them."""
    runs: list[list[Cost]] = [[] for _ in programs]
    turns = list(zip(programs, runs, strict=True))
    for _ in range(repeats):
        for program, costs in turns:
            costs.append(predict(program, folder, work))
        turns.reverse()
    return [
        replace(
            costs[0],
            cpu_seconds=statistics.median(cost.cpu_seconds for cost in costs),
            mib=statistics.median(cost.mib for cost in costs),
        )
        for costs in runs
    ]


def flat(op: str, ranks: int) -> Work:
    network = "{bandwidth: 200Gb/s, latency: 2us}"
    return Work(
        f"{TITLES[op]}, {ranks:,}",
        f"{{product: ideal, servers: {ranks}, network: {network}}}",
        ("--op", op, "--bytes", "64MiB", "--algo", PLAIT_ALGORITHMS[op]),
    )


def a2(servers: int, algorithm: str, slow_link: bool = False) -> Work:
    faults = "{link: [0, 1], bandwidth_factor: 0.25}" if slow_link else ""
    return Work(
        f"`{algorithm}`, {servers:,} servers" + (", slow link" if slow_link else ""),
        f"{{product: atlas-800t-a2, servers: {servers}, faults: [{faults}]}}",
        ("--op", "allreduce", "--bytes", "256MiB", "--algo", algorithm),
    )


def ecmp(servers: int) -> Work:
    size = f"{16 * servers}MiB"
    return Work(
        f"`direct` AlltoAll, ECMP, {8 * servers:,}",
        cluster(servers, HASHED),
        ("--op", "alltoall", "--bytes", size, "--algo", "direct", "--engine", "aicpu"),
    )


def with_flags(work: Work, *flags: str) -> Work:
    return replace(work, title=f"{work.title}, `{' '.join(flags)}`", flags=work.flags + flags)


def unlimited(work: Work) -> Work:
    return with_flags(work, "--effort", "unlimited")


def cluster(servers: int, network: str, faults: str = "") -> str:
    keys = f"servers: {servers}, network: {{{network}}}, faults: [{faults}]"
    return f"{{product: atlas-800t-a2, {keys}}}"


def ten_faults(servers: int) -> str:
    """They are spread over the cluster, whose leaves must have 8 servers."""
    return ", ".join(
        [
            SLOW_NIC,
            f"{{nic: {4 * servers + 4}, bandwidth_factor: 0.7}}",
            "{link: [16, 19], bandwidth_factor: 0.25}",
            f"{{link: [{8 * servers - 2}, {8 * servers - 1}], bandwidth_factor: 0.5}}",
            "{uplink: [1, 0], down_at: 0}",
            f"{{uplink: [{servers // 12}, 5], down_at: 0}}",
            f"{{uplink: [{servers // 24}, 1], bandwidth_factor: 0.5}}",
            "{spine: 7, down_at: 0}",
            f"{{server: {servers * 3 // 5}, bandwidth_factor: 0.5}}",
            f"{{npu: {servers + 3}, late_by: 200us}}",
        ]
    )


def call(op: str, size: str, *flags: str) -> tuple[str, ...]:
    return ("--op", op, "--bytes", size, *flags)


def dense_step(replicas: int, topology: str) -> Work:
    model = DENSE_MODEL.read_text().replace("data: 16", f"data: {replicas}")
    return Work(f"A training step, {32 * replicas:,}", topology, (), model)


def large_works(shrink: int) -> list[Work]:
    """On the networks of topologies/a2-16384.yaml and a2-1024-ecmp.yaml, and on three tiers."""
    large, hashed, huge = 2048 // shrink, 128 // shrink, 8192 // shrink
    two_tiers = cluster(large, TWO_TO_ONE)
    all_reduce = call("allreduce", "256MiB")
    return [
        Work(f"Broadcast of 1 GiB, {8 * large:,}", two_tiers, call("broadcast", "1GiB")),
        Work(f"Scatter of 1 GiB, {8 * large:,}", two_tiers, call("scatter", "1GiB")),
        Work(f"One slow NIC, {8 * large:,}", cluster(large, TWO_TO_ONE, SLOW_NIC), all_reduce),
        Work(
            f"AlltoAll of 64 MiB, ECMP, {8 * hashed:,}",
            cluster(hashed, HASHED),
            call("alltoall", "64MiB"),
        ),
        ecmp(hashed),
        Work(
            f"`ring`, ECMP, {8 * hashed:,}",
            cluster(hashed, HASHED),
            (*all_reduce, "--algo", "ring"),
        ),
        dense_step(160 // shrink, two_tiers),
        Work(f"Ten faults, {8 * huge:,}", cluster(huge, THREE_TIERS, ten_faults(huge)), all_reduce),
    ]


def works_for_errors(shrink: int) -> list[Work]:
    """Jobs like the large ones, but small enough to be simulated rank by rank."""

    def work(title: str, servers: int, network: str, faults: str, *flags: str) -> Work:
        servers = max(2, servers // shrink)
        return Work(f"{title}, {8 * servers:,}", cluster(servers, network, faults), call(*flags))

    nhr = ("allreduce", "256MiB", "--algo", "mesh+nhr")
    servers = max(32, 512 // shrink)
    return [
        work(
            "`mesh+radix` Broadcast",
            64,
            TWO_TO_ONE,
            "",
            "broadcast",
            "1GiB",
            "--algo",
            "mesh+radix",
        ),
        work("`relay` Broadcast", 128, TWO_TO_ONE, "", "broadcast", "1GiB", "--algo", "relay"),
        work("AllReduce, one slow NIC", 128, TWO_TO_ONE, SLOW_NIC, *nhr),
        work("AllGather, one slow NIC", 128, TWO_TO_ONE, SLOW_NIC, "allgather", "1GiB"),
        work("AlltoAll, one slow NIC", 64, TWO_TO_ONE, SLOW_NIC, "alltoall", "64MiB"),
        Work(
            f"AllReduce, ten faults, {8 * servers:,}",
            cluster(servers, THREE_TIERS, ten_faults(servers)),
            call(*nhr),
        ),
        dense_step(max(1, 16 // shrink), cluster(64, TWO_TO_ONE)),
        work("AllReduce, ECMP", 128, HASHED, "", "allreduce", "256MiB"),
        work("AllGather, ECMP", 128, HASHED, "", "allgather", "256MiB"),
        work("AlltoAll, ECMP", 32, HASHED, "", "alltoall", "64MiB"),
    ]


def all_rows(shrink: int) -> list[Row]:
    def size(count: int) -> int:
        return max(2, count // shrink)

    def smpi_ring(ranks: int) -> SmpiWork:
        return SmpiWork(f"SMPI ring, {ranks:,}", "allreduce", ranks)

    def beside_reference(work: Work) -> Row:
        return Row(work, with_flags(work, "--simulator", "simgrid"))

    small, large = size(512), size(1024)
    return [
        *(
            Row(flat(op, ranks), SmpiWork("SMPI", op, ranks))
            for op in TITLES
            for ranks in (small, large)
        ),
        *(
            Row(with_flags(flat("allreduce", ranks), "--exact"), smpi_ring(ranks))
            for ranks in (small, large)
        ),
        Row(a2(size(2048), "auto"), smpi_ring(small)),
        Row(a2(size(128), "auto", slow_link=True), smpi_ring(large)),
        *(Row(work, smpi_ring(small)) for work in large_works(shrink)),
        *(Row(a2(size(2000), name), a2(size(200), name)) for name in ("auto", "mesh+bruck")),
        Row(unlimited(ecmp(size(128))), unlimited(ecmp(size(32))), takes_minutes=True),
        Row(unlimited(ecmp(size(16))), with_flags(ecmp(size(16)), "--exact")),
        beside_reference(flat("allreduce", size(256))),
        beside_reference(a2(size(16), "hierarchical")),
        beside_reference(ecmp(size(8))),
    ]


def print_cells(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*titles: str) -> None:
    print_cells(*titles)
    print("|---" * len(titles) + "|")


def compare_with_others(
    rows: list[Row], plait: Path, folder: Path, repeats: int, with_smpi: bool
) -> None:
    print_header("Work", "Plait", "Expected", "Compared with", "Its CPU time over Plait's")
    for row in rows:
        (ours,) = predict_in_turns([plait], folder, row.work, repeats)
        cost = f"{ours}{', approximate' * ours.approximate}"
        expected = f"{ours.expected_seconds:.1f} s"
        other = row.compared_with
        if isinstance(other, Work):
            (theirs,) = predict_in_turns([plait], folder, other, repeats)
        elif with_smpi:
            theirs = smpi(folder, other.op, other.ranks)
        else:
            print_cells(row.work.title, cost, expected, "", "")
            continue
        name = other.title.removeprefix(f"{row.work.title}, ")
        ratio = theirs.cpu_seconds / ours.cpu_seconds
        print_cells(row.work.title, cost, expected, f"{name}: {theirs}", f"{ratio:.3g}")
        times = f"{ours.simulated_ms:.6f} ms; {name}: {theirs.simulated_ms:.6f} ms"
        print(f"{row.work.title}: {times}", file=sys.stderr)


def compare_builds(
    rows: list[Row], plait: Path, baseline: Path, folder: Path, repeats: int
) -> None:
    print_header("Work", "Plait", "Baseline", "CPU time over the baseline's", "Simulated time")
    # Runs with these flags are left out, since an older build may not have them.
    works = [work for row in rows for work in (row.work, row.compared_with)]
    for work in dict.fromkeys(works):
        if not isinstance(work, Work) or {"--simulator", "--effort"} & set(work.flags):
            continue
        ours, theirs = predict_in_turns([plait, baseline], folder, work, repeats)
        verdict = "same" if ours.simulated_ms == theirs.simulated_ms else "**differs**"
        ratio = ours.cpu_seconds / theirs.cpu_seconds
        print_cells(work.title, ours, theirs, f"{ratio:.3f}", verdict)


def compare_efforts(works: list[Work], plait: Path, folder: Path) -> None:
    print_header("Work", "Error with the fewest classes", "CPU time", "With `--effort unlimited`")
    for work in works:
        rough = predict(plait, folder, with_flags(work, "--effort", "0"))
        exact = predict(plait, folder, unlimited(work))
        error = f"{rough.simulated_ms / exact.simulated_ms - 1:+.1%}"
        print_cells(work.title, error, f"{rough.cpu_seconds:.1f} s", f"{exact.cpu_seconds:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plait", type=Path, help="the plait program of a Release build")
    parser.add_argument("--baseline", type=Path, help="another plait to take turns with; no SMPI")
    parser.add_argument("--repeats", type=int, default=1, help="take the median of so many runs")
    parser.add_argument("--no-smpi", action="store_true", help="skip the runs of SMPI")
    parser.add_argument("--no-long", action="store_true", help="skip the row that takes minutes")
    parser.add_argument("--only", default="", metavar="TEXT", help="rows whose title contains it")
    parser.add_argument("--errors", action="store_true", help="measure the error of lockstep")
    parser.add_argument("--trial", action="store_true", help="tiny sizes, to try the script")
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    rows = [
        row
        for row in all_rows(64 if options.trial else 1)
        if options.only in row.work.title and not (options.no_long and row.takes_minutes)
    ]
    if not rows:
        parser.error(f"no row's title contains {options.only!r}")
    plait = options.plait.resolve()
    with tempfile.TemporaryDirectory() as name:
        if options.errors:
            compare_efforts(works_for_errors(64 if options.trial else 1), plait, Path(name))
        elif options.baseline:
            compare_builds(rows, plait, options.baseline.resolve(), Path(name), options.repeats)
        else:
            compare_with_others(rows, plait, Path(name), options.repeats, not options.no_smpi)


if __name__ == "__main__":
    main()
