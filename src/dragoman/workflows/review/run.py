"""`review export` and `review import`. The lock file tells them the targets, and they load no model."""

import html
import importlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from dragoman.errors import DragomanError, warn
from dragoman.files import atomic
from dragoman.languages.codes import language_tag
from dragoman.paths import PathLike, one_or_many
from dragoman.text.arguments import broken_form, broken_forms
from dragoman.text.forms import Form
from dragoman.workflows.review.passages import Corrected, Reviewed, Translated, reasons, reviewed
from dragoman.workflows.review.rows import ReviewRow, RowId, shown, source_digest, translation_digest, typed
from dragoman.workflows.sync.lock import NAME, Lock, holding, project_folder
from dragoman.workflows.sync.project import Files
from dragoman.workflows.sync.records import MODEL, PERSON, TargetRecord, digest
from dragoman.workflows.sync.result import earlier_texts, whole_text
from dragoman.workflows.sync.state import TargetState
from dragoman.workflows.sync.targets import Target

_LONGEST_TEXT = 32_000  # A spreadsheet's cell holds no more.
_Rank = tuple[int, bool, float]
_MODULES = {".xlf": "xliff", ".xliff": "xliff", ".xlsx": "workbook"}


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


def export_review(path: PathLike, *, to: str | Sequence[str] = ()) -> int:
    """Write the translations of the current project that need a look, the most doubtful first.

    `path` ends in `.xlf` or `.xlsx`. `to` chooses languages, and by default all are written. Returns the
    number of rows. A file that holds a reviewer's work which the project lacks is not replaced.
    """
    file, lock = Path(path), Lock(_folder())
    module, known = _module(file), {language for language, _ in lock.records}
    asked = {language_tag(str(each)): each for each in one_or_many(to)}
    if unknown := asked.keys() - set(map(language_tag, known)):
        raise DragomanError(
            f"{NAME} has no translations into {asked[min(unknown)]}, only {', '.join(sorted(known))}."
        )
    _refuse_replacing(file, lock)
    ranked: list[tuple[_Rank, ReviewRow]] = []
    source_language, described = None, []
    for state, target in _targets(lock, [each for each in known if not asked or language_tag(each) in asked]):
        ranked += _ranked_rows(state, target)
        source_language = source_language or state.record.source_language
        described += [state.target.source, state.target.path]
    rows = [row for _, row in sorted(ranked, key=lambda each: each[0])]
    with atomic.writing(file, described) as write:
        write(module.content(rows, source_language or "en"))
    return len(rows)


def import_review(path: PathLike) -> ReviewResult:
    """Take the corrections and approvals of a file that `export_review` wrote into the current project.

    A row that cannot be applied does not stop the rest: see the result's `rejected`.
    """
    rows = _module(Path(path)).read(Path(path))
    for row in rows:
        if row.remark:
            warn(f"{path}, {row.place} has a remark, which is not imported: {row.remark}")
    with holding(_folder()) as lock:
        return _Import(lock, rows, is_trial=False).result


def _folder() -> Path:
    folder = project_folder()
    if not (folder / NAME).exists():
        raise DragomanError(f"There is no {NAME} here or in a folder above. Run `dragoman sync` first.")
    return folder


def _module(path: Path) -> ModuleType:
    if path.suffix.lower() not in _MODULES:
        raise DragomanError(f"A review is XLIFF or a workbook. End the name {path} with .xlf or .xlsx.")
    return importlib.import_module(f"dragoman.workflows.review.{_MODULES[path.suffix.lower()]}")


def _refuse_replacing(path: Path, lock: Lock) -> None:
    if not (atomic.regular_file(path) and path.stat().st_size):
        return
    try:
        rows = _module(path).read(path)
    except DragomanError:
        rows = None
    is_listed = any(
        atomic.is_same_file(path, Path(each))
        for (_, name), record in lock.records.items()
        for each in (name, record.source)
    )
    if rows is None or is_listed or (rows and not any(RowId.parse(row.id) for row in rows)):
        raise DragomanError(f"{path} exists, and is not a review. Give the review another name.")
    result = _Import(lock, rows, is_trial=True).result
    if result.corrected or result.approved:
        raise DragomanError(
            f"{path} holds a review that has not been imported. Import it, or name another file."
        )
    if unsaved := _unsaved(rows, lock):
        raise DragomanError(
            f"{path} holds an edit that has not been imported, and cannot be as it stands: "
            f"{unsaved[0].place}{f' and {len(unsaved) - 1} more' * (len(unsaved) > 1)}. "
            "Run `dragoman review import` to see why, or name another file."
        )
    if any(row.remark for row in rows) or _module(path).holds_notes(path):
        raise DragomanError(f"{path} holds a reviewer's notes. Name another file, or delete it first.")


