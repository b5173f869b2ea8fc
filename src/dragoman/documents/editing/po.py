"""Editing PO files. An obsolete entry is a member like any other, so it comes back where it stands."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Self

from dragoman.documents.catalogues import po
from dragoman.documents.document import Source
from dragoman.documents.editing.changes import Given
from dragoman.documents.editing.outline import Edit, Member, Outline
from dragoman.text.offsets import splice

_HEADER = "\0header"


class PoOutline(Outline):
    is_bilingual = True

    def __init__(self, file: Source) -> None:
        self._file = own = po.PoFile(file, revive=True)
        self.text, self.encode, self._lines = own.text, own.layout.encode, own.written
        self._starts = [0, *itertools.accumulate(len(line) + 1 for line in self._lines)]
        self._entries = ({_HEADER: own.header} if own.header else {}) | own.entries
        self.entries = {key: Member(key, *self._span(*_extent(each))) for key, each in self._entries.items()}
        members = sorted(self.entries.values(), key=lambda member: member.start)
        self.root = Member("", 0, len(self.text), content_end=len(self.text)).adopt(members)

    def _span(self, first: int, stop: int) -> tuple[int, int]:
        return self._starts[first], self._starts[stop] - 1

    def _translation_lines(self, key: str) -> list[str]:
        return self._lines[slice(*po.translation_lines(self._entries[key]))]

    def _with_translation(self, key: str, lines: Sequence[str], is_fuzzy: bool) -> Edit:
        entry, member = self._entries[key], self.entries[key]
        edits = [*po.marked(entry, self._lines, is_fuzzy), (*po.translation_lines(entry), list(lines))]
        parts = splice(self._lines, sorted(edits, key=lambda edit: edit[:2]), *_extent(entry))
        return member.start, member.end, "\n".join(line for part in parts for line in part)

    def comments(self) -> list[str]:
        return [line for entry in self._entries.values() for line in self._file.comments(entry)]

    def obsolete(self) -> set[str]:
        return {key for key, entry in self._entries.items() if self._file.is_obsolete(entry)}

    def notes(self, key: str) -> list[str]:
        return self._file.comments(self._entries[key])

    def given(self, key: str, given: Given, notes: Sequence[str]) -> Iterable[Edit]:
        if given.text is None:
            lines = self._translation_lines(key)
        else:
            forms = {"msgstr": given.text} if isinstance(given.text, str) else given.text
            lines = [line for name, text in forms.items() for line in po.field_lines(name, text)]
        start, end, entry = self._with_translation(key, lines, given.needs_review)
        return [(start, end, "\n".join([*(each for each in notes if each not in self.notes(key)), entry]))]

    def rewritten(self, key: str, other: Self) -> Iterable[Edit]:
        own, new = self._entries[key], other._entries[key]
        if not self._file.is_obsolete(own) and _message(own) == _message(new):
            return [self._with_translation(key, other._translation_lines(key), "fuzzy" in new.flags)]
        carried = other._file.comments(new)
        comments = [line for line in self._file.comments(own) if line not in carried]
        member = self.entries[key]
        return [(member.start, member.end, "\n".join([*comments, other.raw(other.entries[key])]))]

    def declared(self, other: Self) -> Iterable[Edit]:
        if _HEADER not in other.entries or self._file.stated == other._file.stated:
            return []
        if _HEADER not in self.entries:
            return [(0, 0, other.raw(other.entries[_HEADER]) + "\n\n")]
        lines = po.translation_lines(self._entries[_HEADER])
        return [(*self._span(*lines), "\n".join(other._translation_lines(_HEADER)))]

    def retirement(self, member: Member) -> Edit | None:
        lines = po.as_obsolete(self._entries[member.name], self._file)[:-1]
        return member.start, member.end, "\n".join(lines)


def _extent(entry: po.PoEntry) -> tuple[int, int]:
    return po.first_line(entry), max(found.stop for found in entry.fields.values())


def _message(entry: po.PoEntry) -> tuple[str, set[str]]:
    """What a translation must fit, besides the entry's key."""
    plural = entry.fields.get("msgid_plural")
    return plural.text if plural else "", set(entry.flags) - {"fuzzy"}
