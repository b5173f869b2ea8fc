"""The models in memory. Each is loaded on first use, and those unused for longest leave to make room."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path

from starlette.exceptions import HTTPException

from dragoman.decoding.engine import EngineOptions, EnginePool
from dragoman.errors import LOGGER, DragomanError
from dragoman.files.tables import MissingLanguagesError
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.locate import locate_again
from dragoman.pipeline.lookup.glossary import Glossary
from dragoman.pipeline.lookup.memory_object import Memory, refuse_several_languages, suits
from dragoman.pipeline.session import MemoryLike, Session, Settings, open_route, open_session, read_glossary
from dragoman.pipeline.unnamed_languages import refuse_unnamed_languages
from dragoman.server.pairs import LanguagePair, LanguagePairs, display_name, stated_languages

OVERHEAD = 32 << 20
"""Bytes counted for each model beside its weights: its vocabulary, and the buffers of a batch."""


class Models:
    """Only the event loop calls it, once the server runs. A model that is in use never leaves."""

    def __init__(self, pairs: LanguagePairs, settings: Settings, most_bytes: int) -> None:
        self._routes, self._settings, self._most_bytes = pairs.routes, settings, most_bytes
        self._paths = {pair: {folder.path for folder, _ in route} for pair, route in pairs.routes.items()}
        folders = {folder.path: folder for route in pairs.routes.values() for folder, _ in route}
        self._sizes = {path: _size(folder, settings.engine) for path, folder in folders.items()}
        self._pool = EnginePool(settings.engine)
        self.engines = self._pool.engines
        self._last_used = dict.fromkeys(folders, 0.0)
        self._loaded: dict[LanguagePair, Session] = {}
        self._users: Counter[Path] = Counter()
        self._turn = asyncio.Lock()
        self._loader = ThreadPoolExecutor(1, "dragoman-loader")

    @property
    def held(self) -> int:
        """Bytes, as counted against the bound."""
        return self._total(list(self.engines))

    def start(self) -> None:
        """Load the first pair, so that wrong options and files are reported before any request."""
        refuse_unnamed_languages(self._settings, self._routes.keys())
        if self._settings.glossary and not any(map(self._read_glossary, self._routes)):
            raise DragomanError(
                f"{self._settings.glossary} holds no terms for any pair that is served. "
                "Check the languages in its header."
            )
        memory = self._settings.memory
        refuse_several_languages(memory, (target for _, target in self._routes))
        if isinstance(memory, Memory) and not any(map(self._memory, self._routes)):
            raise DragomanError("The memory is for no language that is served. Check its target.")
        first = next(iter(self._routes))
        self._loaded[first] = self._open(first)

    @asynccontextmanager
    async def using(self, pair: LanguagePair) -> AsyncIterator[Session]:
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
            LOGGER.error(error)
            source, target = map(display_name, pair)
            message = f"The model for {source} to {target} could not be loaded. The server's log says why."
            raise HTTPException(503, message) from None

    def _open(self, pair: LanguagePair) -> Session:
        """On the loader's thread. The engines are kept even if the request has gone meanwhile."""
        # Each folder is opened anew, as it keeps its vocabulary once that is read.
        route = [
            (locate_again(folder.path, folder.config.imported_from).pinned(folder.pins), direction)
            for folder, direction in self._routes[pair]
        ]
        source, target = stated_languages(pair)
        own = {
            "source": source,
            "target": target,
            "glossary": self._read_glossary(pair),
            "glossary_columns": None,
            "memory": self._memory(pair),
        }
        return open_session(self._settings.updated(own), open_route(route, self._pool))

    def _read_glossary(self, pair: LanguagePair) -> Glossary | None:
        """One file serves all pairs, and need not have terms for each."""
        try:
            return read_glossary(self._settings, *stated_languages(pair))
        except MissingLanguagesError:
            return None

    def _memory(self, pair: LanguagePair) -> MemoryLike | None:
        """A `Memory` is for one target language, and a file for all that it has."""
        memory = self._settings.memory
        return None if isinstance(memory, Memory) and not suits(memory, stated_languages(pair)[1]) else memory

    def _make_room(self, wanted: set[Path]) -> None:
        """The wanted models stay, even if they alone are over the bound."""
        present = list(self.engines)
        excess = self._total(wanted.union(present)) - self._most_bytes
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
