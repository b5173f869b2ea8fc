"""Merging a page or an office file: the source is rendered anew, and gets all that stays of the target.

A paragraph's gap is all that stands between it and the one before: markup, code, and any notes of a person's.
"""

from collections.abc import Iterator, Sequence

from dragoman.documents.document import Page
from dragoman.documents.paragraphs import Paragraph, joined
from dragoman.documents.tokens import Passage
from dragoman.files.encodings import decode
from dragoman.files.lines import laid_out
from dragoman.pipeline.results import TranslatedSegment
from dragoman.text.arguments import broken_in_prose
from dragoman.text.forms import Form
from dragoman.text.segment import Segment, plain_text
from dragoman.workflows.sync import doubts
from dragoman.workflows.sync.memory import Found, Held, ProjectMemory
from dragoman.workflows.sync.merging.carry_over import carried, with_text
from dragoman.workflows.sync.merging.compare_document import DocumentComparison, as_found
from dragoman.workflows.sync.merging.matching import Match, Unmatched
from dragoman.workflows.sync.merging.merge import (
    CHANGED,
    Item,
    Merged,
    MergeInputs,
    PendingMerge,
    Step,
    arrived,
    has_words,
    peoples,
    step,
)
from dragoman.workflows.sync.records import PERSON, SOURCE, PassageRecord, digest, note
from dragoman.workflows.translate_document import Results, as_written


def document_merge(comparison: DocumentComparison, memory: ProjectMemory) -> PendingMerge:
    """This and the merge's `finish` may raise `Unmatched`."""
    if comparison.is_settled:
        return _Unchanged(comparison)
    for match in comparison.matching.matches:
        if match.added and not comparison.is_page:
            raise Unmatched(match.added[0].place)
    return _Rebuilding(comparison, memory)


class _Unchanged(PendingMerge):
    """The target stays as it is, and only its records are made anew."""

    def __init__(self, comparison: DocumentComparison) -> None:
        self.inputs, self._comparison = comparison.inputs, comparison

    def finish(self, results: Results) -> Merged:
        comparison, slots = self._comparison, _slots(self._comparison)
        merged = Merged(self.inputs.target or b"", [], peoples(comparison.leaving))
        for index, source in enumerate(comparison.sources):
            match, record = comparison.match_of[index], comparison.kept[index]
            has_same_gap = match.record.source_gap == record.source_gap
            record = record._replace(
                target_gap=match.record.target_gap if has_same_gap else record.source_gap,
                seen_gap=digest(match.gap) if match.added else "",
                offset=slots.get(index, index) - index,
            )
            _add_item(merged, self.inputs, record, source, match.paragraph)
        return merged


def _slots(comparison: DocumentComparison) -> dict[int, int]:
    """From a paragraph that a person has moved to the one whose place it has."""
    matches, successors = comparison.matching.matches, comparison.matching.successors
    shifted = sorted(
        (each.position, successors[old])
        for old, each in enumerate(matches)
        if each.is_shifted and old in successors
    )
    indices = [index for _, index in shifted]
    return dict(zip(indices, sorted(indices), strict=True))


def _add_item(
    merged: Merged,
    inputs: MergeInputs,
    record: PassageRecord,
    source: Paragraph,
    target: Paragraph | None,
    results: Sequence[TranslatedSegment] = (),
) -> None:
    """With its problem, if it has one."""
    is_persons = record.origin == PERSON and bool(source.passages)
    if target and doubts.BOTH_CHANGED in record.doubts:
        texts = [Form("", source.text, target.text)]
        if fault := doubts.misfit(texts, (inputs.source_language, inputs.language)):
            merged.problems.append(doubts.stale_problem(target.place, fault))
        elif doubts.PUT_BACK in record.doubts:
            merged.problems.append(doubts.put_back_problem(target.place))
    elif target and is_persons and (fault := broken_in_prose(source.text, target.text)):
        if not (record.accepted or inputs.is_accepted):
            merged.problems.append(doubts.Problem(target.place, f"the translation {fault}"))
        record = record._replace(accepted=record.accepted or inputs.is_accepted)
    shown = target.text if target else ""
    merged.items.append(Item(record, source.place, source.text, shown, (), results))


