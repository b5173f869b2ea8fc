"""A document cut where its translation can be cut too: into paragraphs, cells or cues, and the gaps between.

Passages will not do, since where one ends may depend on its words. Users' lock files hold digests of these
paragraphs, so a reader that cuts a file otherwise no longer finds people's corrections in it.
"""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dragoman.documents.blocks import Block, passages_in, render
from dragoman.documents.tokens import Passage, Token
from dragoman.text.segment import plain_text

END = "\0"


class QuotedValue(NamedTuple):
    """Plain text that a file may have to quote, as in a page's front matter."""

    text: str
    serialise: Callable[[str], str]


@dataclass(frozen=True, slots=True)
class Paragraph:
    """`raw` and the `gap` before it are as the file spells them. An office file has words and no gaps."""

    raw: str
    passages: Sequence[Passage] = ()
    localised: str = ""
    """What a translation adds to its markup, such as a heading's anchor."""
    is_cue: bool = False
    gap: str = ""
    shape: str = ""
    """`heading`, `cell`, `item`, or nothing."""
    value: QuotedValue | None = dataclasses.field(default=None, compare=False)

    @property
    def place(self) -> str:
        return self.passages[0].place if self.passages else "between passages"

    @property
    def text(self) -> str:
        return self.raw if self.is_cue or not self.passages else _text_of(self.passages)

    @property
    def context(self) -> str:
        """What else its translation depends on. A cue's depends on the whole sentence."""
        return _text_of(self.passages) if self.is_cue else ""


def with_gaps(parts: Iterable[str | Paragraph], *shapes: re.Pattern[str]) -> list[Paragraph]:
    """The strings become gaps, and one more paragraph carries the last of them.

    A pattern of `shapes` matches the end of a gap, with a group that is named for the shape.
    """
    paragraphs, strings = [], []
    for part in itertools.chain(parts, [Paragraph(END)]):
        if isinstance(part, str):
            strings.append(part)
            continue
        gap, strings = "".join(strings), []
        shape = next((found.lastgroup for each in shapes if (found := each.search(gap[-200:]))), None)
        paragraphs.append(dataclasses.replace(part, gap=gap, shape=shape or ""))
    return paragraphs


def joined(gaps_and_raws: Iterable[str]) -> str:
    return "".join(gaps_and_raws).removesuffix(END)


def whole_block(block: Block, language: str, value: QuotedValue | None = None) -> Paragraph:
    raw = render([block], {passage: passage.segment for passage in block.passages})
    return Paragraph(raw, block.passages, _localised(block.tokens, language), value=value)


def between_cuts(block: Block, language: str) -> Iterator[str | Paragraph]:
    """For a block that is a whole file."""
    tokens = block.tokens
    starting = {passage.start: passage for passage in block.passages if passage.tokens is tokens}
    for is_cut, group in itertools.groupby(enumerate(tokens), lambda each: each[1].kind == "cut"):
        numbered = list(group)
        for run in [[each] for each in numbered] if is_cut else [numbered]:
            own = [token for _, token in run]
            passages = [starting[index] for index, _ in run if index in starting]
            passages += passages_in(part for token in own for part in token.inner)
            raw = "".join(token.raw for token in own)
            has_text = passages or any(t.kind in ("text", "atom") and t.raw.strip() for t in own)
            yield Paragraph(raw, passages, _localised(own, language)) if has_text else raw


def grouped(passages: Sequence[Passage]) -> Iterator[Paragraph]:
    """Neighbours in one block, with no cut between them, are one paragraph."""
    groups: list[list[Passage]] = []
    for passage in passages:
        before = groups[-1][-1] if groups else None
        is_same_block = before is not None and before.tokens is passage.tokens
        between = passage.tokens[before.stop : passage.start] if before and is_same_block else ()
        if is_same_block and all(token.kind != "cut" for token in between):
            groups[-1].append(passage)
        else:
            groups.append([passage])
    return (Paragraph(_text_of(group), group) for group in groups)


def _text_of(passages: Sequence[Passage]) -> str:
    return " ".join(plain_text(passage.segment) for passage in passages)


def _localised(tokens: Sequence[Token], language: str) -> str:
    return "".join(token.localise(token.raw, language) for token in tokens if token.localise)
