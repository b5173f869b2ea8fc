"""What a PDF holds besides its pages: its title and language, bookmarks, form and signatures."""

import html
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pypdf import PdfWriter
from pypdf.generic import ArrayObject, DictionaryObject, NameObject, StreamObject, TextStringObject

from dragoman.documents.pdf.objects import typed_entry
from dragoman.languages.codes import language_tag

_FILE_NAME = re.compile(r".*\.[A-Za-z]\w{1,3}|untitled.*", re.IGNORECASE)
_XMP_VALUE = re.compile(
    rb"(<dc:(title|language)(?:\s[^<>]{0,200})?(?<!/)>).{0,20000}?(?=</dc:\2>)", re.DOTALL
)


class ViewerText(NamedTuple):
    """A string that a viewer shows beside the pages."""

    place: str
    text: str
    owner: DictionaryObject
    key: str

    def replace(self, text: str) -> None:
        self.owner[NameObject(self.key)] = TextStringObject(text)


def viewer_texts(writer: PdfWriter) -> list[ViewerText]:
    """The title, the bookmarks and the tips of a form's fields. Its names and values are for programs."""
    owners = [("the title", writer._info or DictionaryObject(), "/Title")]
    owners += [(f"bookmark {number}", each, "/Title") for number, each in enumerate(bookmarks(writer), 1)]
    owners += [(f"form field {number}", each, "/TU") for number, each in enumerate(fields(writer), 1)]
    found = (
        ViewerText(place, " ".join(typed_entry(each, key, str).split()), each, key)
        for place, each, key in owners
    )
    return [
        each for each in found if any(map(str.isalpha, each.text)) and not _FILE_NAME.fullmatch(each.text)
    ]


def bookmarks(file: Any) -> list[DictionaryObject]:
    first = typed_entry(typed_entry(file.root_object, "/Outlines"), "/First")
    return list(_depth_first([first], lambda node: [typed_entry(node, "/First"), typed_entry(node, "/Next")]))


def fields(file: Any) -> list[DictionaryObject]:
    roots = typed_entry(typed_entry(file.root_object, "/AcroForm"), "/Fields", ArrayObject)
    return list(_depth_first(roots, lambda node: typed_entry(node, "/Kids", ArrayObject)))


def _depth_first(roots: list[Any], children: Any) -> Iterator[DictionaryObject]:
    """Each node once, since a damaged tree may run in a circle."""
    waiting, seen = roots[::-1], set()
    while waiting:
        node = waiting.pop().get_object()
        if isinstance(node, DictionaryObject) and node and id(node) not in seen:
            seen.add(id(node))
            yield node
            waiting += children(node)[::-1]


def describe(writer: PdfWriter, language: str | None) -> None:
    """States the language, and repeats it and the title in the XMP metadata, which some viewers prefer."""
    if language:
        writer.root_object[NameObject("/Lang")] = TextStringObject(language_tag(language))
    metadata = typed_entry(writer.root_object, "/Metadata")
    if not isinstance(metadata, StreamObject):
        return
    title = html.escape(" ".join(typed_entry(writer._info, "/Title", str).split()))
    values = {
        "title": title and f'<rdf:Alt><rdf:li xml:lang="x-default">{title}</rdf:li></rdf:Alt>',
        "language": language and f"<rdf:Bag><rdf:li>{language_tag(language)}</rdf:li></rdf:Bag>",
    }

    def replaced(found: re.Match[bytes]) -> bytes:
        value = values[found[2].decode()]
        return found[1] + value.encode(errors="replace") if value else found[0]

    # pypdf's own setters would add a second title beside the first.
    data = _XMP_VALUE.sub(replaced, metadata.get_data(), count=len(values))
    for key in ("/Filter", "/DecodeParms"):
        metadata.pop(key, None)
    StreamObject.set_data(metadata, data)


def drop_xfa(writer: PdfWriter) -> None:
    """It is a second copy of a form, which Adobe's programs would show in place of the translated pages."""
    typed_entry(writer.root_object, "/AcroForm").pop("/XFA", None)


def drop_signatures(writer: PdfWriter) -> bool:
    """Whether there were any. Their seals go too, which would vouch for words that nobody has signed."""
    root = writer.root_object
    signed = [each for each in fields(writer) if "/ByteRange" in typed_entry(each, "/V")]
    for field in signed:
        del field["/V"]
        for widget in _depth_first([field], lambda node: typed_entry(node, "/Kids", ArrayObject)):
            widget.pop("/AP", None)
    is_certified = "/DocMDP" in typed_entry(root, "/Perms")
    typed_entry(root, "/AcroForm").pop("/SigFlags", None)
    for key in ("/Perms", "/DSS"):
        root.pop(key, None)
    return bool(signed) or is_certified
