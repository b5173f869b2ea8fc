"""Finds text that a model has invented, by comparing two translations of the same words.

Given a name or a label, a model often writes what stood beside such texts in its training data, and is sure
of it. That habit hangs on the exact input. So the text is translated again as an item of a list. A list's
marker means nothing in any language, and a model that does not write it back has not read its source.
"""

import math
import re
from typing import NamedTuple

from dragoman.decoding.scheduling.scheduler import Job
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
from dragoman.pipeline.checks.retry import LEAST_CONFIDENCE, Retrier
from dragoman.pipeline.protection.alphabet import Alphabet
from dragoman.pipeline.protection.protector import occurrences
from dragoman.pipeline.searching import Attempt, Searcher
from dragoman.text.words import SENTENCE_ENDS, is_short, word_count

MARKERS = "1. {}", "- {}", "({})"

# Confidences. t5-small is unsure of one sentence of news in fifty, and guesses at hardly any.
_GUESS, _UNSURE, _SURE = 0.47, 0.55, 0.8
_VOUCHED = 0.7  # Approved pairs stand behind a steered translation that is as sure as this.
_MOST_WORDS_IF_UNSURE = 12  # A weak model is unsure of most sentences, and would be twice as slow.
_LONGER = 1.3  # Two translations whose lengths differ by more than this do not say the same.
_WORDY = 1.6  # Times the usual length.
# In nats. A model finds any copy fairly likely, and yet is too ready to translate a person's name.
_AGAINST_COPY, _FOR_FULL_NAME = 2.0, 2.5
_COULD_END = -3.0

_GLOSS = re.compile(r"(?<=\S)\s*[(（](?:[^()（）]+[)）]|[^()（）]*$)(?=\W*$)")
_BRACKETED_WORD = re.compile(r"[(\[（][^)\]）]{3}")
_BRACKETED_ENDING = re.compile(r"(?<=\w)\(\w\w?\)(?=\W*$)")  # "file(s)"
_TWICE = re.compile(r"(?i)([^\W\d]{3}.{0,30}),? \1(\W*)")
_WORDS = re.compile(r"\w(?:.*\w)?")


