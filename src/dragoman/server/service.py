"""The work behind every route, awaited so that it holds up neither the event loop nor an engine's driver."""

import asyncio
import dataclasses
import pickle
import weakref
from collections import defaultdict
from collections.abc import Awaitable, Callable, Container, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from prometheus_client import CollectorRegistry, Counter

from dragoman.decoding.scheduling.gathering import submit_ahead
from dragoman.decoding.scheduling.scheduler import Client, Job
from dragoman.documents.document import Document
from dragoman.documents.formats import HTML, Format
from dragoman.languages.codes import is_language, language_tag
from dragoman.languages.detection import Guess
from dragoman.pipeline.lookup.glossary import Glossary
from dragoman.pipeline.lookup.memory import TranslationMemory
from dragoman.pipeline.pipeline import Pipeline
from dragoman.pipeline.results import TranslatedSegment, Translation
from dragoman.pipeline.row_languages import unreadable
from dragoman.pipeline.session import AUTO, Session, Settings, is_auto
from dragoman.pipeline.unstated_target import TargetCheck
from dragoman.server.detecting import Detector
from dragoman.server.glossary_store import GlossaryStore
from dragoman.server.models import Models
from dragoman.server.pairs import UNSTATED, Choice, LanguagePair, LanguagePairs, display_name
from dragoman.server.reading import Extract, Reader, TranslatedFile, extract_all, render_file, render_markup
from dragoman.server.settings import ServerSettings
from dragoman.server.workers import Workers
from dragoman.text.segment import Segment, plain_text
from dragoman.workflows.translate_document import Outline, language_warnings, refuse_raw

_LONG = 5000
"""From this many characters, a text is prepared away from the driver thread."""
T = TypeVar("T")
_RESULTS_CHECKED = 50
_JOBS_AHEAD = 256
_QUICK = 4000  # Python work on this many characters costs less than handing it to a thread.
_PREPARERS = ThreadPoolExecutor(4, "dragoman-preparer")
_MERGED = weakref.WeakKeyDictionary[Glossary, tuple[Glossary, Glossary]]()
"""For a stored glossary, while the store holds it: the one that it was last added to, and both together."""

Pairs = Sequence[tuple[str, str]]


@dataclass(frozen=True)
class FileRequest:
    read: Reader
    format: Format
    name: str
    size: int
    source: str
    target: str
    glossary: Glossary | None = None
    with_page_terms: bool = False
    with_report: bool = False


@dataclass
class Progress:
    """How far a file has got. None is for what is not known until it has been read."""

    source: str | None = None
    characters: int = 0
    total: int | None = None
    done: int = 0


