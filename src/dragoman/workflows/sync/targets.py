"""One source's translation into one language, and what can be read of the two on the disk."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from dragoman.documents import formats
from dragoman.documents.document import Document
from dragoman.errors import DragomanError
from dragoman.files.atomic import is_same_file
from dragoman.workflows.sync.lock import digest, file_digest
from dragoman.workflows.sync.project import Files

# Tools' settings look like catalogues, and a translated command or version would break the build.
_SETTINGS_FILES = re.compile(
    r"(package(-lock)?|composer|deno|[jt]sconfig.*|angular|nx|vercel|renovate|.*\.(config|schema))\.json"
    r"|(mkdocs|_config|pubspec|pnpm-.*|(docker-)?compose.*|crowdin|application.*)\.ya?ml"
    r"|(gradle.*|local|application.*|log4j2?)\.properties"
)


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

    def digest(self) -> str | None:
        """None if it does not exist."""
        if not os.path.lexists(self.path):
            return None
        _check_regular(self.path)
        return file_digest(self.path)

    def source_hash(self, format: formats.Format | None) -> str:
        """It covers how the file is read. A file that is its own target is compared entry by entry."""
        if self.files.is_shared and is_same_file(self.source, self.path):
            return ""
        content = file_digest(self.source)
        if not format:
            return content
        return digest(" ".join([content, str(format), *self.files.columns, self.files.encoding or ""]))

    def format_of(self, path: Path) -> formats.Format | None:
        """None for a file to be copied. Only a file named by itself is prose for want of a known suffix."""
        _check_regular(path)
        files = self.files
        is_setting = _SETTINGS_FILES.fullmatch(path.name) and Path(files.source).is_dir()
        if is_setting or files.matches(self.source, files.copy):
            return None
        with path.open("rb") as file:
            beginning = file.read(formats.BEGINNING)
        found = formats.identify(path.name, beginning, chosen=files.format, columns=files.columns)
        is_vouched_for = found.doubt is formats.Doubt.SUFFIX and not Path(files.source).is_dir()
        return found.format if found.doubt is None or is_vouched_for else None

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
