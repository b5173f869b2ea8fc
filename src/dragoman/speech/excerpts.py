"""Takes the speech out of a recording and packs it into the model's windows, cut at pauses."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dragoman.speech.audio import RATE, Floats, Sound
from dragoman.speech.spectrogram import WINDOW
from dragoman.speech.voice import FRAME, VoiceDetector

Flags = NDArray[np.bool_]

FRAME_SECONDS = FRAME / RATE
WINDOW_FRAMES = WINDOW // FRAME

CLEAR, _SURE, _LIKELY = 0.85, 0.5, 0.3
"""Probabilities of speech. Music may reach the last two, but seldom stays at the first."""

# In frames.
_SURE_FOR = 3  # A shorter sound is a click.
_DIP = 1  # Half of the longest dip that is no pause.
_NEAR = 48  # What is only likely counts as speech this near to what is sure.
_BEFORE, _AFTER = 9, 10  # Kept around speech, so that a pause of up to 0.6 s stays whole.
_REACH = _SURE_FOR + _NEAR + _AFTER  # Nothing further away decides whether a frame is kept.
_LEVEL_REACH = 16
_SHORTEST_HALVED = 96
_PHRASE = 50

_QUIET, _MOST_GAIN = 0.2, 1000
_CLEAR_PAUSE = 0.8  # Seconds. A longer pause is no better a place to cut.
_COST_OF_ROOM = 0.04  # Seconds of pause that it is worth giving up to fill one more second of a window.


@dataclass(frozen=True)
class Excerpt:
    """Some of a recording's frames, in order, played one after the other."""

    numbers: NDArray[np.int64]
    """Each frame's place in the recording."""
    samples: Floats
    """[frames, FRAME]"""
    voice: Floats
    """The probability of speech."""

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, frames: slice | Flags) -> "Excerpt":
        return Excerpt(self.numbers[frames], self.samples[frames], self.voice[frames])

    def __add__(self, later: "Excerpt") -> "Excerpt":
        return Excerpt(
            np.concatenate([self.numbers, later.numbers]),
            np.concatenate([self.samples, later.samples]),
            np.concatenate([self.voice, later.voice]),
        )

    @property
    def voiced(self) -> Flags:
        return self.voice >= _LIKELY

    @property
    def sure(self) -> Flags:
        return self.voice >= _SURE

    @property
    def speech(self) -> Flags:
        """The voiced frames, and the dips between them that are too short to be pauses."""
        return self.voiced | ~widened(~widened(self.voiced, _DIP, _DIP), _DIP, _DIP)

    @property
    def is_clear(self) -> bool:
        return bool(self.voiced.any() and np.median(self.voice[self.voiced]) >= CLEAR)

    def by_clarity(self) -> tuple["Excerpt", "Excerpt"]:
        """Its unbroken stretches that are clearly speech, and the others. If none is, all come first."""
        cuts = [0, *(np.flatnonzero(np.diff(self.numbers) > 1) + 1), len(self)]
        clear = np.repeat([self[a:b].is_clear for a, b in itertools.pairwise(cuts)], np.diff(cuts))
        return (self[clear], self[~clear]) if clear.any() and not clear.all() else (self, NOTHING)

    def pauses(self) -> list[tuple[int, float]]:
        """For each pause: a frame in it before which to cut, and its seconds in the recording."""
        pauses = []
        for (_, first), (last, _) in itertools.pairwise(runs(self.voiced)):
            jumps = np.flatnonzero(np.diff(self.numbers[first - 1 : last + 1]) > 1)
            middle = first + int(jumps[0]) if len(jumps) else (first + last) // 2
            pauses.append((middle, int(self.numbers[last] - self.numbers[first - 1] - 1) * FRAME_SECONDS))
        return pauses

    def to_pauses(self, frames: Flags) -> Flags:
        """Each run of them is extended to a pause that is near, so as to hold a whole phrase."""
        cuts, extended = [0, *(frame for frame, _ in self.pauses()), len(self)], frames.copy()
        for first, last in runs(frames):
            start = max((cut for cut in cuts if first - _PHRASE <= cut <= first), default=first)
            end = min((cut for cut in cuts if last <= cut <= last + _PHRASE), default=last)
            extended[start:end] = True
        return extended

    def halves(self) -> list["Excerpt"]:
        """Cut at the longest pause near the middle. None if it is too short to gain by that."""
        if self.voiced.sum() < _SHORTEST_HALVED:
            return []
        low, high = len(self) // 4, len(self) * 3 // 4
        pauses = {frame: seconds for frame, seconds in self.pauses() if low <= frame <= high}
        cut = max(pauses, key=pauses.__getitem__, default=0) or self.quietest(low, high)
        return [self[:cut], self[cut:]]

    def quietest(self, first: int, last: int) -> int:
        """The frame at which a cut through speech does least harm."""
        power = np.square(self.samples[first:last]).sum(axis=1)
        around = np.convolve(np.pad(power, 1, "edge"), np.ones(3), "valid")
        return first + int(np.argmin(around))


