#!/usr/bin/env python3
"""Measures how the cost of the quick-start program on the virtual CANN grows with its ranks.

It runs on full A2 servers, with a thread and with a process for each rank, and prints a Markdown
table. CPU time is user and system time of the whole job.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[1] / "examples/hccl/quick_start/main.cpp"
NPUS_PER_SERVER = 8


def build(plait: Path, folder: Path) -> Path:
    toolkit, program = plait.parents[1] / "lib/plait/cann", folder / "quick_start"
    flags = [f"-I{toolkit}/include", f"-L{toolkit}/lib64", "-lhccl", "-lascendcl", "-pthread"]
    subprocess.check_call(["g++", "-O2", str(PROGRAM), *flags, "-o", str(program)])
    return program


def measure(plait: Path, program: Path, ranks: int, as_processes: bool) -> tuple[float, float]:
    """Returns the seconds that have passed, and the CPU seconds."""
    topology = program.parent / "topology.yaml"
    topology.write_text(f"{{product: atlas-800t-a2, servers: {ranks // NPUS_PER_SERVER}}}")
    command = [str(plait), "run", "-t", str(topology), *(["-n", str(ranks)] * as_processes)]
    started, before = time.monotonic(), os.times()
    ran = subprocess.run([*command, "--", str(program)], capture_output=True, text=True)
    passed, after = time.monotonic() - started, os.times()
    if ran.returncode != 0 or "warning" in ran.stderr or ran.stdout.count("rankId") != ranks:
        sys.exit(f"{ranks} ranks did not run cleanly:\n{ran.stderr}")
    cpu = after.children_user + after.children_system
    return passed, cpu - before.children_user - before.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plait", type=Path, help="the plait program of a Release build")
    parser.add_argument("--ranks", type=int, nargs="+", default=[64, 256, 1024])
    options = parser.parse_args()
    plait = options.plait.resolve()
    print("| Ranks | Each is a | Time | CPU time | CPU time over the first row's |")
    print("|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        program = build(plait, Path(folder))
        for kind in ("thread", "process"):
            first = 0.0
            for ranks in options.ranks:
                passed, cpu = measure(plait, program, ranks, kind == "process")
                first = first or cpu
                cells = f"{ranks:,} | {kind} | {passed:.1f} s | {cpu:.1f} s | {cpu / first:.1f}"
                print(f"| {cells} |", flush=True)


if __name__ == "__main__":
    main()
