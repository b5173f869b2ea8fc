"""Runs the searches of many callers on one back end, refilling slots as sentences finish.

A job is a generator. It yields a request and resumes with the answer; or a list of requests of one kind, and
resumes with the answer to each; or a `Future`, and resumes once that is done. What it returns is its task's
result. Jobs run on the driver's thread. A job that is cancelled or fails is closed there, so its `finally`
clauses run.

What a back end can run whole is handed over to it. The rest is stepped from here, beside that.
"""

import atexit
import itertools
import threading
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar, cast

from dragoman.decoding.backend import Backend, Request, ScoreRequest, SearchRequest, Window
from dragoman.decoding.scheduling.stepping import SteppedSearches
from dragoman.errors import DragomanError

T = TypeVar("T")

Job = Generator[Request | list[SearchRequest] | list[ScoreRequest] | Future[Any], Any, T]

# A search of this width and source length takes one place in the batch, and others in proportion.
# That bounds the rows of a step and the tokens in the cache alike.
_USUAL_WIDTH = 4
_USUAL_LENGTH = 48
_GREEDY_SEARCHES_A_PLACE = 3
_PLACE = _USUAL_WIDTH * _USUAL_LENGTH * _GREEDY_SEARCHES_A_PLACE  # So that costs are whole numbers.

_FEW_SENTENCES = 4  # A client with no more than these in flight is taken to be waiting for each.
_BEGUN_AT_ONCE = 16  # The back end can then work while more are prepared.
_SCORINGS_PER_STEP = 4
_LINGER = 1.0  # Seconds. Lines that come one at a time then share a thread.


@dataclass(eq=False)
class Client:
    """One caller's jobs. Clients take turns at free slots, so a long document holds up nobody else."""

    batch_size: int | None = None
    """How many of its sentences run at once. None shares the scheduler's capacity."""
    running: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        if self.batch_size is not None and self.batch_size < 1:
            raise DragomanError(f"The batch size must be at least 1, not {self.batch_size}.")


class ScheduledTask(Generic[T]):
    """A job and its result, for one thread to wait for. Unlike a `Future`'s, its lock is safe from Ctrl-C."""

    def __init__(self, scheduler: "Scheduler", job: Job[T], client: Client) -> None:
        self.job = job
        self.client = client
        self.over = False
        self.unfinished = 0
        self.reply: Any = None
        """What the job resumes with."""
        self.future: Future[T] | None = None
        self._scheduler = scheduler
        self._outcome: tuple[Any, BaseException | None] | None = None
        self._resolved = threading.Lock()
        self._resolved.acquire()

    def result(self) -> T:
        """Not to be called after `cancel`."""
        while self._outcome is None:
            self._resolved.acquire()
        value, error = self._outcome
        if error:
            raise error
        return cast(T, value)

    def cancel(self) -> None:
        """From any thread. It frees the job's slots."""
        if not self.over:
            self.over = True
            self._scheduler.post(_SWEEP)

    def resolve(self, value: Any = None, error: BaseException | None = None) -> None:
        if self.over:
            return
        self.over, self._outcome = True, (value, error)
        self._resolved.release()
        if self.future:
            with suppress(InvalidStateError):  # The caller has just cancelled it.
                self.future.set_exception(error) if error else self.future.set_result(value)
            self.future = None


_SWEEP = None
"""In the inbox: some task has been cancelled."""


@dataclass(eq=False, slots=True)
class _PendingRequest:
    """One search or scoring."""

    task: ScheduledTask[Any]
    request: Any
    cost: int
    place: int | None = None
    """Of its answer in the task's reply, if that is a list."""


