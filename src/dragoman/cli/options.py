"""The options that every translating command shares."""

import argparse

from dragoman.decoding.runtime import BACKENDS, PRECISIONS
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
    group.add_argument("--batch-size", type=int, metavar="SENTENCES", help="sentences in work at once")


def search_options(arguments: argparse.Namespace) -> dict:
    """Keyword arguments for `Translator.translate` and `Translator.stream`."""
    return {"beam": arguments.beam, "batch_size": arguments.batch_size}
