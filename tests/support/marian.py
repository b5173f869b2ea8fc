"""Models as Marian and Bergamot write them, and their formulas in plain NumPy."""

import functools
import gzip
import io
import struct

import numpy as np
import sentencepiece
import yaml

SETTINGS = {
    "type": "transformer", "dim-emb": 16, "dim-vocabs": [64, 64], "enc-depth": 2, "dec-depth": 2,
    "dec-cell": "ssru", "transformer-decoder-autoreg": "rnn", "transformer-heads": 2,
    "transformer-dim-ffn": 24, "transformer-ffn-activation": "relu", "tied-embeddings-all": True,
}  # fmt: skip


@functools.cache
def pieces(seed=0, size=64):
    generator = np.random.default_rng(seed)
    words = ["".join(generator.choice(list("etaoinshrdlu"), generator.integers(1, 7))) for _ in range(600)]
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(words), model_writer=model, vocab_size=size, model_type="bpe",
        eos_id=0, unk_id=1, bos_id=-1, minloglevel=2,
    )  # fmt: skip
    return model.getvalue()


def _shapes(settings):
    d, (source, target) = settings["dim-emb"], settings["dim-vocabs"]
    tied_all = settings["tied-embeddings-all"]
    shapes = {"Wemb": (target, d)} if tied_all else {"encoder_Wemb": (source, d), "decoder_Wemb": (target, d)}
    shapes["decoder_ff_logit_out_b"] = (1, target)
    if not (tied_all or settings.get("tied-embeddings")):
        shapes["decoder_ff_logit_out_Wt"] = (target, d)
    attention = {f"W{x}": (d, d) for x in "qkvo"} | {f"b{x}": (1, d) for x in "qkvo"}
    attention |= {"Wo_ln_scale": (1, d), "Wo_ln_bias": (1, d)}
    norm, inner = {"ffn_ln_scale": (1, d), "ffn_ln_bias": (1, d)}, settings["transformer-dim-ffn"]
    ffn = {"W1": (d, inner), "b1": (1, inner), "W2": (inner, d), "b2": (1, d), **norm}
    recurrent = settings["transformer-decoder-autoreg"] == "rnn"
    own = {"rnn": {"W": (d, d), "Wf": (d, d), "bf": (1, d), **norm}} if recurrent else {"self": attention}
    stacks = {
        "encoder": {"self": attention, "ffn": ffn},
        "decoder": {**own, "context": attention, "ffn": ffn},
    }
    for stack, parts in stacks.items():
        for layer in range(1, settings[f"{stack[:3]}-depth"] + 1):
            for part, tensors in parts.items():
                shapes |= {f"{stack}_l{layer}_{part}_{name}": shape for name, shape in tensors.items()}
    return shapes


def random_tensors(settings, seed=0):
    """Matrices lie on a grid of 8 bits, so that both kinds of file can hold them exactly."""
    generator, tensors = np.random.default_rng(seed), {}
    for name, shape in _shapes(settings).items():
        if shape[0] == 1:
            tensors[name] = 0.1 * generator.standard_normal(shape, np.float32) + name.endswith("scale")
        else:
            levels = generator.integers(-127, 128, shape, np.int8)
            levels[0, 0] = 127
            tensors[name] = levels / np.float32(74 * min(shape) ** 0.5)
    return tensors


def _settings_text(settings):
    return yaml.safe_dump(settings).encode() + b"\0"


def as_bin(settings, tensors):
    """Bergamot's portable intgemm file."""
    items = []
    for name, tensor in tensors.items():
        if len(tensor) == 1:
            items.append((name, 0x0404, tensor.shape, tensor.astype("<f4").tobytes()))
            continue
        multiplier = 127 / float(np.abs(tensor).max())
        levels = np.rint(tensor * multiplier).astype(np.int8)
        content = (levels if name.endswith("Wemb") else levels.T).tobytes() + struct.pack("<f", multiplier)
        items.append((name, 0x4101, tensor.shape, content))
        items.append((f"{name}_QuantMultA", 0x0404, (1, 1), struct.pack("<f", 16)))
    text = _settings_text(settings)
    items.append(("special:model.yml", 0x0101, (len(text),), text))
    items = [(*item, content + bytes(-len(content) % 256)) for *item, content in items]
    head = struct.pack("<2Q", 1, len(items))
    head += b"".join(struct.pack("<4Q", len(n) + 1, kind, len(s), len(c)) for n, kind, s, c in items)
    head += b"".join(name.encode() + b"\0" for name, *_ in items)
    head += b"".join(struct.pack(f"<{len(shape)}i", *shape) for _, _, shape, _ in items)
    padding = -(len(head) + 8) % 256
    return head + struct.pack("<Q", padding) + bytes(padding) + b"".join(content for *_, content in items)