def _unsaved(rows: Sequence[ReviewRow], lock: Lock) -> list[ReviewRow]:
    """Those with words of a reviewer's that are neither in a target nor in the lock file."""
    edited = [row for row in rows if row.is_edited]
    if not edited:
        return []
    current = {
        (source_digest(shown(form.source)), _words(form.existing))
        for _, target in _targets(lock)
        for passage in target.passages.values()
        for form in passage.forms
    }
    recorded = {
        _words(text)
        for record in lock.records.values()
        for each in record.passages
        if each.text
        for text in ([each.text] if isinstance(each.text, str) else each.text.values())
    }

    def is_saved(row: ReviewRow) -> bool:
        id, own = RowId.parse(row.id), _words(row.translation)
        if id is None or source_digest(row.source) != id.source:
            return False
        return (id.source, own) in current or own in recorded

    return [row for row in edited if not is_saved(row)]


def _words(text: str) -> str:
    """The same before an import and after it, which escapes an ampersand in XML."""
    return translation_digest(shown(html.unescape(text)))


def _targets(lock: Lock, languages: Sequence[str] | None = None) -> Iterator[tuple[TargetState, Reviewed]]:
    """One at a time, each as it is now: another language may just have changed the same file."""
    for (language, name), record in sorted(lock.records.items()):
        if not (record.current and (languages is None or language in languages)):
            continue
        files = Files(
            record.source, name, (language,), record.format or None, record.encoding, record.columns
        )
        target = Target(files, language, Path(record.source), Path(name))
        try:
            reading = target.reading(target.source, record.source_language)
            found = target.source_hash(reading.format), target.digest(), record
            state = TargetState(target, reading, record.source_language, *found, contested=lock.contested)
            if comparison := state.compare():
                yield state, reviewed(comparison)
        except (DragomanError, OSError) as error:
            warn(f"{name} is left out: {error} Run `dragoman sync` first.")


def _row_id(target: Target, root: str, passage: Translated, form: Form) -> RowId:
    name = digest(ascii([target.language, root, passage.name, form.name]))
    return RowId(name, source_digest(shown(form.source)), translation_digest(shown(form.existing)))


def _ranked_rows(state: TargetState, target: Reviewed) -> Iterator[tuple[_Rank, ReviewRow]]:
    earlier, name = earlier_texts(state.record), _name_in_project(state.target)
    for passage in target.passages.values():
        record, before = passage.record, earlier.get(passage.record.key)
        found = sorted(reasons(passage, before is not None), reverse=True)
        rank = -sum(weight for weight, _ in found), record.origin != MODEL, record.confidence or 0.0
        for form in passage.forms if found else ():
            place = ", ".join(filter(None, [name, passage.place, form.name * (len(passage.forms) > 1)]))
            if max(len(form.source), len(form.existing)) > _LONGEST_TEXT:
                warn(f"{place} is too long for a review, and is left out.")
                continue
            texts = (
                place,
                form.source,
                form.existing,
                " ".join(text for _, text in found),
                whole_text(before) if before else "",
            )
            id = _row_id(state.target, name, passage, form)
            yield rank, ReviewRow(str(id), state.target.language, *map(shown, texts))  # type: ignore[arg-type]


def _name_in_project(target: Target) -> str:
    """The same from any of its folders."""
    return Path(os.path.relpath(target.path, project_folder())).as_posix()


class _Answer(NamedTuple):
    """A row that a reviewer has corrected or approved."""

    id: RowId
    row: ReviewRow


class _Import:
    def __init__(self, lock: Lock, rows: Sequence[ReviewRow], is_trial: bool) -> None:
        self._lock, self._is_trial, self.result = lock, is_trial, ReviewResult()
        self._answers: dict[str, _Answer] = {}
        for row in rows:
            self._add(row)
        for state, target in _targets(lock) if self._answers else ():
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

        for state, target in _targets(self._lock) if left else ():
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
        name = _name_in_project(state.target)
        for passage in target.passages.values():
            ids = [_row_id(state.target, name, passage, form) for form in passage.forms]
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
                for half in (names[: len(names) // 2], names[len(names) // 2 :]) if len(names) > 1 else ():
                    trial(half)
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
        passages += [each.leaving()] * (own.source != each.source and each.text is not None) + [own]
    return replace(record, passages=(*passages, *added))
