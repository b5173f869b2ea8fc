"""Runs of formatted text, as tokens.

An editor cuts a sentence into runs wherever its formatting, its language or its editing history changes.
The formatting that most of a paragraph has is its base, and each stretch with another becomes a pair.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple

from dragoman.documents.blocks import Block, Part
from dragoman.documents.office.proofing import Proofing
from dragoman.documents.tokens import Holds, Token


class Style(NamedTuple):
    """The formatting of a run."""

    properties: str = ""
    """As the file writes it."""
    look: str = ""
    """`properties` without what cannot be seen."""
    holds: Holds = "text"
    language: str = ""


class StyledToken(NamedTuple):
    """A token. It has a style if it is a run's text, and none if it belongs to an inner element."""

    token: Token
    style: Style | None = None
    is_inner: bool = False


@dataclass(slots=True, unsafe_hash=True)
class _Scope(Token):
    """One end of a pair inside which new text gets these properties."""

    properties: Final[str] = ""


SCRIPTS: dict[str, Holds] = {"superscript": "raised", "subscript": "lowered"}
_FOREIGN = Style(look="foreign")
_END = StyledToken(Token("cut", ""))


@dataclass(frozen=True)
class Runs:
    """How a format writes runs.

    `serialise(properties, text)` is one run. `relabel(properties, language)` gives them another language.
    """

    serialise: Callable[[str, str], str]
    proofing: Proofing
    relabel: Callable[[str, str], str] = lambda properties, _: properties

    def block(self, items: Sequence[StyledToken], start: str, end: str, place: str, raw: str) -> Part:
        """A paragraph that holds `items` between the XML `start` and `end`, and is written as `raw`."""
        if self.proofing.keeps_paragraph(_by_language(items), place):
            return raw
        block = Block(list(self._tokens(items, start, end, place)), self._write, place, raw)
        return block if block.passages else raw

    def inner(
        self, items: Sequence[StyledToken], start: str, end: str, place: str, is_link: bool
    ) -> Iterator[StyledToken]:
        """An element within a paragraph that holds runs of its own."""
        tokens = self._tokens(items, start, end, place, "link" if is_link else "text")
        return (StyledToken(token, is_inner=True) for token in tokens)

    def _tokens(
        self, items: Sequence[StyledToken], start: str, end: str, place: str, holds: Holds = "text"
    ) -> Iterator[Token]:
        if any(item.style and (item.style.holds != "text" or self._is_foreign(item)) for item in items):
            items = list(self._with_foreign(items, place))
        sizes: dict[str, int] = {}
        styles: dict[str, Style] = {}
        for item in items:
            if item.style and item.style.holds == "text" and item.style is not _FOREIGN:
                sizes[item.style.look] = sizes.get(item.style.look, 0) + len(item.token.text.strip())
                styles.setdefault(item.style.look, item.style)
        base = styles[max(sizes, key=sizes.__getitem__)] if sizes else Style()
        yield _Scope("open", start, name="runs", holds=holds, properties=self._own(base))
        yield from self._with_formatting(items, base)
        yield _Scope("close", end, name="runs")

    def _own(self, style: Style) -> str:
        """The properties for a translation, also where the source was marked with the wrong language."""
        if self.proofing.is_foreign(style.language):
            return self.relabel(style.properties, self.proofing.main)
        return style.properties

    def _with_foreign(self, items: Sequence[StyledToken], place: str) -> Iterator[StyledToken]:
        """Editors often mark a stretch by the keyboard in use. A part of a word is never another language."""
        groups = [(key, list(group)) for key, group in itertools.groupby(items, self._is_foreign)]
        texts = ["", *("".join(item.token.text for item in group) for _, group in groups), ""]
        for (is_foreign, group), before, text, after in zip(
            groups, texts, texts[1:], texts[2:], strict=False
        ):
            is_whole = not (_is_one_word(before, text) or _is_one_word(text, after))
            is_kept = is_foreign and is_whole and self.proofing.keeps(_by_language(group), place)
            for item in group:
                if item.style and (is_kept or item.style.holds != "text"):
                    yield from self._without_spaces(
                        item.token, item.style, _FOREIGN if is_kept else item.style
                    )
                else:
                    yield item

    def _is_foreign(self, item: StyledToken) -> bool:
        return bool(item.style and self.proofing.is_foreign(item.style.language))

    def _without_spaces(self, token: Token, style: Style, new: Style) -> Iterator[StyledToken]:
        """The space at the ends of what may become an atom belongs to the sentence."""
        words = token.text.strip()
        if words in ("", token.text):
            yield StyledToken(token, new)
            return
        for text in filter(None, token.text.partition(words)):
            yield StyledToken(
                dataclasses.replace(token, raw=self.serialise(style.properties, text), text=text), new
            )

    def _with_formatting(self, items: Iterable[StyledToken], base: Style) -> Iterator[Token]:
        """Spaces and points take no side, so that they neither begin a pair nor divide one."""
        look = base.look
        waiting: list[Token] = []
        for item in [*items, _END]:
            token = item.token
            if not item.is_inner and (
                token.kind == "point" or (token.kind == "text" and not token.text.strip())
            ):
                waiting.append(token)
                continue
            wanted = item.style or base
            if look not in (wanted.look, base.look):
                yield _Scope("close", "", name="format")
            yield from waiting
            waiting.clear()
            if wanted.look not in (look, base.look):
                sealed, properties = wanted is _FOREIGN, self._own(wanted)
                yield _Scope(
                    "open", "", name="format", sealed=sealed, holds=wanted.holds, properties=properties
                )
            look = wanted.look
            if item is not _END:
                yield token

    def _write(self, tokens: Sequence[Token]) -> str:
        written: list[str] = []
        properties: list[str] = []
        for token in tokens:
            written.append(self.serialise(properties[-1], token.text) if token.kind == "new" else token.raw)
            if isinstance(token, _Scope):
                properties = [*properties, token.properties] if token.kind == "open" else properties[:-1]
        return "".join(written)


def _is_one_word(before: str, after: str) -> bool:
    return before[-1:].isalpha() and after[:1].isalpha()


def _by_language(items: Iterable[StyledToken]) -> list[tuple[str, str]]:
    return [(item.style.language if item.style else "", item.token.text) for item in items]
