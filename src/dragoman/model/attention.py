"""§3.2: attention, its heads and its masks."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from dragoman.architecture import Architecture
from dragoman.errors import DragomanError
from dragoman.model.positions import rotate, rotations


def attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None) -> Tensor:
    """§3.2.1, equation 1: softmax(Q Kᵀ / √d_k) V.

    `[..., queries, d_k]`, `[..., keys, d_k]` and `[..., keys, d_v]` give `[..., queries, d_v]`.
    `mask` broadcasts to `[..., queries, keys]`. As in PyTorch's `scaled_dot_product_attention`, a boolean
    mask is true where a query may attend, and a float mask is added to the scores.
    """
    weights = attention_weights(query, key, mask)
    dtype = value.dtype if value.is_floating_point() else weights.dtype
    return weights.to(dtype) @ value.to(dtype)


def attention_weights(query: Tensor, key: Tensor, mask: Tensor | None = None) -> Tensor:
    """softmax(Q Kᵀ / √d_k), with masked scores at −∞."""
    d_k = query.shape[-1]
    dtype = torch.result_type(query, key)
    scores = query.to(dtype) @ key.to(dtype).mT / math.sqrt(d_k)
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
        self.heads, self.scaled = a.heads, a.scale_attention
        self.rotations = partial(rotations, d_k=a.key_size) if rotary else None
        # Each matrix holds the projections of all heads, one after another.
        self.query = nn.Linear(a.d_model, a.heads * a.key_size, a.attention_bias)
        self.key = nn.Linear(a.d_model, a.heads * a.key_size, a.attention_bias)
        self.value = nn.Linear(a.d_model, a.heads * a.value_size, a.attention_bias)
        self.output = nn.Linear(a.heads * a.value_size, a.d_model, a.attention_bias)

    def forward(self, x: Tensor, context: Tensor, mask: "Mask") -> Tensor:
        """Each position of `x` attends to those of `context`. Both are `[batch, length, d_model]`."""
        query = self.split_heads(self.query(x))
        key = self.split_heads(self.key(context))
        value = self.split_heads(self.value(context))
        if self.rotations:
            rotation = mask.by_position(self.rotations)
            query, key = rotate(query, rotation), rotate(key, rotation)
        if not self.scaled:  # T5 does not divide by √d_k.
            query = query * math.sqrt(query.shape[-1])
        heads = mask.attend(query, key, value)
        return self.output(heads.flatten(-2))

    def split_heads(self, x: Tensor) -> Tensor:
        """`[..., heads · size]` to `[..., heads, size]`."""
        return x.unflatten(-1, (self.heads, -1))


def self_attention_mask(is_token: Tensor, offsets: Tensor, causal: bool, window: int | None) -> Tensor:
    """§3.2.3: true where a query may attend. `offsets` is each key's position less its query's."""
    mask = is_token  # Nothing attends to padding,
    if causal:
        mask = mask & (offsets <= 0)  # nor the decoder to later positions,
    if window:
        mask = mask & (offsets.abs() <= window)  # nor §4's restricted attention to distant ones.
    return mask


class Mask:
    """Which positions each may attend to, and the only place where one position meets another.

    All else treats each position alone. So training and searching run the same layers on `[tokens, d_model]`,
    and pass in a subclass that leaves out the padding, calls a fused kernel or keeps earlier keys and values.
    """

    def __init__(self, allowed: Tensor | None, positions: Tensor, dropout: float = 0.0) -> None:
        """`allowed` is the `mask` of `attention`, and `positions` are the queries'.

        `dropout`, which the paper does not have, acts on the attention weights.
        """
        self.allowed, self.positions, self.dropout = allowed, positions, dropout
        self.recorded: list[Tensor] | None = None  # A list here collects the attention weights.

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Equation 1 in every head. All are `[batch, length, heads, size]`."""
        query, key, value = (x.transpose(1, 2) for x in (query, key, value))
        heads = attention(query, key, value, self.allowed)
        if self.recorded is not None:
            self.recorded.append(self.weights(query, key))
        if self.dropout:
            weights = self.weights(query, key)
            heads = heads + (functional.dropout(weights, self.dropout) - weights) @ value
        return heads.transpose(1, 2)

    def weights(self, query: Tensor, key: Tensor) -> Tensor:
        """With the identity as its values, `attention` gives its weights, however it has been edited."""
        identity = torch.eye(key.shape[-2], dtype=key.dtype, device=key.device)
        return attention(query, key, identity.expand(*key.shape[:-1], -1), self.allowed)

    def by_position(self, encoding: Callable[[Tensor], Tensor]) -> Tensor:
        """The `encoding` of each token's position."""
        return encoding(self.positions)

    def scan(self, step: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        """Not in the paper: at each position in turn, state = step(state, *inputs), from a state of zeros."""
        states = [torch.zeros_like(inputs[0][:, 0])]
        for inputs_t in zip(*(x.unbind(1) for x in inputs), strict=True):
            states.append(step(states[-1], *inputs_t))
        return torch.stack(states[1:], dim=1)
