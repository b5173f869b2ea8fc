"""Carries out a plan: translates what it lacks, and changes the target together with its record."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from dragoman.errors import DragomanError, warn
from dragoman.files import atomic
from dragoman.pipeline.checks.unstated_target import refuse_several_targets
from dragoman.pipeline.lookup.journal import journal_beside
from dragoman.pipeline.open_routes import OpenRoutes
from dragoman.pipeline.results import TranslatedSegment
from dragoman.pipeline.session import (
    Session,
    Settings,
    detect_source,
    is_detected,
)
from dragoman.workflows import translate_document as steps
from dragoman.workflows.lookahead import Lookahead, Translating, bundles
from dragoman.workflows.sync.lock import Lock
from dragoman.workflows.sync.memory import Held, ProjectMemory
from dragoman.workflows.sync.plans import Copy, Keep, Merge, Plan, Refuse, Remove, Write
from dragoman.workflows.sync.records import Identity
from dragoman.workflows.sync.settled import Settled
from dragoman.workflows.sync.targets import Target


@dataclass
class LazySession:
    """One language's. It is opened when it is first needed, and a failure is not repeated for every file."""

    settings: Settings
    memory: ProjectMemory
    same_model: Sequence[str] = ()
    """All the languages that are asked of its model."""
    _opened: dict[str | None, Session | DragomanError] = field(default_factory=dict)
    """By source language. `--from auto` decides for each file."""
    _last: str | None = None

    def open(self, sample: str) -> Session:
        """`sample` is some of the file's text. If it is too little, the file before it decides."""
        source = self.settings.source
        if is_detected(source):
            source = detect_source(sample, self.settings, self._last)
            source = self._last = source or self._last
        if source not in self._opened:
            try:
                settings = self.settings
                if source and is_detected(settings.source):
                    settings = settings.with_detected(source)
                session = OpenRoutes(settings).session(sample=lambda: sample)
                if session.target is None:
                    refuse_several_targets(self.settings.model, self.same_model)
                self._opened[source] = self._steered(session)
            except DragomanError as error:
                self._opened[source] = error
        opened = self._opened[source]
        if isinstance(opened, DragomanError):
            raise DragomanError(str(opened))
        return opened

    def _steered(self, session: Session) -> Session:
        if not (self.settings.options.steer and any(self.memory.approved())):
            return session
        from dragoman.workflows.sync import steering  # It brings a memory's index and a reader along.

        return steering.steered(session, steering.steering_pairs(self.memory))


def _bytes_held(planned: tuple[Target, Plan]) -> int:
    target, plan = planned
    source = atomic.regular_file(target.source) if isinstance(plan, Merge | Write) else None
    return source.st_size if source else 0


class _Queued(NamedTuple):
    merge: Merge
    session: Session
    translating: Translating[TranslatedSegment]


