"""Pairs the paragraphs that the lock file records with those of the target, and those of the source."""

import difflib
import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dragoman.documents.paragraphs import Paragraph
from dragoman.errors import DragomanError
from dragoman.workflows.sync.lock import PERSON, PassageRecord, digest, origin_of


class Unmatched(DragomanError):
    """The target's paragraphs cannot be paired with the source's. The message is the place."""


@dataclass
class Match:
    """A recorded paragraph, and what the target now has there."""

    record: PassageRecord
    paragraph: Paragraph | None = None
    """None if a person has deleted it."""
    added: list[Paragraph] = field(default_factory=list)
    """What a person has put before it."""

    @property
    def gap(self) -> str:
        own = self.paragraph.gap if self.paragraph else ""
        return "".join(each.gap + each.raw for each in self.added) + own

    @property
    def origin(self) -> str:
        return origin_of(self.paragraph.raw, self.record) if self.paragraph else PERSON


@dataclass(frozen=True)
class Matching:
    new: Sequence[PassageRecord]
    """The source's paragraphs as they are now."""
    matches: Sequence[Match]
    same: Mapping[int, int]
    """From each unchanged one of `new`, moved or not, to its match."""
    successors: Mapping[int, int]
    """From a match to the one of `new` that has its text, or else its place."""


def match_paragraphs(
    sources: Sequence[Paragraph], records: Sequence[PassageRecord], targets: Sequence[Paragraph]
) -> Matching:
    """A target with no records is taken for a person's translation of the source as it is."""
    new = [_record_of(each) for each in sources]
    matching = _with_source(_with_target(records or new, targets) if targets else [], new)
    if len(matching.same) < len(new) and any(match.added for match in matching.matches):
        return _with_source(_with_additions_adopted(matching), new)
    return matching


def _record_of(source: Paragraph) -> PassageRecord:
    syntax = "" if source.shape == "item" else source.shape
    key = _digest_unwrapped(f"{syntax} {source.text} {source.context}")
    markup, gap = _digest_unwrapped(source.raw), digest(source.gap)
    return PassageRecord(key, markup, "", PERSON, source.shape, digest(source.localised), gap, gap)


def _digest_unwrapped(text: str) -> str:
    return digest(re.sub(r"[ \t\n]+", " ", text).strip(" "))


def _differences(old: Sequence[str], new: Sequence[str]) -> list[tuple[str, int, int, int, int]]:
    """difflib's operations. The ends that agree are set aside first, since it is slow on repeats."""
    most = min(len(old), len(new))
    head = next((at for at in range(most) if old[at] != new[at]), most)
    tail = next((at for at in range(most - head) if old[-1 - at] != new[-1 - at]), most - head)
    stops = len(old) - tail, len(new) - tail
    middle = difflib.SequenceMatcher(None, old[head : stops[0]], new[head : stops[1]]).get_opcodes()
    return [
        ("equal", 0, head, 0, head),
        *((tag, a + head, b + head, c + head, d + head) for tag, a, b, c, d in middle),
        ("equal", stops[0], len(old), stops[1], len(new)),
    ]


def _with_target(records: Sequence[PassageRecord], targets: Sequence[Paragraph]) -> list[Match]:
    """Unchanged paragraphs are the anchors. Between two, edited ones must agree in number and shape."""
    old, now = [each.target for each in records[:-1]], [digest(each.raw) for each in targets[:-1]]
    steps = _differences(old, now)
    if len(old) == len(now):  # Among repeats, difflib may see a move where there is only an edit.
        in_place = sum(a == b for a, b in zip(old, now, strict=True))
        if in_place >= sum(b - a for tag, a, b, _, _ in steps if tag == "equal"):
            steps = [
                ("equal" if old[at] == now[at] else "edit", at, at + 1, at, at + 1) for at in range(len(old))
            ]
    matches = [Match(record) for record in records]
    matches[-1].paragraph = targets[-1]
    misshapen = []
    for tag, first, stop, start, end in steps:
        if tag == "insert":
            matches[first].added += targets[start:end]
        elif tag != "delete" and stop - first != end - start:
            raise Unmatched(targets[start].place)
        elif tag != "delete":
            for match, paragraph in zip(matches[first:stop], targets[start:end], strict=True):
                match.paragraph = paragraph
                if tag != "equal" and paragraph.shape != match.record.shape:
                    misshapen.append(paragraph)
    if len(misshapen) > 1:  # One may be a person's choice. More mean that the paragraphs have shifted.
        raise Unmatched(misshapen[0].place)
    return matches


def _with_source(matches: Sequence[Match], new: Sequence[PassageRecord]) -> Matching:
    same: dict[int, int] = {}
    steps = _differences([match.record.key for match in matches], [record.key for record in new])
    gone: dict[str, list[int]] = {}
    for tag, first, stop, start, end in reversed(steps):
        if tag == "equal":
            same.update(zip(range(start, end), range(first, stop), strict=True))
        else:
            for index in reversed(range(first, stop)):
                gone.setdefault(matches[index].record.key, []).append(index)
    for index, record in enumerate(new):
        if index not in same and gone.get(record.key):
            same[index] = gone[record.key].pop()
    successors = {old: index for index, old in same.items()}
    for _, first, stop, start, end in steps:
        left = [index for index in range(first, stop) if index not in successors]
        successors.update(
            zip(left, (index for index in range(start, end) if index not in same), strict=False)
        )
    return Matching(new, matches, same, successors)


def _with_additions_adopted(matching: Matching) -> list[Match]:
    """Paragraphs that are new in the source and in the target, at one place, are a person's translation."""
    same, before = matching.same, {}
    for last, index in itertools.pairwise([-1, *sorted(same)]):
        if same[index] == same.get(last, -1) + 1:
            before[same[index]] = matching.new[last + 1 : index]
    adopted: list[Match] = []
    for index, match in enumerate(matching.matches):
        records = before.get(index, [])
        is_new = match.record.seen_gap != digest(match.gap)  # Or else it is a note that stood there before.
        if is_new and [each.shape for each in records] == [each.shape for each in match.added]:
            adopted += [*map(Match, records, match.added), Match(match.record, match.paragraph)]
        else:
            adopted.append(match)
    return adopted
