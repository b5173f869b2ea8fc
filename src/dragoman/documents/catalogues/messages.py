"""The syntax inside a program's messages, which PO and XLIFF files carry as plain text."""

import functools
import html
import re
from collections.abc import Callable, Collection, Iterator, Sequence

from dragoman.documents.blocks import Kind, Token
from dragoman.documents.markup.html import BLOCKS
from dragoman.errors import warn
from dragoman.pipeline.spans import PRINTF, PRINTF_CONVERSION

_SURELY_PRINTF = re.compile(r"%%|(?<!\d)%(?:\(\w+\)|\d+\$)?[sd]")
_UNNUMBERED = re.compile(rf"%(?!m){PRINTF_CONVERSION}|\{{(?:[!:][^{{}}]*+)?\}}")
_ICU_CHOICE = re.compile(r"\{\s*\w+\s*,\s*(?:plural|select|selectordinal)\s*,")
_TAG = r"<(?P<slash>/?)(?P<name>[a-zA-Z][\w:-]*+|\d++(?=/?>))(?:%<\w+>|[^<>])*+>"
_END_TAG = re.compile(r"</([\w:-]+)")
_ENTITY = re.compile(r"&(?:#\d{1,7}|#x[0-9a-fA-F]{1,6}|[a-zA-Z]{2,8});")
# Ruby's and Qt's placeholders, shell variables, command-line options, and control characters.
_OTHER_VALUES = (
    r"%<\w+>[a-z]?|%L?\d+|\$[A-Za-z_]\w*|(?<![^\s(\['\"`])--?[a-zA-Z][\w-]*+(?:=[\w-]+)?"
    r"|\x1b\[[\d;]*+[a-zA-Z]|[\x00-\x08\x0b\x0c\x0e-\x1f]"
)
_FIELD = r"[%$#]?\{[\w.\[\]]*+(?:[!:,](?:[^{}]|\{\w*\})*+)?\}"
_PRINTF_FLAGS = {
    f"{name}-format" for name in ("c", "objc", "python", "php", "perl", "awk", "javascript", "ruby")
}
_BRACE_FLAGS = {f"{name}-format" for name in ("python-brace", "csharp", "c++", "rust")}


@functools.cache
def _syntax(doubles_percent: bool, doubles_braces: bool, is_icu: bool) -> re.Pattern[str]:
    """Each group is named for the kind of token that it makes."""
    text = ["%%"] * doubles_percent + [r"\{\{|\}\}"] * doubles_braces
    # "50%off" holds no placeholder, unless the message is known to be a format string.
    atoms = [PRINTF if doubles_percent else rf"(?<!\d){PRINTF}", _FIELD, _OTHER_VALUES]
    cuts = [r"(?<!\s)\s*?(?:\n[ ]*+\n|[\t\r])\s*+|[\t\r]|(?<![.!? ])[ ]{2,}+(?!\n)"]
    if is_icu:  # The braces and keywords stay in place, around each wording.
        atoms.append("#")
        cuts.append(rf"(?:{_ICU_CHOICE.pattern}\s*(?:offset:\s*\d+\s*)?|\}}\s*)[=\w]+\s*\{{|\}}")
    elif not doubles_braces:
        atoms.insert(0, r"\{\{[^{}]*+\}\}")
    return re.compile(
        rf"(?P<text>{'|'.join(text) or '(?!)'})|(?P<tag>{_TAG})|(?P<cut>{'|'.join(cuts)})"
        rf"|(?P<atom>{'|'.join(atoms)})|(?P<break>(?<![ ])[ ]*+\n[ ]*+|\n)"
    )


class Message:
    """One message, whose text and gettext flags show what syntax it is in.

    `place` is for warnings, and `quote` applies the escapes of the file around the message.
    """

    def __init__(
        self, text: str, place: str, flags: Collection[str] = (), quote: Callable[[str], str] = str
    ) -> None:
        self._text, self._place, self._flags, self._quote = text, place, flags, quote
        self._end_tags = {name.lower() for name in _END_TAG.findall(text)}
        self._is_html = bool(self._end_tags) or _decoded(text) != text
        self._is_icu = bool(_ICU_CHOICE.search(text))
        self._doubles_braces = not _BRACE_FLAGS.isdisjoint(flags)
        self._doubles_percent = not _PRINTF_FLAGS.isdisjoint(flags) or bool(_SURELY_PRINTF.search(text))
        self._has_order = len(_UNNUMBERED.findall(text)) > 1

    def tokens(self, text: str) -> Iterator[Token]:
        """`text` is the message, or a part of it between the file's own tags."""
        done = 0
        for match in _syntax(self._doubles_percent, self._doubles_braces, self._is_icu).finditer(text):
            if words := text[done : match.start()]:
                yield Token("text", self._quote(words), _decoded(words))
            done = match.end()
            raw, name = self._quote(match[0]), (match["name"] or "").lower()
            if name:
                kind = self._tag_kind(match, name)
                yield Token(kind, raw, name if kind == "atom" else "", name, sealed=name == "code")
            elif match["atom"]:
                yield Token("atom", raw, "%d" if raw == "#" else match[0])
            elif match["text"]:  # A doubled sign.
                yield Token("text", raw, raw[0])
            else:
                yield Token("cut" if match["cut"] else "break", raw)
        if words := text[done:]:
            yield Token("text", self._quote(words), _decoded(words))

    def write(self, source: Sequence[Token], filled: Sequence[Token]) -> str:
        """A program fills `%s` and `{}` in order, wherever the translation would like them."""
        written = [self._quote(self._escape(t.text)) if t.kind == "new" else t.raw for t in filled]
        wanted = [token for token in source if _is_unnumbered(token)]
        numbers = {id(token): number for number, token in enumerate(wanted, 1)}
        found = {index: numbers[id(token)] for index, token in enumerate(filled) if _is_unnumbered(token)}
        if list(found.values()) == sorted(found.values()):
            return "".join(written)
        can_number = self._can_number(wanted)
        for (index, number), in_order in zip(found.items(), wanted, strict=True):
            written[index] = f"%{number}${written[index][1:]}" if can_number else in_order.raw
        if not can_number:
            warn(
                f"{self._place}: the translation wants its placeholders in another order, but they have no "
                "names or numbers, so they keep the source's. Check this message."
            )
        return "".join(written)

    def _can_number(self, wanted: Sequence[Token]) -> bool:
        everything = re.findall(PRINTF, self._text.replace("%%", ""))
        is_simple = everything == [token.raw for token in wanted] and "*" not in "".join(everything)
        return is_simple and "c-format" in self._flags

    def _tag_kind(self, tag: re.Match[str], name: str) -> Kind:
        if name == "br":
            return "break"
        if self._has_order and _UNNUMBERED.search(tag[0]):  # Inside a tag, it could not be put back in order.
            return "cut"
        if name in BLOCKS and self._is_html:
            return "cut"
        if name not in self._end_tags:
            return "atom"
        return "close" if tag["slash"] else "open"

    def _escape(self, text: str) -> str:
        if self._is_html:
            text = html.escape(text, quote=False)
        if self._doubles_percent:
            text = text.replace("%", "%%")
        if self._doubles_braces:
            return text.replace("{", "{{").replace("}", "}}")
        return text.replace("{", "(").replace("}", ")") if self._is_icu else text


def _decoded(text: str) -> str:
    return _ENTITY.sub(lambda entity: re.sub("[\r\n]", " ", html.unescape(entity[0])), text)


def _is_unnumbered(token: Token) -> bool:
    return token.kind == "atom" and bool(_UNNUMBERED.fullmatch(token.raw))
