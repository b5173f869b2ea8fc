"""Reads and writes documents, as a rule in a worker.

A `Document` cannot leave its process, so it waits there for its translations. These and its segments travel
pickled one by one: millions of small objects would stall the server's garbage collector.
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
    left_out: Sequence[int]
    """The passages whose translations would have broken it, by number."""
    copied: int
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


class Documents:
    """Those of one request: a file, or some texts with markup."""

    def __init__(self, readers: Sequence[Reader], name: str, target: str | None) -> None:
        self._readers, self._name, self._target = readers, name, target
        self._sources: Sequence[str | None] = ()
        self._unwritten: list[Document] = []

    def extract(self, sources: Sequence[str | None]) -> list[Extract]:
        """Reads each as a document in its language among `sources`, if that is known."""
        self._sources = sources
        self._unwritten = self._read()
        return [_extract(document, self._name) for document in self._unwritten]

    def render_markup(self, results: Sequence[list[bytes]]) -> list[Rendered]:
        return self._render(results, with_rows=False)

    def render_file(self, results: list[bytes], warnings: list[str], with_report: bool) -> TranslatedFile:
        """With the earlier `warnings` and those of writing it, in a client's words."""
        [rendered] = self._render([results], with_report)
        return _for_client(rendered, self._name, warnings, with_report)

    def _read(self) -> list[Document]:
        pairs = zip(self._readers, self._sources, strict=True)
        return [read(source=source, target=self._target) for read, source in pairs]

    def _render(self, results: Sequence[list[bytes]], with_rows: bool) -> list[Rendered]:
        """A document that is in the target language already has no results."""
        # Writing leaves its warnings in a document, so a second attempt starts from a new one.
        documents, self._unwritten = self._unwritten or self._read(), []
        rendered = []
        for document, packed in zip(documents, results, strict=True):
            own = dict(zip(document.passages, map(pickle.loads, packed), strict=bool(packed)))
            rendered.append(render(document, self._name, own, self._target, with_rows=with_rows))
        return rendered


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


def _for_client(rendered: Rendered, name: str, warnings: list[str], with_report: bool) -> TranslatedFile:
    of_file = [for_client(each) for each in (*warnings, *rendered.file_warnings)]
    report = Report(rendered.rows, [each.text for each in of_file])
    messages = list(dict.fromkeys([*report.warnings, *(message for message, _ in rendered.passage_warnings)]))
    if len(messages) > MOST_WARNINGS:
        messages[MOST_WARNINGS:] = [f"{name} has {len(messages) - MOST_WARNINGS} more warnings."]
    reports = {"html": report.to_html().encode(), "json": report.to_json().encode()} if with_report else {}
    copied = sum(row.translation == row.source for row in rendered.rows if row.warnings)
    return TranslatedFile(
        rendered.content, messages, remedies_of(of_file), reports, rendered.left_out, copied
    )
