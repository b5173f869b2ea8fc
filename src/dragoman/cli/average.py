"""`dragoman average`."""

import argparse

from dragoman.errors import notify
from dragoman.training.averaging import average


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "models",
        nargs="+",
        metavar="M",
        help="a training run's folder, or several checkpoint files or models",
    )
    parser.add_argument("--out", required=True, metavar="DIR", help="the new model's folder")
    parser.add_argument(
        "--last", type=int, metavar="N", help="take a run's last N checkpoints (default: all)"
    )


def run(arguments: argparse.Namespace) -> None:
    average(arguments.models, out=arguments.out, last=arguments.last)
    notify(f"Wrote the average to {arguments.out}.")
