"""The options that every translating command shares."""

import argparse
from pathlib import Path
from typing import Any

from dragoman.decoding.engine import BACKENDS, PRECISIONS, EngineOptions
from dragoman.errors import DragomanError, warn
from dragoman.pipeline.session import OpeningKeywords, Settings
from dragoman.translator import Translator


class LastWins(argparse.Action):
    """As argparse's own way with a repeated flag, but not in silence."""

    def __call__(self, parser: object, namespace: object, value: object, flag: str | None = None) -> None:
        if getattr(namespace, self.dest) not in (None, value):
            warn(
                f"{flag} is given more than once, so only '{value}' counts. "
                "`dragoman sync` takes several files and languages."
            )
        setattr(namespace, self.dest, value)


def add_model_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("model")
    group.add_argument(
        "--model",
        action=LastWins,
        metavar="M",
        help="a hub name or a folder (default: chosen by the languages)",
    )
    group.add_argument(
        "--from",
        action=LastWins,
        dest="source_language",
        metavar="L",
        help="source language, such as en; auto detects it",
    )
    group.add_argument(
        "--to", action=LastWins, dest="target_language", metavar="L", help="target language, such as de"
    )
    add_engine_options(parser)


def add_engine_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("engine")
    group.add_argument("--threads", type=int, metavar="N", help="default: the cores this process may use")
    group.add_argument("--backend", choices=BACKENDS, help="default: native on a CPU, torch elsewhere")
    group.add_argument("--device", metavar="D", help="cpu, cuda, cuda:1, mps…")
    group.add_argument("--precision", choices=PRECISIONS, help="float32 turns off every approximation")
    group.add_argument("--exact", action="store_true", help="turn off every approximation but int8")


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
        help="higher favours longer output (default: the model's)",
    )
    group.add_argument("--batch-size", type=int, metavar="SENTENCES", help="sentences in flight at once")
    group.add_argument(
        "--no-split", dest="split", action="store_false", help="give the model each line whole"
    )
    group.add_argument(
        "--raw", action="store_true", help="no text handling: nothing is split, protected or checked"
    )
    group.add_argument(
        "--sample", action="store_true", help="draw each translation at random, by the model's odds"
    )
    group.add_argument("--seed", type=int, metavar="N", help="for --sample (default: 0)")
    group = parser.add_argument_group("terms and approved translations")
    group.add_argument(
        "--memory",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="TMX or a table; may be repeated",
    )
    group.add_argument(
        "--glossary",
        action=LastWins,
        type=Path,
        metavar="FILE",
        help="terms and translations: CSV, TSV or TBX",
    )
    group.add_argument("--glossary-encoding", metavar="NAME", help="the glossary's, if it cannot be told")
    group.add_argument(
        "--glossary-columns",
        nargs=2,
        metavar=("SOURCE", "TARGET"),
        help="the glossary's two columns, by header or by number from 1",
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
