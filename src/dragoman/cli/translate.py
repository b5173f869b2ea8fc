"""`dragoman translate`."""

import argparse
import os
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from dragoman.cli import options
from dragoman.documents.formats import FORMATS, format_of, parse
from dragoman.documents.tasks import DocumentTask, LinesTask, Progress, check_output, check_readable, prepare
from dragoman.errors import DragomanError, DragomanWarning
from dragoman.files.atomic import is_same_file, regular_file
from dragoman.files.encodings import decode
from dragoman.languages import known_language

if TYPE_CHECKING:
    import rich.progress

_SECONDS_BEFORE_PROGRESS = 1.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", nargs="*", metavar="TEXT", help="default: standard input, line by line")
    group = parser.add_argument_group("files")
    group.add_argument("-i", "--input", type=_path, metavar="FILE", help="its suffix tells its format")
    group.add_argument("-o", "--output", type=_path, metavar="FILE", help="default: standard output")
    group.add_argument("--format", metavar="NAME", help=", ".join(FORMATS))
    group.add_argument(
        "--encoding", metavar="NAME", help="the input's, if it cannot be told; output is UTF-8"
    )
    group.add_argument("--in-place", action="store_true", help="replace the input file with its translation")
    options.add_model_options(parser)
    options.add_search_options(parser)
    options.add_detail_options(parser)


def _path(text: str) -> Path | None:
    if not text:  # Such as an unset shell variable.
        raise argparse.ArgumentTypeError("the name is empty")
    return None if text == "-" else Path(text)


def run(arguments: argparse.Namespace) -> None:
    task = _task(arguments)
    if isinstance(task, DocumentTask):
        _adopt_languages(task, arguments)
    if arguments.glossary:  # It is read later, since the model's languages choose its columns.
        check_readable(arguments.glossary)
    pipeline = options.chosen_pipeline(arguments)
    settings = options.with_details(arguments, options.search_options(arguments, pipeline))
    with _progress(task.output) as progress:
        if isinstance(task, DocumentTask):
            task.run(pipeline, settings, progress)
        else:
            task.run(pipeline, settings, progress, arguments.json)


def _task(arguments: argparse.Namespace) -> LinesTask | DocumentTask:
    input, output = arguments.input, arguments.output
    if arguments.text and input:
        raise DragomanError(
            f"Give either TEXT or -i, not both. For the output file, use -o {arguments.text[0]}."
        )
    if arguments.in_place and not input:
        raise DragomanError("--in-place needs a file. Add -i FILE.")
    output = output or (input if arguments.in_place else None)
    named = "" if arguments.text or (arguments.json and not input) else str(input or output or "")
    format = format_of(named, arguments.format)
    if format != "text" and arguments.json:
        raise DragomanError(f"--json is for plain text, and this is {format}. Drop it, or add --format text.")
    if format == "docx" and not output and sys.stdout.isatty():
        raise DragomanError("A Word file cannot be shown in a terminal. Add -o FILE.")
    if arguments.glossary and output and is_same_file(arguments.glossary, output):
        raise DragomanError(f"{output} is the glossary. Name another output file.")
    if arguments.text:
        return _task_for_texts(arguments, format)
    return prepare(input, output, format, arguments.encoding, arguments.in_place)


def _task_for_texts(arguments: argparse.Namespace, format: str) -> LinesTask | DocumentTask:
    check_output(arguments.output, format)
    texts = [_decoded(text, arguments.encoding) for text in arguments.text]
    if "." in texts[0] and regular_file(Path(texts[0])):
        message = f"{texts[0]} is translated as words. To translate the file of that name, put -i before it."
        warnings.warn(message, DragomanWarning, stacklevel=1)
    if format == "text":
        return LinesTask(texts, "text", arguments.output, len(texts))
    document = parse(("\n".join(texts) + "\n").encode(), "TEXT", format=format, encoding="utf-8")
    return DocumentTask(document, "TEXT", arguments.output)


def _decoded(text: str, encoding: str | None) -> str:
    """Python hands over the bytes of an argument that it cannot decode as lone surrogates."""
    is_raw = any("\udc80" <= character <= "\udcff" for character in text)
    return decode(os.fsencode(text), "TEXT", encoding).text if is_raw else text


def _adopt_languages(task: DocumentTask, arguments: argparse.Namespace) -> None:
    """PO and XLIFF files may say what they are to be translated into, which then chooses the model."""
    if not (arguments.model or arguments.target_language) and known_language(task.document.target or ""):
        arguments.target_language = task.document.target
        arguments.source_language = arguments.source_language or known_language(task.document.source or "")


@contextmanager
def _progress(output: Path | None) -> Iterator[Progress | None]:
    """A bar, once a job has proved long, where it cannot get among the translations or the typing."""
    if not sys.stderr.isatty() or not (output or regular_file(1)):
        yield None
        return
    with ExitStack() as stack:
        started, bar = time.monotonic(), None

        def show(done: int, total: int | None) -> None:
            nonlocal bar
            if (
                bar is None
                and time.monotonic() - started > _SECONDS_BEFORE_PROGRESS
                and (total or not os.isatty(0))
            ):
                bar = stack.enter_context(_bar())
                bar.add_task("Translating", total=total, completed=done)
            if bar:
                bar.update(bar.task_ids[0], completed=done)

        yield show


def _bar() -> "rich.progress.Progress":
    from rich import progress
    from rich.console import Console

    columns = *progress.Progress.get_default_columns(), progress.MofNCompleteColumn()
    return progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=4
    )