class CrossChecker(NamedTuple):
    searcher: Searcher
    checker: Checker
    alphabet: Alphabet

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
        item = yield from self._as_item(first.attempt)
        if item and not _is_guess(item.attempt):
            item = yield from self._without_additions(item)
            best = self._plainly_better(best, item) or (yield from self._likelier(best, item))
        elif item and _is_guess(best.attempt) and not best.warnings():
            return Checked(best.attempt, [*best.faults, GUESSED])
        copy = self.searcher.rewritten(best.attempt, source)
        if best.attempt.draft.text == source and any(map(self.alphabet.is_proper, _words_of_name(source))):
            return Checked(copy, draft_faults(copy))
        improved = yield from retrier.improve(best)
        bonus = self._bonus_of_copy(best, improved.attempt)
        if bonus is None:
            return improved
        score = bonus + (yield from self._log_prob(copy, MARKERS[0]))
        if score > (yield from self._log_prob(improved.attempt, MARKERS[0])):
            return best if best.attempt.draft.text == source else Checked(copy, draft_faults(copy))
        return improved

    def _as_item(self, first: Attempt) -> Job[Checked | None]:
        """The next marker is tried where the model drops one, guesses, or writes too much."""
        doubtful = None
        for marker in MARKERS:
            is_last_resort = marker == MARKERS[-1]  # Models readily copy what stands in brackets.
            if self.alphabet.unknown_characters(marker.format("")) or (is_last_resort and not doubtful):
                continue
            if is_last_resort and first.protected.model_input.text.isupper() and first.confidence > _SURE:
                continue  # An acronym that is spelt out only seems wordy.
            found = yield from self.searcher.search_again(first.plan._replace(marker=marker))
            if found and found[0].draft.text:
                item = self.checker.check(found[0])
                if not (_is_guess(item.attempt) or self._is_wordy(item.attempt)):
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
        if self._has_another_name(source, *texts):
            return item
        ratios = [self.checker.length_ratio(source, text) for text in texts]
        if max(ratios) > _LONGER * min(ratios):
            best = item if abs(math.log(ratios[1])) < abs(math.log(ratios[0])) else None
        elif is_reworded(*texts):
            best = None
        elif source[-1] in SENTENCE_ENDS or item.attempt.plan.marker != MARKERS[0]:
            best = alone
        else:  # Models translate a label better in a list, but leave more of its words untranslated.
            copied = [len(set(source.lower().split()) & set(text.lower().split())) for text in texts]
            best = alone if copied[0] < copied[1] else item
        return best if best and self.searcher.is_spelt_as_usual(best.attempt) else None

    def _has_another_name(self, source: str, text: str, other: str) -> bool:
        """Whether `text` has a longer name where `other` keeps the source's, and they differ in no more.

        A model can be surer of the best-known university than of the one that it has read. A name's own
        translation, as in "Londres", seldom has more words than the name.
        """
        given, own, others = (set(re.findall(r"\w+", each)) for each in (source, text, other))
        lost, new = others - own, {word for word in own - others - given if word[0].isupper()}
        are_names = all(word in given and word.istitle() and self.alphabet.is_proper(word) for word in lost)
        return are_names and 0 < len(lost) < len(new)

    def _likelier(self, alone: Checked, item: Checked) -> Job[Checked]:
        """Each is scored both ways, and what was invented is likely in only one."""
        source, scores = alone.attempt.protected.model_input.text, []
        for attempt, _ in (alone, item):
            score = -_AGAINST_COPY if attempt.draft.text == source else 0.0
            for marker in ("", item.attempt.plan.marker):
                score += (yield from self._log_prob(attempt, marker)) / 2
            # A longer translation would otherwise lose to any that leaves out a clause.
            scores.append(score if is_short(source) else score / (len(attempt.hypothesis.ids) + 1))
        return alone if scores[0] > scores[1] else item

    def _bonus_of_copy(self, before_retries: Checked, best: Attempt) -> float | None:
        """None where a copy cannot be right. It can for a name, and where retries only doubted one."""
        source = best.protected.model_input.text
        if best.draft.text == source:
            return None
        words = _words_of_name(source)
        proper = list(map(self.alphabet.is_proper, words))
        if any(proper):
            return _FOR_FULL_NAME if proper[0] and len(words) > 1 else 0.0
        was_copy = before_retries.attempt.draft.text == source and set(before_retries.faults) <= DOUBTS
        is_unsure = best.confidence < _SURE or not self.searcher.is_spelt_as_usual(best)
        may_be_name = is_unsure and not all(map(self.alphabet.is_common, words))
        return -_AGAINST_COPY / 2 if was_copy or may_be_name else None

    def _log_prob(self, attempt: Attempt, marker: str) -> Job[float]:
        return sum((yield from self.searcher.score(attempt, marker)))


def _words_of_name(text: str) -> list[str]:
    """Its words with capitals, if it has the shape of a name such as "Isle of Man". An acronym is none."""
    words = re.findall(r"[\w'’]+", text) if is_short(text) else []
    capitals = [word for word in words if word[0].isupper()]
    particles = [word for word in words[1:-1] if word.islower() and len(word) <= 3]
    if len(capitals) + len(particles) < len(words) or len(capitals) > 3 or re.search(r"['’][a-z]", text):
        return []
    return [word for word in capitals if not word.isupper()]


def _is_guess(attempt: Attempt) -> bool:
    """Confidence says little about a few words."""
    return attempt.confidence < _GUESS and not is_short(attempt.protected.model_input.text)


def _certain_faults(checked: Checked) -> int:
    """A copy may be right, and so may a bracket."""
    return len(set(checked.faults) - DOUBTS - {COPIED, ADDED})
