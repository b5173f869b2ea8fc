"""The compiled engine: native/bindings.cpp and native/training_bindings.cpp."""

from collections.abc import Mapping, Sequence

import numpy as np
from torch import Tensor

_Hypothesis = tuple[
    tuple[int, ...],
    float,
    float,
    bool,
    np.ndarray | None,
    tuple[np.ndarray, np.ndarray] | None,
    list[float] | None,
    list[float] | None,
]
_Scores = tuple[list[float], list[np.ndarray]]

class Audio: ...

_Source = Sequence[int] | tuple[Audio, int, int]

class Engine:
    def __init__(
        self, settings: dict[str, object], tensors: Mapping[str, np.ndarray], kernels: str, threads: int, /
    ) -> None: ...
    @property
    def kernels(self) -> str: ...
    @property
    def cached_tokens(self) -> int: ...
    def add_shortlist(self, tensors: Mapping[str, np.ndarray], /) -> int: ...
    def audio(self, features: np.ndarray, /) -> Audio: ...
    def encode(self, sources: Sequence[_Source], shortlists: Sequence[int], /) -> list[int]: ...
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
    def force(self, source: Sequence[int], target: Sequence[int], attention: bool, /) -> _Scores: ...
    def add_search(
        self,
        ticket: int,
        urgent: bool,
        source: _Source,
        shortlist: int,
        start: int,
        end: int,
        prefix: Sequence[int],
        beam: int,
        length_penalty: float,
        max_length: int,
        n_best: int,
        margin: float,
        banned: Sequence[int],
        attention: bool,
        trace: bool,
        steering: tuple[np.ndarray, np.ndarray, Sequence[float]] | None,
        context: Sequence[int] = (),
        banned_first: Sequence[int] = (),
        heads: Sequence[int] = (),
        token_log_probs: bool = False,
        scored: Sequence[int] = (),
        /,
    ) -> None: ...
    def add_scoring(
        self, ticket: int, urgent: bool, source: Sequence[int], target: Sequence[int], attention: bool, /
    ) -> None: ...
    def begin(self) -> None: ...
    def collect(self, wait: bool, /) -> list[tuple[int, list[_Hypothesis] | _Scores | str | None]]: ...
    def cancel(self, ticket: int, /) -> None: ...
    def interrupt(self) -> None: ...
    def take_profile(self) -> dict[str, tuple[float, float]]: ...

class Training:
    def __init__(self, kernels: str, parallel_for: int, /) -> None: ...
    def attend(
        self,
        projections: Sequence[Tensor],
        query_starts: Tensor,
        key_starts: Tensor,
        heads: int,
        causal: bool,
        scale: float,
        output: Tensor,
        gradients: Sequence[Tensor] | None,
        /,
    ) -> None: ...
    def dropout(self, x: Tensor, y: Tensor, chance: float, seed: int, /) -> None: ...
    def cross_entropy(
        self, logits: Tensor, targets: Tensor, smoothing: float, share: float, nll: Tensor, /
    ) -> None: ...
    def multiply(
        self, left: Tensor, right: Tensor, addend: Tensor | None, output: Tensor, threads: int, /
    ) -> None: ...

def multiply(
    kernels: str, matrix: Mapping[str, np.ndarray], x: np.ndarray, y: np.ndarray, repeats: int = 1
) -> None: ...
def choose_kernels(name: str, /) -> str: ...
def supported_kernels() -> list[str]: ...
