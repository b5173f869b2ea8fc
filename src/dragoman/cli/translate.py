"""`dragoman translate`."""

import argparse
import dataclasses
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from dragoman.cli import options
from dragoman.cli.actions import Once, path_or_stream
from dragoman.cli.stopping import ending_gently
from dragoman.documents.formats import FORMAT_NAMES, TEXT, format_named
from dragoman.errors import DragomanError, warn
from dragoman.files.atomic import STANDARD_INPUT, Output, is_same_file, regular_file
from dragoman.files.encodings import check_readable, decode
from dragoman.languages.codes import known_language
from dragoman.pipeline.detecting import open_for_rows
from dragoman.pipeline.session import Settings, open_session
from dragoman.progress import Progress, progress_bar
from dragoman.workflows.outputs import check_output, refuse_replacing_catalogue
from dragoman.workflows.translate_lines import EACH_LINE, Lines

if TYPE_CHECKING:
    from dragoman.documents.document import Draft
    from dragoman.workflows.translate_document import DocumentFile

_ARGUMENTS = "TEXT"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", nargs="*", metavar="TEXT", help="text to translate (default: standard input)")
    group = parser.add_argument_group("files")
    group.add_argument(
        "-i",
        "--input",
        action=Once,
        const="For several files, use `dragoman sync`.",
        type=path_or_stream,
        metavar="FILE",
        help="the file to translate, or - for standard input",
    )
    group.add_argument(
        "-o",
        "--output",
        action=Once,
        type=path_or_stream,
        metavar="FILE",
        help="the file to write (default: standard output)",
    )
    group.add_argument("--format", metavar="NAME", help=f"{', '.join(FORMAT_NAMES)} (default: by suffix)")
    group.add_argument("--encoding", metavar="NAME", help="the input's encoding (default: detected)")
    group.add_argument("--in-place", action="store_true", help="replace the input file with its translation")
    group.add_argument(
        "--overwrite", action="store_true", help="replace a catalogue that exists, with people's corrections"
    )
    group.add_argument(
        "--columns",
        action="extend",
        nargs="+",
        default=[],
        metavar="NAME",
        help="the CSV, TSV or Excel columns to translate",
    )
    group.add_argument(
        "--unwrap",
        action=argparse.BooleanOptionalAction,
        help="write each paragraph of plain text as one line, or never join lines "
        "(default: join those of a wrapped file, and keep their number)",
    )
    group.add_argument(
        "--redo-fuzzy", action="store_true", help="translate a catalogue's fuzzy entries again"
    )
    options.add_font_option(group)
    group.add_argument("--report", type=Path, metavar="FILE", help="write a review report, as .html or .json")
    options.add_model_options(parser)
    options.add_search_options(parser)
    group = parser.add_argument_group("details")
    group.add_argument(
        "--json", action="store_true", help="print each line as JSON, with confidence and warnings"
    )
    group.add_argument(
        "--n-best", type=int, metavar="N", help="with --json, give up to N translations a sentence"
    )


def run(arguments: argparse.Namespace) -> None:
    input = arguments.input
    output = arguments.output or (input if arguments.in_place else None)
    _check(arguments, output)
    details = {
        "n_best": 1 if arguments.n_best is None else arguments.n_best,
        "align": arguments.json,
        "near_matches": arguments.json or bool(arguments.report),
    }
    settings = options.settings(arguments).updated(details)
    destination = Output.of(output, None if arguments.text else input or STANDARD_INPUT)
    text = _open(arguments, output, settings)
    if not isinstance(text, Lines):
        settings = _with_declared_languages(settings, text.draft)
    with ExitStack() as stack:
        report = None
        if arguments.report:
            from dragoman.workflows.report import reporting

            others = [*destination.sources, output, arguments.glossary, *arguments.memory]
            report = stack.enter_context(reporting(arguments.report, others))
        session = (open_for_rows if text.has_rows else open_session)(settings, sample=text.sample)
        progress = None if arguments.text else stack.enter_context(_progress(output))
        if arguments.in_place:
            from dragoman.workflows.in_place import translating_once

            stack.enter_context(translating_once(input, output, arguments.format, arguments.columns, session))
        with ending_gently():
            text.translate(session, destination, report, progress)


