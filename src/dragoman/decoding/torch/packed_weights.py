"""Linear layers whose weights are laid out once for oneDNN, to translate in float32 on an x86 CPU.

PyTorch's own product rearranges the weights at every call, which is most of a small step's time.
The two operators here are those that its compiler uses for frozen models.
"""

import torch
from torch import Tensor, nn

_USUAL_ROWS = 128


def can_pack(weight: Tensor) -> bool:
    on_x86 = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()
    return on_x86 and weight.is_cpu and weight.dtype == torch.float32


class PackedLinear(nn.Module):
    """It has no gradient, and cannot be saved or moved."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), _USUAL_ROWS)
        self._bias = None if bias is None else bias.detach()

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, self._weight, self._bias, "none", [], "")


def pack_linear_layers(model: nn.Module) -> None:
    for name, child in model.named_children():
        if isinstance(child, nn.Linear):
            setattr(model, name, PackedLinear(child.weight, child.bias))
        else:
            pack_linear_layers(child)
