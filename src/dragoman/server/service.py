"""The work behind every route, awaited so that it holds up neither the event loop nor an engine's driver."""

import asyncio
import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import Any, TypeVar

from prometheus_client import CollectorRegistry, Counter

from dragoman.decoding.engine import Engine
from dragoman.decoding.ordering import submit_ahead
from dragoman.decoding.scheduler import Client, Job
from dragoman.documents.document import Document
from dragoman.languages import language_tag
from dragoman.pipeline.cache import SentenceCache
from dragoman.pipeline.detection import SAMPLE, Guess
from dragoman.pipeline.options import Options
from dragoman.pipeline.pipeline import Pipeline
from dragoman.pipeline.results import Translation
from dragoman.pipeline.segment import Segment
from dragoman.server.pairs import UNSTATED, Choice, LanguagePair, LanguagePairs
from dragoman.server.settings import ServerSettings

AUTO = "auto"
_LONG = 5000
"""From this many characters, a text is prepared away from the driver thread."""
T = TypeVar("T")
_JOBS_AHEAD = 256
_QUICK = 4000  # Python work on this many characters costs less than handing it to a thread.
_PREPARERS = ThreadPoolExecutor(4, "dragoman-preparer")


class Service:
    def __init__(self, pairs: LanguagePairs, settings: ServerSettings, options: Options) -> None:
        self.pairs = pairs
        self.settings = settings
        self.options = options
        self.characters = 0
        self.metrics = CollectorRegistry()
        """Every label comes from a fixed set, never from a request."""
        self._characters_by_pair = Counter(
            "dragoman_characters",
            "Source characters translated.",
            ["source", "target"],
            registry=self.metrics,
        )

    async def translate_texts(
        self, texts: Sequence[str], source: str, target: str, **changes: Any
    ) -> list[tuple[Guess, Translation]]:
        """`changes` are fields of `Options`."""
        choices = await self.choose(texts, source, target)
        results = await self._run(choices, ([text] for text in texts), changes)
        self._count(choices, texts)
        return [
            (choice.source, next(results) if choice.pair else Translation(text, text, ()))
            for choice, text in zip(choices, texts, strict=True)
        ]

    async def translate_markup(
        self, texts: Sequence[str], parse: Callable[[str], Document], source: str, target: str, **changes: Any
    ) -> list[tuple[Guess, Translation]]:
        size = sum(map(len, texts)) + 100 * len(texts)
        documents = await in_thread_if_large(size, lambda: [parse(text) for text in texts])
        results = await self.translate_documents(documents, size, source, target, **changes)
        return [
            (guess, Translation(text, content.decode(), ()))
            for text, (guess, content) in zip(texts, results, strict=True)
        ]

    async def translate_documents(
        self, documents: Sequence[Document], size: int, source: str, target: str, **changes: Any
    ) -> list[tuple[Guess, bytes]]:
        """`size` is roughly how many characters they hold, markup included."""
        texts = await in_thread_if_large(size, lambda: [_plain_text(document) for document in documents])
        choices = await self.choose(texts, source, target)
        results = await self._run(choices, (document.segments for document in documents), changes)
        self._count(choices, texts)
        language = language_tag(target)

        def render(choice: Choice, document: Document) -> tuple[Guess, bytes]:
            segments = [next(results).segment if choice.pair else each for each in document.segments]
            return choice.source, document.render(segments, None if language == UNSTATED else language)

        return await in_thread_if_large(size, lambda: list(map(render, choices, documents)))

    async def run_job(
        self, pair: LanguagePair, job: Callable[[Pipeline, Options], Job[T]], **changes: Any
    ) -> T:
        """The result of any job on a pair's pipeline. `changes` are fields of `Options`."""
        pipeline = self.pairs.pipelines[pair]
        [result] = await run_jobs(
            [(pipeline.engine, job(pipeline, dataclasses.replace(self.options, **changes)))]
        )
        return result

    async def choose(self, texts: Sequence[str], source: str, target: str) -> list[Choice]:
        source, target = language_tag(source), language_tag(target)
        if source != AUTO:
            return [self.pairs.choice(Guess(source, 100.0), target)] * len(texts)
        size = sum(min(len(text), SAMPLE) + 100 for text in texts)
        return await in_thread_if_large(size, lambda: [self.pairs.detect(text, target) for text in texts])

    async def _run(
        self, choices: Sequence[Choice], groups: Iterable[Iterable[str | Segment]], changes: dict[str, Any]
    ) -> Iterator[Any]:
        """A result for each member of each group whose choice has a pair."""
        options = dataclasses.replace(self.options, **changes)
        # These are the request's own, so that no client's text is kept for another.
        caches: dict[Engine, SentenceCache] = defaultdict(SentenceCache)

        def job(pipeline: Pipeline, text: str | Segment) -> tuple[Engine, Job[Any]]:
            translate: Callable[..., Job[Any]] = pipeline.text if isinstance(text, str) else pipeline.segment
            if _size(text) < _LONG:
                return pipeline.engine, translate(text, options, caches[pipeline.engine])
            return pipeline.engine, on_worker_thread(translate(text, options))

        work = [
            (self.pairs.pipelines[c.pair], group) for c, group in zip(choices, groups, strict=True) if c.pair
        ]
        return iter(await run_jobs(job(pipeline, text) for pipeline, group in work for text in group))

    def _count(self, choices: Sequence[Choice], texts: Sequence[str]) -> None:
        for choice, text in zip(choices, texts, strict=True):
            self.characters += len(text)
            if choice.pair:
                self._characters_by_pair.labels(*choice.pair).inc(len(text))


def _size(text: str | Segment) -> int:
    return len(text) if isinstance(text, str) else sum(len(p) if isinstance(p, str) else 10 for p in text)


def _plain_text(document: Document) -> str:
    return " ".join(
        "".join(part for part in segment if isinstance(part, str)) for segment in document.segments
    )


async def run_jobs(jobs: Iterable[tuple[Engine, Job[T]]]) -> list[T]:
    """The results, in order. The jobs take turns as one client, and cancelling this frees their slots."""
    clients: dict[Engine, Client] = defaultdict(Client)
    results: list[T] = []

    def submit(work: tuple[Engine, Job[T]]) -> Future[T]:
        engine, job = work
        return engine.submit(job, clients[engine])

    with closing(submit_ahead(submit, jobs, _JOBS_AHEAD)) as futures:
        for number, future in enumerate(futures, 1):
            # Now and then even a finished one is awaited, so that other requests get a turn.
            at_hand = future.done() and number % _JOBS_AHEAD != 0
            results.append(future.result() if at_hand else await asyncio.wrap_future(future))
    return results


async def in_thread_if_large(size: int, work: Callable[[], T]) -> T:
    """Do `work` on a thread, unless its input, of `size` characters, is so small that nobody would wait."""
    return work() if size < _QUICK else await asyncio.to_thread(work)


def on_worker_thread(job: Job[T]) -> Job[T]:
    """The same job with its own Python on another thread. It must share no `SentenceCache` with other jobs.

    Cutting up a megabyte of text can take seconds, for which the driver would serve nobody.
    """
    reply = None
    while True:
        step = _PREPARERS.submit(job.send, reply)
        try:
            yield step
            if isinstance(end := step.exception(), StopIteration):
                return end.value
            reply = yield step.result()
        except GeneratorExit:
            step.add_done_callback(lambda _: job.close())
            raise
