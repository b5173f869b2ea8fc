"""What a run tells of its course: on standard error, in a JSON Lines log, to TensorBoard and as a curve."""

import dataclasses
import importlib
import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dragoman.errors import DragomanError, warn
from dragoman.files import atomic
from dragoman.progress import counted
from dragoman.training.checkpoints import RunFolder, TrainingState, Validation
from dragoman.training.display import Display
from dragoman.training.settings import LENGTHS
from dragoman.training.setup import RunSetup
from dragoman.training.trainer import Trainer

if TYPE_CHECKING:
    from torch.utils.tensorboard import SummaryWriter

Sample = dict[str, str]

_STEPS_BETWEEN_RECORDS = 20
_SECONDS_BETWEEN_CURVES = 120
CURVE = "curve.png"
FORMAT_VERSION = 1


class Reporter:
    """Keeps a run's clocks and reports its course. Of several workers, only one is `recording` files."""

    def __init__(self, setup: RunSetup, state: TrainingState, display: Display, recording: bool) -> None:
        self._setup, self._state, self._display = setup, state, display
        self._folder, self._recording = setup.folder.path, recording
        self._draws = recording and _can_import("matplotlib.figure", "matplotlib", CURVE)
        self._tensorboard: SummaryWriter | None = None
        if recording:
            with self._writing():
                self._open_logs()
        self._clocks = time.monotonic(), time.process_time()
        self._drawn_at = time.monotonic()
        self._at_start = self._at_record = dataclasses.replace(state)
        self._nll = 0.0  # Since the last record.

    def _open_logs(self) -> None:
        """Whatever was recorded after the state was saved is about to happen again, and is dropped."""
        with self._setup.folder.log_file.open("ab") as file:
            file.truncate(min(self._state.log_bytes, file.tell()))
        if _can_import("torch.utils.tensorboard", "tensorboard", "TensorBoard's log"):
            from torch.utils.tensorboard import SummaryWriter

            self._tensorboard = SummaryWriter(self._folder / "tensorboard", purge_step=self._state.step + 1)

    def close(self) -> None:
        if self._tensorboard:
            with suppress(OSError):  # Each record was flushed, so this failure has been reported.
                self._tensorboard.close()

    def tick(self) -> None:
        """Bring the state's clocks up to now."""
        before, self._clocks = self._clocks, (time.monotonic(), time.process_time())
        self._state.seconds += self._clocks[0] - before[0]
        self._state.cpu_seconds += self._clocks[1] - before[1]

    def start(self, trainer: Trainer, workers: int, steps_per_epoch: int) -> None:
        architecture, settings = self._setup.config.architecture, self._setup.settings
        precision, parameters = trainer.precision, sum(each.numel() for each in trainer.model.parameters())
        dtype = str(precision.dtype).removeprefix("torch.")
        processes = f", in {workers} processes" if workers > 1 else ""
        unit, count = next((name, value) for name in LENGTHS if (value := getattr(settings, name)))
        length = counted(count, unit.removesuffix("s"))
        self._display.say(
            f"Training {parameters:,} parameters for {length} on {precision.device} "
            f"in {dtype}{processes}. An epoch is {counted(steps_per_epoch, 'step')}."
        )
        if trainer.way == "plain":
            self._display.say(
                "The model has code or hooks of its own, so it trains without the fast kernels."
            )
        self._record(
            "start",
            {
                "format_version": FORMAT_VERSION,
                "parameters": parameters,
                "device": str(precision.device),
                "precision": dtype,
                "workers": workers,
                "changes": list(self._setup.changes.values()),
                "settings": {**self._setup.fingerprint.settings, "model.vocab_size": architecture.vocab_size},
            },
        )

    def stepped(self, nll: float, rate: float, epochs: float) -> None:
        state, start, last = self._state, self._at_start, self._at_record
        self._nll += nll
        loss = self._nll / (state.tokens - last.tokens)
        elapsed = max(state.seconds - start.seconds, 1e-9)
        left = elapsed * max(0, 1 - state.progress) / max(state.progress - start.progress, 1e-12)
        speed = (state.tokens - start.tokens) / elapsed
        self._display.show(
            state.progress,
            f"step {state.step:,}  loss {loss:.2f}  {speed:,.0f} tokens/s  {_duration(left)} left",
        )
        if state.step % _STEPS_BETWEEN_RECORDS == 0 or state.step == 1 or state.progress >= 1:
            speed = (state.tokens - last.tokens) / max(state.seconds - last.seconds, 1e-9)
            values = {"epoch": epochs, "loss": loss, "learning_rate": rate, "tokens_per_second": speed}
            self._record("train", values | self._spent())
            self._at_record, self._nll = dataclasses.replace(state), 0.0

    def validated(self, validation: Validation, samples: list[Sample]) -> None:
        self._record("validation", _scores(validation) | {"samples": samples})
        shown = "".join(f"\n  {each['source'][:200]}\n  → {each['output'][:200]}" for each in samples[:1])
        self._display.say(f"Validation at step {validation.step:,}: {validation}{shown}")
        if self._draws and time.monotonic() - self._drawn_at > _SECONDS_BETWEEN_CURVES:
            draw_curve(self._folder)
            self._drawn_at = time.monotonic()

    def finished(self, final: Validation, origin: str) -> None:
        self.tick()
        self._record("end", _scores(final) | {"model": origin} | self._spent())
        if self._draws:
            draw_curve(self._folder)
        state = self._state
        before = f"Before training: {state.before}.\n" if state.before else ""
        self._display.say(
            f"Trained for {counted(state.step, 'step')} in {_duration(state.seconds)} "
            f"({state.flops:.2e} FLOPs).\n{before}The model is {origin}: {final}."
        )

    def _spent(self) -> dict[str, float]:
        return {name: getattr(self._state, name) for name in ("tokens", "flops", "seconds", "cpu_seconds")}

    def _record(self, event: str, values: Mapping[str, object]) -> None:
        if not self._recording:
            return
        step = self._state.step
        with self._writing():
            with self._setup.folder.log_file.open("ab") as file:
                file.write(json.dumps({"event": event, "step": step, **values}).encode() + b"\n")
                self._state.log_bytes = file.tell()
            if self._tensorboard and event in ("train", "validation"):
                _to_tensorboard(self._tensorboard, event, step, values)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DragomanError(
                f"Cannot write the logs in {self._folder}: {error.strerror or error}. "
                "Free some space, and run the same command to resume."
            ) from error


