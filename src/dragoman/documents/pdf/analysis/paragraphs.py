"""Makes a paragraph of its blocks: the words as a segment, with marks for styles, links and atoms."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from dragoman.documents.blocks import merge_text
from dragoman.documents.pdf.analysis.atoms import stretches
from dragoman.documents.pdf.analysis.blocks import Block
from dragoman.documents.pdf.analysis.frames import TextLine
from dragoman.documents.pdf.analysis.hyphens import Vocabulary
from dragoman.documents.pdf.analysis.prose import is_monospaced, word_set
from dragoman.documents.pdf.analysis.spelling import ranges_of
from dragoman.documents.pdf.analysis.styles import Look, Styler, atom_of, look_of, trimmed
from dragoman.documents.pdf.analysis.text_boxes import text_box
from dragoman.documents.pdf.layout import Atom, Drawing, Paragraph, Style
from dragoman.text.segment import Mark, Segment
from dragoman.text.words import in_word

_AFTER_INITIALS = word_set("n t s f ll nd ny fter lthough mong bout ccording lmost lready nother")
"""What is left of words that often open an article, once their A or I is taken off."""
_LONGEST_RUN_IN = 8
"""In words."""


@dataclass(slots=True)
class _Inline:
    """A run of text, or an atom."""

    text: str
    space: str
    """What comes before it."""
    style: Style
    look: Look
    box: int
    gap: float = 0.0
    """From the run before it, in type sizes."""
    atom: Atom | None = None
    is_note: bool = False


def paragraph_of(blocks: Sequence[Block], styler: Styler, vocabulary: Vocabulary) -> Paragraph:
    lines = [line for block in blocks for line in block.lines]
    is_typed = sum(len(line.text) * (1 if is_monospaced(line) else -1) for line in lines) > 0
    weight = min(run.show.font.weight for line in lines for run in line.runs)
    inlines: list[_Inline] = []
    boxes, before = [], ""
    for number, block in enumerate(blocks):
        drawings: list[Drawing] = []
        for line in block.lines:
            new = list(_inlines(line, block, number, styler, drawings, is_typed, weight))
            if inlines:
                drops_hyphen, has_space = vocabulary.joint(before, line.text)
                inlines[-1].text = inlines[-1].text[: -1 if drops_hyphen else None]
                new[0].space = " " * has_space
            elif block.initial:
                is_word = block.initial.text in "AI" and line.text.split()[0].lower() not in _AFTER_INITIALS
                is_word = is_word and not vocabulary.knows(block.initial.text + line.text.split()[0])
                new[0].text = block.initial.text + " " * is_word + new[0].text
            inlines += new
            before = line.text
        boxes.append(text_box(block, drawings, is_chained=len(blocks) > 1))
    inlines = [inline for inline in inlines if inline.text or inline.atom]
    style = _base_style(inlines)
    segment, styles, atoms = _marked(inlines, look_of(style), len(boxes))
    return Paragraph(segment, boxes, style, styles, atoms, blocks[0].role, lines[0].label, blocks[0].cell)


def _inlines(
    line: TextLine,
    block: Block,
    box: int,
    styler: Styler,
    drawings: list[Drawing],
    is_typed: bool,
    weight: int,
) -> Iterator[_Inline]:
    """The drawings that must go with them are added to `drawings`."""
    runs, trimmings, own = line.runs, styler.trimmings(line, block), list[Drawing]()
    is_trimmed = any(trimmings)
    for kind, start, stop in stretches(line, trimmings.rules, is_typed):
        for at in range(start, stop if kind == "text" else start + 1):
            run, space = runs[at], " " * line.spaces[at]
            plain, look = styler.plain(run, line, block.frame, weight)
            if kind == "text":
                style = trimmed(plain, run, line, trimmings, own) if is_trimmed else plain
                gap = (run.left - runs[at - 1].right) / line.size if at else 0.0
                yield _Inline(run.text, space, style, look if style is plain else look_of(style), box, gap)
            else:
                atom = atom_of(line, start, stop, trimmings)
                own += atom.drawings
                yield _Inline("", space, plain, look, box, 0.0, atom, kind == "note")
    styler.taken.update(own)
    drawings += own


def _base_style(inlines: Sequence[_Inline]) -> Style:
    """That of most of the words that have nothing drawn with them."""
    lengths: Counter[Look] = Counter()
    for inline in inlines:
        lengths[inline.look] += len(inline.text)
    bare = [look for look in lengths if lengths[look] and not _is_trimmed(look)]
    commonest = max(bare or lengths, key=lengths.__getitem__)
    style = next(inline.style for inline in inlines if inline.look == commonest)
    return replace(style, underline=False, strike=False, highlight=None, links=())


def _is_trimmed(look: Look) -> bool:
    return bool(look.underline or look.strike or look.highlight or look.target)


def _marked(
    inlines: list[_Inline], base: Look, boxes: int
) -> tuple[Segment, dict[int, Style], dict[int, Atom]]:
    _one_style_for_each_word(inlines)
    _style_of_neighbours(inlines, base)
    styles: dict[int, Style] = {}
    atoms: dict[int, Atom] = {}
    keys = itertools.count(boxes)
    parts: list[str | Mark] = []
    box = stop = 0
    for look, group in itertools.groupby(inlines, lambda inline: inline.look):
        own = list(group)
        pair = next(keys) if look != base else None
        if not stop and len(own) < len(inlines) and _is_run_in(own, inlines[len(own)]):
            inlines[len(own)].space = "\n"
        stop += len(own)
        for inline in own:
            parts.append(inline.space)
            # The step to the next box waits for the end of a word that is broken there.
            if inline.box > box and (inline.space or not in_word(inline.text[:1])):
                parts += [Mark("point", step) for step in range(box + 1, inline.box + 1)]
                box = inline.box
            if pair is not None and inline is own[0]:
                parts.append(Mark("open", pair))
            if inline.atom:
                key = next(keys)
                atoms[key] = inline.atom
                parts.append(Mark("point" if inline.is_note else "atom", key))
            else:
                parts.append(inline.text.replace("\xad", "-").replace("‐", "-"))
        if pair is not None:
            links = tuple({link: None for inline in own for link in inline.style.links})
            styles[pair] = replace(next(inline.style for inline in own if not inline.atom), links=links)
            parts.append(Mark("close", pair))
    parts += [Mark("point", step) for step in range(box + 1, boxes)]
    return merge_text(parts), styles, atoms


def _one_style_for_each_word(inlines: Sequence[_Inline]) -> None:
    """That of its end. Small capitals are often made of two sizes."""
    for at in range(len(inlines) - 1, 0, -1):
        inline, before = inlines[at], inlines[at - 1]
        if inline.look != before.look and not inline.space and inline.look.target == before.look.target:
            is_one_word = in_word(inline.text[:1]) and in_word(before.text[-1:])
            if is_one_word:
                before.look, before.style = inline.look, inline.style


def _style_of_neighbours(inlines: Sequence[_Inline], base: Look) -> None:
    """Atoms and lone punctuation get no pair of their own, and do not cut another in two."""
    are_words = [
        not inline.atom and (_is_trimmed(inline.look) or any(map(str.isalnum, inline.text)))
        for inline in inlines
    ]
    for is_word, start, stop in ranges_of(are_words):
        if is_word:
            continue
        left = inlines[start - 1].look if start else None
        right = inlines[stop].look if stop < len(inlines) else None
        between = inlines[start:stop]
        if left and left == right and all(inline.atom or inline.look == left for inline in between):
            looks = [left] * len(between)
        else:
            ending = _leading(between, left)
            opening = _leading(between[ending:][::-1], right)
            middle = len(between) - ending - opening
            looks = [left or base] * ending + [base] * middle + [right or base] * opening
        for inline, look in zip(between, looks, strict=True):
            inline.look = look


def _leading(inlines: Sequence[_Inline], look: Look | None) -> int:
    """How many in a row are text that looks so."""
    return next((at for at, inline in enumerate(inlines) if inline.atom or inline.look != look), len(inlines))


def _is_run_in(heading: Sequence[_Inline], after: _Inline) -> bool:
    """A model drops a heading that seems to be the start of the next sentence."""
    face, text = heading[0].look.face, "".join(inline.space + inline.text for inline in heading)
    if not (face.bold or face.italic) or text.count(" ") >= _LONGEST_RUN_IN:
        return False
    if not after.space or not (after.atom or after.text[0].isupper() or after.text[0].isdigit()):
        return False
    return after.gap > (0.45 if face.bold else 0.65) or (face.bold and text.endswith((":", ".")))
