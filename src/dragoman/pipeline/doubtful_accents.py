"""Lets the model choose between a word as it was typed and the same word with accents.

Portuguese `pais` are parents and `país` is a country. The model knows the grammar, so it is surer of its
translation when it reads the right one.
"""

import re

from dragoman.decoding.scheduling.scheduler import Job
from dragoman.pipeline.checks.invention import MARKERS
from dragoman.pipeline.searching import Attempt, Searcher

_MOST_DOUBTS = 4  # Each costs a search.
# In nats, chosen on FLORES dev and on short sentences with such pairs.
_LEAST_LEAD, _CLEAR_LEAD = 0.4, 1.0
_OTHER_MEANING = 10.0
"""With the word as typed, the first translation is so much less likely: the model reads another word."""


def with_likeliest_accents(first: Attempt, searcher: Searcher) -> Job[Attempt]:
    """`first` was searched with all the accents that the vocabulary suggests."""
    accents, best = first.protected.accents, first
    if accents.in_doubt:
        everywhere = frozenset(edit.start for edit in accents.edits)
        found = yield from searcher.search_again(first.plan._replace(as_typed=everywhere))
        if found and found[0].confidence >= first.confidence:
            return found[0]
    doubts = [edit for edit in accents.edits if edit.start in accents.maybe_words]
    for start, end, _ in sorted(doubts, key=lambda edit: edit.start not in accents.words)[:_MOST_DOUBTS]:
        found = yield from searcher.search_again(best.plan._replace(as_typed=best.plan.as_typed | {start}))
        if not found or found[0].draft.text == best.draft.text:
            continue
        # A model is sure of its copy of a word that it does not know.
        if first.plan.sentence[start:end].lower() in _words(found[0]) - _words(best):
            continue
        if (yield from _is_meant(found[0], best, start in accents.words, searcher)):
            best = found[0]
    return best


def _is_meant(typed: Attempt, accented: Attempt, is_word: bool, searcher: Searcher) -> Job[bool]:
    """Whether a word is meant as it was typed. One that the vocabulary has whole wins a near tie."""
    lead = typed.hypothesis.log_prob - accented.hypothesis.log_prob
    sentence = typed.plan.sentence
    if is_word and (sentence[0].islower() or sentence[-1].isalpha()):
        formal = (yield from _as_sentence(typed, searcher)) - (yield from _as_sentence(accented, searcher))
        lead = formal if formal >= _CLEAR_LEAD else min(lead, formal)
    if lead + is_word < _LEAST_LEAD:
        return False
    scores = yield from searcher.score(accented._replace(protected=typed.protected), "")
    difference = min((accented.hypothesis.log_prob - sum(scores)) / _OTHER_MEANING, 1)
    return lead + difference >= _LEAST_LEAD if is_word else difference == 1


def _as_sentence(attempt: Attempt, searcher: Searcher) -> Job[float]:
    """Its translation's log-probability with a capital and a stop, which make a model mind the grammar."""
    sentence = attempt.plan.sentence
    plan = attempt.plan._replace(
        sentence=sentence[0].upper()[0] + sentence[1:], other_stop=sentence[-1].isalpha(), marker=MARKERS[0]
    )
    found = yield from searcher.search_again(plan)
    return (found[0] if found and found[0].draft.text else attempt).hypothesis.log_prob


def _words(attempt: Attempt) -> set[str]:
    return set(re.findall(r"\w+", attempt.draft.text.lower()))
