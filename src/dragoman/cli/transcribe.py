"""`dragoman transcribe`."""

import argparse
import itertools
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import NamedTuple

from dragoman.cli.actions import (
    Once,
    add_format_option,
    add_lookup_options,
    add_output_options,
    add_source_option,
    add_target_option,
    path_or_stream,
    refuse_both_outputs,
)
from dragoman.cli.stopping import ending_gently
from dragoman.errors import DragomanError, counting_warnings, notify, warn
from dragoman.files.atomic import STANDARD_INPUT, Place, is_same_file, regular_file
from dragoman.files.encodings import check_readable
from dragoman.paths import file_digest
from dragoman.progress import counted, progress_bar
from dragoman.speech.outputs import check_output, output_format
from dragoman.speech.transcriber import DEFAULT_MODEL, SpeechKeywords, Transcriber, digests_of, files_among
from dragoman.speech.transcript import FORMATS, SUBTITLE_WRITERS
from dragoman.workflows.output_folder import Failures, outputs_in
from dragoman.workflows.output_records import OutputRecord


class _Task(NamedTuple):
    """None is standard input or output."""

    input: Path | None
    output: Path | None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        type=path_or_stream,
        metavar="INPUT",
        help="audio or video, or - for standard input",
    )
    group = parser.add_argument_group("files")
    add_output_options(group, "the file to write, whose suffix tells the format (default: standard output)")
    add_format_option(group, FORMATS, "srt in a folder, and txt on standard output")
    group.add_argument("--overwrite", action="store_true", help="replace all files in --out, even if edited")
    group.add_argument("--track", metavar="T", help="the audio track, by its number from 1 or its language")
    group = parser.add_argument_group("languages and models")
    add_source_option(
        group, "the language that is spoken (default: detected for each utterance)", dest="source"
    )
    add_target_option(group, "translate into this language", dest="target")
    group.add_argument(
        "--model", action=Once, metavar="SPEECH_MODEL", help=f"a Whisper model (default: {DEFAULT_MODEL})"
    )
    group.add_argument(
        "--translation-model",
        action=Once,
        metavar="M",
        help="the model that translates (default: chosen by the languages)",
    )
    group.add_argument("--beam", type=int, metavar="N", help="the speech model's beam width; 1 is greedy")
    group.add_argument("--threads", type=int, metavar="N", help="CPU threads (default: the usable cores)")
    group.add_argument(
        "--precision", choices=("int8", "float32"), help="of the weights; float32 makes no approximation"
    )
    add_lookup_options(
        parser.add_argument_group("terms"),
        "names to spell as given, and terms with their required translations",
    )


def run(arguments: argparse.Namespace) -> None:
    keywords = SpeechKeywords(
        track=arguments.track,
        beam=arguments.beam,
        glossary=arguments.glossary,
        glossary_columns=arguments.glossary_columns,
        glossary_encoding=arguments.glossary_encoding,
        memory=arguments.memory,
        steer=arguments.steer,
    )
    for path in files_among(keywords):
        check_readable(path)
    format = output_format(arguments.output, arguments.format or ("srt" if arguments.out else None))
    tasks = _tasks(arguments, format, files_among(keywords))
    read: list[Place] = [*(task.input or STANDARD_INPUT for task in tasks), *files_among(keywords)]
    failures = Failures()

    def attempt(task: _Task) -> AbstractContextManager[None]:
        """Where there are several, the others go on after its error."""
        return failures.of(task.input or Path("-")) if len(tasks) > 1 else nullcontext()

    sound = []
    for task in tasks:
        with attempt(task):
            _check(task, arguments, read)
            sound.append(task)
    if sound:
        transcriber = Transcriber(
            arguments.model,
            source=arguments.source,
            target=arguments.target,
            translation_model=arguments.translation_model,
            threads=arguments.threads,
            precision=arguments.precision,
        )
        settings = _identity(arguments, transcriber, keywords) if arguments.out else None
        for task in sound:
            input, output = task
            with attempt(task), ending_gently():
                record = OutputRecord(input, output) if arguments.out and input and output else None
                if record and not (arguments.overwrite or record.is_due(settings)):
                    notify(f"Kept {output}, whose recording has not changed.")
                    continue
                with counting_warnings() as warnings:
                    _transcribe(transcriber, task, format, keywords, arguments.overwrite)
                if record and output:
                    record.write(settings, output)
                    record.add_warnings(warnings.total())
    if failures.reasons:
        raise DragomanError(
            f"{len(failures.reasons)} of {counted(len(tasks), 'recording')} could not be transcribed."
        )


def _tasks(arguments: argparse.Namespace, format: str, also_read: Sequence[Path]) -> list[_Task]:
    inputs, folder = list(dict.fromkeys(arguments.inputs)), arguments.out
    refuse_both_outputs(arguments)
    if not folder:
        if len(inputs) > 1 and (arguments.output or format in SUBTITLE_WRITERS):
            raise DragomanError("Several recordings need a file each. Name a folder for them with --out.")
        return [_Task(input, arguments.output) for input in inputs]
    if None in inputs:
        raise DragomanError("Standard input has no name for its file in the folder. Name the file with -o.")
    outputs = outputs_in(folder, inputs, lambda input: f"{input.stem}.{format}", also_read)
    return list(itertools.starmap(_Task, outputs.items()))


def _check(task: _Task, arguments: argparse.Namespace, read: Sequence[Place]) -> None:
    """It raises for whatever can be refused before a model is loaded."""
    if task.input:
        check_readable(task.input)
    elif sys.stdin is None or sys.stdin.isatty():
        raise DragomanError("Standard input holds no recording. Pipe one in, or name a file.")
    if task.output is None:
        if is_same_file(task.input, None):
            raise DragomanError(f"Standard output is {task.input or 'the input'} itself. Name another file.")
    else:
        check_output(task.output, read, overwrite=arguments.overwrite)


def _identity(
    arguments: argparse.Namespace, transcriber: Transcriber, keywords: SpeechKeywords
) -> list[object]:
    """All that decides a transcript, beside its recording."""
    return [
        digests_of(transcriber),
        [transcriber.source, transcriber.target, arguments.precision],
        {name: value for name, value in keywords.items() if name not in ("glossary", "memory")},
        [file_digest(path) for path in files_among(keywords) if regular_file(path)],
    ]


def _transcribe(
    transcriber: Transcriber, task: _Task, format: str, keywords: SpeechKeywords, overwrite: bool
) -> None:
    name = task.input or "Standard input"
    with progress_bar(f"Seconds of {task.input.name if task.input else 'audio'}") as progress:
        own = keywords | SpeechKeywords(progress=progress)
        transcript = transcriber.write(
            task.input or sys.stdin.buffer, task.output, format=format, overwrite=overwrite, **own
        )
    if not transcript.segments:
        warn(f"{name} has no speech that could be heard.")
