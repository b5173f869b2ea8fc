"""The same model, computed faster on whole sentences. Tests hold it to the plain form.

Only attention needs `[batch, length, ...]`. All else treats each position alone, and so works on
`[tokens, ...]`: a batch's tokens end to end, with no padding.
"""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dragoman.model.attention import MultiHeadAttention
from dragoman.model.positions import rotate
from dragoman.model.ssru import SSRU, cells
from dragoman.model.transformer import Stack, Transformer

KeysValues = tuple[Tensor, Tensor]
"""`[batch, heads, keys, d_k]` and `[batch, heads, keys, d_v]`."""
Attend = Callable[[MultiHeadAttention, Tensor], Tensor]
"""A way to compute an attention sub-layer on `[tokens, d_model]`."""

MASKED = -1e30  # Padding may have every key masked, and a softmax over true −∞ would give it NaN.
_MOST_UNFUSED_KEYS = 256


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
        self._places = torch.cat([places, places.new_zeros(-self.tokens % multiple)])
        self._rows = (is_token.flatten().cumsum(0) - 1).clamp(min=0)
        self._same = self.tokens == len(self._places) == is_token.numel()

    def pack(self, x: Tensor) -> Tensor:
        """`[batch or 1, length, ...]` to `[tokens, ...]`."""
        x = x.expand(self.batch, *x.shape[1:]).flatten(0, 1)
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
        return x.unflatten(0, (self.batch, self.length))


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


def encode(
    model: Transformer, source: Tensor, layout: BatchLayout, attention_dropout: float = 0.0
) -> list[KeysValues]:
    """z, as the keys and values that each decoder layer makes of it."""
    mask = stack_mask(model.encoder, layout, attention_dropout)
    z = run_encoder(model, source, layout, lambda module, x: self_attend(module, mask, x))
    return [_keys_values(layer.cross_attention, z, layout) for layer in model.decoder.layers]


def decode(
    model: Transformer,
    target: Tensor,
    layout: BatchLayout,
    encoded: Sequence[KeysValues],
    source_mask: Tensor,
    attention_dropout: float = 0.0,
) -> Tensor:
    """The states before the output layer."""
    mask = stack_mask(model.decoder, layout, attention_dropout)
    z_mask = AttentionMask(layout, source_mask[:, None, None], attention_dropout)
    z = {layer.cross_attention: each for layer, each in zip(model.decoder.layers, encoded, strict=True)}
    return run_decoder(
        model,
        target,
        layout,
        lambda module, x: self_attend(module, mask, x),
        lambda module, x: attend(module, z_mask, z[module], x),
    )


def run_encoder(model: Transformer, source: Tensor, layout: BatchLayout, own: Attend) -> Tensor:
    x = _embed(model.encoder, model.source_embedding or model.embedding, source, layout)
    for layer in model.encoder.layers:
        x = layer.residual(x, partial(own, layer.self_attention), layer.self_attention_norm)
        x = layer.residual(x, layer.feed_forward, layer.feed_forward_norm)
    return model.encoder.finish(x)


def run_decoder(
    model: Transformer, target: Tensor, layout: BatchLayout, own: Attend, cross: Attend
) -> Tensor:
    x = _embed(model.decoder, model.embedding, target, layout)
    for layer in model.decoder.layers:
        if model.architecture.ssru:
            x = layer.residual(x, partial(_recur, layer.ssru, layout), layer.ssru_norm)
        else:
            x = layer.residual(x, partial(own, layer.self_attention), layer.self_attention_norm)
        x = layer.residual(x, partial(cross, layer.cross_attention), layer.cross_attention_norm)
        x = layer.residual(x, layer.feed_forward, layer.feed_forward_norm)
    return model.decoder.finish(x)


def output_layer(model: Transformer) -> tuple[Tensor, Tensor | None]:
    return (model.output or model.embedding).weight, model.output_bias


def _embed(stack: Stack, embedding: nn.Embedding, ids: Tensor, layout: BatchLayout) -> Tensor:
    x = embedding(layout.pack(ids))
    return stack.embed(x, layout.pack(stack.positions(layout.positions)) if stack.positions else None)


