"""Merging a catalogue: the entries that lack a translation get one, and the target is edited."""

from collections.abc import Iterator, Sequence
from typing import cast

from dragoman.documents.document import Catalogue, Entry, accepted
from dragoman.documents.editing.changes import Changes, Comment, Edited, Given, Text, comments, edit
from dragoman.documents.formats import Format
from dragoman.errors import DragomanError
from dragoman.pipeline.results import TranslatedSegment
from dragoman.text.arguments import broken_forms
from dragoman.text.forms import Form
from dragoman.workflows.sync import doubts
from dragoman.workflows.sync.memory import Found, Held, ProjectMemory
from dragoman.workflows.sync.merging.compare_catalogue import (
    CatalogueComparison,
    as_persons,
    left_in,
    place_of,
    record_of,
    text_of,
)
from dragoman.workflows.sync.merging.merge import (
    CHANGED,
    Item,
    Merged,
    PendingMerge,
    Step,
    arrived,
    peoples,
    step,
)
from dragoman.workflows.sync.records import (
    COMMENT,
    FUZZY,
    MEMORY,
    PERSON,
    SOURCE,
    PassageRecord,
    digest,
    note,
)
from dragoman.workflows.translate_document import Results


class CatalogueMerge(PendingMerge):
    def __init__(self, comparison: CatalogueComparison, memory: ProjectMemory) -> None:
        self.inputs, self._catalogue, self._comparison = comparison.inputs, comparison.catalogue, comparison
        self._lacking = [entry for entry in self._catalogue.entries if entry.key in comparison.lacking]
        self._found: dict[str, Found] = {}
        for entry in self._lacking:
            wanted = record_of(entry)._replace(place=place_of(entry.key))
            found = None if entry.key in comparison.for_the_model else self.inputs.look_up(memory, wanted)
            if found and self._may_take(found, entry):
                self._found[entry.key] = found
        self._omitted: set[str] = set()
        self._fill_rare_forms()
        self._lacking = [entry for entry in self._lacking if entry.key not in self._omitted]
        for_the_model = (entry for entry in self._lacking if entry.key not in self._found)
        self.passages = [passage for entry in for_the_model for passage in entry.passages]

    def _fill_rare_forms(self) -> None:
        """From the translation that was found for their plural's general form."""
        for entry in self._lacking:
            general = self._found.get(entry.fallback or "")
            if not general or entry.key in self._found:
                continue
            if general.moved_from and entry.existing is None:  # The plural did without it where it was.
                self._omitted.add(entry.key)
            else:
                self._found[entry.key] = Found(general.record._replace(origin=MEMORY))

    def _may_take(self, found: Found, entry: Entry) -> bool:
        record = found.record
        if not found.moved_from:  # No check would look at a borrowed text, so a broken one is never lent.
            return bool(entry.passages) and not broken_forms(_lent_forms(entry, record.text or ""))
        # One row's local price says nothing of another row that has the same price in the source.
        is_own = record.key == digest(entry.key) or not self.inputs.format.takes_columns
        return bool(entry.passages) or (record.origin == PERSON and is_own)

    @property
    def steps(self) -> list[Step]:
        comparison, steps = self._comparison, []
        for entry in self._lacking:
            place, found = place_of(entry.key), self._found.get(entry.key)
            if entry.passages or found:
                steps.append(step(place, comparison.lacking[entry.key], found))
            else:
                steps.append(Step(place, "copy from the source"))
        steps += [
            Step(place_of(key), "keep, with its new source")
            for key in sorted(comparison.outdated)
            if self.inputs.format.is_bilingual
        ]
        return steps + [Step(place_of(key), "remove, since its source is gone") for key in comparison.removed]

    def problems(self) -> list[doubts.Problem]:
        found: list[doubts.Problem] = []
        for entry in self._catalogue.entries:
            if record := self._comparison.kept.get(entry.key):
                self._checked(_item(record, entry), found)
        return found

    def finish(self, results: Results) -> Merged:
        inputs, comparison = self.inputs, self._comparison
        edited, written = Edited(inputs.target or b""), self._catalogue
        try:
            if not comparison.is_settled and (edited := self._edit(results)).content != inputs.target:
                written = cast(Catalogue, inputs.read(edited.content))
        except DragomanError as error:  # It is of a file that nobody will see.
            changed = [*comparison.lacking, *comparison.removed, *comparison.outdated]
            raise self._unsafe(changed[0] if changed else "") from error
        moved = [found.moved_from for found in self._found.values() if found.moved_from]
        merged = Merged(edited.content, [], peoples(comparison.leaving), moved)
        merged.moved += [
            Held(inputs.name, inputs.format.notation, each) for _, each in self._returning_notes()
        ]
        merged.displaced += self._notes(edited.lost_comments)
        merged.displaced += self._overwritten(written)
        before = {entry.key: entry for entry in self._catalogue.entries}
        for entry in written.entries:
            old = before.get(entry.key)
            own = [results[passage] for passage in old.passages if passage in results] if old else []
            if record := self._record(entry, old, own):
                merged.items.append(self._checked(_item(record, entry, own), merged.problems))
        return merged

    def _edit(self, results: Results) -> Edited:
        comparison = self._comparison
        given, renamed = {}, self._renamed()
        for key, (record, _) in self._found.items():
            needs_review = record.origin != PERSON or FUZZY in record.doubts
            given[key] = Given(record.text, needs_review, renamed.get(key), record.approval)
        retired = {key for key, record in comparison.removed.items() if record.origin == PERSON}
        changes = Changes(
            accepted(self.passages, (results[each].segment for each in self.passages)),
            comparison.lacking.keys() - given.keys() - self._omitted,
            given,
            comparison.outdated if self.inputs.format.is_bilingual else (),
            comparison.removed,
            retired - {each.renamed_from for each in given.values()},
            self._omitted,
            [Comment(str(each.text), key, each.form) for key, each in self._returning_notes()],
        )
        return edit(self.inputs.format, self._catalogue, changes)

    def _renamed(self) -> dict[str, str]:
        """For each text that moves within the target: the key that it leaves, by its new one."""
        comparison = self._comparison
        vacated = {record.key: key for key, record in comparison.removed.items()}
        if not self.inputs.format.is_bilingual:  # An array's items move to keys that stay.
            vacated |= {digest(entry.key): entry.key for entry in self._lacking if entry.existing}
        leaving = {each.identity: vacated[each.key] for each in comparison.leaving if each.key in vacated}
        renamed = {}
        for key, (record, origin) in self._found.items():
            if origin and origin.target == self.inputs.name and record.identity in leaving:
                renamed[key] = leaving.pop(record.identity)
        # The memory may have given a key its own earlier copy of a text that is leaving another.
        alike = {identity[1:]: key for identity, key in leaving.items()}
        for key, (record, _) in self._found.items():
            if key not in renamed and record.pair in alike:
                renamed[key] = alike.pop(record.pair)
        return renamed

    def _notes(self, comments: Sequence[Comment]) -> Iterator[PassageRecord]:
        """Each names the key and the text that it stood by, since a key may lose several texts in time."""
        entries = self._catalogue.entries if comments else ()
        texts = {**self._catalogue.leftovers, **{entry.key: entry.existing or "" for entry in entries}}
        for text, key, position in comments:
            yield note(COMMENT, text, digest(key), digest(texts.get(key, "")))._replace(form=position)

    def _returning_notes(self) -> list[tuple[str, PassageRecord]]:
        """The comments that left with a translation that comes back, each after its new key."""
        keys = {(found.record.key, found.record.target): key for key, found in self._found.items()}
        former = self.inputs.record.former if keys and self.inputs.target else ()
        notes = ((keys.get((each.key, each.source_gap)), each) for each in former if each.state == "note")
        return [(key, each) for key, each in notes if key]

    def _record(
        self, entry: Entry, old: Entry | None, results: Sequence[TranslatedSegment]
    ) -> PassageRecord | None:
        """It goes by what the new target reads back as, so that no slip of an editor can lose a text."""
        comparison, record = self._comparison, record_of(entry)
        if old and entry.key in comparison.kept:
            if entry.existing != old.existing:
                raise self._unsafe(entry.key)
            return comparison.kept[entry.key]
        if entry.key in self._omitted or (old and entry.key not in comparison.lacking):
            return None
        if entry.existing is None and entry.passages and entry.key not in self._found:
            raise self._unsafe(entry.key)
        if found := self._found.get(entry.key):
            record = arrived(record, found.record)
            return as_persons(record, entry, record.doubts) if record.origin == PERSON else record
        if old and any(form.existing for form in old.forms) and old.existing is None:
            return as_persons(record, entry)
        if not entry.passages:
            return record._replace(origin=SOURCE)
        if old and comparison.lacking[entry.key] == CHANGED:
            record = record.reworded(old.existing or "", entry.existing or "")
        return doubts.made_by_machine(record, results)

    def _overwritten(self, written: Catalogue) -> Iterator[PassageRecord]:
        """The target's own entries that had to give way, as where the source now has a group of that name."""
        for key, text in self._catalogue.leftovers.items():
            if text and key not in self._comparison.removed and written.leftovers.get(key) != text:
                yield note(place_of(key), text)

    def _unsafe(self, key: str) -> DragomanError:
        return DragomanError(
            f"{self.inputs.name} cannot be edited safely at '{place_of(key)}', so it is left alone. "
            "Give that entry the layout that the source has there, or translate it by hand."
        )

    def _checked(self, item: Item, problems: list[doubts.Problem]) -> Item:
        record, inputs = item.record, self.inputs
        if record.origin != PERSON or record.target != digest(item.translation):
            return item
        place, fault = place_of(item.key), broken_forms(item.forms)
        if record.accepted and doubts.BOTH_CHANGED not in record.doubts:
            return item._replace(record=record._replace(accepted=bool(fault)))
        is_doubted = doubts.BOTH_CHANGED in record.doubts and not record.accepted
        if is_doubted and (misfit := doubts.misfit(item.forms, (inputs.source_language, inputs.language))):
            problems.append(doubts.stale_problem(place, misfit))
        elif doubts.PUT_BACK in record.doubts:
            problems.append(doubts.put_back_problem(place))
        elif fault and not (FUZZY in record.doubts and inputs.format.hides_fuzzy):
            problems.append(doubts.Problem(place, f"the translation {fault}"))
        return item


