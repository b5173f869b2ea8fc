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


def pack_weight(weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight.detach(), _USUAL_ROWS)


def packed_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")


class PackedLinear(nn.Linear):
    """It has no gradient, and cannot be saved or moved."""

    packed: Tensor

    @property
    def weight(self) -> Tensor:  # type: ignore[override]
        """A copy, for a layer that reads it."""
        return self.packed.to_dense()

    def forward(self, x: Tensor) -> Tensor:
        if not x.numel():  # As for z in most steps of a search.
            return x.new_empty(*x.shape[:-1], self.out_features)
        return packed_linear(x, self.packed, self.bias)


def pack_linear_layers(model: nn.Module) -> None:
    """Each keeps its hooks. A subclass may compute anything, so it is left alone."""
    for module in model.modules():
        if type(module) is nn.Linear:
            module.packed = pack_weight(module.weight)
            del module.weight
            module.__class__ = PackedLinear
