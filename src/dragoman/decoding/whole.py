"""What a back end offers if it can run a request from start to end, with no Python between its steps."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from dragoman.decoding.backend import Backend, ScoreRequest, TargetScores
from dragoman.decoding.search import BeamSearch, Hypothesis

Request = BeamSearch | ScoreRequest
"""A search here is an ordinary one: its `source`, `framing` and `options` say all there is to say."""

Outcome = list[Hypothesis] | TargetScores | Exception
"""What `BeamSearch.hypotheses` or `Backend.force` would give, or why this one request failed."""


@runtime_checkable
class WholeBackend(Backend, Protocol):
    """It may work on threads of its own, or only during `collect`.

    The scheduler's driver makes every call but `interrupt`. In between, it may `step` other searches.
    """

    def takes(self, request: Request) -> bool:
        """Whether to `begin` this request. Otherwise the scheduler uses `step` or `force`."""

    def begin(self, requests: Sequence[tuple[int, Request, bool]]) -> None:
        """Queue (ticket, request, urgent). An urgent request's caller has little else in work."""

    def collect(self, wait: bool) -> list[tuple[int, Outcome]]:
        """The tickets that are over, each once. There may be none, as after one step of a batch on a device.

        A back end with its own threads sleeps, if `wait` is set, until it has outcomes or is interrupted.
        """

    def cancel(self, ticket: int) -> None:
        """Drop a request that has not been collected. If its ticket still comes back, that is ignored."""

    def interrupt(self) -> None:
        """From any thread: end the wait in `collect`, or else the next one."""
