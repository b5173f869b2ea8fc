"""A new target from three things: the source, the target as it stands, and the lock file's passages."""

import difflib
import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

from dragoman.documents.document import Catalogue, Document, Entry, Page, accepted
from dragoman.documents.formats import Format
from dragoman.documents.paragraphs import Paragraph, joined
from dragoman.documents.tokens import Passage
from dragoman.errors import DragomanError
from dragoman.files.encodings import decode
from dragoman.files.lines import laid_out
from dragoman.pipeline.results import TranslatedSegment
from dragoman.text.segment import Segment, plain_text
from dragoman.workflows.report import Origin, Row, report_row
from dragoman.workflows.sync.carry_over import carried
from dragoman.workflows.sync.lock import DisplacedText, PassageRecord, digest
from dragoman.workflows.translate_document import Results

PERSON = "person"


class Unmatched(DragomanError):
    """The target's passages cannot be paired with the source's. The message is the place."""


@dataclass(frozen=True)
class MergeInputs:
    """All that a merge works from. `read` takes a target's bytes as a catalogue or a document."""

    name: str
    format: Format
    language: str
    source: Document
    is_source_changed: bool
    target: bytes | None
    records: Sequence[PassageRecord]
    read: Callable[[bytes], Document]
    translate: Callable[[Sequence[Passage]], Results]


@dataclass
class Merged:
    content: bytes
    records: list[PassageRecord] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    """One for each record."""
    displaced: list[DisplacedText] = field(default_factory=list)
    translated: int = 0
    removed: int = 0

    def add(
        self,
        inputs: MergeInputs,
        record: PassageRecord,
        texts: tuple[str, str, str],
        results: Sequence[TranslatedSegment] = (),
    ) -> None:
        """`texts` are the place, the source and the translation."""
        row = report_row(inputs.name, *texts, inputs.language, results, cast(Origin, record.origin))
        self.records.append(record)
        self.rows.append(row)
        self.translated += bool(results)


def _origin(record: PassageRecord | None, translation: str) -> str:
    return record.origin if record and record.target == digest(translation) else PERSON


def _new_origin(results: Sequence[TranslatedSegment]) -> str:
    return "memory" if results and all(each.origin == "memory" for each in results) else "model"


def merge_catalogue(inputs: MergeInputs) -> Merged:
    catalogue = inputs.source
    assert isinstance(catalogue, Catalogue)
    records = {record.key: record for record in inputs.records}
    old = {entry.key: records.get(digest(entry.key)) for entry in catalogue.entries}
    kept = {e.key for e in catalogue.entries if e.existing is not None and _is_current(e, old[e.key])}
    if records and inputs.format.takes_columns:  # A column that was not chosen before is a mere copy.
        kept -= {e.key for e in catalogue.entries if not old[e.key] and e.existing == e.source}
    redone = [entry for entry in catalogue.entries if entry.key not in kept]
    merged = Merged(inputs.target or b"", removed=len(records.keys() - map(digest, old)))
    results: Results = {}
    written = {entry.key: entry.existing for entry in catalogue.entries}
    lacking = any(not _stays_empty(entry, old[entry.key]) for entry in redone)
    if lacking or merged.removed or inputs.is_source_changed or inputs.target is None:
        passages = [passage for entry in redone for passage in entry.passages]
        results = inputs.translate(passages)
        translations = accepted(passages, (results[passage].segment for passage in passages))
        merged.content = catalogue.write(translations, kept, inputs.language)
        written = _translations_by_key(inputs.read(merged.content))
        merged.displaced = list(_displaced_entries(catalogue, records, written))
    for entry in catalogue.entries:
        translation = written.get(entry.key) or ""
        own = [results[passage] for passage in entry.passages if passage in results]
        origin = _origin(old[entry.key], translation) if entry.key in kept else _new_origin(own)
        record = PassageRecord(digest(entry.key), digest(entry.source), digest(translation), origin)
        merged.add(inputs, record, (entry.place, entry.source, translation), own)
    return merged


def _displaced_entries(
    catalogue: Catalogue, records: Mapping[str, PassageRecord], written: Mapping[str, str | None]
) -> Iterator[DisplacedText]:
    """It goes by what the new target reads back as, so that no slip of a writer can lose a translation."""
    for entry in catalogue.entries:
        record, translation = records.get(digest(entry.key)), entry.existing
        is_copy = not record and translation == entry.source
        if (
            translation
            and translation != written.get(entry.key)
            and not is_copy
            and _origin(record, translation) == PERSON
        ):
            yield DisplacedText(entry.key, translation, digest(entry.key))
    for key, translation in catalogue.leftovers.items():
        record = records.get(digest(key))
        is_obsolete = not record and translation == written.get(key)  # A PO file goes on holding these.
        if not is_obsolete and _origin(record, translation) == PERSON:
            yield DisplacedText(key, translation)


