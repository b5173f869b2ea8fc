"""`dragoman train`."""

import argparse
import json
from contextlib import suppress

from dragoman.cli.actions import add_encoding_option, add_source_option, add_target_option, add_threads_option
from dragoman.errors import DragomanError
from dragoman.training.presets import PRESETS
from dragoman.training.run import train


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", nargs="?", metavar="SOURCE", help="source lines, or one TSV, CSV, JSON Lines or TMX file"
    )
    parser.add_argument("target", nargs="?", metavar="TARGET", help="their translations, line for line")
    parser.add_argument("--out", required=True, metavar="DIR", help="the model's folder; a run there resumes")
    parser.add_argument(
        "--valid", nargs="+", metavar="FILE", help="validation pairs (default: some held out)"
    )
    add_source_option(parser, "the source language, such as en")
    add_target_option(parser, "the target language, such as de")
    add_encoding_option(parser)
    parser.add_argument(
        "--columns",
        nargs=2,
        default=(),
        metavar=("SOURCE", "TARGET"),
        help="a table's two columns, by header or by number from 1",
    )
    group = parser.add_argument_group("recipe")
    group.add_argument(
        "--preset", metavar="NAME", help=f"{', '.join(PRESETS)} (default: by corpus and device)"
    )
    group.add_argument("--config", metavar="FILE.toml", help="a recipe: settings and corpora")
    add_set_option(group, "change a setting, as in dropout=0.3; may be repeated")
    group.add_argument("--init", metavar="M", help="fine-tune this model, given by name or folder")
    group.add_argument("--seed", type=int, metavar="N", help="the random seed (default: 1)")
    length = group.add_mutually_exclusive_group()
    length.add_argument("--steps", type=int, metavar="N", help="train for this many optimiser steps")
    length.add_argument("--epochs", type=int, metavar="N", help="train for this many passes over the corpus")
    length.add_argument("--minutes", type=float, metavar="N", help="train for this long")
    group = parser.add_argument_group("machine")
    group.add_argument(
        "--save-every", type=int, metavar="STEPS", help="steps between saves (default: five minutes)"
    )
    add_machine_options(group)


def run(arguments: argparse.Namespace) -> None:
    train(**keyword_arguments(arguments))


def add_pair_options(parser: argparse.ArgumentParser, required: bool) -> None:
    for name, text in (("--train", "training pairs"), ("--valid", "validation pairs")):
        parser.add_argument(name, required=required, nargs=2, metavar=("SOURCE", "TARGET"), help=text)


def add_set_option(group: argparse._ActionsContainer, help: str) -> None:
    group.add_argument("--set", action="append", type=_setting, metavar="KEY=VALUE", help=help)


def add_machine_options(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--device", metavar="D", help="cpu, cuda, cuda:1, mps (default: cuda if there is a card)"
    )
    add_threads_option(group)


def keyword_arguments(arguments: argparse.Namespace, *left_out: str) -> dict:
    """The options that were given, for a function whose parameters have their names."""
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    if "set" in given:
        given["settings"] = dict(given.pop("set"))
    return {name: value for name, value in given.items() if name not in left_out}


def _setting(text: str) -> tuple[str, object]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise DragomanError(f"--set takes KEY=VALUE, such as dropout=0.3, not '{text}'.")
    for parse in (int, float, json.loads):
        with suppress(ValueError):
            return key, parse(value)
    return key, {"true": True, "false": False, "none": None}.get(value.lower(), value)
