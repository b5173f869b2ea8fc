"""Runs the searches of many callers on one back end, refilling slots as sentences finish.

A job is a generator. It yields a list of searches and resumes when all are over, or yields a `ScoreRequest`
and resumes with its `TargetScores`, or yields a `Future` and resumes once that is done. What it returns is
the result of its own future. Jobs run on the driver thread, which exists only while there is work. A job that
is cancelled or fails is closed there, so its `finally` clauses run.
"""

import threading
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from dragoman.decoding.backend import FIRST, Backend
from dragoman.decoding.backend import ScoreRequest as ScoreRequest
from dragoman.decoding.search import Search
from dragoman.errors import DragomanError

T = TypeVar("T")

# A search of this width and source length costs one place in the batch, and others in proportion.
# That bounds the rows of a step and the tokens in the cache alike.
_USUAL_WIDTH = 4
_USUAL_LENGTH = 48
_LEAST_COST = 1 / 3
_SCORINGS_PER_STEP = 4


Job = Generator[Sequence[Search] | ScoreRequest | Future[Any], Any, T]


@dataclass(eq=False)
class Client:
    """One caller's jobs. Clients take turns at free slots, so a long document holds up nobody else."""

    batch_size: int | None = None
    """How many of its sentences run at once. None shares the scheduler's capacity."""
    running: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        if self.batch_size is not None and self.batch_size < 1:
            raise DragomanError(f"The batch size must be at least 1, not {self.batch_size}.")


@dataclass(eq=False)
class _Task:
    job: Job[Any]
    client: Client
    future: Future[Any] = field(default_factory=Future)
    unfinished: int = 0
    over: bool = False  # Mirrors the future, without taking its lock at every step.

    def resolve(self, result: object = None, error: BaseException | None = None) -> None:
        with suppress(InvalidStateError):  # The caller has cancelled it.
            if error:
                self.future.set_exception(error)
            else:
                self.future.set_result(result)


@dataclass(eq=False, slots=True)
class _Run:
    task: _Task
    search: Search
    cost: float
    slot: int = -1
    first_row: int = FIRST


