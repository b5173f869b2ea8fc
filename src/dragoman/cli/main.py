"""The `dragoman` command: runs a subcommand, and turns every expected failure into a line or two."""

import gc
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from dragoman.cli.commands import parse
from dragoman.cli.messages import Messages, be_quiet, showing_messages
from dragoman.errors import LOGGER, DragomanError
from dragoman.progress import counted

_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def main(argv: Sequence[str] | None = None) -> int:
    if "_ARGCOMPLETE" in os.environ:  # The user has pressed Tab.
        from dragoman.cli.completion import complete

        complete()
    if sys.stderr is None:  # It is closed, and `print` would send the messages among the translations.
        sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
    with showing_messages() as messages:
        try:
            _run(sys.argv[1:] if argv is None else argv, messages)
            return 0
        except DragomanError as error:
            LOGGER.error(error)
        except MemoryError:
            LOGGER.error("Out of memory. Divide the input, or lower --batch-size or --beam.")
        except KeyboardInterrupt:
            print("Interrupted.", file=sys.stderr)
            return 128 + signal.SIGINT
        except BrokenPipeError:
            # The reader has gone. Python flushes once more at exit, and must find somewhere to write.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 128 + signal.SIGPIPE
        except OSError as error:
            LOGGER.error(f"{error.filename or 'input or output'}: {error.strerror or error}.")
    return 1


def _run(argv: Sequence[str], messages: Messages) -> None:
    if sys.stdout is None:
        raise DragomanError("Standard output is closed. Redirect it, to /dev/null if need be.")
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8")
    with _collecting_seldom(argv):
        arguments = parse(argv)
        # What is left are the command's own arguments, which some pass on by name.
        run, is_quiet, is_strict = (vars(arguments).pop(name, False) for name in ("run", "quiet", "strict"))
        if is_quiet:
            be_quiet()
        warnings = (run(arguments) or 0) + messages.warnings
    sys.stdout.flush()
    if warnings and is_strict:
        raise DragomanError(f"The work is done, but with {counted(warnings, 'warning')} (--strict).")


@contextmanager
def _collecting_seldom(argv: Sequence[str]) -> Iterator[None]:
    """Modules and documents are many small objects that stay, and each collection visits them in vain.

    Other commands are left alone, since their garbage may hold tensors or a client's text.
    """
    usual = gc.get_threshold()
    if argv and argv[0] in ("translate", "transcribe", "sync"):
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
