"""Not in the paper: the Simpler Simple Recurrent Unit (Kim et al. 2019), which Firefox's models have in
place of the decoder's self-attention. All that it remembers of the output so far is one vector, its cell.
"""

import torch
from torch import Tensor, nn

from dragoman.model.attention import Mask


class SSRU(nn.Module):
    """fₜ = σ(xₜ W_f + b_f), cₜ = fₜ · cₜ₋₁ + (1 − fₜ) · xₜ W from c = 0, and the output is max(0, cₜ)."""

    def __init__(self, d_model: int) -> None:
        super().__init__()
        self.input = nn.Linear(d_model, d_model, bias=False)
        self.forget = nn.Linear(d_model, d_model)

    def forward(self, x: Tensor, mask: Mask) -> Tensor:
        precise = torch.promote_types(x.dtype, torch.float32)  # In 16 bits, an f near 1 would round to 1.
        # Neither product depends on the cell, so they are made for all positions at once.
        forget, update = self.forget(x).to(precise).sigmoid(), self.input(x).to(precise)
        return mask.scan(next_cell, forget, update).relu().to(x.dtype)


def next_cell(cell: Tensor, forget: Tensor, update: Tensor) -> Tensor:
    """forget · cell + (1 − forget) · update."""
    return torch.lerp(update, cell, forget)
