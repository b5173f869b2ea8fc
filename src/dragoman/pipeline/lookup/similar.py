"""Finds the pairs of a memory that share rare words with a sentence, at a cost that its size hardly changes.

An index keeps a list of entries for each word. Those lists alone show which pairs are worth reading.
"""

import functools
import heapq
import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from dragoman.text.words import SENTENCE_ENDS, UNSPACED

LONGEST_LIST = 400
"""A word that is in more pairs than this is common, and keeps the entries of only so many."""
LENGTH_BITS = 6
"""An entry is a pair's row, and in these low bits its number of words."""

_MOST_WORDS = (1 << LENGTH_BITS) - 1
_READ_FOR_A_WORD = 8
_ENOUGH_RARE_WORDS = 3
_COVERED = 0.5  # What is left of a word's weight each time that a chosen pair has it.
_SHORT = 0.3
_LENGTHS_DIFFER = 2.0

_WORD = re.compile(r"[^\W_]+")
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")
_ACCESS_KEY = re.compile(r"(?:&&?(?!\w+;)|[_~])(?=[^\W\d_])")
_BETWEEN_SENTENCES = re.compile(
    rf"(?:(?<=\w\w[{SENTENCE_ENDS}])|(?<=[^\w\s.][{SENTENCE_ENDS}])|(?<=[{SENTENCE_ENDS}][\"”»)]))\s+(?![a-z])"
    r"|(?<=[。！？])(?=\w)"
)
_CAPITALISED = re.compile(r"(?<=[ (-])[A-Z][a-z]+\b")
_TITLE = re.compile(r"[A-Z]\S*(?: (?:[^a-z\s]\S*|[a-z]{1,4}))* \(?[A-Z][a-z]+\W*")


class Unit(NamedTuple):
    """A pair of sentences, or of texts that could not be cut into such."""

    source: str
    translation: str
    words: frozenset[str]
    """Of the source."""


class WordIndex(Protocol):
    count: int

    def lists(self, words: Sequence[str]) -> dict[str, tuple[int, bytes]]:
        """For each of the words that it has: in how many units, and its entries as uint32."""

    def units(self, rows: Sequence[int]) -> list[Unit]: ...


class Found(NamedTuple):
    unit: Unit
    similarity: float
    """The geometric mean of the shared words' share of the sentence, by weight, and of the unit."""
    layer: int
    """Which of the indexes holds it."""


@functools.cache
def _any_word() -> re.Pattern[str]:
    return re.compile(rf"[{UNSPACED}](?<=\w)|[^\W_{UNSPACED}]+")


def words_of(text: str) -> frozenset[str]:
    """In lower case and without a final s. Where a script has no spaces, each character is one."""
    return frozenset(map(_stem, _pattern(text).findall(text.casefold())))


def forms_of(text: str) -> frozenset[str]:
    """Its words with their final s, since a singular's translation is no plural's."""
    return frozenset(map(str.casefold, _pattern(text).findall(text)))


def word_at_each(text: str, offsets: Iterable[int]) -> list[str]:
    """As `forms_of` gives it, or "" outside a word."""
    words = [""] * (len(text) + 1)
    for found in _pattern(text).finditer(text):
        words[found.start() : found.end()] = [found[0].casefold()] * len(found[0])
    return [words[offset] for offset in offsets]


def _pattern(text: str) -> re.Pattern[str]:
    return _WORD if text.isascii() or max(text) < "\u0e00" else _any_word()


def _stem(word: str) -> str:
    return word[:-1] if word[-1] == "s" and len(word) > 3 else word


def entry(row: int, words: frozenset[str]) -> int:
    return row << LENGTH_BITS | min(len(words), _MOST_WORDS)


def unit_of(source: str, translation: str) -> Unit:
    return Unit(source, translation, words_of(as_read(source, translation)[0]))


def as_read(source: str, translation: str) -> tuple[str, str]:
    """Without the tags and the access key, which a document's reader keeps from the model."""
    if "</" in source or "/>" in source:
        source, translation = (" ".join(_TAG.sub("", text).split()) for text in (source, translation))
    if not ("_" in source or "&" in source or "~" in source):
        return source, translation
    marked = [word for word in source.split() if _ACCESS_KEY.search(word)]
    if len(_ACCESS_KEY.findall(source)) != 1 or len(_ACCESS_KEY.findall(translation)) > 1:
        return source, translation
    if marked[0] in translation and not _ACCESS_KEY.match(marked[0]):  # R&D, or file_name.
        return source, translation
    return _ACCESS_KEY.sub("", source), _ACCESS_KEY.sub("", translation)


def sentence_pairs(source: str, translation: str) -> list[tuple[str, str]]:
    """A paragraph's sentences, if both sides have as many and their lengths correspond. Or else the whole."""
    sources = _BETWEEN_SENTENCES.split(source) if re.search(f"[{SENTENCE_ENDS}].", source) else []
    if len(sources) < 2 or len(sources) != len(targets := _BETWEEN_SENTENCES.split(translation)):
        return [(source, translation)]
    pairs, usual = list(zip(sources, targets, strict=True)), len(translation) / len(source)
    ratios = ((len(target) + 10 * usual) / (len(each) + 10) / usual for each, target in pairs)
    return (
        pairs if all(1 / _LENGTHS_DIFFER < x < _LENGTHS_DIFFER for x in ratios) else [(source, translation)]
    )


