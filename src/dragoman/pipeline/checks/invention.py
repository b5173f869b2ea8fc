"""Finds text that a model has invented, by comparing two translations of the same words.

Given a name or a label, a model often writes what stood beside such texts in its training data, and is sure
of it. That habit hangs on the exact input. So the text is translated again as an item of a list. A list's
marker means nothing in any language, and a model that does not write it back has not read its source.
"""

import math
import re
from typing import NamedTuple

from dragoman.decoding.scheduling.scheduler import Job
from dragoman.languages.table import function_words, language_row
from dragoman.pipeline.checks.faults import (
    ADDED,
    COPIED,
    DOUBTS,
    DROPPED,
    GUESSED,
    NUMBERS_DIFFER,
    Checked,
    Checker,
    draft_faults,
    is_reworded,
)
from dragoman.pipeline.checks.names import AGAINST_COPY, NUMBERED, SURE, NameJudge
from dragoman.pipeline.checks.retry import LEAST_CONFIDENCE, Retrier
from dragoman.pipeline.protection.alphabet import Alphabet
from dragoman.pipeline.protection.protector import occurrences
from dragoman.pipeline.searching import Attempt, Searcher
from dragoman.text.words import SENTENCE_ENDS, is_short, word_count

MARKERS = NUMBERED, "- {}", "({})"

# Confidences. t5-small is unsure of one sentence of news in fifty, and guesses at hardly any.
_GUESS, _UNSURE = 0.47, 0.55
_VOUCHED = 0.7  # Approved pairs stand behind a steered translation that is as sure as this.
_MOST_WORDS_IF_UNSURE = 12  # A weak model is unsure of most sentences, and would be twice as slow.
_LONGER = 1.3  # Two translations whose lengths differ by more than this do not say the same.
_WORDY = 1.6  # Times the usual length.
_COULD_END = -3.0  # Nats.

_GLOSS = re.compile(r"(?<=\S)\s*[(（](?:[^()（）]+[)）]|[^()（）]*$)(?=\W*$)")
_BRACKETED_WORD = re.compile(r"[(\[（][^)\]）]{3}")
_BRACKETED_ENDING = re.compile(r"(?<=\w)\(\w\w?\)(?=\W*$)")  # "file(s)"
_TWICE = re.compile(r"(?i)([^\W\d]{3}.{0,30}),? \1(\W*)")
_WORDS = re.compile(r"\w(?:.*\w)?")


