"""What can be wrong with a translation, and how it is found and told."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from dragoman.errors import warn
from dragoman.pipeline.results import Notice
from dragoman.pipeline.sentence import Attempt

CUT_OFF = Notice("cut_off", "The translation reached the length limit and was cut off.")
LOOPING = Notice("looping", "The translation repeats itself.")
NUMBERS_DIFFER = Notice("numbers_differ", "The translation's numbers differ from the source's.")
REWORDED = Notice("reworded", "The model cannot spell its best wording, so the next best was taken.")
SPAN_PLACED = Notice("span_placed", "The model left out a protected span or a term. Check where it was put.")
UNTRANSLATED = Notice("untranslated", "The model has no translation for this text, so it was copied.")

_DIGITS = re.compile(r"\d+")
_NUMBER = re.compile(r"\d{1,3}(?:[.,'\s]\d{3})+(?!\d)|\d+")
_LOOP = re.compile(r"(.{1,24}?)\1{2,}", re.DOTALL)
_SHORTEST_LOOP = 6


def check(attempt: Attempt) -> Iterator[Notice]:
    if not attempt.best.ended:
        yield CUT_OFF
    if loops(attempt.source, attempt.best.ids):
        yield LOOPING
    if numbers_differ(attempt.protected.model_input.text, attempt.draft.text):
        yield NUMBERS_DIFFER
    if attempt.ban_unknown:
        yield REWORDED
    if attempt.protected.constraints and attempt.draft.missing(attempt.protected):
        yield SPAN_PLACED


def warn_of(place: str, notices: Iterable[Notice]) -> None:
    for message in dict.fromkeys(notice.message for notice in notices if notice.serious):
        warn(f"{place}: {message}")


def numbers_differ(source: str, translation: str) -> bool:
    """Whatever their order, their script, and the signs that group thousands or start decimals."""
    if _DIGITS.findall(source) == _DIGITS.findall(translation):
        return False
    return _numbers(source) != _numbers(translation)


def _numbers(text: str) -> list[str]:
    runs = ("".join(_DIGITS.findall(number)) for number in _NUMBER.findall(text))
    return sorted("".join(str(unicodedata.digit(digit)) for digit in run).lstrip("0") for run in runs)


def loops(source: Sequence[int], target: Sequence[int]) -> bool:
    """Whether the target says something three times running, at clearly greater length than the source."""
    if len(target) - len(set(target)) < _SHORTEST_LOOP - 2:
        return False
    longest = _longest_loop(target)
    return longest >= _SHORTEST_LOOP and longest > 1.5 * _longest_loop(source) + 2


def _longest_loop(ids: Sequence[int]) -> int:
    """Each id is written as one character, so that a regular expression can find what repeats."""
    return max((len(loop[0]) for loop in _LOOP.finditer("".join(map(chr, ids)))), default=0)