def _lent_forms(entry: Entry, text: Text) -> list[Form]:
    """A plural's source has a line for each form, of which the last is the general one."""
    like = entry.all_forms[0]
    if isinstance(text, str):
        return [like._replace(source=entry.source, existing=text)]
    sources = {form.name: form.source for form in entry.forms}
    general = entry.source.rpartition("\n")[2]
    return [Form(name, sources.get(name, general), own, like.flags) for name, own in text.items()]


def _item(record: PassageRecord, entry: Entry, results: Sequence[TranslatedSegment] = ()) -> Item:
    return Item(record, entry.place, entry.source, entry.existing or "", entry.all_forms, results, entry.key)


def left_behind(format: Format, target: Catalogue, records: Sequence[PassageRecord]) -> list[PassageRecord]:
    """All the texts of a target whose source is gone."""
    by_key = {each.key: each for each in records}
    by_target = {each.target: each for each in records if each.origin == SOURCE}
    leaving = []
    for entry in target.entries:
        known = by_key.get(digest(entry.key)) or by_target.get(digest(entry.existing or ""))
        if entry.existing or (known and entry.existing is not None):
            record = left_in(known, entry.key, entry.existing or "", text_of(entry))
            leaving.append(
                record._replace(doubts=(FUZZY,)) if entry.needs_review and record.origin == PERSON else record
            )
    return [each.leaving() for each in leaving] + [note(COMMENT, each) for each in comments(format, target)]
