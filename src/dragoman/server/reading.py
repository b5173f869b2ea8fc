"""Reading and writing a document, as functions that can run in a worker process.

A `Document` cannot leave its process, so it is read once for its segments and again to be written. Segments
and their translations travel pickled one by one: millions of small objects would stall the server's garbage
collector.
"""

import pickle
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from dragoman.documents.document import Document
from dragoman.documents.markup import html, tagged_xml
from dragoman.errors import DragomanError
from dragoman.server.messages import Remedies, for_client, remedies_of, size_in_words
from dragoman.workflows.report import Report
from dragoman.workflows.translate_document import Outline, Rendered, outline_of, render

MOST_WARNINGS = 100
LONGEST_PASSAGE = 4 << 20
"""In bytes, with its marks. Some steps on a passage cannot be interrupted, and would hold up others."""

Reader = Callable[..., Document]
"""It takes the languages, as the keywords `source` and `target`."""


@dataclass(frozen=True)
class Extract:
    """What translating needs of a document."""

    outline: Outline
    segments: list[bytes]
    characters: int


@dataclass(frozen=True)
class TranslatedFile:
    content: bytes
    warnings: list[str]
    remedies: Remedies
    reports: dict[str, bytes]
    """By suffix, if they were asked for."""
    left_out: Sequence[int] = ()
    """The passages whose translations would have broken it, by number."""
    copied: int = 0
    """How many passages stay as they were, with a warning. They are counted only with a report."""

    @property
    def size(self) -> int:
        return len(self.content) + sum(map(len, [*self.warnings, *self.reports.values()]))


def read_html(
    text: str, *, source: str | None, target: str | None, ignored: Collection[str] = ()
) -> Document:
    return html.read_markup(text, ignored, source)


def read_xml(text: str, *, source: str | None, target: str | None, rules: tagged_xml.TagRules) -> Document:
    return tagged_xml.read_markup(text, rules)


def extract_all(readers: Sequence[Callable[[], Document]], name: str) -> list[Extract]:
    return [_extract(read(), name) for read in readers]


def _extract(document: Document, name: str) -> Extract:
    segments = [pickle.dumps(segment) for segment in document.segments]
    for passage, packed in zip(document.passages, segments, strict=True):
        if len(packed) > LONGEST_PASSAGE:
            raise DragomanError(
                f"The paragraph at {passage.place} is over this server's limit of "
                f"{size_in_words(LONGEST_PASSAGE)}. Divide it."
            )
    characters = sum(len(part) for each in document.segments for part in each if isinstance(part, str))
    return Extract(outline_of(document, name), segments, characters)


def render_markup(
    readers: Sequence[Callable[[], Document]], results: Sequence[list[bytes]], language: str | None
) -> list[TranslatedFile]:
    pairs = zip(readers, results, strict=True)
    rendered = (_render(read(), "the text", packed, language, with_rows=False) for read, packed in pairs)
    return [TranslatedFile(each.content, [], {}, {}, each.left_out) for each in rendered]


def render_file(
    read: Callable[[], Document],
    name: str,
    packed: list[bytes],
    language: str | None,
    earlier_warnings: list[str],
    with_report: bool,
) -> TranslatedFile:
    """With the warnings that the command line would print, in a client's words."""
    rendered = _render(read(), name, packed, language, with_report)
    of_file = [for_client(each) for each in (*earlier_warnings, *rendered.file_warnings)]
    report = Report(rendered.rows, [each.text for each in of_file])
    messages = list(dict.fromkeys([*report.warnings, *(message for message, _ in rendered.passage_warnings)]))
    if len(messages) > MOST_WARNINGS:
        messages[MOST_WARNINGS:] = [f"{name} has {len(messages) - MOST_WARNINGS} more warnings."]
    reports = {"html": report.to_html().encode(), "json": report.to_json().encode()} if with_report else {}
    copied = sum(row.translation == row.source for row in rendered.rows if row.warnings)
    return TranslatedFile(
        rendered.content, messages, remedies_of(of_file), reports, rendered.left_out, copied
    )


def _render(
    document: Document, name: str, packed: list[bytes], language: str | None, with_rows: bool
) -> Rendered:
    """A document that is in the target language already has no results."""
    results = dict(zip(document.passages, map(pickle.loads, packed), strict=bool(packed)))
    return render(document, name, results, language, with_rows=with_rows)
