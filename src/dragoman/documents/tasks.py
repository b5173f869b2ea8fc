"""One input on its way to one output. Making a task checks all that can be checked without a model."""

import os
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from dragoman.documents.formats import format_of, parse
from dragoman.errors import DragomanError, warn
from dragoman.files.atomic import check_writable, is_same_file, regular_file, writing
from dragoman.files.encodings import Decoder, unreadable
from dragoman.files.lines import Layout, read_chunks, read_lines, survey
from dragoman.languages import known_language
from dragoman.pipeline.checks import warn_of
from dragoman.pipeline.options import Options
from dragoman.pipeline.pipeline import Pipeline
from dragoman.translator import GlossaryLike, Translator, options_for, pipeline_of

if TYPE_CHECKING:
    from dragoman.documents.document import Document

LARGEST_DOCUMENT = 1 << 30
"""In bytes. Plain text is streamed, and has no limit."""

Progress = Callable[[int, int | None], object]


def translate_file(
    translator: Translator,
    input: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    format: str | None = None,
    encoding: str | None = None,
    in_place: bool = False,
    progress: Progress | None = None,
    beam: int | None = None,
    batch_size: int | None = None,
    split: bool = True,
    glossary: GlossaryLike | None = None,
    length_penalty: float | None = None,
) -> None:
    """Translate the text of the file `input`, and write it as `output` in the same format.

    - `format` is "text", "markdown", "html", "srt", "vtt", "po", "xliff" or "docx". By default the input's
      suffix tells it, and an unknown suffix means plain text.
    - `encoding` is the input's, where it cannot be told. The output is UTF-8.
    - `output` may be the input itself only with `in_place=True`. It is written whole or not at all.
    - `progress(done, total)` is called after each line or passage. `total` is None for a pipe.

    The other settings are those of `Translator.translate`. A passage that deserves a look gives a
    `DragomanWarning` that says where it is.
    """
    task = prepare(Path(input), Path(output), format, encoding, in_place)
    options = options_for(
        translator, glossary, beam=beam, batch_size=batch_size, split=split, length_penalty=length_penalty
    )
    task.run(pipeline_of(translator), options, progress)


@dataclass(frozen=True)
class LinesTask:
    """Plain text, streamed. `place` names a line in warnings, before its number."""

    lines: Iterable[str]
    place: str
    output: Path | None
    total: int | None = None
    layout: Layout = Layout()  # noqa: RUF009
    ends_last_line: bool = True

    def run(
        self, pipeline: Pipeline, options: Options, progress: Progress | None = None, as_json: bool = False
    ) -> None:
        results = pipeline.translate_texts(self.lines, options, streaming=True)
        like_input = self.output is not None and not as_json
        layout = self.layout if like_input else Layout()
        with closing(results), writing(self.output) as write:
            write(layout.encode(""))  # The byte order mark, if any.
            for number, result in enumerate(results, 1):
                is_open = like_input and number == self.total and not self.ends_last_line
                line = result.to_json() if as_json else result.translation
                write((line if is_open else line + layout.line_end).encode())
                warn_of(f"{self.place} {number}", () if as_json else result.warnings)
                if progress:
                    progress(number, self.total)


@dataclass(frozen=True)
class DocumentTask:
    document: "Document"
    name: str
    output: Path | None

    def run(self, pipeline: Pipeline, options: Options, progress: Progress | None = None) -> None:
        self._check_languages(pipeline)
        passages = self.document.passages
        results = pipeline.translate_segments(self.document.segments, options)
        translated = []
        with closing(results):
            for passage, result in zip(passages, results, strict=True):
                translated.append(result.segment)
                warn_of(f"{self.name}, {passage.place}", result.warnings)
                if progress:
                    progress(len(translated), len(passages))
        content = self.document.render(translated, pipeline.target)
        with writing(self.output) as write:
            write(content)

    def _check_languages(self, pipeline: Pipeline) -> None:
        if not self.document.passages:
            warn(f"{self.name} has no text that lacks a translation, so none was added.")
            return
        sides = (
            ("from", self.document.source, pipeline.source),
            ("into", self.document.target, pipeline.target),
        )
        for side, stated, used in sides:
            codes = known_language(stated or ""), known_language(used or "")
            if all(codes) and codes[0] != codes[1]:
                warn(f"{self.name} asks for a translation {side} '{codes[0]}', but gets one {side} '{used}'.")


def prepare(
    input: Path | None, output: Path | None, format: str | None, encoding: str | None, in_place: bool = False
) -> LinesTask | DocumentTask:
    """None is standard input or output. Standard input takes its format from the output's name."""
    name = str(input or "standard input")
    chosen = format_of(str(input or output or ""), format)
    Decoder(name, encoding)  # It refuses an unknown encoding.
    if input:
        check_readable(input)
    if is_same_file(input, output) and not (in_place and output):
        raise DragomanError(
            f"{output or 'Standard output'} is the input file itself. "
            "Name another, or ask to replace it (--in-place)."
        )
    check_output(output, chosen)
    if chosen != "text":
        return DocumentTask(
            parse(_read_whole(input, name), name, format=chosen, encoding=encoding), name, output
        )
    if input and regular_file(input):
        lines, total, layout, ends_last_line = survey(input, encoding)
        return LinesTask(lines, f"{name}, line", output, total, layout, ends_last_line)
    return LinesTask(read_lines(input, encoding), f"{name}, line", output)


def check_output(output: Path | None, format: str) -> None:
    if output is None:
        return
    named = format_of(output.name)
    if named != format and "docx" in (named, format) and (named != "text" or output.suffix.lower() == ".txt"):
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
