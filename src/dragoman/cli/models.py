"""`dragoman models`."""

import argparse
import dataclasses
import json
from collections.abc import Sequence

from dragoman.decoding.model_info import get_models
from dragoman.errors import DragomanError, notify
from dragoman.model_store.inventory import ListedModel, list_models, remove_model

_PAIRS_SHOWN = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        choices=["list", "get", "remove"],
        default="list",
        help="what to do (default: list)",
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="a model; `get` also takes a pair, FROM-TO")
    parser.add_argument("--available", action="store_true", help="list the pairs that can be fetched")
    parser.add_argument("--json", action="store_true", help="print a JSON list")


def run(arguments: argparse.Namespace) -> None:
    if arguments.action == "list" and arguments.names:
        raise DragomanError(f"The list takes no name. For one model, run: dragoman info {arguments.names[0]}")
    if arguments.action != "list" and (arguments.available or not arguments.names):
        raise DragomanError(f"Give only names, as in: dragoman models {arguments.action} firefox:en-pt")
    if arguments.action == "remove":
        for name in arguments.names:
            remove_model(name)
            notify(f"Removed {name}.")
        return
    if arguments.action == "get":
        models = [model for name in arguments.names for model in get_models(name)]
    else:
        models = list_models(available=arguments.available)
    if arguments.json:
        print(json.dumps([dataclasses.asdict(model) for model in models], default=str))
    elif models:
        _print_table(models)
    else:
        notify("No model is on disk. `dragoman models --available` lists what can be had.")


def _print_table(models: Sequence[ListedModel]) -> None:
    rows = [("name", "size", "licence", "pairs"), *map(_row, models)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, size, licence, pairs in rows:
        print(name.ljust(widths[0]), size.rjust(widths[1]), licence.ljust(widths[2]), pairs, sep="  ")


def _row(model: ListedModel) -> tuple[str, str, str, str]:
    more = len(model.pairs) - _PAIRS_SHOWN
    pairs = " ".join(model.pairs[:_PAIRS_SHOWN]) + (f" and {more} more" if more > 0 else "")
    return model.name, f"{model.bytes / 1e6:.0f} MB" if model.bytes else "", model.licence or "", pairs
