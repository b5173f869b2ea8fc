"""Finds where a translation has one unit of time for another.

These words have many other uses, and many right translations lack them: "a two-week trial", "quinzenal". So
only a unit that is replaced counts, and only after the same number or in a few words.
"""

import functools
import re
from typing import NamedTuple

from dragoman.languages.durations import duration_words
from dragoman.languages.number_words import word_values
from dragoman.languages.table import Languages
from dragoman.text.words import in_word, is_short

_WORD_BEFORE = re.compile(r"([\w.,]+)(?: de)?[\s-]?$")
_LOOK_BACK = 24


class Duration(NamedTuple):
    unit: str
    start: int
    end: int
    """Of the unit alone."""
    number: tuple[int, ...]
    """Its digits or the values of its word. Empty if it follows no number."""


def replaced_durations(source: str, translation: str, languages: Languages) -> list[Duration]:
    """Those of the source."""
    ours = _durations(source, languages[0])
    theirs = _durations(translation, languages[1]) if ours else []
    units, their_units = ({each.unit for each in side} for side in (ours, theirs))
    numbers = {each.number for each in theirs if each.unit not in units and (each.number or is_short(source))}
    return [each for each in ours if each.unit not in their_units and each.number in numbers]


def duration_name(duration: Duration, language: str | None) -> str:
    return duration_words(language)[duration.unit][0 if duration.number in ((), (1,)) else -1]


def _durations(text: str, language: str | None) -> list[Duration]:
    pattern, units = _words(language)
    found = []
    for word in pattern.finditer(text.replace("İ", "I").lower()) if units else ():
        start, end = word.span()
        if in_word(word[0][0]) and text[start - 1 : start].isalpha():
            continue
        before = _WORD_BEFORE.search(word.string, max(start - _LOOK_BACK, 0), start)
        found.append(Duration(units[word[0]], start, end, _number(before[1], language) if before else ()))
    return found


def _number(word: str, language: str | None) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", word))) or word_values(word, language)


@functools.cache
def _words(language: str | None) -> tuple[re.Pattern[str], dict[str, str]]:
    units = {form.lower(): unit for unit, forms in duration_words(language).items() for form in forms if form}
    words = (re.escape(word) + r"\b" * in_word(word[-1]) for word in sorted(units, key=len, reverse=True))
    return re.compile("|".join(words)), units
