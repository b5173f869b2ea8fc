"""What to translate with. The command line, Python, `sync`, `bulk` and the server each hold a `Session`."""

import dataclasses
import os
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from dragoman.decoding.engine import BackendName, EngineOptions, EnginePool, Precision
from dragoman.errors import DragomanError
from dragoman.languages.codes import (
    best_language,
    is_language,
    language_name,
    language_tag,
)
from dragoman.languages.detection import Odds, is_target, looks_foreign, other_language, rank_languages
from dragoman.model_store.choosing import Route, source_languages
from dragoman.model_store.folder import ModelFolder
from dragoman.paths import PathLike
from dragoman.pipeline.direct import Direct
from dragoman.pipeline.foreign_sentences import unless_foreign
from dragoman.pipeline.lookup.cache import Store
from dragoman.pipeline.lookup.glossary import Glossary
from dragoman.pipeline.lookup.index_files import remove_stale_indexes
from dragoman.pipeline.lookup.memory_object import Memory, memory_for
from dragoman.pipeline.lookup.recent import Recent, content_version
from dragoman.pipeline.options import Options
from dragoman.pipeline.pipeline import Pipeline, TextJob
from dragoman.pipeline.results import TranslatedSegment, Translation
from dragoman.text.segment import Segment

if TYPE_CHECKING:
    from dragoman.pipeline.checks.unstated_target import TargetCheck
    from dragoman.pipeline.lookup.memory import TranslationMemory
    from dragoman.pipeline.pivot import Pivot

AUTO = "auto"
"""In place of a source language: the text itself is to tell it. `pt,es` asks the same, among those two."""

GlossaryLike = Glossary | Mapping[str, str] | PathLike
MemoryLike = Memory | PathLike | Sequence[PathLike]


class Keywords(TypedDict, total=False):
    """What every public function that translates takes. `Translator.translate` describes them."""

    beam: int | None
    length_penalty: float | None
    batch_size: int | None
    split: bool
    raw: bool
    sample_seed: int | None
    glossary: GlossaryLike | None
    glossary_columns: Sequence[str | int] | None
    glossary_encoding: str | None
    memory: MemoryLike | None
    steer: bool


class OpeningKeywords(Keywords, total=False):
    """For a function that opens its own models, and so also takes what `Translator` does."""

    threads: int | None
    backend: BackendName | None
    device: str | None
    precision: Precision | None
    exact: bool


@dataclass(frozen=True)
class Settings:
    """All that a user can say about a translation, before any model or file is opened."""

    model: PathLike | ModelFolder | None = None
    source: str | None = None
    target: str | None = None
    engine: EngineOptions = EngineOptions()  # noqa: RUF009
    options: Options = Options()  # noqa: RUF009
    glossary: GlossaryLike | None = None
    glossary_columns: Sequence[str | int] | None = None
    glossary_encoding: str | None = None
    memory: MemoryLike | None = None
    is_source_detected: bool = False
    """`source` was not named, but found in the text."""
    recent: Recent | None = dataclasses.field(default=None, compare=False, repr=False)
    """The glossaries and memories of earlier sessions, where one is opened for each call."""

    def __post_init__(self) -> None:
        is_file = isinstance(self.glossary, str | os.PathLike)
        if not (is_file or isinstance(self.glossary, Glossary | Mapping | None)):
            kind = type(self.glossary).__name__
            raise DragomanError(f"A glossary is a Glossary, a mapping or a path, not {kind}.")
        if not all(isinstance(each, str | os.PathLike) for each in self.memory_files):
            raise DragomanError("A translation memory is given as a Memory, a path, or a list of paths.")

    @property
    def candidates(self) -> tuple[str, ...]:
        """The languages among which the source is to be detected. Empty if it is any, or is named."""
        if "," not in (self.source or ""):
            return ()
        return tuple(map(language_tag, (self.source or "").removesuffix(",").split(",")))

    @property
    def memory_files(self) -> Sequence[Any]:
        if not self.memory or isinstance(self.memory, Memory):
            return ()
        return self.memory if isinstance(self.memory, list | tuple) else (self.memory,)

    def with_detected(self, source: str) -> "Settings":
        return dataclasses.replace(self, source=source, is_source_detected=True)

    def updated(self, keywords: Mapping[str, Any], allowed: type | None = None) -> "Settings":
        """With fields changed by name, whether they are its own or those of `engine` or `options`.

        `allowed` is the TypedDict of a public function's keywords.
        """
        own = dict(keywords)
        if allowed and (unknown := own.keys() - allowed.__annotations__.keys()):
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        for name, part in (("engine", self.engine), ("options", self.options)):
            if changes := {key: own.pop(key) for key in vars(part) if key in own}:
                own[name] = dataclasses.replace(part, **changes)
        return dataclasses.replace(self, **own) if own else self