class Scheduler:
    """Other threads only `post`. Everything else is the driver's."""

    def __init__(self, backend: Backend, capacity: int) -> None:
        self.backend = backend
        self._capacity = self._free = capacity * _PLACE
        self._most_admitted = 4 * capacity + 256
        self._driver: _Driver[ScheduledTask[Any] | None] = _Driver()
        self._waiting: dict[Client, deque[ScheduledTask[Any] | _PendingRequest]] = {}
        self._whole: dict[int, _PendingRequest] = {}
        self._tickets = itertools.count()
        self._collecting = False
        self._stepped: SteppedSearches[_PendingRequest] = SteppedSearches(backend)
        self._scoring: deque[_PendingRequest] = deque()

    @property
    def running(self) -> int:
        """How many sentences hold a slot."""
        return len(self._whole) + len(self._stepped.running)

    def start(self, job: Job[T], client: Client) -> ScheduledTask[T]:
        """Queue a job, from any thread."""
        task = ScheduledTask(self, job, client)
        self.post(task)
        return task

    def submit(self, job: Job[T], client: Client) -> Future[T]:
        """The same, for a caller who needs a `Future`. Cancelling that frees the job's slots."""
        task = ScheduledTask(self, job, client)
        future = task.future = Future()
        future.add_done_callback(lambda _: task.cancel())
        self.post(task)
        return future

    def finish(self, timeout: float | None = None) -> None:
        """Wait until the work in hand is done and the driver has ended, and so has let go of the back end."""
        self._driver.finish(timeout)

    def post(self, message: ScheduledTask[Any] | None) -> None:
        """From any thread: a task that is new or can go on, or `_SWEEP`."""
        self._driver.inbox.append(message)
        if not self._collecting:
            self._driver.wake(self._drive)
        elif message is _SWEEP or message.client not in self._waiting:  # Behind a backlog, it can wait.
            self.backend.interrupt()

    def _drive(self) -> None:
        inbox = self._driver.inbox
        while inbox or self._waiting or self.running or self._scoring:
            self._read_inbox()
            more_to_admit = self._admit()
            busy = more_to_admit or bool(self._scoring or self._stepped.running)
            for _ in range(min(len(self._scoring), _SCORINGS_PER_STEP)):
                self._force(self._scoring.popleft())
            if self._stepped.running:
                for pending, outcome in self._stepped.step():
                    self._leave(pending, outcome)
            if self._whole:
                self._collect(wait=not busy)

    def _read_inbox(self) -> None:
        inbox, sweep = self._driver.inbox, False
        while inbox:
            task = inbox.popleft()
            if task is _SWEEP:
                sweep = True
            elif task.unfinished:  # It waited for a future.
                task.unfinished = 0
                self._queue(task.client).appendleft(task)
            else:
                self._queue(task.client).append(task)
        if sweep:
            self._drop_cancelled()

    def _drop_cancelled(self) -> None:
        for ticket in [ticket for ticket, pending in self._whole.items() if pending.task.over]:
            self.backend.cancel(ticket)
            self._leave(self._whole.pop(ticket))
        for pending in [pending for pending in self._stepped.running if pending.task.over]:
            self._stepped.remove(pending)
            self._leave(pending)

    def _queue(self, client: Client) -> deque[ScheduledTask[Any] | _PendingRequest]:
        return self._waiting.get(client) or self._waiting.setdefault(client, deque())

    def _admit(self) -> bool:
        """Start jobs and their requests while there is room. True if that was cut short."""
        if not self._waiting or not self._worth_refilling():
            return False
        whole: list[tuple[int, Request, bool]] = []
        stepped: dict[_PendingRequest, SearchRequest] = {}
        item = None
        for _ in range(self._most_admitted):  # Jobs that need no slot must not stall those running.
            item = self._next_in_turn()
            if item is None:
                break
            if isinstance(item, ScheduledTask):
                self._resume(item)
            elif item.task.over:
                item.task.job.close()
            else:
                client, request = item.task.client, item.request
                client.running += 1
                self._free -= item.cost
                if _is_ordinary(request) and self.backend.takes(request):
                    ticket = next(self._tickets)
                    self._whole[ticket] = item
                    whole.append((ticket, request, client.running <= _FEW_SENTENCES))
                    if len(whole) == _BEGUN_AT_ONCE:
                        self._begin(whole)
                        whole = []
                elif isinstance(request, ScoreRequest):
                    self._scoring.append(item)
                else:
                    stepped[item] = request
        if whole:
            self._begin(whole)
        if stepped:
            for pending, error in self._stepped.add(stepped):
                self._leave(pending, error)
        return item is not None

    def _worth_refilling(self) -> bool:
        """The encoder is faster on several sentences, so a lone client's backlog waits for a few places."""
        client, queue = next(iter(self._waiting.items()))
        if len(self._waiting) > 1 or not client.running:
            return True
        if client.batch_size:
            return client.batch_size - client.running >= min(len(queue), client.batch_size / 4)
        return self._free >= min(len(queue) * _PLACE, self._capacity // 5)

    def _next_in_turn(self) -> ScheduledTask[Any] | _PendingRequest | None:
        for client, queue in self._waiting.items():
            if client.batch_size:
                may_start = client.running < client.batch_size
            else:  # A newcomer may overfill the batch a little, and so need not wait for a sentence to end.
                may_start = self._free > (0 if client.running else -self._capacity // 4)
            if may_start:
                item = queue.popleft()
                if not queue:
                    del self._waiting[client]
                elif len(self._waiting) > 1 and isinstance(item, _PendingRequest):
                    self._waiting[client] = self._waiting.pop(client)  # Starting a job uses up no turn.
                return item
        return None

    def _resume(self, task: ScheduledTask[Any]) -> None:
        """Run a job until it has to wait again."""
        try:
            while not task.over:
                reply, task.reply = task.reply, None
                if self._set_aside(task, task.job.send(reply)):
                    return
        except StopIteration as stop:
            task.resolve(stop.value)
            return
        except BaseException as error:
            task.resolve(error=error)
        task.job.close()

    def _set_aside(self, task: ScheduledTask[Any], request: Any) -> bool:
        """Queue a job's request, ahead of its client's other work, unless the job can go on at once."""
        if isinstance(request, Future):
            task.unfinished = 1
            request.add_done_callback(lambda _: self.post(task))
            return True
        if isinstance(request, list):
            task.reply = [None] * len(request)
            queued = [_PendingRequest(task, each, _cost(each), place) for place, each in enumerate(request)]
        else:
            queued = [_PendingRequest(task, request, _cost(request))]
        if not queued:
            return False
        task.unfinished = len(queued)
        self._queue(task.client).extendleft(reversed(queued))
        return True

    def _leave(self, pending: _PendingRequest, answer: Any = None) -> None:
        """A request is over. In place of an answer it may have a failure, or None if it was cancelled."""
        task = pending.task
        task.client.running -= 1
        task.unfinished -= 1
        self._free += pending.cost
        if isinstance(answer, Exception):
            task.resolve(error=answer)
            self.post(_SWEEP)
        elif pending.place is not None:
            task.reply[pending.place] = answer
        else:
            task.reply = answer
        if task.over:
            task.job.close()
        elif not task.unfinished:
            self._resume(task)

    def _begin(self, requests: list[tuple[int, Request, bool]]) -> None:
        try:
            self.backend.begin(requests)
        except Exception as error:
            for ticket, _, _ in requests:
                self._leave(self._whole.pop(ticket), error)

    def _collect(self, wait: bool) -> None:
        self._collecting = wait
        try:
            outcomes = self.backend.collect(wait and not self._driver.inbox)
        except Exception as error:
            outcomes = [(ticket, error) for ticket in self._whole]
        self._collecting = False
        for ticket, outcome in outcomes:
            pending = self._whole.pop(ticket, None)
            if pending:
                self._leave(pending, outcome)

    def _force(self, pending: _PendingRequest) -> None:
        request, answer = pending.request, cast(Any, None)
        try:
            if not pending.task.over:
                answer = self.backend.force(request.source, request.target, request.attention)
        except Exception as error:
            answer = error
        self._leave(pending, answer)


def _is_ordinary(request: Request) -> bool:
    if isinstance(request, ScoreRequest):
        return True
    return request.search is None and request.options.sample_seed is None


def _cost(request: Request) -> int:
    width = _USUAL_WIDTH if isinstance(request, ScoreRequest) else request.options.beam
    length = 0 if isinstance(request.source, Window) else len(request.source)  # It is in no batch's cache.
    return max(_USUAL_WIDTH, width * _GREEDY_SEARCHES_A_PLACE) * max(_USUAL_LENGTH, length)


class _Driver(Generic[T]):
    """The thread on which a scheduler works. It exists while there is work, and lingers for a moment after.

    A caller may be interrupted by Ctrl-C between any two bytecodes. So callers only take single steps that
    are whole in themselves, and hold no lock; all other state belongs to the thread.
    """

    def __init__(self) -> None:
        self.inbox: deque[T] = deque()
        self._alive = threading.Lock()  # Held by the thread.
        self._bell: SimpleQueue[None] = SimpleQueue()
        self._asleep = False
        self._linger = _LINGER

    def wake(self, work: Callable[[], None]) -> None:
        """Call it after adding to the inbox. `work` empties that, and returns when it has no more to do."""
        if self._asleep:
            self._bell.put(None)
        elif not self._alive.locked():
            _Thread(self, work).start()

    def run(self, work: Callable[[], None]) -> None:
        # Of two threads that were started at once, one ends here.
        while self.inbox and self._alive.acquire(blocking=False):
            try:
                while self.inbox:
                    work()
                    self._sleep()
            finally:
                self._alive.release()

    def _sleep(self) -> None:
        while not self._bell.empty():
            self._bell.get()
        self._asleep = True
        if not self.inbox:
            with suppress(Empty):
                self._bell.get(timeout=self._linger)
        self._asleep = False

    def finish(self, timeout: float | None = None) -> None:
        """Wait until the work in hand is done and the thread has ended. It never lingers again."""
        self._linger = 0
        for thread in _threads():
            if thread.driver is self:
                self._bell.put(None)
                thread.join(timeout)


class _Thread(threading.Thread):
    """A daemon, so that its lingering delays no exit."""

    def __init__(self, driver: _Driver[Any], work: Callable[[], None]) -> None:
        super().__init__(target=driver.run, args=(work,), name="dragoman-driver", daemon=True)
        self.driver = driver


def _threads() -> list[_Thread]:
    return [each for each in threading.enumerate() if isinstance(each, _Thread) and each.is_alive()]


@atexit.register
def _finish_all() -> None:
    """The interpreter must not shut down under a native call, even one that only frees a back end."""
    while threads := _threads():
        threads[0].driver.finish()
