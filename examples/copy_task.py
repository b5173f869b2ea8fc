"""Builds a small Transformer, teaches it to copy its input, and plots where it looks.

python examples/copy_task.py [attention.png]
"""

import sys

import torch
from matplotlib.figure import Figure
from torch.nn import functional

from dragoman import Transformer

START, VOCAB_SIZE, LENGTH, STEPS = 0, 11, 10, 400

torch.manual_seed(0)
model = Transformer(vocab_size=VOCAB_SIZE, d_model=32, d_ff=64, heads=2, encoder_layers=1, decoder_layers=1)
optimiser = torch.optim.Adam(model.parameters(), betas=(0.9, 0.98), eps=1e-9)

for step in range(1, STEPS + 1):
    source = torch.randint(1, VOCAB_SIZE, (64, LENGTH))
    shifted = functional.pad(source[:, :-1], (1, 0), value=START)  # The decoder reads the output so far.
    logits = model(source, shifted)
    loss = functional.cross_entropy(logits.flatten(0, 1), source.flatten(), label_smoothing=0.1)
    optimiser.param_groups[0]["lr"] = 0.1 * min(step**-0.5, step * 100**-1.5)  # §5.3, with a short warm-up.
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()

# Greedy search on new inputs: encode once, then append the likeliest token until the copy is complete.
model.eval()
source, output = torch.randint(1, VOCAB_SIZE, (100, LENGTH)), torch.full((100, 1), START)
with torch.no_grad():
    z = model.encode(source)
    for _ in range(LENGTH):
        output = torch.cat([output, model.decode(output, z)[:, -1:].argmax(-1)], dim=1)
print(f"{(output[:, 1:] == source).all(1).sum()} of 100 new sequences are copied exactly.")

cross = model.attention_weights(source[:1], output[:1, :-1])["cross"][0][0]  # [heads, output, source]
figure = Figure(figsize=(8, 4.4), layout="constrained")
for head, axes in enumerate(figure.subplots(1, len(cross))):
    axes.imshow(cross[head].numpy(), vmin=0, vmax=1, cmap="Blues")
    axes.set(title=f"Head {head + 1}", xlabel="source token", ylabel="output token")
    axes.set_xticks(range(LENGTH), source[0].tolist())
    axes.set_yticks(range(LENGTH), output[0, 1:].tolist())
path = sys.argv[1] if len(sys.argv) > 1 else "attention.png"
figure.savefig(path)
print(f"The decoder's attention over the source is in {path}.")
