"""§3.5: how the model learns of word order, and two later ways."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from dragoman.architecture import Architecture
from dragoman.errors import DragomanError


def angles(positions: Tensor, size: int) -> Tensor:
    """p / 10000^(2i / size) for each pair i: `[...]` to `[..., size / 2]`."""
    rates = 10000.0 ** (-torch.arange(0, size, 2, dtype=torch.float64) / size)
    return positions[..., None] * rates.float().to(positions.device)


def sinusoids(positions: Tensor, d_model: int, halves: bool = False) -> Tensor:
    """PE(p, 2i) = sin(p / 10000^(2i / d_model)), and PE(p, 2i + 1) is the cosine.

    With `halves`, all sines come before all cosines.
    """
    angle = angles(positions, d_model)
    pairs = torch.stack([angle.sin(), angle.cos()], dim=-2 if halves else -1)
    return pairs.flatten(-2)[..., :d_model]


def marian_sinusoids(positions: Tensor, d_model: int, first: int = 0) -> Tensor:
    """Sines and then cosines, at rates that end on 1 / 10000 exactly: 10000^(−i / (d_model/2 − 1))."""
    rates = 10000.0 ** -torch.linspace(0, 1, d_model // 2, dtype=torch.float64)
    angle = (first + positions[..., None]) * rates.float().to(positions.device)
    return torch.cat([angle.sin(), angle.cos()], dim=-1)


class LearnedPositions(nn.Embedding):
    """Table 3, row E: a learned vector for each position, up to a limit."""

    def forward(self, positions: Tensor) -> Tensor:
        if positions.max() >= self.num_embeddings:
            raise DragomanError(f"This model holds at most {self.num_embeddings} tokens. Shorten the text.")
        return super().forward(positions)


def positional_encoding(a: Architecture) -> Callable[[Tensor], Tensor] | None:
    """From positions to what is added to the embeddings. The two later ways act inside attention instead."""
    if a.positions == "sinusoidal_marian":
        return partial(marian_sinusoids, d_model=a.d_model, first=a.first_position)
    if a.positions.startswith("sinusoidal"):
        return partial(sinusoids, d_model=a.d_model, halves=a.positions.endswith("halves"))
    return LearnedPositions(a.max_positions, a.d_model) if a.positions == "learned" else None


def rotations(positions: Tensor, d_k: int) -> Tensor:
    """Rotary positions (Su et al. 2021): e^(i · angle) for each pair, `[...]` to `[..., 1, d_k / 2]`."""
    return (1j * angles(positions[..., None], d_k)).exp()


def rotate(x: Tensor, rotation: Tensor) -> Tensor:
    """Turn each pair of `[..., heads, d_k]` by its angle, as a product of complex numbers."""
    pairs = x.to(torch.promote_types(x.dtype, torch.float32)).unflatten(-1, (-1, 2))
    return torch.view_as_real(torch.view_as_complex(pairs) * rotation).flatten(-2).to(x.dtype)


class RelativeBias(nn.Embedding):
    """T5's positions (Raffel et al. 2020): each head adds a learned score for how far away the key is."""

    buckets: Tensor

    def __init__(self, architecture: Architecture, causal: bool) -> None:
        super().__init__(architecture.relative_buckets, architecture.heads)
        self.farthest = architecture.relative_max_distance
        offsets = range(-self.farthest, self.farthest + 1)
        buckets = [architecture.relative_bucket(offset, causal=causal) for offset in offsets]
        self.register_buffer("buckets", torch.tensor(buckets), persistent=False)

    def forward(self, offsets: Tensor) -> Tensor:
        """`[batch, ..., queries, keys]` to `[batch, heads, ..., queries, keys]`."""
        buckets = self.buckets[offsets.clamp(-self.farthest, self.farthest) + self.farthest]
        return super().forward(buckets).movedim(-1, 1)
