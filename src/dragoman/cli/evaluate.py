"""`dragoman evaluate`."""

import argparse
import dataclasses
import json
from contextlib import closing
from pathlib import Path

from dragoman.cli import options
from dragoman.cli.actions import Once, add_encoding_option
from dragoman.corpus.readers import CorpusSpec, read_pairs
from dragoman.errors import DragomanError
from dragoman.evaluation.report import evaluate, require_language
from dragoman.files.atomic import check_writable, is_same_file, writing
from dragoman.files.lines import decode_lines, read_unpacked
from dragoman.files.tables import Languages
from dragoman.model_store.vocabulary import tidy
from dragoman.pipeline.call import warn_of_text
from dragoman.pipeline.open_routes import OpenRoutes
from dragoman.pipeline.session import Session, is_detected
from dragoman.progress import progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        type=Path,
        metavar="SOURCE",
        help="a sentence a line, or one TSV, CSV, JSON Lines or TMX file",
    )
    references = parser.add_argument(
        "references",
        type=Path,
        nargs="+",
        default=[],
        metavar="REFERENCE",
        help="its translation, line for line, in a file for each translator; none for a table",
    )
    references.required = False  # With nargs="*", none could follow an option.
    parser.add_argument(
        "--columns",
        action=Once,
        nargs=2,
        default=(),
        metavar=("SOURCE", "TARGET"),
        help="a table's two columns, by header or by number from 1",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_encoding_option(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="also write the translations here")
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
    lines, references, named = _read(arguments)
    further = [_read_lines(path, arguments.encoding, len(lines)) for path in arguments.references[1:]]
    baseline = arguments.baseline and _read_lines(arguments.baseline, arguments.encoding, len(lines))
    session, decoding = None, None
    if not arguments.translated:
        if not arguments.references:  # A table's languages choose the model's direction.
            arguments.source_language = arguments.source_language or named[0]
            arguments.target_language = arguments.target_language or named[1]
        session = OpenRoutes(options.settings(arguments)).session(sample=lambda: "\n".join(lines[:50]))
    language = arguments.target_language or (session and session.target) or named[1]
    require_language(language, arguments.compound_split or arguments.lowercase)
    if session:
        decoding = _decoding(session)
        lines = _translated(lines, session)
    if arguments.output:
        with writing(arguments.output, [arguments.source]) as write:
            write("".join(f"{line}\n" for line in lines).encode())
    result = evaluate(
        lines,
        [references, *further],
        language=language,
        baseline=baseline,
        compound_split=arguments.compound_split,
        lowercase=arguments.lowercase,
    )
    result = dataclasses.replace(result, decoding=decoding)
    values = {name: value for name, value in dataclasses.asdict(result).items() if value is not None}
    print(json.dumps(values) if arguments.json else result)


def _check_options(arguments: argparse.Namespace) -> None:
    if arguments.translated and (arguments.model or arguments.output):
        raise DragomanError("With --translated nothing is translated. Leave out --model and --output.")
    if output := arguments.output:
        inputs = (arguments.source, *arguments.references, arguments.baseline)
        if any(path and is_same_file(path, output) for path in inputs):
            raise DragomanError(f"{output} is one of the inputs. Give another name to --output.")
        check_writable(output)


def _read(arguments: argparse.Namespace) -> tuple[list[str], list[str], Languages]:
    reference = str(arguments.references[0]) if arguments.references else None
    spec = CorpusSpec(
        str(arguments.source), reference, encoding=arguments.encoding, columns=tuple(arguments.columns)
    )
    source_language = None if is_detected(arguments.source_language) else arguments.source_language
    found = read_pairs(spec, (source_language, arguments.target_language))
    pairs = list(found.pairs)
    if not any(pair.target.strip() for pair in pairs):
        raise DragomanError(f"{spec.paths[-1]} is empty. Give at least one sentence to score against.")
    for pair in pairs:
        if pair.ragged:
            raise DragomanError(f"{spec.name}, line {pair.line} has a column too many. Fix the line.")
    if reference is None:  # A cell can hold several lines, and the output has one for each pair.
        pairs = [pair._replace(source=tidy(pair.source), target=tidy(pair.target)) for pair in pairs]
    return [pair.source for pair in pairs], [pair.target for pair in pairs], found.languages


def _read_lines(path: Path, encoding: str | None, count: int) -> list[str]:
    lines = list(decode_lines(read_unpacked(path), str(path), encoding))
    if len(lines) < count or any(map(str.strip, lines[count:])):
        raise DragomanError(f"{path} has {len(lines)} lines, but the test set has {count}. Give one each.")
    return lines[:count]


def _decoding(session: Session) -> str:
    """All that can change the translations, in the form of sacreBLEU's signatures."""
    options, hops = session.options, []
    for hop in session.route.hops:
        folder, engine = hop.engine.folder, hop.engine.options
        search = folder.config.search.overridden(options.beam, options.length_penalty)
        is_sampled = options.sample_seed is not None
        settings = {
            "model": folder.config.imported_from or folder.path.name,
            **({"sample": options.sample_seed} if is_sampled else {"beam": search.beam}),
            "lenpen": search.length_penalty,
            "backend": "native" if engine.native else "torch",
            "precision": engine.precision or "default",
            "exact": "no" if engine.approximate else "yes",
            "text": "raw" if options.raw else "split" if options.split else "whole",
            "glossary": "yes" if session.glossary else "no",
            "memory": "no" if session.memory is None else "steers" if options.steer else "yes",
        }
        hops.append("|".join(f"{name}:{value}" for name, value in settings.items()))
    return " then ".join(hops)


def _translated(lines: list[str], session: Session) -> list[str]:
    translations = []
    with progress_bar("Translating") as show, closing(session.texts(lines)) as results:
        for index, result in enumerate(results):
            warn_of_text(index, result)
            translations.append(result.translation)
            if show:
                show(index + 1, len(lines))
    return translations
