"""What refers to a page's words from outside its streams: links, and the structure tree of a tagged file."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from pypdf import PdfWriter
from pypdf.generic import (
    ArrayObject,
    DictionaryObject,
    IndirectObject,
    NameObject,
    RectangleObject,
    TextStringObject,
)

from dragoman.documents.pdf.free_space import holds
from dragoman.documents.pdf.layout import Layout, Link, Rect
from dragoman.documents.pdf.painting import LinkedText
from dragoman.documents.pdf.streams import entry

REPEATED_TEXT = ("/ActualText", "/Alt", "/E")


def move_links(writer: PdfWriter, layout: Layout, linked: Sequence[LinkedText]) -> None:
    """Each line of a link's words gets an annotation. One that also covers text that stays is left there."""
    pages = {link: number for number, page in enumerate(layout.pages) for link in page.links}
    first: dict[Link, Link] = {}
    places: dict[Link, list[LinkedText]] = defaultdict(list)
    for each in linked:
        leader = next((first[link] for link in each.links if link in first), each.links[0])
        first.update({link: leader for link in each.links if link not in first})
        places[leader].append(each)
    members = defaultdict(list)
    for link, leader in first.items():
        members[leader].append(link)
    gone: dict[int, set[int]] = defaultdict(set)
    for leader, texts in places.items():
        movable = [link for link in members[leader] if not _covers(link.rect, layout.pages[pages[link]].kept)]
        for text in texts:
            link = next((each for each in movable if pages[each] == text.page), None)
            if link:
                movable.remove(link)
                annotation = link.annotation.get_object()
            elif any(
                pages[each] == text.page and holds(each.rect, text.rect, 2)
                for each in members[leader]
                if _covers(each.rect, layout.pages[text.page].kept)
            ):
                continue
            else:
                annotation = _copy_to(writer, text.page, leader.annotation.get_object())
            left, bottom, right, top = (round(each, 2) for each in text.rect)
            annotation[NameObject("/Rect")] = RectangleObject(
                (left - 0.5, bottom - 0.5, right + 0.5, top + 0.5)
            )
            annotation.pop("/QuadPoints", None)
        for link in movable:
            gone[pages[link]].add(id(link.annotation.get_object()))
        for annotation in (link.annotation.get_object() for link in members[leader]):
            if "/Contents" in annotation:
                annotation[NameObject("/Contents")] = TextStringObject(" ".join(each.text for each in texts))
    for number, dropped in gone.items():
        page: Any = writer.pages[number]
        page[NameObject("/Annots")] = ArrayObject(
            each for each in page["/Annots"] if id(each.get_object()) not in dropped
        )


def _covers(rect: Rect, texts: Sequence[Rect]) -> bool:
    return any(holds(rect, text, 0.3 * min(text.width, text.height)) for text in texts)


def _copy_to(writer: PdfWriter, number: int, annotation: DictionaryObject) -> DictionaryObject:
    page: Any = writer.pages[number]
    own = ("/P", "/NM", "/StructParent", "/Contents")
    copy = DictionaryObject({key: value for key, value in annotation.items() if key not in own})
    others = page["/Annots"] if "/Annots" in page else ()  # noqa: SIM401
    page[NameObject("/Annots")] = ArrayObject(
        [*(others if isinstance(others, list) else ()), writer._add_object(copy)]
    )
    return copy


def clean_structure(
    writer: PdfWriter, changed: Collection[tuple[int, int]], copies: Mapping[tuple[int, int], IndirectObject]
) -> None:
    """Elements lose the source's words where they hold marked content, by page and MCID, that has `changed`."""
    root = entry(writer.root_object, "/StructTreeRoot")
    pages = {
        id(page.indirect_reference.get_object()): at
        for at, page in enumerate(writer.pages)
        if page.indirect_reference
    }
    parents: dict[int, Any] = {}
    waiting: list[tuple[Any, Any, int]] = [(root, None, -1)]
    holders = []
    while waiting:
        node, parent, page = waiting.pop()
        node = node.get_object()
        if isinstance(node, int) and (page, node) in changed:
            holders.append(parent)
        if not isinstance(node, dict | list) or id(node) in parents:
            continue
        parents[id(node)] = parent
        if isinstance(node, list):
            waiting += [(each, parent, page) for each in node]
            continue
        page = pages.get(id(entry(node, "/Pg")), page)
        waiting += [(node[key], node, page) for key in ("/K", "/MCID") if key in node]
        for key in ("/Stm", "/Obj"):
            if (page, id(entry(node, key))) in copies:
                node[NameObject(key)] = copies[page, id(entry(node, key))]
    for node in holders:
        while node is not None:
            for key in (*REPEATED_TEXT, "/T"):
                if key != "/Alt" or node.get("/S") not in (
                    "/Figure",
                    "/Formula",
                    "/Table",
                ):  # Those describe.
                    node.pop(key, None)
            node = parents.pop(id(node), None)
