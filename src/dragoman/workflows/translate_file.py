"""One input on its way to one output. Making a task checks all that can be checked without a model."""

import itertools
import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from dragoman.documents.formats import Doubt, Format, identify, read_draft
from dragoman.errors import DragomanError, warn
from dragoman.files.atomic import (
    check_writable,
    is_same_file,
    is_stream,
    regular_file,
    remove_partials,
    writing,
)
from dragoman.files.encodings import Decoder, unreadable
from dragoman.files.lines import Layout, read_chunks, read_lines, survey
from dragoman.files.signatures import refuse_binary
from dragoman.languages.codes import known_language, language_name
from dragoman.pipeline.checks.faults import warn_of
from dragoman.pipeline.lookup.cache import Store
from dragoman.pipeline.lookup.journal import journal_beside
from dragoman.pipeline.session import Keywords, Session
from dragoman.progress import Progress
from dragoman.translator import Translator, session_of
from dragoman.workflows.unwrapping import unwrap, with_wrapping_hint

if TYPE_CHECKING:
    from dragoman.documents.document import Document, Draft
    from dragoman.workflows.report import Report

LARGEST_DOCUMENT = 1 << 30
"""In bytes. Plain text is streamed, and has no limit."""

ARGUMENTS = "TEXT"
"""The name of the texts that the command line itself holds."""
_SAMPLE = 4000  # Characters, to tell the language by.


def translate_file(
    translator: Translator,
    input: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    format: str | None = None,
    encoding: str | None = None,
    in_place: bool = False,
    progress: Progress | None = None,
    report: str | os.PathLike[str] | None = None,
    columns: Sequence[str] = (),
    unwrap: bool = False,
    redo_fuzzy: bool = False,
    **keywords: Unpack[Keywords],
) -> None:
    """Translate the text of the file `input`, and write it as `output` in the same format.

    - `format` names one of the formats, such as "text" or "html". By default the input's suffix tells it,
      and an unknown suffix means plain text.
    - `encoding` is the input's, where it cannot be told. The output is UTF-8.
    - `output` may be the input itself only with `in_place=True`. It is written whole or not at all, and
      after an interruption the same call goes on where it stopped.
    - `progress(done, total)` is called after each line or passage. `total` is None where it is not known.
    - `report` names an .html or .json file for a reviewer.
    - `columns` are those of a CSV or TSV file to translate. `unwrap` joins the wrapped lines of plain text,
      and `redo_fuzzy` translates a catalogue's fuzzy entries again.

    The other settings are those of `Translator.translate`. A passage that deserves a look gives a
    `DragomanWarning` that says where it is.
    """
    reading = Reading(
        format, encoding, (columns,) if isinstance(columns, str) else columns, unwrap, redo_fuzzy
    )
    task = prepare(Path(input), Path(output), reading, in_place)
    session = session_of(translator, keywords, task.sample, near_matches=bool(report))
    with reporting(Path(report) if report else None, [Path(input), Path(output)]) as rows:
        task.run(Work(session, progress, rows))


@dataclass(frozen=True)
class Reading:
    """How the input is to be read."""

    format: str | None = None
    encoding: str | None = None
    columns: Sequence[str] = ()
    unwrap: bool = False
    redo_fuzzy: bool = False


@dataclass(frozen=True)
class Work:
    """What a task is translated with, and who is told of it."""

    session: Session
    progress: Progress | None = None
    report: "Report | None" = None

    @contextmanager
    def journal(self, output: Path | None) -> Iterator[Store | None]:
        """If the output is a file. It stays until the block has succeeded."""
        if output is None or is_stream(output):
            yield None
            return
        with journal_beside(output, self.session.identity) as journal:
            yield journal
        remove_partials(output)  # Those of earlier runs that were killed.

    def warn(self, message: str) -> None:
        warn(message)
        if self.report:
            self.report.warnings.append(message)


@contextmanager
def reporting(path: Path | None, others: Iterable[Path | None]) -> Iterator["Report | None"]:
    """A report that is written to `path` once the block has succeeded. It replaces none of the `others`."""
    if path is None:
        yield None
        return
    from dragoman.workflows.report import Report, check_report

    check_report(path)
    if any(other and os.path.realpath(other) == os.path.realpath(path) for other in others):
        raise DragomanError(f"{path} is the input or the output. Give the report another name.")
    report = Report()
    yield report
    report.write(path)


