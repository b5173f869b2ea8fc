"""Turns approved pairs into the votes that steer a search. Each pair goes through the model only once."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dragoman.decoding.backend import ScoreRequest
from dragoman.decoding.engine import Engine
from dragoman.decoding.scheduling.gathering import gather
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.decoding.steering import LOG_PROB, LOG_WEIGHT, TOKEN, Steering, quantised
from dragoman.model_store.directions import Framing
from dragoman.pipeline.alignment.links import token_weights
from dragoman.pipeline.alignment.pieces import piece_ranges
from dragoman.pipeline.checks.borrowing import contradicts, overrules
from dragoman.pipeline.lookup.cache import Example, Examples, JobCache
from dragoman.pipeline.lookup.similar import forms_of, word_at_each, words_of
from dragoman.pipeline.options import Options
from dragoman.pipeline.results import NearMatch
from dragoman.pipeline.searching import Searcher, SearchInput, SearchPlan
from dragoman.pipeline.sentences import LONGEST_SENTENCE
from dragoman.text.offsets import blanked
from dragoman.text.spans import find_spans

Value = TypeVar("Value")

MOST_BYTES = 64 << 20
"""Of what one engine keeps for one file of a memory: the states of some 15,000 messages."""

# The logarithm of a vote's weight begins with these, fitted to GIMP's and TICO-19's translations.
_LOG_WEIGHT, _FOR_SIMILARITY, _FOR_END = -0.8, 2.2, -1.5
_TIED = 0.5  # The share of a token's attention that makes it the translation of a word.
_SURPRISE = -9.0  # Nats.
_SURROGATE = re.compile("[\ud800-\udfff]")
_PLAIN = Options()


class Trace(NamedTuple):
    """What the model made of an approved pair."""

    source: str
    """As it read that."""
    states: np.ndarray
    votes: np.ndarray
    ties: dict[str, list[int]]
    """For each word of the source, the votes that may translate it."""


class Steered(NamedTuple):
    """A sentence that is ready for a steered search."""

    given: SearchInput
    pairs: tuple[NearMatch, ...]
    sources: tuple[str, ...]
    """Those of the pairs, as the model read them."""


class Steerer(NamedTuple):
    engine: Engine
    framing: Framing
    searcher: Searcher

    def steered(self, plain: SearchInput, examples: Examples) -> Job[Steered | None]:
        """None if no pair is of use."""
        like = SearchPlan("", plain.plan.languages, _PLAIN, 1, sentence_case=examples.sentence_case)
        keys = [
            (each.source, each.translation, like.sentence_case, self.framing.direction)
            for each in examples.pairs
        ]
        traces = yield from once_each(
            self.engine,
            examples.pairs,
            keys,
            lambda new: gather([self._trace(key[0], key[1], like) for key in new]),
        )
        words, language = words_of(plain.protected.model_input.text), plain.plan.languages[0]
        usable = [
            (each.pair, trace)
            for each, trace in zip(examples.pairs, traces, strict=True)
            if trace
            and not contradicts(words, trace.source, language)
            and not overrules(each.pair, plain.plan)
        ]
        given = self.searcher.in_sentence_case(plain) if examples.sentence_case else plain
        if not usable or len(given.ids) > self.framing.room:
            return None
        given = given._replace(plan=given.plan._replace(steering=_steering(usable, _own_words(given))))
        return Steered(given, tuple(pair for pair, _ in usable), tuple(trace.source for _, trace in usable))

    def _trace(self, source: str, translation: str, like: SearchPlan) -> Job[Trace | None]:
        """Both sides get the placeholders that any sentence would."""
        if _SURROGATE.search(source + translation):
            return None
        _, protected, ids = self.searcher.input_for(like._replace(sentence=source))
        if protected.spans or protected.all_capitals:
            translation = protected.beginning_with(translation).prefix
        if any(span.kind != "word" for span in find_spans(translation)):  # The source spells it otherwise.
            return None
        framing, vocabulary = self.framing, self.engine.folder.vocabulary
        target, read = vocabulary.encode_target(translation), protected.model_input.text
        longest = min(3 * LONGEST_SENTENCE // 2, framing.room, framing.longest - len(framing.target(())))
        if not (ids and target) or max(len(ids), len(target)) > longest:
            return None
        [led] = yield self.searcher.led_through(ids, target, attention=True)
        if not (led.trace and led.trace[0].any()):
            return None
        cross = led.cross
        if cross is None:
            cross = (yield ScoreRequest(framing.source(ids), framing.target(target), True)).attention.cross
        start = len(framing.target_prefix)
        weights = token_weights(
            cross, slice(len(framing.source_prefix), -1), slice(start, start + len(target))
        )
        places = piece_ranges(list(map(vocabulary.source_piece, ids)), read)
        states, votes = (each[start:] for each in led.trace)
        ties = _ties(weights, word_at_each(read, [end - 1 for _, end in places]), votes)
        unknown = self.engine.folder.config.tokens.unknown
        if unknown in target or led.log_prob == -math.inf:
            ties[""] = np.flatnonzero((votes[:, TOKEN] == unknown) | np.isinf(votes[:, LOG_PROB])).tolist()
        return Trace(read, quantised(states), votes, ties)


def _ties(weights: np.ndarray, words: list[str], votes: np.ndarray) -> dict[str, list[int]]:
    """`weights` is `[target tokens, source tokens]`, and `words` has the word of each source token, or "".

    Attention misses a word that the translator has moved far. Any token that took the model by surprise may
    then be its translation.
    """
    distinct = list(dict.fromkeys(filter(None, words)))
    columns = np.array([[word == each for each in distinct] for word in words], float)
    ties: dict[str, list[int]] = {}
    for vote, column in np.argwhere(weights @ columns > _TIED).tolist():
        ties.setdefault(distinct[column], []).append(vote)
    if surprises := np.flatnonzero(votes[:-1, LOG_PROB] < _SURPRISE).tolist():
        return dict.fromkeys(distinct, surprises) | ties
    return ties


def _own_words(given: SearchInput) -> frozenset[str]:
    """The words whose translation is open. That of a glossary's term is not."""
    read = given.protected.model_input
    terms = [read.forward(span.source) for span in given.protected.spans if span.term]
    return forms_of(blanked(read.text, terms) if terms else read.text)


