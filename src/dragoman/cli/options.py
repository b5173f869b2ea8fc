"""The options that every translating command shares."""

import argparse
from pathlib import Path
from typing import Any

from dragoman.cli.actions import (
    Once,
    add_encoding_option,
    add_format_option,
    add_lookup_options,
    add_source_option,
    add_target_option,
    add_threads_option,
)
from dragoman.decoding.engine import BACKENDS, PRECISIONS, EngineOptions
from dragoman.documents.formats import FORMAT_NAMES
from dragoman.errors import DragomanError
from dragoman.pipeline.session import OpeningKeywords, Settings
from dragoman.translator import Translator


def add_model_options(parser: argparse.ArgumentParser) -> None:
    add_model_choice(parser)
    add_engine_options(parser)


def add_model_choice(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("model")
    group.add_argument(
        "--model",
        action=Once,
        metavar="M",
        help="a model's name or folder (default: chosen by the languages)",
    )
    add_source_option(
        group, "the source language, such as en; auto detects it, and pt,es detects among those"
    )
    add_target_option(
        group, "the target language, such as de", const="For several languages, use `dragoman sync`."
    )


def add_engine_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("engine")
    add_threads_option(group)
    group.add_argument("--backend", choices=BACKENDS, help="what runs the model (default: native on a CPU)")
    group.add_argument("--device", metavar="D", help="where to compute: cpu, cuda, cuda:N or mps")
    group.add_argument(
        "--precision", choices=PRECISIONS, help="of the weights; float32 makes no approximation"
    )
    group.add_argument("--exact", action="store_true", help="turn off the shortlist and beam pruning")


def engine_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in vars(EngineOptions())}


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
        help="a higher value favours longer output (default: the model's)",
    )
    group.add_argument(
        "--batch-size", type=int, metavar="SENTENCES", help="how many sentences are translated at once"
    )
    group.add_argument(
        "--no-split", dest="split", action="store_false", help="do not split lines into sentences"
    )
    group.add_argument(
        "--raw",
        action="store_true",
        help="give the model each line of plain text as it is, and check nothing",
    )
    group.add_argument(
        "--sample", action="store_true", help="draw each token at random from the ten likeliest"
    )
    group.add_argument("--seed", type=int, metavar="N", help="the random seed for --sample (default: 0)")
    add_lookup_options(
        parser.add_argument_group("glossary and memory"),
        "terms and their required translations, as CSV, TSV or TBX",
    )


def keywords(arguments: argparse.Namespace) -> dict[str, Any]:
    """The engine's and the search's options, as the public functions name them."""
    if arguments.seed is not None and not arguments.sample:
        raise DragomanError("--seed is for sampling. Add --sample.")
    return {
        **{
            name: getattr(arguments, name)
            for name in OpeningKeywords.__annotations__
            if name != "sample_seed"
        },
        "sample_seed": (arguments.seed or 0) if arguments.sample else None,
    }


def settings(arguments: argparse.Namespace) -> Settings:
    """`sync` has several targets, and fills them in itself."""
    target = getattr(arguments, "target_language", None)
    return Settings(arguments.model, arguments.source_language, target).updated(keywords(arguments))


def add_document_options(group: argparse._ActionsContainer) -> None:
    add_format_option(group, FORMAT_NAMES, "by suffix")
    add_encoding_option(group)
    group.add_argument(
        "--columns",
        action="extend",
        nargs="+",
        default=[],
        metavar="NAME",
        help="the CSV, TSV or Excel columns to translate",
    )
    add_font_option(group)
    group.add_argument("--report", type=Path, metavar="FILE", help="write a review report, as .html or .json")


def add_font_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--font", type=Path, metavar="FILE", help="the font for a translated PDF (default: the system's)"
    )
