"""The back end on the C++ engine."""

import dataclasses
import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from dragoman import _native
from dragoman.architecture import FRAMES_PER_POSITION, Architecture
from dragoman.decoding.backend import (
    Attention,
    Candidate,
    Hypothesis,
    Outcome,
    Request,
    ScoreRequest,
    SearchRequest,
    TargetScores,
    Window,
)
from dragoman.decoding.native.cache import packed_model
from dragoman.decoding.native.packing import Tensors, pack_model
from dragoman.errors import DragomanError
from dragoman.model_store.config import Direction, ModelConfig
from dragoman.model_store.folder import ModelFolder

_KNOWN_SETTINGS = """
vocab_size source_vocab_size encoder_layers decoder_layers d_model d_ff decoder_d_ff heads d_k d_v norm
norm_place norm_epsilon embedding_norm positions first_position max_positions relative_buckets
relative_max_distance window ssru activation gated attention_bias feed_forward_bias output_bias tied_output
scale_embeddings scale_attention scale_output mel_bins max_source_positions
"""
_NO_SHORTLIST = -1
_MOST_KEPT_WEIGHTS = 1 << 22  # Of attention, in one search. They grow with the square of the length.


def chosen_kernels() -> str:
    """The kernel set that DRAGOMAN_KERNELS names, or else the fastest that passes its self-check."""
    try:
        return _native.choose_kernels(os.environ.get("DRAGOMAN_KERNELS", ""))
    except ValueError as error:
        raise DragomanError(f"DRAGOMAN_KERNELS: {error}.") from error


def unknown_settings(architecture: Architecture) -> list[str]:
    """Fields that someone has added to `Architecture` and set, which the engine would ignore."""
    added = (each for each in dataclasses.fields(architecture) if each.name not in _KNOWN_SETTINGS.split())
    return [each.name for each in added if getattr(architecture, each.name) != each.default]


def engine_settings(architecture: Architecture, quantised: bool) -> dict[str, object]:
    if unknown := unknown_settings(architecture):
        raise DragomanError(
            f"The native engine does not know the setting '{unknown[0]}'. Use --backend torch."
        )
    return vars(architecture) | {
        "positions": "relative" if architecture.positions == "none" else architecture.positions,
        "source_vocab_size": architecture.source_vocab_size or 0,
        "encoder_d_ff": architecture.inner_size("encoder"),
        "decoder_d_ff": architecture.inner_size("decoder"),
        "d_k": architecture.key_size,
        "d_v": architecture.value_size,
        "mel_bins": architecture.mel_bins or 0,
        "max_source_positions": architecture.position_count("encoder"),
        "written_tokens": architecture.vocab_size,
        "window": architecture.window or 0,
        "layer_norm": architecture.norm == "layer",
        "pre_norm": architecture.norm_place == "pre",
        "embedding_scale": architecture.d_model**0.5 if architecture.scale_embeddings else 1.0,
        "quantised": quantised,
        "separate_pool": False,
    }


def native_log_probs(
    config: ModelConfig, weights: Mapping[str, np.ndarray], source: Sequence[int], target: Sequence[int]
) -> list[float]:
    """Each target token's, in float32, for weights that are in no folder yet. Empty if the engine refuses."""
    try:
        settings = engine_settings(config.architecture, quantised=False)
        engine = _native.Engine(settings, pack_model(config, weights, quantised=False), chosen_kernels(), 1)
        return engine.force(source, [config.tokens.start, *target], False)[0]
    except ValueError:  # Such as an activation that someone has added.
        return []


