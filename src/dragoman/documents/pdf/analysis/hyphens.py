"""Decides what a line's end stands for: a space, a hyphen that belongs to the word, or nothing."""

import itertools
import re
from collections.abc import Iterable, Sequence

from dragoman.documents.pdf.analysis.frames import TextLine
from dragoman.documents.pdf.analysis.prose import word_set
from dragoman.text.words import is_unspaced

_HYPHENS = "-‐\xad"
_WORDS = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_BROKEN = re.compile(r"((?:[^\W\d_]+-)*)([^\W\d_]+)[-‐]$")
_ADDRESS = re.compile(r"(?:https?:|www\.|doi:)\S*$")
_KOREAN_ENDING = re.compile(
    "들?(?:[이가을를은는의에와과로도만고며]|으로|에서|에게|부터|까지|입니다)|들|[했됐었았겠]\\w*|[습합됩]?니다|다|[하되][는며고여어]"
)
_CONJUNCTIONS = frozenset({"and", "or", "to", "und", "oder", "bzw", "ou", "et", "en", "og", "och"})
# Halves that hardly ever make one word with the other.
_FIRST_HALVES = word_set("self non well cross half ill open high low long short real fine large third")
_SECOND_HALVES = word_set("based specific related like free level scale term known driven oriented aware")


class Vocabulary:
    """A document's own words are the best dictionary for it, in any language."""

    def __init__(self, blocks: Iterable[Sequence[TextLine]]) -> None:
        self._words: set[str] = set()
        breaks = []
        for lines in blocks:
            is_broken = False
            for line, after in itertools.zip_longest(lines, lines[1:]):
                words = _WORDS.findall(line.text.lower().replace("‐", "-"))[is_broken:]
                is_broken = line.text[-1] in _HYPHENS
                self._words.update(words[: len(words) - is_broken])
                if is_broken and after and (halves := _halves(line.text, after.text)):
                    breaks.append(halves)
        for word in [word for word in self._words if "-" in word]:
            parts = word.split("-")
            self._words.update(parts, map("-".join, itertools.pairwise(parts)))
        self._stems = {word[:length] for word in self._words for length in range(5, min(len(word), 14) + 1)}
        whole = sum(first + second in self._words for _, first, second in breaks)
        compounds = sum(f"{first}-{second}" in self._words for _, first, second in breaks)
        self._never_hyphenates = whole == 0 and compounds > 1

    def knows(self, word: str) -> bool:
        return word.lower() in self._words

    def joint(self, before: str, after: str) -> tuple[bool, bool]:
        """Whether the hyphen that ends `before` goes, and whether a space follows."""
        end = before[-1]
        if end == "\xad":
            return True, False
        if end in "/._-=?&#:" and _ADDRESS.search(before[-200:]):
            goes_on = end in "-_=&" or bool(re.match(r"\S*[/.]\w|[a-z\d/]\S*$", after[:200]))
            return False, not goes_on
        if end in _HYPHENS and before[-2:-1].strip():
            halves = _halves(before, after)
            if halves and halves[2] in _CONJUNCTIONS and halves[1] + halves[2] not in self._words:
                # "Pre- and post-war" has a space, and "back-to-back" has none.
                _, first, second = halves
                return False, f"{first}-{second}" not in self._words and not after.startswith(
                    "-", len(second)
                )
            is_capitals = before[-3:-1].isupper() and after[:2].isupper()
            return bool(halves and self._is_one_word(*halves, after[0].islower() or is_capitals)), False
        if (end in "–—/@" and before[-2:-1].strip()) or after.startswith("://"):
            return False, False
        if "가" <= end <= "힣" and (word := _WORDS.match(after)):  # Korean lines may break inside a word.
            whole = before.split()[-1] + word[0]
            return False, not (whole in self._words or _KOREAN_ENDING.fullmatch(word[0]))
        return False, not (is_unspaced(end) or is_unspaced(after[0]))

    def _is_one_word(self, earlier: str, first: str, second: str, is_lower: bool) -> bool:
        words = self._words
        if f"{first}-{second}" in words:
            return False
        if first + second in words:
            return True
        if not is_lower or self._never_hyphenates or len(first) < 2:
            return False
        if (first + second)[: len(first) + 3] in self._stems:
            return True
        if first in _FIRST_HALVES or second in _SECOND_HALVES:
            return len(second) < 4
        are_words = first in words and second in words
        return not (
            (are_words and (min(len(first), len(second)) > 3 or earlier)) or (earlier and first in words)
        )


def _halves(before: str, after: str) -> tuple[str, str, str] | None:
    """Any earlier parts of a compound, and the letters on both sides of the break."""
    first, second = _BROKEN.search(before[-40:].lower()), re.match(r"[^\W\d_]+", after[:40].lower())
    return (first[1], first[2], second[0]) if first and second else None
