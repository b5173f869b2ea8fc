"""Carries a segment's marks over to its translation."""

import bisect
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from dragoman.pipeline.alignment.links import WordAlignment
from dragoman.text.offsets import Edit, OffsetMap
from dragoman.text.segment import Mark, Segment
from dragoman.text.spans import ATOM, NUMBER_ATOM, NUMBER_ATOMS, holds_number
from dragoman.text.words import Range

Placed = tuple[int, Mark]
"""A mark at an offset. An atom takes up the character there; the others take up none."""

_BELONGS = 0.45
"""The share of a target word's attention that must fall inside a pair for the word to be drawn in."""
_WEIGHT_OF_ATOM = 20.0
_COMPOUND = re.compile(r"(?:[-'’]\w+)+")


def flatten(segment: Segment) -> tuple[str, list[Placed]]:
    """The segment's text, with `ATOM` for each atom, and its marks in order."""
    parts, marks, length, opened = [], [], 0, []
    for part in segment:
        if isinstance(part, Mark):
            marks.append((length, part))
            if part.kind == "open":
                opened.append(part.key)
            elif part.kind == "close" and (not opened or opened.pop() != part.key):
                raise ValueError(f"The pair {part.key} is not properly nested.")
            part = ATOM if part.kind == "atom" else ""
        parts.append(part)
        length += len(part)
    if opened:
        raise ValueError(f"The pair {opened[-1]} is never closed.")
    text = "".join(parts)
    counts = [
        Edit(at, at + 1, NUMBER_ATOM if mark.count is None else NUMBER_ATOMS[mark.count])
        for at, mark in marks
        if mark.count is not None
        or (mark.spelling and (mark.spelling[0].isdigit() or holds_number(mark.spelling, text, (at, at + 1))))
    ]
    return OffsetMap(text, counts).text if counts else text, marks


def unflatten(text: str, marks: Sequence[Placed]) -> Segment:
    parts: list[str | Mark] = []
    done = 0
    for offset, mark in marks:
        parts += [text[done:offset], mark]
        done = max(done, offset + (mark.kind == "atom"))
    return tuple(part for part in (*parts, text[done:]) if part != "")


class MarkQueue:
    """A segment's marks, handed out in order."""

    def __init__(self, placed: list[Placed]) -> None:
        self._placed = placed
        self._taken = 0

    def take_before(self, offset: int) -> list[Placed]:
        return self._take(bisect.bisect_left(self._placed, offset, self._taken, key=lambda each: each[0]))

    def take_within(self, start: int, end: int) -> list[Placed]:
        """Those of a sentence, at offsets from its start. At its end, only the marks that close something."""
        stop = bisect.bisect_left(self._placed, end, self._taken, key=lambda each: each[0])
        for index in range(stop, len(self._placed)):
            offset, mark = self._placed[index]
            if offset > end or mark.kind == "atom":
                break
            stop = index + 1 if mark.kind == "close" else stop
        return [(offset - start, mark) for offset, mark in self._take(stop)]

    def _take(self, stop: int) -> list[Placed]:
        first, self._taken = self._taken, stop
        return self._placed[first:stop]


def needs_alignment(marks: Sequence[Placed], length: int) -> bool:
    """Whether any of a sentence's marks has a place that only the model's attention can tell."""
    return any(0 < offset < length and mark.kind != "atom" for offset, mark in marks)


def project(
    marks: Sequence[Placed],
    sentence: str,
    translation: str,
    copied: Sequence[tuple[Range, Range]],
    alignment: WordAlignment | None,
) -> list[Placed]:
    """A sentence's marks at their places in its translation, in order. `copied` are its protected spans."""
    if translation == sentence:
        return list(marks)
    atoms = {offset: _copied_to(offset, copied) for offset, mark in marks if mark.kind == "atom"}
    projector = None
    if alignment and needs_alignment(marks, len(sentence)):
        projector = _TagProjector(alignment, sentence, translation, atoms)
    pairs = [placed for placed in marks if placed[1].kind in ("open", "close")]
    points = [placed for placed in marks if placed[1].kind == "point"]
    if projector:
        pairs = projector.pairs(pairs) if pairs else []
        points = projector.points(points) if points else []
    else:
        end = len(translation)
        pairs, points = ([(end if at else 0, mark) for at, mark in each] for each in (pairs, points))
    if not (points or atoms):
        return pairs
    moved = sorted(((atoms[at], mark) for at, mark in marks if mark.kind == "atom"), key=lambda each: each[0])
    return list(_interleave(pairs, points, moved, {mark: rank for rank, (_, mark) in enumerate(marks)}))


