"""A run from its start or last save to the finished model: step, validate, save, and choose the weights."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial

import numpy as np
import torch

from dragoman.decoding.cores import thread_count
from dragoman.decoding.torch.saving import write_model
from dragoman.errors import DragomanError
from dragoman.model.transformer import Transformer
from dragoman.model_store.folder import CONFIG, WEIGHTS, Weights, write_folder
from dragoman.model_store.tensors import write_tensors
from dragoman.torch_runtime.devices import computing_on
from dragoman.torch_runtime.storage import build, check_fit, load_weights
from dragoman.training.averaging import blend, mean_weights
from dragoman.training.checkpoints import RunFingerprint, RunFolder, SavedRun, TrainingState, Validation
from dragoman.training.code import Code
from dragoman.training.display import Display
from dragoman.training.flops import flop_counter
from dragoman.training.loss import LossFunction
from dragoman.training.optimiser import learning_rate
from dragoman.training.precision import tuned_process
from dragoman.training.recipe import Overrides
from dragoman.training.reporting import Reporter
from dragoman.training.settings import LENGTHS
from dragoman.training.setup import RunSetup, set_up_run
from dragoman.training.shortlists import write_shortlists
from dragoman.training.trainer import Trainer, has_embedding
from dragoman.training.validation import Validator
from dragoman.training.workers import StopRequest, Workers, deferred_signals, process_group

_VALIDATIONS = 10
_FEWEST_STEPS_BETWEEN = 50  # So that a very short run is not mostly validation.
_SECONDS_BETWEEN_SAVES = 300
_OVERFITTING_RISE = 1.1
_NEW_ROW_SPREAD = 0.3


def start_or_resume(
    overrides: Overrides,
    code: Code,
    folder: RunFolder,
    save_every: int | None,
    device: str | None,
    threads: int | None,
    progress: bool,
) -> TrainingState:
    """Start or resume the run, and return its state once it is complete."""
    code.refuse_smoothing(overrides)
    with (
        process_group(device) as workers,
        tuned_process(),
        _torch_settings(workers, threads),
        ExitStack() as stack,
    ):
        workers.by_leader(lambda: stack.enter_context(folder.held()))
        display = Display(progress and workers.leads)
        saved = _load_from_leader(folder, workers)
        setup = set_up_run(overrides, folder, saved, workers, display.say, code.model is not Transformer)
        model = _first_model(setup, code)
        setup = code.recorded_in(setup, model, saved)
        if saved:
            display.say(f"{folder.path}: resuming from step {saved.state.step}")
            for change in setup.changes.values():
                display.say(f"Changed: {change}.")
            is_written = workers.by_leader(
                lambda: all((folder.path / name).exists() for name in (CONFIG, WEIGHTS))
            )
            if saved.state.final and is_written and not setup.changes:
                display.say(f"The run is already complete: {saved.state.final}. A greater length trains on.")
                return saved.state
        if workers.device.type == "cuda" and setup.settings.deterministic:
            stack.enter_context(_deterministic_kernels())
        loop = Loop(setup, model, code.loss, saved, workers, display, save_every)
        del saved  # Its mapping would keep the old state's space on the disk.
        with deferred_signals() as stop, closing(display), closing(loop):
            if loop.run(stop):
                return workers.by_leader(lambda: loop.finish(threads))
        raise KeyboardInterrupt  # Another worker had the signal.


def _load_from_leader(folder: RunFolder, workers: Workers) -> SavedRun | None:
    """Only the leader writes the run, and the others may not share its disk."""
    load = cache(folder.load)

    def outline() -> tuple[RunFingerprint, TrainingState, list[str]] | None:
        saved = load()
        return (saved.fingerprint, saved.state, list(saved.tensors)) if saved else None

    def tensor(name: str) -> np.ndarray:
        saved = load()
        assert saved
        return saved.tensors[name]

    found = workers.by_leader(outline)
    if found is None:
        return None
    fingerprint, state, names = found
    return SavedRun(fingerprint, state, {name: workers.by_leader(partial(tensor, name)) for name in names})


class Loop:
    def __init__(
        self,
        setup: RunSetup,
        model: Transformer,
        loss: LossFunction | None,
        saved: SavedRun | None,
        workers: Workers,
        display: Display,
        save_every: int | None,
    ) -> None:
        self._setup, self._settings, self._workers, self._display = setup, setup.settings, workers, display
        self.state = saved.state if saved else TrainingState(best_by=setup.settings.best_by)
        self.state.first_candidate = 0 if setup.adapted else 1
        # Earlier releases dropped the optimiser's state at the end of a run.
        has_lost_optimiser = saved is not None and not saved.tensors
        if has_lost_optimiser:
            load_weights(model, workers.by_leader(self._last_weights))
        pretrained = setup.init.weights().shapes if setup.init else ()
        self._trainer = Trainer(model, setup.config.tokens, setup.settings, workers, pretrained, loss)
        self._flops = flop_counter(model)
        if saved and saved.tensors:
            self._trainer.restore(saved.tensors)
        self._validator = Validator(setup)
        self._batches = self._epoch()
        self._save_every, self._saved_at = save_every, time.monotonic()
        if setup.changes:
            self._take_changes(has_lost_optimiser)
        self._reporter = Reporter(setup, self.state, display, recording=workers.leads)
        self._reporter.start(self._trainer, workers.count, len(self._batches))

    def _last_weights(self) -> dict[str, np.ndarray]:
        """As they were trained."""
        folder, share = self._setup.folder, 1 / self._settings.blend
        last = folder.checkpoint(self.state.step)
        return blend(
            self._setup.adapted, Weights(last if last.exists() else folder.path / WEIGHTS, None), share
        )

    def _take_changes(self, has_lost_optimiser: bool) -> None:
        """From here on, the run is as if it had always had the new settings."""
        state, every = self.state, self._settings.validate_every
        state.final = None
        if not any(f"training.{name}" in self._setup.changes for name in LENGTHS):
            return
        was_at_end = state.progress >= 1
        state.progress = state.validated_progress = self._progress()
        if state.progress >= 1:
            return
        state.schedule_start = state.progress if has_lost_optimiser else 0.0  # A new one needs a warm-up.
        # The old end of a linear schedule stays a candidate: its rate had fallen, so it may well be the best.
        is_extra = was_at_end and every and state.step % every and self._settings.schedule == "inverse_sqrt"
        if is_extra:
            state.validations = tuple(each for each in state.validations if each.step != state.step)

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
        """Write the average of the last checkpoints as the model, or a single one that is better."""
        state, folder = self.state, self._setup.folder
        if not folder.checkpoint(state.step).exists():  # Someone has cleared out a finished run.
            write_tensors(folder.checkpoint(state.step), self._blended())
        kept = [each for each in state.validations if each.step and folder.checkpoint(each.step).exists()]
        last = kept[-self._settings.average :]
        weights = mean_weights([folder.checkpoint(each.step) for each in last])
        final, origin = last[-1], f"the checkpoint of step {last[-1].step}"
        if len(last) > 1:
            with self._having(weights):
                final, _ = self._validator(self._trainer, state.step)
            origin = f"the average of the last {len(last)} checkpoints"
        single = self._better_than(final, last[-1])
        if single and folder.checkpoint(single.step).exists():
            final, origin = single, f"the checkpoint of step {single.step}"
            weights = dict(Weights(folder.checkpoint(final.step), None))
        vocabulary = self._setup.dataset.corpus.vocabulary_files
        model = write_model(folder.path, self._trainer.model, self._setup.config, weights, vocabulary)
        self._reporter.finished(final, origin)
        if advice := _advice(state, final):
            self._display.notify(advice)
        if model.config.torch_only:
            self._display.notify(f"Only PyTorch can run this model: {model.config.torch_only.reason}.")
        else:
            write_shortlists(model, self._setup, threads)
        state.final = final
        self._save()  # With the optimiser's state, so that a greater length can go on from here.
        return state

    def _better_than(self, average: Validation, last: Validation) -> Validation | None:
        state = self.state
        given = state.before if self._setup.adapted else None
        is_harmed = given is not None and state.merit(given) > state.merit(average)
        if self._settings.final == "best" or is_harmed:
            return state.best if state.merit(state.best) > state.merit(average) else None
        if self._settings.final == "average":
            return None
        # While a run still improves fast, its earlier checkpoints only hold the average back.
        has_lower_bleu = state.has_telling_bleu and (last.bleu or 0) < (average.bleu or 0)
        return last if last.perplexity < average.perplexity and not has_lower_bleu else None

    def close(self) -> None:
        self._reporter.close()

    def _epoch(self) -> list[np.ndarray]:
        return self._setup.dataset.epoch(self.state.epoch)

    def _step(self, stop: StopRequest) -> bool:
        """Learn from the next batch. Returns whether any worker has been asked to stop."""
        state, architecture = self.state, self._setup.config.architecture
        if state.step == 0:  # Only now, so that the model to beat is the given one, bit for bit.
            self._trainer.divide_logits(self._settings.output_temperature)
        indices = self._batches[state.batch]
        examples = self._setup.dataset.training_batch(indices, state.step + 1, state.progress)
        scheduled = (self._progress(ahead=0.5) - state.schedule_start) / (1 - state.schedule_start)
        rate = learning_rate(self._settings, architecture.d_model, state.step + 1, scheduled)
        nll = self._trainer.step(examples, state.step + 1, rate)
        self._reporter.tick()
        leaders_clock = state.seconds if self._workers.leads else 0.0
        nll, stops, state.seconds = self._workers.total([nll, stop.number, leaders_clock])
        tokens = sum(len(target) for _, target in examples)
        state.step += 1
        state.batch += 1
        state.tokens += tokens
        state.flops += self._flops(examples) * self._trainer.views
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
        if state.step == last:  # A given model is scored before its first step, as the one to beat.
            return self._setup.init is not None and not state.validations
        if state.progress >= 1:
            return True
        if every:
            return state.step % every == 0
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
        with self._having(self._blended()):
            validation, samples = self._validator(self._trainer, self.state.step)
        self._reporter.validated(validation, samples)
        return validation

    @contextmanager
    def _having(self, weights: Mapping[str, np.ndarray]) -> Iterator[None]:
        trained = {name: array.copy() for name, array in self._trainer.weights().items()}
        load_weights(self._trainer.model, weights)
        yield
        load_weights(self._trainer.model, trained)

    def _blended(self) -> dict[str, np.ndarray]:
        """The weights that are validated and kept."""
        return blend(self._setup.adapted, self._trainer.weights(), self._settings.blend)

    def _checkpoint(self) -> None:
        """In this order, a saved state never names a checkpoint that is absent."""
        state, setup, weights = self.state, self._setup, self._blended()
        write_tensors(setup.folder.checkpoint(state.step), weights)
        self._save()
        if not state.candidates:
            return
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


def _advice(state: TrainingState, final: Validation) -> str | None:
    lowest, last = min(state.candidates, key=lambda each: each.perplexity), state.validations[-1]
    if final.step == 0:
        return (
            "Training did not beat the model that it started from, so that one is kept. "
            "Try more text, or a lower training.learning_rate."
        )
    if lowest.step and last.perplexity > _OVERFITTING_RISE * lowest.perplexity:
        return (
            f"The model overfits: validation perplexity rose from {lowest.perplexity:,.2f} at step "
            f"{lowest.step:,} to {last.perplexity:,.2f}. Try more text, a higher training.dropout, "
            "a smaller corpus.vocab_size or a shorter run."
        )
    return None


def _first_model(setup: RunSetup, code: Code) -> Transformer:
    torch.manual_seed(setup.settings.seed)
    model = build(code.model, setup.config.architecture, setup.settings.dropout)
    if setup.init:
        check_fit(model, setup.init, may_have_new_rows=True)
        _load_with_new_rows(model, setup.init.weights())
    elif has_embedding(model):
        with torch.no_grad():
            model.embedding.weight[setup.config.tokens.start] = 0
    return model


def _load_with_new_rows(model: Transformer, weights: Mapping[str, np.ndarray]) -> None:
    """A new piece starts near the mean of the others, where its logit disturbs no prediction."""
    for name, tensor in model.state_dict().items():
        if name not in weights:  # A subclass has added it.
            continue
        known = torch.tensor(weights[name])
        tensor[tuple(map(slice, known.shape))] = known
        if tensor.shape != known.shape:
            spread, mean = torch.std_mean(known, dim=0)
            tensor[len(known) :] = mean + _NEW_ROW_SPREAD * spread * torch.randn_like(tensor[len(known) :])


@contextmanager
def _deterministic_kernels() -> Iterator[None]:
    """Otherwise a GPU adds in whatever order its threads finish, and no run can be repeated."""
    before = torch.are_deterministic_algorithms_enabled()
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(before)


@contextmanager
def _torch_settings(workers: Workers, threads: int | None) -> Iterator[None]:
    """PyTorch's global settings for training. The caller's come back afterwards."""
    is_inherited = threads is None and "OMP_NUM_THREADS" in os.environ
    try:
        with computing_on(None if is_inherited else thread_count(threads)):
            yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error):
            raise DragomanError(
                f"The {workers.device.type} ran out of memory. Lower training.pass_tokens or "
                "corpus.max_length, or choose a smaller model."
            ) from error
        raise
