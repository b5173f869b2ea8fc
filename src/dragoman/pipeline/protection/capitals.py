"""Gives a model words in capitals as they are normally written: a name as a name, the rest in lower case.

The evidence is the vocabulary, which cuts the usual spelling of a word into the fewest pieces.
"""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from dragoman.languages.table import function_words, language_row
from dragoman.pipeline.protection.alphabet import Alphabet
from dragoman.text.offsets import Edit, OffsetMap
from dragoman.text.spans import Span
from dragoman.text.words import is_short

_CAPITALS = "A-ZÀ-ÖØ-ÞĀ-ŽΑ-ΩЁА-Я"
_TWO_CAPITALS = re.compile(f"[{_CAPITALS}][{_CAPITALS}]")
_THREE_CAPITALS = re.compile(f"[{_CAPITALS}][{_CAPITALS}]{{2}}")
_IN_CAPITALS = re.compile(rf"[{_CAPITALS}](?<![\w.'’-].)(?:['’-]?[{_CAPITALS}])*+(?![\w'’-]|\.\w)")
_WORD = re.compile(r"[^\W\d_]+")
_SLASHED = re.compile(rf"(?<![\w/])([{_CAPITALS}]{{3,30}})/([{_CAPITALS}]{{3,30}})(?![\w/])")
_INITIAL = re.compile(r"\w\. ")
_NAME_JOINTS = " ", "/", "-", ", "
_MOST_WORDS_OF_NAME = 5
_LONGEST_PARTICLE = 3

_Run = Sequence[re.Match[str]]


class CapitalWords(NamedTuple):
    """Neighbouring words in capitals, in a sentence that has others too."""

    start: int
    end: int
    text: str
    """As the model is to read them, and of the same length."""
    is_full_name: bool = False
    may_be_acronym: bool = False


def has_word_in_capitals(text: str) -> bool:
    """It may have, which is quick to tell. Where it has none, nothing is recased and nothing is a keyword."""
    return bool(_TWO_CAPITALS.search(text)) or text.isupper()


def capitalised_words(text: str) -> tuple[str, ...]:
    return tuple(word for word in _WORD.findall(text) if word[0].isupper() and word[1:].islower())


def in_lower_case(text: str, words: Container[str]) -> str:
    return _WORD.sub(lambda word: word[0].lower() if word[0] in words else word[0], text) if words else text


def with_capitals(text: str, words: Iterable[str]) -> str:
    """Undoes `in_lower_case`."""
    typed = {word.lower(): word for word in words}
    return _WORD.sub(lambda word: typed.get(word[0], word[0]), text)


