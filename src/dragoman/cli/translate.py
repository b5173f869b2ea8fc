"""`dragoman translate`."""

import argparse
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dragoman.cli import options
from dragoman.documents.formats import FORMATS, Format, identify, read_draft
from dragoman.errors import DragomanError, warn
from dragoman.files.atomic import is_same_file, regular_file
from dragoman.files.encodings import decode
from dragoman.languages.codes import known_language
from dragoman.pipeline.session import open_session
from dragoman.progress import Progress, progress_bar
from dragoman.workflows.translate_file import (
    ARGUMENTS,
    DocumentTask,
    LinesTask,
    Reading,
    Work,
    check_output,
    check_readable,
    prepare,
    reporting,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", nargs="*", metavar="TEXT", help="default: standard input, line by line")
    group = parser.add_argument_group("files")
    group.add_argument(
        "-i",
        "--input",
        action=options.LastWins,
        type=_path,
        metavar="FILE",
        help="its suffix tells its format",
    )
    group.add_argument(
        "-o", "--output", action=options.LastWins, type=_path, metavar="FILE", help="default: standard output"
    )
    group.add_argument("--format", metavar="NAME", help=", ".join(map(str, FORMATS)))
    group.add_argument(
        "--encoding", metavar="NAME", help="the input's, if it cannot be told; output is UTF-8"
    )
    group.add_argument("--in-place", action="store_true", help="replace the input file with its translation")
    group.add_argument(
        "--columns", nargs="+", default=(), metavar="NAME", help="of a CSV or TSV file: those to translate"
    )
    group.add_argument("--unwrap", action="store_true", help="join the wrapped lines of plain text")
    group.add_argument(
        "--redo-fuzzy", action="store_true", help="translate a catalogue's fuzzy entries again"
    )
    group.add_argument("--report", type=Path, metavar="FILE", help="an .html or .json file for a reviewer")
    options.add_model_options(parser)
    options.add_search_options(parser)
    group = parser.add_argument_group("details")
    group.add_argument(
        "--json", action="store_true", help="a JSON object per line, with confidence, alignments and warnings"
    )
    group.add_argument(
        "--n-best", type=int, metavar="N", help="with --json: up to N translations per sentence"
    )


def _path(text: str) -> Path | None:
    if not text:  # Such as an unset shell variable.
        raise argparse.ArgumentTypeError("the name is empty")
    return None if text == "-" else Path(text)


def run(arguments: argparse.Namespace) -> None:
    if arguments.n_best is not None and not arguments.json:
        raise DragomanError("Alternatives are only given as JSON. Add --json to --n-best.")
    task = _task(arguments)
    if isinstance(task, DocumentTask):
        if arguments.json:
            raise DragomanError(f"--json is for plain text, not {task.name}. Drop it, or add --format text.")
        _adopt_languages(task, arguments)
    else:
        task.as_json = arguments.json
    aids = [path for path in (arguments.glossary, *arguments.memory) if path]
    for path in aids:  # They are read later, since the model's languages choose their columns.
        check_readable(path)
    with reporting(arguments.report, [arguments.input, task.output, *aids]) as report:
        n_best = 1 if arguments.n_best is None else arguments.n_best
        details = {"n_best": n_best, "align": arguments.json, "near_matches": arguments.json or bool(report)}
        session = open_session(options.settings(arguments).updated(details), sample=task.sample)
        with _progress(task.output) as progress, _ending_gently():
            task.run(Work(session, progress, report))


@contextmanager
def _ending_gently() -> Iterator[None]:
    """On SIGTERM the journal is completed and the partial output removed, as on Ctrl-C."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before or signal.SIG_DFL)


def _task(arguments: argparse.Namespace) -> LinesTask | DocumentTask:
    input, output = arguments.input, arguments.output
    if arguments.text and input:
        raise DragomanError(
            "Give either TEXT or -i with one file, not both. For several files, use `dragoman sync`."
        )
    if arguments.in_place and not input:
        raise DragomanError("--in-place needs a file. Add -i FILE.")
    output = output or (input if arguments.in_place else None)
    named = "" if arguments.text or (arguments.json and not input) else str(input or output or "")
    format = identify(named, chosen=arguments.format, columns=arguments.columns).format
    if format.is_archive and not output and sys.stdout.isatty():
        raise DragomanError(f"A {format} file cannot be shown in a terminal. Add -o FILE.")
    for name, path in (
        ("the glossary", arguments.glossary),
        *(("a memory", each) for each in arguments.memory),
    ):
        if path and output and is_same_file(path, output):
            raise DragomanError(f"{output} is {name}. Name another output file.")
    if arguments.text:
        return _task_for_texts(arguments, format)
    chosen = arguments.format or (None if input else str(format))
    reading = Reading(chosen, arguments.encoding, arguments.columns, arguments.unwrap, arguments.redo_fuzzy)
    return prepare(input, output, reading, arguments.in_place)


def _task_for_texts(arguments: argparse.Namespace, format: Format) -> LinesTask | DocumentTask:
    check_output(arguments.output, format)
    texts = [_decoded(text, arguments.encoding) for text in arguments.text]
    if "." in texts[0] and regular_file(Path(texts[0])):
        message = f"{texts[0]} is translated as words. To translate the file of that name, put -i before it."
        warn(message)
    if format.is_plain_text:
        lines = [line for text in texts for line in text.splitlines()]
        return LinesTask(
            lines if arguments.unwrap else texts,
            ARGUMENTS,
            arguments.output,
            len(texts),
            unwrap=arguments.unwrap,
        )
    content = ("\n".join(texts) + "\n").encode()
    return DocumentTask(
        read_draft(content, ARGUMENTS, format=format, encoding="utf-8"), ARGUMENTS, arguments.output
    )


def _decoded(text: str, encoding: str | None) -> str:
    """Python hands over the bytes of an argument that it cannot decode as lone surrogates."""
    is_raw = any("\udc80" <= character <= "\udcff" for character in text)
    return decode(os.fsencode(text), "TEXT", encoding).text if is_raw else text


def _adopt_languages(task: DocumentTask, arguments: argparse.Namespace) -> None:
    """PO and XLIFF files may say what they are to be translated into, which then chooses the model."""
    if not (arguments.model or arguments.target_language) and known_language(task.draft.target or ""):
        arguments.target_language = task.draft.target
        arguments.source_language = arguments.source_language or known_language(task.draft.source or "")


@contextmanager
def _progress(output: Path | None) -> Iterator[Progress | None]:
    """A bar, where it cannot get among the translations or the typing."""
    if not (output or regular_file(1)):
        yield None
        return
    with progress_bar("Translating") as show:
        if show and os.isatty(0):  # Lines that are being typed have no total.
            yield lambda done, total: show(done, total) if total else None
        else:
            yield show
