"""The file that a translation goes to: what can be checked before the work, and how the work resumes."""

import os
import re
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from dragoman.documents.formats import Format, identify
from dragoman.errors import DragomanError
from dragoman.files.atomic import check_writable, is_same_file, is_stream, regular_file
from dragoman.files.lines import read_chunks
from dragoman.pipeline.detection.detecting_session import RowSession
from dragoman.pipeline.lookup.cache import Store
from dragoman.pipeline.lookup.journal import journal_beside
from dragoman.pipeline.session import Settings

# Dragoman writes none of these, and no program would open a text that bore one.
_UNWRITTEN_SUFFIXES = (".doc", ".xls", ".ppt", ".ods", ".odp", ".rtf", ".zip", ".gz", ".bz2", ".xz")


def check_output(output: Path, format: Format, *, is_vouched: bool = False) -> None:
    """`is_vouched` is for a user who has said what to write. Any text may then bear any text's suffix."""
    found = identify(output.name)
    named, suffix = found.format, output.suffix.lower()
    if format.text_format_for(output.name):
        is_misnamed = False
    elif found.doubt or named == format:
        is_misnamed = suffix in _UNWRITTEN_SUFFIXES
    else:
        is_binary = named.is_binary or format.is_binary
        is_alike = named.is_plain_text or (named.is_bare_prose and format.is_bare_prose)
        is_misnamed = is_binary or not (is_vouched or is_alike)
    if is_misnamed:
        suffixes = f" to {format.suffixes[0]}, or to .md or .txt for its text" if format.is_laid_out else ""
        raise DragomanError(
            f"{output} is named as {suffix[1:] if found.doubt else named}, but the input is {format}, "
            f"and a translation keeps its format. Change the output's suffix{suffixes}."
        )
    check_writable(output)


def refuse_replacing_catalogue(output: Path, format: Format, *, as_json: bool = False) -> None:
    """People's corrections gather in a catalogue, and its keys alone cannot tell which of them are stale."""
    beginning = beginning_of(output)
    if not beginning.strip(b"{}[] \t\r\n") or format.is_bilingual:
        return
    if as_json and re.match(rb'{"version": \d+, "source":', beginning):  # The same command wrote it.
        return
    named = identify(output.name, beginning).format
    if format.kind == "catalogue" or (named.kind == "catalogue" and not named.takes_columns):
        raise DragomanError(
            f"{output} exists, and may hold people's translations. Use `dragoman sync`, which keeps them, "
            "or ask to replace it (--overwrite)."
        )


def look_up_files(settings: Settings) -> list[Path]:
    """The glossary and the memories, which a job reads beside its inputs."""
    given = settings.glossary, *settings.memory_files
    return [Path(each) for each in given if isinstance(each, str | os.PathLike)]


def refuse_replacing_look_ups(output: Path, settings: Settings) -> None:
    for path in look_up_files(settings):
        if is_same_file(path, output):
            role = "a memory" if path in map(Path, settings.memory_files) else "the glossary"
            raise DragomanError(f"{output} is {role}. Name another output file.")


def beginning_of(output: Path) -> bytes:
    """Of what a write would replace."""
    return next(read_chunks(output), b"") if regular_file(output) and not is_stream(output) else b""


def journal_for(output: Path | None, session: RowSession) -> AbstractContextManager[Store | None]:
    """If the output is a file. It stays until the block has succeeded."""
    return nullcontext() if output is None or is_stream(output) else journal_beside(output, session.identity)
