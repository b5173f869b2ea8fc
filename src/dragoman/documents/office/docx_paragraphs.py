"""WordprocessingML's paragraphs as pieces, and back.

Word cuts a sentence into runs wherever its formatting, its language or its editing history changes. The
formatting that most of a paragraph has is its base, and each stretch with another becomes a pair of marks.
A pair's name is a label, a space, and the run properties that new text inside it gets.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from dragoman.documents.blocks import Block, Part
from dragoman.documents.pieces import Kind, Piece
from dragoman.documents.xml_tree import Node, XmlFile, escape

_NAMESPACES = (
    "http://schemas.openxmlformats.org/wordprocessingml/2006/main",
    "http://purl.oclc.org/ooxml/wordprocessingml/main",
)
_CONTAINERS = {"hyperlink", "ins", "moveTo", "smartTag", "customXml", "dir", "bdo", "fldSimple", "sdt"}
_PROPERTIES = {"pPr", "smartTagPr", "customXmlPr", "fldData"}
_STALE = {"proofErr", "lastRenderedPageBreak"}  # Notes on the old text, which Word makes anew.
_IN_RUNS: dict[str, Kind] = {
    "tab": "cut", "ptab": "cut", "cr": "break", "br": "break", "sym": "atom", "instrText": "cut",
    "drawing": "figure", "pict": "figure", "object": "figure", "AlternateContent": "figure", "ruby": "figure",
}  # fmt: skip
_HYPHENS = {"noBreakHyphen": "-", "softHyphen": ""}
_UNSEEN_PROPERTIES = {"lang", "noProof"}
_CODE_STYLE = re.compile(
    r"(?i)(?:source|html|inline)?code(?:char|block)?|verbatim.*|htmlpreformatted|macrotext"
)
# Word computes the text of every other field, and of these content controls.
_FIELD_WITH_TEXT = re.compile(r"\s*(?:HYPERLINK|TOC|FORMTEXT)\b", re.IGNORECASE)
_COMPUTED = {"dataBinding", "dropDownList", "date", "checkbox", "citation"}


@dataclass(frozen=True, slots=True)
class _Item:
    """A piece, with the formatting of its run if it is text, and the element that it came from."""

    piece: Piece
    node: Node | None = None
    properties: str = ""
    look: str = ""
    """`properties` without what cannot be seen."""


class Story:
    """One member of the archive: the body, a header, the footnotes…"""

    def __init__(self, file: XmlFile, name: str) -> None:
        self._file = file
        self._name = name.rpartition("/")[2].removesuffix(".xml")
        self._count = 0

    def parts(self) -> list[Part]:
        return self._parts(self._file.root, 0, len(self._file.data))

    def _parts(self, node: Node, start: int, end: int) -> list[Part]:
        parts: list[Part] = []
        for paragraph in _paragraphs(node):
            parts += [self._file.raw(start, paragraph.start), self._block(paragraph)]
            start = paragraph.end
        return [*parts, self._file.raw(start, end)]

    def _block(self, paragraph: Node) -> Part:
        self._count += 1
        place = f"paragraph {self._count}" + ("" if self._name == "document" else f" of {self._name}")
        if _has_code_style(paragraph.first("pPr"), "pStyle"):
            return self._file.whole(paragraph)
        writer = _Writer(self._file.prefix(paragraph))
        block = Block(list(self._container(paragraph, writer)), writer, place, self._file.whole(paragraph))
        return block if block.passages else self._file.whole(paragraph)

    def _container(self, node: Node, writer: "_Writer") -> Iterator[Piece]:
        content = node.first("sdtContent") or node
        children = content.elements()
        start = max([content.content_start, *(child.end for child in children if child.name in _PROPERTIES)])
        items = [item for child in children if child.start >= start for item in self._items(child, writer)]
        sizes: Counter[str] = Counter()
        for item in items:
            sizes[item.look] += len(item.piece.text.strip()) if item.node and item.node.name == "t" else 0
        look = max(sizes, key=sizes.__getitem__, default="")
        name = f"{node.name} " + next((item.properties for item in items if item.look == look), "")
        yield Piece("open", self._file.raw(node.start, start), name)
        yield from _with_formatting(_with_fields(items), look)
        yield Piece("close", self._file.raw(content.content_end, node.end), name)

    def _items(self, node: Node, writer: "_Writer") -> Iterator[_Item]:
        if node.name == "r" and node.namespace in _NAMESPACES:
            yield from self._run(node)
        elif node.name in _CONTAINERS and not _is_computed(node):
            yield from map(_Item, self._container(node, writer))
        elif node.name not in _STALE:
            kind: Kind = "atom" if node.name in ("oMath", "sdt", "fldSimple") else "point"
            yield _Item(Piece("cut" if node.name == "oMathPara" else kind, self._file.whole(node)), node)

    def _run(self, run: Node) -> Iterator[_Item]:
        file, found = self._file, run.first("rPr")
        properties = file.whole(found) if found else ""
        look = "".join(file.whole(n) for n in (found.elements() if found else []) if not _is_unseen(n))
        before, after = file.start_tag(run) + properties, file.end_tag(run)
        for node in run.elements():
            if node is found or node.name in _STALE:
                continue
            raw = before + file.whole(node) + after
            if node.name == "t" or node.name in _HYPHENS:
                text = _HYPHENS.get(node.name, re.sub("[\r\n]", " ", node.text()))
                kind: Kind = "atom" if _has_code_style(found, "rStyle") else "text"
                yield _Item(Piece(kind, raw, text if kind == "text" else ""), node, properties, look)
            else:
                inner = self._parts(node, node.start, node.end)
                parts = (before, *inner, after) if len(inner) > 1 else ()
                yield _Item(Piece(_kind_in_run(node), raw, inner=parts), node)


@dataclass(frozen=True)
class _Writer:
    prefix: str

    def __call__(self, pieces: Sequence[Piece]) -> str:
        w = self.prefix
        written: list[str] = []
        properties: list[str] = []
        for piece in pieces:
            if piece.kind == "new":
                text = f'<{w}t xml:space="preserve">{escape(piece.text)}</{w}t>'
                written.append(f"<{w}r>{properties[-1]}{text}</{w}r>")
                continue
            written.append(piece.raw)
            if piece.kind == "open" and piece.text != "field":
                properties.append(piece.text.partition(" ")[2])
            elif piece.kind == "close" and piece.text != "field":
                properties.pop()
        return "".join(written)


def _paragraphs(node: Node) -> Iterator[Node]:
    """The outermost ones. Those of a text box are found through the run that holds it."""
    for child in node.elements():
        if child.name == "p" and child.namespace in _NAMESPACES:
            yield child
        else:
            yield from _paragraphs(child)


def _attribute(node: Node, name: str) -> str:
    return node.attributes.get(f"{node.namespace} {name}", "")


def _has_code_style(properties: Node | None, name: str) -> bool:
    style = properties.first(name) if properties else None
    return bool(style and _CODE_STYLE.fullmatch(_attribute(style, "val")))


def _is_unseen(node: Node) -> bool:
    only_hints = node.name == "rFonts" and all(name.endswith(" hint") for name in node.attributes)
    return only_hints or node.name in _UNSEEN_PROPERTIES


def _is_computed(node: Node) -> bool:
    if node.name == "fldSimple":
        return not _FIELD_WITH_TEXT.match(_attribute(node, "instr"))
    if node.name != "sdt":
        return False
    properties = node.first("sdtPr")
    settings = properties.elements() if properties else []
    return not node.first("sdtContent") or any(setting.name in _COMPUTED for setting in settings)


def _kind_in_run(node: Node) -> Kind:
    kind = _IN_RUNS.get(node.name, "point")
    if kind == "figure" and any(inner.name == "anchor" for inner in node.descendants()):
        return "point"  # It floats, and is no word of the sentence.
    return "cut" if kind == "break" and _attribute(node, "type") in ("page", "column") else kind


def _with_fields(items: Iterable[_Item]) -> Iterator[_Item]:
    """A field is a row of runs: begin, its instruction, separate, the text that it shows, end."""
    held: list[_Item] = []
    depth = 0
    for item in items:
        stage = _attribute(item.node, "fldCharType") if item.node else ""
        depth += (stage == "begin") - (stage == "end" and depth > 0)
        if not held and not depth:
            ends = Piece("close" if stage == "end" else "cut", item.piece.raw, "field")
            yield _Item(ends) if stage else item
            continue
        held.append(item)
        if depth == 0 or (depth == 1 and stage == "separate"):
            code = "".join(i.node.text() for i in held if i.node and i.node.name == "instrText")
            raw = "".join(i.piece.raw for i in held)
            sealed = not _FIELD_WITH_TEXT.match(code)
            yield _Item(Piece("open", raw, "field", sealed) if depth else Piece("point", raw))
            held, depth = [], 0
    if held:
        yield _Item(Piece("cut", "".join(item.piece.raw for item in held)))


def _with_formatting(items: Iterable[_Item], base: str) -> Iterator[Piece]:
    """Spaces and points take no side, so that they neither begin a pair nor divide one."""
    look, name = base, ""
    waiting: list[Piece] = []
    for item in [*items, _Item(Piece("text", "", ""))]:
        piece = item.piece
        if item.node and (piece.kind == "point" or (piece.kind == "text" and not piece.text.strip())):
            waiting.append(piece)
            continue
        wanted = item.look if item.node and piece.kind == "text" else base
        if wanted != look and look != base:
            yield Piece("close", "", name)
        yield from waiting
        waiting.clear()
        if wanted != look and wanted != base:
            name = f"format {item.properties}"
            yield Piece("open", "", name)
        look = wanted
        yield piece
