"""Keeps a file that was replaced by its translation from being translated again.

A short text does not tell its language, and a second run would leave gibberish as the only copy. So the cache
has a record for each such translation, which is named by its digest and holds none of its text.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from dragoman.cache_folder import records_folder
from dragoman.documents.formats import identify
from dragoman.errors import DragomanError, warn
from dragoman.files.atomic import is_same_file, write_bytes
from dragoman.languages.codes import language_fit, language_name
from dragoman.paths import file_digest
from dragoman.pipeline.detection.detecting_session import RowSession
from dragoman.workflows.outputs import beginning_of

_WHOLE_FILE = ""
_FORMAT = 1


def translating_once(
    input: Path | None, output: Path | None, format: str | None, columns: Sequence[str], session: RowSession
) -> AbstractContextManager[None]:
    """Around a job. A file that holds both languages, such as PO, may be filled again and again."""
    if input and output and is_same_file(input, output):
        found = identify(str(input), beginning_of(input), chosen=format)
        if not found.format.is_bilingual:
            return _recorded(input, columns, session)
    return nullcontext()


@contextmanager
def _recorded(path: Path, columns: Sequence[str], session: RowSession) -> Iterator[None]:
    before = _record_of(path)
    languages = _languages_in(before, path)
    for part, language in languages.items():
        if (part in columns or not (part and columns)) and not _reads(session, language):
            into = f" into {language_name(language)}" if language else ""
            onward = f"add --from {language}" if language else "name another output"
            raise DragomanError(
                f"{path} has already been translated{into} in place, and is left as it is. "
                f"To translate the translation, {onward}."
            )
    yield
    try:
        after = _record_of(path)
        if after != before:
            kept = languages if columns else {}
            after.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            languages = kept | dict.fromkeys(columns or [_WHOLE_FILE], session.target)
            write_bytes(after, json.dumps({"version": _FORMAT, "languages": languages}).encode())
    except (OSError, DragomanError):  # The translation is written, whatever becomes of its record.
        warn(
            f"Cannot keep a record in {before.parent}, so a second run would translate {path} again. "
            "Set XDG_STATE_HOME to a writable folder."
        )


def _languages_in(record: Path, path: Path) -> dict[str, str | None]:
    """By column. A record that states no version holds nothing but them."""
    try:
        values = dict(json.loads(record.read_bytes()))
        if not isinstance(values.get("version"), int):
            return values
        if values["version"] <= _FORMAT:
            return dict(values["languages"])
    except (OSError, ValueError, TypeError, KeyError):
        return {}
    raise DragomanError(f"A later release has translated {path} in place. Name another output.")


def _reads(session: RowSession, language: str | None) -> bool:
    """Whether a text in `language`, which is None if its model stated none, may be the session's source."""
    if language and session.source:
        return bool(language_fit(session.source, language))
    return language != session.target


def _record_of(path: Path) -> Path:
    return records_folder() / "in-place" / file_digest(path)
