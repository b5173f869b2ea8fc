"""`sync`: targets follow their sources, as with `make`."""

import dataclasses
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Unpack

from dragoman.documents.formats import format_named
from dragoman.errors import DragomanError
from dragoman.pipeline.session import OpeningKeywords, PathLike, Session, Settings, is_auto, open_session
from dragoman.progress import Progress
from dragoman.workflows.report import reporting
from dragoman.workflows.sync.lock import Lock, holding
from dragoman.workflows.sync.project import Files, Project, filled, read_project
from dragoman.workflows.sync.targets import LanguageRun, Stale, SyncResult, Target, name_of

Opener = Callable[[str, Callable[[], str]], Session]
"""Loads the model for a language. The function gives some of the text."""


def sync(
    source: PathLike | None = None,
    target: PathLike | None = None,
    *,
    to: str | Sequence[str] = (),
    check: bool = False,
    report: PathLike | None = None,
    accept: Sequence[PathLike] = (),
    source_language: str | None = None,
    model: PathLike | None = None,
    format: str | None = None,
    encoding: str | None = None,
    columns: Sequence[str] = (),
    **keywords: Unpack[OpeningKeywords],
) -> SyncResult:
    """Bring the translations of `source`, a file or a folder, up to date in each language of `to`.

    `target` holds `{lang}`. With neither, dragoman.toml in the current folder says what to do. Only what has
    changed is translated, and people's corrections stay. dragoman.lock, in the current folder, keeps track.

    - `check=True` changes no target and loads no model. The result then lists what is `stale`.
    - `accept` names targets that a person has brought up to date.
    - `{lang}` may stand in `model`, `glossary` and `memory` too.

    The other settings are those of `Translator` and its `translate`.

    A file that cannot be done does not stop the rest: see the result's `failed`.
    """
    settings = Settings(model, source_language).updated(keywords, OpeningKeywords)
    project = choose_project(source, target, to, settings, format, encoding, columns)
    return sync_project(project, opener(project, settings, bool(report)), check, report, _strings(accept))


def choose_project(
    source: PathLike | None,
    target: PathLike | None,
    to: str | Sequence[str],
    settings: Settings,
    format: str | None,
    encoding: str | None,
    columns: Sequence[str],
) -> Project:
    """From the arguments, or from dragoman.toml with the arguments in place of its settings."""
    if (source is None) != (target is None):
        raise DragomanError("Give a source and a target, or neither to use dragoman.toml.")
    if source is None or target is None:
        project = read_project(Path())
    else:
        project = Project((Files(os.fspath(source), os.fspath(target)),))
    languages = _strings(to)
    listed = [
        dataclasses.replace(
            files,
            to=tuple(each for each in languages if each in files.to or not files.to)
            if languages
            else files.to or project.to,
            format=format or files.format,
            encoding=encoding or files.encoding,
            columns=_strings(columns) or files.columns,
        )
        for files in project.files
    ]
    return Project(
        tuple([files for files in listed if files.to or not languages] or listed),
        settings.source or project.source_language,
        # All that are known, so that one language's folder is never taken for another's source.
        (*project.to, *languages, *(each for files in project.files for each in files.to)),
        os.fspath(settings.model) if settings.model else project.model,
        os.fspath(settings.glossary)
        if isinstance(settings.glossary, str | os.PathLike)
        else project.glossary,
        _strings(settings.memory_files) or project.memory,
    )


def _strings(values: PathLike | Iterable[PathLike]) -> tuple[str, ...]:
    listed = [values] if isinstance(values, str | os.PathLike) else values
    return tuple(dict.fromkeys(os.fspath(each) for each in listed))


def opener(project: Project, settings: Settings, near_matches: bool) -> Opener:
    def open_work(language: str, sample: Callable[[], str]) -> Session:
        own = {
            "model": project.model and filled(project.model, language),
            "source": project.source_language,
            "target": language,
            "memory": [filled(each, language) for each in project.memory],
            "near_matches": near_matches,
        }
        if project.glossary and isinstance(settings.glossary, str | os.PathLike | None):
            own["glossary"] = filled(project.glossary, language)
        return open_session(settings.updated(own), sample=sample)

    return open_work


def sync_project(
    project: Project,
    open_work: Opener,
    check: bool = False,
    report: PathLike | None = None,
    accept: Collection[str] = (),
    progress: Progress | None = None,
) -> SyncResult:
    """One language after another, so that one model is in memory at a time. `progress` counts files."""
    for files in project.files:
        files.check()
        if files.format is not None:
            format_named(files.format)  # It refuses an unknown one.
    result = SyncResult()
    source_language = None if is_auto(project.source_language) else project.source_language
    with nullcontext(Lock(Path())) if check else holding(Path()) as lock:
        skipped = _not_sources(project, lock, report)
        sources = {files: list(files.sources(skipped)) for files in project.files}
        paths = _target_paths(sources)
        real_sources = {os.path.realpath(source) for found in sources.values() for source in found}
        accepted = _accepted(accept, paths.values())
        named = [*map(Path, real_sources), *paths.values()]
        with reporting(Path(report) if report else None, named) as rows:
            for language in dict.fromkeys(each for files in project.files for each in files.to):
                run = LanguageRun(
                    lock, result, rows, check, source_language, language, _once(open_work, language)
                )
                for files in (files for files in project.files if language in files.to):
                    targets = [
                        Target(run, files, each, paths[files, each, language]) for each in sources[files]
                    ]
                    _sync_files(targets, list(_orphans(run, files)), real_sources, accepted, progress)
            if rows:
                rows.warnings += dict.fromkeys(result.failed.values())
    return result


