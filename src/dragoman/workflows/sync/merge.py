"""A new target from three things: the source, the target as it stands, and the lock file's passages."""

import difflib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

from dragoman.documents.document import Catalogue, Document, Entry, Page, accepted
from dragoman.documents.formats import Format
from dragoman.documents.tokens import Passage
from dragoman.errors import DragomanError
from dragoman.files.encodings import decode
from dragoman.files.lines import laid_out
from dragoman.pipeline.results import TranslatedSegment
from dragoman.text.segment import Segment
from dragoman.workflows.report import Origin, Row, plain_text
from dragoman.workflows.sync.lock import Earlier, Item, digest
from dragoman.workflows.sync.paragraphs import Piece, carried, joined, pieces_of, unwrapped

PERSON = "person"

Results = Mapping[Passage, TranslatedSegment]


class Unmatched(DragomanError):
    """The target's passages cannot be paired with the source's. The message is the place."""


@dataclass(frozen=True)
class Versions:
    """All that a merge works from. `read` takes a target's bytes as a catalogue or a document."""

    name: str
    format: Format
    language: str
    source: Document
    is_source_changed: bool
    target: bytes | None
    items: Sequence[Item]
    read: Callable[[bytes], Document]
    translate: Callable[[Sequence[Passage]], Results]


@dataclass
class Merged:
    content: bytes
    items: list[Item] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    """One for each item."""
    displaced: list[Earlier] = field(default_factory=list)
    translated: int = 0
    removed: int = 0

    def add(
        self,
        versions: Versions,
        item: Item,
        texts: tuple[str, str, str],
        results: Sequence[TranslatedSegment] = (),
    ) -> None:
        """`texts` are the place, the source and the translation."""
        confidence = min((each.confidence for each in results if each.origin == "model"), default=None)
        warnings = tuple(dict.fromkeys(notice.message for each in results for notice in each.warnings))
        near = tuple(match for each in results for match in each.near_matches)
        row = Row(
            versions.name, *texts, cast(Origin, item.origin), versions.language, confidence, warnings, near
        )
        self.items.append(item)
        self.rows.append(row)
        self.translated += bool(results)


def _origin(item: Item | None, wording: str) -> str:
    return item.origin if item and item.target == digest(wording) else PERSON


def _new_origin(results: Sequence[TranslatedSegment]) -> str:
    return "memory" if results and all(each.origin == "memory" for each in results) else "model"


def merge_catalogue(versions: Versions) -> Merged:
    catalogue = versions.source
    assert isinstance(catalogue, Catalogue)
    items = {item.key: item for item in versions.items}
    old = {entry.key: items.get(digest(entry.key)) for entry in catalogue.entries}
    kept = {e.key for e in catalogue.entries if e.existing is not None and _is_current(e, old[e.key])}
    if items and versions.format.takes_columns:  # A column that was not chosen before is a mere copy.
        kept -= {e.key for e in catalogue.entries if not old[e.key] and e.existing == e.source}
    redone = [entry for entry in catalogue.entries if entry.key not in kept]
    merged = Merged(versions.target or b"", removed=len(items.keys() - map(digest, old)))
    results: Results = {}
    written = {entry.key: entry.existing for entry in catalogue.entries}
    lacking = any(not _stays_empty(entry, old[entry.key]) for entry in redone)
    if lacking or merged.removed or versions.is_source_changed or versions.target is None:
        passages = [passage for entry in redone for passage in entry.passages]
        results = versions.translate(passages)
        translations = accepted(passages, (results[passage].segment for passage in passages))
        merged.content = catalogue.write(translations, kept, versions.language)
        written = _wordings(versions.read(merged.content))
        merged.displaced = list(_displaced_entries(catalogue, items, written))
    for entry in catalogue.entries:
        wording = written.get(entry.key) or ""
        own = [results[passage] for passage in entry.passages if passage in results]
        origin = _origin(old[entry.key], wording) if entry.key in kept else _new_origin(own)
        item = Item(digest(entry.key), digest(entry.source), digest(wording), origin)
        merged.add(versions, item, (entry.place, entry.source, wording), own)
    return merged


def _displaced_entries(
    catalogue: Catalogue, items: Mapping[str, Item], written: Mapping[str, str | None]
) -> Iterator[Earlier]:
    """It goes by what the new target reads back as, so that no slip of a writer can lose a wording."""
    for entry in catalogue.entries:
        item, wording = items.get(digest(entry.key)), entry.existing
        is_copy = not item and wording == entry.source
        if wording and wording != written.get(entry.key) and not is_copy and _origin(item, wording) == PERSON:
            yield Earlier(entry.key, wording, digest(entry.key))
    for key, wording in catalogue.leftovers.items():
        item = items.get(digest(key))
        is_obsolete = not item and wording == written.get(key)  # A PO file goes on holding these.
        if not is_obsolete and _origin(item, wording) == PERSON:
            yield Earlier(key, wording)


