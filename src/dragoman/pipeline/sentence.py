"""The steps for one sentence. The plain search goes first, and a constrained one where that falls short."""

import dataclasses
import math
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dragoman.decoding.backend import Hypothesis, ScoreRequest, SearchOptions, SearchRequest
from dragoman.decoding.constraints import Phrase, Prefix, constrained
from dragoman.decoding.engine import Engine
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.errors import DragomanError
from dragoman.languages.codes import normalise_language
from dragoman.model_store.directions import Framing
from dragoman.model_store.vocabulary import piece_text
from dragoman.pipeline.alignment.links import (
    WordAlignment,
    align_by_position,
    align_words,
    piece_ranges,
    token_weights,
)
from dragoman.pipeline.checks.faults import REWORDED, SHORTENED, SPAN_PLACED, Checker
from dragoman.pipeline.lookup.glossary import Term
from dragoman.pipeline.options import Options
from dragoman.pipeline.protection.alphabet import ORDINAL_LANGUAGES, Alphabet
from dragoman.pipeline.protection.protector import ProtectedSentence, Protector
from dragoman.pipeline.protection.restoration import Draft, Restored, decode, edge_place, read, restore
from dragoman.pipeline.protection.typography import restore_capitals, restore_ordinals, restore_typography
from dragoman.pipeline.protection.unknown_tokens import UNKNOWN_CHARACTER, UnknownFiller
from dragoman.pipeline.results import Alternative, Notice, SentenceResult
from dragoman.text.offsets import Edit, OffsetMap
from dragoman.text.words import Range

_LONGEST_ALIGNED = 512  # Tokens. The weights grow with the square.
_GUESSING = 0.1
_WIDE_BEAMS = 4, 12  # A second search has twice the first one's beam, within these bounds.


class Attempt(NamedTuple):
    """One search, and how its best output reads."""

    protected: ProtectedSentence
    source: list[int]
    phrases: tuple[Phrase, ...] | None
    """None for the plain search."""
    ban_unknown: bool
    best: Hypothesis
    draft: Draft

    @property
    def is_guess(self) -> bool:
        """A model this unsure of its best wording knows no better one."""
        return confidence(self.best) < _GUESSING

    def compared(self) -> tuple[str, str]:
        """What the model read and wrote, with blanks for the placeholders that it left out or repeated."""
        protected, draft = self.protected, self.draft
        if not protected.spans or draft.fulfils(protected):
            return protected.model_input.text, draft.text
        missing = [protected.model_input.forward(each.source) for each in draft.missing(protected)]
        source, translation = (
            OffsetMap(text, (Edit(start, end, " " * (end - start)) for start, end in sorted(places))).text
            for text, places in ((protected.model_input.text, missing), (draft.text, draft.surplus))
        )
        return source, translation

    def notices(self) -> list[Notice]:
        """Where the search had to depart from what the model would write."""
        placed = self.protected.spans and self.draft.missing(self.protected)
        found = (REWORDED, self.ban_unknown), (SPAN_PLACED, placed), (SHORTENED, self.protected.shortened)
        return [notice for notice, applies in found if applies]


