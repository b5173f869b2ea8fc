"""A first look at how much text there is, for the defaults that follow from that."""

import itertools
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from dragoman.corpus.directions import read_corpora
from dragoman.corpus.readers import CorpusSpec
from dragoman.files.lines import plain_name
from dragoman.files.tables import Languages

_USUAL_COMPRESSION = 3


class SmallCorpus(NamedTuple):
    pairs: int
    characters: int
    """How many different ones."""
    megabytes: float
    """Of both sides in UTF-8, whatever the files' format."""


def text_megabytes(corpora: Sequence[CorpusSpec]) -> float:
    size = 0
    for path in (path for corpus in corpora for path in corpus.paths):
        with suppress(OSError):  # Reading the corpus reports it.
            size += path.stat().st_size * (1 if plain_name(path).name == path.name else _USUAL_COMPRESSION)
    return size / 1e6


def fewer_than(limit: int, corpora: Sequence[CorpusSpec], languages: Languages) -> SmallCorpus | None:
    """None if they hold `limit` pairs or more, or if one is a pipe, which can be read only once."""
    if not all(path.is_file() for corpus in corpora for path in corpus.paths):
        return None
    pairs = (pair for found in read_corpora(corpora, languages) for pair in found.pairs)
    count, size, characters = 0, 0, set[str]()
    with warnings.catch_warnings(action="ignore"):  # Preparing the corpus gives them again.
        for pair in itertools.islice(pairs, limit):
            count += 1
            size += len((pair.source + pair.target).encode(errors="replace"))
            characters.update(pair.source, pair.target)
    return SmallCorpus(count, len(characters), size / 1e6) if count < limit else None