@dataclass(frozen=True)
class Applier:
    lock: Lock
    settled: Settled
    session: LazySession
    warn_of_file: Callable[[str], None]

    def apply(self, plans: Iterable[tuple[Target, Plan]]) -> Generator[tuple[Target, Plan], None, None]:
        """What each came to: a merge ends in writing or keeping, and anything may end in a refusal."""
        for bundle in bundles(plans, _bytes_held):
            ahead: dict[int, Lookahead] = {}
            prepared = [(target, self._prepared(target, plan, ahead)) for target, plan in bundle]
            try:
                for target, plan in prepared:
                    yield target, self._applied(target, plan)
            finally:
                for each in ahead.values():
                    each.close()

    def _prepared(self, target: Target, plan: Plan, ahead: dict[int, Lookahead]) -> Plan | _Queued:
        """A merge joins the stream of its session, unless it is bound to fail."""
        if not isinstance(plan, Merge):
            return plan
        name, inputs = str(target.source), plan.pending.inputs
        try:
            steps.refuse_raw(inputs.format, name, self.session.settings.options)
            outline = steps.outline_of(inputs.source, name, plan.pending.passages)
            session = self.session.open(outline.sample)
            for message in steps.language_warnings(outline, session):
                self.warn_of_file(message)
            target.path.parent.mkdir(parents=True, exist_ok=True)
            atomic.check_writable(target.path)
        except (DragomanError, OSError) as error:
            return Refuse.because(error, target)
        if id(session) not in ahead:
            ahead[id(session)] = Lookahead(session)
        prose = (passage.prose for passage in plan.pending.passages)
        return _Queued(plan, session, ahead[id(session)].segments.add(prose))

    def _applied(self, target: Target, plan: Plan | _Queued) -> Plan:
        try:
            if isinstance(plan, _Queued):
                return self._merge(target, *plan)
            self._write(target, plan)
        except (DragomanError, OSError) as error:
            return Refuse.because(error, target)
        return plan

    def _merge(
        self, target: Target, merge: Merge, session: Session, translating: Translating[TranslatedSegment]
    ) -> Plan:
        name, source = str(target.source), merge.pending.inputs.source
        plan: Plan = merge
        # The journal stays until the target is written.
        with journal_beside(target.path, session.identity) as journal:
            while isinstance(plan, Merge):
                if plan is merge:
                    results = steps.by_passage(plan.pending.passages, translating(journal))
                else:
                    results = steps.translate_passages(plan.pending.passages, session, journal)
                results = steps.sound_results(source, name, results, session, target.language)
                for message, kind in steps.passage_warnings(name, results, target.language):
                    warn(message, kind)
                plan = plan.given(results)
            if isinstance(plan, Keep):
                _check_unchanged(target, merge.seen)
            self._write(target, plan)
        return plan

    def _write(self, target: Target, plan: Plan) -> None:
        lock, language, name = self.lock, target.language, target.name
        match plan:
            case Keep(record=None) | Refuse(record=None) | Merge():
                return
            case Refuse():
                lock.put(language, name, plan.record)
                return
            case Keep():
                lock.put(language, name, plan.record)
            case Copy():
                _make_way(target, plan.seen)
                lock.commit(language, name, plan.record, plan.original)
            case Write():
                _make_way(target, plan.seen)
                _back_up(plan.former.target if plan.former and plan.seen is None else target, plan.backup)
                lock.commit(language, name, plan.record, plan.merged.content)
            case Remove():
                self._remove(target, plan)
                return
        if plan.former and plan.former.is_left:
            self._remove(plan.former.target, Remove(None, plan.former.seen))
        if not isinstance(plan, Copy) and plan.record and plan.settled:
            self.settled.add((language, name), plan.settled, plan.record)

    def _remove(self, target: Target, plan: Remove) -> None:
        """Until the file is gone, its record must go on telling what it holds."""
        if plan.seen is not None:
            _check_unchanged(target, plan.seen)
            _back_up(target, plan.backup)
            record = self.lock.get(target.language, target.name)
            if record and plan.displaced:
                both = replace(record, passages=(*record.passages, *plan.displaced))
                self.lock.commit(target.language, target.name, both, None)
            _delete(target)
        self.lock.put(target.language, target.name, plan.record)

    def forget(self, language: str, moved: Sequence[Held]) -> None:
        """A retired text that has found a new place needs no other record."""
        by_target: dict[str, list[Identity]] = {}
        for each in moved:
            by_target.setdefault(each.target, []).append(each.record.identity)
        for name, identities in by_target.items():
            if record := self.lock.get(language, name):
                self.lock.put(language, name, record.without(identities))


def _make_way(target: Target, seen: str | None) -> None:
    if seen is not None:
        atomic.check_writable(target.path)
    _check_unchanged(target, seen)


def _check_unchanged(target: Target, seen: str | None) -> None:
    """A plan holds only for the file that it was made for."""
    if target.digest() != seen:
        raise DragomanError(f"{target.name} was edited while it was being translated. Run the sync again.")


def _back_up(target: Target, backup: Path | None) -> None:
    if backup:
        with atomic.writing(backup, [target.path, target.source]) as write:
            write(target.path.read_bytes())


def _delete(target: Target) -> None:
    """With the folders that it leaves empty."""
    target.path.unlink()
    root = target.files.root(target.language)
    with suppress(OSError):
        for folder in target.path.relative_to(root).parents[:-1]:
            (root / folder).rmdir()
