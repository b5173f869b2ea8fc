"""The one way in: the command line, Python, documents and the server all translate through a `Pipeline`."""

import bisect
import itertools
import os
from collections.abc import Callable, Generator, Iterable

from dragoman.decoding.engine import Engine, EngineOptions
from dragoman.decoding.scheduler import Job, ScoreRequest, gather
from dragoman.model_store.config import Direction
from dragoman.model_store.directions import choose_direction
from dragoman.model_store.locate import default_model, locate
from dragoman.pipeline import checks, tags
from dragoman.pipeline.cache import Query, SentenceCache
from dragoman.pipeline.options import Options
from dragoman.pipeline.results import Alignment, Sentence, TranslatedSegment, Translation
from dragoman.pipeline.rewrite import Rewrite, compose
from dragoman.pipeline.segment import Segment
from dragoman.pipeline.sentence import Parts, SentenceResult, SentenceTranslator
from dragoman.pipeline.splitting import Splitter
from dragoman.pipeline.words import Range, in_word, is_unspaced

# A long text is prepared so many sentences at a time, which bounds both memory and the driver's pause.
_WINDOW = 384


def open_pipeline(
    model: str | os.PathLike[str] | None, source: str | None, target: str | None, options: EngineOptions
) -> "Pipeline":
    """With no model, the languages choose one."""
    folder = locate(default_model(source, target) if model is None else model)
    direction = choose_direction(folder, source, target)
    return Pipeline(Engine(folder, options), direction)


class Pipeline:
    """Translates in one direction of an engine's model. Its jobs run on that engine."""

    def __init__(self, engine: Engine, direction: Direction) -> None:
        self.engine = engine
        self.framing = engine.framing(direction)
        self.source, self.target = direction.source, direction.target
        self.steps = SentenceTranslator(engine, self.framing)
        self._splitter = Splitter(self.framing, self.steps.alphabet)

    def __reduce__(self) -> tuple[object, ...]:
        return Pipeline, (self.engine, self.framing.direction)

    def _translate(
        self, text: str, options: Options, cache: SentenceCache | None, align: Callable[[Range], bool]
    ) -> Job[Parts]:
        """Split, and look up. What is not known takes the steps below, and the caller joins the parts."""
        cache, parts = cache or SentenceCache(), []
        sentences = self._splitter.split(text, options)
        while window := list(itertools.islice(sentences, _WINDOW)):
            queries = [Query(text[slice(*at)], self.framing.direction, options, align(at)) for at in window]
            parts += _placed(window, (yield from cache.look_up(queries, self._translate_sentence)))
        return parts

    def _translate_sentence(self, query: Query) -> Job[Parts]:
        """Protect, search, restore, check."""
        sentence, options, steps = query.sentence, query.options, self.steps
        whole = 0, len(sentence)
        untranslated = [(whole, SentenceResult(sentence, 0.0, (checks.UNTRANSLATED,)))]

        protected = steps.protect(sentence, options)
        if protected.constraints and not self._splitter.has_words(protected.rest):
            return untranslated if steps.protector.is_foreign(protected) else []
        ids = self.engine.folder.vocabulary.encode(protected.model_input.text)
        if len(ids) > self._splitter.limit(options):
            halves = self._splitter.halves(sentence)
            if halves is not None:
                jobs = [self._translate_sentence(query._replace(sentence=sentence[a:b])) for a, b in halves]
                return _placed(halves, (yield from gather(jobs)))
        if not 0 < len(ids) <= max(self.framing.room, 1):
            return []

        attempt = yield from steps.search_until_valid(protected, ids, options)
        restored = yield from steps.restore(attempt)
        if not restored.rewrite.text:
            return untranslated
        warnings = tuple(checks.check(attempt))
        return [(whole, (yield from steps.result(attempt, restored, warnings, options, query.align)))]

    def text(self, text: str, options: Options, cache: SentenceCache | None = None) -> Job[Translation]:
        """Any number of lines. What lies between their sentences is copied."""
        composed = compose(text)
        parts = yield from self._translate(composed.text, options, cache, lambda _: options.align)
        output = _Joiner(composed.text)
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
        inner = [at for at, mark in marks if mark.kind != "atom"]

        def has_inner_mark(sentence: Range) -> bool:
            return bisect.bisect_right(inner, sentence[0]) < bisect.bisect_left(inner, sentence[1])

        parts = yield from self._translate(text, options, cache, has_inner_mark)
        output, waiting, placed = _Joiner(text), tags.MarkQueue(marks), []
        for (start, end), result in parts:
            placed += output.carried(waiting.take_before(start))
            offset = output.add((start, end), result.translation)
            projected = tags.project(waiting.take_within(start, end), text[start:end], result)
            placed += [(offset + at, mark) for at, mark in projected]
        placed += output.carried(waiting.take_before(len(flat) + len(text) + 1))
        warnings = tuple(notice for _, result in parts for notice in result.warnings)
        return TranslatedSegment(tags.unflatten(output.finish(), placed), warnings)

    def score(self, source: str, target: str) -> Job[float]:
        """The model's own view of a pair: nothing is split or protected."""
        vocabulary, framing = self.engine.folder.vocabulary, self.framing
        pair = framing.source(vocabulary.encode(source)), framing.target(vocabulary.encode_target(target))
        scores = yield ScoreRequest(*pair)
        return sum(scores.log_probs)

    def translate_texts(
        self, texts: Iterable[str], options: Options, *, streaming: bool = False
    ) -> Generator[Translation, None, None]:
        """In order, with one cache for them all. With `streaming`, a thread takes the texts as they come."""
        cache = SentenceCache()
        jobs = (self.text(text, options, cache) for text in texts)
        return self.engine.run(jobs, options.batch_size, streaming=streaming)

    def translate_segments(
        self, segments: Iterable[Segment], options: Options
    ) -> Generator[TranslatedSegment, None, None]:
        cache = SentenceCache()
        return self.engine.run((self.segment(each, options, cache) for each in segments), options.batch_size)


def _placed(sentences: Iterable[Range], found: Iterable[Parts]) -> Parts:
    """Each sentence's parts, at their offsets in the text around it."""
    return [
        ((offset + start, offset + end), result)
        for (offset, _), parts in zip(sentences, found, strict=True)
        for (start, end), result in parts
    ]


class _Joiner:
    """A translation in the making: translated sentences, and the source's own text between them."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._parts: list[str] = []
        self._read = self._written = 0

    def add(self, place: Range, translation: str) -> int:
        """Returns where the translation starts."""
        start, end = place
        between = self._source[self._read : start]
        if self._parts and not between and is_unspaced(self._source[start]) and in_word(translation[0]):
            between = " "  # Chinese into English.
        self._parts += [between, translation]
        self._read, self._written = end, self._written + len(between) + len(translation)
        return self._written - len(translation)

    def carried(self, placed: list[tags.Placed]) -> list[tags.Placed]:
        """Where marks go that lie in the text after the last sentence."""
        return [(offset + self._written - self._read, mark) for offset, mark in placed]

    def finish(self) -> str:
        return "".join([*self._parts, self._source[self._read :]])


def _sentence(
    text: str, composed: Rewrite, place: Range, result: SentenceResult, translation_start: int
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
    )
