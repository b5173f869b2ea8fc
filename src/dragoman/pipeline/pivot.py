"""Translation through English: two models in a row, which together act as one."""

import dataclasses
import math

import numpy as np

from dragoman.decoding.scheduling.gathering import gather
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.pipeline.alignment.links import WordAlignment, align_by_position
from dragoman.pipeline.checks.faults import UNTRANSLATED
from dragoman.pipeline.direct import Direct
from dragoman.pipeline.lookup.cache import Examples, Query
from dragoman.pipeline.lookup.glossary import Glossary, find_terms
from dragoman.pipeline.options import Options
from dragoman.pipeline.pipeline import Pipeline
from dragoman.pipeline.results import Alternative, Parts, SentenceResult
from dragoman.pipeline.sentences import Joiner
from dragoman.pipeline.steering import once_each
from dragoman.text.spans import atom_places
from dragoman.text.words import Range, word_ranges


class Pivot:
    """Its jobs run on the first model's engine, and hand the English to the second's.

    Each sentence gets one result from source to target, so that the look-up, the marks and the joining see
    no English.
    """

    def __init__(self, first: Direct, second: Direct) -> None:
        self.hops = self._first, self._second = first, second
        self.source, self.target = first.source, second.target
        self.engine, self.splitter = first.engine, first.splitter

    def __reduce__(self) -> tuple[object, ...]:
        return Pivot, self.hops

    def translate(self, queries: list[Query]) -> Job[list[Parts]]:
        firsts = yield from self._first.translate(
            [
                each._replace(
                    options=dataclasses.replace(each.options, n_best=1, prefix=""), examples=Examples()
                )
                for each in queries
            ]
        )
        if any(query.examples.pairs for query in queries):
            queries = yield from gather(list(map(self._with_english_examples, queries)))
        jobs = [self._from_english(query, parts) for query, parts in zip(queries, firsts, strict=True)]
        return (yield from self._second.engine.call(gather(jobs)))

    def _with_english_examples(self, query: Query) -> Job[Query]:
        """No person has approved any English, so only the second model is steered, from the first one's."""
        pairs = query.examples.pairs
        keys = [(each.source, self._first.framing.direction) for each in pairs]
        english = yield from once_each(
            self.engine, pairs, keys, lambda new: gather([self._in_english(source) for source, _ in new])
        )
        pairs = tuple(each._replace(source=text) for each, text in zip(pairs, english, strict=True))
        return query._replace(examples=query.examples._replace(pairs=pairs))

    def _in_english(self, text: str) -> Job[str]:
        return (yield from Pipeline(self._first, Options()).text(text)).translation

    def _from_english(self, query: Query, firsts: Parts) -> Job[Parts]:
        parts, options = [], dataclasses.replace(query.options, align=query.align)
        for (start, end), first in firsts:
            if UNTRANSLATED in first.warnings:
                parts.append(((start, end), first))
                continue
            sentence = query.sentence[start:end]
            terms = _terms_to_keep(query.glossary, sentence)
            pipeline = Pipeline(
                self._second, options, terms, cautious=query.cautious, examples=query.examples
            )
            seconds = yield from pipeline.translate(first.translation)
            parts.append(((start, end), self._composed(sentence, first, seconds)))
            options = dataclasses.replace(options, prefix="")
        return parts

    def _composed(self, sentence: str, first: SentenceResult, seconds: Parts) -> SentenceResult:
        english = first.translation
        output = Joiner(english, self.target)
        starts = [output.add(place, result.translation) for place, result in seconds]
        translation = output.finish()
        atoms = [
            (atom, _through(_copied_to(atom[0], first), seconds, starts)) for atom in atom_places(sentence)
        ]
        alignment = None
        if first.alignment:
            words = word_ranges(translation)
            shares = _shares(first.alignment.target, words, seconds, starts) @ first.alignment.shares
            alignment = WordAlignment(first.alignment.source, words, shares)
        results = [result for _, result in seconds]
        confidence = min((result.confidence for result in results), default=1.0)
        alternatives: tuple[Alternative, ...] = ()
        if len(results) == 1:
            before, after = translation[: starts[0]], translation[starts[0] + len(results[0].translation) :]
            alternatives = tuple(
                Alternative(before + each.translation + after, _mean(first.confidence, each.confidence))
                for each in results[0].alternatives
            )
        return SentenceResult(
            translation,
            _mean(first.confidence, confidence),
            tuple(dict.fromkeys(notice for result in (first, *results) for notice in result.warnings)),
            alternatives,
            tuple((atom, (at, at + 1)) for atom, at in atoms),
            alignment,
            steered_by=tuple(dict.fromkeys(pair for result in results for pair in result.steered_by)),
        )

    def align(self, sentence: str, given: SentenceResult) -> Job[WordAlignment]:
        yield from ()  # Neither model reads both languages.
        return align_by_position((sentence, given.translation), given.copied)


def _terms_to_keep(glossary: Glossary | None, sentence: str) -> Glossary | None:
    """The first model wrote each term's final translation into its English. The second must keep it."""
    terms = find_terms(glossary, sentence) if glossary else []
    return Glossary({term.translation: term.translation for term in terms}) if terms else None


def _mean(first: float, second: float) -> float:
    return round(math.sqrt(first * second), 4)


def _copied_to(offset: int, result: SentenceResult) -> int:
    """Where a protected character went. A result that lists no copies is its own source."""
    for (start, end), (place, _) in result.copied:
        if start <= offset < end:
            return place + offset - start
    return offset


def _through(offset: int, parts: Parts, starts: list[int]) -> int:
    """Where a character of the English is in the translation, if it is protected or between sentences."""
    shift = 0
    for ((start, end), result), written in zip(parts, starts, strict=True):
        if start <= offset < end:
            return written + _copied_to(offset - start, result)
        if offset >= end:
            shift = written + len(result.translation) - end
    return offset + shift


def _shares(english: list[Range], words: list[Range], parts: Parts, starts: list[int]) -> np.ndarray:
    """`[words, English words]`. A word that no model wrote belongs to the English word that it copies."""
    columns, rows = (np.array([start for start, _ in each]) for each in (english, words))
    shares = np.zeros((len(rows), len(columns)), np.float32)

    def word_at(word_starts: np.ndarray, offsets: list[int]) -> np.ndarray:
        return (np.searchsorted(word_starts, offsets, side="right") - 1).clip(0)

    for ((start, _), result), written in zip(parts, starts, strict=True):
        if result.alignment:
            own_rows = word_at(rows, [written + at for at, _ in result.alignment.target])
            own_columns = word_at(columns, [start + at for at, _ in result.alignment.source])
            shares[np.ix_(own_rows, own_columns)] = result.alignment.shares
    copies = word_at(rows, [_through(int(at), parts, starts) for at in columns])
    unaligned = shares.sum(axis=1) == 0
    shares[copies, np.arange(len(columns))] += unaligned[copies]
    shares += 1e-9
    return shares / shares.sum(1, keepdims=True)
