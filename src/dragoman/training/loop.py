"""A run from its start or last save to the finished model: step, validate, save, and choose the weights."""

import dataclasses
import math
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import numpy as np
import torch

from dragoman.decoding.cores import thread_count
from dragoman.decoding.native.shortlist import calibrate
from dragoman.decoding.scheduler import Client, Job, Scheduler
from dragoman.decoding.search import BeamSearch, SearchOptions
from dragoman.decoding.torch_backend import ModelBackend
from dragoman.errors import DragomanError
from dragoman.evaluation.metrics import bleu
from dragoman.model.transformer import Transformer, load_weights
from dragoman.model_store.folder import CONFIG, WEIGHTS, Weights, write_folder
from dragoman.model_store.tensors import write_tensors
from dragoman.training.checkpoints import RunFolder, SavedRun, TrainingState, Validation, mean_weights
from dragoman.training.dataset import training_flops
from dragoman.training.optimiser import learning_rate
from dragoman.training.precision import tuned_process
from dragoman.training.reporting import Display, Reporter, Sample
from dragoman.training.settings import Overrides
from dragoman.training.setup import RunSetup, set_up_run
from dragoman.training.trainer import Trainer
from dragoman.training.workers import StopRequest, Workers, deferred_signals, process_group

_VALIDATIONS = 10
_FEWEST_STEPS_BETWEEN = 50  # So that a very short run is not mostly validation.
_SECONDS_BETWEEN_SAVES = 300
_SAMPLES = 3
_SENTENCES_AT_ONCE = 128
_LARGEST_EXPONENT = 700


def start_or_resume(
    overrides: Overrides,
    folder: RunFolder,
    save_every: int | None,
    device: str | None,
    threads: int | None,
    progress: bool,
) -> TrainingState:
    """Start or resume the run, and return its state once it is complete."""
    with (
        process_group(device) as workers,
        tuned_process(),
        _torch_settings(workers, threads),
        ExitStack() as stack,
    ):
        workers.by_leader(lambda: stack.enter_context(folder.held()))
        display = Display(progress and workers.leads)
        saved = folder.load()
        setup = set_up_run(overrides, folder, saved, workers, display.say)
        if saved:
            display.say(f"{folder.path}: resuming from step {saved.state.step}")
            if saved.state.final and all((folder.path / name).exists() for name in (CONFIG, WEIGHTS)):
                display.say(f"The run is already complete: {saved.state.final}.")
                return saved.state
        loop = Loop(setup, saved, workers, display, save_every)
        del saved  # Its mapping would keep the old state's space on the disk.
        with deferred_signals() as stop, closing(display):
            if loop.run(stop):
                return workers.by_leader(lambda: loop.finish(threads))
        raise KeyboardInterrupt  # Another worker had the signal.


