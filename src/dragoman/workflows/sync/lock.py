"""The lock file: what each target was made from, and what Dragoman wrote there.

A target and its record must change together. So the new target is written under a scratch name, its record
is added to a write-ahead log, and the scratch file is renamed. A record in the log counts if its scratch file
is gone. The log goes into the lock file when the run ends or, after a kill, when the next begins.
"""

import dataclasses
import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from dragoman.errors import DragomanError, warn
from dragoman.files import atomic
from dragoman.files.locking import locked_folder

NAME = "dragoman.lock"
FORMAT = 1
PERSON = "person"
_DIGITS = 12


def digest(content: str | bytes) -> str:
    """Empty for nothing, which keeps the lock file short."""
    data = content.encode(errors="surrogatepass") if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:_DIGITS] if data else ""


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        found = hashlib.file_digest(file, "sha256").hexdigest()[:_DIGITS]
        return found if file.tell() else ""


class PassageRecord(NamedTuple):
    """One passage. All fields but `origin` and `shape` are digests, and the last five are a page's."""

    key: str
    """A catalogue's key, or a document's words."""
    source: str
    target: str
    """As the last run left it."""
    origin: str
    shape: str = ""
    localised: str = ""
    source_gap: str = ""
    target_gap: str = ""
    """What Dragoman would put before the passage."""
    seen_gap: str = ""
    """What stood there at the last run, if a person had added passages."""

    def line(self) -> str:
        return ":".join(self).rstrip(":")


def origin_of(translation: str, record: PassageRecord | None) -> str:
    """Any text but the recorded one is a person's."""
    return record.origin if record and record.target == digest(translation) else PERSON


@dataclass(frozen=True)
class DisplacedText:
    """A person's text that had to give way. `key` is that of the passage in its place, if there is one."""

    place: str
    wording: str
    key: str = ""


@dataclass(frozen=True)
class TargetRecord:
    """One target in one language. With no `passages`, it is known only as a whole."""

    source: str
    source_hash: str
    target_hash: str
    edited: bool = False
    """A person has changed the file since Dragoman wrote it."""
    passages: tuple[str, ...] = ()
    earlier: tuple[DisplacedText, ...] = ()

    def passage_records(self) -> list[PassageRecord]:
        return [PassageRecord(*line.split(":")) for line in self.passages]

    def with_displaced(self, texts: Iterable[DisplacedText]) -> "TargetRecord":
        return dataclasses.replace(self, earlier=tuple(dict.fromkeys([*self.earlier, *texts])))

    def remains(self) -> "TargetRecord | None":
        """What outlasts the target: people's texts, in a record with no source."""
        return TargetRecord("", "", "", earlier=self.earlier) if self.earlier else None

    def holds_edits(self, target_hash: str) -> bool:
        """Whether a target that now has this digest may hold a person's work."""
        return (
            self.edited or target_hash != self.target_hash or any(":person" in each for each in self.passages)
        )


