"""`dragoman ablate`."""

import argparse

from dragoman.cli.train import parse_setting
from dragoman.studies.ablation.running import ablate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("grid", metavar="GRID.toml", help="the baseline and its variations")
    parser.add_argument("--out", required=True, metavar="DIR", help="for the runs, table.md and plot.png")
    for name, text in (("--train", "training"), ("--valid", "validation")):
        parser.add_argument(name, nargs=2, metavar=("SOURCE", "TARGET"), help=f"{text} pairs")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change the baseline")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--only", nargs="+", metavar="NAME", help="train only these rows or groups now")
    which.add_argument("--report", action="store_true", help="check the grid and report on it; train nothing")
    parser.add_argument(
        "--device", metavar="D", help="cpu, cuda, cuda:1, mps (default: a GPU if there is one)"
    )
    parser.add_argument("--threads", type=int, metavar="N", help="default: the cores this process may use")


def run(arguments: argparse.Namespace) -> None:
    options = {name: getattr(arguments, name) for name in ("out", "train", "valid", "device", "threads")}
    only = [] if arguments.report else arguments.only
    print(ablate(arguments.grid, settings=dict(map(parse_setting, arguments.set)), only=only, **options))
