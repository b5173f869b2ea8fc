"""Plain text, streamed: each line is written as soon as it and those before it are translated."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from dragoman.errors import WarningKind, warn
from dragoman.files.atomic import Output
from dragoman.pipeline.detection.detecting_session import RowSession
from dragoman.pipeline.detection.wrong_language import SAMPLE, with_language_checked, wrong_language
from dragoman.pipeline.pipeline import Pipeline
from dragoman.pipeline.results import warn_of
from dragoman.progress import Progress
from dragoman.text.margins import as_one_line, laid_over, paragraphs
from dragoman.workflows.outputs import journal_for

if TYPE_CHECKING:
    from dragoman.files.lines import Layout
    from dragoman.pipeline.results import Translation
    from dragoman.workflows.lookahead import Lookahead, Translating
    from dragoman.workflows.report import Report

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

    margin: int | None = None
    """That of a wrapped file. Its paragraphs are translated whole, and keep their number of lines."""
    unwraps: bool = False
    """Each text may have wrapped lines of its own, as an argument of the command line does."""
    warnings_in_json: int = field(default=0, init=False)
    """How many were written into the output, and so not shown."""
    _in_flight: deque[tuple[int, Sequence[str]]] = field(default_factory=deque, init=False)
    """Each text's number, and its wrapped lines."""
    has_rows = True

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

    def start(
        self, session: RowSession, report: "Report | None", ahead: "Lookahead | None" = None
    ) -> Callable[[Output, Progress | None], None]:
        """Gives the rest of the work. Only with `ahead` are the lines read now."""
        if self.check_source:
            self.check_source(session.source)
        texts = self._texts(session, report.warn if report else warn)
        job = Pipeline.wrapped_text if self.unwraps else Pipeline.text
        # A file is at hand, but a pipe's next line must not hold up this one's answer.
        alone = partial(session.texts, texts, streaming=self.total is None, job=job)
        return partial(self._write, ahead.texts.add(texts) if ahead else alone, session, report)

    def _write(
        self,
        translating: "Translating[Translation]",
        session: RowSession,
        report: "Report | None",
        output: Output,
        progress: Progress | None,
    ) -> None:
        line_end = self.layout.line_end if self.layout else "\n"
        is_open_ended = self.layout and not self.ends_last_line
        with ExitStack() as stack:
            journal = stack.enter_context(journal_for(output.path, session)) if output.path else None
            write = stack.enter_context(output.writing())
            if self.layout:
                write(self.layout.encode(""))  # The byte order mark, if any.
            held = ""
            for result in stack.enter_context(closing(translating(journal))):
                number, wrapped = self._in_flight.popleft()
                text = result.to_json() if self.as_json else result.translation
                if wrapped:
                    text = line_end.join(wrapped if text == result.source else laid_over(text, wrapped))
                line = held + text
                held = line_end if is_open_ended else ""
                write((line if held else line + line_end).encode())
                if self.as_json:
                    self.warnings_in_json += len(result.warnings)
                elif result.warnings:
                    warn_of(f"{self.place} {number}", result.warnings)
                if report:
                    report.add_text(self.name, f"line {number}", result, session.target)
                if progress:
                    progress(number + len(wrapped[1:]), self.total)

    def _texts(self, session: RowSession, warn: Callable[[str, WarningKind], None]) -> Iterator[str]:
        check = partial(wrong_language, name=self.name, session=session)
        lines = with_language_checked(self.lines, check, warn, self.total is None)
        if self.margin:
            for number, wrapped in paragraphs(lines, self.margin):
                self._in_flight.append((number, wrapped))
                yield as_one_line(wrapped)
        else:
            for number, line in self.numbering(lines):
                self._in_flight.append((number, ()))
                yield line
