"""Native kernels for training on a CPU, where all that is not a matrix product would take half of a step.

Each does in one pass what `model/` or `loss.py` does in several. The float32 product serves where PyTorch's
is slow. Tests hold them all to the plain forms.
"""

import ctypes
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from dragoman import _native
from dragoman.architecture import Architecture
from dragoman.decoding.native.backend import chosen_kernels
from dragoman.model.attention import MultiHeadAttention
from dragoman.torch_runtime.fast import BatchLayout

Linear = Callable[[Tensor, Tensor, Tensor | None], Tensor]

_LONGEST = 512  # Tokens. Past that, a head's weights no longer fit a core's cache.
_PARALLEL_FOR = getattr(ctypes.CDLL(torch._C.__file__), "torch_parallel_for", None)  # Since PyTorch 2.10.


@cache
def _kernels() -> _native.Training:
    assert _PARALLEL_FOR
    return _native.Training(chosen_kernels(), ctypes.cast(_PARALLEL_FOR, ctypes.c_void_p).value or 0)


def run_on(device: torch.device, dtype: torch.dtype) -> bool:
    return bool(_PARALLEL_FOR) and device.type == "cpu" and dtype in (torch.float32, torch.bfloat16)


@cache
def have_wide_vectors() -> bool:
    return chosen_kernels().startswith("avx")


def can_attend(a: Architecture, *layouts: BatchLayout) -> bool:
    is_plain = a.positions not in ("rotary", "relative") and not a.window
    return is_plain and all(layout.length <= _LONGEST for layout in layouts)


class SentenceAttention:
    """Attention on `[tokens, d_model]` as it is, with no padding and no mask."""

    def __init__(self, linear: Linear, queries: BatchLayout, keys: BatchLayout, causal: bool = False) -> None:
        self._linear, self._causal = linear, causal
        self._starts = [nn.functional.pad(each.is_token.sum(1).cumsum(0), (1, 0)) for each in (queries, keys)]

    def __call__(self, module: MultiHeadAttention, x: Tensor, context: Tensor | None = None) -> Tensor:
        widths = [each.weight.shape[0] for each in (module.query, module.key, module.value)]
        scale = (widths[0] / module.heads) ** -0.5 if module.scaled else 1.0
        call = _Call(self._starts[0], self._starts[1], module.heads, self._causal, scale)
        if context is None:
            projected = [self._project(x, module.query, module.key, module.value)]
        else:
            projected = [module.query(x), self._project(context, module.key, module.value)]
        return module.output(_Attend.apply(call, widths, *projected))

    def _project(self, x: Tensor, *linears: nn.Linear) -> Tensor:
        """Side by side, in one product."""
        bias = None if linears[0].bias is None else torch.cat([each.bias for each in linears])
        return self._linear(x, torch.cat([each.weight for each in linears]), bias)


class _Call(NamedTuple):
    query_starts: Tensor
    key_starts: Tensor
    heads: int
    causal: bool
    scale: float


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, call: _Call, widths: list[int], *projected: Tensor) -> Tensor:
        context.save_for_backward(*projected)
        context.call, context.split = call, partial(_queries_keys_values, widths)
        output = _blank(projected[0], widths[2], call.query_starts)
        _kernels().attend(context.split(projected), *call, output, None)
        return output

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        call: _Call = context.call
        projected = context.saved_tensors
        found = [_blank(x, x.shape[1], starts) for x, starts in zip(projected, call[:2], strict=False)]
        _kernels().attend(context.split(projected), *call, gradient.contiguous(), context.split(found))
        return None, None, *found


def _queries_keys_values(widths: list[int], projected: list[Tensor]) -> tuple[Tensor, ...]:
    if len(projected) == 1:
        return projected[0].detach().split(widths, dim=1)
    return projected[0].detach(), *projected[1].detach().split(widths[1:], dim=1)


def _blank(like: Tensor, width: int, starts: Tensor) -> Tensor:
    """The kernel writes all but a layout's spare rows."""
    blank = like.new_empty(len(like), width)
    blank[int(starts[-1]) :] = 0
    return blank


class Dropout(nn.Dropout):
    """PyTorch's spends most of its time on drawing random numbers. This one hashes each element's place."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p):
            return x
        return _Drop.apply(x, self.p, int(torch.randint(2**32, ())))


class _Drop(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, chance: float, seed: int) -> Tensor:
        context.draw = chance, seed
        return _dropped(x, chance, seed)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _dropped(gradient, *context.draw), None, None


def _dropped(x: Tensor, chance: float, seed: int) -> Tensor:
    y = x.new_empty(x.shape)
    _kernels().dropout(x.detach().contiguous().flatten(0, -2), y.flatten(0, -2), chance, seed)
    return y


def cross_entropy_(logits: Tensor, targets: Tensor, smoothing: float, allowed: int) -> Tensor:
    """Turn the logits, of which so many are not −∞, into the loss's gradient. Returns each row's `nll`."""
    nll = torch.empty(len(targets))
    _kernels().cross_entropy(logits, targets, smoothing, smoothing / allowed, nll)
    return nll


def multiply(left: Tensor, right: Tensor, addend: Tensor | None = None, out: Tensor | None = None) -> Tensor:
    """`torch.addmm` for float32. A transposed operand costs no more than a plain one."""
    out = left.new_empty(len(left), right.shape[1]) if out is None else out
    left, right = (x.detach() if 1 in x.stride() else x.detach().contiguous() for x in (left, right))
    addend = None if addend is None else addend.detach().expand_as(out)
    _kernels().multiply(left, right, addend, out, torch.get_num_threads())
    return out
