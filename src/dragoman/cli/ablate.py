"""`dragoman ablate`."""

import argparse

from dragoman.cli import train
from dragoman.studies.ablation import ablate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("grid", metavar="GRID.toml", help="the baseline and its variations")
    parser.add_argument("--out", required=True, metavar="DIR", help="the folder for runs and results")
    train.add_pair_options(parser, required=False)
    train.add_set_option(parser, "change a setting of the baseline; may be repeated")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--only", nargs="+", metavar="NAME", help="train only these rows or groups now")
    which.add_argument("--report", action="store_true", help="check the grid and report on it; train nothing")
    parser.add_argument(
        "--seeds", nargs="+", type=int, metavar="N", help="train only these of the grid's seeds now"
    )
    train.add_machine_options(parser)


def run(arguments: argparse.Namespace) -> None:
    only = [] if arguments.report else arguments.only
    print(ablate(**train.keyword_arguments(arguments, "report", "only"), only=only))
