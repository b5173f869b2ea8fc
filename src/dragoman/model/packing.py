"""Two ways to lay out a batch of sentences.

Attention needs `[batch, length, ...]`, with the shorter sentences padded. Every other part of the model
treats each position alone, and so works on `[tokens, ...]`: the real tokens end to end, with no padding.
"""

from collections.abc import Sequence

import torch
from torch import Tensor


class Packing:
    def __init__(self, real: Tensor, first: Tensor | None = None, multiple: int = 1) -> None:
        """`real` is `[batch, length]`, and false at padding.

        `first` is `[batch]`: the position of each row's first token, where that is not 0.
        `multiple` rounds up the number of packed rows with spare ones that nothing reads, for the sake of
        matrix libraries that compile a kernel for each new shape.
        """
        self.real = real
        self.batch, self.length = real.shape
        self.positions = torch.arange(self.length, device=real.device)[None]  # [batch or 1, length]
        if first is not None:
            self.positions = self.positions + first[:, None]
        places = real.flatten().nonzero()[:, 0]
        self.tokens = len(places)
        self._places = torch.cat([places, places.new_zeros(-self.tokens % multiple)])
        self._rows = (real.flatten().cumsum(0) - 1).clamp(min=0)
        self._same = self.tokens == len(self._places) == real.numel()

    @classmethod
    def of(cls, lengths: Sequence[int], device: torch.device, multiple: int = 1) -> "Packing":
        real = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
        return cls(real.to(device), multiple=multiple)

    def pack(self, x: Tensor) -> Tensor:
        """`[batch or 1, length, ...]` to `[tokens, ...]`."""
        x = x.expand(self.batch, *x.shape[1:]).flatten(0, 1)
        return x if self._same else x.index_select(0, self._places)

    def unpack(self, x: Tensor) -> Tensor:
        """`[tokens, ...]` to `[batch, length, ...]`. Padding repeats the token before it."""
        x = x if self._same else x.index_select(0, self._rows)
        return x.unflatten(0, (self.batch, self.length))
