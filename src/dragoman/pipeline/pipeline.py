"""The one way in: the command line, Python, documents and the server all translate through a `Pipeline`."""

import bisect
import dataclasses
import hashlib
import itertools
import operator
import os
import re
from collections.abc import Generator, Iterable, Iterator, Sequence

from dragoman.decoding.backend import ScoreRequest
from dragoman.decoding.engine import Engine
from dragoman.decoding.scheduling.scheduler import Job, gather
from dragoman.errors import DragomanError
from dragoman.model_store.config import Direction
from dragoman.model_store.folder import WEIGHTS, ModelFolder
from dragoman.pipeline.alignment import tags
from dragoman.pipeline.alignment.links import WordAlignment
from dragoman.pipeline.checks.faults import UNTRANSLATED
from dragoman.pipeline.checks.retry import Retrier
from dragoman.pipeline.joining import Joiner
from dragoman.pipeline.lookup.cache import Query, SentenceCache
from dragoman.pipeline.options import Options
from dragoman.pipeline.results import (
    Alignment,
    Parts,
    Sentence,
    SentenceResult,
    TranslatedSegment,
    Translation,
)
from dragoman.pipeline.sentence import SentenceTranslator
from dragoman.pipeline.splitting import Splitter
from dragoman.text.offsets import OffsetMap, compose
from dragoman.text.segment import Segment
from dragoman.text.words import Range

# A long text is prepared so many sentences at a time, which bounds both memory and the driver's pause.
_WINDOW = 384
_WEIGHT_SAMPLES = 256
_OFFSET = operator.itemgetter(0)

Marks = Sequence[tags.Placed]


