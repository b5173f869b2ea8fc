"""A document's way through a session: check, translate, render, read back and report.

`DocumentFile` takes the steps in a row. `sync` takes them for the passages that have changed, and
the server takes some in other processes. So each step returns its warnings, and none shows them.
"""

import itertools
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from dragoman.documents.document import Catalogue, Document, Draft
from dragoman.documents.formats import Format
from dragoman.documents.read_back import Sound, render_sound
from dragoman.documents.tokens import Passage
from dragoman.errors import DragomanError, NoticeKind, warn
from dragoman.files.atomic import Output
from dragoman.languages.codes import known_language, language_fit, language_name
from dragoman.pipeline.detection.detecting_session import RowSession
from dragoman.pipeline.detection.wrong_language import SAMPLE, wrong_language
from dragoman.pipeline.lookup.cache import Store
from dragoman.pipeline.options import Options
from dragoman.pipeline.results import Notice, TranslatedSegment, warnings_at
from dragoman.progress import Progress, counted
from dragoman.text.segment import plain_text
from dragoman.workflows.lookahead import Lookahead
from dragoman.workflows.outputs import journal_for
from dragoman.workflows.report import Report, ReportRow, report_row

Results = Mapping[Passage, TranslatedSegment]
LEFT_OUT = Notice(
    "untranslated",
    "The model's translations would break this text's markup or placeholders, so it was copied.",
)
UNFITTED = Notice("untranslated", "The translation does not fit on the page, so the source's words stay.")
_MOST_REPEATS = 2


@dataclass(frozen=True)
class DocumentFile:
    name: str
    draft: Draft
    has_rows: bool = False
    """Its passages are a table's cells, which may each be in another language."""
    overwrite: bool = False
    warnings_in_json: ClassVar[int] = 0

    def sample(self) -> str:
        return outline_of(self.draft.document(None, None), self.name).sample

    def start(
        self, session: RowSession, report: Report | None, ahead: Lookahead | None = None
    ) -> Callable[[Output, Progress | None], None]:
        """Checks the file's languages, and gives the rest of the work."""
        warn_of_file = report.warn if report else warn
        document = self.draft.document(session.source, session.target)
        outline = outline_of(document, self.name)
        of_language = list(language_warnings(outline, session))
        if isinstance(document, Catalogue) and not self.overwrite:
            refuse_losing_translations(document)
        for message in outline.warnings:
            warn_of_file(message)
        for message in of_language:
            warn_of_file(message, "input" if outline.is_empty else "language")
        prose = (passage.prose for passage in document.passages)
        translating = ahead.segments.add(prose) if ahead else partial(session.segments, prose)

        def finish(output: Output, progress: Progress | None) -> None:
            rendering = partial(render, document, self.name, language=session.target, with_rows=bool(report))
            with journal_for(output.path, session) as journal, output.writing() as write:
                results = by_passage(document.passages, translating(journal), progress)
                rendered = rendering(results)
                file_warnings = rendered.file_warnings
                if rendered.left_out:
                    rendered = rendering(searched_again(results, rendered.left_out, session))
                    file_warnings += rendered.file_warnings
                write(rendered.content)
            for message in file_warnings:
                warn_of_file(message)
            for message, kind in rendered.passage_warnings:
                warn(message, kind)
            if report:
                report.rows += rendered.rows

        return finish


def refuse_losing_translations(catalogue: Catalogue) -> None:
    """Only `sync` has a place for a translation that has outlived its source."""
    if (existing := catalogue.file.existing) and (lost := catalogue.lost()):
        raise DragomanError(
            f"{existing.name} would lose {counted(len(lost), 'finished translation')} whose source has "
            f"changed or gone, such as {lost[0][:60]!r}, so it is left as it is. "
            "Use `dragoman sync`, which keeps them, or ask to give them up (--overwrite)."
        )


def refuse_raw(format: Format, name: str, options: Options) -> None:
    """It needs no model, so it comes before one is loaded."""
    if options.raw and not format.is_plain_text:
        raise DragomanError(
            f"Raw translation is for plain text, and would damage the markup of {name}. Leave out --raw."
        )


@dataclass(frozen=True)
class Outline:
    """What a document is judged by before it is translated. Unlike the document, it can leave its process."""

    name: str
    sample: str
    is_empty: bool
    source: str | None
    target: str | None
    """The languages that it declares."""
    warnings: tuple[str, ...]
    """The reader's."""


