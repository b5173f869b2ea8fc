"""A toy corpus, and settings under which a run takes a moment."""

import json
import random

WORDS = {
    "red": "rot",
    "dog": "Hund",
    "sees": "sieht",
    "old": "alt",
    "cat": "Katze",
    "and": "und",
    "two": "zwei",
}
QUICK = {
    "preset": "tiny", "encoder_layers": 1, "decoder_layers": 1, "d_model": 16, "d_ff": 24, "heads": 2,
    "vocab_size": 320, "batch_tokens": 128, "held_out": 8, "extra_length": 2, "precision": "float32",
}  # fmt: skip


def toy_corpus(folder, pairs=200, seed=0):
    """Writes toy.en and toy.de, which translate word for word."""
    chance = random.Random(seed)
    sentences = [chance.choices(list(WORDS), k=chance.randint(2, 7)) for _ in range(pairs)]
    source, target = folder / "toy.en", folder / "toy.de"
    source.write_text("".join(" ".join(words) + "\n" for words in sentences))
    target.write_text("".join(" ".join(map(WORDS.get, words)) + "\n" for words in sentences))
    return source, target


def as_flags(settings):
    return [f"--set={name}={value}" for name, value in settings.items()]


def model_bytes(folder):
    return (folder / "model.safetensors").read_bytes()


def logged(folder, event):
    records = map(json.loads, (folder / "log.jsonl").read_text().splitlines())
    return [record for record in records if record["event"] == event]
