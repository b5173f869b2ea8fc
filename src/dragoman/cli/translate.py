"""`dragoman translate`."""

import argparse
from pathlib import Path

from dragoman.cli import options
from dragoman.text.lines import read_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", nargs="*", metavar="TEXT", help="default: standard input, line by line")
    parser.add_argument("-i", "--input", type=Path, metavar="FILE")
    options.add_model_options(parser)
    options.add_search_options(parser)


def run(arguments: argparse.Namespace) -> None:
    translator = options.open_translator(arguments)
    lines = arguments.text or read_lines(arguments.input)
    for line in translator.stream(lines, **options.search_options(arguments)):
        print(line, flush=True)
