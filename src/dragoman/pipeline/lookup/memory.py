"""Translation memories: approved translations, and how to carry numbers and placeholders into one."""

import difflib
import hashlib
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dragoman.errors import DragomanError
from dragoman.languages.codes import normalise_language
from dragoman.languages.table import Language, language_row
from dragoman.model_store.vocabulary import tidy
from dragoman.paths import PathLike, one_or_many
from dragoman.pipeline.lookup.cache import Example, Examples, Query
from dragoman.pipeline.lookup.similar import Neighbours, as_read, words_of
from dragoman.pipeline.results import NearMatch, Parts, SentenceResult
from dragoman.text.offsets import Edit, OffsetMap
from dragoman.text.spans import ATOM, ATOMS, NUMBER_ATOM, atom_places, find_spans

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
_ATOMS = re.compile(f"[{ATOMS}]")
# A number that touches a word (3rd, COVID-19, 5'te) belongs to it. Chinese and Japanese have no spaces.
_LETTER = r"[^\W\d\u2e80-\uffff]"
_NUMBER = re.compile(
    rf"(?=[0-9])(?<![0-9])(?<!{_LETTER})(?<!{_LETTER}[-'’])(?<![0-9][.,])"
    rf"[0-9]++(?:[.,][0-9]++|[ \u00a0\u202f'’][0-9]{{3}}(?![0-9]))*+(?![-'’:]?{_LETTER})"
)
_IN_TURN = re.compile(r"%(?![(%]|\d+\$)[^%]*[A-Za-z@]|\{\}")  # These take their values by position.
_LIKE_DIGITS = {4: 3, 8: 7, 9: 7}  # No language's plural tells these last digits apart.


class Recalled(NamedTuple):
    """An approved translation."""

    translation: str
    atoms: tuple[int, ...] = ()
    """For each atom in `translation`, which of the text's atoms it is, counting from 0."""


class _Variable(NamedTuple):
    """A number or a placeholder in a text."""

    start: int
    end: int
    value: str
    is_number: bool = False
    atom: int | None = None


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
        self._added = [AddedPairs(_shape_of)]
        self._files = [MemoryIndex(path, (source, target), _shape_of) for path in paths]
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

        added = AddedPairs(_shape_of)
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
        variables = _variables(text, spellings)
        spelled = _filled(text, [(variable, variable.value or ATOM) for variable in variables])
        for index in self._indexes:
            for translation in index.with_source(spelled):
                if recalled := self._carried(translation, variables, variables, text):
                    return recalled
        if not variables:
            return None
        shape = _shape(text, variables)
        for index in self._indexes:
            for source, translation in index.with_shape(shape):
                old = _variables(source)
                if _shape(source, old) == shape and (
                    found := self._carried(translation, old, variables, text)
                ):
                    return found
        return None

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

    def _carried(
        self, translation: str, old: list[_Variable], new: list[_Variable], text: str
    ) -> Recalled | None:
        """The translation of a source whose variables are `old`, with `new` in their places, if sure."""
        changed = {_key(a) for a, b in zip(old, new, strict=True) if a.value != b.value or b.atom is not None}
        places = _variables(
            translation, known=[variable.value for variable in old if variable.atom is not None]
        )
        if any(is_number for is_number, _ in changed) and _has_other_numbers(translation, old):
            return None  # It may hold a sum, or the same amount in another unit.
        edits: list[tuple[_Variable, str]] = []
        moved: list[tuple[_Variable, int]] = []
        for key in changed:
            sources = [number for number, variable in enumerate(old) if _key(variable) == key]
            targets = [place for place in places if _key(place) == key]
            are_alike = len({new[number].value for number in sources}) == 1 and new[sources[0]].value
            if len(sources) != len(targets):
                return None
            if len(sources) > 1 and not (are_alike or _IN_TURN.fullmatch(key[1])):
                return None
            for number, place in zip(sources, targets, strict=True):
                written = self._written(old[number], new[number], place, text)
                if written is None:
                    return None
                edits.append((place, written))
                moved.append((place, number))
        order = [number for _, number in sorted(moved)]
        in_turn = [number for number in order if _IN_TURN.fullmatch(new[number].value)]
        if in_turn != sorted(in_turn):
            return None
        atoms = tuple(atom for number in order if (atom := new[number].atom) is not None)
        result = _filled(translation, sorted(edits))
        return Recalled(result, atoms) if len(_ATOMS.findall(result)) == len(atoms) else None

    def _written(self, old: _Variable, new: _Variable, place: _Variable, text: str) -> str | None:
        """What stands for `new` where the translation has `place` for `old`."""
        if not new.is_number:
            return text[new.start : new.end]
        language = language_row(self.target and normalise_language(self.target))
        if _agreement(old.value, language) != _agreement(new.value, language):
            return None
        if re.sub("[0-9]", "0", old.value) == re.sub("[0-9]", "0", new.value):
            digits = iter(_digits(new.value))  # Into the translation's own separators.
            return re.sub("[0-9]", lambda _: next(digits), place.value)
        return new.value if (old.value + new.value + place.value).isdigit() else None


