"""What Word, PowerPoint, Excel, OpenDocument and EPUB files share: XML in a zip archive."""

import dataclasses
import posixpath
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from dragoman.documents.blocks import Block, Part, escaping, passages_in, render
from dragoman.documents.document import GROWTH, Document, Source
from dragoman.documents.office.proofing import Proofing
from dragoman.documents.skeleton import Section, Skeleton
from dragoman.documents.tokens import Passage, Token, Translations
from dragoman.documents.xml_tree import Node, Replacement, XmlFile, escape, with_attributes
from dragoman.errors import DragomanError
from dragoman.files.archives import Archive, UnreadableArchiveError
from dragoman.files.signatures import OLD_OFFICE
from dragoman.languages.codes import known_language

_TYPES = "[Content_Types].xml"
_OLD_SUFFIXES = {"docx": ".doc", "xlsx": ".xls", "pptx": ".ppt"}
_VALUE = "\0"
_FORMATTING = ("Pr", "properties")
_HOLD_WORDS = {"r", "t", "span", "si"}
_GO_WITH_WORDS = {"s", "noBreakHyphen", "softHyphen", "rPh", "proofErr", "lastRenderedPageBreak"}
_CODE = {"f", "instrText"}

Writer = Callable[[Translations, str | None], Mapping[str, bytes]]
"""Gives the new content of the members that change, for the translations and their language."""
Labeller = Callable[[str, str], str]
"""Sets a language, and its direction, in a member's XML."""


class Relation(NamedTuple):
    kind: str
    """The last word of its type: `slide`, `chart`."""
    member: str


class Package:
    """A file being read. `format` is its usual suffix, and `program` one that saves it."""

    def __init__(self, source: Source, format: str, program: str) -> None:
        self.source, self._format, self._program = source, format, program
        self._passages: list[Passage] = []
        self._writers: list[Writer] = []
        self._visited: set[str] = set()
        self._structures: dict[str, int] = {}
        self.page_skeletons: list[Skeleton] = []
        """Of the members that are not read as XML."""
        if OLD_OFFICE.matches(source.data) and format in _OLD_SUFFIXES:
            raise self.refusal(f"it has a password, or the old {_OLD_SUFFIXES[format]} format")
        try:
            self.archive = Archive(source.data, source.name, source.most_unpacked)
        except UnreadableArchiveError as error:
            raise self.refusal(str(error)) from error

    def refusal(self, reason: str) -> DragomanError:
        return DragomanError(
            f"{self.source.name} cannot be read as {self._format.upper()} ({reason}). "
            f"Open it in {self._program} and save it as .{self._format}."
        )

    def member(self, name: str) -> Source:
        found = self.archive.find(name)
        if found is None:
            raise self.refusal(f"it has no {name}")
        data, shown = self.archive.read(found), f"{self.source.name} ({found})"
        return dataclasses.replace(self.source, data=data, name=shown, encoding=None, existing=None)

    def xml(self, name: str) -> XmlFile:
        file = XmlFile(self.member(name))
        if name not in self._structures:
            self._structures[name] = hash(tuple(_structure(file.root)))
        return file

    def reparsed(self, text: str) -> XmlFile:
        """A member as it has been translated."""
        return XmlFile(dataclasses.replace(self.source, data=text.encode(), encoding=None))

    def resolve(self, base: str, address: str) -> str | None:
        """The member that `address` names, as the member `base` writes it."""
        path = posixpath.normpath(posixpath.join("/", posixpath.dirname(base), address)).lstrip("/")
        return self.archive.find(path) or self.archive.find(unquote(path))

    def content_types(self) -> dict[str, str]:
        """Of the members of an Office file that state their own."""
        stated = [node.attributes for node in self.xml(_TYPES).root.elements("Override")]
        found = ((self.resolve("", each.get("PartName", "")), each.get("ContentType", "")) for each in stated)
        return {name: kind for name, kind in found if name}

    def relations(self, name: str) -> dict[str, Relation]:
        """By their ids, the members that one of an Office file refers to."""
        folder, base = posixpath.split(name)
        listing = self.archive.find(posixpath.join(folder, "_rels", f"{base}.rels"))
        relations = {}
        for node in self.xml(listing).root.elements() if listing else []:
            member = self.resolve(name, node.attributes.get("Target", ""))
            if member and node.attributes.get("TargetMode") != "External":
                kind = node.attributes.get("Type", "").rpartition("/")[2]
                relations[node.attributes.get("Id", "")] = Relation(kind, member)
        return relations

    def related(self, name: str, *kinds: str) -> list[str]:
        return [each.member for each in self.relations(name).values() if each.kind in kinds]

    def is_new(self, name: str) -> bool:
        """True the first time that it is asked: a member may be referred to twice."""
        is_new = name not in self._visited
        self._visited.add(name)
        return is_new

    def add(self, passages: Iterable[Passage], write: Writer) -> None:
        self._passages += passages
        self._writers.append(write)

    def add_xml(self, name: str, file: XmlFile, parts: Sequence[Part], label: Labeller | None = None) -> None:
        """A member that is `parts` in a row."""
        original, encode = file.data, file.encode

        def write(translations: Translations, target: str | None) -> dict[str, bytes]:
            text = render(parts, translations)
            text = label(text, target) if label and target else text
            return {} if text.encode() == original else {name: encode(text)}

        self.add(passages_in(parts), write)

    def document(self) -> Document:
        def assemble(translations: Translations, target: str | None) -> bytes:
            if all(translations[passage] == passage.segment for passage in self._passages):
                return self.source.data
            written = (write(translations, target) for write in self._writers)
            return self.archive.rewritten({name: data for each in written for name, data in each.items()})

        def skeleton() -> Iterator[Section]:
            yield from map(Section, self._structures.items())
            yield from (section for page in self.page_skeletons for section in page())

        return Document(self._passages, assemble, skeleton=skeleton)

    def marked_document(self, proofing: Proofing) -> Document:
        """For a format that marks its text's languages, and whose skeleton is only that of its XML."""

        def reread(content: bytes, _: str | None) -> Document:
            written = Source(content, self.source.name, None, GROWTH * self.source.most_unpacked)
            package = Package(written, self._format, self._program)
            for name in self._structures:
                package.xml(name)
            return package.document()

        read_as = known_language(proofing.main) or "en"
        return dataclasses.replace(self.document(), source=proofing.overruled, read_as=read_as, reread=reread)


