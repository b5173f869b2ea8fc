"""One search for one sentence: from a plan to a request, and from the hypotheses to drafts."""

import copy
import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

from dragoman.decoding.backend import Hypothesis, ScoreRequest, SearchOptions, SearchRequest
from dragoman.decoding.constraints import Phrase, Prefix, constrained
from dragoman.decoding.engine import Engine
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.decoding.steering import Steering
from dragoman.errors import DragomanError
from dragoman.languages.table import Languages
from dragoman.model_store.directions import Framing
from dragoman.model_store.vocabulary import Vocabulary, piece_text
from dragoman.pipeline.lookup.glossary import Term
from dragoman.pipeline.lookup.similar import title_words
from dragoman.pipeline.options import Options
from dragoman.pipeline.protection.alphabet import Alphabet
from dragoman.pipeline.protection.capitals import (
    CapitalWords,
    capitalised_words,
    in_lower_case,
    with_capitals,
)
from dragoman.pipeline.protection.protector import Pin, ProtectedSentence, Protector
from dragoman.pipeline.protection.restoration import Draft, decode, read
from dragoman.pipeline.protection.typography import ending_like, restore_first_capital
from dragoman.pipeline.protection.unknown_tokens import UNKNOWN_CHARACTER, UnknownFiller
from dragoman.text.offsets import OffsetMap
from dragoman.text.words import Range, is_short, is_unspaced

_NARROWEST_WIDE_BEAM, _WIDEST_BEAM = 4, 12
_FURTHER_SAMPLES = 3
_NO_OUTPUT = Hypothesis((), -math.inf, -math.inf, ended=True)


class SearchPlan(NamedTuple):
    """What the model reads, and how it is searched. The defaults are a sentence's first search."""

    sentence: str
    languages: Languages
    options: Options
    beam: int
    """The caller's or the model's, and 1 for sampling."""
    terms: tuple[Term, ...] = ()
    aligned: bool = False
    """The output will be aligned, so the search keeps its attention."""
    steering: Steering | None = None
    sentence_case: bool = False
    """The model reads a Label in Title Case without the capitals of its common words."""

    pins: tuple[Pin, ...] = ()
    cuts: tuple[Range, ...] = ()
    """Stretches of the sentence that the model does not read."""
    other_stop: bool = False
    """The model reads a final full stop where the sentence has none, or the reverse."""
    as_typed: frozenset[int] = frozenset()
    """The starts of words to which no accent is added."""
    kept_capitals: tuple[CapitalWords, ...] = ()
    """The model reads these as they are typed."""
    marker: str = ""
    """The model reads the sentence as an item of a list, as in `1. {}`, and writes without a lexicon."""
    lowered: tuple[str, ...] = ()
    """The item has these words without their capitals, which they get back if the model copies them."""

    wide: bool = False
    """Give several hypotheses: all of a beam twice as wide, or further samples."""
    forced: bool = False
    """Constrain the search to write every placeholder and term."""
    banned_words: frozenset[str] = frozenset()
    ban_unknown: bool = False
    allowed_words: tuple[str, ...] = ()
    """These may hold the unknown token though it is banned, since their letters can be filled in."""


class SearchInput(NamedTuple):
    """A plan, and the sentence as it has the model read it."""

    plan: SearchPlan
    protected: ProtectedSentence
    ids: list[int]
    """Of the text and its marker, without the direction's prompt or the end token."""


class Attempt(NamedTuple):
    """One hypothesis of a search, and how it reads."""

    plan: SearchPlan
    protected: ProtectedSentence
    source: list[int]
    """All that the encoder read. Like the hypothesis, it leaves out the plan's marker."""
    hypothesis: Hypothesis
    draft: Draft

    @property
    def confidence(self) -> float:
        return confidence(self.hypothesis)


