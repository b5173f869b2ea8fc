"""What can be wrong with a translation, and how it is found and told.

Nearly every sentence passes, so each check starts with a test that costs next to nothing.
"""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dragoman.decoding.backend import Hypothesis
from dragoman.errors import NoticeKind
from dragoman.languages.durations import may_name_duration
from dragoman.languages.notation import respelt
from dragoman.languages.table import (
    Languages,
    function_words,
    in_any_language,
    language_row,
    scales,
    unit_forms,
)
from dragoman.pipeline.protection.unknown_tokens import UNKNOWN_CHARACTER
from dragoman.pipeline.results import Notice
from dragoman.pipeline.searching import Attempt
from dragoman.text.offsets import blanked
from dragoman.text.words import SENTENCE_ENDS

REWORDED = Notice("reworded", "The model cannot spell its best translation, so the next best was taken.")
SHORTENED = Notice("looping", "The model lost count of the repeats in this text, so it was given fewer.")
SPAN_PLACED = Notice("span_placed", "The model left out a protected span or a term. Check where it was put.")
UNTRANSLATED = Notice("untranslated", "The model has no translation for this text, so it was copied.")


class Fault(NamedTuple):
    name: str
    """Its row in the table of remedies."""
    warning: Notice | None = None
    """What to tell the user if it stays."""


def _fault(kind: NoticeKind, message: str) -> Fault:
    return Fault(kind, Notice(kind, message))


# Where one of these stays, restoration makes up for it: they never reach the output.
MISSING_TERM = Fault("missing_term", SPAN_PLACED)
MISSING_PLACEHOLDER = Fault("missing_placeholder", SPAN_PLACED)
REPEATED_PLACEHOLDER = Fault("repeated_placeholder")
UNSPELLABLE = Fault(
    "unspellable", Notice("reworded", "The model cannot write a character, which is left out.")
)

TERM_FORCED = Fault(
    "term_forced", Notice("span_placed", "The model had to be forced to write a term. Check the sentence.")
)
ADDED = _fault("text_added", "The translation holds text that its source does not seem to have.")
COPIED = _fault("untranslated", "The model left this text in the source language.")
CUT_OFF = _fault("cut_off", "The translation reached the length limit and was cut off.")
DROPPED = _fault("text_dropped", "The translation is far shorter than its source, and may leave part out.")
GUESSED = _fault("text_added", "The model is only guessing at this sentence, and may have invented text.")
LOOPING = _fault("looping", "The translation repeats itself.")
NUMBERS_DIFFER = _fault("numbers_differ", "The translation's numbers differ from the source's.")
UNITS_DIFFER = Fault("units_differ")  # Each has a warning that names its unit.

# Doubts are reasons to search again, but too often harmless to tell anyone: a name, or a terse translation.
MAYBE_COPIED = Fault("maybe_untranslated")
MAYBE_DROPPED = Fault("maybe_text_dropped")
DOUBTS = frozenset({MAYBE_COPIED, MAYBE_DROPPED})

_DIGIT = re.compile(r"\d")
_NOT_DIGITS = bytes(byte for byte in range(0xD9) if not 0x30 <= byte <= 0x39)
# A number, with the two words after it.
_FIGURES = re.compile(r"([-−–\d](?:(?<=\d)|\d)[\d.,]*(?<=\d))(?=[\s-]?([^\W_]*|%)(?: ([^\W_]+))?)")
_SCALE_LETTERS = frozenset("kmbKMB")
_UNITS = unit_forms()
# A text without digits has a quantity only if it holds one of these between spaces.
_UNIT_WORDS = frozenset(form + end for form in _UNITS if len(form) > 3 for end in ("", ".", ",", "?", "!"))
_UNIT_SYMBOLS = (*"$€£¥₹°", "USD", "EUR", "GBP", "CHF")
_BEFORE_UNIT = frozenset(
    words.split()[0] for words in in_any_language("before_unit") + in_any_language("per_cent")
)
_UNIT_PREFIXES = tuple(affix[1:] for affix in in_any_language("unit_affixes") if affix.startswith("^"))
_BRACKET = re.compile(r"[(\[（]")
_WORD = re.compile(r"(?<!\w)[^\W\d_]+(?!\w)")
_LOOP = re.compile(r"(.{1,24}?)\1{2,}", re.DOTALL)
_SHORTEST_LOOP = 6

# A translation may be this share of its expected length, give or take the slack, in characters of English.
_SHORTEST, _TERSE, _FULL, _LONGEST = 0.66, 0.76, 0.85, 1.6
_SLACK_BELOW, _SLACK_ABOVE = 10, 18
_LONGEST_GLOSSED = 30  # Models add "(in English)" to names and labels.


_Figure = tuple[str, str, str]


class Checked(NamedTuple):
    attempt: Attempt
    faults: list[Fault]

    def warnings(self) -> tuple[Notice, ...]:
        """Of the faults, and of where the search had to depart from what the model would write."""
        plan = self.attempt.plan
        found = [fault.warning for fault in self.faults if fault.warning]
        if MAYBE_COPIED in self.faults and plan.sentence[-1] in SENTENCE_ENDS and COPIED.warning:
            found.append(COPIED.warning)
        if plan.ban_unknown:
            found.append(REWORDED)
        if plan.cuts:
            found.append(SHORTENED)
        return tuple(dict.fromkeys(found))


