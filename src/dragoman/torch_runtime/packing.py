"""Batches without padding.

Only attention needs `[batch, length, ...]`. All else treats each position alone, and so works on
`[tokens, ...]`: a batch's tokens end to end, with no padding.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional


class BatchLayout:
    def __init__(self, is_token: Tensor, multiple: int = 1) -> None:
        """`is_token` is `[batch, length]`.

        Spare rows round the packed ones up to a `multiple`, for libraries that compile a kernel per shape.
        """
        self.is_token = is_token
        self.batch, self.length = is_token.shape
        self.positions = torch.arange(self.length, device=is_token.device)[None]
        places = is_token.flatten().nonzero()[:, 0]
        self.tokens = len(places)
        self._places = functional.pad(places, (0, -self.tokens % multiple)) if multiple > 1 else places
        self._rows = (is_token.flatten().cumsum(0) - 1).clamp(min=0)
        self._same = self.tokens == len(self._places) == is_token.numel()

    def pack(self, x: Tensor) -> Tensor:
        """`[batch or 1, length, ...]` to `[tokens, ...]`."""
        if x.shape[0] != self.batch:
            x = x.expand(self.batch, *x.shape[1:])
        x = x.flatten(0, 1)
        if x.requires_grad and not self._same:
            return _Gather.apply(x, self._places, self._rows, self.is_token.flatten())
        return x if self._same else x.index_select(0, self._places)

    def unpack(self, x: Tensor) -> Tensor:
        """`[tokens, ...]` to `[batch, length, ...]`. Padding repeats the token before it."""
        if x.requires_grad and not self._same:
            is_real = torch.arange(len(self._places), device=x.device) < self.tokens
            x = _Gather.apply(x, self._rows, self._places, is_real)
        elif not self._same:
            x = x.index_select(0, self._rows)
        return x.view(self.batch, self.length, *x.shape[1:])


class _Gather(torch.autograd.Function):
    """`x[index]`, whose gradient goes back by the `inverse` index, to the rows of x that are real tokens.

    PyTorch would add up the gradients of repeated rows, which a GPU does either slowly or in no fixed order.
    Here only padding and spare rows repeat another, and nothing depends on them.
    """

    @staticmethod
    def forward(context: Any, x: Tensor, index: Tensor, inverse: Tensor, is_real: Tensor) -> Tensor:
        context.save_for_backward(inverse, is_real)
        return x.index_select(0, index)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        inverse, is_real = context.saved_tensors
        kept = is_real.to(gradient.dtype).view(-1, *[1] * (gradient.ndim - 1))
        return gradient.index_select(0, inverse).mul_(kept), None, None, None


def pad(rows: Sequence[Sequence[int]], device: torch.device, multiple: int = 1) -> tuple[Tensor, BatchLayout]:
    """Rows of ids as `[batch, length]`, and their layout."""
    lengths = np.array([len(row) for row in rows])
    is_token = np.arange(lengths.max()) < lengths[:, None]
    ids = np.zeros(is_token.shape, np.int64)
    ids[is_token] = np.fromiter(itertools.chain.from_iterable(rows), np.int64)
    layout = BatchLayout(torch.from_numpy(is_token).to(device), multiple=multiple)
    return torch.from_numpy(ids).to(device), layout
