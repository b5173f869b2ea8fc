"""Where a catalogue writes each of its members, and how members are taken from one file into another.

The formats' writers know how an entry is spelt, so the target is first rebuilt from the source. Only the
entries that change are then taken from that into the target as it stands.
"""

import itertools
import re
import statistics
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol, Self

from dragoman.documents.catalogues.keyed import Keys
from dragoman.documents.document import Catalogue, Source
from dragoman.documents.editing.changes import Changes, Comment, Edited, Given, rebuilt, version
from dragoman.text.offsets import splice
from dragoman.text.words import Range

Edit = tuple[int, int, str]

_COMMENT = r"//.*|\#.*|/\*(?s:.*?)\*/|<!--.*?-->"
_TRAILING_COMMENT = re.compile(rf"[ \t]*+(?>{_COMMENT})?[ \t]*+(?=\n|\Z)")
_COMMA = re.compile(rf"(?:\s++|(?>{_COMMENT}))*+,")
_SPACE_AFTER = re.compile(r"([ \t]*+)((?:[ \t]*+\n)*+)")
_MOST_SAMPLED = 20


@dataclass(eq=False, slots=True)
class Member:
    """A key with its value, an item or an element. It is written at `start:end`."""

    name: str
    """What it is known by in another version of the file."""
    start: int
    end: int
    kind: str = ""
    """Of what it holds. Members of different kinds cannot share their children."""
    has_commas: bool = False
    """Between its children."""
    content_end: int | None = None
    """Where a first child can be put."""
    parent: "Member | None" = None
    children: dict[str, "Member"] = field(default_factory=dict)

    def adopt(self, children: Iterable["Member"]) -> Self:
        names = Keys()
        for child in children:
            child.name, child.parent = names.unique(child.name), self
            self.children[child.name] = child
        return self

    def path(self) -> list["Member"]:
        """From below the root down to itself."""
        return [*self.parent.path(), self] if self.parent else []

    def leaves(self) -> Iterator["Member"]:
        for child in self.children.values():
            yield from child.leaves() if child.children else [child]


class Moves(Protocol):
    """Of comments, which are taken out of a target before it is edited and put back afterwards."""

    removals: list[Edit]
    dropped: list[Comment]

    def insertions(self, now: "Outline") -> Iterable[Edit]: ...


