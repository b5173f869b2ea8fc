"""Bringing one target up to date, or removing it, with nothing of a person's lost."""

import dataclasses
import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from dragoman.documents import formats
from dragoman.documents.document import Catalogue, Document, Page
from dragoman.documents.tokens import Passage
from dragoman.errors import DragomanError, warn
from dragoman.files import atomic
from dragoman.pipeline.session import Session
from dragoman.workflows import translate_document as steps
from dragoman.workflows.inputs import read_whole
from dragoman.workflows.outputs import journal_for
from dragoman.workflows.report import Report, Row
from dragoman.workflows.sync import merge
from dragoman.workflows.sync.lock import NAME, DisplacedText, Lock, TargetRecord, digest, file_digest
from dragoman.workflows.sync.project import Files

_MOST_NAMED = 5
# Tools' settings look like catalogues, and a translated command or version would break the build.
_SETTINGS_FILES = re.compile(
    r"(package(-lock)?|composer|deno|[jt]sconfig.*|angular|nx|vercel|renovate|.*\.(config|schema))\.json"
    r"|(mkdocs|_config|pubspec|pnpm-.*|(docker-)?compose.*|crowdin|application.*)\.ya?ml"
    r"|(gradle.*|local|application.*|log4j2?)\.properties"
)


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
    """People's wordings that had to give way, and are now in the lock file."""

    @property
    def ok(self) -> bool:
        return not (self.stale or self.failed)


class Stale(Exception):
    """A check has found something to do."""


@dataclass(frozen=True)
class LanguageRun:
    """What the targets of one language share. `session` loads the model, given some of the text."""

    lock: Lock
    result: SyncResult
    report: Report | None
    check: bool
    source_language: str | None
    language: str
    session: Callable[[Callable[[], str]], Session]

    def warn(self, message: str) -> None:
        warn(message)
        if self.report:
            self.report.warnings.append(message)


def name_of(path: str | Path) -> str:
    """As the lock file knows it."""
    return Path(os.path.relpath(path)).as_posix()


