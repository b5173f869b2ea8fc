"""Models as the studies measure them: in float32, and with no text handling."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Final

from dragoman.corpus.readers import read_aligned
from dragoman.decoding.backend import ScoreRequest
from dragoman.decoding.engine import Engine, EngineOptions
from dragoman.decoding.in_memory import in_memory
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.evaluation.metrics import bleu
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.locate import locate
from dragoman.translator import Translator, settings_of

if TYPE_CHECKING:
    from dragoman.model.transformer import Transformer

Pair = tuple[str, str]

PRECISION: Final = "float32"


class RawEvaluator:
    """Scores a model in float32, with nothing between the text and the search."""

    def __init__(
        self,
        path: Path,
        valid: tuple[Path, Path],
        device: str | None,
        threads: int | None,
        model: "type[Transformer] | None" = None,
    ) -> None:
        """`model` is the class that it was trained as, if that was one of the user's own."""
        folder = locate(path)
        self.parameters = sum(map(math.prod, folder.weights().shapes.values()))
        if folder.config.torch_only:
            from dragoman.model.transformer import Transformer
            from dragoman.torch_runtime.devices import find_device

            folder = in_memory((model or Transformer).load(path).to(find_device(device)), device, PRECISION)
        self._vocabulary = folder.vocabulary
        self._engine = Engine(folder, EngineOptions(device=device, threads=threads, precision=PRECISION))
        self._framing = self._engine.framing()
        pairs = read_aligned(*valid)
        self.pairs = [(source, target) for _, source, target, _ in pairs if source.strip() and target.strip()]

    def length(self, pair: Pair) -> int:
        return max(len(self._vocabulary.encode(pair[0])), len(self._vocabulary.encode_target(pair[1])))

    def bleu(self, pairs: Sequence[Pair]) -> float:
        """With the model's own beam and length penalty."""
        outputs = list(self._engine.run(self._translation(source) for source, _ in pairs))
        return bleu(outputs, [[target for _, target in pairs]], self._framing.direction.target).value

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
        scores = yield ScoreRequest(
            self._source(pair[0]), self._framing.target(self._vocabulary.encode_target(pair[1]))
        )
        return scores.log_probs


def unrounded(translator: Translator) -> Translator:
    """The same model in float32, unless its precision was chosen."""
    settings = settings_of(translator, {})
    if settings.engine.precision or not settings.engine.native or isinstance(settings.model, ModelFolder):
        return translator
    engine = dataclasses.replace(settings.engine, precision=PRECISION)
    return Translator(settings.model, source=settings.source, target=settings.target, **vars(engine))
