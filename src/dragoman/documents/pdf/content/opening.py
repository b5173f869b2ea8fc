"""From a PDF's bytes to objects that can be changed, past its limits, encryption and damage."""

import io
import logging
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pypdf
from pypdf import PdfReader, PdfWriter
from pypdf.constants import UserAccessPermissions
from pypdf.errors import LimitReachedError
from pypdf.generic import NameObject, NullObject, StreamObject

from dragoman.documents.document import Source
from dragoman.documents.pdf.content.limits import MOST_IN_STREAM, MOST_OBJECTS, MOST_PAGES
from dragoman.errors import DragomanError

_HEADER_WITHIN = 1024
_CHECKED = 1 << 20  # Of each page's content.
_ADVICE = "Get the file again, or open it in a PDF viewer and print it to a new PDF."

# They log each fault that they repair. With no handler at all, Python would print those lines.
for _library in ("pypdf", "pdfminer"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


@contextmanager
def guarded(file: Source) -> Iterator[None]:
    """Around all work on the file's objects. Where one is damaged, pypdf may raise anything."""
    most = min(file.most_unpacked, MOST_IN_STREAM)
    kinds = ("zlib", "lzw", "run_length", "brotli", "array_based_stream")
    limits: dict[str, Any] = {f"{kind}_maximum_output_length": most for kind in kinds}
    try:
        with pypdf.apply_configuration(maximum_declared_stream_length=len(file.data) + most, **limits):
            yield
    except (DragomanError, MemoryError):
        raise
    except Exception as error:
        raise _refusal(file.name, error, most) from error


def _refusal(name: str, error: BaseException, most: int) -> DragomanError:
    first = error
    while first.__cause__:
        first = first.__cause__
    if isinstance(first, RecursionError):
        return DragomanError(f"{name} has objects that are nested too deeply. {_ADVICE}")
    if isinstance(error, LimitReachedError):
        return DragomanError(
            f"{name} is past a limit: it has a stream that unpacks to more than {most // 10**6} MB, a list "
            f"of more than 100,000 items, or a tree that is more than 100 levels deep. {_ADVICE}"
        )
    return DragomanError(f"{name} is damaged, and cannot be read as PDF. {_ADVICE}")


def open_pdf(file: Source) -> PdfWriter:
    if b"%PDF-" not in file.data[:_HEADER_WITHIN]:
        raise DragomanError(f"{file.name} is not a PDF. If it is in another format, give it that suffix.")
    reader = _decrypted(file)
    if len(reader.xref_objStm) + sum(map(len, reader.xref.values())) > MOST_OBJECTS:
        raise DragomanError(f"{file.name} has more than {MOST_OBJECTS:,} objects. Divide it.")
    root = reader.root_object
    stated = root["/Pages"].get("/Count", 0)  # type: ignore[attr-defined]
    stated = stated.get_object() if stated else 0
    if stated > MOST_PAGES or len(reader.pages) > MOST_PAGES:
        raise DragomanError(f"{file.name} has more than {MOST_PAGES:,} pages. Divide it.")
    if len(reader.pages) < max(stated, 1):
        raise ValueError("Pages are missing.")
    if "/NeedsRendering" in root and root["/NeedsRendering"] == True:  # noqa: E712  It is no bool.
        raise DragomanError(
            f"{file.name} is a dynamic XFA form, whose pages only Adobe's programs can make. "
            "Print it to a new PDF there, and translate that."
        )
    for number, page in enumerate(reader.pages, 1):
        if not _is_intact(page.get("/Contents")):
            raise DragomanError(f"{file.name} is damaged: page {number} cannot be read. {_ADVICE}")
    return _copy(reader)


def _is_intact(content: Any) -> bool:
    """pypdf takes a stream that is lost or does not unpack for an empty one, and its text would be lost."""
    found = content.get_object() if content is not None else []
    if isinstance(found, list):
        return all(map(_is_intact, found))
    if isinstance(found, StreamObject) and found.get("/Filter") in ("/FlateDecode", ["/FlateDecode"]):
        try:  # Without its header and checksum, which some programs get wrong.
            zlib.decompressobj(-zlib.MAX_WBITS).decompress(found._data[2:], _CHECKED)
        except zlib.error:
            return False
    return isinstance(found, StreamObject | NullObject)


def _copy(reader: PdfReader) -> PdfWriter:
    """pypdf copies by recursion, and would follow links from page to page too deeply. So they come last."""
    pages: list[Any] = [(page.indirect_reference or page).get_object() for page in reader.pages]
    annotations = [page.pop("/Annots", None) for page in pages]
    writer = PdfWriter(clone_from=reader, keep_initial_header=True)
    for page, own in zip(writer.pages, annotations, strict=True):
        if own is not None:
            page[NameObject("/Annots")] = own.clone(writer)
    return writer


def _decrypted(file: Source) -> PdfReader:
    """A file that opens with no password is read, unless its author forbids copying its text."""
    try:
        reader = PdfReader(io.BytesIO(file.data))
        is_open = not reader.is_encrypted or bool(reader.decrypt(""))
    except NotImplementedError:  # It is encrypted with a certificate, or by a rights manager.
        is_open = False
    if not is_open:
        raise DragomanError(
            f"{file.name} is encrypted, and needs a password. Open it, and save a copy that has none."
        )
    if reader.is_encrypted:
        if UserAccessPermissions.EXTRACT not in (reader.user_access_permissions or ()):
            raise DragomanError(
                f"{file.name} is protected by its author's password against copying its text. "
                "Ask for a copy without that restriction."
            )
        file.warn(f"{file.name} is encrypted, though it opens with no password. Its translation is not.")
    return reader
