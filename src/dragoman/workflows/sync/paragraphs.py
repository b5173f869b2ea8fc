"""A document cut where its translation can be cut too: into paragraphs, cells or cues, and the gaps between.

Passages will not do, since where one ends may depend on its words.
"""

import bisect
import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dragoman.documents.blocks import Block, Part, merge_text, passages_in, render
from dragoman.documents.document import Document, Page
from dragoman.documents.formats import Format
from dragoman.documents.tokens import Passage, Token
from dragoman.text.segment import Mark, Segment
from dragoman.workflows.report import plain_text

_END = "\0"
_TIMING = re.compile(r"(?m)(\n{0,9}(?:^\d+[ \t]*\n)?^.*-->.*\n?|\n{1,9}\Z)")
_SHAPES = re.compile(
    r"(?:(?P<heading>#[ \t]+|<h\d[^<>]*>\s*)|(?P<cell>\|[ \t]*|<t[dh]\b[^<>]*>\s*)"
    r"|(?P<item>(?:[-*+]|\d[.)])[ \t]+|<li\b[^<>]*>\s*))\Z"
)


@dataclass(frozen=True, slots=True)
class Paragraph:
    """`gap` and `raw` are as the file spells them. An office file has no gaps, and only words for `raw`."""

    gap: str
    raw: str
    passages: Sequence[Passage] = ()
    localised: str = ""
    """What a translation adds to its markup, such as a heading's anchor."""
    is_cue: bool = False

    @property
    def place(self) -> str:
        return self.passages[0].place if self.passages else "between passages"

    @property
    def text(self) -> str:
        if not self.passages or self.is_cue:
            return self.raw
        return " ".join(plain_text(passage.segment) for passage in self.passages)

    @property
    def shape(self) -> str:
        found = _SHAPES.search(self.gap[-200:])
        return found.lastgroup or "" if found else ""

    @property
    def words(self) -> str:
        """What its translation depends on. A cue's depends on the whole sentence."""
        context = [plain_text(passage.segment) for passage in self.passages if self.is_cue]
        syntax = "" if self.shape == "item" else self.shape
        return unwrapped(" ".join([syntax, self.text, *context]))


def unwrapped(text: str) -> str:
    return re.sub(r"[ \t\n]+", " ", text).strip(" ")


def paragraphs_of(document: Document, format: Format, language: str) -> list[Paragraph]:
    """The last one only carries the gap at the file's end."""
    if not isinstance(document, Page):
        return [*_office_paragraphs(document.passages), Paragraph("", _END)]
    if format.kind == "subtitles":
        return list(_cues(document.parts))
    paragraphs: list[Paragraph] = []
    gap: list[str] = []
    for part in document.parts:
        for each in [part] if isinstance(part, str) else _cut(part, format.is_one_block, language):
            if isinstance(each, str):
                gap.append(each)
            else:
                paragraphs.append(dataclasses.replace(each, gap="".join(gap)))
                gap.clear()
    return [*paragraphs, Paragraph("".join(gap), _END)]


def joined(gaps_and_raws: Sequence[str]) -> str:
    return "".join(gaps_and_raws).removesuffix(_END)


def _cut(block: Block, is_whole_file: bool, language: str) -> Iterator[str | Paragraph]:
    tokens = block.tokens
    if not is_whole_file:
        raw = render([block], {passage: passage.segment for passage in block.passages})
        yield Paragraph("", raw, block.passages, _localised(tokens, language))
        return
    starting = {passage.start: passage for passage in block.passages if passage.tokens is tokens}
    for is_cut, group in itertools.groupby(enumerate(tokens), lambda each: each[1].kind == "cut"):
        numbered = list(group)
        for run in [[each] for each in numbered] if is_cut else [numbered]:
            own = [token for _, token in run]
            passages = [starting[index] for index, _ in run if index in starting]
            passages += passages_in(part for token in own for part in token.inner)
            raw = "".join(token.raw for token in own)
            has_text = passages or any(t.kind in ("text", "atom") and t.raw.strip() for t in own)
            yield Paragraph("", raw, passages, _localised(own, language)) if has_text else raw


def _localised(tokens: Sequence[Token], language: str) -> str:
    return "".join(token.localise(token.raw, language) for token in tokens if token.localise)


def _cues(parts: Sequence[Part]) -> Iterator[Paragraph]:
    """Timings are gaps, so a film can be timed anew and keep its corrections."""
    raws: list[str] = []
    spans: list[tuple[Passage, int, int]] = []
    for part in parts:
        if isinstance(part, Block):
            spans += [(each, len(raws) + each.start, len(raws) + each.stop) for each in part.passages]
        raws += [part] if isinstance(part, str) else [token.raw for token in part.tokens]
    offsets = [0, *itertools.accumulate(map(len, raws))]
    split = ["", *_TIMING.split("".join(raws))]
    starts = list(itertools.accumulate(map(len, split)))[::2]
    held: list[list[Passage]] = [[] for _ in starts]
    for passage, start, stop in spans:
        for cue in range(bisect.bisect(starts, offsets[start]) - 1, bisect.bisect(starts, offsets[stop] - 1)):
            held[cue].append(passage)
    gap = ""
    for before, raw, passages in zip(split[::2], split[1::2], held, strict=True):
        gap += before
        if raw:
            yield Paragraph(gap, raw, passages, is_cue=True)
            gap = ""
    yield Paragraph(gap, _END)


def _office_paragraphs(passages: Sequence[Passage]) -> Iterator[Paragraph]:
    groups: list[list[Passage]] = []
    for passage in passages:
        before = groups[-1][-1] if groups else None
        is_same_block = before is not None and before.tokens is passage.tokens
        between = passage.tokens[before.stop : passage.start] if before and is_same_block else ()
        if is_same_block and all(token.kind != "cut" for token in between):
            groups[-1].append(passage)
        else:
            groups.append([passage])
    for group in groups:
        yield Paragraph("", " ".join(plain_text(passage.segment) for passage in group), group)


def carried(source: Paragraph, target: Paragraph) -> tuple[list[Segment], bool] | None:
    """The target's wording with the source's marks, and whether every mark found its like."""
    if len(source.passages) != len(target.passages) or source.is_cue:
        return None
    found = [_with_marks(*pair) for pair in zip(source.passages, target.passages, strict=True)]
    return [segment for segment, _ in found], all(is_exact for _, is_exact in found)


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
