"""What a job can ask of a model, and what a back end must offer to answer it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, overload

import numpy as np

from dragoman.decoding.steering import Candidate as Candidate
from dragoman.decoding.steering import Steering
from dragoman.model_store.config import Direction, Head
from dragoman.model_store.directions import Framing

FIRST = -1
"""The parent of a row that starts a new output."""


@dataclass(frozen=True)
class Window(Sequence[int]):
    """Audio as a source: the sequence of those of its encoder's positions that the decoder attends to.

    It is encoded at its first request, and that is kept while it or any slice of it is held.
    """

    audio: Any
    """The back end's own."""
    positions: range

    def __len__(self) -> int:
        return len(self.positions)

    @overload
    def __getitem__(self, index: int) -> int: ...
    @overload
    def __getitem__(self, index: slice) -> "Window": ...
    def __getitem__(self, index: int | slice) -> "int | Window":
        return (
            Window(self.audio, self.positions[index]) if isinstance(index, slice) else self.positions[index]
        )


@dataclass(frozen=True)
class SearchOptions:
    beam: int
    length_penalty: float
    max_length: int
    """In tokens, the end token included."""
    n_best: int = 1
    margin: float = math.inf
    """Drop hypotheses this many nats behind the leader: an approximation that saves rows."""
    banned: frozenset[int] = frozenset()
    lexicon: bool = True
    """Whether the model's lexicon, where it is in use, limits the tokens. A stepped search ignores it."""
    attention: bool = False
    """Keep each hypothesis's cross-attention, if the back end can do so at little cost."""
    sample_seed: int | None = None
    """Draw each token from the few likeliest, with no beam. The seed and the source fix the draws.

    A search under constraints ignores it.
    """
    steering: Steering | None = None
    trace: bool = False
    """Keep what the model makes of each token of the framing's `target_prefix`, to steer other searches."""

    # Only the native engine's own search heeds the rest.
    heads: tuple[Head, ...] = ()
    """If any are given, `attention` keeps only their mean, as one head, even of a cut-off output."""
    token_log_probs: bool = False
    scored: tuple[int, ...] = ()
    """Tokens to score in the place of the first one of the framing's `target_prefix`."""

    def penalty(self, length: int) -> float:
        return ((5 + length) / 6) ** self.length_penalty


@dataclass(frozen=True)
class Hypothesis:
    ids: tuple[int, ...]
    """Without the end token."""
    log_prob: float
    score: float
    """`log_prob` over the length penalty."""
    ended: bool
    """False if the length limit cut it off."""
    cross: np.ndarray | None = field(default=None, compare=False, repr=False)
    """If it was kept: `Attention.cross`, for these ids and the end token."""
    trace: tuple[np.ndarray, np.ndarray] | None = field(default=None, compare=False, repr=False)
    """If it was kept: the state before each token of the prefix, and its vote, which has no weight yet."""
    token_log_probs: list[float] | None = field(default=None, compare=False, repr=False)
    """If they were kept: those of the ids and any end token."""
    scored: list[float] | None = field(default=None, compare=False, repr=False)
    """The log-probabilities of `SearchOptions.scored`."""


class Search(Protocol):
    """A search that the scheduler steps from Python. The lists describe its rows for the next step."""

    tokens: list[int]
    """Each row's last token. Empty once the search is over."""
    parents: list[int]
    """Each row's index among this search's previous rows, or `FIRST`."""
    count: int
    """How many best tokens every row wants."""
    scored: Mapping[int, Sequence[int]]
    """By row: tokens to score whatever their rank."""

    @property
    def hypotheses(self) -> list[Any]:
        """The answer to its request, best first, once it is over."""

    def advance(self, rows: Sequence[Sequence[Candidate]]) -> None:
        """Take the back end's answer, and set up the next step."""


