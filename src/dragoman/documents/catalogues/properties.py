"""Java's `.properties` files."""

import functools
import re

import javaproperties

from dragoman.documents.catalogues.keyed import KeyedFile, KeyedReader, Keys, Lines, Value
from dragoman.documents.catalogues.messages import Dialect
from dragoman.documents.document import Source
from dragoman.errors import DragomanError

_ENTRY = re.compile(r"[#!].*|(?=[^ \t\f\n])((?:[^\\\n]++|\\(?s:.)?)++)")
_CONTINUATION = re.compile(r"\\\n[ \t\f]*+|(\\.)")
_BEFORE_VALUE = re.compile(r"\s*+(?:[^\\\s=:]|\\\n\s*+|\\.)*+[ \t\f]*+[=:]?[ \t\f]*+")
_NEEDS_ESCAPE = re.compile(r"[\\\x00-\x1f\ud800-\udfff]|\A[ =:]")
_ESCAPE_OR_WIDE = re.compile(r"\\[\x00-\x7f]|\\?([^\x00-\x7f])")
_MESSAGE_FORMAT = re.compile(r"\{\d+[,}]|\w''\w")
_SINGLE_APOSTROPHE = re.compile(r"\w'\w|(?<!')'\{\d+\}'(?!')")


@KeyedReader
def read(source: Source) -> KeyedFile:
    text, layout = source.text()
    # A file that is all ASCII may be read as Latin-1 or as UTF-8. Escapes are right in both.
    serialise = functools.partial(_serialise, text.isascii())
    values, keys, lines = [], Keys(), Lines(text)
    for found in _ENTRY.finditer(text):
        before, line = _BEFORE_VALUE.match(found[0]), lines.at(found.start())
        assert before
        try:
            # The library takes quadratic time to join the lines of a value.
            entries = javaproperties.loads(_CONTINUATION.sub(r"\1", found[1] or ""))
        except javaproperties.InvalidUEscapeError as error:
            raise DragomanError(
                f"{source.name}, line {line}: {error.escape} is not an escape. Write a backslash as \\\\."
            ) from error
        for key, value in entries.items():
            if value or before[0].rstrip()[-1:] in "=:":
                span, member = (found.start() + before.end(), found.end()), found.span(1)
                values.append(
                    Value(keys.unique(key), value, span, line, serialise, _dialect(value), member=member)
                )
    return KeyedFile(text, values, layout.encode, finished=str if source.is_utf8 else _as_ascii)


def _as_ascii(text: str) -> str:
    """A program whose source is in a code page would misread UTF-8."""
    return _ESCAPE_OR_WIDE.sub(lambda found: javaproperties.escape(found[1]) if found[1] else found[0], text)


def _dialect(text: str) -> Dialect:
    """Java puts only some strings through `MessageFormat`: those with arguments or doubled apostrophes."""
    is_format = _MESSAGE_FORMAT.search(text) and not _SINGLE_APOSTROPHE.search(text)
    return Dialect(["java-format"] if is_format else [], can_number=True)


def _serialise(only_ascii: bool, text: str) -> str:
    """`javaproperties.escape` would also escape each `!`, `#`, `:` and `=`, which is hard to read."""
    pattern = f"{_NEEDS_ESCAPE.pattern}|[^ -~]" if only_ascii else _NEEDS_ESCAPE
    return re.sub(pattern, lambda found: javaproperties.escape(found[0]), text)
