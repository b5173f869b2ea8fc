"""The manual's pages, and the examples in them."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [
    *(ROOT / folder / "README.md" for folder in ("", "benchmarks", "recipes", "tests")),
    ROOT / "CHANGELOG.md",
    *sorted(ROOT.glob("docs/**/*.md")),
]

_BLOCK = re.compile(r"^(?:<!-- test: (\w+),? ([^\n]+) -->\n)?```(\w*)\n(.*?)^```", re.M | re.S)


@dataclass(frozen=True)
class Command:
    line: str
    output: str
    """What the page shows below it."""


@dataclass(frozen=True)
class Block:
    marker: str
    argument: str
    language: str
    text: str

    @property
    def commands(self):
        text = self.text.replace("\\\n", "")
        if self.language == "console":
            return [Command(*each.split("\n", 1)) for each in re.split(r"^\$ ", text, flags=re.M)[1:]]
        return [Command(line, "") for line in text.splitlines()] if self.language == "sh" else []


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    return [Block(*groups) for groups in _BLOCK.findall(page.read_text("utf-8"))]


def arguments_of(program, line):
    """The arguments of each call of `program` in a shell's line, with a word such as `a.{en,de}` expanded."""
    words = shlex.shlex(line, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    calls, call = [], None
    for word in words:
        if set(word) <= set(words.punctuation_chars):
            call = None
        elif call is not None:
            choices = re.fullmatch(r"(\S*)\{(\w+(?:,\w+)+)\}", word)
            call += [choices[1] + each for each in choices[2].split(",")] if choices else [word]
        elif word == program:
            calls.append(call := [])
    return calls
