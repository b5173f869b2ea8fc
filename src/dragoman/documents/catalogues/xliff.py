"""XLIFF 1.x and 2.x. Missing targets are written and marked for review; everything else is copied."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dragoman.documents.blocks import Block, Document, Part, Translations, passages_in, render
from dragoman.documents.catalogues.messages import Message
from dragoman.documents.pieces import Piece
from dragoman.documents.source import Source
from dragoman.documents.xml_tree import Node, XmlFile, escape, with_attributes
from dragoman.errors import DragomanError

_REVIEW_1 = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
# Version 2 has no state for this, but lets a tool refine "translated", which comes before "reviewed".
_REVIEW_2 = {"state": "translated", "subState": "dragoman:needs-review"}
_SPACE = "http://www.w3.org/XML/1998/namespace space"
_STARTS = {"bpt": "code", "bx": "code", "sc": "code", "sm": "note"}
_ENDS = {"ept": "code", "ex": "code", "ec": "code", "em": "note"}
_INDENTED_BREAK = re.compile(r"(?<![ \t])[ \t]*+\n[ \t]++")


@dataclass(frozen=True)
class _Edit:
    start: int
    end: int
    parts: Sequence[Part]


def read(source: Source) -> Document:
    file = XmlFile(source)
    root = file.root
    if root.name != "xliff":
        raise DragomanError(
            f"{source.name} is not XLIFF: its root element is <{root.name[:40]}>. "
            "Export it as XLIFF 1.2 or 2.0."
        )
    is_first = not root.attributes.get("version", "1").startswith("2") and not root.namespace.endswith(":2.0")
    holders = root.elements("file") if is_first else [root]
    source_name, target_name = ("source-language", "target-language") if is_first else ("srcLang", "trgLang")
    reader = _Reader(file, source.name)
    edits = {holder: list(reader.edits(holder, True, False)) for holder in holders}

    def assemble(translations: Translations, target: str | None) -> bytes:
        language = target or (None if is_first else "und")  # Version 2 requires one once there are targets.
        parts: list[Part] = []
        done = 0
        for holder, found in edits.items():
            if found and language and not holder.attributes.get(target_name):
                tag = with_attributes(file.start_tag(holder), {target_name: language})
                found = [_Edit(holder.start, holder.content_start, [tag]), *found]
            for edit in sorted(found, key=lambda edit: edit.start):
                parts += [file.raw(done, edit.start), *edit.parts]
                done = edit.end
        return file.encode(render([*parts, file.raw(done)], translations))

    stated = next((holder.attributes for holder in holders if edits[holder]), {})
    passages = passages_in(part for found in edits.values() for edit in found for part in edit.parts)
    return Document(passages, assemble, stated.get(source_name) or None, stated.get(target_name) or None)


@dataclass(frozen=True)
class _Reader:
    file: XmlFile
    name: str

    def edits(self, node: Node, wanted: bool, keeps_space: bool) -> Iterator[_Edit]:
        """`translate` and `xml:space` are inherited."""
        wanted = {"yes": True, "no": False}.get(node.attributes.get("translate", ""), wanted)
        keeps_space = node.attributes[_SPACE] == "preserve" if _SPACE in node.attributes else keeps_space
        if node.name in ("trans-unit", "segment"):
            if wanted and (source := node.first("source")):
                yield from self._fill(
                    node, source, keeps_space or source.attributes.get(_SPACE) == "preserve"
                )
        else:
            for child in node.elements():
                if child.namespace == node.namespace:
                    yield from self.edits(child, wanted, keeps_space)

    def _fill(self, unit: Node, source: Node, keeps_space: bool) -> Iterator[_Edit]:
        file, is_first = self.file, unit.name == "trans-unit"
        original, target = unit.first("seg-source") or source, unit.first("target")
        if not original.text().strip() and not original.elements():
            return
        if target and _is_translated(target, original, target if is_first else unit):
            if gaps := list(self._fill_gaps(original, target, keeps_space)):
                tag = with_attributes(file.start_tag(target), _REVIEW_1)
                yield from [_Edit(target.start, target.content_start, [tag]), *gaps]
            return
        block = self._block(original, keeps_space)
        if target and target.elements() and not block.passages:  # Nothing but tags, and they are there.
            return
        name = file.prefix(target or source) + "target"
        spacing = {"xml:space": source.attributes[_SPACE]} if _SPACE in source.attributes else {}
        tag = file.start_tag(target) if target else f"<{name}>"
        parts: list[Part] = [
            with_attributes(tag, spacing | (_REVIEW_1 if is_first else {})),
            block,
            f"</{name}>",
        ]
        if (
            marks := _REVIEW_2
            if not is_first
            else {"approved": "no"}
            if "approved" in unit.attributes
            else {}
        ):
            yield _Edit(unit.start, unit.content_start, [with_attributes(file.start_tag(unit), marks)])
        if target:
            yield _Edit(target.start, target.end, parts)
        else:
            before = file.raw(unit.content_start, source.start)
            yield _Edit(original.end, original.end, [before[len(before.rstrip()) :], *parts])

    def _fill_gaps(self, original: Node, target: Node, keeps_space: bool) -> Iterator[_Edit]:
        """Translators' tools divide a unit into sentences, of which only some may be done."""
        sentences = {
            node.attributes.get("mid"): node for node in original.descendants() if _is_sentence(node)
        }
        for node in target.descendants():
            sentence = sentences.get(node.attributes.get("mid"))
            if _is_sentence(node) and not node.children and sentence and sentence.children:
                tags = with_attributes(self.file.start_tag(node), {}), f"</{self.file.prefix(node)}mrk>"
                yield _Edit(node.start, node.end, [tags[0], self._block(sentence, keeps_space), tags[1]])

    def _block(self, node: Node, keeps_space: bool) -> Block:
        message = Message(_words(node), f"{self.name}, line {node.line}", quote=escape)
        pieces = list(self._pieces(node, message, keeps_space))
        raw = self.file.raw(node.content_start, node.content_end)
        return Block(pieces, functools.partial(message.write, pieces), f"line {node.line}", raw)

    def _pieces(self, parent: Node, message: Message, keeps_space: bool) -> Iterator[Piece]:
        for node in parent.children:
            if isinstance(node, str):
                yield from message.pieces(node if keeps_space else _INDENTED_BREAK.sub(" ", node))
            elif _holds_words(node):
                fixed = _is_sentence(node) or node.attributes.get("canReorder", "yes") != "yes"
                yield Piece("cut" if fixed else "open", self.file.start_tag(node), f"<{node.name}")
                yield from self._pieces(node, message, keeps_space)
                yield Piece("cut" if fixed else "close", self.file.end_tag(node), f"<{node.name}")
            else:
                yield _code(node, self.file.whole(node))


