"""The font files of this computer, and the order in which they are tried for a character."""

import functools
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import uharfbuzz as hb

from dragoman.errors import DragomanError

_SUFFIXES = (".ttf", ".otf", ".ttc", ".otc")
_NOT_TO_EMBED = 0x0302  # In OS/2's fsType: a restricted licence, no subsetting, or bitmaps only.
_MAY_EMBED = 0x000C  # These two override a restricted licence.
_BOXES = ("lastresort", "last resort", "adobe blank", "adobe notdef")
"""Families that have something for every character, though never the character itself."""

_WESTERN = {
    "serif": "Liberation Serif, Times New Roman, Tinos, Noto Serif, Times, DejaVu Serif, FreeSerif",
    "sans": "Liberation Sans, Arial, Arimo, Helvetica, Noto Sans, DejaVu Sans, Segoe UI, FreeSans",
    "mono": "Liberation Mono, Courier New, Cousine, Noto Sans Mono, DejaVu Sans Mono, Menlo, Consolas",
}
"""Those that come first have the widths of Times, Helvetica and Courier."""
_NOTO = "Noto {0} CJK {1}, Noto {0} {1}, Source Han {0} {2}"
_REGIONAL = {
    "SC": ("SC", "Songti SC, SimSun", "PingFang SC, Hiragino Sans GB, Heiti SC, Microsoft YaHei, SimHei"),
    "TC": ("TC", "Songti TC, PMingLiU", "PingFang TC, Heiti TC, Microsoft JhengHei"),
    "HK": ("HC", "Songti TC, MingLiU_HKSCS", "PingFang HK, Heiti TC, Microsoft JhengHei"),
    "JP": (
        "",
        "Hiragino Mincho ProN, Yu Mincho, MS Mincho, IPAexMincho",
        "Hiragino Sans, Hiragino Kaku Gothic ProN, Yu Gothic, Meiryo, MS Gothic, IPAexGothic",
    ),
    "KR": ("K", "AppleMyungjo, Batang, NanumMyeongjo", "Apple SD Gothic Neo, Malgun Gothic, NanumGothic"),
}
"""One Han character has different forms by region. Adobe's name for each, and its serif and sans fonts."""


class FontFile(NamedTuple):
    """One font of a file, which may be a collection."""

    family: str
    """In lower case."""
    path: str
    number: int

    def open(self) -> hb.Face:
        return hb.Face(hb.Blob.from_file_path(self.path), self.number)


def font_folders() -> list[Path]:
    home = Path(os.path.expanduser("~"))  # noqa: PTH111  Path.home() fails for a user without one.
    if sys.platform == "win32":
        local = Path(os.environ.get("LOCALAPPDATA", home))
        return [Path(os.environ.get("WINDIR", "C:/Windows"), "Fonts"), local / "Microsoft/Windows/Fonts"]
    if sys.platform == "darwin":
        return [Path("/System/Library/Fonts"), Path("/Library/Fonts"), home / "Library/Fonts"]
    shared = (os.environ.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share").split(":")
    own = os.environ.get("XDG_DATA_HOME") or home / ".local/share"
    return [*(Path(folder, "fonts") for folder in (*shared, own) if folder), home / ".fonts"]


@functools.cache
def fonts_under(folders: tuple[Path, ...]) -> list[FontFile]:
    """Only the names are read, which takes a tenth of a millisecond for each."""
    paths = {str(Path(at, name)) for top in folders for at, _, names in os.walk(top) for name in names}
    return _fonts_in(paths)


def _fonts_in(paths: Iterable[str]) -> list[FontFile]:
    found = (font for path in paths if path.lower().endswith(_SUFFIXES) for font in _fonts_of(path))
    return sorted(font for font in found if not any(name in font.family for name in _BOXES))


def _fonts_of(path: str) -> Iterator[FontFile]:
    try:
        blob = hb.Blob.from_file_path(path)
    except (hb.HarfBuzzError, UnicodeError):
        return
    for number in range(hb.Face(blob).count):
        face = hb.Face(blob, number)
        names = hb.OTNameIdPredefined
        family = face.get_name(names.TYPOGRAPHIC_FAMILY, "en") or face.get_name(names.FONT_FAMILY, "en")
        yield FontFile((family or "").lower(), path, number)


def can_embed(face: hb.Face) -> bool:
    """It has plain outlines, and its maker allows a subset in a document."""
    rights = int.from_bytes(face.reference_table("OS/2").data[8:10])
    if rights & _MAY_EMBED:
        rights &= ~0x0002
    tables = set(face.table_tags)
    is_coloured = not tables.isdisjoint(("COLR", "CBDT", "sbix"))
    return not (rights & _NOT_TO_EMBED or is_coloured or tables.isdisjoint(("glyf", "CFF ", "CFF2")))


def chosen_fonts(path: Path) -> list[FontFile]:
    """Those of the user's file, and after them the others of their families that lie beside it."""
    if not path.is_file():
        raise DragomanError(f"There is no font file {path}. Give --font a .ttf, .otf or .ttc file.")
    own = list(_fonts_of(str(path)))
    if not own:
        raise DragomanError(f"{path} is no TrueType or OpenType font. Give --font a .ttf, .otf or .ttc file.")
    if not any(can_embed(font.open()) for font in own):
        raise DragomanError(
            f"{path} cannot be embedded in a PDF: its licence forbids that, or it has no plain outlines. "
            "Give --font another file."
        )
    families = {font.family for font in own}
    beside = _fonts_in(str(other) for other in path.parent.glob("*") if other != path and other.is_file())
    return own + [font for font in beside if font.family in families]


def families(fonts: Iterable[FontFile], kind: str, region: str) -> list[list[FontFile]]:
    """The best family first. `kind` is serif, sans or mono, and `region` one of SC, TC, HK, JP and KR."""
    grouped: dict[str, list[FontFile]] = {}
    for font in fonts:
        grouped.setdefault(font.family, []).append(font)
    kinds = dict.fromkeys((kind, "sans", "serif"))
    liked = [_WESTERN[each] for each in kinds]
    liked += [_regional(each, place) for place in dict.fromkeys((region, *_REGIONAL)) for each in kinds]
    names = [name.strip() for name in ",".join(liked).lower().split(",")]
    word = "serif" if kind == "serif" else "sans"

    def rank(family: str) -> tuple[int, bool, bool]:
        place = names.index(family) if family in names else len(names)
        return place, region.lower() not in family.split(), word not in family

    return [grouped[family] for family in sorted(grouped, key=rank)]


def _regional(kind: str, region: str) -> str:
    adobe, serif, sans = _REGIONAL[region]
    noto = _NOTO.format("Serif" if kind == "serif" else "Sans", region, adobe)
    return f"{noto}, {serif if kind == 'serif' else sans}"
