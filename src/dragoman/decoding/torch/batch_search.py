"""`BeamSearch` for a batch of sentences, as operations on tensors, so that it stays on the device.

The sentences start together. The host only looks, now and then, which of them are over.
"""

import dataclasses
import math
from collections.abc import Hashable, Mapping

import torch
from torch import Tensor

from dragoman.decoding.backend import Hypothesis, SearchRequest
from dragoman.decoding.torch.incremental import IncrementalDecoder, OutputLayer, Room, Step
from dragoman.model.transformer import Transformer
from dragoman.torch_runtime.fast import BatchLayout


def batch_key(search: SearchRequest) -> Hashable:
    """Searches can share a batch if this is equal."""
    framing = search.framing
    return dataclasses.replace(search.options, max_length=0), framing.start, len(framing.target_prefix)


def room_for(searches: list[SearchRequest]) -> Room:
    source_length = max(len(search.source) for search in searches)
    columns = max(search.options.max_length for search in searches)
    return Room(len(searches), searches[0].options.beam, source_length, max(columns, 1))


@dataclasses.dataclass
class _Beams:
    """The state of the searches. Each tensor has a row for each sentence."""

    tokens: Tensor
    parents: Tensor
    totals: Tensor
    """The log-probability of each lane's hypothesis, or −∞ where none is live."""
    places: Tensor
    """The beam's width, less the hypotheses that are finished."""
    best: Tensor
    """The n best scores among those."""
    max_length: Tensor
    last_penalty: Tensor
    prefix: Tensor
    history: Tensor
    """`[sentences, steps, lanes, 3]`: token, parent, and the total if it finished there. One transfer
    fetches it, and float32 holds any id exactly."""


