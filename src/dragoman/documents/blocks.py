"""Turns pieces into segments, and translated segments back into a file."""

import dataclasses
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from dragoman.documents.pieces import Piece, Unit, stretches
from dragoman.pipeline.segment import Mark, Segment

_LINE_ENDS = "\t\n\v\f\r\x1c\x1d\x1e\x85\u2028\u2029"
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


@dataclass(frozen=True, eq=False, slots=True)
class Passage:
    """The segment that a block's `pieces[start:stop]` make."""

    segment: Segment
    place: str
    start: int
    stop: int
    units: Mapping[Mark, Unit]


Translations = Mapping[Passage, Segment]
Writer = Callable[[Sequence[Piece]], str]


class Block:
    """Pieces that one call of `write` turns back into the file's own syntax.

    `place` is a line number, or else a description. `raw` is what to write if no text changes, where that is
    not simply the pieces joined.
    """

    __slots__ = ("_own", "_raw", "_write", "passages", "pieces")

    def __init__(
        self, pieces: Sequence[Piece], write: Writer, place: int | str, raw: str | None = None
    ) -> None:
        self.pieces = pieces
        self._write = write
        self._raw = raw
        self._own = list(_find_passages(pieces, place))
        self.passages = [*self._own, *(found for piece in pieces for found in passages_in(piece.inner))]

    def render(self, translations: Translations) -> str:
        if all(translations[passage] == passage.segment for passage in self.passages):
            return "".join(piece.raw for piece in self.pieces) if self._raw is None else self._raw
        pieces = [
            dataclasses.replace(piece, raw=render(piece.inner, translations)) if piece.inner else piece
            for piece in self.pieces
        ]
        filled: list[Piece] = []
        done = 0
        for passage in self._own:
            if translations[passage] != passage.segment:
                filled += pieces[done : passage.start]
                filled += _refill(passage, translations[passage], pieces)
                done = passage.stop
        return self._write(filled + pieces[done:])


Part = str | Block


@dataclass(frozen=True)
class Document:
    """A file that has been read. `source` and `target` are the languages that it declares, if any."""

    passages: Sequence[Passage]
    assemble: Callable[[Translations, str | None], bytes]
    source: str | None = None
    target: str | None = None

    @property
    def segments(self) -> list[Segment]:
        return [passage.segment for passage in self.passages]

    @property
    def places(self) -> list[str]:
        """Where each segment is, such as "line 12"."""
        return [passage.place for passage in self.passages]

    def render(self, translated: Iterable[Segment], target: str | None = None) -> bytes:
        """The file with `translated` in place of its segments. `target` is their language."""
        pairs = zip(self.passages, translated, strict=True)
        return self.assemble({passage: _accepted(passage.segment, new) for passage, new in pairs}, target)


def passages_in(parts: Iterable[Part]) -> list[Passage]:
    return [passage for part in parts if isinstance(part, Block) for passage in part.passages]


def render(parts: Iterable[Part], translations: Translations) -> str:
    return "".join(part if isinstance(part, str) else part.render(translations) for part in parts)


def escaping(escape: Callable[[str], str]) -> Writer:
    """The writer for a format in which only the new words need care."""
    return lambda pieces: "".join(
        escape(piece.text) if piece.kind == "new" else piece.raw for piece in pieces
    )


def _find_passages(pieces: Sequence[Piece], place: int | str) -> Iterator[Passage]:
    counted = 0
    for units in stretches(pieces):
        start, stop = units[0].start, units[-1].stop
        if isinstance(place, int):
            place += sum(piece.raw.count("\n") for piece in pieces[counted:start])
            counted = start
        parts: list[str | Mark] = []
        marks: dict[Mark, Unit] = {}
        for unit in units:
            if unit.role == "text":
                parts.append(pieces[unit.start].text)
                continue
            if unit.parts_words and not _ends_with_space(parts):
                parts.append(" ")
            key = (unit.partner if unit.role == "close" else unit.start) - start
            spelling = pieces[unit.start].text if pieces[unit.start].kind == "atom" else ""
            mark = Mark("atom" if unit.role == "figure" else unit.role, key, spelling)  # type: ignore[arg-type]
            marks[mark] = unit
            parts.append(mark)
        yield Passage(
            _merged(parts), f"line {place}" if isinstance(place, int) else place, start, stop, marks
        )


def _ends_with_space(parts: Sequence[str | Mark]) -> bool:
    return bool(parts) and isinstance(parts[-1], str) and parts[-1][-1:].isspace()


def _merged(parts: Iterable[str | Mark]) -> Segment:
    merged: list[str | Mark] = []
    words: list[str] = []
    for part in [*parts, None]:
        if isinstance(part, str):
            words.append(part)
            continue
        if text := "".join(words):
            merged.append(text)
        words.clear()
        if part is not None:
            merged.append(part)
    return tuple(merged)


def _accepted(source: Segment, translation: Segment) -> Segment:
    """`translation` with no line ends or control characters of the model's making, and with the source's
    white space at both ends. If that leaves no words, the source stays."""
    if translation == source:
        return source
    if _marks(translation) != _marks(source):
        raise ValueError("A translated segment must hold each mark of its source exactly once.")

    def tame(found: re.Match[str]) -> str:
        if any(isinstance(part, str) and found[0] in part for part in source):
            return found[0]
        return " " if found[0] in _LINE_ENDS else ""

    parts = list(_merged(_CONTROL.sub(tame, part) if isinstance(part, str) else part for part in translation))
    if not any(isinstance(part, str) and part.strip() for part in parts):
        return source
    if isinstance(parts[0], str):
        parts[0] = parts[0].lstrip()
    if isinstance(parts[-1], str):
        parts[-1] = parts[-1].rstrip()
    first, last = (part if isinstance(part, str) else "" for part in (source[0], source[-1]))
    return _merged([first[: len(first) - len(first.lstrip())], *parts, last[len(last.rstrip()) :]])


def _marks(segment: Segment) -> Counter[Mark]:
    return Counter(part for part in segment if isinstance(part, Mark))


def _refill(passage: Passage, translation: Segment, pieces: Sequence[Piece]) -> list[Piece]:
    glued = _glued_points(passage.segment)
    filled: list[Piece] = []
    words = ""
    after_break = False
    for part in translation:
        if isinstance(part, str):
            words += part.lstrip() if after_break or words[-1:].isspace() else part
            continue
        unit = passage.units[part]
        after_break = unit.parts_words
        written = words.rstrip() if after_break or part in glued else words
        words = "" if after_break else words[len(written) :]
        filled += [Piece("new", "", written)] if written else []
        filled += pieces[unit.start : unit.stop]
    return [*filled, Piece("new", "", words)] if words else filled


def _glued_points(segment: Segment) -> set[Mark]:
    """Points that follow a word with no space, as a footnote's sign does."""
    glued = set()
    after_word = False
    for part in segment:
        if isinstance(part, str):
            after_word = not part[-1].isspace()
        elif part.kind == "point" and after_word:
            glued.add(part)
    return glued
