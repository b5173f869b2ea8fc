"""A page's front matter, in YAML or TOML. The values that a visitor reads are replaced where they stand."""

import json
import re
import tomllib
from collections.abc import Iterator, Sequence

import yaml

from dragoman.documents.blocks import Block, Part, Writer
from dragoman.documents.document import Source
from dragoman.documents.tokens import Token

_SHOWN = ("title", "subtitle", "description", "summary", "sidebar_label", "pagination_label", "linkTitle")
_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*\n(?=\n?[\w\"-]+ *[:=]|[\w\"#\[])(.*?\n)(?:\1|\.\.\.)[ \t]*(?=\n|\Z)", re.DOTALL
)
_TOML_VALUE = re.compile(rf"""^(?:{"|".join(_SHOWN)}) *= *("(?:[^"\\\n]|\\.)++"|'[^'\n]++')""", re.MULTILINE)
_TOML_TABLE = re.compile(r"^\[|\Z", re.MULTILINE)

Value = tuple[int, int, str, str | None]
"""Its bounds, its text, and the character of its style in YAML."""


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
    for start, end, value, style in values:
        start, end = start + found.start(2), end + found.start(2)
        raw = text[start:end].rstrip()
        line += text.count("\n", done, start)
        lines = re.split(r"(\n+)", value.strip("\n"))
        tokens = [Token("cut" if "\n" in each else "text", each, each) for each in lines]
        parts += [text[done:start], Block(tokens, _writer(raw, style), line, raw)]
        done, line = start + len(raw), line + raw.count("\n")
    return [*parts, text[done : found.end()]], found.end()


def _yaml_values(text: str) -> Iterator[Value]:
    root = yaml.compose(text, yaml.SafeLoader)
    for key, node in root.value if isinstance(root, yaml.MappingNode) else ():
        if key.value in _SHOWN and isinstance(node, yaml.ScalarNode) and node.tag.endswith(":str"):
            start = node.start_mark.index
            if not text.startswith(("&", "!"), start):  # Other keys may share the value, or it has a type.
                yield start, node.end_mark.index, node.value, '"' if root.flow_style else node.style


def _toml_values(text: str) -> Iterator[Value]:
    table = _TOML_TABLE.search(text)
    assert table
    for found in _TOML_VALUE.finditer(text, 0, table.start()):
        yield *found.span(1), tomllib.loads(f"value = {found[1]}")["value"], '"'


def _writer(raw: str, style: str | None) -> Writer:
    """The value keeps its style if that can hold it. A JSON string is valid in both languages."""

    def write(tokens: Sequence[Token]) -> str:
        value = "".join(token.text for token in tokens)
        if style in ("|", ">") and (block := re.match(r"(.*\n)\n*( +)", raw)):
            lines = (re.sub(r"\n+", r"\g<0>\n", value) if style == ">" else value).split("\n")
            return block[1] + "\n".join(block[2] + line if line else "" for line in lines)
        written = "'" + value.replace("'", "''") + "'" if style == "'" else value
        return (
            written if style != '"' and _reads_as(written, value) else json.dumps(value, ensure_ascii=False)
        )

    return write


def _reads_as(written: str, value: str) -> bool:
    try:
        return yaml.safe_load(f"key: {written}") == {"key": value}
    except (yaml.YAMLError, ValueError, RecursionError):
        return False