class _Rebuilding(PendingMerge):
    """Its tables are by the number of the source's paragraph.

    One that is `copied` is spelt as the target or the memory has it. One that is `carried` has their words in
    the source's markup.
    """

    def __init__(self, comparison: DocumentComparison, memory: ProjectMemory) -> None:
        self.inputs, self._comparison, self._sources = comparison.inputs, comparison, comparison.sources
        self._matching, self._is_page = comparison.matching, comparison.is_page
        self._copied: dict[int, Paragraph | None] = {}
        self._records: dict[int, PassageRecord] = {}
        self._carried_words: dict[Passage, Segment] = {}
        self._found: dict[int, Found] = {}
        self._own_gaps: dict[int, str] = {}
        self._noted: set[int] = set()
        """Those of the gaps that hold whole paragraphs."""
        self._notes: list[PassageRecord] = []
        self._returned: list[Held] = []
        self._slots = _slots(comparison)
        self._refuse_scrambling()
        for index, record in comparison.kept.items():
            self._reuse(index, comparison.match_of[index], record)
        for index in sorted(comparison.lacking.keys() - comparison.for_the_model):
            if self._sources[index].passages:
                self._recall(index, self.inputs.look_up(memory, self._matching.new[index]))
        for old, match in enumerate(self._matching.matches):
            self._keep_gap(old, match)
        self._recall_notes()
        lacking = (each for index, each in enumerate(self._sources) if index not in self._records)
        self.passages = list(dict.fromkeys(p for each in lacking for p in each.passages))

    @property
    def steps(self) -> list[Step]:
        comparison = self._comparison
        steps = [
            step(source.place, comparison.lacking.get(index, CHANGED), self._found.get(index))
            for index, source in enumerate(self._sources)
            if source.passages and (index in self._found or index not in self._records)
        ]
        gone = (match.paragraph for match in comparison.removed if match.paragraph)
        steps += [Step(f"once {each.place}", "remove, since its source is gone") for each in gone]
        return steps or [Step("", "follow the source's order and markup")]

    def problems(self) -> list[doubts.Problem]:
        merged = Merged(b"")
        for index, match in self._comparison.match_of.items():
            _add_item(
                merged, self.inputs, self._comparison.kept[index], self._sources[index], match.paragraph
            )
        return merged.problems

    def _refuse_scrambling(self) -> None:
        """Paragraphs of different kinds can keep a person's order only while the source keeps its own."""
        matches, successors, new = self._matching.matches, self._matching.successors, self._matching.new
        if not any(match.is_misplaced for match in matches):
            return
        shifted = [old for old, match in enumerate(matches) if match.is_shifted]
        for old in range(shifted[0], shifted[-1] + 1):
            index, paragraph = successors.get(old), matches[old].paragraph
            is_in_place = (
                index is not None
                and index - successors[shifted[0]] == old - shifted[0]
                and new[index].source_gap == matches[old].record.source_gap
            )
            if not is_in_place:
                raise Unmatched(paragraph.place if paragraph else "a missing paragraph")

    def _reuse(self, index: int, match: Match, record: PassageRecord) -> None:
        source, old = self._sources[index], match.record
        is_changed = old.key != record.key  # A person has changed the translation along with it.
        may_copy = self._is_page and (old.source == record.source or is_changed)
        is_exact_copy = may_copy and (old.localised == record.localised or is_changed)
        if match.paragraph and source.passages and not is_exact_copy:
            words, has_all_marks = carried(source, match.paragraph)
            if words and (has_all_marks or (not self._is_page and record.origin == PERSON)):
                self._records[index] = record
                self._carried_words.update(zip(source.passages, words, strict=True))
                if self._is_page and record.origin == PERSON:  # Its own markup may be gone.
                    self._notes.append(as_found(match).leaving())
                return
        if is_exact_copy or (record.origin == PERSON and self._is_page and (may_copy or match.is_edited)):
            if not (may_copy or doubts.BOTH_CHANGED in record.doubts):  # It may have the old links.
                record = record._replace(doubts=(doubts.BOTH_CHANGED, *record.doubts))
            self._copied[index], self._records[index] = match.paragraph, record
        elif record.origin == PERSON and match.paragraph:
            self._notes.append(as_found(match).leaving(successor=record.key))

    def _recall(self, index: int, found: Found | None) -> None:
        source = self._sources[index]
        if found is None or not isinstance(text := found.record.text, str):
            return
        if not found.moved_from and broken_in_prose(found.record.source_text or "", text):
            return  # No check would look at a borrowed text.
        record = arrived(self._matching.new[index], found.record)
        if self._is_page:
            self._copied[index] = Paragraph(text)
        elif len(source.passages) == 1:
            words = self._carried_words[source.passages[0]] = with_text(source.passages[0], text)
            if len(words) > 1:
                record = record._replace(doubts=(*record.doubts, doubts.UNFORMATTED))
        else:
            return
        self._records[index], self._found[index] = record, found

    def _keep_gap(self, old: int, match: Match) -> None:
        """A gap that a person has edited stays before its paragraph, or else after the one before that."""
        matches, successors = self._matching.matches, self._matching.successors
        index = successors.get(old)
        if not match.paragraph:
            if index in self._copied and self._copied[index] is None:  # It stays out, with its gap.
                if not self._has_room(index, match):
                    raise Unmatched(f"what was deleted for the source's {self._sources[index].place}")
                self._own_gaps[index] = ""
            return
        if digest(match.gap) == match.record.target_gap:
            return
        places = [index] if index is not None else []
        if old == 0:
            places = [0]
        elif old - 1 in successors:
            places.append(successors[old - 1] + 1)
        follows_deleted = old > 0 and not matches[old - 1].paragraph
        if follows_deleted and not match.added and successors.get(old - 1) not in self._own_gaps:
            # It may be the gap of that paragraph, which comes back.
            if digest(match.gap) == matches[old - 1].record.target_gap:
                return
            places = []
        if free := [each for each in places if self._has_room(each, match)]:
            self._own_gaps[free[0]] = match.gap
            self._noted.update(free[:1] if match.added else ())
        elif match.added and self._is_page and (beside := self._beside_new_gap(match, places)):
            self._own_gaps[beside[0]] = beside[1]
            self._noted.add(beside[0])
        elif has_words(match.gap) and digest(match.gap) != match.record.source_gap:
            place = f"before {match.paragraph.place}"
            self._notes.append(note(place, match.gap, match.record.key, match.record.source_gap))

    def _beside_new_gap(self, match: Match, places: Sequence[int]) -> tuple[int, str] | None:
        """Plain paragraphs of a person's can stand before any gap that starts with a blank line."""
        assert match.paragraph
        is_plain = digest(match.paragraph.gap) == match.record.target_gap and match.added[0].gap.isspace()
        for index in places if is_plain else ():
            if (
                index < len(self._sources)
                and index not in self._own_gaps
                and self._sources[index].gap.startswith("\n\n")
            ):
                return index, match.gap.removesuffix(match.paragraph.gap) + self._sources[index].gap
        return None

    def _has_room(self, index: int, match: Match) -> bool:
        """Whether the source's gap there is free, and is the one that the person saw."""
        new = self._matching.new
        is_free = index < len(new) and index not in self._own_gaps
        return is_free and new[index].source_gap == match.record.source_gap

    def _recall_notes(self) -> None:
        """One comes back with the paragraph or the gap that it left with."""
        notes = {
            (each.key, each.source_gap): each for each in self.inputs.record.former if each.state == "note"
        }
        for index, new in enumerate(self._matching.new) if notes and self._is_page else ():
            old = self._matching.matches[self._matching.same[index]] if index in self._matching.same else None
            is_new = old is None or old.record.source_gap != new.source_gap
            has_room = is_new and index not in self._own_gaps
            if has_room and (found := notes.pop((new.key, new.source_gap), None)):
                self._own_gaps[index] = str(found.text)
                self._noted.add(index)
                self._returned.append(Held(self.inputs.name, self.inputs.format.notation, found))

    def finish(self, results: Results) -> Merged | PendingMerge:
        content = self._render(results)
        displaced = peoples([*self._comparison.leaving, *self._notes])
        if not self.inputs.reads_back:
            return _AsAWhole(self.inputs, (), displaced).merged(content, results)
        rendered = self.inputs.read(content).paragraphs(self.inputs.language)
        if len(rendered) == len(self._sources):
            moved = [found.moved_from for found in self._found.values() if found.moved_from]
            merged = Merged(self._with_own_text(content, rendered), [], displaced, moved + self._returned)
            matches, new = self._matching.matches, self._matching.new
            merged.successors = {
                matches[old].record.key: new[at].key for old, at in self._matching.successors.items()
            }
            earlier = {at: matches[old].paragraph for old, at in self._matching.successors.items()}
            for index, paragraph in enumerate(rendered):
                self._add(merged, index, paragraph, earlier.get(index), results)
            return merged
        if self._own_gaps or any(each.origin == PERSON for each in self._records.values()):
            raise Unmatched("its new passages")
        whole = _AsAWhole(self.inputs, self.inputs.source.passages, displaced)
        return whole if self._copied else whole.merged(content, results)

    def _render(self, results: Results) -> bytes:
        source = self.inputs.source
        if self._slots and not self._is_page:
            raise Unmatched(self._sources[min(self._slots)].place)
        words = self._carried_words | {passage: result.segment for passage, result in results.items()}
        segments = (words.get(passage, passage.segment) for passage in source.passages)
        if not isinstance(source, Page):
            return source.render(segments, self.inputs.language)
        copies = (paragraph.raw for paragraph in self._copied.values() if paragraph)
        return source.render(segments, self.inputs.language, "".join([*self._own_gaps.values(), *copies]))

    def _with_own_text(self, content: bytes, rendered: Sequence[Paragraph]) -> bytes:
        """With the target's own line ends."""
        if not (self._copied or self._own_gaps or self._slots):
            return content
        moved, texts = {slot: index for index, slot in self._slots.items()}, []
        for slot, paragraph in enumerate(rendered):
            index = moved.get(slot, slot)
            chosen = self._copied.get(index, rendered[index])
            texts += [self._own_gaps.get(slot, paragraph.gap), chosen.raw if chosen else ""]
        _, layout = laid_out(decode(self.inputs.target or content, self.inputs.name, warn=lambda _: None))
        content = layout.encode(joined(texts))
        found = (each.raw for each in self.inputs.read(content).paragraphs(self.inputs.language))
        for source, raw in zip(self._sources, texts[1::2], strict=True):
            if raw and raw not in found:  # In order, since this uses `found` up.
                raise Unmatched(f"what the source has at {source.place}")
        return content

    def _add(
        self, merged: Merged, index: int, rendered: Paragraph, earlier: Paragraph | None, results: Results
    ) -> None:
        source, target = self._sources[index], self._copied.get(index, rendered)
        own = [results[passage] for passage in source.passages if passage in results]
        record = self._records.get(index) or doubts.made_by_machine(self._matching.new[index], own)
        record = record._replace(
            target_gap=digest(rendered.gap),
            seen_gap=digest(self._own_gaps[index]) if index in self._noted else "",
            offset=self._slots.get(index, index) - index,
        )
        if target:
            record = record._replace(target=digest(target.raw))
            if record.origin == PERSON:
                record = record._replace(source_text=source.raw, text=target.raw)
            elif not source.passages:
                record = record._replace(origin=SOURCE)
            elif earlier and own and self._comparison.lacking.get(index) == CHANGED:
                record = record.reworded(earlier.text, target.text)
        _add_item(merged, self.inputs, record, source, target, own)


