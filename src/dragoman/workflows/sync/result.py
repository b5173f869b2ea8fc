"""What a sync tells of its plans: the result, the warnings and the report's rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

from dragoman.errors import warn
from dragoman.workflows.report import Origin, Report, ReportRow, report_row
from dragoman.workflows.sync.doubts import BOTH_CHANGED, REASONS, Problem
from dragoman.workflows.sync.lock import NAME
from dragoman.workflows.sync.memory import Held
from dragoman.workflows.sync.merging.merge import Merged, Step
from dragoman.workflows.sync.plans import Copy, Former, Keep, Merge, Plan, Refuse, Remove, Write
from dragoman.workflows.sync.records import COMMENT, FUZZY, PERSON, SOURCE, PassageRecord, TargetRecord
from dragoman.workflows.sync.targets import Target

_MOST_NAMED = 5


@dataclass(frozen=True)
class SyncChange:
    """One thing that a sync would do."""

    file: str
    place: str
    """A key or a line. It is empty for the file as a whole."""
    action: str

    def __str__(self) -> str:
        place = f", {self.place}" if self.place else ""
        return f"{self.file}{place}: {self.action}"


@dataclass
class SyncResult:
    """What a sync did. Files are named from the folder where it ran."""

    written: list[str] = field(default_factory=list)
    copied: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)
    """With `check` or `dry_run`: the targets that a sync would change."""
    failed: dict[str, str] = field(default_factory=dict)
    """The targets that need a person, each with a line for each reason."""
    translated: int = 0
    """Passages."""
    displaced: int = 0
    """People's translations that had to give way, and are now in the lock file."""
    changes: list[SyncChange] = field(default_factory=list)
    """What a sync would do to the `stale` targets."""

    @property
    def ok(self) -> bool:
        return not (self.stale or self.failed)