def _copied_to(offset: int, copied: Sequence[tuple[Range, Range]]) -> int:
    source, target = copied[bisect.bisect_right(copied, offset, key=lambda pair: pair[0][0]) - 1]
    return target[0] + offset - source[0]


def _interleave(
    pairs: list[Placed], points: list[Placed], atoms: list[Placed], ranks: dict[Mark, int]
) -> Iterator[Placed]:
    """Merge by offset, and at one offset by the source's order. Each list keeps its own order."""
    queues = [queue[::-1] for queue in (pairs, points, atoms) if queue]
    while queues:
        first = min(
            queues, key=lambda queue: (queue[-1][0], queue[-1][1].kind == "atom", ranks[queue[-1][1]])
        )
        yield first.pop()
        queues = [queue for queue in queues if queue]


@dataclass
class _Node:
    """A pair, or a region of the sentence between the ends of pairs that reach into other sentences."""

    opening: Placed | None
    closing: Placed | None = None
    children: list["_Node"] = field(default_factory=list)
    first: int = 0
    stop: int = 0
    """It takes the target words `first` to `stop - 1`."""


class _TagProjector:
    def __init__(
        self, alignment: WordAlignment, sentence: str, translation: str, atoms: dict[int, int]
    ) -> None:
        self._alignment = alignment
        self._sentence, self._translation = sentence, translation
        self._solid = [translation[start].isalnum() for start, _ in alignment.target]
        self._count = len(alignment.target)
        self._words = alignment.source
        places = set(atoms.values())
        self._atoms = [word for word, (start, _) in enumerate(alignment.target) if start in places]

    def points(self, points: Sequence[Placed]) -> list[Placed]:
        """One that clings to a word, as a note's mark does, follows that word, if their order allows."""
        clings = [self._sentence[offset - 1 : offset].isalnum() for offset, _ in points]
        loose = self._between_words([each for each, held in zip(points, clings, strict=True) if not held])[
            ::-1
        ]
        placed: list[Placed] = []
        for (offset, mark), held in zip(points, clings, strict=True):
            if held:
                lowest = placed[-1][0] if placed else 0
                highest = loose[-1][0] if loose else len(self._translation)
                placed.append((min(max(self._after_word(offset), lowest), highest), mark))
            else:
                placed.append(loose.pop())
        return placed

    def _after_word(self, offset: int) -> int:
        """Where the translation of the word before `offset` ends. A sentence's last word stands for all."""
        solid = np.flatnonzero(self._solid)
        if offset >= len(self._sentence) or not len(solid):
            return len(self._translation)
        word = solid[-1]
        if any(map(str.isalnum, self._sentence[offset:])):
            word = solid[self._alignment.shares[solid, self._words_before(offset) - 1].argmax()]
        end = self._alignment.target[word][1]
        compound = _COMPOUND.match(self._translation, end)
        return compound.end() if compound else end

    def _between_words(self, points: Sequence[Placed]) -> list[Placed]:
        """Each after a space. Points with words between them keep one between them, while words last."""
        inner = sorted({self._words_before(offset) for offset, _ in points} - {0, len(self._words)})
        gaps = np.flatnonzero(self._alignment.gaps(self._translation)[1:-1]) + 1
        cuts = {0: 0, len(self._words): self._count}
        lowest = 0
        for number, words in enumerate(inner):
            highest = max(len(gaps) - (len(inner) - number), lowest)
            choices = gaps[lowest : highest + 1]
            scores = self._alignment.cut_scores(self._words[words][0])[choices]
            lowest += int(scores.argmax()) + 1 if len(choices) else 0
            cuts[words] = int(gaps[lowest - 1]) if len(choices) else self._count
        return [(self._start(cuts[self._words_before(offset)]), mark) for offset, mark in points]

    def pairs(self, marks: Sequence[Placed]) -> list[Placed]:
        regions, strays = _regions(marks)
        cuts = [0]
        for offset, _ in strays:
            cuts.append(self._cut(offset, cuts[-1], self._count))
        placed: list[Placed] = []
        for region, stray, (first, stop) in zip(
            regions, [*strays, None], itertools.pairwise([*cuts, self._count]), strict=True
        ):
            region.first, region.stop = first, stop
            self._arrange(region)
            placed += self._emit(region)
            if stray:
                placed.append((self._end(stop) if stray[1].kind == "close" else self._start(stop), stray[1]))
        # An empty pair lies before a space or after it, as its neighbours require.
        offsets = itertools.accumulate((offset for offset, _ in placed), max)
        return [(offset, mark) for offset, (_, mark) in zip(offsets, placed, strict=True)]

    def _arrange(self, region: _Node) -> None:
        """Give each pair a run of its parent's words. The pair with the best claim chooses first."""
        parents = [region]
        while parents:
            parent = parents.pop()
            free = list(range(parent.first, parent.stop))
            claims = [(self._gains(child), child) for child in parent.children]
            claims.sort(key=lambda claim: max(claim[0], default=-np.inf), reverse=True)
            for gains, child in claims:
                if gains and free:
                    child.first, child.stop = self._choose(child, gains, free)
                    free = [word for word in free if not child.first <= word < child.stop]
                else:
                    child.first = child.stop = self._cut(
                        _ends(child)[0], parent.first, parent.stop, parent.children
                    )
            parent.children.sort(key=lambda child: (child.first, child.stop))
            parents += [child for child in parent.children if child.children]

    def _gains(self, pair: _Node) -> list[float]:
        """What each target word adds to a pair. Empty for a pair with no words."""
        start, end = _ends(pair)
        inside = [
            (min(stop, end) - max(first, start)) / (stop - first) if first < end and start < stop else 0.0
            for first, stop in self._words
        ]
        if not any(inside):
            return []
        gains = (self._alignment.shares @ np.array(inside) - _BELONGS).tolist()
        for word in self._atoms:
            gains[word] *= _WEIGHT_OF_ATOM
        return gains

    def _choose(self, pair: _Node, gains: list[float], free: list[int]) -> tuple[int, int]:
        first, stop = _best_run(gains, free)
        # A link on a bare hyphen is as good as lost.
        if not any(self._solid[first:stop]) and any(map(str.isalnum, self._sentence[slice(*_ends(pair))])):
            return _best_run(gains, [word for word in free if self._solid[word]] or free)
        return first, stop

    def _cut(self, offset: int, lowest: int, highest: int, avoid: Sequence[_Node] = ()) -> int:
        if offset <= 0 or offset >= len(self._sentence):
            return lowest if offset <= 0 else highest
        scores = self._alignment.cut_scores(offset)
        for node in avoid:
            scores[node.first + 1 : max(node.stop, node.first + 1)] = -np.inf
        return lowest + int(scores[lowest : highest + 1].argmax())

    def _emit(self, region: _Node) -> Iterator[Placed]:
        waiting: list[_Node | Placed] = list(reversed(region.children))
        limits = [len(self._translation)]
        while waiting:
            item = waiting.pop()
            if not isinstance(item, _Node):
                limits.pop()
                yield item
            elif item.opening and item.closing:
                start = min(self._start(item.first), limits[-1])
                limits.append(self._end(item.stop) if item.stop > item.first else start)
                yield start, item.opening[1]
                waiting += [(limits[-1], item.closing[1]), *reversed(item.children)]

    def _words_before(self, offset: int) -> int:
        return bisect.bisect_left(self._words, offset, key=lambda word: word[0])

    def _start(self, word: int) -> int:
        return self._alignment.target[word][0] if word < self._count else len(self._translation)

    def _end(self, stop: int) -> int:
        return self._alignment.target[stop - 1][1] if stop else 0


def _ends(pair: _Node) -> tuple[int, int]:
    assert pair.opening and pair.closing
    return pair.opening[0], pair.closing[0]


def _regions(marks: Sequence[Placed]) -> tuple[list[_Node], list[Placed]]:
    """The pairs as trees, in regions between the marks whose other end is in another sentence."""
    ends = {mark.key for _, mark in marks if mark.kind == "close"}
    regions, strays = [_Node(None)], []
    path = [regions[0]]
    for placed in marks:
        if placed[1].kind == "open" and placed[1].key in ends:
            path.append(_Node(placed))
            path[-2].children.append(path[-1])
        elif placed[1].kind == "close" and len(path) > 1:
            path.pop().closing = placed
        else:
            strays.append(placed)
            regions.append(_Node(None))
            path = [regions[-1]]
    return regions, strays


def _best_run(gains: list[float], free: list[int]) -> tuple[int, int]:
    """The run of one or more free words with the greatest sum (Kadane's algorithm)."""
    best, found = -np.inf, (0, 0)
    total, first, stop = 0.0, 0, 0
    for word in free:
        if total <= 0 or word > stop:
            total, first = 0.0, word
        total, stop = total + gains[word], word + 1
        if total > best:
            best, found = total, (first, stop)
    return found
