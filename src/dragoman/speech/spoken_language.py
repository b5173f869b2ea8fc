"""Which language each part of a window is in, given what the recording has been in so far."""

import bisect
import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dragoman.speech.excerpts import FRAME_SECONDS, Excerpt

# In seconds.
_LEAST_PAUSE, _CLEAR_PAUSE, _LONG_PAUSE = 0.09, 0.25, 0.5
_SHORTEST_PART, _SHORTEST_CLEAR_PART = 2.0, 0.6
_FULL_EVIDENCE = 3.0  # The model's opinion of less speech than this counts in proportion.

# In nats.
_SWITCH = 1.0
_NEW_LANGUAGE = 3.0
_WITHOUT_PAUSE = 2.0
_MOST_EVIDENCE, _MOST_OF_A_PART = 10.0, 6.0

_SHARPENING = 8  # On a part of a window, the model often names some rare language at random.


class Part(NamedTuple):
    """Frames in which a speaker is taken to keep to one language."""

    first: int
    last: int
    seconds: float
    """Of speech."""
    pause: float
    """Before it, in seconds."""


def parts(excerpt: Excerpt) -> list[Part]:
    speech = np.concatenate([[0], excerpt.voiced.cumsum()]) * FRAME_SECONDS
    pauses, cuts = dict(excerpt.pauses()), [0, len(excerpt)]
    for frame, seconds in sorted(pauses.items(), key=lambda pause: -pause[1]):
        place = bisect.bisect(cuts, frame)
        shortest = min(speech[frame] - speech[cuts[place - 1]], speech[cuts[place]] - speech[frame])
        least = _SHORTEST_CLEAR_PART if seconds >= _CLEAR_PAUSE else _SHORTEST_PART
        if seconds >= _LEAST_PAUSE and shortest >= least:
            cuts.insert(place, frame)
    return [
        Part(first, last, speech[last] - speech[first], pauses.get(first, _LONG_PAUSE))
        for first, last in itertools.pairwise(cuts)
    ]


def guess(parts: Sequence[Part], opinions: Sequence[Mapping[str, float]], heard: Sequence[str]) -> list[str]:
    """A language for each part, by Viterbi's algorithm. `heard` has those so far, with the latest last.

    It changes language twice as readily as `decide`, which checks each change.
    """
    languages = list(opinions[0])
    entering = _costs(languages, heard) / 2
    totals = -entering * ~np.isin(languages, heard[-1:])
    origins = []
    for part, opinion in zip(parts, opinions, strict=True):
        switched = totals.max() - entering - _WITHOUT_PAUSE * max(1 - part.pause / _LONG_PAUSE, 0)
        origins.append(np.where(totals >= switched, np.arange(len(languages)), totals.argmax()))
        sharpened = np.array(list(opinion.values())) ** _SHARPENING
        totals = np.maximum(totals, switched) + _evidence(sharpened, part.seconds, _MOST_OF_A_PART)
    path = [int(totals.argmax())]
    for origin in origins[:0:-1]:
        path.append(int(origin[path[-1]]))
    return [languages[each] for each in reversed(path)]


def decide(opinion: Mapping[str, float], seconds: float, heard: Sequence[str]) -> str:
    """For speech with a window to itself. If short or accented, it stays in a language heard before."""
    languages = list(opinion)
    evidence = _evidence(np.array(list(opinion.values())), seconds, _MOST_EVIDENCE)
    return languages[np.argmax(evidence - _costs(languages, heard) * ~np.isin(languages, heard[-1:]))]


def after(heard: Sequence[str], language: str) -> tuple[str, ...]:
    return (*(each for each in heard if each != language), language)


def _costs(languages: Sequence[str], heard: Sequence[str]) -> np.ndarray:
    """Of changing to each."""
    return _SWITCH + _NEW_LANGUAGE * ~np.isin(languages, heard)


def _evidence(probabilities: np.ndarray, seconds: float, most: float) -> np.ndarray:
    return np.log(probabilities + np.exp(-most)) * min(seconds / _FULL_EVIDENCE, 1)
