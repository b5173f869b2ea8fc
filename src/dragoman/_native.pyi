"""The compiled engine: native/bindings.cpp."""

from collections.abc import Mapping, Sequence

import numpy as np

class Engine:
    def __init__(
        self, settings: dict[str, object], tensors: Mapping[str, np.ndarray], kernels: str, threads: int, /
    ) -> None: ...
    @property
    def kernels(self) -> str: ...
    @property
    def cached_tokens(self) -> int: ...
    def add_screen(self, tensors: Mapping[str, np.ndarray], /) -> int: ...
    def encode(self, sources: Sequence[Sequence[int]], screens: Sequence[int], /) -> list[int]: ...
    def release(self, slot: int, /) -> None: ...
    def step(
        self,
        slots: Sequence[int],
        parents: Sequence[int],
        tokens: Sequence[int],
        counts: Sequence[int],
        scored: Mapping[int, Sequence[int]],
        states: np.ndarray | None = None,
    ) -> list[list[tuple[float, int]]]: ...
    def force(
        self,
        source: Sequence[int],
        target: Sequence[int],
        encoder: np.ndarray | None = None,
        decoder: np.ndarray | None = None,
        cross: np.ndarray | None = None,
    ) -> list[float]: ...
    def take_profile(self) -> dict[str, tuple[float, float]]: ...

def multiply(
    kernels: str, matrix: Mapping[str, np.ndarray], x: np.ndarray, y: np.ndarray, repeats: int = 1
) -> None: ...
def choose_kernels(name: str, /) -> str: ...
def supported_kernels() -> list[str]: ...
