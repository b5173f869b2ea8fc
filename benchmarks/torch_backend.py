"""`--backend torch` against Transformers' `generate`, text in to text out, in source words a second.

    python benchmarks/torch_backend.py newstest2014.en newstest2014.de --every 10

The peer gets its lines sorted by length, which is its best case, and stops a beam as soon as four
hypotheses have ended. The two take turns, so that a noisy machine weighs on both.
"""

import argparse
import statistics
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import sacrebleu
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from dragoman import DragomanWarning, Translator
from dragoman.files.lines import read_lines

MODEL, PROMPT = "google-t5/t5-small", "translate English to German: "
PEER_BATCH = 16

Translate = Callable[[list[str]], list[str]]


def ours(arguments: argparse.Namespace) -> Translate:
    settings = {name: getattr(arguments, name) for name in ("device", "threads", "precision")}
    translator = Translator(MODEL, target="de", backend="torch", **settings)
    return lambda lines: translator.translate(lines, beam=arguments.beam)


def peer(arguments: argparse.Namespace) -> Translate:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForSeq2SeqLM.from_pretrained(MODEL, dtype=getattr(torch, arguments.precision))
    model.to(arguments.device)

    def translate(lines: list[str]) -> list[str]:
        order = sorted(lines, key=lambda line: len(tokenizer.tokenize(line)))
        found = {}
        for start in range(0, len(order), PEER_BATCH):
            batch = order[start : start + PEER_BATCH]
            inputs = tokenizer([PROMPT + line for line in batch], padding=True, return_tensors="pt")
            outputs = model.generate(
                **inputs.to(arguments.device),
                num_beams=arguments.beam,
                early_stopping=arguments.beam > 1,
                max_new_tokens=inputs.input_ids.shape[1] + 50,
            )
            found.update(zip(batch, tokenizer.batch_decode(outputs, skip_special_tokens=True), strict=True))
        return [found[line] for line in lines]

    return translate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--every", type=int, default=10, help="take every Nth line")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--beam", type=int, default=4)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", choices=("float32", "bfloat16"), default="float32")
    parser.add_argument("--alone", action="store_true", help="leave out the peer")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", DragomanWarning)
    lines, references = (
        list(read_lines(p))[:: arguments.every] for p in (arguments.source, arguments.reference)
    )
    words = sum(len(line.split()) for line in lines)

    systems = {"dragoman": ours(arguments)} | ({} if arguments.alone else {"transformers": peer(arguments)})
    speeds: dict[str, list[float]] = {name: [] for name in systems}
    print(f"{len(lines)} lines, {words} words, beam {arguments.beam}, {arguments.precision}")
    for translate in systems.values():
        translate(["Good morning."])
    for _ in range(arguments.rounds):
        for name, translate in systems.items():
            started = time.perf_counter()
            output = translate(lines)
            speeds[name].append(words / (time.perf_counter() - started))
            bleu = sacrebleu.corpus_bleu(output, [references]).score
            print(f"{name:<14}{speeds[name][-1]:8.1f} words/s   sacreBLEU {bleu:.2f}", flush=True)
    if not arguments.alone:
        ratios = [a / b for a, b in zip(speeds["dragoman"], speeds["transformers"], strict=True)]
        print(f"median ratio {statistics.median(ratios):.2f}")


if __name__ == "__main__":
    main()
