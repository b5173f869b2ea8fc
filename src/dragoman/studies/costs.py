"""§4 and Table 1: what one layer of each kind costs as its input grows."""

import itertools
import math
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dragoman.architecture import Architecture
from dragoman.corpus.pieces import END, UNKNOWN
from dragoman.decoding.cores import thread_count
from dragoman.decoding.native.backend import NativeBackend
from dragoman.errors import DragomanError
from dragoman.model_store.config import ModelConfig, Tokens
from dragoman.model_store.directions import LONGEST_SEQUENCE
from dragoman.model_store.folder import write_folder
from dragoman.paths import PathLike
from dragoman.studies.experiment import require_training_extra
from dragoman.studies.reports import markdown_table, new_figure, results_folder, save_report

if TYPE_CHECKING:  # The command line reads this module without torch.
    from torch import Tensor

Layer = Callable[["Tensor"], "Tensor"]
LENGTHS = (16, 64, 256, 1000, 4000, 16_000)
FULL, RESTRICTED = "self-attention", "restricted self-attention"
_WIDEST = 8192
_HEAD_SIZE = 64
_REPEATS, _ENOUGH_SECONDS = 20, 0.5


@dataclass(frozen=True)
class LayerCost:
    layer: str
    length: int
    seconds: float
    """Of one pass forward and back in PyTorch."""
    megabytes: float
    """Of the activations that are saved for the backward pass."""
    engine_seconds: float | None
    """For the two kinds of attention: the native engine's time to encode with one whole layer."""


@dataclass(frozen=True)
class LayerCosts:
    """`str` gives the tables in Markdown."""

    costs: tuple[LayerCost, ...]

    def crossing(self, layer: str) -> float | None:
        """The length from which self-attention stays slower than `layer`, if the curves cross."""
        pairs = zip(self._of(FULL), self._of(layer), strict=True)
        gaps = [(full.length, math.log(full.seconds / other.seconds)) for full, other in pairs]
        for (short, before), (long, after) in reversed(list(itertools.pairwise(gaps))):
            if after <= 0:
                break
            if before <= 0:
                return short * (long / short) ** (before / (before - after))
        return None

    def _of(self, layer: str) -> list[LayerCost]:
        return [cost for cost in self.costs if cost.layer == layer]

    def _curves(self, name: str) -> dict[str, list[float]]:
        layers = dict.fromkeys(cost.layer for cost in self.costs if getattr(cost, name) is not None)
        scale = 1 if name == "megabytes" else 1000
        return {layer: [scale * getattr(cost, name) for cost in self._of(layer)] for layer in layers}

    def __str__(self) -> str:
        lengths = [f"{cost.length:,}" for cost in self._of(FULL)]
        parts = [
            markdown_table([title, *lengths], ([layer, *map(_rounded, values)] for layer, values in curves))
            for name, title in _PANELS.items()
            for curves in [self._curves(name).items()]
        ]
        crossings = [
            f"- Self-attention is slower than {layer} from about {float(f'{length:.2g}'):,.0f} tokens."
            for layer in self._curves("seconds")
            if (length := self.crossing(layer))
        ]
        return "\n\n".join([*parts, "\n".join(crossings) or "No curve crosses self-attention's."])

    def save(self, folder: Path) -> None:
        """Write `costs.md`, `costs.json` and `costs.png`."""
        figure, lengths = new_figure(11, 3.7), [cost.length for cost in self._of(FULL)]
        panels = figure.subplots(1, len(_PANELS))
        for axes, (name, title) in zip(panels, _PANELS.items(), strict=True):
            for layer, values in self._curves(name).items():
                axes.loglog(lengths, values, ".-", label=layer)
            axes.set(title=title, xlabel="tokens")
            axes.minorticks_off()
        curves = self._curves("seconds")
        for length in filter(None, map(self.crossing, curves)):
            height = np.exp(np.interp(np.log(length), np.log(lengths), np.log(curves[FULL])))
            panels[0].plot(length, height, "o", color="black", fillstyle="none")
        panels[0].legend(frameon=False, fontsize="small")
        save_report(self, figure, folder, "costs")


