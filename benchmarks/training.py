"""Real target tokens per second in training: Dragoman, a plain Transformers loop, and Eole.

    python benchmarks/training.py data/multi30k/train.{en,de} --eole .venv-eole/bin/eole

All train the same shape on the same pieces with Adam, each in a process of its own, and are timed over
twenty steps after a warm-up. Eole pins versions of its own, so it needs a separate environment.
"""

import json
import os
import random
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass, fields
from pathlib import Path

import harness
import numpy as np
import sentencepiece

DROPOUT = 0.1
WARM_UP, TIMED = 5, 20

Pair = tuple[list[int], list[int]]


@dataclass(frozen=True)
class Shape:
    layers: int = 3
    d_model: int = 256
    d_ff: int = 1024
    heads: int = 4
    pieces: int = 8000
    batch_tokens: int = 2048


@dataclass(frozen=True)
class Run:
    source: Path
    target: Path
    out: Path
    shape: Shape
    precision: str
    threads: int
    device: str = "cpu"

    def vocabulary(self) -> sentencepiece.SentencePieceProcessor:
        """The one that Dragoman's run learned."""
        return sentencepiece.SentencePieceProcessor(str(self.out / "vocabulary.spm"))

    def pairs(self) -> list[Pair]:
        sides = (self.vocabulary().encode(harness.read_lines(path)) for path in (self.source, self.target))
        return list(zip(*sides, strict=True))


def dragoman_speed(run: Run) -> float:
    """A whole run of the real trainer. Its log has a record every twenty steps, so twenty warm it up."""
    import dragoman

    shape = run.shape
    settings = {
        "encoder_layers": shape.layers,
        "decoder_layers": shape.layers,
        "d_model": shape.d_model,
        "d_ff": shape.d_ff,
        "heads": shape.heads,
        "vocab_size": shape.pieces - 1,
        "batch_tokens": shape.batch_tokens,
        # As the peers do, it takes a batch in one pass, and lets a GPU add in any order.
        "pass_tokens": shape.batch_tokens,
        "deterministic": False,
        "dropout": DROPOUT,
        "precision": run.precision,
        "bleu_sentences": 0,
        "held_out": 10,
    }
    options = {"preset": "base", "steps": 2 * TIMED, "device": run.device, "progress": False}
    dragoman.train(run.source, run.target, out=run.out, settings=settings, threads=run.threads, **options)
    records = map(json.loads, (run.out / "log.jsonl").read_text().splitlines())
    return [record for record in records if record["event"] == "train"][-1]["tokens_per_second"]


def batches_of(pairs: list[Pair], tokens: int) -> list[list[Pair]]:
    """A random draw of batches like Dragoman's: pairs of like length, and at most `tokens` on either side."""
    batches: list[list[Pair]] = [[]]
    sources = targets = 0
    for source, target in sorted(pairs, key=lambda pair: max(map(len, pair))):
        sources, targets = sources + len(source) + 1, targets + len(target) + 1
        if max(sources, targets) > tokens and batches[-1]:
            batches.append([])
            sources, targets = len(source) + 1, len(target) + 1
        batches[-1].append((source, target))
    return random.Random(0).choices(batches, k=WARM_UP + TIMED)


def marian_speed(run: Run) -> float:
    """Its batches are sorted by length, so that it too spends little on padding."""
    import torch
    from torch.nn.utils.rnn import pad_sequence
    from transformers import MarianConfig, MarianMTModel

    torch.set_num_threads(run.threads)
    shape, pad = run.shape, run.shape.pieces - 1
    config = MarianConfig(
        vocab_size=shape.pieces,
        d_model=shape.d_model,
        encoder_layers=shape.layers,
        decoder_layers=shape.layers,
        dropout=DROPOUT,
        encoder_ffn_dim=shape.d_ff,
        decoder_ffn_dim=shape.d_ff,
        encoder_attention_heads=shape.heads,
        decoder_attention_heads=shape.heads,
        activation_function="relu",
        scale_embedding=True,
        pad_token_id=pad,
        decoder_start_token_id=pad,
        eos_token_id=0,
        use_cache=False,
    )
    model = MarianMTModel(config).to(run.device).train()
    optimiser = torch.optim.Adam(model.parameters(), 1e-4, betas=(0.9, 0.98), eps=1e-9, fused=True)
    timings = []
    for batch in batches_of(run.pairs(), shape.batch_tokens):
        start = time.perf_counter()
        source, target = (
            pad_sequence([torch.tensor([*ids, 0]) for ids in side], True, pad).to(run.device)
            for side in zip(*batch, strict=True)
        )
        shifted = torch.nn.functional.pad(target[:, :-1], (1, 0), value=pad)
        with torch.autocast(model.device.type, torch.bfloat16, enabled=run.precision == "bfloat16"):
            logits = model(source, attention_mask=source != pad, decoder_input_ids=shifted).logits
            loss = torch.nn.functional.cross_entropy(
                logits.flatten(0, 1), target.flatten(), ignore_index=pad, label_smoothing=0.1
            )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        tokens = int((target != pad).sum())  # Reading it waits for a GPU to finish the step.
        timings.append((tokens, time.perf_counter() - start))
    tokens, seconds = np.sum(timings[WARM_UP:], axis=0)
    return tokens / seconds


