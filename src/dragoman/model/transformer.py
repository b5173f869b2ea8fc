"""Figure 1 from the outside in, and then the loss. States are `[batch, length, d_model]`."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from dragoman.architecture import Architecture
from dragoman.model.attention import Mask, MultiHeadAttention, self_attention_mask
from dragoman.model.convolutions import ConvolutionalFront
from dragoman.model.positions import RelativeBias, positional_encoding
from dragoman.model.ssru import SSRU

Function = Callable[[Tensor], Tensor]


class Transformer(nn.Module):
    """Figure 1. Keywords such as `vocab_size`, `d_model` and `heads` change the paper's base model."""

    tokenizer: Any = None  # The `Tokenizer` that `load` found beside the weights, for `save` to write again.

    def __init__(self, architecture: Architecture | None = None, dropout: float = 0.0, **settings: Any):
        super().__init__()
        self.architecture = a = (architecture or Architecture()).replace(**settings)
        self.embedding = nn.Embedding(a.vocab_size, a.d_model)
        self.source_embedding = nn.Embedding(a.source_vocab_size, a.d_model) if a.source_vocab_size else None
        self.front = ConvolutionalFront(a.mel_bins, a.d_model, make_activation(a)) if a.mel_bins else None
        self.encoder = Stack(a, "encoder", dropout)
        self.decoder = Stack(a, "decoder", dropout)
        self.output = None if a.tied_output else nn.Embedding(a.vocab_size, a.d_model)
        self.output_bias = nn.Parameter(torch.zeros(a.vocab_size)) if a.output_bias else None
        self.apply(self._initialise)

    def forward(self, source: Tensor, target: Tensor, source_mask: Tensor | None = None) -> Tensor:
        """The logits of the token after each of `target`'s: `[batch, target length, vocab_size]`.

        All three are `[batch, length]`, padded at the end. `target` is the output shifted right behind a
        start token. `source_mask` is false at padding; the causal mask already hides the target's.
        """
        z = self.encode(source, source_mask)
        return self.decode(target, z, source_mask)

    def encode(self, source: Tensor, source_mask: Tensor | None = None) -> Tensor:
        """§3: the source's continuous representations z, `[batch, source length, d_model]`."""
        x = self.embed_source(source)
        return self.encoder(x, self.encoder.mask(x if self.front else source, source_mask))

    def decode(self, target: Tensor, z: Tensor, source_mask: Tensor | None = None) -> Tensor:
        """The logits, given z."""
        mask = self.decoder.mask(target)
        is_source = None if source_mask is None else source_mask.bool()[:, None, None]
        x = self.decoder(self.embedding(target), mask, z, Mask(is_source, mask.positions, mask.dropout))
        return functional.linear(x, *self.output_layer())

    def embed_source(self, source: Tensor) -> Tensor:
        """§3.4: the source shares the target's embeddings. Whisper's spectrogram has a front instead."""
        return (self.front or self.source_embedding or self.embedding)(source)

    def output_layer(self) -> tuple[Tensor, Tensor | None]:
        """Its matrix and its bias. §3.4: the matrix is the embeddings' too."""
        return (self.output or self.embedding).weight, self.output_bias

    @torch.no_grad()
    def attention_weights(
        self, source: Tensor, target: Tensor, source_mask: Tensor | None = None
    ) -> dict[str, list[Tensor]]:
        """Under "encoder", "decoder" and "cross", each layer's `[batch, heads, queries, keys]`.

        An SSRU decoder has no self-attention, so its list is empty.
        """
        found: dict[str, list[Tensor]] = {"encoder": [], "decoder": [], "cross": []}

        def record(name: str, _: nn.Module, arguments: tuple[Any, ...]) -> None:
            stack = "encoder" if name.startswith("encoder") else "decoder"
            kind = "cross" if name.endswith("cross_attention") else stack
            for mask in (each for each in arguments if isinstance(each, Mask)):
                mask.recorded = found[kind]

        with ExitStack() as hooks:
            for name, module in self.named_modules():
                if isinstance(module, MultiHeadAttention) or name.endswith("_attention"):
                    hooks.enter_context(module.register_forward_pre_hook(partial(record, name)))
            self(source, target, source_mask)
        return found

    @classmethod
    def load(cls, model: str | os.PathLike[str], dropout: float = 0.0) -> Self:
        """The model in a folder, or of a name that `Translator` takes, in evaluation mode."""
        from dragoman.torch_runtime import storage

        return storage.load(cls, model, dropout)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a model folder. It translates text if the model has a `tokenizer`, as a loaded one does."""
        from dragoman.decoding.torch import saving

        saving.save(self, folder)

    def _initialise(self, module: nn.Module) -> None:
        """The paper is silent here. Glorot's rule, and embeddings of unit size once they are scaled."""
        if isinstance(module, nn.Linear):
            nn.init.xavier_uniform_(module.weight)
            if module.bias is not None:
                nn.init.zeros_(module.bias)
        elif isinstance(module, nn.Embedding):
            nn.init.normal_(module.weight, std=self.architecture.d_model**-0.5)


