"""The file that a translation goes to: what can be checked before the work, and how the work resumes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dragoman.documents.formats import Format, identify
from dragoman.errors import DragomanError
from dragoman.files.atomic import check_writable, is_stream, remove_partials
from dragoman.pipeline.lookup.cache import Store
from dragoman.pipeline.lookup.journal import journal_beside
from dragoman.pipeline.session import Session


def check_output(output: Path, format: Format) -> None:
    found = identify(output.name)
    named = found.format
    if named != format and not found.doubt and (named.is_archive or format.is_archive):
        raise DragomanError(
            f"{output} is named as {named}, but the input is {format}, and a translation keeps its format. "
            "Change the output's suffix."
        )
    check_writable(output)


@contextmanager
def journal_for(output: Path | None, session: Session) -> Iterator[Store | None]:
    """If the output is a file. It stays until the block has succeeded."""
    if output is None or is_stream(output):
        yield None
        return
    with journal_beside(output, session.identity) as journal:
        yield journal
    remove_partials(output)  # Those of earlier runs that were killed.
