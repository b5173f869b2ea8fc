"""Real target tokens per second in training: Dragoman, a plain Transformers loop, and Eole.

    python benchmarks/training.py train.en train.de --eole /path/to/eole-venv/bin/eole

All train the same shape on the same pieces with Adam, each in a process of its own, and are timed over
twenty steps after a warm-up. Eole pins versions of its own, so it needs a separate environment.
"""

import argparse
import json
import multiprocessing
import os
import re
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

LAYERS, D_MODEL, D_FF, HEADS, PIECES, BATCH_TOKENS, DROPOUT = 3, 256, 1024, 4, 8000, 2048, 0.1
WARM_UP, TIMED = 5, 20


def dragoman_speed(source: Path, target: Path, out: Path, precision: str, threads: int) -> float:
    """A whole run of the real trainer. Its log has a record every twenty steps, so twenty warm it up."""
    import dragoman

    settings = {
        "encoder_layers": LAYERS,
        "decoder_layers": LAYERS,
        "d_model": D_MODEL,
        "d_ff": D_FF,
        "heads": HEADS,
        "vocab_size": PIECES - 1,
        "batch_tokens": BATCH_TOKENS,
        "dropout": DROPOUT,
        "precision": precision,
        "bleu_sentences": 0,
        "held_out": 10,
    }
    options = {"preset": "base", "steps": 2 * TIMED, "device": "cpu", "threads": threads, "progress": False}
    dragoman.train(source, target, out=out, settings=settings, **options)
    records = map(json.loads, (out / "log.jsonl").read_text().splitlines())
    return [record for record in records if record["event"] == "train"][-1]["tokens_per_second"]


def open_corpus(run: Path):
    from dragoman.corpus.tokenised import PreparedCorpus

    return PreparedCorpus(run / "corpus")


def marian_speed(run: Path, precision: str, threads: int) -> float:
    """It gets Dragoman's batches, sorted by length, so that it too spends little on padding."""
    import torch
    from torch.nn.utils.rnn import pad_sequence
    from transformers import MarianConfig, MarianMTModel

    from dragoman.corpus.tokenised import epoch_batches

    torch.set_num_threads(threads)
    pairs, pad = open_corpus(run).train, PIECES - 1
    config = MarianConfig(
        vocab_size=PIECES,
        d_model=D_MODEL,
        encoder_layers=LAYERS,
        decoder_layers=LAYERS,
        dropout=DROPOUT,
        encoder_ffn_dim=D_FF,
        decoder_ffn_dim=D_FF,
        encoder_attention_heads=HEADS,
        decoder_attention_heads=HEADS,
        activation_function="relu",
        scale_embedding=True,
        pad_token_id=pad,
        decoder_start_token_id=pad,
        eos_token_id=0,
        use_cache=False,
    )
    model = MarianMTModel(config).train()
    optimiser = torch.optim.Adam(model.parameters(), 1e-4, betas=(0.9, 0.98), eps=1e-9, fused=True)
    batches = epoch_batches(pairs.source_lengths + 1, pairs.target_lengths + 1, BATCH_TOKENS, (1, 0))
    timings = []
    for batch in batches[TIMED - WARM_UP : 2 * TIMED]:
        start = time.perf_counter()
        source, target = (
            pad_sequence([torch.tensor([*side(i).tolist(), 0]) for i in batch], True, pad)
            for side in (pairs.source, pairs.target)
        )
        shifted = torch.nn.functional.pad(target[:, :-1], (1, 0), value=pad)
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16"):
            logits = model(source, attention_mask=source != pad, decoder_input_ids=shifted).logits
            loss = torch.nn.functional.cross_entropy(
                logits.flatten(0, 1), target.flatten(), ignore_index=pad, label_smoothing=0.1
            )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        timings.append((int((target != pad).sum()), time.perf_counter() - start))
    tokens, seconds = np.sum(timings[WARM_UP:], axis=0)
    return tokens / seconds


def eole_speed(run: Path, command: str, threads: int) -> float:
    corpus, folder = open_corpus(run), run / "eole"
    folder.mkdir()
    pairs, piece = corpus.train, corpus.vocabulary.source_piece
    for name, side in (("source", pairs.source), ("target", pairs.target)):
        lines = (" ".join(map(piece, side(i).tolist())) + "\n" for i in range(len(pairs)))
        (folder / name).write_text("".join(lines), "utf-8")
    (folder / "pieces").write_text("".join(f"{piece(i)}\t1\n" for i in range(2, PIECES - 2)), "utf-8")
    (folder / "run.yaml").write_text(json.dumps(_eole_settings()))
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads), "MKL_NUM_THREADS": str(threads)}
    done = subprocess.run(
        [command, "train", "-config", "run.yaml"], cwd=folder, env=environment, capture_output=True, text=True
    )
    reports = re.findall(r"bsz: *\d+/ *(\d+)/.*?/ *(\d+) tok/s", done.stdout + done.stderr)
    if done.returncode or not reports:
        raise SystemExit(f"Eole failed:\n{done.stderr[-3000:]}")
    tokens, speeds = np.array(reports[1:], float).T
    return tokens.sum() / (tokens / speeds).sum()


def _eole_settings() -> dict:
    return {
        "src_vocab": "pieces",
        "share_vocab": True,
        "vocab_size_multiple": 1,
        "report_every": WARM_UP,
        "seed": 1,
        "data": {"corpus": {"path_src": "source", "path_tgt": "target"}},
        "model": {
            "architecture": "transformer",
            "layers": LAYERS,
            "hidden_size": D_MODEL,
            "heads": HEADS,
            "transformer_ff": D_FF,
            "share_embeddings": True,
            "share_decoder_embeddings": True,
            "embeddings": {"word_vec_size": D_MODEL, "position_encoding_type": "SinusoidalInterleaved"},
        },
        "training": {
            "model_path": "model",
            "train_steps": WARM_UP + TIMED,
            "batch_type": "tokens",
            "normalization": "tokens",
            # Its limit counts padding too.
            "batch_size": BATCH_TOKENS * 9 // 8,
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


def alone(function, *arguments) -> float:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--eole", metavar="COMMAND", help="the `eole` program; without it, Eole is left out")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--bfloat16", action="store_true", help="also time bfloat16, for a CPU that has it")
    options = parser.parse_args()
    speeds = {}
    with tempfile.TemporaryDirectory() as scratch:
        for precision in ("float32", "bfloat16")[: 1 + options.bfloat16]:
            run, files = Path(scratch, precision), (options.source, options.target)
            speeds["Dragoman", precision] = alone(dragoman_speed, *files, run, precision, options.threads)
            speeds["Transformers' Marian", precision] = alone(marian_speed, run, precision, options.threads)
            if options.eole and precision == "float32":
                speeds["Eole", precision] = eole_speed(run, options.eole, options.threads)
    print("| trainer | precision | target tokens/s | Dragoman's lead at that precision |\n|---|---|---|---|")
    for (name, precision), speed in speeds.items():
        print(f"| {name} | {precision} | {speed:,.0f} | {speeds['Dragoman', precision] / speed:.2f}× |")


if __name__ == "__main__":
    main()