def as_npz(settings, tensors, save=np.savez):
    file = io.BytesIO()
    save(file, **tensors, **{"special:model.yml": np.frombuffer(_settings_text(settings), np.int8)})
    return file.getvalue()


def write_model(folder, settings=SETTINGS, name="model.ende.intgemm.alphas.bin", tensors=None):
    """Write the files under Mozilla's names, and return the tensors. `name` says their kind."""
    tensors = tensors or random_tensors(settings)
    files = {name.removesuffix(".gz"): (as_npz if ".npz" in name else as_bin)(settings, tensors)}
    if settings["tied-embeddings-all"]:
        files["vocab.ende.spm"] = pieces()
    else:
        files |= {"srcvocab.ende.spm": pieces(), "trgvocab.ende.spm": pieces(1)}
    folder.mkdir(parents=True, exist_ok=True)
    for file, content in files.items():
        if name.endswith(".gz"):
            (folder / f"{file}.gz").write_bytes(gzip.compress(content, 1))
        else:
            (folder / file).write_bytes(content)
    return tensors


def positions(length, d):
    angles = np.array([[p * 10000 ** (-i / (d / 2 - 1)) for i in range(d // 2)] for p in range(length)])
    return np.hstack([np.sin(angles), np.cos(angles)])


def reference_logits(settings, tensors, source, target):
    """`[len(target), vocabulary]`, in float64 from Marian's own tensors."""
    w = {name: tensor.astype(np.float64) for name, tensor in tensors.items()}
    d, heads = settings["dim-emb"], settings["transformer-heads"]

    def sigmoid(x):
        return 1 / (1 + np.exp(-x))

    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)
        return x * w[f"{name}_ln_scale"] + w[f"{name}_ln_bias"]

    def affine(x, name, letter):
        return x @ w[f"{name}_W{letter}"] + w[f"{name}_b{letter}"]

    def attend(x, context, name, causal=False):
        q, k, v = (
            np.split(affine(y, name, letter), heads, 1)
            for y, letter in ((x, "q"), (context, "k"), (context, "v"))
        )
        found = []
        for head in range(heads):
            weights = np.exp(q[head] @ k[head].T / np.sqrt(d / heads))
            weights = np.tril(weights) if causal else weights
            found.append(weights / weights.sum(1, keepdims=True) @ v[head])
        return norm(x + affine(np.hstack(found), name, "o"), f"{name}_Wo")

    def feed_forward(x, name):
        inner = affine(x, name, "1")
        inner = inner * (inner > 0 if settings["transformer-ffn-activation"] == "relu" else sigmoid(inner))
        return norm(x + affine(inner, name, "2"), f"{name}_ffn")

    def ssru(x, name):
        c, rows = np.zeros(d), []
        for row in x:
            f = sigmoid(affine(row, name, "f"))
            c = f * c + (1 - f) * (row @ w[f"{name}_W"])
            rows.append(norm(row + np.maximum(c, 0), f"{name}_ffn"))
        return np.vstack(rows)

    embedding = w.get("decoder_Wemb", w.get("Wemb"))
    z = w.get("encoder_Wemb", embedding)[source] * d**0.5 + positions(len(source), d)
    for layer in range(1, settings["enc-depth"] + 1):
        z = feed_forward(attend(z, z, f"encoder_l{layer}_self"), f"encoder_l{layer}_ffn")
    x = np.vstack([np.zeros(d), embedding[target[:-1]]]) * d**0.5 + positions(len(target), d)
    for layer in range(1, settings["dec-depth"] + 1):
        name = f"decoder_l{layer}"
        x = ssru(x, f"{name}_rnn") if f"{name}_rnn_W" in w else attend(x, x, f"{name}_self", causal=True)
        x = feed_forward(attend(x, z, f"{name}_context"), f"{name}_ffn")
    return x @ w.get("decoder_ff_logit_out_Wt", embedding).T + w["decoder_ff_logit_out_b"]