@dataclass
class LinesTask:
    """Plain text, streamed."""

    lines: Iterable[str]
    name: str
    output: Path | None
    total: int | None = None
    layout: Layout = Layout()  # noqa: RUF009
    ends_last_line: bool = True
    unwrap: bool = False
    as_json: bool = False

    def sample(self) -> str:
        """The beginning. Of a pipe, only as far as its first words, so that it is answered at once."""
        lines, head, size = iter(self.lines), [], 0
        for line in lines:
            head.append(line)
            size += len(line) + 1
            if size >= _SAMPLE or (self.total is None and any(map(str.isalpha, line))):
                break
        self.lines = itertools.chain(head, lines)
        return "\n".join(head)[:_SAMPLE]

    def run(self, work: Work) -> None:
        like_input = self.output is not None and not self.as_json
        layout = self.layout if like_input else Layout()
        numbers: deque[int] = deque()  # Of the lines that are in work.

        def texts() -> Iterator[str]:
            sample = "" if self.total is None else self.sample()
            for number, line in self._numbered():
                if number == 1:
                    for message in wrong_language(sample or line, self.name, work.session):
                        work.warn(message)
                numbers.append(number)
                yield line

        with ExitStack() as stack:
            journal = stack.enter_context(work.journal(self.output))
            write = stack.enter_context(writing(self.output))
            # A file is at hand, but a pipe's next line must not hold up this one's answer.
            results = work.session.texts(texts(), journal, streaming=self.total is None)
            write(layout.encode(""))  # The byte order mark, if any.
            held = ""
            for result in stack.enter_context(closing(results)):
                number = numbers.popleft()
                line = held + (result.to_json() if self.as_json else result.translation)
                held = layout.line_end if like_input and not self.ends_last_line else ""
                write((line if held else line + layout.line_end).encode())
                if not self.as_json and result.warnings:
                    warn_of(f"{self._place} {number}", result.warnings)
                if work.report:
                    work.report.add_text(self.name, f"line {number}", result, work.session.target)
                if work.progress:
                    work.progress(number, self.total)

    @property
    def _place(self) -> str:
        return "text" if self.name == ARGUMENTS else f"{self.name}, line"

    def _numbered(self) -> Iterator[tuple[int, str]]:
        if self.name == ARGUMENTS and not self.unwrap:
            return enumerate(self.lines, 1)
        return unwrap(self.lines) if self.unwrap else with_wrapping_hint(self.lines, self._place)


@dataclass
class DocumentTask:
    draft: "Draft"
    name: str
    output: Path | None

    def sample(self) -> str:
        return sample_of(self.draft.document(None, None))

    def run(self, work: Work) -> None:
        session = work.session
        refuse_raw(session, self.name)
        document = self.draft.document(session.source, session.target)
        for message in language_warnings(document, self.name, session):
            work.warn(message)
        translated = []
        with work.journal(self.output) as journal:
            with closing(session.segments(document.segments, journal)) as results:
                for passage, result in zip(document.passages, results, strict=True):
                    translated.append(result.segment)
                    warn_of(f"{self.name}, {passage.place}", result.warnings)
                    if work.report:
                        work.report.add_segment(
                            self.name, passage.place, passage.segment, result, session.target
                        )
                    if work.progress:
                        work.progress(len(translated), len(document.passages))
            content = document.render(translated, session.target)
            with writing(self.output) as write:
                write(content)
        for message in document.warnings:
            work.warn(message)


def refuse_raw(session: Session, name: str) -> None:
    if session.options.raw:
        raise DragomanError(
            f"Raw translation is for plain text, and would damage the markup of {name}. Leave out --raw."
        )