class Searcher:
    def __init__(self, engine: Engine, framing: Framing, protector: Protector, alphabet: Alphabet) -> None:
        self._alphabet = alphabet
        self._engine = engine
        self._framing = framing
        self._protector = protector
        self._vocabulary = engine.folder.vocabulary
        self._unknown = engine.folder.config.tokens.unknown
        self._token_text = cache(partial(_token_text, self._vocabulary, self._unknown))

    def input_for(self, plan: SearchPlan) -> SearchInput:
        protected = self._protector.protect(
            plan.sentence, plan.terms, plan.pins, plan.as_typed, plan.kept_capitals
        )
        if plan.options.prefix:
            protected = protected.beginning_with(plan.options.prefix)
        if plan.sentence_case:
            protected = self._without_title_case(protected)
        if plan.cuts:
            protected = protected._replace(model_input=protected.model_input.without(plan.cuts))
        if plan.other_stop:
            protected = protected._replace(model_input=_with_other_stop(protected.model_input))
        text = _marked(plan.marker, in_lower_case(protected.model_input.text, plan.lowered))
        return SearchInput(plan, protected, self._vocabulary.encode(text))

    def in_sentence_case(self, given: SearchInput) -> SearchInput:
        plan = given.plan._replace(sentence_case=True)
        is_title = title_words(given.protected.model_input.text)
        return self.input_for(plan) if is_title else given._replace(plan=plan)

    def _without_title_case(self, protected: ProtectedSentence) -> ProtectedSentence:
        changed = copy.copy(protected.model_input)
        kept = " ".join(span.placeholder for span in protected.spans)
        for word in title_words(changed.text):
            if word[0] not in kept and self._is_plain_word(word[0]):
                changed.text = changed.text[: word.start()] + word[0].lower() + changed.text[word.end() :]
        return protected._replace(model_input=changed)

    def _is_plain_word(self, word: str) -> bool:
        """Whether the vocabulary knows it better in lower case, which it would not a name."""
        alphabet = self._alphabet
        if alphabet.is_common(word):
            return not alphabet.is_mostly_capitalised(word)
        return alphabet.piece_count(word.lower()) < alphabet.piece_count(word)

    def search(self, given: SearchInput) -> Job[list[Attempt]]:
        """Best first, and at least one. Its draft is empty if the search found nothing."""
        plan, protected, source = given.plan, given.protected, self._framing.source(given.ids)
        settings = self._settings(source, plan.options)
        if plan.wide and settings.sample_seed is not None:
            seeds = [settings.sample_seed + (draw << 32) for draw in range(1, _FURTHER_SAMPLES + 1)]
            draws = [dataclasses.replace(settings, sample_seed=seed) for seed in seeds]
            samples = yield [self._request(plan, protected, source, each) for each in draws]
            hypotheses = list(itertools.chain(*samples))
        else:
            if plan.wide:
                beam = min(max(2 * plan.beam, _NARROWEST_WIDE_BEAM), _WIDEST_BEAM)
                settings = dataclasses.replace(settings, beam=beam, n_best=beam)
            hypotheses = yield self._request(plan, protected, source, settings)
        return [self._attempt(plan, protected, source, each) for each in hypotheses or [_NO_OUTPUT]]

    def search_again(self, plan: SearchPlan) -> Job[list[Attempt]]:
        """Nothing, if the plan has made the input too long for the model."""
        given = self.input_for(plan)
        return (yield from self.search(given)) if 0 < len(given.ids) <= self._framing.room else []

    def runners_up(self, attempt: Attempt, count: int) -> Job[list[Attempt]]:
        """The best hypotheses of its plan, from a search of their own that neither samples nor prunes."""
        plan, protected, ids = self.input_for(attempt.plan)
        source = self._framing.source(ids)
        settings = self._settings(source, plan.options)
        beam = max(settings.beam, count)
        settings = dataclasses.replace(settings, beam=beam, n_best=beam, margin=math.inf, sample_seed=None)
        hypotheses = yield self._request(plan, protected, source, settings)
        return [self._attempt(plan, protected, source, each) for each in hypotheses]

    def rewritten(self, attempt: Attempt, text: str) -> Attempt:
        """With another output, and the same confidence."""
        hypothesis = _with_ids(attempt.hypothesis, tuple(self._target(text)[:-1]), ended=True)
        return attempt._replace(hypothesis=hypothesis, draft=read(text, attempt.protected))

    def score(self, attempt: Attempt, marker: str) -> Job[list[float]]:
        """The log-probability of each token of its draft, where both texts have this marker."""
        source, text = attempt.protected.model_input.text, attempt.draft.text
        scores = yield self._score_request(_marked(marker, source), _marked(marker, text))
        return list(scores.log_probs)

    def log_prob_as_item(self, attempt: Attempt, marker: str, lowered: tuple[str, ...] = ()) -> Job[float]:
        """Of its draft, where both texts have this marker. A model may write it with a capital or without."""
        source, texts = attempt.protected.model_input.text, {attempt.draft.text}
        if lowered:
            source = in_lower_case(source, lowered)
            texts = {in_lower_case(attempt.draft.text, capitalised_words(attempt.draft.text))}
        elif attempt.plan.lowered:
            texts.add(restore_first_capital(source, attempt.draft.text))
        scores = yield [self._score_request(_marked(marker, source), _marked(marker, text)) for text in texts]
        return max(sum(each.log_probs) for each in scores)

    def log_prob(self, source: str, text: str) -> Job[float]:
        """Of the model writing `text` where it reads `source`."""
        scores = yield self._score_request(source, text)
        return sum(scores.log_probs)

    def led_through(
        self, source: Sequence[int], target: Sequence[int], attention: bool = False
    ) -> SearchRequest:
        """A search that must write `target`, and keeps its trace. With a lexicon, scoring costs more."""
        framing = self._framing
        led = dataclasses.replace(framing, target_prefix=tuple(framing.target(target)))
        options = SearchOptions(1, 0.0, len(led.target_prefix), attention=attention, trace=True)
        return SearchRequest(framing.source(source), led, options)

    def led_through_output(self, source: str, attempt: Attempt) -> SearchRequest:
        framing = self._framing
        output = attempt.hypothesis.ids[len(framing.target_prefix) : framing.longest - 1]
        return self.led_through(self._vocabulary.encode(source)[: framing.room], output)

    def _score_request(self, source: str, text: str) -> ScoreRequest:
        ids = self._vocabulary.encode(source)[: self._framing.room]
        return ScoreRequest(self._framing.source(ids), self._target(text))

    def is_spelt_as_usual(self, attempt: Attempt) -> bool:
        """A model makes up words out of pieces into which its vocabulary would never cut them."""
        return list(attempt.hypothesis.ids) == self._target(attempt.draft.text)[:-1]

    def _target(self, text: str) -> list[int]:
        room = self._framing.longest - len(self._framing.target(()))
        return self._framing.target(self._vocabulary.encode_target(text)[:room])

    def raw(self, line: str, options: Options) -> Job[tuple[str, float]]:
        """The model's own output, and its confidence."""
        source = self._framing.source(self._vocabulary.encode(line))
        [best] = yield SearchRequest(source, self._framing, self._settings(source, options))
        text = self._vocabulary.decode(best.ids[len(self._framing.target_prefix) :])
        return " ".join(text.splitlines()), confidence(best)

    def _settings(self, source: list[int], options: Options) -> SearchOptions:
        settings = self._engine.search_options(source, self._framing, options.beam, options.length_penalty)
        if options.sample_seed is None:
            return settings
        return dataclasses.replace(settings, sample_seed=options.sample_seed)

    def _request(
        self, plan: SearchPlan, protected: ProtectedSentence, source: list[int], settings: SearchOptions
    ) -> SearchRequest:
        if plan.marker:
            settings = dataclasses.replace(settings, lexicon=False)
        elif plan.aligned:
            settings = dataclasses.replace(settings, attention=True)
        if plan.steering:
            settings = dataclasses.replace(settings, steering=plan.steering)
        if plan.banned_words or plan.ban_unknown:
            settings = dataclasses.replace(settings, banned=frozenset(self._banned_tokens(plan)))
        if not (plan.forced or protected.prefix):
            return SearchRequest(source, self._framing, settings)
        phrases = [*self._required(protected), *self._allowed(plan)] if plan.forced else []
        prefix = self._prefix(protected)
        room = settings.max_length + len(prefix.ids) + sum(len(each.ids) * each.times for each in phrases)
        settings = dataclasses.replace(settings, max_length=min(room, self._framing.longest))
        request = SearchRequest(source, self._framing, settings)
        return constrained(request, phrases, self._token_text, prefix)

    def _banned_tokens(self, plan: SearchPlan) -> Iterator[int]:
        """A word of several tokens cannot be banned: others share them."""
        spellings = (self._spellings(word)[0] for word in plan.banned_words)
        yield from (ids[0] for ids in spellings if len(ids) == 1)
        if plan.ban_unknown:
            yield self._unknown

    def _prefix(self, protected: ProtectedSentence) -> Prefix:
        ids = tuple(self._vocabulary.encode_target(protected.prefix.rstrip()))
        if len(self._framing.target(ids)) == self._framing.longest:
            raise DragomanError("The prefix is as long as this model's longest translation. Shorten it.")
        ends_in_span = any(end == len(protected.prefix) for _, (_, end) in protected.in_prefix)
        return Prefix(ids, whole_word=ends_in_span or protected.prefix.endswith(" "))

    def _required(self, protected: ProtectedSentence) -> Sequence[Phrase]:
        """Each placeholder and term that the model can spell, as often as it must follow the prefix."""
        phrases: dict[str, Phrase] = {}
        for span, in_prefix in zip(protected.spans, read(protected.prefix, protected).found, strict=True):
            times = 0 if in_prefix else 1
            if earlier := phrases.get(span.placeholder):
                phrases[span.placeholder] = earlier._replace(times=earlier.times + times)
                continue
            ids, glued = self._spellings(span.placeholder)
            if span.placeholder and self._unknown not in ids:
                phrases[span.placeholder] = Phrase(ids, times, not span.term, glued, span.ending)
        return list(phrases.values())

    def _allowed(self, plan: SearchPlan) -> Iterator[Phrase]:
        for ids, glued in map(self._spellings, plan.allowed_words):
            if self._unknown in ids:
                yield Phrase(ids, times=0, glued=glued)

    def _spellings(self, words: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """After a space, and after a bracket."""
        spellings = []
        for before, joint in (("1", " "), ("(", "")):
            head, whole = map(self._vocabulary.encode_target, (before, before + joint + words))
            spellings.append(tuple(whole[len(head) :]) if whole[: len(head)] == head else ())
        return spellings[0] or tuple(self._vocabulary.encode_target(words)), spellings[1]

    def _attempt(
        self, plan: SearchPlan, protected: ProtectedSentence, source: list[int], hypothesis: Hypothesis
    ) -> Attempt:
        if plan.marker:
            source = self._framing.source(self._vocabulary.encode(protected.model_input.text))
            hypothesis = self._without_marker(hypothesis, plan.marker)
        text = decode(self._vocabulary, hypothesis.ids[len(self._framing.target_prefix) :], self._unknown)
        if protected.prefix:  # It stays as it was given, even where the vocabulary cannot spell it.
            spelt = decode(self._vocabulary, self._prefix(protected).ids, self._unknown)
            text = protected.prefix.rstrip() + text[len(spelt) :]
        if UNKNOWN_CHARACTER in text:
            text = self._filler.fill(text)
        if plan.lowered:
            text = with_capitals(text, plan.lowered)
        if plan.other_stop:
            text = _with_own_stop(text, protected)
        elif is_short(protected.model_input.text) and len(text) > len(protected.prefix):
            text = ending_like(protected.model_input.text, text)
        return Attempt(plan, protected, source, hypothesis, read(text, protected))

    def _without_marker(self, hypothesis: Hypothesis, marker: str) -> Hypothesis:
        """No output, if the model has not written the marker back."""
        ids, start = hypothesis.ids, len(self._framing.target_prefix)
        opening, closing = map(str.strip, marker.split("{}"))
        for end in range(start + 1, start + len(opening) + 2):
            if decode(self._vocabulary, ids[start:end], self._unknown) != opening:
                continue
            if not closing:
                return _with_ids(hypothesis, ids[:start] + ids[end:], hypothesis.ended)
            text = decode(self._vocabulary, ids[end:], self._unknown)
            if text.endswith(closing):  # It may share a piece with the last word.
                return _with_ids(hypothesis, tuple(self._target(text.removesuffix(closing))[:-1]), ended=True)
        return _NO_OUTPUT

    @cached_property
    def _filler(self) -> UnknownFiller:
        return UnknownFiller(self._vocabulary, self._unknown, self._framing.direction.target)


def confidence(hypothesis: Hypothesis) -> float:
    return round(math.exp(min(hypothesis.log_prob, 0.0) / (len(hypothesis.ids) + hypothesis.ended)), 4)


def _with_ids(hypothesis: Hypothesis, ids: tuple[int, ...], ended: bool) -> Hypothesis:
    """Of the same confidence."""
    share = (len(ids) + ended) / (len(hypothesis.ids) + hypothesis.ended)
    return Hypothesis(ids, hypothesis.log_prob * share, hypothesis.score, ended)


def _token_text(vocabulary: Vocabulary, unknown: int, token: int) -> str:
    return "x" if token == unknown else piece_text(vocabulary.target_piece(token))


def _marked(marker: str, text: str) -> str:
    return marker.format(text) if marker else text


def _with_other_stop(model_input: OffsetMap) -> OffsetMap:
    changed, text = copy.copy(model_input), model_input.text
    changed.text = text[:-1] if text.endswith(".") else text + "."
    return changed


def _with_own_stop(text: str, protected: ProtectedSentence) -> str:
    """The output for a sentence that was read with the other stop, ending as the sentence does."""
    if protected.model_input.text.endswith("."):
        return text if len(text) <= len(protected.prefix) else text.rstrip(".。 ")
    if not text[-1:].isalnum():
        return text
    return text + ("。" if is_unspaced(text[-1]) else ".")
