"""The options that every translating command shares."""

import argparse
from pathlib import Path

from dragoman.decoding.engine import BACKENDS, PRECISIONS
from dragoman.errors import DragomanError
from dragoman.pipeline.glossary import Glossary
from dragoman.pipeline.options import Options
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
    """Keyword arguments for `Translator`."""
    return {name: getattr(arguments, name) for name in ("threads", "backend", "device", "precision", "exact")}


def open_translator(arguments: argparse.Namespace) -> Translator:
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


def search_options(arguments: argparse.Namespace, translator: Translator | None = None) -> dict:
    """Keyword arguments for `Translator.translate`. The translator's languages pick a glossary's columns."""
    return {
        "beam": arguments.beam,
        "batch_size": arguments.batch_size,
        "split": not arguments.no_split,
        "glossary": _read_glossary(arguments, translator),
        "length_penalty": arguments.length_penalty,
    }


def add_detail_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("details")
    group.add_argument(
        "--json", action="store_true", help="a JSON object per line, with confidence, alignments and warnings"
    )
    group.add_argument("--n-best", type=int, metavar="N", help="with --json: up to N wordings per sentence")


def pipeline_options(arguments: argparse.Namespace, translator: Translator) -> Options:
    """The search and detail options, for the jobs of `pipeline_of(translator)`."""
    if arguments.n_best is not None and not arguments.json:
        raise DragomanError("Alternatives are only given as JSON. Add --json to --n-best.")
    settings = search_options(arguments, translator)
    del settings["batch_size"]
    return Options(
        **settings, n_best=1 if arguments.n_best is None else arguments.n_best, align=arguments.json
    )


def _read_glossary(arguments: argparse.Namespace, translator: Translator | None) -> Glossary | None:
    if arguments.glossary is None:
        if arguments.glossary_columns:
            raise DragomanError("--glossary-columns needs a file. Add --glossary FILE.")
        return None
    return Glossary.read(
        arguments.glossary,
        source=translator.source if translator else arguments.source_language,
        target=translator.target if translator else arguments.target_language,
        columns=arguments.glossary_columns,
    )
