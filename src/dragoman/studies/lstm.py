"""A recurrent model with attention, of the kind that the paper's Table 2 sets beside the Transformer."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dragoman.architecture import Architecture
from dragoman.model.attention import attention
from dragoman.model.transformer import Transformer


class AttentionLSTM(Transformer):
    """After GNMT (Wu et al. 2016): the decoder's first layer attends, and the later ones read what it found.

    It has the Transformer's shared embeddings, residual connections and norms, so that those are not what
    is compared. Of the architecture it uses only `vocab_size`, `d_model` and the numbers of layers.
    """

    def __init__(self, architecture: Architecture, dropout: float = 0.0) -> None:
        nn.Module.__init__(self)
        self.architecture = a = architecture
        size = a.d_model
        self.embedding = nn.Embedding(a.vocab_size, size)
        nn.init.normal_(self.embedding.weight, std=size**-0.5)
        self.dropout = nn.Dropout(dropout)
        self.encoder_layers = nn.ModuleList(_BothWays(size, dropout) for _ in range(a.encoder_layers))
        self.decoder_layers = nn.ModuleList(
            open_lstm(2 * size if index else size, size) for index in range(a.decoder_layers)
        )
        self.decoder_norms = nn.ModuleList(nn.LayerNorm(size) for _ in range(a.decoder_layers + 1))
        self.query, self.context = nn.Linear(size, size, bias=False), nn.Linear(size, size)

    def encode(self, source: Tensor, source_mask: Tensor | None = None) -> Tensor:
        is_token = torch.ones_like(source) if source_mask is None else source_mask
        lengths, places = is_token.sum(1, keepdim=True), torch.arange(source.shape[1], device=source.device)
        backwards = torch.where(places < lengths, lengths - 1 - places, places)  # Padding stays at the end.
        x = self._embed(source)
        for layer in self.encoder_layers:
            x = layer(x, backwards[..., None].expand_as(x))
        return x

    def decode(self, target: Tensor, z: Tensor, source_mask: Tensor | None = None) -> Tensor:
        (first, *later), (first_norm, attention_norm, *norms) = self.decoder_layers, self.decoder_norms
        x = self._embed(target)
        x = first_norm(x + self.dropout(first(x)[0]))
        found = attention(self.query(x), z, z, None if source_mask is None else source_mask.bool()[:, None])
        x = attention_norm(x + self.dropout(self.context(found)))
        for layer, norm in zip(later, norms, strict=True):
            x = norm(x + self.dropout(layer(torch.cat([x, found], dim=-1))[0]))
        return functional.linear(x, self.embedding.weight)

    def _embed(self, tokens: Tensor) -> Tensor:
        return self.dropout(self.embedding(tokens) * self.architecture.d_model**0.5)


class _BothWays(nn.Module):
    """A bidirectional layer. PyTorch's own would read the padding first, unless it were packed."""

    def __init__(self, size: int, dropout: float) -> None:
        super().__init__()
        self.rightward, self.leftward = open_lstm(size, size), open_lstm(size, size)
        self.join, self.norm, self.dropout = (
            nn.Linear(2 * size, size),
            nn.LayerNorm(size),
            nn.Dropout(dropout),
        )

    def forward(self, x: Tensor, backwards: Tensor) -> Tensor:
        leftward = self.leftward(x.gather(1, backwards))[0].gather(1, backwards)
        return self.norm(x + self.dropout(self.join(torch.cat([self.rightward(x)[0], leftward], dim=-1))))


def open_lstm(inputs: int, size: int) -> nn.LSTM:
    """Its forget gate begins open, as is usual, so that it remembers until it learns otherwise."""
    lstm = nn.LSTM(inputs, size, batch_first=True)
    nn.init.ones_(lstm.get_parameter("bias_hh_l0")[size : 2 * size])
    return lstm
