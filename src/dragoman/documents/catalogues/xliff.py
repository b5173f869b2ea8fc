"""XLIFF 1.x and 2.x. Missing targets are written and marked for review; everything else is copied."""

import dataclasses
import functools
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from dragoman.documents.catalogues.keyed import Keys
from dragoman.documents.catalogues.messages import Dialect, Elements, Message
from dragoman.documents.document import Catalogue, Draft, Entry, Source, catalogue_draft, catalogue_of
from dragoman.documents.tokens import Token, Translations
from dragoman.documents.xml_tree import Node, Replacement, XmlFile, escape, with_attributes
from dragoman.errors import DragomanError
from dragoman.text.forms import Form

REVIEW_1 = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
# Version 2 has no state for this, but lets a tool refine "translated", which comes before "reviewed".
REVIEW_2 = {"state": "translated", "subState": "dragoman:needs-review"}
NO_STATE, APPROVED = "none", " approved"
_SPACE = "http://www.w3.org/XML/1998/namespace space"
_STARTS = {"bpt": "code", "bx": "code", "sc": "code", "sm": "note"}
_ENDS = {"ept": "code", "ex": "code", "ec": "code", "em": "note"}
_INDENTED_BREAK = re.compile(r"(?<![ \t])[ \t]*+\n[ \t]++")
_UNTRANSLATED = ("new", "needs-translation", "initial")
_SETTLED = ("final", "signed-off", "reviewed")


@dataclass(frozen=True)
class XliffUnit:
    """A `trans-unit` of version 1, or a `segment` of version 2."""

    file: XmlFile
    holder: Node
    """The element that states its languages."""
    node: Node
    source: Node
    keeps_space: bool

    @property
    def is_first(self) -> bool:
        return self.node.name == "trans-unit"

    @property
    def original(self) -> Node:
        return self.node.first("seg-source") or self.source

    @property
    def target(self) -> Node | None:
        return self.node.first("target")

    @property
    def states(self) -> dict[str, str]:
        return (self.target or self.source).attributes if self.is_first else self.node.attributes

    @property
    def is_settled(self) -> bool:
        return self.states.get("state") in _SETTLED or self.node.attributes.get("approved") == "yes"

    @property
    def needs_review(self) -> bool:
        state, refined = self.states.get("state", ""), self.states.get("subState")
        is_open = state.startswith("needs-") or state in _UNTRANSLATED or refined == REVIEW_2["subState"]
        return is_open and not self.is_settled

    @property
    def is_suggestion(self) -> bool:
        """It is marked as the machine's, and nobody has taken it over."""
        marks = (REVIEW_1 if self.is_first else REVIEW_2).items()
        return marks <= self.states.items() and not self.is_settled

    @property
    def approval(self) -> str:
        """Its state, and whether it is approved. Empty if it is only translated, or not finished."""
        marks = self.states.get("state", NO_STATE) + APPROVED * (
            self.node.attributes.get("approved") == "yes"
        )
        return "" if self.needs_review or marks == "translated" else marks

    @property
    def is_copy(self) -> bool:
        return self.target is not None and self.target.text().split() == self.original.text().split()

    @property
    def has_words(self) -> bool:
        target = self.target
        return bool(target and (_words(target).strip() or any(map(_is_protected_text, target.descendants()))))

    def content(self, node: Node) -> str:
        return self.file.raw(node.content_start, node.content_end)


