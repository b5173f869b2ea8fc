"""Decodes the strings that a source's font shows into text and widths.

The tables of glyph names, standard metrics and Adobe's character collections are pdfminer's. Its font classes
are not used, since they do not tell which bytes make a glyph, and put no bound on the ranges of a CMap.
"""

import contextlib
import itertools
import re
import statistics
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from pdfminer.encodingdb import EncodingDB, name2unicode

from dragoman.documents.pdf.content.faces import describe_font
from dragoman.documents.pdf.content.operators import BrokenStreamError, operations, tokens
from dragoman.documents.pdf.layout import UNKNOWN
from dragoman.documents.pdf.objects import entry, items, number, stream_data

WORD, BLANK = "word", "blank"

_BUILT_IN = re.compile(rb"dup\s+(\d{1,3})\s*/([^\s/]+)\s+put")
_NUMBERED = re.compile(r"a?(\d{1,3})")
_BASE_FONTS = {"Arial": "Helvetica", "TimesNewRoman": "Times-Roman", "CourierNew": "Courier"}
# TeX's bitmap fonts name their glyphs by number. These are the places where its encodings leave ASCII.
_TEX = {11: "ff", 12: "fi", 13: "fl", 14: "ffi", 15: "ffl", 16: "“", 17: "”", 21: "–", 22: "—"}
_TEX |= {27: "ff", 28: "fi", 29: "fl", 30: "ffi", 31: "ffl", 39: "’", 96: "‘", 136: "•"}
# Computer Modern's own encoding, where it leaves the standard one.
_OLD_TEX = dict(enumerate([*"ΓΔΘΛΞΠΣΥΦΨΩ", "ff", "fi", "fl", "ffi", "ffl", *"ıȷ`´ˇ˘¯˚¸ßæœøÆŒØ"]))
_OLD_TEX |= {34: "”", 92: "“", 123: "–", 124: "—", 127: "¨"}
_PRESENTATION_FORMS = re.compile("[\ufb00-\ufb06\u2e80-\u2fdf\uf900-\ufaff\ufe10-\ufe19\ufe30-\ufe48]")
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# Unicode gives these radicals no decomposition, though fonts draw the character with the same glyph.
_RADICALS = str.maketrans(
    "⺟⺠⻁⻄⻅⻆⻉⻋⻑⻓⻔⻘⻙⻚⻛⻜⻝⻢⻣⻤⻥⻦⻨⻩⻫⻬⻭⻮⻯⻰⻲",
    "母民虎西见角贝车長长门青韦页风飞食马骨鬼鱼鸟麦黄斉齐歯齿竜龙亀",
)
_MOST_RANGES = 1000
"""Of those too long to spell out."""
_LONGEST_TEXT = 32


class Glyphs(NamedTuple):
    """One or more of a kind, in a row."""

    codes: bytes
    text: str
    kind: str
    """`WORD`, `BLANK`, or else the character."""
    width: float
    """At size 1."""
    glyphs: int
    spaces: int
    """How many of them word spacing applies to."""


class _Ranges:
    """Values by code. A range stays one, since a few bytes can state billions of codes."""

    def __init__(self) -> None:
        self.single: dict[int, Any] = {}
        self._blocks: dict[int, list[tuple[int, int, Any]]] = {}
        self._long: list[tuple[int, int, Any]] = []

    def add(self, first: int, last: int, value: Any) -> None:
        ranges = self._blocks.setdefault(first >> 8, []) if first >> 8 == last >> 8 else self._long
        if len(ranges) < _MOST_RANGES:
            ranges.append((first, last, value))

    def find(self, code: int) -> tuple[Any, int]:
        """Its range's value or None, and its place in that range."""
        if code in self.single:
            return self.single[code], 0
        for first, last, value in itertools.chain(self._blocks.get(code >> 8, ()), self._long):
            if first <= code <= last:
                return value, code - first
        return None, 0