_PANELS = {
    "seconds": "Forward and back, ms",
    "megabytes": "Activation memory, MB",
    "engine_seconds": "Native engine, ms",
}


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def study_costs(
    *,
    lengths: Sequence[int] = LENGTHS,
    d_model: int = 512,
    window: int = 32,
    kernel: int = 3,
    threads: int | None = None,
    out: PathLike | None = None,
) -> LayerCosts:
    """Time each kind of layer on one sequence of each length. Restricted attention sees `window` each way."""
    for name, values, most in (
        ("Each length", lengths or [0], LONGEST_SEQUENCE),
        ("The width", [d_model], _WIDEST),
        ("The window", [window], 1024),
        ("The kernel", [kernel], 255),
    ):
        if not all(1 <= value <= most for value in values):
            raise DragomanError(f"{name} must be from 1 to {most:,}.")
    require_training_extra("Measuring layers")
    folder = results_folder(out)
    heads = d_model // _HEAD_SIZE if d_model % _HEAD_SIZE == 0 else 1
    shapes = {
        name: Architecture(4, None, 1, 1, d_model, 4 * d_model, heads=heads, window=reach)
        for name, reach in ((FULL, None), (RESTRICTED, window))
    }
    costs = LayerCosts(tuple(_measure(shapes, kernel, sorted(set(lengths)), thread_count(threads))))
    if folder:
        costs.save(folder)
    return costs


def _measure(
    shapes: dict[str, Architecture], kernel: int, lengths: Sequence[int], threads: int
) -> Iterator[LayerCost]:
    import torch

    from dragoman.torch_runtime.devices import computing_on

    engine = {name: _engine_seconds(shape, lengths, threads) for name, shape in shapes.items()}
    with computing_on(threads):
        for (name, layer), length in itertools.product(_layers(shapes, kernel).items(), lengths):
            x = torch.randn(length, shapes[FULL].d_model, requires_grad=True)
            saved: dict[int, int] = {}
            seconds = _fastest(partial(_forward_and_back, layer, x, saved))
            megabytes = sum(saved.values()) / 1e6
            yield LayerCost(name, length, seconds, megabytes, engine.get(name, {}).get(length))


def _layers(shapes: dict[str, Architecture], kernel: int) -> dict[str, Layer]:
    """Table 1's kinds of layer. The attention is the model's own."""
    import torch
    from torch import nn

    from dragoman.model.transformer import Stack
    from dragoman.torch_runtime.masks import stack_mask
    from dragoman.torch_runtime.packing import BatchLayout

    def self_attention(architecture: Architecture) -> Layer:
        stack = Stack(architecture, "encoder", dropout=0.0)
        # All layers of a stack share their mask, so making it is no part of one layer's time.
        mask = cache(lambda n: stack_mask(stack, BatchLayout(torch.ones(1, n, dtype=torch.bool))))
        return lambda x: stack.layers[0].self_attention(x, x, mask(len(x)))

    d_model = shapes[FULL].d_model
    lstm, pointwise = nn.LSTM(d_model, d_model), nn.Linear(d_model, d_model)
    plain = nn.Conv1d(d_model, d_model, kernel, padding=kernel // 2)
    depthwise = nn.Conv1d(d_model, d_model, kernel, padding=kernel // 2, groups=d_model)
    return {name: self_attention(shape) for name, shape in shapes.items()} | {
        "LSTM": lambda x: lstm(x)[0],
        "convolution": lambda x: plain(x.T).T,
        "separable convolution": lambda x: pointwise(depthwise(x.T).T),
    }


def _forward_and_back(layer: Layer, x: "Tensor", saved: dict[int, int]) -> None:
    """Leaves in `saved` the bytes of each activation that the backward pass needed, by its address."""
    import torch

    def note(tensor: "Tensor") -> "Tensor":
        if not isinstance(tensor if tensor._base is None else tensor._base, torch.nn.Parameter):
            saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    saved.clear()
    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        output = layer(x)
    output.backward(torch.ones_like(output))


def _engine_seconds(architecture: Architecture, lengths: Sequence[int], threads: int) -> dict[int, float]:
    generator = np.random.default_rng(0)
    weights = {
        name: generator.standard_normal(shape, np.float32) * shape[-1] ** -0.5
        for name, shape in architecture.tensor_shapes().items()
    }
    config = ModelConfig(architecture, Tokens(pad=3, end=END, start=3, unknown=UNKNOWN))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        backend = NativeBackend(write_folder(Path(scratch), config, weights, {}), threads=threads)

        def encoding(length: int) -> Callable[[], None]:
            source = generator.integers(0, 4, length).tolist()
            return lambda: backend.release(*backend.encode([source]))

        return {length: _fastest(encoding(length)) for length in lengths}


def _fastest(action: Callable[[], object]) -> float:
    """The first call also sets up kernels, so there are always two."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < _REPEATS and sum(times[1:]) < _ENOUGH_SECONDS):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)
