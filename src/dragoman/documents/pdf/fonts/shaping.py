"""Text into glyphs: a font for each character, shaping, and the operators that show the result."""

import itertools
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import regex
import uharfbuzz as hb
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, IndirectObject

from dragoman.documents.pdf.fonts import installed
from dragoman.documents.pdf.fonts.embedding import FontProgram
from dragoman.documents.pdf.fonts.installed import FontFile
from dragoman.documents.pdf.layout import Face
from dragoman.errors import DragomanError
from dragoman.languages.codes import language_name, language_script, language_tag

_SCRIPTS = frozenset(("Latn", "Cyrl", "Grek", "Armn", "Geor", "Ethi", "Hans", "Hant", "Jpan", "Kore"))
"""They run from left to right, keep their letters in order, and need no dictionary to break a line."""
_REGIONS = {"Hans": "SC", "Hant": "TC", "Jpan": "JP", "Kore": "KR"}
_SAMPLE_OF = {"SC": "这", "TC": "這", "HK": "這", "JP": "の"}
"""The font that has it also sets the punctuation that the region shares with English, and wider."""
_SHARED_PUNCTUATION = "“”‘’…—·"
_CLUSTER = regex.compile(r"\X")
_UNSEEN = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cc}]")
_EAST_ASIAN = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\u3000-\u303f\uff00-\uffef]")
_AS_TEXT = "which Dragoman cannot set in a PDF. Ask for its text instead, as a .md or .txt file (--output)."
_FEATURES = {"liga": False, "clig": False}  # Not every viewer finds "fi" in a ligature.


class Glyph(NamedTuple):
    """A glyph. Lengths are in thousandths of the size."""

    number: int
    text: str
    """Empty for all but the first of the glyphs that make up one character."""
    advance: float
    right: float
    up: float


class Shaped(NamedTuple):
    """Text in one font."""

    text: str
    width: float
    """At size 1."""
    font: FontProgram
    glyphs: Sequence[Glyph]


def refuse_script(name: str, language: str | None) -> None:
    if language and language_script(language) not in (*_SCRIPTS, None):
        raise DragomanError(
            f"The translation of {name} would be in the script of {language_name(language)}, {_AS_TEXT}"
        )


