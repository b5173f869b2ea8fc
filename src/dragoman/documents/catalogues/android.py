"""Android's string resources: strings, plurals and arrays."""

import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from dragoman.documents.catalogues.keyed import KeyedFile, KeyedReader, Keys, Plural, Value
from dragoman.documents.catalogues.messages import Dialect, Elements
from dragoman.documents.document import Source
from dragoman.documents.tokens import Token
from dragoman.documents.xml_tree import Node, XmlFile, escape, with_attributes
from dragoman.errors import DragomanError
from dragoman.text.forms import CATEGORIES
from dragoman.text.spans import find_spans
from dragoman.text.words import Range

_REFERENCE = re.compile(r"\s*[@?]")
_TYPED = re.compile(r"[@?].*|#[0-9a-fA-F]{3,8}|-?[\d.]+(?:di?p|sp|p[xt]|in|mm|%p?)?|true|false|")
_NOT_FOR_TRANSLATORS = re.compile(r"(?i)do_?not_?translate")
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_STORED = {"value", "values", "key", "keys", "ids", "tags", "codes"}
_ARGUMENT = re.compile(r"%(?:[%n]|(?P<number>\d+\$)|(?P<plain>)(?!\Z))")
_SPECIAL = re.compile(r'\\u(?!(?i:fff[ef]))[0-9a-fA-F]{4}|\\.|"|[ \t\n\r]+|[^\\" \t\n\r]+', re.DOTALL)
_ESCAPES = {"n": "\n", "t": "\t"}
# Android drops white space at the ends and between words, and reads a first `@` or `?` as a reference.
_NEEDS_ESCAPE = re.compile(r"""[\\'"\n\t]|\A[@?]|(?P<unseen>\A | \Z|(?<= ) |[\x00-\x1f\ud800-\udfff])""")


@KeyedReader
def read(source: Source) -> KeyedFile:
    file = XmlFile(source)
    if file.root.name != "resources":
        raise DragomanError(
            f"{source.name} is not Android's string resources: its root element is <{file.root.name[:40]}>. "
            "To translate it line by line, markup and all, give --format text."
        )
    walk, omitted = _Walk(file), []
    items: list[Value | Plural] = []
    is_wanted = _is_translatable(file.root) and not _NOT_FOR_TRANSLATORS.match(PurePath(source.name).name)
    for node in file.root.elements():
        if is_wanted and _is_translatable(node) and _holds_text(node):
            items += walk.items(node)
        else:
            omitted.append(walk.lines_of(node))
    return KeyedFile(file.raw(0), items, file.encode, omitted=omitted)


class _Walk:
    def __init__(self, file: XmlFile) -> None:
        self._file, self._keys = file, Keys()
        self._bytes = self._characters = 0

    def items(self, node: Node) -> Iterator[Value | Plural]:
        get = node.attributes.get
        name = get("name", "") + (f"@{get('product')}" if get("product") else "")
        members = [item for item in node.elements("item") if _is_translatable(item)]
        if node.name in ("string", "item"):
            is_stored = node.text().islower() and _are_stored(name, [node.text()])
            yield (
                self._value(node, name, is_stored) if node.content_end < node.end else self._empty(node, name)
            )
        elif node.name in ("string-array", "array"):
            are_stored = _are_stored(name, [item.text() for item in members])
            written = [(index, item) for index, item in enumerate(members) if item.content_end < item.end]
            for index, item in written:
                is_typed = node.name == "array" and _is_typed(item)
                yield self._value(item, f"{name}[{index}]", are_stored or is_typed)
        elif node.name == "plurals":
            filled = [
                (item.attributes.get("quantity", ""), item) for item in members if item.content_end < item.end
            ]
            forms = [(quantity, self._value(item, f"{name}[{quantity}]")) for quantity, item in filled]
            known = {each: value for each, value in forms if each in CATEGORIES}
            is_whole = "other" in known and len(known) == len(forms)
            yield from [Plural(known)] if is_whole else [value for _, value in forms]

    def lines_of(self, node: Node) -> Range:
        """With the white space before it, back to the end of the line above."""
        start = node.start
        while self._file.data[start - 1] in b" \t":
            start -= 1
        return self._offset(start - (self._file.data[start - 1] == ord("\n"))), self._offset(node.end)

    def _offset(self, byte: int) -> int:
        """In characters. Offsets must be asked for in order."""
        self._characters += len(self._file.raw(self._bytes, byte))
        self._bytes = byte
        return self._characters

    def _empty(self, node: Node, key: str) -> Value:
        """`<string name="a"/>`, which gets its end tag with its text."""
        first, last = self._offset(node.start), self._offset(node.end)

        def serialise(text: str) -> str:
            return f">{_serialise(Elements(), False, text)}</{node.name}>" if text else "/>"

        span, member = (last - 2, last), (first, last)
        return Value(self._keys.unique(key), "", span, node.line, serialise, is_portable=False, member=member)

    def _value(self, node: Node, key: str, is_stored: bool = False) -> Value:
        first, start, end, last = map(
            self._offset, (node.start, node.content_start, node.content_end, node.end)
        )
        elements = Elements()
        text = _unescape(self._content(node, elements))
        in_cdata = "<![CDATA[" in self._file.whole(node) and not elements.tokens
        return Value(
            self._keys.unique(key),
            text,
            (start, end),
            node.line,
            functools.partial(_serialise, elements, in_cdata),
            Dialect(can_number=node.attributes.get("formatted") != "false", elements=elements),
            is_setting=is_stored or bool(_REFERENCE.match(node.text())),
            member=(first, last),
            opening=functools.partial(_opening, self._file.start_tag(node)) if _is_checked(node) else None,
        )

    def _content(self, parent: Node, elements: Elements) -> str:
        file, parts = self._file, []
        for node in parent.children:
            if isinstance(node, str):
                parts.append(node)
            elif node.name == "br":
                parts.append(elements.marker(Token("break", file.whole(node))))
            elif node.name == "g" or not node.children:  # `xliff:g` holds what must not be translated.
                parts.append(elements.marker(Token("atom", file.whole(node), node.text())))
            else:
                opening, closing = elements.pair(file, node, is_fixed=node.name == "li")
                parts += [opening, self._content(node, elements), closing]
        return "".join(parts)


