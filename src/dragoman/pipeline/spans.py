"""Finds the stretches of a text that no translation may change, whatever the model."""

import functools
import re
from typing import Literal, NamedTuple

ATOM = "\ufffc"
"""Unicode's object replacement character: where a document's image, variable or inline code stands."""
NUMBER_ATOM = "\ufff9"
"""The same for a variable that holds a number: another character that Unicode keeps for internal use."""

SpanKind = Literal["name", "number", "word", "decoration"]
"""How a span acts in its sentence: as a name, as a quantity, as a word to be read, or as no part of it."""


class Span(NamedTuple):
    start: int
    end: int
    kind: SpanKind


# Every span holds one of these. Most sentences have none, and never pay for compiling the rest.
_HINT = re.compile(
    r"[`%{$@<&\\\x1b\u203c-\u3299\ufe0f\ufff9\ufffc\U0001f000-\U0001faff]|[.:/][a-z/]|[!-~]{80}"
)

_PICTURE = (
    r"\u231a\u231b\u23e9-\u23fa\u25fb-\u25fe\u2600-\u27bf\u2b05-\u2b55\u3030\u303d\U0001f000-\U0001faff"
)
# The rest of an address stops at a closing bracket that it did not open, and before a sentence's punctuation.
_URL_SIGN = r"[^\s<>\"“”„«»`()\[\]\ufff9\ufffc\u3000-\u303f\uff00-\uffef]"
_URL_REST = rf"(?:{_URL_SIGN}|\({_URL_SIGN}*+\)|\[{_URL_SIGN}*+\])*(?<![.,;:!?'’*…])"
_BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]{0,200}+\}){0,200}+\}){0,500}+\}"
PRINTF_CONVERSION = r"[-+#0']*+(?:\d++|\*)?(?:\.(?:\d++|\*))?(?:(?:hh|ll|[hlLqjzt])?[a-zA-Z@]|<PRI\w+>)"
PRINTF = rf"%(?:\d+\$|\([^()\s]+\))?{PRINTF_CONVERSION}"

# A pattern that can fail late is bounded, or starts only where a word does: the scan stays linear.
_PATTERNS = {
    "code": r"(?<![`\w])(?P<ticks>`{1,8}+)[^\n]{1,2000}?(?<!`)(?P=ticks)(?!`)",
    "url": rf"(?<![A-Za-z0-9+])(?:[A-Za-z][A-Za-z0-9+]{{1,20}}://|mailto:|www\.(?=\w)){_URL_REST}",
    "email": r"(?<![\w.+%-])\w[\w.+%'-]{0,80}+@[\w-]{1,80}+(?:\.[\w-]{1,80}+)+",
    "address": rf"(?<![\w.-])(?:[A-Za-z0-9-]{{1,63}}+\.){{1,6}}[a-z]{{2,6}}/(?=\w){_URL_REST}",
    "domain": r"(?<![\w.-])(?:[A-Za-z0-9-]{1,63}+\.){1,6}(?:com|org|net|edu|gov|info|io|eu|de|fr|uk)\b",
    "path": r"(?<![\w\\])(?:[A-Za-z]:|\\)(?:\\[\w$~-]++(?:\.\w++)*+)++\\?",
    "field": rf"[$%#]?{_BRACES}|(?<![\w$])\$[A-Za-z_]\w*+|%[A-Z_]{{2,80}}+%",
    # After a digit, the sign means per cent.
    "printf": rf"(?:(?<!\d){PRINTF}|(?<!\d)%L?\d{{1,2}}(?!\d)|%%)(?:{PRINTF}|%%)*+",
    "tag": r"</?[A-Za-z][\w:-]{0,40}+(?:\s[^<>]{0,2000}+)?/?>",
    "entity": r"&(?:amp;(?=#?\w{1,30};)){0,4}(?:[A-Za-z][A-Za-z0-9]{1,30}|#\d{1,7}|#[xX][0-9A-Fa-f]{1,6});",
    "escape": r"(?:\\[nrt])++|\x1b\[[0-9;]{0,40}[A-Za-z]",
    "emoji": rf"(?:[{_PICTURE}]|[#*0-9]\ufe0f?\u20e3|[^\w\s]\ufe0f)"
    rf"(?:[{_PICTURE}\ufe0e\ufe0f\U000e0020-\U000e007f]|\u200d[^\w\s])*+",
    "atom": ATOM,
    "count": NUMBER_ATOM,
    "run": r"(?=[!-~]{80})(?:[.,;:!?]{0,8}+(?![.,;:!?])[!-~])++",
}
_DECORATIONS = frozenset({"escape", "emoji"})
_COUNT_NAME = r"(?i)(?<![a-z])(?:n|num|number|total|amount|size|min|max|percent)(?![a-z])|(?<!ac)count(?!r)"


@functools.cache
def _scanner() -> re.Pattern[str]:
    return re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _PATTERNS.items()))


def find_spans(text: str) -> list[Span]:
    """Addresses, code, placeholders, tags, emoji and runs too long to be words, in order."""
    if not _HINT.search(text):
        return []
    markup = "</" in text
    return [Span(*match.span(), _kind(match, markup)) for match in _scanner().finditer(text)]


def _kind(match: re.Match[str], markup: bool) -> SpanKind:
    name, found = match.lastgroup, match[0]
    if name == "domain":
        return "word"
    # Alone, `<name>` is a placeholder.
    if name in _DECORATIONS or (name == "tag" and (markup or found.endswith("/>") or found == "<br>")):
        return "decoration"
    if name in ("field", "printf") and holds_number(found, match.string, match.span()):
        return "number"
    return "number" if name == "count" else "name"


def holds_number(placeholder: str, text: str, place: tuple[int, int]) -> bool:
    """Going by its type, its name, or a plural after its place in the text ("Deleted %s files")."""
    if placeholder == "#" or (placeholder[:1] == "%" and placeholder[-1] in "diufg%"):
        return True
    before, after = text[max(place[0] - 2, 0) : place[0]], text[place[1] : place[1] + 30]
    plural = before[:1].isalpha() and re.match(r" [a-z]{2,}[^su\W]s\b", after)
    return bool(plural or re.search(_COUNT_NAME, placeholder))
