"""Editing XLIFF. A unit keeps its notes and suggestions, whatever becomes of its target."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Self

from dragoman.documents.catalogues import xliff
from dragoman.documents.document import Source
from dragoman.documents.editing.changes import Given
from dragoman.documents.editing.outline import Edit, Member, Outline
from dragoman.documents.editing.xml_members import XmlMembers
from dragoman.documents.xml_tree import Node, escape, with_attributes, without_attributes

_STRAY = re.compile(r"&(?!#?\w+;)|<(?![a-zA-Z/!])")
"""A reviewer types these as text."""
_DEVELOPERS = ("developer", "description", "meaning", "location")


class XliffOutline(Outline):
    is_bilingual = True

    def __init__(self, file: Source) -> None:
        self._file = xliff.XliffFile(file)
        self._xml, self._units = self._file.xml, self._file.units
        self.text, self.encode = self._xml.raw(0), self._xml.encode
        members = XmlMembers(
            self._xml, _name, lambda node: node.name in ("source", "seg-source", "target", "note")
        )
        self.root, self._members = members.root, members.of
        self.entries = {key: members.of[unit.node] for key, unit in self._units.items()}

    def _tag(self, node: Node, tag: str) -> Edit:
        """Writes another start tag."""
        start = self._members[node].start
        return start, start + len(self._xml.start_tag(node)), tag

    def comments(self) -> list[str]:
        return [node.text() for node in self._members if node.name == "note" and _is_translators(node)]

    def notes(self, key: str) -> list[str]:
        return [
            self._xml.whole(note) for note in self._units[key].node.elements("note") if _is_translators(note)
        ]

    def given(self, key: str, given: Given, notes: Sequence[str]) -> Iterable[Edit]:
        unit, target = self._units[key], self._units[key].target
        assert target
        tag, text = (
            self._xml.start_tag(target),
            _STRAY.sub(lambda found: escape(found[0]), given.text)
            if isinstance(given.text, str)
            else unit.content(target),
        )
        approval = "" if given.needs_review else given.approval
        if approval or given.needs_review != unit.needs_review:
            marked = target if unit.is_first else unit.node
            review = xliff.REVIEW_1 if unit.is_first else xliff.REVIEW_2
            new = without_attributes(self._xml.start_tag(marked), review.keys() - {"state"})
            state = approval.removesuffix(xliff.APPROVED) or "translated"
            new = with_attributes(new, review if given.needs_review else {"state": state})
            new = without_attributes(new, {"state"}) if state == xliff.NO_STATE else new
            if unit.is_first:
                tag = new
            else:
                yield self._tag(marked, new)
        if unit.is_first and approval.endswith(xliff.APPROVED):
            yield self._tag(unit.node, with_attributes(self._xml.start_tag(unit.node), {"approved": "yes"}))
        member, name = self._members[target], self._xml.prefix(target) + "target"
        parts = [
            f"{with_attributes(tag, {})}{text}</{name}>",
            *(each for each in notes if each not in self.notes(key)),
        ]
        yield member.start, member.end, self.space_before(member.start).join(parts)

    def rewritten(self, key: str, other: Self) -> Iterable[Edit]:
        own, new = self._units[key], other._units[key]
        yield from self._states(own, new)
        parts = [(own.node.first(name), new.node.first(name)) for name in ("source", "seg-source", "target")]
        at, space = 0, self.space_before(self._members[own.source].start)
        for old, wanted in parts:
            written = other._xml.whole(wanted) if wanted else ""
            if old:
                at = self._members[old].end
                yield self._members[old].start, at, written
            elif wanted:
                yield at, at, space + written
        yield from self._codes(self.entries[key], other, other.entries[key])

    def _states(self, own: xliff.XliffUnit, new: xliff.XliffUnit) -> Iterator[Edit]:
        names = ("approved",) if own.is_first else ("state", "subState")
        wanted = {name: new.node.attributes[name] for name in names if name in new.node.attributes}
        tag = without_attributes(self._xml.start_tag(own.node), set(names) - wanted.keys())
        yield self._tag(own.node, with_attributes(tag, wanted))

    def _codes(self, own: Member, other: Self, new: Member) -> Iterator[Edit]:
        """Version 2 keeps the markup behind a unit's codes beside its segments."""
        assert own.parent and new.parent
        old, wanted = (each.children.get("originalData ") for each in (own.parent, new.parent))
        first = next(each for each in own.parent.children.values() if each.kind in ("segment", own.kind))
        if wanted and old and self.raw(old).split() != other.raw(wanted).split():
            yield self.replacement(old, other, wanted)
        elif wanted and not old:
            yield first.start, first.start, other.raw(wanted) + self.space_before(first.start)

    def declared(self, other: Self) -> Iterable[Edit]:
        _, name = self._file.languages
        stated = (unit.holder.attributes.get(name) for unit in other._units.values())
        if language := next(filter(None, stated), None):
            for holder in dict.fromkeys(unit.holder for unit in self._units.values()):
                if not holder.attributes.get(name):
                    yield self._tag(holder, with_attributes(self._xml.start_tag(holder), {name: language}))


def _is_translators(note: Node) -> bool:
    return note.attributes.get("from", note.attributes.get("category")) not in _DEVELOPERS


def _name(node: Node) -> str:
    return f"{node.name} {node.attributes.get('original') or node.attributes.get('id', '')}"
