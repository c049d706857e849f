"""The pages of the manual, and their code blocks."""

import re
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
PAGES = sorted([SOURCE / "README.md", *SOURCE.glob("docs/**/*.md")])

# A block that needs downloads or another compiler is left to a step of `.ci/run --full`. The first
# pattern that matches the block picks the step.
STEPS = {
    "45-fuzz": r"\bscripts/fuzz\b",
    "61-python-wheel": r"\bpip install\b|\bscripts/build-wheel\b",
    "63-torch-npu": r"\btorch[-_]npu\b",
    "62-python-frameworks": r"\b(torch|torchrun|tensorflow|mindspore)\b|train_\w+\.py",
}

FENCED = re.compile(r"^( *)(```+|~~~+)(.*?)\n(.*?)^\1\2$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Command:
    text: str
    shown: list[str]  # The lines of output that the page shows.

    @property
    def status(self) -> int:
        stated = re.search(r"# status (\d+)$", self.text)
        return int(stated[1]) if stated else 0


@dataclass(frozen=True)
class Block:
    language: str
    text: str

    @property
    def file_name(self) -> str | None:
        named = re.match(r"(?:#|//) ([\w-]+\.\w+)\n", self.text)
        return named[1] if named else None

    @property
    def step(self) -> str | None:
        if self.language not in ("console", "sh", "python"):
            return None
        return next((step for step, words in STEPS.items() if re.search(words, self.text)), None)

    @property
    def commands(self) -> list[Command]:
        commands: list[Command] = []
        for line in re.findall(r"(?:.*\\\n)*.+", self.text):
            if self.language == "sh" and not line.startswith("#"):
                commands.append(Command(line, []))
            elif self.language == "console" and line.startswith("$ "):
                commands.append(Command(line[2:], []))
            elif self.language == "console":
                if not commands:
                    raise ValueError(f"A console block starts with '$ ', unlike: {line}")
                commands[-1].shown.append(line)
        return commands


def blocks(page: str) -> list[Block]:
    return [
        Block(language, re.sub(f"(?m)^{indent}", "", text))
        for indent, _, language, text in FENCED.findall(page)
    ]


def prose(page: str) -> str:
    return FENCED.sub("", page)
