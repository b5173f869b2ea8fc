"""Functions quoted from the package's source, with the lines that a model did not run set apart."""

import ast
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

_PACKAGE = Path(__file__).parents[1]

Place = tuple[Path, int]
"""A file, and the number of a line in it."""


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    skipped: bool
    """Whether the function ran, but not this line."""


@contextmanager
def lines_run() -> Iterator[set[Place]]:
    """The lines of `model/` that this thread runs inside the block."""
    ran: set[Place] = set()
    folder, earlier = str(_PACKAGE / "model"), sys.gettrace()

    def note(frame: FrameType, *_: object) -> Any:
        if not frame.f_code.co_filename.startswith(folder):
            return None
        ran.add((Path(frame.f_code.co_filename), frame.f_lineno))
        return note

    sys.settrace(note)
    try:
        yield ran
    finally:
        sys.settrace(earlier)


def listing(ran: set[Place], path: str, name: str) -> list[Line]:
    """A function, or a method as in "Stack.embed", from a file whose path counts from the package."""
    source = (_PACKAGE / path).read_text("utf-8")
    node: Any = ast.parse(source)
    for part in name.split("."):
        [node] = (each for each in node.body if getattr(each, "name", None) == part)

    def has_run(statement: ast.stmt) -> bool:
        return any((_PACKAGE / path, number) in ran for number in _numbers(statement))

    body = node.body[1:] if ast.get_docstring(node) else node.body
    statements = [each for top in body for each in ast.walk(top) if isinstance(each, ast.stmt)]
    skipped = {number for each in statements if not has_run(each) for number in _numbers(each)}
    texts = textwrap.dedent("\n".join(source.split("\n")[node.lineno - 1 : node.end_lineno])).split("\n")
    return [
        Line(number, text, has_run(node) and number in skipped)
        for number, text in zip(_numbers(node), texts, strict=True)
    ]


def _numbers(statement: ast.stmt) -> range:
    return range(statement.lineno, (statement.end_lineno or statement.lineno) + 1)