class Stack(nn.Module):
    """§3.1: the encoder or the decoder, N identical layers. Its norms and bias are for later models."""

    def __init__(self, a: Architecture, name: str, dropout: float) -> None:
        super().__init__()
        self.architecture, self.causal = a, name == "decoder"
        layer = {"encoder": EncoderLayer, "decoder": SSRUDecoderLayer if a.ssru else DecoderLayer}[name]
        self.positions = positional_encoding(replace(a, max_positions=a.position_count(name)))
        self.relative_bias = RelativeBias(a, self.causal) if a.positions == "relative" else None
        self.embedding_norm = make_norm(a) if a.embedding_norm else nn.Identity()
        self.dropout, self.attention_dropout = nn.Dropout(dropout), 0.0
        self.layers: Any = nn.ModuleList(layer(a, dropout) for _ in range(a.layers(name)))
        self.final_norm = make_norm(a) if a.norm_place == "pre" else nn.Identity()

    def forward(self, x: Tensor, mask: Mask, *encoded: Tensor | Mask) -> Tensor:
        """`x` holds the tokens' embeddings. The decoder also gets z and its mask."""
        x = self.embed(x, mask)
        for layer in self.layers:
            x = layer(x, mask, *encoded)
        x = self.final_norm(x)
        if self.causal and self.architecture.scale_output:  # As the first T5 does.
            x = x * self.architecture.d_model**-0.5
        return x

    def embed(self, x: Tensor, mask: Mask) -> Tensor:
        """§3.4, §3.5 and §5.4: Dropout(Embedding · √d_model + PositionalEncoding)."""
        if self.architecture.scale_embeddings:
            x = x * self.architecture.d_model**0.5
        if self.positions:
            x = x + mask.by_position(self.positions).to(x.dtype)
        return self.dropout(self.embedding_norm(x))

    def mask(self, tokens: Tensor, is_token: Tensor | None = None) -> Mask:
        """All layers' self-attention mask. `is_token` is false where `tokens` holds padding."""
        positions = torch.arange(tokens.shape[1], device=tokens.device)[None]
        is_token = torch.ones_like(positions) if is_token is None else is_token
        allowed = self.allowed(is_token.bool()[:, None], positions - positions[..., None])
        return Mask(allowed, positions, self.attention_dropout if self.training else 0.0)

    def allowed(self, is_token: Tensor, offsets: Tensor) -> Tensor:
        """Where a query may attend: `[batch, heads or 1, queries, keys]`."""
        mask = self_attention_mask(is_token, offsets, self.causal, self.architecture.window)[:, None]
        if self.relative_bias is None:
            return mask
        bias = self.relative_bias(offsets)  # T5's positions are added to the scores, as a float mask.
        return torch.where(mask, bias, torch.finfo(bias.dtype).min)


class EncoderLayer(nn.Module):
    """Self-attention, then a feed-forward network."""

    def __init__(self, a: Architecture, dropout: float) -> None:
        super().__init__()
        self.self_attention = MultiHeadAttention(a, rotary=a.positions == "rotary")
        self.self_attention_norm = make_norm(a)
        self.feed_forward = FeedForward(a, a.inner_size("encoder"))
        self.feed_forward_norm = make_norm(a)
        self.residual = Residual(a, dropout)

    def forward(self, x: Tensor, mask: Mask) -> Tensor:
        x = self.residual(x, lambda x: self.self_attention(x, x, mask), self.self_attention_norm)
        return self.residual(x, self.feed_forward, self.feed_forward_norm)