class Checker:
    """Compares what a model wrote with what it read. Either language may be unknown."""

    def __init__(self, source: str | None, target: str | None) -> None:
        self._languages = source, target
        self.translates = bool(source and target and source != target)
        self._lengths = language_row(source).length, language_row(target).length
        self._function_words = function_words(source) - function_words(target)

    def check(self, attempt: Attempt) -> Checked:
        source, translation = compared(attempt)
        faults = self.text_faults(source, translation, attempt.source, attempt.hypothesis)
        return Checked(attempt, draft_faults(attempt) + faults)

    def may_be_offered(self, alternative: Attempt, best: Attempt) -> bool:
        """An alternative has no warnings, so it holds every span, and every quantity that `best` does."""
        if draft_faults(alternative):
            return False
        faults = self._quantity_faults(*compared(alternative))
        return not faults or set(faults) <= set(self._quantity_faults(*compared(best)))

    def text_faults(
        self, source: str, translation: str, ids: Sequence[int], output: Hypothesis
    ) -> list[Fault]:
        """`ids` and `output` are the same two texts as tokens."""
        faults = [] if output.ended else [CUT_OFF]
        if loops(ids, output.ids):
            faults.append(LOOPING)
        if self.translates and not faults:
            fault = self._length_fault(source, translation) or self._copy_fault(source, translation)
            if fault:
                faults.append(fault)
        return faults + self._quantity_faults(source, translation)

    def _quantity_faults(self, source: str, translation: str) -> list[Fault]:
        return self._figure_faults(source, translation) + self._duration_faults(source, translation)

    def _duration_faults(self, source: str, translation: str) -> list[Fault]:
        side = 0 if language_row(self._languages[0]).durations else 1  # Another language needs Babel.
        if not may_name_duration((source, translation)[side], self._languages[side]):
            return []
        from dragoman.pipeline.checks.durations import replaced_durations

        return _unit_faults(each.unit for each in replaced_durations(source, translation, self._languages))

    def _figure_faults(self, source: str, translation: str) -> list[Fault]:
        languages, has_units = self._languages, not _UNIT_WORDS.isdisjoint(source.split())
        has_digits = _has_digits(source) or _has_digits(translation)
        if has_digits:
            ours, theirs = _FIGURES.findall(source), _FIGURES.findall(translation)
            may_differ = not _plainly_equal(ours, theirs, languages)
            has_units = has_units or any(_may_be_quantity(*words) for _, *words in ours + theirs)
            has_units = has_units or any(map((source + translation).__contains__, _UNIT_SYMBOLS))
        else:
            may_differ = "illion" in source + translation
        if not (may_differ or has_units):
            return []
        from dragoman.pipeline.checks import numbers, quantities  # Their patterns take a while to compile.

        faults = []
        if may_differ and has_digits and any(numbers.changed_numbers(source, translation, languages)):
            faults.append(NUMBERS_DIFFER)
        if may_differ and not has_digits and numbers.scale_changed(source, translation, languages):
            faults.append(NUMBERS_DIFFER)
        changed = quantities.changed_units(source, translation, languages) if has_units else ()
        return faults + _unit_faults(each.unit for each in changed)

    def _length_fault(self, source: str, translation: str) -> Fault | None:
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
        return self.length_ratio(source, translation) >= _FULL

    def length_ratio(self, source: str, translation: str) -> float:
        """It is 1 for a translation of the length that is usual between these languages."""
        return _length(translation, self._lengths[1]) / max(_length(source, self._lengths[0]), 1)

    def _copy_fault(self, source: str, translation: str) -> Fault | None:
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


def _unit_faults(units: Iterable[str]) -> list[Fault]:
    message = "The translation and its source differ in a unit: {}."
    return [_fault("units_differ", message.format(unit)) for unit in dict.fromkeys(units)]


def compared(attempt: Attempt) -> tuple[str, str]:
    """What the model read and wrote, with blanks for the placeholders that it left out or repeated."""
    protected, draft = attempt.protected, attempt.draft
    if not protected.spans or draft.fulfils(protected):
        return protected.model_input.text, draft.text
    missing = [protected.model_input.forward(span.source) for span in draft.missing(protected)]
    return blanked(protected.model_input.text, missing), blanked(draft.text, draft.surplus)


def draft_faults(attempt: Attempt) -> list[Fault]:
    protected, draft = attempt.protected, attempt.draft
    faults = []
    if protected.spans:
        faults += [MISSING_TERM if span.term else MISSING_PLACEHOLDER for span in draft.missing(protected)]
        faults += [REPEATED_PLACEHOLDER] * len(draft.surplus)
    if UNKNOWN_CHARACTER in draft.text:
        faults.append(UNSPELLABLE)
    return faults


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


def _may_be_quantity(word: str, following: str) -> bool:
    """A quick look at the two words after a number."""
    word = word.lower()
    if word in _UNITS or following.lower() in _UNITS or word >= "\u3000":
        return True
    return word in _BEFORE_UNIT or following in _BEFORE_UNIT or word.startswith(_UNIT_PREFIXES)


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
