"""The back end that runs the reference model in PyTorch, in float32, on a CPU or a GPU."""

import itertools
import math
from collections.abc import Mapping, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from dragoman.decoding.backend import FIRST, Attention, Candidate, TargetScores
from dragoman.model.attention import KeysValues
from dragoman.model.devices import find_device
from dragoman.model.packing import Packing
from dragoman.model.transformer import Memory, Record, Transformer, load_weights
from dragoman.model_store.config import Direction, Tokens
from dragoman.model_store.folder import ModelFolder


class ModelBackend:
    """Implements `Backend` for a model that is in memory and in evaluation mode."""

    def __init__(self, model: Transformer, tokens: Tokens) -> None:
        self._model, self._tokens = model, tokens
        self._device = model.embedding.weight.device
        self._banned = self._tensor(tokens.banned)
        self._slots: dict[int, Tensor] = {}  # [source length, layers, heads, d_k + d_v]
        self._gathered: tuple[list[int], Memory] | None = None
        self._lengths: list[int] = []  # How many tokens each live row has read.
        self._past: dict[int, KeysValues] = {}  # For each layer, those tokens' keys and values.

    def prepare(self, direction: Direction) -> None:
        """Every direction uses the whole output layer."""

    @torch.inference_mode()
    def encode(self, sources: Sequence[Sequence[int]], directions: Sequence[Direction] = ()) -> list[int]:
        if not sources:
            return []
        ids = pad_sequence([torch.tensor(source) for source in sources], batch_first=True).to(self._device)
        memory = self._model.encode(ids, Packing.of([len(source) for source in sources], self._device))
        stacked = torch.stack([torch.cat(pair, -1).transpose(1, 2) for pair in memory.layers], dim=2)
        free = (slot for slot in itertools.count() if slot not in self._slots)
        slots = list(itertools.islice(free, len(sources)))
        for slot, source, encoded in zip(slots, sources, stacked, strict=True):
            self._slots[slot] = encoded[: len(source)].clone()
        return slots

    def release(self, slot: int) -> None:
        del self._slots[slot]
        self._gathered = None

    @torch.inference_mode()
    def step(
        self,
        slots: Sequence[int],
        parents: Sequence[int],
        tokens: Sequence[int],
        counts: Sequence[int],
        scored: Mapping[int, Sequence[int]],
    ) -> list[list[Candidate]]:
        positions = [0 if parent == FIRST else self._lengths[parent] for parent in parents]
        self._lengths = [position + 1 for position in positions]
        if not positions:
            return []
        ids, first = self._tensor(tokens)[:, None], self._tensor(positions)
        # A new row borrows row 0's past, all of which lies in its own future and so stays hidden.
        origins = self._tensor(parents).clamp(min=0)
        caches = [
            partial(self._extend, layer, origins, first)
            for layer in range(self._model.architecture.decoder_layers)
        ]
        packing = Packing(torch.ones_like(ids, dtype=torch.bool), first)
        states = self._model.decode(ids, packing, self._memory(list(slots)), caches=caches)
        return self._answers(self._log_probs(states), counts, scored)

    @torch.inference_mode()
    def force(self, source: Sequence[int], target: Sequence[int], attention: bool = False) -> TargetScores:
        record = Record() if attention else None
        inputs = [self._tokens.start, *target[:-1]]
        memory = self._model.encode(
            self._tensor(source)[None], Packing.of([len(source)], self._device), record
        )
        states = self._model.decode(
            self._tensor(inputs)[None], Packing.of([len(inputs)], self._device), memory, record
        )
        log_probs = self._log_probs(states)[self._tensor(range(len(target))), self._tensor(target)].tolist()
        if record is None:
            return TargetScores(log_probs)
        encoder, decoder, cross = (
            torch.cat(layers).cpu().numpy() for layers in (record.encoder, record.decoder, record.cross)
        )
        length = len(target)
        return TargetScores(
            log_probs, Attention(encoder, decoder[:, :, :length, :length], cross[:, :, :length])
        )

    def _tensor(self, values: Sequence[int]) -> Tensor:
        return torch.tensor(values, dtype=torch.int64, device=self._device)

    def _memory(self, slots: list[int]) -> Memory:
        """Each row's source. It is gathered again only when the rows' slots change."""
        if self._gathered is None or self._gathered[0] != slots:
            self._gathered = None  # Frees the old copy first.
            encoded = [self._slots[slot] for slot in slots]
            padded = pad_sequence(encoded, batch_first=True).permute(2, 0, 3, 1, 4).contiguous()
            d_k = self._model.architecture.key_size
            real = Packing.of([len(source) for source in encoded], self._device).real
            self._gathered = slots, Memory([(layer[..., :d_k], layer[..., d_k:]) for layer in padded], real)
        return self._gathered[1]

    def _extend(self, layer: int, origins: Tensor, positions: Tensor, newest: KeysValues) -> KeysValues:
        """Give each row its parent's keys and values, and then its own at its position."""
        rows, length = torch.arange(len(origins), device=self._device), max(self._lengths)

        def extended(side: int) -> Tensor:
            new = newest[side]
            past = self._past[layer][side][:, :, : length - 1][origins] if length > 1 else new[:, :, :0]
            cache = functional.pad(past, (0, 0, 0, 1))
            cache[rows, :, positions] = new[:, :, 0]
            return cache

        self._past[layer] = extended(0), extended(1)
        return self._past[layer]

    def _log_probs(self, states: Tensor) -> Tensor:
        return self._model.logits(states).index_fill_(1, self._banned, -math.inf).log_softmax(-1)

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
    """The same for a model folder."""

    def __init__(self, folder: ModelFolder, device: str | None = None, threads: int | None = None) -> None:
        found = find_device(device)
        if threads:
            torch.set_num_threads(threads)
        with torch.random.fork_rng(devices=[]):
            model = Transformer(folder.config.architecture)
        load_weights(model, folder.weights())
        super().__init__(model.to(found).eval(), folder.config.tokens)

    around = ModelBackend
