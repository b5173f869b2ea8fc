"""Apple's `.strings` files."""

import re
from typing import Any

import openstep_plist

from dragoman.documents.catalogues.keyed import KeyedFile, KeyedReader, Keys, Lines, Value
from dragoman.documents.catalogues.messages import Dialect
from dragoman.documents.document import Source
from dragoman.errors import DragomanError

# The library checks the file and reads the escapes. This finds where the strings are.
_TOKEN = re.compile(
    r"""//.*|/\*(?s:.*?)(?:\*/|\Z)|(?P<punctuation>[=;])"""
    r"""|(?P<string>"(?:[^"\\]++|\\(?s:.))*+"?|'(?:[^'\\]++|\\(?s:.))*+'?|[\w$/:.-]++)"""
    r"|(?P<stray>[^\s\ufeff])"
)
_ESCAPES = {"\\": r"\\", '"': r"\"", "\n": r"\n", "\r": r"\r", "\t": r"\t"}
_NEEDS_ESCAPE = re.compile(r'[\\"\x00-\x1f\ud800-\udfff]')
_DIALECT = Dialect(can_number=True)


@KeyedReader
def read(source: Source) -> KeyedFile:
    text, layout = source.text()
    tokens, lines, keys = [found for found in _TOKEN.finditer(text) if found.lastgroup], Lines(text), Keys()
    if stray := next((token for token in tokens if token["stray"]), None):
        raise _invalid(source, f"'{stray[0]}' on line {lines.at(stray.start())}")
    _load(text, source)
    values = []
    for key, punctuation, value, end in zip(
        tokens, tokens[1:], tokens[2:], [*tokens[3:], *tokens[-1:]], strict=False
    ):
        if punctuation[0] == "=":
            line, member = lines.at(key.start()), (key.start(), end.end())
            name, words = (_load(token[0], source, line) for token in (key, value))
            values.append(
                Value(keys.unique(name), words, value.span(), line, _serialise, _DIALECT, member=member)
            )
    return KeyedFile(text, values, layout.encode)


def _load(text: str, source: Source, line: int | None = None) -> Any:
    """A whole file, or a string on a `line`. The library stops unnoticed at some faults of a file."""
    try:
        return openstep_plist.loads(text)
    except openstep_plist.ParseError as error:
        raise _invalid(source, f"a broken entry on line {line}" if line else str(error)) from error


def _invalid(source: Source, problem: str) -> DragomanError:
    return DragomanError(
        f'{source.name} is not a valid strings file ({problem}). Each entry is "key" = "text";'
    )


def _serialise(text: str) -> str:
    return (
        '"' + _NEEDS_ESCAPE.sub(lambda found: _ESCAPES.get(found[0], f"\\U{ord(found[0]):04X}"), text) + '"'
    )
