"""What can be wrong with a translation, and how it is found and told.

Nearly every sentence passes, so each check starts with a test that costs next to nothing.
"""

import itertools
import re
from collections.abc import Iterable, Sequence

from dragoman.decoding.backend import Hypothesis
from dragoman.errors import warn
from dragoman.languages.function_words import FUNCTION_WORDS
from dragoman.languages.notation import respelt
from dragoman.languages.number_words import scales
from dragoman.pipeline.checks import quantities
from dragoman.pipeline.checks.numbers import Languages, changed_numbers, scale_changed
from dragoman.pipeline.results import Notice

ADDED = Notice("text_added", "The translation holds text that its source does not seem to have.")
COPIED = Notice("untranslated", "The model left this text in the source language.")
CUT_OFF = Notice("cut_off", "The translation reached the length limit and was cut off.")
DROPPED = Notice("text_dropped", "The translation is far shorter than its source, and may leave part out.")
LOOPING = Notice("looping", "The translation repeats itself.")
NUMBERS_DIFFER = Notice("numbers_differ", "The translation's numbers differ from the source's.")
REWORDED = Notice("reworded", "The model cannot spell its best wording, so the next best was taken.")
SHORTENED = Notice("looping", "The model lost count of the repeats in this text, so it was given fewer.")
SPAN_PLACED = Notice("span_placed", "The model left out a protected span or a term. Check where it was put.")
UNTRANSLATED = Notice("untranslated", "The model has no translation for this text, so it was copied.")
# These two are reasons to look for a better wording, but too often harmless to tell anyone.
MAYBE_COPIED = Notice("untranslated", "This may be a name or a loanword.")
MAYBE_DROPPED = Notice("text_dropped", "This may only be terse.")
DOUBTS = (MAYBE_COPIED, MAYBE_DROPPED)

_UNITS_DIFFER = "The translation and its source differ in a unit"

_DIGIT = re.compile(r"\d")
_NOT_DIGITS = bytes(byte for byte in range(0xD9) if not 0x30 <= byte <= 0x39)
# A number, with the two words after it.
_FIGURES = re.compile(r"([-−–\d](?:(?<=\d)|\d)[\d.,]*(?<=\d))(?=[\s-]?([^\W_]*|%)(?: ([^\W_]+))?)")
_SCALE_LETTERS = frozenset("kmbKMB")
_BRACKET = re.compile(r"[(\[（]")
_WORD = re.compile(r"(?<!\w)[^\W\d_]+(?!\w)")
_LOOP = re.compile(r"(.{1,24}?)\1{2,}", re.DOTALL)
_SHORTEST_LOOP = 6

# The characters that a language takes for one of English. Most that are not listed take about as many.
_LENGTHS = {"de": 1.15, "es": 1.15, "fr": 1.18, "it": 1.15, "nl": 1.1, "pt": 1.07, "ro": 1.12}
_LENGTHS |= {"am": 0.65, "ar": 0.85, "he": 0.78, "ja": 0.43, "ko": 0.5, "yue": 0.3, "zh": 0.32}
# A translation may be this share of its expected length, give or take the slack, in characters of English.
_SHORTEST, _TERSE, _FULL, _LONGEST = 0.66, 0.76, 0.85, 1.6
_SLACK_BELOW, _SLACK_ABOVE = 10, 18
_LONGEST_GLOSSED = 30  # Models add "(in English)" to names and labels.


_Figure = tuple[str, str, str]


