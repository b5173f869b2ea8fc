"""`--backend torch` against Transformers' `generate`, text in to text out, in source words a second.

    python benchmarks/torch_backend.py data/wmt14/newstest2013.en-de.{en,de} --lines 100

The peer gets its lines sorted by length, which is its best case, and stops a beam as soon as four
hypotheses have ended. The two take turns, so that a noisy machine weighs on both.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import harness
import sacrebleu
import torch
from chosen_model import ChosenModel
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

Translate = Callable[[list[str]], list[str]]


def ours(chosen: ChosenModel, arguments: argparse.Namespace) -> Translate:
    translator = chosen.translator(backend="torch", device=arguments.device, precision=arguments.precision)
    return lambda lines: translator.translate(lines, beam=arguments.beam, raw=arguments.raw)


def peer(chosen: ChosenModel, arguments: argparse.Namespace) -> Translate:
    prompt = chosen.prompt
    tokenizer = AutoTokenizer.from_pretrained(chosen.name)
    model = AutoModelForSeq2SeqLM.from_pretrained(chosen.name, dtype=getattr(torch, arguments.precision))
    model.to(arguments.device)

    def translate(lines: list[str]) -> list[str]:
        order = sorted(lines, key=lambda line: len(tokenizer.tokenize(line)))
        found = {}
        for start in range(0, len(order), arguments.peer_batch):
            batch = order[start : start + arguments.peer_batch]
            inputs = tokenizer([prompt + line for line in batch], padding=True, return_tensors="pt")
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
    parser = harness.make_parser(__doc__, harness.T5)
    harness.add_source(parser, lines=300)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--beam", type=int, default=4)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", choices=("float32", "bfloat16"), default="float32")
    parser.add_argument("--peer-batch", type=int, default=16, help="in sentences; a GPU wants more")
    parser.add_argument("--raw", action="store_true", help="without text handling, as the peer translates")
    parser.add_argument("--alone", action="store_true", help="leave out the peer")
    arguments = parser.parse_args()
    lines = harness.read_lines(arguments.source, arguments.lines)
    references = harness.read_lines(arguments.reference, arguments.lines)
    words, chosen = harness.count_words(lines), ChosenModel.of(arguments)

    systems = {"dragoman": ours(chosen, arguments)}
    if not arguments.alone:
        systems["transformers"] = peer(chosen, arguments)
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