class _AsAWhole(PendingMerge):
    """For a translation that reads back in other paragraphs than its source, so that none can be recorded.

    The file can then be translated again only for as long as no person edits it.
    """

    def __init__(
        self, inputs: MergeInputs, passages: Sequence[Passage], displaced: list[PassageRecord]
    ) -> None:
        self.inputs, self.passages, self._displaced = inputs, passages, displaced

    def finish(self, results: Results) -> Merged:
        segments = (results[passage].segment for passage in self.passages)
        return self.merged(self.inputs.source.render(segments, self.inputs.language), results)

    def merged(self, content: bytes, results: Results) -> Merged:
        merged = Merged(content, [], self._displaced, is_whole=True)
        for passage, result in as_written(self.inputs.source, results).items():
            record = doubts.made_by_machine(PassageRecord(), [result])
            texts = plain_text(passage.segment), plain_text(result.segment)
            merged.items.append(Item(record, passage.place, *texts, (), [result]))
        return merged


def left_behind(matches: Sequence[Match]) -> Iterator[PassageRecord]:
    """All the texts of a target whose source is gone."""
    for match in matches:
        record = as_found(match)
        if record.text is not None and record.origin != SOURCE and has_words(str(record.text)):
            yield record.leaving()
        if match.paragraph and digest(match.gap) != record.target_gap and has_words(match.gap):
            yield note(f"before {match.paragraph.place}", match.gap, record.key, record.source_gap)


def left_unmatched(
    paragraphs: Sequence[Paragraph], records: Sequence[PassageRecord]
) -> Iterator[PassageRecord]:
    """The same, where it cannot be told which paragraph an edited one translates."""
    yield from (each.leaving() for each in records if each.text is not None)
    known = {each.target for each in records if each.origin != PERSON or each.text is not None}
    known |= {each.target_gap for each in records}
    texts = [(each.place, text) for each in paragraphs for text in (each.gap, each.raw)]
    yield from (note(place, text) for place, text in texts if digest(text) not in known and has_words(text))
