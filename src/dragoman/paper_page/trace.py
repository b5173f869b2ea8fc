"""What a model computes for one sentence, taken by hooks from a plain call of it."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dragoman.errors import DragomanError
from dragoman.model.attention import Mask, self_attention_mask
from dragoman.model.positions import sinusoids
from dragoman.model.transformer import Stack, Transformer
from dragoman.torch_runtime.probe import device_of, evaluating


class _Calls:
    """The arguments and the result of each module's calls, by the module's name."""

    def __init__(self, model: Transformer, source: Tensor, target: Tensor) -> None:
        self.model = model
        self._calls: dict[str, list[tuple[Any, Any]]] = defaultdict(list)
        self.attended: list[tuple[Tensor, Tensor, Tensor]] = []
        """The queries, keys and values that each encoder layer gave to equation 1."""
        with ExitStack() as hooks:
            for name, module in model.named_modules():
                hooks.enter_context(module.register_forward_hook(partial(self._record, name)))
                if name == "encoder" and isinstance(module, Stack):
                    hooks.enter_context(module.register_forward_pre_hook(self._watch_mask))
            self.weights = model.attention_weights(source, target)

    def _watch_mask(self, _: nn.Module, arguments: tuple[Any, ...]) -> None:
        mask, attend = arguments[1], arguments[1].attend

        def watched(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            self.attended.append((query[0], key[0], value[0]))
            return attend(query, key, value)

        mask.attend = watched

    def _record(self, name: str, _: nn.Module, arguments: object, result: object) -> None:
        self._calls[name].append((arguments, result))

    def _first(self, name: str) -> tuple[Any, Any]:
        if name not in self._calls:
            raise DragomanError(
                f"The page shows the paper's parts, and this {type(self.model).__name__} does not run "
                f"'{name}'. Choose a model that keeps them."
            )
        return self._calls[name][0]

    def given(self, name: str) -> Tensor:
        """The first argument of the first call, without its batch; likewise `result`."""
        return self._first(name)[0][0][0]

    def result(self, name: str) -> Tensor:
        return self._first(name)[1][0]

    def mask(self, stack: str) -> Mask:
        return self._first(stack)[0][1]

    def layers(self, stack: str, part: str = "", *, given: bool = False) -> Tensor:
        """What this part of each layer returned, or was `given`: `[layers, length, size]`."""
        names = (f"{stack}.layers.{index}{part}" for index in range(self.model.architecture.layers(stack)))
        return torch.stack([self.given(name) if given else self.result(name) for name in names])


@torch.no_grad()
def trace(
    model: Transformer, source: Sequence[int], read: Sequence[int], banned: Sequence[int]
) -> dict[str, np.ndarray]:
    """Float32 arrays by name. `read` is the decoder's input. As in a search, `banned` tokens get no share."""
    with evaluating(model):
        calls = _Calls(model, *(torch.tensor([ids], device=device_of(model)) for ids in (source, read)))
    logits = calls.result("").float()
    allowed = logits.clone()
    allowed[:, list(banned)] = -torch.inf
    found = _encoder(calls) | _embeddings(calls) | _decoder(calls)
    found |= {"logits": logits, "log_probs": allowed.log_softmax(dim=-1)}
    for kind, layers in calls.weights.items():
        found[kind] = torch.cat(layers) if layers else torch.zeros(0, model.architecture.heads, 0, 0)
    return {name: tensor.float().cpu().numpy() for name, tensor in found.items()}


def _embeddings(calls: _Calls) -> dict[str, Tensor]:
    """Each is `[length, d_model]`. The paper's sinusoids are there for any model, to compare with."""
    positions, encoding = calls.mask("encoder").positions[0], calls.model.encoder.positions
    found = {
        "embedding": calls.given("encoder"),
        "sinusoids": sinusoids(positions, calls.model.architecture.d_model),
    }
    if encoding:
        found["position"] = encoding(positions)
    return found


def _encoder(calls: _Calls) -> dict[str, Tensor]:
    mask, a = calls.mask("encoder"), calls.model.architecture
    shapes = [[tuple(each.shape[1:]) for each in layer] for layer in calls.attended]
    if shapes != [[(a.heads, size) for size in (a.key_size, a.key_size, a.value_size)]] * a.encoder_layers:
        raise DragomanError(
            f"The page shows the paper's attention, so each encoder layer of {type(calls.model).__name__} "
            "must call mask.attend once, with the architecture's heads and sizes. Choose a model that does."
        )
    query, key, value = map(torch.stack, zip(*calls.attended, strict=True))
    if not a.scale_attention:  # Such a layer multiplies by what equation 1 divides by.
        query = query / a.key_size**0.5
    found = {"query": query, "key": key, "value": value}
    if calls.model.encoder.relative_bias is not None:
        found["bias"] = calls.result("encoder.relative_bias")
    return found | {
        "encoder_allowed": _allowed(mask),
        "layer_input": calls.layers("encoder", given=True),
        "heads": calls.layers("encoder", ".self_attention.output", given=True),
        "attended": calls.layers("encoder", ".self_attention"),
        "after_attention": calls.layers("encoder", ".residual"),
        "feed_forward_input": calls.layers("encoder", ".feed_forward", given=True),
        "hidden": calls.layers("encoder", ".feed_forward.outer", given=True),
        "fed_forward": calls.layers("encoder", ".feed_forward"),
        "layer_output": calls.layers("encoder"),
    }


def _decoder(calls: _Calls) -> dict[str, Tensor]:
    mask, found = calls.mask("decoder"), {"state": calls.result("decoder")}
    if not calls.model.architecture.ssru:
        return found | {"decoder_allowed": _allowed(mask)}
    offsets = mask.positions - mask.positions.T
    return found | {
        # An SSRU needs no mask, so this is the one that the paper's decoder would have.
        "decoder_allowed": self_attention_mask(torch.ones_like(offsets).bool(), offsets, True, None),
        "forget": calls.layers("decoder", ".ssru.forget").sigmoid(),
        "remembered": calls.layers("decoder", ".ssru"),
    }


def _allowed(mask: Mask) -> Tensor:
    """`[queries, keys]`. With relative positions the mask is added, and hides a key by the lowest float."""
    assert mask.allowed is not None
    allowed = mask.allowed[0, 0]
    if allowed.is_floating_point():
        allowed = allowed > torch.finfo(allowed.dtype).min
    return allowed.expand(mask.positions.shape[1], -1)
