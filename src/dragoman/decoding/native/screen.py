"""Chooses the tokens worth scoring exactly, by a screen: a low-rank estimate of the output layer.

The decoder's final states fill few directions. Whitened by their covariance, the output matrix has a few
singular directions that explain most of every logit; the screen keeps those. Calibration fits one for each
target language, and checks that it lets the best token through.
"""

from __future__ import annotations  # Naming np.random at import would load it, and slow every start.

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dragoman.architecture import Architecture
from dragoman.decoding.backend import FIRST
from dragoman.decoding.cores import thread_count
from dragoman.decoding.native.backend import NativeBackend
from dragoman.decoding.native.cache import cached
from dragoman.decoding.native.packing import BANNED, BLOCK, Tensors, output_layer, pack_matrix
from dragoman.errors import DragomanError
from dragoman.model_store.checksums import is_read_only
from dragoman.model_store.config import Direction
from dragoman.model_store.directions import Framing
from dragoman.model_store.folder import SHORTLIST, ModelFolder
from dragoman.model_store.tensors import read_tensors, write_tensors


@dataclass(frozen=True)
class Screen:
    """logits(state) ≈ logits(mean) + expand @ reduce @ (state - mean)"""

    mean: np.ndarray  # [d_model]
    reduce: np.ndarray  # [rank, d_model]
    expand: np.ndarray  # [vocab_size, rank]

    def pack(self, matrix: np.ndarray, bias: np.ndarray) -> Tensors:
        reduce = self.reduce.astype(np.float64)
        at_mean = bias + (matrix * self.mean).sum(axis=1, dtype=np.float64)
        return pack_matrix("screen.reduce", reduce, -(reduce * self.mean).sum(axis=1), False) | pack_matrix(
            "screen.expand", self.expand, at_mean, True, fill=float(BANNED)
        )


def screen_path(folder: ModelFolder, direction: Direction) -> Path:
    language = re.sub(r"\W", "_", direction.target or "any")
    return folder.path / f"screen-{language}.safetensors"


def write_screen(folder: ModelFolder, direction: Direction, screen: Screen | None, recall: float) -> None:
    """None records that calibration found no screen good enough, so that it is not tried again."""
    matrix, _ = output_layer(folder.config, folder.weights())
    metadata = {"recall": f"{recall:.4f}", "output_layer": _checksum({"matrix": matrix})}
    tensors = vars(screen) if screen else {}
    write_tensors(screen_path(folder, direction), tensors, metadata | {"checksum": _checksum(tensors)})


def _checksum(tensors: Tensors) -> str:
    return hashlib.sha256(b"".join(tensors[name].tobytes() for name in sorted(tensors))).hexdigest()


def describe_screen(folder: ModelFolder, direction: Direction) -> tuple[int, float] | None:
    """The rank of the screen in use, and how often it kept the best token in its check."""
    if not packed_screen(folder, direction):
        return None
    tensors, metadata = read_tensors(screen_path(folder, direction))
    return len(tensors["reduce"]), float(metadata["recall"])


def packed_screen(folder: ModelFolder, direction: Direction) -> Tensors:
    """Empty where the full output layer is to be used."""
    path = screen_path(folder, direction)

    def pack() -> Tensors:
        tensors, metadata = read_tensors(path)
        matrix, bias = output_layer(folder.config, folder.weights())
        if not tensors or metadata.get("output_layer") != _checksum(
            {"matrix": matrix}
        ):  # Fitted to earlier weights.
            return {}
        size, width = matrix.shape
        rank = len(tensors.get("reduce", ()))
        shapes = {name: tensor.shape for name, tensor in tensors.items() if np.isfinite(tensor).all()}
        changed = metadata.get("checksum") not in (None, _checksum(tensors))
        if changed or shapes != {"mean": (width,), "reduce": (rank, width), "expand": (size, rank)}:
            raise DragomanError(f"{path} is damaged. Delete it, or copy the model again.")
        return Screen(**tensors).pack(matrix, bias)

    return cached(folder, path.stem, [path], pack) if path.exists() else {}


LEAST_RECALL = 0.99