def sample_of(document: "Document") -> str:
    words = (part for passage in document.passages for part in passage.segment if isinstance(part, str))
    return " ".join(itertools.islice(words, _SAMPLE // 10))[:_SAMPLE]


def wrong_language(sample: str, name: str, session: Session) -> Iterator[str]:
    if found := session.wrong_language(sample):
        yield (
            f"{name} seems to be {language_name(found)}, but is translated from "
            f"{language_name(session.source or '')}. Add --from {found}, or --from auto."
        )


def language_warnings(document: "Document", name: str, session: Session) -> Iterator[str]:
    """Where a file has nothing to translate, or is in or for other languages."""
    if not document.passages:
        yield f"{name} has no text that lacks a translation, so none was added."
        return
    yield from wrong_language(sample_of(document), name, session)
    for side, stated, used in (
        ("from", document.source, session.source),
        ("into", document.target, session.target),
    ):
        codes = known_language(stated or ""), known_language(used or "")
        if all(codes) and codes[0] != codes[1]:
            yield f"{name} asks for a translation {side} '{codes[0]}', but gets one {side} '{used}'."


def prepare(
    input: Path | None, output: Path | None, reading: Reading, in_place: bool = False
) -> LinesTask | DocumentTask:
    """None is standard input or output. Standard input takes its format from the output's name."""
    name, encoding = str(input or "standard input"), reading.encoding
    Decoder(name, encoding)  # It refuses an unknown encoding.
    if input:
        check_readable(input)
    beginning = next(read_chunks(input), b"") if input and regular_file(input) else b""
    found = identify(str(input or output or ""), beginning, chosen=reading.format, columns=reading.columns)
    chosen = found.format
    if reading.columns and not chosen.takes_columns:
        raise DragomanError(
            f"--columns is for CSV and TSV, and {name} is {chosen}. Drop it, or add --format csv."
        )
    replaces_input = is_same_file(input, output)
    if replaces_input and not (in_place and output):
        raise DragomanError(
            f"{output or 'Standard output'} is the input file itself. "
            "Name another, or ask to replace it (--in-place)."
        )
    check_output(output, chosen)
    if not chosen.is_plain_text:
        if reading.unwrap:
            raise DragomanError(f"--unwrap is for plain text, and {name} is {chosen}. Leave it out.")
        existing = None
        if chosen.is_bilingual and output and regular_file(output) and not replaces_input:
            existing = _read_whole(output, str(output)), str(output)
        draft = read_draft(
            _read_whole(input, name),
            name,
            format=chosen,
            encoding=encoding,
            columns=reading.columns,
            redo_fuzzy=reading.redo_fuzzy,
            existing=existing if existing and existing[0].strip() else None,
        )
        return DocumentTask(draft, name, output)
    refuse_binary(name, found.binary)
    if not (input and regular_file(input)):
        return LinesTask(read_lines(input, encoding), name, output, unwrap=reading.unwrap)
    lines, total, layout, ends_last_line = survey(input, encoding)
    task = LinesTask(lines, name, output, total, layout, ends_last_line, reading.unwrap)
    if found.doubt is Doubt.SYNTAX:
        fault = f"{name} is in a format that Dragoman does not understand"
        if replaces_input:
            raise DragomanError(f"{fault}, and could be ruined in place. Use -o, or add --format text.")
        warn(f"{fault}. It is read as prose, which may break its syntax. If it is prose, add --format text.")
    if found.doubt is Doubt.TABLE:
        warn(f"{name} is read as lines of prose. To translate some of its columns, name them with --columns.")
    return task


def check_output(output: Path | None, format: Format) -> None:
    if output is None:
        return
    found = identify(output.name)
    named = found.format
    if named != format and not found.doubt and (named.is_archive or format.is_archive):
        raise DragomanError(
            f"{output} is named as {named}, but the input is {format}, and a translation keeps its format. "
            "Change the output's suffix."
        )
    check_writable(output)


def check_readable(path: Path) -> None:
    try:
        if not path.is_fifo():  # Opening a named pipe twice would make its writer give up.
            path.open("rb").close()
    except OSError as error:
        raise unreadable(path, error) from error


def _read_whole(input: Path | None, name: str) -> bytes:
    status = regular_file(input) if input else None
    chunks, size = [], 0
    for chunk in read_chunks(input):
        chunks.append(chunk)
        size += len(chunk)
        if max(size, status.st_size if status else 0) > LARGEST_DOCUMENT:
            raise DragomanError(f"{name} is larger than {LARGEST_DOCUMENT >> 30} GiB. Divide it.")
    return b"".join(chunks)
