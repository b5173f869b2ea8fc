"""What the lock file knows of a target and of its passages."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from dragoman.documents.editing.changes import Text
from dragoman.paths import file_digest

PERSON, MODEL, MEMORY, SOURCE = "person", "model", "memory", "source"
"""Where a translation comes from. What has no words to translate is copied from the `SOURCE`."""

State = Literal["", "retired", "withdrawn", "note", "removed"]
"""A `retired` translation comes back with its source. A `withdrawn` one never does: a person removed it.

A `removed` record has no text. It tells what a merge has brought back from a text of the target's own.
"""

Identity = tuple[str, str, str]
"""The digests of a passage's key, source and translation."""

FUZZY = "fuzzy"
"""The doubt of an entry that its file marks. The others are in `doubts.py`."""

COMMENT = "a comment"
"""The place of a catalogue's. It may well be a copy of the source's, so nobody is told when it leaves."""

_Name = tuple[str, int]
"""A key, and a number that tells apart the passages that share it."""

_DIGITS = 12
_MOST_REPLACED = 16
_MOST_WORDS, _WORD_DIGITS = 12, 4


def digest(content: str | bytes) -> str:
    """Empty for nothing, which keeps the lock file short."""
    data = content.encode(errors="surrogatepass") if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:_DIGITS] if data else ""


def digest_of_file(path: Path) -> str:
    """As `digest` of its content."""
    return file_digest(path)[:_DIGITS] if path.stat().st_size else ""


def _word_digests(text: str) -> set[str]:
    return {digest(word)[:_WORD_DIGITS] for word in re.findall(r"\w+", text.casefold())}


class PassageRecord(NamedTuple):
    """One translation. The names of the fields are those of the lock file, which the manual describes."""

    key: str = ""
    """The digest of a catalogue's key, or of a paragraph's words."""
    source: str = ""
    target: str = ""
    """Digests of the two texts, as the last run left them."""
    origin: str = PERSON
    state: State = ""
    """Empty if the target holds it."""
    form: str = ""
    """What else it depends on: a plural's category, or the digest of the sentence around a cue."""
    doubts: tuple[str, ...] = ()
    confidence: float | None = None
    accepted: bool = False
    """A person has said that it is right with the placeholders that it has, or that it is to stay out."""
    replaces: tuple[str, ...] = ()
    """The `source:target:origin` of each text that stood here before, the latest first.

    A merge or an old copy of the target may bring any of them back.
    """
    successor: str = ""
    """The key of what has taken its place."""
    place: str = ""
    source_text: str | None = None
    text: Text | None = None
    """The lock file has the last three only for a person's work."""
    shape: str = ""
    """This and the rest are a page's. The gaps are digests of what stands before the paragraph."""
    localised: str = ""
    source_gap: str = ""
    target_gap: str = ""
    """What Dragoman would put there."""
    seen_gap: str = ""
    """What stood there at the last run, if a person had added paragraphs."""
    offset: int = 0
    """By how many paragraphs a person has moved it."""
    approval: str = ""
    """How a catalogue marks a person's finished text, so that it comes back with that mark."""
    words_lost: str = ""
    words_gained: str = ""
    """Digests of the words by which it differs from the translation of its last source, joined by spaces."""

    @property
    def identity(self) -> Identity:
        return self.key, self.source, self.target

    @property
    def pair(self) -> tuple[str, str]:
        return self.source, self.target

    @property
    def is_approved(self) -> bool:
        return self.origin == PERSON and not self.doubts and self.state in ("", "retired")

    @property
    def is_machines(self) -> bool:
        return self.origin in (MODEL, MEMORY)

    def after(self, old: "PassageRecord | None") -> "PassageRecord":
        """As the next record of the same place."""
        if old is None:
            return self._replace(replaces=())
        if old.origin == PERSON and old.text is None and FUZZY in self.doubts:
            # Format 1 translated every fuzzy entry again, so this is an edit of the machine's.
            return self._replace(replaces=(f"{old.source}::{MODEL}",))
        if old.target == self.target:
            return self._replace(
                replaces=old.replaces, words_lost=old.words_lost, words_gained=old.words_gained
            )
        # A text that came back and was never approved is still that of its first source.
        is_unproven = old.origin == PERSON and old.doubts and old.predecessor(old.target, old.source)
        latest = [] if is_unproven else [f"{old.source}:{old.target}:{old.origin}"]
        return self._replace(replaces=tuple(dict.fromkeys([*latest, *old.replaces]))[:_MOST_REPLACED])

    @property
    def predecessors(self) -> list["PassageRecord"]:
        parts = (each.split(":") for each in self.replaces)
        return [PassageRecord(self.key, source, target, origin) for source, target, origin in parts]

    def predecessor(self, target: str, source: str) -> "PassageRecord | None":
        """The record of an earlier text with the digest `target`, as a translation of `source` if it was."""
        found = (each for each in self.predecessors if target and each.target == target)
        return max(found, key=lambda each: each.source == source, default=None)

    def reworded(self, earlier: str, text: str) -> "PassageRecord":
        """As that of `text`, which has replaced the translation of another source."""
        old, new = _word_digests(earlier), _word_digests(text)
        lost, gained = (" ".join(sorted(each)[:_MOST_WORDS]) for each in (old - new, new - old))
        return self._replace(words_lost=lost, words_gained=gained if lost else "")

    def has_earlier_words(self, text: str) -> bool:
        """Whether an edit has most of the words that left with the last source, and none that came."""
        lost = self.words_lost.split()
        words = _word_digests(text) if lost else set()
        return 2 * len(words.intersection(lost)) > len(lost) and words.isdisjoint(self.words_gained.split())

    def by_person(self, source_text: str | None, text: Text, doubts: Iterable[str] = ()) -> "PassageRecord":
        own = self._replace(confidence=None, words_lost="", words_gained="")
        return own._replace(origin=PERSON, source_text=source_text, text=text, doubts=tuple(doubts))

    def leaving(self, state: State = "retired", successor: str = "") -> "PassageRecord":
        return self._replace(state=state, successor=successor, target_gap="", seen_gap="", offset=0)

    def removed(self) -> "PassageRecord":
        """Only what is needed to know its translation again."""
        own = PassageRecord(self.key, "", self.target, SOURCE, "removed")
        return own._replace(shape=self.shape, source_gap=self.source_gap, target_gap=self.target_gap)