class Fonts:
    """For one output. `chosen` is the user's font, and the system's supply what that lacks."""

    def __init__(self, writer: PdfWriter, language: str | None, chosen: Path | None = None) -> None:
        self._writer, self._language = writer, language_tag(language) if language else "und"
        self._region = _region(self._language) if language else None
        self._chosen = installed.chosen_fonts(chosen) if chosen else []
        self._families: dict[str, list[list[FontFile]]] = {}
        self._programs: dict[tuple[FontFile, tuple[tuple[str, float], ...]], FontProgram] = {}
        self._members: dict[tuple[FontFile, bool, bool], list[FontProgram]] = {}
        self._found: dict[tuple[str, Face], FontProgram] = {}
        self._shaped: dict[tuple[str, Face], tuple[Shaped, ...]] = {}
        self._resources: dict[FontProgram, IndirectObject] = {}

    def shape(self, text: str, face: Face) -> tuple[Shaped, ...]:
        if (text, face) not in self._shaped:
            seen = unicodedata.normalize("NFC", _UNSEEN.sub("", text.replace("\t", " ").replace("\n", " ")))
            clusters = seen if seen.isascii() else _CLUSTER.findall(seen)
            groups = itertools.groupby(clusters, lambda cluster: self._font_for(cluster, face))
            self._shaped[text, face] = tuple(self._shape_in("".join(group), font) for font, group in groups)
        return self._shaped[text, face]

    def width(self, text: str, face: Face) -> float:
        """At size 1."""
        return sum(shaped.width for shaped in self.shape(text, face))

    def resource(self, shaped: Shaped) -> IndirectObject:
        """The font that a stream's resources must have, to show it."""
        if shaped.font not in self._resources:
            self._resources[shaped.font] = self._writer._add_object(DictionaryObject())
        return self._resources[shaped.font]

    def show(self, shaped: Shaped) -> bytes:
        """Operators that advance by its width, given its font at size 1 and no spacing or rise."""
        font, parts = shaped.font, ["[<"]
        rise = shift = 0.0
        is_exact = True
        for number, text, advance, right, up in shaped.glyphs:
            is_exact &= bool(text) and (font.texts.get(number) or text) == text
            font.texts[number] = font.texts.get(number) or text
            if up != rise:
                parts.append(f">]TJ {up / 1000:.3f} Ts [<")
                rise = up
            shift -= right
            if abs(shift) >= 1:
                parts.append(f">{round(shift)}<")
                shift -= round(shift)
            parts.append(f"{number:04x}")
            shift += font.width(number) - advance + right
        parts.append(f">{shift:.2f}]TJ" if abs(shift) >= 0.005 else ">]TJ")
        shown = "".join(parts).replace("<>", "") + " 0 Ts" * bool(rise)
        if not is_exact:  # The font's table from glyphs to text cannot say it.
            shown = f"/Span<</ActualText<feff{shaped.text.encode('utf-16-be').hex()}>>>BDC {shown} EMC"
        return shown.encode()

    def embed(self) -> None:
        """Once, after the last `show`."""
        for font, reference in self._resources.items():
            reference.get_object().update(font.dictionary(self._writer))  # type: ignore[union-attr]

    def _shape_in(self, text: str, font: FontProgram) -> Shaped:
        buffer = hb.Buffer()
        buffer.add_codepoints([ord(character) for character in text])
        buffer.language = self._language
        buffer.guess_segment_properties()
        hb.shape(font.font, buffer, _FEATURES)
        infos, scale = buffer.glyph_infos, 1000 / font.upem
        starts = sorted({info.cluster for info in infos})
        texts = {start: text[start:end] for start, end in itertools.pairwise([*starts, len(text)])}
        if not all(info.codepoint for info in infos):
            raise _missing(next(texts[info.cluster] for info in infos if not info.codepoint))
        glyphs = [
            Glyph(
                info.codepoint,
                texts.pop(info.cluster, ""),
                scale * at.x_advance,
                scale * at.x_offset,
                scale * at.y_offset,
            )
            for info, at in zip(infos, buffer.glyph_positions, strict=True)
        ]
        return Shaped(text, sum(glyph.advance for glyph in glyphs) / 1000, font, glyphs)

    def _font_for(self, cluster: str, face: Face) -> FontProgram:
        if (cluster, face) not in self._found:
            if unicodedata.bidirectional(cluster[0]) in ("R", "AL"):  # The model may state no language.
                raise DragomanError(f"The translation has words that run from right to left, {_AS_TEXT}")
            # HarfBuzz makes any space from the usual one, and a non-breaking hyphen from a hyphen.
            needed = " " if cluster.isspace() else cluster.replace("\u2011", "\u2010")
            choices = [needed]
            if cluster in _SHARED_PUNCTUATION and self._region in _SAMPLE_OF:
                choices.insert(0, needed + _SAMPLE_OF[self._region])
            fonts = (
                program
                for characters in choices
                for program in self._candidates(face)
                if all(program.font.get_nominal_glyph(ord(character)) for character in characters)
            )
            found = next(fonts, None)
            if found is None:
                raise _missing(cluster)
            self._found[cluster, face] = found
        return self._found[cluster, face]

    def _candidates(self, face: Face) -> Iterator[FontProgram]:
        """Files are opened only as far as the search goes."""
        if face.family not in self._families:
            system = installed.fonts_under(tuple(installed.font_folders()))
            self._families[face.family] = [
                family
                for fonts in (self._chosen, system)
                for family in installed.families(fonts, face.family, self._region or "SC")
            ]
        for family in self._families[face.family]:
            key = family[0], face.bold, face.italic
            if key not in self._members:
                self._members[key] = self._nearest_first(family, face)
            yield from self._members[key]

    def _nearest_first(self, family: Sequence[FontFile], face: Face) -> list[FontProgram]:
        weight, tags = 700 if face.bold else 400, hb.StyleTag
        programs = []
        for file in family:
            opened = file.open()
            if not installed.can_embed(opened):
                continue
            ideal = {"wght": weight, "wdth": 100, "ital": int(face.italic), "slnt": -12 * face.italic}
            axes = tuple(
                (axis.tag, min(max(ideal[axis.tag], axis.min_value), axis.max_value))
                for axis in opened.axis_infos
                if axis.tag in ideal
            )
            programs.append(self._programs.setdefault((file, axes), FontProgram(opened, file.path, axes)))

        def distance(program: FontProgram) -> tuple[bool, float, float]:
            style = program.font.get_style_value
            is_slanted = bool(style(tags.ITALIC) or style(tags.SLANT_ANGLE))
            return is_slanted != face.italic, abs(style(tags.WIDTH) - 100), abs(style(tags.WEIGHT) - weight)

        is_chosen = family[0] in self._chosen
        if is_chosen and not (face.bold or face.italic):  # The very file that was named, light or not.
            return sorted(programs, key=lambda each: (each.path != family[0].path, distance(each)))
        return sorted(programs, key=distance)


def _region(language: str) -> str | None:
    region = _REGIONS.get(language_script(language) or "")
    return "HK" if region == "TC" and language.endswith(("HK", "MO", "yue")) else region


def _missing(cluster: str) -> DragomanError:
    described = ", ".join(f"U+{ord(each):04X} {unicodedata.name(each, '')}".strip() for each in cluster)
    if _EAST_ASIAN.match(cluster):
        font = "Noto Sans CJK (on Debian and Ubuntu: apt install fonts-noto-cjk)"
    elif regex.match(r"[\p{Latin}\p{Cyrillic}\p{Greek}\p{ASCII}]", cluster):
        font = "Liberation or Noto Sans (on Debian and Ubuntu: apt install fonts-liberation fonts-noto-core)"
    else:
        font = "the Noto fonts (on Debian and Ubuntu: apt install fonts-noto-core fonts-symbola)"
    return DragomanError(
        f"No installed font has '{cluster}' ({described}), which the translated PDF needs. "
        f"Install {font}. Or name a font that has it with --font."
    )