def _sync_files(
    targets: Sequence[Target],
    orphans: Sequence[Target],
    real_sources: Collection[str],
    accepted: Collection[str],
    progress: Progress | None,
) -> None:
    renamed = {each.record.source_hash: each for each in orphans if each.record and each.path.is_file()}
    for done, target in enumerate(targets, 1):
        with _attempt(target):
            if _may_write(target, real_sources):
                is_new = renamed and not os.path.lexists(target.path)
                old = renamed.pop(target.source_hash(), None) if is_new else None
                if old and _may_write(old, real_sources):
                    target.take_over(old)
                target.update(target.name in accepted)
        if progress:
            progress(done, len(targets))
    for target in orphans:
        with _attempt(target):
            if target.record and _may_write(target, real_sources):
                target.remove()


def _once(open_work: Opener, language: str) -> Callable[[Callable[[], str]], Session]:
    """A model is loaded when it is first needed, and a failure is not repeated for every file."""
    outcome: list[Session | DragomanError] = []

    def work(sample: Callable[[], str]) -> Session:
        if not outcome:
            try:
                outcome.append(open_work(language, sample))
            except DragomanError as error:
                outcome.append(error)
        if isinstance(outcome[0], DragomanError):
            raise DragomanError(str(outcome[0]))
        return outcome[0]

    return work


@contextmanager
def _attempt(target: Target) -> Iterator[None]:
    result = target.run.result
    try:
        yield
    except Stale:
        result.stale.append(target.name)
    except DragomanError as error:
        result.failed[target.name] = str(error)
    except OSError as error:
        result.failed[target.name] = f"Cannot make {target.name}: {error.strerror}: {error.filename}."


def _not_sources(project: Project, lock: Lock, report: PathLike | None) -> set[str]:
    """The real paths of what may lie inside a source folder without being part of it."""
    languages = {*project.to, *lock.records}
    inputs = [each for each in (project.glossary, *project.memory, report) if each]
    patterns = [*(files.target for files in project.files if not files.is_shared), *_strings(inputs)]
    skipped = {os.path.realpath(filled(each, language)) for each in patterns for language in languages}
    return skipped - {os.path.realpath(files.source) for files in project.files}


def _target_paths(sources: dict[Files, list[Path]]) -> dict[tuple[Files, Path, str], Path]:
    paths, owners = {}, {}  # type: ignore[var-annotated]
    for files, found in sources.items():
        if not found:  # More likely a wrong name or a missing disk than a wish to remove every target.
            raise DragomanError(f"{files.source} holds no files to translate. Check its name.")
        for language in files.to:
            for source in found:
                path = paths[files, source, language] = files.target_of(source, language)
                owner = name_of(source), "" if files.is_shared else language
                if (other := owners.setdefault(name_of(path), owner)) != owner:
                    raise DragomanError(f"{path} is the target of both {other[0]} and {source}. Rename one.")
    return paths


def _accepted(accept: Collection[str], paths: Iterable[Path]) -> set[str]:
    names = set(map(name_of, accept))
    if unknown := names and names - set(map(name_of, paths)):
        raise DragomanError(f"{min(unknown)} is not one of this sync's targets, so it cannot be accepted.")
    return names


def _orphans(run: LanguageRun, files: Files) -> Iterator[Target]:
    """A folder's targets whose source is gone. Those that were removed before are shown in the report."""
    if not Path(files.source).is_dir():
        return
    inside = Path(files.source).absolute()
    for name, record in list(run.lock.records.get(run.language, {}).items()):
        source = Path(record.source)
        if not record.source and Path(name).is_relative_to(name_of(files.root(run.language))):
            Target(run, files, source, Path(name)).show()
        elif not os.path.relpath(source.absolute(), inside).startswith("..") and _is_gone(source):
            path = files.target_of(source, run.language)
            if name_of(path) == name:
                yield Target(run, files, source, path)


def _is_gone(path: Path) -> bool:
    try:
        path.lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _may_write(target: Target, real_sources: Collection[str]) -> bool:
    """Links must lead neither onto a source nor out of the target. One to its own source needs no copy."""
    files, real = target.files, os.path.realpath(target.path)
    if files.is_shared:
        return True
    root = files.root(target.run.language)
    if real == os.path.realpath(target.source) and Path(files.source).is_dir():
        target.run.result.unchanged.append(target.name)
        return False
    if real in real_sources:
        raise DragomanError(f"{target.name} is a source, or a link to one. Choose another target.")
    if not Path(real).is_relative_to(os.path.realpath(root.parent if root == target.path else root)):
        raise DragomanError(f"{target.name} is a link that leads out of the target. Remove the link.")
    return True
