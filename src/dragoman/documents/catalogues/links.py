"""Syntax around words inside a message, such as a link or emphasis. The words are translated."""

import dataclasses
import re
from collections.abc import Sequence
from typing import NamedTuple

from dragoman.documents.tokens import Token, new_text
from dragoman.text.syntaxes import BRACES

_TITLE = r"(?P<words>[^`<\s](?:[^`<]{0,500}[^`<\s])?)"
_TARGET = r"\s++<[^`<>]{1,2000}+>`"
_ROLE = r"(?!:(?:code|command|file|kbd|literal|math|samp):)(?::[\w+-]{1,30}+){1,3}:`"
_LABEL = r"(?P<words>[^\[\]\n]{1,500}+)"
_ADDRESS = rf"(?:{BRACES}|[^()\s]|\([^()\s]{{0,200}}+\)){{1,2000}}+"
_SPHINX = "sphinx"
LINK_START = r"[\[*]|[\^!](?=\[)|(?<!\w)_|~~|<(?=http)"
"""Where one may start, besides at a placeholder."""
_FORMS = [
    (_SPHINX, rf"`{_TITLE}{_TARGET}__?"),
    (_SPHINX, rf"{_ROLE}{_TITLE}{_TARGET}"),
    (_SPHINX, rf":(?:dfn|emphasis|guilabel|menuselection|strong|term):`{_TITLE}`"),
    # What follows the words is an address, or attributes. In "[OK](see below)" it is more words.
    ("link", rf"[\^!]?\[{_LABEL}\]\((?:{_ADDRESS}(?: \"[^\"\n]{{0,200}}+\")?|\w++: [^()\n]{{1,200}}+)\)"),
    ("link", rf"\[\[[^\[\]|\n]{{1,200}}+\|{_LABEL}\]\]"),
    ("link", rf"\[(?:https?://|\$\d|\{{\{{)[^\s\[\]]{{0,2000}}+ {_LABEL}\](?!\()"),
    ("link", r"<https?://[^\s<>|]{1,2000}+\|(?P<words>[^<>\n]{1,500}+)>"),
    # A tag in any brackets, if its end tag follows: [b], {i}, {{#link}}.
    (
        "tag",
        r"(?P<bracket>\[|\{\{?+)#?(?P<name>[a-zA-Z][\w-]{0,40}+)(?:[ =][^\[\]{}\n]{1,500}+)?"
        r"(?P<end>\]|\}\}?+)(?P<words>[^\n]{1,500}?)(?P=bracket)/(?P=name)(?P=end)",
    ),
    # `__name__` and `_TOTAL_` are placeholders.
    (
        "emphasis",
        r"(?<![\w*~])(?!__\w++(?<=__)|_[A-Z_]++(?!\w))(?P<fence>\*\*?+|__?+|~~)"
        r"(?P<words>[^\W\d_](?:[^*_~\n]{0,500}[^*_~\s])?)(?P=fence)(?![\w*~])",
    ),
]
_COMPILED = [(name, re.compile(pattern)) for name, pattern in _FORMS]


class Link(NamedTuple):
    opening: Token
    words: str
    closing: Token
    end: int


def link_at(text: str, start: int) -> Link | None:
    if text[start] not in "`:[{<*_~^!":
        return None
    for name, pattern in _COMPILED:
        if found := pattern.match(text, start):
            opening, closing = text[start : found.start("words")], text[found.end("words") : found.end()]
            # A glossary's term is found by its words in the source, so they become the target.
            target = found["words"] if opening == ":term:`" and closing == "`" else ""
            return Link(
                Token("open", opening, name=name, sealed=opening in ("[code]", "[img]")),
                found["words"],
                Token("close", closing, target, name),
                found.end(),
            )
    return None


def tidy_links(tokens: Sequence[Token]) -> Sequence[Token]:
    """Sphinx sees a link only with no space just inside its ends, and no letter just outside them."""
    tidy, inside = list(tokens), False
    for index, token in enumerate(tokens):
        if token.kind == "new" and inside:
            tidy[index] = new_text(tidy[index].text.translate(str.maketrans("`<>", "'‹›")))
        elif token.name == _SPHINX and token.kind in ("open", "close"):
            inside = token.kind == "open"
            tidy[index] = _end_of_link(tidy, index)
    return tidy


def _end_of_link(tokens: list[Token], index: int) -> Token:
    token = tokens[index]
    inward = 1 if token.kind == "open" else -1
    inner = tokens[index + inward]
    words = inner.text.lstrip() if inward > 0 else inner.text.rstrip()
    is_spaced = inner.kind == "new" and words != inner.text
    if is_spaced:
        tokens[index + inward] = new_text(words)
    outer = tokens[index - inward] if 0 <= index - inward < len(tokens) else new_text(" ")
    neighbour = (outer.text or outer.raw)[-1:] if inward > 0 else (outer.text or outer.raw)[:1]
    gap = (" " if is_spaced else "\\ ") if neighbour.isalnum() else ""
    raw = f" <{token.text}>`" if token.text else token.raw
    return dataclasses.replace(token, raw=gap + raw if inward > 0 else raw + gap)