class AttentionMask:
    """A mask as numbers to add to the scores, made once for all layers of a stack.

    `dropout`, which the paper does not have, acts on the attention weights.
    """

    def __init__(self, queries: BatchLayout, mask: Tensor, dropout: float = 0.0) -> None:
        self.queries, self.dropout = queries, dropout
        self.mask = torch.where(mask, 0.0, MASKED) if mask.dtype == torch.bool else mask

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """Equation 1, where `scale` is 1 / √d_k."""
        if query.is_cpu and key.shape[-2] <= _MOST_UNFUSED_KEYS:
            weights = torch.add(self.mask, query @ key.mT, alpha=scale).softmax(dim=-1).to(value.dtype)
            return functional.dropout(weights, self.dropout, training=self.dropout > 0) @ value
        # One kernel that never stores the weights. On a CPU that pays only for long inputs.
        mask = self.mask.clamp(min=torch.finfo(query.dtype).min / 2).to(query.dtype)
        return functional.scaled_dot_product_attention(query, key, value, mask, self.dropout, scale=scale)


class WindowMask(AttentionMask):
    """§4's restricted self-attention at its true cost, window · length in place of length².

    The sentence is cut into blocks of one window. Each attends only to itself and the blocks beside it.
    """

    def __init__(self, stack: Stack, queries: BatchLayout, window: int, dropout: float) -> None:
        self.window, self.ahead = window, 0 if stack.causal else window
        is_token = self._blocks(queries.is_token[..., None], window, self.ahead).mT
        places = torch.arange(-window, window + self.ahead, device=is_token.device)
        super().__init__(
            queries, stack.mask(is_token, places - places[None, None, window : 2 * window, None]), dropout
        )

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        key, value = (self._blocks(x, self.window, self.ahead) for x in (key, value))
        heads = super().attend(self._blocks(query, 0, 0), key, value, scale)
        return heads.flatten(2, 3)[:, :, : self.queries.length]

    def _blocks(self, x: Tensor, before: int, after: int) -> Tensor:
        """`[..., length, size]` to `[..., blocks, before + window + after, size]`."""
        x = functional.pad(x, (0, 0, before, after + -x.shape[-2] % self.window))
        return x.unfold(-2, before + self.window + after, self.window).mT


def stack_mask(stack: Stack, layout: BatchLayout, dropout: float = 0.0) -> AttentionMask:
    window = stack.architecture.window
    if window and layout.length > 4 * window:
        return WindowMask(stack, layout, window, dropout)
    # Where only padding is masked, all queries see alike, and nothing of size queries × keys is needed.
    queries = layout.positions if stack.causal or window or stack.relative_bias else layout.positions[:, :1]
    mask = stack.mask(layout.is_token[:, None], layout.positions - queries[..., None])
    return AttentionMask(layout, mask, dropout)


def self_attend(module: MultiHeadAttention, mask: AttentionMask, x: Tensor) -> Tensor:
    return attend(module, mask, _keys_values(module, x, mask.queries), x)


def project(module: MultiHeadAttention, linear: nn.Linear, x: Tensor, layout: BatchLayout) -> Tensor:
    """`[tokens, d_model]` to queries, keys or values: `[batch, heads, length, size]`."""
    return module.split_heads(layout.unpack(linear(x)))


def combine(module: MultiHeadAttention, mask: AttentionMask, query: Tensor, z: KeysValues) -> Tensor:
    """Attention in every head, and then the output projection: `[tokens, d_model]`."""
    heads = mask.attend(query, *z, query.shape[-1] ** -0.5 if module.scaled else 1.0)
    return module.output(mask.queries.pack(heads.transpose(1, 2).flatten(2)))


def _recur(module: SSRU, layout: BatchLayout, x: Tensor) -> Tensor:
    return layout.pack(cells(*map(layout.unpack, module.gates(x)))).relu().to(x.dtype)


def _keys_values(module: MultiHeadAttention, x: Tensor, layout: BatchLayout) -> KeysValues:
    key, value = project(module, module.key, x, layout), project(module, module.value, x, layout)
    return rotate(key, layout.positions) if module.rotary else key, value


def attend(module: MultiHeadAttention, mask: AttentionMask, keys_values: KeysValues, x: Tensor) -> Tensor:
    query = project(module, module.query, x, mask.queries)
    if module.rotary:
        query = rotate(query, mask.queries.positions)
    return combine(module, mask, query, keys_values)