def _is_current(entry: Entry, record: PassageRecord | None) -> bool:
    """Dragoman marks its own translations as fuzzy, so only a stranger's fuzzy one is done again."""
    return record.source == digest(entry.source) if record else not entry.is_fuzzy


def _stays_empty(entry: Entry, record: PassageRecord | None) -> bool:
    """Whether the last run too found nothing to write for it."""
    return record is not None and not record.target and entry.existing is None and _is_current(entry, record)


def _translations_by_key(document: Document) -> dict[str, str | None]:
    assert isinstance(document, Catalogue)
    return {**document.leftovers, **{e.key: e.existing for e in document.entries}}


def corrections(target: Document, language: str, records: Sequence[PassageRecord]) -> list[DisplacedText]:
    """All of a person's text in a target whose source is gone."""
    if isinstance(target, Catalogue):
        by_key = {record.key: record for record in records}
        return [
            DisplacedText(entry.key, entry.existing)
            for entry in target.entries
            if entry.existing and _origin(by_key.get(digest(entry.key)), entry.existing) == PERSON
        ]
    written = {record.target for record in records if record.origin != PERSON} | {
        record.target_gap for record in records
    }
    paragraphs = target.paragraphs(language)
    texts = [(paragraph.place, text) for paragraph in paragraphs for text in (paragraph.gap, paragraph.raw)]
    return [
        DisplacedText(place, text)
        for place, text in texts
        if digest(text) not in written and _has_words(text)
    ]


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


@dataclass
class Match:
    """One of the lock file's passages, and what the target now has there."""

    record: PassageRecord
    paragraph: Paragraph | None = None
    """None if a person has deleted it."""
    added: list[Paragraph] = field(default_factory=list)
    """What a person has put before it."""

    @property
    def gap(self) -> str:
        return "".join(each.gap + each.raw for each in self.added) + (
            self.paragraph.gap if self.paragraph else ""
        )

    @property
    def has_own_gap(self) -> bool:
        return digest(self.gap) != self.record.target_gap

    @property
    def origin(self) -> str:
        return _origin(self.record, self.paragraph.raw) if self.paragraph else PERSON


def merge_document(inputs: MergeInputs) -> Merged:
    """Raises `Unmatched`, and gives no records if a translation reads back in other paragraphs."""
    sources = _paragraphs(inputs, inputs.source)
    new = [_record_of(paragraph) for paragraph in sources]
    matches: list[Match] = []
    if inputs.target is not None:
        targets = _paragraphs(inputs, inputs.read(inputs.target))
        matches = _matches(inputs.records or new, targets)
    same, replaced = _follow(matches, new)
    if len(same) < len(new) and any(match.added for match in matches):
        matches = _with_additions_adopted(matches, new, same)
        same, replaced = _follow(matches, new)
    is_page = isinstance(inputs.source, Page)
    is_unchanged = len(matches) == len(new) and all(
        _of_source(match.record) == _of_source(record) for match, record in zip(matches, new, strict=True)
    )
    if inputs.target is not None and is_unchanged and (is_page or not inputs.is_source_changed):
        merged = Merged(inputs.target)
        for source, match in zip(sources, matches, strict=True):
            _add_kept(merged, inputs, source, match, match.record)
        return merged
    if not is_page and (
        odd := next((match for match in matches if match.added or not match.paragraph), None)
    ):
        raise Unmatched(odd.added[0].place if odd.added else "a missing paragraph")
    return _Rebuilding(inputs, sources, new, matches, same, replaced).run()


def _paragraphs(inputs: MergeInputs, document: Document) -> list[Paragraph]:
    return document.paragraphs(inputs.language)


def _record_of(source: Paragraph) -> PassageRecord:
    """As for a target that a person has made."""
    gap, markup = digest(source.gap), _digest_unwrapped(source.raw)
    key = _digest_unwrapped(
        f"{'' if source.shape == 'item' else source.shape} {source.text} {source.context}"
    )
    return PassageRecord(key, markup, "", PERSON, source.shape, digest(source.localised), gap, gap)


def _digest_unwrapped(text: str) -> str:
    return digest(re.sub(r"[ \t\n]+", " ", text).strip(" "))


def _of_source(record: PassageRecord) -> tuple[str, ...]:
    return record.key, record.source, record.localised, record.source_gap


def _add_kept(
    merged: Merged, inputs: MergeInputs, source: Paragraph, match: Match, record: PassageRecord
) -> None:
    target = digest(match.paragraph.raw) if match.paragraph else match.record.target
    record = record._replace(
        origin=match.origin, target=target, seen_gap=digest(match.gap) if match.added else ""
    )
    merged.add(inputs, record, (source.place, source.text, match.paragraph.text if match.paragraph else ""))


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


