"""The outlines of the one-language catalogues."""

import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar, Self

from dragoman.documents.catalogues.keyed import KeyedFile, Value
from dragoman.documents.document import Source
from dragoman.documents.editing.changes import Changes, Given
from dragoman.documents.editing.comments import CommentMoves
from dragoman.documents.editing.outline import Edit, Member, Outline
from dragoman.text.words import Range


class KeyedOutline(Outline):
    """A format's class gives its reader, its comments and its `members`."""

    find_strings: ClassVar[Callable[[Source], KeyedFile]]
    comment: ClassVar[re.Pattern[str]]
    """Its first group is a comment. The rest of it skips what may hold the same characters."""

    def __init__(self, file: Source) -> None:
        self.file = type(self).find_strings(file)
        self.text, self.encode, self.values = self.file.text, self.file.encode, self.file.values
        self.root = self.members(file)
        leaves = self.root.leaves()
        self.entries, leaf = {}, next(leaves, None)
        for value in sorted(self.values.values(), key=lambda each: each.span):
            while leaf and leaf.end < value.span[1]:
                leaf = next(leaves, None)
            if leaf:
                self.entries[value.key] = leaf

    def members(self, file: Source) -> Member:
        raise NotImplementedError

    def comment_spans(self) -> list[Range]:
        spans = [(0, 0), *sorted(each.span for each in self.values.values()), (len(self.text), 0)]
        gaps = ((end, start) for (_, end), (start, _) in itertools.pairwise(spans))
        found = (each for gap in gaps for each in self.comment.finditer(self.text, *gap))
        return [each.span(1) for each in found if each[1]]

    def comment_moves(self, other: Self, changes: Changes) -> CommentMoves | None:
        moves = CommentMoves(self, other, changes)
        return moves if moves.removals or moves.carried else None

    def given(self, key: str, given: Given, notes: Sequence[str]) -> Iterable[Edit]:
        value = self.values[key]
        if isinstance(given.text, str):
            yield (*value.span, self.serialised(value, given.text))

    def serialised(self, value: Value, text: str) -> str:
        return value.serialise(text)

    def rewritten(self, key: str, other: Self) -> Iterable[Edit]:
        """Text is left to `respelt`, so that it gets the target's own quotation marks and escapes."""
        if self.values[key].is_setting or other.values[key].is_setting:
            yield from super().rewritten(key, other)

    def respelt(self, keys: Iterable[str]) -> dict[str, Given]:
        values = (self.values[key] for key in keys if key in self.values)
        return {each.key: Given(each.text, True) for each in values if not each.is_setting}

    def declared(self, other: Self) -> Iterable[Edit]:
        own, new = self.file.language, other.file.language
        if own and new and own.text != new.text:
            yield (*own.span, other.text[slice(*new.span)])
