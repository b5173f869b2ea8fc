"""`BeamSearch` for a batch of sentences, as operations on tensors, so that it stays on the device.

The sentences start together. The host asks only now and then which of them are over.
"""

import dataclasses
import math
from collections.abc import Hashable, Mapping

import torch
from torch import Tensor

from dragoman.decoding.backend import Hypothesis, SearchRequest
from dragoman.decoding.torch.ensemble import Ensemble, EnsembleDecoder
from dragoman.decoding.torch.incremental import Room, Step
from dragoman.torch_runtime.packing import BatchLayout


def batch_key(search: SearchRequest) -> Hashable:
    """Searches can share a batch if this is equal."""
    framing = search.framing
    return dataclasses.replace(search.options, max_length=0), framing.start, len(framing.target_prefix)


def room_for(searches: list[SearchRequest]) -> Room:
    source_length = max(len(search.source) for search in searches)
    columns = max(search.options.max_length for search in searches)
    return Room(len(searches), searches[0].options.beam, source_length, max(columns, 1))


def _is_live(totals: Tensor) -> Tensor:
    return totals > -math.inf  # One operation, where `isfinite` takes four.


@dataclasses.dataclass
class _SearchState:
    """The state of the searches. Each tensor has a row for each sentence."""

    tokens: Tensor
    parents: Tensor
    totals: Tensor
    """The log-probability of each beam's hypothesis, or −∞ where none is live."""
    width: Tensor
    """The beam's width, less the hypotheses that are finished."""
    best: Tensor
    """The n best scores among those."""
    max_length: Tensor
    last_penalty: Tensor
    prefix: Tensor
    history: Tensor
    """`[sentences, steps, beams, 3]`: token, parent, and the total if it finished there. One transfer
    fetches it, and float32 holds any id exactly."""


