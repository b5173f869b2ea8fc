"""Translates a corpus shard by shard, on this machine or on a Ray cluster, and resumes where it stopped.

The texts of all shards make one stream, and its results come back in order. So nothing idles between two
shards, and only this process touches the files. A finished shard leaves a record of what it was made from.
"""

import dataclasses
import itertools
import json
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO, Unpack

from dragoman.errors import DragomanError, notify, warn
from dragoman.files.atomic import (
    Snapshot,
    check_writable,
    regular_file,
    remove_partials_in,
    replacing,
)
from dragoman.files.encodings import unreadable
from dragoman.files.locking import locked
from dragoman.paths import PathLike, file_digest, one_or_many
from dragoman.pipeline.detection.detecting_session import RowSession, session_for
from dragoman.pipeline.detection.wrong_language import wrong_language
from dragoman.pipeline.lookup.memory_object import Memory
from dragoman.pipeline.results import warn_of
from dragoman.pipeline.session import Keywords, Session
from dragoman.progress import progress_as_asked
from dragoman.translator import Translator, routes_of, settings_of
from dragoman.workflows.bulk.records import FORMAT_1_MODEL, Record, format_1_model
from dragoman.workflows.bulk.shards import Shard, open_shard
from dragoman.workflows.bulk.workers import RowResult, translate_here, translate_on_ray

DEFAULT_COLUMN = "text"
_RECORDS = ".dragoman"  # Spark, Arrow and shell patterns pass over a hidden folder.
_SAMPLE_ROWS, _SAMPLE_WIDTH = 40, 200


@dataclass(frozen=True)
class ShardResult:
    """One finished file of a bulk job."""

    input: Path
    output: Path
    rows: int
    """Lines or rows, the empty ones included."""
    words: int
    """Of the source, as spaces divide them."""
    warnings: int
    warnings_file: Path
    """JSON Lines: each warning's `row`, counted from 1, its `kind` and its `message`."""
    skipped: bool
    """Whether an earlier run had finished it."""


@dataclass(frozen=True)
class BulkResult:
    shards: tuple[ShardResult, ...]
    """In the order of the inputs."""


def bulk(
    translator: Translator,
    inputs: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    column: str = DEFAULT_COLUMN,
    output_column: str | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    ray: str | None = None,
    progress: Callable[[ShardResult], object] | bool | None = None,
    **keywords: Unpack[Keywords],
) -> BulkResult:
    """Translate text, JSON Lines and Parquet files, or folders of them, into the folder `out`.

    Each output has its input's name and order, and is written whole. The same call resumes.

    - `column` is the field to translate. The translation replaces it, or is added as `output_column`.
    - `overwrite` allows replacing outputs that were edited, or not made with these settings.
    - `ray` is the address of a running Ray cluster, whose workers then do the translating.
    - `progress` is called with each shard as it is finished. `progress=True` shows a bar.

    The other settings are those of `Translator.translate`.
    """
    shards = find_shards(map(Path, one_or_many(inputs)), Path(out))
    memory = keywords.get("memory")
    digest = memory.digest if isinstance(memory, Memory) else None
    job = BulkJob(shards, column, output_column, encoding, overwrite, digest)
    session = session_for(routes_of(translator), settings_of(translator, keywords), job.sample, has_rows=True)
    done = itertools.count(1)
    if callable(progress):
        return job.run(session, ray, progress)
    with progress_as_asked(progress, "shard", len(shards)) as show:
        return job.run(session, ray, (lambda _: show(next(done), len(shards))) if show else None)


@dataclass(frozen=True)
class ShardPaths:
    input: Path
    out: Path
    name: Path
    """Within the output folder."""

    @property
    def output(self) -> Path:
        return self.out / self.name

    @property
    def record(self) -> Path:
        return self.out / _RECORDS / "finished" / f"{self.name}.json"

    @property
    def warnings_folder(self) -> Path:
        return self.out / _RECORDS / "warnings"

    @property
    def warnings(self) -> Path:
        return self.warnings_folder / f"{self.name}.jsonl"


