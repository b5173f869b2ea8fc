"""Reads the alignment heads' attention: when each word is said, which speech got none, and where it loops."""

import itertools
import sys
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dragoman.speech.audio import RATE, Floats
from dragoman.speech.excerpts import Excerpt, Flags, runs
from dragoman.speech.voice import FRAME
from dragoman.speech.words import HeardWord

Places = NDArray[np.intp]

POSITION = 320
"""The samples that one of the encoder's positions stands for: 20 ms."""

# In positions.
_SMOOTHING = 5
_LEAD = 3  # Attention moves on to a word this long before it is heard.
_USUAL_REACH = 25  # How far a token may last beyond the place where it is attended to most.
_LETTER, _DIGIT = 5, 20  # Or as long as these take to say, if that is more.
_SKIPPED = 45  # Speech beyond that reach, between two tokens.
_SKIPPED_ALONE = 22  # With a pause on either side, or at the end.
_LEAST_STEP = 1.5  # For each token of a phrase that is really said again.

_ENOUGH_TOKENS = 8
_LEAST_LOOP = 4  # Tokens.
_MOST_REPEATS = 12
_HEAP = 6  # So many words cannot be said within one token's reach.


class Alignment:
    """Its columns are the positions with speech. Its rows are the tokens."""

    def __init__(self, attention: Floats, excerpt: Excerpt) -> None:
        """`attention` is [tokens, positions]."""
        self._excerpt = excerpt
        frames = (np.arange(len(excerpt) * FRAME // POSITION) * POSITION + POSITION // 2) // FRAME
        self._positions = np.flatnonzero(excerpt.speech[frames])
        self._frames = frames[self._positions]
        weights = attention[:, self._positions]
        if len(weights) >= _ENOUGH_TOKENS:  # Some positions draw attention whatever is being written.
            weights = np.maximum(weights - np.median(weights, axis=0), 0)
        sums = np.pad(weights, ((0, 0), (_SMOOTHING // 2 + 1, _SMOOTHING // 2))).cumsum(axis=1)
        weights = sums[:, _SMOOTHING:] - sums[:, :-_SMOOTHING]
        self._weights = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)

    def before_loop(self, ids: Sequence[int]) -> int:
        """How many tokens come before the first that repeats a phrase without moving on in the sound."""
        tokens, peaks, sound = np.array(ids), self._weights.argmax(axis=1), len(ids)
        for period in range(1, len(ids) // 2 + 1):
            size, repeats = max(period, _LEAST_LOOP), tokens[period:] == tokens[:-period]
            for first, last in runs(repeats) if repeats.sum() >= size else ():
                if last - first > _MOST_REPEATS * period:
                    sound = min(sound, first + period)
                for at in range(first, last - size + 1, period):
                    steps = peaks[at + period : at + period + size] - peaks[at : at + size]
                    if np.median(steps) < _LEAST_STEP * period:
                        sound = min(sound, at + period)
                        break
        return sound

    def place(self, words: Sequence[HeardWord]) -> tuple[list[HeardWord], Flags]:
        """The words, which are the first tokens, with their times. And the frames that they leave out."""
        bounds = np.cumsum([0, *(len(word.ids) for word in words)])
        if not words or bounds[-1] > len(self._positions):
            return [], np.ones(len(self._excerpt), bool)
        anchors = _anchors(self._weights[: bounds[-1]])
        firsts = anchors[bounds[:-1]]
        for heap in np.flatnonzero(firsts[_HEAP:] - firsts[:-_HEAP] < _USUAL_REACH)[:1]:
            return self.place(words[:heap])
        spoken = [
            slice(first, first + _spoken_tokens(word)) for first, word in zip(bounds, words, strict=False)
        ]
        reaches = np.concatenate([_reaches(word) for word in words])
        skipped = self._skipped(np.concatenate([anchors[tokens] for tokens in spoken]), reaches)
        columns = np.flatnonzero(~skipped[self._frames])
        if bounds[-1] > len(columns):
            return [], np.ones(len(self._excerpt), bool)
        scores, samples = self._weights[: bounds[-1], columns], self._samples(columns)
        sides = np.diff(samples, prepend=samples[0]) > _USUAL_REACH * POSITION
        sides = sides.cumsum()
        rows = np.concatenate([np.arange(tokens.start, tokens.stop) for tokens in spoken])
        own_sides = sides[np.searchsorted(columns, anchors[rows]).clip(max=len(columns) - 1)]
        scores[rows] -= own_sides[:, None] != sides  # No token crosses a long pause to make room for another.
        starts = _monotonic_starts(scores)[bounds]
        timed, limit = [], sys.maxsize
        shares = list(zip(words, spoken, itertools.pairwise(starts), strict=True))
        for word, tokens, (first, last) in reversed(shares):
            own = columns[first:last]
            weights = self._weights[tokens, own].sum(axis=0)
            start, end = self._times(own, weights, anchors[tokens], _reaches(word)[0])
            end = min(end, limit)
            start = limit = min(start, end - POSITION)
            timed.append(replace(word, start=round(start / RATE, 3), end=round(end / RATE, 3)))
        return timed[::-1], skipped

    def _times(self, columns: Places, weights: Floats, anchors: Places, reach: int) -> tuple[int, int]:
        """In samples. Where a word's columns reach across a pause, it is on the side that it attends to."""
        near = (columns >= anchors[0] - _USUAL_REACH) & (columns <= anchors[-1] + reach)
        if near.any():
            columns, weights = columns[near], weights[near]
        samples = self._samples(columns)
        cuts = [0, *(np.flatnonzero(np.diff(samples) > POSITION) + 1), len(columns)]
        first, last = max(itertools.pairwise(cuts), key=lambda part: weights[part[0] : part[1]].sum())
        start, end = (self._later(column) for column in (columns[first] - 1, columns[last - 1]))
        if not columns[first] or start < samples[first]:  # It follows a pause.
            start = samples[first]
        return int(start), end

    def _later(self, column: int) -> int:
        """The end of a column, put off by `_LEAD` as far as the speech goes on."""
        samples = self._samples(np.arange(max(column, 0), min(column + _LEAD + 1, len(self._positions))))
        unbroken = samples == samples[0] + POSITION * np.arange(len(samples))
        return int(samples[unbroken][-1]) + POSITION

    def _samples(self, columns: Places) -> Places:
        """In the recording."""
        frames = self._frames[columns]
        return self._positions[columns] * POSITION + (self._excerpt.numbers[frames] - frames) * FRAME

    def _skipped(self, anchors: Places, reaches: Places) -> Flags:
        excerpt, frames, end = self._excerpt, self._frames, len(self._frames) - 1
        skipped = np.zeros(len(excerpt), bool)
        pauses = [frame for frame, _ in excerpt.pauses()]
        sure = excerpt.sure[frames].cumsum()
        gaps = zip([0, *anchors], [*anchors, end], [0, *reaches], strict=True)
        for gap, (low, high, reach) in enumerate(gaps):
            if high - low < _SKIPPED_ALONE:
                continue
            is_first, is_last = gap == 0, gap == len(anchors)
            free = min(low + max(reach - _USUAL_REACH, 0), high)  # A long number may have pauses in it.
            inside = [frame for frame in pauses if frames[free] < frame <= frames[high]]
            if sure[high] - sure[low] - reach >= (_SKIPPED_ALONE if is_last else _SKIPPED):
                first = 0 if is_first else self._cut(free, low + reach, inside[:1])
                last = len(excerpt) if is_last else self._cut(high - _USUAL_REACH, high, inside[-1:])
                skipped[first:last] = True
            elif ends := [0] * is_first + inside + [len(excerpt)] * is_last:
                between = slice(ends[0], ends[-1])
                skipped[between] = excerpt.sure[between].sum() * FRAME >= _SKIPPED_ALONE * POSITION
        return skipped

    def _cut(self, low: int, high: int, pause: list[int]) -> int:
        """A frame between two columns at which one word may end and another begin."""
        first, last = self._frames[np.clip([low, high], 0, len(self._frames) - 1)].tolist()
        if pause and first <= pause[0] <= last:
            return pause[0]
        quarter = (last - first) // 4
        return self._excerpt.quietest(first + quarter, last - quarter + 1)


def _spoken_tokens(word: HeardWord) -> int:
    """All but closing punctuation, which attends to whatever comes next."""
    return len(word.ids) - (len(word.ids) > 1 and not word.text[-1].isalnum())


def _reaches(word: HeardWord) -> list[int]:
    tokens = _spoken_tokens(word)
    length = sum(_DIGIT if each.isdigit() else _LETTER * each.isalpha() for each in word.text)
    return [max(length // tokens, _USUAL_REACH)] * tokens


def _anchors(weights: Floats) -> Places:
    """A column for each token, never going back, with the most attention in all."""
    totals = weights.copy()
    for earlier, row in itertools.pairwise(totals):
        row += np.maximum.accumulate(earlier)
    anchors = [weights.shape[1] - 1]
    for row in totals[::-1]:
        anchors.append(int(row[: anchors[-1] + 1].argmax()))
    return np.array(anchors[:0:-1])


def _monotonic_starts(weights: Floats) -> Places:
    """Dynamic time warping: the tokens share out the columns in order, at least one each. And their end."""
    sums = weights.cumsum(axis=1)
    entries = np.full_like(sums, -np.inf)
    best = sums[0]
    for entry, row in zip(entries[1:], sums[1:], strict=True):
        entry[1:] = best[:-1] - row[:-1]
        best = row + np.maximum.accumulate(entry)
    starts = [weights.shape[1]]
    for entry in entries[:0:-1]:
        starts.append(int(entry[: starts[-1]].argmax()))
    return np.array([0, *starts[::-1]])
