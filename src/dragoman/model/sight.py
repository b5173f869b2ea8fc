"""§3.2.3: which positions each position may attend to."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from dragoman.model.attention import attention, attention_weights
from dragoman.model.packing import Packing
from dragoman.model.positions import RelativeBias

# Stands for −∞. A padding position may see nothing at all, and a softmax over true −∞ would give it NaN.
_HIDDEN = -1e30


@dataclass(frozen=True)
class Rule:
    """The limits on one kind of attention, besides that nothing attends to padding."""

    causal: bool = False
    window: int | None = None
    relative_bias: RelativeBias | None = None

    def mask(self, offsets: Tensor, real: Tensor) -> Tensor:
        """What to add to the scores: `[batch, heads or 1, ..., queries, keys]`.

        `offsets` is each key's position less its query's, and `real` is false for keys that are padding.
        """
        visible = real
        if self.causal:
            visible = visible & (offsets <= 0)
        if self.window:
            visible = visible & (offsets.abs() <= self.window)
        bias = self.relative_bias(offsets) if self.relative_bias else 0.0
        return torch.where(visible[:, None], bias, _HIDDEN)


class Sight:
    """A rule applied to a batch. All layers of a stack share one."""

    def __init__(self, rule: Rule, queries: Packing, keys: Tensor, record: list[Tensor] | None) -> None:
        """`keys` is `[batch, keys]`, and false at padding. `record` collects each layer's weights."""
        self.queries, self.record = queries, record
        # Where only padding is hidden, all queries see alike, and nothing of size queries × keys is needed.
        positions = queries.positions[:, :1] if rule == Rule() else queries.positions
        offsets = torch.arange(keys.shape[1], device=keys.device) - positions[..., None]
        self.mask = rule.mask(offsets, keys[:, None])

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        if self.record is not None:
            self.record.append(attention_weights(query, key, self.mask, scale))
        return attention(query, key, value, self.mask, scale)


class BandedSight(Sight):
    """§4's restricted self-attention at its true cost, window · length in place of length².

    The sentence is cut into blocks of one window. Each attends only to itself and the blocks beside it.
    """

    def __init__(self, rule: Rule, queries: Packing, window: int) -> None:
        self.queries, self.window = queries, window
        self.ahead = 0 if rule.causal else window
        real = self._blocks(queries.real[..., None], window, self.ahead).mT  # [batch, blocks, 1, keys]
        places = torch.arange(-window, window + self.ahead, device=real.device)
        offsets = places - places[window : 2 * window, None]
        self.mask = rule.mask(offsets[None, None], real)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        key, value = (self._blocks(x, self.window, self.ahead) for x in (key, value))
        heads = attention(self._blocks(query, 0, 0), key, value, self.mask, scale)
        return heads.flatten(2, 3)[:, :, : self.queries.length]

    def _blocks(self, x: Tensor, before: int, after: int) -> Tensor:
        """`[..., length, size]` to `[..., blocks, before + window + after, size]`."""
        x = functional.pad(x, (0, 0, before, after + -x.shape[-2] % self.window))
        return x.unfold(-2, before + self.window + after, self.window).mT


def own_sight(rule: Rule, packing: Packing, record: list[Tensor] | None) -> Sight:
    """The sight of whole sentences that attend to themselves."""
    if rule.window and packing.length > 4 * rule.window and record is None:
        return BandedSight(rule, packing, rule.window)
    return Sight(rule, packing, packing.real, record)
