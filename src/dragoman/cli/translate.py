"""`dragoman translate`."""

import argparse
import dataclasses
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from dragoman.cli import options
from dragoman.cli.actions import add_output_options, path_or_stream, refuse_both_outputs
from dragoman.cli.stopping import ending_gently
from dragoman.documents.formats import FORMAT_NAMES, TEXT, format_named
from dragoman.errors import DragomanError, notify, warn
from dragoman.files.atomic import STANDARD_INPUT, Output, is_same_file, regular_file
from dragoman.files.encodings import check_readable, decode
from dragoman.languages.codes import known_language
from dragoman.pipeline.detection.detecting_session import session_for
from dragoman.pipeline.open_routes import OpenRoutes
from dragoman.pipeline.session import Settings, is_detected
from dragoman.progress import Progress, counted, progress_bar
from dragoman.workflows.outputs import (
    check_output,
    look_up_files,
    refuse_replacing_catalogue,
    refuse_replacing_look_ups,
)
from dragoman.workflows.translate_lines import EACH_LINE, Lines

if TYPE_CHECKING:
    from dragoman.workflows.inputs import FileOptions, Input

_ARGUMENTS = "TEXT"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", nargs="*", metavar="TEXT", help="text to translate (default: standard input)")
    group = parser.add_argument_group("files")
    group.add_argument(
        "-i",
        "--input",
        dest="inputs",
        action="extend",
        nargs="+",
        default=[],
        type=path_or_stream,
        metavar="FILE",
        help="the files to translate, or - for standard input",
    )
    add_output_options(group, "the file to write (default: standard output)")
    group.add_argument("--in-place", action="store_true", help="replace each input file with its translation")
    group.add_argument(
        "--overwrite", action="store_true", help="replace a catalogue, or all files in --out, even if edited"
    )
    options.add_document_options(group)
    group.add_argument(
        "--unwrap",
        action=argparse.BooleanOptionalAction,
        help="write each paragraph of plain text as one line, or never join lines "
        "(default: join those of a wrapped file, and keep their number)",
    )
    group.add_argument(
        "--redo-fuzzy", action="store_true", help="translate a catalogue's fuzzy entries again"
    )
    options.add_model_options(parser)
    options.add_search_options(parser)
    group = parser.add_argument_group("details")
    group.add_argument(
        "--json", action="store_true", help="print each line as JSON, with confidence and warnings"
    )
    group.add_argument(
        "--n-best", type=int, metavar="N", help="with --json, give up to N translations a sentence"
    )


def run(arguments: argparse.Namespace) -> int:
    inputs = list(dict.fromkeys(arguments.inputs))
    _check_options(arguments, inputs)
    _check_source(arguments.source_language, arguments.model)
    details = {
        "n_best": 1 if arguments.n_best is None else arguments.n_best,
        "align": arguments.json,
        "near_matches": arguments.json or bool(arguments.report),
    }
    routes = OpenRoutes(options.settings(arguments).updated(details))
    if arguments.out or len(inputs) > 1:
        return _translate_several(arguments, inputs, routes)
    return _translate_one(arguments, inputs[0] if inputs else None, routes)


def _translate_one(arguments: argparse.Namespace, input: Path | None, routes: OpenRoutes) -> int:
    output = arguments.output or (input if arguments.in_place else None)
    settings = routes.settings
    _check_output(arguments, output, settings)
    destination = Output.of(output, None if arguments.text else input or STANDARD_INPUT)
    text = _open(arguments, input, output, settings)
    settings = _with_declared_languages(settings, text)
    with ExitStack() as stack:
        report = None
        if arguments.report:
            from dragoman.workflows.report import reporting

            others = [*destination.sources, output, *look_up_files(settings)]
            report = stack.enter_context(reporting(arguments.report, others))
        session = session_for(routes, settings, text.sample, has_rows=text.has_rows)
        progress = None if arguments.text else stack.enter_context(_progress(output))
        if arguments.in_place:
            from dragoman.workflows.in_place import translating_once

            stack.enter_context(translating_once(input, output, arguments.format, arguments.columns, session))
        with ending_gently():
            text.start(session, report)(destination, progress)
    return text.warnings_in_json


