"""Masks with which the model's stacks run on packed batches, `[tokens, d_model]`.

Tests hold them to the plain `Mask`.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from dragoman.model.attention import Mask
from dragoman.model.transformer import Stack, Transformer
from dragoman.torch_runtime.packing import BatchLayout

MASKED = -1e30  # Padding may have every key masked, and a softmax over true −∞ would give it NaN.
_MOST_UNFUSED_KEYS = 256
# All but cuDNN's, which PyTorch prefers on an H100, and which plans anew for each shape of batch.
_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class PackedMask(Mask):
    """Pads the batch just for attention."""

    def __init__(
        self, queries: BatchLayout, keys: BatchLayout, allowed: Tensor | None, dropout: float = 0.0
    ) -> None:
        if allowed is not None and allowed.dtype == torch.bool:
            allowed = torch.where(allowed, 0.0, MASKED)  # Once for all layers.
        super().__init__(allowed, queries.positions, dropout)
        self.queries, self.keys = queries, keys

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        query = self.queries.unpack(query).transpose(1, 2)
        heads = self._attention(query, *self._keys_values(key, value))
        return self.queries.pack(heads.transpose(1, 2))

    def by_position(self, encoding: Callable[[Tensor], Tensor]) -> Tensor:
        return self.queries.pack(super().by_position(encoding))

    def scan(self, step: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        return self.queries.pack(super().scan(step, *map(self.queries.unpack, inputs)))

    def _keys_values(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """From `[tokens, heads, size]` to `[batch, heads, keys, size]`."""
        return self.keys.unpack(key).transpose(1, 2), self.keys.unpack(value).transpose(1, 2)

    def _attention(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Equation 1."""
        assert self.allowed is not None
        if query.is_cpu and key.shape[-2] <= _MOST_UNFUSED_KEYS:
            scores = torch.add(self.allowed, query @ key.mT, alpha=query.shape[-1] ** -0.5)
            weights = scores.softmax(dim=-1).to(value.dtype)
            return (functional.dropout(weights, self.dropout) if self.dropout else weights) @ value
        # One kernel that never stores the weights. On a CPU that pays only for long inputs.
        mask = self.allowed.clamp(min=torch.finfo(query.dtype).min / 2).to(query.dtype)
        return _fused_attention(query, key, value, mask, self.dropout)


def _fused_attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, dropout: float) -> Tensor:
    """CUDA's kernels take only four dimensions, and a mask whose keys lie side by side in memory."""
    if query.ndim == 5:  # A window's blocks join the batch.
        batch, _, blocks = query.shape[:3]
        inputs = query, key, value, mask.expand(batch, -1, blocks, -1, -1)
        query, key, value, mask = (x.transpose(1, 2).flatten(0, 1) for x in inputs)
        return (
            _fused_attention(query, key, value, mask, dropout).unflatten(0, (batch, blocks)).transpose(1, 2)
        )
    if mask.requires_grad and not query.requires_grad:
        # With T5's bias as the only gradient, the way back reads a null pointer (PyTorch 148476).
        query = query.detach().requires_grad_()
    with sdpa_kernel(_KERNELS):
        return functional.scaled_dot_product_attention(query, key, value, mask.contiguous(), dropout)


class WindowMask(PackedMask):
    """§4's restricted self-attention at its true cost, window · length in place of length².

    The sentence is cut into blocks of one window. Each attends only to itself and the blocks beside it.
    """

    def __init__(self, stack: Stack, layout: BatchLayout, window: int, dropout: float) -> None:
        self.window, self.ahead = window, 0 if stack.causal else window
        is_token = self._blocks(layout.is_token[..., None], window, self.ahead).mT
        places = torch.arange(-window, window + self.ahead, device=is_token.device)
        offsets = places - places[None, None, window : 2 * window, None]
        super().__init__(layout, layout, stack.allowed(is_token, offsets), dropout)

    def _attention(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        key, value = (self._blocks(x, self.window, self.ahead) for x in (key, value))
        heads = super()._attention(self._blocks(query, 0, 0), key, value)
        return heads.flatten(2, 3)[:, :, : self.queries.length]

    def _blocks(self, x: Tensor, before: int, after: int) -> Tensor:
        """`[..., length, size]` to `[..., blocks, before + window + after, size]`."""
        x = functional.pad(x, (0, 0, before, after + -x.shape[-2] % self.window))
        return x.unfold(-2, before + self.window + after, self.window).mT


class Masks(NamedTuple):
    encoder: PackedMask
    decoder: PackedMask
    cross: PackedMask


def packed_masks(
    model: Transformer, sources: BatchLayout, targets: BatchLayout, dropout: float = 0.0
) -> Masks:
    return Masks(
        stack_mask(model.encoder, sources, dropout),
        stack_mask(model.decoder, targets, dropout),
        PackedMask(targets, sources, sources.is_token[:, None, None], dropout),
    )


def stack_mask(stack: Stack, layout: BatchLayout, dropout: float = 0.0) -> PackedMask:
    window = stack.architecture.window
    if window and layout.length > 4 * window:
        return WindowMask(stack, layout, window, dropout)
    # Where only padding is masked, all queries see alike, and nothing of size queries × keys is needed.
    queries = layout.positions if stack.causal or window or stack.relative_bias else layout.positions[:, :1]
    allowed = stack.allowed(layout.is_token[:, None], layout.positions - queries[..., None])
    return PackedMask(layout, layout, allowed, dropout)


def encoder_states(model: Transformer, source: Tensor, mask: PackedMask) -> Tensor:
    """z, packed, for ids of `[batch, length]`."""
    return model.encoder(model.embed_source(mask.queries.pack(source)), mask)


def decoder_states(model: Transformer, source: Tensor, target: Tensor, masks: Masks) -> Tensor:
    """The model up to its output layer: `[target tokens, d_model]`."""
    z, targets = encoder_states(model, source, masks.encoder), masks.decoder.queries
    return model.decoder(model.embedding(targets.pack(target)), masks.decoder, z, masks.cross)[
        : targets.tokens
    ]
