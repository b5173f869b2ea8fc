"""The one loop that searches a sentence again, and the table of what it tries for each fault.

A remedy is a function from the plan of the best attempt so far to another plan. It is also shown that
attempt, to see what went wrong, and gives None if it has nothing to offer.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from dragoman.decoding.scheduling.gathering import gather
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.languages.notation import NUMBER, respelt
from dragoman.pipeline.aligning import Aligner
from dragoman.pipeline.checks.faults import (
    ADDED,
    COPIED,
    DOUBTS,
    DROPPED,
    LOOPING,
    MAYBE_COPIED,
    MAYBE_DROPPED,
    MISSING_PLACEHOLDER,
    MISSING_TERM,
    NUMBERS_DIFFER,
    REPEATED_PLACEHOLDER,
    TERM_FORCED,
    UNITS_DIFFER,
    UNSPELLABLE,
    Checked,
    Checker,
    compared,
    draft_faults,
    is_reworded,
)
from dragoman.pipeline.checks.replacing import (
    lacks_only_terms,
    spelt_out,
    with_agreement,
    with_own_inflections,
    with_terms_in_place,
)
from dragoman.pipeline.protection.protector import Pin
from dragoman.pipeline.protection.unknown_tokens import UNKNOWN_CHARACTER
from dragoman.pipeline.searching import Attempt, Searcher, SearchPlan
from dragoman.text.offsets import OffsetMap

Remedy = Callable[[SearchPlan, Attempt], SearchPlan | None]

MOST_RETRIES = 8
# A model that is less sure than this knows no better hypothesis. Of a thousand retries that helped Firefox's
# models and t5-small on development data, one began below it.
LEAST_CONFIDENCE = 0.3
_CONFIDENCE_PER_RETRY = 0.1
# Where an attempt may well be right, another must have this share of its confidence, and this confidence.
_NEARLY_AS_SURE, _FAIRLY_SURE = 0.75, 0.5
# A model that does not want a pinned number tacks it on when forced, and is then less sure than this.
_AS_SURE = 0.9
_SHORT = 60  # Characters. A longer sentence reads the same to a model with and without its full stop.


def widen(plan: SearchPlan, failed: Attempt) -> SearchPlan:
    return plan._replace(wide=True)


def pin_missing(plan: SearchPlan, failed: Attempt) -> SearchPlan:
    """A term is read already translated, and a word whose near spelling was garbled becomes a name.

    A model mostly copies a word that it finds in its source, and fits the sentence around it. Merely forced
    to write the word, it translates the term its own way and tacks the other on.
    """
    missing = failed.draft.missing(failed.protected)
    pins = [Pin(*span.source, span.text) for span in missing if span.term or span.ending]
    return _with_pins(plan, pins)


def pin_missing_and_widen(plan: SearchPlan, failed: Attempt) -> SearchPlan | None:
    """A beam search has seen its near alternatives already."""
    return pin_missing(plan, failed)._replace(wide=True) if plan.beam == 1 else None


def pin_missing_and_force(plan: SearchPlan, failed: Attempt) -> SearchPlan:
    """This comes last, since a model that is forced to write a placeholder often tacks it on to the end."""
    return pin_missing(plan, failed)._replace(forced=True)


def hide_missing(plan: SearchPlan, failed: Attempt) -> SearchPlan:
    """A model carries a placeholder where it drops or garbles a word that it does not know."""
    missing = failed.draft.missing(failed.protected)
    return _with_pins(plan, [Pin(*span.source, span.text, hidden=True) for span in missing if span.term])


def ban_unknown(plan: SearchPlan, failed: Attempt) -> SearchPlan:
    words = re.findall(rf"[\w{UNKNOWN_CHARACTER}]+", failed.draft.text[len(failed.protected.prefix) :])
    whole = tuple(word for word in dict.fromkeys(words) if UNKNOWN_CHARACTER not in word)
    return plan._replace(forced=True, ban_unknown=True, allowed_words=whole)


def pin_quantities(plan: SearchPlan, failed: Attempt) -> SearchPlan:
    """Each number that changed gets a placeholder, and each unit that changed is read already translated."""
    from dragoman.pipeline.checks.durations import duration_name, replaced_durations
    from dragoman.pipeline.checks.numbers import changed_numbers
    from dragoman.pipeline.checks.quantities import changed_units, unit_name

    languages, (source, translation) = plan.languages, compared(failed)
    pins = {}
    for start, end, _ in changed_numbers(source, translation, languages)[0]:
        minus = "-" if source[max(start - 2, 0) : start] in (" -", "-") else ""
        pins[start - len(minus), end] = minus + respelt(source[start:end], languages)
    for _, unit, start, end in changed_units(source, translation, languages):
        written = source[start:end]
        if amount := NUMBER.match(source, end):  # £4.50
            pins.pop(amount.span(), None)
            pins[start, amount.end()] = written + respelt(amount[0], languages)
        elif written:
            is_symbol = len(written) < 4 and written.lower() not in ("ft", "ton")
            pins[start, end] = written if is_symbol else unit_name(unit, languages[1]) or ""
    for duration in replaced_durations(source, translation, languages):
        pins[duration.start, duration.end] = duration_name(duration, languages[1])
    in_sentence = failed.protected.model_input.backward
    return _with_pins(plan, [Pin(*in_sentence(place), text) for place, text in pins.items() if text])


def pin_quantities_and_widen(plan: SearchPlan, failed: Attempt) -> SearchPlan:
    return pin_quantities(plan, failed)._replace(wide=True)


def pin_quantities_and_force(plan: SearchPlan, failed: Attempt) -> SearchPlan | None:
    pinned = pin_quantities(plan, failed)
    return pinned._replace(forced=True) if pinned.pins != plan.pins else None


def change_stop(plan: SearchPlan, failed: Attempt) -> SearchPlan | None:
    """A model takes "No." for an abbreviation, and copies a label that it translates as a sentence."""
    if len(plan.sentence) >= _SHORT or not re.search(r"[^\W_]\.?$", failed.protected.model_input.text):
        return None
    return plan._replace(other_stop=True, wide=True, forced=False)


def cut_repeats(plan: SearchPlan, failed: Attempt) -> SearchPlan | None:
    """A model loses count in "No, no, no, no, no", and then never stops."""
    read = failed.protected.model_input
    repeats = re.finditer(r"(?i)\b((?:[^\W\d]{1,30}+[ ,.!-]{1,3}+){1,4}?)\1(\1+)", read.text)
    cuts = tuple(read.backward(found.span(2)) for found in repeats)
    return plan._replace(cuts=cuts, forced=False) if cuts and not plan.cuts else None


def ban_copied_words(plan: SearchPlan, failed: Attempt) -> SearchPlan:
    words = {word for word in re.findall(r"\w+", compared(failed)[0]) if word.islower()}
    return plan._replace(banned_words=plan.banned_words | words, wide=True)


_FOR_SPANS = pin_missing, pin_missing_and_widen, pin_missing_and_force

REMEDIES: Mapping[str, Sequence[Remedy]] = {
    MISSING_TERM.name: (pin_missing, hide_missing, pin_missing_and_force),
    MISSING_PLACEHOLDER.name: _FOR_SPANS,
    REPEATED_PLACEHOLDER.name: _FOR_SPANS,
    UNSPELLABLE.name: (ban_unknown,),
    LOOPING.name: (cut_repeats, widen),
    NUMBERS_DIFFER.name: (
        pin_quantities,
        widen,
        pin_quantities_and_widen,
        change_stop,
        pin_quantities_and_force,
    ),
    UNITS_DIFFER.name: (pin_quantities, widen, pin_quantities_and_widen, pin_quantities_and_force),
    ADDED.name: (widen,),
    DROPPED.name: (widen,),
    COPIED.name: (widen, change_stop, ban_copied_words),
    MAYBE_DROPPED.name: (widen,),
    MAYBE_COPIED.name: (widen,),
}
"""Faults are taken in this order, and each one's cheapest and least forced remedy comes first."""


