"""Gives a trained model the shortlist that makes it fast: its parent's lexicon, widened, or new screens."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from dragoman.corpus.tokenised import TokenisedPairs
from dragoman.decoding.native.cache import packed_lexicon
from dragoman.decoding.native.screen import calibrate
from dragoman.model_store.folder import SHORTLIST, ModelFolder
from dragoman.model_store.tensors import map_tensors, write_tensors
from dragoman.training.setup import RunSetup

_MOST_PAIRS = 100_000
_LINKS = 2  # Of a pair's source tokens, this many lead to each target token that was out of reach.


def write_shortlists(model: ModelFolder, setup: RunSetup, threads: int | None) -> None:
    dataset, parent = setup.dataset, setup.adapted  # A lexicon serves only the languages it was made for.
    if parent and packed_lexicon(parent):  # Packing it checks that it is sound.
        lexicon, _ = map_tensors(parent.path / SHORTLIST)
        architecture = model.config.architecture
        size = architecture.source_vocab_size or architecture.vocab_size
        write_tensors(model.path / SHORTLIST, widened(lexicon, _token_sets(dataset.corpus.train), size))
        return
    by_target = {
        direction.target: (direction, pairs) for direction, pairs in dataset.validation_pairs().items()
    }
    for direction, pairs in by_target.values():
        calibrate(model, [dataset.corpus.valid_sources[index] for index in pairs], direction, threads)


def widened(
    lexicon: Mapping[str, np.ndarray], pairs: Sequence[tuple[set[int], set[int]]], size: int
) -> dict[str, np.ndarray]:
    """A lexicon for `size` source tokens, under which each pair's source allows all of its target's tokens.

    A token that was out of reach goes to the source tokens that it most occurs with, by Dice's measure.
    """
    offsets = np.pad(lexicon["offsets"], (0, size + 1 - len(lexicon["offsets"])), "edge")
    rows = np.split(lexicon["targets"], offsets[1:-1])
    frequent = set(lexicon["frequent"].tolist())
    sources_with, targets_with = Counter[int](), Counter[int]()
    beside: dict[int, Counter[int]] = defaultdict(Counter)
    unreached = []
    for source, target in pairs:
        rare = np.array(sorted(target - frequent), np.int32)
        missing = rare[~np.isin(rare, np.concatenate([rows[token] for token in source]))].tolist()
        sources_with.update(source)
        targets_with.update(missing)
        for token in missing:
            beside[token].update(source)
            unreached.append((token, source))
    added: dict[int, set[int]] = defaultdict(set)
    for token, source in unreached:
        dice = ((beside[token][each] / (sources_with[each] + targets_with[token]), each) for each in source)
        for _, each in heapq.nlargest(_LINKS, dice):
            added[each].add(token)
    for each, tokens in added.items():
        rows[each] = np.append(rows[each], sorted(tokens))
    return {
        "offsets": np.cumsum([0, *map(len, rows)], dtype=np.int32),
        "targets": np.concatenate(rows).astype(np.int32),
        "frequent": lexicon["frequent"],
    }


def _token_sets(pairs: TokenisedPairs) -> list[tuple[set[int], set[int]]]:
    chosen = np.linspace(0, len(pairs) - 1, min(len(pairs), _MOST_PAIRS), dtype=int)
    return [(set(pairs.source(index).tolist()), set(pairs.target(index).tolist())) for index in chosen]
