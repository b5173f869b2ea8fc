"""The parts of `paper_gpu.py`, which starts this script for each. A part prints its section of the report."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import harness
import torch
import training
from paper_gpu import MIXED, PARTS

import dragoman

NVIDIA_BIG = 82_059
"""Target tokens a second, from PyTorch/Translation/Transformer in NVIDIA's DeepLearningExamples."""
SHAPES = {
    "base": training.Shape(6, 512, 2048, 8, pieces=37_000, batch_tokens=25_000),
    "big": training.Shape(6, 1024, 4096, 16, pieces=37_000, batch_tokens=10_240),
}
MINUTES = {"multi30k": 2.0, "mixed": 4.0, "parser": 3.0}
PARSED_SENTENCES = 200  # The search for a tree steps in Python, which no GPU makes faster.
# These change how fast a step is computed and how often it is looked at, but not what is learnt.
ON_ONE_GPU = {"pass_tokens": 25_000, "deterministic": False, "validate_every": 500}
TOY_SHAPE = training.Shape(1, 16, 16, 2, pieces=500, batch_tokens=256)
TOY = {
    "encoder_layers": 1, "decoder_layers": 1, "d_model": 16, "d_ff": 16, "heads": 2, "vocab_size": 500,
    "batch_tokens": 256, "extra_length": 2, "beam": 2,
}  # fmt: skip


@dataclass(frozen=True)
class Parts:
    work: Path
    device: str
    toy: bool

    def checks(self) -> None:
        print("The checks of `make test-gpu`:\n")
        self._script("device_check", *["--quick"] * self.toy)

    def speed(self) -> None:
        print("Training in bfloat16 on WMT's news, in target tokens a second, without padding:\n")
        harness.print_header("model", "tokens a step", "Dragoman", "Transformers", "lead", "published")
        source, target = (self.work / "data" / name for name in PARTS["speed"])
        for name in ("big", "base"):
            shape = TOY_SHAPE if self.toy else SHAPES[name]
            with tempfile.TemporaryDirectory(dir=self.work) as out:
                run = training.Run(source, target, Path(out), shape, "bfloat16", self._threads, self.device)
                ours = training.dragoman_speed(run)
                pieces = (
                    run.vocabulary().get_piece_size() + 1
                )  # A small text gives fewer than were asked for.
                theirs = training.marian_speed(replace(run, shape=replace(shape, pieces=pieces)))
            published = f"{NVIDIA_BIG:,} on one A100; ours is {ours / NVIDIA_BIG:.2f}× that"
            cells = f"{shape.batch_tokens:,}", f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.2f}×"
            harness.print_row(f"`{name}`, {pieces:,} pieces", *cells, published if name == "big" else "")
        print(
            "\nThe published figure is from NVIDIA's DeepLearningExamples, in mixed precision, for an "
            "epoch of WMT14 with batches of 10,240. Ours is for twenty steps. On another card, the ratio "
            "compares the cards as much as the programs."
        )

    def multi30k(self) -> None:
        model = self._train_base("multi30k", ["multi30k/train"], "multi30k/val")
        self._score(model, "multi30k/test2016", lowercase=True)

    def mixed(self) -> None:
        model = self._train_base(
            "mixed", [f"mixed-en-de/{name}" for name in MIXED], "wmt14/newstest2013.en-de"
        )
        self._score(model, "wmt14/newstest2014.en-de", compound_split=True)
        print(
            "The paper's 27.3 is the compound-split score, after 100,000 steps on 4.5 million pairs.\n\n"
            "Translating newstest2013 with this model, beside Transformers:\n"
        )
        exported = dragoman.export(model, self.work / "exported")
        sizes = "--lines", 2 if self.toy else 1000, "--rounds", 1, "--peer-batch", 256
        flags = "--model", exported, "--precision", "bfloat16", "--threads", self._threads, "--raw"
        self._script("torch_backend", *self._sides("wmt14/newstest2013.en-de"), *sizes, *flags)

    def parser(self) -> None:
        train, dev = (self.work / "data" / name for name in PARTS["parser"])
        files = dragoman.write_treebank(train, self.work / "craft")
        corpus = {"source": str(files.words), "target": str(files.trees)}
        model = self._train("parser", "parser", {"train": [corpus]})
        lines = harness.read_lines(dev, 2 if self.toy else PARSED_SENTENCES)
        parser = dragoman.Parser(model, backend="torch", device=self.device, precision="float32")
        scores = parser.evaluate(harness.write_lines(self.work / "gold.trees", lines))
        print(f"On {len(lines)} evenly spaced sentences of CRAFT's development set:\n\n```\n{scores}\n```")

    @property
    def _threads(self) -> int:
        return 1 if self.toy else torch.get_num_threads()

    def _sides(self, stem: str) -> list[Path]:
        return [self.work / "data" / f"{stem}.{language}" for language in ("en", "de")]

    def _train_base(self, name: str, corpora: list[str], valid: str) -> Path:
        def corpus(stem: str) -> dict[str, str]:
            return dict(zip(("source", "target"), map(str, self._sides(stem)), strict=True))

        inputs = {"train": [*map(corpus, corpora)], "valid": corpus(valid)}
        return self._train(name, "base", inputs | {"bleu_sentences": 2 if self.toy else 200})

    def _train(self, name: str, preset: str, settings: dict) -> Path:
        length = {"steps": 3} if self.toy else {"minutes": MINUTES[name]}
        settings = settings | ON_ONE_GPU | length | (TOY if self.toy else {})
        result = dragoman.train(
            out=self.work / name, preset=preset, settings=settings, device=self.device, progress=False
        )
        print(
            f"`{preset}` took {result.steps:,} steps in {result.seconds:.0f} seconds: {result.tokens:,} "
            f"target tokens and {result.flops:.1e} FLOPs. The paper's warm-up lasts 4,000 steps.\n"
        )
        harness.print_header("step", "validation perplexity", "greedy BLEU")
        for step, each in [*((each.step, each) for each in result.validations), ("final model", result)]:
            harness.print_row(step, f"{each.perplexity:.2f}", "" if each.bleu is None else f"{each.bleu:.2f}")
        print()
        return result.path

    def _score(self, model: Path, stem: str, **measures: bool) -> None:
        sources, references = (
            harness.read_lines(path, 2 if self.toy else None) for path in self._sides(stem)
        )
        translator = dragoman.Translator(model, backend="torch", device=self.device, precision="float32")
        outputs = translator.translate(sources, raw=True, batch_size=2048)
        scores = dragoman.evaluate(outputs, references, language="de", **measures)
        print(f"The bare float32 model on {stem}, with the paper's search:\n\n```\n{scores}\n```\n")

    def _script(self, name: str, *arguments: object) -> None:
        command = [sys.executable, "-u", Path(__file__).with_name(f"{name}.py"), "--device", self.device]
        print("```")
        status = subprocess.run([*command, *map(str, arguments)]).returncode
        print("```")
        if status:
            raise SystemExit(status)


def main() -> None:
    parser = harness.make_parser(__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("work", type=Path)
    parser.add_argument("device")
    parser.add_argument("--toy", action="store_true")
    options = parser.parse_args()
    is_cuda = options.device.startswith("cuda") and torch.cuda.is_available()
    name = torch.cuda.get_device_name(options.device) if is_cuda else options.device
    print(f"On {name}, with PyTorch {torch.__version__}.\n")
    getattr(Parts(options.work, options.device, options.toy), options.part)()


if __name__ == "__main__":
    main()
