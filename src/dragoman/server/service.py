"""The work behind every route: choose a model, and await its jobs without blocking the event loop."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from dragoman.decoding.engine import Engine
from dragoman.decoding.scheduler import Job
from dragoman.errors import DragomanError
from dragoman.languages import normalise_language
from dragoman.pipeline.cache import SentenceCache
from dragoman.pipeline.options import Options
from dragoman.pipeline.pipeline import Pipeline
from dragoman.pipeline.results import Translation
from dragoman.pipeline.segment import Segment
from dragoman.server.detection import SAMPLE, Detector, Guess
from dragoman.server.downloads import Downloads
from dragoman.server.metrics import Metrics
from dragoman.server.pairs import UNSTATED, Pair, Pairs, display_name
from dragoman.server.settings import ServerSettings
from dragoman.server.waiting import aside, off_driver, run_jobs

Caches = defaultdict[Engine, SentenceCache]
"""One request's, so that no client's text is kept for another."""

AUTO = "auto"
_LONG = 5000
"""From this many characters, a text is prepared away from the driver thread."""


class Document(Protocol):
    """Markup or a file, taken apart."""

    @property
    def segments(self) -> Sequence[Segment]: ...

    def render(self, translated: Sequence[Segment], target: str | None = None) -> bytes: ...


@dataclass(frozen=True)
class Choice:
    """A text's language, and the pair that translates it: None if it is in the target language already."""

    source: Guess
    pair: Pair | None


class Service:
    def __init__(self, pairs: Pairs, settings: ServerSettings, options: Options) -> None:
        self.pairs = pairs
        self.settings = settings
        self.options = options
        self.detector = Detector(pairs.languages)
        self.downloads = Downloads(settings.keep_files)
        self.characters = 0
        self.metrics = Metrics()
        self.metrics.watch("sentences_running", "Sentences that hold a slot of an engine.", self._running)
        self.metrics.watch("download_bytes", "Memory held by translated files.", lambda: self.downloads.held)

    def _running(self) -> int:
        return sum(
            engine.scheduler.running for engine in {each.engine for each in self.pairs.pipelines.values()}
        )

    async def translate_texts(
        self, texts: Sequence[str], source: str, target: str, **changes: Any
    ) -> list[tuple[Guess, Translation]]:
        """`changes` are fields of `Options`."""
        options = dataclasses.replace(self.options, **changes)
        choices = await self.choose(texts, source, target)
        work = [
            (self.pairs.pipelines[c.pair], text) for c, text in zip(choices, texts, strict=True) if c.pair
        ]
        caches: Caches = defaultdict(SentenceCache)
        results = iter(await run_jobs(_job(p, text, options, caches) for p, text in work))
        self._count(choices, map(len, texts))
        return [
            (choice.source, next(results) if choice.pair else Translation(text, text, ()))
            for choice, text in zip(choices, texts, strict=True)
        ]

    async def translate_markup(
        self, texts: Sequence[str], parse: Callable[[str], Document], source: str, target: str, **changes: Any
    ) -> list[tuple[Guess, Translation]]:
        size = sum(map(len, texts)) + 100 * len(texts)
        documents = await aside(size, lambda: [parse(text) for text in texts])
        results = await self.translate_documents(documents, size, source, target, **changes)
        return [
            (guess, Translation(text, content.decode(), ()))
            for text, (guess, content) in zip(texts, results, strict=True)
        ]

    async def translate_documents(
        self, documents: Sequence[Document], size: int, source: str, target: str, **changes: Any
    ) -> list[tuple[Guess, bytes]]:
        """`size` is roughly how many characters they hold, markup included."""
        options = dataclasses.replace(self.options, **changes)
        texts = await aside(size, lambda: [_plain_text(document) for document in documents])
        choices = await self.choose(texts, source, target)
        work = [(self.pairs.pipelines[c.pair], d) for c, d in zip(choices, documents, strict=True) if c.pair]
        caches: Caches = defaultdict(SentenceCache)
        jobs = (_job(p, each, options, caches) for p, document in work for each in document.segments)
        segments = (result.segment for result in await run_jobs(jobs))
        self._count(choices, map(len, texts))

        language = None if (code := normalise_language(target)) == UNSTATED else code

        def render(choice: Choice, document: Document) -> tuple[Guess, bytes]:
            own = (
                list(itertools.islice(segments, len(document.segments))) if choice.pair else document.segments
            )
            return choice.source, document.render(own, language)

        return await aside(size, lambda: list(map(render, choices, documents)))

    async def choose(self, texts: Sequence[str], source: str, target: str) -> list[Choice]:
        source, target = normalise_language(source), normalise_language(target)
        if source != AUTO:
            return [self._choice(Guess(source, 100.0), target)] * len(texts)
        size = sum(min(len(text), SAMPLE) + 100 for text in texts)
        return await aside(size, lambda: [self._detect(text, target) for text in texts])

    def _detect(self, text: str, target: str) -> Choice:
        expected = self.pairs.sources_of(target)
        if not expected:
            raise DragomanError(f"No model here translates into '{target}'. This server has: {self.pairs}.")
        guesses = self.detector.rank(text, expected)
        if guesses and (guesses[0].language == target or self.pairs.find(guesses[0].language, target)):
            return self._choice(guesses[0], target)
        # The identifier cannot speak against a language that it does not know.
        unknown = [code for code in expected if code not in self.detector.languages]
        if unknown or not guesses:
            return self._choice(Guess((unknown or expected)[0], 0.0), target)
        raise DragomanError(
            f"The text seems to be {display_name(guesses[0].language)}, which no model here translates into "
            f"{display_name(target)}. If it is not, name its language. This server has: {self.pairs}."
        )

    def _choice(self, source: Guess, target: str) -> Choice:
        pair = self.pairs.find(source.language, target)
        if source.language == target and target in self.pairs.languages:
            return Choice(source, pair if pair == (target, target) else None)
        if pair is None:
            raise DragomanError(
                f"No model here translates '{source.language}' to '{target}'. This server has: {self.pairs}."
            )
        return Choice(source, pair)

    def _count(self, choices: Iterable[Choice], lengths: Iterable[int]) -> None:
        for choice, length in zip(choices, lengths, strict=True):
            self.characters += length
            if choice.pair:
                self.metrics.characters.labels(*choice.pair).inc(length)


def _job(
    pipeline: Pipeline, text: str | Segment, options: Options, caches: Caches
) -> tuple[Engine, Job[Any]]:
    size = len(text) if isinstance(text, str) else sum(len(p) if isinstance(p, str) else 10 for p in text)
    cache = caches[pipeline.engine] if size < _LONG else None
    job = (
        pipeline.text(text, options, cache)
        if isinstance(text, str)
        else pipeline.segment(text, options, cache)
    )
    return pipeline.engine, job if cache else off_driver(job)


def _plain_text(document: Document) -> str:
    return " ".join(
        "".join(part for part in segment if isinstance(part, str)) for segment in document.segments
    )
