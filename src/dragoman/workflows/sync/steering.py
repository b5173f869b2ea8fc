"""Lets people's translations in a project steer the search for the rest."""

import dataclasses
import re
from collections.abc import Iterator, Sequence

from dragoman.documents.catalogues.access_keys import without_access_key
from dragoman.documents.catalogues.messages import Dialect, Message
from dragoman.documents.document import Source
from dragoman.pipeline.lookup.cache import Query
from dragoman.pipeline.lookup.memory import TranslationMemory
from dragoman.pipeline.results import NearMatch, Parts
from dragoman.pipeline.session import Session
from dragoman.text.segment import Segment
from dragoman.text.spans import ATOM
from dragoman.workflows.sync.memory import ProjectMemory
from dragoman.workflows.sync.records import PassageRecord

Pair = tuple[str, str]

_BARE_WORDS = re.compile(r"[^\W_]+(?:(?:[,.:;!?]? |['’-])[^\W_]+)*[.:!?…]*")


def steering_pairs(memory: ProjectMemory) -> list[Pair]:
    """As the model would read and write them.

    They are sorted by their texts, since where a pair stands, and whether it is retired, changes in a run.
    """
    written = sorted({pair for record in memory.approved() for pair in _forms(record)})
    # The other labels tell whether "Back_ground" has an access key.
    file = Source("".join(f"\n{source}" for source, _ in written).encode(errors="replace"), "", None, 0)
    pairs: set[Pair] = set()
    for pair in written:
        source, translation = (_passages(text, file) for text in _without_keys(*pair, file))
        if len(source) == len(translation):
            pairs.update(zip(source, translation, strict=True))
        else:
            pairs.add((" ".join(source), " ".join(translation)))
    return sorted(pair for pair in pairs if all(pair) and pair[0] != pair[1])


def _forms(record: PassageRecord) -> Iterator[Pair]:
    """A plural's source has a line for each form. Its first and last are the translation's too."""
    source = record.source_text or ""
    if isinstance(record.text, str):
        yield source, record.text
        return
    lines, forms = source.split("\n"), list((record.text or {}).values())
    if forms and len(lines) <= 2 and "\n" not in "".join(forms):
        yield lines[-1], forms[-1]
        if len(lines) > 1 and len(forms) > 1:
            yield lines[0], forms[0]


def _without_keys(source: str, translation: str, file: Source) -> Pair:
    """If a label has an access key, its translation has one too, however little it looks like it."""
    label, key = without_access_key(source, file.data)
    if key:
        translation = re.sub(rf" ?\({key.marker}\w\)|{key.marker}(?=\w)(?!\w+;)", "", translation, count=1)
    return label, translation


def _passages(text: str, file: Source) -> list[str]:
    """Without tags or links. A message may have a page's markup, so its reader does for both."""
    if _BARE_WORDS.fullmatch(text):
        return [text]
    return [_spelled(passage.segment) for passage in Message(text, "", file, Dialect()).passages]


def _spelled(segment: Segment) -> str:
    words = (part for part in segment if isinstance(part, str) or part.kind == "atom")
    return " ".join(
        "".join(each if isinstance(each, str) else each.spelling or ATOM for each in words).split()
    )


def steered(session: Session, pairs: Sequence[Pair]) -> Session:
    if not pairs:
        return session
    files = session.memory or TranslationMemory((), session.source, session.target)
    return dataclasses.replace(session, memory=_SteeringMemory(files, pairs))


class _SteeringMemory(TranslationMemory):
    """The pairs steer, and only the files give matches: the plan has decided where a pair may be lent."""

    def __init__(self, files: TranslationMemory, pairs: Sequence[Pair]) -> None:
        vars(self).update(vars(files.with_pairs(pairs)))
        self._without_pairs = files

    def get(self, query: Query) -> Parts:
        return self._without_pairs.get(query)

    def near(self, text: str) -> NearMatch | None:
        return self._without_pairs.near(text)
