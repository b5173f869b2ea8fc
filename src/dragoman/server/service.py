"""Translates for every route, awaited so that it holds up neither the event loop nor an engine's driver."""

import asyncio
import dataclasses
import pickle
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any, TypeVar

from prometheus_client import CollectorRegistry, Counter

from dragoman.decoding.scheduling.scheduler import Job
from dragoman.languages.codes import language_tag
from dragoman.languages.detection import Guess
from dragoman.pipeline.checks.unstated_target import TargetCheck
from dragoman.pipeline.lookup.glossary import Glossary
from dragoman.pipeline.lookup.memory import TranslationMemory
from dragoman.pipeline.results import TranslatedSegment, Translation
from dragoman.pipeline.session import AUTO, Session, Settings
from dragoman.server.detecting import Detector
from dragoman.server.glossary_store import GlossaryStore
from dragoman.server.jobs import in_thread_if_large, translating
from dragoman.server.models import Models
from dragoman.server.pairs import UNSTATED, Choice, LanguagePair, LanguagePairs, stated_language
from dragoman.server.settings import ServerSettings
from dragoman.server.workers import Workers
from dragoman.text.segment import Segment, plain_text

T = TypeVar("T")
_RESULTS_CHECKED = 50
_MERGED = weakref.WeakKeyDictionary[Glossary, tuple[Glossary, Glossary]]()
"""For a stored glossary, while the store holds it: the one that it was last added to, and both together."""

Corrections = Sequence[tuple[str, str]]


class Service:
    """In its methods, `changes` are fields of `Options`.

    A `glossary` among them is added to the server's, and `corrections` to its memory, for that call alone.
    """

    def __init__(self, pairs: LanguagePairs, settings: ServerSettings, translation: Settings) -> None:
        self.pairs = pairs
        self.settings = settings
        self.translation = translation
        self.models = Models(pairs, translation, settings.model_memory)
        self.detector = Detector(pairs, self.models)
        self.glossaries = GlossaryStore(settings.data)
        self.workers = Workers()
        self.characters = 0
        self.metrics = CollectorRegistry()
        """Every label comes from a fixed set, never from a request."""
        self._characters_by_pair = Counter(
            "dragoman_characters",
            "Source characters translated.",
            ["source", "target"],
            registry=self.metrics,
        )

    def close(self) -> None:
        self.workers.close()

    async def choose(self, texts: Sequence[str], source: str, target: str) -> list[Choice]:
        source, target = language_tag(source), language_tag(target)
        if source != AUTO:
            return [self.pairs.choice(Guess(source, 100.0), target)] * len(texts)
        return self.pairs.settle(await self.detector.of_texts(texts, target), target)

    async def translate_texts(
        self, texts: Sequence[str], source: str, target: str, *, unwraps: bool = True, **changes: Any
    ) -> list[tuple[Guess, Translation]]:
        choices = await self.choose(texts, source, target)
        results = await self.translate(choices, [[text] for text in texts], target, changes, unwraps=unwraps)
        self.count(choices, map(len, texts))
        return [
            (choice.source, result[0] if result else Translation(text, text, ()))
            for choice, text, result in zip(choices, texts, results, strict=True)
        ]

    async def translate_segments(
        self, segments: Sequence[Segment], pair: LanguagePair, glossary: Glossary | None = None
    ) -> list[TranslatedSegment]:
        choices, packed = [Choice(Guess(pair[0], 100.0), pair)], list(map(pickle.dumps, segments))
        [results] = await self.translate(choices, [packed], pair[1], {"glossary": glossary})
        self.count(choices, [sum(len(plain_text(segment)) for segment in segments)])
        return list(map(pickle.loads, results))

    async def translate(
        self,
        choices: Sequence[Choice],
        groups: Sequence[Sequence[str | bytes]],
        target: str,
        changes: Mapping[str, Any],
        *,
        on_result: Callable[[], None] | None = None,
        cautious: bool = False,
        unwraps: bool = False,
    ) -> list[list[Any]]:
        """For each group of texts or pickled segments, their results: none if its choice has no pair.

        The jobs take turns with other requests' as one client, and cancelling this frees their slots.
        """
        results: list[list[Any]] = [[] for _ in groups]
        by_pair: dict[LanguagePair, list[int]] = defaultdict(list)
        for number, choice in enumerate(choices):
            if choice.pair:
                by_pair[choice.pair].append(number)
        for pair, numbers in by_pair.items():  # One at a time, so that few models must be in memory.
            async with self.models.using(pair) as loaded:
                is_detected = any(choices[number].is_detected for number in numbers)
                session = await _changed(loaded, changes, is_detected)
                new_pipeline = session.cautious_pipeline if cautious else session.pipeline
                job = partial(translating, new_pipeline, new_pipeline(), unwraps)
                jobs = (job(each) for number in numbers for each in groups[number])
                owners = (results[number] for number in numbers for _ in groups[number])
                async with aclosing(session.route.engine.arun(jobs, session.options.batch_size)) as found:
                    async for result in found:
                        next(owners).append(result)
                        if on_result:
                            on_result()
        await _require_language(target, choices, results)
        return results

    async def page_glossary(self, pair: LanguagePair, own: Glossary | None = None) -> Glossary | None:
        """The terms that the page's users have added, under a request's `own`."""
        if self.glossaries.is_absent:
            return own
        return await _merged(await asyncio.to_thread(self.glossaries.page_glossary, pair), own)

    async def run_page_job(self, pair: LanguagePair, job: Callable[[Session], Job[T]], **changes: Any) -> T:
        """The result of any job on a pair's engine, with the page's terms."""
        changes["glossary"] = await self.page_glossary(pair)
        async with self.models.using(pair) as loaded:
            session = await _changed(loaded, changes)
            return await asyncio.wrap_future(session.route.engine.submit(job(session)))

    def count(self, choices: Sequence[Choice], lengths: Iterable[int]) -> None:
        for choice, length in zip(choices, lengths, strict=True):
            self.characters += length
            if choice.pair:
                self._characters_by_pair.labels(*choice.pair).inc(length)


