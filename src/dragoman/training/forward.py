"""The way forward through a model in training: packed and fused if that is what its own code computes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from dragoman.model.transformer import Transformer
from dragoman.model_store.config import Tokens
from dragoman.torch_runtime import probe
from dragoman.torch_runtime.masks import decoder_states, packed_masks
from dragoman.training import kernels
from dragoman.training.dataset import Batch

Way = Literal["kernels", "packed", "plain"]

_LENGTH = 40
_GRADIENT_TOLERANCE = 1e-2  # Rounding can tip a ReLU over, which changes a few entries entirely.


class TeacherForced(nn.Module):
    """The plain way gives logits. The others stop before the output layer, which the fast loss applies."""

    def __init__(self, model: Transformer, way: Way) -> None:
        super().__init__()
        self.model, self.way = model, way

    def forward(self, batch: Batch) -> Tensor:
        model, sources, targets = self.model, batch.sources, batch.targets
        if self.way == "plain":
            return probe.call(model, batch.source, batch.target_input, sources.is_token)[targets.is_token]
        dropout = model.decoder.attention_dropout if model.training else 0.0
        if self.way == "kernels" and not dropout and kernels.can_attend(sources, targets):
            masks = kernels.native_masks(sources, targets)
        else:
            masks = packed_masks(model, sources, targets, dropout)
        return decoder_states(model, batch.source, batch.target_input, masks)


def fastest_equal_way(model: Transformer, tokens: Tokens, has_kernels: bool) -> Way:
    """One small batch goes through the plain way and a fast one. Logits and gradients must agree."""
    if not probe.has_our_frame(model) or not probe.attention_is_equation_1():
        return "plain"
    with without_trace(model):
        pairs = probe.fitting_pairs(model, model.architecture, tokens.banned, _LENGTH)
        batch = Batch.of(pairs, tokens.start, probe.device_of(model))
        logits, gradients = _outcome(model, "plain", batch)
        with probe.trying():
            ways: list[Way] = ["packed", "kernels"] if has_kernels and kernels.fit(model) else ["packed"]
            for way in ways:  # Long sentences are packed even where there are kernels.
                fast_logits, fast_gradients = _outcome(model, way, batch)
                if not (probe.agree(fast_logits, logits) and _gradients_agree(fast_gradients, gradients)):
                    return "plain"
            return ways[-1]
    return "plain"


def _outcome(model: Transformer, way: Way, batch: Batch) -> tuple[Tensor, Sequence[Tensor]]:
    logits = TeacherForced(model, way)(batch)
    if way != "plain":
        logits = functional.linear(logits, *model.output_layer())
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    loss = -logits.log_softmax(-1).gather(1, batch.target_output[:, None]).mean()
    return logits.detach(), torch.autograd.grad(loss, trained, materialize_grads=True)


def _gradients_agree(found: Sequence[Tensor], expected: Sequence[Tensor]) -> bool:
    noise = 1e-5 * max(each.norm() for each in expected)  # All there is of some, such as a key's bias.
    pairs = zip(found, expected, strict=True)
    return all(
        (ours - theirs).norm() <= _GRADIENT_TOLERANCE * theirs.norm() + noise for ours, theirs in pairs
    )


@contextmanager
def without_trace(model: Transformer) -> Iterator[None]:
    """As in training, but for the dropout that we know. Buffers and random numbers come back afterwards."""
    buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
    for module in model.modules():
        module.training = type(module) not in (nn.Dropout, kernels.Dropout)
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            yield
    finally:
        for name, before in buffers.items():
            model.get_buffer(name).data = before
        model.train()
