"""Java's `.properties` files."""

import functools
import re

import javaproperties

from dragoman.documents.catalogues.keyed import KeyedFile, Keys, Value, keyed_reader
from dragoman.documents.catalogues.messages import Dialect
from dragoman.documents.document import Source
from dragoman.errors import DragomanError

_BEFORE_VALUE = re.compile(r"\s*+(?:[^\\\s=:]|\\\n\s*+|\\.)*+[ \t\f]*+[=:]?[ \t\f]*+")
_NEEDS_ESCAPE = re.compile(r"[\\\x00-\x1f\ud800-\udfff]|\A[ =:]")
_MESSAGE_FORMAT = re.compile(r"\{\d+[,}]|\w''\w")
_SINGLE_APOSTROPHE = re.compile(r"\w'\w|(?<!')'\{\d+\}'(?!')")


@keyed_reader
def read(source: Source) -> KeyedFile:
    text, layout = source.text()
    # A file that is all ASCII may be read as Latin-1 or as UTF-8. Escapes are right in both.
    serialise = functools.partial(_serialise, text.isascii())
    values, keys, start, line = [], Keys(), 0, 1
    try:
        for each in javaproperties.parse(text):
            if isinstance(each, javaproperties.KeyValue) and each.value:
                before = _BEFORE_VALUE.match(each.source)
                assert before
                span = start + before.end(), start + len(each.source.rstrip("\r\n"))
                values.append(
                    Value(keys.unique(each.key), each.value, span, line, serialise, _dialect(each.value))
                )
            start, line = start + len(each.source), line + each.source.count("\n")
    except javaproperties.InvalidUEscapeError as error:
        raise DragomanError(
            f"{source.name}, line {line}: {error.escape} is not an escape. Write a backslash as \\\\."
        ) from error
    return KeyedFile(text, values, layout.encode)


def _dialect(text: str) -> Dialect:
    """Java puts only some strings through `MessageFormat`: those with arguments or doubled apostrophes."""
    is_format = _MESSAGE_FORMAT.search(text) and not _SINGLE_APOSTROPHE.search(text)
    return Dialect(["java-format"] if is_format else [], can_number=True)


def _serialise(only_ascii: bool, text: str) -> str:
    """`javaproperties.escape` would also escape each `!`, `#`, `:` and `=`, which is hard to read."""
    pattern = f"{_NEEDS_ESCAPE.pattern}|[^ -~]" if only_ascii else _NEEDS_ESCAPE
    return re.sub(pattern, lambda found: javaproperties.escape(found[0]), text)
