#!/usr/bin/env python3
"""Measures the cost of synthesising a schedule for 1 GiB, beside SMPI's ring of 512 ranks.

The cluster is of A2 servers, with a dead NIC, a dead link and a slow link.
"""

import argparse
import tempfile
from pathlib import Path

from simulator import measure, smpi

FAULTS = (
    "[{nic: 9, down_at: 0}, {link: [0, 1], bandwidth_factor: 0.2}, {link: [20, 21], down_at: 0}]"
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="plait_synthesise, of the target `benchmarks`")
    parser.add_argument("--ranks", type=int, action="append", help="by default, 64 and 1,024")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        baseline = smpi(folder, "allreduce", 512)
        print(f"SMPI's ring of 512 ranks: {baseline}\n")
        print("| Ranks | Operator | Transfers | CPU time | Over SMPI's | Memory |")
        print("|--:|---|--:|--:|--:|--:|")
        for ranks in arguments.ranks or (64, 1024):
            (folder / "topology.yaml").write_text(
                f"product: atlas-800t-a2\nservers: {ranks // 8}\nfaults: {FAULTS}\n"
            )
            for op in ("allgather", "allreduce", "broadcast"):
                command = [str(arguments.program.resolve()), "topology.yaml", op]
                seconds, mib, transfers = measure(command, folder)
                ratio = seconds / baseline.cpu_seconds
                print(
                    f"| {ranks:,} | {op} | {int(transfers):,} | {seconds:.1f} s | {ratio:.2f} "
                    f"| {mib:.0f} MiB |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
