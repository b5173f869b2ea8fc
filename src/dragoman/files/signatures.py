"""Binary files, told by their first bytes. Whoever wants text, a corpus as much as a page, refuses them."""

import re
from typing import NamedTuple

from dragoman.errors import DragomanError


class Signature(NamedTuple):
    pattern: bytes
    advice: str = ""
    """What such a file is, and how to get at its text. It follows "NAME is"."""

    def matches(self, beginning: bytes) -> bool:
        return re.match(self.pattern, beginning, re.DOTALL) is not None


_PACKED = "binary ({}), not text. Unpack it first"
ZIP = Signature(rb"PK\x03\x04", _PACKED.format("zip"))
GZIP = Signature(rb"\x1f\x8b", _PACKED.format("gzip"))
BZIP2 = Signature(rb"BZh\d1AY&SY", _PACKED.format("bzip2"))
XZ = Signature(rb"\xfd7zXZ\x00", _PACKED.format("xz"))
PDF = Signature(
    rb"%PDF-", "a PDF (application/pdf), not text. Translate it as a file whose name ends in .pdf"
)
OLD_OFFICE = Signature(
    rb"\xd0\xcf\x11\xe0",
    "in an old Office format (.doc, .xls or .ppt), or has a password. "
    "Open it in Office or LibreOffice and save it as .docx, .xlsx or .pptx",
)
_OPEN_DOCUMENT = rb".{30}mimetypeapplication/vnd\.oasis\.opendocument\."
_BINARY = (
    PDF,
    OLD_OFFICE,
    Signature(_OPEN_DOCUMENT + b"spreadsheet", "an OpenDocument spreadsheet. Save it as .xlsx"),
    Signature(_OPEN_DOCUMENT + b"presentation", "an OpenDocument presentation. Save it as .pptx"),
    ZIP,  # After the documents that are zip archives.
    GZIP,
    BZIP2,
    XZ,
)


def binary_signature(beginning: bytes) -> Signature | None:
    return next((each for each in _BINARY if each.matches(beginning)), None)


def refuse_binary(name: str, signature: Signature | None) -> None:
    if signature:
        raise DragomanError(f"{name} is {signature.advice}.")
