"""A new target from three things: the source, the target as it stands, and the lock file's records.

A merge first says which passages it lacks, and is then given their translations. It touches no file.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol, cast

from dragoman.documents.document import Catalogue, Document
from dragoman.documents.formats import Format
from dragoman.documents.tokens import Passage
from dragoman.pipeline.results import TranslatedSegment
from dragoman.workflows.report import Origin, Row, report_row
from dragoman.workflows.sync.lock import PERSON, DisplacedText, PassageRecord, digest, origin_of
from dragoman.workflows.translate_document import Results


@dataclass(frozen=True)
class MergeInputs:
    """`read` parses a target's bytes, so that the records are of what a later run will find."""

    name: str
    format: Format
    language: str
    source: Document
    is_source_changed: bool
    target: bytes | None
    records: Sequence[PassageRecord]
    read: Callable[[bytes], Document]


@dataclass
class Merged:
    inputs: MergeInputs
    content: bytes
    displaced: Sequence[DisplacedText] = ()
    records: list[PassageRecord] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    """One for each record."""
    translated: int = 0

    def add(
        self, record: PassageRecord, texts: tuple[str, str, str], results: Sequence[TranslatedSegment] = ()
    ) -> None:
        """`texts` are the place, the source and the translation."""
        origin = cast(Origin, record.origin)
        self.records.append(record)
        self.rows.append(report_row(self.inputs.name, *texts, self.inputs.language, results, origin))
        self.translated += bool(results)


class PendingMerge(Protocol):
    inputs: MergeInputs
    passages: Sequence[Passage]

    def finish(self, results: Results) -> "Merged | PendingMerge":
        """It may find that it needs more."""


def new_origin(results: Sequence[TranslatedSegment]) -> str:
    return "memory" if results and all(each.origin == "memory" for each in results) else "model"


def has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


def corrections(target: Document, language: str, records: Sequence[PassageRecord]) -> list[DisplacedText]:
    """All of a person's text in a target whose source is gone."""
    if isinstance(target, Catalogue):
        by_key = {record.key: record for record in records}
        return [
            DisplacedText(entry.key, entry.existing)
            for entry in target.entries
            if entry.existing and origin_of(entry.existing, by_key.get(digest(entry.key))) == PERSON
        ]
    ours = {each.target for each in records if each.origin != PERSON} | {each.target_gap for each in records}
    texts = [(each.place, text) for each in target.paragraphs(language) for text in (each.gap, each.raw)]
    return [DisplacedText(at, text) for at, text in texts if digest(text) not in ours and has_words(text)]
