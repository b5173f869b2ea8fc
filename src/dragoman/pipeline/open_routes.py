"""What a `Translator` has loaded. Copies that are unpickled one after another share it."""

import atexit
import dataclasses
import os
import pickle
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from dragoman.decoding.engine import EnginePool
from dragoman.errors import DragomanError
from dragoman.model_store.choosing import choose_route
from dragoman.pipeline.direct import Direct
from dragoman.pipeline.lookup.recent import Recent
from dragoman.pipeline.session import Session, Settings, find_source, open_route, open_session

if TYPE_CHECKING:
    from dragoman.pipeline.pivot import Pivot

MOST_LOOK_UPS = 16
"""Glossaries and memories. With `source="auto"`, each language has its own."""
MOST_UNPICKLED = 4
SECONDS_KEPT = 30.0


class NoModelError(DragomanError):
    """No model can be had for a language. One that is there and cannot be run is another error."""


class OpenRoutes:
    """One route for each pair of languages, and the latest glossaries and memories."""

    def __init__(self, settings: Settings) -> None:
        self.settings = dataclasses.replace(settings, recent=Recent(MOST_LOOK_UPS))
        self._engines = EnginePool(settings.engine)
        self._routes: dict[tuple[str | None, str | None], Direct | Pivot] = {}

    def session(self, settings: Settings | None = None, sample: Callable[[], str] | None = None) -> Session:
        """`settings` are its own, with other languages or options. `sample` is as `find_source` takes it."""
        settings = settings or self.settings
        return open_session(settings, self.route(find_source(settings, sample), settings.target))

    def route(self, source: str | None, target: str | None = None) -> "Direct | Pivot":
        pair = source, target or self.settings.target
        if pair in self._routes:
            return self._routes[pair]
        try:
            route = choose_route(self.settings.model, *pair)
        except DragomanError as error:
            raise NoModelError(str(error)) from error
        return self._routes.setdefault(pair, open_route(route, self._engines))

    def close(self) -> None:
        """Give back the threads and weights that no call is using. Whoever shares these loads them again."""
        _UNPICKLED.forget(self)
        for engine in list(self._engines.engines.values()):
            engine.close()

    @property
    def is_current(self) -> bool:
        return all(engine.is_current for engine in list(self._engines.engines.values()))

    def __reduce__(self) -> tuple[object, ...]:
        if isinstance(self.settings.model, str | os.PathLike | None):
            return _unpickle, (pickle.dumps(vars(self)),)
        return _restored, (vars(self),)  # A module travels with its weights, and each copy owns them.


def _restored(state: dict[str, Any]) -> OpenRoutes:
    routes = object.__new__(OpenRoutes)
    vars(routes).update(state)
    return routes


def _unpickle(pickled: bytes) -> OpenRoutes:
    return _UNPICKLED.get(pickled)


class _Unpickled:
    """A pool's worker drops its `Translator` after each task, so the models are held here for the next.

    It has no lock, which a fork could leave held.
    """

    def __init__(self) -> None:
        self._kept: dict[bytes, tuple[OpenRoutes, float]] = {}  # With the time to drop each, soonest first.
        self._timer: threading.Timer | None = None

    def get(self, pickled: bytes) -> OpenRoutes:
        routes, _ = self._kept.get(pickled, (None, 0))
        if routes is None or not routes.is_current:
            routes = _restored(pickle.loads(pickled))
        self._kept.pop(pickled, None)
        self._kept[pickled] = routes, time.monotonic() + SECONDS_KEPT
        for old in list(self._kept)[:-MOST_UNPICKLED]:
            self._kept.pop(old, None)
        if not (self._timer and self._timer.is_alive()):  # Threads do not survive a fork.
            self._drop_unused()
        return routes

    def forget(self, routes: OpenRoutes) -> None:
        for pickled, (kept, _) in self._kept.copy().items():
            if kept is routes:
                self._kept.pop(pickled, None)
        if not self._kept:
            self.stop()

    def _drop_unused(self) -> None:
        self._timer = None
        for pickled, (_, until) in self._kept.copy().items():
            if (left := until - time.monotonic()) > 0:
                timer = threading.Timer(left, self._drop_unused)
                timer.name, timer.daemon = "dragoman-keeper", True
                timer.start()
                self._timer = timer
                return
            self._kept.pop(pickled, None)

    def stop(self) -> None:
        """The interpreter must not shut down while another thread frees a back end."""
        if timer := self._timer:
            timer.cancel()
            timer.join()


_UNPICKLED = _Unpickled()
atexit.register(_UNPICKLED.stop)
