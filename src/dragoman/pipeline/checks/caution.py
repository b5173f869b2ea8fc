"""Chooses among the model's hypotheses for a sentence whose best one has broken a document."""

from collections import Counter

from dragoman.decoding.scheduling.scheduler import Job
from dragoman.pipeline.checks.faults import DOUBTS, Checked, Checker
from dragoman.pipeline.searching import Attempt, Searcher

_HYPOTHESES = 24
_SYNTAX = frozenset("%{}$<>[]|*`@#\\:^~=+_&")


def most_cautious(best: Checked, searcher: Searcher, checker: Checker) -> Job[Checked]:
    """The best that adds no character of any syntax, and keeps the spans in order. It has no new fault."""
    if not any(_risks(best.attempt)):
        return best
    others = map(checker.check, (yield from searcher.runners_up(best.attempt, _HYPOTHESES)))
    allowed = {*best.faults, *DOUBTS}
    sound = [each for each in others if each.attempt.draft.text and allowed.issuperset(each.faults)]
    return min([best, *sound], key=lambda each: _risks(each.attempt))


def _risks(attempt: Attempt) -> tuple[int, bool]:
    added = Counter(attempt.draft.text) - Counter(attempt.protected.model_input.text)
    places = list(filter(None, attempt.draft.found))
    return sum(added[character] for character in _SYNTAX), places != sorted(places)
