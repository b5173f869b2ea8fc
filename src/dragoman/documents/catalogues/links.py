"""Sphinx's and Markdown's links, roles and emphasis inside a message: their words are translated."""

import dataclasses
import re
from collections.abc import Sequence
from typing import NamedTuple

from dragoman.documents.tokens import Token, new_text

_TITLE = r"(?P<words>[^`<\s](?:[^`<]{0,500}[^`<\s])?)"
_TARGET = r"\s++<[^`<>]{1,2000}+>`"
_ROLE = r"(?!:(?:code|command|file|kbd|literal|math|samp):)(?::[\w+-]{1,30}+){1,3}:`"
_SPHINX = "sphinx"
_FORMS = [
    (_SPHINX, rf"`{_TITLE}{_TARGET}__?"),
    (_SPHINX, rf"{_ROLE}{_TITLE}{_TARGET}"),
    (_SPHINX, rf":(?:dfn|emphasis|guilabel|menuselection|strong|term):`{_TITLE}`"),
    ("link", r"\[(?P<words>[^\[\]\n]{1,500}+)\]\((?:[^()\s]|\([^()\s]{0,200}+\)){1,2000}+\)"),
    (
        "emphasis",
        r"(?<![\w*])(?P<stars>\*\*?+)(?P<words>[^\W\d_](?:[^*\n]{0,500}[^*\s])?)(?P=stars)(?![\w*])",
    ),
]
_COMPILED = [(name, re.compile(pattern)) for name, pattern in _FORMS]


class Link(NamedTuple):
    opening: Token
    words: str
    closing: Token
    end: int


def link_at(text: str, start: int) -> Link | None:
    if text[start] not in "`:[*":
        return None
    for name, pattern in _COMPILED:
        if found := pattern.match(text, start):
            opening, closing = text[start : found.start("words")], text[found.end("words") : found.end()]
            # A glossary's term is found by its words in the source, so they become the target.
            target = found["words"] if opening == ":term:`" and closing == "`" else ""
            return Link(
                Token("open", opening, name=name),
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
