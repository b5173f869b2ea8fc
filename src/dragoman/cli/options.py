"""The options that every translating command shares."""

import argparse
import dataclasses
from pathlib import Path

from dragoman.decoding.engine import BACKENDS, PRECISIONS, EngineOptions
from dragoman.errors import DragomanError
from dragoman.pipeline.glossary import Glossary
from dragoman.pipeline.options import Options
from dragoman.pipeline.pipeline import Pipeline, open_pipeline
from dragoman.translator import Translator


def add_model_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("model")
    group.add_argument(
        "--model", metavar="M", help="a hub name or a folder (default: chosen by the languages)"
    )
    group.add_argument("--from", dest="source_language", metavar="L", help="source language, such as en")
    group.add_argument("--to", dest="target_language", metavar="L", help="target language, such as de")
    add_engine_options(parser)


def add_engine_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("engine")
    group.add_argument("--threads", type=int, metavar="N", help="default: the cores this process may use")
    group.add_argument("--backend", choices=BACKENDS, help="default: native on a CPU, torch elsewhere")
    group.add_argument("--device", metavar="D", help="cpu, cuda, cuda:1, mps…")
    group.add_argument("--precision", choices=PRECISIONS, help="float32 turns off every approximation")
    group.add_argument("--exact", action="store_true", help="turn off every approximation but int8")


def engine_options(arguments: argparse.Namespace) -> dict:
    """Keyword arguments for `Translator` and `EngineOptions`."""
    return {name: getattr(arguments, name) for name in ("threads", "backend", "device", "precision", "exact")}


def chosen_pipeline(arguments: argparse.Namespace) -> Pipeline:
    languages = arguments.source_language, arguments.target_language
    return open_pipeline(arguments.model, *languages, EngineOptions(**engine_options(arguments)))


def open_translator(arguments: argparse.Namespace) -> Translator:
    """For the commands that call a public function."""
    return Translator(
        arguments.model,
        source=arguments.source_language,
        target=arguments.target_language,
        **engine_options(arguments),
    )


def add_search_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("search")
    group.add_argument("--beam", type=int, metavar="N", help="beam width; 1 is greedy (default: the model's)")
    group.add_argument(
        "--length-penalty",
        type=float,
        metavar="A",
        help="higher favours longer output (default: the model's)",
    )
    group.add_argument("--batch-size", type=int, metavar="SENTENCES", help="sentences in work at once")
    group.add_argument("--no-split", action="store_true", help="give the model each line whole")
    group.add_argument("--glossary", type=Path, metavar="FILE", help="CSV or TSV of terms and translations")
    group.add_argument(
        "--glossary-columns",
        nargs=2,
        metavar=("SOURCE", "TARGET"),
        help="the glossary's two columns, by header or by number from 1",
    )


def search_options(arguments: argparse.Namespace, pipeline: Pipeline) -> Options:
    """The pipeline's languages pick a glossary's columns."""
    if arguments.glossary_columns and arguments.glossary is None:
        raise DragomanError("--glossary-columns needs a file. Add --glossary FILE.")
    glossary = None
    if arguments.glossary:
        glossary = Glossary.read(
            arguments.glossary,
            source=pipeline.source,
            target=pipeline.target,
            columns=arguments.glossary_columns,
        )
    return Options(
        beam=arguments.beam,
        length_penalty=arguments.length_penalty,
        split=not arguments.no_split,
        glossary=glossary,
        batch_size=arguments.batch_size,
    )


def add_detail_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("details")
    group.add_argument(
        "--json", action="store_true", help="a JSON object per line, with confidence, alignments and warnings"
    )
    group.add_argument("--n-best", type=int, metavar="N", help="with --json: up to N wordings per sentence")


def with_details(arguments: argparse.Namespace, options: Options) -> Options:
    if arguments.n_best is not None and not arguments.json:
        raise DragomanError("Alternatives are only given as JSON. Add --json to --n-best.")
    n_best = 1 if arguments.n_best is None else arguments.n_best
    return dataclasses.replace(options, n_best=n_best, align=arguments.json)
