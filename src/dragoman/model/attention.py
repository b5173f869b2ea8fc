"""§3.2: attention."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn import functional

from dragoman.architecture import Architecture
from dragoman.model.packing import Packing
from dragoman.model.positions import rotate

if TYPE_CHECKING:
    from dragoman.model.sight import Sight

KeysValues = tuple[Tensor, Tensor]
"""`[batch, heads, keys, d_k]` and `[batch, heads, keys, d_v]`."""

_MOST_UNFUSED_KEYS = 256


def attention_weights(query: Tensor, key: Tensor, mask: Tensor, scale: float) -> Tensor:
    """softmax(Q Kᵀ / √d_k), where `scale` is 1 / √d_k and `mask` adds −∞ wherever a query must not look."""
    return torch.add(mask, query @ key.mT, alpha=scale).softmax(dim=-1)


def attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, scale: float) -> Tensor:
    """§3.2.1, equation 1: softmax(Q Kᵀ / √d_k) V."""
    if query.is_cpu and key.shape[-2] <= _MOST_UNFUSED_KEYS:
        return attention_weights(query, key, mask, scale).to(value.dtype) @ value
    # The same in one kernel that never stores the weights. On a CPU that pays only for long inputs.
    mask = mask.clamp(min=torch.finfo(query.dtype).min / 2).to(query.dtype)
    return functional.scaled_dot_product_attention(query, key, value, mask, scale=scale)


class MultiHeadAttention(nn.Module):
    """§3.2.2: Concat(head₁, …, headₕ) Wᴼ, where headᵢ = Attention(Q Wᵢ, K Wᵢ, V Wᵢ)."""

    def __init__(self, architecture: Architecture, rotary: bool = False) -> None:
        super().__init__()
        d_model, d_k, d_v = architecture.d_model, architecture.key_size, architecture.value_size
        self.heads, self.rotary = architecture.heads, rotary
        self.scale = d_k**-0.5 if architecture.scale_attention else 1.0
        # Each matrix holds the projections of all heads, one after another.
        self.query = nn.Linear(d_model, self.heads * d_k, architecture.attention_bias)
        self.key = nn.Linear(d_model, self.heads * d_k, architecture.attention_bias)
        self.value = nn.Linear(d_model, self.heads * d_v, architecture.attention_bias)
        self.output = nn.Linear(self.heads * d_v, d_model, architecture.attention_bias)

    def keys_values(self, x: Tensor, packing: Packing) -> KeysValues:
        """What the tokens `x` offer to those that attend to them."""
        key, value = self._split(self.key(x), packing), self._split(self.value(x), packing)
        return rotate(key, packing.positions) if self.rotary else key, value

    def forward(self, x: Tensor, keys_values: KeysValues, sight: "Sight") -> Tensor:
        """`[tokens, d_model]` to `[tokens, d_model]`."""
        query = self._split(self.query(x), sight.queries)
        if self.rotary:
            query = rotate(query, sight.queries.positions)
        heads = sight.attend(query, *keys_values, self.scale)  # [batch, heads, length, d_v]
        return self.output(sight.queries.pack(heads.transpose(1, 2).flatten(2)))

    def _split(self, x: Tensor, packing: Packing) -> Tensor:
        """`[tokens, heads · size]` to `[batch, heads, length, size]`."""
        return packing.unpack(x).unflatten(-1, (self.heads, -1)).transpose(1, 2)
