"""The training loop: step, validate, save, and in the end choose the model."""

import time

import numpy as np
import torch

from dragoman.model.transformer import Transformer
from dragoman.model_store.folder import Weights, write_folder
from dragoman.model_store.tensors import write_tensors
from dragoman.training.averaging import mean_weights
from dragoman.training.dataset import training_flops
from dragoman.training.display import Display
from dragoman.training.history import Position, Validation
from dragoman.training.meter import Meter
from dragoman.training.optimiser import learning_rate
from dragoman.training.plan import Plan
from dragoman.training.run_folder import SavedState
from dragoman.training.signals import StopRequest
from dragoman.training.trainer import Trainer
from dragoman.training.validation import Validator
from dragoman.training.workers import Workers

_VALIDATIONS = 10
_FEWEST_STEPS_BETWEEN = 50  # So that a very short run is not mostly validation.
_SECONDS_BETWEEN_SAVES = 300


class Loop:
    def __init__(
        self, plan: Plan, saved: SavedState | None, workers: Workers, display: Display, save_every: int | None
    ) -> None:
        self._plan, self._settings, self._workers, self._display = plan, plan.settings, workers, display
        self.position = saved.position if saved else Position()
        self._learner = Trainer(_first_model(plan), plan.config.tokens, plan.settings, workers)
        if saved and saved.tensors:
            self._learner.restore(saved.tensors)
        self._validator = Validator(plan.dataset, plan.config, plan.settings)
        self._batches = self._epoch()
        self._save_every, self._saved_at = save_every, time.monotonic()
        self._meter = Meter(plan, self.position, display, recording=workers.leads)
        self._meter.start(self._learner.arithmetic, workers.count, len(self._batches))

    def run(self, stop: StopRequest) -> bool:
        """Train to the end, or until any worker is asked to stop. Returns whether the end was reached."""
        while True:
            # What happens next follows from the position alone, so a resumed run takes the same path.
            if self._validation_is_due():
                self._validate()
            if self.position.progress >= 1 or self._is_out_of_patience():
                return True
            if self._step(stop):
                self._workers.by_leader(self._save)
                self._display.say(f"Saved at step {self.position.step}. The same command resumes.")
                return False
            if self._workers.leads and self._save_is_due():
                self._save()

    def finish(self) -> Validation:
        """Write the average of the last checkpoints as the model, or the best one if that is wanted."""
        position, folder, architecture = self.position, self._plan.folder, self._plan.config.architecture
        last = position.validations[-self._settings.average :]
        weights = mean_weights([folder.checkpoint(each.step) for each in last], architecture)
        final, origin = last[-1], f"the checkpoint of step {position.step}"
        if len(last) > 1:
            self._learner.model.load(weights)
            final, _ = self._validator(self._learner, position.step)
            origin = f"the average of the last {len(last)} checkpoints"
        if self._settings.final == "best" and position.best.merit > final.merit:
            final, origin = position.best, f"the checkpoint of step {position.best.step}"
            weights = dict(Weights(folder.checkpoint(final.step), architecture.tensor_shapes()))
        write_folder(folder.path, self._plan.config, weights, self._plan.dataset.corpus.vocabulary_files)
        self._meter.finished(final, origin)
        return final

    def _epoch(self) -> list[np.ndarray]:
        return self._plan.dataset.epoch(self._settings.batch_tokens, self._settings.seed, self.position.epoch)

    def _step(self, stop: StopRequest) -> bool:
        """Learn from the next batch. Returns whether any worker has been asked to stop."""
        position, architecture = self.position, self._plan.config.architecture
        examples = self._plan.dataset.training_batch(self._batches[position.batch])
        rate = learning_rate(
            self._settings, architecture.d_model, position.step + 1, self._progress(ahead=0.5)
        )
        nll = self._learner.step(examples, position.step + 1, rate)
        self._meter.tick()
        leaders_clock = position.seconds if self._workers.leads else 0.0
        nll, stops, position.seconds = self._workers.total([nll, stop.number, leaders_clock])
        tokens = sum(len(target) for _, target in examples)
        position.step += 1
        position.batch += 1
        position.tokens += tokens
        position.flops += training_flops(architecture, examples) * self._learner.views
        position.progress = self._progress()
        self._meter.stepped(nll, rate, epochs=position.epoch + position.batch / len(self._batches))
        if position.batch == len(self._batches):
            position.epoch, position.batch = position.epoch + 1, 0
            self._batches = self._epoch()
        return stops > 0

    def _progress(self, ahead: float = 0.0) -> float:
        """The share of the run that is done `ahead` steps from now."""
        position, settings = self.position, self._settings
        if settings.minutes:
            return position.seconds * (1 + ahead / max(position.step, 1)) / (60 * settings.minutes)
        if settings.epochs:
            return (position.epoch + (position.batch + ahead) / len(self._batches)) / settings.epochs
        return (position.step + ahead) / (settings.steps or 1)

    def _validation_is_due(self) -> bool:
        position, every = self.position, self._settings.validate_every
        last = position.validations[-1].step if position.validations else 0
        if position.step == last:
            return False
        if every or position.progress >= 1:
            return position.progress >= 1 or position.step - last >= (every or 0)
        new_part = int(position.progress * _VALIDATIONS) > int(position.validated_progress * _VALIDATIONS)
        return new_part and position.step - last >= _FEWEST_STEPS_BETWEEN

    def _is_out_of_patience(self) -> bool:
        patience = self._settings.patience
        if not patience or self.position.validations_since_best < patience:
            return False
        self._display.say(f"Stopping early: {patience} validations in a row did not beat the best.")
        return True

    def _validate(self) -> None:
        position = self.position
        position.validations += (self._workers.by_leader(self._score),)
        position.validated_progress = position.progress
        self._workers.by_leader(self._checkpoint)

    def _score(self) -> Validation:
        validation, samples = self._validator(self._learner, self.position.step)
        self._meter.validated(validation, samples)
        return validation

    def _checkpoint(self) -> None:
        """In this order, a saved state never names a checkpoint that is absent."""
        position, plan, weights = self.position, self._plan, self._learner.weights()
        write_tensors(plan.folder.checkpoint(position.step), weights)
        self._save()
        if position.best.step == position.step:  # The folder is a usable model long before the end.
            write_folder(plan.folder.path, plan.config, weights, plan.dataset.corpus.vocabulary_files)
        kept = (position.best, *position.validations[-self._settings.average :])
        plan.folder.keep_checkpoints([each.step for each in kept])

    def _save_is_due(self) -> bool:
        if self._save_every:
            return self.position.step % self._save_every == 0
        return time.monotonic() - self._saved_at >= _SECONDS_BETWEEN_SAVES

    def _save(self) -> None:
        self._meter.tick()
        self._plan.folder.save(SavedState(self._plan.identity, self.position, self._learner.state()))
        self._saved_at = time.monotonic()


def _first_model(plan: Plan) -> Transformer:
    torch.manual_seed(plan.settings.seed)
    model = Transformer(plan.config.architecture, plan.settings.dropout)
    if plan.init:
        model.load(plan.init.weights())
    else:
        with torch.no_grad():
            model.embedding.weight[plan.config.tokens.start] = 0
    return model
