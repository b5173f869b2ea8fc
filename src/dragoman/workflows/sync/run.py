"""`sync`: targets follow their sources, as with `make`. Each is planned, and then its plan is applied."""

import dataclasses
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from dragoman.errors import DragomanError
from dragoman.paths import PathLike, one_or_many
from dragoman.pipeline.session import OpeningKeywords, Settings, is_auto
from dragoman.progress import Progress
from dragoman.workflows.report import reporting
from dragoman.workflows.sync.apply import Applier, LazySession
from dragoman.workflows.sync.lock import Lock, TargetRecord, holding
from dragoman.workflows.sync.plan import Absent, Plan, Planner
from dragoman.workflows.sync.project import Files, Project, filled, read_project
from dragoman.workflows.sync.result import SyncResult, Tally
from dragoman.workflows.sync.targets import Target, name_of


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
    job = SyncJob(source, target, to, format, encoding, columns, accept, report, check)
    return job.run(Settings(model, source_language).updated(keywords, OpeningKeywords))


@dataclass(frozen=True)
class SyncJob:
    """What the command and the function are asked to do. `sync` describes the fields."""

    source: PathLike | None
    target: PathLike | None
    to: str | Sequence[str]
    format: str | None
    encoding: str | None
    columns: Sequence[str]
    accept: Sequence[PathLike]
    report: PathLike | None
    check: bool

    def run(self, settings: Settings, progress: Progress | None = None) -> SyncResult:
        """One language after another, so that one model is in memory at a time. `progress` counts files."""
        project = self._project(settings)
        for files in project.files:
            files.check()
        with nullcontext(Lock(Path())) if self.check else holding(Path()) as lock:
            languages = _targets(project, _not_sources(project, lock, self.report))
            targets = [each for groups in languages.values() for group in groups for each in group]
            real_sources = set(map(os.path.realpath, {each.source for each in targets}))
            source_language = None if is_auto(project.source_language) else project.source_language
            accepted = _accepted(_strings(self.accept), targets)
            planner = Planner(lock, source_language, real_sources, accepted, needs_rows=bool(self.report))
            named = [*map(Path, real_sources), *(each.path for each in targets)]
            with reporting(Path(self.report) if self.report else None, named) as report:
                tally = Tally(report)
                for language, groups in languages.items():
                    own = self._settings(project, settings, language)
                    same = [
                        each
                        for each in languages
                        if project.model and filled(project.model, each) == own.model
                    ]
                    session = LazySession(own, same)
                    applier = Applier(lock, session, tally.warn_of_file)
                    for target, plan in (
                        each for group in groups for each in _plans(planner, group, progress)
                    ):
                        if self.check:
                            tally.add_planned(target, plan)
                        else:
                            tally.add_done(target, applier.apply(target, plan))
                if report:
                    report.warnings += dict.fromkeys(tally.result.failed.values())
        return tally.result

    def _project(self, settings: Settings) -> Project:
        """From the arguments, or from dragoman.toml with the arguments in place of its settings."""
        if (self.source is None) != (self.target is None):
            raise DragomanError("Give a source and a target, or neither to use dragoman.toml.")
        if self.source is None or self.target is None:
            project = read_project(Path())
        else:
            project = Project((Files(os.fspath(self.source), os.fspath(self.target)),))
        languages = _strings(self.to)
        listed = [
            dataclasses.replace(
                files,
                to=tuple(each for each in languages if each in files.to or not files.to)
                if languages
                else files.to or project.to,
                format=self.format or files.format,
                encoding=self.encoding or files.encoding,
                columns=_strings(self.columns) or files.columns,
            )
            for files in project.files
        ]
        return Project(
            tuple([files for files in listed if files.to or not languages] or listed),
            settings.source or project.source_language,
            # All that are known, so that one language's folder is never taken for another's source.
            (*project.to, *languages, *(each for files in project.files for each in files.to)),
            os.fspath(settings.model) if isinstance(settings.model, str | os.PathLike) else project.model,
            os.fspath(settings.glossary)
            if isinstance(settings.glossary, str | os.PathLike)
            else project.glossary,
            _strings(settings.memory_files) or project.memory,
        )

    def _settings(self, project: Project, settings: Settings, language: str) -> Settings:
        own = {
            "model": project.model and filled(project.model, language),
            "source": project.source_language,
            "target": language,
            "memory": [filled(each, language) for each in project.memory],
            "near_matches": bool(self.report),
        }
        if project.glossary and isinstance(settings.glossary, str | os.PathLike | None):
            own["glossary"] = filled(project.glossary, language)
        return settings.updated(own)


