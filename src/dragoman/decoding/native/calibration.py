"""Fits the vocabulary screen, and checks that it lets the best token through.

The decoder's final states fill few directions. Whitened by their covariance, the output matrix has a few
singular directions that explain most of every logit; the screen keeps those.
"""

from __future__ import annotations  # Naming np.random at import would load it, and slow every start.

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dragoman.architecture import Architecture
from dragoman.decoding.backend import FIRST
from dragoman.decoding.cores import thread_count
from dragoman.decoding.native.backend import NativeBackend
from dragoman.decoding.native.packing import BLOCK, Tensors, output_layer
from dragoman.decoding.native.shortlist import Screen, packed_screen, screen_path, write_screen
from dragoman.model_store.config import Direction
from dragoman.model_store.folder import ModelFolder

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
    if (
        folder.config.imported_from
        and not screen_path(folder, direction).exists()
        and os.access(folder.path, os.W_OK)
    ):
        calibrate(folder, None, direction, threads)
    return packed_screen(folder, direction)


def calibrate(
    folder: ModelFolder,
    texts: Sequence[str] | None,
    direction: Direction | None = None,
    threads: int | None = None,
) -> None:
    """Fit a screen on what the model writes for `texts`, or for seeded sources, and keep it in the folder."""
    ranks = _ranks(folder.config.architecture)
    if not ranks:
        return
    direction, threads = direction or folder.config.directions[0], thread_count(threads)
    generator = np.random.default_rng(0)
    sources = _sources(folder, direction, texts, generator)
    full = NativeBackend(folder, "int8", threads)
    fitting = [source for index, source in enumerate(sources) if index % _CHECK_EVERY]
    states = [step.states for _, steps in _sample(full, folder, fitting, generator) for step in steps]
    checks = list(_sample(full, folder, sources[::_CHECK_EVERY], generator))
    recall = 0.0
    if sum(len(step.tokens) for _, steps in checks for step in steps) >= _LEAST_CHECKED:
        matrix, bias = output_layer(folder.config, folder.weights())
        for screen in _fit(matrix, np.concatenate(states), ranks, generator):
            recall = _recall(NativeBackend(folder, "int8", threads, screen.pack(matrix, bias)), checks)
            if recall >= LEAST_RECALL:
                return write_screen(folder, direction, screen, recall)
    return write_screen(folder, direction, None, recall)


def _ranks(architecture: Architecture) -> list[int]:
    """The ranks worth trying, cheapest first. A small output layer is cheap enough as it is."""
    if architecture.vocab_size < 4096:
        return []
    ranks = {architecture.d_model * eighths // 8 // BLOCK * BLOCK for eighths in (2, 3, 4)}
    return sorted(ranks) if min(ranks) else []


def _sources(
    folder: ModelFolder, direction: Direction, texts: Sequence[str] | None, generator: np.random.Generator
) -> list[list[int]]:
    config = folder.config
    if texts is None:
        # Vocabularies list frequent pieces first, so ids drawn by Zipf's law look a little like text.
        size = config.architecture.source_vocab_size or config.architecture.vocab_size
        lengths = generator.integers(8, 25, _SENTENCES)
        bodies = [(size ** generator.uniform(0.1, 1, length)).astype(int).tolist() for length in lengths]
    else:
        chosen = generator.permutation(len(texts))[:_SENTENCES]
        bodies = [folder.vocabulary.encode(texts[index]) for index in chosen]
    lead = [*config.tokens.source_prefix, *folder.vocabulary.encode(direction.prompt)]
    longest = min(2 * _STEPS, config.architecture.longest or 2 * _STEPS)
    return [[*[*lead, *body][: longest - 1], config.tokens.end] for body in bodies]


def _sample(
    backend: NativeBackend,
    folder: ModelFolder,
    sources: Sequence[Sequence[int]],
    generator: np.random.Generator,
) -> Iterator[_Batch]:
    architecture, special = folder.config.architecture, folder.config.tokens
    for start in range(0, len(sources), _BATCH):
        batch = sources[start : start + _BATCH]
        slots = np.array(backend.encode(batch))
        sentences, parents, tokens = np.arange(len(batch)), [FIRST] * len(batch), [special.start] * len(batch)
        steps: list[_Step] = []
        while tokens and len(steps) < min(_STEPS, architecture.longest or _STEPS):
            states = np.empty((len(tokens), architecture.d_model), np.float32)
            counts = [_CHOICES] * len(tokens)
            rows = np.array(backend.step(slots[sentences].tolist(), parents, tokens, counts, {}, states))
            log_probs, ids = rows[..., 0], rows[..., 1].astype(int)
            steps.append(_Step(sentences, parents, tokens, states, ids[:, 0]))
            drawn = (log_probs + generator.gumbel(0, _TEMPERATURE, log_probs.shape)).argmax(axis=1)
            chosen = ids[np.arange(len(ids)), drawn]
            (going_on,) = np.nonzero(chosen != special.end)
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


def _recall(screened: NativeBackend, checks: Sequence[_Batch]) -> float:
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
