"""Finds the stretches of a text that no translation may change, whatever the model."""

import functools
import re
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Literal, NamedTuple

from dragoman.text.syntaxes import CAMEL_CASE, DIGEST, IDENTIFIER, PRODUCT_CODE, SHELL_LINE, placeholders
from dragoman.text.words import Range

ATOM = "\ufffc"
"""Unicode's object replacement character: where a document's image, variable or inline code stands."""
NUMBER_ATOM = "\ufff9"
"""The same for a variable that holds a number: another character that Unicode keeps for internal use."""
NUMBER_ATOMS = {count: chr(0xFDD0 + index) for index, count in enumerate((1, 23, 25, 3, 2, 7, 6, 100, 0))}
"""The same for a number that the model is to read there. Together, these take nearly every plural form."""
ATOMS = "".join([ATOM, NUMBER_ATOM, *NUMBER_ATOMS.values()])

SpanKind = Literal["name", "number", "word", "decoration"]
"""How a span acts in its sentence: as a name, as a quantity, as a word to be read, or as no part of it."""


class Span(NamedTuple):
    start: int
    end: int
    kind: SpanKind


# Nearly every span holds one of these. Most sentences have none, and never pay for compiling the rest.
# The pattern starts with one set of characters, for which the search is far faster than for alternatives.
_HINT = re.compile(
    r"[`%{$@<>&\\_#|~^¤\[\x1b\u203a-\u3299\ufdd0-\ufdef\ufe0f\ufff9\ufffc\U0001f000-\U0001faff.:;/=+!£(yYME]"
    r"(?:(?<![%$.:;/=+!£(yYME])|(?<=[.:/=+!£])[A-Za-z/*](?<![A-Z]\.[A-Z])|(?<=/)\.|(?<=[a-z]\+)\d|(?<=\()[()]"
    r"|(?<=\w\()(?:[\"']|\w+=)|(?<=yy|YY|MM)|(?<=EEE)|(?<=%)(?![\s,)]|\.(?!\S))|(?<=\$)[^\d\s]"
    r"|(?<=[:;])-?[()])"
)
# The others hold a run of some kind of character, which is found fastest in a copy that has only the kinds.
_KINDS = bytes.maketrans(
    f"{ascii_lowercase}{ascii_uppercase}{digits}".encode(), b"a" * 26 + b"A" * 26 + b"9" * 10
)
_MIXED = re.compile(rb"[A9](?:(?<=aA)|(?<=AAA)a|(?<=a9)(?:a|9?A)|(?<=9)(?:aa?9|-AA)|(?<=AA)-?9|(?<= A) A A)")
_VISIBLE = bytes(ord("x" if 33 <= byte <= 126 else " ") for byte in range(256))
_LONG_RUN = b"x" * 80

_PICTURE = (
    r"\u231a\u231b\u23e9-\u23fa\u25fb-\u25fe\u2600-\u27bf\u2b05-\u2b55\u3030\u303d\U0001f000-\U0001faff"
)
# The rest of an address stops at a closing bracket that it did not open, and before a sentence's punctuation.
_URL_CHARACTER = r"[^\s<>\"“”„«»`()\[\]\ufdd0-\ufdef\ufff9\ufffc\u3000-\u303f\uff00-\uffef]"
_URL_REST = rf"(?:{_URL_CHARACTER}|\({_URL_CHARACTER}*+\)|\[{_URL_CHARACTER}*+\])*(?<![.,;:!?'’*…])"
_FILE_NAME = r"\.?[\w*][\w+@*-]*+(?:\.[\w-]++)*+"
_ROOTS = "bin|boot|dev|etc|home|lib|media|mnt|opt|proc|root|run|sbin|srv|sys|tmp|usr|var"
_SUFFIXES = "cfg|conf|cpp|css|csv|docx|exe|html|ini|jpe?g|js|json|log|md|pdf|png|py|sh|toml|txt|xml|ya?ml|zip"
ORDINAL_ENDING = r"(?:st|nd|rd|th)\b"
# The "h" of `{hours}h`. Apart from its number, a model would drop it or take it for a word.
_UNIT = rf"(?:(?!{ORDINAL_ENDING})[b-df-hj-np-tv-zA-Z]{{1,2}}+(?![\w'’]))?"

