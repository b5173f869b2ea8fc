"""MyST's directives, which look like fenced code. Notes, cards, tabs and captions hold prose."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it.rules_block import StateBlock

from dragoman.documents.markup.templates import CODE_NAME

_OPENING = re.compile(
    r"(?P<fence>`{3,}+|~{3,}+|:{3,}+)[ ]?\{(?P<name>[a-z][\w:-]*+)\}[ \t]*+(?P<argument>.*)"
)
_OPTION = re.compile(r":(?:(?:alt|caption):[ \t]++(?P<text>.+)|[\w-]++:(?!\S))")
_TITLED = re.compile(
    "admonition|attention|caution|danger|error|hint|important|note|seealso|tip|todo|warning"
    "|(?:grid-item-)?card|dropdown|margin|sidebar|tab-item|(?:list-)?table|topic|rubric"
)
_UNTITLED = re.compile(
    "container|deprecated|div|epigraph|figure|grid|grid-item|only|tab-set|toggle|version(?:added|changed)"
)
# Authors are told to put prose between colons, so there it is code that needs a list.
_NO_PROSE = re.compile(rf"{CODE_NAME}|auto\w++|csv-table|eval-rst|image|(?:literal)?include|raw|toctree")


class Directive(NamedTuple):
    titles: list[tuple[int, int, int]]
    """The start, end and line of each text in its argument and its options."""
    body: range
    """The lines that hold prose."""
    stop: int
    """The line after it."""


def directive_at(state: StateBlock, line: int, end: int) -> Directive | None:
    """None too for one in a fence that holds no prose, which CommonMark's own rule then keeps."""
    found = None if state.is_code_block(line) else _OPENING.match(state.src, *_bounds(state, line))
    if not found:
        return None
    name, fence = found["name"], found["fence"]
    is_titled = bool(_TITLED.fullmatch(name))
    if not (is_titled or _UNTITLED.fullmatch(name) or fence[0] == ":"):
        return None
    closing = re.compile(rf"{fence}{fence[0]}*+[ \t]*+$")
    last = next((at for at in range(line + 1, end) if closing.match(state.src, *_bounds(state, at))), end)
    if _NO_PROSE.fullmatch(name):
        return Directive([], range(last, last), min(last + 1, end))
    titles = [(*found.span("argument"), line)] if is_titled and found["argument"] else []
    options = list(_options(state, line + 1, last))
    titles += [(*each.span("text"), at) for at, each in enumerate(options, line + 1) if each and each["text"]]
    return Directive(titles, range(line + 1 + len(options), last), min(last + 1, end))


def _bounds(state: StateBlock, line: int) -> tuple[int, int]:
    return state.bMarks[line] + state.tShift[line], state.eMarks[line]


def _options(state: StateBlock, first: int, last: int) -> Iterator[re.Match[str] | None]:
    """One for each line. They start with colons, or else are YAML between two rules."""
    rules = (at for at in range(first, last) if state.src[slice(*_bounds(state, at))].rstrip() == "---")
    if first < last and state.src.startswith("---", _bounds(state, first)[0]) and next(rules, None) == first:
        yield from [None] * (next(rules, first) - first + 1)
        return
    for line in range(first, last):
        if not (found := _OPTION.match(state.src, *_bounds(state, line))):
            return
        yield found