def _steering(usable: list[tuple[NearMatch, Trace]], words: frozenset[str]) -> Steering:
    """A token that translates a word which the sentence lacks has no vote."""
    weights: list[float] = []
    for pair, trace in usable:
        own = [_LOG_WEIGHT + _FOR_SIMILARITY * pair.similarity] * len(trace.votes)
        own[-1] += _FOR_END
        for word in trace.ties.keys() - words:
            for vote in trace.ties[word]:
                own[vote] = -math.inf
        weights += own
    votes = np.concatenate([trace.votes for _, trace in usable])
    votes[:, LOG_WEIGHT] = weights
    kept = votes[:, LOG_WEIGHT] > -math.inf  # An end token always is.
    return Steering(np.concatenate([trace.states for _, trace in usable])[kept], votes[kept])


def once_each(
    engine: Engine, examples: Sequence[Example], keys: Sequence[Any], work: Callable[[list], Job[list[Value]]]
) -> Job[list[Value]]:
    """What `work` makes of each example's key. It is kept with the part of the memory that has the pair."""
    groups: dict[JobCache, list] = {}
    scheduler = engine.scheduler
    for example, key in zip(examples, keys, strict=True):
        cache = example.caches.get(scheduler)
        if cache is None:
            cache = example.caches[scheduler] = JobCache(MOST_BYTES, _bytes)
        groups.setdefault(cache, []).append(key)
    found = yield from gather([cache.once_each(own, work) for cache, own in groups.items()])
    values = {key: value for pairs in map(zip, groups.values(), found) for key, value in pairs}
    return [values[key] for key in keys]


def _bytes(key: object, value: object) -> int:
    """Roughly."""
    return 1500 + (value.states.nbytes + 150 * len(value.votes) if isinstance(value, Trace) else 0)
