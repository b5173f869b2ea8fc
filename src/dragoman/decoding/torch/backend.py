"""The back end that runs the model in PyTorch, on a CPU or a GPU.

It runs ordinary searches whole, in batches of like length (`BatchSearch`). Other searches, steered ones
among them, stay in Python and ask for each step.
"""

import itertools
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from dragoman.decoding.backend import (
    FIRST,
    Attention,
    AttentionByPlace,
    Candidate,
    Outcome,
    Request,
    SearchRequest,
    TargetScores,
)
from dragoman.decoding.torch.batch_search import BatchSearch, batch_key, room_for
from dragoman.decoding.torch.ensemble import Ensemble, EnsembleDecoder, Place
from dragoman.decoding.torch.incremental import Room, Step
from dragoman.errors import DragomanError
from dragoman.model.transformer import Transformer
from dragoman.model_store.config import Direction, Tokens
from dragoman.model_store.folder import ModelFolder
from dragoman.paths import PathLike
from dragoman.torch_runtime.devices import find_device
from dragoman.torch_runtime.packing import BatchLayout, pad
from dragoman.torch_runtime.probe import device_of, evaluating


class Batching(NamedTuple):
    """The limits of one batch, and how often the host waits for the device."""

    rows: int
    cache_bytes: int
    steps_per_sync: int


ON_A_CPU = Batching(rows=256, cache_bytes=1 << 30, steps_per_sync=1)
ON_A_GPU = Batching(rows=2048, cache_bytes=4 << 30, steps_per_sync=4)


class _BeamPosition(NamedTuple):
    """Where a live hypothesis stands among its sentence's, and in its own output."""

    beam: int
    position: int


_TO_LOAD = "Close what else uses it, or use --precision bfloat16, a smaller model or --device cpu."
_TO_SEARCH = "Use a smaller --batch-size or beam, or --precision bfloat16, or split the text."


@contextmanager
def _advising(advice: str) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise DragomanError(f"The GPU is out of memory. {advice}") from error