class _CMap:
    """One that the file holds: from codes to text, or to character ids."""

    def __init__(self, data: bytes) -> None:
        self.values = _Ranges()
        self.spaces: list[tuple[bytes, bytes]] = []
        self.parent = ""
        with contextlib.suppress(BrokenStreamError):
            for operator, operands, _, _ in operations(data):
                if operator.startswith((b"end", b"usecmap")):
                    self._read(operator, operands)

    def _read(self, operator: bytes, operands: bytes) -> None:
        found = tokens(operands)
        if operator == b"usecmap":
            self.parent = str(found[-1]) if found else ""
        elif operator == b"endcodespacerange":
            pairs = zip(found[::2], found[1::2], strict=False)
            self.spaces += [(low, high) for low, high in pairs if type(low) is type(high) is bytes and low]
            del self.spaces[32:]
        elif operator in (b"endbfchar", b"endcidchar"):
            for code, value in zip(found[::2], found[1::2], strict=False):
                if isinstance(code, bytes):
                    self.values.single[int.from_bytes(code)] = value
        elif operator in (b"endbfrange", b"endcidrange"):
            # An array of values ends a stretch of plain ranges, and belongs to the two codes before it.
            for stretch in operands.split(b"]"):
                plain, _, listed = stretch.partition(b"[")
                found = tokens(plain)
                for low, high, value in zip(found[::3], found[1::3], found[2::3], strict=False):
                    if isinstance(low, bytes) and isinstance(high, bytes):
                        self.values.add(int.from_bytes(low), int.from_bytes(high), value)
                if len(found) > 1 and isinstance(found[-2], bytes):
                    self.values.single.update(enumerate(tokens(listed), int.from_bytes(found[-2])))

    def text(self, code: int) -> str | None:
        value, offset = self.values.find(code)
        if not isinstance(value, bytes) or not value.strip(b"\x00"):
            return None
        text = value.decode("utf-16-be", "replace") if len(value) > 1 else chr(value[0])
        return text[:-1] + chr(min(ord(text[-1]) + offset, 0x10FFFF))


class Decoder:
    def __init__(self, reference: Any) -> None:
        self.is_vertical = False
        self.em = 1.0
        """The size of its letters at size 1. A Type 3 font may draw them at any."""
        self._glyphs: dict[bytes, Glyphs] = {}
        self._strings: dict[bytes, tuple[Glyphs, ...]] = {}
        self._to_unicode = _CMap(stream_data(entry(reference, "/ToUnicode")))
        self._split: Callable[[bytes], Iterator[bytes]]
        self._look_up: Callable[[bytes], tuple[str | None, float]]
        if entry(reference, "/Subtype") == "/Type0":
            descendant = next(iter(items(entry(reference, "/DescendantFonts"))), None)
            descriptor = entry(descendant, "/FontDescriptor")
            composite = _Composite(entry(reference, "/Encoding"), descendant)
            self._split, self._look_up = composite.split, composite.look_up
            self.is_vertical = composite.is_vertical
            self.font = describe_font(reference, descriptor, False)
        else:
            descriptor = entry(reference, "/FontDescriptor")
            simple = _Simple(reference, descriptor)
            self._split, self._look_up, self.em = _single_bytes, simple.look_up, simple.em
            self.font = describe_font(reference, descriptor, self._has_even_widths(simple))

    def _has_even_widths(self, simple: "_Simple") -> bool:
        widths = {
            self._to_unicode.text(code) or simple.texts.get(code): w for code, w in simple.widths.items()
        }
        narrow, broad = ({widths[c] for c in letters if widths.get(c)} for letters in ("iljt", "mwMonea"))
        is_half_width = narrow == {0.5}  # The Latin letters of a Chinese or Japanese font.
        return len(narrow) == 1 and narrow == broad and not is_half_width

    def each(self, string: bytes) -> list[Glyphs]:
        return [self._glyphs.get(code) or self._glyph(code) for code in self._split(string)]

    def grouped(self, string: bytes) -> tuple[Glyphs, ...]:
        """Neighbours of one kind are put together."""
        found = self._strings.get(string)
        if found is None:
            groups = (
                list(group) for _, group in itertools.groupby(self.each(string), lambda each: each.kind)
            )
            found = tuple(group[0] if len(group) == 1 else _together(group) for group in groups)
            if len(string) <= 16:
                self._strings[string] = found
        return found

    def _glyph(self, code: bytes) -> Glyphs:
        text, width = self._look_up(code)
        text = plain_letters(self._to_unicode.text(int.from_bytes(code)) or text or UNKNOWN)[:_LONGEST_TEXT]
        if text.isspace():
            text, kind = " ", BLANK
        else:
            kind = WORD if text[:1].isalnum() and unicodedata.category(text[0]) != "Lm" else text
        glyph = self._glyphs[code] = Glyphs(code, text, kind, width, 1, code == b" ")
        return glyph


