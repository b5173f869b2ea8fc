"""Reading by lines, the same for a file, an archive, a stream and a string.

A line ends at LF, with any CRs before it. A lone CR, U+2028, U+0085 and the like stay inside their line,
so that line N of one file stays beside line N of another. Only text that has CRs and no LF in its first
65,536 characters is taken to end its lines with CR.
"""

import codecs
import itertools
import os
import re
import select
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import Any, NamedTuple

from dragoman.errors import DragomanError
from dragoman.files.encodings import NAME_IT, Decoded, Decoder, unreadable
from dragoman.files.signatures import BZIP2, GZIP, XZ, ZIP
from dragoman.text.garbled import find_garbled, refusing_garbled

LONGEST_LINE = 1 << 26
_CHUNK = 1 << 16
_OVERLAP = 16  # More than garbled text needs, to be found across the end of a chunk.
_ANY_END = re.compile(r"(\r\n?|\n)")


@dataclass(frozen=True)
class Layout:
    """How a text file was saved. What is made from it is saved the same way, but always as UTF-8."""

    line_end: str = "\n"
    has_bom: bool = False

    def encode(self, text: str) -> bytes:
        """`text` ends its lines with LF."""
        return (codecs.BOM_UTF8 if self.has_bom else b"") + text.replace("\n", self.line_end).encode()


def line_end_of(text: str) -> str:
    """That of the first line."""
    if "\n" not in text[:_CHUNK] and "\r" in text[: _CHUNK - 1]:
        return "\r"
    return "\r\n" if text.endswith("\r\n", 0, text.find("\n") + 1) else "\n"


def laid_out(decoded: Decoded) -> tuple[str, Layout]:
    """The text with LF for its line ends, and how to save it again."""
    text = "".join(line + "\n" if end else line for line, end in split_lines(decoded.text))
    return text, Layout(line_end_of(decoded.text), decoded.has_bom)


def read_lines(path: Path | None, encoding: str | None = None) -> Iterator[str]:
    """The lines of a file, or of standard input for None, without their ends, each as soon as it arrives."""
    return decode_lines(read_chunks(path), "standard input" if path is None else str(path), encoding)


def decode_lines(
    chunks: Iterable[bytes],
    name: str,
    encoding: str | None = None,
    remedy: str = NAME_IT,
    errors: str = "strict",
) -> Iterator[str]:
    """The lines of any stream of bytes. `name` and `remedy` are for messages."""
    texts = Decoder(name, encoding, remedy=remedy).decode(chunks, errors)
    head = _head(texts)
    held: list[str] = []
    size = count = 0
    for text in _with_line_feeds(itertools.chain([head], texts), line_end_of(head)):
        *lines, rest = text.split("\n")
        if lines:
            lines[0] = "".join([*held, lines[0]])
            held, size, count = [], 0, count + len(lines)
            has_returns = "\r" in text or "\r" in lines[0]
            yield from [line.rstrip("\r") for line in lines] if has_returns else lines
        held.append(rest)
        size += len(rest)
        if size > LONGEST_LINE:
            raise DragomanError(
                f"{name}, line {count + 1} is longer than {LONGEST_LINE:,} characters. Divide it into lines."
            )
    if size:
        yield "".join(held).rstrip("\r")


Read = Callable[[Path], Iterator[bytes]]


@dataclass(frozen=True)
class _FileLines:
    path: Path
    codec: str | None
    read: Read

    def __iter__(self) -> Iterator[str]:
        return decode_lines(self.read(self.path), str(self.path), self.codec)


class Survey(NamedTuple):
    lines: Iterable[str]
    """Each pass over them reads the file anew."""
    total: int
    layout: Layout
    ends_last_line: bool


