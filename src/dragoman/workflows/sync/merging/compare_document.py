"""Decides, for each paragraph of a page or an office file, whether its translation stays, and whose it is."""

import re
from collections.abc import Sequence

from dragoman.documents.document import Document, Page
from dragoman.documents.paragraphs import Paragraph
from dragoman.text.forms import Form
from dragoman.workflows.sync.doubts import BOTH_CHANGED, COPY, PUT_BACK, is_sentence
from dragoman.workflows.sync.merging.matching import (
    Match,
    Matching,
    Unmatched,
    match_paragraphs,
    source_record,
    with_current_keys,
    without_rivals,
)
from dragoman.workflows.sync.merging.merge import (
    CHANGED,
    COPIED,
    DELETED,
    MERGED,
    NEW,
    REDONE,
    STALE,
    Comparison,
    MergeInputs,
    arrived,
)
from dragoman.workflows.sync.records import MODEL, PERSON, SOURCE, PassageRecord, State, digest, note

_MOST_COMPARED = 100


class DocumentComparison(Comparison[int]):
    def __init__(self, inputs: MergeInputs, target: Document | None) -> None:
        """It may raise `Unmatched`."""
        super().__init__(inputs)
        self.target, self.is_page = target, isinstance(inputs.source, Page)
        self.sources = inputs.source.paragraphs(inputs.language)
        self.match_of: dict[int, Match] = {}
        """For each that is kept."""
        self.removed: list[Match] = []
        if isinstance(target, Page):  # They name the code page that a person has saved it in.
            self.warnings = target.warnings

        targets = target.paragraphs(inputs.language) if target else []
        new = [source_record(each) for each in self.sources]
        known = [each for each in inputs.record.former + inputs.record.current if each.state != "withdrawn"]
        self._pairs = {each.pair: each for each in known}
        self._machines = {each.target for each in inputs.record.current if each.is_machines}
        self._wordless = {own.key for own, each in zip(new, self.sources, strict=True) if not each.passages}
        records, rivals = without_rivals(self._recorded(new, targets), new, targets, inputs.contested)
        whole = inputs.record
        # The source is the same, but the release that made the records cut it into other paragraphs.
        is_same = bool(whole.source_hash and records and targets) and not inputs.is_source_changed
        self._is_cut_anew = is_same and [each.key for each in records] != [each.key for each in new]
        self._is_untouched = not whole.edited and whole.target_hash == digest(inputs.target or b"")
        records = [] if self._is_cut_anew else with_current_keys(records, new, targets)
        self.matching = self._match(new, records, targets)
        self._is_mostly_copies = self._is_cut_anew or self._are_mostly_copies()
        self._corrected = {each.source for each in rivals if each.is_approved and each.text}
        self.leaving += [each.leaving() for each in rivals if each.text is not None]
        for old, match in enumerate(self.matching.matches):
            self._judge(old, match)
        self.lacking = {at: self.lacking.get(at, NEW) for at in range(len(new)) if at not in self.kept}
        self._refuse_guesses()
        self.is_settled = self._needs_no_change()
        self.has_own_text = any(match.added for match in self.matching.matches)

    def _recorded(self, new: Sequence[PassageRecord], targets: Sequence[Paragraph]) -> list[PassageRecord]:
        """With those that a merge or an old copy has brought back after their source was removed."""
        record = self.inputs.record
        if not record.removed:
            return record.current
        unknown = {digest(each.raw) for each in targets} - {each.target for each in record.current}
        keys = {each.key for each in new}
        return record.current_with(
            {each.identity for each in record.removed if each.target in unknown and each.key not in keys}
        )

    def _match(
        self, new: Sequence[PassageRecord], records: Sequence[PassageRecord], targets: Sequence[Paragraph]
    ) -> Matching:
        """A target with no records is taken for a person's translation of the source as it is."""
        if not self.inputs.is_accepted:
            return match_paragraphs(
                new, records or (new if targets else []), targets, self._pairs, self._wordless
            )
        try:
            matching = match_paragraphs(new, records, targets, None, self._wordless)
            if len(matching.successors) == len(new) == len(matching.matches) and not matching.guessed:
                return matching
        except Unmatched:
            pass
        return match_paragraphs(new, new, targets, None, self._wordless)

    def _is_new_copy(self, index: int, match: Match) -> bool:
        """Format 1, which has no texts, took any copy for a person's translation."""
        source, paragraph = self.sources[index], match.paragraph
        if not (paragraph and source.passages) or paragraph.text != source.text or self.inputs.is_accepted:
            return False
        known = self._pairs.get((self.matching.new[index].source, digest(paragraph.raw)))
        return not known or (known.origin == PERSON and known.text is None)

    def _are_mostly_copies(self) -> bool:
        pairs = [(index, self.matching.matches[old]) for old, index in self.matching.successors.items()]
        worded = [
            (index, match) for index, match in pairs if match.paragraph and self.sources[index].passages
        ]
        return 2 * sum(self._is_new_copy(*each) for each in worded) > len(worded)

    def _judge(self, old: int, match: Match) -> None:
        index, inputs = self.matching.successors.get(old), self.inputs
        is_same = index is not None and self.matching.same.get(index) == old
        if index is not None and self._is_mostly_copies and self._is_new_copy(index, match):
            self.lacking[index] = COPIED
            self._leave(match.record)
        elif not match.paragraph:
            self._judge_absent(match, index, is_same)
        elif index is not None and (before := self._put_back(index, match)):
            self._judge_put_back(index, match, before)
        elif index is not None and inputs.is_accepted and self._is_left_stale(index, match, is_same):
            self.lacking[index] = CHANGED
        elif index is not None and (is_same or inputs.is_accepted or self._is_known(index, match)):
            self._keep(index, match, self._as_it_stands(index, match, is_same))
        elif match.is_edited and old in self.matching.guessed:
            raise Unmatched(f"{match.paragraph.place}, which was edited where the source has changed")
        elif match.is_edited and index is not None:
            record = self._by_person(index, match)
            self._keep(index, match, record._replace(doubts=(BOTH_CHANGED, *record.doubts)))
        else:
            self._give_up(match, index)
            if index is None:
                self.removed.append(match)
            else:
                self.lacking[index] = CHANGED

    def _is_left_stale(self, index: int, match: Match, is_same: bool) -> bool:
        """Whether it is the machine's text for another source, which nobody has touched."""
        assert match.paragraph
        pair = self.matching.new[index].source, digest(match.paragraph.raw)
        is_recorded = is_same and bool(match.record.target)
        return not is_recorded and pair[1] in self._machines and pair not in self._pairs

    def _put_back(self, index: int, match: Match) -> PassageRecord | None:
        assert match.paragraph
        source, target = self.matching.new[index].source, digest(match.paragraph.raw)
        before = match.record.predecessor(target, source) if match.is_edited else None
        if before is None or self.inputs.is_stale_draft(before, source):
            return before
        is_reverted = source != match.record.source and (
            before.source == source or self._is_known(index, match)
        )
        return None if self.inputs.is_accepted or is_reverted else before

    def _judge_put_back(self, index: int, match: Match, before: PassageRecord) -> None:
        """The target has an earlier text, as from an old copy of it or from one side of a conflict."""
        assert match.paragraph
        own, record = match.record, self._by_person(index, match)
        is_stale = before.source != record.source
        self._leave(own, "retired" if is_stale else "withdrawn", own.key)
        if self.sources[index].passages and self.inputs.is_stale_draft(before, record.source):
            self.lacking[index] = STALE
            self.leaving.append(
                note(match.paragraph.place, match.paragraph.raw)._replace(successor=record.key)
            )
        elif is_stale:  # A person may also have typed it, so it stays.
            self._stay(index, match, record._replace(doubts=(BOTH_CHANGED, PUT_BACK, *record.doubts)))
        elif own.origin == PERSON and before.origin != PERSON:
            self._keep(index, match, arrived(self.matching.new[index]._replace(target=before.target), before))
        else:
            self._keep(index, match, record)

    def _is_known(self, index: int, match: Match) -> bool:
        assert match.paragraph
        return (
            match.is_edited and (self.matching.new[index].source, digest(match.paragraph.raw)) in self._pairs
        )

    def _judge_absent(self, match: Match, index: int | None, is_same: bool) -> None:
        """Format 1, which has no texts, let a deleted paragraph stay out."""
        record, has_target = match.record, self.inputs.target is not None
        stays_out = self.inputs.is_accepted or (record.origin == PERSON and record.text is None)
        if index is None or not is_same:
            self._give_up(match, index)
            if index is not None:
                self.lacking[index] = CHANGED
        elif stays_out and has_target and self.is_page:
            self._stay(index, match, self.matching.new[index]._replace(target=record.target, accepted=True))
            self._leave(record, "withdrawn")
        else:
            self.lacking[index] = DELETED
            if record.origin == PERSON:
                self.for_the_model.add(index)
                self._give_up(match, None, "withdrawn")

    def _as_it_stands(self, index: int, match: Match, is_same: bool) -> PassageRecord:
        assert match.paragraph
        new = self.matching.new[index]._replace(target=digest(match.paragraph.raw))
        known = None if is_same and match.record.target else self._pairs.get(new.pair)
        if is_same and not match.is_edited:
            known = match.record
        if not is_same:
            self._leave(match.record)
        if known and known.origin != PERSON:
            return arrived(new, known)
        if self._is_cut_anew and self._is_untouched:
            return new._replace(origin=MODEL)
        record = self._by_person(index, match)
        if known and known.text and not self.inputs.is_accepted:
            return record._replace(doubts=known.doubts, accepted=known.accepted)
        forms = [Form("", self.sources[index].text, match.paragraph.text)]
        is_unseen = match.is_edited and not self.inputs.is_accepted
        if is_unseen and self.inputs.is_edit_of_earlier(match.record, forms):
            return record._replace(doubts=(BOTH_CHANGED, *record.doubts))
        return record

    def _by_person(self, index: int, match: Match) -> PassageRecord:
        source, paragraph = self.sources[index], match.paragraph
        assert paragraph
        new = self.matching.new[index]._replace(target=digest(paragraph.raw))
        if paragraph.raw == source.raw and not source.passages:
            return new._replace(origin=SOURCE)
        is_doubted = self._is_new_copy(index, match) and is_sentence(source.text)
        return new.by_person(source.raw, paragraph.raw, [COPY] if is_doubted else [])

    def _keep(self, index: int, match: Match, record: PassageRecord) -> None:
        if self.sources[index].passages and self.inputs.is_redone(record):
            self.lacking[index] = REDONE
        elif record.origin != PERSON and record.source in self._corrected:
            self.lacking[index] = MERGED
        else:
            self._stay(index, match, record)
        if BOTH_CHANGED in record.doubts and match.is_edited:
            self._leave(match.record, successor=record.key)

    def _stay(self, index: int, match: Match, record: PassageRecord) -> None:
        self.kept[index], self.match_of[index] = record, match

    def _leave(self, record: PassageRecord, state: State = "retired", successor: str = "") -> None:
        if record.text is not None:
            self.leaving.append(record.leaving(state, successor))

    def _give_up(self, match: Match, successor: int | None, state: State = "retired") -> None:
        record = as_found(match)
        if record.origin != SOURCE:
            self._leave(record, state, "" if successor is None else self.matching.new[successor].key)

    def _refuse_guesses(self) -> None:
        """A person may have moved and edited a paragraph that is missing, if one is new elsewhere."""
        matches, successors = self.matching.matches, self.matching.successors
        absent = [old for old, each in enumerate(matches) if not (each.paragraph or each.record.accepted)]
        missing = [self.sources[successors[old]] for old in absent if old in successors][:_MOST_COMPARED]
        added = (paragraph for match in matches if match.has_new_additions for paragraph in match.added)
        for paragraph in added if not self.inputs.is_accepted else ():
            if any(_may_translate(paragraph, source) for source in missing):
                raise Unmatched(f"{paragraph.place}, which may be a note or a paragraph that was moved")

    def _needs_no_change(self) -> bool:
        """An office file has more than its paragraphs, so there the source as a whole must be the same."""
        old, new = (match.record for match in self.matching.matches), self.matching.new
        if self.inputs.target is None or self.lacking or len(self.matching.matches) != len(new):
            return False
        is_same = list(map(_of_source, old)) == list(map(_of_source, new))
        is_vouched = self.inputs.is_accepted and not any(each.is_shifted for each in self.matching.matches)
        return is_vouched or (is_same and (self.is_page or not self.inputs.is_source_changed))


def _may_translate(target: Paragraph, source: Paragraph) -> bool:
    """Items, cells and headings come in rows, and are often moved. Prose must look the part."""
    if target.shape != source.shape or target.shape:
        return target.shape == source.shape
    numbers = set(re.findall(r"\d+", source.text))
    is_alike = (
        is_sentence(source.text)
        and len(source.text.split()) > 2
        and 0.5 < len(target.text) / len(source.text) < 2
    )
    return is_alike or (bool(numbers) and numbers == set(re.findall(r"\d+", target.text)))


def as_found(match: Match) -> PassageRecord:
    """Its record, with the text that the target has for it."""
    record, paragraph = match.record, match.paragraph
    if paragraph is None:
        return record
    record = record._replace(place=paragraph.place, text=paragraph.raw)
    if match.is_edited:
        return record._replace(target=digest(paragraph.raw)).by_person(record.source_text, paragraph.raw)
    return record


def _of_source(record: PassageRecord) -> tuple[str, ...]:
    return record.key, record.source, record.localised, record.source_gap