def _matches(records: Sequence[PassageRecord], targets: Sequence[Paragraph]) -> list[Match]:
    """Unchanged paragraphs are the anchors. Between two, edited paragraphs must agree in number and shape."""
    old, now = (
        [record.target for record in records[:-1]],
        [digest(paragraph.raw) for paragraph in targets[:-1]],
    )
    steps = _differences(old, now)
    if len(old) == len(now):  # Among repeats, difflib may see a move where there is only an edit.
        in_place = sum(a == b for a, b in zip(old, now, strict=True))
        if in_place >= sum(b - a for tag, a, b, _, _ in steps if tag == "equal"):
            steps = [
                ("equal" if old[at] == now[at] else "edit", at, at + 1, at, at + 1) for at in range(len(old))
            ]
    matches = [Match(record) for record in records]
    matches[-1].paragraph = targets[-1]
    misshapen = []
    for tag, first, stop, start, end in steps:
        if tag == "insert":
            matches[first].added += targets[start:end]
        elif tag != "delete" and stop - first != end - start:
            raise Unmatched(targets[start].place)
        elif tag != "delete":
            for match, paragraph in zip(matches[first:stop], targets[start:end], strict=True):
                match.paragraph = paragraph
                misshapen += [paragraph] if tag != "equal" and paragraph.shape != match.record.shape else []
    if len(misshapen) > 1:  # One may be a person's choice. More mean that the paragraphs have shifted.
        raise Unmatched(misshapen[0].place)
    return matches


def _follow(matches: Sequence[Match], new: Sequence[PassageRecord]) -> tuple[dict[int, int], dict[int, int]]:
    """The match of each unchanged paragraph, moved or not; and the paragraph now in each other's place."""
    same: dict[int, int] = {}
    steps = _differences([match.record.key for match in matches], [record.key for record in new])
    gone: dict[str, list[int]] = {}
    for tag, first, stop, start, end in reversed(steps):
        if tag == "equal":
            same.update(zip(range(start, end), range(first, stop), strict=True))
        else:
            for index in reversed(range(first, stop)):
                gone.setdefault(matches[index].record.key, []).append(index)
    for index, record in enumerate(new):
        if index not in same and gone.get(record.key):
            same[index] = gone[record.key].pop()
    used = set(same.values())
    replaced: dict[int, int] = {}
    for _, first, stop, start, end in steps:
        left = (index for index in range(first, stop) if index not in used)
        replaced.update(zip(left, (index for index in range(start, end) if index not in same), strict=False))
    return same, replaced


def _with_additions_adopted(
    matches: Sequence[Match], new: Sequence[PassageRecord], same: dict[int, int]
) -> list[Match]:
    """Paragraphs that are new in the source and in the target, at one place, are a person's translation."""
    before: dict[int, list[PassageRecord]] = {}
    for last, index in itertools.pairwise([-1, *sorted(same)]):
        if same[index] == same.get(last, -1) + 1:
            before[same[index]] = list(new[last + 1 : index])
    adopted: list[Match] = []
    for index, match in enumerate(matches):
        records = before.get(index, [])
        is_new = match.record.seen_gap != digest(match.gap)  # Or else it is a note that stood there before.
        if (
            is_new
            and match.added
            and [each.shape for each in records] == [each.shape for each in match.added]
        ):
            adopted += map(Match, records, match.added)
            match = Match(match.record, match.paragraph)
        adopted.append(match)
    return adopted


