"""Perplexity and BLEU on the validation pairs."""

import dataclasses
import math

import numpy as np

from dragoman.decoding.scheduler import Client, Job, Scheduler
from dragoman.decoding.search import BeamSearch, SearchOptions
from dragoman.decoding.torch_backend import TorchBackend
from dragoman.evaluation.metrics import bleu
from dragoman.model_store.config import ModelConfig
from dragoman.training.dataset import Dataset
from dragoman.training.history import Validation
from dragoman.training.settings import TrainingSettings
from dragoman.training.trainer import Trainer

Sample = dict[str, str]

_SAMPLES = 3
_SENTENCES_AT_ONCE = 128
_LARGEST_EXPONENT = 700


class Validator:
    def __init__(self, dataset: Dataset, config: ModelConfig, settings: TrainingSettings) -> None:
        self._dataset, self._config, self._settings = dataset, config, settings
        count = len(dataset.corpus.valid)
        # Evenly spread, since validation files are often in order of topic or length.
        self._chosen = np.linspace(0, count - 1, min(count, settings.bleu_sentences)).astype(int).tolist()

    def __call__(self, trainer: Trainer, step: int) -> tuple[Validation, list[Sample]]:
        """The model's scores, and a few of its translations."""
        trainer.model.eval()
        nll, tokens = 0.0, 0
        for examples in self._dataset.validation_batches(self._settings.pass_tokens):
            nll += trainer.nll(examples)
            tokens += sum(len(target) for _, target in examples)
        if not math.isfinite(nll):
            raise trainer.diverged(step)
        perplexity = math.exp(min(nll / tokens, _LARGEST_EXPONENT))
        if not self._chosen:
            return Validation(step, perplexity, None), []
        corpus, outputs = self._dataset.corpus, self._translate(trainer)
        references = [corpus.valid_targets[i] for i in outputs]
        score = bleu(list(outputs.values()), references, self._config.directions[0].target).value
        samples = [
            {"source": corpus.valid_sources[i], "reference": corpus.valid_targets[i], "output": outputs[i]}
            for i in self._chosen[:_SAMPLES]
        ]
        return Validation(step, perplexity, score), samples

    def _translate(self, trainer: Trainer) -> dict[int, str]:
        scheduler = Scheduler(TorchBackend.around(trainer.model, self._config.tokens), _SENTENCES_AT_ONCE)
        order = sorted(self._chosen, key=self._dataset.corpus.valid.source_lengths.__getitem__)
        outputs: dict[int, str] = {}
        # One job at a time, so that the batches, and with them the rounding, never depend on timing.
        for start in range(0, len(order), _SENTENCES_AT_ONCE):
            group = order[start : start + _SENTENCES_AT_ONCE]
            outputs.update(zip(group, scheduler.submit(self._greedy(group), Client()).result(), strict=True))
        return outputs

    def _greedy(self, group: list[int]) -> Job[list[str]]:
        framing, greedy = self._dataset.framing, dataclasses.replace(self._config.search, beam=1)
        searches = [
            BeamSearch(source, framing, SearchOptions.for_source(source, framing, greedy))
            for source in map(self._dataset.validation_source, group)
        ]
        yield searches
        return [self._dataset.vocabulary.decode(search.hypotheses[0].ids) for search in searches]
