"""§3.2: attention, its heads and its masks."""

import math

import torch
from torch import Tensor, nn

from dragoman.architecture import Architecture
from dragoman.errors import DragomanError
from dragoman.model.positions import rotate


def attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None) -> Tensor:
    """§3.2.1, equation 1: softmax(Q Kᵀ / √d_k) V.

    `[..., queries, d_k]`, `[..., keys, d_k]` and `[..., keys, d_v]` give `[..., queries, d_v]`.
    `mask` broadcasts to `[..., queries, keys]`. As in PyTorch's `scaled_dot_product_attention`, a boolean
    mask is true where a query may attend, and a float mask is added to the scores.
    """
    return attention_weights(query, key, mask).to(value.dtype) @ value


def attention_weights(query: Tensor, key: Tensor, mask: Tensor | None = None) -> Tensor:
    """softmax(Q Kᵀ / √d_k), with masked scores at −∞."""
    d_k = query.shape[-1]
    scores = query @ key.mT / math.sqrt(d_k)
    if mask is None:
        return scores.softmax(dim=-1)
    if mask.dtype != torch.bool and not mask.is_floating_point():
        raise DragomanError(f"A mask must be boolean or float, not {mask.dtype}. Pass mask.bool().")
    scores = torch.where(mask, scores, -math.inf) if mask.dtype == torch.bool else scores + mask
    all_masked = scores.isneginf().all(dim=-1, keepdim=True)  # Such a query gets zeros, not 0 / 0.
    return scores.masked_fill(all_masked, 0).softmax(dim=-1).masked_fill(all_masked, 0)


class MultiHeadAttention(nn.Module):
    """§3.2.2: Concat(head₁, …, headₕ) Wᴼ, where headᵢ = Attention(Q Wᵢ, K Wᵢ, V Wᵢ)."""

    def __init__(self, a: Architecture, rotary: bool = False) -> None:
        super().__init__()
        self.heads, self.rotary, self.scaled = a.heads, rotary, a.scale_attention
        # Each matrix holds the projections of all heads, one after another.
        self.query = nn.Linear(a.d_model, a.heads * a.key_size, a.attention_bias)
        self.key = nn.Linear(a.d_model, a.heads * a.key_size, a.attention_bias)
        self.value = nn.Linear(a.d_model, a.heads * a.value_size, a.attention_bias)
        self.output = nn.Linear(a.heads * a.value_size, a.d_model, a.attention_bias)

    def forward(self, x: Tensor, context: Tensor, mask: Tensor | None) -> Tensor:
        """Each position of `x` attends to those of `context`. Both are `[batch, length, d_model]`."""
        query, key = self.queries_keys(x, context)
        heads = attention(query, key, self.split_heads(self.value(context)), mask)
        return self.output(heads.transpose(1, 2).flatten(2))

    def queries_keys(self, x: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        query, key = self.split_heads(self.query(x)), self.split_heads(self.key(context))
        if self.rotary:
            positions = torch.arange(x.shape[1], device=x.device)[None]
            query, key = rotate(query, positions), rotate(key, positions)
        if not self.scaled:  # T5 does not divide by √d_k.
            query = query * math.sqrt(query.shape[-1])
        return query, key

    def split_heads(self, x: Tensor) -> Tensor:
        """`[batch, length, heads · size]` to `[batch, heads, length, size]`."""
        return x.unflatten(-1, (self.heads, -1)).transpose(1, 2)


def self_attention_mask(is_token: Tensor, offsets: Tensor, causal: bool, window: int | None) -> Tensor:
    """§3.2.3: true where a query may attend. `offsets` is each key's position less its query's."""
    mask = is_token  # Nothing attends to padding,
    if causal:
        mask = mask & (offsets <= 0)  # nor the decoder to later positions,
    if window:
        mask = mask & (offsets.abs() <= window)  # nor §4's restricted attention to distant ones.
    return mask