@dataclass
class Tally:
    report: Report | None
    is_check: bool = False
    """Whatever is wrong with a person's translation fails it."""
    result: SyncResult = field(default_factory=SyncResult)
    moved: list[Held] = field(default_factory=list)
    """The texts that have found a new place, in the current language."""
    _displaced: dict[str, Sequence[PassageRecord]] = field(default_factory=dict)
    _former_rows: list[tuple[Target, PassageRecord]] = field(default_factory=list)
    _said: set[str] = field(default_factory=set)

    def warn_of_file(self, message: str) -> None:
        (self.report.warn if self.report else warn)(message)

    def add_planned(self, target: Target, plan: Plan) -> None:
        match plan:
            case Copy():
                steps: Sequence[Step] = [Step("", "copy")] if plan.original == target.source else []
            case Merge():
                steps = plan.pending.steps
                self._add_problems(target, plan.pending.problems())
            case Write():
                steps = plan.steps
                self._add_problems(target, plan.merged.problems)
            case Remove() if plan.seen is not None:
                steps = [Step("", "remove, since its source is gone")]
            case _:
                self.add_done(target, plan, is_planned=True)
                return
        self.result.stale.append(target.name)
        self.result.changes += [SyncChange(target.name, *each) for each in steps]
        if not isinstance(plan, Remove) and (old := _left(plan.former)):
            self.result.stale.append(old)
            self.result.changes.append(SyncChange(old, "", f"rename to {target.name}"))

    def add_done(self, target: Target, plan: Plan, is_planned: bool = False) -> None:
        result = self.result
        match plan:
            case Refuse():
                result.failed[target.name] = plan.reason
                return
            case Remove():
                if plan.seen is not None:
                    result.removed.append(target.name)
                self._displaced[target.name] = () if is_planned else plan.displaced
                self._tell_of_backup(target, plan.backup)
                self._add_rows(target, plan.record, None)
                return
            case Keep():
                result.unchanged.append(target.name)
            case Copy():
                result.copied.append(target.name)
            case Write():
                result.written.append(target.name)
                self._tell_of_backup(target, plan.backup)
        assert not isinstance(plan, Merge)
        result.removed += filter(None, [_left(plan.former)])
        for message in plan.warnings:
            if message not in self._said:  # A source is the same for every language.
                self._said.add(message)
                self.warn_of_file(message)
        merged = None if isinstance(plan, Copy) else plan.merged
        self._add_rows(target, plan.record, merged)
        if merged:
            result.translated += merged.translated
            self.moved += merged.moved
            self._displaced[target.name] = merged.displaced if isinstance(plan, Write) else ()
            self._add_problems(target, merged.problems)

    def _add_problems(self, target: Target, problems: Sequence[Problem]) -> None:
        failures = []
        for each in problems:
            remedy = f"Correct it, or add --accept {target.name} if it is right."
            message = f"{target.name}, {each.place}: {each.message}. {remedy}"
            if each.is_stale or self.is_check:
                failures.append(message)
            else:
                self.warn_of_file(message)
        if failures:
            self.result.failed[target.name] = "\n".join(failures)

    def _tell_of_backup(self, target: Target, backup: Path | None) -> None:
        if backup:
            self.warn_of_file(f"{target.name} had been edited. The file as it was is now {backup}.")

    def end_language(self) -> None:
        """Only now is it known which of the texts that have left a place have not found another."""
        moved = {(each.target, each.record.identity) for each in self.moved}
        for name, records in self._displaced.items():
            left = [
                each
                for each in records
                if each.state != "withdrawn" and each.place != COMMENT and (name, each.identity) not in moved
            ]
            self.result.displaced += len(left)
            for fate, own in (
                ("has changed", [each for each in left if each.successor]),
                ("is gone", [each for each in left if not each.successor]),
            ):
                if own:
                    places = ", ".join(dict.fromkeys(each.place[:60] for each in own[:_MOST_NAMED]))
                    more = f" and {len(own) - _MOST_NAMED} more" if len(own) > _MOST_NAMED else ""
                    warn(
                        f"{name}: the source {fate} where a person had edited ({places}{more}). "
                        f"Their text is kept in {NAME}, and --report shows it."
                    )
        for target, each in self._former_rows:
            if self.report and (target.name, each.identity) not in moved:
                texts = each.source_text or "", ""
                row = ReportRow(
                    target.name,
                    f"once {each.place}",
                    *texts,
                    "person",
                    target.language,
                    earlier=whole_text(each),
                )
                self.report.rows.append(row)
        self.moved, self._displaced, self._former_rows = [], {}, []

    def _add_rows(self, target: Target, record: TargetRecord | None, merged: Merged | None) -> None:
        if self.report and record:
            self.report.rows += _rows(target, record, merged) if merged else ()
            present = {each.key for each in record.current}
            former = (each for each in record.former if each.state != "withdrawn")
            self._former_rows += [(target, each) for each in former if each.successor not in present]


def _left(former: Former | None) -> str | None:
    return former.target.name if former and former.is_left and former.seen is not None else None


def whole_text(record: PassageRecord) -> str:
    return record.text if isinstance(record.text, str) else "\n".join((record.text or {}).values())


def earlier_texts(record: TargetRecord) -> dict[str, PassageRecord]:
    """By key, the last of a person's translations that had to give way there."""
    return {each.successor: each for each in record.former if each.successor}


def _rows(target: Target, record: TargetRecord, merged: Merged) -> Iterator[ReportRow]:
    """A displaced text stands beside its passage, until a person has edited or approved that."""
    earlier = earlier_texts(record)
    edited = {each.key for each in record.current if each.replaces}
    for item in merged.items:
        own = item.record
        if own.origin == SOURCE or not any(map(str.isalpha, item.source)):
            continue
        texts = item.place, item.source, item.translation
        is_guess = own.origin == PERSON and FUZZY in own.doubts and own.key not in edited
        origin = "fuzzy" if is_guess else cast(Origin, own.origin)
        row = report_row(target.name, *texts, target.language, item.results, origin)
        row = replace(
            row, warnings=(*row.warnings, *(REASONS[each] for each in own.doubts if each in REASONS))
        )
        if BOTH_CHANGED in own.doubts:
            row = replace(row, earlier=whole_text(earlier.get(own.key, own)))
        elif own.origin != PERSON and own.key in earlier:
            row = replace(row, earlier=whole_text(earlier[own.key]))
        yield row