class XliffFile:
    def __init__(self, source: Source) -> None:
        self.xml = XmlFile(source)
        root = self.xml.root
        if root.name != "xliff":
            raise DragomanError(
                f"{source.name} is not XLIFF: its root element is <{root.name[:40]}>. "
                "Export it as XLIFF 1.2 or 2.0."
            )
        is_second = root.attributes.get("version", "1").startswith("2") or root.namespace.endswith(":2.0")
        self.languages = ("srcLang", "trgLang") if is_second else ("source-language", "target-language")
        keys = Keys()
        self.units = {
            keys.unique(key): unit
            for holder in ([root] if is_second else root.elements("file"))
            for key, unit in self._units(holder, holder, "", True, False)
        }
        begun = [unit for unit in self.units.values() if unit.has_words]
        self._only_copies = all(unit.is_copy for unit in begun)

    def _units(
        self, holder: Node, node: Node, key: str, wanted: bool, keeps_space: bool
    ) -> Iterator[tuple[str, XliffUnit]]:
        """`translate` and `xml:space` are inherited."""
        get = node.attributes.get
        wanted = {"yes": True, "no": False}.get(get("translate", ""), wanted)
        keeps_space = get(_SPACE) == "preserve" if _SPACE in node.attributes else keeps_space
        if node.name != "group" and (name := get("original") or get("id")):
            key = f"{key}/{name}" if key else name
        if node.name not in ("trans-unit", "segment"):
            for child in node.elements():
                if child.namespace == node.namespace:
                    yield from self._units(holder, child, key, wanted, keeps_space)
        elif wanted and (source := node.first("source")):
            unit = XliffUnit(
                self.xml, holder, node, source, keeps_space or source.attributes.get(_SPACE) == "preserve"
            )
            if unit.original.text().strip() or unit.original.elements():
                yield key, unit

    def is_translated(self, unit: XliffUnit) -> bool:
        """Many tools start a target as a copy of the source. Some say so in its state; MateCat does not."""
        if not unit.has_words:
            return unit.target is not None and unit.is_settled
        state = unit.states.get("state")
        is_start = state in _UNTRANSLATED or (not state and self._only_copies and not unit.is_settled)
        return not (unit.is_copy and is_start)

    def finished(self) -> dict[str, str]:
        """By key, the targets that may be a person's work."""
        return {
            key: unit.content(unit.target)
            for key, unit in self.units.items()
            if unit.target and unit.has_words and self.is_translated(unit) and not unit.is_suggestion
        }


class _Text:
    """The content of a source, or of one of its sentences."""

    def __init__(self, unit: XliffUnit, node: Node, source: Source) -> None:
        self._unit, self._raw, self._elements = unit, unit.content(node), Elements()
        self.message = Message(
            self._content(node), f"line {node.line}", source, Dialect(elements=self._elements)
        )

    def _content(self, parent: Node) -> str:
        file, parts = self._unit.file, []
        for node in parent.children:
            if isinstance(node, str):
                parts.append(node if self._unit.keeps_space else _INDENTED_BREAK.sub(" ", node))
            elif _holds_words(node):
                is_fixed = _is_sentence(node) or node.attributes.get("canReorder", "yes") != "yes"
                opening, closing = self._elements.pair(file, node, is_fixed)
                parts += [opening, self._content(node), closing]
            else:
                parts.append(self._elements.marker(_code(node, file.whole(node))))
        return "".join(parts)

    def render(self, translations: Translations) -> str:
        text = self.message.render(translations)
        return self._raw if text == self.message.text else self._elements.restore(escape(text))


class _UnitPlan:
    """A unit, and `old`, which has its translation so far: the unit itself, or that of the existing file."""

    def __init__(self, key: str, file: XliffFile, present: XliffFile | None, source: Source) -> None:
        self.unit = unit = file.units[key]
        old = present.units.get(key) if present else None
        is_carried = bool(present and old and present.is_translated(old))
        self.old = old if old and is_carried else unit
        is_translated = is_carried or file.is_translated(unit)
        self._gaps = {node: _Text(self.old, each, source) for node, each in _gaps(self.old) if is_translated}
        self._whole = _Text(unit, unit.original, source)
        texts = self._gaps.values() or [self._whole]
        passages = [passage for text in texts for passage in text.message.passages]
        target, states = self.old.target, self.old.states
        only_tags = bool(target and target.elements() and not passages)
        is_done = (is_translated and not self._gaps) or only_tags
        is_guess = states.get("state-qualifier") == "fuzzy-match" or states.get("state") in _UNTRANSLATED
        self.entry = Entry(
            key,
            unit.content(unit.original),
            f"line {unit.original.line}",
            passages,
            self.old.content(target) if target and is_done else None,
            is_guess and not self.old.is_settled,
            _gist(self.old.original) != _gist(unit.original),
            messages=[text.message for text in texts],
            is_unreviewed=self.old.needs_review,
            approval=self.old.approval,
            is_elsewhere=not is_carried,
            forms=[Form("", unit.content(unit.original), self.old.content(target))]
            if target and self._gaps
            else (),
        )

    def carried(self) -> Iterator[Replacement]:
        """The existing file's target, with its states and notes."""
        unit, old = self.unit, self.old
        if old is unit or not old.target:
            return
        own = {note.text() for note in unit.node.elements("note")}
        notes = [old.file.whole(note) for note in old.node.elements("note") if note.text() not in own]
        yield self._in_place_of_target("".join([old.file.whole(old.target), *notes]))
        names = ("approved",) if unit.is_first else ("state", "subState")
        if states := {name: old.node.attributes[name] for name in names if name in old.node.attributes}:
            yield _with_attributes(unit.file, unit.node, states)

    def translated(self, translations: Translations) -> Iterator[Replacement]:
        unit = self.unit
        if self._gaps:
            yield self._in_place_of_target(self._with_gaps_filled(translations))
            return
        name = unit.file.prefix(unit.target or unit.source) + "target"
        spacing = {"xml:space": unit.source.attributes[_SPACE]} if _SPACE in unit.source.attributes else {}
        tag = unit.file.start_tag(unit.target) if unit.target else f"<{name}>"
        tag = with_attributes(tag, spacing | (REVIEW_1 if unit.is_first else {}))
        if not unit.is_first:
            yield _with_attributes(unit.file, unit.node, REVIEW_2)
        elif "approved" in unit.node.attributes:
            yield _with_attributes(unit.file, unit.node, {"approved": "no"})
        yield self._in_place_of_target(f"{tag}{self._whole.render(translations)}</{name}>")

    def _with_gaps_filled(self, translations: Translations) -> str:
        file, target = self.old.file, self.old.target
        assert target
        made = [_with_attributes(file, target, REVIEW_1)]
        for node, text in self._gaps.items():
            opening, closing = with_attributes(file.start_tag(node), {}), f"</{file.prefix(node)}mrk>"
            made.append(Replacement(node.start, node.end, [opening, text.render(translations), closing]))
        return "".join(map(str, file.spliced(made, target.start, target.end)))

    def _in_place_of_target(self, written: str) -> Replacement:
        unit = self.unit
        if unit.target:
            return Replacement(unit.target.start, unit.target.end, [written])
        before = unit.file.raw(unit.node.content_start, unit.source.start)
        return Replacement(unit.original.end, unit.original.end, [before[len(before.rstrip()) :], written])


