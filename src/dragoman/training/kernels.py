"""Native kernels for training on a CPU, where all that is not a matrix product would take half of a step.

Each does in one pass what `model/` or `loss.py` does in several. The float32 product serves where PyTorch's
is slow. Tests hold them all to the plain forms.

The bindings would take tensors as they are, but a call costs a third as much with `to_dlpack`.
"""

import ctypes
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.dlpack import to_dlpack

from dragoman import _native
from dragoman.decoding.native.backend import chosen_kernels
from dragoman.model.transformer import Transformer
from dragoman.torch_runtime.masks import Masks, PackedMask
from dragoman.torch_runtime.packing import BatchLayout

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


def fit(model: Transformer) -> bool:
    """Whether the stacks mask what the attention kernel does: padding, and in the decoder later positions."""
    places = torch.arange(_LONGEST)[None]
    offsets, is_token = places - places[..., None], places[:, None] < _LONGEST - 1
    with torch.no_grad():
        found = [stack.allowed(is_token, offsets) for stack in (model.encoder, model.decoder)]
    pairs = zip(found, (is_token, is_token & (offsets <= 0)), strict=True)
    return all(mask.dtype == torch.bool and bool((mask == wanted).all()) for mask, wanted in pairs)


def can_attend(*layouts: BatchLayout) -> bool:
    return all(layout.length <= _LONGEST for layout in layouts)


class NativeMask(PackedMask):
    """Attention within each sentence of the packed tokens as they are, so nothing is padded."""

    def __init__(self, queries: BatchLayout, keys: BatchLayout, causal: bool = False) -> None:
        super().__init__(queries, keys, allowed=None)
        self._causal = causal
        self._starts = [nn.functional.pad(each.is_token.sum(1).cumsum(0), (1, 0)) for each in (queries, keys)]

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        _, heads, d_k = query.shape
        call = _Call(self._starts[0], self._starts[1], heads, self._causal, d_k**-0.5)
        inputs = (x.flatten(1).contiguous() for x in (query, key, value))
        return _Attend.apply(call, *inputs).unflatten(1, (heads, -1))


def native_masks(sources: BatchLayout, targets: BatchLayout) -> Masks:
    return Masks(
        NativeMask(sources, sources), NativeMask(targets, targets, causal=True), NativeMask(targets, sources)
    )


class _Call(NamedTuple):
    query_starts: Tensor
    key_starts: Tensor
    heads: int
    causal: bool
    scale: float


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, call: _Call, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        context.save_for_backward(query, key, value)
        context.call = call
        output = _blank(query, value.shape[1], call.query_starts)
        _kernels().attend([to_dlpack(x) for x in (query, key, value)], *call, to_dlpack(output), None)
        return output

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        call: _Call = context.call
        inputs = context.saved_tensors
        starts = call.query_starts, call.key_starts, call.key_starts
        found = [_blank(x, x.shape[1], each) for x, each in zip(inputs, starts, strict=True)]
        _kernels().attend(
            [*map(to_dlpack, inputs)], *call, to_dlpack(gradient.contiguous()), [*map(to_dlpack, found)]
        )
        return None, *found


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
        if x.ndim < 2 or not run_on(x.device, x.dtype) or self.inplace or self.p == 1:
            return super().forward(x)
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
    _kernels().dropout(to_dlpack(x.contiguous().flatten(0, -2)), to_dlpack(y.flatten(0, -2)), chance, seed)
    return y


def cross_entropy_(logits: Tensor, targets: Tensor, smoothing: float, allowed: int) -> Tensor:
    """Turn the logits, of which so many are not −∞, into the loss's gradient. Returns each row's `nll`."""
    nll = torch.empty(len(targets))
    _kernels().cross_entropy(logits, targets, smoothing, smoothing / allowed, nll)
    return nll


def multiply(left: Tensor, right: Tensor, addend: Tensor | None = None, out: Tensor | None = None) -> Tensor:
    """`torch.addmm` for float32. A transposed operand costs no more than a plain one."""
    out = left.new_empty(len(left), right.shape[1]) if out is None else out
    left, right = (x if 1 in x.stride() else x.contiguous() for x in (left, right))
    added = None if addend is None else to_dlpack(addend.expand_as(out))
    _kernels().multiply(to_dlpack(left), to_dlpack(right), added, to_dlpack(out), torch.get_num_threads())
    return out
