"""Finds the training pairs that are no translation: copies of their source, and text in another language."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from dragoman.corpus.cleaning import DropReason, PairIndex
from dragoman.languages.codes import language_fit
from dragoman.languages.detection import Guess, Odds, rank_languages
from dragoman.text.words import is_unspaced

_WORD = re.compile(r"[^\W\d_]+")
_FEWEST_COPIED_WORDS = 3  # A name or a label is often the same in both languages.
_FEWEST_JUDGED_WORDS = 4
_SAMPLE = 1000
_LEAST_CONFIDENCE = 30  # It is reached against long odds for the side's own language.
# Of a sentence's words, the sample has some three quarters, and of a sentence in another language a third.
_FAMILIAR_SHARE, _AKIN_SHARE = 0.6, 0.5


def drop_untranslated(index: PairIndex) -> None:
    """Where most of a corpus is copies, or both sides have one language, copying is the task."""
    is_copy = index.training & (index.hashes[:, 0] == index.hashes[:, 1])
    for number, (source, target) in enumerate(index.directions):
        own = index.corpus == number
        if (source and source == target) or 2 * (is_copy & own).sum() > (index.training & own).sum():
            is_copy &= ~own
    is_copy[is_copy] = [_is_prose(source, _FEWEST_COPIED_WORDS) for source, _ in index.texts(is_copy)]
    index.drop(is_copy, DropReason.UNTRANSLATED)


@dataclass(frozen=True)
class _Side:
    """What one side of a direction is written in, by a sample of its own text."""

    language: str | None
    """None if the identifier does not know it."""
    words: frozenset[str]
    akin: frozenset[str | None] = frozenset()
    """What the identifier takes some of this language for, as it takes Croatian for Bosnian."""

    @classmethod
    def of(cls, texts: list[str]) -> "_Side":
        by_language: dict[str | None, list[str]] = defaultdict(list)
        for text in texts:
            if _is_prose(text, _FEWEST_JUDGED_WORDS):
                guesses = rank_languages(text, Odds())
                by_language[guesses[0].language if guesses else None].append(text)
        language = max(by_language, key=lambda each: len(by_language[each]), default=None)
        if 2 * len(by_language[language]) <= sum(map(len, by_language.values())):
            return cls(None, frozenset())
        side = cls(language, frozenset(_WORD.findall(" ".join(by_language[language]).lower())))
        akin = (each for each, own in by_language.items() if side.has(" ".join(own), _AKIN_SHARE))
        return cls(language, side.words, frozenset(akin))

    def has(self, text: str, share: float) -> bool:
        words = _WORD.findall(text.lower())
        return sum(map(self.words.__contains__, words)) >= share * len(words)

    def is_foreign(self, text: str, other: "_Side") -> bool:
        """The words decide first, which is far faster. An unknown language is told only from `other`."""
        is_suspect = not self.has(text, _FAMILIAR_SHARE) if self.language else other.has(text, _AKIN_SHARE)
        if not (is_suspect and _is_prose(text, _FEWEST_JUDGED_WORDS)):
            return False
        odds = Odds().expecting([self.language] if self.language else [])
        return all(self._reads_foreign(rank_languages(each, odds), other) for each in (text, _unnamed(text)))

    def _reads_foreign(self, guesses: list[Guess], other: "_Side") -> bool:
        if not guesses or guesses[0].confidence < _LEAST_CONFIDENCE:
            return False
        found = guesses[0].language
        if self.language is None:
            return found == other.language
        return found not in self.akin and not language_fit(self.language, found)


def drop_wrong_language(index: PairIndex) -> None:
    """Only between two languages that are named: trees, code and toy tasks are in none."""
    for direction in dict.fromkeys(index.directions):
        if not all(direction) or direction[0] == direction[1]:
            continue
        numbers = [number for number, each in enumerate(index.directions) if each == direction]
        wanted = index.training & np.isin(index.corpus, numbers)
        places = np.flatnonzero(wanted)
        sample = np.zeros_like(wanted)
        sample[places[:: len(places) // _SAMPLE + 1]] = True
        texts = list(index.texts(sample))
        source, target = (_Side.of([pair[side] for pair in texts]) for side in (0, 1))
        is_wrong = (
            source.is_foreign(s, target) or target.is_foreign(t, source) for s, t in index.texts(wanted)
        )
        wanted[places] = np.fromiter(is_wrong, bool, len(places))
        index.drop(wanted, DropReason.WRONG_LANGUAGE)


def _unnamed(text: str) -> str:
    """Names and titles stay as they are in a translation, and would pass for their own language."""
    return " ".join(word for word in text.split() if word.lower() == word)


def _is_prose(text: str, fewest_words: int) -> bool:
    """Where no spaces part the words, two characters count as one."""
    length = max(len(_WORD.findall(text)), sum(map(is_unspaced, text[:100])) // 2)
    return length >= fewest_words and _WORD.search(_unnamed(text)) is not None
