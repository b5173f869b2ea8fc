"""Puts a reviewer's corrections and approvals into the targets and the lock file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from dragoman.errors import DragomanError
from dragoman.files import atomic
from dragoman.text.arguments import broken_form, broken_forms
from dragoman.text.forms import Form
from dragoman.workflows.review.passages import (
    Corrected,
    Reviewed,
    Translated,
    name_in_project,
    reviewed_targets,
    row_id,
)
from dragoman.workflows.review.rows import ReviewRow, RowId, source_digest, translation_digest, typed
from dragoman.workflows.sync.lock import Lock
from dragoman.workflows.sync.records import PERSON, TargetRecord, digest
from dragoman.workflows.sync.state import TargetState


@dataclass
class ReviewResult:
    """What an import did."""

    corrected: int = 0
    approved: int = 0
    """Passages."""
    written: list[str] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)
    """For each row that was not applied, its place and the reason."""

    @property
    def ok(self) -> bool:
        return not self.rejected


class _Answer(NamedTuple):
    """A row that a reviewer has corrected or approved."""

    id: RowId
    row: ReviewRow


class Import:
    """A trial changes nothing, and its `result` tells what an import would do."""

    def __init__(self, lock: Lock, rows: Sequence[ReviewRow], is_trial: bool) -> None:
        self._lock, self._is_trial, self.result = lock, is_trial, ReviewResult()
        self._answers: dict[str, _Answer] = {}
        for row in rows:
            self._add(row)
        for state, target in reviewed_targets(lock) if self._answers else ():
            self._apply(state, target, lambda _, id: self._answers.pop(id.passage, None))
        self._apply_to_renamed({id.passage for row in rows if (id := RowId.parse(row.id))})
        for answer in self._answers.values():
            self._reject(answer.row, "its source has changed or is gone")

    def _apply_to_renamed(self, listed: set[str]) -> None:
        """A row whose key or file is gone is for the same two texts in a place that no row names."""
        left: dict[tuple[str, str, str], list[str]] = {}
        for id, row in self._answers.values():
            left.setdefault((_plain(row.language), id.source, id.translation), []).append(id.passage)

        def answer(language: str, id: RowId) -> _Answer | None:
            names = left.get((_plain(language), id.source, id.translation))
            return self._answers.pop(names.pop(0)) if names and id.passage not in listed else None

        for state, target in reviewed_targets(self._lock) if left else ():
            self._apply(state, target, answer)

    def _reject(self, row: ReviewRow, reason: str) -> None:
        self.result.rejected.append(f"{row.place}: {reason}")

    def _add(self, row: ReviewRow) -> None:
        id = RowId.parse(row.id)
        if id is None:
            self._reject(row, "its ID is not one that Dragoman wrote")
        elif not row.is_approved and translation_digest(row.translation) == id.translation:
            return
        elif source_digest(row.source) != id.source:
            self._reject(row, "its source was edited, or sorted apart from its ID")
        elif not row.translation.strip():
            self._reject(row, "its translation is empty")
        elif self._answers.setdefault(id.passage, _Answer(id, row)).row.translation != row.translation:
            self._reject(row, "an earlier row has another translation of it")

    def _apply(
        self, state: TargetState, target: Reviewed, answer: Callable[[str, RowId], _Answer | None]
    ) -> None:
        texts: dict[str, list[str]] = {}
        rows: dict[str, ReviewRow] = {}
        name = name_in_project(state.target)
        for passage in target.passages.values():
            ids = [row_id(state.target, name, passage, form) for form in passage.forms]
            answers = [answer(state.target.language, id) for id in ids]
            if any(answers) and (own := self._texts(passage, ids, answers)):
                texts[passage.name], rows[passage.name] = own, next(filter(None, answers)).row
        if corrected := self._those_that_fit(target, texts, rows):
            for key, own in texts.items():
                is_same = own == [form.existing for form in target.passages[key].forms]
                self.result.approved += is_same
                self.result.corrected += not is_same
            if not self._is_trial:
                self._write(state, corrected)

    def _texts(
        self, passage: Translated, ids: Sequence[RowId], answers: Sequence[_Answer | None]
    ) -> list[str] | None:
        """All of its forms, if there is anything to do. A plural is approved only as a whole."""
        texts, is_refused = [], False
        for form, id, answer in zip(passage.forms, ids, answers, strict=True):
            is_same = answer is None or translation_digest(answer.row.translation) == id.translation
            texts.append(
                form.existing if answer is None or is_same else typed(answer.row.translation, form.source)
            )
            if answer and (fault := _fault(passage, form, id, answer, texts[-1])):
                self._reject(answer.row, fault)
                is_refused = True
        is_corrected = texts != [form.existing for form in passage.forms]
        is_approved = all(answers) and not passage.record.is_approved
        if is_refused or not (is_corrected or is_approved):
            return None
        forms = [form._replace(existing=text) for form, text in zip(passage.forms, texts, strict=True)]
        if fault := broken_forms(forms):
            self._reject(next(filter(None, answers)).row, f"its translation {fault}")
            return None
        return texts

    def _those_that_fit(
        self, target: Reviewed, texts: dict[str, list[str]], rows: dict[str, ReviewRow]
    ) -> Corrected | None:
        """The others are taken out of `texts`. They are found by halving, since each trial reads the file."""

        def trial(names: list[str]) -> Corrected | None:
            try:
                return target.corrected({name: texts[name] for name in names}) if names else None
            except DragomanError as error:
                if len(names) == 1:
                    self._reject(rows[names[0]], f"it does not fit the file: {error}".rstrip("."))
                    del texts[names[0]]
                else:
                    trial(names[: len(names) // 2])
                    trial(names[len(names) // 2 :])
                return None

        return trial(list(texts)) or (target.corrected(texts) if texts else None)

    def _write(self, state: TargetState, corrected: Corrected) -> None:
        target, new_hash = state.target, digest(corrected.content)
        record = _with_corrections(state.record, corrected)
        if record.target_hash:
            record = replace(
                record, target_hash=new_hash, edited=record.edited or record.target_hash != state.seen
            )
        if target.digest() != state.seen:
            raise DragomanError(f"{target.name} was edited during the import. Run the import again.")
        if new_hash != state.seen:
            atomic.check_writable(target.path)
            self.result.written.append(target.name)
        self._lock.commit(
            target.language, target.name, record, corrected.content if new_hash != state.seen else None
        )


def _plain(language: str) -> str:
    return language.lower().replace("_", "-")


def _fault(passage: Translated, form: Form, now: RowId, answer: _Answer, text: str) -> str | None:
    if now.source != answer.id.source:
        return "its source has changed"
    if text != form.existing and now.translation != answer.id.translation and passage.record.origin == PERSON:
        return "someone else has changed its translation since"
    fault = broken_form(form._replace(existing=text))
    return f"its translation {fault}" if fault else None


def _with_corrections(record: TargetRecord, corrected: Corrected) -> TargetRecord:
    """Two repeated paragraphs may have equal records, so each is known by its identity in memory."""
    new = {id(old): own.after(old) for old, own in corrected.records if old is not None}
    added = [own for old, own in corrected.records if old is None]
    passages = []
    for each in record.passages:
        own = new.get(id(each), each)
        if own.source != each.source and each.text is not None:
            passages.append(each.leaving())
        passages.append(own)
    return replace(record, passages=(*passages, *added))
