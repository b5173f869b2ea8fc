"""The one rule by which bytes become text, the same for a whole file and for a stream.

A byte-order mark wins, then the user's choice, then the file's own declaration. Without any of these,
chardet chooses among the UTFs and Windows-1252. No byte is ever replaced or skipped.
"""

import codecs
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from dragoman.errors import DragomanError, warn
from dragoman.files.signatures import binary_signature, refuse_binary

NAME_IT = "name its encoding (--encoding)"
Warn = Callable[[str], None]
"""It takes the notice that a code page was guessed."""

# Left to choose among all encodings, chardet misreads most short Windows-1252 texts.
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_UTFS = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_MARKS = {"\ufeff".encode(codec): codec for codec in _UTFS}
# chardet is shown only the bytes that are in doubt. Shown everything, it takes a text that begins with "BMW"
# for a bitmap, a small archive for UTF-16, and UTF-8 with one bad byte for Windows-1252.
_WIDE_OR_BINARY = re.compile(rb"\A.?\0|\0.?\0|[\x01-\x08\x0e-\x19]", re.DOTALL)
_NOT_ASCII = re.compile(rb"[\x80-\xff][ -\xff]*")
_PIECE = 1 << 16


class Decoded(NamedTuple):
    text: str
    """Line ends are as they were."""
    has_bom: bool


def decode(
    data: bytes, name: str, encoding: str | None = None, declared: str | None = None, warn: Warn = warn
) -> Decoded:
    """`name` is for messages, `encoding` is the user's choice, `declared` what the file says of itself."""
    decoder = Decoder(name, encoding, declared, warn=warn)
    return Decoded("".join(decoder.decode([data])), decoder.has_bom)


def read_text(path: Path, encoding: str | None = None) -> Decoded:
    try:
        return decode(path.read_bytes(), str(path), encoding)
    except OSError as error:
        raise unreadable(path, error) from error


def check_readable(path: Path) -> None:
    try:
        if not path.is_fifo():  # Opening a named pipe twice would make its writer give up.
            path.open("rb").close()
    except OSError as error:
        raise unreadable(path, error) from error


def unreadable(name: object, error: OSError) -> DragomanError:
    return DragomanError(f"Cannot read {name}: {error.strerror or error}. Check the name and permissions.")


class Decoder:
    """Decodes one stream. Once it has been read, `codec` (None for ASCII) and `has_bom` describe it.

    `remedy` is what messages advise when the encoding may be another.
    """

    def __init__(
        self,
        name: str,
        encoding: str | None = None,
        declared: str | None = None,
        remedy: str = NAME_IT,
        warn: Warn = warn,
    ) -> None:
        self.codec = _codec(encoding) if encoding else None
        if encoding and not self.codec:
            raise DragomanError(
                f"Unknown encoding '{encoding}'. Use a name such as utf-8, utf-16 or windows-1252."
            )
        self.has_bom = False
        self._name, self._remedy, self._warn = name, remedy, warn
        # Editors save a file anew and leave its declaration, so one that the bytes can settle is ignored.
        stated = _codec(declared or "ascii") or "ascii"
        self._declared = None if stated.startswith(("utf", "ascii")) else stated
        self._line_feeds = self._returns = 0

    def decode(self, chunks: Iterable[bytes]) -> Iterator[str]:
        """Text as soon as it is certain. The text before a fault is yielded before the error is raised."""
        chunks = iter(chunks)
        head = self._begin(_to_line_end(b"", chunks))
        chunks = itertools.chain([head], chunks)
        if not self.codec:
            for chunk in chunks:
                doubt = None if chunk.isascii() else _NOT_ASCII.search(chunk)
                yield self._counted(chunk[: doubt.start() if doubt else None].decode())
                if doubt:
                    rest = _to_line_end(chunk[doubt.start() :], chunks)
                    self.codec = self._narrow_codec(rest)
                    chunks = itertools.chain([rest], chunks)
                    break
            else:
                return
        try:
            yield from map(self._counted, codecs.iterdecode(chunks, self.codec))
        except UnicodeDecodeError as error:
            yield self._counted(error.object[: error.start].decode(self.codec, "ignore"))
            raise DragomanError(
                f"{self._name}, line {self._line()}: the byte 0x{error.object[error.start]:02X} is not valid "
                f"{self.codec.upper()}. Mend the line, or {self._remedy}."
            ) from error

    def _begin(self, head: bytes) -> bytes:
        """Takes what the first bytes tell, and returns them without their mark."""
        for mark, codec in _MARKS.items():
            if head.startswith(mark):
                self.codec, self.has_bom = codec, True
                return head.removeprefix(mark).removeprefix(mark)  # Some programs add one to the one there.
        refuse_binary(self._name, binary_signature(head))
        sample = head[:_PIECE]
        if b"\0" in sample and _WIDE_OR_BINARY.search(sample):
            if len(sample) < 10:  # chardet sees UTF-16 only in ten bytes or more.
                sample *= 5
            found, kind = _detect(sample)
            if found is None and not (self.codec and kind == "application/octet-stream"):
                raise DragomanError(
                    f"{self._name} is binary ({kind}), not text. Save it as plain text, or {self._remedy}."
                )
            self.codec = self.codec or (found if found in _UTFS[1:] else None)
        self.codec = self.codec or self._declared
        if self.codec in ("utf-16", "utf-32"):
            self.codec += "-be" if head.startswith(b"\0") else "-le"
        return head

    def _narrow_codec(self, rest: bytes) -> str:
        """`rest` begins with the first byte that is not ASCII."""
        line = next(_NOT_ASCII.finditer(rest))[0]
        # Without an end, the last letter of "café" could be the start of a UTF-8 character.
        if _detect(line + b"\n" if len(line) < _PIECE else line)[0] != "cp1252":
            return "utf-8"
        self._warn(
            f"{self._name}, line {self._line()} is not UTF-8, so the file is read as Windows-1252. "
            f"If accents look wrong, {self._remedy}."
        )
        return "cp1252"

    def _counted(self, text: str) -> str:
        self._line_feeds += text.count("\n")
        self._returns += 0 if self._line_feeds else text.count("\r")
        return text

    def _line(self) -> int:
        return 1 + (self._line_feeds or self._returns)


def _detect(sample: bytes) -> tuple[str | None, str | None]:
    """The codec, which is None for a binary file, and the media type."""
    import chardet  # It is slow to load, and ASCII does not need it.

    found = chardet.detect(sample, include_encodings=[*_UTFS, "cp1252"], compat_names=False)
    return found["encoding"], found["mime_type"]


def _to_line_end(piece: bytes, chunks: Iterator[bytes]) -> bytes:
    """`piece`, read on until it holds a line end, so that how the bytes arrive changes no decision."""
    while b"\n" not in piece and len(piece) < _PIECE and (chunk := next(chunks, None)) is not None:
        piece += chunk
    return piece


def _codec(label: str) -> str | None:
    try:
        "a".encode(label)  # Unlike codecs.lookup, this refuses codecs that are not for text.
    except (LookupError, ValueError):
        return None
    return codecs.lookup(label).name.removesuffix("-sig")