def read(source: Source) -> Draft:
    file = XliffFile(source)
    present = XliffFile(source.existing) if source.existing else None
    stated = next((unit.holder.attributes for unit in file.units.values()), {})
    own, other = (stated.get(name) or None for name in file.languages)
    return catalogue_draft(source, functools.partial(_catalogue, file, present, other), own, other)


def _catalogue(
    file: XliffFile, present: XliffFile | None, stated_target: str | None, source: Source
) -> Catalogue:
    _, target_name = file.languages
    source = dataclasses.replace(source, target=source.target or stated_target)
    plans = {key: _UnitPlan(key, file, present, source) for key in file.units}

    def write(translations: Translations, kept: Collection[str], target: str | None) -> bytes:
        language = target or ("und" if target_name == "trgLang" else None)  # Version 2 requires one.
        made, holders = [], set()
        for key, plan in plans.items():
            edits = list(plan.carried() if key in kept else plan.translated(translations))
            made += edits
            holders |= {plan.unit.holder} if edits else set()
        for holder in holders:
            if language and not holder.attributes.get(target_name):
                made.append(_with_attributes(file.xml, holder, {target_name: language}))
        return file.xml.encode("".join(map(str, file.xml.spliced(made))))

    gone = {key: old for key, old in (present.units if present else {}).items() if key not in plans}
    leftovers = {key: old.content(old.target) for key, old in gone.items() if old.target and old.has_words}

    def lost() -> list[str]:
        finished = present.finished() if present else {}
        return [text for key, text in finished.items() if key not in plans or plans[key].entry.is_outdated]

    catalogue = catalogue_of(source, [plan.entry for plan in plans.values()], write, leftovers)
    return dataclasses.replace(catalogue, lost=lost)


def _with_attributes(file: XmlFile, node: Node, attributes: dict[str, str]) -> Replacement:
    return Replacement(node.start, node.content_start, [with_attributes(file.start_tag(node), attributes)])


def _gist(source: Node) -> tuple[list[str], list[str | None]]:
    """Its words and codes, however a tool has indented and escaped them."""
    return source.text().split(), [node.attributes.get("id") for node in source.descendants()]


def _gaps(unit: XliffUnit) -> Iterator[tuple[Node, Node]]:
    """Translators' tools divide a unit into sentences. These are the empty ones, each with its source."""
    sentences = {
        node.attributes.get("mid"): node for node in unit.original.descendants() if _is_sentence(node)
    }
    for node in unit.target.descendants() if unit.target and not unit.is_settled else ():
        sentence = sentences.get(node.attributes.get("mid"))
        if _is_sentence(node) and not node.children and sentence and sentence.children:
            yield node, sentence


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


def _is_protected_text(node: Node) -> bool:
    return node.name == "mrk" and bool(node.text().strip())