def survey(path: Path, encoding: str | None = None, *, unpack: bool = False, is_prose: bool = True) -> Survey:
    """A first pass, which finds a bad byte or garbled prose before hours are spent on the lines above it."""
    read: Read = read_unpacked if unpack else read_chunks
    decoder = Decoder(str(path), encoding)
    texts = decoder.decode(read(path))
    head = _head(texts)
    end = line_end_of(head)
    total, tail, is_suspect = 0, "\n", False
    for text in filter(None, _with_line_feeds(itertools.chain([head], texts), end)):
        if is_prose and not encoding and find_garbled(tail + text):
            is_suspect = True
        total, tail = total + text.count("\n"), text[-_OVERLAP:]
    lines, ends_last_line = _FileLines(path, decoder.codec, read), tail.endswith("\n")
    if is_suspect:
        for _ in refusing_garbled(lines, f"{path}, line"):
            pass
    return Survey(lines, total + (not ends_last_line), Layout(end, decoder.has_bom), ends_last_line)


def _head(texts: Iterator[str]) -> str:
    """Enough to tell the line end, without waiting for more than the first line."""
    head = ""
    for text in texts:
        head += text
        if "\n" in head or len(head) >= _CHUNK:
            break
    return head


def split_lines(text: str) -> list[tuple[str, str]]:
    """Each line and its end, which is empty for a last line that has none. Joined, they give `text`."""
    if line_end_of(text) == "\r":
        parts = _ANY_END.split(text)
        lines = list(zip(parts[::2], [*parts[1::2], ""], strict=True))
    else:
        whole = text.split("\n")
        bare = [line.rstrip("\r") for line in whole]
        lines = [(line, full[len(line) :] + "\n") for line, full in zip(bare, whole, strict=True)]
        lines[-1] = (bare[-1], lines[-1][1][:-1])
    return lines if any(lines[-1]) else lines[:-1]


def read_chunks(path: Path | None) -> Iterator[bytes]:
    """Whatever bytes are there, read from the descriptor: a buffered reader's lock would hang the exit
    of a program whose daemon thread is waiting in it."""
    try:
        if path is None:
            yield from _read_descriptor(0)
        else:
            with path.open("rb", buffering=0) as file:
                yield from _read_descriptor(file.fileno())
    except OSError as error:
        raise unreadable(path or "standard input", error) from error


def _read_descriptor(descriptor: int) -> Iterator[bytes]:
    while True:
        try:
            chunk = os.read(descriptor, _CHUNK)
        except BlockingIOError:  # The parent process left the pipe non-blocking.
            select.select([descriptor], [], [])
            continue
        if not chunk:
            return
        yield chunk


def plain_name(path: Path) -> Path:
    """The name without the suffix that compression added."""
    return path.with_suffix("") if path.suffix.lower() in (".gz", ".bz2", ".xz", ".zip") else path


def read_unpacked(path: Path) -> Iterator[bytes]:
    """The content decides, not the name: browsers unpack downloads and leave the suffix."""
    import bz2  # Imported here, since most programs that read lines unpack nothing.
    import gzip
    import lzma
    import zipfile
    import zlib

    def unpack(raw: BufferedReader) -> Any:
        head = raw.peek(10)
        for signature, module in ((GZIP, gzip), (BZIP2, bz2), (XZ, lzma)):
            if signature.matches(head):
                return module.open(raw)
        if not ZIP.matches(head) or path.suffix.lower() != ".zip":
            return raw
        archive = zipfile.ZipFile(raw)
        names = [name for name in archive.namelist() if not re.search("^__MACOSX|/$", name)]
        if len(names) != 1:
            raise DragomanError(f"{path} holds {len(names)} files. Unpack it, and name the ones to use.")
        return archive.open(names[0])

    try:
        with path.open("rb") as raw, unpack(raw) as file:
            while chunk := file.read(_CHUNK):
                yield chunk
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if isinstance(error, OSError) and error.errno:
            raise unreadable(path, error) from error
        raise DragomanError(f"Cannot unpack {path}: {error}. Copy or download it again.") from error


def _with_line_feeds(texts: Iterable[str], line_end: str) -> Iterator[str]:
    """The same text, in which every line's end has an LF."""
    after_return = False
    for text in filter(None, texts):
        if line_end != "\r":
            yield text
            continue
        yield _ANY_END.sub("\n", text.removeprefix("\n") if after_return else text)
        after_return = text.endswith("\r")