def _structure(node: Node) -> Iterator[Hashable]:
    """The elements within `node`, but for its words and their formatting. In a paragraph, in any order."""
    for child in node.children:
        if isinstance(child, str) or child.name in _GO_WITH_WORDS or child.name.endswith(_FORMATTING):
            continue
        inner = _structure(child) if child.children else iter(())
        if child.name not in _HOLD_WORDS:
            yield child.name, child.text() if child.name in _CODE else ""
        if child.name in ("p", "h"):
            yield frozenset(Counter(inner).items())
        else:
            yield from inner


def attribute(node: Node | None, name: str) -> str:
    """By its local name, in whatever namespace. Empty if the node or the attribute is absent."""
    for key, value in node.attributes.items() if node else ():
        if key.rpartition(" ")[2] == name:
            return value
    return ""


def relation_id(node: Node) -> str:
    return next((value for key, value in node.attributes.items() if key.endswith("relationships id")), "")


def find_all(node: Node, *names: str) -> Iterator[Node]:
    """The outermost descendants with one of these local names."""
    for child in node.elements():
        if child.name in names:
            yield child
        elif child.children:
            yield from find_all(child, *names)


def retagged(file: XmlFile, node: Node, attributes: dict[str, str]) -> Replacement:
    """Sets attributes of an element, empty or not."""
    tag = with_attributes(file.start_tag(node), attributes)
    is_empty = node.end == node.content_start
    return Replacement(node.start, node.content_start, [tag[:-1] + "/>" if is_empty else tag])


def inserted(file: XmlFile, node: Node, content: str) -> Replacement:
    """Puts `content` first in an element, empty or not."""
    if node.end == node.content_start:
        opening = with_attributes(file.start_tag(node), {})
        return Replacement(node.start, node.end, [f"{opening}{content}</{file.prefix(node)}{node.name}>"])
    return Replacement(node.content_start, node.content_start, [content])


def edited(file: XmlFile, replacements: Iterable[Replacement]) -> str:
    return render(file.spliced(replacements), {})


def line_tokens(text: str, serialise: Callable[[str], str] = escape) -> list[Token]:
    """Plain text, in which a line ends a sentence unless that clearly runs on."""
    tokens = []
    for line in text.split("\n"):
        tokens += [Token("text", serialise(line), line), Token("break", serialise("\n"))]
    return tokens[:-1]


def plain_content(file: XmlFile, node: Node, place: str) -> Replacement:
    """Translates an element that holds only text."""
    raw = file.raw(node.content_start, node.content_end)
    block = raw if node.elements() else Block(line_tokens(node.text()), escaping(escape), place, raw)
    return Replacement(node.content_start, node.content_end, [block])


def plain_attribute(file: XmlFile, node: Node, name: str, place: str) -> Replacement:
    """Translates the value of one of an element's attributes."""

    def quote(text: str) -> str:
        return escape(text).replace('"', "&quot;").replace("\n", "&#10;")

    start, end, (tag,) = retagged(file, node, {name: _VALUE})
    before, after = str(tag).split(_VALUE)
    block = Block(line_tokens(node.attributes[name], quote), escaping(quote), place)
    return Replacement(start, end, [before, block, after] if block.passages else [file.start_tag(node)])
