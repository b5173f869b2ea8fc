"""The paper's beam search (§6.1), with a record of every hypothesis that it kept."""

from collections.abc import Sequence
from dataclasses import dataclass

from dragoman.decoding.backend import Candidate, Hypothesis, SearchOptions, SearchRequest
from dragoman.decoding.engine import Engine
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.decoding.search import BeamSearch
from dragoman.model_store.config import SearchDefaults
from dragoman.model_store.directions import Framing


@dataclass(frozen=True)
class Kept:
    """A hypothesis in the beam."""

    ids: tuple[int, ...]
    """With the end token, if it has ended."""
    log_prob: float


class RecordedSearch(BeamSearch):
    def __init__(self, request: SearchRequest) -> None:
        super().__init__(request)
        self.options = request.options
        self.steps: list[list[Kept]] = []

    def advance(self, rows: Sequence[Sequence[Candidate]]) -> None:
        earlier = len(self._finished)
        super().advance(rows)
        kept = [Kept(ids, log_prob) for log_prob, ids in self._live]
        kept += [Kept(self.written(each), each.log_prob) for each in self._finished[earlier:]]
        if kept:
            self.steps.append(sorted(kept, key=lambda each: -each.log_prob))

    def written(self, hypothesis: Hypothesis) -> tuple[int, ...]:
        return (*hypothesis.ids, *[self._framing.end] * hypothesis.ended)


def search(engine: Engine, source: Sequence[int], framing: Framing) -> RecordedSearch:
    """With the paper's settings, whatever the model's own are, and until all of the beam has ended."""
    paper = SearchDefaults()
    longest = paper.longest_output(len(source), framing.longest)
    options = SearchOptions(paper.beam, paper.length_penalty, longest, n_best=paper.beam)
    recorded = RecordedSearch(SearchRequest(source, framing, options))

    def job() -> Job[None]:
        yield SearchRequest(source, framing, options, search=lambda _: recorded)

    list(engine.run([job()]))
    return recorded
