"""`review export` and `review import`. The lock file tells them the targets, and they load no model."""

import html
import importlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType

from dragoman.errors import DragomanError, warn
from dragoman.files import atomic
from dragoman.languages.codes import language_tag
from dragoman.paths import PathLike, one_or_many
from dragoman.workflows.review.answers import Import, ReviewResult
from dragoman.workflows.review.passages import Reviewed, name_in_project, reasons, reviewed_targets, row_id
from dragoman.workflows.review.rows import ReviewRow, RowId, shown, source_digest, translation_digest
from dragoman.workflows.sync.lock import NAME, Lock, holding, project_folder
from dragoman.workflows.sync.records import MODEL
from dragoman.workflows.sync.result import earlier_texts, whole_text
from dragoman.workflows.sync.state import TargetState

_LONGEST_TEXT = 32_000  # A spreadsheet's cell holds no more.
_Rank = tuple[int, bool, float]
_MODULES = {".xlf": "xliff", ".xliff": "xliff", ".xlsx": "workbook"}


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
    for state, target in reviewed_targets(
        lock, [each for each in known if not asked or language_tag(each) in asked]
    ):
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
    if any(row.is_of_later_format for row in rows):
        raise DragomanError(f"{path} was exported by a later release. Upgrade Dragoman to import it.")
    for row in rows:
        if row.remark:
            warn(f"{path}, {row.place} has a remark, which is not imported: {row.remark}")
    with holding(_folder()) as lock:
        return Import(lock, rows, is_trial=False).result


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
    result = Import(lock, rows, is_trial=True).result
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
        for _, target in reviewed_targets(lock)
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


def _ranked_rows(state: TargetState, target: Reviewed) -> Iterator[tuple[_Rank, ReviewRow]]:
    earlier, name = earlier_texts(state.record), name_in_project(state.target)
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
            id = row_id(state.target, name, passage, form)
            yield rank, ReviewRow(str(id), state.target.language, *map(shown, texts))  # type: ignore[arg-type]
