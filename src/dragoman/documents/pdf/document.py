"""A PDF as a document: its passages, and its translation as pages or as text."""

import functools
import io
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pypdf import PdfReader, PdfWriter
from pypdf.generic import ArrayObject

from dragoman.documents.document import Document, Draft, Source
from dragoman.documents.pdf import outside_pages
from dragoman.documents.pdf.analysis.pages import page_ranges, read_layout
from dragoman.documents.pdf.content.opening import guarded, open_pdf
from dragoman.documents.pdf.fonts.installed import chosen_fonts
from dragoman.documents.pdf.fonts.shaping import Fonts, refuse_script
from dragoman.documents.pdf.layout import Layout, Paragraph
from dragoman.documents.pdf.objects import typed_entry
from dragoman.documents.pdf.outside_pages import ViewerText
from dragoman.documents.pdf.text_output import as_text
from dragoman.documents.pdf.writing.pages import write_translation
from dragoman.documents.pdf.writing.saving import save
from dragoman.documents.skeleton import Section
from dragoman.documents.tokens import Passage, Translations
from dragoman.errors import DragomanError
from dragoman.text.segment import Segment, plain_text

_QUOTED = 40
"""The characters by which a message names a passage."""


class _Opened(NamedTuple):
    writer: PdfWriter
    layout: Layout
    viewer_texts: Sequence[ViewerText]


def read_pdf(file: Source) -> Draft:
    if file.font:
        chosen_fonts(file.font)  # It refuses a file that is no font.
    opened = _open(file)
    _report_unread(file, opened.layout)
    document = _as_text(file, opened.layout) if file.text_format else _as_pages(file, opened)

    def for_languages(source: str | None, target: str | None) -> Document:
        if not file.text_format:
            refuse_script(file.name, target)
        return document

    return Draft(for_languages)


def _open(file: Source) -> _Opened:
    with guarded(file):
        writer = open_pdf(file)
        layout = read_layout(writer.pages, file.name, file.most_unpacked)
        return _Opened(writer, layout, outside_pages.viewer_texts(writer))


def _report_unread(file: Source, layout: Layout) -> None:
    scans = [number for number, page in enumerate(layout.pages, 1) if page.is_scan]
    if scans and not layout.paragraphs:
        has_ocr = any(layout.pages[number - 1].shows for number in scans)
        what = "a scan with a hidden layer of OCR text" if has_ocr else "a scan"
        raise DragomanError(
            f"{file.name} is {what}. The words on its pages are pictures, which cannot be replaced. "
            "Have an OCR program save it as .docx or .txt, check that, and translate it."
        )
    if not any(page.shows for page in layout.pages):
        raise DragomanError(
            f"{file.name} has no text. Any words in it are pictures or drawn shapes. Translate the document "
            "that it was made from, or have an OCR program save it as .docx or .txt."
        )
    if scans:
        fate = "left out" if file.text_format else "kept untranslated"
        pages = f"pages {page_ranges(scans)}: These are scans, and are" if scans[1:] else ""
        file.warn(f"{file.name}, {pages or f'page {scans[0]}: This is a scan, and is'} {fate}.")
    for message in layout.warnings:
        file.warn(message)


def _passage(segment: Segment, place: str) -> Passage:
    return Passage(segment, place, 0, 0, [])


def _place(paragraph: Paragraph) -> str:
    return f"page {paragraph.boxes[0].page + 1}"


def _as_text(file: Source, layout: Layout) -> Document:
    """The text is made anew, so there is no skeleton to keep."""
    passages = [_passage(each.segment, _place(each)) for each in layout.paragraphs]

    def assemble(translations: Translations, target: str | None) -> bytes:
        translated = [translations[each] for each in passages]
        return as_text(layout, translated, file.text_format == "markdown").encode()

    return Document(passages, assemble, warnings=file.warnings, reread=lambda *_: Document((), assemble))


def _as_pages(file: Source, opened: _Opened) -> Document:
    passages = [_passage(each.segment, _place(each)) for each in opened.layout.paragraphs]
    passages += [_passage((each.text,), each.place) for each in opened.viewer_texts]
    with guarded(file):
        skeleton = list(_skeleton(opened.writer))
    unused = [opened]
    unfitted: set[Passage] = set()

    @functools.lru_cache(1)
    def written(translated: tuple[Segment, ...], target: str | None) -> bytes:
        """Writing changes the objects, so other translations need the file opened again."""
        unfitted.clear()
        if all(new == old.segment for old, new in zip(passages, translated, strict=True)):
            return file.data
        refuse_script(file.name, target)
        with guarded(file):
            content, numbers = _write(file, unused.pop() if unused else _open(file), translated, target)
        unfitted.update(passages[number] for number in numbers)
        return content

    def assemble(translations: Translations, target: str | None) -> bytes:
        return written(tuple(translations[each] for each in passages), target)

    def reread(content: bytes, target: str | None) -> Document:
        """Its objects are parsed again, but its pages are not laid out."""
        with guarded(file):
            found = skeleton if content is file.data else list(_skeleton(PdfReader(io.BytesIO(content))))
        return Document((), assemble, skeleton=lambda: found)

    return Document(
        passages,
        assemble,
        warnings=file.warnings,
        unfitted=unfitted,
        skeleton=lambda: skeleton,
        reread=reread,
    )


def _write(
    file: Source, opened: _Opened, translated: Sequence[Segment], target: str | None
) -> tuple[bytes, list[int]]:
    """The file, and the numbers of the paragraphs that do not fit."""
    writer, layout, viewer_texts = opened
    count, fonts = len(layout.paragraphs), Fonts(writer, target, file.font)
    unfitted = dict.fromkeys(write_translation(writer, layout, translated[:count], fonts))
    for paragraph in unfitted:
        text = plain_text(paragraph.segment).strip()
        quoted = text if len(text) <= _QUOTED else f"{text[:_QUOTED]}…"
        file.warn(
            f"{file.name}, {_place(paragraph)}: The translation of '{quoted}' does not fit, so the source's "
            "words stay. A .md or .txt output has all of it."
        )
    fonts.embed()
    for shown, segment in zip(viewer_texts, translated[count:], strict=True):
        shown.replace(plain_text(segment))
    outside_pages.describe(writer, target)
    outside_pages.drop_xfa(writer)
    if outside_pages.drop_signatures(writer):
        file.warn(f"{file.name} is digitally signed. Its translation is not, and has no signature or seal.")
    return save(writer), [number for number, each in enumerate(layout.paragraphs) if each in unfitted]


def _skeleton(pdf: PdfReader | PdfWriter) -> Iterator[Section]:
    """Each page's size and turn, what it shows and where it leads, and the form and the bookmarks."""
    for page in pdf.pages:
        annotations = [each.get_object() for each in typed_entry(page, "/Annots", ArrayObject)]
        kinds = {typed_entry(each, "/Subtype", str) for each in annotations if isinstance(each, dict)}
        addresses = {
            typed_entry(typed_entry(each, "/A"), "/URI", str)
            for each in annotations
            if isinstance(each, dict)
        }
        box = tuple(round(side.get_object()) for side in typed_entry(page, "/MediaBox", ArrayObject))
        yield Section(
            (box, typed_entry(page, "/Rotate", int), "/Contents" in page, *map(frozenset, (kinds, addresses)))
        )
    yield Section(tuple(typed_entry(each, "/T", str) for each in outside_pages.fields(pdf)))
    yield Section(len(outside_pages.bookmarks(pdf)))
