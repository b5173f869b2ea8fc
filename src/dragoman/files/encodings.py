"""The one rule by which bytes become text, the same for a whole file and for a stream.

A byte-order mark wins. Then come the user's choice, UTF-16 told by its zero bytes, and the file's own
declaration. Without any of these, the first line that is not ASCII decides: strict UTF-8 if it is valid,
otherwise Windows-1252 with a warning. No byte is ever replaced or skipped.
"""

import codecs
import itertools
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from dragoman.errors import DragomanError, DragomanWarning

_BYTE_ORDER_MARKS = {  # UTF-32's little-endian mark begins with UTF-16's, so it comes first.
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_SIGNATURES = {
    b"PK\x03\x04": "a zip archive, such as a Word or Excel file",
    b"\xd0\xcf\x11\xe0": "an old Word or Excel file",
    b"%PDF-": "a PDF file",
    b"\x1f\x8b": "a gzip archive",
    b"\xfd7zXZ": "an xz archive",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
}
# Byte sequences that are everyday UTF-8, and that nobody writes in Windows-1252.
_SURELY_UTF8 = re.compile(
    rb"[\xc2\xc3][\x80-\xbf]|\xe2[\x80-\x84][\x80-\xbf]|\xf0\x9f[\x80-\xbf]{2}"
    rb"|(?:[\xc4-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}){2}"
)
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f\ue000-\uf8ff\ufffe\uffff]")
_CONTROL = re.compile("[\x00-\x08\x0e-\x19]")
_LINE_WITH_NUL = re.compile("^[^\n\x00]*+\x00.*", re.MULTILINE)
_FIRST_FOREIGN = re.compile(rb"[\x80-\xff][^\r\n]*")
_SAMPLE = 4096
_MOST_HELD = 1 << 20


@dataclass(frozen=True)
class Encoding:
    """How a file was saved."""

    codec: str = "utf-8"
    """A Python codec that writes no byte-order mark of its own."""
    bom: bytes = b""

    def encode(self, text: str, errors: str = "strict") -> bytes:
        return self.bom + text.encode(self.codec, errors)

    def holds(self, text: str) -> bool:
        """Whether every character of `text` exists in this encoding."""
        try:
            text.encode(self.codec)
        except UnicodeEncodeError:
            return False
        return True


@dataclass(frozen=True)
class Decoded:
    """`encoding.encode(text)` gives the bytes back. Line ends are as they were."""

    text: str
    encoding: Encoding


def decode(data: bytes, name: str, encoding: str | None = None, declared: str | None = None) -> Decoded:
    """`name` is for messages, `encoding` is the user's choice, `declared` what the file says of itself."""
    decoder = Decoder(name, encoding, declared)
    text = "".join(decoder.decode([data]))
    return Decoded(text, decoder.encoding)


def read_text(path: Path, encoding: str | None = None) -> Decoded:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from error
    return decode(data, str(path), encoding)


def unreadable(name: object, error: OSError) -> DragomanError:
    return DragomanError(f"Cannot read {name}: {error.strerror or error}. Check the name and permissions.")