def _is_current(entry: Entry, item: Item | None) -> bool:
    """Dragoman marks its own translations as fuzzy, so only a stranger's fuzzy one is done again."""
    return item.source == digest(entry.source) if item else not entry.is_fuzzy


def _stays_empty(entry: Entry, item: Item | None) -> bool:
    """Whether the last run too found nothing to write for it."""
    return item is not None and not item.target and entry.existing is None and _is_current(entry, item)


def _wordings(document: Document) -> dict[str, str | None]:
    assert isinstance(document, Catalogue)
    return {**document.leftovers, **{e.key: e.existing for e in document.entries}}


def corrections(target: Document, format: Format, language: str, items: Sequence[Item]) -> list[Earlier]:
    """All of a person's wording in a target whose source is gone."""
    if isinstance(target, Catalogue):
        by_key = {item.key: item for item in items}
        return [
            Earlier(entry.key, entry.existing)
            for entry in target.entries
            if entry.existing and _origin(by_key.get(digest(entry.key)), entry.existing) == PERSON
        ]
    written = {item.target for item in items if item.origin != PERSON} | {item.target_gap for item in items}
    pieces = pieces_of(target, format, language)
    texts = [(piece.place, text) for piece in pieces for text in (piece.gap, piece.raw)]
    return [Earlier(place, text) for place, text in texts if digest(text) not in written and _has_words(text)]


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


@dataclass
class _Slot:
    """One of the lock file's passages, and what the target now has there."""

    item: Item
    piece: Piece | None = None
    """None if a person has deleted it."""
    added: list[Piece] = field(default_factory=list)
    """What a person has put before it."""

    @property
    def gap(self) -> str:
        return "".join(each.gap + each.raw for each in self.added) + (self.piece.gap if self.piece else "")

    @property
    def has_own_gap(self) -> bool:
        return digest(self.gap) != self.item.target_gap

    @property
    def origin(self) -> str:
        return _origin(self.item, self.piece.raw) if self.piece else PERSON


def merge_document(versions: Versions) -> Merged:
    """Raises `Unmatched`, and gives no items if a translation reads back in other pieces than its source."""
    sources = _pieces(versions, versions.source)
    new = [_item(piece) for piece in sources]
    slots: list[_Slot] = []
    if versions.target is not None:
        targets = _pieces(versions, versions.read(versions.target))
        slots = _slots(versions.items or new, targets)
    same, replaced = _follow(slots, new)
    if len(same) < len(new) and any(slot.added for slot in slots):
        slots = _with_additions_adopted(slots, new, same)
        same, replaced = _follow(slots, new)
    is_page = isinstance(versions.source, Page)
    is_unchanged = len(slots) == len(new) and all(
        _of_source(slot.item) == _of_source(item) for slot, item in zip(slots, new, strict=True)
    )
    if versions.target is not None and is_unchanged and (is_page or not versions.is_source_changed):
        merged = Merged(versions.target)
        for source, slot in zip(sources, slots, strict=True):
            _add_kept(merged, versions, source, slot, slot.item)
        return merged
    if not is_page and (odd := next((slot for slot in slots if slot.added or not slot.piece), None)):
        raise Unmatched(odd.added[0].place if odd.added else "a missing paragraph")
    return _Rebuilding(versions, sources, new, slots, same, replaced).run()


def _pieces(versions: Versions, document: Document) -> list[Piece]:
    return pieces_of(document, versions.format, versions.language)


def _item(source: Piece) -> Item:
    """As for a target that a person has made."""
    gap, markup = digest(source.gap), digest(unwrapped(source.raw))
    return Item(digest(source.words), markup, "", PERSON, source.shape, digest(source.amends), gap, gap)


def _of_source(item: Item) -> tuple[str, ...]:
    return item.key, item.source, item.amends, item.source_gap


def _add_kept(merged: Merged, versions: Versions, source: Piece, slot: _Slot, item: Item) -> None:
    target = digest(slot.piece.raw) if slot.piece else slot.item.target
    item = item._replace(origin=slot.origin, target=target, seen_gap=digest(slot.gap) if slot.added else "")
    merged.add(versions, item, (source.place, source.text, slot.piece.text if slot.piece else ""))