def retries_allowed(first: Attempt) -> int:
    """The budget, which grows with the model's confidence: a weak model fails often, and retries in vain.

    No guarantee rests on it. Restoration places a span that stays missing, and any other fault is warned of.
    """
    if first.confidence < LEAST_CONFIDENCE:
        return 0
    allowed = 1 + int((first.confidence - LEAST_CONFIDENCE) / _CONFIDENCE_PER_RETRY)
    if not first.draft.fulfils(first.protected):  # Enough to reach the last remedy, which hardly ever fails.
        allowed += len(_FOR_SPANS) - 1
    return min(allowed, MOST_RETRIES)


class Retrier(NamedTuple):
    searcher: Searcher
    checker: Checker
    aligner: Aligner
    remedies: Mapping[str, Sequence[Remedy]] = REMEDIES
    budget: Callable[[Attempt], int] = retries_allowed

    def improve(self, first: Checked) -> Job[Checked]:
        """The first attempt that passes the checks, or else the best that the budget allows."""
        replaced, is_sure = yield from self._with_terms_in_place(first)
        if is_sure and not replaced.faults:
            return replaced
        best, tried = first, [first.attempt.plan]
        for _ in range(self.budget(first.attempt)):
            plan = next((plan for plan in self._plans(best) if plan not in tried), None)
            if plan is None:  # No fault is left, or no remedy.
                break
            tried.append(plan)
            best = yield from self.retry(best, plan)
            if lacks_only_terms(best.attempt):
                other = replaced
                if not _has_every_span(other) and best is not first:
                    other, _ = yield from self._with_terms_in_place(best)
                best = other if _has_every_span(other) else best
        if MISSING_TERM not in first.faults or best is replaced:
            return best
        return (yield from self._better_with_terms(first, replaced, best))

    def _with_terms_in_place(self, checked: Checked) -> Job[tuple[Checked, bool]]:
        """With as many as have a place, if it lacks nothing else, and whether those places are sure."""
        attempt = checked.attempt
        if not lacks_only_terms(attempt):
            return checked, False
        alignment = yield from self.aligner.align(attempt, OffsetMap(attempt.draft.text))
        attempt = with_own_inflections(attempt, alignment)
        text, is_sure = with_terms_in_place(attempt, alignment)
        if text == attempt.draft.text:
            return (checked, False) if attempt is checked.attempt else (self.checker.check(attempt), True)
        # A further search, such as that for alternatives, must not lose the terms again.
        replaced = self.searcher.rewritten(attempt._replace(plan=pin_missing(attempt.plan, attempt)), text)
        if not all(span.term for span in replaced.draft.missing(replaced.protected)):
            return checked, False
        return self._agreeing(self.checker.check(replaced)), is_sure

    def _better_with_terms(self, first: Checked, replaced: Checked, searched: Checked) -> Job[Checked]:
        """The first translation with terms written into it, or what the retries have found."""
        searched = self._agreeing(searched)
        if MISSING_TERM in searched.faults:
            return min(searched, replaced, key=lambda each: _damage(each.attempt))
        if searched.attempt.plan.forced and not searched.attempt.plan.ban_unknown:
            searched = Checked(searched.attempt, [*searched.faults, TERM_FORCED])
        if len(replaced.warnings()) != len(searched.warnings()):
            return min(replaced, searched, key=lambda each: len(each.warnings()))
        if not _has_every_span(replaced):  # Restoration places the other terms, and garbles nothing.
            return replaced if TERM_FORCED in searched.faults and replaced is not first else searched
        if replaced.attempt.draft.text == searched.attempt.draft.text:
            return searched
        # What a model wrote for another source may have lost words, so the original source is the judge.
        source = first.attempt.protected.model_input.text
        ours, theirs = yield from gather(
            [self.searcher.log_prob(source, spelt_out(each.attempt)) for each in (replaced, searched)]
        )
        return replaced if ours > theirs else searched

    def _agreeing(self, checked: Checked) -> Checked:
        attempt = checked.attempt
        text = with_agreement(attempt)
        if text == attempt.draft.text:
            return checked
        return checked._replace(attempt=self.searcher.rewritten(attempt, text))

    def retry(self, best: Checked, plan: SearchPlan) -> Job[Checked]:
        """The best attempt after one more search."""
        for attempt in (yield from self.searcher.search_again(plan)):
            best = self.better(best, attempt)
            if not best.faults:
                break
        return best

    def better(self, best: Checked, other: Attempt) -> Checked:
        """`other`, if it is better than `best`. Spans and spelling count before all else."""
        if not other.draft.text or _is_tacked_on(other, best.attempt):
            return best
        damage, damage_of_best = _damage(other), _damage(best.attempt)
        if damage < damage_of_best:
            return self.checker.check(other)
        if any(damage) or self._only_slips_past(other, best):
            return best
        checked = self.checker.check(other)
        fewer = set(checked.faults) - DOUBTS < set(best.faults) - DOUBTS
        return checked if fewer or not checked.faults else best

    def _only_slips_past(self, other: Attempt, best: Checked) -> bool:
        """A hypothesis that barely passes the checks would turn a warning into a silent error."""
        faults, (source, translation) = set(best.faults), compared(other)
        if faults & {DROPPED, MAYBE_DROPPED} and not self.checker.is_full(source, translation):
            return True
        if COPIED in faults and other.confidence < LEAST_CONFIDENCE:
            return True
        if DROPPED in faults and other.confidence < _FAIRLY_SURE:
            return True
        if faults & {COPIED, MAYBE_COPIED} and not is_reworded(source, translation):
            return True
        least = max(_NEARLY_AS_SURE * best.attempt.confidence, _FAIRLY_SURE)
        return faults <= DOUBTS and other.confidence < least

    def _plans(self, best: Checked) -> Iterator[SearchPlan]:
        """A remedy builds on what has helped so far, but is only as wide as it asks to be."""
        plan, names = best.attempt.plan._replace(wide=False), {fault.name for fault in best.faults}
        for name, remedies in self.remedies.items():
            if name in names:
                yield from filter(None, (remedy(plan, best.attempt) for remedy in remedies))


def _with_pins(plan: SearchPlan, pins: Sequence[Pin]) -> SearchPlan:
    """A model gets the chance to write a new pin of its own accord."""
    new = tuple(pin for pin in pins if pin not in plan.pins)
    return plan._replace(pins=plan.pins + new, forced=False) if new else plan


def _has_every_span(checked: Checked) -> bool:
    return not checked.attempt.draft.missing(checked.attempt.protected)


def _damage(attempt: Attempt) -> tuple[int, int, int]:
    """How much restoration would have to make up for, the worst first."""
    faults = draft_faults(attempt)
    missing = faults.count(MISSING_TERM) + faults.count(MISSING_PLACEHOLDER)
    return missing, faults.count(UNSPELLABLE), faults.count(REPEATED_PLACEHOLDER)


def _is_tacked_on(other: Attempt, best: Attempt) -> bool:
    forced_a_quantity = other.plan.forced and other.plan.pins != best.plan.pins and not any(_damage(best))
    return forced_a_quantity and other.confidence < _AS_SURE * best.confidence