def _check(arguments: argparse.Namespace, output: Path | None) -> None:
    if arguments.n_best is not None and not arguments.json:
        raise DragomanError("Alternatives are only given as JSON. Add --json to --n-best.")
    if arguments.text and arguments.input:
        raise DragomanError(
            "Give either TEXT or -i with one file, not both. For several files, use `dragoman sync`."
        )
    if arguments.in_place and not arguments.input:
        raise DragomanError("--in-place needs a file. Add -i FILE.")
    for text in arguments.text:
        if is_same_file(Path(text), output):
            raise DragomanError(
                f"{text} would be replaced by the translation of its own name. "
                "To translate the file, put -i before it, and name another output or add --in-place."
            )
    files = [text for text in arguments.text if output and regular_file(Path(text))]
    if files and (len(files) == len(arguments.text) or "." in files[0]):
        raise DragomanError(
            f"{files[0]} is a file, and only its name would be translated. To translate the file, put -i "
            "before it. To translate those words, give them on standard input."
        )
    aids = [("the glossary", arguments.glossary), *(("a memory", each) for each in arguments.memory)]
    for name, path in aids:
        if path and output and is_same_file(path, output):
            raise DragomanError(f"{output} is {name}. Name another output file.")
        if path:
            check_readable(path)  # It is read later, since the model's languages choose its columns.


def _open(arguments: argparse.Namespace, output: Path | None, settings: Settings) -> "Lines | DocumentFile":
    """Each argument is a text, and gives a line. Only --format makes a document of them."""
    texts = [_decoded(text, arguments.encoding) for text in arguments.text]
    format = TEXT if arguments.format is None else format_named(arguments.format)
    if texts and "." in texts[0] and regular_file(Path(texts[0])):
        warn(f"{texts[0]} is translated as words. To translate the file of that name, put -i before it.")
    if texts and output and not arguments.overwrite:
        refuse_replacing_catalogue(output, format, as_json=arguments.json)
    if texts and output:
        check_output(output, format, is_vouched=arguments.json or bool(arguments.format))
    if texts and format is TEXT:
        numbering = EACH_LINE
        if arguments.unwrap:
            from dragoman.documents.unwrapping import unwrap

            texts, numbering = [line for text in texts for line in text.splitlines()], unwrap
        unwraps = arguments.unwrap is None and not arguments.json
        return Lines(texts, _ARGUMENTS, "text", len(texts), numbering, arguments.json, unwraps=unwraps)

    from dragoman.workflows.inputs import FileOptions, open_document, open_input

    asked = FileOptions(
        arguments.format,
        "utf-8" if texts else arguments.encoding,
        arguments.columns,
        arguments.unwrap,
        arguments.redo_fuzzy,
        arguments.in_place,
        arguments.json,
        overwrite=arguments.overwrite,
        font=arguments.font,
    )
    if texts:
        content = ("\n".join(texts) + "\n").encode()
        return open_document(content, _ARGUMENTS, format, output, asked, settings.options)
    return open_input(arguments.input, output, asked, settings.options, settings.source)


def _decoded(text: str, encoding: str | None) -> str:
    """Python hands over the bytes of an argument that it cannot decode as lone surrogates."""
    is_raw = any("\udc80" <= character <= "\udcff" for character in text)
    return decode(os.fsencode(text), _ARGUMENTS, encoding).text if is_raw else text


def _with_declared_languages(settings: Settings, draft: "Draft") -> Settings:
    """PO and XLIFF files may say what they are to be translated into, which then chooses the model."""
    if settings.model or settings.target or not known_language(draft.target or ""):
        return settings
    source = settings.source or known_language(draft.source or "")
    return dataclasses.replace(settings, source=source, target=draft.target)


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
