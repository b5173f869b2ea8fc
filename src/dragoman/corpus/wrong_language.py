"""Finds the training pairs that are no translation: copies of their source, and text in another language."""

import functools
import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from dragoman.corpus.cleaning import DropReason, PairIndex
from dragoman.corpus.familiarity import familiar_shares, known_runs
from dragoman.files.tables import Languages
from dragoman.languages.codes import best_language, is_language, language_fit
from dragoman.languages.detection import Guess, Odds, rank_languages
from dragoman.text.words import is_unspaced

_WORD = re.compile(r"[^\W\d_]+")
_LONGER_WORD = re.compile(r"[^\W\d_]{2,}")  # A name that is spelt out letter by letter has none.
_FEWEST_COPIED_WORDS = 3  # A name or a label is often the same in both languages.
_FEWEST_JUDGED_WORDS = 4
_SAMPLE = 500
_BATCH = 200
_TELLING_BYTES = 60
_LEAST_CONFIDENCE = 30  # It is reached against long odds for the side's own language.
# Of a sentence's words, the sample has some three quarters, and of a sentence in another language a third.
_FAMILIAR_SHARE, _AKIN_SHARE = 0.6, 0.5
# So much of a side's sample must be in one language: more, where nobody has said that it has only one.
_MAJORITY_IF_NAMED, _MAJORITY_IF_UNNAMED = 0.5, 0.75
_LEAST_NAMED_SHARE = 0.25  # With this much, the language that was named counts even against a majority.


def drop_untranslated(index: PairIndex) -> None:
    """Where nearly all of a corpus is copies, or both sides have one language, copying is the task."""
    is_copy = index.training & (index.hashes[:, 0] == index.hashes[:, 1])
    is_other = index.training & ~is_copy
    for number in np.unique(index.corpus[is_copy]):
        own, (source, target) = index.corpus == number, index.directions[number]
        if (
            (source and source == target)
            or (is_copy & own).sum() > 9 * (is_other & own).sum()
            or _shares_most_words(_sample(index, is_other & own))
        ):
            is_copy &= ~own
    copies = index.texts_at(np.flatnonzero(is_copy))
    is_copy[is_copy] = [_is_prose(source, _FEWEST_COPIED_WORDS) for source, _ in copies]
    index.drop(is_copy, DropReason.UNTRANSLATED)


def _sample(index: PairIndex, wanted: np.ndarray) -> list[list[str]]:
    places = np.flatnonzero(wanted)
    return list(index.texts_at(places[:: len(places) // _SAMPLE + 1]))


def _shares_most_words(pairs: list[list[str]]) -> bool:
    """As a text and its correction do, or two spellings of one language."""
    words = [[set(_WORD.findall(text.lower())) for text in pair] for pair in pairs]
    return 2 * sum(len(source & target) for source, target in words) > sum(len(target) for _, target in words)


@dataclass(frozen=True)
class _Side:
    """What one side of a direction is written in, by a sample of its own text."""

    language: str | None
    """None if the identifier does not know it."""
    texts: tuple[str, ...] = ()
    """Those of the sample that are in that language."""
    akin: frozenset[str | None] = frozenset()
    """What the identifier takes some of this language for, as it takes Croatian for Bosnian."""

    @classmethod
    def of(cls, texts: list[str], named: str | None, majority: float) -> "_Side":
        by_language: dict[str | None, list[str]] = defaultdict(list)
        for text in texts:
            if _is_prose(text, _FEWEST_JUDGED_WORDS):
                guesses = rank_languages(text, Odds())
                by_language[guesses[0].language if guesses else None].append(text)
        total = sum(map(len, by_language.values()))
        common = [
            each for each in by_language if each and len(by_language[each]) > _LEAST_NAMED_SHARE * total
        ]
        language = best_language(named, common) if named else None
        language = language or next(
            (each for each in common if len(by_language[each]) > majority * total), None
        )
        if language is None:
            return cls(None)
        side = cls(language, tuple(by_language[language]))
        akin = (each for each, own in by_language.items() if side.has(" ".join(own), _AKIN_SHARE))
        return cls(language, side.texts, frozenset(akin))

    @functools.cached_property
    def words(self) -> frozenset[str]:
        return frozenset(_WORD.findall(" ".join(self.texts).lower()))

    def has(self, text: str, share: float) -> bool:
        words = _WORD.findall(text.lower())
        return sum(map(self.words.__contains__, words)) >= share * len(words)

    def is_foreign(self, text: str, other: "_Side") -> bool:
        """An unknown language is told only from `other`."""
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
    training = index.training
    for direction in dict.fromkeys(index.directions):
        numbers = [number for number, each in enumerate(index.directions) if each == direction]
        sides = _two_languages(index, direction, training & np.isin(index.corpus, numbers))
        if sides is None:
            continue
        known = [
            known_runs(side.texts if side.language else other.texts) for side, other in (sides, sides[::-1])
        ]
        for number in numbers:
            pairs = range(*np.searchsorted(index.corpus, [number, number + 1]))
            (kept,) = np.nonzero(training[pairs.start : pairs.stop])
            if len(kept):
                shares = familiar_shares(index, pairs, known)[kept]
                for side in (0, 1):
                    _drop_foreign(index, kept + pairs.start, shares[:, side], sides, side)


def _two_languages(index: PairIndex, direction: Languages, wanted: np.ndarray) -> list[_Side] | None:
    """None for trees, code, toy tasks and tasks within one language."""
    is_named = all(direction)
    if (is_named and direction[0] == direction[1]) or not all(map(is_language, filter(None, direction))):
        return None
    texts, majority = _sample(index, wanted), _MAJORITY_IF_NAMED if is_named else _MAJORITY_IF_UNNAMED
    sides = [_Side.of([pair[side] for pair in texts], direction[side], majority) for side in (0, 1)]
    found = {side.language for side in sides} - {None}
    return sides if len(found) >= (1 if is_named else 2) else None


def _drop_foreign(
    index: PairIndex, places: np.ndarray, shares: np.ndarray, sides: list[_Side], side: int
) -> None:
    """The identifier is slow, so it reads the most suspect texts first, until a batch has no foreign one."""
    own, other = sides[side], sides[1 - side]
    # The same share says more in a longer text.
    excess = (shares - shares.mean()) * np.sqrt(
        np.minimum(index.sizes[places, side], _TELLING_BYTES), dtype=np.float32
    )
    suspects = places[np.argsort(excess if own.language else -excess, kind="stable")]
    for start in range(0, len(suspects), _BATCH):
        batch = suspects[start : start + _BATCH]
        foreign = batch[[own.is_foreign(pair[side], other) for pair in index.texts_at(batch)]]
        if not len(foreign):
            return
        index.reason[foreign] = DropReason.WRONG_LANGUAGE


def _unnamed(text: str) -> str:
    """Names and titles stay as they are in a translation, and would pass for their own language."""
    return " ".join(word for word in text.split() if word.lower() == word)


def _is_prose(text: str, fewest_words: int) -> bool:
    """Where no spaces part the words, two characters count as one."""
    if not _LONGER_WORD.search(_unnamed(text)):
        return False
    return len(_WORD.findall(text)) >= fewest_words or sum(map(is_unspaced, text[:100])) >= 2 * fewest_words
