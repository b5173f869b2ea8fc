"""Scores a model in training on the validation pairs: perplexity, and BLEU and chrF in each direction."""

import math
from statistics import fmean

import numpy as np

from dragoman.corpus.directions import direction_name
from dragoman.decoding.backend import SearchOptions, SearchRequest
from dragoman.decoding.scheduling.scheduler import Client, Job, Scheduler
from dragoman.decoding.torch.backend import ModelBackend
from dragoman.errors import warn
from dragoman.evaluation.metrics import bleu, chrf
from dragoman.training.checkpoints import DirectionScores, Validation
from dragoman.training.reporting import Sample
from dragoman.training.setup import RunSetup
from dragoman.training.trainer import Trainer

_SAMPLES = 3
_SENTENCES_AT_ONCE = 128
_LARGEST_EXPONENT = 700
_STEPS_TO_READ_THE_SOURCE, _FEWEST_PAIRS = 500, 8
_LEAST_GAIN = 0.2  # Nats a piece. By step 500 on Multi30k, a sound run has 0.43 and a collapsed one 0.12.


class Validator:
    def __init__(self, setup: RunSetup) -> None:
        self._dataset, self._config = setup.dataset, setup.config
        settings, most = setup.settings, setup.settings.bleu_sentences
        warmup = settings.warmup_steps if settings.schedule == "inverse_sqrt" else 0
        self._reads_source_by: float = max(_STEPS_TO_READ_THE_SOURCE, warmup)
        # Evenly spread, since validation files are often in order of topic or length.
        self._chosen = {
            direction: pairs[np.linspace(0, len(pairs) - 1, min(len(pairs), most), dtype=int)].tolist()
            for direction, pairs in setup.dataset.validation_pairs().items()
            if most
        }

    def __call__(self, trainer: Trainer, step: int) -> tuple[Validation, list[Sample]]:
        """The model's scores, and a few of its translations."""
        trainer.model.eval()
        perplexity = self._perplexity(trainer, step)
        self._check_source_is_read(trainer, step)
        if not self._chosen:
            return Validation(step, perplexity, None), []
        sources, targets = self._dataset.corpus.valid_sources, self._dataset.corpus.valid_targets
        scores, samples = [], []
        for direction, chosen in self._chosen.items():
            outputs = self._translate(trainer, chosen)
            texts = list(outputs.values()), [[targets[i] for i in outputs]]
            name = direction_name((direction.source, direction.target))
            scores.append(DirectionScores(name, bleu(*texts, direction.target).value, chrf(*texts).value))
            samples += [
                {"source": sources[i], "reference": targets[i], "output": outputs[i]}
                for i in chosen[:_SAMPLES]
            ]
        means = fmean(each.bleu for each in scores), fmean(each.chrf for each in scores)
        return Validation(step, perplexity, *means, tuple(scores) if len(scores) > 1 else ()), samples

    def _perplexity(self, trainer: Trainer, step: int) -> float:
        nll, tokens = 0.0, 0
        for examples in self._dataset.validation_batches():
            nll += trainer.nll(examples)
            tokens += sum(len(target) for _, target in examples)
        if not math.isfinite(nll):
            raise trainer.diverged(step)
        return math.exp(min(nll / tokens, _LARGEST_EXPONENT))

    def _check_source_is_read(self, trainer: Trainer, step: int) -> None:
        """Once. A model that has become a language model still lowers its loss, so nothing else shows it."""
        if step < self._reads_source_by:
            return
        self._reads_source_by = math.inf
        pairs = max(self._dataset.validation_batches(), key=len)
        if len({tuple(target) for _, target in pairs}) < _FEWEST_PAIRS:
            return
        mismatched = [(pairs[index - 1][0], target) for index, (_, target) in enumerate(pairs)]
        gain = (trainer.nll(mismatched) - trainer.nll(pairs)) / sum(len(target) for _, target in pairs)
        if gain < _LEAST_GAIN:
            warn(
                f"At step {step:,} the model ignores its source: it predicts a translation almost as well "
                "from another sentence. The usual causes are too high a learning rate, too short a warm-up, "
                "misaligned pairs and too little text.",
                "training",
            )

    def _translate(self, trainer: Trainer, chosen: list[int]) -> dict[int, str]:
        scheduler = Scheduler(ModelBackend(trainer.model, self._config.tokens), _SENTENCES_AT_ONCE)
        order = sorted(chosen, key=self._dataset.corpus.valid.source_lengths.__getitem__)
        outputs: dict[int, str] = {}
        # One job at a time, so that the batches, and with them the rounding, never depend on timing.
        for start in range(0, len(order), _SENTENCES_AT_ONCE):
            group = order[start : start + _SENTENCES_AT_ONCE]
            outputs.update(zip(group, scheduler.submit(self._greedy(group), Client()).result(), strict=True))
        return outputs

    def _greedy(self, group: list[int]) -> Job[list[str]]:
        search, requests = self._config.search, []
        for source, framing in map(self._dataset.validation_source, group):
            max_length = search.longest_output(len(source), framing.longest)
            requests.append(
                SearchRequest(source, framing, SearchOptions(1, search.length_penalty, max_length))
            )
        found = yield requests
        return [self._dataset.vocabulary.decode(hypotheses[0].ids) for hypotheses in found]