@dataclass(frozen=True)
class SearchRequest:
    """Its answer is a list of hypotheses, best first."""

    source: Sequence[int]
    framing: Framing
    options: SearchOptions
    search: Callable[["SearchRequest"], Search] | None = None
    """Starts a search with rules of its own, in at most `options.beam` rows. None asks for beam search."""


@dataclass(frozen=True)
class Attention:
    """Attention weights, each `[layers, heads, queries, keys]`.

    Decoder position t has read the start token and `target[:t]`, and is about to write `target[t]`.
    """

    encoder: np.ndarray
    decoder: np.ndarray
    cross: np.ndarray


class AttentionByPlace(Attention):
    """For a model that has no attention of ours. `cross` only runs along the diagonal."""


@dataclass(frozen=True)
class ScoreRequest:
    """Its answer is the `TargetScores`."""

    source: Sequence[int]
    target: Sequence[int]
    attention: bool = False


@dataclass(frozen=True)
class TargetScores:
    """What the model makes of a given output."""

    log_probs: list[float]
    """One for each target token, from the full output layer."""
    attention: Attention | None = None


Request = SearchRequest | ScoreRequest

Outcome = list[Hypothesis] | TargetScores | Exception
"""A request's answer, or why this one request failed."""


class Backend(Protocol):
    """It works in two ways, and one thread, the scheduler's driver, may use both by turns.

    From `takes` to `interrupt`, it runs requests whole, with no Python between the steps, on threads of its
    own or only during `collect`. From `encode` to `force`, it holds encoded sentences in numbered slots, and
    the key/value caches of the live hypotheses (rows), for a `Search` that asks for each step.
    """

    def prepare(self, direction: Direction) -> None:
        """Do, on any thread, what the first source of this direction would otherwise wait for."""

    def takes(self, request: Request) -> bool:
        """Whether to `begin` this request. Otherwise the scheduler uses `step` or `force`.

        No search that samples, or has rules of its own, is offered.
        """

    def begin(self, requests: Sequence[tuple[int, Request, bool]]) -> None:
        """Queue (ticket, request, urgent). An urgent request's caller has little else in flight."""

    def collect(self, wait: bool) -> list[tuple[int, Outcome]]:
        """The tickets that are over, each once. There may be none, as after one step of a batch on a device.

        A back end with its own threads sleeps, if `wait` is set, until it has outcomes or is interrupted.
        """

    def cancel(self, ticket: int) -> None:
        """Drop a request that has not been collected. If its ticket still comes back, that is ignored."""

    def interrupt(self) -> None:
        """From any thread: end the wait in `collect`, or else the next one."""

    def encode(self, sources: Sequence[Sequence[int]], directions: Sequence[Direction] = ()) -> list[int]:
        """Encode each source into a free slot, and return the slots. Its direction may pick a shortlist."""

    def release(self, slot: int) -> None:
        """Free a slot that no later row will name."""

    def step(
        self,
        slots: Sequence[int],
        parents: Sequence[int],
        tokens: Sequence[int],
        counts: Sequence[int],
        scored: Mapping[int, Sequence[int]],
    ) -> list[list[Candidate]]:
        """Advance any set of hypotheses by one token.

        Row r continues row `parents[r]` of the previous call (or starts, with `FIRST`) by reading
        `tokens[r]`, and attends to `slots[r]`. Rows of the previous call that nobody continues are dropped.
        A row's answer is its `counts[r]` best next tokens, best first (fewer if the vocabulary runs out),
        and then the tokens `scored.get(r, ())` in that order, whatever their rank.
        """

    def step_with_states(
        self,
        slots: Sequence[int],
        parents: Sequence[int],
        tokens: Sequence[int],
        counts: Sequence[int],
        scored: Mapping[int, Sequence[int]],
    ) -> tuple[list[list[Candidate]], np.ndarray]:
        """Also each row's input of the output layer, in float32. It is zero where a model hides that."""

    def force(self, source: Sequence[int], target: Sequence[int], attention: bool = False) -> TargetScores:
        """Run the decoder over all of `target` at once. Live rows and slots are left as they are."""
