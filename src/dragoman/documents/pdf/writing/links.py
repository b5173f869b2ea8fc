"""Moves each link's annotation to where its words now stand."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pypdf import PdfWriter
from pypdf.generic import (
    ArrayObject,
    DictionaryObject,
    IndirectObject,
    NameObject,
    RectangleObject,
    TextStringObject,
)

from dragoman.documents.pdf.geometry import Rect, holds
from dragoman.documents.pdf.layout import Layout, Link
from dragoman.documents.pdf.objects import typed_entry
from dragoman.documents.pdf.writing.painting import LinkedText


def move_links(writer: PdfWriter, layout: Layout, linked: Sequence[LinkedText]) -> None:
    """Each line of a link's words gets an annotation. One that also covers text that stays is left there."""
    pages = {link: number for number, page in enumerate(layout.pages) for link in page.links}
    added: dict[int, list[IndirectObject]] = defaultdict(list)
    dropped: set[int] = set()
    for links, texts in _by_link(linked):
        annotations = {link: link.annotation.get_object() for link in links}
        staying = [link for link in links if _covers(link.rect, layout.pages[pages[link]].kept)]
        spare = [link for link in links if link not in staying]
        for annotation in annotations.values():
            if "/Contents" in annotation:
                annotation[NameObject("/Contents")] = TextStringObject(" ".join(each.text for each in texts))
        for text in texts:
            if any(pages[link] == text.page and holds(link.rect, text.rect, 2) for link in staying):
                continue
            moved = next((link for link in spare if pages[link] == text.page), None)
            if moved:
                spare.remove(moved)
                annotation = annotations[moved]
            else:
                annotation = DictionaryObject(annotations[links[0]])
                for key in ("/P", "/NM", "/StructParent"):
                    annotation.pop(key, None)
                added[text.page].append(writer._add_object(annotation))
            left, bottom, right, top = (round(each, 2) for each in text.rect)
            annotation[NameObject("/Rect")] = RectangleObject(
                (left - 0.5, bottom - 0.5, right + 0.5, top + 0.5)
            )
            annotation.pop("/QuadPoints", None)
        dropped.update(id(annotations[link]) for link in spare)
    for number, page in enumerate(writer.pages):
        old = typed_entry(page, "/Annots", ArrayObject)
        new = [each for each in old if id(each.get_object()) not in dropped]
        if added[number] or len(new) < len(old):
            page[NameObject("/Annots")] = ArrayObject(new + added[number])


def _by_link(linked: Sequence[LinkedText]) -> Iterator[tuple[list[Link], list[LinkedText]]]:
    """Words in several styles may share an annotation, and words on several lines may have several."""
    leaders: dict[Link, Link] = {}
    texts: dict[Link, list[LinkedText]] = defaultdict(list)
    links: dict[Link, list[Link]] = defaultdict(list)
    for each in linked:
        leader = next((leaders[link] for link in each.links if link in leaders), each.links[0])
        texts[leader].append(each)
        for link in each.links:
            if link not in leaders:
                leaders[link] = leader
                links[leader].append(link)
    return ((links[leader], texts[leader]) for leader in texts)


def _covers(rect: Rect, texts: Sequence[Rect]) -> bool:
    return any(holds(rect, text, 0.3 * min(text.width, text.height)) for text in texts)
