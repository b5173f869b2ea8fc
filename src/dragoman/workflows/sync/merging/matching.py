"""Pairs the paragraphs that the lock file records with those of the target, and those of the source."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from dragoman.documents.paragraphs import Paragraph
from dragoman.errors import DragomanError
from dragoman.workflows.sync.records import PERSON, SOURCE, Identity, PassageRecord, digest
from dragoman.workflows.sync.sequences import common_pairs, differences, longest_in_order, unique_pairs


class Unmatched(DragomanError):
    """Pairing the target's paragraphs with the source's would take a guess. The message is the place."""


@dataclass(eq=False)
class Match:
    """A recorded paragraph, and what the target now has for it."""

    record: PassageRecord
    paragraph: Paragraph | None = None
    """None if a person has deleted it. If they have moved it, its gap is that of the place where it was."""
    added: list[Paragraph] = field(default_factory=list)
    """What a person has put before it."""
    position: int = 0
    """Among the target's paragraphs."""
    is_shifted: bool = False
    """A person has changed the order here."""
    is_misplaced: bool = False
    """And another kind of paragraph now stands where it was."""

    @property
    def gap(self) -> str:
        own = self.paragraph.gap if self.paragraph else ""
        return "".join(each.gap + each.raw for each in self.added) + own

    @property
    def is_edited(self) -> bool:
        return self.paragraph is not None and digest(self.paragraph.raw) != self.record.target

    @property
    def has_new_additions(self) -> bool:
        return bool(self.added) and self.record.seen_gap != digest(self.gap)


@dataclass(frozen=True)
class Matching:
    new: Sequence[PassageRecord]
    """The source's paragraphs as they are now."""
    matches: Sequence[Match]
    same: Mapping[int, int]
    """From each unchanged one of `new`, moved or not, to its match."""
    successors: Mapping[int, int]
    """From a match to the one of `new` that has its text, or else its place."""
    guessed: Collection[int]
    """The matches whose source is gone, where it cannot be told what has taken its place."""


def source_record(source: Paragraph) -> PassageRecord:
    syntax = "" if source.shape == "item" else source.shape
    return PassageRecord(
        _digest_unwrapped(f"{syntax} {source.text} {source.context}"),
        _digest_unwrapped(source.raw),
        form=_digest_unwrapped(source.context),
        shape=source.shape,
        localised=digest(source.localised),
        source_gap=digest(source.gap),
        target_gap=digest(source.gap),
    )


def _digest_unwrapped(text: str) -> str:
    return digest(re.sub(r"[ \t\n]+", " ", text).strip(" "))


def with_current_keys(
    records: Sequence[PassageRecord], new: Sequence[PassageRecord], targets: Sequence[Paragraph]
) -> list[PassageRecord]:
    """A key is made of the words that a reader finds, and a later one may find others in the same source.

    A person's translation still fits that source. The machine's is better made again.
    """
    keys = {(each.source, each.shape, each.form): each.key for each in new}
    known, held = {each.key for each in new}, {digest(each.raw) for each in targets}
    return [
        each._replace(key=keys.get((each.source, each.shape, each.form), each.key))
        if each.key not in known and (each.origin == PERSON or each.target not in held)
        else each
        for each in records
    ]


def without_rivals(
    records: Sequence[PassageRecord],
    new: Sequence[PassageRecord],
    targets: Sequence[Paragraph],
    contested: Collection[Identity],
) -> tuple[list[PassageRecord], list[PassageRecord]]:
    """After a merge, the records of both branches may be there. These are the true ones, and the others."""
    held = Counter(digest(each.raw) for each in targets)
    spare = Counter(each.key for each in records)
    spare.subtract(each.key for each in new)
    present = {each.key for each in records if each.target in held}
    true: list[PassageRecord] = []
    others: list[PassageRecord] = []
    for each in records:
        is_second = spare[each.key] > 0 and each.key in present and not each.accepted
        is_rival = held[each.target] < 1 and (each.identity in contested or is_second)
        (others if is_rival else true).append(each)
        held[each.target] -= 1
        spare[each.key] -= is_rival
    return sorted(true, key=lambda each: each.key == new[-1].key), others  # The file's end comes last.


def match_paragraphs(
    new: Sequence[PassageRecord],
    records: Sequence[PassageRecord],
    targets: Sequence[Paragraph],
    known: Collection[tuple[str, str]] | None,
    wordless: Collection[str],
) -> Matching:
    """`known` are digests of sources with their translations. With None, a person vouches for every place.

    `wordless` are the keys of the source's paragraphs that have nothing to translate.
    """
    matching = _with_source(match_target(records, targets, new, wordless), new)
    if len(matching.same) < len(new) and any(match.added for match in matching.matches):
        return _with_source(list(_with_additions_adopted(matching, known)), new)
    return matching


def match_target(
    records: Sequence[PassageRecord],
    targets: Sequence[Paragraph],
    new: Sequence[PassageRecord],
    wordless: Collection[str] = (),
) -> list[Match]:
    matches = [Match(record) for record in records]
    if not targets or not records:
        return matches
    as_last_seen = [
        match for _, match in sorted(enumerate(matches), key=lambda each: each[0] + each[1].record.offset)
    ]
    places = _places([match.record for match in as_last_seen[:-1]], targets[:-1], wordless)
    places[len(matches) - 1] = len(targets) - 1
    for index, position in places.items():
        as_last_seen[index].paragraph, as_last_seen[index].position = targets[position], position
    present = [match for match in matches if match.paragraph]
    in_target_order = sorted(present, key=lambda match: match.position)
    if present != in_target_order and _follow_source(present, in_target_order, new):
        rearranged = iter(in_target_order)
        matches = [next(rearranged) if match.paragraph else match for match in matches]
        present = in_target_order
    done = 0
    for match, position in zip(present, sorted(places.values()), strict=True):
        match.added, done = list(targets[done:position]), position + 1
        if match.paragraph and match.position != position:
            match.is_shifted, match.is_misplaced = True, match.paragraph.shape != targets[position].shape
            match.paragraph = replace(match.paragraph, gap=targets[position].gap)
    return matches