class ModelBackend:
    """Implements `Backend` for a module that is in memory, or for several as an ensemble."""

    @_advising(_TO_LOAD)
    def __init__(
        self,
        model: nn.Module | Sequence[nn.Module],
        tokens: Tokens,
        batching: Batching | None = None,
        *,
        pack: bool = False,
        place: Place | None = None,
    ) -> None:
        """`pack` changes the model for good, so that it translates faster and can do nothing else."""
        self._ensemble = Ensemble([model] if isinstance(model, nn.Module) else model, tokens, pack, place)
        self._tokens, self._device = tokens, self._ensemble.device
        self._batching = batching or (ON_A_CPU if self._device.type == "cpu" else ON_A_GPU)

        self._queued: dict[int, SearchRequest] = {}
        self._urgent: set[int] = set()
        self._retries: list[dict[int, SearchRequest]] = []
        self._batches: deque[BatchSearch] = deque()

        self._decoder: EnsembleDecoder | None = None  # For `step`. It exists while a slot is held.
        self._source_lengths: dict[int, int] = {}  # By slot.
        self._columns: dict[int, int] = {}  # By slot: how many steps its live rows have behind them.
        self._rows: list[_BeamPosition] = []
        self._order: list[int] = []  # Where the decoder has each of those.

    def prepare(self, direction: Direction) -> None:
        """Every direction uses the whole output layer."""

    def takes(self, request: Request) -> bool:
        return isinstance(request, SearchRequest) and not (request.options.steering or request.options.trace)

    def begin(self, requests: Sequence[tuple[int, Request, bool]]) -> None:
        for ticket, request, urgent in requests:
            assert isinstance(request, SearchRequest)
            self._queued[ticket] = request
            if urgent and self._batches:
                self._urgent.add(ticket)

    @torch.inference_mode()
    def collect(self, wait: bool) -> list[tuple[int, Outcome]]:
        """One batch runs at a time, and takes turns with at most one more, for urgent requests."""
        if self._retries and not self._batches:
            return self._advance(self._retries.pop())
        if self._queued and len(self._batches) < (2 if self._urgent else 1):
            return self._advance(self._next_batch())
        return self._advance(self._batches.popleft()) if self._batches else []

    def cancel(self, ticket: int) -> None:
        self._urgent.discard(ticket)
        for searches in (self._queued, *self._retries, *(batch.searches for batch in self._batches)):
            searches.pop(ticket, None)
        self._retries = [searches for searches in self._retries if searches]
        self._batches = deque(batch for batch in self._batches if batch.searches)

    def interrupt(self) -> None:
        """`collect` never sleeps."""

    def _next_batch(self) -> dict[int, SearchRequest]:
        """The request that has waited longest, so that none starves, with those nearest to it in length."""
        pool = {t: self._queued[t] for t in sorted(self._urgent)} if self._batches else self._queued
        first = next(iter(pool.values()))
        key, length = batch_key(first), len(first.source)
        alike = [ticket for ticket, search in pool.items() if batch_key(search) == key]
        alike.sort(key=lambda ticket: abs(len(pool[ticket].source) - length))
        del alike[max(1, self._batching.rows // first.options.beam) :]
        while len(alike) > 1 and not self._fits([pool[ticket] for ticket in alike]):
            del alike[len(alike) * 7 // 8 :]
        self._urgent.difference_update(alike)
        return {ticket: self._queued.pop(ticket) for ticket in alike}

    def _fits(self, searches: list[SearchRequest]) -> bool:
        return self._ensemble.cache_bytes(room_for(searches)) <= self._batching.cache_bytes

    def _advance(self, batch: BatchSearch | dict[int, SearchRequest]) -> list[tuple[int, Outcome]]:
        searches = list((batch if isinstance(batch, dict) else batch.searches).items())
        try:
            if isinstance(batch, dict):
                batch = BatchSearch(self._ensemble, batch, self._batching.steps_per_sync)
            outcomes: list[tuple[int, Outcome]] = [*batch.advance()]
        except Exception as error:
            if len(searches) > 1:  # Halves need less memory, and in the end a bad sentence fails alone.
                middle = len(searches) // 2
                self._retries += [dict(searches[middle:]), dict(searches[:middle])]
                return []
            if isinstance(error, torch.OutOfMemoryError):
                return [(searches[0][0], DragomanError(f"The GPU is out of memory. {_TO_SEARCH}"))]
            return [(searches[0][0], error)]
        if batch.searches:
            self._batches.append(batch)
        return outcomes

    @_advising(_TO_SEARCH)
    @torch.inference_mode()
    def encode(self, sources: Sequence[Sequence[int]], directions: Sequence[Direction] = ()) -> list[int]:
        if not sources:
            return []
        free = (slot for slot in itertools.count() if slot not in self._source_lengths)
        slots, longest = list(itertools.islice(free, len(sources))), max(map(len, sources))
        room = Room(slots[-1] + 1, 1, longest, longest)
        decoder = self._decoder or EnsembleDecoder(self._ensemble, room)
        decoder.reserve(room)
        decoder.encode(sources, self._tensor(slots))
        self._decoder = decoder
        self._source_lengths.update(zip(slots, map(len, sources), strict=True))
        return slots

    def release(self, slot: int) -> None:
        del self._source_lengths[slot]
        self._columns.pop(slot, None)
        if not self._source_lengths:
            self._decoder = None

    @_advising(_TO_SEARCH)
    @torch.inference_mode()
    def step(
        self,
        slots: Sequence[int],
        parents: Sequence[int],
        tokens: Sequence[int],
        counts: Sequence[int],
        scored: Mapping[int, Sequence[int]],
    ) -> list[list[Candidate]]:
        if not slots:
            return []
        assert self._decoder
        widths: Counter[int] = Counter()
        before = [_BeamPosition(0, -1) if parent == FIRST else self._rows[parent] for parent in parents]
        self._rows = []
        for slot, parent in zip(slots, before, strict=True):
            self._rows.append(_BeamPosition(widths[slot], parent.position + 1))
            widths[slot] += 1
        self._columns = {slot: self._columns.get(slot, 0) + 1 for slot in widths}
        height, length = max(slots) + 1, max(self._columns.values())
        self._decoder.reserve(Room(height, max(widths.values()), 0, length))

        # Everything goes to the device in one piece. The grid's rows come back slot by slot.
        beams, positions = zip(*self._rows, strict=True)
        grid = np.zeros((5, height, self._decoder.room.beams), np.int64)
        columns = [self._columns[slot] - 1 for slot in slots]
        grid[:, slots, beams] = tokens, [row.beam for row in before], positions, columns, [1] * len(slots)
        self._order = np.argsort(np.lexsort((beams, slots))).tolist()
        ids, origins, at, column, is_live = torch.from_numpy(grid).to(self._device)
        source_length = max(self._source_lengths[slot] for slot in widths)
        step = Step(ids, origins, at, column[:, 0], length, source_length, BatchLayout(is_live.bool()))
        return self._answers(self._decoder.step(step)[self._tensor(self._order)], counts, scored)

    @torch.inference_mode()
    def step_with_states(
        self,
        slots: Sequence[int],
        parents: Sequence[int],
        tokens: Sequence[int],
        counts: Sequence[int],
        scored: Mapping[int, Sequence[int]],
    ) -> tuple[list[list[Candidate]], np.ndarray]:
        rows = self.step(slots, parents, tokens, counts, scored)
        if not self._decoder or self._decoder.states is None:
            return rows, np.zeros((len(rows), 1), np.float32)
        return rows, self._decoder.states.float().cpu().numpy()[self._order]

    @_advising(_TO_SEARCH)
    @torch.inference_mode()
    def force(self, source: Sequence[int], target: Sequence[int], attention: bool = False) -> TargetScores:
        logits = [member.forced(source, target) for member in self._ensemble.members]
        log_probs = self._ensemble.log_probs(logits)[self._tensor(range(len(target))), self._tensor(target)]
        return TargetScores(log_probs.tolist(), self._attention(source, target) if attention else None)

    def _attention(self, source: Sequence[int], target: Sequence[int]) -> Attention:
        """The first member's. Where it has no heads of ours, words are aligned by their place alone."""
        model, length = self._ensemble.members[0].model, len(target)
        found: dict[str, list[Tensor]] = {}
        with evaluating(model):
            ids, read = [
                pad([each], self._device)[0] for each in (source, [self._tokens.start, *target[:-1]])
            ]
            if isinstance(model, Transformer):
                found = model.attention_weights(ids, read, torch.ones_like(ids, dtype=torch.bool))
        is_by_place = not found.get("cross")
        if is_by_place:
            places = torch.linspace(0, len(source) - 1, max(length, 1))
            found["cross"] = [
                (-(places[:, None] - torch.arange(len(source))).square()).softmax(-1)[None, None]
            ]

        def stacked(kind: str, keys: int) -> np.ndarray:
            layers = found.get(kind) or [torch.zeros(0, found["cross"][0].shape[1], keys, keys)]
            return torch.cat(layers).float().cpu().numpy()

        encoder, decoder = stacked("encoder", len(source)), stacked("decoder", length)
        cross, kind = stacked("cross", len(source)), AttentionByPlace if is_by_place else Attention
        return kind(encoder, decoder[:, :, :length, :length], cross[:, :, :length])

    def _tensor(self, values: Sequence[int]) -> Tensor:
        return torch.tensor(values, dtype=torch.int64, device=self._device)

    def _answers(
        self, log_probs: Tensor, counts: Sequence[int], scored: Mapping[int, Sequence[int]]
    ) -> list[list[Candidate]]:
        allowed = log_probs.shape[1] - len(set(self._tokens.banned))
        best = log_probs.topk(min(max(counts), allowed))
        answers = [
            list(zip(values[:count], tokens[:count], strict=True))
            for values, tokens, count in zip(best.values.tolist(), best.indices.tolist(), counts, strict=True)
        ]
        rows = [row for row, tokens in scored.items() for _ in tokens]
        named = [token for tokens in scored.values() for token in tokens]
        values = log_probs[self._tensor(rows), self._tensor(named)].tolist()
        for row, value, token in zip(rows, values, named, strict=True):
            answers[row].append((value, token))
        return answers


class TorchBackend(ModelBackend):
    """The same for a model folder, unless `modules` take the place of its weights."""

    def __init__(
        self,
        folder: ModelFolder,
        device: str | None = None,
        threads: int | None = None,
        precision: str | None = None,
        modules: Sequence[nn.Module] = (),
    ) -> None:
        if threads:
            torch.set_num_threads(threads)
        if modules:
            super().__init__(modules, folder.config.tokens)
        else:
            place = _place(device, precision)
            super().__init__(Transformer.load(folder.path), folder.config.tokens, pack=True, place=place)


@_advising(_TO_LOAD)
def load_onto(model: PathLike, device: str | None, precision: str | None) -> Transformer:
    return Transformer.load(model).to(*_place(device, precision))


def _place(device: str | None, precision: str | None) -> Place:
    return find_device(device), torch.bfloat16 if precision == "bfloat16" else torch.float32


def require_placed(module: nn.Module, device: str | None, precision: str | None) -> str:
    """A caller's module is never moved or converted, since they may go on to train it. Returns its device."""
    actual, wanted = device_of(module), find_device(device) if device else device_of(module)
    if actual.type != wanted.type or wanted.index not in (None, actual.index):
        raise DragomanError(f"The module is on {actual}, not on {device}. Move it with model.to('{device}').")
    if precision and any(each.dtype != getattr(torch, precision) for each in module.parameters()):
        raise DragomanError(f"The module is not in {precision}. Convert it with model.to(torch.{precision}).")
    return str(actual)
