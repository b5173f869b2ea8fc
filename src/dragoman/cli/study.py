"""`dragoman study`: the paper's claims, one experiment each."""

import argparse
from contextlib import ExitStack
from pathlib import Path

from dragoman.cli import options, train
from dragoman.cli.actions import add_threads_option
from dragoman.errors import DragomanError
from dragoman.files.lines import read_lines
from dragoman.studies import (
    copying,
    costs,
    distance,
    efficiency,
    head_edits,
    heads,
    positions,
    pronouns,
    syntax,
)
from dragoman.studies.experiment import require_training_extra
from dragoman.studies.reports import markdown_table
from dragoman.translator import Translator, session_of

_LINKS_SHOWN = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    experiments = parser.add_subparsers(title="experiments", metavar="EXPERIMENT", required=True)
    for name, (summary, add, perform) in _EXPERIMENTS.items():
        experiment = experiments.add_parser(name, help=summary, description=summary)
        experiment.set_defaults(perform=perform)
        add(experiment)


def run(arguments: argparse.Namespace) -> None:
    print(arguments.perform(arguments))


def _add_costs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", help="the folder for the results")
    parser.add_argument(
        "--lengths", nargs="+", type=int, metavar="N", help="in tokens (default: 16 to 16000)"
    )
    parser.add_argument("--d-model", type=int, metavar="N", help="the layers' width (default: 512)")
    parser.add_argument("--window", type=int, metavar="N", help="restricted attention's reach (default: 32)")
    parser.add_argument("--kernel", type=int, metavar="N", help="the convolutions' width (default: 3)")
    add_threads_option(parser)


def _costs(arguments: argparse.Namespace) -> object:
    return costs.study_costs(**train.keyword_arguments(arguments, "perform"))


def _add_seeds(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seeds", nargs="+", type=int, metavar="N", help="run with each (default: 1 2 3)")


def _add_distance(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", help="the folder for the results")
    parser.add_argument(
        "--distances", nargs="+", type=int, metavar="N", help="in tokens (default: 8 16 32 64)"
    )
    parser.add_argument("--steps", type=int, metavar="N", help="when to give up on a run (default: 2000)")
    _add_seeds(parser)


def _distance(arguments: argparse.Namespace) -> object:
    return distance.study_distance(**train.keyword_arguments(arguments, "perform"))


def _add_copying(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", help="the folder for the results")
    parser.add_argument("--steps", type=int, metavar="N", help="each run's length (default: 1500)")
    _add_seeds(parser)


def _copying(arguments: argparse.Namespace) -> object:
    return copying.study_copying(**train.keyword_arguments(arguments, "perform"))


def _add_training(parser: argparse.ArgumentParser) -> None:
    train.add_pair_options(parser, required=True)
    parser.add_argument("--out", required=True, metavar="DIR", help="the folder for runs and results")
    parser.add_argument("--preset", metavar="NAME", help="a preset of train (default: a small model)")
    train.add_set_option(parser, "change a setting, as in steps=2000; may be repeated")
    _add_seeds(parser)
    train.add_machine_options(parser)


def _efficiency(arguments: argparse.Namespace) -> object:
    return efficiency.study_efficiency(**train.keyword_arguments(arguments, "perform"))


def _add_positions(parser: argparse.ArgumentParser) -> None:
    _add_training(parser)
    parser.add_argument("--longest", type=int, metavar="PIECES", help="longest training pair (default: 16)")


def _positions(arguments: argparse.Namespace) -> object:
    return positions.study_positions(**train.keyword_arguments(arguments, "perform"))


def _add_heads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "text", nargs="*", metavar="TEXT", help="sentences (default: lines of standard input)"
    )
    parser.add_argument("-i", "--input", type=Path, metavar="FILE", help="a file with one sentence a line")
    result = parser.add_mutually_exclusive_group()
    result.add_argument("--out", metavar="DIR", help="the folder for the results")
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


def _add_syntax(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "treebank", nargs="+", metavar="FILE", help="English trees in the Penn Treebank's style"
    )
    parser.add_argument("--out", metavar="DIR", help="the folder for the results")
    options.add_model_options(parser)


def _syntax(arguments: argparse.Namespace) -> object:
    return syntax.study_syntax(options.open_translator(arguments), arguments.treebank, out=arguments.out)


def _add_edit(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", metavar="TEXT", help="a sentence")
    parser.add_argument(
        "--silence", nargs="+", action="extend", default=[], metavar="HEAD",
        help="heads that give zeros, as in 5.2, decoder:5.2 or cross:5.2",
    )  # fmt: skip
    parser.add_argument(
        "--redirect", nargs="+", action="extend", default=[], metavar="HEAD",
        help="encoder heads that attend as --link says",
    )  # fmt: skip
    parser.add_argument("--link", nargs=2, metavar=("WORD", "OTHER"), help="WORD attends only to OTHER")
    options.add_model_options(parser)


def _edit(arguments: argparse.Namespace) -> object:
    if bool(arguments.redirect) != bool(arguments.link) or not (arguments.silence or arguments.redirect):
        raise DragomanError("Give --silence HEAD…, or --redirect HEAD… with --link WORD OTHER.")
    require_training_extra("Editing heads")
    from dragoman.decoding.torch.backend import load_onto

    stock = options.open_translator(arguments)
    session = session_of(stock, sample=lambda: arguments.text).one_model("Editing heads")
    model = load_onto(session.engine.folder.path, arguments.device, arguments.precision)

    def translation() -> str:
        own = Translator(
            model, source=session.source, target=session.target, **options.engine_options(arguments)
        )
        return own.translate(arguments.text, raw=True)

    with ExitStack() as edits:
        edits.enter_context(head_edits.silence_heads(model, arguments.silence))
        if arguments.link:
            heads.find_links(stock, arguments.text, *arguments.link)  # It refuses a word that is not there.
            edits.enter_context(head_edits.redirect_heads(model, arguments.redirect, *arguments.link))
        edited = translation()
    return markdown_table(["heads", "translation"], [["as trained", translation()], ["edited", edited]])


def _add_pronouns(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", required=True, metavar="M", help="a model from English to German")
    parser.add_argument("--out", metavar="DIR", help="the folder for the results")
    add_threads_option(parser)


def _pronouns(arguments: argparse.Namespace) -> object:
    return pronouns.study_pronouns(**train.keyword_arguments(arguments, "perform"))


_EXPERIMENTS = {
    "efficiency": (
        "Compare a Transformer's BLEU and training cost with an LSTM's.",
        _add_training,
        _efficiency,
    ),
    "costs": ("Measure each kind of layer's time and memory against length.", _add_costs, _costs),
    "distance": (
        "Count the steps in which each kind of layer learns a dependency.",
        _add_distance,
        _distance,
    ),
    "copying": (
        "Train on copying and reversing short sequences, and test on longer ones.",
        _add_copying,
        _copying,
    ),
    "positions": ("Train on short sentences, and test on longer ones.", _add_positions, _positions),
    "heads": ("Measure where each attention head looks.", _add_heads, _heads),
    "syntax": ("Score attention heads on a treebank's links, beside simple guesses.", _add_syntax, _syntax),
    "pronouns": ("Test whether some heads decide a pronoun's gender.", _add_pronouns, _pronouns),
    "edit": ("Translate a sentence with some heads silenced or redirected.", _add_edit, _edit),
}
