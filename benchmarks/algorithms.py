#!/usr/bin/env python3
"""Compare `auto` with the lower bound and with `stock`, in simulated time.

Prints the tables of docs/algorithms.md. The exit status is 1 if that page lacks one of their rows.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs/algorithms.md"
OPS = ["allreduce", "allgather", "reduce_scatter", "alltoall", "broadcast"]
FULL_SERVERS = ["2", "4", "16"]
UNEVEN_SERVERS = ["[8, 4]", "[8, 8, 6]"]
SIZES = "64KiB:1GiB"
LARGE = 64 << 20


@dataclass(frozen=True)
class Result:
    size: int
    algorithm: str
    time_us: float
    bound_us: float


@dataclass(frozen=True)
class Plait:
    program: str
    detail: bool

    def predict(self, topology: str, op: str, sizes: str, *flags: str) -> list[Result]:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "topology.yaml")
            file.write_text(topology)
            command = [self.program, "predict", "-t", str(file), "--op", op, "--bytes", sizes]
            output = subprocess.check_output([*command, *flags, "--format", "json"])
        return [
            Result(row["bytes"], row["algorithm"], row["time_us"], row["bound_us"])
            for row in json.loads(output)["results"]
        ]


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    cells: dict[str, list[str]]

    @property
    def rows(self) -> list[str]:
        return [f"| {servers} | {' | '.join(cells)} |" for servers, cells in self.cells.items()]

    def __str__(self) -> str:
        head = [f"| Servers | {' | '.join(self.columns)} |", "|" + "---|" * (len(self.columns) + 1)]
        return "\n".join([self.title, "", *head, *self.rows, ""])


def against_bound(plait: Plait) -> Table:
    rows: dict[str, list[str]] = {}
    for servers in FULL_SERVERS:
        topology = f"product: ideal\nnpus_per_server: 8\nservers: {servers}\n"
        results = [plait.predict(topology, op, "1GiB")[0] for op in OPS]
        rows[servers] = [f"{r.time_us / r.bound_us:.3f} ({r.algorithm})" for r in results]
    return Table("auto / bound, ideal, 1 GiB", OPS, rows)


def summary(pairs: list[tuple[Result, Result]]) -> str:
    gains = [stock.time_us / auto.time_us for stock, auto in pairs]
    return f"{statistics.geometric_mean(gains):.2f} ({min(gains):.2f})"


def against_stock(plait: Plait, engines: list[str]) -> Iterator[Table]:
    tables: dict[str, dict[str, list[str]]] = {engine: {} for engine in engines}
    for servers in FULL_SERVERS + UNEVEN_SERVERS:
        topology = f"product: atlas-800t-a2\nservers: {servers}\n"
        for op in OPS:
            stock = plait.predict(topology, op, SIZES, "--algo", "stock", "--engine", "host")
            for engine in engines:
                auto = plait.predict(topology, op, SIZES, "--engine", engine)
                pairs = list(zip(stock, auto, strict=True))
                cells = tables[engine].setdefault(servers, [])
                cells.append(summary(pairs))
                if op == "broadcast":
                    cells.append(summary([pair for pair in pairs if pair[0].size >= LARGE]))
                if plait.detail:
                    gains = (f"{s.time_us / a.time_us:.2f}:{a.algorithm}" for s, a in pairs)
                    print(engine, servers, op, *gains, flush=True)
    for engine, rows in tables.items():
        title = f"stock on host / auto on {engine}, A2, {SIZES}: geometric mean (worst size)"
        yield Table(title, [*OPS, "broadcast from 64 MiB"], rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plait", help="the plait program")
    parser.add_argument("--detail", action="store_true", help="also print every size")
    arguments = parser.parse_args()
    plait = Plait(arguments.plait, arguments.detail)
    tables = [against_bound(plait), *against_stock(plait, ["host", "host_ts"])]
    print(*tables, sep="\n")
    stated = PAGE.read_text().splitlines()
    missing = [row for table in tables for row in table.rows if row not in stated]
    for row in missing:
        print(f"{PAGE.name} lacks {row}", file=sys.stderr)
    return 1 if missing else 0


if __name__ == "__main__":
    sys.exit(main())