class Checker:
    """Compares what a model wrote with what it read. Either language may be unknown."""

    def __init__(self, source: str | None, target: str | None) -> None:
        self.languages = source, target
        self._translates = bool(source and target and source != target)
        self._lengths = _LENGTHS.get(source or "", 1.0), _LENGTHS.get(target or "", 1.0)
        self._function_words = FUNCTION_WORDS.get(source or "", frozenset()) - FUNCTION_WORDS.get(
            target or "", frozenset()
        )

    def faults(self, source: str, translation: str, ids: Sequence[int], output: Hypothesis) -> list[Notice]:
        """`ids` and `output` are the same two texts as tokens."""
        faults = [] if output.ended else [CUT_OFF]
        if loops(ids, output.ids):
            faults.append(LOOPING)
        if self._translates and not faults:
            fault = self._length_fault(source, translation) or self._copy_fault(source, translation)
            if fault:
                faults.append(fault)
        return faults + self.quantity_faults(source, translation)

    def quantity_faults(self, source: str, translation: str) -> list[Notice]:
        faults, languages = [], self.languages
        has_units = not quantities.WORDS.isdisjoint(source.split())
        if _has_digits(source) or _has_digits(translation):
            ours, theirs = _FIGURES.findall(source), _FIGURES.findall(translation)
            if not _plainly_equal(ours, theirs, languages) and any(
                changed_numbers(source, translation, languages)
            ):
                faults.append(NUMBERS_DIFFER)
            has_units = has_units or any(quantities.may_be_quantity(*words) for _, *words in ours + theirs)
            has_units = has_units or quantities.has_sign(source + translation)
        elif "illion" in source + translation and scale_changed(source, translation, languages):
            faults.append(NUMBERS_DIFFER)
        if has_units:
            names = dict.fromkeys(
                each.unit for each in quantities.changed_units(source, translation, languages)
            )
            faults += (Notice("units_differ", f"{_UNITS_DIFFER}: {name}.") for name in names)
        return faults

    def _length_fault(self, source: str, translation: str) -> Notice | None:
        expected, length = _length(source, self._lengths[0]), _length(translation, self._lengths[1])
        if length + _SLACK_BELOW < _TERSE * expected:
            return DROPPED if length + _SLACK_BELOW < _SHORTEST * expected else MAYBE_DROPPED
        if length - _SLACK_ABOVE > _LONGEST * expected:
            return ADDED
        if expected < _LONGEST_GLOSSED and "(" in translation and not _BRACKET.search(source):
            return ADDED
        return None

    def is_full(self, source: str, translation: str) -> bool:
        """Whether it is about as long as a translation should be."""
        return _length(translation, self._lengths[1]) >= _FULL * _length(source, self._lengths[0])

    def _copy_fault(self, source: str, translation: str) -> Notice | None:
        third = len(source) // 3
        probes = source[third : third + 9], source[-third : 9 - third]
        if third > 12 and probes[0] not in translation and probes[1] not in translation:
            return None
        words, written = _WORD.findall(source), set(_WORD.findall(translation.lower()))
        kept = [word for word in words if word.lower() in written]
        if not kept or len(kept) < 0.7 * len(words):
            return None
        # Names have capitals, and small words only between those: "Bank of America".
        plain = [word for word in words[1:] if word.islower() and word not in self._function_words]
        copied = [word for word in plain if word in written]
        if len(copied) < 0.5 * len(plain):
            return None
        is_sentence = copied and not self._function_words.isdisjoint(map(str.lower, kept))
        if is_sentence or len(copied) > 3:
            return COPIED
        return MAYBE_COPIED if len(kept) == len(words) else None


def is_reworded(source: str, translation: str) -> bool:
    """Whether most of the source's words are gone. In a sentence, its names do not count."""
    words, written = _WORD.findall(source), set(_WORD.findall(translation.lower()))
    plain = [word for word in words if word.islower()]
    words = plain if len(plain) > 2 else words
    return 2 * sum(word.lower() in written for word in words) < len(words)


def _length(text: str, ratio: float) -> float:
    """In characters of English. Latin names and numbers are as long in a compact script as anywhere."""
    latin = len(text.encode("ascii", "ignore").replace(b" ", b"")) if ratio < 1 else 0
    return latin + (len(text) - latin) / ratio


def _has_digits(text: str) -> bool:
    """Sifting bytes is far faster than a search. The digits of other scripts lie past Hebrew, at 0xD9."""
    left = text.encode(errors="replace").translate(None, _NOT_DIGITS)
    return bool(left) and (left.isdigit() or bool(_DIGIT.search(text)))


def _plainly_equal(ours: list[_Figure], theirs: list[_Figure], languages: Languages) -> bool:
    """Whether the same figures stand in both in the same order, each in its language's notation."""
    if len(ours) != len(theirs):
        return False
    for (figure, word, following), (written, its_word, its_following) in zip(ours, theirs, strict=True):
        if written != (figure if figure.isdigit() else respelt(figure, languages)):
            return False
        power = _power(word, following, languages[0])
        if power is None or power != _power(its_word, its_following, languages[1]):
            return False
    return True


def _power(word: str, following: str, language: str | None) -> int | None:
    """The power of ten in the two words after a figure. None where that takes a closer look."""
    known = scales(language)
    if word in _SCALE_LETTERS or word[:1].isdigit() or word >= "\u3000" or following.lower() in known:
        return None
    return known.get(word.lower(), 0)


def warn_of(place: str, notices: Iterable[Notice]) -> None:
    for message in messages_at(place, notices):
        warn(message)


def messages_at(place: str, notices: Iterable[Notice]) -> list[str]:
    return [f"{place}: {message}" for message in dict.fromkeys(notice.message for notice in notices)]


def loops(source: Sequence[int], target: Sequence[int]) -> bool:
    """Whether the target says something three times running, at clearly greater length than the source."""
    if len(target) - len(set(target)) < _SHORTEST_LOOP - 2:
        return False
    if len(target) - len(set(itertools.pairwise(target))) < _SHORTEST_LOOP - 2:
        return False
    longest = _longest_loop(target)
    return longest >= _SHORTEST_LOOP and longest > 1.5 * _longest_loop(source) + 2


def _longest_loop(ids: Sequence[int]) -> int:
    """Each id is written as one character, so that a regular expression can find what repeats."""
    return max((len(loop[0]) for loop in _LOOP.finditer("".join(map(chr, ids)))), default=0)