class Pipeline:
    """Translates in one direction of an engine's model. Its jobs run on that engine."""

    def __init__(self, engine: Engine, direction: Direction) -> None:
        self.engine = engine
        self.framing = engine.framing(direction)
        self.source, self.target = direction.source, direction.target
        self.engine_options = engine.options
        self.steps = SentenceTranslator(engine, self.framing)
        self.retrier = Retrier(self.steps)
        self._splitter = Splitter(self.framing, self.steps.alphabet)

    def __reduce__(self) -> tuple[object, ...]:
        return Pipeline, (self.engine, self.framing.direction)

    def translate(self, text: str, options: Options, cache: SentenceCache, marks: Marks = ()) -> Job[Parts]:
        """Split, and look up. What is not known takes the steps below, and the caller joins the parts."""
        parts: Parts = []
        sentences = self._split(text, options, cache, marks)
        while window := list(itertools.islice(sentences, _WINDOW)):
            queries = [self._query(text, place, options, marks) for place in window]
            if options.prefix:
                queries, options = _prefix_first(queries), dataclasses.replace(options, prefix="")
            found = yield from cache.look_up(queries, self._translate_sentences)
            if cache.memory:
                found = yield from gather([*map(self._with_alignment, queries, found)])
            parts += placed_parts(window, found)
        return parts

    def _translate_sentence(self, query: Query) -> Job[Parts]:
        """Protect, search, check, restore."""
        sentence, options, steps = query.sentence, query.options, self.steps
        whole = 0, len(sentence)
        if options.raw:
            return [(whole, (yield from steps.raw(sentence, options)))]
        untranslated = [(whole, SentenceResult(sentence, 0.0, (UNTRANSLATED,)))]

        protected = steps.protect(sentence, options)
        if protected.constraints and not self._splitter.has_words(protected.rest):
            return untranslated if steps.protector.is_foreign(protected) else []
        ids = self.engine.folder.vocabulary.encode(protected.model_input.text)
        if len(ids) > self._splitter.limit(options):
            halves = self._splitter.halves(sentence)
            if halves is not None:
                queries = [query._replace(sentence=sentence[start:end]) for start, end in halves]
                return placed_parts(halves, (yield from self._translate_sentences(_prefix_first(queries))))
        if not 0 < len(ids) <= max(self.framing.room, 1):
            return []

        attempt = yield from steps.search_until_valid(protected, ids, options)
        attempt, warnings = yield from self.retrier.checked(attempt, options)
        restored = yield from steps.restore(attempt)
        if not restored.rewrite.text:
            return untranslated
        return [(whole, (yield from steps.result(attempt, restored, warnings, options, query.align)))]

    def _translate_sentences(self, queries: list[Query]) -> Job[list[Parts]]:
        return gather([self._translate_sentence(query) for query in queries])

    def _split(self, text: str, options: Options, cache: SentenceCache, marks: Marks) -> Iterator[Range]:
        """A memory's unit may be a paragraph, so a passage or a line that it holds is left whole."""
        if not cache.memory:
            return self._splitter.split(text, options)
        return self._splitter.split(
            text, options, lambda place: bool(cache.approved(self._query(text, place, options, marks)))
        )

    def _query(self, text: str, place: Range, options: Options, marks: Marks) -> Query:
        start, end = place
        if not marks:
            return Query(text[start:end], self.framing.direction, options, options.align)
        align, spellings = options.align, []
        for offset, mark in marks[
            bisect.bisect_left(marks, start, key=_OFFSET) : bisect.bisect_left(marks, end, key=_OFFSET)
        ]:
            if mark.kind == "atom":
                spellings.append(mark.spelling)
            elif offset > start:
                align = True
        return Query(text[start:end], self.framing.direction, options, align, tuple(spellings))

    def _with_alignment(self, query: Query, parts: Parts) -> Job[Parts]:
        """A memory's translation comes with none."""
        if not (query.align and parts and parts[0][1].origin == "memory"):
            return parts
        [(place, result)] = parts
        return [(place, result._replace(alignment=(yield from self._align_given(query.sentence, result))))]

    def _align_given(self, sentence: str, given: SentenceResult) -> Job[WordAlignment]:
        return self.steps.align_given(sentence, given)

    @property
    def halves(self) -> tuple["Pipeline", ...]:
        """The pipelines of one model each that a text goes through."""
        return (self,)

    @property
    def identity(self) -> str:
        """The same, on any machine, for two pipelines with the same models, directions and precision."""
        described = [
            (
                _fingerprint(half.engine.folder),
                half.framing.direction,
                dataclasses.replace(half.engine.options, threads=None),
            )
            for half in self.halves
        ]
        return hashlib.sha256(ascii(described).encode()).hexdigest()[:32]

    def text(self, text: str, options: Options, cache: SentenceCache | None = None) -> Job[Translation]:
        """Any number of lines. What lies between their sentences is copied."""
        composed = compose(text)
        parts = yield from self.translate(composed.text, options, cache or SentenceCache())
        output = Joiner(composed.text, self.target)
        sentences = tuple(
            _sentence(text, composed, place, result, output.add(place, result.translation))
            for place, result in parts
        )
        return Translation(text, output.finish(), sentences)

    def segment(
        self, segment: Segment, options: Options, cache: SentenceCache | None = None
    ) -> Job[TranslatedSegment]:
        """Every mark comes back once: pairs nested as they were, points in their order."""
        flat, given = tags.flatten(segment)
        composed = compose(flat)
        text, marks = composed.text, [(composed.forward((at, at + 1))[0], mark) for at, mark in given]
        parts = yield from self.translate(text, options, cache or SentenceCache(), marks)
        output, waiting, placed = Joiner(text, self.target), tags.MarkQueue(marks), []
        for (start, end), result in parts:
            before = output.carried(waiting.take_before(start))
            offset = output.add((start, end), result.translation)
            placed += [(min(at, offset), mark) for at, mark in before]  # A space may have been dropped.
            within = waiting.take_within(start, end)
            projected = tags.project(
                within, text[start:end], result.translation, result.copied, result.alignment
            )
            placed += [(offset + at, mark) for at, mark in projected]
        placed += output.carried(waiting.take_before(len(flat) + len(text) + 1))
        results = [result for _, result in parts]
        return TranslatedSegment(
            tags.unflatten(output.finish(), placed),
            tuple(notice for result in results for notice in result.warnings),
            min((result.confidence for result in results), default=1.0),
            "memory" if {result.origin for result in results} == {"memory"} else "model",
            tuple(match for result in results for match in result.near_matches),
        )

    def score(self, source: str, target: str) -> Job[float]:
        """The model's own view of a pair: nothing is split or protected."""
        if re.search("[\ud800-\udfff]", source + target):
            raise DragomanError("The text holds bytes that are not UTF-8. Check its encoding.")
        vocabulary, framing = self.engine.folder.vocabulary, self.framing
        pair = framing.source(vocabulary.encode(source)), framing.target(vocabulary.encode_target(target))
        scores = yield ScoreRequest(*pair)
        return sum(scores.log_probs)

    def translate_texts(
        self,
        texts: Iterable[str],
        options: Options,
        cache: SentenceCache | None = None,
        *,
        streaming: bool = False,
    ) -> Generator[Translation, None, None]:
        """In order, with one cache for them all. With `streaming`, a thread takes the texts as they come."""
        cache = cache or SentenceCache()
        jobs = (self.text(text, options, cache) for text in texts)
        return self.engine.run(jobs, options.batch_size, streaming=streaming)

    def translate_segments(
        self, segments: Iterable[Segment], options: Options, cache: SentenceCache | None = None
    ) -> Generator[TranslatedSegment, None, None]:
        cache = cache or SentenceCache()
        return self.engine.run((self.segment(each, options, cache) for each in segments), options.batch_size)


def _prefix_first(queries: list[Query]) -> list[Query]:
    """A prefix is for the first of a text's sentences alone."""
    return queries[:1] + [
        each._replace(options=dataclasses.replace(each.options, prefix="")) for each in queries[1:]
    ]


def placed_parts(sentences: Iterable[Range], found: Iterable[Parts]) -> Parts:
    """Each sentence's parts, at their offsets in the text around it."""
    return [
        ((offset + start, offset + end), result)
        for (offset, _), parts in zip(sentences, found, strict=True)
        for (start, end), result in parts
    ]


def _fingerprint(folder: ModelFolder) -> str:
    """From samples of the weights, since reading them all would take longer than most jobs."""
    digest = hashlib.sha256(folder.config.to_json())
    with (folder.path / WEIGHTS).open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        for place in range(0, size, size // _WEIGHT_SAMPLES + 1):
            file.seek(place)
            digest.update(file.read(256))
    return digest.hexdigest()


def _sentence(
    text: str, composed: OffsetMap, place: Range, result: SentenceResult, translation_start: int
) -> Sentence:
    start, end = composed.backward(place)

    def within(word: Range) -> Range:
        first, stop = composed.backward((place[0] + word[0], place[0] + word[1]))
        return first - start, stop - start

    links = result.alignment.links() if result.alignment else ()
    alignments = tuple(Alignment(within(source), target) for source, target in links)
    return Sentence(
        text[start:end],
        result.translation,
        start,
        translation_start,
        result.confidence,
        result.alternatives,
        alignments,
        result.warnings,
        result.origin,
        result.near_matches,
    )