class BatchSearch:
    def __init__(
        self, ensemble: Ensemble, searches: Mapping[int, SearchRequest], steps_per_sync: int
    ) -> None:
        """`searches` are by ticket, and stay in `self.searches` until they are over.

        A sync at every step lets each compute only its live beams. Otherwise all beams are computed.
        """
        self.searches = dict(searches)
        self._steps_per_sync = steps_per_sync
        self._tickets = list(searches)  # In the grid's order.
        self._length = 0
        each = list(searches.values())
        self._options, self._framing = each[0].options, each[0].framing
        self._room = room = room_for(each)
        self._range = torch.arange(max(room), device=ensemble.device)
        whole, real = self._range, self._range.float()  # To make tensors like these.
        self._unwanted = whole.new_tensor(sorted(self._options.banned))
        self._decoder = EnsembleDecoder(ensemble, room, in_lockstep=True)
        self._decoder.encode([search.source for search in each], self._range[: room.sentences])

        grid = room.sentences, room.beams
        self._state = _SearchState(
            tokens=whole.new_full(grid, self._framing.start),
            parents=whole.new_zeros(grid),
            totals=real.new_zeros(grid).masked_fill(self._range[: room.beams] > 0, -math.inf),
            width=whole.new_full((room.sentences, 1), room.beams),
            best=real.new_full((room.sentences, self._options.n_best), -math.inf),
            max_length=whole.new_tensor([[search.options.max_length] for search in each]),
            last_penalty=real.new_tensor([[s.options.penalty(s.options.max_length)] for s in each]),
            prefix=whole.new_tensor([search.framing.target_prefix for search in each]),
            history=real.new_zeros(room.sentences, room.columns, room.beams, 3),
        )
        self._rows = self._rows_to_compute()

    def advance(self) -> list[tuple[int, list[Hypothesis]]]:
        """Take steps until the next sync, and return the searches that are over."""
        for _ in range(min(self._steps_per_sync, self._room.columns - self._length)):
            self._step()
        is_live = _is_live(self._state.totals).any(dim=1).tolist()
        running = {index: ticket for index, ticket in enumerate(self._tickets) if ticket in self.searches}
        over = [index for index in running if not is_live[index]]
        histories = self._state.history[over, : self._length].tolist() if over else []
        found = [
            (running[index], self._hypotheses(steps)) for index, steps in zip(over, histories, strict=True)
        ]
        for index in over:
            del self.searches[running.pop(index)]
        # Dropping sentences copies the others' caches. By halves, that is one copy in all.
        if 0 < len(running) <= len(self._tickets) // 2:
            self._keep(list(running))
        elif self._steps_per_sync == 1:
            self._rows = self._rows_to_compute()
        return found

    def _rows_to_compute(self) -> BatchLayout:
        is_live = _is_live(self._state.totals)
        return BatchLayout(is_live if self._steps_per_sync == 1 else torch.ones_like(is_live))

    def _keep(self, sentences: list[int]) -> None:
        kept = self._range.new_tensor(sentences)
        self._tickets = [self._tickets[index] for index in sentences]
        self._decoder.keep(kept)
        self._state = _SearchState(**{name: tensor[kept] for name, tensor in vars(self._state).items()})
        self._rows = self._rows_to_compute()

    def _step(self) -> None:
        state, options, rows = self._state, self._options, self._rows
        positions = self._range[self._length].expand_as(state.tokens)
        self._length = length = self._length + 1
        step = Step(
            state.tokens, state.parents, positions, positions[:, 0], length, self._room.source_length, rows
        )
        log_probs, tokens = self._candidates(self._decoder.step(step))

        extensions = state.totals[..., None] + rows.unpack(log_probs)
        totals, chosen = extensions.flatten(1).topk(options.beam)
        state.parents = chosen // extensions.shape[-1]
        state.tokens = rows.unpack(tokens).flatten(1).gather(1, chosen)

        to_beat, penalty = state.best[:, -1:], options.penalty(length)
        leader = torch.maximum(totals[:, :1], to_beat * penalty)
        floor = torch.maximum(leader - options.margin, to_beat * state.last_penalty)
        is_kept = (self._range[: options.beam] < state.width) & (totals >= floor) & _is_live(totals)
        is_last = (state.tokens == self._framing.end) | (state.max_length <= length)
        finished = totals.masked_fill(~(is_kept & is_last), -math.inf)
        state.totals = totals.masked_fill(~is_kept | is_last, -math.inf)
        state.width = state.width - (finished > -math.inf).sum(dim=1, keepdim=True)
        state.best = torch.cat([state.best, finished / penalty], dim=1).topk(options.n_best).values
        state.history[:, length - 1] = torch.stack([state.tokens, state.parents, finished], dim=-1)

    def _candidates(self, log_probs: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's best next tokens, and before them their log-probabilities."""
        written, forced = self._length - 1, self._state.prefix.shape[1]
        if written < forced:
            tokens = self._rows.pack(self._state.prefix[:, written, None].expand_as(self._state.tokens))
            return log_probs.gather(1, tokens[:, None]), tokens[:, None]
        if written == forced:  # An output is never empty.
            log_probs[:, self._framing.end].fill_(-math.inf)
        log_probs.index_fill_(1, self._unwanted, -math.inf)
        return log_probs.topk(min(self._options.beam, log_probs.shape[1]))

    def _hypotheses(self, steps: list[list[list[float]]]) -> list[Hypothesis]:
        """Trace each hypothesis that finished back through its parents."""
        found = []
        for length, beams in enumerate(steps, 1):
            for beam, (last, _, total) in enumerate(beams):
                if total == -math.inf:
                    continue
                ids, ancestor = [], beam
                for earlier in reversed(steps[:length]):
                    token, ancestor = map(int, earlier[ancestor][:2])
                    ids.append(token)
                ended = last == self._framing.end
                score = total / self._options.penalty(length)
                found.append(Hypothesis(tuple(reversed(ids[ended:])), total, score, ended))
        found.sort(key=lambda each: (not each.ended, -each.score))
        return found[: self._options.n_best]