class Target:
    def __init__(self, run: LanguageRun, files: Files, source: Path, path: Path) -> None:
        self.format: formats.Format | None = None
        self.seen: str | None = None
        """The digest of the target as it was found, if it was."""
        self.run, self.files, self.source, self.path = run, files, source, path
        self.name = name_of(path)
        self.record = run.lock.get(run.language, self.name)
        self.earlier = self.record.earlier if self.record else ()
        if self.record and not self.record.source:  # Nothing is left of it but earlier wordings.
            self.record = None

    def update(self, is_accepted: bool) -> None:
        """An accepted target is taken as a person's translation of the source as it is now."""
        source_hash = self.source_hash()
        self.format = self._format(self.source)
        self.seen = self._seen()
        if is_accepted or self.seen is None:
            self.record = None
        record = self.record
        is_source_changed = record is not None and record.source_hash != source_hash
        is_edited = self.seen is not None and (not record or record.edited or record.target_hash != self.seen)
        if self.files.is_shared:  # The other languages change it too.
            is_edited = False
        state = TargetRecord(
            name_of(self.source), source_hash, self.seen or "", is_edited, earlier=self.earlier
        )
        is_untouched = record and not is_source_changed and record.target_hash == self.seen and self.seen
        if record and is_untouched and not (self.run.report and self.format):
            self._keep(dataclasses.replace(record, source=state.source))
        elif self.format:
            self._translate(state, is_source_changed)
        elif (
            record and is_source_changed and self.seen != source_hash and record.holds_edits(self.seen or "")
        ):
            raise self._left_alone("was edited, and its source has changed")
        elif self.seen == source_hash or is_edited:
            self._keep(dataclasses.replace(state, edited=self.seen != source_hash))
        else:
            self._write(dataclasses.replace(state, target_hash=source_hash), self.source)
            self.run.result.copied.append(self.name)

    def take_over(self, old: "Target") -> None:
        """Its source is `old`'s under a new name, so the translation moves too."""
        assert old.record
        if self.run.check:
            return
        lock, language = self.run.lock, self.run.language
        self.earlier = self._with(old.earlier)
        self.record = dataclasses.replace(old.record, source=name_of(self.source), earlier=self.earlier)
        lock.commit(language, self.name, self.record, old.path)
        old.delete()
        old.record = None
        lock.put(language, old.name, None)

    def source_hash(self) -> str:
        """It covers how the file is read. A file that is its own target is compared entry by entry."""
        _check_regular(self.source)
        files, format = self.files, self._format(self.source)
        if files.is_shared and atomic.is_same_file(self.source, self.path):
            return ""
        content = file_digest(self.source)
        if not format:
            return content
        return digest(" ".join([content, str(format), *files.columns, files.encoding or ""]))

    def delete(self) -> None:
        """With the folders that it leaves empty."""
        self.path.unlink()
        self.run.result.removed.append(self.name)
        root = self.files.root(self.run.language)
        with suppress(OSError):
            for folder in self.path.relative_to(root).parents[:-1]:
                (root / folder).rmdir()

    def remove(self) -> None:
        """Its source is gone."""
        record, self.seen, displaced = self.record, self._seen(), []
        assert record
        if self.seen is not None:
            if self.run.check:
                raise Stale
            self.format = self._format(self.path)
            is_edited = record.holds_edits(self.seen)
            if is_edited and self.format:
                data = self.path.read_bytes()
                target = self._parse(data, self.name, self.run.language, existing=(data, self.name))
                displaced = merge.corrections(target, self.run.language, record.passage_records())
            if is_edited and (not self.format or self.format.is_archive):
                self._set_aside()
            self.earlier = self._with(displaced)
            self.run.lock.commit(
                self.run.language, self.name, dataclasses.replace(record, earlier=self.earlier), None
            )
            self.delete()
            self._announce(displaced)
        left = TargetRecord("", "", "", earlier=self.earlier) if self.earlier else None
        self.run.lock.put(self.run.language, self.name, left)
        self.show()

    def _translate(self, state: TargetRecord, is_source_changed: bool) -> None:
        run, record, format = self.run, self.record, self.format
        assert format
        data = read_whole(self.source)
        present = read_whole(self.path) if self.seen else None
        if present and not present.strip():
            present = None
        is_whole = (
            record is not None and not record.passages and is_source_changed and not self.files.is_shared
        )
        if is_whole and not state.edited:  # It was a copy, or could not be cut into passages.
            present = None
        existing = (present, self.name) if present else None
        document = self._parse(data, str(self.source), run.source_language, self.files.encoding, existing)
        is_catalogue = isinstance(document, Catalogue)
        if is_whole and present and not is_catalogue:
            raise self._left_alone("cannot be matched with its source, which has changed")

        def read(content: bytes) -> Document:
            if is_catalogue:
                encoding, target = self.files.encoding, (content, self.name)
                return self._parse(data, str(self.source), run.source_language, encoding, target)
            target_document = self._parse(content, self.name, run.language)
            if content is present and isinstance(target_document, Page):
                for message in target_document.warnings:  # Such as the code page that a person saved it in.
                    run.warn(message)
            return target_document

        items = record.passage_records() if record and present else []
        with ExitStack() as stack:

            def translate(passages: Sequence[Passage]) -> merge.Results:
                return self._results(document, passages, stack) if passages else {}

            inputs = merge.MergeInputs(
                self.name, format, run.language, document, is_source_changed, present, items, read, translate
            )
            try:
                merged = (merge.merge_catalogue if is_catalogue else merge.merge_document)(inputs)
            except merge.Unmatched as error:
                reason = f"cannot be matched with its source, near {error}"
                if is_source_changed:
                    raise self._left_alone(reason) from error
                run.warn(f"{self.name} {reason}. It is kept, but cannot follow changes to the source.")
                self._keep(dataclasses.replace(state, passages=record.passages if record else ()))
                return
            self._save(state, merged, is_new=self.seen is None or merged.content != read_whole(self.path))
        if merged.translated:
            for message in dict.fromkeys(document.warnings):
                run.warn(message)

    def _results(self, document: Document, passages: Sequence[Passage], stack: ExitStack) -> merge.Results:
        """The sentences' journal stays on `stack` until the target is written."""
        if self.run.check:
            raise Stale
        assert self.format
        outline = steps.outline_of(document, str(self.source), passages)
        session = self.run.session(lambda: outline.sample)
        steps.refuse_raw(self.format, outline.name, session.options)
        for message in steps.language_warnings(outline, session):
            self.run.warn(message)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        atomic.check_writable(self.path)
        results = steps.translate_passages(
            passages, session, stack.enter_context(journal_for(self.path, session))
        )
        for message in steps.passage_warnings(outline.name, results, self.run.language):
            warn(message)
        return results

    def _save(self, state: TargetRecord, merged: merge.Merged, is_new: bool) -> None:
        self.earlier = self._with(merged.displaced)
        passages = tuple(item.line() for item in merged.records)
        record = dataclasses.replace(state, passages=passages, earlier=self.earlier)
        if is_new:
            if state.edited and self.format and self.format.is_archive and not self.run.check:
                self._set_aside()
                record = dataclasses.replace(record, edited=False)
            self._write(dataclasses.replace(record, target_hash=digest(merged.content)), merged.content)
            self.run.result.written.append(self.name)
            self.run.result.translated += merged.translated
            self._announce(merged.displaced)
        else:
            self._put(record)
            self.run.result.unchanged.append(self.name)
        self.show(merged.rows, [item.key for item in merged.records])

    def _keep(self, record: TargetRecord) -> None:
        self._put(record)
        self.run.result.unchanged.append(self.name)
        self.show()

    def _put(self, record: TargetRecord) -> None:
        self.run.lock.put(self.run.language, self.name, self._for_lock(record))

    def _for_lock(self, record: TargetRecord) -> TargetRecord:
        return dataclasses.replace(record, target_hash="") if self.files.is_shared else record

    def _write(self, record: TargetRecord, content: bytes | Path) -> None:
        if self.run.check:
            raise Stale
        if self.seen is not None:
            atomic.check_writable(self.path)
        if self._seen() != self.seen:
            raise DragomanError(f"{self.name} was edited while it was being translated. Run the sync again.")
        self.run.lock.commit(self.run.language, self.name, self._for_lock(record), content)

    def _set_aside(self) -> None:
        """More than wording may have been edited: a layout, a picture."""
        copy = self.path.with_name(f".edited-{self.seen}-{self.path.name}")
        with atomic.writing(copy) as write:
            write(self.path.read_bytes())
        self.run.warn(f"{self.name} had been edited. The file as it was is now {copy}.")

    def _with(self, displaced: Iterable[DisplacedText]) -> tuple[DisplacedText, ...]:
        return tuple(dict.fromkeys([*self.earlier, *displaced]))

    def _announce(self, displaced: Sequence[DisplacedText]) -> None:
        self.run.result.displaced += len(displaced)
        if displaced:
            places = ", ".join(dict.fromkeys(each.place[:60] for each in displaced[:_MOST_NAMED]))
            more = f" and {len(displaced) - _MOST_NAMED} more" if len(displaced) > _MOST_NAMED else ""
            warn(
                f"{self.name}: the source has changed where a person had edited ({places}{more}). "
                f"Their wording is kept in {NAME}, and --report shows it."
            )

    def show(self, rows: Sequence[Row] = (), keys: Sequence[str] = ()) -> None:
        """An earlier wording stands beside its passage, until a person has edited that again."""
        if not (report := self.run.report):
            return
        latest = {each.key: each for each in self.earlier if each.key}
        for index, row in enumerate(rows):
            earlier = latest.get(keys[index]) if keys and row.origin != merge.PERSON else None
            if any(map(str.isalpha, row.source)):
                report.rows.append(dataclasses.replace(row, earlier=earlier.wording) if earlier else row)
        present = set(keys)
        report.rows += [
            Row(self.name, f"once {each.place}", "", "", "person", self.run.language, earlier=each.wording)
            for each in self.earlier
            if each.key not in present
        ]

    def _left_alone(self, reason: str) -> DragomanError:
        return DragomanError(
            f"{self.name} {reason}, so it is left alone. Bring it up to date and add --accept {self.name}, "
            "or delete it to have it made anew."
        )

    def _seen(self) -> str | None:
        if not os.path.lexists(self.path):
            return None
        _check_regular(self.path)
        return file_digest(self.path)

    def _format(self, path: Path) -> formats.Format | None:
        """None for a file to be copied. Only a file named by itself is prose for want of a known suffix."""
        files = self.files
        is_setting = _SETTINGS_FILES.fullmatch(path.name) and Path(files.source).is_dir()
        if is_setting or files.matches(self.source, files.copy):
            return None
        with path.open("rb") as file:
            beginning = file.read(formats.BEGINNING)
        found = formats.identify(path.name, beginning, chosen=files.format, columns=files.columns)
        is_vouched_for = found.doubt is formats.Doubt.SUFFIX and not Path(files.source).is_dir()
        return found.format if found.doubt is None or is_vouched_for else None

    def _parse(
        self,
        data: bytes,
        name: str,
        language: str | None,
        encoding: str | None = None,
        existing: tuple[bytes, str] | None = None,
    ) -> Document:
        return formats.parse(
            data,
            name,
            format=self.format,
            encoding=encoding,
            source=language,
            target=self.run.language,
            columns=self.files.columns,
            existing=existing,
            is_translation=name == self.name,
        )


def _check_regular(path: Path) -> None:
    if not path.is_file():
        raise DragomanError(
            f"{path} is not an ordinary file: a folder, a pipe or a broken link. Move it away."
        )
