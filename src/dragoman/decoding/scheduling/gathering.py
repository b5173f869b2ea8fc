"""Gathers the results of many jobs in order: inside one job, or by feeding a scheduler a little ahead."""

import itertools
import queue
import threading
from collections import deque
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import closing, suppress
from typing import Any, Protocol, TypeVar

from dragoman.decoding.backend import ScoreRequest
from dragoman.decoding.scheduling.scheduler import Job

J = TypeVar("J")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

_SCORINGS_GATHERED = 16  # Their attention weights are all held at once.
_RESULTS_A_TURN = 64


def gather(jobs: Sequence[Job[T]]) -> Job[list[T]]:
    """Run jobs as one, with their searches side by side, and their scorings too."""
    if len(jobs) == 1:
        return [(yield from jobs[0])]
    results: dict[int, T] = {}
    ready: deque[tuple[int, Any]] = deque((index, None) for index in range(len(jobs)))
    searching: list[tuple[int, Any]] = []
    scoring: list[tuple[int, Any]] = []
    waiting: dict[int, Future[Any]] = {}
    try:
        while ready:
            index, reply = ready.popleft()
            try:
                request = jobs[index].send(reply)
            except StopIteration as stop:
                results[index] = stop.value
            else:
                first = request[0] if isinstance(request, list) and request else request
                if isinstance(first, Future):
                    waiting[index] = first
                else:
                    (scoring if isinstance(first, ScoreRequest) else searching).append((index, request))
            if scoring and (not ready or len(scoring) == _SCORINGS_GATHERED):
                ready.extendleft((yield from _ask_together(scoring)))
                scoring = []
            if searching and not ready:
                ready.extend((yield from _ask_together(searching)))
                searching = []
            if waiting and not ready:
                yield _first_done(waiting.values())
                for index in [index for index, future in waiting.items() if future.done()]:
                    del waiting[index]
                    ready.append((index, None))
    except BaseException:
        for job in jobs:
            job.close()
        raise
    return [results[index] for index in range(len(jobs))]


def _ask_together(asked: list[tuple[int, Any]]) -> Job[list[tuple[int, Any]]]:
    """Each job's reply, in the form of its request: one answer, or a list."""
    lists = [request if isinstance(request, list) else [request] for _, request in asked]
    answers = iter((yield list(itertools.chain(*lists))))
    return [
        (index, [next(answers) for _ in request] if isinstance(request, list) else next(answers))
        for index, request in asked
    ]


def _first_done(futures: Iterable[Future[Any]]) -> Future[None]:
    """Waiting for a chosen one could last for ever, since one job's future may depend on another job."""
    first: Future[None] = Future()

    def wake(_: object) -> None:
        with suppress(InvalidStateError):
            first.set_result(None)

    for future in futures:
        future.add_done_callback(wake)
    return first


class Pending(Protocol[T_co]):
    """A scheduler's task, or a `Future`."""

    def result(self) -> T_co: ...
    def cancel(self) -> object: ...


P = TypeVar("P", bound=Pending[object])


def _submit_ahead(submit: Callable[[J], P], jobs: Iterable[J], ahead: int) -> Generator[P, None, None]:
    """The jobs' futures, for the caller to wait on in turn. Closing the generator cancels those pending."""
    pending: deque[P] = deque()
    try:
        for job in jobs:
            pending.append(submit(job))
            if len(pending) >= ahead:
                yield pending[0]
                pending.popleft()
        while pending:
            yield pending[0]
            pending.popleft()
    finally:
        for future in pending:
            future.cancel()


def map_in_order(
    submit: Callable[[J], Pending[T]], jobs: Iterable[J], ahead: int
) -> Generator[T, None, None]:
    """For jobs that are at hand. Closing the generator, or an error, cancels those still pending."""
    with closing(_submit_ahead(submit, jobs, ahead)) as futures:
        for future in futures:
            yield future.result()


async def await_in_order(
    submit: Callable[[J], Future[T]], jobs: Iterable[J], ahead: int
) -> AsyncGenerator[T, None]:
    """The same for an event loop. Cancelling the task that waits here cancels the jobs."""
    import asyncio

    with closing(_submit_ahead(submit, jobs, ahead)) as futures:
        for count, future in enumerate(futures, 1):
            # Now and then even a finished one is awaited, so that the loop's other tasks get a turn.
            at_hand = future.done() and count % _RESULTS_A_TURN != 0
            yield future.result() if at_hand else await asyncio.wrap_future(future)


def map_streaming(
    submit: Callable[[J], Pending[T]], jobs: Iterable[J], ahead: int
) -> Generator[T, None, None]:
    """For jobs that may be slow to arrive: a thread waits for them, so no result waits for the next input.

    If `jobs` raises, the results before that point come out first.
    """
    pending: queue.SimpleQueue[Pending[T] | BaseException | None] = queue.SimpleQueue()
    room = threading.Semaphore(ahead)
    gate = threading.Lock()  # Once `closed` is set under it, nothing more is submitted.
    closed = False

    def feed() -> None:
        try:
            for job in jobs:
                room.acquire()
                with gate:
                    if closed:
                        return
                    pending.put(submit(job))
            pending.put(None)
        except BaseException as error:
            pending.put(error)

    threading.Thread(target=feed, name="dragoman-reader", daemon=True).start()
    item = None
    try:
        while (item := pending.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            yield item.result()
            room.release()
    finally:
        with gate:
            closed = True
        room.release()
        for left in [item, *(pending.get() for _ in range(pending.qsize()))]:
            if left is not None and not isinstance(left, BaseException):
                left.cancel()
