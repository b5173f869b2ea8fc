"""Puts the words of a translation into the markup that its source has now."""

import dataclasses

from dragoman.documents.blocks import merge_text
from dragoman.documents.paragraphs import Paragraph
from dragoman.documents.tokens import Passage, Token
from dragoman.text.segment import Mark, Segment


def carried(source: Paragraph, target: Paragraph) -> tuple[list[Segment], bool]:
    """The target's words with the source's marks, if they fit, and whether every mark found its like."""
    if len(source.passages) != len(target.passages) or source.is_cue:
        return [], False
    found = [_with_marks(*pair) for pair in zip(source.passages, target.passages, strict=True)]
    return [segment for segment, _ in found], all(is_exact for _, is_exact in found)


def with_text(source: Passage, text: str) -> Segment:
    """For words whose marks are not known."""
    return _with_marks(source, Passage((text,), source.place, 0, 0, ()))[0]


def _with_marks(source: Passage, target: Passage) -> tuple[Segment, bool]:
    """Marks pair up by their markup, and the rest in order. Those left over go to the end, or are dropped."""
    free, given = _openings(source), _openings(target)
    is_exact = len(free) == len(given)
    keys: dict[int, int] = {}
    for likeness in (_markup, _name):
        waiting: dict[object, list[Mark]] = {}
        for mark in reversed(free):
            waiting.setdefault((mark.kind, likeness(source, mark)), []).append(mark)
        for mark in given:
            if mark.key not in keys and (alike := waiting.get((mark.kind, likeness(target, mark)))):
                keys[mark.key] = alike.pop().key
        taken = set(keys.values())
        free = [mark for mark in free if mark.key not in taken]
    marks = [part for part in source.segment if isinstance(part, Mark)]
    own = {(mark.kind, mark.key): mark for mark in marks}
    parts = [
        part if isinstance(part, str) else own[part.kind, keys[part.key]]
        for part in target.segment
        if isinstance(part, str) or part.key in keys
    ]
    parts += [mark for mark in marks if mark.key not in taken]
    points = (mark for mark in marks if mark.kind == "point")  # They never change places.
    parts = [next(points) if isinstance(part, Mark) and part.kind == "point" else part for part in parts]
    return merge_text(parts), is_exact and not free


def _openings(passage: Passage) -> list[Mark]:
    return [part for part in passage.segment if isinstance(part, Mark) and part.kind != "close"]


def _name(passage: Passage, mark: Mark) -> str:
    return passage.tokens[passage.start + mark.key].name


def _markup(passage: Passage, mark: Mark) -> tuple[Token, ...]:
    """A pair's two ends, or all of an atom."""
    first = last = passage.start + mark.key
    tokens = passage.tokens
    if tokens[first].kind == "open":
        ends = (at for at in range(first, passage.stop) if tokens[at].kind == "close")
        last = next((at for at in ends if tokens[at].name == tokens[first].name), first)
    chosen = [tokens[first], tokens[last]] if mark.kind == "open" else tokens[first : last + 1]
    return tuple(dataclasses.replace(token, inner=(), localise=None) for token in chosen)
