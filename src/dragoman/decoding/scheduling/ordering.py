"""Feeds jobs to a scheduler a bounded distance ahead, and gives their results back in order."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from typing import Protocol, TypeVar

J = TypeVar("J")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class Pending(Protocol[T_co]):
    """A scheduler's task, or a `Future`."""

    def result(self) -> T_co: ...
    def cancel(self) -> object: ...


P = TypeVar("P", bound=Pending[object])


def submit_ahead(submit: Callable[[J], P], jobs: Iterable[J], ahead: int) -> Generator[P, None, None]:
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
    with closing(submit_ahead(submit, jobs, ahead)) as futures:
        for future in futures:
            yield future.result()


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
