"""How long a collective takes on a simulated cluster."""

import ctypes
import dataclasses
import functools
import json
import operator
import os
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, SupportsIndex

from plait._installation import load, prefix
from plait.errors import Error, InputError, JobFailure, Unsupported

File = str | os.PathLike[str]
#: A YAML file, a rank table, a product's name, or what the YAML file would hold.
Topology = File | Mapping[str, Any]
Size = int | str

_ERRORS = {error.__name__: error for error in (Error, InputError, JobFailure, Unsupported)}


@dataclasses.dataclass(frozen=True)
class Prediction:
    """One result of `plait predict --format json`."""

    op: str
    ranks: int
    bytes: int
    dtype: str
    requested: str
    algorithm: str
    engine: str
    time_us: float
    algbw_GBps: float
    busbw_GBps: float
    bound_us: float
    bottleneck: str
    approximate: bool
    low_us: float
    high_us: float
    validated: bool
    confidence: str
    groups: int = 1
    last_group: int = 0
    by_group: list[dict[str, Any]] = dataclasses.field(default_factory=list, hash=False)
    check: str | None = None
    mismatch: str | None = None
    library: str = "plait"


def predict(
    topology: Topology,
    op: str,
    bytes: Size | Iterable[Size] | None = None,
    *,
    dtype: str = "fp32",
    reduce: str = "sum",
    root: int = 0,
    counts: File | Iterable[int] | Iterable[Iterable[int]] | None = None,
    ranks: int | str | Iterable[int] | None = None,
    groups: str = "",
    algorithm: str | Iterable[str] = "auto",
    engine: str = "",
    iters: int = 1,
    sync: bool = False,
    symmetric: bool = False,
    check: bool = False,
    exact: bool = False,
    effort: str = "",
    simulator: str = "fast",
    product: str = "",
    buffsize: int | None = None,
    deterministic: bool | str | None = None,
    hccl_algo: str = "",
    expansion_mode: str = "",
    tuning_file: File = "",
    plugins: File | Iterable[File] = (),
) -> Any:
    """Simulates a collective, as `plait predict` does with the flags of these names.

    One size and one algorithm give a Prediction. A list or range of either, or "all", gives a list
    of them, by size and then by algorithm. A number of `ranks` means the first so many.
    `simulator="simgrid"` runs the slow reference simulation.
    """
    if groups and ranks is not None:
        raise InputError("give either ranks or groups")
    sizes, algorithms = _comma_list(bytes), _comma_list(algorithm)
    request = {
        **_topology_fields(topology),
        **_text_fields(op=op, dtype=dtype, reduce=reduce, groups=groups, engine=engine),
        **_text_fields(product=product, hccl_algo=hccl_algo, tuning_file=tuning_file),
        **_text_fields(expansion_mode=expansion_mode, simulator=simulator, effort=effort),
        "bytes": sizes,
        "counts": _counts(counts),
        "algorithm": algorithms,
        "ranks": _rank_lists(ranks),
        "root": _whole("root", root, least=0),
        "iters": _whole("iters", iters, least=1),
        "sync": bool(sync),
        "symmetric": bool(symmetric),
        "check": bool(check),
        "exact": bool(exact),
        "buffsize": _comma_list(buffsize),
        "deterministic": _comma_list(deterministic).lower(),
        "plugins": [_text("a plugin", path) for path in _as_list(plugins)],
    }
    results = [_prediction(row) for row in _simulate(request)]
    listed = _is_list(bytes) or _is_list(algorithm)
    sweeps = listed or algorithms.lower() == "all" or bool({",", ":"} & set(sizes + algorithms))
    return results if sweeps else results[0]


def _prediction(row: dict[str, Any]) -> Prediction:
    names = {field.name for field in dataclasses.fields(Prediction)}
    return Prediction(**{name: value for name, value in row.items() if name in names})


def _is_list(value: object) -> bool:
    is_scalar = isinstance(value, str) or getattr(value, "ndim", None) == 0
    return isinstance(value, Iterable) and not is_scalar


def _as_list(value: Any) -> list[Any]:
    return list(value) if _is_list(value) else [value]


def _comma_list(value: Any) -> str:
    if value is None:
        return ""
    if _is_list(value):
        return ",".join(map(_comma_list, value))
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _whole(name: str, value: object, least: int) -> int:
    if not isinstance(value, SupportsIndex) or not least <= operator.index(value) < 2**31:
        raise InputError(f"{name} must be a whole number from {least}, not {value!r}")
    return operator.index(value)


def _text(name: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} must be a string, not {value!r}")
    return os.fsdecode(value)


def _text_fields(**values: object) -> dict[str, str]:
    return {name: _text(name, value) for name, value in values.items()}


def _topology_fields(topology: Topology) -> dict[str, str]:
    if isinstance(topology, Mapping):
        return {"yaml": as_yaml(topology)}
    return _text_fields(topology=topology)


def as_yaml(topology: Mapping[str, Any]) -> str:
    # YAML includes JSON. What JSON lacks, such as NumPy's numbers, reads back from its text.
    return json.dumps(dict(topology), default=str)


def _rank_lists(ranks: object) -> list[str]:
    if ranks is None:
        return []
    if _is_list(ranks) or isinstance(ranks, str):
        return [_comma_list(ranks)]
    return [f"0-{_whole('ranks', ranks, least=1) - 1}"]


def _counts(counts: Any) -> str | list[list[int]]:
    """The path of a CSV file, or rows of numbers. A flat list is one row."""
    if not _is_list(counts):
        return "" if counts is None else _text("counts, unless a list,", counts)
    items = list(counts)
    rows = items if any(map(_is_list, items)) else [items]
    return [[_count(value) for value in _as_list(row)] for row in rows]


def _count(value: Any) -> int:
    """Counts often come from arithmetic or from a table, so 100.0 and "100" are whole too."""
    with suppress(TypeError, ValueError, OverflowError):
        if float(value).is_integer() and 0 <= float(value) < 2**64:
            return int(float(value) if isinstance(value, str) else value)
    raise InputError(f"counts must be whole numbers from 0, not {value!r}")


@functools.cache
def _entry_point() -> Callable[..., bytes | None]:
    function = load(prefix() / "lib/libplait_python.so").PlaitPredict
    function.restype = ctypes.c_char_p
    return function


def _simulate(request: dict[str, Any]) -> list[dict[str, Any]]:
    """Runs on a thread of its own, so that this one stays free to take Ctrl-C."""
    entry_point, text = _entry_point(), json.dumps(request).encode()
    cancel, finished = ctypes.c_bool(), threading.Event()
    answers: list[bytes | None] = []

    def ask() -> None:
        answers.append(entry_point(text, ctypes.byref(cancel)))
        finished.set()

    threading.Thread(target=ask, name="plait.predict", daemon=True).start()
    try:
        finished.wait()
    finally:
        cancel.value = True
        finished.wait()
    if answers[0] is None:
        raise MemoryError("the simulation ran out of memory")
    answer = json.loads(answers[0])
    if "error" in answer:
        raise _ERRORS[answer["error"]](answer["message"])
    return list(answer["results"])