class Lock:
    """The records by language and target. Reading them changes no file."""

    def __init__(self, folder: Path) -> None:
        self._path, self._write_ahead_log = folder / NAME, folder / f".{NAME}.journal"
        self.records: dict[str, dict[str, TargetRecord]] = {}
        self._is_changed = False
        self._unused: list[Path] = []
        try:
            self._read()
            self._replay()
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise DragomanError(
                f"{self._path} is damaged ({error}). Restore it from version control. "
                "After a merge conflict, either side will do."
            ) from error

    def _read(self) -> None:
        if not self._path.exists():
            return
        whole = json.loads(self._path.read_bytes())
        if whole["format"] > FORMAT:
            raise DragomanError(f"{self._path} is of format {whole['format']}. Update Dragoman to read it.")
        for language, targets in whole["targets"].items():
            self.records[language] = {target: _record(values) for target, values in targets.items()}

    def _replay(self) -> None:
        if not self._write_ahead_log.exists():
            return
        # What follows the last line end was cut off by a kill.
        for line in self._write_ahead_log.read_bytes().split(b"\n")[:-1]:
            language, target, values, scratch = json.loads(line)
            if scratch and os.path.lexists(self._path.parent / scratch):
                self._unused.append(self._path.parent / scratch)
            elif values:
                self.put(language, target, _record(values))

    def get(self, language: str, target: str) -> TargetRecord | None:
        return self.records.get(language, {}).get(target)

    def put(self, language: str, target: str, record: TargetRecord | None) -> None:
        """For a change that a later run could work out again."""
        if record != self.get(language, target):
            self._is_changed = True
            targets = self.records.setdefault(language, {})
            if record:
                targets[target] = record
            else:
                del targets[target]

    def commit(self, language: str, target: str, record: TargetRecord, content: bytes | Path | None) -> None:
        """Write `content`, a copy of it, or for None nothing, together with its record."""
        folder = self._path.parent
        if content is None:
            self._log(language, target, _values(record), None)
        else:
            path = Path(os.path.realpath(folder / target))
            scratch = atomic.scratch_beside(path)
            named = os.path.relpath(scratch, folder.resolve())
            self._unused.append(scratch)
            self._log(language, target, None, named)  # So that the next run can clear it away.
            path.parent.mkdir(parents=True, exist_ok=True)
            # Not `atomic.replacing`: if the renaming fails, the scratch file must stay to say so.
            atomic.write_scratch(scratch, content, path, folder / record.source)
            self._log(language, target, _values(record), named)
            scratch.replace(path)
        self.put(language, target, record)

    def _log(self, language: str, target: str, values: dict[str, object] | None, scratch: str | None) -> None:
        with open(self._write_ahead_log, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as log:
            log.write(json.dumps([language, target, values, scratch]).encode() + b"\n")
            if values:
                log.flush()
                os.fsync(log.fileno())

    def _described(self) -> set[Path]:
        """The sources and targets, of which the lock file holds digests and some text."""
        pairs = (pair for records in self.records.values() for pair in records.items())
        return {self._path.parent / name for target, record in pairs for name in (target, record.source)}

    def save(self) -> None:
        if self._is_changed:
            targets = {
                language: {target: _values(records[target]) for target in sorted(records)}
                for language, records in sorted(self.records.items())
                if records
            }
            text = json.dumps({"format": FORMAT, "targets": targets}, ensure_ascii=False, indent=1) + "\n"
            atomic.write_bytes(self._path, text.encode(errors="backslashreplace"), self._described())
        self._write_ahead_log.unlink(missing_ok=True)
        while self._unused:
            with suppress(OSError):
                self._unused.pop().unlink()
        self._is_changed = False


@contextmanager
def holding(folder: Path) -> Iterator[Lock]:
    """The lock file, for one run at a time. It is saved however the block ends."""
    notice = "Another sync is running in this folder. Waiting for it to end."
    with locked_folder(folder, lambda: warn(notice)):
        atomic.check_writable(folder / NAME)
        atomic.remove_partials(folder / NAME)
        lock = Lock(folder)
        lock.save()
        try:
            yield lock
        except BaseException:
            Lock(folder).save()  # Only the disk knows how far a commit got.
            raise
        lock.save()


def _values(record: TargetRecord) -> dict[str, object]:
    values = vars(record) | {"earlier": [dataclasses.asdict(each) for each in record.earlier]}
    return {name: value for name, value in values.items() if value or isinstance(value, str)}


def _record(values: dict) -> TargetRecord:
    passages = tuple(values.get("passages", ()))
    if not all(3 <= line.count(":") < len(PassageRecord._fields) for line in passages):
        raise ValueError(f"a passage of {values['source']} is not as Dragoman wrote it")
    earlier = tuple(DisplacedText(**each) for each in values.get("earlier", ()))
    return dataclasses.replace(TargetRecord(**values), passages=passages, earlier=earlier)
