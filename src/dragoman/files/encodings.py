"""The one rule by which bytes become text, the same for a whole file and for a stream.

A byte-order mark wins, then the user's choice, then the file's own declaration. Without any of these,
chardet chooses among the UTFs and Windows' code pages. No byte is replaced or skipped, except in a corpus
to train on, which then loses that pair.
"""

import codecs
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from dragoman.errors import DragomanError, warn
from dragoman.files.signatures import binary_signature, refuse_binary

NAME_IT = "name its encoding (--encoding)"
Warn = Callable[[str], None]
"""It takes the notice that a code page was guessed."""

# Left to choose among all encodings, chardet misreads most short texts.
_CODE_PAGES = (*(f"cp{number}" for number in range(1250, 1258)), "cp932", "cp949", "gb18030", "big5")
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_UTFS = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_MARKS = {"\ufeff".encode(codec): codec for codec in _UTFS}
_ENOUGH = 200_000  # chardet looks at no more bytes.
_CONTEXT = 100  # Of the ASCII before the first other byte, so much tells the language. More misleads.
_NEAR_TIE = 0.8  # The commonest code page wins one, or a short file's £40 becomes Ł40.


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


def saved_like(content: bytes, original: bytes) -> bytes:
    """UTF-8 `content` in the encoding of the `original` that it was made from, if that can hold it."""
    decoder = Decoder("", warn=lambda _: None)
    try:
        "".join(decoder.decode([original]))
        return content.decode().encode(decoder.codec or "utf-8")
    except (DragomanError, UnicodeError):
        return content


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
        code_pages: Sequence[str] = _CODE_PAGES,
    ) -> None:
        if encoding and not _codec(encoding):
            raise DragomanError(
                f"Unknown encoding '{encoding}'. Use a name such as utf-8, utf-16 or windows-1252."
            )
        self.codec = _codec(encoding or declared or "")
        # Editors save a file anew and leave its declaration, so one that the bytes can settle is ignored.
        if not encoding and self.codec and self.codec.startswith(("utf", "ascii")):
            self.codec = None
        self.has_bom = False
        self._name, self._remedy, self._warn, self._code_pages = name, remedy, warn, code_pages
        self._line_feeds = self._returns = 0

    def decode(self, chunks: Iterable[bytes], errors: str = "strict") -> Iterator[str]:
        """Text as soon as it is certain. The text before a fault is yielded before the error is raised."""
        chunks = iter(chunks)
        rest = self._begin(_to_line_end(b"", chunks))
        # ASCII reads the same in every candidate, so the choice waits for the first other byte.
        while not self.codec and rest.isascii():
            yield self._counted(rest.decode())
            if (following := next(chunks, None)) is None:
                return
            rest = following
        if not self.codec:
            before = _ascii_beginning(rest)
            yield self._counted(before.decode())
            rest = _to_line_end(rest[len(before) :], chunks)
            while errors != "strict" and len(rest) < _ENOUGH and (following := next(chunks, None)):
                rest += following
            is_damaged = errors != "strict" and self._has_stray_bytes(rest[:_ENOUGH])
            self.codec = "utf-8" if is_damaged else self._detect(before[-_CONTEXT:] + rest[:_ENOUGH])
        try:
            yield from map(
                self._counted, codecs.iterdecode(itertools.chain([rest], chunks), self.codec, errors)
            )
        except UnicodeDecodeError as error:
            yield self._counted(error.object[: error.start].decode(self.codec, "ignore"))
            raise DragomanError(
                f"{self._name}, line {self._line()}: the byte 0x{error.object[error.start]:02X} is not valid "
                f"{self.codec.upper()}. Fix the line, or {self._remedy}."
            ) from error

    def _begin(self, head: bytes) -> bytes:
        """Takes what the first bytes tell, and returns them without their mark."""
        for mark, codec in _MARKS.items():
            if head.startswith(mark):
                self.codec, self.has_bom = codec, True
                return head.removeprefix(mark).removeprefix(mark)  # Some programs add one to the one there.
        refuse_binary(self._name, binary_signature(head))
        if self.codec in ("utf-16", "utf-32"):
            self.codec += "-be" if head.startswith(b"\0") else "-le"
        if not self.codec and b"\0" in head[:_ENOUGH]:  # UTF-16 may have no byte that is not ASCII.
            self.codec = self._detect(head[:_ENOUGH])
        return head

    def _has_stray_bytes(self, data: bytes) -> bool:
        """A line or two among thousands are no sign of a code page, which would garble any UTF-8 below."""
        lines = data.decode(errors="replace").split("\n")
        faulty, total = sum("\ufffd" in line for line in lines), len(lines) + self._line_feeds
        return total >= 100 and faulty <= 1 + min(total, 5000) // 1000

    def _detect(self, data: bytes) -> str:
        has_nul = b"\0" in data
        if _is_mostly_utf8(data) and not has_nul:
            return "utf-8"
        import chardet  # It is slow to load.

        found, *others = chardet.detect_all(
            data * 5 if has_nul and len(data) < 10 else data,  # It sees UTF-16 only in ten bytes or more.
            include_encodings=["ascii", *_UTFS, *self._code_pages] if has_nul else self._code_pages,
            compat_names=False,
            ignore_threshold=True,
        )
        codec = found["encoding"]
        close = [each["encoding"] for each in others if each["confidence"] > _NEAR_TIE * found["confidence"]]
        if codec and "cp1252" in close:
            codec = "cp1252"
        if codec is None and has_nul:
            advice = f"Save it as plain text, or {self._remedy}."
            if str(found["mime_type"]).startswith(("audio/", "video/")):
                advice = "For a recording, use `dragoman transcribe`."
            raise DragomanError(f"{self._name} is binary ({found['mime_type']}), not text. {advice}")
        if codec is None or codec == "ascii":  # Text with a terminal's colours gets no answer.
            return "utf-8"
        if codec not in _UTFS:
            self._warn(
                f"{self._name}, line {self._line()} is not UTF-8, so the file is read as "
                f"{codec.upper().replace('CP', 'Windows-')}. If letters look wrong, {self._remedy}."
            )
        return codec

    def _counted(self, text: str) -> str:
        self._line_feeds += text.count("\n")
        self._returns += 0 if self._line_feeds else text.count("\r")
        return text

    def _line(self) -> int:
        return 1 + (self._line_feeds or self._returns)


def _is_mostly_utf8(data: bytes) -> bool:
    """One stray byte makes chardet take UTF-8 for any code page at all, where it must be an error."""
    valid = data.decode(errors="ignore")
    faults = len(data.decode(errors="replace")) - len(valid)
    return faults <= len(valid) - len(valid.encode("ascii", "ignore"))


def _ascii_beginning(data: bytes) -> bytes:
    try:
        data.decode("ascii")
    except UnicodeDecodeError as error:
        return data[: error.start]
    return data


def _to_line_end(data: bytes, chunks: Iterator[bytes]) -> bytes:
    """`data`, read on until it holds a line end. A pipe may have no more to give until it is answered."""
    while b"\n" not in data and len(data) < _ENOUGH and (chunk := next(chunks, None)) is not None:
        data += chunk
    return data


def _codec(label: str) -> str | None:
    try:
        "a".encode(label)  # Unlike codecs.lookup, this refuses codecs that are not for text.
    except (LookupError, ValueError):
        return None
    return codecs.lookup(label).name.removesuffix("-sig")
