"""`dragoman serve`."""

import argparse

from dragoman.cli import options
from dragoman.cli.actions import add_source_option, add_target_option
from dragoman.server.launch import serve
from dragoman.server.settings import DATA_VARIABLE, KEY_VARIABLE, LIMITS, ServerSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("models")
    group.add_argument(
        "--model",
        dest="models",
        action="append",
        default=[],
        metavar="M",
        help="a model to serve; may be repeated, and the first with a pair wins",
    )
    for add, side in ((add_source_option, "source"), (add_target_option, "target")):
        meaning = f"serve only this {side} language; may be repeated"
        add(group, meaning, dest=f"{side}s", action="append", default=[])
    group = parser.add_argument_group("server")
    group.add_argument(
        "--host",
        default=ServerSettings.host,
        metavar="H",
        help="the address to listen on (default: %(default)s)",
    )
    group.add_argument(
        "--port",
        type=int,
        default=ServerSettings.port,
        metavar="N",
        help="the port to listen on; 0 picks a free one (default: %(default)s)",
    )
    group.add_argument(
        "--api-key", metavar="K", help=f"a key that clients must give (default: {KEY_VARIABLE})"
    )
    group.add_argument(
        "--cors-origin",
        dest="cors_origins",
        action="append",
        default=[],
        metavar="ORIGIN",
        help="a site whose pages may call the server; may be repeated",
    )
    group.add_argument(
        "--allow-host",
        dest="allow_hosts",
        action="append",
        default=[],
        metavar="NAME",
        help="a host name with a dot that a server without a key answers to; may be repeated",
    )
    group.add_argument(
        "--data",
        metavar="DIR",
        help=f"where clients' glossaries are kept (default: {DATA_VARIABLE}, or the user's data folder)",
    )
    options.add_font_option(group)
    group = parser.add_argument_group("limits")
    for name, (kind, metavar, meaning) in LIMITS.items():
        group.add_argument(
            f"--{name.replace('_', '-')}",
            type=kind,
            default=getattr(ServerSettings, name),
            metavar=metavar,
            help=f"{meaning} (default: %(default)s)",
        )
    options.add_engine_options(parser)
    options.add_search_options(parser)


def run(arguments: argparse.Namespace) -> None:
    access = ("host", "port", "api_key", "cors_origins", "allow_hosts")
    names = ("models", "sources", "targets", "data", "font", *access, *LIMITS)
    serve(**{name: getattr(arguments, name) for name in names}, **options.keywords(arguments))
