"""Follows pages of the manual as a reader would: each in one shell, in a copy of the checkout.

docs/development.md says what becomes of each kind of block. Where a page takes something for
granted, given/TOPIC.sh supplies it before the commands.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from manual import PAGES, SOURCE, STEPS, Block, Command, blocks

HERE = Path(__file__).resolve().parent

# These commands start this test, so running them from a page would never end.
OUR_CALLERS = re.compile(r"(scripts/test|\.ci/run)\b")

# The exit status by which CTest and .ci/run know that there was nothing to run.
SKIPPED = 77

# A page's places outside the checkout move into the scratch folder.
OUTSIDE = re.compile(r"(?<![\w/.}])(?:~|(?=/opt/|/usr/local/))")


def saving(name: str, text: str) -> Command:
    return Command(f"printf %s {shlex.quote(text)} >{name}", [])


def commands_of(topic: str, chosen: list[Block]) -> Iterator[Command]:
    given = f"tests/docs/given/{topic}.sh"
    if (SOURCE / given).exists():
        yield Command(f"set -e; source {given}; set +e", [])
    python = ""
    for block in chosen:
        if block.file_name:
            yield saving(block.file_name, block.text)
        elif block.language == "yaml":
            yield saving("unnamed.yaml", block.text)
            yield Command("plait topo unnamed.yaml", [])
        elif block.language == "python":
            python += block.text
        for command in block.commands:
            if not OUR_CALLERS.match(command.text):
                yield Command(OUTSIDE.sub("${OUTSIDE}", command.text), command.shown)
    if python:
        yield saving("test_page.py", python)
        pytest = "-m pytest -q -p plait._pytest_plugin " if "def test_" in python else ""
        yield Command(f"python {pytest}test_page.py", [])


def not_sources(folder: str, names: list[str]) -> list[str]:
    marks = ("CMakeCache.txt", "pyvenv.cfg")
    return [
        name
        for name in names
        if name in ("build", ".cache", ".git", ".mypy_cache")
        or any(Path(folder, name, mark).exists() for mark in marks)
    ]


def lay_out(scratch: Path, build: Path) -> dict[str, str]:
    """Makes a checkout with the build as build/test, and returns a reader's environment."""
    checkout = scratch / "plait"
    shutil.copytree(SOURCE, checkout, symlinks=True, ignore=not_sources)
    (checkout / "build").mkdir()
    (checkout / "build/test").symlink_to(build)

    python = scratch / "bin/python"
    python.parent.mkdir()
    python.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o755)
    return {
        **os.environ,
        "PATH": f"{build / 'bin'}:{python.parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(SOURCE / "python"),
        "PIP_REQUIRE_VIRTUALENV": "1",
        "OUTSIDE": str(scratch / "outside"),
        "CMAKE_TOOLCHAIN_FILE": str(HERE / "borrow_objects.cmake"),
        "PLAIT_BUILD": str(build),
    }


def complaint(command: Command, status: str, output: str) -> str | None:
    if status != str(command.status):
        return f"Its status was {status}, not {command.status}."
    printed = {line.rstrip() for line in output.splitlines()}
    missing = [line for line in command.shown if line not in printed]
    return "\n".join(["It did not print:", *missing]) if missing else None


def blocks_to_run(page: Path, step: str | None) -> list[Block]:
    chosen = [block for block in blocks(page.read_text()) if block.step == step]
    runs = any(block.commands or block.language in ("yaml", "python") for block in chosen)
    return chosen if runs else []


def follow(page: Path, build: Path, step: str | None) -> bool:
    chosen = blocks_to_run(page, step)
    if not chosen:
        return True
    commands = list(commands_of(page.stem, chosen))
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        script = ["set -o pipefail"]
        for index, command in enumerate(commands):
            log = shlex.quote(f"{scratch}/{index}")
            script += [
                f"{{ {command.text}\n}} &>{log}.output",
                f"status=$?; echo $status >{log}.status; [ $status = {command.status} ] || exit",
            ]
        environment = lay_out(scratch, build)
        shell = ["bash", "-c", "\n".join(script)]
        subprocess.call(shell, cwd=scratch / "plait", env=environment, stdin=subprocess.DEVNULL)

        for index, command in enumerate(commands):
            output, status = (scratch / f"{index}.{kind}" for kind in ("output", "status"))
            printed = output.read_text(errors="replace") if output.exists() else ""
            ended = status.read_text().strip() if status.exists() else "unknown"
            print(f"{page.name}$ {command.text.splitlines()[0]}", flush=True)
            if wrong := complaint(command, ended, printed):
                print(printed + wrong)
                return False
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a finished build, with tests")
    parser.add_argument("pages", type=Path, nargs="*", default=PAGES, help="by default, all")
    parser.add_argument("--step", choices=STEPS, help="run only the blocks left to this CI step")
    options = parser.parse_args()
    if not any(blocks_to_run(page, options.step) for page in options.pages):
        print("Skipped: there is no block to run.")
        return SKIPPED
    followed = [follow(page, options.build.resolve(), options.step) for page in options.pages]
    return 0 if all(followed) else 1


if __name__ == "__main__":
    sys.exit(main())