async def _changed(session: Session, changes: Mapping[str, Any], is_detected: bool = False) -> Session:
    options = dict(changes)
    glossary = await _merged(session.glossary, options.pop("glossary", None))
    memory = await _corrected(session, options.pop("corrections", ()))
    options = {name: value for name, value in options.items() if value != getattr(session.options, name)}
    changed = dataclasses.replace(session.options, **options) if options else session.options
    return dataclasses.replace(
        session, options=changed, glossary=glossary, memory=memory, is_source_detected=is_detected
    )


async def _corrected(session: Session, corrections: Corrections) -> TranslationMemory | None:
    if not corrections:
        return session.memory
    memory = session.memory or TranslationMemory((), session.source, session.target)
    size = sum(len(source) + 100 for source, _ in corrections)
    return await in_thread_if_large(size, partial(memory.with_pairs, corrections))


async def _merged(general: Glossary | None, own: Glossary | None) -> Glossary | None:
    if not (general and own):
        return general or own
    if own not in _MERGED or _MERGED[own][0] is not general:
        both = await in_thread_if_large(len(general) + len(own), partial(general.merged, own))
        _MERGED[own] = general, both
    return _MERGED[own][1]


async def _require_language(target: str, choices: Sequence[Choice], results: Sequence[Sequence[Any]]) -> None:
    """A model that states no target answers for any, but writes only the one that it learnt."""
    written = [
        pickle.loads(each) if isinstance(each, bytes) else each
        for choice, own in zip(choices, results, strict=True)
        if choice.pair and choice.pair[1] == UNSTATED
        for each in own[:_RESULTS_CHECKED]
    ]
    if written and (language := stated_language(target)):
        checked = TargetCheck("The model", language).checked(each for each in written)
        await asyncio.to_thread(list, checked)
