"""`dragoman treebank`."""

import argparse

from dragoman.cli.actions import add_encoding_option
from dragoman.errors import notify
from dragoman.parsing.treebank import write_treebank


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="Penn-style trees, one a line or indented")
    parser.add_argument("--out", required=True, metavar="STEM", help="writes STEM.words and STEM.trees")
    add_encoding_option(parser)


def run(arguments: argparse.Namespace) -> None:
    written = write_treebank(arguments.files, arguments.out, encoding=arguments.encoding)
    notify(f"Wrote {written.sentences:,} sentences to {written.words} and {written.trees}.")
