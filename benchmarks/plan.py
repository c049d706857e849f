#!/usr/bin/env python3
"""Measures the cost of `plait plan` beside SMPI's ring of 512 ranks, and fails above its limits.

Every figure is of a whole process and its children: CPU time, and the peak resident memory of the
largest. The plan runs one simulation at a time.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from simulator import measure, smpi

EXAMPLES = Path(__file__).resolve().parents[1] / "examples/replay"
MOST_MIB = 2048
NETWORKS = {
    "non-blocking": "",
    "leaves, 2:1": "servers_per_leaf: 16, oversubscription: 2",
    "rails, 4:1": "wiring: rail, oversubscription: 4",
}


@dataclass(frozen=True)
class Case:
    title: str
    model: str
    npus: int
    # As a multiple of SMPI's time.
    most_time: int


CASES = [
    Case("Llama 70B", "llama-70b.json", 512, 4),
    Case("DeepSeek-V3", "deepseek-v3.json", 4096, 12),
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plait", type=Path, help="the program")
    parser.add_argument("--network", choices=NETWORKS, action="append", help="by default, all")
    arguments = parser.parse_args()
    passed = True
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        baseline = smpi(folder, "allreduce", 512)
        print(f"SMPI's ring of 512 ranks: {baseline}\n")
        print("| Model | NPUs | Network | CPU time | Over SMPI's | Memory | Estimate's error |")
        print("|---|--:|---|--:|--:|--:|--:|")
        for case in CASES:
            for network in arguments.network or NETWORKS:
                (folder / "topology.yaml").write_text(
                    f"product: atlas-800t-a2\nservers: {case.npus // 8}\n"
                    f"network: {{{NETWORKS[network]}}}\n"
                )
                command = [str(arguments.plait.resolve()), "plan", str(EXAMPLES / case.model)]
                command += ["-t", "topology.yaml", "--jobs", "1", "--format", "json"]
                seconds, mib, output = measure(command, folder)
                rows = json.loads(output)["results"]
                error = max(abs(row["estimate_ms"] / row["step_ms"] - 1) for row in rows)
                ratio = seconds / baseline.cpu_seconds
                passed &= ratio <= case.most_time and mib <= MOST_MIB
                print(
                    f"| {case.title} | {case.npus:,} | {network} | {seconds:.1f} s | {ratio:.1f} "
                    f"| {mib:.0f} MiB | {100 * error:.1f}% |",
                    flush=True,
                )
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
