"""The feed-forward network (§3.3), and what surrounds every sub-layer: dropout, a sum and a norm (§5.4)."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from dragoman.architecture import Architecture

Function = Callable[[Tensor], Tensor]

_ACTIVATIONS: dict[str, Function] = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "swish": functional.silu,
}


class FeedForward(nn.Module):
    """§3.3, equation 2: max(0, x W₁ + b₁) W₂ + b₂."""

    def __init__(self, architecture: Architecture, d_ff: int) -> None:
        super().__init__()
        d_model, bias = architecture.d_model, architecture.feed_forward_bias
        self.activation = _ACTIVATIONS[architecture.activation]
        self.gate = nn.Linear(d_model, d_ff, bias) if architecture.gated else None
        self.inner = nn.Linear(d_model, d_ff, bias)
        self.outer = nn.Linear(d_ff, d_model, bias)

    def forward(self, x: Tensor) -> Tensor:
        if self.gate is None:
            return self.outer(self.activation(self.inner(x)))
        return self.outer(self.activation(self.gate(x)) * self.inner(x))  # Shazeer 2020


class Dropout(nn.Dropout):
    """§5.4: while training, zero each value with probability p and scale up the rest."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p and x.is_cpu):
            return super().forward(x)
        # Random numbers are dropout's whole cost on a CPU, so each 64-bit draw decides four values.
        draws = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        chances = draws.view(torch.int16)[: x.numel()].view(x.shape).to(x.dtype)
        return x * chances.ge_(2**16 * self.p - 2**15).mul_(1 / (1 - self.p))


def make_norm(architecture: Architecture) -> nn.Module:
    kind = nn.LayerNorm if architecture.norm == "layer" else nn.RMSNorm
    return kind(architecture.d_model, architecture.norm_epsilon)


class Residual(nn.Module):
    """§3.1 and §5.4: LayerNorm(x + Dropout(Sublayer(x))). Pre-norm puts the norm before the sub-layer."""

    def __init__(self, architecture: Architecture, dropout: float) -> None:
        super().__init__()
        self.post_norm = architecture.norm_place == "post"
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, sublayer: Function, norm: Function) -> Tensor:
        if self.post_norm:
            return norm(x + self.dropout(sublayer(x)))
        return x + self.dropout(sublayer(norm(x)))