def _follow_source(recorded: Sequence[Match], found: Sequence[Match], new: Sequence[PassageRecord]) -> bool:
    """Whether the paragraphs that a person has moved were moved so in the source too."""
    moved = [match.record.key for match, other in zip(found, recorded, strict=True) if match is not other]
    before = [match.record.key for match, other in zip(recorded, found, strict=True) if match is not other]
    keys = [each.key for each in new]
    now, then = ([place for _, place in unique_pairs(order, keys)] for order in (moved, before))
    return now != then and now == sorted(now)


def _places(
    records: Sequence[PassageRecord], targets: Sequence[Paragraph], wordless: Collection[str]
) -> dict[int, int]:
    """Unchanged paragraphs are the anchors. Between two, edited ones must agree in number and shape."""
    old, now = [each.target for each in records], [digest(each.raw) for each in targets]
    unique = unique_pairs(old, now)
    places = dict(set(unique) - set(longest_in_order(unique)))
    taken = set(places.values())
    left = [at for at in range(len(old)) if at not in places]
    right = [at for at in range(len(now)) if at not in taken]
    pairs = common_pairs([old[at] for at in left], [now[at] for at in right])
    if len(left) == len(right):  # Among repeats, a diff may see a move where there is only an edit.
        in_place = [(at, at) for at in range(len(left)) if old[left[at]] == now[right[at]]]
        pairs = in_place if len(in_place) >= len(pairs) else pairs
    misshapen = []
    for gone, come in differences(pairs, len(left), len(right)):
        own, found = [records[left[i]] for i in gone], [right[j] for j in come]
        if own and len(found) > len(own):
            found = _without_remarks(own, found, targets, wordless)
        if own and come and len(own) != len(found):
            raise Unmatched(_parting(own, [targets[at] for at in found or [right[come[0]]]]))
        for i, at in zip(gone, found, strict=False):
            places[left[i]] = at
            if targets[at].shape != records[left[i]].shape:
                misshapen.append(targets[at])
    if len(misshapen) > 1:  # One may be a person's choice. More mean that the paragraphs have shifted.
        raise Unmatched(misshapen[0].place)
    return places | {left[i]: right[j] for i, j in pairs}


def _without_remarks(
    records: Sequence[PassageRecord],
    positions: Sequence[int],
    targets: Sequence[Paragraph],
    wordless: Collection[str],
) -> list[int]:
    """What has no words, such as a comment, is no translation of a paragraph that has some."""
    kept: list[int] = []
    for at in positions:
        record = records[len(kept)] if len(kept) < len(records) else None
        if targets[at].passages or (record and (record.key in wordless or record.origin == SOURCE)):
            kept.append(at)
    return kept


def _parting(records: Sequence[PassageRecord], targets: Sequence[Paragraph]) -> str:
    """Where the kinds of paragraphs first differ. Any in a row of one kind may be the odd one."""
    pairs = enumerate(zip(records, targets, strict=False))
    end = min(len(records), len(targets) - 1)
    first = last = next((at for at, (record, target) in pairs if record.shape != target.shape), end)
    odd = records[min(last, len(records) - 1)] if len(records) > len(targets) else targets[last]
    while first and targets[first - 1].shape == odd.shape:
        first -= 1
    places = [each.place for each in targets[first : last + 1] if each.passages] or [targets[last].place]
    return " to ".join(dict.fromkeys([places[0], places[-1]]))


def _with_source(matches: Sequence[Match], new: Sequence[PassageRecord]) -> Matching:
    pairs = common_pairs([match.record.key for match in matches], [record.key for record in new])
    same = {index: old for old, index in pairs}
    changes = list(differences(pairs, len(matches), len(new)))
    gone: dict[str, list[int]] = {}
    for old in reversed([old for each in changes for old in each.old]):
        gone.setdefault(matches[old].record.key, []).append(old)
    for index in (index for each in changes for index in each.new):
        if gone.get(new[index].key):
            same[index] = gone[new[index].key].pop()
    successors, guessed = {old: index for index, old in same.items()}, set()
    for each in changes:
        left = [old for old in each.old if old not in successors]
        right = [index for index in each.new if index not in same]
        successors.update(zip(left, right, strict=False))
        if right and [matches[old].record.shape for old in left] != [new[index].shape for index in right]:
            guessed.update(left)
    return Matching(new, matches, same, successors, guessed)


def _with_additions_adopted(matching: Matching, known: Collection[tuple[str, str]] | None) -> Iterator[Match]:
    """A new paragraph of the target, where the source has a new one, may translate that or be a note."""
    same, before = matching.same, {}
    for last, index in itertools.pairwise([-1, *sorted(same)]):
        if same[index] == same.get(last, -1) + 1:
            before[same[index]] = matching.new[last + 1 : index]
    for old, match in enumerate(matching.matches):
        records = before.get(old, [])
        if not (records and match.has_new_additions):
            yield match
            continue
        pairs = list(zip(records, match.added, strict=False))
        is_sure = known is None or all((own.source, digest(each.raw)) in known for own, each in pairs)
        if not is_sure or len(records) != len(match.added):
            raise Unmatched(f"{match.added[0].place}, which may translate a new paragraph or be a note")
        yield from (Match(own, each, position=match.position) for own, each in pairs)
        yield replace(match, added=[])
