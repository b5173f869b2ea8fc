"""The arithmetic that training costs, as Table 2 counts it."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from torch import nn

from dragoman.architecture import Architecture, Shape
from dragoman.model.transformer import Stack, Transformer
from dragoman.torch_runtime.storage import shapes_of
from dragoman.training.dataset import Example


def training_flops(architecture: Architecture, examples: Sequence[Example]) -> int:
    """The arithmetic in the matrix products of one pass forward and back, padding aside."""
    a = architecture
    width = a.heads * (a.key_size + a.value_size)
    projections = a.d_model * width  # Of keys and values; those of queries and the output cost the same.
    encoder, decoder = ((2 + a.gated) * a.d_model * a.inner_size(stack) for stack in ("encoder", "decoder"))
    s, t = np.array([(len(source), len(target)) for source, target in examples]).T
    span = 2 * a.window + 1 if a.window else np.maximum(s, t)
    recall = 2 * a.d_model**2 if a.ssru else 2 * projections + width * np.minimum(t, span)
    multiply_adds = (
        a.encoder_layers * s * (2 * projections + encoder + width * np.minimum(s, span))
        + a.decoder_layers * s * projections
        + a.decoder_layers * t * (recall + projections + decoder + width * s)
        + t * a.d_model * a.vocab_size
    )
    return 6 * int(multiply_adds.sum())  # Two operations each; the way back costs twice the way forward.


def flop_counter(model: Transformer) -> Callable[[Sequence[Example]], int]:
    """A model with our stacks has the stock count, and an estimate for the matrices that it adds or lacks."""
    a, shapes = model.architecture, shapes_of(model)
    tables = tuple(f"{name}." for name, module in model.named_modules() if isinstance(module, nn.Embedding))
    own = partial(_estimate, a, _matrices(shapes, tables))
    if not any(isinstance(module, Stack) for module in model.modules()):
        return own
    kept = {name: shape for name, shape in a.tensor_shapes().items() if name in shapes or ".layers." in name}
    stock = partial(_estimate, a, _matrices(kept, tables))
    return lambda examples: training_flops(a, examples) + own(examples) - stock(examples)


def _matrices(shapes: Mapping[str, Shape], tables: tuple[str, ...]) -> dict[str, Shape]:
    return {name: shape for name, shape in shapes.items() if len(shape) > 1 and not name.startswith(tables)}


def _estimate(a: Architecture, matrices: Mapping[str, Shape], examples: Sequence[Example]) -> int:
    """Each matrix meets each token of its side once."""
    encoder = sum(math.prod(shape) for name, shape in matrices.items() if name.startswith("encoder"))
    decoder = sum(map(math.prod, matrices.values())) - encoder
    if not any(shape[0] == a.vocab_size for shape in matrices.values()):  # Then a table is the output layer.
        decoder += a.d_model * a.vocab_size
    return 6 * sum(encoder * len(source) + decoder * len(target) for source, target in examples)
