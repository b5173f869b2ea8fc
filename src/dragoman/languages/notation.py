"""How each language writes a number in digits."""

import re

_DECIMAL_COMMA = """af az be bg bs ca cs da de el es et eu fi fr gl hr hu hy id is it ka kk lt lv mk nb nl
    nn no pl pt ro ru sk sl sq sr sv tr uk vi"""
_DECIMAL_POINT = "bn cy en ga gu he hi ja kn ko ml mr ms mt sw ta te th tl ur zh"
DECIMAL_SIGNS = dict.fromkeys(_DECIMAL_COMMA.split(), ",") | dict.fromkeys(_DECIMAL_POINT.split(), ".")
_GROUPED_BY_POINTS = ("ca", "da", "de", "el", "es", "gl", "id", "it", "nl", "pt", "ro", "sl", "tr", "vi")
NUMBER = re.compile(
    r"\d{1,3}(?:[ \u00a0\u202f\u2009'’]\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,:٫٬]\d+)*|(?<![\w.])\.\d+"
)
GROUPED = re.compile(r"(?!0)\d{1,3}(?:(?:,\d\d)*,\d{3}|([., ])\d{3}(?:\1\d{3})*)")
Languages = tuple[str | None, str | None]
"""The source's and the target's."""


def is_ambiguous(written: str) -> bool:
    """Whether its value depends on the language: 2,500 or 2.500."""
    return len(written) < 8 and written[-4:-3] in (".", ",") and bool(GROUPED.fullmatch(written))


def respelt(written: str, languages: Languages) -> str:
    """A number of the first language in the notation of the second. A date or a version stays as it is."""
    ours, theirs = (DECIMAL_SIGNS.get(language or "") for language in languages)
    if not ours or not theirs or ours == theirs:
        return written
    if written[0] in "-−–":
        return written[0] + respelt(written[1:], languages)
    whole, point, fraction = written.partition(ours)
    if not (whole.isdigit() or GROUPED.fullmatch(whole)) or (point and not fraction.isdigit()):
        return written
    group = "," if theirs == "." else "." if languages[1] in _GROUPED_BY_POINTS else "\u00a0"
    return re.sub(r"\D", group, whole) + (theirs + fraction if point else "")
