"""`dragoman export`."""

import argparse
from pathlib import Path

from dragoman.errors import notify
from dragoman.model_store.exporting import export


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="M", help="a model's name or folder")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")


def run(arguments: argparse.Namespace) -> None:
    notify(f"Wrote a Transformers folder to {export(arguments.model, arguments.out)}")
