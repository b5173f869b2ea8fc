"""The back end that runs the reference model in PyTorch, in float32, on a CPU or a GPU."""

import itertools
import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from dragoman.decoding.backend import FIRST, Attention, Candidate, TargetScores
from dragoman.model import fast
from dragoman.model.devices import find_device
from dragoman.model.fast import BatchLayout, KeysValues
from dragoman.model.ssru import next_cell
from dragoman.model.transformer import Transformer
from dragoman.model_store.config import Direction, Tokens
from dragoman.model_store.folder import ModelFolder


class ModelBackend:
    """Implements `Backend` for a model that is in memory and in evaluation mode."""

    def __init__(self, model: Transformer, tokens: Tokens) -> None:
        self._model, self._tokens = model, tokens
        self._device = model.embedding.weight.device
        self._banned = self._tensor(tokens.banned)
        self._slots: dict[int, Tensor] = {}  # [source length, layers, heads, d_k + d_v]
        self._gathered: tuple[list[int], list[KeysValues], Tensor] | None = None
        self._lengths: list[int] = []  # How many tokens each live row has read.
        self._past: dict[int, KeysValues] = {}  # For each layer, those tokens' keys and values.
        self._cells: dict[int, Tensor] = {}  # Or, for each SSRU, every live row's cell.

    def prepare(self, direction: Direction) -> None:
        """Every direction uses the whole output layer."""

    @torch.inference_mode()
    def encode(self, sources: Sequence[Sequence[int]], directions: Sequence[Direction] = ()) -> list[int]:
        if not sources:
            return []
        layers = fast.encode(self._model, *fast.pad(sources, self._device))
        stacked = torch.stack([torch.cat(pair, -1).transpose(1, 2) for pair in layers], dim=2)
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
        remember = self._advance if self._model.architecture.ssru else self._extend
        caches = [partial(remember, n, origins, first) for n in range(len(self._model.decoder.layers))]
        layout = BatchLayout(torch.ones_like(ids, dtype=torch.bool), first)
        states = fast.decode(self._model, ids, layout, *self._sources(list(slots)), caches)
        return self._answers(self._log_probs(states), counts, scored)

    @torch.inference_mode()
    def force(self, source: Sequence[int], target: Sequence[int], attention: bool = False) -> TargetScores:
        model, length = self._model, len(target)
        source_ids, sources = fast.pad([source], self._device)
        inputs, layout = fast.pad([[self._tokens.start, *target[:-1]]], self._device)
        states = fast.decode(model, inputs, layout, fast.encode(model, source_ids, sources), sources.is_token)
        log_probs = self._log_probs(states)[self._tensor(range(length)), self._tensor(target)].tolist()
        if not attention:
            return TargetScores(log_probs)
        weights = model.attention_weights(source_ids, inputs)
        no_layers = np.zeros((0, model.architecture.heads, length, length), np.float32)
        encoder, decoder, cross = (
            torch.cat(layers).cpu().numpy() if layers else no_layers for layers in weights.values()
        )
        trimmed = Attention(encoder, decoder[:, :, :length, :length], cross[:, :, :length])
        return TargetScores(log_probs, trimmed)

    def _tensor(self, values: Sequence[int]) -> Tensor:
        return torch.tensor(values, dtype=torch.int64, device=self._device)

    def _sources(self, slots: list[int]) -> tuple[list[KeysValues], Tensor]:
        """Each row's encoded source, and their mask. They are gathered again when the slots change."""
        if self._gathered is None or self._gathered[0] != slots:
            self._gathered = None  # Frees the old copy first.
            encoded = [self._slots[slot] for slot in slots]
            padded = pad_sequence(encoded, batch_first=True).permute(2, 0, 3, 1, 4).contiguous()
            d_k = self._model.architecture.key_size
            mask = self._tensor(range(padded.shape[3])) < self._tensor([len(x) for x in encoded])[:, None]
            self._gathered = slots, [(layer[..., :d_k], layer[..., d_k:]) for layer in padded], mask
        return self._gathered[1:]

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

    def _advance(
        self, layer: int, origins: Tensor, positions: Tensor, forget: Tensor, update: Tensor
    ) -> Tensor:
        """Take each row's cell one step on from its parent's, or from zeros."""
        parents = self._cells[layer][origins] if max(self._lengths) > 1 else torch.zeros_like(update)
        self._cells[layer] = next_cell(parents.masked_fill(positions[:, None] == 0, 0), forget, update)
        return self._cells[layer]

    def _log_probs(self, states: Tensor) -> Tensor:
        logits = functional.linear(states, *fast.output_layer(self._model))
        return logits.index_fill_(1, self._banned, -math.inf).log_softmax(-1)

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
        super().__init__(Transformer.load(folder.path).to(found), folder.config.tokens)