class Scheduler:
    def __init__(self, backend: Backend, capacity: int) -> None:
        self.backend = backend
        self._capacity = capacity
        self._lock = threading.Lock()  # Guards `_waiting` and `_driving`; the rest is the driver's alone.
        self._waiting: dict[Client, deque[_Task | _Run]] = {}
        self._driving = False
        self._running: list[_Run] = []
        self._scoring: deque[tuple[_Task, ScoreRequest]] = deque()

    @property
    def running(self) -> int:
        """How many sentences hold a slot."""
        return len(self._running)

    def submit(self, job: Job[T], client: Client) -> Future[T]:
        """Queue a job, from any thread. Cancelling the future frees its slots at the next step."""
        task = _Task(job, client)
        task.future.add_done_callback(lambda _: setattr(task, "over", True))
        self._enqueue(task, first=False)
        return task.future

    def _enqueue(self, task: _Task, *, first: bool) -> None:
        with self._lock:
            queue = self._waiting.setdefault(task.client, deque())
            queue.insert(0 if first else len(queue), task)
            if not self._driving:
                # Not a daemon: the interpreter must not shut down under a native call.
                threading.Thread(target=self._drive, name="dragoman-driver", daemon=False).start()
                self._driving = True

    def _drive(self) -> None:
        while True:
            self._admit()
            for _ in range(min(len(self._scoring), _SCORINGS_PER_STEP)):
                self._resume(*self._scoring.popleft())
            if self._running:
                self._step()
                continue
            with self._lock:
                if not (self._waiting or self._scoring):
                    self._driving = False
                    return

    def _admit(self) -> None:
        if not self._waiting:
            return
        free = self._capacity - sum(run.cost for run in self._running)
        if self._running and not self._worth_refilling(free):
            return
        admitted: list[_Run] = []
        for _ in range(4 * self._capacity + 256):  # Jobs that need no slot must not stall those running.
            item = self._next_in_turn(has_room=free > 0)
            if item is None:
                break
            if isinstance(item, _Task):
                self._resume(item)
            elif item.task.over:
                item.task.job.close()
            else:
                item.task.client.running += 1
                free -= item.cost
                admitted.append(item)
        if admitted:
            self._encode(admitted)

    def _worth_refilling(self, free: float) -> bool:
        """The encoder is faster on several sentences, so a lone client's backlog waits for a few places."""
        with self._lock:
            if len(self._waiting) > 1:
                return True
            client, queue = next(iter(self._waiting.items()))
            size = client.batch_size or self._capacity
            room = size - client.running if client.batch_size else free
            return room >= min(len(queue), size / 4)

    def _next_in_turn(self, has_room: bool) -> _Task | _Run | None:
        with self._lock:
            for client, queue in self._waiting.items():
                may_start = client.running < client.batch_size if client.batch_size else has_room
                if may_start:
                    item = queue.popleft()
                    if not queue or isinstance(item, _Run):  # Starting a job does not use up a turn.
                        del self._waiting[client]
                        if queue:
                            self._waiting[client] = queue
                    return item
        return None

    def _resume(self, task: _Task, force: ScoreRequest | None = None) -> None:
        """Run a job, from the `ScoreRequest` that it waited for if any, until it has to wait again."""
        try:
            while not task.over:
                scores = None
                if force:
                    scores = self.backend.force(force.source, force.target, force.attention)
                request = task.job.send(scores)
                force = request if isinstance(request, ScoreRequest) else None
                if self._set_aside(task, request):
                    return
        except StopIteration as stop:
            task.resolve(stop.value)
        except Exception as error:
            task.resolve(error=error)
        task.job.close()

    def _set_aside(self, task: _Task, request: Sequence[Search] | ScoreRequest | Future[Any]) -> bool:
        """Queue a job's request, ahead of its client's other work, unless the job can go on at once."""
        if isinstance(request, Future):
            request.add_done_callback(lambda _: self._enqueue(task, first=True))
        elif isinstance(request, ScoreRequest):
            # Hundreds in a row would stall other clients.
            with self._lock:
                clients = {task.client, *self._waiting, *(run.task.client for run in self._running)}
            if len(clients.union(other.client for other, _ in self._scoring)) == 1:
                return False
            self._scoring.append((task, request))
        elif request:
            task.unfinished = len(request)
            runs = [_Run(task, search, _cost(search)) for search in reversed(request)]
            with self._lock:
                self._waiting.setdefault(task.client, deque()).extendleft(runs)
        return bool(request)

    def _encode(self, runs: list[_Run]) -> None:
        try:
            slots = self.backend.encode(
                [run.search.source for run in runs], [run.search.framing.direction for run in runs]
            )
        except Exception as error:
            if len(runs) > 1:  # One bad sentence must not fail its neighbours.
                for run in runs:
                    self._encode([run])
            else:
                runs[0].task.client.running -= 1
                runs[0].task.resolve(error=error)
                runs[0].task.job.close()
            return
        for run, slot in zip(runs, slots, strict=True):
            run.slot = slot
        self._running += runs

    def _step(self) -> None:
        try:
            rows = self.backend.step(*self._gather_rows())
        except Exception as error:
            for run in self._running:
                run.task.resolve(error=error)
            rows = []
        leaving = []
        for run in self._running:
            search = run.search
            if not run.task.over:
                try:
                    search.advance(rows[run.first_row : run.first_row + len(search.tokens)])
                except Exception as error:
                    run.task.resolve(error=error)
            if run.task.over or not search.tokens:
                leaving.append(run)
        for run in leaving:
            self._running.remove(run)
            self.backend.release(run.slot)
            run.task.client.running -= 1
            run.task.unfinished -= 1
            if run.task.over or not run.task.unfinished:
                self._resume(run.task)

    def _gather_rows(self) -> tuple[list[int], list[int], list[int], list[int], dict[int, Sequence[int]]]:
        slots: list[int] = []
        parents: list[int] = []
        tokens: list[int] = []
        counts: list[int] = []
        scored: dict[int, Sequence[int]] = {}
        for run in self._running:
            search, previous, first = run.search, run.first_row, len(tokens)
            run.first_row = first
            for parent in search.parents:
                slots.append(run.slot)
                parents.append(FIRST if parent == FIRST else previous + parent)
                counts.append(search.count)
            tokens += search.tokens
            if search.scored:
                scored.update((first + row, wanted) for row, wanted in search.scored.items())
        return slots, parents, tokens, counts, scored


def gather(jobs: Sequence[Job[T]]) -> Job[list[T]]:
    """Run jobs that yield searches and `ScoreRequest`s as one, with their searches side by side."""
    if len(jobs) == 1:
        return [(yield from jobs[0])]
    results: dict[int, T] = {}
    while len(results) < len(jobs):
        searches: list[Search] = []
        for index, job in enumerate(jobs):
            if index in results:
                continue
            try:
                request = next(job)
                while isinstance(request, ScoreRequest):
                    request = job.send((yield request))
            except StopIteration as stop:
                results[index] = stop.value
            else:
                assert not isinstance(request, Future)
                searches += request
        if searches:
            yield searches
    return [results[index] for index in range(len(jobs))]


def _cost(search: Search) -> float:
    return max(_LEAST_COST, search.width / _USUAL_WIDTH) * max(1, len(search.source) / _USUAL_LENGTH)
