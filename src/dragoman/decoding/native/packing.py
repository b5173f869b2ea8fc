"""Lays a model's weights out as the native engine reads them (native/kernels/kernels.h)."""

from collections.abc import Mapping, Sequence

import numpy as np

from dragoman.architecture import STACKS, Architecture
from dragoman.model_store.config import ModelConfig

Tensors = dict[str, np.ndarray]

LAYOUT = 4
"""Raise this with any change to what this file produces, so that old caches are rebuilt."""

BANNED = np.float32(-1e30)
BLOCK = 64
_HEAD_BLOCK = 32
_LANES = 16
_RUN = 32
_EMPTY_PANEL = 2**16
_LARGEST_WEIGHT = 63


def _pad(array: np.ndarray, *steps: int) -> np.ndarray:
    return np.pad(array, [(0, -size % step) for size, step in zip(array.shape, steps, strict=True)])


def _round_rows(rows: np.ndarray, largest: int) -> tuple[np.ndarray, np.ndarray]:
    """int8 rows within ±`largest`, interleaved within each block of 64, and their scales."""
    scales = np.maximum(np.abs(rows).max(axis=1), np.float32(1e-20)) / np.float32(largest)
    rounded = np.rint(rows / scales[:, None]).astype(np.int8)
    return rounded.reshape(len(rows), -1, 4, _LANES).swapaxes(2, 3).reshape(rows.shape), scales


