"""Guesses what a source's font looks like, and whether it is for prose, from its name and descriptor."""

import re
from typing import Any, Literal

from dragoman.documents.non_prose import is_icon_font
from dragoman.documents.pdf.layout import Face, SourceFont
from dragoman.documents.pdf.objects import entry, number

_MATH = re.compile(
    r"^(?:cm(?:mi|b?sy|ex)|ms[ab]m|eu[frse][mbx]\d|rsfs|stmary|wasy|lasy|esint|bbm|dsrom|line\d|lcircle"
    r"|[rn]?[tp]xb?(?:mi|sy|ex)|newtxb?mi|mt-?(?:mi|sy|ex|2)|rmtmi|mnsymbol)|math|symbol|standardsym|dingbat|icons",
    re.I,
)
_LARGE_SIGNS = re.compile(r"ex(?:[a\d]|tension|$)", re.I)
_MONO = re.compile(
    r"mono(?!type)|courier|consol|menlo|monaco|typewriter|code(?![a-z])|codepro|nimbusmon|cursor|lettergothic"
    r"|^(?:cm|sf|ec)(?:i|sl)?tt|^t1?xtt|^sf[is]t\d",
    re.I,
)
_SANS = re.compile(
    r"sans|arial|helvet|calibri|carlito|verdana|tahoma|segoe|roboto|lato|gothi|grotes|futura|frutiger|univers"
    r"|myriad|trebuchet|aptos|nimbussan|heros|arimo|ubuntu|avenir|montserrat|hei\b|heiti|meiryo|dotum|gulim"
    r"|biolinum|^(?:cm|sf|ec)ss|^sfs[xio]",
    re.I,
)
_SERIF = re.compile(
    r"serif|times|roman|nimbusrom|georgia|garamond|cambria|caladea|palatino|palladio|pagella|termes|minion|book(?:man|a)"
    r"|century|baskerville|caslon|charter|libertin|melior|utopia|stix|tinos|min(?:cho|g)|song|simsun|batang"
    r"|myeongjo|^(?:cm|sf|ec)[a-z]{1,4}\d",
    re.I,
)
_WEIGHTS = [
    (
        re.compile(
            r"bold|black|heavy|demi(?!light)|-medi(?:ital)?$|^(?:cm|sf|ec)(?:ss)?(?:bx|b\d|sx)|-bd", re.I
        ),
        700,
    ),
    (re.compile(r"medium", re.I), 500),
    (re.compile(r"light|thin", re.I), 300),
]
_ITALIC = re.compile(
    r"ital|obli|slant|kursiv|[-,](?:bold|semibold)?it$|^(?:cm|sf|ec)(?:bx)?(?:ti|sl|ssi|bi)", re.I
)
_SERIF_FLAG, _ITALIC_FLAG, _FORCE_BOLD = 2, 64, 1 << 18


def describe_font(reference: Any, descriptor: Any, has_even_widths: bool) -> SourceFont:
    """`has_even_widths` says that its narrow letters are as wide as its broad ones."""
    name = str(entry(reference, "/BaseFont") or entry(descriptor, "/FontName") or "")[:200]
    name = re.sub(r"^/?(?:[A-Z]{6}\+)?|-Identity-[HV]$", "", name)
    flags = int(number(entry(descriptor, "/Flags")))
    stated = 700 if flags & _FORCE_BOLD else int(number(entry(descriptor, "/FontWeight"), 400))
    weight = next((weight for pattern, weight in _WEIGHTS if pattern.search(name)), max(stated, 400))
    is_italic = bool(
        _ITALIC.search(name) or flags & _ITALIC_FLAG or number(entry(descriptor, "/ItalicAngle"))
    )
    family: Literal["serif", "sans", "mono"]
    if _MONO.search(name) or has_even_widths:
        family = "mono"
    elif _SANS.search(name):
        family = "sans"
    elif _SERIF.search(name) or flags & _SERIF_FLAG or not name:
        family = "serif"
    else:
        family = "sans"
    is_math = bool(_MATH.search(name)) or is_icon_font(name)
    return SourceFont(
        name,
        Face(family, weight >= 600, is_italic),
        reference,
        weight,
        is_math,
        is_math and bool(_LARGE_SIGNS.search(name)),
    )