def find_shards(inputs: Iterable[Path], out: Path) -> list[ShardPaths]:
    """A file keeps its name, and a file in a folder its path within that folder."""
    found: dict[Path, ShardPaths] = {}
    for given in inputs:
        names = _files_in(given, out) if given.is_dir() else {given: Path(given.name)}
        for path, name in names.items():
            if name in found:
                raise DragomanError(
                    f"{found[name].input} and {path} would both be written as {out / name}. "
                    "Name a folder that holds both, or run a job for each."
                )
            found[name] = ShardPaths(path, out, name)
    if not found:
        raise DragomanError("There is nothing to translate. Name at least one file or folder.")
    read = {_identity(shard.input): shard.input for shard in found.values()}
    for shard in found.values():
        if regular_file(shard.output) and (same := read.get(_identity(shard.output))):
            raise DragomanError(f"{shard.output} would replace the input {same}. Name another output folder.")
    return list(found.values())


def _files_in(folder: Path, out: Path) -> dict[Path, Path]:
    """Hidden files are left out, and so are markers such as _SUCCESS, and an output folder within."""

    def refuse(error: OSError) -> None:
        raise unreadable(error.filename, error)

    files = []
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [
            name for name in folders if name[0] not in "._" and Path(parent, name).resolve() != out.resolve()
        ]
        files += [Path(parent, name) for name in names if name[0] not in "._"]
    if not files:
        raise DragomanError(f"{folder} holds no files. Name the folder with the shards.")
    return {path: path.relative_to(folder) for path in sorted(files)}


def _identity(path: Path) -> tuple[int, int]:
    """Which file this is, by any name."""
    try:
        status = path.stat()
    except OSError as error:
        raise unreadable(path, error) from error
    if not regular_file(path):
        raise DragomanError(f"{path} is not a file, and a shard is read more than once. Save it first.")
    return status.st_dev, status.st_ino


def _digest(path: Path) -> str:
    try:
        return file_digest(path)
    except OSError as error:
        raise unreadable(path, error) from error


def _result(record: Record, paths: ShardPaths, *, skipped: bool) -> ShardResult:
    counts = record.rows, record.words, record.warnings
    return ShardResult(paths.input, paths.output, *counts, paths.warnings, skipped)


@dataclass(frozen=True)
class _Pending:
    paths: ShardPaths
    snapshots: tuple[Snapshot, Snapshot]
    """Of the input and the output."""
    digest: str
    shard: Shard

    def texts(self) -> Iterator[str]:
        """Exactly one for each row, even if the file changes, so that no other shard's rows can shift."""
        return itertools.islice(itertools.chain(self.shard.texts(), itertools.repeat("")), self.shard.rows)