class Outline:
    """A format's own class finds the members, and says how a translation is written into one."""

    text: str
    root: Member
    entries: Mapping[str, Member]
    """By the entries' keys."""
    encode: Callable[[str], bytes]

    is_bilingual = False
    indents_values = False
    """The lines of a value belong to it by their indentation."""

    def __init__(self, file: Source) -> None:
        raise NotImplementedError

    def comments(self) -> list[str]:
        return [self.text[start:end] for start, end in self.comment_spans()]

    def obsolete(self) -> Collection[str]:
        return ()

    def comment_spans(self) -> list[Range]:
        """Of the comments that stand between entries."""
        return []

    def comment_moves(self, other: Self, changes: Changes) -> Moves | None:
        return None

    def key_start(self, member: Member) -> int:
        """After any comment that the member begins with."""
        return member.start

    def notes(self, key: str) -> list[str]:
        """The comments that are a part of an entry, as they are written."""
        return []

    def given(self, key: str, given: Given, notes: Sequence[str]) -> Iterable[Edit]:
        """`notes` are to be added to the entry."""
        raise NotImplementedError

    def rewritten(self, key: str, other: Self) -> Iterable[Edit]:
        """For an entry that both have: it becomes as it is in `other`."""
        return [self.replacement(self.entries[key], other, other.entries[key])]

    def declared(self, other: Self) -> Iterable[Edit]:
        """What the file must say of its language or its plurals, as `other` does."""
        return ()

    def retirement(self, member: Member) -> Edit | None:
        """For a format that keeps obsolete entries."""
        return None

    def attached(self, member: Member) -> Iterable[Member]:
        """Its neighbours that only describe it."""
        return ()

    def successor(self, old: Member, other: Self, new: Member) -> Edit:
        """For a new member that takes the place of a removed one, as after a renaming."""
        return self.replacement(old, other, new)

    def respelt(self, keys: Iterable[str]) -> dict[str, Given]:
        """Those of its entries that the target may spell otherwise than the source would."""
        return {}

    @classmethod
    def edit(cls, catalogue: Catalogue, changes: Changes) -> Edited:
        written, existing = changes.written, catalogue.file.existing
        kept = {each.key for each in catalogue.entries if each.existing is not None} - written
        content = rebuilt(catalogue, changes, kept if cls.is_bilingual else ())
        if existing is None and not changes.given:
            return Edited(content)

        def read(content: bytes) -> Outline:
            return cls(version(catalogue, content))

        new, given = read(content), dict(changes.given)
        if changes.omitted:
            content = new.edited(_Graft(new, new, Changes(removed=changes.omitted)).edits())
            new = read(content)
        old = read(existing.data) if existing else new
        moves = old.comment_moves(new, changes) if existing else None
        bare = read(old.edited(moves.removals)) if moves else old
        graft = _Graft(bare, new, changes if existing else Changes())
        if existing:
            content = bare.edited(graft.edits())
            given = new.respelt(changes.translated) | given
        if given:
            now = read(content)
            notes = {key: old.notes(each.renamed_from) for key, each in given.items() if each.renamed_from}
            wanted = ((key, each, notes.get(key, ())) for key, each in given.items() if key in now.entries)
            content = now.edited(edit for each in wanted for edit in now.given(*each))
        if moves:
            now = read(content)
            content = now.edited(moves.insertions(now))
        comments = Counter(old.comments() if existing else ())
        comments.update(each.text.lstrip() for each in changes.restored)
        if comments and (changes.removed or changes.restored or moves or graft.has_replacements):
            comments.subtract(read(content).comments())
            dropped = moves.dropped if moves else []
            comments.subtract(each.text.lstrip() for each in dropped)
            return Edited(content, [*dropped, *map(Comment, +comments)])
        return Edited(content)

    def edited(self, edits: Iterable[Edit]) -> bytes:
        return self.encode(
            "".join(splice(self.text, sorted(dict.fromkeys(edits), key=lambda edit: edit[:2])))
        )

    def replacement(self, member: Member, other: Self, new: Member) -> Edit:
        return member.start, member.end, self.fitted(other, new, member)

    def fitted(self, other: Self, new: Member, beside: Member) -> str:
        """The text of a member of `other`, to stand beside one of its own or in its place."""
        return other.moved(new, self.indent(beside), self.step)

    def counterpart(self, member: Member) -> Member | None:
        """Of a member of another version."""
        own: Member | None = self.root
        for each in member.path():
            own = own.children.get(each.name) if own else None
        return own

    def raw(self, member: Member) -> str:
        return self.text[member.start : member.end]

    def space_before(self, offset: int) -> str:
        start = offset
        while start and self.text[start - 1] in " \t\n":
            start -= 1
        return self.text[start:offset]

    def starts_line(self, member: Member) -> bool:
        return self.is_line_start(member.start)

    def is_line_start(self, offset: int) -> bool:
        space = self.space_before(offset)
        return "\n" in space or len(space) == offset

    def indent(self, member: Member) -> str:
        if self.indents_values and not self.starts_line(member):  # It follows the dash of an item.
            return " " * (member.start - self.text.rfind("\n", 0, member.start) - 1)
        return self.space_before(member.start).rpartition("\n")[2]

    @cached_property
    def step(self) -> str:
        """One level of indentation, where the root shows it."""
        first = itertools.islice(filter(self.starts_line, self.root.children.values()), _MOST_SAMPLED)
        return statistics.mode([*map(self.indent, first), ""])

    def moved(self, member: Member, indent: str, step: str) -> str:
        """Its text, for a place with this indentation. White space in a value stays as it is."""
        own, own_step = self.indent(member), self.step
        if self.indents_values:
            return re.sub(rf"\n{own}(?=[^\n])", f"\n{indent}", self.raw(member))

        def indented(found: re.Match[str]) -> str:
            return "\n" + indent + (found[1].replace(own_step, step) if own_step and step else found[1])

        parts, done = [], member.start
        for leaf in member.leaves() if member.children else [member]:
            parts += [re.sub(rf"\n{own}([ \t]*+)(?!\n)", indented, self.text[done : leaf.start])]
            parts += [self.raw(leaf)]
            done = leaf.end
        return "".join(parts) + re.sub(rf"\n{own}([ \t]*+)(?!\n)", indented, self.text[done : member.end])


