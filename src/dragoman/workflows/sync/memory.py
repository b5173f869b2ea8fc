"""A project's memory in one language: people's translations, current and retired, by their source text."""

import difflib
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dragoman.workflows.sync.doubts import BORROWED
from dragoman.workflows.sync.records import MEMORY, PERSON, PassageRecord

_SYNTAX = re.compile(r"[<>&*_`\[\]|\\\"#\n]")
_MOST_COMPARED = 20


class Held(NamedTuple):
    """A translation, and the target that has it or had it."""

    target: str
    notation: str
    record: PassageRecord


class Found(NamedTuple):
    record: PassageRecord
    """With the origin and the doubts that it has in its new place."""
    moved_from: Held | None = None
    """None if it stays where it is too."""


class ProjectMemory:
    def __init__(self) -> None:
        self._leaving: dict[tuple[str, str], dict[int, Held]] = {}
        self._retired: dict[tuple[str, str, str], list[Held]] = {}
        self._approved: dict[tuple[str, str], dict[tuple[str, str, str], Held]] = {}
        self._all_approved: list[PassageRecord] = []
        self._uses: Counter[tuple[str, str]] = Counter()
        self._withdrawn: dict[tuple[str, str], set[tuple[str, str]]] = {}
        self._superseded: set[tuple[str, ...]] = set()
        self._numbers = itertools.count()

    def add(
        self, target: str, notation: str, known: Iterable[PassageRecord], leaving: Iterable[PassageRecord]
    ) -> None:
        """What is `leaving` its place in this run may be moving to another, even if it is the machine's."""
        for record, is_leaving in [*((each, False) for each in known), *((each, True) for each in leaving)]:
            if record.text is None or not record.source:
                continue
            held, text = Held(target, notation, record), (record.source, record.form)
            if record.state == "withdrawn":
                self._withdrawn.setdefault((record.source, record.target), set()).add((target, record.key))
                continue
            for before in record.predecessors[:1]:
                if before.source == record.source:  # Another branch may have retired what it corrects.
                    self._superseded.add(before.identity)
            if is_leaving:
                self._leaving.setdefault(text, {})[next(self._numbers)] = held
            if record.state and record.origin == PERSON:
                self._retired.setdefault((*text, record.key), []).append(held)
            if record.is_approved and record.text and record.text != record.source_text:
                self._all_approved.append(record)
                self._uses[record.source, record.target] += 1
                alike = self._approved.setdefault(text, {})
                if not record.state or (record.target, notation, record.shape) not in alike:
                    alike[record.target, notation, record.shape] = held

    def approved(self) -> Iterator[PassageRecord]:
        """Each pair that a person has written or approved, and nobody has withdrawn. None is fuzzy."""
        for record in self._all_approved:
            is_superseded = record.state and record.identity in self._superseded
            if record.source_text and not is_superseded and record.pair not in self._withdrawn:
                yield record

    def find(self, wanted: Held, *, only_people: bool = False) -> Found | None:
        """A key's own translation comes first, then one that has left another key, then any that fits."""
        text = wanted.record.source, wanted.record.form
        same_key = [
            each for each in self._retired.get((*text, wanted.record.key), ()) if self._fits(each, wanted)
        ]
        if own := [each for each in same_key if each.target == wanted.target]:
            return Found(own[-1].record, own[-1])
        leaving = self._leaving.get(text, {})
        free = [
            (number, each)
            for number, each in itertools.islice(leaving.items(), _MOST_COMPARED)
            if self._fits(each, wanted) and (each.record.origin == PERSON or not (only_people or same_key))
        ]
        if free:
            number, held = max(free, key=lambda pair: _likeness(pair[1], wanted))
            del leaving[number]
            return Found(held.record, held)
        if same_key:
            return Found(same_key[-1].record, same_key[-1])
        lent = [each.record for each in self._approved.get(text, {}).values() if self._fits(each, wanted)]
        if not lent:
            return None
        best = max(
            lent, key=lambda each: (each.key == wanted.record.key, self._uses[each.source, each.target])
        )
        return Found(best._replace(origin=MEMORY, doubts=(BORROWED,), accepted=False))

    def _fits(self, held: Held, wanted: Held) -> bool:
        """Markup means something else in another notation, and in another kind of paragraph."""
        record, own = held.record, wanted.record
        withdrawn_from = self._withdrawn.get((record.source, record.target), ())
        if (wanted.target, own.key) in withdrawn_from or record.localised != own.localised:
            return False
        if record.state and record.identity in self._superseded:
            return False
        if withdrawn_from and record.state and (held.target, record.key) != (wanted.target, own.key):
            return False
        if (held.notation, record.shape) == (wanted.notation, own.shape):
            return True
        return isinstance(record.text, str) and not _SYNTAX.search(record.text)


def _likeness(held: Held, wanted: Held) -> tuple[bool, bool, float, bool]:
    """Of two keys that had one text and were both renamed, each is more like its own new name."""
    record, own = held.record, wanted.record
    names = difflib.SequenceMatcher(None, record.place, own.place).ratio()
    return record.key == own.key, held.target == wanted.target, names, record.origin == PERSON
