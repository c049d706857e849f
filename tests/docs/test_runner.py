"""run_page.py fails a page that is wrong, and so is worth running."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import run_page
from run_page import follow


@pytest.fixture
def follows(tmp_path):
    def run(language, text, step=None):
        page = tmp_path / "page.md"
        page.write_text(f"Words.\n\n```{language}\n{text}\n```\n")
        return follow(page, Path(os.environ["PLAIT_BUILD"]), step)

    return run


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("sh", "true\nplait perdict"),
        ("sh", "false | cat"),
        ("sh", "exit 0"),
        ("console", "$ true  # status 2"),
        ("console", "$ echo 12\n1"),
        ("python", "import plait\nplait.perdict"),
        ("python", "def test_it():\n    assert False"),
        ("yaml", "prodcut: ideal"),
    ],
)
def test_a_wrong_block_fails(follows, language, text):
    assert not follows(language, text)


def test_a_block_for_a_step_runs_in_that_step_alone(follows):
    assert follows("sh", "false torch")
    assert not follows("sh", "false torch", "62-python-frameworks")


def test_a_page_with_nothing_to_run_is_skipped(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Words.\n\n```text\nA diagram\n```\n")
    command = [sys.executable, run_page.__file__, os.environ["PLAIT_BUILD"], page]
    assert subprocess.call(command) == 77


def test_places_outside_the_checkout_are_moved(follows):
    assert follows("sh", 'printf "%s\\n" ~/x /opt/x /usr/local/x | grep -c ^$OUTSIDE/ | grep 3')
