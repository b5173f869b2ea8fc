"""What every reader is given."""

import codecs
from dataclasses import dataclass

from dragoman.documents.formats import MOST_UNPACKED
from dragoman.files.encodings import Decoded, decode


@dataclass(frozen=True)
class Layout:
    """How a text file was saved. Its translation is saved the same way, but always as UTF-8."""

    line_end: str = "\n"
    has_bom: bool = False

    def encode(self, text: str) -> bytes:
        """`text` ends its lines with LF."""
        return (codecs.BOM_UTF8 if self.has_bom else b"") + text.replace("\n", self.line_end).encode()


@dataclass(frozen=True)
class Source:
    """A file's bytes, its name for messages, and the encoding if the user chose one."""

    data: bytes
    name: str
    encoding: str | None = None
    most_unpacked: int = MOST_UNPACKED

    def text(self, declared: str | None = None) -> tuple[str, Layout]:
        """The text with LF for its line ends. `declared` is the encoding that the file itself names."""
        return laid_out(decode(self.data, self.name, self.encoding, declared))


def laid_out(decoded: Decoded) -> tuple[str, Layout]:
    end = line_end_of(decoded.text)
    text = decoded.text.replace("\r", "\n") if end == "\r" else _without_returns(decoded.text)
    return text, Layout(end, bool(decoded.encoding.bom))


def line_end_of(text: str) -> str:
    """That of the first line."""
    first = text.find("\n")
    if first < 0:
        return "\r" if "\r" in text else "\n"
    return "\r\n" if text[first - 1 : first] == "\r" else "\n"


def _without_returns(text: str) -> str:
    return "\n".join(line.rstrip("\r") for line in text.split("\n")) if "\r" in text else text
