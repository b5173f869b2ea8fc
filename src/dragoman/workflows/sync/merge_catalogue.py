"""Merging a catalogue, whose entries are matched by key."""

from collections.abc import Iterator, Mapping, Sequence
from typing import cast

from dragoman.documents.document import Catalogue, Entry, accepted
from dragoman.documents.tokens import Passage
from dragoman.workflows.sync.lock import PERSON, DisplacedText, PassageRecord, digest, origin_of
from dragoman.workflows.sync.merge import Merged, MergeInputs, new_origin
from dragoman.workflows.translate_document import Results


class CatalogueMerge:
    def __init__(self, inputs: MergeInputs, catalogue: Catalogue) -> None:
        self.inputs, self._catalogue = inputs, catalogue
        self._records = {record.key: record for record in inputs.records}
        self._kept = {entry.key for entry in catalogue.entries if self._is_kept(entry)}
        redone = [entry for entry in catalogue.entries if entry.key not in self._kept]
        removed = self._records.keys() - {digest(entry.key) for entry in catalogue.entries}
        is_lacking = inputs.target is None or not all(map(self._stays_empty, redone))
        self._rewrites = is_lacking or bool(removed) or inputs.is_source_changed
        self.passages: Sequence[Passage] = [p for entry in redone for p in entry.passages if self._rewrites]

    def finish(self, results: Results) -> Merged:
        inputs, catalogue = self.inputs, self._catalogue
        if self._rewrites:
            translations = accepted(self.passages, (results[each].segment for each in self.passages))
            content = catalogue.write(translations, self._kept, inputs.language)
            written = _translations_by_key(cast(Catalogue, inputs.read(content)))
            merged = Merged(inputs, content, list(self._displaced(written)))
        else:
            written, merged = _translations_by_key(catalogue), Merged(inputs, inputs.target or b"")
        for entry in catalogue.entries:
            text = written.get(entry.key) or ""
            own = [results[passage] for passage in entry.passages if passage in results]
            origin = origin_of(text, self._record(entry.key)) if entry.key in self._kept else new_origin(own)
            record = PassageRecord(digest(entry.key), digest(entry.source), digest(text), origin)
            merged.add(record, (entry.place, entry.source, text), own)
        return merged

    def _record(self, key: str) -> PassageRecord | None:
        return self._records.get(digest(key))

    def _is_kept(self, entry: Entry) -> bool:
        if entry.existing is None:
            return False
        if record := self._record(entry.key):
            return record.source == digest(entry.source)
        # A column that was not chosen before is a mere copy.
        is_copy = self._records and self.inputs.format.takes_columns and entry.existing == entry.source
        # Dragoman marks its own translations as fuzzy, so only a stranger's fuzzy one is done again.
        return not (is_copy or entry.is_fuzzy)

    def _stays_empty(self, entry: Entry) -> bool:
        """Whether the last run too found nothing to write for it."""
        record = self._record(entry.key)
        was_empty = record is not None and not record.target and record.source == digest(entry.source)
        return was_empty and entry.existing is None

    def _displaced(self, written: Mapping[str, str | None]) -> Iterator[DisplacedText]:
        """It goes by what the new target reads back as, so that no slip of a writer can lose a text."""
        for entry in self._catalogue.entries:
            record, text = self._record(entry.key), entry.existing
            is_copy = not record and text == entry.source
            if text and text != written.get(entry.key) and not is_copy and origin_of(text, record) == PERSON:
                yield DisplacedText(entry.key, text, digest(entry.key))
        for key, text in self._catalogue.leftovers.items():
            record = self._record(key)
            is_obsolete = not record and text == written.get(key)  # A PO file goes on holding these.
            if not is_obsolete and origin_of(text, record) == PERSON:
                yield DisplacedText(key, text)


def _translations_by_key(catalogue: Catalogue) -> dict[str, str | None]:
    return {**catalogue.leftovers, **{entry.key: entry.existing for entry in catalogue.entries}}
