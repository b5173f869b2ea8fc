"""One target as it was found, and the plan for it. Nothing here writes or has a model."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

from dragoman.documents.document import AssemblePage, Catalogue, Document, Page
from dragoman.documents.tokens import Translations
from dragoman.errors import DragomanError
from dragoman.workflows.inputs import read_whole
from dragoman.workflows.sync.memory import ProjectMemory
from dragoman.workflows.sync.merging.compare_catalogue import CatalogueComparison, Reordered
from dragoman.workflows.sync.merging.compare_document import DocumentComparison
from dragoman.workflows.sync.merging.matching import Unmatched
from dragoman.workflows.sync.merging.merge import Comparison, Merged, MergeInputs, PendingMerge, Redo, Step
from dragoman.workflows.sync.merging.merge_catalogue import CatalogueMerge
from dragoman.workflows.sync.merging.merge_document import document_merge
from dragoman.workflows.sync.plans import Copy, Former, Keep, Merge, NeverMatched, Write, backup_of
from dragoman.workflows.sync.records import PERSON, Identity, TargetRecord, digest
from dragoman.workflows.sync.targets import Reading, Target
from dragoman.workflows.translate_document import Results


@dataclass(frozen=True)
class TargetState:
    target: Target
    reading: Reading
    source_language: str | None
    source_hash: str
    seen: str | None
    record: TargetRecord
    """With no source if the lock file has none that tells of this file."""
    former: Former | None = None
    is_accepted: bool = False
    redo: Redo | None = None
    contested: Collection[Identity] = ()

    @cached_property
    def _held(self) -> tuple[Target, str | None]:
        """The file that holds the translation so far, and its digest."""
        return self.former[:2] if self.former and self.seen is None else (self.target, self.seen)

    @property
    def _is_source_changed(self) -> bool:
        return bool(self.record.source_hash) and self.record.source_hash != self.source_hash

    @property
    def _was_whole(self) -> bool:
        """It was a copy, or could not be cut into passages."""
        return bool(self.record.source_hash) and not self.record.current

    @property
    def _is_edited(self) -> bool:
        """Only for a record that has the digests of whole files."""
        held = self._held[1]
        return held is not None and (
            not self.record.source or self.record.edited or self.record.target_hash != held
        )

    def _new_record(self, **values: object) -> TargetRecord:
        own, format, files = TargetRecord(self.target.source_name), self.reading.format, self.target.files
        if format:
            language = self.source_language or self.record.source_language
            own = replace(
                own,
                format=format.notation,
                source_language=language,
                encoding=files.encoding,
                columns=files.columns,
            )
        return replace(own, **values)  # type: ignore[arg-type]

    def copy(self) -> Keep | Copy:
        """For a file that is not translated."""
        (holder, held), record, reading = self._held, self.record, self.reading
        notes, is_copy = [reading.note] if reading.note else [], held == self.source_hash
        is_new = record.source_hash != self.source_hash or bool(record.format)
        if record.source and held is not None and is_new and not (is_copy or self.is_accepted):
            if self._was_translated_and_edited():
                notes.append(f"{self.target.name} holds a person's edits, and is kept as it is.")
                return Keep(record, None, notes)
            if not record.current and self._is_edited:
                raise self._edited_and_changed()
        is_own = not is_copy and (self.is_accepted or (self._is_edited and not record.current))
        kept = held if is_own else self.source_hash
        new = self._new_record(
            source_hash=self.source_hash, target_hash=kept, edited=is_own, passages=tuple(record.former)
        )
        if self.seen is not None and kept == self.seen:
            return Keep(new, None, notes if is_new else (), self.former)
        return Copy(new, self.seen, holder.path if is_own else self.target.source, notes, self.former)

    def _was_translated_and_edited(self) -> bool:
        """For a file that is no longer to be translated. Its record stays, so that translating can go on."""
        if not self.record.current:
            return False
        if self.reading.otherwise is None:
            raise self._left_alone("was translated, and is now to be copied")
        state = replace(self, reading=Reading(self.reading.otherwise))
        comparison = state.compare()
        assert comparison
        texts = [*comparison.kept.values(), *comparison.leaving]
        if not any(each.origin == PERSON for each in texts) and not comparison.has_own_text:
            return False
        if not comparison.is_settled:
            raise self._edited_and_changed()
        return True

    def _edited_and_changed(self) -> DragomanError:
        error = self._left_alone("was edited, and its source has changed")
        return DragomanError(f"{error} {self.reading.note}") if self.reading.note else error

    def compare(self) -> CatalogueComparison | DocumentComparison | None:
        """None if it is up to date, and known only as a whole."""
        record, (holder, held) = self.record, self._held
        data, present = read_whole(self.target.source), read_whole(holder.path) if held else b""
        if present and self._stays_whole(is_copy=present == data):
            return None
        is_matched = present.strip() and self.reading.reads_back and (self._is_edited or not self._was_whole)
        inputs = self._inputs(data, present if is_matched else None)
        try:
            if isinstance(inputs.source, Catalogue):
                return CatalogueComparison(inputs, inputs.source)
            is_outdated = self._was_whole and record.target_hash and self._is_source_changed
            if is_outdated and inputs.target and not self.is_accepted:
                raise self._left_alone("cannot be matched with its source, which has changed")
            return DocumentComparison(inputs, inputs.read(inputs.target) if inputs.target else None)
        except Reordered as error:
            raise self._left_alone(f"has the items of {error} in other places than its source") from error
        except Unmatched as error:
            if self.is_accepted or (record.accepted and not self._is_source_changed):
                return None
            raise self._unmatched(error) from error

    def _stays_whole(self, is_copy: bool) -> bool:
        """Whether a target that exists is to stay as it is, with no look at its passages."""
        record = self.record
        if not self.reading.reads_back and self._is_edited and (record.source or not is_copy):
            was_copied = record.source_hash == self.target.source_hash(None)  # From the source as it is now.
            if self._is_source_changed and not (was_copied or self.is_accepted):
                raise self._left_alone("was replaced by a person, and its source has changed")
            return True
        return self._was_whole and not (self._is_source_changed or self._is_edited or self.redo)

    def _inputs(self, data: bytes, existing: bytes | None) -> MergeInputs:
        target, format = self.target, self.reading.format
        assert format
        read: Callable[[bytes], Document] = partial(target.parse_source, format, data, self.source_language)
        source = target.parse_source(format, data, self.source_language, existing)
        if not isinstance(source, Catalogue):
            read = partial(target.parse, format)
        if format.kind == "markup" and isinstance(source, Page):
            read = lru_cache(1)(read)  # A page that is all new is read back and recorded from the same bytes.
            source = replace(source, assemble=_once(source.assemble), reread=lambda content, _: read(content))
        return MergeInputs(
            target.name,
            format,
            self.source_language,
            target.language,
            source,
            existing,
            self.record,
            read,
            is_source_changed=self._is_source_changed,
            is_accepted=self.is_accepted,
            redo=self.redo,
            contested=self.contested,
            reads_back=self.reading.reads_back,
        )

    def plan(self, comparison: Comparison | None, memory: ProjectMemory) -> Keep | Copy | Write | Merge:
        if comparison is None:
            return self._as_a_whole()
        try:
            if isinstance(comparison, CatalogueComparison):
                return self._pending(comparison, CatalogueMerge(comparison, memory))
            assert isinstance(comparison, DocumentComparison)
            return self._pending(comparison, document_merge(comparison, memory))
        except Unmatched as error:
            raise self._unmatched(error) from error

    def _as_a_whole(self) -> Keep | Copy:
        (holder, held), source = self._held, self.target.source_name
        record = replace(self.record, source=source)
        if self.is_accepted or not self.record.source:
            whole = {"source_hash": self.source_hash, "target_hash": held, "edited": True, "accepted": True}
            record = self._new_record(**whole, passages=record.passages)
        return (
            Keep(record, former=self.former)
            if self.seen
            else Copy(record, None, holder.path, (), self.former)
        )

    def _pending(self, comparison: Comparison, pending: PendingMerge) -> Keep | Write | Merge:
        def given(results: Results) -> Keep | Write | Merge:
            try:
                merged = pending.finish(results)
            except Unmatched as error:
                raise self._unmatched(error) from error
            if isinstance(merged, Merged):
                return self._merged(comparison, merged, pending.steps)
            return self._pending(comparison, merged)

        return Merge(pending, self.seen, given, self.former) if pending.passages else given({})

    def _merged(self, comparison: Comparison, merged: Merged, steps: Sequence[Step]) -> Keep | Write:
        new_hash, inputs = digest(merged.content), comparison.inputs
        is_new, is_rebuilt = new_hash != self.seen, new_hash != self._held[1]
        if comparison.is_settled and inputs.target is None:  # Nothing in it needs a translation.
            return Keep(self.record if self.record.passages else None)
        is_archive = inputs.format.is_archive
        backup = (
            backup_of(self._held[0], self._held[1]) if is_archive and is_rebuilt and self._is_edited else None
        )
        current = [] if merged.is_whole else [item.record for item in merged.items]
        record = self._new_record(
            passages=self.record.followed_by(current, merged.displaced, merged.successors)
        )
        if is_archive or merged.is_whole:
            edited = self._is_edited and not is_rebuilt
            record = replace(record, source_hash=self.source_hash, target_hash=new_hash, edited=edited)
        warnings = list(comparison.warnings)
        if is_rebuilt or merged.translated:
            warnings += dict.fromkeys(inputs.source.warnings)
        settled = () if merged.problems else (self.source_hash, new_hash, self.source_language)
        if is_new:
            return Write(record, self.seen, backup, merged, steps, warnings, self.former, settled)
        return Keep(record, merged, warnings, self.former, settled)

    def _unmatched(self, place: Unmatched) -> DragomanError:
        error = self._left_alone(f"cannot be matched with its source, near {place}")
        if self.seen is None or self.record.current or self.record.target_hash:
            return error
        record = self._new_record(source_hash=self.source_hash, passages=self.record.passages)
        return NeverMatched(str(error), record)

    def _left_alone(self, reason: str) -> DragomanError:
        name = self._held[0].name
        if self.seen is None and self.former:
            return DragomanError(
                f"{name} {reason}, so it is left alone. Rename it to {self.target.name}, and run again."
            )
        return DragomanError(
            f"{name} {reason}, so it is left alone. Bring it up to date and add --accept {name}, "
            "or delete it to have it made anew."
        )


def _once(assemble: AssemblePage) -> AssemblePage:
    """The same translations twice in a row are written only once."""

    @lru_cache(1)
    def written(pairs: tuple, target: str | None, kept: str) -> bytes:
        return assemble(dict(pairs), target, kept)

    def remembering(translations: Translations, target: str | None, kept: str = "") -> bytes:
        return written(tuple(translations.items()), target, kept)

    return remembering
