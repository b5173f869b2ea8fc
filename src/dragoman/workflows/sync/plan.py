"""Decides what is to become of a target, with nothing of a person's lost. It writes nothing and has no model.

In a plan, `record` is what the lock file is to hold. `seen` is the digest of the target that the plan was
made for, or None if there was none. `backup` is where an edited file is saved first, since more than its text
may have been edited: a layout, a picture.
"""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from dragoman.documents.document import Catalogue, Document, Page
from dragoman.documents.formats import Format, parse
from dragoman.errors import DragomanError
from dragoman.workflows.inputs import read_whole
from dragoman.workflows.sync.lock import DisplacedText, Lock, TargetRecord, digest
from dragoman.workflows.sync.matching import Unmatched
from dragoman.workflows.sync.merge import Merged, MergeInputs, PendingMerge, corrections
from dragoman.workflows.sync.merge_catalogue import CatalogueMerge
from dragoman.workflows.sync.merge_document import merge_document
from dragoman.workflows.sync.project import Files
from dragoman.workflows.sync.targets import Reading, Target, name_of
from dragoman.workflows.translate_document import Results


@dataclass(frozen=True)
class Keep:
    record: TargetRecord | None
    """None for a link to its own source, which needs none."""
    merged: Merged | None = None
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Copy:
    record: TargetRecord
    seen: str | None
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Merge:
    """`pending.passages` need translating."""

    pending: PendingMerge
    state: "TargetState"

    def given(self, results: Results) -> "Keep | Write | Merge":
        try:
            return self.state.plan(self.pending.finish(results))
        except Unmatched as error:
            return self.state.plan_unmatched(error)


@dataclass(frozen=True)
class Write:
    """A merge that lacks no translation."""

    record: TargetRecord
    seen: str | None
    backup: Path | None
    merged: Merged
    warnings: Sequence[str]


@dataclass(frozen=True)
class Move:
    """Its source is that of `old`, under a new name."""

    record: TargetRecord
    old: Target


@dataclass(frozen=True)
class Remove:
    """Its source is gone."""

    record: TargetRecord
    seen: str
    backup: Path | None
    displaced: Sequence[DisplacedText]


@dataclass(frozen=True)
class Absent:
    """It is gone, as its source is. Any record holds only people's texts."""

    record: TargetRecord | None


@dataclass(frozen=True)
class Refuse:
    reason: str

    @classmethod
    def because(cls, error: DragomanError | OSError, target: Target) -> "Refuse":
        if isinstance(error, OSError):
            other = f": {error.filename}" if error.filename else ""  # A failed write names no file.
            return cls(f"Cannot make {target.name}: {error.strerror or error}{other}.")
        return cls(str(error))


Change = Copy | Merge | Write | Move | Remove
Plan = Change | Keep | Absent | Refuse


@dataclass(frozen=True)
class Planner:
    lock: Lock
    source_language: str | None
    real_sources: Collection[str]
    accepted: Collection[str]
    """Targets that are taken for a person's translation of the source as it is now."""
    needs_rows: bool
    """A report shows unchanged files too, so they must be read."""
    _readings: dict[tuple[Files, Path], Reading] = field(default_factory=dict)
    """A source is judged once, for all its languages."""

    def plans(self, target: Target, orphans: dict[str, Target]) -> Iterator[Plan]:
        """One, but a target that has been moved is planned again, if it is then there.

        `orphans` are targets whose source is gone, by its hash. The one that is to move is taken out.
        """
        try:
            if self._is_link_to_source(target):
                yield Keep(None)
                return
            key = target.files, target.source
            if key not in self._readings:
                self._readings[key] = target.reading(target.source, self.source_language)
            reading = self._readings[key]
            source_hash = target.source_hash(reading.format)
            if source_hash in orphans and not os.path.lexists(target.path):
                yield self._move(target, orphans.pop(source_hash))
                if not os.path.lexists(target.path):
                    return
            yield self._update(target, reading, source_hash)
        except (DragomanError, OSError) as error:
            yield Refuse.because(error, target)

    def removal(self, target: Target, record: TargetRecord) -> Plan:
        try:
            return Keep(None) if self._is_link_to_source(target) else _removal(target, record)
        except (DragomanError, OSError) as error:
            return Refuse.because(error, target)

    def _is_link_to_source(self, target: Target) -> bool:
        """To its own. A link must lead neither onto another source nor out of the target."""
        if target.files.is_shared:
            return False
        real, root = os.path.realpath(target.path), target.files.root(target.language)
        if real == os.path.realpath(target.source) and Path(target.files.source).is_dir():
            return True
        if real in self.real_sources:
            raise DragomanError(f"{target.name} is a source, or a link to one. Choose another target.")
        if not Path(real).is_relative_to(os.path.realpath(root.parent if root == target.path else root)):
            raise DragomanError(f"{target.name} is a link that leads out of the target. Remove the link.")
        return False

    def _move(self, target: Target, old: Target) -> Move:
        self._is_link_to_source(old)  # It refuses one that leads astray.
        record, own = (self.lock.get(target.language, each.name) for each in (old, target))
        assert record
        moved = replace(record, source=name_of(target.source), earlier=own.earlier if own else ())
        return Move(moved.with_displaced(record.earlier), old)

    def _update(self, target: Target, reading: Reading, source_hash: str) -> Plan:
        format = reading.format
        seen, record = target.digest(), self.lock.get(target.language, target.name)
        is_known = record and record.source and seen is not None and target.name not in self.accepted
        known = record if is_known else None
        is_untouched = known and seen and (known.source_hash, known.target_hash) == (source_hash, seen)
        if known and is_untouched and not (self.needs_rows and format):
            return Keep(replace(known, source=name_of(target.source)))
        state = TargetState(target, source_hash, seen, known, record.earlier if record else ())
        return _translation(state, format, self.source_language) if format else _copy(state, reading)


