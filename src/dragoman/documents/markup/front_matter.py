"""A page's front matter, in YAML or TOML. The values that a visitor reads are replaced where they stand."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator

import yaml

from dragoman.documents.blocks import Block, Part, Writer
from dragoman.documents.document import Source
from dragoman.documents.paragraphs import QuotedValue
from dragoman.documents.tokens import Token
from dragoman.documents.yaml_scalars import Scalar, ending_of

_SHOWN = ("title", "subtitle", "description", "summary", "sidebar_label", "pagination_label", "linkTitle")
_PARENTS = ("parent", "grand_parent", "ancestor")
_SECTIONS = ("hero", "features", "banner", "prev", "next", "sidebar", "cover", "image", "header")
"""Themes lay out what these hold on the page. Any other mapping may be a program's data."""
_SHOWN_IN_SECTIONS = ("text", "tagline", "details", "linkText", "label", "alt", "caption")
_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*\n(?=\n?[\w\"-]+ *[:=]|[\w\"#\[])(.*?\n)(?:\1|\.\.\.)[ \t]*(?=\n|\Z)", re.DOTALL
)
_TOML_VALUE = re.compile(rf"""^(?:{"|".join(_SHOWN)}) *= *("(?:[^"\\\n]|\\.)++"|'[^'\n]++')""", re.MULTILINE)
_TOML_TABLE = re.compile(r"^\[|\Z", re.MULTILINE)

Value = tuple[int, str, str, Callable[[str], str]]
"""Where it starts, what the file has there, its text, and how to write another."""


def split(text: str, source: Source) -> tuple[list[Part], dict[Block, QuotedValue], int]:
    """The front matter's parts, the value of each of its blocks, and where it ends."""
    found = _FRONT_MATTER.match(text)
    if not found:
        return [], {}, 0
    try:
        values = sorted((_yaml_values if found[1] == "---" else _toml_values)(found[2]))
    except (yaml.YAMLError, tomllib.TOMLDecodeError, RecursionError):
        source.warn(f"{source.name}, line 2: the front matter is not valid, so it is not translated. Fix it.")
        values = []
    parts: list[Part] = []
    quoted: dict[Block, QuotedValue] = {}
    done, line = 0, 1
    for start, raw, value, serialise in values:
        start += found.start(2)
        line += text.count("\n", done, start)
        lines = re.split(r"(\n+)", value.strip("\n"))
        tokens = [Token("cut" if "\n" in each else "text", each, each) for each in lines]
        own = QuotedValue(value.rstrip("\n"), _with_ending(serialise, ending_of(value)))
        block = Block(tokens, _writer(own.serialise), line, raw)
        parts += [text[done:start], block]
        quoted[block] = own
        done, line = start + len(raw), line + raw.count("\n")
    return [*parts, text[done : found.end()]], quoted, found.end()


def _yaml_values(text: str) -> Iterator[Value]:
    for node, in_flow in _shown_scalars(yaml.compose(text, yaml.SafeLoader), set(), 0):
        start = node.start_mark.index
        if not text.startswith(("&", "!"), start):  # Other keys may share the value, or it has a type.
            raw = text[start : node.end_mark.index].rstrip()
            yield start, raw, node.value, Scalar(raw, node.value, node.style, in_flow).serialise


def _shown_scalars(node: yaml.Node | None, seen: set[int], depth: int) -> Iterator[tuple[yaml.Node, bool]]:
    """Each with whether it stands in braces. What an alias repeats is `seen`."""
    if not isinstance(node, yaml.CollectionNode) or id(node) in seen:
        return
    seen.add(id(node))
    members = node.value if isinstance(node, yaml.MappingNode) else [(None, each) for each in node.value]
    for key, value in members:
        name = key.value if isinstance(key, yaml.ScalarNode) else ""
        if not isinstance(value, yaml.ScalarNode):
            yield from _shown_scalars(value, seen, depth + 1) if depth or name in _SECTIONS else ()
        elif value.tag.endswith(":str") and _is_shown(name, value.value, depth):
            yield value, bool(node.flow_style)


def _is_shown(key: str, text: str, depth: int) -> bool:
    """A page names its parent by the title that it shows, unless it gives a slug or a path."""
    if depth:
        return key in _SHOWN or key in _SHOWN_IN_SECTIONS
    return key in _SHOWN or (key in _PARENTS and not re.fullmatch(r"[a-z\d_-]+|\S*[/.]\S+", text))


def _toml_values(text: str) -> Iterator[Value]:
    table = _TOML_TABLE.search(text)
    assert table
    for found in _TOML_VALUE.finditer(text, 0, table.start()):
        yield found.start(1), found[1], tomllib.loads(f"value = {found[1]}")["value"], _toml_string


def _toml_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _with_ending(serialise: Callable[[str], str], ending: str) -> Callable[[str], str]:
    return lambda text: serialise(text + ending)


def _writer(serialise: Callable[[str], str]) -> Writer:
    return lambda tokens: serialise("".join(token.text for token in tokens))
