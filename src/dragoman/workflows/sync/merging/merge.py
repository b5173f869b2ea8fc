"""A new target from four things: the source, the target as it stands, its records, and the project's memory.

The first three are compared, which tells the memory what the target holds now. A merge then says which
passages it lacks, and is given their translations. None of this touches a file.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, Literal, NamedTuple, TypeVar

from dragoman.documents.document import Document
from dragoman.documents.formats import Format
from dragoman.documents.tokens import Passage
from dragoman.pipeline.results import TranslatedSegment
from dragoman.text.forms import Form
from dragoman.workflows.sync.doubts import Problem, misfit
from dragoman.workflows.sync.memory import Found, Held, ProjectMemory
from dragoman.workflows.sync.records import PERSON, Identity, PassageRecord, TargetRecord
from dragoman.workflows.translate_document import Results

Redo = Literal["machine", "fuzzy"]
Name = TypeVar("Name", str, int)
"""Of a passage: a catalogue's key, or the number of the source's paragraph."""

_NUMBER = re.compile(r"\d+")

# Why a passage is written, as `--dry-run` says it.
NEW, CHANGED, DELETED = "it is new", "its source has changed", "its translation was deleted"
COPIED, REDONE, MERGED = "it is a copy of its source", "it is to be redone", "another branch has corrected it"
STALE = "its translation is of an earlier source"


@dataclass(frozen=True)
class MergeInputs:
    """`read` parses a target's bytes, so that the records are of what a later run will find."""

    name: str
    format: Format
    source_language: str | None
    language: str
    source: Document
    target: bytes | None
    record: TargetRecord
    read: Callable[[bytes], Document]
    is_source_changed: bool = False
    """As a whole, where the record can tell."""
    is_accepted: bool = False
    redo: Redo | None = None
    contested: Collection[Identity] = ()
    reads_back: bool = True

    def is_redone(self, record: PassageRecord, needs_review: bool = False) -> bool:
        return needs_review if self.redo == "fuzzy" else bool(self.redo) and record.is_machines

    def is_stale_draft(self, before: PassageRecord, source: str) -> bool:
        """Whether a text that has come back is the machine's for another source, and is to be replaced.

        It is then kept as a note. If it comes back again, a person may well mean it.
        """
        return before.source != source and before.is_machines and before.target not in self._notes

    @cached_property
    def _notes(self) -> set[str]:
        return {each.target for each in self.record.former if each.state == "note"}

    def is_edit_of_earlier(self, own: PassageRecord, forms: Sequence[Form]) -> bool:
        """Whether an edit looks made for an earlier source, as on a branch that began before the change."""
        if all(each.source == own.source for each in own.predecessors):
            return False
        text = " ".join(each.existing for each in forms)
        if own.has_earlier_words(text):
            return True
        numbers = set(_NUMBER.findall(text))
        if own.is_approved and numbers and numbers == set(_NUMBER.findall(str(own.text))):
            return False  # A person has chosen them for this source, as in converting a unit.
        return misfit(forms, (self.source_language, self.language)) is not None

    def look_up(self, memory: ProjectMemory, wanted: PassageRecord) -> Found | None:
        return memory.find(Held(self.name, self.format.notation, wanted), only_people=bool(self.redo))


class Step(NamedTuple):
    place: str
    action: str


class Item(NamedTuple):
    """A passage of the merged target, as people read it."""

    record: PassageRecord
    place: str
    source: str
    translation: str
    forms: Sequence[Form]
    """A catalogue's."""
    results: Sequence[TranslatedSegment] = ()
    key: str = ""


@dataclass
class Merged:
    content: bytes
    items: list[Item] = field(default_factory=list)
    displaced: list[PassageRecord] = field(default_factory=list)
    """People's texts that leave the target."""
    moved: list[Held] = field(default_factory=list)
    """Texts that have come from another place, or back from the lock file."""
    problems: list[Problem] = field(default_factory=list)
    successors: Mapping[str, str] = field(default_factory=dict)
    is_whole: bool = False
    """Its items cannot be found in it again, so they are not recorded."""

    @property
    def translated(self) -> int:
        return sum(bool(item.results) for item in self.items)


class PendingMerge(ABC):
    """A merge that waits for the translations of its `passages`."""

    inputs: MergeInputs
    passages: Sequence[Passage] = ()

    @property
    def steps(self) -> Sequence[Step]:
        return ()

    def problems(self) -> Sequence[Problem]:
        """Those of the translations that stay."""
        return ()

    @abstractmethod
    def finish(self, results: Results) -> "Merged | PendingMerge":
        """It may find that it needs more."""


class Comparison(Generic[Name]):
    """What becomes of each passage, by the table in the manual's guide to sync."""

    is_settled: bool
    """The target needs no change, so its merge will not ask the memory."""
    has_own_text: bool
    """The target holds entries or paragraphs that translate nothing."""

    def __init__(self, inputs: MergeInputs) -> None:
        self.inputs = inputs
        self.kept: dict[Name, PassageRecord] = {}
        self.lacking: dict[Name, str] = {}
        """Those that need a translation, each with the reason."""
        self.for_the_model: set[Name] = set()
        """Of those, the ones that the memory must not fill."""
        self.leaving: list[PassageRecord] = []
        """With their texts. The machine's are among them, since they may be moving too."""
        self.warnings: Sequence[str] = ()
        """Of the target, where reading the source beside it has not given them."""


def step(place: str, reason: str, found: Found | None) -> Step:
    if found is None:
        return Step(place, f"translate, since {reason}")
    if found.moved_from is None:
        return Step(place, f"borrow a person's translation of the same text, since {reason}")
    whose = "a person's" if found.record.origin == PERSON else "the machine's"
    return Step(place, f"take {whose} earlier translation, since {reason}")


def arrived(record: PassageRecord, found: PassageRecord) -> PassageRecord:
    """`record` with the origin of a translation that was found for it."""
    return record._replace(
        origin=found.origin, doubts=found.doubts, confidence=found.confidence, accepted=found.accepted
    )


def peoples(leaving: Sequence[PassageRecord]) -> list[PassageRecord]:
    return [each for each in leaving if each.origin == PERSON and each.text is not None]


def has_words(text: str) -> bool:
    return any(map(str.isalnum, text))
