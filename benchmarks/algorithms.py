#!/usr/bin/env python3
"""Compare Plait's choices with the lower bound, with `stock` and with `best`, in simulated time.

Each library runs on the engine that it uses on the product. This prints the tables of
docs/algorithms.md and docs/forest.md, and then each target beside the worst figure. The exit status
is 1 if those pages lack a row of the tables.
"""

import argparse
import functools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
PAGES = [DOCS / "algorithms.md", DOCS / "forest.md"]
KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
OPS = ["allreduce", "allgather", "reduce_scatter", "alltoall", "broadcast"]
ALL_OPS = [*OPS, "reduce", "scatter"]
A2, A3, BOX16 = "atlas-800t-a2", "atlas-800t-a3", "atlas-200t-a2-box16"
NPUS_PER_SERVER = {A2: 8, BOX16: 16, A3: 16, "ascend-950": 8, "atlas-800": 8}


@dataclass(frozen=True)
class Shape:
    product: str
    servers: tuple[int, ...]
    #: More keys of the topology, in YAML.
    more: str = ""

    @property
    def yaml(self) -> str:
        return f"{{product: {self.product}, servers: {list(self.servers)}, {self.more}}}"

    def __str__(self) -> str:
        return f"{list(self.servers)} {self.more}".strip()


def full_servers(product: str, count: int, more: str = "") -> Shape:
    return Shape(product, (NPUS_PER_SERVER[product],) * count, more)


def oversubscribed(product: str, servers_per_leaf: int, ratio: int) -> str:
    network = f"network: {{servers_per_leaf: {servers_per_leaf}, oversubscription: {ratio}}}"
    # Servers of one super-pod do not use the network.
    return f"servers_per_pod: 1, {network}" if product in (A3, "ascend-950") else network


@dataclass(frozen=True)
class Result:
    size: int
    algorithm: str
    library: str
    time_us: float
    bound_us: float

    @property
    def over_bound(self) -> float:
        return self.time_us / self.bound_us


