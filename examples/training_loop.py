"""The paper's training (§5) in plain PyTorch, from two text files to a model folder that translates.

python examples/training_loop.py train.en train.de OUT [STEPS]
"""

import random
import sys
from pathlib import Path

import torch
from torch.nn.utils.rnn import pad_sequence

from dragoman import Transformer, Translator, label_smoothed_cross_entropy, learn_tokenizer

D_MODEL, WARMUP, PAIRS_A_BATCH = 128, 800, 64
sources, targets = (Path(name).read_text("utf-8").splitlines() for name in sys.argv[1:3])
out, steps = sys.argv[3], int(sys.argv[4]) if len(sys.argv) > 4 else 2000

# §5.1: one vocabulary for both languages, and batches of pairs of like length.
tokenizer = learn_tokenizer([*sources, *targets], vocab_size=2000)
pairs = [(tokenizer.source_ids(s), tokenizer.target_ids(t)) for s, t in zip(sources, targets, strict=True)]
pairs.sort(key=lambda pair: len(pair[0]) + len(pair[1]))
batches = [pairs[start : start + PAIRS_A_BATCH] for start in range(0, len(pairs), PAIRS_A_BATCH)]

random.seed(1)
torch.manual_seed(1)
shape = {"d_model": D_MODEL, "d_ff": 4 * D_MODEL, "heads": 4, "encoder_layers": 2, "decoder_layers": 2}
model = Transformer(vocab_size=tokenizer.vocab_size, dropout=0.1, **shape)
optimiser = torch.optim.Adam(model.parameters(), betas=(0.9, 0.98), eps=1e-9)


def padded(rows):
    return pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=tokenizer.pad)


for step in range(1, steps + 1):
    batch = random.choice(batches)
    source, wanted = padded(s for s, _ in batch), padded(t for _, t in batch)
    shifted = padded([tokenizer.start, *t[:-1]] for _, t in batch)  # The decoder reads the output so far.
    logits = model(source, shifted, source != tokenizer.pad)
    is_token = wanted != tokenizer.pad
    loss = label_smoothed_cross_entropy(logits[is_token], wanted[is_token], smoothing=0.1)
    optimiser.param_groups[0]["lr"] = D_MODEL**-0.5 * min(step**-0.5, step * WARMUP**-1.5)  # Equation 3.
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    if step in (1, steps) or step % 100 == 0:
        print(f"step {step}: loss {loss.item():.2f}")

model.tokenizer = tokenizer
model.save(out)
print(f"{sources[0]}\n→ {Translator(out).translate(sources[0], raw=True)}")