@dataclass(frozen=True)
class Session:
    """Safe across threads. Its pickle names the models and the memories, and does not hold them."""

    route: "Direct | Pivot"
    options: Options = Options()  # noqa: RUF009
    glossary: Glossary | None = None
    memory: "TranslationMemory | None" = None
    is_source_assumed: bool = False
    """Nobody has named the source language, or asked for it to be detected."""
    target_check: "TargetCheck | None" = None
    """Where a target was asked of a model that states none."""
    is_source_detected: bool = False

    def __post_init__(self) -> None:
        if self.options.raw and self.glossary:
            raise DragomanError("Raw translation takes no glossary. Leave out one of the two.")

    def __reduce__(self) -> tuple[object, ...]:
        """Without the identity, which the other side must find for itself."""
        return Session, tuple(getattr(self, field.name) for field in dataclasses.fields(self))

    @property
    def source(self) -> str | None:
        return self.route.source

    @property
    def target(self) -> str | None:
        return self.route.target

    @property
    def memory_files(self) -> Sequence[Path]:
        return self.memory.paths if self.memory else ()

    @property
    def engine_options(self) -> EngineOptions:
        return self.route.engine.options

    def pipeline(self, journal: Store | None = None) -> Pipeline:
        """One for each call, file or request, so that no caller's text is kept for another."""
        review = None
        if (self.is_source_assumed or self.is_source_detected) and not self.options.raw:
            target = self.target if self.is_source_detected else None
            review = partial(unless_foreign, self.route.hops[0], target)
        return Pipeline(self.route, self.options, self.glossary, self.memory, journal, review=review)

    def cautious_pipeline(self) -> Pipeline:
        """For passages whose translations have broken a document. A memory would give the same again."""
        return Pipeline(self.route, self.options, self.glossary, cautious=True)

    def texts(
        self,
        texts: Iterable[str],
        journal: Store | None = None,
        *,
        streaming: bool = False,
        job: TextJob = Pipeline.text,
    ) -> Generator[Translation, None, None]:
        """In order. With `streaming`, a thread takes the texts as they come."""
        jobs = map(partial(job, self.pipeline(journal)), texts)
        results = self.route.engine.run(jobs, self.options.batch_size, streaming=streaming)
        return self.target_check.checked(results) if self.target_check else results

    async def atexts(self, texts: Iterable[str], job: TextJob) -> AsyncGenerator[Translation, None]:
        """The same for an event loop."""
        import asyncio

        jobs, check = map(partial(job, self.pipeline()), texts), self.target_check
        written = ""
        async with aclosing(self.route.engine.arun(jobs, self.options.batch_size)) as results:
            async for result in results:
                if check and not check.has_passed:
                    written = await asyncio.to_thread(check.extended, written, result)
                yield result

    def segments(
        self, segments: Iterable[Segment], journal: Store | None = None, *, cautious: bool = False
    ) -> Generator[TranslatedSegment, None, None]:
        pipeline = self.cautious_pipeline() if cautious else self.pipeline(journal)
        results = self.route.engine.run(map(pipeline.segment, segments), self.options.batch_size)
        return self.target_check.checked(results) if self.target_check else results

    def one_model(self, purpose: str) -> Direct:
        """For what has no meaning through English."""
        if not isinstance(self.route, Direct):
            raise DragomanError(
                f"{purpose} belongs to one model, and {self.source} to {self.target} takes two, through "
                "English. Choose a pair with English on one side, or name a --model."
            )
        return self.route

    def wrong_language(self, text: str) -> str | None:
        """The language that a text is surely in, if that is not the source."""
        vocabulary = self.route.engine.folder.vocabulary
        if self.source and looks_foreign(text, self.source, vocabulary.encode):
            return other_language(text, self.source)
        return None

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that decides what the models write, the same on any machine. Bulk jobs save it."""
        hops = self.route.hops
        directions = [hop.framing.direction for hop in hops]
        identity = self.options.identity | {
            "model": [hop.engine.digest for hop in hops],
            "languages": [[each.source, each.target, each.prompt] for each in directions],
            "precision or back end": [hop.engine.options.identity for hop in hops],
            "glossary": self.glossary.digest if self.glossary else None,
        }
        return identity | {"memory": self.memory.digest} if self.memory else identity


def open_session(settings: Settings, route: "Direct | Pivot") -> Session:
    """It reads the glossary and the memory. `OpenRoutes.session` also opens the route."""
    languages = _closest(settings.source, route.source), _closest(settings.target, route.target)
    memory = _read_memory(settings, *languages)
    check = None
    if route.target is None and settings.target and is_language(settings.target):
        from dragoman.pipeline.checks.unstated_target import TargetCheck

        folder = route.engine.folder
        check = TargetCheck(str(folder.config.imported_from or folder.path), language_tag(settings.target))
    glossary = read_glossary(settings, *languages)
    was_detected = settings.is_source_detected or is_detected(settings.source)
    return Session(route, settings.options, glossary, memory, settings.source is None, check, was_detected)


def find_source(settings: Settings, sample: Callable[[], str] | None = None) -> str | None:
    """`sample` gives some of the text, to detect its language by."""
    if not is_detected(settings.source):
        return settings.source
    if sample is None:
        raise DragomanError("Here the language cannot be detected. Name it with --from.")
    return detect_source(sample(), settings)


def open_route(route: Route, engines: EnginePool) -> "Direct | Pivot":
    remove_stale_indexes()  # Here, because every front comes by as it starts, with or without a memory.
    first, *rest = (Direct(engines.engine(folder), direction) for folder, direction in route)
    if not rest:
        return first
    from dragoman.pipeline.pivot import Pivot

    return Pivot(first, *rest)


def read_glossary(settings: Settings, source: str | None, target: str | None) -> Glossary | None:
    """The languages choose a file's columns."""
    given, recent = settings.glossary, settings.recent
    if isinstance(given, str | os.PathLike):
        columns, encoding = settings.glossary_columns, settings.glossary_encoding
        read = partial(Glossary.read, given, source=source, target=target, columns=columns, encoding=encoding)
        key = "glossary", os.fspath(given), source, target, tuple(columns or ()), encoding
        return recent.get(key, content_version(given), read) if recent else read()
    if settings.glossary_columns:
        raise DragomanError("--glossary-columns needs a file. Add --glossary FILE.")
    if not isinstance(given, Mapping):
        return given
    if recent:  # The key is a copy, since the caller may change the mapping.
        return recent.get(("terms", list(given), list(given.values())), None, partial(Glossary, given))
    return Glossary(given)


