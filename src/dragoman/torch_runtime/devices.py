"""Where PyTorch computes: on which device, and with how many threads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from dragoman.errors import DragomanError


def find_device(name: str | None) -> torch.device:
    """The named device. With no name, CUDA if there is a card. MPS is untested, so it must be named."""
    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    present = [kind for kind, count in counts.items() if count]
    kind, _, index = (name or ("cuda" if counts["cuda"] else "cpu")).partition(":")
    if kind not in counts or (index and not (index.isascii() and index.isdigit())):
        raise DragomanError(f"'{name}' is not a device. Use cpu, cuda, cuda:N or mps.")
    if os.environ.get("DRAGOMAN_ASSIGNED_GPU"):  # A cluster shows each worker only its own card.
        index = ""
    if int(index or 0) >= counts[kind]:
        raise DragomanError(
            f"PyTorch {torch.__version__} finds no device '{name}' here. Choose from: {', '.join(present)}."
        )
    return torch.device(kind, int(index)) if index and kind == "cuda" else torch.device(kind)


@contextmanager
def computing_on(threads: int | None) -> Iterator[None]:
    """With gradients. The caller's threads and random numbers come back afterwards."""
    before = torch.get_num_threads()
    if threads:
        torch.set_num_threads(threads)
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(before)
