"""The systems that translation.py compares: how each is set up, and which settings are worth trying."""

import gzip
import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import harness
from chosen_model import ChosenModel

import dragoman

TRIAL_LINES = 256


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: list[str]
    start_seconds: float
    python_seconds: float


class System:
    name: str
    beams = (4, 1)
    """Those that it can search with. Memory and start-up are measured with the first."""
    python = sys.executable

    def request(self, setting: dict) -> dict:
        """What translation_worker.py needs to open it."""
        raise NotImplementedError

    def trials(self, lines: list[str], single: bool) -> tuple[list[str], list[dict]]:
        """The lines to try its settings on, and those settings."""
        return lines, [{}]

    def memory_settings(self) -> list[dict]:
        return [{}]

    def run(self, setting: dict, beam: int, lines: list[str], single: bool = False) -> Run:
        request = self.request(setting) | {"setting": setting, "beam": beam, "lines": lines, "single": single}
        command = [self.python, Path(__file__).with_name("translation_worker.py")]
        began = time.time()
        answer = json.loads(subprocess.check_output(command, input=json.dumps(request).encode()))
        return Run(start_seconds=answer.pop("ready") - began, **answer)


class Dragoman(System):
    def __init__(self, model: ChosenModel, python: str = sys.executable, name: str = "Dragoman") -> None:
        self.model, self.python, self.name = model, python, name
        self.beams = tuple(dict.fromkeys([model.config["search"]["beam"], *System.beams]))
        self.run({}, 1, [])  # Packs and calibrates, which happens once in a model's life.

    def request(self, setting: dict) -> dict:
        model = self.model
        return {"system": "dragoman", "model": model.name, "target": model.target, "threads": model.threads}


class CTranslate2(System):
    name = "CTranslate2"

    def __init__(
        self, model: ChosenModel, folder: Path, batches: list[int] | None, length_limit: int
    ) -> None:
        self.model, self.converted, self.length_limit = model, folder / "ctranslate2", length_limit
        self.batches = batches or [16, 32, 64, 128]
        if not (self.converted / "model.bin").exists():
            from ctranslate2.converters import TransformersConverter

            original = model.name
            if not model.config["imported_from"]:
                original = str(folder / "exported")
                dragoman.export(model.name, original)
            TransformersConverter(original).convert(str(self.converted), quantization="int8", force=True)

    def request(self, setting: dict) -> dict:
        return {
            "system": "ctranslate2",
            "threads": self.model.threads,
            "prompt": self.model.prompt,
            "pieces": str(self.model.vocabulary("source")),
            "converted": str(self.converted),
            "length_limit": self.length_limit,
        }

    def trials(self, lines: list[str], single: bool) -> tuple[list[str], list[dict]]:
        threads = self.model.threads
        if single:
            settings = [{"streams": 1, "threads": count, "batch": 1} for count in sorted({1, threads})]
            return harness.spread(lines, 10), settings
        settings = [{"streams": threads, "batch": batch} for batch in self.batches]
        settings += [{"streams": 1, "batch": self.batches[len(self.batches) // 2]}] * (len(self.batches) > 1)
        # It sorts a file by length, so lines of like length pad its batches as a whole file would.
        return sorted(lines, key=len)[max(0, len(lines) - TRIAL_LINES) // 2 :][:TRIAL_LINES], settings

    def memory_settings(self) -> list[dict]:
        return [{"streams": streams, "batch": 16} for streams in sorted({1, self.model.threads})]


class Bergamot(System):
    """The engine of the makers of Firefox's models, on the files that they publish."""

    name = "Bergamot"
    beams = (1,)

    def __init__(self, python: str, published: Path, threads: int, folder: Path, batches: list[int] | None):
        self.python, self.threads, self.folder = python, threads, folder
        self.batches = batches or [256, 512, 1024, 2048]
        self.weights, self.vocabulary, self.shortlist = (
            self._unpack(published, pattern) for pattern in ("model.*.gz", "vocab.*.gz", "lex.*.gz")
        )

    def _unpack(self, published: Path, pattern: str) -> str:
        packed = next(published.glob(pattern), None)
        if packed is None:
            raise SystemExit(f"{published} holds no {pattern}. `make data` fetches two models' files.")
        path = self.folder.absolute() / packed.stem
        path.write_bytes(gzip.decompress(packed.read_bytes()))
        return str(path)

    def request(self, setting: dict) -> dict:
        config = {
            "models": [self.weights],
            "vocabs": [self.vocabulary] * 2,
            "shortlist": [self.shortlist, False],
            "mini-batch-words": setting["words"],
            "ssplit-mode": "sentence",  # Each line is one, so it spends nothing on splitting.
            "beam-size": 1,
            "gemm-precision": "int8shiftAlphaAll",
            "skip-cost": True,
            "alignment": "soft",
            "max-length-break": 128,
            "max-length-factor": 2.0,
            "workspace": 128,
            "quiet": True,
            "quiet-translation": True,
        }
        path = self.folder / "bergamot.yml"
        path.write_text(json.dumps(config))
        # Enough batches that every worker has had one before the clock starts.
        warm_up = ["Good morning."] * (setting["words"] * setting["workers"] // 2)
        return {"system": "bergamot", "config": str(path), "warm_up": warm_up}

    def trials(self, lines: list[str], single: bool) -> tuple[list[str], list[dict]]:
        if single:
            return lines, [{"workers": workers, "words": 1024} for workers in sorted({1, self.threads})]
        return harness.spread(lines, 1000), [{"workers": self.threads, "words": n} for n in self.batches]

    def memory_settings(self) -> list[dict]:
        return [{"workers": self.threads, "words": 1024}]