def _is_translatable(node: Node) -> bool:
    return node.attributes.get("translatable", "").lower() != "false"


def _is_typed(item: Node) -> bool:
    return bool(_TYPED.fullmatch(item.text().strip()))


def _holds_text(node: Node) -> bool:
    """Not a dimension, a colour or a style. An `<array>` may hold any of those."""
    if node.name == "array":
        return not all(map(_is_typed, node.elements("item")))
    kind = node.attributes.get("type") if node.name == "item" else node.name
    return kind in ("string", "string-array", "plurals")


def _are_stored(name: str, texts: Sequence[str]) -> bool:
    """Whether the app saves or compares these texts, as a preference's values, and shows others for them."""
    words = [text.strip() for text in texts if not _REFERENCE.match(text)]
    if not all(word.isascii() and len(word.split()) < 2 for word in words):
        return False
    parts = [part.lower() for part in _NAME_PART.findall(name)]
    if _STORED.intersection(parts[-1:]):
        return True
    is_hinted = _STORED.intersection(parts) or {"pref", "default"} <= set(parts)
    has_identifier = any("_" in word and find_spans(word) for word in words)
    return bool(is_hinted or has_identifier) and not any(word.istitle() for word in words)


def _is_checked(node: Node) -> bool:
    """aapt2 checks the format of a single string, unless it says otherwise."""
    return "name" in node.attributes and "formatted" not in node.attributes


def _opening(tag: str, raw: str) -> str:
    """aapt2 takes each `%` for an argument, and refuses several unless all have numbers."""
    kinds = [found.lastgroup for found in _ARGUMENT.finditer(raw) if found.lastgroup]
    return with_attributes(tag, {"formatted": "false"}) if len(kinds) > 1 and "plain" in kinds else tag


def _unescape(text: str) -> str:
    """White space counts as one space, and at the ends as none, unless it is escaped or quoted."""
    parts, is_quoted = [], False
    for part in _SPECIAL.findall(text.strip(" \t\n\r")):
        if part == '"':
            is_quoted = not is_quoted
        elif part[0] == "\\":
            parts.append(chr(int(part[2:], 16)) if len(part) == 6 else _ESCAPES.get(part[1], part[1]))
        else:
            parts.append(" " if part[0] in " \t\n\r" and not is_quoted else part)
    return "".join(parts)


def _serialise(elements: Elements, in_cdata: bool, text: str) -> str:
    def escaped(found: re.Match[str]) -> str:
        if found["unseen"]:
            return f"\\u{ord(found[0]):04x}"
        return "\\" + {"\n": "n", "\t": "t"}.get(found[0], found[0])

    text = _NEEDS_ESCAPE.sub(escaped, text)
    text = "<![CDATA[" + text.replace("]]>", "]]]]><![CDATA[>") + "]]>" if in_cdata else escape(text)
    return elements.restore(text)
