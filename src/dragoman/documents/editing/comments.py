"""Comments that stand above or beside an entry go where its translation goes.

They are taken out before the target is edited, and put back afterwards.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from dragoman.documents.editing.changes import Changes, Comment
from dragoman.documents.editing.outline import Edit, Member, Outline
from dragoman.text.words import Range

_BESIDE = re.compile(r"(?:[ \t]*+,)?([ \t]*+)")
_INDEX = re.compile(r"\[\d+\][^\[]*+$")
_LINE_END = re.compile(r"[ \t]*+(?:\n|\Z)")
_PROLOGUE = re.compile(r"(?:\s++|<\?xml[^>]*+>|---)*+")
_CREDIT = re.compile(r"(?i)copyright|©|licen[cs]e|spdx|coding|generated|translat|tradu|\bby\b|\w@\w|\d{4}|\n")


class _Carried(NamedTuple):
    above: list[str]
    beside: str
    """With the white space before it."""


def is_header(text: str, start: int, end: int) -> bool:
    """Comments at the top of a file are about the file if they take several lines or give credit."""
    return bool(_PROLOGUE.fullmatch(text, 0, start) and _CREDIT.search(text, start, end))


def _array_of(key: str) -> str:
    return "".join(key.rpartition("[")[:2]) if _INDEX.search(key) else ""


class _Comments:
    """Those of one file, by the member that they are about."""

    def __init__(self, outline: Outline) -> None:
        self._outline, self._text = outline, outline.text
        spans = outline.comment_spans()
        self._ends = dict(spans)
        self._starts = {start + len(self._text[start:end].rstrip(" \t")): start for start, end in spans}
        self.counts = Counter(map(self.text, spans))

    def text(self, span: Range) -> str:
        return self._text[slice(*span)]

    def above(self, member: Member) -> list[Range]:
        """They have their lines to themselves, with no blank line between."""
        spans, at = [], self._outline.key_start(member)
        while (space := self._outline.space_before(at)).count("\n") == 1:
            start = self._starts.get(at - len(space))
            if start is None or not self._outline.is_line_start(start):
                break
            spans.append((start, self._ends[start]))
            at = start
        return [] if spans and is_header(self._text, at, spans[0][1]) else spans[::-1]

    def beside(self, member: Member) -> Range | None:
        """With the white space before it. If it is empty, there is room for one."""
        found = _BESIDE.match(self._text, member.end)
        assert found
        end = self._ends.get(found.end(), found.start(1))
        return (found.start(1), end) if _LINE_END.match(self._text, end) else None


class CommentMoves:
    """`new` is the target as it would be made from the source, so it has the source's comments."""

    def __init__(self, old: Outline, new: Outline, changes: Changes) -> None:
        self._old, self._new, self._own = old, new, _Comments(old)
        self.removals: list[Edit] = []
        self.carried: dict[Member, _Carried] = {}
        """By the member of `new` that gets them."""
        self.dropped: list[Comment] = []
        self._entries: dict[Member, tuple[str, int]] = {}
        """For a member that leaves: the key of an entry in it, and how deep that lies."""
        for comment in changes.restored:
            self._restore(comment)
        if self._own.counts:
            self._sources = _Comments(new)
            for member, destination in self._destinations(changes).items():
                self._take(member, destination)

    def _restore(self, comment: Comment) -> None:
        side, _, depth = comment.position.partition(" ")
        path = self._new.entries[comment.key].path()[::-1]
        member = {str(at or ""): each for at, each in enumerate(path)}.get(depth, path[0])
        if side == "beside":
            self._carry(member, [], comment.text)
        else:
            self._carry(member, [comment.text], "")

    def _carry(self, destination: Member, above: list[str], beside: str) -> None:
        carried = self.carried.get(destination, _Carried([], ""))
        self.carried[destination] = _Carried([*carried.above, *above], carried.beside + beside)

    def _destinations(self, changes: Changes) -> dict[Member, Member | None]:
        old, new = self._old, self._new
        renamed = {key: each.renamed_from for key, each in changes.given.items() if each.renamed_from}
        leaving = {*changes.removed, *renamed, *renamed.values(), *(each.key for each in changes.restored)}
        shifted = {_array_of(key) for key in leaving} - {""}  # An item that is written there is another one.
        leaving |= {key for key in changes.written if _array_of(key) in shifted}
        needed = {each for key, member in old.entries.items() if key not in leaving for each in member.path()}
        found: dict[Member, Member | None] = {}
        for key in sorted(leaving & old.entries.keys()):
            *around, member = path = old.entries[key].path()
            self._entries |= {each: (key, depth) for depth, each in enumerate(path[::-1])}
            emptied = (each for each in around if each not in needed)
            found |= dict.fromkeys(
                each for each in emptied if each.name.isdigit() or not new.counterpart(each)
            )
            found[member] = None
        for key, former in renamed.items():
            if key in new.entries and former in old.entries:
                pairs = zip(old.entries[former].path()[::-1], new.entries[key].path()[::-1], strict=False)
                found |= {own: wanted for own, wanted in pairs if own in found}
        return dict(self._pushed_down(changes)) | found

    def _pushed_down(self, changes: Changes) -> Iterator[tuple[Member, Member | None]]:
        """A new first member would come between the old one and its comments."""
        added = (changes.written - self._old.entries.keys()) & self._new.entries.keys()
        members = {each for key in added for each in self._new.entries[key].path()}
        for parent in {each.parent for each in members}:
            own = self._old.counterpart(parent) if parent else None
            first = next(iter(own.children.values()), None) if own else None
            if parent and first and (wanted := self._new.counterpart(first)):
                siblings = list(parent.children.values())
                if wanted not in siblings or not members.isdisjoint(siblings[: siblings.index(wanted)]):
                    yield first, wanted

    def _take(self, member: Member, destination: Member | None) -> None:
        """One that the source still has, above something else, is a heading. It stays."""
        own, sources = self._own, self._sources
        following = {sources.text(each) for each in sources.above(destination)} if destination else set()
        above = own.above(member)
        for span in above[:]:
            text = own.text(span)
            if text not in following and sources.counts[text] >= own.counts[text]:
                above = above[above.index(span) + 1 :]
        if above:
            self.removals.append((above[0][0], self._old.key_start(member), ""))
        beside = None if member.children else own.beside(member)
        remark = own.text(beside) if beside else ""
        if beside and remark:
            self.removals.append((*beside, ""))
        if destination and (above or remark):
            self._carry(destination, [*map(own.text, above)], remark)
        elif not destination:
            key, depth = self._entries[member]
            position = f"above {depth}" if depth else "above"
            self.dropped += [Comment(own.text(each), key, position) for each in above]
            self.dropped += [Comment(remark, key, "beside")] if remark else []

    def insertions(self, now: Outline) -> Iterator[Edit]:
        """A member that shares its line may have no room for them."""
        comments = _Comments(now)
        for destination, (above, remark) in self.carried.items():
            member = now.counterpart(destination)
            if member is None:
                continue
            start, beside = now.key_start(member), comments.beside(member)
            is_block = now.indents_values and "\n" in now.raw(member)
            if remark and beside and beside[0] == beside[1] and not is_block:
                yield *beside, remark
            elif remark:
                above = [*above, remark.lstrip()]
            present = [comments.text(each) for each in comments.above(member)]
            if above and present[-len(above) :] != above and now.is_line_start(member.start):
                yield member.start, start, "".join(f"{each}\n{now.indent(member)}" for each in above)
