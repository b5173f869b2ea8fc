"""Takes the source's words out of a tagged file's marked content and structure tree."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from pypdf import PdfWriter
from pypdf.generic import IndirectObject, NameObject

from dragoman.documents.pdf.layout import REPEATED_TEXT, MarkedText
from dragoman.documents.pdf.objects import entry, resolved, resource
from dragoman.documents.pdf.writing.streams import Streams

_NAMED_PROPERTIES = re.compile(rb"(/[^\s/<>]+)\s*BDC$")
_DESCRIPTIONS = (("/Figure", "/Alt"), ("/Formula", "/Alt"), ("/Formula", "/ActualText"))
"""They stand for what stays as it was."""


def unmark(marked: MarkedText, streams: Streams) -> None:
    """The marked content keeps its tag and its number, and loses the source's words."""
    use = marked.use
    named = _NAMED_PROPERTIES.search(use.data[marked.start : marked.end].strip())
    if named:
        properties = resolved(resource(use.resources, "/Properties", named[1].decode("latin-1")))
        for key in REPEATED_TEXT if isinstance(properties, dict) else ():
            properties.pop(key, None)
    rest = b"BMC" if marked.mcid is None else b"<</MCID %d>> BDC" % marked.mcid
    streams.replace(use, marked.start, marked.end, b"/%b %b" % (marked.tag.lstrip(b"/"), rest))


def clean_structure(
    writer: PdfWriter, changed: Collection[int], copies: Mapping[tuple[int, int], IndirectObject]
) -> None:
    """An element that holds content of a `changed` page loses the source's words and language."""
    pages = {id(resolved(page.indirect_reference)): number for number, page in enumerate(writer.pages)}
    parents: dict[int, Any] = {}
    waiting: list[tuple[Any, Any, int]] = [(entry(writer.root_object, "/StructTreeRoot"), None, -1)]
    holders = []
    while waiting:
        node, parent, page = waiting.pop()
        node = resolved(node)
        if isinstance(node, int) and page in changed:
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
            for key in (*REPEATED_TEXT, "/T", "/Lang"):
                if (entry(node, "/S"), key) not in _DESCRIPTIONS:
                    node.pop(key, None)
            node = parents.pop(id(node), None)
