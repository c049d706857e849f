"""What can be checked by reading the pages. run_page.py runs them."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from manual import PAGES, SOURCE, STEPS, Block, blocks, prose

OPTION = re.compile(r"(?<![\w-])--?[a-z][\w-]*")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def is_excerpt(block: Block) -> bool:
    """Whether its lines all stand, in this order, in one file that the tests compile."""
    wanted = [line.strip() for line in block.text.splitlines() if line.strip()]
    for folder in ("examples", "include", "src", "tests"):
        for file in (SOURCE / folder).rglob("*"):
            if file.suffix in (".cc", ".cpp", ".h", ".hpp", ".txt"):
                lines = map(str.strip, file.read_text().splitlines())
                if all(line in lines for line in wanted):
                    return True
    return False


def why_untested(block: Block, commands: str) -> str | None:
    if block.file_name:
        return None if block.file_name in commands else "no command uses this file"
    if block.language in ("console", "sh"):
        return None if block.commands else "it has no command"
    if block.language in ("cmake", "cpp"):
        return None if is_excerpt(block) else "it is no excerpt of a file that is compiled"
    if block.language == "text":
        is_command = re.search(r"^(\$ |plait [a-z]|cmake |make |scripts/)", block.text, re.M)
        return "commands belong in an `sh` or `console` block" if is_command else None
    return None if block.language in ("python", "yaml") else "nothing runs this language"


@each_page
def test_every_block_is_tested(page):
    all_blocks = blocks(page.read_text())
    commands = "\n".join(command.text for block in all_blocks for command in block.commands)
    for block in all_blocks:
        assert why_untested(block, commands) is None, block.text
    assert not re.search(r"```|~~~|<pre|\n\n(    |\t)", prose(page.read_text())), "a stray block"


@pytest.mark.parametrize(
    "block",
    [
        Block("", "plait topo ideal\n"),
        Block("bash", "plait topo ideal\n"),
        Block("text", "$ plait topo ideal\n"),
        Block("cpp", "fabric.teleport(lane);\n"),
        Block("cpp", "fabric.wait(lane, next, ready);\nfabric.signal(lane, previous, ready);\n"),
        Block("csv", "# unused.csv\n1,2\n"),
    ],
)
def test_an_untested_block_is_noticed(block):
    assert why_untested(block, "plait topo ideal")


@pytest.mark.parametrize("step", STEPS)
def test_ci_runs_the_blocks_that_are_left_to_it(step):
    assert f"tests/docs/run_page.py --step {step} " in (SOURCE / ".ci/steps" / step).read_text()


@pytest.mark.parametrize("step", sorted(path.name for path in SOURCE.glob(".ci/steps/*")))
def test_every_step_of_ci_is_run_and_described(step):
    assert step in (SOURCE / ".ci/run").read_text()
    assert f"`{step}`" in next(SOURCE.glob("docs/**/development.md")).read_text()


def anchors(text: str) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose(text), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page.read_text())):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target.read_text()), target


@each_page
def test_the_paths_that_it_names_exist(page):
    folders = "benchmarks|cmake|docs|examples|include|python|scripts|src|tests|topologies|\\.ci"
    not_ours = r"NAME|src/legacy/|scripts/sign/|scripts/install\.sh"
    for path in re.findall(rf"`((?:{folders})/[\w./-]*)[` ]", prose(page.read_text())):
        assert re.search(not_ours, path) or (SOURCE / path).exists(), path


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\((.*?)\)", (SOURCE / "README.md").read_text(), re.MULTILINE)
    assert sorted(SOURCE / path for path in listed) == sorted(SOURCE.glob("docs/**/*.md"))


@each_page
def test_the_options_that_it_mentions_exist(page):
    plait = Path(os.environ["PLAIT_BUILD"], "bin/plait")
    for command, rest in re.findall(r"`plait ((?:op )?[a-z]+)([^`]*)`", prose(page.read_text())):
        usage = subprocess.check_output([plait, *command.split(), "--help"], text=True)
        assert f"Usage: plait {command} " in usage
        assert set(OPTION.findall(rest.split(" -- ")[0])) <= set(OPTION.findall(usage))