NOTHING = Excerpt(np.zeros(0, np.int64), np.zeros((0, FRAME), np.float32), np.zeros(0, np.float32))


def runs(flags: Flags) -> list[tuple[int, int]]:
    """The start and end of each run of true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def widened(flags: Flags, before: int, after: int) -> Flags:
    return np.convolve(flags, np.ones(before + after + 1))[before : before + len(flags)] > 0


def pack(speech: Iterable[Excerpt]) -> Iterator[Excerpt]:
    """Excerpts that each fit a window."""
    waiting = NOTHING
    for excerpt in speech:
        waiting += excerpt
        while len(waiting) > WINDOW_FRAMES + _AFTER + _BEFORE:
            cut = _best_cut(waiting)
            yield waiting[:cut]
            waiting = waiting[cut:]
    if len(waiting) > WINDOW_FRAMES:
        cut = _best_cut(waiting)
        yield waiting[:cut]
        waiting = waiting[cut:]
    if waiting.voiced.any():
        yield waiting


def _best_cut(excerpt: Excerpt) -> int:
    worth = {
        frame: min(seconds, _CLEAR_PAUSE) + _COST_OF_ROOM * frame * FRAME_SECONDS
        for frame, seconds in excerpt.pauses()
        if WINDOW_FRAMES // 2 <= frame <= WINDOW_FRAMES
    }
    return max(worth, key=worth.__getitem__, default=0) or excerpt.quietest(
        WINDOW_FRAMES * 4 // 5, WINDOW_FRAMES
    )


def find_speech(blocks: Iterable[Sound]) -> Iterator[Excerpt]:
    """The frames that hold speech or stand next to it."""
    held, settled = NOTHING, 0  # The first `settled` are held only for what they say of those after them.
    for excerpt in _judged(blocks):
        if len(held) and excerpt.numbers[0] != held.numbers[-1] + 1:
            yield held[settled:][_kept(held)[settled:]]
            held, settled = NOTHING, 0
        held += excerpt
        ready = max(len(held) - _REACH, settled)
        yield held[settled:ready][_kept(held)[settled:ready]]
        held, settled = held[max(ready - _REACH, 0) :], min(ready, _REACH)
    if len(held):
        yield held[settled:][_kept(held)[settled:]]


def _kept(excerpt: Excerpt) -> Flags:
    sure = ~widened(~excerpt.sure, _SURE_FOR - 1, 0)
    return widened(excerpt.voiced & widened(sure, _NEAR, _NEAR), _BEFORE, _AFTER)


def _judged(blocks: Iterable[Sound]) -> Iterator[Excerpt]:
    detector = VoiceDetector()
    for start, frames in _amplified(blocks):
        voice, afresh = detector.probabilities(frames.ravel())
        voice = np.maximum(voice, np.where(afresh >= _SURE, np.float32(_LIKELY), 0))
        yield Excerpt(np.arange(len(frames)) + start // FRAME, frames, voice)


def _amplified(blocks: Iterable[Sound]) -> Iterator[Sound]:
    """As [frames, FRAME], and louder where they are quiet, since both networks go deaf to that."""
    framed = (Sound(start, np.pad(x, (0, -len(x) % FRAME)).reshape(-1, FRAME)) for start, x in blocks)
    peaks = np.zeros(_LEVEL_REACH, np.float32)
    for (start, frames), (_, later) in itertools.pairwise(
        itertools.chain(framed, [Sound(0, NOTHING.samples)])
    ):
        peaks = np.concatenate([peaks[-_LEVEL_REACH:], np.abs(frames).max(axis=1)])
        ahead = np.abs(later[: _LEVEL_REACH + 1]).max(axis=1)
        around = np.pad(np.concatenate([peaks, ahead]), (0, _LEVEL_REACH + 1 - len(ahead)))
        levels = np.maximum(
            sliding_window_view(around, 2 * _LEVEL_REACH + 1).max(axis=1), _QUIET / _MOST_GAIN
        )
        gains = levels.clip(_QUIET, 1) / levels
        ramp = np.linspace(0, 1, FRAME, False, dtype=np.float32)
        yield Sound(start, frames * (gains[:-1, None] + np.diff(gains)[:, None] * ramp))
