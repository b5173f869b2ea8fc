"""Table 1's kinds of layer in PyTorch. The attention is the model's own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from dragoman.architecture import Architecture
from dragoman.model.attention import MultiHeadAttention
from dragoman.model.packing import Packing
from dragoman.model.sight import Rule, own_sight

Layer = Callable[[Tensor], Tensor]
"""`[length, d_model]` to the same."""
Kind = Callable[[int], Layer]
"""Makes a layer for a length."""


def self_attention(architecture: Architecture) -> Kind:
    attention = MultiHeadAttention(architecture)

    def for_length(length: int) -> Layer:
        # All layers of a stack share their sight, so making it is no part of one layer's time.
        packing = Packing.of([length], torch.device("cpu"))
        sight = own_sight(Rule(window=architecture.window), packing, None)
        return lambda x: attention(x, attention.keys_values(x, packing), sight)

    return for_length


def alternatives(d_model: int, kernel: int) -> dict[str, Kind]:
    lstm = nn.LSTM(d_model, d_model)
    plain = nn.Conv1d(d_model, d_model, kernel, padding=kernel // 2)
    depthwise = nn.Conv1d(d_model, d_model, kernel, padding=kernel // 2, groups=d_model)
    pointwise = nn.Linear(d_model, d_model)
    return {
        "LSTM": lambda _: lambda x: lstm(x)[0],
        "convolution": lambda _: lambda x: plain(x.T).T,
        "separable convolution": lambda _: lambda x: pointwise(depthwise(x.T).T),
    }


class TrainingPass:
    """Each call goes forward and back through one layer."""

    def __init__(self, kind: Kind, length: int, d_model: int) -> None:
        self._layer = kind(length)
        self._input = torch.randn(length, d_model, requires_grad=True)
        self.kept = 0
        """The bytes that the last call held for the way back, weights aside."""

    def __call__(self) -> None:
        sizes: dict[int, int] = {}

        def note(tensor: Tensor) -> Tensor:
            if not isinstance(tensor if tensor._base is None else tensor._base, nn.Parameter):
                storage = tensor.untyped_storage()
                sizes[storage.data_ptr()] = storage.nbytes()
            return tensor.detach()

        with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            output = self._layer(self._input)
        output.backward(torch.ones_like(output))
        self.kept = sum(sizes.values())


@contextmanager
def on_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
