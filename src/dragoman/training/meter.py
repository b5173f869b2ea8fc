"""Keeps a run's clocks, and reports its course to the display and the logs."""

import dataclasses
import time
from collections.abc import Mapping

from dragoman.training.display import Display, duration
from dragoman.training.history import Position, Validation
from dragoman.training.logs import FORMAT_VERSION, Logs
from dragoman.training.plan import Plan
from dragoman.training.precision import Precision
from dragoman.training.settings import LENGTHS
from dragoman.training.validation import Sample

_STEPS_BETWEEN_RECORDS = 20
_SECONDS_BETWEEN_CURVES = 120


class Meter:
    def __init__(self, plan: Plan, position: Position, display: Display, recording: bool) -> None:
        self._plan, self._position, self._display = plan, position, display
        self._logs = Logs(plan.folder.path, position) if recording else None
        self._clocks = time.monotonic(), time.process_time()
        self._drawn_at = time.monotonic()
        self._at_start = self._at_record = dataclasses.replace(position)
        self._surprise = 0.0  # Since the last record.

    def tick(self) -> None:
        """Bring the position's clocks up to now."""
        before, self._clocks = self._clocks, (time.monotonic(), time.process_time())
        self._position.seconds += self._clocks[0] - before[0]
        self._position.cpu_seconds += self._clocks[1] - before[1]

    def start(self, arithmetic: Precision, workers: int, steps_per_epoch: int) -> None:
        architecture, settings = self._plan.config.architecture, self._plan.settings
        precision = str(arithmetic.dtype).removeprefix("torch.")
        team = f", in {workers} processes" if workers > 1 else ""
        unit, count = next((name, value) for name in LENGTHS if (value := getattr(settings, name)))
        length = f"{count:,} {unit.removesuffix('s') if count == 1 else unit}"
        self._display.say(
            f"Training {architecture.parameters:,} parameters for {length} on {arithmetic.device} "
            f"in {precision}{team}. An epoch is {steps_per_epoch:,} steps."
        )
        self._record(
            "start",
            {
                "format_version": FORMAT_VERSION,
                "parameters": architecture.parameters,
                "device": str(arithmetic.device),
                "precision": precision,
                "workers": workers,
                "settings": {**self._plan.identity.settings, "model.vocab_size": architecture.vocab_size},
            },
        )

    def stepped(self, nll: float, rate: float, epochs: float) -> None:
        position, start, last = self._position, self._at_start, self._at_record
        self._surprise += nll
        loss = self._surprise / (position.tokens - last.tokens)
        elapsed = max(position.seconds - start.seconds, 1e-9)
        left = elapsed * max(0, 1 - position.progress) / max(position.progress - start.progress, 1e-12)
        speed = (position.tokens - start.tokens) / elapsed
        self._display.show(
            position.progress,
            f"step {position.step:,}  loss {loss:.2f}  {speed:,.0f} tokens/s  {duration(left)} left",
        )
        if position.step % _STEPS_BETWEEN_RECORDS == 0 or position.step == 1 or position.progress >= 1:
            speed = (position.tokens - last.tokens) / max(position.seconds - last.seconds, 1e-9)
            values = {"epoch": epochs, "loss": loss, "learning_rate": rate, "tokens_per_second": speed}
            self._record("train", values | self._spent())
            self._at_record, self._surprise = dataclasses.replace(position), 0.0

    def validated(self, validation: Validation, samples: list[Sample]) -> None:
        self._record(
            "validation", {"bleu": validation.bleu, "perplexity": validation.perplexity, "samples": samples}
        )
        shown = "".join(f"\n  {each['source'][:200]}\n  → {each['output'][:200]}" for each in samples[:1])
        self._display.say(f"Validation at step {validation.step:,}: {validation}{shown}")
        if self._logs and time.monotonic() - self._drawn_at > _SECONDS_BETWEEN_CURVES:
            self._logs.draw()
            self._drawn_at = time.monotonic()

    def finished(self, final: Validation, origin: str) -> None:
        self.tick()
        self._record(
            "end", {"bleu": final.bleu, "perplexity": final.perplexity, "model": origin} | self._spent()
        )
        if self._logs:
            self._logs.draw()
        position = self._position
        self._display.say(
            f"Trained for {position.step:,} steps in {duration(position.seconds)} "
            f"({position.flops:.2e} FLOPs).\nThe model is {origin}: {final}."
        )

    def _spent(self) -> dict[str, float]:
        return {name: getattr(self._position, name) for name in ("tokens", "flops", "seconds", "cpu_seconds")}

    def _record(self, event: str, values: Mapping[str, object]) -> None:
        if self._logs:
            self._logs.write(event, self._position.step, values)
            self._position.log_bytes = self._logs.size
