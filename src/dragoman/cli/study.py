"""`dragoman study`: layer costs, positions and heads."""

import argparse
from pathlib import Path

from dragoman.cli import options, train
from dragoman.errors import DragomanError
from dragoman.files.lines import read_lines
from dragoman.studies import costs, heads, positions
from dragoman.studies.experiment import markdown_table

HAS_SUBCOMMANDS = True
_LINKS_SHOWN = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    experiments = parser.add_subparsers(title="experiments", metavar="EXPERIMENT", required=True)
    for name, (summary, add, perform) in _EXPERIMENTS.items():
        experiment = experiments.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        experiment.set_defaults(perform=perform)
        add(experiment)


def run(arguments: argparse.Namespace) -> None:
    print(arguments.perform(arguments))


def _add_costs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", help="the folder for costs.md and costs.png")
    parser.add_argument(
        "--lengths", nargs="+", type=int, metavar="N", help="in tokens (default: 16 to 16000)"
    )
    parser.add_argument("--d-model", type=int, metavar="N", help="the layers' width (default: 512)")
    parser.add_argument("--window", type=int, metavar="N", help="restricted attention's reach (default: 32)")
    parser.add_argument("--kernel", type=int, metavar="N", help="the convolutions' width (default: 3)")
    parser.add_argument("--threads", type=int, metavar="N", help="CPU threads (default: the usable cores)")


def _costs(arguments: argparse.Namespace) -> object:
    return costs.study_costs(**train.keyword_arguments(arguments, "perform"))


def _add_positions(parser: argparse.ArgumentParser) -> None:
    train.add_pair_options(parser, required=True)
    parser.add_argument("--out", required=True, metavar="DIR", help="the folder for runs and results")
    parser.add_argument("--longest", type=int, metavar="PIECES", help="longest training pair (default: 16)")
    parser.add_argument("--preset", metavar="NAME", help="a preset of train (default: a small model)")
    train.add_set_option(parser, "change a setting, as in steps=2000; may be repeated")
    train.add_machine_options(parser)


def _positions(arguments: argparse.Namespace) -> object:
    return positions.study_positions(**train.keyword_arguments(arguments, "perform"))


def _add_heads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "text", nargs="*", metavar="TEXT", help="sentences (default: lines of standard input)"
    )
    parser.add_argument("-i", "--input", type=Path, metavar="FILE", help="a file with one sentence a line")
    result = parser.add_mutually_exclusive_group()
    result.add_argument("--out", metavar="DIR", help="the folder for heads.md and heads.png")
    result.add_argument(
        "--link", nargs=2, metavar=("WORD", "OTHER"), help="rank heads by WORD's attention to OTHER"
    )
    options.add_model_options(parser)


def _heads(arguments: argparse.Namespace) -> object:
    if arguments.text and arguments.input:
        raise DragomanError("Give either TEXT or -i, not both.")
    if arguments.link and len(arguments.text) != 1:
        raise DragomanError("--link is for one sentence. Give it as TEXT, in quotation marks.")
    translator = options.open_translator(arguments)
    if not arguments.link:
        return heads.study_heads(translator, arguments.text or read_lines(arguments.input), out=arguments.out)
    word, other = arguments.link
    links = heads.find_links(translator, arguments.text[0], word, other)[:_LINKS_SHOWN]
    rows = ([f"{link.layer}.{link.head}", f"{link.share:.0%}", link.favourite] for link in links)
    return markdown_table(["layer.head", f"{word} → {other}", "its favourite word"], rows)


_EXPERIMENTS = {
    "costs": ("Measure each kind of layer's time and memory against length.", _add_costs, _costs),
    "positions": ("Train on short sentences, and test on longer ones.", _add_positions, _positions),
    "heads": ("Measure where each attention head looks.", _add_heads, _heads),
}
