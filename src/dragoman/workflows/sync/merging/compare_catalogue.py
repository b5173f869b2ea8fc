"""Decides, for each entry of a catalogue, whether the target's translation stays, and whose it is."""

import re
from collections.abc import Sequence

from dragoman.documents.document import Catalogue, Entry
from dragoman.documents.editing.changes import Text, obsolete
from dragoman.errors import DragomanError
from dragoman.workflows.sync.doubts import BOTH_CHANGED, COPY, PUT_BACK, is_sentence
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
)
from dragoman.workflows.sync.records import (
    FUZZY,
    PERSON,
    SOURCE,
    Identity,
    PassageRecord,
    State,
    digest,
    note,
)

_LONGEST_PLACE = 80
_ITEM = re.compile(r"(.*)\[\d+\]", re.DOTALL)


class Reordered(DragomanError):
    """An array's items have moved in the target, and its length or source has changed. It gives the key."""


def record_of(entry: Entry) -> PassageRecord:
    """As yet with no origin."""
    digests = digest(entry.key), digest(entry.source), digest(entry.existing or "")
    return PassageRecord(*digests, "", form=entry.category)


def text_of(entry: Entry) -> Text:
    return {form.name: form.existing for form in entry.forms} if entry.forms else entry.existing or ""


def place_of(key: str) -> str:
    """A PO file's key is a whole message, after its context."""
    return key.replace("\x04", ": ")[:_LONGEST_PLACE]


def _array_of(entry: Entry) -> str:
    found = _ITEM.fullmatch(entry.key)
    return found[1] if found else entry.key


def as_persons(record: PassageRecord, entry: Entry, doubts: Sequence[str] = ()) -> PassageRecord:
    """The record of an entry as a person's work. The file itself says whether it is fuzzy."""
    doubts = [each for each in doubts if each != FUZZY] + [FUZZY] * entry.needs_review
    record = record._replace(place=place_of(entry.key), approval=entry.approval)
    return record.by_person(entry.source, text_of(entry), doubts)


