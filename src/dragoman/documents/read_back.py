"""Reads a translated file again before anyone gets it, and keeps out the passages that break its skeleton.

A sound file takes one reading. Each further reading names all the passages at fault that it can, and
there is a fixed number of them, so the cost stays linear however many break.
"""

import bisect
import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from dragoman.documents.document import Catalogue, Document, accepted
from dragoman.documents.skeleton import Section
from dragoman.documents.tokens import Passage, Translations
from dragoman.errors import DragomanError
from dragoman.text.segment import Segment

MOST_READINGS = 64
"""A fault that points to no passage is found by bisection, which takes about 15 readings of a large file."""


class Sound(NamedTuple):
    """A file that reads back as it should."""

    content: bytes
    left_out: set[Passage]
    """They have their source's text, since their translations would break it."""


def render_sound(
    document: Document, name: str, translated: Mapping[Passage, Segment], target: str | None
) -> Sound:
    """A passage that is not `translated` keeps its text, and such an entry its translation if it has one."""
    reader = _Reader(document, name, accepted(list(translated), translated.values()), target)
    changed = [passage for passage, segment in reader.translations.items() if segment != passage.segment]
    left_out: set[Passage] = set()
    while True:
        content, suspects = reader.read(changed)
        if suspects is None:
            return Sound(content, left_out)
        left_out |= suspects.intersection(changed) or {reader.first_at_fault(changed)}
        changed = [passage for passage in changed if passage not in left_out]


class _Reader:
    def __init__(self, document: Document, name: str, translations: Translations, target: str | None) -> None:
        self._document, self._name, self._target = document, name, target
        self.translations = translations
        self._readings = 0
        self._skeleton = [] if isinstance(document, Catalogue) else list(document.skeleton())

    def read(self, changed: Collection[Passage]) -> tuple[bytes, set[Passage] | None]:
        """The file with these passages translated. If it is broken, also those that seem to be at fault."""
        self._readings += 1
        if self._readings > MOST_READINGS:
            raise self._refusal()
        document, target = self._document, self._target
        own = {passage: self.translations[passage] for passage in changed}
        if isinstance(document, Catalogue):
            return self._read_catalogue(document, own)
        translations = {passage: own.get(passage, passage.segment) for passage in document.passages}
        content = document.assemble(translations, target)
        try:
            found = list(document.reread(content, target).skeleton())
        except DragomanError:
            return content, set()
        return content, _suspects(self._skeleton, found, translations, 2 ** (self._readings - 1))

    def _read_catalogue(self, catalogue: Catalogue, own: Translations) -> tuple[bytes, set[Passage] | None]:
        due = {*catalogue.passages, *self.translations}
        kept = {
            entry.key
            for entry in catalogue.entries
            if entry.key in catalogue.kept and due.isdisjoint(entry.passages)
        }
        new = [entry for entry in catalogue.entries if entry.key not in kept]
        translations = {each: own.get(each, each.segment) for entry in new for each in entry.passages}
        content = catalogue.write(translations, kept, self._target)
        try:
            strings = catalogue.reread_strings(content, self._target)
        except DragomanError:
            return content, set()
        known = {entry.key for entry in catalogue.entries} | catalogue.leftovers.keys()
        has_lost_keys = any(entry.passages and entry.key not in strings for entry in catalogue.entries)
        if has_lost_keys or any(text and key not in known for key, text in strings.items()):
            return content, set()
        suspects = {
            passage
            for entry in new
            if any(passage in own for passage in entry.passages)
            and not entry.reads_back(translations, strings[entry.key])
            for passage in entry.passages
        }
        return content, suspects or None

    def first_at_fault(self, changed: Sequence[Passage]) -> Passage:
        """`changed` break the file together. It is refused if it is broken without any of them."""
        sizes = range(len(changed))
        count = bisect.bisect_left(sizes, True, key=lambda size: self.read(changed[:size])[1] is not None)
        if not count:
            raise self._refusal()
        return changed[count - 1]

    def _refusal(self) -> DragomanError:
        return DragomanError(
            f"The translation of {self._name} would not have the file's structure, so it is not written. "
            "Save the file again from the program that made it, or in another format, or try another --model."
        )


def _suspects(
    expected: Sequence[Section], found: Sequence[Section], translations: Translations, reach: int
) -> set[Passage] | None:
    """None if the two skeletons are the same.

    Where sections have come or gone, those that are intact are known by their letters. The first of a run of
    missing ones may have swallowed the others, as an open comment does, so only `reach` of them are blamed.
    """
    if len(expected) == len(found):
        differing = [own for own, other in zip(expected, found, strict=True) if not own.matches(other)]
        return {passage for section in differing for passage in section.passages} if differing else None
    present = {(each.frame, _letters([p.segment for p in each.passages])): each for each in found}

    def is_intact(section: Section) -> bool:
        other = present.get((section.frame, _letters([translations[p] for p in section.passages])))
        return other is not None and section.matches(other)

    suspects: set[Passage] = set()
    for are_intact, run in itertools.groupby((each for each in expected if each.passages), is_intact):
        if not are_intact:
            worded = (each for each in run if any(translations[p] != p.segment for p in each.passages))
            suspects.update(p for section in itertools.islice(worded, reach) for p in section.passages)
    return suspects


def _letters(segments: Sequence[Segment]) -> str:
    texts = (part for segment in segments for part in segment if isinstance(part, str))
    return "".join(filter(str.isalpha, "".join(texts)))
