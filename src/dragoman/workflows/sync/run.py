"""`sync`: targets follow their sources, as with `make`. Each is planned, and then its plan is applied."""

import dataclasses
import itertools
import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack, get_args

from dragoman.errors import DragomanError
from dragoman.paths import PathLike, one_or_many
from dragoman.pipeline.lookup.memory_object import Memory, refuse_several_languages
from dragoman.pipeline.session import OpeningKeywords, Settings, is_detected
from dragoman.progress import Progress
from dragoman.workflows.report import reporting
from dragoman.workflows.sync.apply import Applier, LazySession
from dragoman.workflows.sync.lock import Lock, holding, project_folder
from dragoman.workflows.sync.memory import ProjectMemory
from dragoman.workflows.sync.merging.merge import Redo
from dragoman.workflows.sync.planner import Planner
from dragoman.workflows.sync.project import Files, Project, filled, read_project
from dragoman.workflows.sync.result import SyncResult, Tally
from dragoman.workflows.sync.settled import Settled
from dragoman.workflows.sync.targets import Target, name_of


def sync(
    source: PathLike | None = None,
    target: PathLike | None = None,
    *,
    to: str | Sequence[str] = (),
    check: bool = False,
    dry_run: bool = False,
    redo: Redo | None = None,
    report: PathLike | None = None,
    accept: Sequence[PathLike] = (),
    source_language: str | None = None,
    model: PathLike | None = None,
    format: str | None = None,
    encoding: str | None = None,
    columns: Sequence[str] = (),
    font: PathLike | None = None,
    **keywords: Unpack[OpeningKeywords],
) -> SyncResult:
    """Bring the translations of `source`, a file or a folder, up to date in each language of `to`.

    `target` holds `{lang}`. With neither, dragoman.toml says what to do. Only what has changed is
    translated, and people's corrections stay. dragoman.lock keeps track. Both are sought upwards from here.

    - `dry_run=True` changes no file and loads no model. The result lists what is `stale`, and its `changes`.
    - `check=True` does the same, and also fails a translation whose placeholders are broken.
    - `redo="machine"` translates the machine's text again, and `redo="fuzzy"` what is marked for review.
    - People's translations steer the wording of the rest, unless `steer=False`.
    - `accept` names targets that a person has brought up to date.
    - `{lang}` may stand in `model`, `glossary`, `memory` and `font` too.

    The other settings are those of `Translator` and its `translate`.

    A file that cannot be done does not stop the rest: see the result's `failed`.
    """
    job = SyncJob(source, target, to, format, encoding, columns, accept, report, check, dry_run, redo, font)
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
    dry_run: bool = False
    redo: Redo | None = None
    font: PathLike | None = None

    def __post_init__(self) -> None:
        if self.redo not in (None, *get_args(Redo)):
            raise DragomanError(f"Cannot redo {self.redo!r}. Choose 'machine' or 'fuzzy'.")

    @property
    def _only_plans(self) -> bool:
        return self.check or self.dry_run

    def run(self, settings: Settings, progress: Progress | None = None) -> SyncResult:
        """`progress` counts files."""
        folder = project_folder(None if self.source is None else os.fspath(self.source))
        project = self._project(settings, folder)
        for files in project.files:
            files.check()
        with nullcontext(Lock(folder)) if self._only_plans else holding(folder) as lock:
            return self._run(project, lock, settings, progress)

    def _run(self, project: Project, lock: Lock, settings: Settings, progress: Progress | None) -> SyncResult:
        """One language after another, so that one model is in memory at a time."""
        result, counter = SyncResult(), itertools.count(1)
        languages = _targets(project, _not_sources(project, lock, self.report), result.failed)
        targets = [each for groups in languages.values() for group in groups for each in group]
        planner = Planner(
            lock,
            Settled(lock.folder),
            None if is_detected(project.source_language) else project.source_language,
            real_sources=set(map(os.path.realpath, {each.source for each in targets})),
            accepted=_accepted(_strings(self.accept), targets),
            redo=self.redo,
            needs_items=bool(self.report),
        )
        named = [*map(Path, planner.real_sources), *(each.path for each in targets)]
        with reporting(Path(self.report) if self.report else None, named) as report:
            tally = Tally(report, self.check, result)
            add = tally.add_planned if self._only_plans else tally.add_done
            for language, groups in languages.items():
                session = self._session(project, settings, language, languages)
                applier = Applier(lock, planner.settled, session, tally.warn_of_file)
                plans = planner.plans(groups, session.memory)
                with closing(plans if self._only_plans else applier.apply(plans)) as outcomes:
                    for target, plan in outcomes:
                        add(target, plan)
                        if progress:
                            progress(min(next(counter), len(targets)), len(targets))
                applier.forget(language, tally.moved)
                tally.end_language()
            if report:
                report.warnings += dict.fromkeys(result.failed.values())
        planner.settled.save()
        return result

    def _session(
        self, project: Project, settings: Settings, language: str, languages: Iterable[str]
    ) -> LazySession:
        own = self._settings(project, settings, language)
        same = [each for each in languages if project.model and filled(project.model, each) == own.model]
        self._refuse_shared_files([self._settings(project, settings, each) for each in languages])
        return LazySession(own, ProjectMemory(), same)

    def _refuse_shared_files(self, by_language: list[Settings]) -> None:
        """A glossary or memory that all the languages read must say which one it is for."""
        first = by_language[0]
        refuse_several_languages(first.memory, [each.target or "" for each in by_language])
        glossary = first.glossary if all(each.glossary == first.glossary for each in by_language) else None
        memory = [path for path in first.memory_files if all(path in s.memory_files for s in by_language)]
        if len(by_language) > 1 and (glossary or memory):
            from dragoman.pipeline.unnamed_languages import refuse_unnamed_languages

            source = "en" if first.source is None or is_detected(first.source) else first.source
            pairs = [(source, each.target or "") for each in by_language]
            refuse_unnamed_languages(first.updated({"glossary": glossary, "memory": memory}), pairs)

    def _project(self, settings: Settings, folder: Path) -> Project:
        """From the arguments, or from dragoman.toml with the arguments in place of its settings."""
        if (self.source is None) != (self.target is None):
            raise DragomanError("Give a source and a target, or neither to use dragoman.toml.")
        if self.source is None or self.target is None:
            project = read_project(folder)
        else:
            project = Project((Files(os.fspath(self.source), os.fspath(self.target)),))
        languages = _strings(self.to)
        listed = [self._files(files, project) for files in project.files]
        return Project(
            tuple([files for files in listed if files.to or not languages] or listed),
            settings.source or project.source_language,
            # All that are known, so that one language's folder is never taken for another's source.
            to=(*project.to, *languages, *(each for files in project.files for each in files.to)),
            model=_path_or(settings.model, project.model),
            glossary=_path_or(settings.glossary, project.glossary),
            memory=_strings(settings.memory_files) or project.memory,
            steer=settings.options.steer and project.steer,
        )

    def _files(self, files: Files, project: Project) -> Files:
        asked = _strings(self.to)
        chosen = tuple(each for each in asked if each in files.to or not files.to)
        return dataclasses.replace(
            files,
            to=chosen if asked else files.to or project.to,
            format=self.format or files.format,
            encoding=self.encoding or files.encoding,
            columns=_strings(self.columns) or files.columns,
            font=_path_or(self.font, None) or files.font or project.font,
        )

    def _settings(self, project: Project, settings: Settings, language: str) -> Settings:
        own: dict[str, object] = {
            "model": filled(project.model, language) if project.model else None,
            "source": project.source_language,
            "target": language,
            "near_matches": bool(self.report),
            "steer": project.steer,
        }
        if not isinstance(settings.memory, Memory):
            own["memory"] = [filled(each, language) for each in project.memory]
        if project.glossary and isinstance(settings.glossary, str | os.PathLike | None):
            own["glossary"] = filled(project.glossary, language)
        return settings.updated(own)


