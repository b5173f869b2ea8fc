"""How training multiplies matrices: in which precision, and with which library."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from dragoman.errors import DragomanError
from dragoman.model.transformer import Transformer
from dragoman.training import kernels

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4  # From glibc's malloc.h.
# In bfloat16, attention has a new shape at almost every step, and oneDNN's thousand cached kernels would take
# more memory than a small model's training. It and PyTorch read these limits once, at their first product.
_KERNEL_CACHES = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "256", "LRU_CACHE_CAPACITY": "64"}


@dataclass(frozen=True)
class Precision:
    device: torch.device
    dtype: torch.dtype
    """Of products. The weights and the optimiser stay in float32."""

    @classmethod
    def choose(cls, device: torch.device, precision: str, pretrained: bool = False) -> "Precision":
        if device.type == "cuda":
            has_bfloat16 = torch.cuda.get_device_capability(device)[0] >= 8
            if precision == "bfloat16" and not has_bfloat16:
                raise DragomanError("This GPU has no bfloat16. Set training.precision to float16.")
            # A model that was trained in a wider type, as T5 was, can have activations past float16's 65,504.
            fastest = "bfloat16" if has_bfloat16 else "float32" if pretrained else "float16"
        else:
            fastest = "bfloat16" if device.type == "cpu" and _HAS_BFLOAT16 else "float32"
        return cls(device, getattr(torch, fastest if precision == "auto" else precision))

    @property
    def has_kernels(self) -> bool:
        return kernels.run_on(self.device, self.dtype)

    def autocast(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)

    def adapt(self, model: Transformer, is_packed: bool) -> None:
        """Make the model train faster on a CPU. Its tensors, their names and its hooks stay as they are."""
        if self.device.type != "cpu":
            return
        for module in model.modules():  # A subclass may compute anything, so it is left alone.
            if type(module) is nn.Dropout and self.has_kernels:
                module.__class__ = kernels.Dropout
            elif type(module) is nn.Linear and multiplies_natively(self.device, self.dtype):
                module.__class__ = _Linear
        if self.dtype == torch.bfloat16:
            for name, capacity in _KERNEL_CACHES.items():
                os.environ.setdefault(name, capacity)
        if self.dtype == torch.bfloat16 and is_packed and model.architecture.norm == "layer":
            # With the residual stream in bfloat16 too, no layer has to convert its input or its output.
            for stack in (model.encoder, model.decoder):
                stack.dropout.register_forward_pre_hook(_narrow_under_autocast)


def _narrow_under_autocast(_: nn.Module, arguments: tuple[Tensor]) -> Tensor:
    return arguments[0].bfloat16() if torch.is_autocast_enabled("cpu") else arguments[0]


_HAS_BFLOAT16 = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
# PyTorch gives float32 products to MKL, which is tuned for Intel's CPUs and leaves much of AMD's idle.
_MKL_IS_SLOW = "AMD" in getattr(torch.cpu, "get_capabilities", dict[str, str])().get("cpu_name", "")


def multiplies_natively(device: torch.device, dtype: torch.dtype) -> bool:
    is_wanted = _MKL_IS_SLOW and dtype == torch.float32
    return is_wanted and kernels.run_on(device, dtype) and kernels.have_wide_vectors()


def product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x Wᵀ + b, without a gradient."""
    if multiplies_natively(x.device, x.dtype):
        return kernels.multiply(x, weight.T, bias)
    return functional.linear(x, weight, bias)


def add_product_(total: Tensor, left: Tensor, right: Tensor) -> None:
    """Where it can, the product adds to the total itself, which spares two passes over it."""
    if multiplies_natively(left.device, left.dtype):
        kernels.multiply(left, right, total, out=total)
    elif total.dtype == left.dtype:
        total.addmm_(left, right)
    else:
        total += left @ right


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(x, weight)
        return kernels.multiply(x, weight.T, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = context.saved_tensors
        for_x, for_weight, for_bias = context.needs_input_grad
        return (
            kernels.multiply(gradient, weight) if for_x else None,
            kernels.multiply(gradient.T, x) if for_weight else None,
            gradient.sum(0) if for_bias else None,
        )


class _Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        # A search, which runs in inference mode, has too few rows to repay copying the weights into panels.
        if torch.is_inference_mode_enabled() or not x.numel():
            return functional.linear(x, self.weight, self.bias)
        if x.ndim == 2:
            return _Product.apply(x, self.weight, self.bias)
        return _Product.apply(x.reshape(-1, x.shape[-1]), self.weight, self.bias).view(*x.shape[:-1], -1)


@contextmanager
def tuned_process() -> Iterator[None]:
    """Surrounds a run, so that what it sets for the whole process ends with it."""
    unset = {*_KERNEL_CACHES, "CUBLAS_WORKSPACE_CONFIG"} - os.environ.keys()
    tune_malloc = platform.libc_ver()[0] == "glibc" and "MALLOC_TRIM_THRESHOLD_" not in os.environ
    if tune_malloc:  # Else glibc hands each step's buffers back to the system, only to fault them in again.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)
    try:
        yield
    finally:
        for name in unset:
            os.environ.pop(name, None)
        if tune_malloc:  # glibc's own tuning cannot be restarted, so these are the values where it ends.
            libc.mallopt(_M_MMAP_MAX, 65536)
            libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
            libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)
            libc.malloc_trim(0)