class DecoderLayer(nn.Module):
    """Masked self-attention, attention over the encoder's output z, then a feed-forward network."""

    def __init__(self, a: Architecture, dropout: float) -> None:
        super().__init__()
        self.self_attention = MultiHeadAttention(a, rotary=a.positions == "rotary")
        self.self_attention_norm = make_norm(a)
        self.cross_attention = MultiHeadAttention(a)
        self.cross_attention_norm = make_norm(a)
        self.feed_forward = FeedForward(a, a.inner_size("decoder"))
        self.feed_forward_norm = make_norm(a)
        self.residual = Residual(a, dropout)

    def forward(self, x: Tensor, mask: Mask, z: Tensor, z_mask: Mask) -> Tensor:
        x = self.residual(x, lambda x: self.self_attention(x, x, mask), self.self_attention_norm)
        x = self.residual(x, lambda x: self.cross_attention(x, z, z_mask), self.cross_attention_norm)
        return self.residual(x, self.feed_forward, self.feed_forward_norm)


class Residual(nn.Module):
    """§3.1 and §5.4: LayerNorm(x + Dropout(Sublayer(x))). Pre-norm puts the norm before the sub-layer."""

    def __init__(self, a: Architecture, dropout: float) -> None:
        super().__init__()
        self.post_norm, self.dropout = a.norm_place == "post", nn.Dropout(dropout)

    def forward(self, x: Tensor, sublayer: Function, norm: Function) -> Tensor:
        if self.post_norm:
            return norm(x + self.dropout(sublayer(x)))
        return x + self.dropout(sublayer(norm(x)))


class FeedForward(nn.Module):
    """§3.3, equation 2: max(0, x W₁ + b₁) W₂ + b₂."""

    def __init__(self, a: Architecture, d_ff: int) -> None:
        super().__init__()
        self.activation = make_activation(a)
        self.gate = nn.Linear(a.d_model, d_ff, a.feed_forward_bias) if a.gated else None
        self.inner = nn.Linear(a.d_model, d_ff, a.feed_forward_bias)
        self.outer = nn.Linear(d_ff, a.d_model, a.feed_forward_bias)

    def forward(self, x: Tensor) -> Tensor:
        if self.gate is None:
            return self.outer(self.activation(self.inner(x)))
        return self.outer(self.activation(self.gate(x)) * self.inner(x))  # Shazeer 2020


class SSRUDecoderLayer(nn.Module):
    """Not in the paper: `DecoderLayer` with a recurrent unit in place of self-attention."""

    def __init__(self, a: Architecture, dropout: float) -> None:
        super().__init__()
        self.ssru = SSRU(a.d_model)
        self.ssru_norm = make_norm(a)
        self.cross_attention = MultiHeadAttention(a)
        self.cross_attention_norm = make_norm(a)
        self.feed_forward = FeedForward(a, a.inner_size("decoder"))
        self.feed_forward_norm = make_norm(a)
        self.residual = Residual(a, dropout)

    def forward(self, x: Tensor, mask: Mask, z: Tensor, z_mask: Mask) -> Tensor:
        x = self.residual(x, lambda x: self.ssru(x, mask), self.ssru_norm)
        x = self.residual(x, lambda x: self.cross_attention(x, z, z_mask), self.cross_attention_norm)
        return self.residual(x, self.feed_forward, self.feed_forward_norm)


def make_activation(a: Architecture) -> nn.Module:
    activations = {"relu": nn.ReLU(), "gelu": nn.GELU(), "gelu_tanh": nn.GELU("tanh"), "swish": nn.SiLU()}
    return activations[a.activation]


def make_norm(a: Architecture) -> nn.Module:
    return (nn.LayerNorm if a.norm == "layer" else nn.RMSNorm)(a.d_model, a.norm_epsilon)


def label_smoothed_cross_entropy(logits: Tensor, targets: Tensor, smoothing: float = 0.1) -> Tensor:
    """§5.4: the mean loss of `[tokens, vocab_size]` for `[tokens]`. `training.loss` has the fast form."""
    vocab_size = logits.shape[-1]
    wanted = (1 - smoothing) * functional.one_hot(targets, vocab_size) + smoothing / vocab_size
    return -(wanted * logits.log_softmax(dim=-1)).sum(dim=-1).mean()