class SentenceTranslator:
    def __init__(self, engine: Engine, framing: Framing) -> None:
        self._engine = engine
        self._framing = framing
        self._vocabulary = engine.folder.vocabulary
        self._unknown = engine.folder.config.tokens.unknown
        direction = framing.direction
        source, self._target = (
            code and normalise_language(code) for code in (direction.source, direction.target)
        )
        self.alphabet = Alphabet(self._vocabulary, self._unknown, source)
        self.protector = Protector(self.alphabet, self._target)
        self.checker = Checker(source, self._target)
        self._filler = UnknownFiller(self._vocabulary, self._unknown, framing.direction.target)

    def protect(
        self,
        sentence: str,
        options: Options,
        terms: Sequence[Term],
        shown: Collection[Range] = (),
        pinned: Sequence[Term] = (),
    ) -> ProtectedSentence:
        protected = (
            self.protector.protect(sentence, terms, shown, pinned)._replace(terms=terms)
            if terms
            else self.protector.protect(sentence, terms, shown, pinned)
        )
        return protected.beginning_with(options.prefix) if options.prefix else protected

    def encode(self, protected: ProtectedSentence) -> list[int]:
        """Empty if the model has no room for it."""
        ids = self._vocabulary.encode(protected.model_input.text)
        return ids if len(ids) <= self._framing.room else []

    def beam(self, options: Options) -> int:
        return options.beam or self._engine.folder.config.search.beam

    def search_until_valid(
        self, protected: ProtectedSentence, ids: list[int], options: Options
    ) -> Job[Attempt]:
        """Until the output holds every constraint, and nothing that cannot be spelt. `ids` are the input."""
        attempt = yield from self._attempt(protected, self._framing.source(ids), options)
        if not protected.spans and UNKNOWN_CHARACTER not in attempt.draft.text:
            return attempt
        if terms := [constraint.source for constraint in attempt.draft.missing(protected) if constraint.term]:
            # A model copies a word that it finds in its source, and fits the sentence around it. Merely
            # forced to write the word, it translates the term its own way and tacks the other on.
            shown = self.protect(
                protected.sentence, options, protected.terms, [*protected.shown, *terms], protected.pinned
            )
            attempt = next(iter((yield from self.wordings(shown, options))), attempt)
        if not attempt.draft.fulfils(attempt.protected) and not attempt.is_guess:
            attempt = yield from self._unforced(attempt, options)
        if not attempt.draft.fulfils(attempt.protected):
            attempt = yield from self._attempt(
                attempt.protected, attempt.source, options, self._phrases(attempt)
            )
        if UNKNOWN_CHARACTER in attempt.draft.text:
            phrases = (*self._phrases(attempt), *self._filled_words(attempt.best.ids))
            attempt = yield from self._attempt(
                attempt.protected, attempt.source, options, phrases, ban_unknown=True
            )
        return attempt

    def wordings(
        self,
        protected: ProtectedSentence,
        options: Options,
        *,
        wide: bool = False,
        like: Attempt | None = None,
        no_loops: bool = False,
        without: Collection[str] = (),
    ) -> Job[list[Attempt]]:
        """One search's, best first. It may be constrained `like` another, and do `without` some words."""
        ids = self.encode(protected)
        if not ids:
            return []
        source = self._framing.source(ids)
        settings = self._settings(source, options)
        if wide:
            beam = min(max(2 * settings.beam, _WIDE_BEAMS[0]), _WIDE_BEAMS[1])
            settings = dataclasses.replace(settings, beam=beam, n_best=beam)
        if without:
            spellings = (self._spellings(word)[0] for word in without)
            banned = settings.banned | {spelt[0] for spelt in spellings if len(spelt) == 1}
            settings = dataclasses.replace(settings, banned=banned)
        phrases, ban_unknown = (like.phrases, like.ban_unknown) if like else (None, False)
        hypotheses = yield self._request(protected, source, settings, phrases, ban_unknown, no_loops)
        return [
            Attempt(protected, source, phrases, ban_unknown, each, self._read(each.ids, protected))
            for each in hypotheses
        ]

    def result(
        self,
        attempt: Attempt,
        restored: Restored,
        warnings: tuple[Notice, ...],
        options: Options,
        align: bool,
    ) -> Job[SentenceResult]:
        """With the alternatives and the alignment, if they are wanted."""
        constraints, translation = attempt.protected.spans, restored.offsets.text
        if not (constraints or align or options.n_best > 1):
            return SentenceResult(translation, confidence(attempt.best), warnings)
        pairs = [
            (constraint.source, place) for constraint, place in zip(constraints, restored.places, strict=True)
        ]
        return SentenceResult(
            translation,
            confidence(attempt.best),
            warnings,
            (yield from self._alternatives(attempt, options, translation)) if options.n_best > 1 else (),
            tuple(pair for constraint, pair in zip(constraints, pairs, strict=True) if not constraint.term),
            (yield from self._align(attempt, restored.offsets, pairs)) if align else None,
        )

    def raw(self, line: str, options: Options) -> Job[SentenceResult]:
        """The model's own output."""
        source = self._framing.source(self._vocabulary.encode(line))
        [best] = yield from self._engine.search(source, self._framing, self._settings(source, options))
        text = self._vocabulary.decode(best.ids[len(self._framing.target_prefix) :])
        return SentenceResult(" ".join(text.splitlines()), confidence(best))

    def align_given(self, sentence: str, given: SentenceResult) -> Job[WordAlignment]:
        """For a translation that the model did not write."""
        protected, texts = self.protector.protect(sentence), (sentence, given.translation)
        source = self._vocabulary.encode(protected.model_input.text)
        target = self._vocabulary.encode_target(given.translation)
        if not (source and target) or max(len(source), len(target)) > min(
            self._framing.room, _LONGEST_ALIGNED
        ):
            return align_by_position(texts, given.copied)
        best = Hypothesis((*self._framing.target_prefix, *target), 0.0, 0.0, ended=True)
        attempt = Attempt(
            protected, self._framing.source(source), None, False, best, Draft(given.translation)
        )
        return (
            yield from self._align(attempt, OffsetMap(given.translation), given.copied, given.translation)
        )

    def _settings(self, source: list[int], options: Options) -> SearchOptions:
        settings = self._engine.search_options(source, self._framing, options.beam, options.length_penalty)
        if options.sample_seed is None:
            return settings
        return dataclasses.replace(settings, sample_seed=options.sample_seed)

    def _unforced(self, attempt: Attempt, options: Options) -> Job[Attempt]:
        """A wording that holds every placeholder of the model's own accord, if one is near. Forced to write
        a placeholder, a model often tacks it on to the end."""
        protected = attempt.protected
        # The model translated the near spelling of a word, or garbled it.
        words = [each for each in attempt.draft.missing(protected) if each.ending and not each.term]
        if words:
            pins = [*protected.pinned, *(Term(*each.source, each.text, False) for each in words)]
            protected = self.protect(protected.sentence, options, protected.terms, protected.shown, pins)
            attempt = next(iter((yield from self.wordings(protected, options))), attempt)
        if (
            attempt.draft.fulfils(attempt.protected)
            or self.beam(options) > 1
            or options.sample_seed is not None
        ):
            return attempt
        found = yield from self.wordings(protected, options, wide=True)
        return next((each for each in found if each.draft.fulfils(protected)), attempt)

    def _attempt(
        self,
        protected: ProtectedSentence,
        source: list[int],
        options: Options,
        phrases: tuple[Phrase, ...] | None = None,
        ban_unknown: bool = False,
    ) -> Job[Attempt]:
        hypotheses = yield self._request(
            protected, source, self._settings(source, options), phrases, ban_unknown
        )
        best = (hypotheses or [Hypothesis((), -math.inf, -math.inf, ended=True)])[0]
        return Attempt(protected, source, phrases, ban_unknown, best, self._read(best.ids, protected))

    def _request(
        self,
        protected: ProtectedSentence,
        source: list[int],
        settings: SearchOptions,
        phrases: Sequence[Phrase] | None,
        ban_unknown: bool,
        no_loops: bool = False,
    ) -> SearchRequest:
        if phrases is None and not protected.prefix and not no_loops:
            return SearchRequest(source, self._framing, settings)
        ends_in_span = any(end == len(protected.prefix) for _, (_, end) in protected.in_prefix)
        prefix = Prefix(
            self._prefix_ids(protected), whole_word=ends_in_span or protected.prefix.endswith(" ")
        )
        if len(self._framing.target(prefix.ids)) == self._framing.longest:
            raise DragomanError("The prefix is as long as this model's longest translation. Shorten it.")
        room = (
            settings.max_length + len(prefix.ids) + sum(len(each.ids) * each.times for each in phrases or ())
        )
        banned = settings.banned | {self._unknown} if ban_unknown else settings.banned
        settings = dataclasses.replace(settings, max_length=min(room, self._framing.longest), banned=banned)
        request = SearchRequest(source, self._framing, settings)
        return constrained(request, phrases or (), self._token_text, prefix, no_loops=no_loops)

    def _prefix_ids(self, protected: ProtectedSentence) -> tuple[int, ...]:
        return tuple(self._vocabulary.encode_target(protected.prefix.rstrip()))

    def _token_text(self, token: int) -> str:
        return "x" if token == self._unknown else piece_text(self._vocabulary.target_piece(token))

    def _read(self, ids: Sequence[int], protected: ProtectedSentence) -> Draft:
        text = decode(self._vocabulary, ids[len(self._framing.target_prefix) :], self._unknown)
        if protected.prefix:  # It stays as it was given, even where the vocabulary cannot spell it.
            spelt = decode(self._vocabulary, self._prefix_ids(protected), self._unknown)
            text = protected.prefix.rstrip() + text[len(spelt) :]
        return read(self._filler.fill(text) if UNKNOWN_CHARACTER in text else text, protected)

    def _phrases(self, attempt: Attempt) -> tuple[Phrase, ...]:
        phrases: dict[str, Phrase] = {}
        protected = attempt.protected
        for constraint, in_prefix in zip(
            protected.spans, read(protected.prefix, protected).found, strict=True
        ):
            times = 0 if in_prefix else 1
            if earlier := phrases.get(constraint.placeholder):
                phrases[constraint.placeholder] = earlier._replace(times=earlier.times + times)
                continue
            ids, glued = self._spellings(constraint.placeholder)
            if constraint.placeholder and self._unknown not in ids:
                phrases[constraint.placeholder] = Phrase(
                    ids, times, not constraint.term, glued, constraint.ending
                )
        return tuple(phrases.values())

    def _spellings(self, words: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """After a space, and after a bracket."""
        spellings = []
        for before, joint in (("1", " "), ("(", "")):
            head, whole = map(self._vocabulary.encode_target, (before, before + joint + words))
            spellings.append(tuple(whole[len(head) :]) if whole[: len(head)] == head else ())
        return spellings[0] or tuple(self._vocabulary.encode_target(words)), spellings[1]

    def _filled_words(self, ids: Sequence[int]) -> Iterator[Phrase]:
        """Words with the unknown token that can be repaired, and so may stay when that token is banned."""
        for word in dict.fromkeys(
            re.findall(rf"[\w{UNKNOWN_CHARACTER}]+", decode(self._vocabulary, ids, self._unknown))
        ):
            if UNKNOWN_CHARACTER in word and UNKNOWN_CHARACTER not in (repaired := self._filler.fill(word)):
                spelt, glued = self._spellings(repaired)
                yield Phrase(spelt, times=0, glued=glued)

    def restore(self, attempt: Attempt) -> Job[Restored]:
        """Put back the real text, by alignment where the draft has no placeholder for it."""
        protected, draft = attempt.protected, attempt.draft
        insertions: dict[int, int] = {}
        aligned = None
        for index, constraint in enumerate(protected.spans):
            if draft.found[index] is None:
                place = edge_place(protected, constraint, draft) if draft.text else 0
                if place is None:
                    aligned = aligned or (yield from self._align(attempt, OffsetMap(draft.text)))
                    place = _best_gap(aligned, draft, constraint.source[0])
                insertions[index] = max(place, len(protected.prefix.rstrip()))
        text = draft.text
        if not text:
            return Restored(OffsetMap(""))
        if protected.capital_words:
            aligned = aligned or (yield from self._align(attempt, OffsetMap(text)))
            text = restore_capitals(text, aligned, protected.capital_words)
        if protected.model_input.old:
            text = restore_typography(protected.sentence, protected.model_input, text, self._target)
        if self._target in ORDINAL_LANGUAGES:
            text = restore_ordinals(protected.sentence, text)
        if text is not draft.text:
            given = len(protected.prefix.rstrip())
            draft = draft._replace(text=draft.text[:given] + text[given:])
        return restore(protected, draft, insertions)

    def _align(
        self,
        attempt: Attempt,
        output: OffsetMap,
        known: Sequence[tuple[Range, Range]] = (),
        written: str = "",
    ) -> Job[WordAlignment]:
        vocabulary, protected, ids = self._vocabulary, attempt.protected, attempt.best.ids
        ids = ids[: self._framing.longest - 1]
        columns, rows = (
            slice(len(self._framing.source_prefix), -1),
            slice(len(self._framing.target_prefix), len(ids)),
        )
        forced = yield ScoreRequest(attempt.source, [*ids, self._framing.end], attention=True)
        read_at = piece_ranges(
            [vocabulary.source_piece(t) for t in attempt.source[columns]], protected.model_input.text
        )
        pieces = [UNKNOWN_CHARACTER if t == self._unknown else vocabulary.target_piece(t) for t in ids[rows]]
        written = written or decode(vocabulary, ids[rows], self._unknown)
        tokens = (
            list(map(protected.model_input.backward, read_at)),
            list(map(output.forward, piece_ranges(pieces, written))),
        )
        weights = token_weights(forced.attention.cross, columns, rows)
        return align_words(weights, (protected.sentence, output.text), tokens, known)

    def _alternatives(self, attempt: Attempt, options: Options, best: str) -> Job[tuple[Alternative, ...]]:
        """From a search of their own, so that asking for them never changes the translation."""
        protected, wanted = attempt.protected, options.n_best
        settings = self._settings(attempt.source, dataclasses.replace(options, sample_seed=None))
        beam = max(settings.beam, wanted + 1)  # One to spare: two outputs can read the same.
        settings = dataclasses.replace(settings, beam=beam, n_best=beam, margin=math.inf)
        hypotheses = yield self._request(
            protected, attempt.source, settings, attempt.phrases, attempt.ban_unknown
        )
        found: dict[str, float] = {}
        allowed = set(self.checker.quantity_faults(*attempt.compared()))
        for hypothesis in hypotheses:
            draft = self._read(hypothesis.ids, protected)
            if UNKNOWN_CHARACTER in draft.text or not draft.fulfils(protected):
                continue
            other = attempt._replace(best=hypothesis, draft=draft)
            if set(self.checker.quantity_faults(*other.compared())) <= allowed:
                restored = yield from self.restore(other)
                found.setdefault(restored.offsets.text, confidence(hypothesis))
        return tuple(Alternative(*each) for each in found.items() if each[0] not in ("", best))[: wanted - 1]


def confidence(hypothesis: Hypothesis) -> float:
    return round(math.exp(min(hypothesis.log_prob, 0.0) / (len(hypothesis.ids) + hypothesis.ended)), 4)


def _best_gap(aligned: WordAlignment, draft: Draft, offset: int) -> int:
    """The place between two of the draft's words that matches an offset in the source."""
    places = [*(start for start, _ in aligned.target), len(draft.text)]
    taken = [each for each in (*draft.found, *draft.surplus) if each]
    free = [not any(start < place < end for start, end in taken) for place in places]
    return places[
        int(np.where(aligned.gaps(draft.text) & free, aligned.cut_scores(offset), -np.inf).argmax())
    ]