def _strings(values: PathLike | Iterable[PathLike]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(os.fspath(each) for each in one_or_many(values)))


def _plans(
    planner: Planner, targets: Sequence[Target], progress: Progress | None
) -> Iterator[tuple[Target, Plan]]:
    """For one source in one language. Each is made only when it is asked for, so one file is in memory."""
    orphans, movable = [], {}
    for target, record in list(_without_source(planner.lock, targets)):
        if not record.source:
            yield target, Absent(record)
            continue
        orphans.append(target)
        if target.path.is_file():
            movable[record.source_hash] = target
    for done, target in enumerate(targets, 1):
        yield from ((target, plan) for plan in planner.plans(target, movable))
        if progress:
            progress(done, len(targets))
    for target in orphans:
        if unmoved := planner.lock.get(target.language, target.name):
            yield target, planner.removal(target, unmoved)


def _not_sources(project: Project, lock: Lock, report: PathLike | None) -> set[str]:
    """The real paths of what may lie inside a source folder without being part of it."""
    languages = {*project.to, *lock.records}
    inputs = [each for each in (project.glossary, *project.memory, report) if each]
    patterns = [*(files.target for files in project.files if not files.is_shared), *_strings(inputs)]
    skipped = {os.path.realpath(filled(each, language)) for each in patterns for language in languages}
    return skipped - {os.path.realpath(files.source) for files in project.files}


def _targets(project: Project, skipped: Collection[str]) -> dict[str, list[list[Target]]]:
    """By language, a list for each of the project's sources."""
    languages: dict[str, list[list[Target]]] = {}
    owners: dict[str, tuple[str, str]] = {}
    for files in project.files:
        sources = list(files.sources(skipped))
        if not sources:  # More likely a wrong name or a missing disk than a wish to remove every target.
            raise DragomanError(f"{files.source} holds no files to translate. Check its name.")
        for language in dict.fromkeys(files.to):
            targets = [Target(files, language, each, files.target_of(each, language)) for each in sources]
            languages.setdefault(language, []).append(targets)
            for each in targets:
                owner = name_of(each.source), "" if files.is_shared else language
                if (other := owners.setdefault(each.name, owner)) != owner:
                    raise DragomanError(
                        f"{each.path} is the target of both {other[0]} and {each.source}. Rename one."
                    )
    return languages


def _accepted(accept: Collection[str], targets: Iterable[Target]) -> set[str]:
    names = set(map(name_of, accept))
    if unknown := names - {each.name for each in targets}:
        raise DragomanError(f"{min(unknown)} is not one of this sync's targets, so it cannot be accepted.")
    return names


def _without_source(lock: Lock, targets: Sequence[Target]) -> Iterator[tuple[Target, TargetRecord]]:
    """The other targets of the same folder, whose source is gone. They may have been removed already."""
    files, language = targets[0].files, targets[0].language
    if not Path(files.source).is_dir():
        return
    inside, current = Path(files.source).absolute(), {each.name for each in targets}
    for name, record in lock.records.get(language, {}).items():
        source = Path(record.source)
        if not record.source and Path(name).is_relative_to(name_of(files.root(language))):
            yield Target(files, language, source, Path(name)), record
        elif name not in current and _is_gone(source):
            is_inside = not os.path.relpath(source.absolute(), inside).startswith("..")
            if is_inside and name_of(path := files.target_of(source, language)) == name:
                yield Target(files, language, source, path), record


def _is_gone(path: Path) -> bool:
    try:
        path.lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
