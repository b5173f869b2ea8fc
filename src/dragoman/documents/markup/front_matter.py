"""A page's front matter, in YAML or TOML. The values that a visitor reads are replaced where they stand."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator

import yaml

from dragoman.documents.blocks import Block, Part, Writer
from dragoman.documents.document import Source
from dragoman.documents.tokens import Token
from dragoman.documents.yaml_scalars import Scalar, ending_of

_SHOWN = ("title", "subtitle", "description", "summary", "sidebar_label", "pagination_label", "linkTitle")
_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*\n(?=\n?[\w\"-]+ *[:=]|[\w\"#\[])(.*?\n)(?:\1|\.\.\.)[ \t]*(?=\n|\Z)", re.DOTALL
)
_TOML_VALUE = re.compile(rf"""^(?:{"|".join(_SHOWN)}) *= *("(?:[^"\\\n]|\\.)++"|'[^'\n]++')""", re.MULTILINE)
_TOML_TABLE = re.compile(r"^\[|\Z", re.MULTILINE)

Value = tuple[int, str, str, Callable[[str], str]]
"""Where it starts, what the file has there, its text, and how to write another."""


def split(text: str, source: Source) -> tuple[list[Part], int]:
    """The front matter's parts, and where it ends."""
    found = _FRONT_MATTER.match(text)
    if not found:
        return [], 0
    try:
        values = list((_yaml_values if found[1] == "---" else _toml_values)(found[2]))
    except (yaml.YAMLError, tomllib.TOMLDecodeError, RecursionError):
        source.warn(f"{source.name}, line 2: the front matter is not valid, so it is not translated. Fix it.")
        values = []
    parts: list[Part] = []
    done, line = 0, 1
    for start, raw, value, serialise in values:
        start += found.start(2)
        line += text.count("\n", done, start)
        lines = re.split(r"(\n+)", value.strip("\n"))
        tokens = [Token("cut" if "\n" in each else "text", each, each) for each in lines]
        parts += [text[done:start], Block(tokens, _writer(serialise, ending_of(value)), line, raw)]
        done, line = start + len(raw), line + raw.count("\n")
    return [*parts, text[done : found.end()]], found.end()


def _yaml_values(text: str) -> Iterator[Value]:
    root = yaml.compose(text, yaml.SafeLoader)
    for key, node in root.value if isinstance(root, yaml.MappingNode) else ():
        if key.value in _SHOWN and isinstance(node, yaml.ScalarNode) and node.tag.endswith(":str"):
            start = node.start_mark.index
            if not text.startswith(("&", "!"), start):  # Other keys may share the value, or it has a type.
                raw = text[start : node.end_mark.index].rstrip()
                yield (
                    start,
                    raw,
                    node.value,
                    Scalar(raw, node.value, node.style, bool(root.flow_style)).serialise,
                )


def _toml_values(text: str) -> Iterator[Value]:
    table = _TOML_TABLE.search(text)
    assert table
    for found in _TOML_VALUE.finditer(text, 0, table.start()):
        yield found.start(1), found[1], tomllib.loads(f"value = {found[1]}")["value"], _toml_string


def _toml_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _writer(serialise: Callable[[str], str], ending: str) -> Writer:
    return lambda tokens: serialise("".join(token.text for token in tokens) + ending)
