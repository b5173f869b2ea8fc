"""Joins utterances into whole sentences, and gives times to the words of their translations.

A sentence goes to the session with a mark at each of its pauses and commas. The marks come back at the
matching places, so each part of the translation is shown while its source is being said.
"""

import bisect
import dataclasses
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from dragoman.documents.subtitles.cues import LONGEST_PAUSE, MOST_WORDS
from dragoman.documents.subtitles.line_breaks import pieces
from dragoman.documents.token_groups import surely_runs_on
from dragoman.pipeline.results import TranslatedSegment
from dragoman.speech.transcript import Utterance, Word, joined_text, word_places
from dragoman.text.segment import Mark, Segment
from dragoman.text.words import word_count

_PAUSE = 0.25
_DOTS = re.compile(r"^(?:\.{3}|…)|(?:\.{3}|…)$")
_COMMAS = tuple(",;:，、；：،—")
_MOST_UNEVEN = 1.7
"""By this factor, a part's text may be longer or shorter than its share of the time."""
_LEEWAY = 8  # Characters, so that a short part is not judged by its chance length.


def whole_sentences(utterances: Iterable[Utterance]) -> Iterator[Utterance]:
    """An utterance ends at any long pause, but a speaker may make one in the middle of a sentence."""
    held = None
    for utterance in utterances:
        if held and _runs_on(held, utterance):
            held = dataclasses.replace(
                held,
                end=utterance.end,
                text=joined_text([held, utterance]),
                words=held.words + utterance.words,
                notices=tuple(dict.fromkeys(held.notices + utterance.notices)),
                tokens=held.tokens + utterance.tokens,
            )
            continue
        if held:
            yield held
        held = utterance
    if held:
        yield held


def _runs_on(before: Utterance, after: Utterance) -> bool:
    is_near = before.language == after.language and after.start - before.end <= LONGEST_PAUSE
    is_short = word_count(before.text) + word_count(after.text) <= MOST_WORDS
    return is_near and is_short and surely_runs_on(_DOTS.sub("", before.text), _DOTS.sub("", after.text))


def segment_of(sentence: Utterance) -> Segment:
    """A mark's key is the number of the word after it."""
    parts: list[str | Mark] = []
    done, words = 0, sentence.words
    for number, (start, _) in enumerate(word_places(sentence)):
        before = words[number - 1]
        if number and (words[number].start - before.end >= _PAUSE or before.text.endswith(_COMMAS)):
            parts += [sentence.text[done:start], Mark("point", number)]
            done = start
    return *parts, sentence.text[done:]


class _Part(NamedTuple):
    """Some words of a translation, and the stretches of speech during which they are shown."""

    words: list[str]
    stretches: list[tuple[float, float]]

    @property
    def size(self) -> int:
        return sum(len(word) + 1 for word in self.words)

    @property
    def seconds(self) -> float:
        return sum(end - start for start, end in self.stretches)


def timed_translation(sentence: Utterance, result: TranslatedSegment, language: str) -> Utterance:
    """`result` is that of `segment_of(sentence)`."""
    text, offsets, cuts = "", [], [0]
    for part in result.segment:
        if isinstance(part, str):
            text += part
        else:
            offsets.append(len(text))
            cuts.append(part.key)
    said = sentence.words
    bounds = itertools.pairwise([*cuts, len(said)])
    parts = [_Part([], [(said[first].start, said[stop - 1].end)]) for first, stop in bounds]
    for run in re.finditer(r"\S+", text):
        at = run.start()
        for piece in pieces(run[0], len(run[0])):
            parts[bisect.bisect(offsets, at)].words.append(piece)
            at += len(piece)
    words = tuple(Word(*each, result.confidence) for part in _evened(parts) for each in _spread(part))
    notices = sentence.notices + tuple(dict.fromkeys(result.warnings))
    if not words:
        return dataclasses.replace(sentence, notices=notices)
    return dataclasses.replace(
        sentence,
        text=text.strip(),
        language=language,
        words=words,
        notices=notices,
        tokens=(),
        source=dataclasses.replace(sentence, notices=()),
    )


def _evened(parts: list[_Part]) -> list[_Part]:
    """Where word order differs, a mark may leave a part empty or crammed. That part joins a neighbour."""
    speed = sum(part.size for part in parts) / (sum(part.seconds for part in parts) or 1)

    def unevenness(part: _Part) -> float:
        ratio = (part.size + _LEEWAY) / (speed * part.seconds + _LEEWAY)
        return max(ratio, 1 / ratio) if part.words else math.inf

    def joined(first: int) -> _Part:
        one, other = parts[first : first + 2]
        return _Part(one.words + other.words, one.stretches + other.stretches)

    while len(parts) > 1:
        worst = max(range(len(parts)), key=lambda number: unevenness(parts[number]))
        if unevenness(parts[worst]) <= _MOST_UNEVEN:
            break
        firsts = range(max(worst - 1, 0), min(worst + 1, len(parts) - 1))
        first = min(firsts, key=lambda number: unevenness(joined(number)))
        parts[first : first + 2] = [joined(first)]
    return parts


def _spread(part: _Part) -> Iterator[tuple[str, float, float]]:
    """Each word gets time by its length. It lies within one stretch, and so never in a pause."""
    ends = list(itertools.accumulate(end - start for start, end in part.stretches))[:-1]
    shares: list[list[str]] = [[] for _ in part.stretches]
    pace, done = part.seconds / (part.size or 1), 0
    for word in part.words:
        shares[bisect.bisect(ends, pace * (done + len(word) / 2))].append(word)
        done += len(word) + 1
    for words, (start, end) in zip(shares, part.stretches, strict=True):
        yield from _spread_over(words, start, end)


def _spread_over(words: Sequence[str], start: float, end: float) -> Iterator[tuple[str, float, float]]:
    offsets = [0, *itertools.accumulate(len(word) + 1 for word in words)]
    for word, bounds in zip(words, itertools.pairwise(offsets), strict=True):
        first, last = (round(start + (end - start) * offset / offsets[-1], 3) for offset in bounds)
        yield word, first, last
