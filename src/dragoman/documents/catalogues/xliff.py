"""XLIFF 1.x and 2.x. Missing targets are written and marked for review; everything else is copied."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from dragoman.documents.blocks import Block, Part, Token, Translations, passages_in, render
from dragoman.documents.catalogues.messages import Message
from dragoman.documents.document import Document, Source
from dragoman.documents.xml_tree import Node, Replacement, XmlFile, escape, with_attributes
from dragoman.errors import DragomanError

_REVIEW_1 = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
# Version 2 has no state for this, but lets a tool refine "translated", which comes before "reviewed".
_REVIEW_2 = {"state": "translated", "subState": "dragoman:needs-review"}
_SPACE = "http://www.w3.org/XML/1998/namespace space"
_STARTS = {"bpt": "code", "bx": "code", "sc": "code", "sm": "note"}
_ENDS = {"ept": "code", "ex": "code", "ec": "code", "em": "note"}
_INDENTED_BREAK = re.compile(r"(?<![ \t])[ \t]*+\n[ \t]++")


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
        made = [edit for found in edits.values() for edit in found]
        for holder, found in edits.items():
            if found and language and not holder.attributes.get(target_name):
                made.append(reader.with_attributes(holder, {target_name: language}))
        return file.encode(render(file.spliced(made), translations))

    stated = next((holder.attributes for holder in holders if edits[holder]), {})
    passages = passages_in(part for found in edits.values() for edit in found for part in edit.parts)
    return Document(passages, assemble, stated.get(source_name) or None, stated.get(target_name) or None)


@dataclass(frozen=True)
class _Reader:
    file: XmlFile
    name: str

    def edits(self, node: Node, wanted: bool, keeps_space: bool) -> Iterator[Replacement]:
        """`translate` and `xml:space` are inherited."""
        wanted = {"yes": True, "no": False}.get(node.attributes.get("translate", ""), wanted)
        keeps_space = node.attributes[_SPACE] == "preserve" if _SPACE in node.attributes else keeps_space
        if node.name in ("trans-unit", "segment"):
            source = node.first("source")
            if wanted and source:
                keeps_space |= source.attributes.get(_SPACE) == "preserve"
                yield from self._fill(node, source, keeps_space)
        else:
            for child in node.elements():
                if child.namespace == node.namespace:
                    yield from self.edits(child, wanted, keeps_space)

    def with_attributes(self, node: Node, attributes: dict[str, str]) -> Replacement:
        return Replacement(
            node.start, node.content_start, [with_attributes(self.file.start_tag(node), attributes)]
        )

    def _fill(self, unit: Node, source: Node, keeps_space: bool) -> Iterator[Replacement]:
        file, is_first = self.file, unit.name == "trans-unit"
        original, target = unit.first("seg-source") or source, unit.first("target")
        if not original.text().strip() and not original.elements():
            return
        if target and _is_translated(target, original, target if is_first else unit):
            if gaps := list(self._fill_gaps(original, target, keeps_space)):
                yield from [self.with_attributes(target, _REVIEW_1), *gaps]
            return
        block = self._block(original, keeps_space)
        if target and target.elements() and not block.passages:  # Nothing but tags, and they are there.
            return
        name = file.prefix(target or source) + "target"
        spacing = {"xml:space": source.attributes[_SPACE]} if _SPACE in source.attributes else {}
        tag = file.start_tag(target) if target else f"<{name}>"
        tag = with_attributes(tag, spacing | (_REVIEW_1 if is_first else {}))
        parts: list[Part] = [tag, block, f"</{name}>"]
        if not is_first:
            yield self.with_attributes(unit, _REVIEW_2)
        elif "approved" in unit.attributes:
            yield self.with_attributes(unit, {"approved": "no"})
        if target:
            yield Replacement(target.start, target.end, parts)
        else:
            before = file.raw(unit.content_start, source.start)
            yield Replacement(original.end, original.end, [before[len(before.rstrip()) :], *parts])

    def _fill_gaps(self, original: Node, target: Node, keeps_space: bool) -> Iterator[Replacement]:
        """Translators' tools divide a unit into sentences, of which only some may be done."""
        sentences = {
            node.attributes.get("mid"): node for node in original.descendants() if _is_sentence(node)
        }
        for node in target.descendants():
            sentence = sentences.get(node.attributes.get("mid"))
            if _is_sentence(node) and not node.children and sentence and sentence.children:
                tags = with_attributes(self.file.start_tag(node), {}), f"</{self.file.prefix(node)}mrk>"
                yield Replacement(
                    node.start, node.end, [tags[0], self._block(sentence, keeps_space), tags[1]]
                )

    def _block(self, node: Node, keeps_space: bool) -> Block:
        message = Message(_words(node), f"{self.name}, line {node.line}", quote=escape)
        tokens = list(self._tokens(node, message, keeps_space))
        raw = self.file.raw(node.content_start, node.content_end)
        return Block(tokens, functools.partial(message.write, tokens), f"line {node.line}", raw)

    def _tokens(self, parent: Node, message: Message, keeps_space: bool) -> Iterator[Token]:
        for node in parent.children:
            if isinstance(node, str):
                yield from message.tokens(node if keeps_space else _INDENTED_BREAK.sub(" ", node))
            elif _holds_words(node):
                fixed = _is_sentence(node) or node.attributes.get("canReorder", "yes") != "yes"
                yield Token("cut" if fixed else "open", self.file.start_tag(node), name=f"<{node.name}")
                yield from self._tokens(node, message, keeps_space)
                yield Token("cut" if fixed else "close", self.file.end_tag(node), name=f"<{node.name}")
            else:
                yield _code(node, self.file.whole(node))


