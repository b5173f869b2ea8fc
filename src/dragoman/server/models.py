"""The models in memory. Each is loaded on first use, and those unused for longest leave to make room."""

import asyncio
import math
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from starlette.exceptions import HTTPException

from dragoman.decoding.engine import Engine, EngineOptions
from dragoman.errors import DragomanError
from dragoman.files.tables import MissingLanguagesError
from dragoman.model_store.folder import ModelFolder
from dragoman.pipeline.lookup.glossary import Glossary
from dragoman.pipeline.pipeline import Pipeline
from dragoman.pipeline.pivot import Pivot
from dragoman.server.pairs import UNSTATED, LanguagePair, LanguagePairs
from dragoman.server.settings import ServerSettings

if TYPE_CHECKING:
    from dragoman.pipeline.lookup.memory import TranslationMemory

OVERHEAD = 32 << 20
"""Bytes counted for each model beside its weights: its vocabulary, and the buffers of a batch."""


@dataclass(frozen=True)
class LoadedPair:
    """A pair's pipeline, with its part of the server's own glossary and translation memory."""

    pipeline: Pipeline
    glossary: Glossary | None
    memory: "TranslationMemory | None"


class Models:
    """Only the event loop calls it, once the server runs. A model that is in use never leaves."""

    def __init__(self, pairs: LanguagePairs, settings: ServerSettings, options: EngineOptions) -> None:
        self._routes, self._settings, self._options = pairs.routes, settings, options
        self._paths = {pair: {folder.path for folder, _ in route} for pair, route in pairs.routes.items()}
        folders = {folder.path: folder for route in pairs.routes.values() for folder, _ in route}
        self._sizes = {path: _size(folder, options) for path, folder in folders.items()}
        self.engines: dict[Path, Engine] = {}
        self._last_used = dict.fromkeys(folders, 0.0)
        self._loaded: dict[LanguagePair, LoadedPair] = {}
        self._users: Counter[Path] = Counter()
        self._turn = asyncio.Lock()
        self._loader = ThreadPoolExecutor(1, "dragoman-loader")

    @property
    def held(self) -> int:
        """Bytes, as counted against the bound."""
        return self._total(list(self.engines))

    def start(self) -> None:
        """Load the first pair, so that wrong options and files are reported before any request."""
        if self._settings.glossary and not any(map(self._read_glossary, self._routes)):
            raise DragomanError(
                f"{self._settings.glossary} holds no terms for any pair that is served. "
                "Check the languages in its header."
            )
        first = next(iter(self._routes))
        self._loaded[first] = self._open(first)

    @asynccontextmanager
    async def using(self, pair: LanguagePair) -> AsyncIterator[LoadedPair]:
        paths, users = self._paths[pair], self._users
        must_load = pair not in self._loaded
        if must_load:  # In turn, or a burst of requests would load all models before any could leave.
            await self._turn.acquire()
        users.update(paths)
        try:
            if must_load:
                try:
                    await self._load(pair)
                finally:
                    self._turn.release()
            yield self._loaded[pair]
        finally:
            users.subtract(paths)
            self._last_used.update(dict.fromkeys(paths, time.monotonic()))
            self._make_room(paths)

    async def _load(self, pair: LanguagePair) -> None:
        if pair in self._loaded:
            return
        self._make_room(self._paths[pair])
        try:
            self._loaded[pair] = await asyncio.wrap_future(self._loader.submit(self._open, pair))
        except DragomanError as error:
            print(f"error: {error}", file=sys.stderr, flush=True)
            message = f"The pair {pair[0]} to {pair[1]} could not be loaded. The server's log says why."
            raise HTTPException(503, message) from None

    def _open(self, pair: LanguagePair) -> LoadedPair:
        """On the loader's thread. The engines are kept even if the request has gone meanwhile."""
        halves = []
        for folder, direction in self._routes[pair]:
            engine = self.engines.get(folder.path)
            if engine is None:  # The folder is opened anew, as it keeps its vocabulary once that is read.
                engine = self.engines[folder.path] = Engine(ModelFolder.open(folder.path), self._options)
            halves.append(Pipeline(engine, direction))
        memory = None
        if self._settings.memory:
            from dragoman.pipeline.lookup.memory import TranslationMemory

            memory = TranslationMemory.open(self._settings.memory, *_stated(pair))
        pipeline = halves[0] if len(halves) == 1 else Pivot(*halves)
        return LoadedPair(pipeline, self._read_glossary(pair), memory or None)

    def _read_glossary(self, pair: LanguagePair) -> Glossary | None:
        if not self._settings.glossary:
            return None
        source, target = _stated(pair)
        try:
            return Glossary.read(self._settings.glossary, source=source, target=target)
        except MissingLanguagesError:
            return None

    def _make_room(self, wanted: set[Path]) -> None:
        """The wanted models stay, even if they alone are over the bound."""
        present = list(self.engines)
        excess = self._total(wanted.union(present)) - self._settings.model_memory
        if excess <= 0:
            return
        for path in sorted(present, key=self._last_used.__getitem__):
            if excess > 0 and not self._users[path] and path not in wanted:
                excess -= self._sizes[path]
                # Its driver would linger with the weights, while the next model is loaded.
                self._loader.submit(self.engines.pop(path).scheduler.finish)
                self._loaded = {
                    pair: each for pair, each in self._loaded.items() if path not in self._paths[pair]
                }

    def _total(self, paths: Iterable[Path]) -> int:
        return sum(self._sizes[path] for path in paths)


def _size(folder: ModelFolder, options: EngineOptions) -> int:
    weights = sum(map(math.prod, folder.config.architecture.tensor_shapes().values()))
    return OVERHEAD + weights * (1 if options.native and options.precision != "float32" else 4)


def _stated(pair: LanguagePair) -> list[str | None]:
    return [None if code == UNSTATED else code for code in pair]