class Recaser:
    def __init__(self, alphabet: Alphabet) -> None:
        self._alphabet, self._pieces = alphabet, alphabet.piece_count
        self._row = language_row(alphabet.language)
        self._small = function_words(alphabet.language)

    def ticket_names(self, text: str) -> list[Span]:
        """In BROWN/PETER the surname comes first, where a model takes it for the word however it is spelt."""
        pairs = _SLASHED.finditer(text) if "/" in text else ()
        return [
            Span(*pair.span(), "word")
            for pair in pairs
            if self._is_name(pair[2]) and not self._is_name(pair[1])
        ]

    def sentence_case(self, text: str) -> str | None:
        """Text all in capitals, at the same length and as a sentence is written, if the model reads that
        better. A lone short word is more likely an acronym."""
        if not text.isupper():
            return None
        if not (text.lower() in self._row.short_answers.split() or re.search(r"\w{4}|\w\w\W+\w\w", text)):
            return None
        short = re.fullmatch(r"\W*(\w{4})\W*", text)
        if short and not self._is_common(short[1]):
            return None
        lowered = re.sub(r"(?<=\w)\w|(?<=\W)(?!I\b)\w", lambda letter: letter[0].lower()[0], text)
        words = list(_WORD.finditer(text))
        first = next(place for place, letter in enumerate(text) if letter.isupper())
        initials = sorted({first, *(word.start() for word in self._names_among(words))})
        lowered = OffsetMap(lowered, (Edit(at, at + 1, text[at]) for at in initials)).text
        lower, upper = (self._pieces(each.encode(errors="ignore").decode()) for each in (lowered, text))
        unknown = self._alphabet.unknown_characters
        return lowered if lower <= upper and unknown(lowered) <= unknown(text) else None

    def _names_among(self, words: _Run) -> Iterator[re.Match[str]]:
        """In a text that is all in capitals, a surname is known only by the name beside it."""
        for run in _runs(words, _NAME_JOINTS):
            if is_short(run[0].string) and self._is_full_name(run):
                yield from (word for word in run if not self._is_small(word[0]))
        for run in _runs([word for word in words if self._may_be_name(word[0])], (" ", "/", "-")):
            known = [place for place, word in enumerate(run) if self._is_name(word[0])]
            if known:
                yield from run[known[0] : known[-1] + 2]

    def capital_words(self, text: str) -> list[CapitalWords]:
        """The names and ordinary words in capitals, which a model reads badly. Rare words are left."""
        if not _THREE_CAPITALS.search(text):
            return []
        words = [
            word
            for word in _IN_CAPITALS.finditer(text)
            if word[0].isupper() and len(word[0].lower()) == len(word[0])
        ]
        return [found for run in _runs(words, _NAME_JOINTS) for found in self._read(run)]

    def _read(self, run: _Run) -> Iterator[CapitalWords]:
        text, start, end = run[0].string, run[0].start(), run[-1].end()
        if self._is_full_name(run):
            name = _WORD.sub(lambda word: self._as_in_name(word[0]), text[start:end])
            yield CapitalWords(start, end, text[start] + name[1:], is_full_name=True)
            return
        ordinary = [word for word in run if self._is_small(word[0]) or self._is_common(word[0])]
        for words in _runs(ordinary, (" ", ", ")):
            if len(words[0][0]) == 1 and (words[0].start() == 0 or words[0][0] == "I"):
                words = words[1:]  # It would be a capital anyway.
            if not any(len(word[0]) > 2 for word in words):
                continue
            start, end = words[0].start(), words[-1].end()
            names = {word.start() for word in words if self._is_name(word[0])}
            letters = (text[at] if at in names or at == 0 else text[at].lower() for at in range(start, end))
            yield CapitalWords(start, end, "".join(letters), may_be_acronym=self._may_be_acronym(words))

    def _as_in_name(self, word: str) -> str:
        return word.lower() if self._is_small(word) else word.capitalize()

    def _may_be_acronym(self, run: _Run) -> bool:
        """A short word alone, or one that is a little longer after an article: the SWIFT code."""
        before = run[0].string[: run[0].start()].lower().split()[-1:]
        articles = self._small.difference(self._row.linking_words.split())
        return len(run) == 1 and len(run[0][0]) <= (3 if articles.isdisjoint(before) else 5)

    def _is_full_name(self, run: _Run) -> bool:
        """One word is a name, or the first is rare enough to be one. After a name, any word is a surname."""
        words = [word[0] for word in run if not _INITIAL.match(word.string, word.start())]
        if not 1 < len(words) <= _MOST_WORDS_OF_NAME or self._is_small(words[0]) or self._is_small(words[-1]):
            return False
        if any(self._is_small(word) and len(word) > _LONGEST_PARTICLE for word in words):
            return False
        has_particle = any(map(self._is_small, words))
        words = [word for word in words if not self._is_small(word)]
        if all(map(self._may_be_name, words)):
            return (self._pieces(words[0].lower()) > 1 and not has_particle) or any(map(self._is_name, words))
        first = words[0]
        is_first_name = self._is_name(first) or self._pieces(first.title()) < self._pieces(first.lower())
        return is_first_name and all(map(self._may_be_name, words[:-1]))

    def _is_name(self, word: str) -> bool:
        return self._may_be_name(word) and self._alphabet.is_mostly_capitalised(word)

    def _may_be_name(self, word: str) -> bool:
        pieces = self._pieces(word.title())
        is_likeliest = pieces <= self._pieces(word.lower()) and pieces < self._pieces(word)
        return is_likeliest and not self._is_small(word)

    def _is_small(self, word: str) -> bool:
        return word.lower() in self._small

    def _is_common(self, word: str) -> bool:
        """Whether the vocabulary knows it as a word or a name, and better so than in capitals."""
        lower, upper = self._pieces(word.lower()), self._pieces(word)
        if self._row.capital_nouns or len(word) > 4:
            lower = min(lower, self._pieces(word.title()))
        return len(word) > 2 and lower < upper and lower <= max(1, (len(word) + 1) // 4) + 2 * ("'" in word)


def _runs(words: _Run, joints: tuple[str, ...]) -> list[_Run]:
    runs: list[list[re.Match[str]]] = []
    for word in words:
        last = runs[-1][-1] if runs else None
        between = word.string[last.end() : word.start()] if last else None
        if between in joints or (last and between == ". " and len(last[0]) == 1):
            runs[-1].append(word)
        else:
            runs.append([word])
    return list(runs)