# A pattern that can fail late is bounded, or starts only where a word does: the scan stays linear.
_PATTERNS = {
    "placeholder": rf"(?:{placeholders(in_prose=True)}|%%)(?:%%)*+{_UNIT}",
    "code": r"(?<![`\w])(?P<ticks>`{1,8}+)[^\n]{1,2000}?(?<!`)(?P=ticks)(?!`)",
    "url": rf"(?<![A-Za-z0-9+])(?:[A-Za-z][A-Za-z0-9+]{{1,20}}://|mailto:|www\.(?=\w)){_URL_REST}",
    "email": r"(?<![\w.+%-])\w[\w.+%'-]{0,80}+@[\w-]{1,80}+(?:\.[\w-]{1,80}+)+",
    "address": rf"(?<![\w.-])(?:[A-Za-z0-9-]{{1,63}}+\.){{1,6}}[a-z]{{2,6}}/(?=\w){_URL_REST}",
    "domain": r"(?<![\w.-])(?:[A-Za-z0-9-]{1,63}+\.){1,6}(?:com|org|net|edu|gov|info|io|eu|de|fr|uk)\b",
    "path": r"(?<![\w\\])(?:[A-Za-z]:|\\)(?:\\[\w$~-]++(?:\.\w++)*+)++\\?",
    # One name after a slash is a path or a command only after a word: not in "$5 /month".
    "unix_path": rf"(?<![^\s(\[\"'“‘„«=])(?:~|\.\.?|(?=/(?:(?:{_ROOTS})\b|[\w.-]{{1,80}}+/\w))"
    rf"|(?<=[a-z] )(?=/[a-z.]))(?:/(?:\.\.|{_FILE_NAME}))++/?",
    "file": rf"(?<![\w./-])(?:(?:[\w.-]{{1,80}}+/){{0,20}}+(?:[\w-]{{1,80}}+\.){{1,4}}(?:{_SUFFIXES})\b"
    r"|(?<![^\s(])\*?\.[a-z]{2,30}+\b)",
    "identifier": IDENTIFIER,
    "camel_case": CAMEL_CASE,
    "digest": DIGEST,
    "product_code": PRODUCT_CODE,
    # As in "It is s m i t h." A longer run is no word.
    "spelt_out": r"(?<![^\s(\"])(?<!\b[A-Za-z] )(?:[A-Za-z] ){3,40}[A-Za-z](?![\w'’-]| [A-Za-z]\b)",
    "menu_arrow": r"›(?!\S)(?<!\S›)",
    "tag": r"</?[A-Za-z][\w:-]{0,40}+(?:\s[^<>]{0,2000}+)?/?>",
    "entity": r"&(?:amp;(?=#?\w{1,30};)){0,4}(?:[A-Za-z][A-Za-z0-9]{1,30}|#\d{1,7}|#[xX][0-9A-Fa-f]{1,6});",
    "escape": r"\\[A-Za-z]{1,20}+\[\w{1,20}+\]|(?:\\[nrt])++|(?<!\w)\\[A-Za-z]++|\x1b\[[0-9;]{0,40}[A-Za-z]",
    "emoji": rf"(?:[{_PICTURE}]|[#*0-9]\ufe0f?\u20e3|[^\w\s]\ufe0f)"
    rf"(?:[{_PICTURE}\ufe0e\ufe0f\U000e0020-\U000e007f]|\u200d[^\w\s])*+",
    "emoticon": r"(?<!\S)[:;]-?[()](?![^\s.,!?])",
    "atom": ATOM + _UNIT,
    "count": f"[{ATOMS[1:]}]{_UNIT}",
    "run": r"(?=[!-~]{80})(?:[.,;:!?]{0,8}+(?![.,;:!?])[!-~])++",
}
_DECORATIONS = frozenset({"escape", "emoji", "emoticon", "menu_arrow"})
_NUMERIC = r"#|%%|%arg|%Ln|%(?:\(\w+\)|<\w+>)?[^a-zA-Z]*+(?:hh|ll|[hlLqjzt])?[diufg]%*|\{\w+, ?number\b.*"
_COUNT_NAME = r"(?i)(?<![a-z])(?:n|num|number|total|amount|size|min|max|percent)(?![a-z])|(?<!ac)count(?!r)"


@functools.cache
def _scanner() -> re.Pattern[str]:
    """None starts at a space or inside a word. Saying so first spares most places every other test."""
    patterns = "|".join(f"(?P<{name}>{pattern})" for name, pattern in _PATTERNS.items())
    return re.compile(f"(?! |(?<=[A-Za-z])[a-z])(?:{patterns})")


def find_spans(text: str) -> list[Span]:
    """Addresses, code, placeholders, tags, emoji and runs too long to be words, in order."""
    return _scan(text).copy()


@functools.lru_cache(1)  # Most lines are one sentence, which is protected as soon as it is split.
def _scan(text: str) -> list[Span]:
    if "$ " in text and (command := re.fullmatch(SHELL_LINE, text)):
        return [Span(*command.span(1), "name")]
    if not _may_hold_one(text):
        return []
    markup = "</" in text
    return [Span(*match.span(), _kind(match, markup)) for match in _scanner().finditer(text)]


def _may_hold_one(text: str) -> bool:
    if _HINT.search(text) or "ddd" in text or "--" in text:
        return True
    data = text.encode(errors="replace")
    kinds = data.translate(_KINDS)
    return bool(_MIXED.search(kinds)) or b" a a a" in kinds or _LONG_RUN in data.translate(_VISIBLE)


def _kind(match: re.Match[str], markup: bool) -> SpanKind:
    name, found = match.lastgroup, match[0]
    if name in ("domain", "camel_case", "product_code"):
        return "word"
    # Alone, `<name>` is a placeholder.
    if name in _DECORATIONS or (name == "tag" and (markup or found.endswith("/>") or found == "<br>")):
        return "decoration"
    if name == "placeholder" and holds_number(found, match.string, match.span()):
        return "number"
    has_unit = name == "atom" and found[1:] not in ("", "s")
    return "number" if name == "count" or has_unit else "name"


def holds_number(placeholder: str, text: str, place: tuple[int, int]) -> bool:
    """Going by its type, its name, or a plural after its place in the text ("Deleted %s files")."""
    if re.fullmatch(_NUMERIC, placeholder):
        return True
    before, after = text[max(place[0] - 2, 0) : place[0]], text[place[1] : place[1] + 30]
    plural = before[:1].isalpha() and re.match(r" [a-z]{2,}[^su\W]s\b", after)
    return bool(plural or re.match(ORDINAL_ENDING, after) or re.search(_COUNT_NAME, placeholder))


def atom_places(text: str) -> list[Range]:
    return [(at, at + 1) for at, character in enumerate(text) if character in ATOMS]
