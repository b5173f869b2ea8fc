"""Trains a new kind of attention beside the paper's, and tests whether the difference is significant.

python examples/new_attention.py train.en train.de valid.en valid.de OUT [STEPS]
"""

import sys
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

import dragoman


class CosineAttention(nn.Module):
    """Scores are cosines times a learned factor for each head, not Q Kᵀ / √d_k (Henry et al. 2020)."""

    def __init__(self, old: nn.Module, heads: int) -> None:
        super().__init__()
        self.query, self.key, self.value, self.output = old.query, old.key, old.value, old.output
        self.sharpness = nn.Parameter(torch.full((heads, 1), 8.0))

    def forward(self, x, context, mask):
        projected = self.query(x), self.key(context), self.value(context)
        query, key, value = (each.unflatten(-1, (len(self.sharpness), -1)) for each in projected)
        factor = self.sharpness * query.shape[-1] ** 0.5  # `attend` is equation 1, and divides by √d_k.
        query, key = factor * functional.normalize(query, dim=-1), functional.normalize(key, dim=-1)
        return self.output(mask.attend(query.to(value.dtype), key.to(value.dtype), value).flatten(-2))


class CosineTransformer(dragoman.Transformer):
    def __init__(self, *arguments, **settings):
        super().__init__(*arguments, **settings)
        for layer in (*self.encoder.layers, *self.decoder.layers):
            layer.self_attention = CosineAttention(layer.self_attention, self.architecture.heads)
        for layer in self.decoder.layers:
            layer.cross_attention = CosineAttention(layer.cross_attention, self.architecture.heads)


source, target, valid_source, valid_target, out = sys.argv[1:6]
steps = int(sys.argv[6]) if len(sys.argv) > 6 else 600
settings = {"preset": "tiny", "encoder_layers": 2, "decoder_layers": 2, "vocab_size": 2000, "steps": steps}
sources, references = (Path(name).read_text("utf-8").splitlines() for name in (valid_source, valid_target))

outputs = {}
for name, model in (("baseline", dragoman.Transformer), ("cosine", CosineTransformer)):
    run = dragoman.train(source, target, out=Path(out, name), settings=settings, model=model)
    translator = dragoman.Translator(model.load(run.path))  # Both in float32, for a fair comparison.
    outputs[name] = translator.translate(sources, raw=True)

# The test covers the choice of sentences. For the luck of training, repeat it with other values of `seed`.
print(dragoman.evaluate(outputs["cosine"], references, baseline=outputs["baseline"]))