def _code(node: Node, raw: str) -> Piece:
    """An element that stands for the original file's markup, or that must not be translated."""
    get = node.attributes.get
    if get("canReorder", "yes") != "yes" or node.name == "it" or _is_sentence(node):
        return Piece("cut", raw)
    link = get("startRef") or get("rid") or get("id") or get("i")
    if node.name in _STARTS:
        return Piece("open", raw, f"{_STARTS[node.name]} {link}", sealed=get("translate") == "no")
    if node.name in _ENDS:
        return Piece("close", raw, f"{_ENDS[node.name]} {link}")
    # Angular writes the ends of an element as <x id="START_BOLD_TEXT"/> and <x id="CLOSE_BOLD_TEXT"/>.
    if node.name == "x" and (ends := re.fullmatch(r"(START|CLOSE)_(.+?)(?:_\d+)?", get("id", ""))):
        return Piece("open" if ends[1] == "START" else "close", raw, ends[2])
    if get("ctype") == "lb" or get("subType") == "xlf:lb":
        return Piece("break", raw)
    return Piece("atom", raw, get("equiv-text") or get("disp") or node.text())


def _is_sentence(node: Node) -> bool:
    return node.name == "mrk" and node.attributes.get("mtype") == "seg"


def _holds_words(node: Node) -> bool:
    protected = node.attributes.get("mtype") == "protected" or node.attributes.get("translate") == "no"
    return node.name in ("g", "pc", "mrk") and bool(node.children) and not protected


def _words(node: Node) -> str:
    return "".join(c if isinstance(c, str) else _words(c) if _holds_words(c) else "" for c in node.children)


def _is_translated(target: Node, original: Node, holder_of_state: Node) -> bool:
    """Many tools start a target as a copy of the source, and say so in its state."""
    is_new = holder_of_state.attributes.get("state") in ("new", "needs-translation", "initial")
    has_words = _words(target).strip() or any(_is_protected_text(node) for node in target.descendants())
    return bool(has_words) and not (is_new and target.text().split() == original.text().split())


def _is_protected_text(node: Node) -> bool:
    return node.name == "mrk" and bool(node.text().strip())