class _Rebuilding:
    """The source is rendered anew. A page then gets the target's own paragraphs back, as they were."""

    def __init__(
        self,
        inputs: MergeInputs,
        sources: Sequence[Paragraph],
        new: Sequence[PassageRecord],
        matches: Sequence[Match],
        same: Mapping[int, int],
        replaced: Mapping[int, int],
    ) -> None:
        self.inputs, self.sources, self.new, self.matches = inputs, sources, new, matches
        self.same, self.replaced = same, replaced
        self.copied: dict[int, Match] = {}
        self.carried: dict[int, Match] = {}
        self.segments: dict[Passage, Segment] = {}

    def run(self) -> Merged:
        inputs = self.inputs
        for index, old in self.same.items():
            self._reuse(index, self.matches[old])
        gaps, lost_gaps = self._own_gaps()
        reused = self.copied.keys() | self.carried.keys()
        wanted = (
            p for at, paragraph in enumerate(self.sources) if at not in reused for p in paragraph.passages
        )
        results = inputs.translate(list(dict.fromkeys(wanted)))
        self.segments |= {passage: result.segment for passage, result in results.items()}
        segments = (self.segments.get(passage, passage.segment) for passage in inputs.source.passages)
        if isinstance(inputs.source, Page):
            copies = (match.paragraph for at, match in self.copied.items() if self.sources[at].passages)
            kept = "".join(each.raw for each in copies if each and not each.raw.isascii())
            merged = Merged(inputs.source.render(segments, inputs.language, kept))
        else:
            merged = Merged(inputs.source.render(segments, inputs.language))
        merged.removed = len(self.matches) - len(self.same) - len(self.replaced)
        merged.displaced = [*self._displaced(), *lost_gaps]
        fresh = _paragraphs(inputs, inputs.read(merged.content))
        if len(fresh) != len(self.sources):
            if gaps or any(match.origin == PERSON for match in (self.copied | self.carried).values()):
                raise Unmatched("its new passages")
            return self._as_a_whole(merged, results)
        texts: list[str] = []
        for index, (source, paragraph) in enumerate(zip(self.sources, fresh, strict=True)):
            record = self.new[index]._replace(target=digest(paragraph.raw), target_gap=digest(paragraph.gap))
            if match := self.copied.get(index):
                _add_kept(merged, inputs, source, match, record)
                texts += [gaps.get(index, paragraph.gap), match.paragraph.raw if match.paragraph else ""]
                continue
            own = [results[passage] for passage in source.passages if passage in results]
            origin = self.carried[index].origin if index in self.carried else _new_origin(own)
            merged.add(
                inputs, record._replace(origin=origin), (source.place, source.text, paragraph.text), own
            )
            texts += [gaps.get(index, paragraph.gap), paragraph.raw]
        if self.copied or gaps:
            _, layout = laid_out(decode(merged.content, inputs.name, "utf-8"))
            merged.content = layout.encode(joined(texts))
        return merged

    def _reuse(self, index: int, match: Match) -> None:
        source, record = self.sources[index], self.new[index]
        is_page = isinstance(self.inputs.source, Page)
        may_copy = is_page and match.record.source == record.source
        found = None
        if match.paragraph and not (may_copy and match.record.localised == record.localised):
            found = carried(source, match.paragraph) if source.passages else None
        if found and (found[1] or (not is_page and match.origin == PERSON)):
            self.carried[index] = match
            self.segments.update(zip(source.passages, found[0], strict=True))
        elif may_copy and (match.origin == PERSON or match.record.localised == record.localised):
            self.copied[index] = match

    def _own_gaps(self) -> tuple[dict[int, str], list[DisplacedText]]:
        """A gap that a person has edited stays beside either neighbour, while the source's is the same."""
        now = {old: index for index, old in self.same.items()} | dict(self.replaced) | {-1: -1}
        gaps: dict[int, str] = {}
        lost = []
        for old, match in enumerate(self.matches):
            if match.paragraph and not match.has_own_gap:
                continue
            places = [now.get(old, -1), now.get(old - 1, -2) + 1]
            fitting = (at for at in places if 0 <= at < len(self.new) and at not in gaps)
            found = next((at for at in fitting if self.new[at].source_gap == match.record.source_gap), None)
            if not match.paragraph and old in now and (found != now[old] or found not in self.copied):
                raise Unmatched(f"what was deleted for the source's {self.sources[now[old]].place}")
            if found is not None and (match.paragraph or old in now):
                gaps[found] = match.gap
            elif _has_words(match.gap):
                lost.append(
                    DisplacedText(f"before {match.paragraph.place}" if match.paragraph else "", match.gap)
                )
        return gaps, lost

    def _displaced(self) -> Iterator[DisplacedText]:
        """On a page, text that was carried into new markup counts too: its own markup may be gone."""
        is_page = isinstance(self.inputs.source, Page)
        now = {old: index for index, old in self.same.items()} | dict(self.replaced)
        for old, match in enumerate(self.matches):
            index = now.get(old)
            is_kept = index in self.copied or (index in self.carried and not is_page)
            if match.paragraph and match.origin == PERSON and not is_kept and match is not self.matches[-1]:
                yield DisplacedText(
                    match.paragraph.place, match.paragraph.raw, "" if index is None else self.new[index].key
                )

    def _as_a_whole(self, merged: Merged, results: Results) -> Merged:
        """With no records, the file can be translated again only for as long as no person edits it."""
        source = self.inputs.source
        if self.copied:
            results = self.inputs.translate(source.passages)
            segments = (results[passage].segment for passage in source.passages)
            merged.content = source.render(segments, self.inputs.language)
        for passage, result in results.items():
            texts = passage.place, plain_text(passage.segment), plain_text(result.segment)
            merged.add(self.inputs, PassageRecord("", "", "", result.origin), texts, [result])
        merged.records.clear()
        return merged
