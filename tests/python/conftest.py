import os
import subprocess
import sys
from pathlib import Path

import pytest

# Each rank would otherwise start a thread for every core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parents[2] / "examples/python"


@pytest.fixture(scope="session")
def launch():
    """Runs Python with these arguments, under `plait run` unless the topology is None."""

    def run(*arguments, ranks=None, topology="atlas-800t-a2", flags=(), **options):
        processes = ["-n", str(ranks)] if ranks else []
        launcher = ["plait", "run", "-t", topology, *processes, *flags, "--"] if topology else []
        command = [*launcher, sys.executable, *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)

    return run


@pytest.fixture(scope="session")
def calls_in():
    """From the table that `plait run` prints at exit, the calls of each group and operator."""

    def read(log):
        rows = [line.split() for line in log.split("simulated communication time")[1].splitlines()]
        return {(row[0], row[2]): int(row[3]) for row in rows[2:] if row and row[1].isdigit()}

    return read
