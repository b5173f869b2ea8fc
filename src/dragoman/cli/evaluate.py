"""`dragoman evaluate`."""

import argparse
import dataclasses
import json
import sys
from collections.abc import Iterable
from pathlib import Path

from dragoman.cli import options
from dragoman.corpus.readers import language_of, read_aligned
from dragoman.errors import DragomanError
from dragoman.evaluation.report import evaluate, require_language
from dragoman.files.atomic import check_writable, is_same_file, writing
from dragoman.translator import warn_and_unwrap


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", type=Path, metavar="SOURCE", help="the text to translate, a sentence a line"
    )
    parser.add_argument("reference", type=Path, metavar="REFERENCE", help="its translation, line for line")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--encoding", metavar="NAME", help="of the files, where it cannot be told")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="keep the translations")
    group = parser.add_argument_group("scoring")
    group.add_argument(
        "--translated", action="store_true", help="SOURCE is already a translation: only score it"
    )
    group.add_argument("--baseline", type=Path, metavar="FILE", help="test significance against this output")
    group.add_argument("--compound-split", action="store_true", help="add the paper's tokenised BLEU")
    group.add_argument("--lowercase", action="store_true", help="add Multi30k's lower-cased tokenised BLEU")
    options.add_model_options(parser)
    options.add_search_options(parser)


def run(arguments: argparse.Namespace) -> None:
    # Every file is read and checked before the translating, which can take minutes.
    _check_options(arguments)
    lines, references = _read(arguments.source, arguments)
    baseline = _read(arguments.baseline, arguments)[0] if arguments.baseline else None
    pipeline = (
        None if arguments.translated else options.chosen_pipeline(arguments, lambda: "\n".join(lines[:50]))
    )
    language = arguments.target_language or (pipeline and pipeline.target) or language_of(arguments.reference)
    require_language(language, arguments.compound_split or arguments.lowercase)
    if pipeline:
        results = pipeline.translate_texts(
            lines, options.search_options(arguments, pipeline), options.search_cache(arguments, pipeline)
        )
        lines = _gather(warn_and_unwrap(results), len(lines))
    if arguments.output:
        with writing(arguments.output) as write:
            write("".join(f"{line}\n" for line in lines).encode())
    result = evaluate(
        lines,
        references,
        language=language,
        baseline=baseline,
        compound_split=arguments.compound_split,
        lowercase=arguments.lowercase,
    )
    values = {name: value for name, value in dataclasses.asdict(result).items() if value is not None}
    print(json.dumps(values) if arguments.json else result)


def _check_options(arguments: argparse.Namespace) -> None:
    if arguments.translated and (arguments.model or arguments.output):
        raise DragomanError("With --translated nothing is translated. Leave out --model and --output.")
    if output := arguments.output:
        inputs = (arguments.source, arguments.reference, arguments.baseline)
        if any(path and is_same_file(path, output) for path in inputs):
            raise DragomanError(f"{output} is one of the inputs. Give another name to --output.")
        check_writable(output)


def _read(path: Path, arguments: argparse.Namespace) -> tuple[list[str], list[str]]:
    pairs = list(read_aligned(path, arguments.reference, arguments.encoding))
    if not any(pair.target.strip() for pair in pairs):
        raise DragomanError(f"{arguments.reference} is empty. Give at least one sentence to score against.")
    return [pair.source for pair in pairs], [pair.target for pair in pairs]


def _gather(translations: Iterable[str], total: int) -> list[str]:
    if not sys.stderr.isatty():
        return list(translations)
    from rich.console import Console
    from rich.progress import track

    return list(track(translations, "Translating", total, console=Console(stderr=True), transient=True))