def _read_memory(settings: Settings, source: str | None, target: str | None) -> "TranslationMemory | None":
    if not settings.memory:
        return None
    if isinstance(settings.memory, Memory):
        return memory_for(settings.memory, source, target)
    from dragoman.pipeline.lookup.memory import TranslationMemory

    files = settings.memory_files
    read = partial(TranslationMemory, files, source, target)
    if not settings.recent:
        return read()
    key = "memory", list(map(os.fspath, files)), source, target
    # SQLite's connections must not cross a fork.
    return settings.recent.get(key, (os.getpid(), *map(content_version, files)), read)


def is_auto(source: str | None) -> bool:
    return isinstance(source, str) and source.strip().lower() == AUTO


def is_detected(source: str | None) -> bool:
    """Whether it is `auto`, or a list of candidates."""
    return isinstance(source, str) and ("," in source or is_auto(source))


def source_odds(settings: Settings, target: str | None = None) -> Odds:
    """Which languages to expect, before any text is read."""
    if candidates := settings.candidates:
        return Odds.of_candidates(candidates, target)
    return Odds.of_sources(source_languages(settings.model), target)


def as_candidate(detected: str, settings: Settings) -> str:
    """A detected language as its candidate names it, such as `pt-BR`. It is refused if there is none."""
    candidates = settings.candidates
    if not candidates:
        return detected
    if found := best_language(detected, candidates):
        return found
    raise DragomanError(
        f"{language_name(detected)} is not among the candidates, {', '.join(candidates)}. Add it to them."
    )


def detect_source(text: str, settings: Settings, usual: str | None = None) -> str | None:
    """For a whole document. Doubt goes to `usual`, or to a model at hand. None for a text with no letters."""
    odds = source_odds(settings)
    guesses = rank_languages(text, odds.with_usual(usual) if usual else odds)
    if not guesses:
        return None
    language = guesses[0].language
    if is_target(language, settings.target):
        name = language_name(language)
        raise DragomanError(f"The text seems to be {name} already. If not, name its language with --from.")
    return as_candidate(language, settings)


def _closest(asked: str | None, stated: str | None) -> str | None:
    """The language whose terms and memory are meant: `pt-BR`, where that was asked of a model for `pt`."""
    if asked is None or is_detected(asked):
        return stated
    tag = language_tag(asked)
    return tag if stated is None or tag.startswith(f"{stated}-") else stated