_SENTENCES = 320
_CHECK_EVERY = 4  # Every fourth sentence is held out for the check.
_BATCH = 48
_STEPS = 32
_CHOICES = 32
_TEMPERATURE = 1.5  # Above 1, so that the samples reach rarer words than the model's first choice.
_LEAST_CHECKED = 500


@dataclass(frozen=True)
class _Step:
    """One step of sampling a batch, with enough to replay it."""

    sentences: np.ndarray
    parents: list[int]
    tokens: list[int]
    states: np.ndarray
    best: np.ndarray


_Batch = tuple[Sequence[Sequence[int]], list[_Step]]


def screen_for(folder: ModelFolder, direction: Direction, threads: int | None = None) -> Tensors:
    """The packed screen, empty for none. An import gets its screen the first time a language is used."""
    if not folder.config.imported_from or (folder.path / SHORTLIST).exists():
        return packed_screen(folder, direction)
    path = screen_path(folder, direction)
    if path.exists():
        with suppress(DragomanError):  # A damaged one is made again.
            return packed_screen(folder, direction)
    if not is_read_only(folder.path):
        calibrate(folder, None, direction, threads)
        return packed_screen(folder, direction)

    def pack() -> Tensors:  # Without a screen, a read-only copy would write other translations.
        screen, _ = _calibrated(folder, None, direction, threads)
        return screen.pack(*output_layer(folder.config, folder.weights())) if screen else {}

    return cached(folder, path.stem, folder.files(), pack) if _ranks(folder.config.architecture) else {}


def calibrate(
    folder: ModelFolder,
    texts: Sequence[str] | None,
    direction: Direction | None = None,
    threads: int | None = None,
) -> None:
    """Fit a screen on what the model writes for `texts`, or for seeded sources, and keep it in the folder."""
    if _ranks(folder.config.architecture):
        direction = direction or folder.config.directions[0]
        write_screen(folder, direction, *_calibrated(folder, texts, direction, threads))


def _calibrated(
    folder: ModelFolder, texts: Sequence[str] | None, direction: Direction, threads: int | None
) -> tuple[Screen | None, float]:
    """The cheapest screen that passes its check, if any does, and its recall."""
    ranks, threads = _ranks(folder.config.architecture), thread_count(threads)
    generator = np.random.default_rng(0)
    framing = Framing.of(folder.config, folder.vocabulary, direction)
    sources = _sources(folder, framing, texts, generator)
    full = NativeBackend(folder, "int8", threads)
    fitting = [source for index, source in enumerate(sources) if index % _CHECK_EVERY]
    states = [
        step.states for _, steps in _sample(full, folder, framing, fitting, generator) for step in steps
    ]
    checks = list(_sample(full, folder, framing, sources[::_CHECK_EVERY], generator))
    recall = 0.0
    if sum(len(step.tokens) for _, steps in checks for step in steps) >= _LEAST_CHECKED:
        matrix, bias = output_layer(folder.config, folder.weights())
        for screen in _fit(matrix, np.concatenate(states), ranks, generator):
            recall = _recall(folder, threads, screen.pack(matrix, bias), checks)
            if recall >= LEAST_RECALL:
                return screen, recall
    return None, recall


