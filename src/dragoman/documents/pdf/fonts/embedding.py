"""One font in one output: the glyphs that are shown, and their subset as a Type 0 font."""

import hashlib
import itertools
import re
import struct
from collections.abc import Sequence
from typing import Any

import uharfbuzz as hb
from pypdf import PdfWriter
from pypdf.generic import (
    ArrayObject,
    DecodedStreamObject,
    DictionaryObject,
    IndirectObject,
    NameObject,
    NumberObject,
    TextStringObject,
)

from dragoman.errors import DragomanError

_SYMBOLIC, _ITALIC = 4, 64
_LAYOUT_TABLES = (b"GSUB", b"GPOS", b"GDEF", b"BASE", b"MATH", b"STAT", b"vhea", b"vmtx", b"VORG")
_CMAP = """/CIDInit /ProcSet findresource begin
12 dict begin
begincmap
/CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def
/CMapName /Adobe-Identity-UCS def
/CMapType 2 def
1 begincodespacerange
<0000> <FFFF>
endcodespacerange
{}endcmap
CMapName currentdict /CMap defineresource pop
end
end
"""


class FontProgram:
    """A glyph's code is its number in the font, so pages can be written before the subset is made."""

    def __init__(self, face: hb.Face, path: str, axes: Sequence[tuple[str, float]]) -> None:
        """`axes` choose an instance of a variable font."""
        self.font = hb.Font(face)
        self.font.set_variations(dict(axes))
        self.upem = face.upem
        self.texts: dict[int, str] = {}
        """What each glyph that is shown stands for."""
        self.path, self._axes = path, axes

    def dictionary(self, writer: PdfWriter) -> DictionaryObject:
        face, glyphs = self.font.face, sorted(self.texts)
        subset = self._subset(glyphs)
        digest = hashlib.sha256(subset.blob.data).digest()
        tag = "".join(chr(ord("A") + byte % 26) for byte in digest[:6])
        own_name = face.get_name(hb.OTNameIdPredefined.POSTSCRIPT_NAME) or "Font"
        name = f"/{tag}+{re.sub('[^A-Za-z0-9-]', '', own_name)}"
        if "glyf" in subset.table_tags:
            data = subset.blob.data
            kind = {"/Subtype": "/CIDFontType2", "/CIDToGIDMap": "/Identity"}
            file = {"/FontFile2": _stream(writer, data, {"/Length1": len(data)})}
        else:
            data = subset.reference_table("CFF ").data
            kind = {"/Subtype": "/CIDFontType0"}
            file = {"/FontFile3": _stream(writer, data, {"/Subtype": "/CIDFontType0C"})}
        descendant = {
            "/Type": "/Font",
            **kind,
            "/BaseFont": name,
            "/CIDSystemInfo": {"/Registry": "Adobe", "/Ordering": "Identity", "/Supplement": 0},
            "/FontDescriptor": writer._add_object(_object({**self._descriptor(), "/FontName": name, **file})),
            "/W": [each for glyph in glyphs for each in (glyph, [self.width(glyph)])],
        }
        return _object(
            {
                "/Type": "/Font",
                "/Subtype": "/Type0",
                "/BaseFont": name,
                "/Encoding": "/Identity-H",
                "/DescendantFonts": [writer._add_object(_object(descendant))],
                "/ToUnicode": _stream(writer, self._to_unicode(), {}),
            }
        )

    def width(self, glyph: int) -> int:
        """In thousandths of the size. Some viewers drop any fraction."""
        return round(1000 * self.font.get_glyph_h_advance(glyph) / self.upem)

    def _subset(self, glyphs: Sequence[int]) -> hb.Face:
        """Glyphs keep their numbers, with gaps between, which costs an East Asian font over 100 kB.

        Most of those have an identifier for each glyph that is its number anyway, and so need no gaps.
        """
        flags = hb.SubsetFlags
        with_gaps = self._cut(glyphs, flags.RETAIN_GIDS | flags.CFF_IDENTITY_CHARSET)
        has_identifiers = "CFF " in self.font.face.table_tags and self.font.get_glyph_name(0) is None
        if has_identifiers and self._cut(glyphs, flags.RETAIN_GIDS).blob.data == with_gaps.blob.data:
            return self._cut(glyphs, 0)
        return with_gaps

    def _cut(self, glyphs: Sequence[int], flags: int) -> hb.Face:
        face, wanted = self.font.face, hb.SubsetInput()
        wanted.glyph_set.update(hb.Set(glyphs))
        wanted.drop_table_tag_set.update(hb.Set(int.from_bytes(tag) for tag in _LAYOUT_TABLES))
        wanted.flags = hb.SubsetFlags.DOWNGRADE_CFF2 | hb.SubsetFlags.NO_LAYOUT_CLOSURE | flags
        if face.has_var_data:
            wanted.pin_all_axes_to_default(face)
        for axis, value in self._axes:
            wanted.pin_axis_location(face, axis, value)
        try:
            return wanted.subset(face)
        except RuntimeError as error:
            raise DragomanError(f"The font {self.path} is damaged. Name another with --font.") from error

    def _descriptor(self) -> dict[str, Any]:
        font, scale = self.font, 1000 / self.upem
        box = struct.unpack(">4h", font.face.reference_table("head").data[36:44])
        extents = font.get_font_extents("ltr")
        # Programs take these for the height of a line, for which many fonts claim far too much.
        ascent, descent = min(scale * extents.ascender, 900), max(scale * extents.descender, -220)
        is_italic = font.get_style_value(hb.StyleTag.ITALIC) > 0
        return {
            "/Type": "/FontDescriptor",
            "/Flags": _SYMBOLIC | _ITALIC * is_italic,
            "/FontBBox": [round(scale * side) for side in box],
            "/ItalicAngle": round(font.get_style_value(hb.StyleTag.SLANT_ANGLE)),
            "/Ascent": round(ascent),
            "/Descent": round(descent),
            "/CapHeight": round(scale * font.get_metric_position_with_fallback(hb.OTMetricsTag.CAP_HEIGHT)),
            "/StemV": round(font.get_style_value(hb.StyleTag.WEIGHT) / 5),
        }

    def _to_unicode(self) -> bytes:
        known = sorted((glyph, text) for glyph, text in self.texts.items() if text)
        lines = iter([f"<{glyph:04X}> <{text.encode('utf-16-be').hex().upper()}>\n" for glyph, text in known])
        blocks = []
        while block := list(itertools.islice(lines, 100)):
            blocks.append(f"{len(block)} beginbfchar\n{''.join(block)}endbfchar\n")
        return _CMAP.format("".join(blocks)).encode()


def _stream(writer: PdfWriter, data: bytes, entries: dict[str, Any]) -> IndirectObject:
    stream = DecodedStreamObject()
    stream.set_data(data)
    stream.update(_object(entries))
    return writer._add_object(stream.flate_encode())


def _object(value: Any) -> Any:
    """A string that begins with a slash is a name."""
    if isinstance(value, dict):
        return DictionaryObject({NameObject(key): _object(each) for key, each in value.items()})
    if isinstance(value, list):
        return ArrayObject(map(_object, value))
    if isinstance(value, str):
        return NameObject(value) if value.startswith("/") else TextStringObject(value)
    return NumberObject(value) if isinstance(value, int) else value