@dataclass(frozen=True)
class TargetState:
    """A target and its source as they were found."""

    target: Target
    source_hash: str
    seen: str | None
    known: TargetRecord | None
    """The lock file's record, if it tells of the file that is there."""
    earlier: tuple[DisplacedText, ...]
    warnings: Sequence[str] = ()

    @property
    def is_source_changed(self) -> bool:
        return self.known is not None and self.known.source_hash != self.source_hash

    @property
    def is_edited(self) -> bool:
        if self.seen is None or self.target.files.is_shared:  # The other languages change a shared file too.
            return False
        return not self.known or self.known.edited or self.known.target_hash != self.seen

    def record(self, target_hash: str | None, edited: bool, passages: Sequence[str] = ()) -> TargetRecord:
        own_hash = "" if self.target.files.is_shared else target_hash or ""
        source = name_of(self.target.source)
        return TargetRecord(source, self.source_hash, own_hash, edited, tuple(passages), self.earlier)

    def plan(self, merged: Merged | PendingMerge) -> Keep | Write | Merge:
        if not isinstance(merged, Merged):
            merge = Merge(merged, self)
            return merge if merged.passages else merge.given({})
        new_hash, inputs = digest(merged.content), merged.inputs
        is_new = new_hash != self.seen
        backup = (
            _backup(self.target, self.seen)
            if is_new and self.is_edited and inputs.format.is_archive
            else None
        )
        record = self.record(
            new_hash, self.is_edited and not backup, [each.line() for each in merged.records]
        )
        record = record.with_displaced(merged.displaced)
        warnings = list(self.warnings)
        if is_new or merged.translated:
            warnings += dict.fromkeys(inputs.source.warnings)
        return (
            Write(record, self.seen, backup, merged, warnings) if is_new else Keep(record, merged, warnings)
        )

    def plan_unmatched(self, place: Unmatched) -> Keep:
        reason = f"cannot be matched with its source, near {place}"
        if self.is_source_changed:
            raise _left_alone(self.target, reason) from place
        warning = f"{self.target.name} {reason}. It is kept, but cannot follow changes to the source."
        record = self.record(self.seen, self.is_edited, self.known.passages if self.known else ())
        return Keep(record, None, [*self.warnings, warning])


def _copy(state: TargetState, reading: Reading) -> Keep | Copy:
    target, known, is_copy = state.target, state.known, state.seen == state.source_hash
    notes = [reading.note] if reading.note else []
    if known and state.is_source_changed and not is_copy and known.holds_edits(state.seen or ""):
        if reading.otherwise and known.source_hash == target.source_hash(reading.otherwise):
            # It was translated from this very source. Its record stays, so that translating can go on.
            return Keep(known, None, [*notes, f"{target.name} holds a person's edits, and is kept as it is."])
        refusal = _left_alone(target, "was edited, and its source has changed")
        raise DragomanError(" ".join([str(refusal), *notes]))
    if is_copy or state.is_edited:
        return Keep(state.record(state.seen, edited=not is_copy), None, notes)
    return Copy(state.record(state.source_hash, edited=False), state.seen, notes)


def _translation(state: TargetState, format: Format, source_language: str | None) -> Keep | Write | Merge:
    target, known, files = state.target, state.known, state.target.files
    read = partial(parse, format=format, encoding=files.encoding, columns=files.columns)
    data = read_whole(target.source)
    present = read_whole(target.path) if state.seen else b""
    # It was a copy, or could not be cut into passages.
    is_whole = known and not known.passages and state.is_source_changed and not files.is_shared
    existing = present if present.strip() and (state.is_edited or not is_whole) else None

    def read_source(content: bytes | None) -> Document:
        beside = None if content is None else (content, target.name)
        return read(data, str(target.source), source=source_language, target=target.language, existing=beside)

    source = read_source(existing)
    read_target = partial(target.parse, format)
    records = known.passage_records() if known and existing else []
    inputs = MergeInputs(
        target.name, format, target.language, source, state.is_source_changed, existing, records, read_target
    )
    if isinstance(source, Catalogue):
        return state.plan(CatalogueMerge(replace(inputs, read=read_source), source))
    if is_whole and existing:
        raise _left_alone(target, "cannot be matched with its source, which has changed")
    translation = read_target(existing) if existing else None
    if isinstance(translation, Page):  # They name the code page that a person has saved it in.
        state = replace(state, warnings=translation.warnings)
    try:
        return state.plan(
            merge_document(inputs, translation.paragraphs(target.language) if translation else [])
        )
    except Unmatched as error:
        return state.plan_unmatched(error)


def _removal(target: Target, record: TargetRecord) -> Remove | Absent:
    seen = target.digest()
    if seen is None:
        return Absent(record.remains())
    format, is_edited, displaced = target.reading(target.path).format, record.holds_edits(seen), []
    if is_edited and format:
        document = target.parse(format, read_whole(target.path))
        displaced = corrections(document, target.language, record.passage_records())
    backup = _backup(target, seen) if is_edited and (not format or format.is_archive) else None
    return Remove(record.with_displaced(displaced), seen, backup, displaced)


def _backup(target: Target, seen: str | None) -> Path:
    return target.path.with_name(f".edited-{seen}-{target.path.name}")


def _left_alone(target: Target, reason: str) -> DragomanError:
    return DragomanError(
        f"{target.name} {reason}, so it is left alone. Bring it up to date and add --accept {target.name}, "
        "or delete it to have it made anew."
    )
