"""Runs the decoder one token at a time, with masks that remember. Tests hold it to whole sentences.

Hypotheses stand in a grid: a line for each sentence, and in it a *beam* for each hypothesis that it keeps.
A sentence's beams are the queries of one attention, so its source's keys are stored and read once.

Each step writes one *column* of a sentence's cache, and what is written stays where it is. When the beams are
reordered, only a table of lineage moves: for each beam and column, which beam wrote its ancestor's key.
That becomes a mask. A step therefore copies no keys, and never waits for the device.
"""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from dragoman.decoding.torch.packed_weights import pack_weight, packed_linear
from dragoman.model.transformer import Transformer
from dragoman.torch_runtime.masks import MASKED, PackedMask, encoder_states, stack_mask
from dragoman.torch_runtime.packing import BatchLayout, pad

Encoding = Callable[[Tensor], Tensor]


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


class _Encoded(NamedTuple):
    """Sources that no step has read yet. Each tensor has a row for each of their tokens."""

    z: Tensor
    sentences: Tensor
    positions: Tensor


class _Caches:
    """What outlasts a step. Each tensor has its sentences first.

    The lists hold a tensor for each that the layers hand to a mask during a step, in that order. The first
    step makes them, so they fit whatever the layers compute.
    """

    def __init__(self, model: Transformer, room: Room, in_lockstep: bool) -> None:
        self.room, self.in_lockstep, self._longest = room, in_lockstep, model.architecture.longest
        self.range = torch.arange(max(room), device=model.embedding.weight.device)
        self.unread: list[_Encoded] = []
        self.source: list[Tensor] = []  # Keys and values: `[sentences, heads, source length, size]`.
        self.past: list[Tensor] = []  # Keys and values: `[sentences, heads, columns, beams, size]`.
        self.states: list[Tensor] = []  # Of recurrent units: `[sentences, beams, size]`.
        self.is_source = self.range.new_zeros(room.sentences, room.source_length, dtype=torch.bool)
        self.lineage = self.range.new_zeros(room.sentences, room.beams, room.columns)
        self.length = 0  # The most columns that any sentence has written.
        self._tables: dict[Encoding, Tensor] = {}

    def table(self, encoding: Encoding) -> Tensor:
        """The encoding of every position that there is room for."""
        if encoding not in self._tables:
            self._tables[encoding] = encoding(self.range[: self.room.columns][: self._longest])
        return self._tables[encoding]

    def grow(self, room: Room) -> None:
        sentences, beams, source_length, columns = self.room = room
        self.range = torch.arange(max(room), device=self.range.device)
        self.source = [grown(each, sentences, each.shape[1], source_length) for each in self.source]
        self.past = [grown(each, sentences, each.shape[1], columns, beams) for each in self.past]
        self.states = [grown(each, sentences, beams) for each in self.states]
        self.is_source = grown(self.is_source, sentences, source_length)
        self.lineage = grown(self.lineage, sentences, beams, columns)
        self._tables.clear()

    def keep(self, sentences: Tensor) -> None:
        past = [each[:, :, : self.length] for each in self.past]
        for cache in (*self.source, *past, *self.states, self.is_source, self.lineage):
            cache[: len(sentences)] = cache.index_select(0, sentences)


