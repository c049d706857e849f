"""How long a training step takes, and in which layout it is fastest.

Both run the `plait` command. Its simulations use all cores and give their memory back, and one that
runs out of memory does not end the interpreter.
"""

import dataclasses
import json
import os
import subprocess
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from plait._installation import prefix
from plait._predict import File, Topology, _comma_list, _is_list, _text, _whole, as_yaml
from plait.errors import InputError, JobFailure

#: A file or folder that `plait replay` reads, or what a step file, model file or config.json holds.
Workload = File | Mapping[str, Any]

_BAD_INPUT = 2


@dataclasses.dataclass(frozen=True, kw_only=True)
class StepPrediction:
    """One result of `plait replay --format json`. What a workload lacks is None."""

    workload: str
    topology: str
    algorithm: str
    ranks: int
    step_ms: float
    low_ms: float
    high_ms: float
    confidence: str
    ratio: float
    compute_ms: float
    exposed_ms: float
    exposed_percent: float
    bubble_ms: float
    approximate: bool
    library: str
    vendor_percent: float
    breakdown_ms: dict[str, float] = dataclasses.field(hash=False)
    traffic: list[dict[str, Any]] = dataclasses.field(hash=False, repr=False)
    notes: list[str] = dataclasses.field(hash=False)
    warnings: list[str] = dataclasses.field(hash=False)
    measured_ms: float | None = None
    job: int | None = None
    alone_ms: float | None = None
    slowdown: float | None = None
    steps: int | None = None
    parameters: int | None = None
    tokens_per_s_per_npu: float | None = None
    mfu_percent: float | None = None
    memory_GiB: float | None = None
    capacity_GiB: float | None = None
    fits: bool | None = None
    memory_parts_GiB: dict[str, float] | None = dataclasses.field(default=None, hash=False)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Layout(StepPrediction):
    """One result of `plait plan --format json`."""

    tensor: int
    context: int
    expert: int
    data: int
    pipeline: int
    virtual_stages: int
    microbatch: int
    global_batch: int
    recomputation: str
    flags: str


_Result = TypeVar("_Result", bound=StepPrediction)


def replay(
    workload: Workload | Iterable[Workload],
    topology: Topology | Iterable[Topology],
    *,
    algorithm: str | Iterable[str] = "",
    data: int | None = None,
    ranks: Iterable[str | Iterable[int]] = (),
    step: int | None = None,
    flags: str = "",
    variables: Mapping[str, object] | None = None,
    engine: str = "",
    exact: bool = False,
    effort: str = "",
    product: str = "",
    buffsize: int | None = None,
    report: File = "",
    trace: File = "",
    force: bool = False,
) -> Any:
    """Simulates a training step, as `plait replay` does with the flags of these names.

    One workload, one topology and one algorithm give a StepPrediction. A list of any of them gives
    a list, by topology, then by algorithm, then by workload. Several workloads run at once, and
    `ranks` then has the ranks of each. `variables` are those of a launch script.
    """
    algorithms = _comma_list(algorithm)
    options = [
        *_shared_options(algorithms, flags, variables, product, buffsize, report, force),
        *_options(engine=engine, effort=effort, trace=trace),
        *_numbers(data=data),
        *([] if step is None else [f"--step={_whole('step', step, least=0)}"]),
        *(f"--ranks={_comma_list(own)}" for own in ([ranks] if isinstance(ranks, str) else ranks)),
        *(["--exact"] if exact else []),
    ]
    results = _run(StepPrediction, "replay", _files(workload), _files(topology), options)
    is_sweep = any(map(_is_several, (workload, topology, algorithm))) or "," in algorithms
    return results if is_sweep else results[0]


def plan(
    model: Workload,
    topology: Topology,
    *,
    sequence: int | None = None,
    global_batch: int | None = None,
    top: int | None = None,
    algorithm: str = "",
    flags: str = "",
    variables: Mapping[str, object] | None = None,
    product: str = "",
    buffsize: int | None = None,
    report: File = "",
    force: bool = False,
) -> list[Layout]:
    """The layouts in which a model fits, fastest first, as `plait plan` finds them.

    If none fits, it raises JobFailure, whose message gives the smallest cluster that would do.
    """
    options = [
        *_shared_options(algorithm, flags, variables, product, buffsize, report, force),
        *_numbers(sequence=sequence, global_batch=global_batch, top=top),
    ]
    return _run(Layout, "plan", [model], [topology], options)


def _is_several(value: object) -> bool:
    return _is_list(value) and not isinstance(value, Mapping)


def _files(value: Any) -> list[Workload]:
    return list(value) if _is_several(value) else [value]


def _options(**values: object) -> list[str]:
    return [f"--{name}={_text(name, value)}" for name, value in values.items() if value != ""]


def _numbers(**values: int | None) -> list[str]:
    return [
        f"--{name.replace('_', '-')}={_whole(name, value, least=1)}"
        for name, value in values.items()
        if value is not None
    ]


def _shared_options(
    algorithm: str,
    flags: str,
    variables: Mapping[str, object] | None,
    product: str,
    buffsize: int | None,
    report: File,
    force: bool,
) -> list[str]:
    return [
        *_options(algo=algorithm, flags=flags, product=product, report=report),
        *_options(buffsize=_comma_list(buffsize)),
        *(f"--set={name}={value}" for name, value in (variables or {}).items()),
        *(["--force"] if force else []),
    ]


def _paths(kind: str, values: Sequence[Workload], folder: str) -> list[str]:
    """A mapping is saved in the folder, under a name such as "topology 2"."""
    paths = []
    for number, value in enumerate(values, start=1):
        if isinstance(value, Mapping):
            file = Path(folder, f"{kind} {number}" if len(values) > 1 else kind)
            file.write_text(as_yaml(value))
            paths.append(str(file))
        else:
            path = _text(kind, value)
            paths.append(f"./{path}" if path.startswith("-") else path)
    return paths


def _run(
    result: type[_Result],
    command: str,
    workloads: Sequence[Workload],
    topologies: Sequence[Topology],
    options: list[str],
) -> list[_Result]:
    with tempfile.TemporaryDirectory(prefix="plait-") as folder:
        words = [str(prefix() / "bin/plait"), command, *_paths("workload", workloads, folder)]
        words += [f"--topology={path}" for path in _paths("topology", topologies, folder)]
        ended = subprocess.run(
            [*words, *options, "--format=json"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
    output, errors = (text.replace(folder + os.sep, "") for text in (ended.stdout, ended.stderr))
    causes = []
    for line in (line.removeprefix("plait: ") for line in errors.splitlines()):
        if line.startswith("warning: "):
            warnings.warn(line.removeprefix("warning: "), stacklevel=3)
        elif not line.startswith("note: "):
            causes.append(line)
    if ended.returncode != 0:
        error = InputError if ended.returncode == _BAD_INPUT else JobFailure
        raise error("\n".join(causes) or f"plait {command} ended with status {ended.returncode}")
    names = {field.name for field in dataclasses.fields(result)}
    rows = json.loads(output)["results"]
    return [result(**{name: row[name] for name in names & row.keys()}) for row in rows]
