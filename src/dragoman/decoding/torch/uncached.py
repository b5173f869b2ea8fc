"""Runs any module one token at a time, by calling it on the whole output so far."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from dragoman.decoding.torch.incremental import Room, Step, grown, roomier
from dragoman.torch_runtime.packing import pad
from dragoman.torch_runtime.probe import call, device_of, evaluating

_TOKENS_A_CALL = 2048  # The module gives logits for every one, though only each row's last are wanted.


class UncachedDecoder:
    """It has the methods of `IncrementalDecoder`, but its `step` gives logits.

    With `keeps_z` a source is encoded once. Otherwise each step is a call of the whole module.
    """

    def __init__(self, model: Any, room: Room, keeps_z: bool) -> None:
        self._model, self.room, self._keeps_z = model, room, keeps_z
        whole = torch.zeros(0, dtype=torch.int64, device=device_of(model))
        self._sources = whole.new_zeros(room.sentences, room.source_length)
        self._is_source = torch.zeros_like(self._sources, dtype=torch.bool)
        self._written = whole.new_zeros(room.sentences, room.beams, room.columns)
        self._z: Tensor | None = None

    def reserve(self, needed: Room) -> None:
        room = roomier(self.room, needed)
        if room != self.room:
            sentences, beams, source_length, columns = self.room = room
            self._sources = grown(self._sources, sentences, source_length)
            self._is_source = grown(self._is_source, sentences, source_length)
            self._written = grown(self._written, sentences, beams, columns)
            self._z = None if self._z is None else grown(self._z, sentences, source_length)

    def keep(self, sentences: Tensor) -> None:
        for each in (self._sources, self._is_source, self._written, self._z):
            if each is not None:
                each[: len(sentences)] = each[sentences]

    def encode(self, sources: Sequence[Sequence[int]], sentences: Tensor) -> None:
        ids, layout = pad(sources, sentences.device)
        self._is_source[sentences] = False
        self._is_source[sentences, : layout.length] = layout.is_token
        self._sources[sentences, : layout.length] = ids
        if self._keeps_z:
            with evaluating(self._model):
                z = self._model.encode(ids, layout.is_token)
            if self._z is None:
                self._z = z.new_zeros(*self._sources.shape, *z.shape[2:])
            self._z[sentences, : layout.length] = z

    def step(self, step: Step) -> Tensor:
        rows = step.rows
        written = self._written[: rows.batch]
        written.copy_(written.gather(1, step.parents[..., None].expand_as(written)))
        written.scatter_(2, step.positions[..., None], step.tokens[..., None])
        sentences = torch.arange(rows.batch, device=written.device)[:, None].expand_as(step.tokens)
        size = max(1, _TOKENS_A_CALL // step.length)
        parts = (rows.pack(each).split(size) for each in (sentences, written, step.positions))
        return torch.cat([self._logits(*part) for part in zip(*parts, strict=True)])

    def _logits(self, sentences: Tensor, written: Tensor, positions: Tensor) -> Tensor:
        length = int(self._is_source[sentences].sum(1).max())
        with evaluating(self._model):
            is_source = self._is_source[sentences, :length]
            target = written[:, : int(positions.max()) + 1].clone()
            if self._z is None:
                logits = call(self._model, self._sources[sentences, :length], target, is_source)
            else:
                logits = self._model.decode(target, self._z[sentences, :length], is_source)
        return logits[torch.arange(len(positions), device=positions.device), positions]