def plain_letters(text: str) -> str:
    """Ligatures are spelt out, and other forms that only a typesetter needs become the usual characters."""
    if text.isascii() and text.isprintable():
        return text
    text = _PRESENTATION_FORMS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return _NOT_TEXT.sub(UNKNOWN, text.translate(_RADICALS).replace("\ufeff", " ").replace("\u200b", " "))


def _together(group: list[Glyphs]) -> Glyphs:
    codes, texts, kinds, widths, _, spaces = zip(*group, strict=True)
    text = " " if kinds[0] == BLANK else "".join(texts)
    return Glyphs(b"".join(codes), text, kinds[0], sum(widths), len(group), sum(spaces))


def _single_bytes(string: bytes) -> Iterator[bytes]:
    return (string[at : at + 1] for at in range(len(string)))


class _Simple:
    """A font with one byte for each glyph."""

    def __init__(self, font: Any, descriptor: Any) -> None:
        is_type_3 = entry(font, "/Subtype") == "/Type3"
        name = str(entry(font, "/BaseFont"))[1:].rpartition("+")[2]
        self.texts = {} if is_type_3 else _base_encoding(font, descriptor, name)
        code = 0
        for item in items(entry(font, "/Encoding", "/Differences")):
            if isinstance(item, str):
                self.texts[code] = _named(item[1:], code if is_type_3 else None)
                code += 1
            else:
                code = int(number(item))
        matrix = [number(item) for item in items(entry(font, "/FontMatrix"))]
        scale = matrix[0] if is_type_3 and matrix else 0.001
        first = int(number(entry(font, "/FirstChar")))
        widths = items(entry(font, "/Widths"))[:256]
        self.widths = {code: number(width) * scale for code, width in enumerate(widths, first)}
        self._missing = number(entry(descriptor, "/MissingWidth")) * scale
        if not widths:
            standard = _standard_widths(name)
            self.widths = {code: standard.get(text, 500) / 1000 for code, text in self.texts.items()}
            self._missing = 0.5
        usual = statistics.median([abs(width) for width in self.widths.values() if width] or [0.5])
        self.em = usual / 0.52 if is_type_3 and not 0.25 < usual < 1.3 else 1.0

    def look_up(self, code: bytes) -> tuple[str | None, float]:
        return self.texts.get(code[0]), self.widths.get(code[0], self._missing)


def _base_encoding(font: Any, descriptor: Any, name: str) -> dict[int, str]:
    encoding = entry(font, "/Encoding")
    stated = encoding if isinstance(encoding, str) else entry(encoding, "/BaseEncoding")
    if str(stated)[1:] in EncodingDB.encodings:
        table = EncodingDB.encodings[str(stated)[1:]]
        return table | {160: " ", 173: "-", 127: "•"} if stated == "/WinAnsiEncoding" else dict(table)
    program = stream_data(entry(descriptor, "/FontFile")).partition(b"eexec")[0]
    if built_in := _BUILT_IN.findall(program):
        return {int(code): _named(glyph.decode("latin-1")) for code, glyph in built_in}
    if describe_font(font, descriptor, False).is_math:
        return {32: " "} if re.search("symbol|dingbat|wingding", name, re.I) else {}
    if entry(font, "/Subtype") == "/TrueType":
        # A symbolic subset numbers its glyphs as it likes, and mostly from the lowest codes.
        is_symbolic = int(number(entry(descriptor, "/Flags"))) & 4 and entry(descriptor, "/FontFile2")
        return {} if is_symbolic and number(entry(font, "/FirstChar")) < 32 else dict(EncodingDB.win2unicode)
    if re.match(r"CM[A-Z]+\d", name):
        return EncodingDB.std2unicode | _OLD_TEX
    return dict(EncodingDB.std2unicode)


