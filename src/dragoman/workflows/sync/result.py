"""What a sync tells of its plans: the result, the warnings and the report's rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from dragoman.errors import warn
from dragoman.workflows.report import Report, Row
from dragoman.workflows.sync.lock import NAME, PERSON, DisplacedText
from dragoman.workflows.sync.merge import Merged
from dragoman.workflows.sync.plan import Absent, Change, Copy, Keep, Move, Plan, Refuse, Remove, Write
from dragoman.workflows.sync.targets import Target

_MOST_NAMED = 5


@dataclass
class SyncResult:
    """What a sync did. Files are named from the folder where it ran."""

    written: list[str] = field(default_factory=list)
    copied: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)
    """With `check`: the targets that a sync would change."""
    failed: dict[str, str] = field(default_factory=dict)
    """The targets that were left alone, each with the reason."""
    translated: int = 0
    """Passages."""
    displaced: int = 0
    """People's translations that had to give way, and are now in the lock file."""

    @property
    def ok(self) -> bool:
        return not (self.stale or self.failed)


@dataclass(frozen=True)
class Tally:
    report: Report | None
    result: SyncResult = field(default_factory=SyncResult)
    _said: set[str] = field(default_factory=set)

    def warn_of_file(self, message: str) -> None:
        (self.report.warn if self.report else warn)(message)

    def add_planned(self, target: Target, plan: Plan) -> None:
        if isinstance(plan, Change):
            self.result.stale.append(target.name)
        else:
            self.add_done(target, plan)

    def add_done(self, target: Target, plan: Plan) -> None:
        result = self.result
        match plan:
            case Keep():
                result.unchanged.append(target.name)
            case Copy():
                result.copied.append(target.name)
            case Write():
                result.written.append(target.name)
                result.translated += plan.merged.translated
                self._announce(target, plan.backup, plan.merged.displaced)
            case Move():
                result.removed.append(plan.old.name)
            case Remove():
                result.removed.append(target.name)
                self._announce(target, plan.backup, plan.displaced)
            case Refuse():
                result.failed[target.name] = plan.reason
        for message in plan.warnings if isinstance(plan, Keep | Write | Copy) else ():
            if message not in self._said:  # A source is the same for every language.
                self._said.add(message)
                self.warn_of_file(message)
        if self.report and isinstance(plan, Keep | Write | Remove | Absent) and plan.record:
            merged = plan.merged if isinstance(plan, Keep | Write) else None
            self.report.rows += _rows(target, plan.record.earlier, merged)

    def _announce(self, target: Target, backup: Path | None, displaced: Sequence[DisplacedText]) -> None:
        if backup:
            self.warn_of_file(f"{target.name} had been edited. The file as it was is now {backup}.")
        self.result.displaced += len(displaced)
        if displaced:
            places = ", ".join(dict.fromkeys(each.place[:60] for each in displaced[:_MOST_NAMED]))
            more = f" and {len(displaced) - _MOST_NAMED} more" if len(displaced) > _MOST_NAMED else ""
            warn(
                f"{target.name}: the source has changed where a person had edited ({places}{more}). "
                f"Their translation is kept in {NAME}, and --report shows it."
            )


def _rows(target: Target, displaced: Sequence[DisplacedText], merged: Merged | None) -> Iterator[Row]:
    """A displaced text stands beside its passage, until a person has edited that again."""
    latest = {each.key: each.wording for each in displaced if each.key}
    keys = [record.key for record in merged.records] if merged else []
    for index, row in enumerate(merged.rows if merged else ()):
        if any(map(str.isalpha, row.source)):
            yield replace(row, earlier=latest.get(keys[index])) if keys and row.origin != PERSON else row
    present = set(keys)
    for each in displaced:
        if each.key not in present:
            yield Row(
                target.name, f"once {each.place}", "", "", "person", target.language, earlier=each.wording
            )
