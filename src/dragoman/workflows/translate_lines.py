"""Plain text, streamed: each line is written as soon as it and those before it are translated."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from dragoman.errors import DragomanError, warn
from dragoman.files.atomic import Output
from dragoman.languages.codes import language_name
from dragoman.pipeline.checks.faults import warn_of
from dragoman.pipeline.session import Session
from dragoman.progress import Progress
from dragoman.workflows.outputs import journal_for

if TYPE_CHECKING:
    from dragoman.files.lines import Layout
    from dragoman.workflows.report import Report

SAMPLE = 4000
"""Characters, to tell a text's language by."""
_ENDING = 1000

Numbering = Callable[[Iterable[str]], Iterator[tuple[int, str]]]
"""Gives the texts to translate, each with the number of its first line."""
EACH_LINE: Numbering = partial(enumerate, start=1)


@dataclass(eq=False)
class Lines:
    """`place` is what a warning says before a line's number. A pipe has no `total`."""

    lines: Iterable[str]
    name: str
    place: str
    total: int | None
    numbering: Numbering
    as_json: bool
    layout: "Layout | None" = None
    """That of an input file, for an output file that is to be saved the same way."""
    ends_last_line: bool = True
    check_source: Callable[[str | None], None] | None = None
    """Refuses a file whose suffix would mark it as prose only in another source language."""

    def sample(self) -> str:
        """The beginning. Of a pipe, only as far as its first words, so that it is answered at once."""
        lines, head, size = iter(self.lines), [], 0
        for line in lines:
            head.append(line)
            size += len(line) + 1
            if size >= SAMPLE or (self.total is None and any(map(str.isalpha, line))):
                break
        self.lines = itertools.chain(head, lines)
        return "\n".join(head)[:SAMPLE]

    def translate(
        self, session: Session, output: Output, report: "Report | None", progress: Progress | None
    ) -> None:
        if self.check_source:
            self.check_source(session.source)
        numbers: deque[int] = deque()  # Of the lines that are in flight.
        texts = self._texts(session, numbers, report.warn if report else warn)
        line_end = self.layout.line_end if self.layout else "\n"
        is_open_ended = self.layout and not self.ends_last_line
        with ExitStack() as stack:
            journal = stack.enter_context(journal_for(output.path, session)) if output.path else None
            write = stack.enter_context(output.writing())
            # A file is at hand, but a pipe's next line must not hold up this one's answer.
            results = session.texts(texts, journal, streaming=self.total is None)
            if self.layout:
                write(self.layout.encode(""))  # The byte order mark, if any.
            held = ""
            for result in stack.enter_context(closing(results)):
                number = numbers.popleft()
                line = held + (result.to_json() if self.as_json else result.translation)
                held = line_end if is_open_ended else ""
                write((line if held else line + line_end).encode())
                if not self.as_json and result.warnings:
                    warn_of(f"{self.place} {number}", result.warnings)
                if report:
                    report.add_text(self.name, f"line {number}", result, session.target)
                if progress:
                    progress(number, self.total)

    def _texts(self, session: Session, numbers: deque[int], warn: Callable[[str], None]) -> Iterator[str]:
        sample = "" if self.total is None else self.sample()
        for number, line in self.numbering(self.lines):
            if number == 1:
                for message in wrong_language(sample or line, self.name, session):
                    warn(message)
            numbers.append(number)
            yield line


def wrong_language(sample: str, name: str, session: Session) -> Iterator[str]:
    """Warnings. Where nobody has vouched for the source language, a text in another is refused."""
    found = session.wrong_language(sample)
    if not found:
        return
    fault = f"{name} seems to be {language_name(found)}"
    source, advice = language_name(session.source or ""), f"Add --from {found}, or --from auto."
    # The identifier reads only a beginning, which may be a quotation.
    if session.is_source_assumed and not session.options.raw and session.wrong_language(sample[-_ENDING:]):
        raise DragomanError(
            f"{fault}, not {source}. {advice} If it is {source}, add --from {session.source}."
        )
    yield f"{fault}, but is translated from {source}. {advice}"
