"""Checks training, resuming and translating on a device, and prints their speeds. `make test-gpu` runs it.

    python benchmarks/device_check.py --device cuda

It makes its own text, so it needs no network and no data. It exits with 1 if a check fails.
"""

import runpy
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import harness
import torch

from dragoman import DragomanError, DragomanWarning, Transformer, Translator, train

EXAMPLES = Path(__file__).parents[1] / "examples"
RECIPE = EXAMPLES / "number_words.toml"
number_pairs = runpy.run_path(str(EXAMPLES / "number_words.py"))["pairs"]

PRECISIONS = ("float32", "bfloat16")
NUMBERS_IN_A_SENTENCE = 4


class Checks:
    def __init__(self, folder: Path, device: str, quick: bool) -> None:
        self.folder, self.device, self.quick = folder, device, quick
        self.failures = 0
        self.steps = 120 if quick else 600
        self.threads = 1 if quick else torch.get_num_threads()
        self.corpus = self.write("numbers.tsv", number_pairs(2000 if quick else 20_000))
        self.model = folder / "unbroken"

    def write(self, name: str, pairs: list[tuple[str, str]]) -> Path:
        (self.folder / name).write_text("".join(f"{a}\t{b}\n" for a, b in [("en", "de"), *pairs]), "utf-8")
        return self.folder / name

    def report(self, passed: bool, message: str) -> None:
        self.failures += not passed
        print(f"{'ok    ' if passed else 'FAILED'} {message}", flush=True)

    def train(self, corpus: Path, out: Path, **settings):
        return train(corpus, out=out, device=self.device, threads=self.threads, progress=False, **settings)

    def translator(self, model: Path, precision: str = "float32") -> Translator:
        return Translator(
            model, backend="torch", device=self.device, precision=precision, threads=self.threads
        )

    def training(self) -> None:
        result = self.train(self.corpus, self.model, config=RECIPE, steps=self.steps)
        most = 4 if self.quick else 1.3  # Guessing among the pieces gives hundreds.
        self.report(result.perplexity < most, f"training: perplexity {result.perplexity:.2f}, under {most}")

    def resuming(self) -> None:
        out = self.folder / "resumed"
        flags = {
            "out": out,
            "config": RECIPE,
            "steps": self.steps,
            "device": self.device,
            "threads": self.threads,
        }
        command = [*harness.DRAGOMAN, "train", self.corpus, "--save-every", "10"]
        command += [f"--{name}={value}" for name, value in flags.items()]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and not (out / "state.safetensors").exists():
                time.sleep(0.005)
            process.kill()
        was_cut_short = (out / "state.safetensors").exists() and '"event": "end"' not in (
            out / "log.jsonl"
        ).read_text()
        self.report(was_cut_short, "resuming: a run was killed after a save")
        self.train(self.corpus, out, config=RECIPE, steps=self.steps)
        unbroken, resumed = (Transformer.load(path).state_dict() for path in (self.model, out))
        same = all(torch.equal(unbroken[name], resumed[name]) for name in unbroken)
        self.report(same, "resuming: its weights are the unbroken run's, bit for bit")

    def translating(self) -> None:
        """The reference is the native engine in float32, which shares no arithmetic with PyTorch."""
        sources = [source for source, _ in number_pairs(50 if self.quick else 500, seed=1)]
        reference = Translator(self.model, precision="float32")
        for precision, least in zip(PRECISIONS, (0.98, 0.8), strict=True):
            translator = self.translator(self.model, precision)
            for beam in (1, 4):
                pairs = zip(
                    *(each.translate(sources, beam=beam) for each in (translator, reference)), strict=True
                )
                share = sum(a == b for a, b in pairs) / len(sources)
                self.report(
                    share >= least, f"translating: {precision}, beam {beam}: {share:.0%} as on the CPU"
                )
        translator, targets = self.translator(self.model), reference.translate(sources[:10])
        scores = zip(*(each.score(sources[:10], targets) for each in (translator, reference)), strict=True)
        gap = max(abs(a - b) for a, b in scores)
        self.report(gap < 0.01, f"scoring: within {gap:.0e} of the CPU's log-probabilities")
        found = translator.translate("two hundred and seven", glossary={"seven": "xyz"})
        self.report("xyz" in found, f"constrained search: the glossary's xyz is in {found!r}")

    def speeds(self) -> None:
        """Of the paper's base model, on longer lines. After so few steps it writes nonsense."""
        count, step = 100 if self.quick else 20_000, NUMBERS_IN_A_SENTENCE
        numbers = number_pairs(count * step, seed=2)
        groups = (zip(*numbers[start : start + step], strict=True) for start in range(0, len(numbers), step))
        pairs = [(", ".join(sources), ", ".join(targets)) for sources, targets in groups]
        settings = {"vocab_size": 360, "held_out": 20, "bleu_sentences": 0, "validate_every": 1000}
        size = {"config": RECIPE, "steps": 3} if self.quick else {"preset": "base", "steps": 50}
        out, name = self.folder / "timed", size.get("preset", "the small model")
        result = self.train(self.write("sentences.tsv", pairs), out, settings=settings, **size)
        print(f"speed  training, {name}: {result.tokens / result.seconds:,.0f} target tokens a second")
        sources = [source for source, _ in pairs[: count // 10]]
        words = harness.count_words(sources)
        for precision in PRECISIONS:
            translator = self.translator(out, precision)
            translator.translate("one", raw=True)
            for beam in (1, 4):
                started = time.perf_counter()
                translator.translate(sources, beam=beam, raw=True)
                speed = words / (time.perf_counter() - started)
                print(f"speed  translating, {name}, {precision}, beam {beam}: {speed:,.0f} words a second")


def main() -> int:
    parser = harness.make_parser(__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--quick", action="store_true", help="less of everything, for a CPU")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", DragomanWarning)
    # Where the device is absent, training says so.
    is_cuda = arguments.device.startswith("cuda") and torch.cuda.is_available()
    name = torch.cuda.get_device_name(arguments.device) if is_cuda else arguments.device
    print(f"PyTorch {torch.__version__} on {name}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        checks = Checks(Path(folder), arguments.device, arguments.quick)
        checks.training()
        checks.resuming()
        checks.translating()
        checks.speeds()
    return int(checks.failures > 0)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except DragomanError as error:
        sys.exit(f"error: {error}")