class BatchSearch:
    def __init__(
        self,
        model: Transformer,
        output: OutputLayer,
        searches: Mapping[int, SearchRequest],
        steps_per_sync: int,
    ) -> None:
        """`searches` are by ticket, and stay in `self.searches` until they are over.

        Looking at every step lets each compute only its live lanes. Otherwise all lanes are computed.
        """
        self.searches = dict(searches)
        self._output, self._steps_per_look = output, steps_per_sync
        self._tickets = list(searches)  # By slot.
        self._length = 0
        each = list(searches.values())
        self._options, self._framing = each[0].options, each[0].framing
        self._room = room = room_for(each)
        self._range = torch.arange(max(room), device=model.embedding.weight.device)
        whole, real = self._range, self._range.float()  # To make tensors like these.
        self._unwanted = whole.new_tensor(sorted(self._options.banned))
        self._decoder = IncrementalDecoder(model, room)
        self._decoder.encode([search.source for search in each], self._range[: room.slots])

        grid = room.slots, room.lanes
        self._beams = _Beams(
            tokens=whole.new_full(grid, self._framing.start),
            parents=whole.new_zeros(grid),
            totals=real.new_zeros(grid).masked_fill(self._range[: room.lanes] > 0, -math.inf),
            places=whole.new_full((room.slots, 1), room.lanes),
            best=real.new_full((room.slots, self._options.n_best), -math.inf),
            max_length=whole.new_tensor([[search.options.max_length] for search in each]),
            last_penalty=real.new_tensor([[s.options.penalty(s.options.max_length)] for s in each]),
            prefix=whole.new_tensor([search.framing.target_prefix for search in each]),
            history=real.new_zeros(room.slots, room.columns, room.lanes, 3),
        )
        self._rows = self._rows_to_compute()

    def advance(self) -> list[tuple[int, list[Hypothesis]]]:
        """Take steps until the next look, and return the searches that are over."""
        for _ in range(min(self._steps_per_look, self._room.columns - self._length)):
            self._step()
        is_live = self._beams.totals.isfinite().any(dim=1).tolist()
        slots = {slot: ticket for slot, ticket in enumerate(self._tickets) if ticket in self.searches}
        over = [slot for slot in slots if not is_live[slot]]
        histories = self._beams.history[over, : self._length].tolist() if over else []
        found = [(slots[slot], self._hypotheses(steps)) for slot, steps in zip(over, histories, strict=True)]
        for slot in over:
            del self.searches[slots.pop(slot)]
        # Closing ranks copies the caches of those that remain. By halves, that is one copy in all.
        if 0 < len(slots) <= len(self._tickets) // 2:
            self._keep(list(slots))
        elif self._steps_per_look == 1:
            self._rows = self._rows_to_compute()
        return found

    def _rows_to_compute(self) -> BatchLayout:
        is_live = self._beams.totals.isfinite()
        return BatchLayout(is_live if self._steps_per_look == 1 else torch.ones_like(is_live))

    def _keep(self, slots: list[int]) -> None:
        kept = self._range.new_tensor(slots)
        self._tickets = [self._tickets[slot] for slot in slots]
        self._decoder.keep(kept)
        self._beams = _Beams(**{name: tensor[kept] for name, tensor in vars(self._beams).items()})
        self._rows = self._rows_to_compute()

    def _step(self) -> None:
        beams, options, rows = self._beams, self._options, self._rows
        positions = self._range[self._length].expand_as(beams.tokens)
        self._length = length = self._length + 1
        step = Step(
            beams.tokens, beams.parents, positions, positions[:, 0], length, self._room.source_length, rows
        )
        log_probs, tokens = self._candidates(self._output(self._decoder.step(step)))

        extensions = beams.totals[..., None] + rows.unpack(log_probs)
        totals, chosen = extensions.flatten(1).topk(options.beam)
        beams.parents = chosen // extensions.shape[-1]
        beams.tokens = rows.unpack(tokens).flatten(1).gather(1, chosen)

        to_beat, penalty = beams.best[:, -1:], options.penalty(length)
        leader = torch.maximum(totals[:, :1], to_beat * penalty)
        floor = torch.maximum(leader - options.margin, to_beat * beams.last_penalty)
        is_kept = (self._range[: options.beam] < beams.places) & (totals >= floor) & totals.isfinite()
        is_last = (beams.tokens == self._framing.end) | (beams.max_length <= length)
        finished = totals.masked_fill(~(is_kept & is_last), -math.inf)
        beams.totals = totals.masked_fill(~is_kept | is_last, -math.inf)
        beams.places = beams.places - finished.isfinite().sum(dim=1, keepdim=True)
        beams.best = torch.cat([beams.best, finished / penalty], dim=1).topk(options.n_best).values
        beams.history[:, length - 1] = torch.stack([beams.tokens, beams.parents, finished], dim=-1)

    def _candidates(self, log_probs: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's best next tokens, and before them their log-probabilities."""
        written, forced = self._length - 1, self._beams.prefix.shape[1]
        if written < forced:
            tokens = self._rows.pack(self._beams.prefix[:, written, None].expand_as(self._beams.tokens))
            return log_probs.gather(1, tokens[:, None]), tokens[:, None]
        if written == forced:  # An output is never empty.
            log_probs[:, self._framing.end].fill_(-math.inf)
        log_probs.index_fill_(1, self._unwanted, -math.inf)
        return log_probs.topk(min(self._options.beam, log_probs.shape[1]))

    def _hypotheses(self, steps: list[list[list[float]]]) -> list[Hypothesis]:
        """Trace each hypothesis that finished back through its parents."""
        found = []
        for length, lanes in enumerate(steps, 1):
            for lane, (last, _, total) in enumerate(lanes):
                if total == -math.inf:
                    continue
                ids, ancestor = [], lane
                for earlier in reversed(steps[:length]):
                    token, ancestor = map(int, earlier[ancestor][:2])
                    ids.append(token)
                ended = last == self._framing.end
                score = total / self._options.penalty(length)
                found.append(Hypothesis(tuple(reversed(ids[ended:])), total, score, ended))
        found.sort(key=lambda each: (not each.ended, -each.score))
        return found[: self._options.n_best]
