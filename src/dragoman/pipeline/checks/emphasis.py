"""Tells words in capitals that are emphasised from those that are a code, a keyword or a person's name.

A model tends to copy either kind as it is typed, and to translate either in lower case. So it reads the
sentence both ways, and where it does just that, its scores decide.
"""

from typing import NamedTuple

from dragoman.decoding.scheduling.scheduler import Job
from dragoman.pipeline.checks.faults import Checker
from dragoman.pipeline.checks.retry import LEAST_CONFIDENCE
from dragoman.pipeline.protection.capitals import CapitalWords
from dragoman.pipeline.protection.protector import occurrences
from dragoman.pipeline.searching import Attempt, Searcher
from dragoman.text.words import word_count

# In nats. Chosen on model-labelled sentences, for three models.
_CODE_EVIDENCE, _ACRONYM_EVIDENCE = 10.0, 4.0
_MOST_WORDS_OF_CODE = 2
_LONGER = 1.25
_PLACEHOLDER = "X1"


class EmphasisChecker(NamedTuple):
    searcher: Searcher
    checker: Checker

    def applies(self, first: Attempt) -> bool:
        has_capitals = bool(first.protected.capital_words)
        return has_capitals and self.checker.translates and first.confidence >= LEAST_CONFIDENCE

    def choose(self, lowered: Attempt) -> Job[Attempt]:
        """The translation in which the model read only the emphasised words in lower case."""
        runs = tuple(lowered.protected.capital_words)
        typed = yield from self._search(lowered, runs)
        if self._leaves_out(lowered, typed):
            return typed
        kept = []
        for words in runs:
            if (yield from self._is_kept(words, lowered, typed)):
                kept.append(words)
        if len(kept) == len(runs):
            return typed
        return (yield from self._search(lowered, tuple(kept))) if kept else lowered

    def _search(self, first: Attempt, kept: tuple[CapitalWords, ...]) -> Job[Attempt]:
        found = yield from self.searcher.search_again(first.plan._replace(kept_capitals=kept))
        return found[0] if found else first

    def _leaves_out(self, lowered: Attempt, typed: Attempt) -> bool:
        text, other = lowered.draft.text, typed.draft.text
        is_shorter = len(other) > _LONGER * len(text) and word_count(other) > word_count(text) + 1
        return is_shorter and not self.checker.check(typed).faults

    def _is_kept(self, words: CapitalWords, lowered: Attempt, typed: Attempt) -> Job[bool]:
        written = typed.plan.sentence[words.start : words.end]
        if not any(occurrences(typed.draft.text, written)):
            return words.may_be_acronym  # The WHO is the OMS.
        if any(occurrences(lowered.draft.text.lower(), written.lower())):
            return True
        if not words.is_full_name and len(written.split()) > _MOST_WORDS_OF_CODE:
            return False
        # The model would copy a code even in lower case. An emphasised word it would translate even if that
        # were written as a name, and could guess from the rest of the sentence if it were hidden.
        copy = typed.draft.text.replace(written, words.text)
        evidence = yield from self.searcher.log_prob(_input_with(typed, words, words.text), copy)
        for other in (written.title(), _PLACEHOLDER):
            evidence -= yield from self.searcher.log_prob(
                _input_with(lowered, words, other), lowered.draft.text
            )
        return evidence > (_ACRONYM_EVIDENCE if words.may_be_acronym else _CODE_EVIDENCE)


def _input_with(attempt: Attempt, words: CapitalWords, text: str) -> str:
    model_input = attempt.protected.model_input
    start, end = model_input.forward((words.start, words.end))
    return model_input.text[:start] + text + model_input.text[end:]
