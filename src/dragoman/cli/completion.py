"""`dragoman completion`, and the answer to each Tab. argcomplete works it out from the command's parser."""

import argparse
import os

import argcomplete
from argcomplete.completers import BaseCompleter, FilesCompleter

from dragoman.cli.commands import COMMANDS, command_parser, top_parser


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the shell that is to run it")


def run(arguments: argparse.Namespace) -> None:
    print(argcomplete.shellcode(["dragoman"], shell=arguments.shell))


def complete() -> None:
    """It ends the process. As in a run, only the chosen command is imported."""
    typed = os.environ["COMP_LINE"][: int(os.environ["COMP_POINT"])]
    words_before = argcomplete.split_line(typed)[3]
    chosen = next((word for word in words_before if word in COMMANDS), None)
    parser = top_parser()
    commands = parser.add_subparsers()
    for name, summary in COMMANDS.items():
        parents = [command_parser(name)] if name == chosen else []
        commands.add_parser(name, help=summary, parents=parents, add_help=False)
    argcomplete.autocomplete(parser, always_complete_options=False, default_completer=_Values())


class _Values(BaseCompleter):
    """An argument's name in the help says what it takes."""

    def __call__(self, *, prefix: str, action: argparse.Action, **_: object) -> dict[str, str] | list[str]:
        if action.metavar == "L":
            from dragoman.languages.codes import common_languages

            if "--from" not in action.option_strings:
                return common_languages()
            candidates = prefix[: prefix.rfind(",") + 1]
            return {candidates + code: name for code, name in common_languages().items()} | {
                "auto": "detect it"
            }
        if action.metavar in ("M", "SPEECH_MODEL") or action.dest == "names":
            from dragoman.model_store.imports import cached_names

            return [*cached_names(), *FilesCompleter()(prefix)]
        return [] if action.metavar in ("N", "TEXT", "NAME") else FilesCompleter()(prefix)
