"""Reads the alignment heads' attention: when each word is said, which speech got none, and where it loops."""

import itertools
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
_LONGEST_TOKEN = 25  # On either side of where it is attended to most.
_SKIPPED = 70  # So much speech between two tokens is more than they can account for.
_SKIPPED_ALONE = 22  # The same, for speech with a pause on either side.
_LEAST_STEP = 1.5  # For each token of a phrase that is really said again.

_LEAST_LOOP = 4  # Tokens.
_MOST_REPEATS = 12


class Alignment:
    """Its columns are the positions with speech. In pauses, attention rests whatever is being written."""

    def __init__(self, attention: Floats, excerpt: Excerpt) -> None:
        """`attention` is [heads, tokens, positions]."""
        self._excerpt = excerpt
        frames = (np.arange(len(excerpt) * FRAME // POSITION) * POSITION + POSITION // 2) // FRAME
        self._positions = np.flatnonzero(excerpt.speech[frames])
        self._frames = frames[self._positions]
        weights = attention.mean(axis=0)[:, self._positions]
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
        weights = self._weights[: bounds[-1]]
        if not words or len(weights) > weights.shape[1]:
            return [], np.ones(len(self._excerpt), bool)
        anchors = _anchors(weights)
        skipped = self._skipped(anchors[self._spoken(words)])
        columns = np.flatnonzero(~skipped[self._frames])
        if len(weights) > len(columns):
            return [], np.ones(len(self._excerpt), bool)
        starts = _monotonic_starts(weights[:, columns])
        timed: list[HeardWord] = []
        for word, (first, last) in zip(words, itertools.pairwise(bounds), strict=True):
            own = columns[starts[first] : starts[last]]
            spoken = slice(first, first + len(self._spoken([word])))
            start, end = self._times(own, weights[spoken][:, own].sum(axis=0), anchors[spoken])
            timed.append(replace(word, start=start, end=end))
        ends = [min(word.end, later.start) for word, later in itertools.pairwise(timed)]
        return [*(replace(word, end=end) for word, end in zip(timed, ends, strict=False)), timed[-1]], skipped

    @staticmethod
    def _spoken(words: Sequence[HeardWord]) -> list[int]:
        """The tokens, but for closing punctuation, which attends to whatever comes next."""
        spoken, first = [], 0
        for word in words:
            is_closed = len(word.ids) > 1 and not word.text[-1].isalnum()
            spoken += range(first, first + len(word.ids) - is_closed)
            first += len(word.ids)
        return spoken

    def _times(self, columns: Places, weights: Floats, anchors: Places) -> tuple[float, float]:
        """Where a word's columns reach across a pause, it is on the side that it attends to."""
        near = (columns >= anchors[0] - _LONGEST_TOKEN) & (columns <= anchors[-1] + _LONGEST_TOKEN)
        if near.any():
            columns, weights = columns[near], weights[near]
        samples = self._samples(columns)
        cuts = [0, *(np.flatnonzero(np.diff(samples) > POSITION) + 1), len(columns)]
        first, last = max(itertools.pairwise(cuts), key=lambda part: weights[part[0] : part[1]].sum())
        start, end = (self._later(column) for column in (columns[first] - 1, columns[last - 1]))
        if not columns[first] or start < samples[first]:  # It follows a pause.
            start = samples[first]
        return round(float(min(start, end - POSITION)) / RATE, 3), round(float(end) / RATE, 3)

    def _later(self, column: int) -> int:
        """The end of a column, put off by `_LEAD` as far as the speech goes on."""
        samples = self._samples(np.arange(max(column, 0), min(column + _LEAD + 1, len(self._positions))))
        unbroken = samples == samples[0] + POSITION * np.arange(len(samples))
        return int(samples[unbroken][-1]) + POSITION

    def _samples(self, columns: Places) -> Places:
        """In the recording."""
        frames = self._frames[columns]
        return self._positions[columns] * POSITION + (self._excerpt.numbers[frames] - frames) * FRAME

    def _skipped(self, anchors: Places) -> Flags:
        excerpt, frames = self._excerpt, self._frames
        skipped = np.zeros(len(excerpt), bool)
        pauses = [frame for frame, _ in excerpt.pauses()]
        sure = np.concatenate([[0], excerpt.sure[frames].cumsum()])
        for before, after in itertools.pairwise(
            [-_LONGEST_TOKEN, *anchors.tolist(), len(frames) + _LONGEST_TOKEN]
        ):
            if after - before <= _SKIPPED_ALONE:
                continue
            low, high = max(before, 0), min(after, len(frames) - 1)
            inside = [frame for frame in pauses if frames[low] < frame <= frames[high]]
            cuts = [0] * (before < 0) + inside + [len(excerpt)] * (after >= len(frames))
            if sure[high] - sure[low] + (low - before) + (after - high) >= _SKIPPED:
                first = 0 if before < 0 else self._cut(low, low + _LONGEST_TOKEN, inside[:1])
                last = (
                    len(excerpt)
                    if after >= len(frames)
                    else self._cut(high - _LONGEST_TOKEN, high, inside[-1:])
                )
                skipped[first:last] = True
            elif cuts and excerpt.sure[cuts[0] : cuts[-1]].sum() * FRAME >= _SKIPPED_ALONE * POSITION:
                skipped[cuts[0] : cuts[-1]] = True
        return skipped

    def _cut(self, low: int, high: int, pause: list[int]) -> int:
        """A frame between two columns at which one word may end and another begin."""
        first, last = self._frames[np.clip([low, high], 0, len(self._frames) - 1)].tolist()
        if pause and first <= pause[0] <= last:
            return pause[0]
        quarter = (last - first) // 4
        return self._excerpt.quietest(first + quarter, last - quarter + 1)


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