def _code(node: Node, raw: str) -> Token:
    """An element that stands for the original file's markup, or that must not be translated."""
    get = node.attributes.get
    if get("canReorder", "yes") != "yes" or node.name == "it" or _is_sentence(node):
        return Token("cut", raw)
    link = get("startRef") or get("rid") or get("id") or get("i")
    if node.name in _STARTS:
        return Token("open", raw, name=f"{_STARTS[node.name]} {link}", sealed=get("translate") == "no")
    if node.name in _ENDS:
        return Token("close", raw, name=f"{_ENDS[node.name]} {link}")
    # Angular writes the ends of an element as <x id="START_BOLD_TEXT"/> and <x id="CLOSE_BOLD_TEXT"/>.
    ends = re.fullmatch(r"(START|CLOSE)_(.+?)(?:_\d+)?", get("id", ""))
    if node.name == "x" and ends:
        return Token("open" if ends[1] == "START" else "close", raw, name=ends[2])
    if get("ctype") == "lb" or get("subType") == "xlf:lb":
        return Token("break", raw)
    return Token("atom", raw, get("equiv-text") or get("disp") or node.text())


def _is_sentence(node: Node) -> bool:
    return node.name == "mrk" and node.attributes.get("mtype") == "seg"


def _holds_words(node: Node) -> bool:
    protected = node.attributes.get("mtype") == "protected" or node.attributes.get("translate") == "no"
    return node.name in ("g", "pc", "mrk") and bool(node.children) and not protected


def _words(node: Node) -> str:
    children = [child for child in node.children if isinstance(child, str) or _holds_words(child)]
    return "".join(child if isinstance(child, str) else _words(child) for child in children)


def _is_translated(target: Node, original: Node, holder_of_state: Node) -> bool:
    """Many tools start a target as a copy of the source, and say so in its state."""
    is_new = holder_of_state.attributes.get("state") in ("new", "needs-translation", "initial")
    has_words = _words(target).strip() or any(_is_protected_text(node) for node in target.descendants())
    return bool(has_words) and not (is_new and target.text().split() == original.text().split())


def _is_protected_text(node: Node) -> bool:
    return node.name == "mrk" and bool(node.text().strip())
