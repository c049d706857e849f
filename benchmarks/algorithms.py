#!/usr/bin/env python3
"""Compare `auto` with the lower bound and with `stock`, in simulated time.

Prints the tables of docs/algorithms.md. Usage: algorithms.py PATH/TO/plait [--detail]
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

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


def print_table(title: str, rows: dict[str, list[str]], columns: list[str] = OPS) -> None:
    print(f"\n{title}\n\n| Servers | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for servers, cells in rows.items():
        print(f"| {servers} | {' | '.join(cells)} |", flush=True)


def against_bound(plait: Plait) -> None:
    rows: dict[str, list[str]] = {}
    for servers in FULL_SERVERS:
        topology = f"product: ideal\nnpus_per_server: 8\nservers: {servers}\n"
        results = [plait.predict(topology, op, "1GiB")[0] for op in OPS]
        rows[servers] = [f"{r.time_us / r.bound_us:.3f} ({r.algorithm})" for r in results]
    print_table("auto / bound, ideal, 1 GiB", rows)


def summary(pairs: list[tuple[Result, Result]]) -> str:
    gains = [stock.time_us / auto.time_us for stock, auto in pairs]
    return f"{statistics.geometric_mean(gains):.2f} ({min(gains):.2f})"


def against_stock(plait: Plait, engines: list[str]) -> None:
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
        print_table(title, rows, [*OPS, "broadcast from 64 MiB"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plait", help="the plait program")
    parser.add_argument("--detail", action="store_true", help="also print every size")
    parser.add_argument("--engine", action="append", help="of auto; default host and host_ts")
    arguments = parser.parse_args()
    plait = Plait(arguments.plait, arguments.detail)
    against_bound(plait)
    against_stock(plait, arguments.engine or ["host", "host_ts"])


if __name__ == "__main__":
    main()