def _checked(pairs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    pairs = list(pairs)
    for pair in pairs:
        if isinstance(pair, str) or len(pair) != 2 or not all(isinstance(text, str) for text in pair):
            raise DragomanError("A memory's pair is two strings: a source and its translation.")
    return pairs


def _variables(text: str, spellings: Sequence[str] = (), known: Sequence[str] = ()) -> list[_Variable]:
    """`known` are placeholders that only their file's format could tell from words."""
    variables = []
    for number, found in enumerate(_ATOMS.finditer(text)):
        variables.append(
            _Variable(*found.span(), spellings[number] if number < len(spellings) else "", atom=number)
        )
    others = []
    if any(known):
        pattern = "|".join(map(re.escape, sorted(filter(None, known), key=len, reverse=True)))
        others += [_Variable(*found.span(), found[0]) for found in re.finditer(pattern, text)]
    spans = [span for span in find_spans(text) if span.kind in ("name", "number")]
    others += [_Variable(span.start, span.end, text[span.start : span.end]) for span in spans]
    others += [_Variable(*found.span(), found[0], is_number=True) for found in _NUMBER.finditer(text)]
    if not others:
        return variables
    taken = bytearray(len(text))
    free = []
    for variable in variables + others:
        if not any(taken[variable.start : variable.end]):
            taken[variable.start : variable.end] = b"\1" * (variable.end - variable.start)
            free.append(variable)
    return sorted(free)


def _filled(text: str, edits: Iterable[tuple[_Variable, str]]) -> str:
    return OffsetMap(text, (Edit(each.start, each.end, value) for each, value in edits)).text


def _shape(text: str, variables: Iterable[_Variable]) -> str:
    return _filled(text, [(variable, NUMBER_ATOM if variable.is_number else ATOM) for variable in variables])


def _shape_of(text: str) -> str:
    return _shape(text, _variables(text))


def _digits(number: str) -> str:
    return re.sub("[^0-9]", "", number)


def _key(variable: _Variable) -> tuple[bool, str]:
    """What a variable has in common with its place in a translation, where 1,500 may be 1.500."""
    return variable.is_number, _digits(variable.value) if variable.is_number else variable.value


def _has_other_numbers(translation: str, variables: Iterable[_Variable]) -> bool:
    keys = set(map(_key, variables))
    return any(place.is_number and _key(place) not in keys for place in _variables(translation))


def _agreement(number: str, language: Language) -> object:
    """Two numbers for which this is equal take the same words around them."""
    groups = re.split("[^0-9]", number)
    if any(len(group) != 3 for group in groups[1:]) or (len(groups) > 1 and groups[0] == "0"):
        return "fraction", min(int("".join(groups[:-1])[-9:]), 2)
    digits = "".join(groups)
    value = int(digits[-9:])
    if value < 2 or language.one_plural:
        return min(value, 2)
    if language.vowel_numbers:
        return 2, digits.startswith(tuple(language.vowel_numbers.split()))
    # Every boundary of the Slavic, Baltic, Celtic and Semitic plurals.
    hundreds, rest = divmod(value, 100)
    tens, ones = divmod(rest, 10)
    return hundreds > 0, min(tens, 2), rest == 10, _LIKE_DIGITS.get(ones, ones)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+|[^\w\s]", tidy(text).casefold())
