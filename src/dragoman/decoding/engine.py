"""A model made ready to run: one back end and one scheduler, which all of its directions share."""

import math
import os
import weakref
from collections.abc import AsyncGenerator, Generator, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Literal, TypeVar, get_args

from dragoman.decoding.backend import Backend, Hypothesis, SearchOptions, SearchRequest
from dragoman.decoding.cores import thread_count
from dragoman.decoding.in_memory import InMemory
from dragoman.decoding.native.cache import packed_lexicon
from dragoman.decoding.native.packing import Tensors
from dragoman.decoding.scheduling.gathering import await_in_order, map_in_order, map_streaming
from dragoman.decoding.scheduling.scheduler import Client, Job, Scheduler
from dragoman.errors import DragomanError, missing_extra
from dragoman.files.atomic import Snapshot
from dragoman.model_store.config import Direction
from dragoman.model_store.directions import Framing
from dragoman.model_store.folder import CONFIG, ModelFolder
from dragoman.model_store.locate import locate_again

T = TypeVar("T")

BackendName = Literal["native", "torch"]
Precision = Literal["int8", "float32", "bfloat16"]
BACKENDS, PRECISIONS = get_args(BackendName), get_args(Precision)

_MARGIN = 1.5  # Nats. On newstest2013 it saves a fifth of the rows and costs no BLEU.
_SENTENCES_PER_THREAD = 16
_SENTENCES_ON_TORCH = 192  # Several batches, so that each can be made of like lengths.
_BATCHES_AHEAD = 16
_JOBS_AWAITED = 256  # The event loop waits while they are submitted.
_OPTIONS_KEPT = 512
_SECONDS_TO_CLOSE = 0.5  # Cancelled work ends well within it. Another thread's call is not waited for.


@dataclass(frozen=True)
class EngineOptions:
    """Where and how precisely to compute. None picks the default."""

    backend: BackendName | None = None
    device: str | None = None
    threads: int | None = None
    precision: Precision | None = None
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
            raise DragomanError("The torch back end has float32 and bfloat16. For int8, use the native one.")
        if self.native and self.precision == "bfloat16":
            raise DragomanError(
                "The native engine has int8 and float32. For bfloat16, use the torch back end."
            )

    @property
    def native(self) -> bool:
        return self.backend == "native" or (self.backend is None and self.device in (None, "cpu"))

    @property
    def approximate(self) -> bool:
        """Whether the vocabulary screen and beam pruning are on."""
        return self.native and not self.exact and self.precision != "float32"

    @property
    def identity(self) -> dict[str, object]:
        """All that can change a translation, as plain values. Bulk jobs save it."""
        if self.native:
            return {"backend": "native", "precision": self.precision or "int8", "exact": not self.approximate}
        return {"backend": "torch", "precision": self.precision, "device": self.device}


