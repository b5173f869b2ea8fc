"""Plans all the targets of one language, with nothing of a person's lost. It writes nothing and has no model.

A text may move from any file to any other. So every target is first compared with its source, which fills the
memory, and only then is each planned. It holds one file at a time.
"""

import os
from collections.abc import Collection, Generator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from dragoman.errors import DragomanError
from dragoman.workflows.sync.lock import Lock
from dragoman.workflows.sync.memory import ProjectMemory
from dragoman.workflows.sync.merging.merge import Comparison, Redo
from dragoman.workflows.sync.orphans import Renames, is_gone, orphans, removal
from dragoman.workflows.sync.plans import Former, Keep, Plan, Refuse
from dragoman.workflows.sync.project import Files
from dragoman.workflows.sync.records import PERSON, PassageRecord, TargetRecord
from dragoman.workflows.sync.settled import Settled
from dragoman.workflows.sync.state import TargetState
from dragoman.workflows.sync.targets import Reading, Target


@dataclass(frozen=True)
class Planner:
    lock: Lock
    settled: Settled
    source_language: str | None
    real_sources: Collection[str]
    accepted: Collection[str] = ()
    """Targets that are taken for a person's translation of the source as it is now."""
    redo: Redo | None = None
    needs_items: bool = False
    """A report shows unchanged files too, so they must be read."""
    _readings: dict[tuple[Files, Path], Reading] = field(default_factory=dict)
    """A source is judged once, for all its languages."""

    def plans(
        self, groups: Sequence[Sequence[Target]], memory: ProjectMemory
    ) -> Generator[tuple[Target, Plan], None, None]:
        """`groups` are one language's targets of each source. A plan is made when it is asked for.

        `memory` is empty, and is filled before the first plan is given.
        """
        return _Language(self, groups, memory).plans()

    def reading(self, target: Target) -> Reading:
        key = target.files, target.source
        if key not in self._readings:
            self._readings[key] = target.reading(target.source, self.source_language)
        return self._readings[key]

    def state(self, target: Target, former: Former | None = None) -> TargetState:
        reading = self.reading(target)
        record = self.lock.get(target.language, target.name) or TargetRecord("")
        if former and (old := self.lock.get(target.language, former.target.name)):
            record = replace(old, passages=(*record.passages, *old.passages))
        source_hash, is_accepted = target.source_hash(reading.format), target.name in self.accepted
        if is_accepted:  # What has come back is then the target's own.
            record = record.without(each.identity for each in record.removed) or TargetRecord("")
        found = source_hash, target.digest(), record, former
        return TargetState(
            target, reading, self.source_language, *found, is_accepted, self.redo, self.lock.contested
        )

    def is_link_to_source(self, target: Target) -> bool:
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


class _Language:
    def __init__(self, planner: Planner, groups: Sequence[Sequence[Target]], memory: ProjectMemory) -> None:
        self._planner, self._memory = planner, memory
        self._targets = [each for group in groups for each in group]
        self._records = records = planner.lock.of_language(self._targets[0].language)
        self._unclaimed = records.keys() - {each.name for each in self._targets}
        found = (each for group in groups for each in orphans(records, group))
        self._orphans = {each.name: each for each in found if each.name in self._unclaimed}
        self._renames = Renames(
            {name: records[name] for name in sorted(self._unclaimed) if records[name].source}
        )
        self._formers: dict[str, Former] = {}
        self._ready: dict[str, Plan] = {}
        self._first: tuple[TargetState, Comparison] | None = None
        """That of the first target to be planned, which then need not be read again."""

    def plans(self) -> Generator[tuple[Target, Plan], None, None]:
        for number, target in enumerate(self._targets):
            try:
                if plan := self._survey(target, is_first=number == len(self._ready)):
                    self._ready[target.name] = plan
            except (DragomanError, OSError) as error:
                self._ready[target.name] = Refuse.because(error, target)
                self._remember(target.name)
        removals = [
            (each, self._removal(each)) for name, each in self._orphans.items() if name in self._unclaimed
        ]
        for name in sorted(self._unclaimed - self._orphans.keys()):
            record = self._records[name]
            self._remember(
                name, leaving=record.current if record.source and is_gone(Path(record.source)) else ()
            )
        for target in self._targets:
            yield target, self._ready.pop(target.name) if target.name in self._ready else self._plan(target)
        yield from removals

    def _remember(self, name: str, leaving: Sequence[PassageRecord] = ()) -> None:
        """As the lock file has it."""
        if record := self._records.get(name):
            self._memory.add(name, record.format, record.passages, leaving)

    def _former(self, target: Target) -> Former | None:
        planner, record = self._planner, self._records.get(target.name)
        if (record and record.source) or not self._unclaimed:
            return None
        reading = planner.reading(target)
        name = self._renames.take(
            target, reading, target.source_hash(reading.format), planner.source_language
        )
        if name is None:
            return None
        if name in self._orphans:
            planner.is_link_to_source(self._orphans[name])  # It refuses one that leads astray.
        old = self._orphans.get(name) or replace(target, path=Path(name))
        seen = old.digest()
        is_left = seen is None or (name in self._orphans and not os.path.lexists(target.path))
        if is_left:
            self._unclaimed.remove(name)
        self._formers[target.name] = Former(old, seen, is_left)
        return self._formers[target.name]

    def _survey(self, target: Target, is_first: bool) -> Plan | None:
        """Tells the memory what the target holds. Returns its plan, if it is to stay as it is."""
        planner, memory = self._planner, self._memory
        if planner.is_link_to_source(target):
            return Keep(None)
        former = self._former(target)
        if (format := planner.reading(target).format) is None:
            return None
        state = planner.state(target, former)
        record, files = state.record, (state.source_hash, state.seen, planner.source_language)
        is_asked = planner.needs_items or planner.redo or state.is_accepted or former
        if not is_asked and planner.settled.holds((target.language, target.name), files, record):
            self._remember(target.name)
            return Keep(record)
        if state.seen is None and not former and all(each.origin != PERSON for each in record.current):
            self._remember(target.name)
            return None
        comparison = state.compare()
        known = [*record.former, *(comparison.kept.values() if comparison else record.current)]
        memory.add(target.name, format.notation, known, comparison.leaving if comparison else ())
        if comparison and not comparison.is_settled:
            if is_first and not target.files.is_shared:
                self._first = state, comparison
            return None
        plan = state.plan(comparison, memory)
        if isinstance(plan, Keep) and plan.merged and not planner.needs_items:
            return replace(plan, merged=replace(plan.merged, content=b"", items=[]))
        return plan if isinstance(plan, Keep) else None

    def _plan(self, target: Target) -> Plan:
        first, self._first = self._first, None
        try:
            if first:
                return first[0].plan(first[1], self._memory)
            state = self._planner.state(target, self._formers.get(target.name))
            return state.plan(state.compare(), self._memory) if state.reading.format else state.copy()
        except (DragomanError, OSError) as error:
            return Refuse.because(error, target)

    def _removal(self, target: Target) -> Plan:
        record = self._records[target.name]
        try:
            if record.source and self._planner.is_link_to_source(target):
                return Keep(None)
            plan, leaving = removal(target, record)
        except (DragomanError, OSError) as error:
            self._remember(target.name)
            return Refuse.because(error, target)
        self._memory.add(target.name, record.format, record.former, leaving)
        return plan