def note(place: str, text: str, key: str = "", source_gap: str = "") -> PassageRecord:
    """A person's text that translates nothing. In a page, it stood for `source_gap` before `key`.

    In a catalogue, it stood by `key`, and `source_gap` is the digest of the translation there.
    """
    return PassageRecord(key, "", digest(text), state="note", place=place, text=text, source_gap=source_gap)


@dataclass(frozen=True)
class TargetRecord:
    """One target in one language. With no `source` it is gone, and only people's texts are left."""

    source: str
    format: str = ""
    source_hash: str = ""
    target_hash: str = ""
    """Of the whole files, only where the passages do not tell all: any change would touch them."""
    edited: bool = False
    """A person has changed the file since Dragoman wrote it."""
    accepted: bool = False
    """A person has said that it translates this source, though its paragraphs cannot be matched."""
    source_language: str | None = None
    encoding: str | None = None
    columns: tuple[str, ...] = ()
    """With `format`, how the source was read, so that a review needs none of the sync's options."""
    passages: tuple[PassageRecord, ...] = ()
    """In the source's order. One that has left the target stays where it was, so that branches merge."""

    @property
    def current(self) -> list[PassageRecord]:
        return [each for each in self.passages if not each.state]

    @property
    def former(self) -> list[PassageRecord]:
        """Those that have left the target, and have a text."""
        return [each for each in self.passages if each.state not in ("", "removed")]

    @property
    def removed(self) -> list[PassageRecord]:
        return [each for each in self.passages if each.state == "removed"]

    def current_with(self, removed: Collection[Identity]) -> list[PassageRecord]:
        """Those `removed` are current again, each where it stood."""
        wanted = (each for each in self.passages if not each.state or each.identity in removed)
        return [each._replace(state="") for each in wanted]

    def holds_edits(self, target_hash: str) -> bool:
        """Whether a target that now has this digest may hold a person's work."""
        is_changed = self.edited or target_hash != self.target_hash
        return is_changed or any(each.origin == PERSON for each in self.current)

    def followed_by(
        self,
        current: Sequence[PassageRecord],
        leaving: Iterable[PassageRecord],
        successors: Mapping[str, str] | None = None,
    ) -> tuple[PassageRecord, ...]:
        """The passages of the next record. `successors` gives the new keys of changed paragraphs."""
        new_keys = successors or {}
        renamed = [each._replace(key=new_keys.get(each.key, each.key)) for each in self.current]
        old = dict(zip(_numbered(renamed), renamed, strict=True))
        names = list(_numbered(current))
        current = [each.after(old.get(name)) for each, name in zip(current, names, strict=True)]
        keys = {each.key for each in current}
        removed = [each.removed() for each in renamed if each.key not in keys and each.target]
        anchored = self._anchored(set(names), [*leaving, *removed], new_keys)

        back = {each.identity for each in current if each.origin == PERSON}
        latest = {each.identity: each for former in anchored.values() for each in former}

        def is_needed(each: PassageRecord) -> bool:
            is_back = (each.key in keys or not keys) if each.state == "removed" else each.identity in back
            return latest[each.identity] is each and not is_back

        passages = list(filter(is_needed, anchored.get(None, ())))
        for own, name in zip(current, names, strict=True):
            passages += [own, *filter(is_needed, anchored.get(name, ()))]
        return tuple(passages)

    def _anchored(
        self, staying: Collection[_Name], leaving: Iterable[PassageRecord], new_keys: Mapping[str, str]
    ) -> dict[_Name | None, list[PassageRecord]]:
        """Those that have left or are `leaving`, by the last one before them that stays."""
        by_key: dict[str, list[PassageRecord]] = {}
        for each in leaving:
            by_key.setdefault(each.key, []).append(each)
        anchored: dict[_Name | None, list[PassageRecord]] = {}
        anchor, names = None, _numbered(self.current)
        for each in self.passages:
            own = anchored.setdefault(anchor, [])
            if each.state:
                own.append(each._replace(successor=new_keys.get(each.successor, each.successor)))
                continue
            own += by_key.pop(each.key, ())
            name = next(names)
            anchor = name if name in staying else anchor
        anchored.setdefault(anchor, []).extend(each for rest in by_key.values() for each in rest)
        return anchored

    def without(self, identities: Iterable[Identity]) -> "TargetRecord | None":
        """Less the former passages that have found a new place."""
        gone = set(identities)
        left = tuple(each for each in self.passages if not (each.state and each.identity in gone))
        return replace(self, passages=left) if left or self.source else None


def _numbered(records: Iterable[PassageRecord]) -> Iterator[_Name]:
    seen: Counter[str] = Counter()
    for each in records:
        seen[each.key] += 1
        yield each.key, seen[each.key]
