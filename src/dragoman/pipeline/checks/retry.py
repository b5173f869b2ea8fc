"""Checks a sentence's translation, and looks for a better wording where a check fails."""

import dataclasses
import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

from dragoman.decoding.scheduling.scheduler import Job
from dragoman.languages.notation import NUMBER, respelt
from dragoman.pipeline.checks.faults import ADDED, COPIED, DOUBTS, is_reworded
from dragoman.pipeline.checks.numbers import changed_numbers
from dragoman.pipeline.checks.quantities import changed_units, unit_name
from dragoman.pipeline.lookup.glossary import Term
from dragoman.pipeline.options import Options
from dragoman.pipeline.protection.protector import ProtectedSentence
from dragoman.pipeline.protection.unknown_tokens import UNKNOWN_CHARACTER
from dragoman.pipeline.results import Notice
from dragoman.pipeline.sentence import Attempt, SentenceTranslator, confidence

Retry = Callable[[], Job[list[Attempt]]]

_SHORT = 60  # Characters. A longer sentence reads the same to a model with and without its full stop.
# Where the first wording may well be right, another must have this share of its confidence.
_NEARLY_AS_SURE = 0.75
_FAIRLY_SURE = 0.5
_AS_SURE = 0.9
_DRAWS = 3


class Retrier:
    def __init__(self, steps: SentenceTranslator) -> None:
        self._steps = steps
        self._checker = steps.checker

    def checked(self, attempt: Attempt, options: Options) -> Job[tuple[Attempt, tuple[Notice, ...]]]:
        """The wording to use, and what to warn of."""
        faults = self._faults(attempt)
        if faults and not attempt.is_guess:
            attempt, faults = yield from self._mend(attempt, faults, options)
        certain = [fault for fault in faults if fault not in DOUBTS] if faults else faults
        return attempt, (*certain, *attempt.notices())

    def _faults(self, attempt: Attempt) -> list[Notice]:
        source, translation = attempt.compared()
        return self._checker.faults(source, translation, attempt.source, attempt.best)

    def _mend(
        self, first: Attempt, faults: list[Notice], options: Options
    ) -> Job[tuple[Attempt, list[Notice]]]:
        """The best wording that passes, or else the best with the fewest of these faults, and its faults."""
        best = first, faults
        for retry in self._retries(first, faults, options):
            for attempt in (yield from retry()):
                if self._may_replace(attempt, *best):
                    left = self._faults(attempt)
                    if not left:
                        return attempt, left
                    if _certain(left) < _certain(best[1]) and not _same_doubt(left, faults):
                        best = attempt, left
        return best

    def _may_replace(self, attempt: Attempt, other: Attempt, faults: list[Notice]) -> bool:
        """A wording that merely slips past the checks would turn a warning into a silent error."""
        draft = attempt.draft
        if not draft.text or UNKNOWN_CHARACTER in draft.text or not draft.fulfils(attempt.protected):
            return False
        kinds, texts = {fault.kind for fault in faults}, attempt.compared()
        if "text_dropped" in kinds and not self._checker.is_full(*texts):
            return False
        if "untranslated" in kinds and not is_reworded(*texts):
            return False
        least = 0.0 if _certain(faults) else max(_NEARLY_AS_SURE * confidence(other.best), _FAIRLY_SURE)
        return confidence(attempt.best) >= least

    def _retries(self, first: Attempt, faults: list[Notice], options: Options) -> Iterator[Retry]:
        """The cheapest and least forced come first."""
        steps, protected = self._steps, first.protected
        kinds = {fault.kind for fault in faults}
        pinned = self._pinned(first, options) if kinds & {"numbers_differ", "units_differ"} else None

        def search(sentence: ProtectedSentence, options: Options, **how: Any) -> Retry:
            return functools.partial(steps.wordings, sentence, options, **how)

        if options.sample_seed is not None:
            for draw in range(1, _DRAWS + 1):
                again = dataclasses.replace(options, sample_seed=options.sample_seed + (draw << 32))
                yield search(pinned if pinned and draw > 1 else protected, again)
            return
        if "looping" in kinds and (shorter := protected.with_fewer_repeats()):
            yield search(shorter, options, wide=True)
            yield search(shorter, options, no_loops=True)
            return
        if pinned and steps.beam(options) == 1:
            yield search(pinned, options)
        if ADDED in faults and "(" in first.draft.text:
            yield search(protected, options, like=first, without="(")
        yield search(protected, options, wide=True, like=first)
        if not _certain(faults):
            return
        if pinned:
            yield search(pinned, options, wide=True)
        if len(protected.sentence) < _SHORT and (other := protected.with_other_stop()):
            yield search(other, options, wide=True)
        if "looping" in kinds:
            yield search(protected, options, wide=True, like=first, no_loops=True)
        if COPIED in faults:
            copied = {word for word in re.findall(r"\w+", first.compared()[0]) if word.islower()}
            yield search(protected, options, wide=True, like=first, without=copied)
        if pinned:
            yield functools.partial(self._forced, pinned, options, _AS_SURE * confidence(first.best))

    def _forced(self, protected: ProtectedSentence, options: Options, least: float) -> Job[list[Attempt]]:
        """A model that does not want a number tacks it on somewhere, and is then unsure of the result."""
        ids = self._steps.encode(protected)
        found = [(yield from self._steps.search_until_valid(protected, ids, options))] if ids else []
        return [each for each in found if confidence(each.best) >= least]

    def _pinned(self, attempt: Attempt, options: Options) -> ProtectedSentence | None:
        """The sentence with a placeholder for each number that changed, and such units ready translated."""
        protected, languages = attempt.protected, self._checker.languages
        source, translation = attempt.compared()
        pins = {}
        for number in changed_numbers(source, translation, languages)[0]:
            start = number.start - (source[max(number.start - 2, 0) : number.start] in (" -", "-"))
            pins[start, number.end] = source[start : number.start] + respelt(
                source[number.start : number.end], languages
            )
        for quantity in changed_units(source, translation, languages):
            start, end = quantity.start, quantity.end
            written = source[start:end]
            if amount := NUMBER.match(source, end):  # £4.50
                pins.pop(amount.span(), None)
                pins[start, amount.end()] = written + respelt(amount[0], languages)
            elif written:
                is_symbol = len(written) < 4 and written.lower() not in ("ft", "ton")
                pins[start, end] = written if is_symbol else unit_name(quantity.unit, languages[1]) or ""
        terms = [Term(*protected.model_input.backward(at), text, False) for at, text in pins.items() if text]
        if not terms:
            return None
        return self._steps.protect(
            protected.sentence, options, protected.terms, protected.shown, [*protected.pinned, *terms]
        )


def _certain(faults: list[Notice]) -> set[Notice]:
    return set(faults).difference(DOUBTS)


def _same_doubt(left: list[Notice], faults: list[Notice]) -> bool:
    """Whether a fault has only faded into a doubt of its kind."""
    return any(doubt.kind == fault.kind for doubt in left if doubt in DOUBTS for fault in faults)