def title_words(text: str) -> list[re.Match[str]]:
    """The words after the first that have a capital, if the text is a Label in Title Case."""
    return list(_CAPITALISED.finditer(text)) if len(text) < 80 and _TITLE.fullmatch(text) else []


def drops_title_case(source: str, translation: str) -> int:
    """1 if a label in title case was translated without, -1 if with it, and 0 if the pair does not tell."""
    source, translation = as_read(source, translation)
    if not title_words(source):
        return 0
    own = [word for word in translation.split()[1:] if len(word) > 3 and word not in source]
    return 0 if not own else -1 if any(word[0].isupper() for word in own) else 1


def _weight(word: str, count: int, size: int) -> float:
    """A small memory cannot show which words are common, but in an alphabet those are short."""
    rarity = math.log(1 + (size + 1) / (count + 0.5))
    return rarity * _SHORT if len(word) <= 3 and word < "\u0e00" else rarity


class Neighbours:
    """The units that may be at least `least` like a sentence, given as its words. Of a source, the first."""

    def __init__(self, sentence: frozenset[str], indexes: Sequence[WordIndex], least: float) -> None:
        words = sorted(sentence)[: 4 * _MOST_WORDS]
        lists = [index.lists(words) if index.count else {} for index in indexes]
        counts = dict.fromkeys(words, 0)
        for found in lists:
            for word, (count, _) in found.items():
                counts[word] += count
        size = sum(index.count for index in indexes)
        weights = {word: _weight(word, count, size) for word, count in counts.items()}
        total = sum(weights.values())
        self._weights = {word: weight / total for word, weight in weights.items() if counts[word]}
        units: dict[str, tuple[Unit, int]] = {}
        for layer, (index, found) in enumerate(zip(indexes, lists, strict=True)):
            rows = self._promising(found, least) if found else []
            for unit in index.units(rows) if rows else ():
                units.setdefault(unit.source, (unit, layer))
        self._shared = [[word for word in self._weights if word in unit.words] for unit, _ in units.values()]
        self.found = [
            Found(unit, math.sqrt(self._weight(shared) * len(shared) / max(len(unit.words), 1)), layer)
            for (unit, layer), shared in zip(units.values(), self._shared, strict=True)
        ]

    def _weight(self, words: Iterable[str]) -> float:
        return sum(map(self._weights.__getitem__, words))

    def _promising(self, lists: dict[str, tuple[int, bytes]], least: float) -> list[int]:
        """The rows of each word's best units. A unit is taken to have its share of the common words."""
        known = [word for word in self._weights if word in lists]
        rare = [word for word in known if lists[word][0] <= LONGEST_LIST]
        if len(rare) < _ENOUGH_RARE_WORDS:
            rare = sorted(known, key=lambda word: lists[word][0])[:_ENOUGH_RARE_WORDS]
        known_weight, rare_weight = self._weight(known), self._weight(rare)
        if known_weight < least * least:
            return []
        sizes = [len(lists[word][1]) // 4 for word in rare]
        entries = np.frombuffer(b"".join(lists[word][1] for word in rare), np.uint32)
        word_at = np.repeat(np.arange(len(rare)), sizes)
        units, unit_at, counts = np.unique(entries, return_inverse=True, return_counts=True)
        shares = np.bincount(unit_at, np.array([self._weights[word] / rare_weight for word in rare])[word_at])
        held = np.minimum((counts + (len(known) - len(rare)) * shares) / (units & _MOST_WORDS), 1)
        squares = (known_weight * shares * held)[unit_at]
        kept = np.flatnonzero(squares >= least * least)
        kept = kept[np.argsort(-squares[kept], kind="stable")[: 16 * _READ_FOR_A_WORD]]
        rows: dict[int, None] = {}
        left = [_READ_FOR_A_WORD] * len(rare)
        for word, each in zip(word_at[kept].tolist(), entries[kept].tolist(), strict=True):
            if left[word]:
                left[word] -= 1
                rows[each >> LENGTH_BITS] = None
        return list(rows)

    def covering(self, allowed: Iterable[int], count: int) -> list[Found]:
        """So many of these places in `found`, chosen to have all the sentence's words between them."""
        left = dict(self._weights)

        def cost(place: int) -> float:
            shared = self._shared[place]
            held = len(shared) / len(self.found[place].unit.words)
            return -sum(map(left.__getitem__, shared)) * math.sqrt(held)

        waiting = sorted((cost(place), place) for place in allowed)
        chosen: list[Found] = []
        while waiting and len(chosen) < count:
            _, place = heapq.heappop(waiting)
            now = cost(place), place
            if waiting and now > waiting[0]:  # Those chosen meanwhile have some of its words.
                heapq.heappush(waiting, now)
                continue
            chosen.append(self.found[place])
            for word in self._shared[place]:
                left[word] *= _COVERED
        return sorted(chosen, key=lambda each: -each.similarity)
