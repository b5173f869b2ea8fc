"""Labelled bracket scores by the conventions of EVALB (Sekine and Collins) and its COLLINS.prm."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from dragoman.errors import DragomanError
from dragoman.parsing.trees import ROOT, Tree, escape

SHORT = 40
_PUNCTUATION = frozenset({",", ":", "``", "''", "."})
_SAME_AS = {"PRT": "ADVP"}


@dataclass(frozen=True)
class BracketScores:
    """All but `sentences` are percentages."""

    sentences: int
    f1: float
    precision: float
    recall: float
    exact: float
    """Of sentences, with every bracket right."""
    tagging: float
    """Of words other than punctuation, with the right part of speech."""

    def __str__(self) -> str:
        return (
            f"F1 {self.f1:.2f}, precision {self.precision:.2f}, recall {self.recall:.2f}, "
            f"exact {self.exact:.2f}, tagging {self.tagging:.2f} ({self.sentences:,} sentences)"
        )


@dataclass(frozen=True)
class ParsingScores:
    up_to_40_words: BracketScores
    all_lengths: BracketScores

    def __str__(self) -> str:
        return f"Up to {SHORT} words: {self.up_to_40_words}\nAll lengths:    {self.all_lengths}"


def score_trees(gold: Sequence[Tree], found: Sequence[Tree]) -> ParsingScores:
    """The gold tags say what is punctuation in both trees, so that, unlike in EVALB, none is skipped."""
    if len(gold) != len(found):
        raise DragomanError(f"Cannot score {len(found)} trees against {len(gold)}. Give one for each.")
    short: Counter[str] = Counter()
    every: Counter[str] = Counter()
    for number, (right, given) in enumerate(zip(gold, found, strict=True), 1):
        if list(map(escape, right.words)) != list(map(escape, given.words)):
            raise DragomanError(f"Tree {number} does not have the gold tree's words. Check their order.")
        counts = _compare(right, given)
        every.update(counts)
        if len(right.words) <= SHORT:
            short.update(counts)
    return ParsingScores(_scores(short), _scores(every))


def _compare(gold: Tree, found: Tree) -> dict[str, int]:
    counted = [leaf.label not in _PUNCTUATION for leaf in gold.leaves]
    places = list(accumulate(counted, initial=0))
    right, given = (Counter(_brackets(tree, 0, places)) for tree in (gold, found))
    tags = zip(counted, gold.leaves, found.leaves, strict=True)
    return {
        "sentences": 1,
        "gold": right.total(),
        "found": given.total(),
        "matched": (right & given).total(),
        "exact": right == given,
        "words": places[-1],
        "tagged": sum(counts and one.label == other.label for counts, one, other in tags),
    }


def _brackets(tree: Tree, first: int, places: Sequence[int]) -> Iterator[tuple[str, int, int]]:
    """`first` is the index of the tree's first word. `places` turns indices into ones without punctuation."""
    last = first
    for child in tree.children:
        yield from _brackets(child, last, places)
        last += len(child.leaves)
    if places[first] < places[last] and tree.label != ROOT:
        yield _SAME_AS.get(tree.label, tree.label), places[first], places[last]


def _scores(counts: Counter[str]) -> BracketScores:
    def percent(part: str, *wholes: str) -> float:
        return 100 * len(wholes) * counts[part] / max(sum(counts[whole] for whole in wholes), 1)

    return BracketScores(
        counts["sentences"],
        f1=percent("matched", "gold", "found"),
        precision=percent("matched", "found"),
        recall=percent("matched", "gold"),
        exact=percent("exact", "sentences"),
        tagging=percent("tagged", "words"),
    )