def outline_of(document: Document, name: str, passages: Sequence[Passage] | None = None) -> Outline:
    """`passages` are those to be translated, if not all are."""
    wanted = document.passages if passages is None else passages
    words = (
        part for passage in document.passages or wanted for part in passage.segment if isinstance(part, str)
    )
    sample = "\n".join(itertools.islice(words, SAMPLE // 10))[:SAMPLE]
    warnings = tuple(dict.fromkeys(document.warnings))
    return Outline(name, sample, not wanted, document.source, document.target, warnings)


def language_warnings(outline: Outline, session: RowSession) -> Iterator[str]:
    """Where a file has nothing to translate, or is in or for other languages. Some of that is refused."""
    if outline.is_empty:
        yield f"{outline.name} has no text that lacks a translation, so none was added."
        return
    yield from wrong_language(outline.sample, outline.name, session)
    if _differ(outline.source, session.source):
        fault = f"{outline.name} asks for a translation from {language_name(outline.source or '')}"
        used = language_name(session.source or "")
        if session.is_source_assumed and session.target and not _differ(outline.source, session.target):
            raise DragomanError(
                f"{fault}. Name a language other than {language_name(session.target)} with --to."
            )
        if session.is_source_assumed:
            raise DragomanError(
                f"{fault}, not {used}. Add --from {outline.source}, "
                f"or --from {session.source} if the file is wrong."
            )
        yield f"{fault}, but gets one from {used}."
    if _differ(outline.target, session.target):
        fault = f"{outline.name} asks for a translation into {language_name(outline.target or '')}"
        used = language_name(session.target or "")
        # A template may name its own language as the target.
        if not session.source or _differ(outline.target, session.source):
            raise DragomanError(
                f"{fault}, not {used}. "
                "Translate it into that language, or change the language that the file states."
            )
        yield f"{fault}, but gets one into {used}."


def _differ(stated: str | None, used: str | None) -> bool:
    first, second = known_language(stated or ""), known_language(used or "")
    return bool(first and second and not language_fit(first, second))


def translate_passages(passages: Sequence[Passage], session: RowSession, journal: Store | None) -> Results:
    return by_passage(passages, session.segments((passage.prose for passage in passages), journal))


def by_passage(
    passages: Sequence[Passage],
    translated: Generator[TranslatedSegment, None, None],
    progress: Progress | None = None,
) -> Results:
    results = {}
    with closing(translated):
        for done, (passage, result) in enumerate(zip(passages, translated, strict=True), 1):
            results[passage] = result
            if progress:
                progress(done, len(passages))
    return results


def searched_again(results: Results, left_out: Sequence[int], session: RowSession) -> Results:
    """With other translations for the passages that `render` has left out."""
    passages = list(results)
    broken = [passages[number] for number in left_out]
    with closing(session.segments((passage.segment for passage in broken), cautious=True)) as translated:
        return {**results, **dict(zip(broken, translated, strict=True))}


def sound_results(
    document: Document, name: str, results: Results, session: RowSession, language: str
) -> Results:
    """For a caller that writes the file itself: `results`, with none that would break it."""
    sound = _render_sound(document, name, results, language)
    if sound.left_out:
        results = searched_again(results, _numbers(sound.left_out, results), session)
        sound = _render_sound(document, name, results, language)
    return _without(results, sound.left_out)


def passage_warnings(
    name: str, results: Results, language: str | None = None
) -> Iterator[tuple[str, NoticeKind]]:
    """With a `language` where a run has several. A text such as a running header is named once."""
    into = f", into {language}" if language else ""
    doubted: dict[tuple[str, tuple[Notice, ...]], list[Passage]] = {}
    for passage, result in results.items():
        if result.warnings:
            doubted.setdefault((plain_text(passage.segment), result.warnings), []).append(passage)
    for (_, notices), alike in doubted.items():
        is_running = len(alike) > _MOST_REPEATS
        more = f" The same text stands in {len(alike) - 1:,} more places." if is_running else ""
        for passage in alike[:1] if is_running else alike:
            for message, kind in warnings_at(f"{name}, {passage.place}{into}", notices):
                yield message + more, kind


@dataclass(frozen=True)
class Rendered:
    content: bytes
    file_warnings: list[str]
    """Those that this writing has added to the document's. A second one does not repeat them."""
    passage_warnings: list[tuple[str, NoticeKind]]
    rows: list[ReportRow]
    left_out: list[int]
    """The places among the results of those that would have broken the file."""


def render(
    document: Document, name: str, results: Results, language: str | None, *, with_rows: bool = False
) -> Rendered:
    """The file is read back. A passage keeps its own text if it has no result, or one that breaks it."""
    known = set(document.warnings)
    content, broken = _render_sound(document, name, results, language)
    left_out, results = _numbers(broken, results), _without(results, broken)
    added = [message for message in dict.fromkeys(document.warnings) if message not in known]
    rows = []
    if with_rows:
        for passage, result in as_written(document, results).items():
            texts = plain_text(passage.segment), plain_text(result.segment or passage.segment)
            rows.append(report_row(name, passage.place, *texts, language, [result]))
    return Rendered(content, added, list(passage_warnings(name, results)), rows, left_out)


def as_written(document: Document, results: Results) -> Results:
    """For the report, once it is rendered: a passage whose translation found no room has its own text."""
    return {
        **results,
        **{each: TranslatedSegment(each.segment, (UNFITTED,), 0.0) for each in document.unfitted},
    }


def _render_sound(document: Document, name: str, results: Results, language: str | None) -> Sound:
    return render_sound(document, name, {each: result.segment for each, result in results.items()}, language)


def _numbers(passages: Collection[Passage], results: Results) -> list[int]:
    return [number for number, passage in enumerate(results) if passage in passages]


def _without(results: Results, broken: Collection[Passage]) -> Results:
    return {**results, **{each: TranslatedSegment(each.segment, (LEFT_OUT,), 0.0) for each in broken}}