class Service:
    """In its methods, `changes` are fields of `Options`.

    A `glossary` among them is added to the server's, and `corrections` to its memory, for that call alone.
    """

    def __init__(self, pairs: LanguagePairs, settings: ServerSettings, translation: Settings) -> None:
        self.pairs = pairs
        self.settings = settings
        self.translation, self.options = translation, translation.options
        self.models = Models(pairs, translation, settings.model_memory)
        self.glossaries = GlossaryStore(settings.data)
        self.characters = 0
        self.metrics = CollectorRegistry()
        """Every label comes from a fixed set, never from a request."""
        self._characters_by_pair = Counter(
            "dragoman_characters",
            "Source characters translated.",
            ["source", "target"],
            registry=self.metrics,
        )
        self._workers = Workers()
        self._detector = Detector(pairs, self.models)

    def close(self) -> None:
        self._workers.close()

    async def translate_texts(
        self, texts: Sequence[str], source: str, target: str, *, unwraps: bool = True, **changes: Any
    ) -> list[tuple[Guess, Translation]]:
        choices = await self.choose(texts, source, target)
        results = await self._translate(choices, [[text] for text in texts], changes, unwraps=unwraps)
        await _require_language(target, choices, results)
        self._count(choices, map(len, texts))
        return [
            (choice.source, result[0] if result else Translation(text, text, ()))
            for choice, text, result in zip(choices, texts, results, strict=True)
        ]

    async def translate_markup(
        self, texts: Sequence[str], read: Callable[..., Document], source: str, target: str, **changes: Any
    ) -> list[tuple[Guess, Translation]]:
        """`read` takes a text, and then the keywords of a `Reader`."""
        name, size = "the text", sum(map(len, texts)) + 100 * len(texts)
        refuse_raw(HTML, name, self.options)

        async def run(work: Callable[[], T]) -> T:
            return work() if size < _QUICK else await self._workers.run(size, work)

        unread = [partial(read, text) for text in texts]
        choices, readers, extracts = await self._read(unread, HTML, name, source, target, run)
        results = await self._translate(choices, [extract.segments for extract in extracts], changes)
        await _require_language(target, choices, results)
        self._count(choices, (extract.characters for extract in extracts))
        render = partial(render_markup, readers, results, _stated(target))
        rendered = await run(render)
        if await self._search_again(choices, extracts, rendered, results, changes):
            rendered = await run(render)
        return [
            (choice.source, Translation(text, translation.content.decode(), ()))
            for choice, text, translation in zip(choices, texts, rendered, strict=True)
        ]

    async def translate_file(self, file: FileRequest, progress: Progress) -> TranslatedFile:
        run = partial(self._workers.run, file.size)
        if is_auto(file.source) and (file.format.takes_columns or file.format.is_plain_text):
            read = partial(file.read, source=None, target=_stated(file.target))
            [extract] = await run(partial(extract_all, [read], file.name))
            rows = await self._choose_for_rows(file, extract)
            if any(row.pair for row in rows):
                return await self._translate_passages(file, read, extract, rows, progress)
        [choice], [whole], [extract] = await self._read(
            [file.read], file.format, file.name, file.source, file.target, run
        )
        choices = [choice] * max(len(extract.segments), 1)
        return await self._translate_passages(file, whole, extract, choices, progress)

    async def _translate_passages(
        self,
        file: FileRequest,
        read: Callable[[], Document],
        extract: Extract,
        choices: Sequence[Choice],
        progress: Progress,
    ) -> TranslatedFile:
        """There is a choice for each passage, and one if there are none."""
        numbers: dict[LanguagePair | None, list[int]] = defaultdict(list)
        for number, choice in enumerate(choices):
            numbers[choice.pair].append(number)
        pairs = sorted(filter(None, numbers), key=lambda pair: -len(numbers[pair]))
        usual = choices[numbers[pairs[0]][0]] if pairs else choices[0]
        progress.source, progress.characters = usual.source.language, extract.characters
        progress.total, progress.done = len(extract.segments), len(numbers[None]) if pairs else 0
        warnings = list(extract.outline.warnings)
        if len(numbers[usual.pair]) == len(choices):
            warnings += await self._language_warnings(extract.outline, usual)
        results = list(extract.segments) if pairs else []

        async def translate(wanted: Container[int], progress: Progress | None, cautious: bool) -> None:
            for pair in pairs:
                own = [number for number in numbers[pair] if number in wanted]
                glossary, choice = file.glossary, choices[numbers[pair][0]]
                if file.with_page_terms:
                    glossary = await _merged(await self.page_glossary(pair), glossary)
                changes = {"glossary": glossary, "near_matches": file.with_report}
                segments = [extract.segments[number] for number in own]
                [found] = await self._translate([choice], [segments], changes, progress, cautious=cautious)
                await _require_language(file.target, [choice], [found])
                for number, result in zip(own, found, strict=True):
                    results[number] = result

        def copy() -> None:
            for number in numbers[None] if pairs else ():
                results[number] = self._copied(results[number], choices[number].source, file.target)

        await in_thread_if_large(100 * len(numbers[None]), copy)
        await translate(range(len(results)), progress, cautious=False)
        self._count([usual], [extract.characters])
        render = partial(
            render_file, read, file.name, results, _stated(file.target), warnings, file.with_report
        )
        rendered = await self._workers.run(file.size, render)
        if rendered.left_out:
            await translate(set(rendered.left_out), None, cautious=True)
            return await self._workers.run(file.size, render)
        return rendered

    async def _search_again(
        self,
        choices: Sequence[Choice],
        extracts: Sequence[Extract],
        rendered: Sequence[TranslatedFile],
        results: Sequence[list[bytes]],
        changes: dict[str, Any],
    ) -> bool:
        """Replaces the `results` that the documents had to leave out, and tells whether there were any."""
        numbers = [each.left_out for each in rendered]
        if not any(numbers):
            return False
        groups = [[each.segments[n] for n in own] for each, own in zip(extracts, numbers, strict=True)]
        found = await self._translate(choices, groups, changes, cautious=True)
        for own, own_numbers, others in zip(results, numbers, found, strict=True):
            for number, other in zip(own_numbers, others, strict=True):
                own[number] = other
        return True

    async def _read(
        self,
        unread: Sequence[Reader],
        format: Format,
        name: str,
        source: str,
        target: str,
        run: Callable[[Callable[[], list[Extract]]], Awaitable[list[Extract]]],
    ) -> tuple[list[Choice], list[Callable[[], Document]], list[Extract]]:
        """For each document: its languages, a reader that finds the same passages again, and the passages."""

        def readers_for(languages: Iterable[str | None]) -> list[Callable[[], Document]]:
            pairs = zip(unread, languages, strict=True)
            return [partial(read, source=language, target=_stated(target)) for read, language in pairs]

        if not is_auto(source):
            choices = await self.choose([""] * len(unread), source, target)
            readers = readers_for(_stated(choice.source.language) for choice in choices)
            return choices, readers, await run(partial(extract_all, readers, name))
        readers = readers_for([None] * len(unread))
        extracts = await run(partial(extract_all, readers, name))
        declared = extracts[0].outline.source if extracts else None  # Only a file does, and it comes alone.
        source = declared if declared and is_language(declared) else AUTO
        choices = await self.choose([extract.outline.sample for extract in extracts], source, target)
        found = [_stated(choice.source.language) for choice in choices]
        if any(map(format.depends_on, found)):
            readers = readers_for(each if format.depends_on(each) else None for each in found)
            extracts = await run(partial(extract_all, readers, name))
        return choices, readers, extracts

    async def translate_segments(
        self, segments: Sequence[Segment], pair: LanguagePair, glossary: Glossary | None = None
    ) -> list[TranslatedSegment]:
        choices = [Choice(Guess(pair[0], 100.0), pair)]
        [results] = await self._translate(
            choices, [list(map(pickle.dumps, segments))], {"glossary": glossary}
        )
        self._count(choices, [sum(len(plain_text(segment)) for segment in segments)])
        return list(map(pickle.loads, results))

    async def page_glossary(self, pair: LanguagePair) -> Glossary | None:
        if self.glossaries.is_absent:
            return None
        return await asyncio.to_thread(self.glossaries.page_glossary, pair)

    async def run_page_job(self, pair: LanguagePair, job: Callable[[Session], Job[T]], **changes: Any) -> T:
        """The result of any job on a pair's engine, with the page's terms."""
        changes["glossary"] = await self.page_glossary(pair)
        async with self.models.using(pair) as loaded:
            session = await _changed(loaded, changes)
            return await asyncio.wrap_future(session.route.engine.submit(job(session)))

    async def choose(self, texts: Sequence[str], source: str, target: str) -> list[Choice]:
        source, target = language_tag(source), language_tag(target)
        if source != AUTO:
            return [self.pairs.choice(Guess(source, 100.0), target)] * len(texts)
        return self.pairs.settle(await self._detector.of_texts(texts, target), target)

    async def _choose_for_rows(self, file: FileRequest, extract: Extract) -> list[Choice]:
        """A row in a language that no model reads has no pair, like one in the target language."""
        target = language_tag(file.target)
        rows = await in_thread_if_large(
            file.size, lambda: [plain_text(pickle.loads(each)) for each in extract.segments]
        )
        guesses = await self._detector.of_rows(rows, target)
        return [
            choice if choice.source.language == guess.language else Choice(guess, None)
            for guess, choice in zip(guesses, self.pairs.settle(guesses, target), strict=True)
        ]

    def _copied(self, row: bytes, language: Guess, target: str) -> bytes:
        is_known = self.pairs.can_serve(language, language_tag(target))
        warnings = () if is_known else (unreadable(language.language, "No model here reads it."),)
        return pickle.dumps(TranslatedSegment(pickle.loads(row), warnings))

    async def _translate(
        self,
        choices: Sequence[Choice],
        groups: Sequence[Sequence[str | bytes]],
        changes: dict[str, Any],
        progress: Progress | None = None,
        *,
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
                session = await _changed(loaded, changes)
                new_pipeline = session.cautious_pipeline if cautious else session.pipeline
                job = partial(_job, new_pipeline, new_pipeline(), unwraps)
                jobs = (job(each) for number in numbers for each in groups[number])
                owners = (results[number] for number in numbers for _ in groups[number])
                submit = partial(session.route.engine.submit, client=Client(session.options.batch_size))
                with closing(submit_ahead(submit, jobs, _JOBS_AHEAD)) as futures:
                    for count, (owner, future) in enumerate(zip(owners, futures, strict=True), 1):
                        # Now and then even a finished one is awaited, so that other requests get a turn.
                        at_hand = future.done() and count % _JOBS_AHEAD != 0
                        owner.append(future.result() if at_hand else await asyncio.wrap_future(future))
                        if progress:
                            progress.done += 1
        return results

    async def _language_warnings(self, outline: Outline, choice: Choice) -> list[str]:
        if choice.pair is None:
            language = display_name(choice.source.language)
            return [f"{outline.name} is in {language} already, so it was not translated."]
        async with self.models.using(choice.pair) as loaded:
            return list(language_warnings(outline, loaded))

    def _count(self, choices: Sequence[Choice], lengths: Iterable[int]) -> None:
        for choice, length in zip(choices, lengths, strict=True):
            self.characters += length
            if choice.pair:
                self._characters_by_pair.labels(*choice.pair).inc(length)


async def _changed(session: Session, changes: Mapping[str, Any]) -> Session:
    options = dict(changes)
    glossary = await _merged(session.glossary, options.pop("glossary", None))
    memory = await _corrected(session, options.pop("corrections", ()))
    options = {name: value for name, value in options.items() if value != getattr(session.options, name)}
    changed = dataclasses.replace(session.options, **options) if options else session.options
    return dataclasses.replace(session, options=changed, glossary=glossary, memory=memory)


async def _corrected(session: Session, corrections: Pairs) -> TranslationMemory | None:
    if not corrections:
        return session.memory
    memory = session.memory or TranslationMemory((), session.source, session.target)
    size = sum(len(source) + 100 for source, _ in corrections)
    return await in_thread_if_large(size, partial(memory.with_pairs, corrections))


async def _require_language(target: str, choices: Sequence[Choice], results: Sequence[Sequence[Any]]) -> None:
    """A model that states no target answers for any, but writes only the one that it learnt."""
    written = [
        pickle.loads(each) if isinstance(each, bytes) else each
        for choice, own in zip(choices, results, strict=True)
        if choice.pair and choice.pair[1] == UNSTATED
        for each in own[:_RESULTS_CHECKED]
    ]
    if written and (language := _stated(target)):
        checked = TargetCheck("The model", language).checked(each for each in written)
        await asyncio.to_thread(list, checked)


async def _merged(general: Glossary | None, own: Glossary | None) -> Glossary | None:
    if not (general and own):
        return general or own
    if own not in _MERGED or _MERGED[own][0] is not general:
        both = await in_thread_if_large(len(general) + len(own), partial(general.merged, own))
        _MERGED[own] = general, both
    return _MERGED[own][1]


def _stated(language: str) -> str | None:
    tag = language_tag(language)
    return None if tag == UNSTATED else tag


def _job(
    new_pipeline: Callable[[], Pipeline], pipeline: Pipeline, unwraps: bool, text: str | bytes
) -> Job[Any]:
    is_long = len(text) >= _LONG
    if is_long:
        pipeline = new_pipeline()
    text_job = pipeline.wrapped_text if unwraps else pipeline.text
    job: Job[Any] = text_job(text) if isinstance(text, str) else _pickled_segment(pipeline, text)
    return on_worker_thread(job) if is_long else job


def _pickled_segment(pipeline: Pipeline, packed: bytes) -> Job[bytes]:
    result = yield from pipeline.segment(pickle.loads(packed))
    if result.steered_by:
        # A pair may steer for one shared word, so a report of them all would let anyone read the memory.
        near = {(each.source, each.translation) for each in result.near_matches}
        shown = tuple(each for each in result.steered_by if (each.source, each.translation) in near)
        result = dataclasses.replace(result, steered_by=shown)
    return pickle.dumps(result)


async def in_thread_if_large(size: int, work: Callable[[], T]) -> T:
    """Do `work` on a thread, unless its input, of `size` characters, is so small that nobody would wait."""
    return work() if size < _QUICK else await asyncio.to_thread(work)


def on_worker_thread(job: Job[T]) -> Job[T]:
    """The same job with its own Python on another thread. It must share no `Pipeline` with other jobs.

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
