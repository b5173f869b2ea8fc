"""Not in the paper: the Simpler Simple Recurrent Unit (Kim et al. 2019), which Firefox's models have in
place of the decoder's self-attention. All that it remembers of the output so far is one vector, its cell.
"""

import torch
from torch import Tensor, nn


class SSRU(nn.Module):
    """fₜ = σ(xₜ W_f + b_f), cₜ = fₜ · cₜ₋₁ + (1 − fₜ) · xₜ W from c = 0, and the output is max(0, cₜ)."""

    def __init__(self, d_model: int) -> None:
        super().__init__()
        self.input = nn.Linear(d_model, d_model, bias=False)
        self.forget = nn.Linear(d_model, d_model)

    def forward(self, x: Tensor) -> Tensor:
        return cells(*self.gates(x)).relu().to(x.dtype)

    def gates(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """f and x W. Neither depends on the cell, so the products are made for all positions at once."""
        precise = torch.promote_types(x.dtype, torch.float32)  # In 16 bits, an f near 1 would round to 1.
        return self.forget(x).to(precise).sigmoid(), self.input(x).to(precise)


def cells(forget: Tensor, update: Tensor) -> Tensor:
    """c at every position. All three are `[batch, length, d_model]`."""
    found = [torch.zeros_like(update[:, 0])]
    for forget_t, update_t in zip(forget.unbind(1), update.unbind(1), strict=True):
        found.append(next_cell(found[-1], forget_t, update_t))
    return torch.stack(found[1:], dim=1)


def next_cell(cell: Tensor, forget: Tensor, update: Tensor) -> Tensor:
    """forget · cell + (1 − forget) · update."""
    return torch.lerp(update, cell, forget)
