"""Numbers as languages spell them."""

import functools
import re
from collections.abc import Iterator

from dragoman.languages.table import HAN_NUMBERS, any_of, in_any_language, language_row, numbered, scales

_JOINTS = in_any_language("number_joints")
_ENDING = f"(?:{any_of('number_endings')})?"
_ROMAN = re.compile(r"\b(X{0,3})(IX|IV|V?I{0,3})(?<=[IVX])(?:e|ème|er)?\b")
_ROMAN_UNITS = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
_LONGEST_RUN = 12


def spelt_values(text: str, language: str | None) -> Iterator[int]:
    """Every value that some run of its words may have: "twenty-five" gives 20, 25 and 5."""
    for tens, units in _ROMAN.findall(text):
        yield 10 * len(tens) + _ROMAN_UNITS.index(units)
    text = text.lower()
    for word in re.findall(r"\w+-\w+", language_row(language).numbers):
        text = text.replace(word, word.replace("-", ""))
    run: list[int] = []
    for word in re.findall(r"[\u3007\u4e00-\u9fff]|[^\W\d_\u3007\u4e00-\u9fff]+|[^\s-]", text):
        parts = word_values(word, language)
        if not parts and word not in _JOINTS:
            run = []
        for part in parts:
            run = [*run[-_LONGEST_RUN:], part]
            yield from (_total(run[start:]) for start in range(len(run)))
        if parts:
            yield from _lexicon(language)[2].get(word, ())


@functools.lru_cache(4096)
def word_values(word: str, language: str | None) -> tuple[int, ...]:
    """The numbers of which a word in lower case is made, if it is made of nothing else."""
    values, part, _ = _lexicon(language)
    found: list[int] = []
    place = 0
    while len(found) < _LONGEST_RUN and (match := part.match(word, place)):
        found.append(values[match[1]])
        place = match.end()
    if place < min(3, len(word)) and word[place:] not in ("o", "a", "e", "as", "os"):
        return ()
    return tuple(found) if re.fullmatch(_ENDING, word[place:]) else ()


def _total(parts: list[int]) -> int:
    """A power of ten multiplies the smaller parts before it."""
    terms: list[int] = []
    for part in parts:
        factor = 0
        while terms and terms[-1] < part and str(part).rstrip("0") == "1" and (part > 10 or terms[-1] > 1):
            factor += terms.pop()
        terms.append(part * (factor or 1))
    return sum(terms)


@functools.cache
def _lexicon(language: str | None) -> tuple[dict[str, int], re.Pattern[str], dict[str, list[int]]]:
    """Each word's value, a pattern for the next part of a compound, and all the values of each word."""
    listed = list(numbered(f"{language_row(language).numbers} {HAN_NUMBERS}".replace("-", "")))
    meanings: dict[str, list[int]] = {}
    for word, value in listed:
        meanings.setdefault(word, []).append(value)
    values = dict(listed) | {word: 10**power for word, power in scales(language).items()}
    words = "|".join(sorted(values, key=len, reverse=True))
    joints = "|".join(language_row(language).number_joints.split())
    return values, re.compile(f"(?:(?<=.)(?:{joints}))??({words})"), meanings
