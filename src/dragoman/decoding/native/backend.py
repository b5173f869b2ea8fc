"""The back end on the C++ engine."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from dragoman import _native
from dragoman.architecture import Architecture
from dragoman.decoding.backend import Attention, Candidate, TargetScores
from dragoman.decoding.native.packing import Tensors, packed_model
from dragoman.errors import DragomanError
from dragoman.model_store.config import Direction
from dragoman.model_store.folder import ModelFolder


def chosen_kernels() -> str:
    """The kernel set that DRAGOMAN_KERNELS names, or else the fastest that passes its self-check."""
    try:
        return _native.choose_kernels(os.environ.get("DRAGOMAN_KERNELS", ""))
    except ValueError as error:
        raise DragomanError(f"DRAGOMAN_KERNELS: {error}.") from error


def engine_settings(architecture: Architecture, quantised: bool) -> dict[str, object]:
    return vars(architecture) | {
        "source_vocab_size": architecture.source_vocab_size or 0,
        "encoder_d_ff": architecture.inner_size("encoder"),
        "decoder_d_ff": architecture.inner_size("decoder"),
        "d_k": architecture.key_size,
        "d_v": architecture.value_size,
        "window": architecture.window or 0,
        "layer_norm": architecture.norm == "layer",
        "pre_norm": architecture.norm_place == "pre",
        "embedding_scale": architecture.d_model**0.5 if architecture.scale_embeddings else 1.0,
        "quantised": quantised,
    }


class NativeBackend:
    """Implements `Backend`. `screens` gives a direction's packed screen, which is empty for none."""

    def __init__(
        self,
        folder: ModelFolder,
        precision: str = "int8",
        threads: int = 1,
        screens: Callable[[Direction], Tensors] | None = None,
    ) -> None:
        self._folder = folder
        self._find_screen = screens or (lambda _: {})
        self._screens: dict[Direction, Tensors] = {}
        self._screen_numbers: dict[Direction, int] = {}
        quantised = precision == "int8"
        settings = engine_settings(folder.config.architecture, quantised)
        tensors = packed_model(folder, quantised)
        with self._reporting():
            self.engine = _native.Engine(settings, tensors, chosen_kernels(), threads)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise self._refusal(error) from error

    def _refusal(self, error: ValueError) -> DragomanError:
        return DragomanError(
            f"The engine cannot run {self._folder.path}: {error}. If the model is damaged, copy it again."
        )

    def prepare(self, direction: Direction) -> None:
        if direction not in self._screens:
            self._screens[direction] = self._find_screen(direction)

    def encode(self, sources: Sequence[Sequence[int]], directions: Sequence[Direction] = ()) -> list[int]:
        directions = directions or self._folder.config.directions[:1] * len(sources)
        with self._reporting():
            return self.engine.encode(sources, list(map(self._screen_number, directions)))

    def _screen_number(self, direction: Direction) -> int:
        """Only the thread that drives the engine may hand it a screen, so `prepare` cannot."""
        if direction not in self._screen_numbers:
            self.prepare(direction)
            screen = self._screens[direction]
            self._screen_numbers[direction] = self.engine.add_screen(screen) if screen else -1
        return self._screen_numbers[direction]

    def release(self, slot: int) -> None:
        self.engine.release(slot)

    def step(
        self,
        slots: Sequence[int],
        parents: Sequence[int],
        tokens: Sequence[int],
        counts: Sequence[int],
        scored: Mapping[int, Sequence[int]],
        states: np.ndarray | None = None,
    ) -> list[list[Candidate]]:
        """`states`, if given, is `[rows, d_model]` and receives the input of the output layer."""
        try:  # Not `_reporting`, which costs too much to pay for every token.
            return self.engine.step(slots, parents, tokens, counts, scored, states)
        except ValueError as error:
            raise self._refusal(error) from error

    def force(self, source: Sequence[int], target: Sequence[int], attention: bool = False) -> TargetScores:
        config = self._folder.config
        maps = []
        if attention:
            architecture, keys, queries = config.architecture, len(source), len(target)
            maps = [
                np.zeros((layers, architecture.heads, rows, columns), np.float32)
                for layers, rows, columns in (
                    (architecture.encoder_layers, keys, keys),
                    (0 if architecture.ssru else architecture.decoder_layers, queries, queries),
                    (architecture.decoder_layers, queries, keys),
                )
            ]
        with self._reporting():
            log_probs = self.engine.force(source, [config.tokens.start, *target], *maps)
        return TargetScores(log_probs, Attention(*maps) if attention else None)