def eole_speed(run: Run, command: str) -> float:
    folder, piece = run.out / "eole", run.vocabulary().id_to_piece
    folder.mkdir()
    for name, side in zip(("source", "target"), zip(*run.pairs(), strict=True), strict=True):
        harness.write_lines(folder / name, (" ".join(map(piece, ids)) for ids in side))
    harness.write_lines(folder / "pieces", (f"{piece(i)}\t1" for i in range(2, run.shape.pieces - 2)))
    (folder / "run.yaml").write_text(json.dumps(_eole_settings(run.shape)))
    environment = {**os.environ, "OMP_NUM_THREADS": str(run.threads), "MKL_NUM_THREADS": str(run.threads)}
    done = subprocess.run(
        [command, "train", "-config", "run.yaml"], cwd=folder, env=environment, capture_output=True, text=True
    )
    reports = re.findall(r"bsz: *\d+/ *(\d+)/.*?/ *(\d+) tok/s", done.stdout + done.stderr)
    if done.returncode or not reports:
        raise SystemExit(f"Eole failed:\n{done.stderr[-3000:]}")
    tokens, speeds = np.array(reports[1:], float).T
    return tokens.sum() / (tokens / speeds).sum()


def _eole_settings(shape: Shape) -> dict:
    return {
        "src_vocab": "pieces",
        "share_vocab": True,
        "vocab_size_multiple": 1,
        "report_every": WARM_UP,
        "seed": 1,
        "data": {"corpus": {"path_src": "source", "path_tgt": "target"}},
        "model": {
            "architecture": "transformer",
            "layers": shape.layers,
            "hidden_size": shape.d_model,
            "heads": shape.heads,
            "transformer_ff": shape.d_ff,
            "share_embeddings": True,
            "share_decoder_embeddings": True,
            "embeddings": {"word_vec_size": shape.d_model, "position_encoding_type": "SinusoidalInterleaved"},
        },
        "training": {
            "model_path": "model",
            "train_steps": WARM_UP + TIMED,
            "batch_type": "tokens",
            "normalization": "tokens",
            # Its limit counts padding too.
            "batch_size": shape.batch_tokens * 9 // 8,
            "bucket_size": 32768,
            "num_workers": 0,
            "compute_dtype": "fp32",
            "optim": "adam",
            "learning_rate": 1e-4,
            "max_grad_norm": 0,
            "label_smoothing": 0.1,
            "dropout": [DROPOUT],
            "attention_dropout": [0.0],
            "log_attention_entropy": False,
            "param_init_method": "xavier_uniform",
            "self_attn_backend": "pytorch",
        },
    }


def main() -> None:
    parser = harness.make_parser(__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--eole", type=Path, help="the `eole` program; without it, Eole is left out")
    parser.add_argument("--alone", action="store_true", help="leave out the Transformers loop")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--bfloat16", action="store_true", help="also time bfloat16, for a CPU that has it")
    for size in fields(Shape):
        parser.add_argument(f"--{size.name.replace('_', '-')}", type=int, default=size.default)
    options = parser.parse_args()
    shape = Shape(*(getattr(options, size.name) for size in fields(Shape)))
    harness.print_header("trainer", "precision", "target tokens/s", "Dragoman's lead at that precision")
    for precision in ("float32", "bfloat16")[: 1 + options.bfloat16]:
        with tempfile.TemporaryDirectory() as scratch:
            run = Run(options.source, options.target, Path(scratch, "run"), shape, precision, options.threads)
            speeds = {"Dragoman": harness.in_own_process(dragoman_speed, run)}
            if not options.alone:
                speeds["Transformers' Marian"] = harness.in_own_process(marian_speed, run)
            if options.eole and precision == "float32":
                speeds["Eole"] = eole_speed(run, str(options.eole.absolute()))
        for name, speed in speeds.items():
            harness.print_row(name, precision, f"{speed:,.0f}", f"{speeds['Dragoman'] / speed:.2f}×")


if __name__ == "__main__":
    main()
