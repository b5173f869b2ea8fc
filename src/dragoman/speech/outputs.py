"""The file that a transcript goes to: its format, and all that can be refused before the work."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from dragoman.errors import DragomanError
from dragoman.files.atomic import Place, check_writable, is_stream, regular_file
from dragoman.speech.transcript import FORMATS, format_named


def output_format(output: Path | None, chosen: str | None) -> str:
    """What the user has chosen, or else what the suffix says. A stream gets text."""
    suffix = output.suffix.lower().removeprefix(".") if output else ""
    if chosen is not None:
        format = format_named(chosen)
        if suffix in FORMATS and suffix != format:
            raise DragomanError(f"{output} is named as {suffix}, but the format is {format}. Change either.")
        return format
    if suffix in FORMATS:
        return suffix
    if output is None or is_stream(output):
        return "txt"
    *others, last = (f".{each}" for each in FORMATS)
    raise DragomanError(
        f"The name {output} does not tell what to write. End it in {', '.join(others)} or {last}, "
        "or name a format (--format)."
    )


def check_output(output: Path, inputs: Iterable[Place], *, overwrite: bool) -> None:
    """`inputs` are all the files that the run reads."""
    check_writable(output)
    existing = regular_file(output)
    for status in map(regular_file, inputs):
        if existing and status and os.path.samestat(existing, status):
            raise DragomanError(f"{output} is an input of this run. Name another output file.")
    if not overwrite and _holds_messages(output):
        raise DragomanError(
            f"{output} exists and is no transcript, so it may hold people's translations. "
            "Name another file, or ask to replace it (--overwrite)."
        )


def _holds_messages(output: Path) -> bool:
    """Of the files that `-o` may name, only JSON can be a catalogue."""
    if output.suffix.lower() == ".json" and regular_file(output) and os.access(output, os.R_OK):
        with suppress(ValueError, RecursionError):
            content = json.loads(output.read_bytes())
            return isinstance(content, dict) and bool(content) and "segments" not in content
    return False