def _path_or(given: object, otherwise: str | None) -> str | None:
    return os.fspath(given) if isinstance(given, str | os.PathLike) else otherwise


def _strings(values: PathLike | Iterable[PathLike]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(os.fspath(each) for each in one_or_many(values)))


def _not_sources(project: Project, lock: Lock, report: PathLike | None) -> set[str]:
    """The real paths of what may lie inside a source folder without being part of it."""
    languages = {*project.to, *(language for language, _ in lock.records)}
    inputs = [each for each in (project.glossary, *project.memory, report) if each]
    patterns = [*(files.target for files in project.files if not files.is_shared), *_strings(inputs)]
    skipped = {os.path.realpath(filled(each, language)) for each in patterns for language in languages}
    return skipped - {os.path.realpath(files.source) for files in project.files}


def _targets(
    project: Project, skipped: Collection[str], unreadable: dict[str, str]
) -> dict[str, list[list[Target]]]:
    """By language, a list for each of the project's sources."""
    languages: dict[str, list[list[Target]]] = {}
    owners: dict[str, tuple[str, str]] = {}
    for files in project.files:
        sources = list(files.sources(skipped, unreadable))
        if not sources:  # More likely a wrong name or a missing disk than a wish to remove every target.
            empty = f"{files.source} holds no files to translate. Check its name."
            raise DragomanError(next(iter(unreadable.values()), empty))
        for language in dict.fromkeys(files.to):
            targets = [Target(files, language, each, files.target_of(each, language)) for each in sources]
            languages.setdefault(language, []).append(targets)
            for each in targets:
                owner = each.source_name, "" if files.is_shared else language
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