def _paths(outline: Outline, keys: Iterable[str]) -> set[Member]:
    return {each for key in keys for each in outline.entries[key].path()}


class _Graft:
    """The edits that give `old` the changed members of `new`, and take out the removed ones."""

    def __init__(self, old: Outline, new: Outline, changes: Changes) -> None:
        self._old, self._new = old, new
        self._edits: list[Edit] = list(old.declared(new))
        self._replaced: dict[Member, Member] = {}
        self._added: dict[Member, set[Member]] = {}
        self._removed: dict[Member, set[Member]] = {}
        for key in sorted({*changes.written, *changes.outdated} & new.entries.keys()):
            if key in old.entries:
                self._edits += old.rewritten(key, new)
            else:
                self._add(new.entries[key])
        self._remove(changes.removed, changes.retired)
        self.has_replacements = bool(self._replaced)

    def _add(self, member: Member) -> None:
        """With those around it that the old file lacks. What cannot hold it gives way."""
        own = self._old.root
        for each in member.path():
            assert each.parent
            if own.kind != each.parent.kind or (not own.children and own.content_end is None):
                self._replaced[own] = each.parent
                return
            if each.name not in own.children:
                self._added.setdefault(own, set()).add(each)
                return
            own = own.children[each.name]
        self._replaced[own] = member

    def _remove(self, keys: Collection[str], retired: Collection[str]) -> None:
        """With those around them that the source has lost, unless they hold an entry that stays."""
        old, new, keys = self._old, self._new, set(keys)
        retirements = {key: old.retirement(old.entries[key]) for key in retired if key in old.entries}
        needed = _paths(old, (key for key in old.entries if key not in keys or retirements.get(key)))
        # A format that keeps obsolete entries has them in the rebuilt file too.
        obsolete = _paths(new, keys & new.entries.keys())
        obsolete -= _paths(new, new.entries.keys() - keys) if obsolete else set()
        for key in sorted(old.entries.keys() & keys):
            path = old.entries[key].path()
            if any(each in self._replaced for each in (old.root, *path)):
                continue
            if edit := retirements.get(key):
                self._edits.append(edit)
                continue
            emptied = ((each, new.counterpart(each)) for each in path if each not in needed)
            gone = (each for each, counterpart in emptied if counterpart is None or counterpart in obsolete)
            member = next(gone, path[-1])
            assert member.parent
            self._removed.setdefault(member.parent, set()).update([member, *old.attached(member)])

    def edits(self) -> list[Edit]:
        edits = [*self._edits]
        edits += [self._old.replacement(own, self._new, new) for own, new in self._replaced.items()]
        # Where two end at one place, the inner one's new members must come first.
        for parent in sorted({*self._added, *self._removed}, key=lambda each: -len(each.path())):
            edits += self._within(parent, self._added.get(parent, set()), self._removed.get(parent, set()))
        return edits

    def _within(self, parent: Member, added: set[Member], removed: set[Member]) -> Iterator[Edit]:
        """A new member goes after the one that it follows in the source."""
        following: dict[Member | None, list[Member]] = {}
        anchor = None
        siblings = next(iter(added)).parent if added else None
        for each in siblings.children.values() if siblings else ():
            if each in added:
                following.setdefault(anchor, []).append(each)
            elif (own := parent.children.get(each.name)) and own not in removed:
                anchor = own
        if not parent.children:
            yield self._into_empty(parent, following[None])
            return
        children, before = list(parent.children.values()), None
        for each in children:
            if each in removed and following.get(before):
                new, *rest = following.pop(before)
                yield self._old.successor(each, self._new, new)
                following[each] = rest
                removed = removed - {each}
            before = before if each in removed else each
        staying = [each for each in children if each not in removed]
        if first := following.get(None):
            separator = "," * parent.has_commas + self._space(children[0], first[-1])
            yield (
                children[0].start,
                children[0].start,
                separator.join(self._texts(first, children[0])) + separator,
            )
        top = 0
        has_last_comma = self._comma(children[-1]) is not None
        for each in children:
            if each in removed:
                start, end, _ = edit = self._deletion(each, top)
                top = end if start == top else top
                yield edit
            else:
                yield from self._after(
                    each, following.get(each, []), each is not staying[-1] or has_last_comma
                )

    def _texts(self, members: Sequence[Member], beside: Member) -> list[str]:
        return [self._old.fitted(self._new, each, beside) for each in members]

    def _comma(self, member: Member) -> int | None:
        """Where the one after it ends."""
        found = member.parent and member.parent.has_commas and _COMMA.match(self._old.text, member.end)
        return found.end() if found else None

    def _space(self, beside: Member, new: Member) -> str:
        """What parts a new member from its neighbour: a blank line only if both files have one there."""
        old = self._old
        own, wanted = old.space_before(beside.start), self._new.space_before(new.start)
        assert beside.parent
        if not (old.starts_line(beside) or (old.indents_values and not beside.parent.has_commas)):
            return own or (" " if old.indents_values else "" if "\n" in wanted else wanted)
        after = old.text[beside.end : beside.end + 3]
        is_first = len(own) == beside.start or len(wanted) == new.start
        is_wide = own.count("\n") > 1 or after.startswith("\n\n") or not beside.parent.kind
        has_blank_line = is_wide and (wanted.count("\n") > 1 or (is_first and after.startswith("\n\n")))
        return "\n" * (1 + has_blank_line) + old.indent(beside)

    def _after(self, member: Member, new: Sequence[Member], ends_in_comma: bool) -> Iterator[Edit]:
        assert member.parent
        comma, separator = self._comma(member), "," * member.parent.has_commas
        if separator and comma is None and (new or ends_in_comma):
            yield member.end, member.end, ","
        elif comma and not (new or ends_in_comma):
            yield comma - 1, comma, ""
        if not new:
            return
        at, spaces = comma or member.end, [self._space(member, each) for each in new]
        if "\n" in spaces[0] and (comment := _TRAILING_COMMENT.match(self._old.text, at)):
            at = comment.end()
        texts = map("".join, zip(spaces, self._texts(new, member), strict=True))
        yield at, at, separator.join(texts) + separator * ends_in_comma

    def _into_empty(self, parent: Member, new: Sequence[Member]) -> Edit:
        old, end = self._old, parent.content_end
        assert end is not None and new[0].parent
        closing = old.space_before(end)
        texts = [
            (self._new.space_before(each.start) or "\n" * bool(end)) + self._new.raw(each) for each in new
        ]
        if "\n" not in closing:
            closing = self._new.space_before(new[0].parent.content_end or 0)
        return end - len(old.space_before(end)), end, ("," * parent.has_commas).join(texts) + closing

    def _deletion(self, member: Member, top: int) -> Edit:
        """Its lines, if it has them to itself. A comment beside it stays. All before `top` is deleted."""
        old, start, end = self._old, member.start, self._comma(member) or member.end
        space, after = old.space_before(start), _SPACE_AFTER.match(old.text, end)
        assert after
        if not (old.starts_line(member) and (after[2] or after.end() == len(old.text))):
            is_first = "\n" in space or not space or old.indents_values
            return (start, after.end(1), "") if is_first else (start - len(space), end, "")
        if start - len(old.indent(member)) <= top:
            return top, after.end(), ""
        # The line end after it stays, since a new member may come after all that holds this one.
        is_set_apart = space.count("\n") > 1 and (after[2].count("\n") > 1 or after.end() == len(old.text))
        line = space.rindex("\n")
        return start - len(space) + (space.rindex("\n", 0, line) if is_set_apart else line), after.end(1), ""