def _differences(old: Sequence[str], new: Sequence[str]) -> list[tuple[str, int, int, int, int]]:
    """difflib's operations. The ends that agree are set aside first, since it is slow on repeats."""
    most = min(len(old), len(new))
    head = next((at for at in range(most) if old[at] != new[at]), most)
    tail = next((at for at in range(most - head) if old[-1 - at] != new[-1 - at]), most - head)
    stops = len(old) - tail, len(new) - tail
    middle = difflib.SequenceMatcher(None, old[head : stops[0]], new[head : stops[1]]).get_opcodes()
    return [
        ("equal", 0, head, 0, head),
        *((tag, a + head, b + head, c + head, d + head) for tag, a, b, c, d in middle),
        ("equal", stops[0], len(old), stops[1], len(new)),
    ]


def _slots(items: Sequence[Item], targets: Sequence[Piece]) -> list[_Slot]:
    """Unchanged pieces are the anchors. Between two, edited pieces must agree in number and shape."""
    old, now = [item.target for item in items[:-1]], [digest(piece.raw) for piece in targets[:-1]]
    steps = _differences(old, now)
    if len(old) == len(now):  # Among repeats, difflib may see a move where there is only an edit.
        in_place = sum(a == b for a, b in zip(old, now, strict=True))
        if in_place >= sum(b - a for tag, a, b, _, _ in steps if tag == "equal"):
            steps = [
                ("equal" if old[at] == now[at] else "edit", at, at + 1, at, at + 1) for at in range(len(old))
            ]
    slots = [_Slot(item) for item in items]
    slots[-1].piece = targets[-1]
    misshapen = []
    for tag, first, stop, start, end in steps:
        if tag == "insert":
            slots[first].added += targets[start:end]
        elif tag != "delete" and stop - first != end - start:
            raise Unmatched(targets[start].place)
        elif tag != "delete":
            for slot, piece in zip(slots[first:stop], targets[start:end], strict=True):
                slot.piece = piece
                misshapen += [piece] if tag != "equal" and piece.shape != slot.item.shape else []
    if len(misshapen) > 1:  # One may be a person's choice. More mean that the pieces have shifted.
        raise Unmatched(misshapen[0].place)
    return slots


def _follow(slots: Sequence[_Slot], new: Sequence[Item]) -> tuple[dict[int, int], dict[int, int]]:
    """The slot of each unchanged piece, moved or not; and the piece that now stands in each other slot."""
    same: dict[int, int] = {}
    steps = _differences([slot.item.key for slot in slots], [item.key for item in new])
    gone: dict[str, list[int]] = {}
    for tag, first, stop, start, end in reversed(steps):
        if tag == "equal":
            same.update(zip(range(start, end), range(first, stop), strict=True))
        else:
            for index in reversed(range(first, stop)):
                gone.setdefault(slots[index].item.key, []).append(index)
    for index, item in enumerate(new):
        if index not in same and gone.get(item.key):
            same[index] = gone[item.key].pop()
    used = set(same.values())
    replaced: dict[int, int] = {}
    for _, first, stop, start, end in steps:
        left = (index for index in range(first, stop) if index not in used)
        replaced.update(zip(left, (index for index in range(start, end) if index not in same), strict=False))
    return same, replaced


def _with_additions_adopted(slots: Sequence[_Slot], new: Sequence[Item], same: dict[int, int]) -> list[_Slot]:
    """Pieces that are new in the source and in the target, at one place, are a person's translation."""
    before: dict[int, list[Item]] = {}
    for last, index in itertools.pairwise([-1, *sorted(same)]):
        if same[index] == same.get(last, -1) + 1:
            before[same[index]] = list(new[last + 1 : index])
    adopted: list[_Slot] = []
    for index, slot in enumerate(slots):
        items = before.get(index, [])
        is_new = slot.item.seen_gap != digest(slot.gap)  # Or else it is a note that stood there before.
        if is_new and slot.added and [each.shape for each in items] == [each.shape for each in slot.added]:
            adopted += map(_Slot, items, slot.added)
            slot = _Slot(slot.item, slot.piece)
        adopted.append(slot)
    return adopted