class CatalogueComparison(Comparison[str]):
    def __init__(self, inputs: MergeInputs, catalogue: Catalogue) -> None:
        super().__init__(inputs)
        self.catalogue, entries = catalogue, catalogue.entries
        self.outdated: set[str] = set()
        """Those that are kept, though the target has them for another source or as obsolete."""
        self.removed: dict[str, PassageRecord] = {}

        self._now = {entry.key: record_of(entry) for entry in entries}
        self._records = inputs.record.current
        self._brought_back = self._removed_before(catalogue)
        self._by_key: dict[str, list[PassageRecord]] = {}
        self._by_target: dict[str, list[PassageRecord]] = {}
        wanted = {(each.key, each.source) for each in self._now.values()}
        for each in inputs.record.passages:
            if not each.state:
                self._by_key.setdefault(each.key, []).append(each)
            if each.target and each.source and (each.state or (each.key, each.source) not in wanted):
                self._by_target.setdefault(each.target, []).append(each)
        self._pairs = {each.pair: each for each in inputs.record.former + self._records}
        self._used: set[Identity] = set()
        # Format 1 has no records of a table's other cells, but can tell that nobody has edited the file.
        whole = inputs.record
        self._is_untouched = not whole.edited and whole.target_hash == digest(inputs.target or b"")
        self._is_mostly_copies = self._are_mostly_copies(entries)
        self._strays = {} if inputs.format.is_bilingual else self._unknown_keys()
        self._corrected = self._corrected_on_other_branch()

        reordered = self._reordered(entries)
        for entry in entries:
            if entry.key not in reordered:
                self._judge(entry, self._now[entry.key], self._own_record(entry))
        self._doubt_uneven_arrays(catalogue)
        self._spare_rare_forms(entries)
        if inputs.format.falls_back:
            self._spare_copies(entries)
        self._remove(catalogue)
        is_there = inputs.target is not None or inputs.format.falls_back
        self.is_settled = is_there and not (self.lacking or self.removed or self.outdated)
        self.has_own_text = bool(catalogue.leftovers)

    def _unknown_keys(self) -> dict[str, str]:
        """The target's keys that neither the source nor the lock file has, by the digest of their text."""
        return {
            digest(text): key
            for key, text in self.catalogue.leftovers.items()
            if digest(key) not in self._by_key and key not in self.catalogue.leftover_forms
        }

    def _removed_before(self, catalogue: Catalogue) -> dict[str, PassageRecord]:
        """By key, the entries that a merge or an old copy has brought back after their source was removed."""
        removed = {each.key: each for each in self.inputs.record.removed}
        found = {key: removed[digest(key)] for key in catalogue.leftovers if digest(key) in removed}
        inactive = obsolete(self.inputs.format, catalogue) if found else ()
        return {
            key: record
            for key, record in found.items()
            if key not in inactive
            and (not _ITEM.fullmatch(key) or record.target == digest(catalogue.leftovers[key]))
        }

    def _own_record(self, entry: Entry) -> PassageRecord | None:
        """After a merge a key may have several."""
        now = self._now[entry.key]
        own = self._by_key.get(now.key) or self._by_key.get(digest(entry.former_key or ""), [])
        return max(own, key=lambda each: (each.target == now.target, each.source == now.source), default=None)

    def _is_new_copy(self, entry: Entry) -> bool:
        """Format 1, which has no texts, took any copy for a person's translation."""
        is_copy = entry.existing and all(form.source == form.existing for form in entry.all_forms)
        if not is_copy or self.inputs.is_accepted:
            return False
        known = self._pairs.get(self._now[entry.key].pair)
        return not known or known.origin == SOURCE or (known.origin == PERSON and known.text is None)

    def _are_mostly_copies(self, entries: Sequence[Entry]) -> bool:
        worded = [entry for entry in entries if entry.passages and entry.existing]
        return 2 * sum(map(self._is_new_copy, worded)) > len(worded)

    def _corrected_on_other_branch(self) -> set[str]:
        """The sources of people's translations that only the lock file has brought through a merge."""
        held = {each.target for each in self._now.values()}
        contested = (each for each in self._records if each.identity in self.inputs.contested)
        return {
            each.source for each in contested if each.is_approved and each.text and each.target not in held
        }

    def _reordered(self, entries: Sequence[Entry]) -> set[str]:
        """The items of arrays that a person has put in another order. They keep their records as they are."""
        arrays: dict[str, list[Entry]] = {}
        for entry in entries:
            if _array_of(entry) != entry.key:
                arrays.setdefault(_array_of(entry), []).append(entry)
        keys: set[str] = set()
        for name, items in arrays.items() if not self.inputs.is_accepted else ():
            pairs = [(self._now[each.key], self._own_record(each)) for each in items]
            changed = [now for now, own in pairs if own and now.target != own.target]
            displaced = {each.target for now in changed for each in self._by_key.get(now.key, ())} - {""}
            shifted = sum(now.target in displaced and now.pair not in self._pairs for now in changed)
            after_last = f"{name}[{len(items)}]"
            is_uneven = after_last in self.catalogue.leftovers or any(each.existing is None for each in items)
            if shifted < (1 if is_uneven else 2):
                continue
            is_changed = digest(after_last) in self._by_key or any(
                not own or own.source != now.source for now, own in pairs
            )
            if is_uneven or is_changed:
                raise Reordered(name)
            for entry, (_, own) in zip(items, pairs, strict=True):
                assert own
                self._keep(entry, own, own)
                keys.add(entry.key)
        return keys

    def _judge(self, entry: Entry, now: PassageRecord, own: PassageRecord | None) -> None:
        is_same = own is not None and own.source == now.source
        if entry.existing is None or (
            not entry.existing and entry.source and not self._is_meant_blank(entry, own)
        ):
            self._judge_absent(entry, own, is_same)
        elif self._is_new_copy(entry) and (self._is_mostly_copies or entry.needs_review) and entry.passages:
            self.lacking[entry.key] = COPIED
        elif own and is_same and own.target == now.target:
            self._judge_unchanged(entry, now, own)
        elif not is_same and now.pair in self._pairs and self._pairs[now.pair].state != "withdrawn":
            self._judge_unchanged(entry, now, self._pairs[now.pair])  # It was moved in both files.
        elif own and own.target == now.target:
            self._judge_stale(entry, now, own)
        elif own and (before := own.predecessor(now.target, now.source)):
            self._judge_put_back(entry, now, own, before)
        else:
            self._judge_edited(entry, now, own)

    def _is_meant_blank(self, entry: Entry, own: PassageRecord | None) -> bool:
        format = self.inputs.format
        if format.takes_columns and entry.passages:  # That is how a cell is deleted.
            return False
        if own:
            return own.source == digest(entry.source) or (own.origin == PERSON and not entry.passages)
        return (
            format.omits_untranslated
            or format.is_bilingual
            or format.takes_columns
            or self.inputs.is_accepted
        )

    def _judge_absent(self, entry: Entry, own: PassageRecord | None, is_same: bool) -> None:
        if own and is_same and not own.target and not entry.passages:  # There was nothing to write.
            self._keep(entry, own, own)
            return
        if own and is_same and (key := self._strays.pop(own.target, None)):  # It still has its old key.
            self.lacking[entry.key] = NEW
            self.removed[key] = own._replace(key=digest(key), text=own.text or self.catalogue.leftovers[key])
            self._leave(own, self.removed[key])
            return
        is_deleted = own and is_same and own.identity not in self.inputs.contested
        if is_deleted:
            self.lacking[entry.key] = DELETED
        else:
            self.lacking[entry.key] = CHANGED if own and not is_same else NEW
        if any(form.existing for form in entry.forms):  # The forms that a person has finished stay.
            self.for_the_model.add(entry.key)
        if own and is_deleted and own.origin == PERSON:
            self.for_the_model.add(entry.key)
            self._leave(own, own, "withdrawn")

    def _judge_unchanged(self, entry: Entry, now: PassageRecord, known: PassageRecord) -> None:
        """`known` is the record of this text as a translation of this source."""
        inputs = self.inputs
        record = now._replace(origin=known.origin, doubts=known.doubts, confidence=known.confidence)
        was_marked = FUZZY in known.doubts or (known.origin != PERSON and inputs.format.is_bilingual)
        if known.origin == SOURCE or not (entry.passages or now.source != now.target):
            record = record._replace(origin=SOURCE)
        elif was_marked and not entry.needs_review and entry.passages:  # A person has approved it.
            record = as_persons(now, entry)
        elif known.origin == PERSON:
            doubts = () if inputs.is_accepted else known.doubts or self._copy_doubts(entry, known)
            record = as_persons(now, entry, doubts)._replace(accepted=known.accepted or inputs.is_accepted)
        if record.origin == SOURCE and entry.passages:  # Its column has been chosen since.
            self.lacking[entry.key] = COPIED
        elif record.origin != PERSON and now.source in self._corrected and known.identity in inputs.contested:
            self.lacking[entry.key] = MERGED
            self._used.add(known.identity)
        else:
            self._keep(entry, record, known)

    def _copy_doubts(self, entry: Entry, known: PassageRecord | None) -> list[str]:
        is_new = known is None or known.text is None
        return [COPY] if is_new and self._is_new_copy(entry) and is_sentence(entry.source) else []

    def _judge_stale(self, entry: Entry, now: PassageRecord, old: PassageRecord) -> None:
        """The target has the translation of another source."""
        is_own_setting = (
            old.origin == PERSON and not entry.passages and not any(map(str.isalpha, entry.source))
        )
        is_vouched = self.inputs.is_accepted and not old.is_machines
        if is_vouched or is_own_setting:  # Such as a local price, which no model could make.
            doubts = [] if self.inputs.is_accepted else [BOTH_CHANGED]
            self._keep(entry, as_persons(now, entry, doubts)._replace(accepted=True), None)
            self.outdated.add(entry.key)
            return
        self.lacking[entry.key] = CHANGED
        was_approved = self.inputs.format.is_bilingual and old.origin != SOURCE and not entry.needs_review
        record = old._replace(text=text_of(entry), place=place_of(entry.key), approval=entry.approval)
        if was_approved and old.origin != PERSON:
            record = record.by_person(None, text_of(entry))
        self._leave(old, record, successor=now.key)

    def _judge_put_back(
        self, entry: Entry, now: PassageRecord, own: PassageRecord, before: PassageRecord
    ) -> None:
        """The target has an earlier text, as from an old copy of it or from one side of a conflict."""
        if entry.passages and self.inputs.is_stale_draft(before, now.source):
            self.lacking[entry.key] = STALE
            self.leaving.append(note(place_of(entry.key), entry.existing or "")._replace(successor=now.key))
        elif self.inputs.is_accepted or before.source == now.source != own.source:
            self._judge_edited(entry, now, own)
        elif before.source != now.source:  # A person may also have typed it, so it stays.
            self._keep(entry, as_persons(now, entry, [BOTH_CHANGED, PUT_BACK]), None)
            if own.source != now.source:
                self.outdated.add(entry.key)
        elif own.origin == PERSON:
            self._leave(own, own._replace(place=place_of(entry.key)), "withdrawn", now.key)
            self._judge_unchanged(entry, now, before)
        else:
            self._judge_edited(entry, now, own)

    def _judge_edited(self, entry: Entry, now: PassageRecord, own: PassageRecord | None) -> None:
        """The lock file does not know this text here."""
        inputs, is_same = self.inputs, own is not None and own.source == now.source
        earlier = [each for each in self._by_target.get(now.target, ()) if each.source != now.source]
        machines = next((each for each in earlier if each.origin != PERSON), None)
        if not entry.passages and now.source == now.target:
            self._keep(entry, now._replace(origin=SOURCE), own)
        elif machines and not is_same and now.source != now.target:
            self._judge_stale(entry, now, machines)
        elif own is None and (entry.is_outdated or (self._is_untouched and not entry.passages)):
            origin = PERSON if entry.is_outdated else SOURCE
            self._judge_stale(entry, now, now._replace(source="", origin=origin))
        else:
            is_put_back = any(each.key == now.key for each in earlier)
            is_renamed = not is_same and any(not each.state for each in earlier)
            may_be_old = bool(own and not is_same) or is_put_back or is_renamed
            if own and entry.passages and not may_be_old:
                may_be_old = inputs.is_edit_of_earlier(own, entry.all_forms)
            doubts = self._copy_doubts(entry, None)
            if may_be_old and not inputs.is_accepted:
                doubts = [BOTH_CHANGED, *doubts, *([PUT_BACK] if is_put_back and is_same else [])]
            record = as_persons(now, entry, doubts)._replace(accepted=inputs.is_accepted)
            self._keep(entry, record, own if is_same and not may_be_old else None)
            if own and not is_same:
                self.outdated.add(entry.key)

    def _keep(self, entry: Entry, record: PassageRecord, known: PassageRecord | None) -> None:
        if known and not self._is_rival(known, record):
            self._used.add(known.identity)
        if entry.passages and self.inputs.is_redone(record, entry.needs_review):
            self.lacking[entry.key] = REDONE
            if record.origin == PERSON:
                self._leave(record, record, "withdrawn", record.key)
            return
        self.kept[entry.key] = record
        if entry.existing is not None and (entry.is_elsewhere or entry.is_outdated):
            self.outdated.add(entry.key)

    def _leave(
        self, known: PassageRecord, record: PassageRecord, state: State = "retired", successor: str = ""
    ) -> None:
        if not self._is_rival(known, record):
            self._used.add(known.identity)
        self.leaving.append(record.leaving(state, successor))

    def _is_rival(self, known: PassageRecord, found: PassageRecord) -> bool:
        """A person's text is forgotten once they have changed it, but not if a merge may have."""
        return known.target != found.target and known.identity in self.inputs.contested

    def _doubt_uneven_arrays(self, catalogue: Catalogue) -> None:
        """If an array is first seen with more or fewer items than its source, any may be shifted."""
        absent = [entry.key for entry in catalogue.entries if entry.existing is None]
        uneven = {found[1] for key in [*absent, *catalogue.leftovers] if (found := _ITEM.fullmatch(key))}
        for entry in catalogue.entries if uneven and not self.inputs.is_accepted else ():
            record, is_item = self.kept.get(entry.key), _array_of(entry) != entry.key
            is_new = record and record.pair not in self._pairs and record.key not in self._by_key
            if record and is_new and is_item and record.origin == PERSON and _array_of(entry) in uneven:
                self.kept[entry.key] = as_persons(record, entry, [BOTH_CHANGED])

    def _spare_rare_forms(self, entries: Sequence[Entry]) -> None:
        """A person's `other` is better than the machine's `many`, which only a million would take.

        A plural that has done without that form goes on so, whoever has written its `other` since.
        """
        written = {entry.key for entry in entries if entry.existing and self.lacking.get(entry.key) != COPIED}
        for entry in entries:
            general = self.kept.get(entry.fallback or "")
            has_done_without = entry.fallback in written and not self._own_record(entry)
            if entry.existing is None and (has_done_without or (general and general.origin == PERSON)):
                self.lacking.pop(entry.key, None)

    def _spare_copies(self, entries: Sequence[Entry]) -> None:
        """A reference or a stored value need not be added, unless its array is needed. A new file has all."""
        needed = {_array_of(entry) for entry in entries if entry.passages or entry.existing is not None}
        for entry in entries if self.inputs.target is not None or not needed else ():
            if _array_of(entry) not in needed and not entry.category:
                self.lacking.pop(entry.key, None)

    def _remove(self, catalogue: Catalogue) -> None:
        """What the source has lost. A key that the lock file never knew is the target's own, and stays."""
        keys = {each.key for each in self._now.values()}
        for key, text in catalogue.leftovers.items():
            own = [each for each in self._by_key.get(digest(key), ()) if each.key not in keys]
            if not own and self.inputs.format.takes_columns:  # A row's name changes with a local price.
                own = [each for each in self._by_target.get(digest(text), ()) if not each.state]
                own = [each for each in own if each.key not in keys and each.identity not in self._used]
            if not own and key in self._brought_back and key not in self.removed:
                own = [self._brought_back[key]._replace(state="")]
            if own:
                known = max(own, key=lambda each: each.target == digest(text))
                self.removed[key] = left_in(known, key, text, catalogue.leftover_forms.get(key))
                self._leave(known, self.removed[key])
        for each in self._records:
            if each.identity not in self._used and each.text is not None:
                self._leave(each, each, successor=each.key if each.key in keys else "")


def left_in(known: PassageRecord | None, key: str, text: str, forms: Text | None = None) -> PassageRecord:
    """The record of a text that a target has for a key that its source has lost."""
    record = (known or PassageRecord(digest(key)))._replace(place=place_of(key))
    if record.target == digest(text):
        return record._replace(text=record.text or forms or text)
    doubts = [FUZZY] * (FUZZY in record.doubts)
    return record._replace(target=digest(text)).by_person(record.source_text, forms or text, doubts)
