"""What a sync is to keep translated, and where each translation goes."""

import fnmatch
import os
import re
import tomllib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from dragoman.documents.formats import format_named, identify
from dragoman.errors import DragomanError, warn
from dragoman.files.encodings import read_text
from dragoman.languages.codes import language_tag
from dragoman.model_store.names import is_on_disk, named_in
from dragoman.schema import from_mapping

NAME = "dragoman.toml"

_ANDROID_CODES = {"he": "iw", "id": "in", "yi": "ji"}  # Most devices know only these older ones.
_PLACEHOLDER = re.compile(r"values-\{lang\}|\{lang\}|\{locale\}")
# Hidden files, and what editors and file managers leave behind: ~$report.docx is Word's lock.
_IGNORED = re.compile(r"\..*|~\$.*|.*~|~.*\.tmp|Thumbs\.db|desktop\.ini|dragoman\.(?:lock|toml)", re.I | re.S)


@dataclass(frozen=True)
class Files:
    """A file or a folder, and its target. The patterns are for the paths inside a folder."""

    source: str
    target: str
    to: tuple[str, ...] = ()
    format: str | None = None
    encoding: str | None = None
    columns: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    copy: tuple[str, ...] = ()
    translate: tuple[str, ...] = ()
    font: str | None = None

    @property
    def is_shared(self) -> bool:
        """Whether all languages go into one file."""
        return not _PLACEHOLDER.search(self.target)

    def check(self) -> None:
        if not self.source or not Path(self.source).exists():
            raise DragomanError(f"The source '{self.source}' does not exist. Check its name.")
        if not self.to:
            raise DragomanError(f"Name the languages for {self.source}: add --to, or `to` in {NAME}.")
        if self.is_shared and not identify(self.target).format.holds_all_languages:
            raise DragomanError(
                f"The target '{self.target}' must hold {{lang}}, as in locales/{{lang}}.json."
            )
        for language in self.to:
            if not re.fullmatch(r"[A-Za-z][\w@-]{0,39}", language):
                raise DragomanError(f"{language!r} is not a language. Give one code, such as de or pt-BR.")
            root, source = self.root(language).resolve(), Path(self.source).resolve()
            if not self.is_shared and source.is_relative_to(root):
                raise DragomanError(f"For '{language}', the target would be written over {self.source}.")
        if self.format is not None:
            format_named(self.format)  # It refuses an unknown one.

    def root(self, language: str) -> Path:
        return Path(filled(self.target, language))

    def target_of(self, source: Path, language: str) -> Path:
        """A template becomes a PO file, unless the target names the file."""
        root = self.root(language)
        if Path(self.source).is_dir():
            target = root / os.path.relpath(source, self.source)
        elif self.target.endswith(("/", os.sep)) or root.is_dir():
            target = root / source.name
        else:
            return root
        return target.parent / identify(target.name).format.translated_name(target)

    def sources(self, skipped: Collection[str], unreadable: dict[str, str]) -> Iterator[Path]:
        """`skipped` are real paths: targets that lie inside the source, the report, the glossary.

        The folders that cannot be read are added to `unreadable`, each with the reason.
        """
        if not Path(self.source).is_dir():
            yield Path(self.source)
            return

        def refuse(error: OSError) -> None:
            fault = f"Cannot read the folder {error.filename}: {error.strerror}"
            unreadable[str(error.filename)] = f"{fault}. Check its permissions, or list it under `exclude`."

        for folder, folders, files in os.walk(self.source, onerror=refuse):
            real = Path(folder).resolve()
            for names in (folders, files):
                names[:] = sorted(
                    name
                    for name in names
                    if not _IGNORED.fullmatch(name)
                    and str(real / name) not in skipped
                    and not self.matches(Path(folder, name), self.exclude)
                )
            for link in filter(Path.is_symlink, (Path(folder, name) for name in folders)):
                warn(f"{link} is a link to a folder, and is left out. Sync that folder by itself.")
            yield from (Path(folder, name) for name in files)

    def matches(self, source: Path, patterns: Collection[str]) -> bool:
        """By its path or its name, or those of a folder that it is in."""
        if not patterns:
            return False
        inner = PurePosixPath(Path(os.path.relpath(source, self.source)).as_posix())
        names = [source.name, *inner.parts, *map(str, [inner, *inner.parents][:-1])]
        return any(fnmatch.filter(names, pattern.rstrip("/")) for pattern in patterns)


@dataclass(frozen=True)
class Project:
    """The contents of dragoman.toml. `{lang}` may stand in `model`, `glossary`, `memory` and `font`."""

    files: tuple[Files, ...]
    source_language: str | None = None
    to: tuple[str, ...] = ()
    model: str | None = None
    glossary: str | None = None
    memory: tuple[str, ...] = ()
    steer: bool = True
    font: str | None = None


def read_project(folder: Path) -> Project:
    path = folder / NAME
    if not path.exists():
        raise DragomanError(f"There is no {NAME} here. Write one, or give SOURCE, TARGET and --to.")
    try:
        values = tomllib.loads(read_text(path).text)
        if "from" in values:
            values["source_language"] = values.pop("from")
        return _from_here(from_mapping(Project, values), folder)
    except (tomllib.TOMLDecodeError, DragomanError) as error:
        raise DragomanError(f"{path}: {error}") from error


def _from_here(project: Project, folder: Path) -> Project:
    """The file's paths start from its own folder. A model's name may be no path."""

    def path(name: str) -> str:
        return os.path.join(folder, name)  # noqa: PTH118 - It keeps a slash at the end.

    if folder == Path():
        return project
    files = tuple(
        replace(each, source=path(each.source), target=path(each.target), font=each.font and path(each.font))
        for each in project.files
    )
    model, languages = project.model, {*project.to, *(each for own in files for each in own.to)} or {"und"}
    if model:
        model = named_in(folder, model, lambda name: any(is_on_disk(filled(name, to)) for to in languages))
    glossary, memory = project.glossary and path(project.glossary), tuple(map(path, project.memory))
    font = project.font and path(project.font)
    return replace(project, files=files, model=model, glossary=glossary, memory=memory, font=font)


def _android_folder(parts: Sequence[str]) -> str:
    is_plain = len(parts) == 1 or (len(parts) == 2 and len(parts[1]) == 2)
    return "values-" + ("-r".join(parts) if is_plain else "+".join(["b", *parts]))


def filled(pattern: str, language: str) -> str:
    """`{lang}` is the language as it was given, and `{locale}` has an underscore: pt_BR."""

    def spelling(found: re.Match[str]) -> str:
        if found[0] == "{lang}":
            return language
        parts = language_tag(language).split("-")
        if found[0] == "{locale}":
            return "_".join(parts)
        given = re.split("[-_]", language)[0].lower()
        own = "fil" if given == "fil" else _ANDROID_CODES.get(parts[0], parts[0])
        usual, other = (_android_folder([code, *parts[1:]]) for code in (own, parts[0]))
        has_usual, has_other = (Path(pattern[: found.start()] + name).is_dir() for name in (usual, other))
        return other if has_other and not has_usual else usual  # People's work may be there.

    return _PLACEHOLDER.sub(spelling, pattern)
