"""§3.1 and §3.4: the encoder and decoder stacks, the embeddings and the output layer.

States are `[tokens, d_model]`: a batch's sentences end to end. A `Packing` knows where each one lies.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dragoman.architecture import Architecture
from dragoman.errors import DragomanError
from dragoman.model.attention import KeysValues, MultiHeadAttention
from dragoman.model.packing import Packing
from dragoman.model.positions import RelativeBias, sinusoids
from dragoman.model.sight import Rule, Sight, own_sight
from dragoman.model.sublayers import Dropout, FeedForward, Residual, make_norm

Cache = Callable[[KeysValues], KeysValues]
"""Given one layer's keys and values for the newest position, returns those of all positions so far."""


@dataclass(frozen=True)
class Memory:
    """The encoder's output, as each decoder layer reads it."""

    layers: Sequence[KeysValues]
    real: Tensor
    """`[batch, source length]`, false at padding."""


@dataclass(frozen=True)
class Record:
    """Collects attention weights: `[batch, heads, queries, keys]` for each layer."""

    encoder: list[Tensor] = field(default_factory=list)
    decoder: list[Tensor] = field(default_factory=list)
    cross: list[Tensor] = field(default_factory=list)


class EncoderLayer(nn.Module):
    """Self-attention, then a feed-forward network."""

    def __init__(self, architecture: Architecture, d_ff: int, dropout: float) -> None:
        super().__init__()
        self.self_attention = MultiHeadAttention(architecture, rotary=architecture.positions == "rotary")
        self.self_attention_norm = make_norm(architecture)
        self.feed_forward = FeedForward(architecture, d_ff)
        self.feed_forward_norm = make_norm(architecture)
        self.residual = Residual(architecture, dropout)

    def forward(self, x: Tensor, sight: Sight) -> Tensor:
        def attend_to_source(x: Tensor) -> Tensor:
            return self.self_attention(x, self.self_attention.keys_values(x, sight.queries), sight)

        x = self.residual(x, attend_to_source, self.self_attention_norm)
        return self.residual(x, self.feed_forward, self.feed_forward_norm)


class DecoderLayer(nn.Module):
    """Masked self-attention, attention over the encoder's output, then a feed-forward network."""

    def __init__(self, architecture: Architecture, d_ff: int, dropout: float) -> None:
        super().__init__()
        self.self_attention = MultiHeadAttention(architecture, rotary=architecture.positions == "rotary")
        self.self_attention_norm = make_norm(architecture)
        self.cross_attention = MultiHeadAttention(architecture)
        self.cross_attention_norm = make_norm(architecture)
        self.feed_forward = FeedForward(architecture, d_ff)
        self.feed_forward_norm = make_norm(architecture)
        self.residual = Residual(architecture, dropout)

    def forward(self, x: Tensor, own: Sight, cross: Sight, memory: KeysValues, cache: Cache | None) -> Tensor:
        def attend_to_target(x: Tensor) -> Tensor:
            keys_values = self.self_attention.keys_values(x, own.queries)
            return self.self_attention(x, cache(keys_values) if cache else keys_values, own)

        def attend_to_source(x: Tensor) -> Tensor:
            return self.cross_attention(x, memory, cross)

        x = self.residual(x, attend_to_target, self.self_attention_norm)
        x = self.residual(x, attend_to_source, self.cross_attention_norm)
        return self.residual(x, self.feed_forward, self.feed_forward_norm)


class Stack(nn.Module):
    """The encoder or the decoder: N identical layers, and what comes before and after them."""

    def __init__(self, architecture: Architecture, name: str, dropout: float) -> None:
        super().__init__()
        self.architecture = a = architecture
        causal = name == "decoder"
        layer = DecoderLayer if causal else EncoderLayer
        self.positions = nn.Embedding(a.max_positions, a.d_model) if a.positions == "learned" else None
        self.relative_bias = RelativeBias(a, causal) if a.positions == "relative" else None
        self.embedding_norm = make_norm(a) if a.embedding_norm else nn.Identity()
        self.dropout = Dropout(dropout)
        self.layers = nn.ModuleList(layer(a, a.inner_size(name), dropout) for _ in range(a.layers(name)))
        self.final_norm = make_norm(a) if a.norm_place == "pre" else nn.Identity()
        self.rule = Rule(causal, a.window, self.relative_bias)

    def embed(self, ids: Tensor, packing: Packing, embedding: nn.Embedding) -> Tensor:
        """§3.4, §3.5 and §5.4: Dropout(Embedding · √d_model + Position)."""
        a = self.architecture
        x = embedding(packing.pack(ids))
        if a.scale_embeddings:
            x = x * a.d_model**0.5
        if self.positions is not None:
            if packing.positions.max() >= a.max_positions:
                raise DragomanError(f"This model holds at most {a.max_positions} tokens. Shorten the text.")
            x = x + packing.pack(self.positions(packing.positions))
        elif a.positions.startswith("sinusoidal"):
            x = x + packing.pack(sinusoids(packing.positions, a.d_model, a.positions.endswith("halves")))
        return self.dropout(self.embedding_norm(x))


