"""The one XML parser. It opens no other file and no connection, and expands no entity of a file's own.

Bytes are decoded by `encodings`, so a file that an editor saved anew under its old declaration still reads.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from xml.parsers import expat

from dragoman.errors import DragomanError, warn
from dragoman.files.encodings import Decoded, Decoder, Warn, decode

_DECLARED = re.compile(rb"""\s*<\?xml[^>]*?\sencoding\s*=\s*["']([\w.:-]+)""")
_DECLARATION = re.compile(rb"\A\s*<\?xml\s[^>]*\?>")


def decode_xml(data: bytes, name: str, encoding: str | None = None, warn: Warn = warn) -> Decoded:
    """`name` is for messages, and `encoding` is the user's choice."""
    return decode(data, name, encoding, _declared_encoding(data), warn)


def decode_xml_stream(
    chunks: Iterable[bytes], name: str, encoding: str | None = None, errors: str = "strict"
) -> Iterator[str]:
    chunks = iter(chunks)
    head = next(chunks, b"")
    return Decoder(name, encoding, _declared_encoding(head)).decode(itertools.chain([head], chunks), errors)


def _declared_encoding(head: bytes) -> str | None:
    declared = _DECLARED.match(head[:1024])
    return declared[1].decode() if declared else None


class XmlParser:
    """Set handlers on `expat`, then `feed` it UTF-8. `expat.CurrentByteIndex` counts the bytes fed."""

    def __init__(self, name: str, namespace_separator: str | None = None) -> None:
        self.expat = expat.ParserCreate("utf-8", namespace_separator)
        self.expat.EntityDeclHandler = self.expat.SkippedEntityHandler = self._refuse_entity
        self._name = name
        self._begun = False

    def feed(self, data: bytes, final: bool = True) -> None:
        if data and not self._begun:
            # The declaration has done its job. As spaces it keeps offsets, and may follow a blank line.
            data = _DECLARATION.sub(lambda found: re.sub(rb"\S", b" ", found[0]), data)
            self._begun = True
        try:
            self.expat.Parse(data, final)
        except expat.ExpatError as error:
            raise DragomanError(
                f"{self._name}, line {error.lineno}: not valid XML ({expat.ErrorString(error.code)}). "
                "Fix the file, or export it again."
            ) from error

    def _refuse_entity(self, entity: str, *_: object) -> None:
        raise DragomanError(
            f"{self._name}, line {self.expat.CurrentLineNumber}: the XML entity '{entity[:40]}' is refused, "
            "because entities can read other files or fill the memory. Write its text in its place."
        )
