"""The model's `label_smoothed_cross_entropy` (§5.4) and its gradient, a few hundred tokens at a time.

The logits, `[tokens, vocabulary]`, would be the largest tensor of a step. Their gradient is simply the
predicted distribution less the wanted one, so each chunk is used up at once and the whole never exists.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from dragoman.training import kernels
from dragoman.training.precision import add_product_, product

_CHUNK_ON_CPU, _CHUNK_ON_GPU = 256, 4096
_LEAST_WEIGHT = 0.1  # Without it, a term that the model has never written could not be learnt.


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
            nlls, to_logits = self._to_logits(product(x, matrix, offset), targets[chunk].repeat(views))
            nll += nlls.sum()
            if self.tailr:
                p = nlls.neg().exp_()[:, None]
                to_logits *= (p / (self.tailr + (1 - self.tailr) * p)).clamp_(_LEAST_WEIGHT).to(self.dtype)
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

    def _to_logits(self, logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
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