class Transformer(nn.Module):
    """Figure 1."""

    def __init__(self, architecture: Architecture, dropout: float = 0.0) -> None:
        super().__init__()
        self.architecture = a = architecture
        self.embedding = nn.Embedding(a.vocab_size, a.d_model)
        self.source_embedding = nn.Embedding(a.source_vocab_size, a.d_model) if a.source_vocab_size else None
        self.encoder = Stack(a, "encoder", dropout)
        self.decoder = Stack(a, "decoder", dropout)
        self.output = None if a.tied_output else nn.Embedding(a.vocab_size, a.d_model)
        self.output_bias = nn.Parameter(torch.zeros(a.vocab_size)) if a.output_bias else None
        self._initialise()

    def forward(
        self,
        source: Tensor,
        target_input: Tensor,
        source_real: Tensor | None = None,
        target_real: Tensor | None = None,
    ) -> Tensor:
        """The logits of each next token, `[batch, target length, vocabulary]`.

        All four arguments are `[batch, length]`. `target_input` is the output shifted right behind the start
        token. The last two are false at padding, and can be left out where there is none.
        """
        sources, targets = (
            Packing(torch.ones_like(ids, dtype=torch.bool) if real is None else real)
            for ids, real in ((source, source_real), (target_input, target_real))
        )
        states = self.decode(target_input, targets, self.encode(source, sources))
        return targets.unpack(self.logits(states))

    def encode(self, ids: Tensor, packing: Packing, record: Record | None = None) -> Memory:
        x = self.encoder.embed(ids, packing, self.source_embedding or self.embedding)
        sight = own_sight(self.encoder.rule, packing, record.encoder if record else None)
        for layer in self.encoder.layers:
            x = layer(x, sight)
        x = self.encoder.final_norm(x)
        layers = cast(Sequence[DecoderLayer], self.decoder.layers)
        return Memory([layer.cross_attention.keys_values(x, packing) for layer in layers], packing.real)

    def decode(
        self,
        ids: Tensor,
        packing: Packing,
        memory: Memory,
        record: Record | None = None,
        caches: Sequence[Cache] = (),
    ) -> Tensor:
        """The final states. With a cache for each layer, `ids` holds only each row's newest token."""
        x = self.decoder.embed(ids, packing, self.embedding)
        if caches:
            so_far = packing.real.expand(-1, int(packing.positions.max()) + 1)
            own = Sight(self.decoder.rule, packing, so_far, None)
        else:
            own = own_sight(self.decoder.rule, packing, record.decoder if record else None)
        cross = Sight(Rule(), packing, memory.real, record.cross if record else None)
        for index, layer in enumerate(self.decoder.layers):
            x = layer(x, own, cross, memory.layers[index], caches[index] if caches else None)
        x = self.decoder.final_norm(x)
        return x * self.architecture.d_model**-0.5 if self.architecture.scale_output else x

    @property
    def output_weight(self) -> Tensor:
        """§3.4: the output layer shares the embeddings' matrix."""
        return (self.output or self.embedding).weight

    def logits(self, states: Tensor) -> Tensor:
        return functional.linear(states, self.output_weight, self.output_bias)

    def load(self, weights: Mapping[str, np.ndarray]) -> None:
        """Take the tensors of a model folder."""
        for name, tensor in self.state_dict().items():
            tensor.copy_(torch.tensor(weights[name]))

    def _initialise(self) -> None:
        """The paper is silent here. Glorot's rule, and embeddings of unit size once they are scaled."""
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.xavier_uniform_(module.weight)
                if module.bias is not None:
                    nn.init.zeros_(module.bias)
            elif isinstance(module, nn.Embedding):
                nn.init.normal_(module.weight, std=self.architecture.d_model**-0.5)


def load_weights(model: Transformer, weights: Mapping[str, np.ndarray]) -> None:
    for name, tensor in model.state_dict().items():
        tensor.copy_(torch.tensor(weights[name]))
