"""One source's translation into one language, and what can be read of the two on the disk."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from dragoman.documents import formats
from dragoman.documents.data_files import is_data_file, refuse_code
from dragoman.documents.document import Document
from dragoman.errors import DragomanError
from dragoman.files.atomic import is_same_file
from dragoman.files.signatures import refuse_binary
from dragoman.workflows.inputs import read_whole
from dragoman.workflows.sync.project import NAME, Files, filled
from dragoman.workflows.sync.records import digest, digest_of_file


class Reading(NamedTuple):
    """How a source is taken."""

    format: formats.Format | None
    """None for a file to be copied."""
    note: str | None = None
    """Why one that might have been translated is copied, and the setting that would change it."""
    otherwise: formats.Format | None = None
    """What it would then be read as."""

    @property
    def reads_back(self) -> bool:
        """Whether its passages can be found again in a translation. If not, that is known only as a whole."""
        return self.format is not None and not self.format.is_laid_out


def name_of(path: str | Path) -> str:
    """As the lock file knows it."""
    return Path(os.path.relpath(path)).as_posix()


@dataclass(frozen=True)
class Target:
    files: Files
    language: str
    source: Path
    path: Path

    @cached_property
    def name(self) -> str:
        return name_of(self.path)

    @cached_property
    def source_name(self) -> str:
        return name_of(self.source)

    def digest(self) -> str | None:
        """None if it does not exist."""
        if not os.path.lexists(self.path):
            return None
        _check_regular(self.path)
        return digest_of_file(self.path)

    def source_hash(self, format: formats.Format | None) -> str:
        """It covers how the file is read. A file that is its own target is compared entry by entry."""
        if self.files.is_shared and is_same_file(self.source, self.path):
            return ""
        content = digest_of_file(self.source)
        if not format:
            return content
        return digest(" ".join([content, str(format), *self.files.columns, self.files.encoding or ""]))

    def reading(self, path: Path, source_language: str | None = None) -> Reading:
        """A file that is named by itself is translated or refused. For one in a folder nobody has vouched."""
        _check_regular(path)
        files = self.files
        if files.matches(self.source, files.copy):
            return Reading(None)
        with path.open("rb") as file:
            beginning = file.read(formats.BEGINNING)
        format, doubt, binary = formats.identify(path.name, beginning, chosen=files.format)
        if not Path(files.source).is_dir():
            refuse_binary(str(path), binary if doubt else None)
            formats.refuse_unknown(str(path), doubt, beginning, source_language)
            if format.is_plain_text and not files.format:
                refuse_code(str(path), beginning)
            return Reading(format)
        if doubt and (binary or doubt is not formats.Doubt.BARE):
            return Reading(None)
        if format.takes_columns and not (files.columns or files.format):
            return Reading(None, f"{path} is a table, so it is copied. To translate it, add --columns.")
        if files.format or files.matches(self.source, files.translate):
            return Reading(format)
        if doubt:
            reason = "has no suffix"
        elif not Reading(format).reads_back:
            reason = "is laid out in pages"
        elif format.may_hold_data and is_data_file(read_whole(path), path.name, format, files.encoding):
            reason = "does not plainly hold sentences or labels"
        else:
            return Reading(format)
        pattern = Path(os.path.relpath(self.source, files.source)).as_posix()
        advice = f'To have it translated, add translate = ["{pattern}"] to its [[files]] in {NAME}.'
        return Reading(None, f"{path} {reason}, so it is copied. {advice}", format)

    def parse_source(
        self, format: formats.Format, content: bytes, language: str | None, existing: bytes | None = None
    ) -> Document:
        """A version of the source, which is in `language`, beside any `existing` version of the target."""
        files = self.files
        return formats.parse(
            content,
            str(self.source),
            format=format,
            source=language,
            target=self.language,
            encoding=files.encoding,
            columns=files.columns,
            existing=None if existing is None else (existing, self.name),
            unwraps=True,
            text_format=format.text_format_for(self.path.name),
            font=Path(filled(files.font, self.language)) if files.font else None,
            redo_fuzzy=True,  # Or the reader would advise it. A sync decides for itself what is redone.
        )

    def parse(self, format: formats.Format, content: bytes) -> Document:
        """A version of the target, by itself. A catalogue's entries have their own text as `existing`."""
        return formats.parse(
            content,
            self.name,
            format=format,
            source=self.language,
            target=self.language,
            columns=self.files.columns,
            existing=(content, self.name),
            is_translation=True,
        )


def _check_regular(path: Path) -> None:
    if not path.is_file():
        raise DragomanError(
            f"{path} is not an ordinary file: a folder, a pipe or a broken link. Move it away."
        )
