"""The decoder one token at a time, for searching. Tests hold it to the plain form.

Hypotheses stand in a grid: a line for each sentence, and in it a *beam* for each hypothesis that it keeps.
A sentence's beams are the queries of one attention, so its source's keys are stored and read once.

Each step writes one *column* of a sentence's cache, and what is written stays where it is. When the beams are
reordered, only a table of lineage moves: for each beam and column, which beam wrote its ancestor's key.
That becomes a mask. A step therefore copies no keys, and never waits for the device.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from dragoman.decoding.torch.packed_weights import PackedLinear
from dragoman.model.attention import MultiHeadAttention
from dragoman.model.positions import angles
from dragoman.model.ssru import SSRU, next_cell
from dragoman.model.transformer import Transformer
from dragoman.torch_runtime import fast
from dragoman.torch_runtime.fast import AttentionMask, BatchLayout


class Room(NamedTuple):
    """The sizes that caches are allocated for."""

    sentences: int
    beams: int
    source_length: int
    columns: int


class Step(NamedTuple):
    """What the first sentences of the grid read next. Tensors are `[sentences, beams]` unless stated."""

    tokens: Tensor
    parents: Tensor
    """The beam, in the same sentence, that each continues."""
    positions: Tensor
    columns: Tensor
    """`[sentences]`: how many steps each has taken."""
    length: int
    """One more than the highest column. This and the next are known without asking the device."""
    source_length: int
    rows: BatchLayout
    """The beams to compute."""


class IncrementalDecoder:
    def __init__(self, model: Transformer, room: Room) -> None:
        self._model, self._device = model, model.embedding.weight.device
        self._columns_used = 0
        self._allocate(room)

    @staticmethod
    def cache_bytes(model: Transformer, room: Room) -> int:
        a = model.architecture
        keys = room.sentences * (room.source_length + (0 if a.ssru else room.beams * room.columns))
        size = a.decoder_layers * a.heads * (a.key_size + a.value_size)
        return keys * size * model.embedding.weight.element_size()

    def _allocate(self, room: Room) -> None:
        a, like = self._model.architecture, self._model.embedding.weight
        sentences, beams, source_length, columns = self.room = room
        attending, recurring = (0, a.decoder_layers) if a.ssru else (a.decoder_layers, 0)
        sizes = a.key_size, a.value_size
        self._source = [like.new_zeros(a.decoder_layers, sentences, a.heads, source_length, d) for d in sizes]
        self._source_mask = like.new_zeros(1, sentences, source_length, dtype=torch.bool)
        # Most outputs end far short of their limit, so a column is cleared only once it is reached.
        self._past = [like.new_empty(attending, sentences, a.heads, columns, beams, d) for d in sizes]
        self._lineage = like.new_zeros(1, sentences, beams, columns, dtype=torch.int64)
        self._cells = like.new_zeros(recurring, sentences, beams, a.d_model, dtype=torch.float32)
        self._range = torch.arange(max(room), device=self._device)

        positions, encoding = (
            self._range[: min(columns, a.max_positions or columns)],
            self._model.decoder.positions,
        )
        self._encodings = encoding(positions) if encoding else None
        self._turns = (1j * angles(positions, a.key_size)).exp() if a.positions == "rotary" else None

    def _caches(self) -> list[Tensor]:
        """What is in use of each. All have their sentences second."""
        past = [cache[:, :, :, : self._columns_used] for cache in self._past]
        return [*self._source, self._source_mask, *past, self._lineage, self._cells]

    def reserve(self, needed: Room) -> None:
        """Grow if need be, and then by enough to make that rare."""
        if all(size <= held for size, held in zip(needed, self.room, strict=True)):
            return
        sizes = (
            held if size <= held else max(size, held * 3 // 2)
            for size, held in zip(needed, self.room, strict=True)
        )
        old = self._caches()
        self._allocate(Room(*sizes))
        for cache, content in zip(self._caches(), old, strict=True):
            cache.zero_()[tuple(map(slice, content.shape))] = content

    def keep(self, sentences: Tensor) -> None:
        """Move these sentences to the front, in this order."""
        for cache in self._caches():
            for layer in cache:
                layer[: len(sentences)] = layer.index_select(0, sentences)

    def encode(self, sources: Sequence[Sequence[int]], sentences: Tensor) -> None:
        ids, layout = fast.pad(sources, self._device)
        for layer, keys_values in enumerate(fast.encode(self._model, ids, layout)):
            for cache, new in zip(self._source, keys_values, strict=True):
                cache[layer, sentences, :, : layout.length] = new
        self._source_mask[0].index_fill_(0, sentences, False)
        self._source_mask[0, sentences, : layout.length] = layout.is_token

    def step(self, step: Step) -> Tensor:
        """The states before the output layer: `[rows, d_model]`."""
        model, rows, sentences = self._model, step.rows, step.rows.batch
        encodings = None if self._encodings is None else self._encodings[rows.pack(step.positions)]
        x = model.decoder.embed(model.embedding(rows.pack(step.tokens)), encodings)
        mask = None if model.architecture.ssru else self._follow_parents(step)
        z_mask = AttentionMask(rows, self._source_mask[0, :sentences, None, None, : step.source_length])
        for n, layer in enumerate(model.decoder.layers):
            if mask is None:
                x = layer.residual(x, partial(self._recur, layer.ssru, n, step), layer.ssru_norm)
            else:
                own = partial(self._self_attend, layer.self_attention, n, step, mask)
                x = layer.residual(x, own, layer.self_attention_norm)
            keys, values = (cache[n, :sentences, :, : step.source_length] for cache in self._source)
            cross = partial(fast.attend, layer.cross_attention, z_mask, (keys, values))
            x = layer.residual(x, cross, layer.cross_attention_norm)
            x = layer.residual(x, layer.feed_forward, layer.feed_forward_norm)
        return model.decoder.finish(x)

    def _follow_parents(self, step: Step) -> AttentionMask:
        """Pass on the parents' lineage. The mask is `[sentences, heads or 1, beams, length · beams]`."""
        if step.length > self._columns_used:
            for cache in self._past:
                cache[:, :, :, self._columns_used : step.length].zero_()
            self._columns_used = step.length
        beams, lineage = self._range[: self.room.beams], self._lineage[0, : step.rows.batch, :, : step.length]
        offsets = self._range[: step.length] - step.columns[:, None, None]
        inherited = lineage.gather(1, step.parents[..., None].expand_as(lineage))
        lineage.copy_(torch.where(offsets == 0, beams[:, None], inherited))

        by_position = self._model.decoder.mask(offsets >= -step.positions[..., None], offsets)[..., None]
        is_ancestor = lineage[:, None, :, :, None] == beams
        nothing = False if by_position.dtype == torch.bool else fast.MASKED
        return AttentionMask(step.rows, torch.where(is_ancestor, by_position, nothing).flatten(-2))

    def _self_attend(
        self, module: MultiHeadAttention, layer: int, step: Step, mask: AttentionMask, x: Tensor
    ) -> Tensor:
        linears, sentences = (module.query, module.key, module.value), step.rows.batch
        query, key, value = (fast.project(module, linear, x, step.rows) for linear in linears)
        if self._turns is not None:
            turns = self._turns[step.positions][:, None]
            query, key = _rotate(query, turns), _rotate(key, turns)
        for cache, new in zip(self._past, (key, value), strict=True):
            cache[layer, self._range[:sentences], :, step.columns] = new
        keys, values = (cache[layer, :sentences, :, : step.length].flatten(2, 3) for cache in self._past)
        return fast.combine(module, mask, query, (keys, values))

    def _recur(self, module: SSRU, layer: int, step: Step, x: Tensor) -> Tensor:
        cells = self._cells[layer, : step.rows.batch]
        before = cells.gather(1, step.parents[..., None].expand_as(cells))
        before.masked_fill_(step.positions[..., None] == 0, 0)
        found = next_cell(step.rows.pack(before), *module.gates(x))
        cells.copy_(step.rows.unpack(found))
        return found.relu().to(x.dtype)


def _rotate(x: Tensor, turns: Tensor) -> Tensor:
    """`positions.rotate`, with each pair as a complex number and its angle from a table."""
    pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * turns).flatten(-2).to(x.dtype)


class OutputLayer:
    """From the decoder's states to log-probabilities, in float32. The `banned` tokens have no share."""

    def __init__(self, model: Transformer, banned: Sequence[int], packed: bool = False) -> None:
        weight, bias = fast.output_layer(model)
        self._linear = (
            PackedLinear(weight, bias) if packed else partial(functional.linear, weight=weight, bias=bias)
        )
        self._banned = torch.tensor(banned, dtype=torch.int64, device=weight.device)

    def __call__(self, states: Tensor) -> Tensor:
        logits = self._linear(states).index_fill_(1, self._banned, -math.inf)
        return logits.log_softmax(-1, dtype=torch.float32)
