"""The way of markup and of an uploaded file: read in a worker, translated here, and written there."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from dragoman.documents.document import Document
from dragoman.documents.formats import HTML, Format
from dragoman.languages.codes import is_language, language_tag
from dragoman.languages.detection import Guess
from dragoman.pipeline.detection.row_languages import unreadable
from dragoman.pipeline.lookup.glossary import Glossary
from dragoman.pipeline.results import TranslatedSegment, Translation
from dragoman.pipeline.session import AUTO, is_auto
from dragoman.server.jobs import QUICK, in_thread_if_large
from dragoman.server.pairs import Choice, LanguagePair, display_name, stated_language
from dragoman.server.reading import Documents, Extract, Reader, TranslatedFile
from dragoman.server.service import Service
from dragoman.server.workers import Call
from dragoman.text.segment import plain_text
from dragoman.workflows.translate_document import Outline, language_warnings, refuse_raw

T = TypeVar("T")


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
class FileProgress:
    """None is for what is not known until the file has been read."""

    source: str | None = None
    characters: int = 0
    total: int | None = None
    done: int = 0

    def advance(self) -> None:
        self.done += 1


async def translate_markup(
    service: Service,
    texts: Sequence[str],
    read: Callable[..., Document],
    source: str,
    target: str,
    **changes: Any,
) -> list[tuple[Guess, Translation]]:
    """`read` takes a text, and then the keywords of a `Reader`."""
    name, size = "the text", sum(map(len, texts)) + 100 * len(texts)
    refuse_raw(HTML, name, service.translation.options)
    documents = Documents([partial(read, text) for text in texts], name, stated_language(target))

    async def call_here(method: Callable[[Documents], T], /) -> T:
        return method(documents)

    async with AsyncExitStack() as held:
        call: Call[Documents] = call_here
        if size >= QUICK:
            await held.enter_async_context(service.workers.for_markup.place(size))
            call = await held.enter_async_context(service.workers.keeping(documents, size))
        choices, extracts = await _read(service, call, len(texts), HTML, source, target)
        results = await service.translate(choices, [each.segments for each in extracts], target, changes)
        service.count(choices, (extract.characters for extract in extracts))
        render = partial(Documents.render_markup, results=results)
        rendered = await call(render)
        left_out = [each.left_out for each in rendered]
        if any(left_out):
            broken = [[each.segments[n] for n in own] for each, own in zip(extracts, left_out, strict=True)]
            found = await service.translate(choices, broken, target, changes, cautious=True)
            for own, numbers, others in zip(results, left_out, found, strict=True):
                for number, other in zip(numbers, others, strict=True):
                    own[number] = other
            rendered = await call(render)
    return [
        (choice.source, Translation(text, translation.content.decode(), ()))
        for choice, text, translation in zip(choices, texts, rendered, strict=True)
    ]


async def translate_file(service: Service, file: FileRequest, progress: FileProgress) -> TranslatedFile:
    documents = Documents([file.read], file.name, stated_language(file.target))
    async with service.workers.keeping(documents, file.size) as call:
        if is_auto(file.source) and (file.format.takes_columns or file.format.is_plain_text):
            [extract] = await call(partial(Documents.extract, sources=[None]))
            rows = await _choose_for_rows(service, file, extract)
            if any(row.pair for row in rows):
                return await _translate_passages(service, file, call, extract, rows, progress)
        [choice], [extract] = await _read(service, call, 1, file.format, file.source, file.target)
        choices = [choice] * max(len(extract.segments), 1)
        return await _translate_passages(service, file, call, extract, choices, progress)


async def _read(
    service: Service, call: Call[Documents], count: int, format: Format, source: str, target: str
) -> tuple[list[Choice], list[Extract]]:
    """The languages and the passages of `count` documents."""
    if not is_auto(source):
        choices = await service.choose([""] * count, source, target)
        stated = [stated_language(choice.source.language) for choice in choices]
        return choices, await call(partial(Documents.extract, sources=stated))
    extracts = await call(partial(Documents.extract, sources=[None] * count))
    declared = extracts[0].outline.source if extracts else None  # Only a file does, and it comes alone.
    source = declared if declared and is_language(declared) else AUTO
    choices = await service.choose([extract.outline.sample for extract in extracts], source, target)
    found = [stated_language(choice.source.language) for choice in choices]
    if any(map(format.depends_on, found)):
        telling = [each if format.depends_on(each) else None for each in found]
        extracts = await call(partial(Documents.extract, sources=telling))
    return choices, extracts


async def _choose_for_rows(service: Service, file: FileRequest, extract: Extract) -> list[Choice]:
    """A row in a language that no model reads has no pair, like one in the target language."""
    target = language_tag(file.target)
    rows = await in_thread_if_large(
        file.size, lambda: [plain_text(pickle.loads(each)) for each in extract.segments]
    )
    guesses = await service.detector.of_rows(rows, target)
    return [
        choice if choice.source.language == guess.language else Choice(guess, None)
        for guess, choice in zip(guesses, service.pairs.settle(guesses, target), strict=True)
    ]


async def _translate_passages(
    service: Service,
    file: FileRequest,
    call: Call[Documents],
    extract: Extract,
    choices: Sequence[Choice],
    progress: FileProgress,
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
        warnings += await _language_warnings(service, extract.outline, usual)
    results = list(extract.segments) if pairs else []

    async def translate(wanted: Container[int], **manner: Any) -> None:
        for pair in pairs:
            own = [number for number in numbers[pair] if number in wanted]
            glossary, choice = file.glossary, choices[numbers[pair][0]]
            if file.with_page_terms:
                glossary = await service.page_glossary(pair, glossary)
            changes = {"glossary": glossary, "near_matches": file.with_report}
            segments = [extract.segments[number] for number in own]
            [found] = await service.translate([choice], [segments], file.target, changes, **manner)
            for number, result in zip(own, found, strict=True):
                results[number] = result

    def copy() -> None:
        for number in numbers[None] if pairs else ():
            results[number] = _copied(service, results[number], choices[number].source, file.target)

    await in_thread_if_large(100 * len(numbers[None]), copy)
    await translate(range(len(results)), on_result=progress.advance)
    service.count([usual], [extract.characters])
    render = partial(Documents.render_file, results=results, warnings=warnings, with_report=file.with_report)
    rendered = await call(render)
    if rendered.left_out:
        await translate(set(rendered.left_out), cautious=True)
        return await call(render)
    return rendered


def _copied(service: Service, row: bytes, language: Guess, target: str) -> bytes:
    is_known = service.pairs.can_serve(language, language_tag(target))
    warnings = () if is_known else (unreadable(language.language, "No model here reads it."),)
    return pickle.dumps(TranslatedSegment(pickle.loads(row), warnings))


async def _language_warnings(service: Service, outline: Outline, choice: Choice) -> list[str]:
    if choice.pair is None:
        language = display_name(choice.source.language)
        return [f"{outline.name} is in {language} already, so it was not translated."]
    async with service.models.using(choice.pair) as loaded:
        return list(language_warnings(outline, loaded))
