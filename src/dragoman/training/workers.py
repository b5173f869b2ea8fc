"""The processes of a run: their group under torchrun, and how a signal stops them."""

import os
import signal
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

import torch
from torch import distributed

from dragoman.errors import DragomanError
from dragoman.torch_runtime.devices import find_device

T = TypeVar("T")

_PATIENCE = timedelta(hours=6)  # The others wait this long while the leader prepares a large corpus.
_SECONDS_BETWEEN_ANSWERS = 0.01
_ECHO_SECONDS = 1.0  # Supervisors signal both a process and its group. That is one request, not two.


@dataclass(frozen=True)
class Workers:
    """A lone process is a group of one."""

    device: torch.device
    rank: int = 0
    count: int = 1

    @property
    def leads(self) -> bool:
        """The leader alone writes files, validates and reports."""
        return self.rank == 0

    def total(self, values: Sequence[float]) -> list[float]:
        """Each value, summed over the workers."""
        if self.count == 1:
            return list(values)
        summed = torch.tensor(values, dtype=torch.float64)
        distributed.all_reduce(summed)
        return summed.tolist()

    def by_leader(self, work: Callable[[], T]) -> T:
        """Let the leader do `work`, and give everyone its result or its DragomanError."""
        if self.count == 1:
            return work()
        outcome: list = [None, None]
        if self.leads:
            try:
                outcome[0] = work()
            except DragomanError as error:
                outcome[1] = str(error)
        distributed.broadcast_object_list(outcome, device=torch.device("cpu"))
        if outcome[1] is not None:
            raise DragomanError(outcome[1])
        return outcome[0]


@contextmanager
def process_group(device_name: str | None) -> Iterator[Workers]:
    """This process's place among the workers that torchrun started, if it did."""
    device = find_device(device_name)
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Workers(device)
        return
    if device.type == "mps":
        raise DragomanError("Several processes cannot share an MPS device. Run one, or use --device cpu.")
    if device.type == "cuda":
        device = find_device(f"cuda:{os.environ.get('LOCAL_RANK', '0')}")
        torch.cuda.set_device(device)
    store, rank, count = next(distributed.rendezvous("env://", timeout=_PATIENCE))
    distributed.init_process_group(
        "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo",
        store=distributed.PrefixStore(_new_prefix(store, rank, count), store),
        rank=rank,
        world_size=count,
        timeout=_PATIENCE,
    )
    in_step = False
    try:
        yield Workers(device, distributed.get_rank(), distributed.get_world_size())
        in_step = True
    except RuntimeError as error:
        if not (isinstance(error, distributed.DistError) or "gloo" in str(error)):
            raise
        raise DragomanError(
            f"Lost contact with another worker ({str(error).splitlines()[0][-200:]}). "
            "The same command resumes from the last save."
        ) from error
    finally:
        # Ending NCCL waits for the others, who wait for a failed worker's gradients. That worker must
        # report and exit instead, so that torchrun stops the rest.
        if in_step or device.type != "cuda":
            distributed.destroy_process_group()


def _new_prefix(store: distributed.Store, rank: int, count: int) -> str:
    """After a restart, torchrun's store still holds the dead workers' addresses, under the same keys.

    Machines count restarts differently, so the leader makes up a prefix. It answers each worker under a key
    that the worker has made up, where no earlier answer can lie.
    """
    own = uuid.uuid4().hex
    if rank:
        store.set(f"asking/{rank}", own)
        prefix = store.get(own).decode()
        store.set(f"{prefix}/joined/{rank}", "")
        return prefix
    for other in range(1, count):
        while not store.check([f"{own}/joined/{other}"]):
            store.set(store.get(f"asking/{other}").decode(), own)
            time.sleep(_SECONDS_BETWEEN_ANSWERS)
    return own


@dataclass
class StopRequest:
    number: int = 0
    """The signal, or 0 while none has come."""
    _since: float = 0.0

    def receive(self, number: int, _: object) -> None:
        if not self.number:
            self.number, self._since = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() - self._since > _ECHO_SECONDS:
            raise KeyboardInterrupt


@contextmanager
def deferred_signals() -> Iterator[StopRequest]:
    """Hold back Ctrl-C and SIGTERM for the block to save the run, and let them take their course after it."""
    request = StopRequest()
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    before = {number: signal.signal(number, request.receive) for number in numbers}
    try:
        yield request
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
    if request.number == signal.SIGTERM:
        signal.raise_signal(signal.SIGTERM)
    if request.number:
        raise KeyboardInterrupt