@dataclass(frozen=True)
class Plait:
    program: str
    detail: bool

    def predict(self, shape: Shape, op: str, sizes: Iterable[int], *flags: str) -> list[Result]:
        if op != "alltoallv":
            return run(self.program, shape, op, "--bytes", ",".join(map(str, sizes)), *flags)
        # Even counts, which the planner may not look at.
        ranks = sum(shape.servers)
        rows = (",".join([str(size // 4 // ranks)] * ranks) for size in sizes)
        return [run(self.program, shape, op, *flags, counts=row)[0] for row in rows]


@functools.cache
def run(program: str, shape: Shape, op: str, *flags: str, counts: str = "") -> list[Result]:
    # The caller's variables would steer the predictions.
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("HCCL_", "PLAIT_"))}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "topology.yaml").write_text(shape.yaml)
        command = [program, "predict", "-t", f"{folder}/topology.yaml", "--op", op, *flags]
        if counts:
            Path(folder, "counts.csv").write_text(counts)
            command += ["--counts", f"{folder}/counts.csv"]
        output = subprocess.check_output(
            [*command, "--format", "json"], env={**variables, "PLAIT_LOG": "error"}
        )
    return [
        Result(row["bytes"], row["algorithm"], row["library"], row["time_us"], row["bound_us"])
        for row in json.loads(output)["results"]
    ]


@dataclass(frozen=True)
class Target:
    limit: float
    #: `min` where a higher figure is better, and `max` where a lower one is.
    worst_of: Callable[[Iterable[float]], float]


@dataclass
class Table:
    title: str
    columns: list[str]
    target: Target | None = None
    rows: list[str] = field(default_factory=list)
    #: Those that the target applies to.
    figures: list[float] = field(default_factory=list)

    def add(self, *cells: object) -> None:
        self.rows.append(f"| {' | '.join(map(str, cells))} |")

    def __str__(self) -> str:
        head = [f"| {' | '.join(self.columns)} |", "|" + "---|" * len(self.columns)]
        return "\n".join([self.title, "", *head, *self.rows, ""])


@dataclass(frozen=True)
class Cell:
    """One call, as two choices run it."""

    shape: Shape
    op: str
    numerator: Result
    denominator: Result

    @property
    def ratio(self) -> float:
        return self.numerator.time_us / self.denominator.time_us

    def __str__(self) -> str:
        size = self.numerator.size
        unit, name = (KIB, "KiB") if size < 1000 * KIB else (MIB, "MiB")
        return f"{self.op}, {size / unit:.0f} {name}, {self.shape}"


def cells_of(
    plait: Plait, shape: Shape, op: str, sizes: list[int], choices: str, *flags: str
) -> list[Cell]:
    """`choices` is two values of --algo, as "stock/auto"."""
    above, below = (
        plait.predict(shape, op, sizes, "--algo", c, *flags) for c in choices.split("/")
    )
    cells = [Cell(shape, op, *pair) for pair in zip(above, below, strict=True)]
    if plait.detail:
        ratios = (f"{cell.ratio:.2f}:{cell.denominator.algorithm}" for cell in cells)
        print(choices, shape.product, *flags, shape, op, *ratios, flush=True)
    return cells


def sizes_from(least: int, most: int, factor: int) -> list[int]:
    return [least, *sizes_from(least * factor, most, factor)] if least <= most else []


def against_bound(plait: Plait) -> Table:
    table = Table("auto / bound, ideal, 1 GiB", ["Servers", *OPS])
    for servers in (2, 4, 16):
        shape = Shape("ideal", (8,) * servers, "npus_per_server: 8")
        results = [plait.predict(shape, op, [GIB])[0] for op in OPS]
        table.add(servers, *(f"{r.over_bound:.3f} ({r.algorithm})" for r in results))
    return table


def against_stock(plait: Plait, full: bool) -> Table:
    table = Table(
        "stock / auto, A2, 64 KiB to 1 GiB: geometric mean (worst size)",
        ["Servers", *OPS, "broadcast from 64 MiB"],
        Target(1.10, min),
    )
    counts = (2, 3, 4, 6, 8, 12, 16) if full else (2, 4)
    even = {str(count): full_servers(A2, count) for count in counts}
    lists = [(8, 4), (8, 8, 6)] if full else [(8, 4)]
    uneven = {str(list(servers)): Shape(A2, servers) for servers in lists}
    sizes = sizes_from(64 * KIB, GIB, 2)
    for label, shape in (even | uneven).items():
        by_op = {op: cells_of(plait, shape, op, sizes, "stock/auto") for op in OPS}
        long_broadcasts = [cell for cell in by_op["broadcast"] if cell.numerator.size >= 63 * MIB]
        columns = [[cell.ratio for cell in cells] for cells in [*by_op.values(), long_broadcasts]]
        means = [statistics.geometric_mean(ratios) for ratios in columns]
        table.add(label, *(f"{m:.2f} ({min(r):.2f})" for m, r in zip(means, columns, strict=True)))
        if label in even:
            table.figures += means[: len(OPS)]
    return table


def at_scale(plait: Plait, full: bool) -> Table:
    ops = ["allgather", "reduce_scatter", "scatter"]
    table = Table("stock / auto, A2, 1 GiB", ["NPUs", *ops], Target(1, min))
    for npus in (512, 1024, 2048, 3072, 4096, 8192, 16384) if full else (512,):
        shape = full_servers(A2, npus // 8)
        cells = [cells_of(plait, shape, op, [GIB], "stock/auto")[0] for op in ops]
        table.add(f"{npus:,}", *(f"{c.ratio:.2f} ({c.denominator.algorithm})" for c in cells))
        table.figures += [cell.ratio for cell in cells]
    return table


def in_a_super_pod(plait: Plait) -> Table:
    ops = OPS[:3]
    table = Table(
        "stock / auto in one super-pod, 16 MiB to 1 GiB: geometric mean",
        ["Product", "Servers", "Memory", *ops, "all three"],
        Target(1.2, min),
    )
    sizes = sizes_from(16 * MIB, GIB, 2)
    for product, flags in [(A3, []), ("ascend-950", []), (A3, ["--symmetric"])]:
        for servers in (1, 4):
            shape = full_servers(product, servers)
            by_op = [cells_of(plait, shape, op, sizes, "stock/auto", *flags) for op in ops]
            means = [statistics.geometric_mean(cell.ratio for cell in cells) for cells in by_op]
            means.append(statistics.geometric_mean(means))
            memory = "symmetric" if flags else "plain"
            table.add(product, servers, memory, *(f"{mean:.2f}" for mean in means))
            if not flags:
                table.figures.append(means[-1])
    return table


def deployed_shapes(product: str, full: bool) -> list[Shape]:
    npus = NPUS_PER_SERVER[product]
    shapes = [
        full_servers(product, 1),
        Shape(product, (4, 2)),
        Shape(product, (2, 2, 2, 2), oversubscribed(product, 2, 4)),
    ]
    if not full:
        return shapes
    return [
        *shapes,
        *(Shape(product, servers) for servers in [(2,), (4,), (1, 1, 1, 1), (4, 4, 4)]),
        *(full_servers(product, count) for count in (2, 3, 4)),
        *(Shape(product, servers) for servers in [(npus, 1), (npus, npus // 2), (8, 8, 6)]),
        full_servers(product, 4, oversubscribed(product, 2, 8)),
        Shape(product, (4,) * 6, oversubscribed(product, 3, 2)),
    ]


def deployed_cells(plait: Plait, product: str, mode: str, full: bool) -> list[Cell]:
    ops = [*ALL_OPS, "alltoallv"] if full else ["allreduce", "alltoall", "broadcast"]
    sizes = sizes_from(4 * KIB, GIB, 4) if full else [16 * KIB, 16 * MIB]
    flags = ["--expansion-mode", mode] if mode else []
    return [
        cell
        for shape in deployed_shapes(product, full)
        for op in ops
        for cell in cells_of(plait, shape, op, sizes, "stock/deployed", *flags)
    ]


def as_deployed(plait: Plait, full: bool) -> Table:
    table = Table(
        "stock / deployed, by product and HCCL_OP_EXPANSION_MODE",
        ["Product", "Mode", "Cells", "Run by Plait", "Geometric mean", "Worst", "Where"],
        Target(0.97, min),
    )
    setups = [(product, "") for product in NPUS_PER_SERVER] + [(A2, "AIV"), (A3, "AIV")]
    for whole_grid in (False, True) if full else (False,):
        for product, mode in setups:
            cells = deployed_cells(plait, product, mode, whole_grid)
            ours = [cell for cell in cells if cell.denominator.library == "plait"]
            worst = min(cells, key=lambda cell: cell.ratio)
            mean = statistics.geometric_mean(cell.ratio for cell in cells)
            table.add(
                *(product, mode or "default", len(cells), len(ours)),
                *(f"{mean:.2f}", f"{worst.ratio:.3f}", worst if worst.ratio < 0.9995 else ""),
            )
            table.figures.append(worst.ratio)
    return table


def picker(seed: str) -> Callable[[int, int], int]:
    """Draws whole numbers between two limits, both included."""
    # Only `random()` is promised to give the same numbers in every version of Python.
    draw = random.Random(seed).random
    return lambda least, most: least + int(draw() * (most - least + 1))


def random_cells(plait: Plait, kind: str, count: int) -> Iterator[Cell]:
    pick = picker(kind)
    for _ in range(count):
        product = [A2, A2, BOX16, A3, "ascend-950"][pick(0, 4)]
        npus = NPUS_PER_SERVER[product]
        servers = (pick(1, npus),) * pick(2, 48 // npus)
        more = ""
        if kind == "uneven":
            servers = (npus, *(pick(1, npus - 1) for _ in servers[1:]))
        elif kind == "oversubscribed":
            per_leaf = pick(1, 3)
            servers = (pick(1, 8),) * (per_leaf * pick(2, 3))
            more = oversubscribed(product, per_leaf, 2 ** pick(1, 3))
        op, size = ALL_OPS[pick(0, len(ALL_OPS) - 1)], KIB << pick(4, 18)
        yield from cells_of(plait, Shape(product, servers, more), op, [size], "auto/best")


def against_best(plait: Plait, full: bool) -> Table:
    table = Table(
        "auto / best, a random product, shape, operator and size in each cell",
        ["Shapes", "Cells", "Geometric mean", "Worst", "Where"],
        Target(1.2, max),
    )
    for count in (5, 200) if full else (5,):
        for kind in ("even", "uneven", "oversubscribed"):
            cells = list(random_cells(plait, kind, count))
            worst = max(cells, key=lambda cell: cell.ratio)
            mean = statistics.geometric_mean(cell.ratio for cell in cells)
            where = f"{worst.shape.product}, {worst}" if worst.ratio >= 1.005 else ""
            table.add(kind, len(cells), f"{mean:.2f}", f"{worst.ratio:.2f}", where)
            table.figures.append(worst.ratio)
    return table


def ideal(servers: tuple[int, ...], *faults: str) -> Shape:
    return Shape("ideal", servers, f"npus_per_server: 8, faults: [{', '.join(faults)}]")


def best_over_bound(plait: Plait, shape: Shape, op: str) -> tuple[float, str]:
    result = plait.predict(shape, op, [GIB], "--algo", "best")[0]
    return result.over_bound, f"{result.over_bound:.3f} ({result.algorithm})"


def degraded(plait: Plait) -> Table:
    ops = ["allgather", "allreduce", "alltoall"]
    table = Table("best / bound with faults, ideal, 1 GiB", ["Cluster", *ops], Target(1.12, max))
    shapes = {
        "One mesh link dead": ideal((8,), "{link: [0, 1], down_at: 0}"),
        "One mesh link at a fifth": ideal((8,), "{link: [0, 1], bandwidth_factor: 0.2}"),
        "One NIC dead, three servers": ideal((8, 8, 8), "{nic: 9, down_at: 0}"),
        "Servers of 8 and 5": ideal((8, 5)),
    }
    for label, shape in shapes.items():
        # On uneven servers, only the bound of an AllGather is known to be tight.
        tight = ops if len(set(shape.servers)) == 1 else ops[:1]
        ratios, cells = zip(*(best_over_bound(plait, shape, op) for op in tight), strict=True)
        table.add(label, *cells, *[""] * (len(ops) - len(tight)))
        table.figures += ratios
    return table


def healthy_broadcast(plait: Plait, full: bool) -> Table:
    table = Table("best / bound, Broadcast, ideal, 1 GiB", ["Servers", "Ratio"], Target(1.10, max))
    for servers in (2, 4, 8, 16) if full else (2,):
        ratio, cell = best_over_bound(plait, ideal((8,) * servers), "broadcast")
        table.add(servers, cell)
        table.figures.append(ratio)
    return table


def random_faulty_shapes(count: int) -> Iterator[Shape]:
    """With at least five NPUs a server, no three faults can cut a rank off."""
    pick = picker("faults")
    for _ in range(count):
        is_full = pick(0, 1)
        servers = tuple(8 if is_full else pick(5, 8) for _ in range(pick(1, 4)))
        faults = []
        for _ in range(pick(1, 3)):
            server = pick(0, len(servers) - 1)
            first, size = sum(servers[:server]), servers[server]
            one = pick(0, size - 1)
            part = f"link: [{first + one}, {first + (one + pick(1, size - 1)) % size}]"
            if len(servers) > 1 and pick(0, 1):
                part = f"nic: {first + one}"
            state = "down_at: 0" if pick(0, 1) else f"bandwidth_factor: 0.{pick(1, 8)}"
            faults.append(f"{{{part}, {state}}}")
        yield ideal(servers, *faults)


def randomly_degraded(plait: Plait, full: bool) -> Table:
    table = Table(
        "forest / bound, ideal, 1 GiB, random shapes and faults",
        ["Operator", "Clusters", "Geometric mean", "Worst", "Above 1.12"],
        Target(1.12, max),
    )
    for count in (4, 50) if full else (4,):
        for op in ["allgather", "reduce_scatter", "broadcast", "allreduce"]:
            ratios = [
                plait.predict(shape, op, [GIB], "--algo", "forest")[0].over_bound
                for shape in random_faulty_shapes(count)
            ]
            mean, above = statistics.geometric_mean(ratios), sum(r > 1.12 for r in ratios)
            table.add(op, count, f"{mean:.3f}", f"{max(ratios):.3f}", above)
            # The bound of an AllReduce tries only some partitions, and so need not be tight.
            if op != "allreduce":
                table.figures += ratios
    return table


def round_a_slow_link(plait: Plait) -> Table:
    sizes = sizes_from(64 * MIB, GIB, 4)
    table = Table(
        "stock / forest, A2, one link at a quarter",
        ["Servers", "Operator", "64 MiB", "256 MiB", "1 GiB"],
        Target(2.5, min),
    )
    for servers in (1, 2):
        shape = full_servers(A2, servers, "faults: [{link: [0, 1], bandwidth_factor: 0.25}]")
        for op in ["allgather", "allreduce"]:
            ratios = [cell.ratio for cell in cells_of(plait, shape, op, sizes, "stock/forest")]
            table.add(servers, op, *(f"{ratio:.2f}" for ratio in ratios))
            table.figures += ratios
    return table


def verdicts(tables: list[Table]) -> Table:
    summary = Table("Targets", ["Measure", "Worst", "Target", "Verdict"])
    for table in tables:
        if table.target is None:
            continue
        limit, worst = table.target.limit, table.target.worst_of(table.figures)
        met = table.target.worst_of([worst, limit]) == limit
        summary.add(table.title, f"{worst:.3f}", f"{limit:.2f}", "met" if met else "missed")
    return summary


MEASURES: dict[str, Callable[[Plait, bool], Table]] = {
    "bound": lambda plait, _: against_bound(plait),
    "stock": against_stock,
    "scale": at_scale,
    "pod": lambda plait, _: in_a_super_pod(plait),
    "deployed": as_deployed,
    "best": against_best,
    "degraded": lambda plait, _: degraded(plait),
    "broadcast": healthy_broadcast,
    "random": randomly_degraded,
    "slow-link": lambda plait, _: round_a_slow_link(plait),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plait", help="the plait program")
    parser.add_argument("--full", action="store_true", help="add the rows of the long grids")
    parser.add_argument("--only", choices=MEASURES, action="append", help="just this table")
    parser.add_argument("--detail", action="store_true", help="also print every size")
    arguments = parser.parse_args()
    plait = Plait(arguments.plait, arguments.detail)
    tables = []
    for measure in arguments.only or MEASURES:
        tables.append(MEASURES[measure](plait, arguments.full))
        print(tables[-1], flush=True)
    print(verdicts(tables), flush=True)
    stated = [line for page in PAGES for line in page.read_text().splitlines()]
    missing = [row for table in tables for row in table.rows if row not in stated]
    for row in missing:
        print(f"The manual lacks {row}", file=sys.stderr)
    return 1 if missing else 0


if __name__ == "__main__":
    sys.exit(main())
