"""Scores a model that an experiment has trained, with nothing between the text and the search."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

from dragoman.corpus.readers import read_pairs
from dragoman.corpus.settings import CorpusSpec
from dragoman.decoding.engine import Engine, EngineOptions
from dragoman.decoding.scheduler import Job, ScoreRequest
from dragoman.errors import DragomanError
from dragoman.evaluation.metrics import bleu
from dragoman.model_store.locate import locate

Pair = tuple[str, str]


def file_pair(files: Sequence[str | os.PathLike[str]], name: str) -> tuple[Path, Path]:
    if isinstance(files, str | os.PathLike) or len(files) != 2:
        raise DragomanError(f"Name two files that are aligned by line: --{name} SOURCE TARGET.")
    return Path(files[0]), Path(files[1])


class Trial:
    def __init__(
        self, model: Path, valid: tuple[Path, Path], device: str | None, threads: int | None
    ) -> None:
        folder = locate(model)
        self.architecture = folder.config.architecture
        self._vocabulary = folder.vocabulary
        engine = EngineOptions(device=device, threads=threads, exact=True)
        self._engine = Engine(folder, engine)
        self._framing = self._engine.framing()
        pairs = read_pairs(CorpusSpec(str(valid[0]), str(valid[1])), (None, None)).pairs
        self.pairs = [(source, target) for _, source, target, _ in pairs if source.strip() and target.strip()]

    def length(self, pair: Pair) -> int:
        return max(len(self._vocabulary.encode(pair[0])), len(self._vocabulary.encode_target(pair[1])))

    def bleu(self, pairs: Sequence[Pair]) -> float:
        """With the model's own beam and length penalty."""
        outputs = list(self._engine.run(self._translation(source) for source, _ in pairs))
        return bleu(outputs, [target for _, target in pairs], self._framing.direction.target).value

    def perplexity(self, pairs: Sequence[Pair]) -> float:
        log_probs = [each for found in self._engine.run(map(self._log_probs, pairs)) for each in found]
        return math.exp(-sum(log_probs) / len(log_probs))

    def _source(self, text: str) -> list[int]:
        return self._framing.source(self._vocabulary.encode(text))

    def _translation(self, text: str) -> Job[str]:
        source = self._source(text)
        found = yield from self._engine.search(source, self._framing)
        return self._vocabulary.decode(found[0].ids)

    def _log_probs(self, pair: Pair) -> Job[list[float]]:
        forced = yield ScoreRequest(
            self._source(pair[0]), self._framing.target(self._vocabulary.encode_target(pair[1]))
        )
        return forced.log_probs
