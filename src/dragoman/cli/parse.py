"""`dragoman parse`."""

import argparse
import dataclasses
import json
import re
from collections.abc import Iterable
from pathlib import Path

from dragoman.cli import options
from dragoman.cli.actions import add_encoding_option, path_or_stream
from dragoman.errors import DragomanError
from dragoman.files.atomic import is_same_file, writing
from dragoman.files.lines import read_lines
from dragoman.parsing.parser import Parser
from dragoman.parsing.trees import Tree, draw

_TOKEN = re.compile(r"(?i)\w+?(?=n['’]t\b)|n['’]t\b|(?<=\w)['’](?:s|re|ve|ll|d|m)\b|\w+(?:[.,]\d+)*|\S")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "text", nargs="*", metavar="TEXT", help="sentences (default: lines of standard input)"
    )
    parser.add_argument("--model", required=True, metavar="M", help="a model that was trained as a parser")
    parser.add_argument(
        "-i", "--input", type=path_or_stream, metavar="FILE", help="a file with one sentence a line"
    )
    parser.add_argument(
        "-o", "--output", type=path_or_stream, metavar="FILE", help="the file to write; .svg gives a drawing"
    )
    add_encoding_option(parser)
    parser.add_argument("--tokenise", action="store_true", help="split punctuation and 's from English words")
    parser.add_argument("--beam", type=int, metavar="N", help="beam width (default: the model's)")
    parser.add_argument("--gold", type=Path, metavar="FILE", help="parse a treebank's sentences; print F1")
    parser.add_argument("--json", action="store_true", help="with --gold, print the scores as JSON")
    options.add_engine_options(parser)


def run(arguments: argparse.Namespace) -> None:
    _check(arguments)
    engine = options.engine_options(arguments)
    del engine["exact"]  # A parser always is.
    parser = Parser(arguments.model, **engine)
    if arguments.gold:
        scores = parser.evaluate(arguments.gold, beam=arguments.beam, encoding=arguments.encoding)
        print(json.dumps(dataclasses.asdict(scores)) if arguments.json else scores)
        return
    lines = arguments.text or read_lines(arguments.input, arguments.encoding)
    if arguments.tokenise:
        lines = (" ".join(_TOKEN.findall(line)) for line in lines)
    _write(parser.stream(lines, beam=arguments.beam), arguments.output, arguments.input)


def _check(arguments: argparse.Namespace) -> None:
    if sum(map(bool, (arguments.text, arguments.input, arguments.gold))) > 1:
        raise DragomanError("Give only one of TEXT, -i and --gold.")
    if arguments.gold and (arguments.output or arguments.tokenise):
        raise DragomanError("--gold prints scores over the treebank's own words. Drop -o and --tokenise.")
    if arguments.json and not arguments.gold:
        raise DragomanError("--json is for scores. Add --gold FILE.")
    if arguments.input and arguments.output and is_same_file(arguments.input, arguments.output):
        raise DragomanError(f"{arguments.output} is the input. Name another output file.")


def _write(trees: Iterable[Tree | None], output: Path | None, input: Path | None) -> None:
    with writing(output, [input] if input else []) as write:
        if output and output.suffix.lower() == ".svg":
            write(draw([tree for tree in trees if tree]).encode())
        else:
            for tree in trees:
                write(f"{tree or ''}\n".encode())
