"""The model's `label_smoothed_cross_entropy` (§5.4) and its gradient, a few hundred tokens at a time.

The logits, `[tokens, vocabulary]`, would be the largest tensor of a step. Their gradient is simply the
predicted distribution less the wanted one, so each chunk is used up at once and the whole never exists.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dragoman.errors import DragomanError
from dragoman.model import transformer
from dragoman.torch_runtime import probe
from dragoman.training import kernels
from dragoman.training.precision import add_product_, product

_CHUNK_ON_CPU, _CHUNK_ON_GPU = 256, 4096
_LEAST_WEIGHT = 0.1  # Without it, a term that the model has never written could not be learnt.
_BANNED_GAP = 30  # Nats below the least likely token. At −∞, a loss that smooths would be NaN.

LossFunction = Callable[[Tensor, Tensor], Tensor]
"""From logits of `[tokens, vocab_size]` and targets of `[tokens]` to the mean loss."""


def plain_loss(given: LossFunction | None, smoothing: float) -> LossFunction | None:
    """The function to train with, or None if the fast form has its gradient."""
    written = transformer.label_smoothed_cross_entropy
    if given is not None and given is not written:
        return given

    def smoothed(logits: Tensor, targets: Tensor) -> Tensor:
        return written(logits, targets, smoothing)

    if not probe.is_ours(written):
        return smoothed
    logits, targets = probe_logits()
    [expected] = torch.autograd.grad(smoothed(logits, targets) * len(targets), logits)
    _, found = Loss(targets[:0], smoothing, 0.0, torch.float32).to_logits(logits.detach().clone(), targets)
    return None if probe.agree(found, expected) else smoothed


def probe_logits(vocab_size: int = 512) -> tuple[Tensor, Tensor]:
    """Fixed logits, from flat to sure of themselves, and their targets."""
    draws = np.random.RandomState(0)
    logits = draws.standard_normal((64, vocab_size)) * np.geomspace(0.1, 20, 64)[:, None]
    targets = np.where(np.arange(64) % 2, logits.argmax(1), np.arange(64) // 2 % vocab_size)
    return torch.tensor(logits, dtype=torch.float32, requires_grad=True), torch.tensor(targets)


@dataclass(frozen=True)
class Loss:
    banned: Tensor
    """Ids that are left out of the softmax."""
    smoothing: float
    """The share of probability that is spread evenly over all other ids and the target's own."""
    consistency: float
    """With two views of each token, the weight of each one's cross-entropy against the other's prediction,
    beside a loss of weight 1 against the target. It follows R-Drop (Liang et al. 2021)."""
    dtype: torch.dtype
    tailr: float = 0.0
    """Above 0, a token whose target has the probability p weighs p / (tailr + (1 − tailr) p)."""
    function: LossFunction | None = None
    """It takes the place of the label-smoothed cross-entropy, in `backward_from_logits`."""

    @torch.no_grad()
    def backward(
        self, states: Tensor, weight: Tensor, bias: Tensor | None, targets: Tensor, scale: float
    ) -> Tensor:
        """Back-propagate `scale` times the loss, summed over tokens and averaged over views. Returns `nll`.

        `states` is `[views, tokens, d_model]`, each view under dropout of its own. `targets` is `[tokens]`.
        """
        views = len(states)
        nll, to_states = states.new_zeros(()), torch.empty_like(states)
        to_weight = to_bias = None
        if weight.requires_grad:
            to_weight = torch.zeros_like(
                weight, dtype=weight.dtype if self.dtype == torch.float16 else self.dtype
            )
        if bias is not None and bias.requires_grad:
            to_bias = torch.zeros_like(bias)
        matrix, offset = weight.to(self.dtype), None if bias is None else bias.to(self.dtype)
        size = (_CHUNK_ON_CPU if states.is_cpu else _CHUNK_ON_GPU) // views
        for start in range(0, len(targets), size):
            chunk = slice(start, start + size)
            x = states[:, chunk].flatten(0, 1).to(self.dtype)
            nlls, to_logits = self.to_logits(product(x, matrix, offset), targets[chunk].repeat(views))
            nll += nlls.sum()
            to_states[:, chunk] = product(to_logits, matrix.T).unflatten(0, (views, -1))
            if to_weight is not None:
                add_product_(to_weight, to_logits.T, x)
            if to_bias is not None:
                to_bias += to_logits.sum(0)
        tensors, gradients = [], []
        for tensor, gradient in ((states, to_states), (weight, to_weight), (bias, to_bias)):
            if tensor is not None and gradient is not None and tensor.requires_grad:
                tensors.append(tensor)
                gradients.append(gradient.float().mul_(scale / views))
        torch.autograd.backward(tensors, gradients)
        return nll / views

    def backward_from_logits(self, logits: Tensor, targets: Tensor, scale: float) -> Tensor:
        """As `backward`, for `logits` of `[views, tokens, vocab_size]`."""
        views, flat, wanted = len(logits), logits.flatten(0, 1), targets.repeat(len(logits))
        if self.function is None:
            nlls, gradient = self.to_logits(flat.detach().to(self.dtype, copy=True), wanted)
            flat.backward(gradient.float().mul_(scale / views).to(flat.dtype))
            return nlls.sum() / views
        flat = flat.float()
        is_banned = torch.zeros_like(flat[0], dtype=torch.bool).index_fill(0, self.banned, True)
        flat = torch.where(is_banned, flat.detach().amin(1, keepdim=True) - _BANNED_GAP, flat)
        nlls = -flat.detach().log_softmax(-1).gather(1, wanted[:, None])[:, 0]
        if self.tailr:
            flat.register_hook(lambda gradient: gradient * self._tailr_weights(nlls))
        loss = self.function(flat, wanted)
        if not isinstance(loss, Tensor) or loss.numel() != 1 or not loss.requires_grad:
            raise DragomanError(
                "The loss must return one number that has a gradient: the mean over the tokens."
            )
        if self.consistency:
            others = flat.detach().roll(len(targets), 0).softmax(-1)
            loss = loss + self.consistency * functional.cross_entropy(flat, others)
        (loss * (scale * len(targets))).backward()
        return nlls.sum() / views

    def nll_from_logits(self, logits: Tensor, targets: Tensor) -> Tensor:
        return self._predict(logits.float(), targets)[1].sum()

    def to_logits(self, logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's negative log-likelihood, and its loss's gradient. The logits are used up."""
        nlls, gradient = self._unweighted(logits, targets)
        if self.tailr:
            gradient *= self._tailr_weights(nlls).to(self.dtype)
        return nlls, gradient

    def _tailr_weights(self, nlls: Tensor) -> Tensor:
        p = nlls.neg().exp_()[:, None]
        return (p / (self.tailr + (1 - self.tailr) * p)).clamp_(_LEAST_WEIGHT)

    @torch.no_grad()
    def nll(self, states: Tensor, weight: Tensor, bias: Tensor | None, targets: Tensor) -> Tensor:
        """The summed negative log-likelihood alone, for `states` of `[tokens, d_model]`."""
        matrix, offset = weight.to(self.dtype), None if bias is None else bias.to(self.dtype)
        size = _CHUNK_ON_CPU if states.is_cpu else _CHUNK_ON_GPU
        total = torch.zeros((), device=states.device)
        for x, wanted in zip(states.split(size), targets.split(size), strict=True):
            total += self._predict(product(x.to(self.dtype), matrix, offset), wanted)[1].sum()
        return total

    def _predict(self, logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        logits.index_fill_(1, self.banned, -math.inf)
        # float16 cannot hold small probabilities; bfloat16 can.
        predicted = logits.softmax(-1, dtype=torch.float32 if self.dtype == torch.float16 else None)
        return predicted, -predicted.gather(1, targets[:, None])[:, 0].float().clamp(min=1e-37).log()

    def _unweighted(self, logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        if kernels.run_on(logits.device, logits.dtype) and not self.consistency:
            logits.index_fill_(1, self.banned, -math.inf)
            allowed = logits.shape[1] - len(self.banned)
            return kernels.cross_entropy_(logits, targets, self.smoothing, allowed), logits
        wanted = torch.arange(len(targets), device=targets.device), targets
        predicted, nll = self._predict(logits, targets)
        if self.consistency:
            first, second = predicted.chunk(2)
            disagreement = first - second
            first.add_(disagreement, alpha=self.consistency)
            second.sub_(disagreement, alpha=self.consistency)
        gradient = predicted.sub_(self.smoothing / (logits.shape[1] - len(self.banned)))
        gradient[wanted] = (gradient[wanted].float() - (1 - self.smoothing)).to(gradient.dtype)
        return nll, gradient.index_fill_(1, self.banned, 0).to(self.dtype)
