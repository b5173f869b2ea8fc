"""Translation memories: the approved translation of a text, its near match, and the pairs that steer it."""

import difflib
import hashlib
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from dragoman.errors import DragomanError
from dragoman.model_store.vocabulary import tidy
from dragoman.paths import PathLike, one_or_many
from dragoman.pipeline.lookup.cache import Example, Examples, Query
from dragoman.pipeline.lookup.similar import Neighbours, as_read, words_of
from dragoman.pipeline.lookup.variables import Recalled, Variable, carried, shape_of, spelled, variables_of
from dragoman.pipeline.results import NearMatch, Parts, SentenceResult
from dragoman.text.spans import atom_places

if TYPE_CHECKING:
    from dragoman.pipeline.lookup.memory_index import AddedPairs

LEAST_SIMILARITY = 0.7
"""A near match shares at least this much of its words, in order."""

# Similarities by shared words. A long text costs more, and more of it is about something else.
_LEAST_TO_COMPARE = 0.3
_LEAST_TO_STEER, _MORE_FOR_A_WORD, _MORE_FOR_TENFOLD, _ALWAYS_STEERS = 0.12, 0.012, 0.13, 0.7
_SMALL = 500  # Pairs.
_LONG = 16  # Distinct words. Such a sentence is prose, which gains nothing from a loose match.
_MOST_EXAMPLES = 8
_HABIT = 3  # So many more labels must show it than do not.
_MOST_COMPARED = 400  # Words. Comparing two texts is quadratic.
_MAY_HOLD_PLACEHOLDER = re.compile(r"[%{$<@#:\\|]\S")


