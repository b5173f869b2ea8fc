"""Spells given names as they are given, where they were said."""

import itertools
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import regex

from dragoman.decoding.backend import Window
from dragoman.decoding.scheduling.gathering import gather
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.speech.model import SpeechModel
from dragoman.speech.words import HeardWord, mean_log_prob, split_words, spread

_ALIKE, _ALIKE_IF_SURE = 52, 88  # Per cent of the letters, by the model's confidence in the words.
_EXTRA_WORDS = 2  # An unknown name is often heard as several words.
_MOST_TRIED = 12  # In one window.
_TOKENS_AFTER = 2
_MARGIN = 3.0  # Nats.

_AROUND = regex.compile(r"(\W*)(.*?)((?:['’]s)?[^\w+#]*)", regex.DOTALL)
_SAME_SOUNDS = str.maketrans("cqzyjw", "kksiiv", "h")


class _Candidate(NamedTuple):
    first: int
    last: int
    name: str
    likeness: float


class Names:
    """A prompt alone would put names where they were not said, and holds only a few dozen.

    So the window is heard without them. Where some words sound like a name, the model is told of that name,
    and then weighs it against those words.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self.names = sorted({" ".join(name.split()) for name in names if _sound(name)})
        self._sounds = [_sound(name) for name in self.names]
        self._longest = max((len(name.split()) for name in self.names), default=0) + _EXTRA_WORDS

    def spell(
        self, words: list[HeardWord], model: SpeechModel, window: Window, language: str, translate: bool
    ) -> Job[list[HeardWord]]:
        def score(name: str, before: list[int], ids: list[int]) -> Job[float]:
            [found] = yield from model.search(
                window, language, beam=1, prompt=model.encode(f" {name}."), after=before, prefix=ids,
                translate=translate, max_length=len(ids),
            )  # fmt: skip
            return sum(found.log_probs)

        spelt = [[word] for word in words]
        done = np.zeros(len(words), bool)
        for first, last, name, likeness in self._candidates(words):
            if done[first:last].any():
                continue
            heard, before = words[first:last], _ids(itertools.chain(*spelt[:first]))
            after = _ids(words[last:])[:_TOKENS_AFTER]
            named = _respelt(heard, name, model)
            as_heard, as_named = yield from gather(
                [score(name, before, _ids(each) + after) for each in (heard, named)]
            )
            text, has_rival = _around(heard)[1], _is_rival(heard, likeness)
            handicap = _handicap(name, text, likeness)
            if has_rival and len(model.encode(" " + text)) == 1:  # Only a common name has a token of its own.
                handicap = max(handicap, _MARGIN * heard[0].confidence ** 2)
            if as_named > as_heard + handicap:
                named = [replace(word, has_rival=has_rival) for word in named]
                spelt[first:last] = [named, *[[]] * (last - first - 1)]
                done[first:last] = True
        return list(itertools.chain(*spelt))

    def _candidates(self, words: Sequence[HeardWord]) -> list[_Candidate]:
        """The most alike first. Words that already spell a name are left alone."""
        if not (self.names and words):
            return []
        from rapidfuzz import fuzz, process

        ranges = [
            (first, last)
            for first in range(len(words))
            for last in range(first + 1, min(first + self._longest, len(words)) + 1)
        ]
        texts = [_around(words[first:last])[1] for first, last in ranges]
        scores = process.cdist(
            list(map(_sound, texts)), self._sounds, scorer=fuzz.ratio, score_cutoff=_ALIKE, dtype=np.uint8
        )
        sureness = np.array([np.mean([word.confidence for word in words[a:b]]) for a, b in ranges]) ** 2
        least = _ALIKE + (_ALIKE_IF_SURE - _ALIKE) * sureness
        right: list[_Candidate] = []
        found: list[_Candidate] = []
        for row, column in np.argwhere(scores >= least[:, None]).tolist():
            name, text = self.names[column], texts[row]
            is_right = text == name or (name.islower() and text.lower().startswith(name))
            (right if is_right else found).append(_Candidate(*ranges[row], name, int(scores[row, column])))
        chosen: list[_Candidate] = []
        for each in sorted(found, key=lambda each: (-each.likeness, each.first)):
            overlapping = [
                other for other in right + chosen if other.first < each.last and each.first < other.last
            ]
            is_inside = any(other.first <= each.first and each.last <= other.last for other in right)
            if not is_inside and all(other.name != each.name for other in overlapping):
                chosen.append(each)
            if len(chosen) == _MOST_TRIED:
                break
        return chosen


def _is_rival(heard: Sequence[HeardWord], likeness: float) -> bool:
    """Whether it may be a name in its own right: it sounds otherwise, and is likelier right than not."""
    return len(heard) == 1 and likeness < 100 and _around(heard)[1].istitle() and heard[0].confidence > 0.5


def _handicap(name: str, text: str, likeness: float) -> float:
    """A common noun must win clearly. Another spelling of the same name may even lose a little."""
    if name.islower():
        return _MARGIN
    is_same = likeness == 100 and (
        not text.islower() or text.replace(" ", "") == name.lower().replace(" ", "")
    )
    return -_MARGIN if is_same else 0.0


def _respelt(heard: Sequence[HeardWord], name: str, model: SpeechModel) -> list[HeardWord]:
    """The name's words, with the punctuation and the time of those heard."""
    opening, text, closing = _around(heard)
    if name.islower() and text[:1].isupper():
        name = name[0].upper() + name[1:]
    ids = model.encode(opening + name + closing.removeprefix(name[-1] if not name[-1].isalnum() else ""))
    named = split_words(ids, [mean_log_prob(heard)] * len(ids), model.token_bytes)
    return spread(named, heard[0].start, heard[-1].end)


def _around(words: Sequence[HeardWord]) -> tuple[str, ...]:
    """The words' text, between their opening and closing punctuation."""
    match = _AROUND.fullmatch(_text(words))
    assert match
    return match.groups()


def _sound(text: str) -> str:
    """Its letters, less the differences that Latin spelling makes and speech mostly does not."""
    letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text.casefold())))
    return regex.sub(r"(\D)\1+", r"\1", letters.replace("ph", "f").translate(_SAME_SOUNDS))


def _text(words: Iterable[HeardWord]) -> str:
    return "".join(word.text for word in words)


def _ids(words: Iterable[HeardWord]) -> list[int]:
    return [token for word in words for token in word.ids]
