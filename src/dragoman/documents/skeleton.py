"""A document's skeleton: all but its prose, in a form that its translation must share."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from dragoman.documents.blocks import Part, passages_in
from dragoman.documents.tokens import Passage, Token


class Section(NamedTuple):
    """A stretch of a file out of which a translation moves no markup, such as a paragraph or a cue."""

    frame: Hashable
    """What stays in its place."""
    marks: tuple[str, ...] | None = ()
    """What may move within it, sorted. None where that cannot be told from text."""
    passages: Sequence[Passage] = ()
    """Those that are at fault if it changes."""

    def matches(self, other: "Section") -> bool:
        return self.frame == other.frame and (self.marks == other.marks or None in (self.marks, other.marks))


Skeleton = Callable[[], Iterable[Section]]


def sections_of(
    parts: Iterable[Part], markup_of: Callable[[Token], str | None], divides: Callable[[Token], bool]
) -> Iterator[Section]:
    """Each string among `parts` is a section, and a token that `divides` ends one.

    `markup_of` spells a token without its prose: as nothing if it is all prose, and None if it cannot tell.
    """
    marks: list[str | None] = []
    passages: list[Passage] = []

    def finished(frame: str | None) -> Section:
        known = None if None in marks else tuple(sorted(filter(None, marks)))
        section = Section(frame, known, tuple(passages))
        marks.clear()
        passages.clear()
        return section

    for part in parts:
        if isinstance(part, str):
            yield from (finished(""), Section(part))
            continue
        starting = {passage.start: passage for passage in part.passages if passage.tokens is part.tokens}
        for index, token in enumerate(part.tokens):
            if index in starting:
                passages.append(starting[index])
            if token.kind == "text":
                continue
            passages += passages_in(token.inner)
            if divides(token):
                yield finished(markup_of(token))
            else:
                marks.append(markup_of(token))
    yield finished("")
