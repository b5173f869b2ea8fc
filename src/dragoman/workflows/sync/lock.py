"""The lock file on the disk: where it is, and how it changes together with the targets.

The new target is written under a scratch name, its record is added to a write-ahead log, and the scratch file
is renamed. A record in the log counts if its scratch file is gone. The log goes into the lock file when the
run ends or, after a kill, when the next begins.
"""

import json
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from dragoman.errors import DragomanError, notify
from dragoman.files import atomic
from dragoman.files.locking import locked_folder
from dragoman.workflows.sync import lock_format, project
from dragoman.workflows.sync.lock_format import Contents, Records, read_lock
from dragoman.workflows.sync.records import TargetRecord, digest

NAME = "dragoman.lock"


def project_folder(source: str | None = None) -> Path:
    """The nearest that has a lock file or dragoman.toml, from here or else from `source` upwards.

    The search ends at the top of a repository. With none, it is the current folder.
    """
    for start in [Path.cwd(), *([Path(os.path.abspath(source))] if source else [])]:  # noqa: PTH100
        for folder in (start, *start.parents):
            is_everyones = folder != start and folder.exists() and folder.stat().st_mode & stat.S_ISVTX
            if is_everyones:  # As /tmp is.
                break
            if os.path.lexists(folder / NAME) or os.path.lexists(folder / project.NAME):
                return Path(os.path.relpath(folder))
            if os.path.lexists(folder / ".git"):
                break
    return Path()


class Lock:
    """The records by language and target. Reading them changes no file.

    The file names everything from its own folder. Here, names are from the current one.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / NAME
        self._write_ahead_log = folder / f".{NAME}.journal"
        self._unused: list[Path] = []
        content = self.path.read_bytes() if self.path.exists() else b""
        self._version = digest(content)
        try:
            text = content.decode("utf-8-sig")
            stored = read_lock(text, str(self.path)) if content else Contents({}, set())
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise DragomanError(
                f"{self.path} is damaged ({error}). Restore it from version control."
            ) from error
        stored = self._replayed(stored)
        self.records = self._renamed(stored.records, folder, Path())
        self.contested, self._is_changed = stored.contested, not stored.is_current

    def _replayed(self, stored: Contents) -> Contents:
        logged: Records = {}
        is_foreign = False
        for language, target, values, scratch, *version in self._log_entries():
            if scratch and os.path.lexists(self.folder / scratch):
                self._unused.append(self.folder / scratch)
            elif isinstance(values, dict):
                logged[language, target] = lock_format.from_format_1(values)
            elif values:
                logged |= lock_format.from_rows(values)
                is_foreign |= version != [self._version]
        if is_foreign:  # Someone has switched branches or pulled since, so either record may be the true one.
            return lock_format.together(stored, logged)
        return Contents(stored.records | logged, stored.contested, stored.is_current and not logged)

    def _log_entries(self) -> Iterator[list[Any]]:
        """A line that a kill or a full disk has torn tells of nothing that happened."""
        for line in self._write_ahead_log.read_bytes().split(b"\n") if self._write_ahead_log.exists() else ():
            with suppress(ValueError):
                if isinstance(entry := json.loads(line), list) and len(entry) >= 4:
                    yield entry

    @staticmethod
    def _renamed(records: Records, old: Path, new: Path) -> Records:
        def name(path: str) -> str:
            return path and Path(os.path.relpath(old / path, new)).as_posix()

        if old == new:
            return records
        return {
            (language, name(target)): replace(record, source=name(record.source))
            for (language, target), record in records.items()
        }

    def get(self, language: str, target: str) -> TargetRecord | None:
        return self.records.get((language, target))

    def of_language(self, language: str) -> dict[str, TargetRecord]:
        return {target: record for (own, target), record in self.records.items() if own == language}

    def put(self, language: str, target: str, record: TargetRecord | None) -> None:
        """For a change that a later run could work out again."""
        if record != self.get(language, target):
            self._is_changed = True
            if record:
                self.records[language, target] = record
            else:
                del self.records[language, target]

    def commit(self, language: str, target: str, record: TargetRecord, content: bytes | Path | None) -> None:
        """Write `content`, a copy of it, or for None nothing, together with its record."""
        if content is None:
            self._log(language, target, record, None)
        else:
            path = Path(os.path.realpath(target))
            scratch = atomic.scratch_beside(path)
            named = os.path.relpath(scratch, self.folder.resolve())
            self._unused.append(scratch)
            self._log(language, target, None, named)  # So that the next run can clear it away.
            path.parent.mkdir(parents=True, exist_ok=True)
            # Not `atomic.replacing`: if the renaming fails, the scratch file must stay to say so.
            atomic.write_scratch(scratch, content, path, Path(record.source))
            self._log(language, target, record, named)
            scratch.replace(path)
        self.put(language, target, record)

    def _log(self, language: str, target: str, record: TargetRecord | None, scratch: str | None) -> None:
        stored = self._renamed({(language, target): record} if record else {}, Path(), self.folder)
        rows = [row for name, each in stored.items() for row in lock_format.rows(*name, each)]
        with open(self._write_ahead_log, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as log:
            log.write(b"\n" + json.dumps([language, target, rows, scratch, self._version]).encode())
            if record:
                log.flush()
                os.fsync(log.fileno())

    def _described(self) -> Iterable[Path]:
        """The sources and targets, of which the lock file holds digests and some text."""
        return {
            Path(name) for (_, target), record in self.records.items() for name in (target, record.source)
        }

    def save(self) -> None:
        if self._is_changed:
            text = lock_format.lock_text(self._renamed(self.records, Path(), self.folder))
            content = text.encode(errors="backslashreplace")
            atomic.write_bytes(self.path, content, self._described())
            self._version, self._is_changed = digest(content), False
        self._write_ahead_log.unlink(missing_ok=True)
        while self._unused:
            with suppress(OSError):
                self._unused.pop().unlink()


@contextmanager
def holding(folder: Path) -> Iterator[Lock]:
    """The lock file, for one run at a time. It is saved however the block ends."""
    notice = "Another sync is running in this folder. Waiting for it to end."
    with locked_folder(folder, lambda: notify(notice)):
        atomic.check_writable(folder / NAME)
        atomic.remove_partials(folder / NAME)
        lock = Lock(folder)
        if not lock.contested:  # Or the next run would no longer know that they were.
            lock.save()
        try:
            yield lock
        except BaseException:
            with suppress(DragomanError, OSError):  # The log is still there.
                stopped = Lock(folder)  # Only the disk knows how far a commit got.
                if not stopped.contested:
                    stopped.save()
            raise
        lock.save()
