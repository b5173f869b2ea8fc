"""Checks a translation that a person has changed or chosen, by its text alone: no search wrote all of it."""

import re
from collections import Counter

from dragoman.decoding.backend import Hypothesis
from dragoman.languages.codes import normalise_language
from dragoman.languages.notation import NUMBER
from dragoman.pipeline.checks.faults import Checker
from dragoman.pipeline.checks.numbers import changed_numbers
from dragoman.pipeline.results import Notice
from dragoman.text.offsets import Edit, OffsetMap, blanked, compose
from dragoman.text.spans import find_spans
from dragoman.text.words import Range, word_ranges

SPAN_LOST = Notice("text_dropped", "An address, code or placeholder of the source is missing or has changed.")
_NUMBERS = re.compile(rf"(?:{NUMBER.pattern})(?:[-/](?:{NUMBER.pattern}))*")  # A date is one, too.


class CorrectionChecker:
    """For one sentence. Either language may be unknown."""

    def __init__(self, sentence: str, source: str | None, target: str | None) -> None:
        self._languages = source and normalise_language(source), target and normalise_language(target)
        self._checker = Checker(*self._languages)
        self._sentence = compose(sentence).text
        self._prose, self._spans = _parted(self._sentence)

    def warnings(self, translation: str) -> tuple[Notice, ...]:
        prose, spans = _parted(translation)
        written = Hypothesis(_word_ids(prose), 0.0, 0.0, ended=True)
        faults = self._checker.text_faults(self._prose, prose, _word_ids(self._prose), written)
        found = [fault.warning for fault in faults if fault.warning]
        # Beside other words a span may not be seen as one, so it is also sought as plain text.
        if any(prose.count(span) < times for span, times in (self._spans - spans).items()):
            found.append(SPAN_LOST)
        return tuple(dict.fromkeys(found))

    def departs(self, prefix: str) -> bool:
        """Whether it has a span or a number that the source lacks. A search would add the source's too."""
        prose, spans = _parted(prefix)
        if any(span not in self._spans and span not in self._prose for span in spans):
            return True
        return bool(changed_numbers(self._prose, prose, self._languages)[1])


def fixed_places(text: str) -> list[Range]:
    """Of its protected spans and numbers, in order. Each is right or wrong only as a whole."""
    spans = find_spans(text)
    numbers = (found.span() for found in _NUMBERS.finditer(blanked(text, spans)))
    return sorted([*((span.start, span.end) for span in spans), *numbers])


def _parted(text: str) -> tuple[str, Counter[str]]:
    """A text's prose, and its protected spans."""
    spans = find_spans(text)
    prose = OffsetMap(text, (Edit(start, end, " ") for start, end, _ in spans)).text
    return prose, Counter(text[start:end] for start, end, _ in spans)


def _word_ids(text: str) -> tuple[int, ...]:
    """A loop shows in words as it does in tokens."""
    ids: dict[str, int] = {}
    return tuple(ids.setdefault(text[start:end], len(ids)) for start, end in word_ranges(text))
