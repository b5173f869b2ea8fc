"""Finds where a steered translation follows an approved pair and not its own source.

Led along a near match, a model may pass over just the word in which the two sources differ: a "not", a name
or an opposite. No list could hold all such words. If the difference has been translated, some token of the
output is far likelier for the new source than for the old one.
"""

import re
from typing import NamedTuple

import numpy as np

from dragoman.decoding.scheduling.scheduler import Job
from dragoman.decoding.steering import LOG_PROB, LOG_WEIGHT, Steering, quantised
from dragoman.languages.table import language_row
from dragoman.pipeline.lookup.similar import words_of
from dragoman.pipeline.results import NearMatch
from dragoman.pipeline.searching import Attempt, Searcher, SearchPlan

_MOST_CHANGED = 3  # Words of either source that the other lacks.
_LEAST_SHARED = 2
_SHOWN, _BETTER_SHOWN = 6.0, 2.0  # Nats.
_LEAST_LOG_PROB = -99.0
_UNSURE = 0.75  # A confidence.
_STEM = 4  # Letters.
_LONG_WORD = re.compile(rf"[^\W\d_]{{{_STEM},}}")
_REPEAT = "a repeated word"
_STRONG = 5.0  # The logarithm of a weight.
_NAME_OR_NUMBER = re.compile(r"\b(?:\d+|[A-Z][^\W\d_]+)\b")


class Doubt(NamedTuple):
    """Why a steered translation is to be compared with the plain one."""

    names: frozenset[str] = frozenset()
    """Of its source, which the near match lacks, and it does too."""
    near_source: str = ""
    shown: float = 0.0
    """How clearly it tells its own source from that one."""


def contradicts(words: frozenset[str], other: str, language: str | None) -> bool:
    """Whether a sentence and a pair's source are nearly the same, but differ in a negation.

    What goes with a negation, as in "nenhum" for "any", would be taken over without it.
    """
    others = words_of(other)
    return _is_near(words, others) and not (words ^ others).isdisjoint(
        words_of(language_row(language).negations)
    )


def borrows(steered: Attempt, pairs: tuple[NearMatch, ...], sources: tuple[str, ...]) -> bool:
    """Whether it has a name or a number that a pair carries over from a source that differs there.

    `sources` are those of the pairs as the model read them. Through English, they are in English.
    """
    source = steered.protected.model_input.text.lower()
    foreign = {word for word in _NAME_OR_NUMBER.findall(steered.draft.text) if word.lower() not in source}
    return bool(foreign) and any(
        foreign.intersection(_NAME_OR_NUMBER.findall(read)).intersection(
            _NAME_OR_NUMBER.findall(pair.translation)
        )
        for pair, read in zip(pairs, sources, strict=True)
    )


def overrules(pair: NearMatch, plan: SearchPlan) -> bool:
    """Whether the pair translates one of the sentence's terms otherwise than the glossary does.

    Its articles and endings would agree with its own word.
    """
    return any(
        words_of(plan.sentence[term.start : term.end]) <= words_of(pair.source)
        and not stems(term.translation) <= stems(pair.translation)
        for term in plan.terms
    )


def oddities(attempt: Attempt, pairs: tuple[NearMatch, ...]) -> frozenset[str]:
    """What a steered translation may have only if the plain one has it too.

    Led to an article and then not to its noun, a model makes up another noun that agrees with it. It may
    also copy its source, or write a pair's word twice, where the pairs give out. And it may be led to an
    article that does not fit a glossary's term.
    """
    source, text = attempt.protected.model_input.text, attempt.draft.text
    words = _LONG_WORD.findall(text)
    odd = set(words) if attempt.confidence < _UNSURE else set(words) & set(_LONG_WORD.findall(source))
    found = stems(" ".join(odd))
    if found:
        found -= stems(" ".join(pair.translation for pair in pairs))
    if attempt.confidence < _UNSURE and _repeats(text) > _repeats(source):
        found |= {_REPEAT}
    return found | _articles_of_terms(attempt) if attempt.plan.pins else found


