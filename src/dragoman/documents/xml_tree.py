"""An XML file as a tree that knows where each element is written, so that the rest can be copied as it is."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dragoman.documents.blocks import Part
from dragoman.documents.document import Source
from dragoman.errors import DragomanError
from dragoman.files.lines import laid_out
from dragoman.files.xml import XmlParser, decode_xml
from dragoman.text.offsets import splice

DEEPEST_ELEMENTS = 200

_TAG = re.compile(rb"""<(?:[^>"']++|"[^"]*+"|'[^']*+')*+>""")
_ATTRIBUTE = re.compile(r"""\s([^\s=]+)\s*=\s*("[^"]*"|'[^']*')""")
_ENCODING = re.compile(r"""\A(\s*<\?xml[^>]*?\sencoding\s*=\s*["'])(?!(?i:utf-8)["'])[^"']*""")
_NO_ATTRIBUTES: dict[str, str] = {}


@dataclass(slots=True, eq=False)
class Node:
    """An element. It is `data[start:end]`, and its content is `data[content_start:content_end]`."""

    namespace: str
    name: str
    attributes: dict[str, str]
    """By local name, or by namespace, a space and local name."""
    line: int
    start: int
    content_start: int
    content_end: int = 0
    end: int = 0
    children: list["Node | str"] = field(default_factory=list)

    def elements(self, name: str | None = None) -> list["Node"]:
        """Its child elements, or those of that name in its own namespace."""
        if not name:
            return [child for child in self.children if isinstance(child, Node)]
        return [
            child
            for child in self.children
            if isinstance(child, Node) and child.name == name and child.namespace == self.namespace
        ]

    def first(self, name: str) -> "Node | None":
        for child in self.children:
            if isinstance(child, Node) and child.name == name and child.namespace == self.namespace:
                return child
        return None

    def descendants(self) -> Iterator["Node"]:
        for child in self.elements():
            yield child
            if child.children:
                yield from child.descendants()

    def text(self) -> str:
        return "".join([child if isinstance(child, str) else child.text() for child in self.children])


class Replacement(NamedTuple):
    """What to write in place of `data[start:end]`."""

    start: int
    end: int
    parts: Sequence[Part]


class XmlFile:
    def __init__(self, source: Source) -> None:
        text, self._layout = laid_out(decode_xml(source.data, source.name, source.encoding, source.warn))
        self.data = text.encode()
        self.root = _Builder(self.data, source.name).build()

    def raw(self, start: int, end: int | None = None) -> str:
        return self.data[start:end].decode()

    def spliced(
        self, replacements: Iterable[Replacement], start: int = 0, end: int | None = None
    ) -> list[Part]:
        """`data[start:end]` with the replacements made."""
        parts: list[Part] = []
        for each in splice(self.data, sorted(replacements, key=lambda each: each.start), start, end):
            parts += [each.decode()] if isinstance(each, bytes) else each
        return parts

    def whole(self, node: Node) -> str:
        return self.data[node.start : node.end].decode()

    def start_tag(self, node: Node) -> str:
        return self.raw(node.start, node.content_start)

    def end_tag(self, node: Node) -> str:
        return self.raw(node.content_end, node.end)

    def prefix(self, node: Node) -> str:
        """What a new element beside `node` needs before its name to be in the same namespace."""
        return self.start_tag(node)[1:].split()[0].rstrip("/>").removesuffix(node.name)

    def encode(self, text: str) -> bytes:
        return self._layout.encode(_ENCODING.sub(r"\1UTF-8", text.lstrip(), count=1))


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("\r", "&#13;")


def with_attributes(tag: str, attributes: dict[str, str]) -> str:
    """The start tag with these set, and never in the form of an empty element."""
    quoted = {name: '"' + escape(value).replace('"', "&quot;") + '"' for name, value in attributes.items()}
    tag = _ATTRIBUTE.sub(lambda old: f" {old[1]}={quoted.pop(old[1])}" if old[1] in quoted else old[0], tag)
    return tag[:-1].removesuffix("/").rstrip() + "".join(f" {k}={v}" for k, v in quoted.items()) + ">"


def without_attributes(tag: str, names: Collection[str]) -> str:
    return _ATTRIBUTE.sub(lambda old: "" if old[1] in names else old[0], tag)


class _Builder:
    def __init__(self, data: bytes, name: str) -> None:
        self._data, self._name = data, name
        self._parser = XmlParser(name, " ")
        self._stack = [Node("", "", {}, 0, 0, 0)]
        self._names: dict[str, tuple[str, str]] = {}
        self._text: list[str] = []

    def build(self) -> Node:
        expat = self._parser.expat
        expat.StartElementHandler, expat.EndElementHandler = self._start, self._end
        expat.CharacterDataHandler = self._text.append
        self._parser.feed(self._data)
        return self._stack[0].elements()[0]

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        expat = self._parser.expat
        if len(self._stack) > DEEPEST_ELEMENTS:
            raise DragomanError(
                f"{self._name}, line {expat.CurrentLineNumber}: elements are nested over {DEEPEST_ELEMENTS} "
                "deep. Flatten them, or export the file again."
            )
        if self._text:
            self._flush()
        if name not in self._names:
            self._names[name] = name.rpartition(" ")[::2]
        tag = _TAG.match(self._data, expat.CurrentByteIndex)
        assert tag
        node = Node(*self._names[name], attributes or _NO_ATTRIBUTES, expat.CurrentLineNumber, *tag.span())
        self._stack[-1].children.append(node)
        self._stack.append(node)

    def _end(self, _: str) -> None:
        if self._text:
            self._flush()
        node = self._stack.pop()
        if self._data.endswith(b"/>", 0, node.content_start):
            node.content_end = node.end = node.content_start
        else:
            node.content_end = self._parser.expat.CurrentByteIndex
            node.end = self._data.index(b">", node.content_end) + 1

    def _flush(self) -> None:
        self._stack[-1].children.append("".join(self._text))
        self._text.clear()