class CrossChecker(NamedTuple):
    searcher: Searcher
    checker: Checker
    alphabet: Alphabet

    @property
    def names(self) -> NameJudge:
        return NameJudge(self.searcher, self.alphabet)

    def applies(self, first: Checked) -> bool:
        attempt, options = first.attempt, first.attempt.plan.options
        text = attempt.protected.model_input.text
        if not self.checker.translates or options.prefix or options.sample_seed is not None:
            return False
        if attempt.plan.steering and attempt.confidence > _VOUCHED:
            return False
        if attempt.confidence < LEAST_CONFIDENCE:
            return False
        missing = attempt.draft.missing(attempt.protected)
        if any(span.term and span.text.lower() in text.lower() for span in missing):
            return False  # A copy would win only by holding a term that is its own translation.
        if is_short(text) or ADDED in first.faults or DROPPED in first.faults:
            return True
        return attempt.confidence < _UNSURE and word_count(text) <= _MOST_WORDS_IF_UNSURE

    def choose(self, first: Checked, retrier: Retrier) -> Job[Checked]:
        """Among the translation of the text alone, that of the text as an item, their retries, and a copy."""
        source = first.attempt.protected.model_input.text
        best = yield from self._without_additions(first)
        item = yield from self._as_item(first.attempt, self.names.misread_words(best.attempt))
        lowered: tuple[str, ...] = ()
        if item and not _is_guess(item.attempt):
            item = yield from self._without_additions(item)
            if item.attempt.draft.text != source:  # In lower case, a model copies even a name that it knows.
                lowered = item.attempt.plan.lowered
            best = self._plainly_better(best, item) or (yield from self._likelier(best, item, lowered))
        elif item and _is_guess(best.attempt) and not best.warnings():
            return Checked(best.attempt, [*best.faults, GUESSED])
        copy = self.searcher.rewritten(best.attempt, source)
        if best.attempt.draft.text == source and self.names.holds_name(source):
            return Checked(copy, draft_faults(copy))
        improved = yield from retrier.improve(best)
        if not (yield from self.names.is_better_copied(best, improved.attempt, copy, lowered)):
            return improved
        return best if best.attempt.draft.text == source else Checked(copy, draft_faults(copy))

    def _as_item(self, first: Attempt, lowered: tuple[str, ...]) -> Job[Checked | None]:
        """The next marker is tried where the model drops one, guesses, writes too much or swaps a name."""
        doubtful = None
        for marker in MARKERS:
            is_last_resort = marker == MARKERS[-1]  # Models readily copy what stands in brackets.
            if self.alphabet.unknown_characters(marker.format("")) or (is_last_resort and not doubtful):
                continue
            if is_last_resort and first.protected.model_input.text.isupper() and first.confidence > SURE:
                continue  # An acronym that is spelt out only seems wordy.
            plan = first.plan._replace(marker=marker, lowered=() if is_last_resort else lowered)
            found = yield from self.searcher.search_again(plan)
            if found and found[0].draft.text:
                item = self.checker.check(found[0])
                is_odd = self._is_wordy(item.attempt) or self.names.may_be_swapped(item.attempt)
                if not (is_odd or _is_guess(item.attempt)):
                    return item
                doubtful = doubtful or item
        return doubtful

    def _is_wordy(self, attempt: Attempt) -> bool:
        source, text = attempt.protected.model_input.text, attempt.draft.text
        return self.checker.length_ratio(source, text) > _WORDY and word_count(text) > word_count(source) + 1

    def _without_additions(self, checked: Checked) -> Job[Checked]:
        """Less a repeat, words around a copy, and a last bracket before which the model could have ended."""
        attempt = checked.attempt
        source, text = attempt.protected.model_input.text, attempt.draft.text
        words, gloss = _WORDS.search(source), _GLOSS.search(text)
        if not words or text == source or NUMBERS_DIFFER in checked.faults:  # That has remedies of its own.
            return checked
        if is_short(source) and any(occurrences(text, words[0])):
            return self.checker.check(self.searcher.rewritten(attempt, source))
        if (twice := _TWICE.fullmatch(text)) and is_short(source) and not _TWICE.fullmatch(source):
            return self.checker.check(self.searcher.rewritten(attempt, twice[1] + twice[2]))
        if not gloss or _BRACKETED_WORD.search(source):
            return checked
        ending, tail = _BRACKETED_ENDING.search(source), text[gloss.end() :]
        cut = self.searcher.rewritten(attempt, text[: gloss.start()] + (ending[0] if ending else "") + tail)
        if not ending:
            log_probs = yield from self.searcher.score(cut, attempt.plan.marker)
            if log_probs[-2 if tail else -1] < _COULD_END:
                return checked
        return self.checker.check(cut) if cut.draft.fulfils(cut.protected) else checked

    def _plainly_better(self, alone: Checked, item: Checked) -> Checked | None:
        """None where only scoring can tell, which costs more than a search."""
        if not alone.attempt.draft.text:
            return item
        if _certain_faults(alone) != _certain_faults(item):
            return min(alone, item, key=_certain_faults)
        source = alone.attempt.protected.model_input.text
        texts = alone.attempt.draft.text, item.attempt.draft.text
        if texts[0].lower() == texts[1].lower():
            return alone
        if not is_short(source) or source in texts:
            return None
        if self.names.is_swapped(source, *texts):
            return item
        for shorter, longer in ((alone, item), (item, alone)):
            if _adds_article(longer.attempt, shorter.attempt):
                return shorter
        ratios = [self.checker.length_ratio(source, text) for text in texts]
        if max(ratios) > _LONGER * min(ratios):
            is_nearer = abs(math.log(ratios[1])) < abs(math.log(ratios[0]))
            best = item if is_nearer and not item.attempt.plan.lowered else None
        elif is_reworded(*texts):
            best = None
        elif source[-1] in SENTENCE_ENDS or item.attempt.plan.marker != MARKERS[0]:
            best = alone
        else:  # Models translate a label better in a list, but leave more of its words untranslated.
            copied = [len(set(source.lower().split()) & set(text.lower().split())) for text in texts]
            best = alone if copied[0] < copied[1] else item
        return best if best and self.searcher.is_spelt_as_usual(best.attempt) else None

    def _likelier(self, alone: Checked, item: Checked, lowered: tuple[str, ...]) -> Job[Checked]:
        """Each is scored both ways, and what was invented is likely in only one."""
        source, scores = alone.attempt.protected.model_input.text, []
        for attempt, _ in (alone, item):
            score = -AGAINST_COPY if attempt.draft.text == source else 0.0
            score += (yield from self.searcher.log_prob_as_item(attempt, "")) / 2
            score += (
                yield from self.searcher.log_prob_as_item(attempt, item.attempt.plan.marker, lowered)
            ) / 2
            # A longer translation would otherwise lose to any that leaves out a clause.
            scores.append(score if is_short(source) else score / (len(attempt.hypothesis.ids) + 1))
        return alone if scores[0] > scores[1] else item


def _adds_article(longer: Attempt, shorter: Attempt) -> bool:
    """Whether it differs only by an article before a label that has none."""
    (source, target), (first, _, rest) = longer.plan.languages, longer.draft.text.lower().partition(" ")
    if rest != shorter.draft.text.lower() or longer.plan.sentence[-1] in SENTENCE_ENDS:
        return False
    has_own = longer.plan.sentence.lower().split()[0] in function_words(source)
    return not has_own and first in language_row(target).determiners.split()


def _is_guess(attempt: Attempt) -> bool:
    """Confidence says little about a few words."""
    return attempt.confidence < _GUESS and not is_short(attempt.protected.model_input.text)


def _certain_faults(checked: Checked) -> int:
    """A copy may be right, and so may a bracket."""
    return len(set(checked.faults) - DOUBTS - {COPIED, ADDED})