def features(plain: Attempt) -> frozenset[str]:
    """All that `oddities` could find in it."""
    repeat = {_REPEAT} if _repeats(plain.draft.text) else set()
    return stems(plain.draft.text) | repeat | _articles_of_terms(plain)


def _repeats(text: str) -> int:
    words = _LONG_WORD.findall(text.lower())
    return len(words) - len(set(words))


def _articles_of_terms(attempt: Attempt) -> frozenset[str]:
    """Each term that follows a short word, with that word."""
    return frozenset(
        found[0].lower()
        for term in attempt.plan.terms
        for found in re.finditer(rf"(?i)\b\w{{1,3}} {re.escape(term.translation)}", attempt.draft.text)
    )


def stems(text: str) -> frozenset[str]:
    return frozenset(word[:_STEM] for word in words_of(text) if len(word) >= _STEM)


def find_doubt(steered: Attempt, sources: tuple[str, ...], searcher: Searcher) -> Job[Doubt | None]:
    """`sources` are those of its pairs, the most alike first."""
    source = _compared_source(steered, searcher)
    words = words_of(source)
    near = next((each for each in sources if _is_near(words, words_of(each))), None)
    if near is None:
        return None
    known = " ".join(sources).lower()
    names = frozenset(
        name
        for name in _NAME_OR_NUMBER.findall(source, 1)
        if name.lower() not in known and not _has(steered, name)
    )
    gains, _ = yield from _gains(steered, near, searcher)
    shown = float(gains.max())
    return Doubt(names, near, shown) if names or shown < _SHOWN else None


def missed_votes(doubt: Doubt, plain: Attempt, searcher: Searcher) -> Job[Steering | None]:
    """Strong votes for the tokens by which the plain translation shows what the steered one does not.

    None if it shows no more. A corrected typo shows in neither.
    """
    has_name = any(_has(plain, name) for name in doubt.names)
    if doubt.shown >= _SHOWN and not has_name:
        return None
    gains, (states, votes) = yield from _gains(plain, doubt.near_source, searcher)
    if gains.max() <= doubt.shown + _BETTER_SHOWN and not has_name:
        return None
    showing = gains >= min(_SHOWN, gains.max())
    votes[:, LOG_WEIGHT] = _STRONG
    return Steering(quantised(states[showing]), votes[showing])


def _has(attempt: Attempt, name: str) -> bool:
    """A name may be respelled, as Zurich is in "Zurique"."""
    return name[: None if name.isdigit() else _STEM].lower() in attempt.draft.text.lower()


def _is_near(words: frozenset[str], other: frozenset[str]) -> bool:
    added, removed, shared = len(words - other), len(other - words), len(words & other)
    return (
        added + removed > 0 and max(added, removed) <= min(_MOST_CHANGED, shared) and shared >= _LEAST_SHARED
    )


def _compared_source(attempt: Attempt, searcher: Searcher) -> str:
    """With its terms untranslated, as a pair's are. A pinned term would pass for a difference."""
    terms = {span.source for span in attempt.protected.spans if span.term}
    pins = tuple(pin for pin in attempt.plan.pins if (pin.start, pin.end) not in terms)
    if pins == attempt.plan.pins:
        return attempt.protected.model_input.text
    return searcher.input_for(attempt.plan._replace(pins=pins)).protected.model_input.text


def _gains(
    attempt: Attempt, near_source: str, searcher: Searcher
) -> Job[tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]]:
    """By how many nats each token of its output is likelier for its own source, and its trace for that."""
    sources = _compared_source(attempt, searcher), near_source
    found = yield [searcher.led_through_output(source, attempt) for source in sources]
    own, other = (np.maximum(led.trace[1][:, LOG_PROB], _LEAST_LOG_PROB) for [led] in found)
    return own - other, found[0][0].trace