def _ranks(architecture: Architecture) -> list[int]:
    """The ranks worth trying, cheapest first. A small output layer is cheap enough as it is."""
    if architecture.vocab_size < 4096:
        return []
    ranks = {architecture.d_model * eighths // 8 // BLOCK * BLOCK for eighths in (2, 3, 4)}
    return sorted(ranks) if min(ranks) else []


def _sources(
    folder: ModelFolder, framing: Framing, texts: Sequence[str] | None, generator: np.random.Generator
) -> list[list[int]]:
    config = folder.config
    if texts is None:
        # Pieces drawn by Zipf's law look a little like text.
        size = config.architecture.source_vocab_size or config.architecture.vocab_size
        scores = folder.vocabulary.source_scores()
        by_rank = np.argsort([-scores.get(token, -np.inf) for token in range(size)], kind="stable")
        lengths = generator.integers(8, 25, _SENTENCES)
        bodies = [
            by_rank[(size ** generator.uniform(0.1, 1, length)).astype(int)].tolist() for length in lengths
        ]
    else:
        chosen = generator.permutation(len(texts))[:_SENTENCES]
        bodies = [folder.vocabulary.encode(texts[index]) for index in chosen]
    room = min(2 * _STEPS - len(framing.source(())), framing.room)
    return [framing.source(body[:room]) for body in bodies]


def _sample(
    backend: NativeBackend,
    folder: ModelFolder,
    framing: Framing,
    sources: Sequence[Sequence[int]],
    generator: np.random.Generator,
) -> Iterator[_Batch]:
    architecture = folder.config.architecture
    for start in range(0, len(sources), _BATCH):
        batch = sources[start : start + _BATCH]
        slots = np.array(backend.encode(batch))
        sentences, parents, tokens = np.arange(len(batch)), [FIRST] * len(batch), [framing.start] * len(batch)
        steps: list[_Step] = []
        while tokens and len(steps) < min(_STEPS, framing.longest):
            states = np.empty((len(tokens), architecture.d_model), np.float32)
            counts = [_CHOICES] * len(tokens)
            rows = np.array(backend.step(slots[sentences].tolist(), parents, tokens, counts, {}, states))
            log_probs, ids = rows[..., 0], rows[..., 1].astype(int)
            steps.append(_Step(sentences, parents, tokens, states, ids[:, 0]))
            drawn = (log_probs + generator.gumbel(0, _TEMPERATURE, log_probs.shape)).argmax(axis=1)
            chosen = ids[np.arange(len(ids)), drawn]
            if len(steps) <= len(framing.target_prefix):
                chosen[:] = framing.target_prefix[len(steps) - 1]
            (going_on,) = np.nonzero(chosen != framing.end)
            sentences, parents, tokens = sentences[going_on], going_on.tolist(), chosen[going_on].tolist()
        for slot in slots.tolist():
            backend.release(slot)
        yield batch, steps


def _fit(
    matrix: np.ndarray, states: np.ndarray, ranks: Sequence[int], generator: np.random.Generator
) -> Iterator[Screen]:
    """Works in float64 and rounds at the end, so that the linear algebra library leaves no trace."""
    covariance = np.cov(states.T.astype(np.float64))
    # A floor under every direction keeps the fit from trusting the sample too far.
    covariance += np.eye(len(covariance)) * (0.01 * covariance.diagonal().mean() + 1e-12)
    colouring = np.linalg.cholesky(covariance)
    blocks = np.array_split(matrix, 16)  # The whole matrix in float64 would double the peak memory.
    gram = sum(wide.T @ wide for wide in (block.astype(np.float64) for block in blocks))
    energies, directions = np.linalg.eigh(colouring.T @ gram @ colouring)
    for rank in ranks:
        kept = directions[:, -rank:] * np.copysign(1, directions[0, -rank:])
        # Both factors are rounded to int8 later. Sharing the scale and mixing the directions evens the error.
        share = (energies[-rank:] / energies[-1]).clip(1e-6) ** 0.25
        rotation = np.linalg.qr(generator.standard_normal((rank, rank)))[0]
        reduce = np.linalg.solve(colouring.T, (kept * share) @ rotation).T
        expand = np.concatenate([block @ (colouring @ (kept / share) @ rotation) for block in blocks])
        size = np.abs(expand).max() or 1.0  # Moved to the other factor, to stay within float16.
        yield Screen(
            states.mean(axis=0), (reduce * size).astype(np.float32), (expand / size).astype(np.float16)
        )


def _recall(folder: ModelFolder, threads: int, screen: Tensors, checks: Sequence[_Batch]) -> float:
    screened = NativeBackend(folder, "int8", threads, lambda _: screen)
    agreements = []
    for sources, steps in checks:
        slots = np.array(screened.encode(sources))
        for step in steps:
            counts = [1] * len(step.tokens)
            rows = screened.step(slots[step.sentences].tolist(), step.parents, step.tokens, counts, {})
            agreements += [row[0][1] == best for row, best in zip(rows, step.best, strict=True)]
        for slot in slots.tolist():
            screened.release(slot)
    return float(np.mean(agreements))
