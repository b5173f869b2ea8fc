"""Reading and writing a document, as functions that can run in a worker process.

A `Document` cannot leave its process, so it is read once for its segments and again to be written. Segments
and their translations travel pickled one by one: millions of small objects would stall the server's garbage
collector.
"""

import pickle
import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from dragoman.documents.document import Document
from dragoman.documents.markup import html, tagged_xml
from dragoman.documents.tokens import Passage
from dragoman.errors import DragomanError, DragomanWarning
from dragoman.pipeline.checks.faults import warn_of
from dragoman.pipeline.results import TranslatedSegment
from dragoman.workflows.report import Report
from dragoman.workflows.translate_file import sample_of

MOST_WARNINGS = 100
LONGEST_PASSAGE = 4 << 20
"""In bytes, with its marks. Some steps on a passage cannot be interrupted, and would hold up others."""

Reader = Callable[..., Document]
"""It takes the languages, as the keywords `source` and `target`."""


@dataclass(frozen=True)
class Outline:
    """What translating needs of a document. `source` and `target` are the languages that it declares."""

    segments: list[bytes]
    characters: int
    sample: str
    source: str | None
    target: str | None

    def beginning(self) -> Document:
        """As much of the document as its languages are judged by."""
        passages = [Passage((self.sample,), "", 0, 0, ())] if self.segments else []
        return Document(passages, lambda *_: b"", source=self.source, target=self.target)


@dataclass(frozen=True)
class TranslatedFile:
    content: bytes
    warnings: list[str]
    reports: dict[str, bytes]
    """By suffix, if they were asked for."""

    @property
    def size(self) -> int:
        return len(self.content) + sum(map(len, [*self.warnings, *self.reports.values()]))


def read_html(
    text: str, *, source: str | None, target: str | None, ignored: Collection[str] = ()
) -> Document:
    return html.read_markup(text, ignored, source)


def read_xml(text: str, *, source: str | None, target: str | None, rules: tagged_xml.TagRules) -> Document:
    return tagged_xml.read_markup(text, rules)


def outline_all(readers: Sequence[Callable[[], Document]]) -> list[Outline]:
    return [_outline(read()) for read in readers]


def _outline(document: Document) -> Outline:
    segments = [pickle.dumps(segment) for segment in document.segments]
    for passage, packed in zip(document.passages, segments, strict=True):
        if len(packed) > LONGEST_PASSAGE:
            raise DragomanError(
                f"The paragraph at {passage.place} is over this server's limit of "
                f"{LONGEST_PASSAGE >> 20} MiB. Divide it."
            )
    characters = sum(len(part) for each in document.segments for part in each if isinstance(part, str))
    return Outline(segments, characters, sample_of(document), document.source, document.target)


def render_markup(
    readers: Sequence[Callable[[], Document]], results: Sequence[list[bytes]], language: str | None
) -> list[str]:
    """A document with no results keeps its own text."""
    return [
        _render(read(), list(map(pickle.loads, packed)), language).decode()
        for read, packed in zip(readers, results, strict=True)
    ]


def render_file(
    read: Callable[[], Document],
    name: str,
    packed: list[bytes],
    language: str | None,
    earlier_warnings: list[str],
    with_report: bool,
) -> TranslatedFile:
    """With the warnings that the command line would print. Only for a process with one thread."""
    results = list(map(pickle.loads, packed))
    with warnings.catch_warnings(record=True, action="always") as of_file:
        document = read()
        content = _render(document, results, language)
    report = Report(warnings=[*earlier_warnings, *_messages(of_file), *document.warnings])
    with warnings.catch_warnings(record=True, action="always") as of_passages:
        for passage, result in zip(document.passages, results, strict=bool(results)):
            warn_of(f"{name}, {passage.place}", result.warnings)
            if with_report:
                report.add_segment(name, passage.place, passage.segment, result, language)
    messages = list(dict.fromkeys([*report.warnings, *_messages(of_passages)]))
    if len(messages) > MOST_WARNINGS:
        messages[MOST_WARNINGS:] = [f"{name} has {len(messages) - MOST_WARNINGS} more warnings."]
    reports = {"html": report.to_html().encode(), "json": report.to_json().encode()} if with_report else {}
    return TranslatedFile(content, messages, reports)


def _render(document: Document, results: Sequence[TranslatedSegment], language: str | None) -> bytes:
    return document.render([each.segment for each in results] or document.segments, language)


def _messages(caught: Sequence[warnings.WarningMessage] | None) -> list[str]:
    return [str(each.message) for each in caught or () if each.category is DragomanWarning]