def _translate_several(arguments: argparse.Namespace, inputs: list[Path], routes: OpenRoutes) -> int:
    from dragoman.workflows.file_job import FileJob

    settings = routes.settings
    job = FileJob(inputs, arguments.out, _file_options(arguments), settings)
    settings_for = None if settings.model or settings.target else _with_languages_in_folder
    with ending_gently(), progress_bar("Translating", in_bytes=True) as progress:
        result = job.run(routes, arguments.report, progress, settings_for)
    if result.kept:
        notify(f"Kept {counted(len(result.kept), 'file')} whose input has not changed.")
    if failed := result.failed:
        raise DragomanError(f"{len(failed):,} of {counted(len(inputs), 'file')} could not be translated.")
    return job.warnings_in_json


def _check_options(arguments: argparse.Namespace, inputs: list[Path | None]) -> None:
    if arguments.n_best is not None and not arguments.json:
        raise DragomanError("Alternatives are only given as JSON. Add --json to --n-best.")
    if arguments.text and inputs:
        raise DragomanError("Give either TEXT or -i, not both. Put all the files straight after -i.")
    if arguments.in_place and not (inputs and all(inputs)):
        raise DragomanError("--in-place needs a file. Add -i FILE.")
    refuse_both_outputs(arguments)
    if arguments.out and not (inputs and all(inputs)):
        raise DragomanError("--out needs files to take their names from. Put -i before them, or use -o.")
    if len(inputs) > 1 and (arguments.output or not (arguments.out or arguments.in_place)):
        raise DragomanError(
            f"Several inputs need a file each, and -i is given {inputs[0] or '-'} and {inputs[1] or '-'}. "
            "Name a folder for them with --out."
        )
    for path in filter(None, (arguments.glossary, *arguments.memory)):
        check_readable(path)  # It is read later, since the model's languages choose its columns.


def _check_source(source: str | None, model: str | None) -> None:
    """In other tools, -f names a file or a format. A model of one's own may have any label for a language."""
    if not source or known_language(source):
        return
    if "." in source and regular_file(Path(source)):
        raise DragomanError(f"-f takes the source language, and {source} is a file. Put -i before it.")
    if not model and source in FORMAT_NAMES:
        raise DragomanError(f"-f takes the source language. For the format, write --format {source}.")


def _check_output(arguments: argparse.Namespace, output: Path | None, settings: Settings) -> None:
    if output and arguments.inputs and not arguments.in_place and output.is_dir():
        raise DragomanError(f"Cannot write {output}: it is a folder. Name a file in it, or use --out.")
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
    if output:
        refuse_replacing_look_ups(output, settings)


def _open(
    arguments: argparse.Namespace, input: Path | None, output: Path | None, settings: Settings
) -> "Input":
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

    from dragoman.workflows.inputs import open_document, open_input

    asked = _file_options(arguments)
    if texts:
        content = ("\n".join(texts) + "\n").encode()
        return open_document(content, _ARGUMENTS, format, output, asked, settings.options)
    return open_input(input, output, asked, settings.options, settings.source)


def _file_options(arguments: argparse.Namespace) -> "FileOptions":
    from dragoman.workflows.inputs import FileOptions

    return FileOptions(
        arguments.format,
        "utf-8" if arguments.text else arguments.encoding,
        arguments.columns,
        arguments.unwrap,
        arguments.redo_fuzzy,
        arguments.in_place,
        arguments.json,
        overwrite=arguments.overwrite,
        font=arguments.font,
    )


def _decoded(text: str, encoding: str | None) -> str:
    """Python hands over the bytes of an argument that it cannot decode as lone surrogates."""
    is_raw = any("\udc80" <= character <= "\udcff" for character in text)
    return decode(os.fsencode(text), _ARGUMENTS, encoding).text if is_raw else text


def _with_declared_languages(settings: Settings, text: "Input") -> Settings:
    """PO and XLIFF files may say what they are to be translated into, which then chooses the model."""
    if settings.model or settings.target or isinstance(text, Lines):
        return settings
    draft = text.draft
    if not known_language(draft.target or ""):
        return settings
    source = settings.source or known_language(draft.source or "")
    return dataclasses.replace(settings, source=source, target=draft.target)


def _with_languages_in_folder(settings: Settings, text: "Input") -> Settings:
    """Where the source is detected, an English file must not come out in German among English ones."""
    own = _with_declared_languages(settings, text)
    return own.updated({"target": own.target or "en"}) if is_detected(own.source) else own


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