def _scores(validation: Validation) -> dict[str, object]:
    return {name: value for name, value in dataclasses.asdict(validation).items() if name != "step"}


def _duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes:02} min"
    return f"{minutes} min {seconds:02} s" if minutes else f"{seconds} s"


def _can_import(module: str, package: str, output: str) -> bool:
    try:
        importlib.import_module(module)
    except Exception as error:  # Beside another protobuf's version, TensorBoard's is no ImportError.
        warn(
            f"Training goes on without {output} ({error}). To get it, run: pip install --upgrade {package}",
            "training",
        )
        return False
    return True


def _to_tensorboard(writer: "SummaryWriter", event: str, step: int, record: Mapping[str, Any]) -> None:
    for name, value in record.items():
        if isinstance(value, int | float):
            writer.add_scalar(f"{event}/{name}", value, step)
    for index, sample in enumerate(record.get("samples", ())):
        # Indented, the text is a code block and cannot be read as Markdown.
        text = "\n".join(f"    {name}: {' '.join(line.split())}" for name, line in sample.items())
        writer.add_text(f"samples/{index}", text.encode(errors="replace").decode(), step)
    writer.flush()  # So that a killed run loses nothing, and a full disk shows at once.


def draw_curve(folder: Path) -> None:
    from matplotlib.figure import Figure

    records = RunFolder(folder).log_records()
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    panels = (
        ("train", "loss", "Training loss, nats a piece"),
        ("validation", "perplexity", "Validation perplexity"),
        ("validation", "bleu", "Validation BLEU, greedy"),
    )
    for index, (event, name, title) in enumerate(panels, 1):
        found = [each for each in records if each["event"] == event and each[name] is not None]
        axes = figure.add_subplot(1, len(panels), index, title=title, xlabel="step")
        axes.plot([each["step"] for each in found], [each[name] for each in found], marker=".")
        axes.set_yscale("log" if name == "perplexity" else "linear")
        axes.grid(alpha=0.3)
    with atomic.replacing(folder / CURVE) as scratch:
        figure.savefig(scratch, format="png", dpi=100)