class TranslationMemory:
    """The approved translations of some files, in one direction. Threads may share it.

    Where one source has several translations, the last that was added is used, or else the first of the
    first file. A text that it holds gets that translation, with or without steering.
    """

    def __init__(self, files: PathLike | Iterable[PathLike], source: str | None, target: str | None) -> None:
        """Each file is TMX or a table, and may be compressed. One that lacks the pair gives a warning."""
        from dragoman.pipeline.lookup.memory_index import AddedPairs, MemoryIndex

        paths = [Path(file) for file in one_or_many(files)]
        self.paths = tuple(path.absolute() for path in paths)
        self.source, self.target = source, target
        self._added = [AddedPairs()]
        self._files = [MemoryIndex(path, (source, target)) for path in paths]
        self._indexes: list[AddedPairs | MemoryIndex] = [*self._added, *self._files]

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.paths, self.source, self.target), self._added

    def __setstate__(self, added: "list[AddedPairs]") -> None:
        self._added = added
        self._indexes = [*added, *self._files]

    def __bool__(self) -> bool:
        """True even while it is empty, since it may be added to."""
        return True

    @property
    def digest(self) -> str:
        """It changes whenever the pairs do, and is the same on any machine."""
        digests = " ".join(index.digest for index in self._indexes if index.count)
        return hashlib.sha256(digests.encode()).hexdigest()[:32]

    def add(self, source: str, translation: str) -> None:
        """Add a pair, which counts from the next sentence on. No file is changed.

        Both are plain text, with any placeholders as their file writes them, and may be whole paragraphs.
        """
        self._added[0].add(_checked([(source, translation)]))

    def with_pairs(self, pairs: Iterable[tuple[str, str]]) -> "TranslationMemory":
        """A new memory with these (source, translation) added in their order, in front of all of this one's.

        This one never sees them, and nothing of them outlasts the new one.
        """
        from dragoman.pipeline.lookup.memory_index import AddedPairs

        added = AddedPairs()
        added.add(_checked(pairs))
        memory = object.__new__(type(self))
        vars(memory).update(vars(self))
        memory.__setstate__([added, *self._added])
        return memory

    def __len__(self) -> int:
        return sum(index.count for index in self._indexes)

    def get(self, query: Query) -> Parts:
        """The approved translation, if there is one that begins as the caller asks."""
        recalled = self.recall(query.sentence, query.spellings)
        if not (recalled and recalled.translation.startswith(query.options.prefix)):
            return []
        sources, targets = atom_places(query.sentence), atom_places(recalled.translation)
        copied = sorted((sources[atom], place) for atom, place in zip(recalled.atoms, targets, strict=True))
        result = SentenceResult(recalled.translation, 1.0, copied=tuple(copied), origin="memory")
        return [((0, len(query.sentence)), result)]

    def put(self, results: Sequence[tuple[Query, Parts]]) -> None:
        """A memory holds only people's work, and so takes none of a model's."""

    def recall(self, text: str, spellings: Sequence[str] = ()) -> Recalled | None:
        """The approved translation of `text`, or of one that differs only in what can be carried over.

        `spellings` has each atom of the text as its file writes it, or "" for one that is no placeholder.
        """
        text = tidy(text)
        variables = variables_of(text, spellings)
        for source, translation, old in self._candidates(text, variables):
            found = carried(translation, old, variables, text, self.target)
            if found and not _is_broken(source, translation):
                return found
        return None

    def _candidates(self, text: str, variables: list[Variable]) -> Iterator[tuple[str, str, list[Variable]]]:
        """The pairs of this text and then those of its shape, each with its source's variables."""
        source = spelled(text, variables)
        for index in self._indexes:
            yield from ((source, translation, variables) for translation in index.with_source(source))
        if not variables:
            return
        shape = shape_of(text, variables)
        for index in self._indexes:
            for source, translation in index.with_shape(shape):
                old = variables_of(source)
                if shape_of(source, old) == shape:
                    yield source, translation, old

    def near(self, text: str) -> NearMatch | None:
        """The unit whose source is most like `text`, if any is like it. It is for a person to judge."""
        words = _words(text)
        if not 0 < len(words) <= _MOST_COMPARED:
            return None
        best = None
        matcher = difflib.SequenceMatcher(b=words, autojunk=False)
        for unit, _, _ in Neighbours(words_of(text), self._indexes, _LEAST_TO_COMPARE).found:
            matcher.set_seq1(_words(unit.source))
            if matcher.quick_ratio() >= LEAST_SIMILARITY:
                match = NearMatch(unit.source, unit.translation, round(matcher.ratio(), 2))
                best = best if best and best.similarity >= match.similarity else match
        return best if best and best.similarity >= LEAST_SIMILARITY else None

    def examples(self, sentence: str) -> Examples:
        """The pairs that are to steer a sentence's search, the most alike first."""
        indexes = self._indexes
        words = words_of(sentence)
        # In a large memory some pairs are like any sentence by chance, and few are ever needed twice.
        least = _LEAST_TO_STEER + _MORE_FOR_TENFOLD * math.log10(max(len(self) / _SMALL, 1))

        if len(words) >= _LONG:
            least = _ALWAYS_STEERS

        def needed(length: int) -> float:
            return min(least + _MORE_FOR_A_WORD * length, _ALWAYS_STEERS)

        neighbours = Neighbours(words, indexes, needed(len(words)))
        allowed = (
            place
            for place, (unit, similarity, layer) in enumerate(neighbours.found)
            if similarity >= needed(max(len(words), len(unit.words)))
            and not any(index.with_source(unit.source) for index in self._added[:layer])
        )
        pairs = tuple(
            Example(NearMatch(*unit[:2], round(similarity, 2)), *as_read(*unit[:2]), indexes[layer].caches)
            for unit, similarity, layer in neighbours.covering(allowed, _MOST_EXAMPLES)
        )
        return Examples(pairs, sum(index.sentence_case for index in indexes) >= _HABIT)


def _is_broken(source: str, translation: str) -> bool:
    """A translation with other placeholders than its source would break the program that shows it."""
    if not _MAY_HOLD_PLACEHOLDER.search(f"{source} {translation}"):
        return False
    from dragoman.text.arguments import broken_anywhere  # Its patterns take a while to compile.

    return broken_anywhere(source, translation) is not None


def _checked(pairs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    pairs = list(pairs)
    for pair in pairs:
        if isinstance(pair, str) or len(pair) != 2 or not all(isinstance(text, str) for text in pair):
            raise DragomanError("A memory's pair is two strings: a source and its translation.")
    return pairs


def _words(text: str) -> list[str]:
    return re.findall(r"\w+|[^\w\s]", tidy(text).casefold())