@dataclass(frozen=True)
class BulkJob:
    """All that is known of a job before a model is loaded."""

    shards: list[ShardPaths]
    column: str
    output_column: str | None
    encoding: str | None
    overwrite: bool
    memory_digest: str | None = None
    """Of a `Memory`, whose pairs need not be those that its files hold now."""

    def run(
        self,
        session: RowSession,
        ray: str | None = None,
        progress: Callable[[ShardResult], object] | None = None,
    ) -> BulkResult:
        settings = self._settings(session)
        with ExitStack() as stack:
            translate = translate_here if ray is None else stack.enter_context(translate_on_ray(ray))
            self._take_folder(stack)
            usual = session if isinstance(session, Session) else session.usual
            former = {FORMAT_1_MODEL: format_1_model(usual)} if usual else {}
            plan = [self._plan(paths, settings | former) for paths in self.shards]
            pending = [step for step in plan if isinstance(step, _Pending)]
            for each in pending if session.is_source_assumed else ():
                for message in wrong_language(_sample(each.texts()), str(each.paths.input), session):
                    warn(message, "language")
            texts = itertools.chain.from_iterable(step.texts() for step in pending)
            rows = stack.enter_context(closing(translate(session, texts)))
            results = []
            for step in plan:
                results.append(_write(step, rows, settings) if isinstance(step, _Pending) else step)
                if progress:
                    progress(results[-1])
        return BulkResult(tuple(results))

    def sample(self) -> str:
        """Some of the text, to tell its language by."""
        texts = itertools.chain.from_iterable(self._open(paths).texts() for paths in self.shards)
        return _sample(texts)

    def _open(self, paths: ShardPaths) -> Shard:
        return open_shard(paths.input, self.column, self.output_column or self.column, self.encoding)

    def _take_folder(self, stack: ExitStack) -> None:
        """Keeps a second job out until `stack` closes, and clears what a killed one left half written."""
        out = self.shards[0].out
        refusal = f"Another job is writing to {out}. Wait for it, or name another folder."
        try:
            stack.enter_context(locked(out / _RECORDS / "lock", refusal))
        except OSError as error:
            raise DragomanError(
                f"Cannot write to {out}: {error.strerror}. Name a writable folder."
            ) from error
        written = (path for each in self.shards for path in (each.output, each.record, each.warnings))
        for folder in {path.parent for path in written}:
            remove_partials_in(folder)

    def _settings(self, session: RowSession) -> dict[str, Any]:
        """All that decides an output's bytes, beside its input. Threads and batch size do not."""
        memory = self.memory_digest or [_digest(path) for path in session.memory_files]
        return session.identity | {
            "memory": memory,
            "steer": session.options.steer or not memory,
            "column": self.column,
            "output_column": self.output_column or self.column,
            "encoding": self.encoding,
        }

    def _plan(self, paths: ShardPaths, settings: dict[str, Any]) -> ShardResult | _Pending:
        """The result of an earlier run if it still holds, or else the work to do."""
        snapshots, digest = (Snapshot.of(paths.input), Snapshot.of(paths.output)), _digest(paths.input)
        record = Record.read(paths.record)
        if paths.output.is_file() and not _was_being_replaced(record, paths.output):
            objection = _objection(record, paths.output, settings)
            if objection and not self.overwrite:
                raise DragomanError(
                    f"{paths.output} {objection}. Name another folder, or ask to replace it (--overwrite)."
                )
            if record and not objection:
                if record.input == digest:
                    return _result(record, paths, skipped=True)
                notify(f"{paths.input} has changed since it was translated, so it is translated again.")
        shard = self._open(paths)
        for path in (paths.output, paths.record, paths.warnings):
            path.parent.mkdir(parents=True, exist_ok=True)
        check_writable(paths.output)
        return _Pending(paths, snapshots, digest, shard)


def _was_being_replaced(record: Record | None, output: Path) -> bool:
    return bool(record and record.replaces and record.replaces == _digest(output))


def _objection(record: Record | None, output: Path, settings: dict[str, Any]) -> str | None:
    """Why an output that exists may be neither kept nor replaced unasked."""
    if record is None:
        return "exists, and no bulk job made it"
    if record.output != _digest(output):
        return "has changed since it was written"
    changed = record.changed(settings)
    return f"was made with other settings ({', '.join(changed)})" if changed else None


def _sample(texts: Iterable[str]) -> str:
    return "\n".join(
        text[:_SAMPLE_WIDTH].replace("\n", " ")
        for text in itertools.islice(filter(None, texts), _SAMPLE_ROWS)
    )


def _write(pending: _Pending, rows: Iterator[RowResult], settings: dict[str, Any]) -> ShardResult:
    """Takes this shard's rows from the stream. The output appears last, so it is never without a record."""
    paths, shard = pending.paths, pending.shard
    words = warnings = 0

    def translations(log: TextIO) -> Generator[str, None, None]:
        nonlocal words, warnings
        for number, row in enumerate(itertools.islice(rows, shard.rows), 1):
            words, warnings = words + row.words, warnings + len(row.warnings)
            for notice in row.warnings:
                print(json.dumps({"row": number, **dataclasses.asdict(notice)}), file=log)
            warn_of(f"{paths.input}, {shard.unit} {number}", row.warnings)
            yield row.translation

    with replacing(paths.output, [paths.input], pending.snapshots, exclusive=True) as scratch:
        with (
            replacing(paths.warnings, [paths.input], pending.snapshots) as scratch_log,
            scratch_log.open("w") as log,
        ):
            shard.write(scratch, translations(log))
        record = Record(pending.digest, _digest(scratch), settings, shard.rows, words, warnings)
        replaced = _digest(paths.output) if paths.output.is_file() else None
        dataclasses.replace(record, replaces=replaced).write(paths.record, paths.input)
    if replaced:
        record.write(paths.record, paths.input)
    return _result(record, paths, skipped=False)
