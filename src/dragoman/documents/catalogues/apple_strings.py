"""Apple's `.strings` files."""

import re

import openstep_plist

from dragoman.documents.catalogues.keyed import KeyedFile, Keys, Lines, Value, keyed_reader
from dragoman.documents.catalogues.messages import Dialect
from dragoman.documents.document import Source
from dragoman.errors import DragomanError

# The library checks the file and reads the escapes. This finds where the strings are.
_TOKEN = re.compile(
    r"""//.*|/\*(?s:.*?)(?:\*/|\Z)|(?P<punctuation>[=;])|(?P<nesting>[({<])"""
    r"""|(?P<string>"(?:[^"\\]++|\\(?s:.))*+"?|'(?:[^'\\]++|\\(?s:.))*+'?|[\w$/:.-]++)"""
)
_ESCAPES = {"\\": r"\\", '"': r"\"", "\n": r"\n", "\r": r"\r", "\t": r"\t"}
_NEEDS_ESCAPE = re.compile(r'[\\"\x00-\x1f\ud800-\udfff]')
_DIALECT = Dialect(can_number=True)


@keyed_reader
def read(source: Source) -> KeyedFile:
    text, layout = source.text()
    tokens, lines, keys = [found for found in _TOKEN.finditer(text) if found.lastgroup], Lines(text), Keys()
    if nested := next((token for token in tokens if token["nesting"]), None):
        raise _invalid(source, f"'{nested[0]}' on line {lines.at(nested.start())}")
    try:
        openstep_plist.loads(text)
    except openstep_plist.ParseError as error:
        raise _invalid(source, str(error)) from error
    values = []
    for key, punctuation, value, end in zip(
        tokens, tokens[1:], tokens[2:], [*tokens[3:], *tokens[-1:]], strict=False
    ):
        if punctuation[0] == "=":
            name, words = (openstep_plist.loads(token[0]) for token in (key, value))
            line, member = lines.at(key.start()), (key.start(), end.end())
            values.append(
                Value(keys.unique(name), words, value.span(), line, _serialise, _DIALECT, member=member)
            )
    return KeyedFile(text, values, layout.encode)


def _invalid(source: Source, problem: str) -> DragomanError:
    return DragomanError(
        f'{source.name} is not a valid strings file ({problem}). Each entry is "key" = "text";'
    )


def _serialise(text: str) -> str:
    return (
        '"' + _NEEDS_ESCAPE.sub(lambda found: _ESCAPES.get(found[0], f"\\U{ord(found[0]):04X}"), text) + '"'
    )
