"""Which language each part of a window is in, given what the recording has been in so far."""

import bisect
import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dragoman.speech.excerpts import FRAME_SECONDS, Excerpt

# In seconds.
_LEAST_PAUSE, _CLEAR_PAUSE = 0.09, 0.4
_SHORTEST_PART, _SHORTEST_CLEAR_PART = 2.0, 0.6
_FULL_EVIDENCE = 3.0  # The model's opinion of less speech than this counts in proportion.

# In nats.
_SWITCH = 1.0
_NEW_LANGUAGE = 3.0
_MOST_EVIDENCE = 10.0


class Evidence(NamedTuple):
    probabilities: Mapping[str, float]
    seconds: float
    """Of speech."""


def parts(excerpt: Excerpt) -> list[tuple[int, int]]:
    """Ranges of frames, cut at pauses, in which a speaker is taken to keep to one language."""
    speech = np.concatenate([[0], excerpt.voiced.cumsum()]) * FRAME_SECONDS
    cuts = [0, len(excerpt)]
    for frame, seconds in sorted(excerpt.pauses(), key=lambda pause: -pause[1]):
        place = bisect.bisect(cuts, frame)
        shortest = min(speech[frame] - speech[cuts[place - 1]], speech[cuts[place]] - speech[frame])
        if seconds >= _LEAST_PAUSE and shortest >= (
            _SHORTEST_CLEAR_PART if seconds >= _CLEAR_PAUSE else _SHORTEST_PART
        ):
            cuts.insert(place, frame)
    return list(itertools.pairwise(cuts))


def likeliest(evidence: Sequence[Evidence], heard: Sequence[str], caution: float = 1.0) -> list[str]:
    """A language for each, by Viterbi's algorithm. `heard` has the languages so far, with the latest last.

    A change of language has a cost, and more so to one that is new. So a short or accented utterance stays in
    the language of its neighbours.
    """
    languages = list(evidence[0].probabilities)
    entering = caution * (_SWITCH + _NEW_LANGUAGE * ~np.isin(languages, heard))
    totals = np.where(np.isin(languages, heard[-1:]), 0.0, -np.inf) if heard else np.zeros(len(languages))
    origins = []
    for probabilities, seconds in evidence:
        switched = totals.max() - entering
        origins.append(np.where(totals >= switched, np.arange(len(languages)), totals.argmax()))
        scores = np.log(np.array(list(probabilities.values())) + np.exp(-_MOST_EVIDENCE))
        totals = np.maximum(totals, switched) + scores * min(seconds / _FULL_EVIDENCE, 1)
    path = [int(totals.argmax())]
    for origin in origins[:0:-1]:
        path.append(int(origin[path[-1]]))
    return [languages[each] for each in reversed(path)]


def after(heard: Sequence[str], language: str) -> tuple[str, ...]:
    return (*(each for each in heard if each != language), language)
