"""Writes docs/reference/command-line.md from the commands' own parsers: `make command-line`."""

import argparse
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from dragoman.cli.commands import COMMANDS, command_parser
from dragoman.cli.parser import values_of

PAGE = Path(__file__).parents[1] / "reference" / "command-line.md"
INTRODUCTION = """\
<!-- Written by docs/tools/command_line.py. Change the options' help texts, and run `make command-line`. -->

# Command line

This page lists every command and option. To see one command's options in a terminal, run:

```sh
dragoman translate --help
```

`python -m dragoman` is the same as `dragoman`, and `dragoman --version` prints the version. Options cannot be
abbreviated. Results go to standard output. Progress, warnings and errors go to standard error.

The exit status is 0 on success, even with warnings, unless you add
[`--strict`](../guides/warnings.md#fail-on-a-warning). It is 1 after an error, 2 for options that cannot be
parsed, 130 after Ctrl-C, and 141 if the reader of a pipe has closed it. Your shell can
[complete](../install.md#complete-commands-with-tab) commands, options, languages and models."""
VARIABLES = """\
## Environment variables

| Variable | Meaning |
|---|---|
| `DRAGOMAN_CACHE` | [the folder for models and caches](models.md#the-cache) |
| `DRAGOMAN_REGISTRY` | [where Firefox's models come from](models.md#fetching-and-removing), or `none` |
| `DRAGOMAN_THREADS` | [the default of `--threads`](../engine.md#threads) |
| `DRAGOMAN_KERNELS` | [the engine's instruction set](../engine.md#kernels-and-precision) |
| `DRAGOMAN_API_KEY`, `DRAGOMAN_DATA` | the defaults of the server's `--api-key` and `--data` |"""

SHARED_TITLES = ("model", "engine", "search", "glossary and memory", "warnings and progress")
"""Groups of options that are listed once, since several commands have them."""


@dataclass(frozen=True)
class Group:
    title: str
    rows: tuple[tuple[str, str], ...]


def parsers() -> Iterator[argparse.ArgumentParser]:
    for parser in map(command_parser, COMMANDS):
        yield from parser.subcommands.values() or [parser]


def spelling(action: argparse.Action) -> str:
    return f"{', '.join(action.option_strings)} {values_of(action)}".strip()


def meaning(action: argparse.Action) -> str:
    return re.sub(r"--[a-z-]+|\{\w+\}|DRAGOMAN_\w+", r"`\g<0>`", action.help % vars(action))


def groups(parser: argparse.ArgumentParser) -> Iterator[Group]:
    for group in parser._action_groups:
        actions = [action for action in group._group_actions if action.dest != "help"]
        yield Group(group.title, tuple((f"`{spelling(action)}`", meaning(action)) for action in actions))


def link(text: str, heading: str) -> str:
    return f"[{text}](#{heading.lower().replace(' ', '-')})"


def table(rows: Iterable[tuple[str, str]]) -> str:
    return "\n".join(
        ["| Option | Meaning |", "|---|---|", *(f"| {left} | {right} |" for left, right in rows)]
    )


def section(parser: argparse.ArgumentParser) -> Iterator[str]:
    yield f"## {parser.prog}"
    yield parser.description
    yield f"```text\n{parser.usage}\n```"
    own = [row for group in groups(parser) if group.title not in SHARED_TITLES for row in group.rows]
    yield table(own)
    shared = [group.title for group in groups(parser) if group.title in SHARED_TITLES]
    if shared:
        yield f"It also takes these options: {', '.join(link(each, f'{each} options') for each in shared)}."


def page() -> str:
    commands = list(parsers())
    contents = ", ".join(link(f"`{each.prog.removeprefix('dragoman ')}`", each.prog) for each in commands)
    blocks = [INTRODUCTION, f"The commands are {contents}."]
    for parser in commands:
        blocks += section(parser)
    shared = dict.fromkeys(
        group for each in commands for group in groups(each) if group.title in SHARED_TITLES
    )
    assert len(shared) == len(SHARED_TITLES), "two commands give one title to different groups of options"
    for group in shared:
        blocks += [f"## {group.title.capitalize()} options", table(group.rows)]
    return "\n\n".join([*blocks, VARIABLES]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
