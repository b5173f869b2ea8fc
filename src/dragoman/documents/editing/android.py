"""Editing Android's string resources."""

import re
from collections.abc import Iterable, Sequence
from typing import Self
from xml.parsers import expat

from dragoman.documents.catalogues import android
from dragoman.documents.catalogues.keyed import Value
from dragoman.documents.document import Source
from dragoman.documents.editing.changes import Given
from dragoman.documents.editing.keyed import KeyedOutline
from dragoman.documents.editing.outline import Edit, Member
from dragoman.documents.editing.xml_members import XmlMembers
from dragoman.documents.tokens import Token
from dragoman.documents.xml_tree import Node, XmlFile, with_attributes

_ELEMENT = re.compile(r"<xliff:g\b[^<>]*+>[^<>]*+</xliff:g>|</?[a-zA-Z][^<>]*+>")
_FORMATTED = re.compile(r"""\sformatted\s*=\s*["'](\w*)""")


class AndroidOutline(KeyedOutline):
    find_strings = android.read.find_strings
    comment = re.compile(r"(<!--(?s:.*?)-->)")

    def members(self, file: Source) -> Member:
        return XmlMembers(XmlFile(file), _name, _is_leaf).root

    def rewritten(self, key: str, other: Self) -> Iterable[Edit]:
        """The target's own attributes stay, but for the one that says how to read the text."""
        own, new = self.entries[key], other.entries[key]
        (start, _), (new_start, _) = self.values[key].span, other.values[key].span
        tag, formatted = self.text[own.start : start], _FORMATTED.search(other.text[new.start : new_start])
        if not tag.endswith(">") or not other.text.endswith(">", 0, new_start):  # An empty element.
            return [self.replacement(own, other, new)]
        if formatted or _FORMATTED.search(tag):
            tag = with_attributes(tag, {"formatted": formatted[1] if formatted else "true"})
        return [(own.start, self.values[key].span[1], tag + other.text[slice(*other.values[key].span)])]

    def given(self, key: str, given: Given, notes: Sequence[str]) -> Iterable[Edit]:
        value = self.values[key]
        for start, end, raw in super().given(key, given, notes):
            yield (value.member[0], end, value.opening(raw) + raw) if value.opening else (start, end, raw)

    def respelt(self, keys: Iterable[str]) -> dict[str, Given]:
        return {}

    def serialised(self, value: Value, text: str) -> str:
        """Tags are elements, unless the entry has its tags as text, for the app to parse."""
        elements = value.dialect.elements
        if elements and not _ELEMENT.search(value.text) and _is_well_formed(text):
            text = _ELEMENT.sub(lambda tag: elements.marker(Token("atom", tag[0])), text)
        return value.serialise(text)


def _name(node: Node) -> str:
    get = node.attributes.get
    return " ".join([node.name, get("name", ""), get("product", ""), get("quantity", "")])


def _is_leaf(node: Node) -> bool:
    return node.name not in ("resources", "plurals", "string-array", "array")


def _is_well_formed(text: str) -> bool:
    try:
        expat.ParserCreate().Parse(f"<a>{''.join(_ELEMENT.findall(text)).replace('&', '')}</a>", True)
    except expat.ExpatError:
        return False
    return True