def _runs(panels: np.ndarray) -> Tensors:
    """`Matrix::run_sums`, with two to a word, and `Matrix::run_limits`."""
    steps = panels.reshape(len(panels), -1, _RUN // 4, 4 * _LANES).astype(np.int16)

    def add_up(terms: np.ndarray, kind: type[np.integer]) -> np.ndarray:
        by_byte = terms.sum(axis=2, dtype=kind)
        return by_byte[..., ::2] + by_byte[..., 1::2]

    longest = add_up(steps * steps, np.int32).max(axis=2).clip(min=1)
    # The engine's count of an input's length saturates at 2**16 - 1, which must therefore never pass.
    limits = np.minimum((2**15 - 1) ** 2 // 4 // longest, 2**16 - 2)
    limits[~panels.any(axis=(1, 2, 3))] = _EMPTY_PANEL
    return {"run_sums": add_up(steps, np.int16).view(np.int32), "run_limits": limits}


def pack_matrix(
    name: str, weight: np.ndarray, bias: np.ndarray, quantised: bool, fill: float = 0, *, sparse: bool = False
) -> Tensors:
    """`weight` is `[outputs, inputs]`. `fill` is the bias of the outputs that padding adds.

    `sparse` is for a matrix whose input has been through ReLU.
    """
    weight = _pad(weight.astype(np.float32, copy=False), BLOCK, BLOCK)
    outputs, inputs = weight.shape
    packed = {"bias": np.pad(bias.astype(np.float32), (0, outputs - len(bias)), constant_values=fill)}
    if quantised:
        rounded, packed["scales"] = _round_rows(weight, _LARGEST_WEIGHT)
        packed["sums"] = rounded.sum(axis=1, dtype=np.int32)
        if sparse:
            packed["panels"] = (
                rounded.reshape(-1, 4, 4, 4, inputs).transpose(0, 4, 2, 1, 3).reshape(-1, inputs, BLOCK)
            )
        else:
            packed["panels"] = rounded.reshape(-1, _LANES, inputs // 4, 4).swapaxes(1, 2)
            packed |= _runs(packed["panels"])
    else:
        packed["panels"] = weight.reshape(-1, _LANES, inputs).swapaxes(1, 2)
    return {f"{name}.{part}": np.ascontiguousarray(array) for part, array in packed.items()}


def pack_table(name: str, rows: np.ndarray, quantised: bool) -> Tensors:
    rows = _pad(rows, 1, BLOCK)
    if not quantised:
        return {f"{name}.rows": rows}
    rounded, scales = _round_rows(rows, 127)
    return {f"{name}.rows": rounded, f"{name}.row_scales": scales}


def output_layer(config: ModelConfig, weights: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The output matrix, and its bias with `BANNED` for tokens that are never produced."""
    matrix = weights["embedding.weight" if config.architecture.tied_output else "output.weight"]
    bias = weights["output_bias"].copy() if "output_bias" in weights else np.zeros(len(matrix), np.float32)
    bias[list(config.tokens.banned)] = BANNED
    return matrix, bias


class _Packer:
    def __init__(
        self, architecture: Architecture, weights: Mapping[str, np.ndarray], quantised: bool
    ) -> None:
        self.architecture = architecture
        self.weights = weights
        self.quantised = quantised
        self.packed: Tensors = {}

    def stack(self, stack: str) -> None:
        architecture = self.architecture
        if architecture.positions == "learned":
            table = self.weights[f"{stack}.positions.weight"]
            self.packed |= pack_table(f"{stack}.positions", table, quantised=False)
        if architecture.positions == "relative":
            reach = architecture.relative_max_distance + _LANES
            buckets = [
                architecture.relative_bucket(i, causal=stack == "decoder") for i in range(-reach, reach + 1)
            ]
            by_distance = self.weights[f"{stack}.relative_bias.weight"][buckets].T
            self.packed[f"{stack}.relative_bias"] = np.ascontiguousarray(by_distance)
        if architecture.positions == "none":  # To the engine, that is T5's bias at zero.
            reach = architecture.relative_max_distance + _LANES
            self.packed[f"{stack}.relative_bias"] = np.zeros((architecture.heads, 2 * reach + 1), np.float32)
        for index in range(architecture.layers(stack)):
            layer = f"{stack}.layers.{index}"
            if stack == "decoder" and architecture.ssru:
                self.side_by_side(f"{layer}.ssru", f"{layer}.ssru.input", f"{layer}.ssru.forget")
            else:
                self.attention(f"{layer}.self_attention", input=("query", "key", "value"))
            if stack == "decoder":
                self.attention(f"{layer}.cross_attention", query=("query",), memory=("key", "value"))
            self.feed_forward(f"{layer}.feed_forward")

    def attention(self, name: str, **groups: Sequence[str]) -> None:
        architecture = self.architecture
        for group, parts in groups.items():
            joined = []
            for part in parts:
                scaled = part == "query" and architecture.scale_attention
                factor = architecture.key_size**-0.5 if scaled else 1
                joined.append(self.pad_heads(self.affine(f"{name}.{part}") * np.float32(factor)))
            self.matrix(f"{name}.{group}", np.concatenate(joined))
        output = self.affine(f"{name}.output")
        self.matrix(f"{name}.output", np.hstack([self.pad_heads(output[:, :-1].T).T, output[:, -1:]]))

    def front(self) -> None:
        """Each convolution is a matrix over its frames, side by side. The small first is not rounded."""
        for name, quantised, block in (("front.first", False, 1), ("front.second", self.quantised, BLOCK)):
            by_tap = _pad(self.weights[f"{name}.weight"].swapaxes(1, 2), 1, 1, block)
            weight = by_tap.reshape(len(by_tap), -1)
            self.packed |= pack_matrix(name, weight, self.weights[f"{name}.bias"], quantised)

    def feed_forward(self, name: str) -> None:
        parts = ("gate", "inner") if self.architecture.gated else ("inner",)
        self.side_by_side(f"{name}.inner", *(f"{name}.{part}" for part in parts))
        after_relu = self.architecture.activation == "relu" and not self.architecture.gated
        self.matrix(f"{name}.outer", self.affine(f"{name}.outer"), sparse=after_relu)

    def side_by_side(self, name: str, *layers: str) -> None:
        """Linear layers with one input, as one matrix."""
        self.matrix(name, np.concatenate([_pad(self.affine(layer), BLOCK, 1) for layer in layers]))

    def norms(self) -> None:
        architecture = self.architecture
        last = "decoder.final_norm."
        if architecture.norm_place == "post":
            last = f"decoder.layers.{architecture.decoder_layers - 1}.feed_forward_norm."
        for name in self.weights:
            if "_norm." in name:
                factor = (
                    architecture.d_model**-0.5 if architecture.scale_output and name.startswith(last) else 1
                )
                self.packed[name] = _pad(self.weights[name] * np.float32(factor), BLOCK)

    def affine(self, name: str) -> np.ndarray:
        """A linear layer as one array, with its bias as the last column."""
        weight = self.weights[f"{name}.weight"]
        bias = self.weights[f"{name}.bias"] if f"{name}.bias" in self.weights else np.zeros_like(weight[:, 0])
        return np.column_stack([weight, bias])

    def pad_heads(self, rows: np.ndarray) -> np.ndarray:
        by_head = rows.reshape(self.architecture.heads, -1, rows.shape[1])
        return _pad(by_head, 1, _HEAD_BLOCK, 1).reshape(-1, rows.shape[1])

    def matrix(self, name: str, affine: np.ndarray, *, sparse: bool = False) -> None:
        self.packed |= pack_matrix(name, affine[:, :-1], affine[:, -1], self.quantised, sparse=sparse)


def pack_model(config: ModelConfig, weights: Mapping[str, np.ndarray], quantised: bool) -> Tensors:
    """Constant factors (1/√d_k, the output's scale) are folded into the weights."""
    packer = _Packer(config.architecture, weights, quantised)
    for stack in STACKS:
        packer.stack(stack)
    if config.architecture.mel_bins:
        packer.front()
    packer.norms()
    for name in ("embedding", "source_embedding", "output"):
        if f"{name}.weight" in weights:
            packer.packed |= pack_table(name, weights[f"{name}.weight"], quantised)
    return packer.packed | pack_matrix(
        "output", *output_layer(config, weights), quantised, fill=float(BANNED)
    )
