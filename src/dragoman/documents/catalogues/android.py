"""Android's string resources: strings, plurals and arrays."""

import functools
import re
from collections.abc import Iterator

from dragoman.documents.catalogues.categories import CATEGORIES
from dragoman.documents.catalogues.keyed import KeyedFile, Keys, Plural, Value, keyed_reader
from dragoman.documents.catalogues.messages import Dialect, Elements
from dragoman.documents.document import Source
from dragoman.documents.tokens import Token
from dragoman.documents.xml_tree import Node, XmlFile, escape
from dragoman.errors import DragomanError

_REFERENCE = re.compile(r"\s*[@?]")
_SPECIAL = re.compile(r'\\u(?!(?i:fff[ef]))[0-9a-fA-F]{4}|\\.|"|[ \t\n\r]+|[^\\" \t\n\r]+', re.DOTALL)
_ESCAPES = {"n": "\n", "t": "\t"}
# Android drops white space at the ends and between words, and reads a first `@` or `?` as a reference.
_NEEDS_ESCAPE = re.compile(r"""[\\'"\n\t]|\A[@?]|(?P<unseen>\A | \Z|(?<= ) |[\x00-\x1f\ud800-\udfff])""")


@keyed_reader
def read(source: Source) -> KeyedFile:
    file = XmlFile(source)
    if file.root.name != "resources":
        raise DragomanError(
            f"{source.name} is not Android's string resources: its root element is <{file.root.name[:40]}>. "
            "To translate it line by line, markup and all, give --format text."
        )
    walk = _Walk(file)
    return KeyedFile(
        file.raw(0), [item for node in file.root.elements() for item in walk.items(node)], file.encode
    )


class _Walk:
    def __init__(self, file: XmlFile) -> None:
        self._file, self._keys = file, Keys()
        self._bytes = self._characters = 0

    def items(self, node: Node) -> Iterator[Value | Plural]:
        get = node.attributes.get
        if not _is_translatable(node) or not _is_translatable(self._file.root):
            return
        name = get("name", "") + (f"@{get('product')}" if get("product") else "")
        members = [item for item in node.elements("item") if _is_translatable(item)]
        if node.name == "string" or (node.name == "item" and get("type") == "string"):
            yield from [self._value(node, name)] if node.content_end < node.end else []
        elif node.name == "string-array":
            written = [(index, item) for index, item in enumerate(members) if item.content_end < item.end]
            yield from (self._value(item, f"{name}[{index}]") for index, item in written)
        elif node.name == "plurals":
            filled = [
                (item.attributes.get("quantity", ""), item) for item in members if item.content_end < item.end
            ]
            forms = [(quantity, self._value(item, f"{name}[{quantity}]")) for quantity, item in filled]
            known = {each: value for each, value in forms if each in CATEGORIES}
            is_whole = "other" in known and len(known) == len(forms)
            yield from [Plural(known)] if is_whole else [value for _, value in forms]

    def _offset(self, byte: int) -> int:
        """In characters. Offsets must be asked for in order."""
        self._characters += len(self._file.raw(self._bytes, byte))
        self._bytes = byte
        return self._characters

    def _value(self, node: Node, key: str) -> Value:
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
            is_setting=bool(_REFERENCE.match(node.text())),
            member=(first, last),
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