class NativeBackend:
    """Implements `Backend`. `shortlists` gives a direction's packed shortlist, empty for none."""

    def __init__(
        self,
        folder: ModelFolder,
        precision: str = "int8",
        threads: int = 1,
        shortlists: Callable[[Direction], Tensors] | None = None,
        separate_pool: bool = False,
    ) -> None:
        if torch_only := folder.config.torch_only:
            raise DragomanError(
                f"Only PyTorch can run {folder.path}: {torch_only.reason}. "
                "Leave out --backend native and --precision int8."
            )
        self._folder = folder
        self._find_shortlist = shortlists or (lambda _: {})
        self._shortlists: dict[Direction, Tensors] = {}
        self._shortlist_numbers: dict[Direction, int] = {}
        self._refused: list[tuple[int, Outcome]] = []
        quantised = precision == "int8"
        settings = engine_settings(folder.config.architecture, quantised) | {"separate_pool": separate_pool}
        if folder.config.speech:
            settings["written_tokens"] = folder.config.tokens.end + 1
        tensors = packed_model(folder, quantised)
        with self._reporting():
            self.engine = _native.Engine(settings, tensors, chosen_kernels(), threads)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise self._refusal(error) from error

    def _refusal(self, error: ValueError | str) -> DragomanError:
        return DragomanError(
            f"The engine cannot run {self._folder.path}: {error}. If the model is damaged, copy it again."
        )

    def prepare(self, direction: Direction) -> None:
        if direction not in self._shortlists:
            self._shortlists[direction] = self._find_shortlist(direction)

    def window(self, features: np.ndarray) -> Window:
        """From any thread. `features` is `[mel_bins, frames]`, and is copied."""
        with self._reporting():
            audio = self.engine.audio(np.ascontiguousarray(features.T, np.float32))
        return Window(audio, range(features.shape[1] // FRAMES_PER_POSITION))

    def encode(self, sources: Sequence[Sequence[int]], directions: Sequence[Direction] = ()) -> list[int]:
        directions = directions or self._folder.config.directions[:1] * len(sources)
        with self._reporting():
            return self.engine.encode(
                list(map(_source, sources)), list(map(self._shortlist_number, directions))
            )

    def _shortlist_number(self, direction: Direction) -> int:
        """Only the thread that drives the engine may hand it a shortlist, so `prepare` cannot."""
        number = self._shortlist_numbers.get(direction)
        if number is None:
            self.prepare(direction)
            shortlist = self._shortlists[direction]
            number = self._shortlist_numbers[direction] = (
                self.engine.add_shortlist(shortlist) if shortlist else _NO_SHORTLIST
            )
        return number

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

    def step_with_states(
        self,
        slots: Sequence[int],
        parents: Sequence[int],
        tokens: Sequence[int],
        counts: Sequence[int],
        scored: Mapping[int, Sequence[int]],
    ) -> tuple[list[list[Candidate]], np.ndarray]:
        states = np.empty((len(tokens), self._folder.config.architecture.d_model), np.float32)
        return self.step(slots, parents, tokens, counts, scored, states), states

    def force(self, source: Sequence[int], target: Sequence[int], attention: bool = False) -> TargetScores:
        with self._reporting():
            return _scores(*self.engine.force(source, [self._folder.config.tokens.start, *target], attention))

    def takes(self, request: Request) -> bool:
        return True

    def begin(self, requests: Sequence[tuple[int, Request, bool]]) -> None:
        for ticket, request, urgent in requests:
            try:
                if isinstance(request, ScoreRequest):
                    target = [self._folder.config.tokens.start, *request.target]
                    self.engine.add_scoring(ticket, urgent, request.source, target, request.attention)
                else:
                    # A window's next request is worth more than a trip to Python costs.
                    self._add_search(ticket, urgent or isinstance(request.source, Window), request)
            except ValueError as error:
                self._refused.append((ticket, self._refusal(error)))
            except Exception as error:
                self._refused.append((ticket, error))
        self.engine.begin()

    def _add_search(self, ticket: int, urgent: bool, search: SearchRequest) -> None:
        framing, options, steering = search.framing, search.options, search.options.steering
        shortlist = self._shortlist_number(framing.direction)
        if not options.lexicon and "lexicon.targets" in self._shortlists[framing.direction]:
            shortlist = _NO_SHORTLIST
        heads = [each.layer * self._folder.config.architecture.heads + each.head for each in options.heads]
        self.engine.add_search(
            ticket, urgent, _source(search.source), shortlist,
            framing.start, framing.end, framing.target_prefix,
            options.beam, options.length_penalty, options.max_length, options.n_best, options.margin,
            tuple(options.banned), options.attention and (bool(heads) or self._fits_attention(search)),
            options.trace, (steering.states, steering.votes, steering.tuning) if steering else None,
            framing.context, framing.banned_first, heads, options.token_log_probs, options.scored,
        )  # fmt: skip

    def _fits_attention(self, search: SearchRequest) -> bool:
        model, options = self._folder.config.architecture, search.options
        rows = options.beam * options.max_length
        return rows * model.decoder_layers * model.heads * len(search.source) <= _MOST_KEPT_WEIGHTS

    def collect(self, wait: bool) -> list[tuple[int, Outcome]]:
        outcomes, self._refused = self._refused, []
        for ticket, found in self.engine.collect(wait and not outcomes):
            if isinstance(found, list):
                outcomes.append((ticket, list(itertools.starmap(Hypothesis, found))))
            elif isinstance(found, tuple):
                outcomes.append((ticket, _scores(*found)))
            else:
                outcomes.append((ticket, self._refusal(found) if found else MemoryError()))
        return outcomes

    def cancel(self, ticket: int) -> None:
        self.engine.cancel(ticket)

    def interrupt(self) -> None:
        self.engine.interrupt()


def _source(source: Sequence[int]) -> "Sequence[int] | tuple[_native.Audio, int, int]":
    return (
        (source.audio, source.positions.start, source.positions.stop)
        if isinstance(source, Window)
        else source
    )


def _scores(log_probs: list[float], maps: list[np.ndarray]) -> TargetScores:
    return TargetScores(log_probs, Attention(*maps) if maps else None)