def _named(name: str, tex_code: int | None = None) -> str:
    numbered = _NUMBERED.fullmatch(name)
    if numbered and int(numbered[1]) == tex_code:
        return _TEX.get(tex_code, chr(tex_code) if 32 < tex_code < 127 else UNKNOWN)
    try:
        return name2unicode(name[:100])
    except (KeyError, ValueError):
        return UNKNOWN


def _standard_widths(name: str) -> dict[str, float]:
    from pdfminer.fontmetrics import FONT_METRICS  # Few files leave out their widths.

    known = name if name in FONT_METRICS else _BASE_FONTS.get(re.split("[-,]|PS|MT", name)[0], "Helvetica")
    return dict(FONT_METRICS[known][1])


class _Composite:
    """A Type 0 font. Its encoding cuts a string into codes, and gives each a character id."""

    def __init__(self, encoding: Any, descendant: Any) -> None:
        self._own = _CMap(stream_data(encoding))
        name = (encoding if isinstance(encoding, str) else self._own.parent)[1:]
        self.is_vertical = name.endswith("-V") or name == "V" or entry(encoding, "/WMode") == 1
        self._tree: dict[int, Any] = {}
        self._descendant = descendant
        self._texts: dict[int, str] | None = None
        if re.fullmatch(r"[\w-]{1,40}", name) and not name.startswith(("Identity", "to-")):
            from pdfminer.cmapdb import CMapDB

            with contextlib.suppress(CMapDB.CMapNotFound):
                self._tree = getattr(CMapDB.get_cmap(name), "code2cid", {})
        self._default = number(entry(descendant, "/DW"), 1000)
        self._widths = _Ranges()
        listed = items(entry(descendant, "/W"))[::-1]
        while len(listed) > 1:
            first, second = int(number(listed.pop())), listed.pop()
            if isinstance(second, list):
                self._widths.single.update(enumerate(items(second), first))
            elif listed:
                self._widths.add(first, int(number(second)), listed.pop())

    def split(self, string: bytes) -> Iterator[bytes]:
        at = 0
        while at < len(string):
            length = self._length(string[at : at + 4]) if self._tree or self._own.spaces else 2
            yield string[at : at + length]
            at += length

    def _length(self, ahead: bytes) -> int:
        for low, high in self._own.spaces:
            if all(least <= byte <= most for least, byte, most in zip(low, ahead, high, strict=False)):
                return len(low)
        return self._in_tree(ahead)[1] if self._tree else 2

    def _in_tree(self, ahead: bytes) -> tuple[int, int]:
        """The character id, and the length of its code."""
        node: Any = self._tree
        for length, byte in enumerate(ahead, 1):
            node = node.get(byte, 0)
            if not isinstance(node, dict):
                return node, length
        return 0, len(ahead)

    def look_up(self, code: bytes) -> tuple[str | None, float]:
        value, offset = self._own.values.find(int.from_bytes(code))
        if isinstance(value, float):
            cid = int(value) + offset
        else:
            cid = self._in_tree(code)[0] if self._tree else int.from_bytes(code)
        width = 1.0 if self.is_vertical else number(self._widths.find(cid)[0], self._default) / 1000
        return self._text(cid), width

    def _text(self, cid: int) -> str | None:
        if self._texts is None:
            self._texts = _collection(str(entry(self._descendant, "/CIDSystemInfo", "/Ordering")))
        return self._texts.get(cid)


def _collection(ordering: str) -> dict[int, str]:
    """By character id, the text in one of Adobe's collections."""
    if ordering not in ("Japan1", "GB1", "CNS1", "Korea1"):
        return {}
    from pdfminer.cmapdb import CMapDB

    return CMapDB.get_unicode_map(f"Adobe-{ordering}").cid2unichr
