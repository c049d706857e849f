"""run_page.py BUILD PAGE: follows a page of the manual as a reader would.

One shell runs each `$ ` line of the page's `console` blocks, in a scratch folder that holds copies
of topologies/ and examples/, and the build as build/test. A command must succeed, unless it ends
with a comment such as `# status 2`. A block whose first line is a comment that names a file, as
`# cluster.yaml`, is saved as that file. Every link to another file must lead somewhere.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)", re.MULTILINE)
FILE_NAME = re.compile(r"(?:#|//) ([\w-]+\.\w+)\n")


def script_lines(page: str) -> Iterator[str]:
    for language, block in BLOCK.findall(page):
        if named := FILE_NAME.match(block):
            yield f"printf %s {shlex.quote(block)} >{named[1]}"
        for command in COMMAND.findall(block) if language == "console" else []:
            stated = re.search(r"# status (\d+)$", command)
            status = stated[1] if stated else "0"
            yield f"printf '$ %s\\n' {shlex.quote(command)}\n{command}"
            yield f'[ $? = {status} ] || {{ echo "Its status was not {status}."; exit 1; }}'


def broken_links(page: Path) -> list[str]:
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)[^)]*\)", BLOCK.sub("", page.read_text()))
    return [target for target in targets if not (page.parent / target).exists()]


def main(build: Path, page: Path) -> int:
    if broken := broken_links(page):
        print("These links lead nowhere:", *broken, flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        for folder in ("topologies", "examples"):
            shutil.copytree(SOURCE / folder, Path(scratch, folder))
        Path(scratch, "build").mkdir()
        Path(scratch, "build/test").symlink_to(build)
        status = subprocess.call(
            ["bash", "-c", "\n".join(script_lines(page.read_text()))],
            cwd=scratch,
            stdin=subprocess.DEVNULL,
            env={**os.environ, "PATH": f"{build / 'bin'}:{os.environ['PATH']}"},
        )
    return 1 if broken else status


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2])))
