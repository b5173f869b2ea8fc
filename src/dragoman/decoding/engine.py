"""A model made ready for one language pair: its back end, its scheduler and its search settings."""

import dataclasses
import math
import os
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from dragoman.decoding import ordering
from dragoman.decoding.backend import Backend
from dragoman.decoding.cores import thread_count
from dragoman.decoding.scheduler import Client, Job, Scheduler
from dragoman.decoding.search import BeamSearch, Hypothesis, SearchOptions
from dragoman.errors import DragomanError, missing_extra
from dragoman.model_store.config import Direction
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.locate import locate

T = TypeVar("T")

BACKENDS = ("native", "torch")
PRECISIONS = ("int8", "float32")
LONGEST_SEQUENCE = 16_384
"""The most tokens in a source or a given target. Attention's cost grows with the square."""

_MARGIN = 1.5  # Nats. On newstest2013 it saves a fifth of the rows and costs no BLEU.
_SENTENCES_PER_THREAD = 16
_SENTENCES_ON_TORCH = 64
_BATCHES_AHEAD = 16


@dataclass(frozen=True)
class EngineOptions:
    """Where and how precisely to compute. None picks the default."""

    backend: str | None = None
    device: str | None = None
    threads: int | None = None
    precision: str | None = None
    exact: bool = False

    def __post_init__(self) -> None:
        for name, value, known in (
            ("back end", self.backend, BACKENDS),
            ("precision", self.precision, PRECISIONS),
        ):
            if value is not None and value not in known:
                raise DragomanError(f"Unknown {name} {value!r}. Choose {' or '.join(known)}.")
        if self.native and self.device not in (None, "cpu"):
            raise DragomanError(
                f"The native engine runs on the CPU. For {self.device}, use the torch back end."
            )
        if not self.native and self.precision == "int8":
            raise DragomanError("The torch back end computes in float32. For int8, use the native one.")

    @property
    def native(self) -> bool:
        return self.backend == "native" or (self.backend is None and self.device in (None, "cpu"))

    @property
    def approximate(self) -> bool:
        """Whether the vocabulary screen and beam pruning are on."""
        return self.native and not self.exact and self.precision != "float32"


class Runtime:
    """Safe across threads. A forked or unpickled copy starts a back end of its own."""

    def __init__(self, folder: ModelFolder, direction: Direction, engine: EngineOptions) -> None:
        self.folder = folder
        self.direction = direction
        self.engine = engine
        self._lead = [*folder.config.tokens.source_prefix, *folder.vocabulary.encode(direction.prompt)]
        self._start()

    def __reduce__(self) -> tuple[object, ...]:
        return _reopen, (self.folder.path, self.folder.config.imported_from, self.direction, self.engine)

    def _start(self) -> None:
        threads = thread_count(self.engine.threads)
        self._capacity = _SENTENCES_PER_THREAD * threads if self.engine.native else _SENTENCES_ON_TORCH
        self._scheduler = Scheduler(self._open_backend(threads), self._capacity)
        self._process = os.getpid()

    def _open_backend(self, threads: int) -> Backend:
        if self.engine.native:
            from dragoman.decoding.native.backend import NativeBackend
            from dragoman.decoding.native.calibration import screen_for

            screen = screen_for(self.folder, self.direction, threads) if self.engine.approximate else None
            return NativeBackend(self.folder, self.engine.precision or "int8", threads, screen)
        try:
            from dragoman.decoding.torch_backend import TorchBackend
        except ModuleNotFoundError as error:
            raise missing_extra("The torch back end", "train") from error
        return TorchBackend(self.folder, self.engine.device, threads)

    @property
    def scheduler(self) -> Scheduler:
        if self._process != os.getpid():  # Threads do not survive a fork.
            self._start()
        return self._scheduler

    @property
    def lead(self) -> int:
        """How many tokens stand before the text in a source."""
        return len(self._lead)

    @property
    def longest(self) -> int:
        return min(self.folder.config.architecture.longest or LONGEST_SEQUENCE, LONGEST_SEQUENCE)

    def source(self, ids: Sequence[int]) -> list[int]:
        """What the encoder reads for a text with these ids."""
        return self._within_limit([*self._lead, *ids, self.folder.config.tokens.end])

    def target(self, ids: Sequence[int]) -> list[int]:
        """What the decoder writes for a text with these ids."""
        tokens = self.folder.config.tokens
        return self._within_limit([*tokens.target_prefix, *ids, tokens.end])

    def _within_limit(self, ids: list[int]) -> list[int]:
        if len(ids) > self.longest:
            raise DragomanError(
                f"A text of {len(ids)} tokens is over this model's limit of {self.longest}. Split it."
            )
        return ids

    def search_options(
        self, source: Sequence[int], beam: int | None = None, length_penalty: float | None = None
    ) -> SearchOptions:
        """The model's defaults for this source, with the caller's changes."""
        search = self.folder.config.search
        if beam is not None:
            search = dataclasses.replace(search, beam=beam)
        if length_penalty is not None:
            search = dataclasses.replace(search, length_penalty=length_penalty)
        return SearchOptions(
            search.beam,
            search.length_penalty,
            max_length=min(len(source) + search.extra_length, self.longest),
            margin=_MARGIN if self.engine.approximate else math.inf,
        )

    def search(self, source: Sequence[int], options: SearchOptions) -> Job[list[Hypothesis]]:
        """The plain search as a job, with none of the pipeline's care for text."""
        search = BeamSearch(source, self.folder.config.tokens, options)
        yield [search]
        return search.hypotheses

    def submit(self, job: Job[T], client: Client | None = None) -> Future[T]:
        return self.scheduler.submit(job, client or Client())

    def run(
        self, jobs: Iterable[Job[T]], batch_size: int | None = None, *, streaming: bool = False
    ) -> Generator[T, None, None]:
        """The jobs' results, in order. With `streaming`, a thread waits for `jobs` to yield."""
        submit = partial(self.submit, client=Client(batch_size))
        ahead = _BATCHES_AHEAD * (batch_size or self._capacity)
        return (ordering.map_streaming if streaming else ordering.map_in_order)(submit, jobs, ahead)


def _reopen(path: Path, imported_from: str | None, direction: Direction, engine: EngineOptions) -> Runtime:
    """A pickle holds no weights. On a machine without the folder, a hub model is found again by its name."""
    if imported_from and "/" in imported_from and not os.access(path, os.R_OK):
        return Runtime(locate(imported_from), direction, engine)
    return Runtime(locate(path), direction, engine)
