"""The public Translator: ties text, decoding and a model folder together."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import overload

from dragoman.decoding.runtime import EngineOptions, Runtime
from dragoman.decoding.scheduler import Force, Job
from dragoman.errors import DragomanError
from dragoman.folder.directions import choose_direction
from dragoman.folder.locate import default_model, locate


class Translator:
    """Translates with one model, for one language pair.

    It is safe across threads, survives a fork, pickles, and uses no CPU while idle.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        source: str | None = None,
        target: str | None = None,
        threads: int | None = None,
        backend: str | None = None,
        device: str | None = None,
        precision: str | None = None,
        exact: bool = False,
    ) -> None:
        engine = EngineOptions(backend, device, threads, precision, exact)
        folder = locate(default_model(source, target) if model is None else model)
        self._runtime = Runtime(folder, choose_direction(folder, source, target), engine)

    @property
    def source(self) -> str | None:
        return self._runtime.direction.source

    @property
    def target(self) -> str | None:
        return self._runtime.direction.target

    @overload
    def translate(  # type: ignore[overload-overlap]
        self, text: str, *, beam: int | None = None, batch_size: int | None = None, split: bool = True
    ) -> str: ...

    @overload
    def translate(
        self,
        text: Iterable[str],
        *,
        beam: int | None = None,
        batch_size: int | None = None,
        split: bool = True,
    ) -> list[str]: ...

    def translate(
        self,
        text: str | Iterable[str],
        *,
        beam: int | None = None,
        batch_size: int | None = None,
        split: bool = True,
    ) -> str | list[str]:
        texts = [text] if isinstance(text, str) else text
        results = list(self._runtime.run((self._translate(each, beam) for each in texts), batch_size))
        return results[0] if isinstance(text, str) else results

    def stream(
        self,
        lines: Iterable[str],
        *,
        beam: int | None = None,
        batch_size: int | None = None,
        split: bool = True,
    ) -> Iterator[str]:
        """Yield each translation, in order, as soon as it is ready. A background thread reads `lines`."""
        return self._runtime.run((self._translate(line, beam) for line in lines), batch_size, streaming=True)

    def score(self, sources: Sequence[str], targets: Sequence[str]) -> list[float]:
        """The natural logarithm of each target's probability given its source, end token included."""
        if isinstance(sources, str) or isinstance(targets, str) or len(sources) != len(targets):
            raise DragomanError("score() takes two lists of equal length: sources and their translations.")
        return list(self._runtime.run(map(self._score, sources, targets)))

    def _translate(self, text: str, beam: int | None) -> Job[str]:
        runtime, vocabulary = self._runtime, self._runtime.folder.vocabulary
        ids = vocabulary.encode(text)
        if not ids:
            return text
        source = runtime.source(ids)
        found = yield from runtime.search(source, runtime.search_options(source, beam))
        return vocabulary.decode(found[0].ids)

    def _score(self, source: str, target: str) -> Job[float]:
        runtime, vocabulary = self._runtime, self._runtime.folder.vocabulary
        forced = yield Force(
            runtime.source(vocabulary.encode(source)), runtime.target(vocabulary.encode_target(target))
        )
        return sum(forced.log_probs)
