"""One description for every model that Dragoman runs. The defaults are the paper's base model (§3)."""

import math
from dataclasses import dataclass
from typing import Literal

from dragoman.errors import DragomanError
from dragoman.schema import from_mapping

Shape = tuple[int, ...]
STACKS = ("encoder", "decoder")
Positions = Literal[
    "sinusoidal", "sinusoidal_halves", "sinusoidal_marian", "learned", "rotary", "relative", "none"
]

TAPS = 3
"""The width of each convolution before an encoder of audio."""
FRAMES_PER_POSITION = 2

_MOST_LAYERS = 1024


@dataclass(frozen=True)
class Architecture:
    vocab_size: int = 37_000
    source_vocab_size: int | None = None
    """The size of a separate source embedding. None shares the target's (§3.4)."""
    encoder_layers: int = 6
    decoder_layers: int = 6
    d_model: int = 512
    d_ff: int = 2048
    decoder_d_ff: int | None = None
    """None means `d_ff`."""
    heads: int = 8
    d_k: int | None = None
    """None means `d_model / heads`; likewise `d_v`."""
    d_v: int | None = None

    norm: Literal["layer", "rms"] = "layer"
    """RMSNorm has a gain, but no centring and no bias."""
    norm_place: Literal["post", "pre"] = "post"
    """Pre-norm stacks end with one more norm."""
    norm_epsilon: float = 1e-5
    embedding_norm: bool = False
    """A norm on embedding + position, as in BART."""

    positions: Positions = "sinusoidal"
    """`sinusoidal_halves` puts all sines before all cosines, as OPUS-MT does in Transformers. So does
    `sinusoidal_marian`, at Marian's own rates of 10000^(−i / (d_model/2 − 1)). `rotary` turns each pair
    (2i, 2i+1) of self-attention's queries and keys by p / 10000^(2i/d_k). `relative` is T5's bias.
    With `none`, the encoder reads a bag of pieces."""
    first_position: int = 0
    """The position that `sinusoidal_marian` gives to the first token. M2M-100 and NLLB count from 2."""
    max_positions: int = 512
    """The size of a learned table. The other kinds are defined for any length."""
    relative_buckets: int = 32
    relative_max_distance: int = 128
    window: int | None = None
    """Self-attention sees only positions at most this far away (§4). None sees all."""
    ssru: bool = False
    """The decoder has a recurrent unit, the SSRU (Kim et al. 2019), in place of self-attention."""

    activation: Literal["relu", "gelu", "gelu_tanh", "swish"] = "relu"
    gated: bool = False
    """The feed-forward is `outer(activation(gate(x)) * inner(x))`, not `outer(activation(inner(x)))`."""

    attention_bias: bool = False
    feed_forward_bias: bool = True
    output_bias: bool = False
    tied_output: bool = True

    scale_embeddings: bool = True
    """Multiply embeddings by √d_model."""
    scale_attention: bool = True
    """Divide attention scores by √d_k."""
    scale_output: bool = False
    """Divide the decoder's last state by √d_model before the output layer, as the first T5 does."""

    mel_bins: int | None = None
    """The source is a spectrogram of this height, which goes through two convolutions, as in Whisper."""
    max_source_positions: int | None = None
    """The size of the encoder's learned table, where the source is audio. None means `max_positions`."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name != "first_position" and type(value) in (int, float) and not 0 < value < 2**31:
                raise DragomanError(f"The architecture's '{name}' must be positive and finite, not {value}.")
        if max(self.encoder_layers, self.decoder_layers) > _MOST_LAYERS:
            raise DragomanError(f"A stack can have at most {_MOST_LAYERS} layers.")
        if None in (self.d_k, self.d_v) and self.d_model % self.heads:
            raise DragomanError(
                f"d_model ({self.d_model}) is not a multiple of heads ({self.heads}). "
                "Change one of them, or set d_k and d_v."
            )
        if self.positions == "rotary" and self.key_size % 2:
            raise DragomanError(f"Rotary positions need an even d_k, not {self.key_size}.")
        if self.positions == "sinusoidal_marian" and (self.d_model % 2 or self.d_model < 4):
            raise DragomanError(f"Marian's sinusoids need an even d_model of at least 4, not {self.d_model}.")
        if not 0 <= self.first_position <= (1024 if self.positions == "sinusoidal_marian" else 0):
            raise DragomanError("first_position must be 0, or up to 1024 with sinusoidal_marian positions.")
        if self.ssru and self.positions in ("rotary", "relative"):
            raise DragomanError(
                f"{self.positions.capitalize()} positions act in self-attention, which an SSRU decoder "
                "lacks. Use sinusoidal or learned positions."
            )
        if self.mel_bins and (self.positions != "learned" or self.window or self.source_vocab_size):
            raise DragomanError("mel_bins needs learned positions, no window and no source vocabulary.")
        if self.max_source_positions and not self.mel_bins:
            raise DragomanError("max_source_positions is for models of speech. Set max_positions instead.")
        if self.relative_buckets < 4 or not self.relative_buckets // 2 < self.relative_max_distance <= 2**16:
            raise DragomanError(
                "Relative positions need at least 4 buckets, and a relative_max_distance "
                "above half their number and at most 65536."
            )

    def replace(self, **settings: object) -> "Architecture":
        """A copy with these settings, whose names and types are checked."""
        return from_mapping(Architecture, vars(self) | settings)

    @property
    def key_size(self) -> int:
        return self.d_k or self.d_model // self.heads

    @property
    def value_size(self) -> int:
        return self.d_v or self.d_model // self.heads

    @property
    def longest(self) -> int | None:
        """The most tokens that either stack can hold, where there is a limit."""
        return self.max_positions if self.positions == "learned" else None

    @property
    def parameters(self) -> int:
        return sum(math.prod(shape) for shape in self.tensor_shapes().values())

    def layers(self, stack: str) -> int:
        return self.encoder_layers if stack == "encoder" else self.decoder_layers

    def position_count(self, stack: str) -> int:
        return self.max_positions if stack == "decoder" else self.max_source_positions or self.max_positions

    def inner_size(self, stack: str) -> int:
        return self.d_ff if stack == "encoder" else self.decoder_d_ff or self.d_ff

    def relative_bucket(self, offset: int, *, causal: bool) -> int:
        """T5's bucket for a key `offset` places after its query: exact when near, logarithmic when far."""
        if causal:
            buckets, first, distance = self.relative_buckets, 0, max(-offset, 0)
        else:
            buckets = self.relative_buckets // 2
            first, distance = buckets * (offset > 0), abs(offset)
        exact = buckets // 2
        if distance < exact:
            return first + distance
        share = math.log(distance / exact) / math.log(self.relative_max_distance / exact)
        # The small addend keeps a distance that lies exactly on a boundary in the upper bucket.
        return first + min(exact + int(share * (buckets - exact) + 1e-9), buckets - 1)

    def tensor_shapes(self) -> dict[str, Shape]:
        """Every tensor of `model.safetensors`. Matrices are `[outputs, inputs]`."""
        d = self.d_model
        shapes: dict[str, Shape] = {"embedding.weight": (self.vocab_size, d)}

        def linear(name: str, outputs: int, inputs: int, bias: bool) -> None:
            shapes[f"{name}.weight"] = (outputs, inputs)
            if bias:
                shapes[f"{name}.bias"] = (outputs,)

        def norm(name: str) -> None:
            shapes[f"{name}.weight"] = (d,)
            if self.norm == "layer":
                shapes[f"{name}.bias"] = (d,)

        def attention(name: str) -> None:
            linear(f"{name}.query", self.heads * self.key_size, d, self.attention_bias)
            linear(f"{name}.key", self.heads * self.key_size, d, self.attention_bias)
            linear(f"{name}.value", self.heads * self.value_size, d, self.attention_bias)
            linear(f"{name}.output", d, self.heads * self.value_size, self.attention_bias)
            norm(f"{name}_norm")

        if self.source_vocab_size:
            shapes["source_embedding.weight"] = (self.source_vocab_size, d)
        if self.mel_bins:
            for name, inputs in (("front.first", self.mel_bins), ("front.second", d)):
                shapes |= {f"{name}.weight": (d, inputs, TAPS), f"{name}.bias": (d,)}
        for stack in STACKS:
            if self.positions == "learned":
                shapes[f"{stack}.positions.weight"] = (self.position_count(stack), d)
            if self.positions == "relative":
                shapes[f"{stack}.relative_bias.weight"] = (self.relative_buckets, self.heads)
            if self.embedding_norm:
                norm(f"{stack}.embedding_norm")
            for index in range(self.layers(stack)):
                layer, inner = f"{stack}.layers.{index}", self.inner_size(stack)
                if stack == "decoder" and self.ssru:
                    linear(f"{layer}.ssru.input", d, d, bias=False)
                    linear(f"{layer}.ssru.forget", d, d, bias=True)
                    norm(f"{layer}.ssru_norm")
                else:
                    attention(f"{layer}.self_attention")
                if stack == "decoder":
                    attention(f"{layer}.cross_attention")
                if self.gated:
                    linear(f"{layer}.feed_forward.gate", inner, d, self.feed_forward_bias)
                linear(f"{layer}.feed_forward.inner", inner, d, self.feed_forward_bias)
                linear(f"{layer}.feed_forward.outer", d, inner, self.feed_forward_bias)
                norm(f"{layer}.feed_forward_norm")
            if self.norm_place == "pre":
                norm(f"{stack}.final_norm")
        if not self.tied_output:
            shapes["output.weight"] = (self.vocab_size, d)
        if self.output_bias:
            shapes["output_bias"] = (self.vocab_size,)
        return shapes
