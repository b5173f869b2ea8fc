"""A site makes a heading's anchor from its words. A translation keeps the source's, so no link changes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from dragoman.documents.tokens import Token

_STATED_ID = re.compile(r"(?:\{[^{}]{0,200}?(?<![^\s:{*])(?:#|id=)[^{}]{1,200}\}|<!--\s*#\S+\s*-->)\s*$")
_ID = re.compile(r"""<a (?:id|name)=["']([^"'<>]+)""")
_FRAGMENT = re.compile(r"(?:\]\(|\]: *)#([\w-]+)")


class Anchors:
    """Those of one page, whose blocks are given in order."""

    def __init__(self, page: str, is_mdx: bool) -> None:
        self._is_mdx = is_mdx
        self._present = set(_ID.findall(page))
        self._linked = set(_FRAGMENT.findall(page))
        self._github: Counter[str] = Counter()
        self._mkdocs: Counter[str] = Counter()
        self._section = ""
        self._has_heading = False
        self._waiting: list[str] = []

    def heading(self, tokens: list[Token], level: int) -> list[Token]:
        """Sites copy a page's title into menus as it is written, so its anchor waits for the next text."""
        is_title, self._has_heading = level == 1 and not self._has_heading, True
        if _STATED_ID.search("".join(token.raw for token in tokens)):
            return tokens
        self._section = github_slug(_words(tokens))
        without_icons = _words([token for token in tokens if token.kind != "figure"])
        own = [
            _numbered(self._section, "-", self._github),
            _numbered(mkdocs_slug(without_icons), "_", self._mkdocs),
        ]
        if is_title:
            self._waiting = [] if self._is_mdx else own  # Docusaurus gives a title no anchor.
            return tokens
        names, self._waiting = [*self._waiting, *own], []
        if tokens and tokens[-1].kind == "cut":  # An attribute list must come last, and after a space.
            return [*tokens[:-1], *self._tokens(names, after=" "), tokens[-1]]
        return [*tokens, *self._tokens(names)]

    def paragraph(self, tokens: list[Token]) -> list[Token]:
        if not (self._waiting and tokens and tokens[0].raw[:1].isalpha()):
            return tokens
        names, self._waiting = self._waiting, []
        return [*self._tokens(names), *tokens]

    def tab(self, tokens: list[Token]) -> list[Token]:
        """Tabs are numbered unless a site asks for more, so only a link from this page shows the need."""
        own = github_slug(_words(tokens))
        names = [name for name in (own, f"{self._section}-{own}") if name in self._linked]
        return [*tokens, *self._tokens(names, quote="'")]

    def _tokens(self, names: Sequence[str], quote: str = '"', after: str = "") -> list[Token]:
        new = [name for name in dict.fromkeys(names) if name and name not in self._present]
        self._present.update(new)
        written = "".join(f"<a id={quote}{name}{quote}></a>" for name in new) + after
        return [Token("point", "", localise=lambda raw, language: written)] if new else []


def github_slug(words: str) -> str:
    """Docusaurus makes the same."""
    kept = (
        character
        for character in words.lower()
        if character in " -_" or unicodedata.category(character)[0] in "LMN"
    )
    return "".join(kept).replace(" ", "-")


def mkdocs_slug(words: str) -> str:
    plain = unicodedata.normalize("NFKD", words).encode("ascii", "ignore").decode()
    return re.sub(r"[-\s]+", "-", re.sub(r"[^\w\s-]", "", plain).strip().lower())


def _numbered(slug: str, separator: str, seen: Counter[str]) -> str:
    seen[slug] += 1
    return slug if seen[slug] == 1 else f"{slug}{separator}{seen[slug] - 1}"


def _words(tokens: Sequence[Token]) -> str:
    return "".join(
        token.raw.strip("`").strip() if token.raw.startswith("`") else token.text or " " * token.is_space
        for token in tokens
        if token.kind != "cut"
    ).strip()