class _Rebuilding:
    """The source is rendered anew. A page then gets the target's own pieces back, exactly as they were."""

    def __init__(
        self,
        versions: Versions,
        sources: Sequence[Piece],
        new: Sequence[Item],
        slots: Sequence[_Slot],
        same: Mapping[int, int],
        replaced: Mapping[int, int],
    ) -> None:
        self.versions, self.sources, self.new, self.slots = versions, sources, new, slots
        self.same, self.replaced = same, replaced
        self.copied: dict[int, _Slot] = {}
        self.carried: dict[int, _Slot] = {}
        self.segments: dict[Passage, Segment] = {}

    def run(self) -> Merged:
        versions = self.versions
        for index, old in self.same.items():
            self._reuse(index, self.slots[old])
        gaps, lost_gaps = self._own_gaps()
        reused = self.copied.keys() | self.carried.keys()
        wanted = (p for at, piece in enumerate(self.sources) if at not in reused for p in piece.passages)
        results = versions.translate(list(dict.fromkeys(wanted)))
        self.segments |= {passage: result.segment for passage, result in results.items()}
        segments = (self.segments.get(passage, passage.segment) for passage in versions.source.passages)
        merged = Merged(versions.source.render(segments, versions.language))
        merged.removed = len(self.slots) - len(self.same) - len(self.replaced)
        merged.displaced = [*self._displaced(), *lost_gaps]
        fresh = _pieces(versions, versions.read(merged.content))
        if len(fresh) != len(self.sources):
            if gaps or any(slot.origin == PERSON for slot in (self.copied | self.carried).values()):
                raise Unmatched("its new passages")
            return self._as_a_whole(merged, results)
        texts: list[str] = []
        for index, (source, piece) in enumerate(zip(self.sources, fresh, strict=True)):
            item = self.new[index]._replace(target=digest(piece.raw), target_gap=digest(piece.gap))
            if slot := self.copied.get(index):
                _add_kept(merged, versions, source, slot, item)
                texts += [gaps.get(index, piece.gap), slot.piece.raw if slot.piece else ""]
                continue
            own = [results[passage] for passage in source.passages if passage in results]
            origin = self.carried[index].origin if index in self.carried else _new_origin(own)
            merged.add(versions, item._replace(origin=origin), (source.place, source.text, piece.text), own)
            texts += [gaps.get(index, piece.gap), piece.raw]
        if self.copied or gaps:
            _, layout = laid_out(decode(merged.content, versions.name, "utf-8"))
            merged.content = layout.encode(joined(texts))
        return merged

    def _reuse(self, index: int, slot: _Slot) -> None:
        source, item = self.sources[index], self.new[index]
        is_page = isinstance(self.versions.source, Page)
        may_copy = is_page and slot.item.source == item.source
        found = None
        if slot.piece and not (may_copy and slot.item.amends == item.amends):
            found = carried(source, slot.piece) if source.passages else None
        if found and (found[1] or (not is_page and slot.origin == PERSON)):
            self.carried[index] = slot
            self.segments.update(zip(source.passages, found[0], strict=True))
        elif may_copy and (slot.origin == PERSON or slot.item.amends == item.amends):
            self.copied[index] = slot
            if slot.piece and not slot.piece.raw.isascii():  # The page may then have to state its encoding.
                self.segments |= {passage: (*passage.segment, "é") for passage in source.passages[:1]}

    def _own_gaps(self) -> tuple[dict[int, str], list[Earlier]]:
        """A gap that a person has edited stays beside either neighbour, while the source's is the same."""
        now = {old: index for index, old in self.same.items()} | dict(self.replaced) | {-1: -1}
        gaps: dict[int, str] = {}
        lost = []
        for old, slot in enumerate(self.slots):
            if slot.piece and not slot.has_own_gap:
                continue
            places = [now.get(old, -1), now.get(old - 1, -2) + 1]
            fitting = (at for at in places if 0 <= at < len(self.new) and at not in gaps)
            found = next((at for at in fitting if self.new[at].source_gap == slot.item.source_gap), None)
            if not slot.piece and old in now and (found != now[old] or found not in self.copied):
                raise Unmatched(f"what was deleted for the source's {self.sources[now[old]].place}")
            if found is not None and (slot.piece or old in now):
                gaps[found] = slot.gap
            elif _has_words(slot.gap):
                lost.append(Earlier(f"before {slot.piece.place}" if slot.piece else "", slot.gap))
        return gaps, lost

    def _displaced(self) -> Iterator[Earlier]:
        """On a page, wording that was carried into new markup counts too: its own markup may be gone."""
        is_page = isinstance(self.versions.source, Page)
        now = {old: index for index, old in self.same.items()} | dict(self.replaced)
        for old, slot in enumerate(self.slots):
            index = now.get(old)
            is_kept = index in self.copied or (index in self.carried and not is_page)
            if slot.piece and slot.origin == PERSON and not is_kept and slot is not self.slots[-1]:
                yield Earlier(slot.piece.place, slot.piece.raw, "" if index is None else self.new[index].key)

    def _as_a_whole(self, merged: Merged, results: Results) -> Merged:
        """With no items, the file can be translated again only for as long as no person edits it."""
        source = self.versions.source
        if self.copied:
            results = self.versions.translate(source.passages)
            segments = (results[passage].segment for passage in source.passages)
            merged.content = source.render(segments, self.versions.language)
        for passage, result in results.items():
            texts = passage.place, plain_text(passage.segment), plain_text(result.segment)
            merged.add(self.versions, Item("", "", "", result.origin), texts, [result])
        merged.items.clear()
        return merged
