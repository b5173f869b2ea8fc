"""Finds out what a model's code computes, so that a fast form stands in only for what it equals.

The *plain* form is a call of the model itself, on `[batch, length]`.
"""

import inspect
import math
import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dragoman.architecture import Architecture
from dragoman.errors import DragomanError
from dragoman.model import attention as attention_module
from dragoman.model import transformer
from dragoman.model.attention import Mask
from dragoman.model.transformer import Stack, Transformer
from dragoman.torch_runtime.packing import pad

Pair = tuple[list[int], list[int]]
"""What the encoder reads, and what the decoder is to write."""

LONG, SHORT = 130, 8
_TOLERANCE = 2e-4  # Of the largest value. Two ways of adding in float32 differ by a hundredth of that.
_SIGNATURE_SIZE = 16


def probe_pairs(architecture: Architecture, banned: Sequence[int], length: int) -> list[Pair]:
    """Two fixed pairs of arbitrary ids. The first has this length, and the second needs padding."""
    size = min(architecture.vocab_size, architecture.source_vocab_size or architecture.vocab_size)
    usable = np.setdiff1d(np.arange(size), banned)
    length = min(length, architecture.longest or length)
    draws = np.random.RandomState(0)  # Unlike NumPy's newer generators, it never changes.
    lengths = (length, max(length - 1, 1)), (max(length // 2 - 1, 1), max(length // 2, 1))
    return [(draws.choice(usable, s).tolist(), draws.choice(usable, t).tolist()) for s, t in lengths]


def fitting_pairs(
    model: nn.Module, architecture: Architecture, banned: Sequence[int], length: int = LONG
) -> list[Pair]:
    """Of this length, unless the model has a limit that its architecture does not state."""
    with trying(), evaluating(model):
        pairs = probe_pairs(architecture, banned, length)
        plain_logits(model, pairs[:1], 0)
        return pairs
    return probe_pairs(architecture, banned, SHORT)


def device_of(model: nn.Module) -> torch.device:
    return next(model.parameters(), torch.empty(0)).device


def call(model: Any, source: Tensor, target: Tensor, source_mask: Tensor) -> Tensor:
    """A module with `encode` and `decode` needs no `forward`."""
    if type(model).forward is nn.Module.forward:
        return _checked(model, target, model.decode(target, model.encode(source, source_mask), source_mask))
    return _checked(model, target, model(source, target, source_mask))


def _checked(model: nn.Module, target: Tensor, logits: Any) -> Tensor:
    found, architecture = list(getattr(logits, "shape", ())), getattr(model, "architecture", None)
    size = [architecture.vocab_size] if isinstance(architecture, Architecture) else found[-1:]
    if found != [*target.shape, *size]:
        raise DragomanError(
            f"{type(model).__name__} must return logits of [batch, target length, vocab_size], here "
            f"{[*target.shape, *size]}, not {found or type(logits).__name__}. Check its decode and forward."
        )
    return logits


def plain_logits(model: nn.Module, pairs: Sequence[Pair], start: int) -> Tensor:
    """`[target tokens, vocab_size]`."""
    source, sources = pad([source for source, _ in pairs], device_of(model))
    target, targets = pad([[start, *target[:-1]] for _, target in pairs], source.device)
    return call(model, source, target, sources.is_token)[targets.is_token]


@contextmanager
def without_dropout(model: nn.Module) -> Iterator[None]:
    """Evaluation mode, after which a model that was training is so again."""
    training = [module for module in model.modules() if module.training] if model.training else []
    for module in training:
        module.training = False
    try:
        yield
    finally:
        for module in training:
            module.training = True


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Without gradients, but not in inference mode, where what a module caches is useless to training."""
    with without_dropout(model), torch.inference_mode(False), torch.no_grad():
        yield


@contextmanager
def trying() -> Iterator[None]:
    """Someone's code may fail in any manner on inputs that it was not written for."""
    try:
        yield
    except (MemoryError, torch.OutOfMemoryError):
        raise
    except Exception:
        return


def agree(found: Tensor, expected: Tensor) -> bool:
    tolerance = max(_TOLERANCE, 8 * torch.finfo(expected.dtype).eps) * expected.abs().max()
    return found.shape == expected.shape and bool((found - expected).abs().max() <= tolerance)


def is_ours(function: Any) -> bool:
    """Whether it stands in Dragoman's source. A wrapper can take a function's name, but not its globals."""
    return getattr(function, "__globals__", {}).get("__name__", "").startswith("dragoman.")


def hooks_of(model: nn.Module) -> list[Any]:
    kinds = "_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks"
    return [hook for module in model.modules() for kind in kinds for hook in getattr(module, kind).values()]


def has_hooks(model: nn.Module) -> bool:
    """A hook is written for the plain form's shapes, and may do anything at any call."""
    return not all(map(is_ours, hooks_of(model)))


def _refuse_idle_patches() -> None:
    """The package's names are only copies, which no model calls."""
    for name, module in (("attention", attention_module), ("label_smoothed_cross_entropy", transformer)):
        public = vars(sys.modules["dragoman"]).get(name, getattr(module, name))
        if public is not getattr(module, name) and not is_ours(public):
            raise DragomanError(
                f"Replacing dragoman.{name} changes no model. Replace {module.__name__}.{name} instead."
            )


def has_our_frame(model: Any) -> bool:
    """Whether the code that packed batches go around is neither overridden, patched nor hooked."""
    _refuse_idle_patches()
    stacks = [getattr(model, name, None) for name in ("encoder", "decoder")]
    if not isinstance(model, Transformer) or not all(isinstance(stack, Stack) for stack in stacks):
        return False
    bypassed = [
        *(model.forward, model.encode, model.decode),
        *(stack.mask for stack in (model.encoder, model.decoder)),
        *(attention_module.attention, attention_module.attention_weights),
        *(member for name, member in vars(Mask).items() if callable(member)),
    ]
    is_our_mask = sys.modules[Stack.__module__].Mask is Mask and inspect.getmodule(Mask) is attention_module
    return is_our_mask and all(map(is_ours, bypassed)) and not has_hooks(model)


def attention_is_equation_1() -> bool:
    """On more keys and larger scores than a small batch brings."""
    draws = torch.Generator().manual_seed(0)
    query, key, value = torch.randn(3, 1, 2, 512, 8, generator=draws)
    query = query * torch.logspace(-1, 1.5, 512)[:, None]
    allowed = torch.ones(512, 512, dtype=torch.bool).tril()[None, None]
    with trying(), torch.random.fork_rng(devices=[]):
        expected = functional.scaled_dot_product_attention(query, key, value, allowed)
        return agree(attention_module.attention(query, key, value, allowed), expected)
    return False


def log_probs_with(
    model: nn.Module, weights: Mapping[str, np.ndarray], pair: Pair, start: int, banned: Sequence[int]
) -> Tensor:
    """Each target token's, if the model had these weights. On the CPU in float32, wherever the model is."""
    tensors = {name: buffer.cpu() for name, buffer in model.named_buffers(remove_duplicate=False)}
    for name, own in model.state_dict().items():
        tensors[name] = torch.tensor(
            weights[name], dtype=torch.float32 if own.is_floating_point() else own.dtype
        )
    source, target = torch.tensor([pair[0]]), torch.tensor([[start, *pair[1][:-1]]])
    with evaluating(model), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        inputs = source, target, torch.ones_like(source, dtype=torch.bool)
        logits = torch.func.functional_call(model, tensors, inputs, tie_weights=False)
        logits = _checked(model, target, logits)[0].float()
        logits[:, list(banned)] = -math.inf
        return logits.log_softmax(-1)[range(len(pair[1])), pair[1]]


def signature(model: nn.Module, architecture: Architecture) -> tuple[float, ...]:
    """A few numbers that depend on what the model's code computes, and not on its weights.

    Model folders store them, so the way that they are made is part of the format.
    """
    parameters = {name for name, _ in model.named_parameters(remove_duplicate=False)}
    weights = {}
    for name, tensor in model.state_dict().items():
        draws = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(10_007).astype(np.float32)
        values = np.resize(draws, tuple(tensor.shape))
        if not tensor.is_floating_point():
            weights[name] = np.zeros_like(values)
        elif name in parameters and tensor.ndim > 1:
            weights[name] = values / math.sqrt(tensor[0].numel())
        else:
            weights[name] = 1 + np.tanh(values) / 4 if not name.endswith("bias") else values / 4
    [pair, _] = fitting_pairs(model, architecture, ())
    log_probs = log_probs_with(model, weights, pair, 0, ())
    chosen = torch.linspace(0, len(log_probs) - 1, _SIGNATURE_SIZE).long()
    return tuple(round(each, 5) for each in log_probs[chosen].nan_to_num().tolist())
