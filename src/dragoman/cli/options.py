"""The options that every translating command shares."""

import argparse
import dataclasses
from collections.abc import Callable
from pathlib import Path

from dragoman.decoding.engine import BACKENDS, PRECISIONS, EngineOptions
from dragoman.errors import DragomanError, warn
from dragoman.pipeline.lookup.cache import SentenceCache
from dragoman.pipeline.lookup.glossary import Glossary
from dragoman.pipeline.options import Options
from dragoman.pipeline.pipeline import Pipeline
from dragoman.pipeline.session import open_memory, open_pipeline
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


def engine_options(arguments: argparse.Namespace) -> dict:
    """Keyword arguments for `Translator` and `EngineOptions`."""
    return {name: getattr(arguments, name) for name in ("threads", "backend", "device", "precision", "exact")}


def chosen_pipeline(arguments: argparse.Namespace, sample: Callable[[], str] | None = None) -> Pipeline:
    languages = arguments.source_language, arguments.target_language
    return open_pipeline(arguments.model, *languages, EngineOptions(**engine_options(arguments)), sample)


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


def search_options(arguments: argparse.Namespace, pipeline: Pipeline) -> Options:
    """The pipeline's languages pick a glossary's columns."""
    if arguments.glossary_columns and arguments.glossary is None:
        raise DragomanError("--glossary-columns needs a file. Add --glossary FILE.")
    if arguments.seed is not None and not arguments.sample:
        raise DragomanError("--seed is for sampling. Add --sample.")
    glossary = None
    if arguments.glossary:
        glossary = Glossary.read(
            arguments.glossary,
            source=pipeline.source,
            target=pipeline.target,
            columns=arguments.glossary_columns,
            encoding=arguments.glossary_encoding,
        )
    return Options(
        beam=arguments.beam,
        length_penalty=arguments.length_penalty,
        split=not arguments.no_split,
        glossary=glossary,
        batch_size=arguments.batch_size,
        raw=arguments.raw,
        sample_seed=(arguments.seed or 0) if arguments.sample else None,
        near_matches=bool(getattr(arguments, "report", None)),
    )


def search_cache(arguments: argparse.Namespace, pipeline: Pipeline) -> SentenceCache:
    """With the memories that `--memory` names."""
    return SentenceCache(open_memory(arguments.memory, pipeline))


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