class Loop:
    def __init__(
        self,
        setup: RunSetup,
        saved: SavedRun | None,
        workers: Workers,
        display: Display,
        save_every: int | None,
    ) -> None:
        self._setup, self._settings, self._workers, self._display = setup, setup.settings, workers, display
        self.state = saved.state if saved else TrainingState()
        self._trainer = Trainer(_first_model(setup), setup.config.tokens, setup.settings, workers)
        if saved and saved.tensors:
            self._trainer.restore(saved.tensors)
        self._validator = Validator(setup)
        self._batches = self._epoch()
        self._save_every, self._saved_at = save_every, time.monotonic()
        self._reporter = Reporter(setup, self.state, display, recording=workers.leads)
        self._reporter.start(self._trainer.precision, workers.count, len(self._batches))

    def run(self, stop: StopRequest) -> bool:
        """Train to the end, or until any worker is asked to stop. Returns whether the end was reached."""
        while True:
            # What happens next follows from the state alone, so a resumed run takes the same path.
            if self._validation_is_due():
                self._validate()
            if self.state.progress >= 1 or self._is_out_of_patience():
                return True
            if self._step(stop):
                self._workers.by_leader(self._save)
                self._display.say(f"Saved at step {self.state.step}. The same command resumes.")
                return False
            if self._workers.leads and self._save_is_due():
                self._save()

    def finish(self, threads: int | None) -> TrainingState:
        """Write the average of the last checkpoints as the model, or the best one if that is wanted."""
        state, folder, architecture = self.state, self._setup.folder, self._setup.config.architecture
        last = state.validations[-self._settings.average :]
        weights = mean_weights([folder.checkpoint(each.step) for each in last], architecture)
        final, origin = last[-1], f"the checkpoint of step {state.step}"
        if len(last) > 1:
            load_weights(self._trainer.model, weights)
            final, _ = self._validator(self._trainer, state.step)
            origin = f"the average of the last {len(last)} checkpoints"
        if self._settings.final == "best" and state.best.merit > final.merit:
            final, origin = state.best, f"the checkpoint of step {state.best.step}"
            weights = dict(Weights(folder.checkpoint(final.step), architecture.tensor_shapes()))
        corpus = self._setup.dataset.corpus
        model = write_folder(folder.path, self._setup.config, weights, corpus.vocabulary_files)
        self._reporter.finished(final, origin)
        calibrate(model, corpus.valid_sources, threads=threads)
        state.final = final
        # The optimiser's state, twice the model's size, has no further use.
        folder.save(SavedRun(self._setup.fingerprint, state, {}))
        return state

    def _epoch(self) -> list[np.ndarray]:
        return self._setup.dataset.epoch(self._settings.batch_tokens, self._settings.seed, self.state.epoch)

    def _step(self, stop: StopRequest) -> bool:
        """Learn from the next batch. Returns whether any worker has been asked to stop."""
        state, architecture = self.state, self._setup.config.architecture
        examples = self._setup.dataset.training_batch(self._batches[state.batch])
        rate = learning_rate(self._settings, architecture.d_model, state.step + 1, self._progress(ahead=0.5))
        nll = self._trainer.step(examples, state.step + 1, rate)
        self._reporter.tick()
        leaders_clock = state.seconds if self._workers.leads else 0.0
        nll, stops, state.seconds = self._workers.total([nll, stop.number, leaders_clock])
        tokens = sum(len(target) for _, target in examples)
        state.step += 1
        state.batch += 1
        state.tokens += tokens
        state.flops += training_flops(architecture, examples) * self._trainer.views
        state.progress = self._progress()
        self._reporter.stepped(nll, rate, epochs=state.epoch + state.batch / len(self._batches))
        if state.batch == len(self._batches):
            state.epoch, state.batch = state.epoch + 1, 0
            self._batches = self._epoch()
        return stops > 0

    def _progress(self, ahead: float = 0.0) -> float:
        """The share of the run that is done `ahead` steps from now."""
        state, settings = self.state, self._settings
        if settings.minutes:
            return state.seconds * (1 + ahead / max(state.step, 1)) / (60 * settings.minutes)
        if settings.epochs:
            return (state.epoch + (state.batch + ahead) / len(self._batches)) / settings.epochs
        return (state.step + ahead) / (settings.steps or 1)

    def _validation_is_due(self) -> bool:
        state, every = self.state, self._settings.validate_every
        last = state.validations[-1].step if state.validations else 0
        if state.step == last:
            return False
        if state.progress >= 1:
            return True
        if every:
            return state.step - last >= every
        new_part = int(state.progress * _VALIDATIONS) > int(state.validated_progress * _VALIDATIONS)
        return new_part and state.step - last >= _FEWEST_STEPS_BETWEEN

    def _is_out_of_patience(self) -> bool:
        patience = self._settings.patience
        if not patience or self.state.validations_since_best < patience:
            return False
        self._display.say(f"Stopping early: {patience} validations in a row did not beat the best.")
        return True

    def _validate(self) -> None:
        state = self.state
        state.validations += (self._workers.by_leader(self._score),)
        state.validated_progress = state.progress
        self._workers.by_leader(self._checkpoint)

    def _score(self) -> Validation:
        validation, samples = self._validator(self._trainer, self.state.step)
        self._reporter.validated(validation, samples)
        return validation

    def _checkpoint(self) -> None:
        """In this order, a saved state never names a checkpoint that is absent."""
        state, setup, weights = self.state, self._setup, self._trainer.weights()
        write_tensors(setup.folder.checkpoint(state.step), weights)
        self._save()
        if state.best.step == state.step:  # The folder is a usable model long before the end.
            write_folder(setup.folder.path, setup.config, weights, setup.dataset.corpus.vocabulary_files)
        kept = (state.best, *state.validations[-self._settings.average :])
        setup.folder.keep_checkpoints([each.step for each in kept])

    def _save_is_due(self) -> bool:
        if self._save_every:
            return self.state.step % self._save_every == 0
        return time.monotonic() - self._saved_at >= _SECONDS_BETWEEN_SAVES

    def _save(self) -> None:
        self._reporter.tick()
        self._setup.folder.save(SavedRun(self._setup.fingerprint, self.state, self._trainer.state()))
        self._saved_at = time.monotonic()


def _first_model(setup: RunSetup) -> Transformer:
    torch.manual_seed(setup.settings.seed)
    model = Transformer(setup.config.architecture, setup.settings.dropout)
    if setup.init:
        load_weights(model, setup.init.weights())
    else:
        with torch.no_grad():
            model.embedding.weight[setup.config.tokens.start] = 0
    return model


class Validator:
    """Perplexity and BLEU on the validation pairs."""

    def __init__(self, setup: RunSetup) -> None:
        self._dataset, self._config, self._settings = setup.dataset, setup.config, setup.settings
        n = len(setup.dataset.corpus.valid)
        # Evenly spread, since validation files are often in order of topic or length.
        self._chosen = np.linspace(0, n - 1, min(n, setup.settings.bleu_sentences), dtype=int).tolist()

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
        scheduler = Scheduler(ModelBackend(trainer.model, self._config.tokens), _SENTENCES_AT_ONCE)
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


@contextmanager
def _torch_settings(workers: Workers, threads: int | None) -> Iterator[None]:
    """PyTorch's global settings for training. The caller's come back afterwards."""
    before = torch.get_num_threads(), torch.are_deterministic_algorithms_enabled()
    if threads is not None or "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(thread_count(threads))
    on_cuda = workers.device.type == "cuda"
    if on_cuda:  # Otherwise a GPU adds in whatever order its threads finish, and no run can be repeated.
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True)
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error):
            raise DragomanError(
                f"The {workers.device.type} ran out of memory. Lower training.pass_tokens or "
                "corpus.max_length, or choose a smaller model."
            ) from error
        raise
    finally:
        torch.set_num_threads(before[0])
        if on_cuda:
            torch.use_deterministic_algorithms(before[1])