def roomier(room: Room, needed: Room) -> Room:
    """It grows if need be, and then by enough to make that rare."""
    sizes = zip(needed, room, strict=True)
    return Room(*(held if size <= held else max(size, held * 3 // 2) for size, held in sizes))


def grown(cache: Tensor, *first_sizes: int) -> Tensor:
    larger = cache.new_zeros(*first_sizes, *cache.shape[len(first_sizes) :])
    larger[tuple(map(slice, cache.shape))] = cache
    return larger


class IncrementalDecoder:
    def __init__(self, model: Transformer, room: Room, in_lockstep: bool = False) -> None:
        """Sentences `in_lockstep` all take every step."""
        self._model, self._caches = model, _Caches(model, room, in_lockstep)

    @property
    def room(self) -> Room:
        return self._caches.room

    @staticmethod
    def cache_bytes(model: Transformer, room: Room) -> int:
        a = model.architecture
        keys = room.sentences * (room.source_length + (0 if a.ssru else room.beams * room.columns))
        size = a.decoder_layers * a.heads * (a.key_size + a.value_size)
        return keys * size * model.embedding.weight.element_size()

    def reserve(self, needed: Room) -> None:
        room = roomier(self.room, needed)
        if room != self.room:
            self._caches.grow(room)

    def keep(self, sentences: Tensor) -> None:
        """After a step, move these sentences to the front, in this order."""
        self._caches.keep(sentences)

    def encode(self, sources: Sequence[Sequence[int]], sentences: Tensor) -> None:
        caches = self._caches
        ids, layout = pad(sources, sentences.device)
        z = encoder_states(self._model, ids, stack_mask(self._model.encoder, layout))
        owners = layout.pack(sentences[:, None].expand_as(ids))
        caches.unread.append(_Encoded(z, owners, layout.pack(layout.positions)))
        caches.is_source.index_fill_(0, sentences, False)
        caches.is_source[sentences, : layout.length] = layout.is_token

    def step(self, step: Step) -> Tensor:
        """The states before the output layer: `[rows, d_model]`.

        The layers are given only what is new: each row's token, and as z the sources that were encoded since
        the last step, which are mostly none. The masks add what came before.
        """
        model, caches = self._model, self._caches
        caches.length = max(caches.length, step.length)
        x = model.embedding(step.rows.pack(step.tokens))
        z = torch.cat([each.z for each in caches.unread]) if caches.unread else x[:0]
        allowed = None if model.architecture.ssru else self._follow_parents(step)
        states = model.decoder(x, _PastMask(caches, step, allowed), z, _SourceMask(caches, step))
        caches.unread.clear()
        return states

    def _follow_parents(self, step: Step) -> Tensor:
        """Pass on the parents' lineage. The mask is `[sentences, heads or 1, beams, length · beams]`."""
        caches = self._caches
        beams, lineage = caches.range[: self.room.beams], caches.lineage[: step.rows.batch, :, : step.length]
        offsets = caches.range[: step.length] - step.columns[:, None, None]
        inherited = lineage.gather(1, step.parents[..., None].expand_as(lineage))
        lineage.copy_(torch.where(offsets == 0, beams[:, None], inherited))

        by_position = self._model.decoder.allowed(offsets >= -step.positions[..., None], offsets)[..., None]
        is_ancestor = lineage[:, None, :, :, None] == beams
        nothing = False if by_position.dtype == torch.bool else MASKED
        return torch.where(is_ancestor, by_position, nothing).flatten(-2)


class _CachingMask(PackedMask):
    """It lasts for one step."""

    def __init__(self, caches: _Caches, step: Step, allowed: Tensor | None) -> None:
        super().__init__(step.rows, step.rows, allowed)
        self._caches, self._step, self._count = caches, step, itertools.count()

    def by_position(self, encoding: Encoding) -> Tensor:
        return self._caches.table(encoding)[self.queries.pack(self._step.positions)]

    def _keys_values(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        return self._with_earlier(key, next(self._count)), self._with_earlier(value, next(self._count))

    def _with_earlier(self, new: Tensor, index: int) -> Tensor:
        """Write `[tokens, heads, size]` to the cache of this index, and return all that it holds."""
        raise NotImplementedError


class _PastMask(_CachingMask):
    """Each hypothesis sees its own earlier tokens."""

    def __init__(self, caches: _Caches, step: Step, allowed: Tensor | None) -> None:
        super().__init__(caches, step, allowed)
        self._sentences, self._scans = caches.range[: step.rows.batch], itertools.count()

    def _with_earlier(self, new: Tensor, index: int) -> Tensor:
        caches, step, room = self._caches, self._step, self._caches.room
        if index == len(caches.past):
            # Most outputs end far short of their limit. In lockstep, no column is read before it is written.
            allocate = new.new_empty if caches.in_lockstep else new.new_zeros
            caches.past.append(allocate(room.sentences, new.shape[1], room.columns, room.beams, new.shape[2]))
        caches.past[index][self._sentences, :, step.columns] = step.rows.unpack(new).transpose(1, 2)
        return caches.past[index][: step.rows.batch, :, : step.length].flatten(2, 3)

    def scan(self, step: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        caches, rows, index = self._caches, self.queries, next(self._scans)
        if index == len(caches.states):
            shape = caches.room.sentences, caches.room.beams, inputs[0].shape[1]
            caches.states.append(inputs[0].new_zeros(shape))
        states = caches.states[index][: rows.batch]
        before = states.gather(1, self._step.parents[..., None].expand_as(states))
        before.masked_fill_(self._step.positions[..., None] == 0, 0)
        after = step(rows.pack(before), *inputs)
        states.copy_(rows.unpack(after))
        return after


class _SourceMask(_CachingMask):
    """Each hypothesis sees its sentence's source."""

    def __init__(self, caches: _Caches, step: Step) -> None:
        super().__init__(caches, step, caches.is_source[: step.rows.batch, None, None, : step.source_length])

    def _with_earlier(self, new: Tensor, index: int) -> Tensor:
        caches, step, room = self._caches, self._step, self._caches.room
        if index == len(caches.source):
            caches.source.append(
                new.new_zeros(room.sentences, new.shape[1], room.source_length, new.shape[2])
            )
        start = 0
        for z, sentences, positions in caches.unread:  # In order, since a later one may replace an earlier.
            caches.source[index][sentences, :, positions] = new[start : start + len(z)]
            start += len(z)
        return caches.source[index][: step.rows.batch, :, : step.source_length]


class OutputLayer:
    """From the decoder's states to logits."""

    def __init__(self, model: Transformer, packed: bool = False) -> None:
        weight, bias = model.output_layer()
        self._linear = partial(packed_linear if packed else functional.linear, bias=bias)
        self._weight = pack_weight(weight) if packed else weight

    def __call__(self, states: Tensor) -> Tensor:
        return self._linear(states, self._weight)
