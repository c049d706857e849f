"""Runs a function on simulated ranks. With pytest, it is also the fixture `run_ranks`."""

import marshal
import os
import pickle
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType
from typing import Any, TypeVar

import cloudpickle

from plait._arguments import checked_integer
from plait._installation import prefix
from plait._predict import Topology, as_yaml
from plait.errors import InputError, JobFailure

__all__ = ["run_ranks"]

T = TypeVar("T")

_NPUS_PER_SERVER = 8
_BAD_INPUT = 2


def run_ranks(
    function: Callable[..., T],
    ranks: int,
    *args: Any,
    topology: Topology | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = 300,
) -> list[T]:
    """Calls `function(*args)` in a process for each rank, and returns the results in rank order.

    The cluster is by default as many Atlas 800T A2 servers as it takes. If a rank raises, so does
    this: a JobFailure that holds its traceback. The job's output goes to this process's.
    """
    ranks = checked_integer("ranks", ranks, 1, 2**31 - 1)
    if topology is None:
        topology = {"product": "atlas-800t-a2", "servers": -(-ranks // _NPUS_PER_SERVER)}
    with tempfile.TemporaryDirectory(prefix="plait-ranks-") as name:
        folder = Path(name)
        if isinstance(topology, Mapping):
            (folder / "topology.yaml").write_text(as_yaml(topology), encoding="utf-8")
            topology = folder / "topology.yaml"
        _write_call(folder / "call", function, args)
        launcher = [str(prefix() / "bin/plait"), "run", "-t", os.fspath(topology), "-n", str(ranks)]
        command = [*launcher, "--", sys.executable, "-m", "plait.testing", name]
        status, log = _run(command, {**os.environ, **(env or {})}, timeout)
        if status == _BAD_INPUT:
            raise InputError(log)
        results = [folder / f"result-{rank}" for rank in range(ranks)]
        if status != 0 or not all(map(Path.exists, results)):
            raise JobFailure(_first_traceback(folder) or log or "a rank exited without a result")
        return [pickle.loads(result.read_bytes()) for result in results]


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> Any:
        # cloudpickle drops the file's name, and tracebacks would lose their source lines.
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def _write_call(path: Path, function: Callable[..., object], args: tuple[Any, ...]) -> None:
    with path.open("wb") as file, ExitStack() as cleanup:
        module = sys.modules.get(getattr(function, "__module__", ""))
        if module is not None and not _is_importable(module.__name__):
            cloudpickle.register_pickle_by_value(module)
            cleanup.callback(cloudpickle.unregister_pickle_by_value, module)
        pickle.dump(sys.path, file)
        _Pickler(file).dump((function, args))


def _is_importable(name: str) -> bool:
    """pytest can load a test from a folder that is not on the path."""
    top = name.split(".")[0]
    return top in sys.builtin_module_names or PathFinder.find_spec(top) is not None


def _run(command: list[str], env: dict[str, str], timeout: float | None) -> tuple[int, str]:
    with subprocess.Popen(
        command, env=env, stderr=subprocess.PIPE, text=True, errors="replace"
    ) as job:
        try:
            log = job.communicate(timeout=timeout)[1]
        except subprocess.TimeoutExpired:
            job.terminate()
            log = job.communicate()[1]
            raise JobFailure(f"the ranks did not finish within {timeout} s\n{log}") from None
        finally:
            job.terminate()
    sys.stderr.write(log)
    return job.returncode, log.strip()


def _first_traceback(folder: Path) -> str:
    """That of the rank which failed first. The others mostly say that their peer has gone."""
    failures = sorted(folder.glob("failure-*"))
    return failures[0].read_text(encoding="utf-8") if failures else ""


def _be_a_rank(folder: Path) -> None:
    rank = os.environ["RANK_ID"]
    try:
        with (folder / "call").open("rb") as file:
            sys.path[:] = pickle.load(file)
            function, args = pickle.load(file)
        (folder / f"result-{rank}").write_bytes(cloudpickle.dumps(function(*args)))
    except BaseException:
        report = f"rank {rank} raised an exception:\n{traceback.format_exc()}"
        (folder / f"failure-{time.monotonic_ns():020}-{rank}").write_text(report, encoding="utf-8")
        raise


if __name__ == "__main__":
    _be_a_rank(Path(sys.argv[1]))
