"""Tells markup that holds symbols (an exponent, a note's mark, an icon) from markup that holds prose."""

import re
from typing import Literal

from dragoman.languages.codes import known_language

Script = Literal["ordinal", "formula", "note", "prose"]

_SYMBOL = r"0-9A-Za-zµÅ\u0391-\u03c9"
_SYMBOLS = re.compile(rf"[{_SYMBOL}]+(?:(?<=\d)[.,]\d+)*")
_LONGEST_BASE = 30
_ENDING = "st|nd|rd|th|er|re|ère|ème|nde|es|e|º|ª|o|a"
ORDINAL_ENDING = re.compile(rf"(?:(?<=\d)|(?<=\d\.)(?=[ºª])|(?<=[IVX]{{2}})(?=e))(?:{_ENDING})\b")
_ABBREVIATIONS = frozenset({"Mme", "Mlle", "Mmes", "Mgr", "Dr", "Pr", "St", "Ste", "No", "no", "Nos", "nos"})
_UNIT = re.compile(r"[\d.,]*(?:[^\W\d_]|[kcdmnµμ]m|ft|yd|mi|mc|sin|cos|tan|log)?|\d+(?:[.,]\d+)?in")
_SIGNED = re.compile(r"[-−–+].*|\d*[-−–+]")
_NUMERAL = re.compile(r"\W*(?:[ivx]+|[IVX]+|(?:note|nb|n\.) ?\d+)\W*")
_NOTE_MARK = re.compile(r"\[\^?\d{1,4}\]|[*†‡]{1,3}|[\u200b-\u200d\u2060\ufeff]+")
_PAGE_NUMBER = re.compile(r"[\[{(]?(?:[Pp](?:g|age)?\.? ?)?\d{1,4}[\]})]?")
_PICTOGRAPH = re.compile(r"[¶§#🔗⚓↩↑∞\ue000-\uf8ff\ufe0e\ufe0f\u200b]{1,3}")
_ICON_FONT = re.compile(
    r"material[- ](?:icons|symbols)|google-symbols|wingdings|webdings|font ?awesome", re.I
)
# Wide ranges take milliseconds to compile, and few files need these.
_BASE = rf"(?:(?<![^\W{_SYMBOL}\u3040-\u9fff])(?:\d+[.,](?=\d))*[{_SYMBOL}]+)?\Z"
_WORD = r"[^\W\d_]{3}|[^\W\d_]{2}\s+[^\W\d_]|[\u3040-\u9fff]{2}"
_WHOLE_WORD = r"[^\W\d_a-z\u3000-\uffff][a-z]|[^\W\d_\u3000-\uffff]{4}"


def is_foreign(language: str, *native: str | None) -> bool:
    """Whether `language`, which a stretch of text declares, is none of those being translated from."""
    return bool(language) and _code(language) not in {_code(each) for each in native if each}


def _code(language: str) -> str:
    return known_language(language) or language.lower().partition("-")[0]


def is_icon_font(name: str) -> bool:
    """For a font's name, or a list of CSS classes. Such a font draws a word as a picture."""
    return bool(_ICON_FONT.search(name))


def is_note_mark(text: str) -> bool:
    return bool(_NOTE_MARK.fullmatch(text))


def is_page_number(text: str, after: str) -> bool:
    """A page's or a verse's number may touch the next word. An amount touches only its unit: 10km, 5th."""
    return bool(_PAGE_NUMBER.fullmatch(text) and re.match(_WHOLE_WORD, after))


def is_pictograph(text: str) -> bool:
    return bool(_PICTOGRAPH.fullmatch(text))


def base_before(text: str) -> str:
    """The number or the symbols with which `text` ends."""
    found = re.compile(_BASE).search(text, max(len(text) - _LONGEST_BASE, 0))
    return found[0] if found else ""


def base_after(text: str) -> str:
    found = _SYMBOLS.match(text)
    return found[0] if found else ""


def classify_script(before: str, text: str, after: str, *, lowered: bool, linked: bool) -> Script:
    """What raised or lowered `text` is, going by what touches it. `linked` is for one with a link in it."""
    base, text = base_before(before), text.strip()
    has_words = re.search(_WORD, text) and not _NUMERAL.fullmatch(text)
    if linked:
        return "prose" if has_words else "note"
    if lowered:
        if (base or base_after(after)) and " " not in text:
            return "formula"
    elif base + text in _ABBREVIATIONS or ORDINAL_ENDING.fullmatch(before[-2:] + text, len(before[-2:])):
        return "ordinal"
    if has_words:
        return "prose"
    if base:
        is_year = len(base) == 4 and base.isdigit()
        is_power = _UNIT.fullmatch(base) and not is_year and text[:1].isalnum()
        return "formula" if is_power or _SIGNED.fullmatch(text) else "note"
    is_isotope = text.isdigit() and re.fullmatch(r"[A-Z][a-z]?", base_after(after))
    return "formula" if is_isotope else "note"