class Engine:
    """Safe across threads. A forked or unpickled copy starts a back end of its own."""

    def __init__(self, folder: ModelFolder, options: EngineOptions, *, separate_pool: bool = False) -> None:
        """With a `separate_pool` of threads, its work holds up no other engine's, and comes on top of it."""
        self._separate_pool = separate_pool
        is_open = options.backend is None and options.precision != "int8"
        if isinstance(folder, InMemory) or (folder.config.torch_only and is_open):
            options = replace(options, backend="torch")
        self.folder = folder
        self.options = options
        self.margin = margin = _MARGIN if options.approximate else math.inf

        @lru_cache(_OPTIONS_KEPT, typed=True)  # Checking them for every sentence would be slow.
        def search_options(
            length: int, longest: int, beam: int | None, penalty: float | None
        ) -> SearchOptions:
            search = folder.config.search.overridden(beam, penalty)
            max_length = search.longest_output(length, longest)
            return SearchOptions(search.beam, search.length_penalty, max_length, margin=margin)

        self._search_options = search_options
        self._loaded = _Loaded(folder)
        self._schedulers: dict[int, Scheduler] = {}  # By process, since threads do not survive a fork.
        self._closed = weakref.WeakValueDictionary[int, Scheduler]()
        self._start()

    def __reduce__(self) -> tuple[object, ...]:
        if isinstance(self.folder, InMemory):
            return Engine, (self.folder, self.options)
        self._loaded.require_unchanged()
        return _reopen, (self.folder.path, self.folder.config.imported_from, self.digest, self.options)

    @property
    def is_current(self) -> bool:
        """Whether none of the model's files has been touched since it was loaded. It reads none."""
        return self._loaded.is_current

    @property
    def digest(self) -> str:
        """Of the model that is running, whatever has become of its folder."""
        return self._loaded.digest or self.folder.digest()

    def _start(self) -> Scheduler:
        threads = thread_count(self.options.threads)
        self._capacity = _SENTENCES_PER_THREAD * threads if self.options.native else _SENTENCES_ON_TORCH
        backend = self._open_backend(threads)
        self._loaded.require_unchanged()
        return self._schedulers.setdefault(os.getpid(), Scheduler(backend, self._capacity))

    def _open_backend(self, threads: int) -> Backend:
        if self.options.native:
            from dragoman.decoding.native.backend import NativeBackend

            shortlists = partial(_shortlist, self._loaded, threads)
            precision = self.options.precision or "int8"
            has_shortlists = self.options.approximate and not self.folder.config.speech
            return NativeBackend(
                self.folder, precision, threads, shortlists if has_shortlists else None, self._separate_pool
            )
        try:
            from dragoman.decoding.torch.backend import TorchBackend
        except ModuleNotFoundError as error:
            raise missing_extra("The torch back end", "train") from error
        modules = self.folder.modules if isinstance(self.folder, InMemory) else ()
        own_threads = self.options.threads if modules else threads  # A caller's PyTorch keeps its setting.
        return TorchBackend(self.folder, self.options.device, own_threads, self.options.precision, modules)

    @property
    def scheduler(self) -> Scheduler:
        process = os.getpid()
        scheduler = self._schedulers.get(process) or self._closed.get(process)
        if scheduler is None:
            self._loaded.require_unchanged()
            scheduler = self._start()
        return scheduler

    def close(self) -> None:
        """Let go of the back end, which ends with the last call that uses it. A later use starts another."""
        process = os.getpid()
        if scheduler := self._schedulers.get(process):
            self._closed[process] = scheduler
            self._schedulers.pop(process, None)
            scheduler.finish(_SECONDS_TO_CLOSE)

    def framing(self, direction: Direction | None = None) -> Framing:
        """Make ready for one of the model's directions, by default its first."""
        framing = Framing.of(self.folder.config, self.folder.vocabulary, direction)
        self.scheduler.backend.prepare(framing.direction)
        return framing

    def search_options(
        self,
        source: Sequence[int],
        framing: Framing,
        beam: int | None = None,
        length_penalty: float | None = None,
    ) -> SearchOptions:
        """The model's defaults for this source, with the caller's changes."""
        return self._search_options(len(source), framing.longest, beam, length_penalty)

    def search(
        self, source: Sequence[int], framing: Framing, options: SearchOptions | None = None
    ) -> Job[list[Hypothesis]]:
        """The plain search as a job, with none of the pipeline's care for text."""
        found: list[Hypothesis] = yield SearchRequest(
            source, framing, options or self.search_options(source, framing)
        )
        return found

    def submit(self, job: Job[T], client: Client | None = None) -> Future[T]:
        """Cancelling the future frees the job's slots."""
        return self.scheduler.submit(job, client or Client())

    def call(self, job: Job[T]) -> Job[T]:
        """Run a job here, as part of one on another engine."""
        future = self.submit(job)
        try:
            yield future
        finally:
            future.cancel()
        return future.result()

    def run(
        self, jobs: Iterable[Job[T]], batch_size: int | None = None, *, streaming: bool = False
    ) -> Generator[T, None, None]:
        """The jobs' results, in order. With `streaming`, a thread waits for `jobs` to yield."""
        submit = partial(self.scheduler.start, client=Client(batch_size))
        ahead = _BATCHES_AHEAD * (batch_size or self._capacity)
        return (map_streaming if streaming else map_in_order)(submit, jobs, ahead)

    def arun(self, jobs: Iterable[Job[T]], batch_size: int | None = None) -> AsyncGenerator[T, None]:
        """The same for an event loop, whose cancellation frees the jobs' slots."""
        ahead = max(_JOBS_AWAITED, 2 * (batch_size or self._capacity))
        return await_in_order(partial(self.submit, client=Client(batch_size)), jobs, ahead)


class EnginePool:
    """One engine for each model folder, however many routes go through it."""

    def __init__(self, options: EngineOptions) -> None:
        self.options = options
        self.engines: dict[Path, Engine] = {}

    def engine(self, folder: ModelFolder) -> Engine:
        engine = self.engines.get(folder.path)
        return engine or self.engines.setdefault(folder.path, Engine(folder, self.options))


class _Loaded:
    """What a model's files were when it was loaded. A module has none, and may be trained meanwhile."""

    def __init__(self, folder: ModelFolder) -> None:
        self.folder = folder
        files = [] if isinstance(folder, InMemory) else [folder.path / CONFIG, *folder.files()]
        self._snapshots = [Snapshot.of(file, strict=True) for file in files]
        self.digest = folder.digest() if files else ""
        folder.check_pins(self.digest)

    @property
    def is_current(self) -> bool:
        return all(each.is_current for each in self._snapshots)

    def require_unchanged(self) -> None:
        """Whatever is read from the folder later must belong to the weights that were loaded."""
        if not self.is_current and self.folder.digest() != self.digest:
            raise DragomanError(
                f"The weights in {self.folder.path} were replaced while in use. Load the model again."
            )


def _shortlist(loaded: _Loaded, threads: int, direction: Direction) -> Tensors:
    """The lexicon that came with the model, or else our screen."""
    loaded.require_unchanged()
    if lexicon := packed_lexicon(loaded.folder):
        return lexicon
    from dragoman.decoding.native.screen import screen_for

    return screen_for(loaded.folder, direction, threads)


def _reopen(path: Path, imported_from: str | None, digest: str, options: EngineOptions) -> Engine:
    """A pickle holds no weights."""
    folder = locate_again(path, imported_from)
    if folder.digest() != digest:
        raise DragomanError(
            f"{folder.path} no longer holds the model that was pickled, whose digest begins {digest[:12]}. "
            "Put that model back, or make a new Translator."
        )
    return Engine(folder, options)
