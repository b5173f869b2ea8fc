"""EPUB 2 and 3: the book's title, its pages in reading order, and its tables of contents."""

import dataclasses
import functools
from collections.abc import Iterator

from dragoman.documents import non_prose
from dragoman.documents.document import Document, Source
from dragoman.documents.markup import html
from dragoman.documents.office.package import Package, attribute, edited, find_all, plain_content, retagged
from dragoman.documents.skeleton import Section
from dragoman.documents.tokens import Passage, Translations
from dragoman.documents.xml_tree import Node, Replacement, XmlFile
from dragoman.errors import DragomanError
from dragoman.languages.codes import is_right_to_left

_PAGES = ("application/xhtml+xml", "text/html")
_NCX = "application/x-dtbncx+xml"
_SHOWN = ("title", "description", "subject")
_LANG = "http://www.w3.org/XML/1998/namespace lang"


def read(source: Source) -> Document:
    package = Package(source, "epub", "Calibre or Sigil")
    listed = find_all(package.xml("META-INF/container.xml").root, "rootfile")
    found = (package.resolve("", attribute(node, "full-path")) for node in listed)
    books = [name for name in found if name and not name.lower().endswith(".pdf") and package.is_new(name)]
    if not books:
        raise package.refusal("it holds no book")
    for name in books:
        _add_book(package, name)
    return package.document()


def _add_book(package: Package, name: str) -> None:
    file = package.xml(name)
    language = next((node.text().strip() for node in find_all(file.root, "language")), "")
    label = functools.partial(_labelled, package, language)
    package.add_xml(name, file, file.spliced(_metadata(package, file, language)), label)
    order = {attribute(node, "idref"): number for number, node in enumerate(find_all(file.root, "itemref"))}
    encrypted = _encrypted(package)
    for item in sorted(
        find_all(file.root, "item"), key=lambda item: order.get(attribute(item, "id"), len(order))
    ):
        member, kind = package.resolve(name, attribute(item, "href")), attribute(item, "media-type")
        if kind not in (*_PAGES, _NCX) or not member or not package.is_new(member):
            continue
        if member in encrypted:
            raise DragomanError(
                f"{package.source.name} is copy-protected. Ask its publisher for an open copy."
            )
        if kind == _NCX:
            contents = package.xml(member)
            entries = enumerate(find_all(contents.root, "navLabel", "docTitle"), 1)
            changes = [
                plain_content(contents, text, f"contents, entry {number}")
                for number, entry in entries
                for text in entry.elements("text")
            ]
            package.add_xml(member, contents, contents.spliced(changes), label)
        else:
            _add_page(package, member)


def _metadata(package: Package, file: XmlFile, language: str) -> Iterator[Replacement]:
    for node in find_all(file.root, *_SHOWN):
        if non_prose.is_foreign(node.attributes.get(_LANG, ""), language, package.source.source):
            continue
        if "<" not in node.text():
            yield plain_content(file, node, f"the book's {node.name}")


def _encrypted(package: Package) -> set[str | None]:
    """Fonts are listed here too, in books that anyone can read."""
    name = package.archive.find("META-INF/encryption.xml")
    listed = find_all(package.xml(name).root, "CipherReference") if name else ()
    return {package.resolve("", attribute(node, "URI")) for node in listed}


def _add_page(package: Package, name: str) -> None:
    page = html.read(package.member(name))
    short = name.rpartition("/")[2]
    placed: dict[Passage, Passage] = {
        passage: dataclasses.replace(passage, place=f"{short}, {passage.place}") for passage in page.passages
    }

    def write(translations: Translations, target: str | None) -> dict[str, bytes]:
        return {name: page.assemble({own: translations[shown] for own, shown in placed.items()}, target)}

    def skeleton() -> Iterator[Section]:
        for section in page.skeleton():
            yield section._replace(passages=[placed[passage] for passage in section.passages])

    package.add(placed.values(), write)
    package.page_skeletons.append(skeleton)


def _labelled(package: Package, language: str, text: str, target: str) -> str:
    """The package document or the NCX, with the target's language and the direction of its pages."""
    file = package.reparsed(text)
    first = next(find_all(file.root, "language"), None)
    changes = (
        [Replacement(first.content_start, first.content_end, [target])] if first and first.text() else []
    )
    is_version_3 = attribute(file.root, "version").startswith("3")
    for node in [file.root, *file.root.descendants()]:
        if attributes := _new_attributes(node, node is file.root, language, target, is_version_3):
            changes.append(retagged(file, node, attributes))
    return edited(file, changes)


def _new_attributes(
    node: Node, is_root: bool, language: str, target: str, is_version_3: bool
) -> dict[str, str]:
    direction = "rtl" if is_right_to_left(target) else "ltr"
    attributes = {}
    if is_root or node.name in (*_SHOWN, "navLabel", "docTitle"):
        if _LANG in node.attributes and not non_prose.is_foreign(node.attributes[_LANG], language):
            attributes["xml:lang"] = target
        if "dir" in node.attributes:
            attributes["dir"] = direction
    turns = direction == "rtl" and is_version_3
    if node.name == "spine" and (turns or "page-progression-direction" in node.attributes):
        attributes["page-progression-direction"] = direction
    return attributes
