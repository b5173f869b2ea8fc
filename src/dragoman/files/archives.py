"""A document that is a zip archive: checked against limits, read by member, and written again."""

import io
import shutil
import zipfile
import zlib
from collections.abc import Mapping

from dragoman.errors import DragomanError

MOST_MEMBERS = 10_000
MOST_XML = 128 << 20
"""In bytes, for all members that are read. Unlike pictures, they are held in memory, as trees."""

# NotImplementedError, for an unknown feature, is a RuntimeError.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError)
_MEDIA_TYPE = "mimetype"
_UNIX = 3


class UnreadableArchiveError(Exception):
    """Its message is the reason. Only the caller knows what the file should have been, and the remedy."""


class Archive:
    """`name` is for messages, and `most_unpacked` is in bytes."""

    def __init__(self, data: bytes, name: str, most_unpacked: int) -> None:
        self._name = name
        self._read: dict[str, int] = {}
        self._read_bytes = 0
        try:
            self._zip = zipfile.ZipFile(io.BytesIO(data))
            self._check(most_unpacked)
            if damaged := self._zip.testzip():  # Now, and not after the whole text has been translated.
                raise zipfile.BadZipFile(f"{damaged} is damaged")
        except _DAMAGE as error:
            raise UnreadableArchiveError(str(error)) from error
        self.names = self._zip.namelist()
        self._real_names = {_folded(name): name for name in self.names} | {name: name for name in self.names}

    def find(self, name: str) -> str | None:
        """The member's name as the archive writes it. Office takes no notice of case."""
        return self._real_names.get(name) or self._real_names.get(_folded(name))

    def read(self, name: str) -> bytes:
        size = self._zip.getinfo(name).file_size
        self._read_bytes += size - self._read.get(name, 0)
        self._read[name] = size
        if self._read_bytes > MOST_XML:
            raise self._too_large(f"{MOST_XML >> 20} MiB of text and formatting")
        with self._zip.open(name) as member:  # With no size, zipfile would inflate all, then cut it.
            return member.read(size)

    def rewritten(self, changed: Mapping[str, bytes]) -> bytes:
        """With the old order and dates, so the same on every run. EPUB and ODF want their type first."""
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as output:
            for old in sorted(self._zip.infolist(), key=lambda member: member.filename != _MEDIA_TYPE):
                new = zipfile.ZipInfo(old.filename, old.date_time)
                new.compress_type = zipfile.ZIP_STORED if old.filename == _MEDIA_TYPE else old.compress_type
                new.external_attr, new.create_system = old.external_attr, _UNIX
                with output.open(new, "w") as written, self._zip.open(old) as original:
                    content = io.BytesIO(changed[old.filename]) if old.filename in changed else original
                    shutil.copyfileobj(content, written)
        return packed.getvalue()

    def _check(self, most_unpacked: int) -> None:
        """zipfile inflates no more of a member than its stated size, so these can be trusted."""
        members = self._zip.infolist()
        if len(members) > MOST_MEMBERS:
            raise self._too_large(f"{MOST_MEMBERS:,} parts")
        if sum(member.file_size for member in members) > most_unpacked:
            raise self._too_large(f"{most_unpacked >> 20:,} MiB when unpacked")
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
            raise UnreadableArchiveError("it is compressed in a way that the format does not allow")
        if len({member.filename for member in members}) < len(members):
            raise UnreadableArchiveError("two of its parts have one name")

    def _too_large(self, what: str) -> DragomanError:
        return DragomanError(f"{self._name} holds more than {what}. Divide it into smaller documents.")


def _folded(name: str) -> str:
    return name.lower().replace("\\", "/")
