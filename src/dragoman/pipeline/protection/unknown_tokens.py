"""Puts back a letter that a model meant but cannot write.

A model whose vocabulary lacks Ö was trained on "⁇lpreise", and so writes that. The rest of the word often
settles the letter: by its language's stems, or because the vocabulary has the word in the other case.
"""

import functools
import re
from collections.abc import Iterator

from dragoman.languages.table import language_row
from dragoman.model_store.vocabulary import Vocabulary
from dragoman.pipeline.alignment.pieces import piece_ranges

UNKNOWN_CHARACTER = "⁇"
"""Stands for the unknown token in a model's output."""

_LEAST_EVIDENCE = 4
_WORD_WITH_GAP = re.compile(
    rf"(?<![^\W\d_])(?<!{UNKNOWN_CHARACTER})[^\W\d_]*+(?:{UNKNOWN_CHARACTER}[^\W\d_]*+)+"
)


class UnknownFiller:
    def __init__(self, vocabulary: Vocabulary, unknown: int, language: str | None) -> None:
        self._vocabulary = vocabulary
        self._unknown = unknown
        self._language = language

    def fill(self, text: str) -> str:
        """The text, at the same length, with each gap filled that its word settles."""
        return _WORD_WITH_GAP.sub(self._fill_word, text)

    def _fill_word(self, found: re.Match[str]) -> str:
        word = found[0]
        first = not any(map(str.isalnum, found.string[: found.start()]))
        if word == UNKNOWN_CHARACTER and not first:
            return word  # It could be any character. Only at the start is it a word of one capital (À).
        for place in [place for place, character in enumerate(word) if character == UNKNOWN_CHARACTER][:3]:
            letter = self._by_stem(word, place) or self._by_vocabulary(word, place)
            letter = letter.upper() if letter and first and place == 0 else letter
            word = word[:place] + (letter or UNKNOWN_CHARACTER) + word[place + 1 :]
        return word

    def _by_stem(self, word: str, place: int) -> str | None:
        # Romanian's ș and ț are also written with a cedilla.
        plain = word.lower().replace("ş", "ș").replace("ţ", "ț") + "."
        if len(plain) != len(word) + 1:
            return None
        fits: dict[str, int] = {}
        for stem in language_row(self._language).stems.split():
            anywhere, stem = stem.startswith("-"), stem.lstrip("-").rstrip("-")
            for index, letter in enumerate(stem[: place + 1]):
                start = place - index
                if letter.isascii() or not (anywhere or start == 0):
                    continue
                if plain.startswith(stem[:index] + UNKNOWN_CHARACTER + stem[index + 1 :], start):
                    for each in self._unwritable(letter, word, place):
                        fits[each] = max(fits.get(each, 0), len(stem))
        return _clear_winner(fits, lead=1)

    def _unwritable(self, letter: str, word: str, place: int) -> Iterator[str]:
        """The letter in the case that suits its place, if the model could not have written it."""
        capitals = len(word) > 2 and word.isupper()
        for each in (letter.upper(),) if capitals else (letter, letter.upper()) if place == 0 else (letter,):
            if not self._writes(each):
                yield each
                return

    def _by_vocabulary(self, word: str, place: int) -> str | None:
        if place > 0 and not word.isupper():
            return None
        evidence = {
            letter: self._piece_over(word[:place] + letter + word[place + 1 :], place)
            for letter in self._lost_capitals
        }
        letter = _clear_winner(evidence, lead=2)
        return letter if letter and evidence[letter] >= _LEAST_EVIDENCE else None

    def _piece_over(self, word: str, place: int) -> int:
        """The length of the longest piece that covers `place`, with the word in lower case or capitalised."""
        longest = 0
        for form in (word.lower(), word.capitalize()):
            ids = self._vocabulary.encode_target(form)
            if self._unknown not in ids:
                ranges = piece_ranges([self._vocabulary.target_piece(token) for token in ids], form)
                longest = max([longest, *(end - start for start, end in ranges if start <= place < end)])
        return longest

    @functools.cached_property
    def _lost_capitals(self) -> list[str]:
        """Latin, Greek and Cyrillic capitals that the vocabulary has only in lower case."""
        capitals = (chr(code) for code in range(0x41, 0x530) if chr(code).isupper())
        return [each for each in capitals if self._writes(each.lower()) and not self._writes(each)]

    def _writes(self, text: str) -> bool:
        return self._unknown not in self._vocabulary.encode_target(text)


def _clear_winner(evidence: dict[str, int], lead: int) -> str | None:
    ranked = sorted(evidence, key=evidence.__getitem__, reverse=True)
    if not ranked or (len(ranked) > 1 and evidence[ranked[0]] - evidence[ranked[1]] < lead):
        return None
    return ranked[0]