class Decoder:
    """Decodes one stream. Once it has been read, `encoding` says how it was saved."""

    def __init__(self, name: str, encoding: str | None = None, declared: str | None = None) -> None:
        self.encoding = Encoding()
        self._name = name
        self._chosen = _chosen_codec(encoding) if encoding else None
        self._declared = _declared_codec(declared) if declared else None
        self._decoder: codecs.IncrementalDecoder = codecs.getincrementaldecoder("utf-8")()
        self._undecided = False
        self._first_legacy_line: int | None = None
        self._line_feeds = self._returns = 0

    def decode(self, chunks: Iterable[bytes]) -> Iterator[str]:
        """Text as soon as it is certain. The text before a fault is yielded before the error is raised."""
        chunks = iter(chunks)
        head = _read_head(chunks)
        self._begin(head)
        blocks: Iterable[bytes] = itertools.chain([head[len(self.encoding.bom) :]], chunks)
        if self._undecided:
            blocks = _whole_lines(blocks)
        for block in blocks:
            if self._undecided and not block.isascii():
                self._decide(block)
            yield from self._decode_block(block)
        yield from self._decode_block(b"", final=True)

    def _begin(self, head: bytes) -> None:
        for signature, kind in _SIGNATURES.items():
            if head.startswith(signature):
                raise DragomanError(f"{self._name} is binary ({kind}), not text. Save it as plain text.")
        bom = next((mark for mark in _BYTE_ORDER_MARKS if head.startswith(mark)), b"")
        codec = _BYTE_ORDER_MARKS.get(bom) or self._chosen or _unmarked_utf16(head) or self._declared
        if codec in ("utf-16", "utf-32"):
            codec += "-be" if head.startswith(b"\0") else "-le"
        if bom and head.startswith(2 * bom):  # A program that kept the mark as text has saved it again.
            bom *= 2
        self._undecided = codec is None
        self._use(Encoding(codec or "utf-8", bom))

    def _use(self, encoding: Encoding) -> None:
        self.encoding = encoding
        self._decoder = codecs.getincrementaldecoder(encoding.codec)()

    def _decide(self, block: bytes) -> None:
        self._undecided = False
        foreign = _FIRST_FOREIGN.search(block)
        assert foreign
        if _is_utf8(foreign[0], whole=len(foreign[0]) < _MOST_HELD // 2):
            return
        if _SURELY_UTF8.search(foreign[0]) or self._looks_binary(block):
            return  # Decoding it as UTF-8 will say where the fault is.
        self._first_legacy_line = self._line_after(block[: foreign.start()].decode("ascii"))
        self._use(Encoding("cp1252"))
        warnings.warn(
            f"{self._name}, line {self._first_legacy_line} is not UTF-8, so the file is read as "
            "Windows-1252. If accents look wrong, name its encoding (--encoding).",
            DragomanWarning,
            stacklevel=2,
        )

    def _looks_binary(self, block: bytes) -> bool:
        narrow = self.encoding.codec in ("utf-8", "cp1252")
        return narrow and _binary_line(block[:_SAMPLE].decode("latin-1")) is not None

    def _decode_block(self, block: bytes, final: bool = False) -> Iterator[str]:
        fault = None
        if self._first_legacy_line and (clash := _SURELY_UTF8.search(block)):
            block = block[: clash.start()]
            fault = f"this line is UTF-8, but line {self._first_legacy_line} is not"
        try:
            text = self._decoder.decode(block, final)
        except UnicodeDecodeError as error:
            text = error.object[: error.start].decode(self.encoding.codec, "ignore")
            fault = f"the byte 0x{error.object[error.start]:02X} is not valid {self.encoding.codec.upper()}"
        binary = None if self._chosen else _binary_line(text)
        text = text[:binary]
        yield text
        if binary is not None or (fault and self._looks_binary(block)):
            raise DragomanError(
                f"{self._name}, line {self._line_after(text)}: this is binary data, not text. "
                "Save it as plain text, or name its encoding (--encoding)."
            )
        if fault:
            raise DragomanError(
                f"{self._name}, line {self._line_after(text)}: {fault}. "
                "Mend the line, or name the file's encoding (--encoding)."
            )
        self._line_feeds += text.count("\n")
        self._returns += 0 if self._line_feeds else text.count("\r")

    def _line_after(self, text: str) -> int:
        return 1 + (self._line_feeds + text.count("\n") or self._returns + text.count("\r"))


def _read_head(chunks: Iterator[bytes]) -> bytes:
    """Enough bytes to tell the encoding, without ever waiting for more than the first line."""
    head = b""
    for chunk in chunks:
        head += chunk
        if len(head) >= _SAMPLE or b"\n" in head:
            break
    return head


def _whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, cut at line ends, so that how they arrived cannot change a decision."""
    held = b""
    for chunk in chunks:
        held += chunk
        cut = 1 + max(held.rfind(b"\n"), held.rfind(b"\r")) or (len(held) if len(held) > _MOST_HELD else 0)
        if cut:
            yield held[:cut]
            held = held[cut:]
    yield held


def _unmarked_utf16(head: bytes) -> str | None:
    evidence = {codec: _utf16_evidence(head[:_SAMPLE], codec) for codec in ("utf-16-le", "utf-16-be")}
    return max(evidence, key=evidence.__getitem__) if any(evidence.values()) else None


def _utf16_evidence(sample: bytes, codec: str) -> int:
    """How many characters are alphabetic or ASCII. Read as UTF-16, 8-bit text gives only ideographs."""
    try:
        text = codecs.getincrementaldecoder(codec)().decode(sample)
    except UnicodeDecodeError:
        return 0
    if b"\0" not in sample or _NOT_TEXT.search(text):
        return 0
    low = sum(character < "\u0800" for character in text)
    # Chinese or Hindi shows by its line ends, unless a stray zero before one LF explains them.
    lined = 2 * text.count("\n") >= max(1, sample.count(b"\n")) and (low > 2 or not _is_utf8(sample))
    return low if lined or low >= max(min(2, len(text)), len(text) / 3) else 0


def _is_utf8(data: bytes, whole: bool = False) -> bool:
    try:
        codecs.utf_8_decode(data, "strict", whole)
    except UnicodeDecodeError:
        return False
    return True


def _binary_line(text: str) -> int | None:
    """Where the first line of binary data begins. A stray NUL in a sentence is only dirt."""
    for line in _LINE_WITH_NUL.finditer(text) if "\0" in text else ():
        if "\0\0" in line[0] or len(_CONTROL.findall(line[0])) > 2:
            return line.start()
    return None


def _lookup(label: str) -> str | None:
    try:
        "a".encode(label)  # Unlike codecs.lookup, this refuses codecs that are not for text.
    except (LookupError, ValueError):
        return None
    return codecs.lookup(label).name.removesuffix("-sig")


def _chosen_codec(label: str) -> str:
    if codec := _lookup(label):
        return codec
    raise DragomanError(f"Unknown encoding '{label}'. Use a name such as utf-8, utf-16 or windows-1252.")


def _declared_codec(label: str) -> str | None:
    """Editors save a file anew and leave its declaration, so one that the bytes can refute is not trusted."""
    codec = _lookup(label)
    return None if codec is None or codec == "ascii" or codec.startswith("utf") else codec
