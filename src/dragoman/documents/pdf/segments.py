"""Makes a paragraph of its blocks: the words as a segment, with marks for styles, links and atoms."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from dragoman.documents.blocks import merge_text
from dragoman.documents.pdf.atoms import stretches
from dragoman.documents.pdf.blocks import Block
from dragoman.documents.pdf.boxes import text_box
from dragoman.documents.pdf.frames import TextLine
from dragoman.documents.pdf.hyphens import Vocabulary
from dragoman.documents.pdf.layout import Atom, Drawing, Paragraph, Style
from dragoman.documents.pdf.prose import is_monospaced, word_set
from dragoman.documents.pdf.styles import Look, Styler, atom_of, look_of, trimmed
from dragoman.text.segment import Mark, Segment
from dragoman.text.words import in_word

_AFTER_INITIALS = word_set("n t s f ll nd ny fter lthough mong bout ccording lmost lready nother")
"""What is left of words that often open an article, once their A or I is taken off."""
_LONGEST_RUN_IN = 8
"""In words."""


@dataclass(slots=True)
class _Piece:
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
    pieces: list[_Piece] = []
    boxes, before = [], ""
    for number, block in enumerate(blocks):
        drawings: list[Drawing] = []
        for line in block.lines:
            new = list(_pieces(line, block, number, styler, drawings, is_typed, weight))
            if pieces:
                drops_hyphen, has_space = vocabulary.joint(before, line.text)
                pieces[-1].text = pieces[-1].text[: -1 if drops_hyphen else None]
                new[0].space = " " * has_space
            elif block.initial:
                is_word = block.initial.text in "AI" and line.text.split()[0].lower() not in _AFTER_INITIALS
                is_word = is_word and not vocabulary.knows(block.initial.text + line.text.split()[0])
                new[0].text = block.initial.text + " " * is_word + new[0].text
            pieces += new
            before = line.text
        boxes.append(text_box(block, drawings, is_chained=len(blocks) > 1))
    pieces = [piece for piece in pieces if piece.text or piece.atom]
    style = _base_style(pieces)
    segment, styles, atoms = _marked(pieces, look_of(style), len(boxes))
    return Paragraph(segment, boxes, style, styles, atoms, blocks[0].role, lines[0].label)


def _pieces(
    line: TextLine,
    block: Block,
    box: int,
    styler: Styler,
    drawings: list[Drawing],
    is_typed: bool,
    weight: int,
) -> Iterator[_Piece]:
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
                yield _Piece(run.text, space, style, look if style is plain else look_of(style), box, gap)
            else:
                atom = atom_of(line, start, stop, trimmings)
                own += atom.drawings
                yield _Piece("", space, plain, look, box, 0.0, atom, kind == "note")
    styler.taken.update(own)
    drawings += own


def _base_style(pieces: Sequence[_Piece]) -> Style:
    """That of most of the words that have nothing drawn with them."""
    lengths: Counter[Look] = Counter()
    for piece in pieces:
        lengths[piece.look] += len(piece.text)
    bare = [look for look in lengths if lengths[look] and not _is_trimmed(look)]
    commonest = max(bare or lengths, key=lengths.__getitem__)
    style = next(piece.style for piece in pieces if piece.look == commonest)
    return replace(style, underline=False, strike=False, highlight=None, links=())


def _is_trimmed(look: Look) -> bool:
    return bool(look.underline or look.strike or look.highlight or look.target)


def _marked(
    pieces: list[_Piece], base: Look, boxes: int
) -> tuple[Segment, dict[int, Style], dict[int, Atom]]:
    _one_style_for_each_word(pieces)
    _style_of_neighbours(pieces, base)
    styles: dict[int, Style] = {}
    atoms: dict[int, Atom] = {}
    keys = itertools.count(boxes)
    parts: list[str | Mark] = []
    box = stop = 0
    for look, group in itertools.groupby(pieces, lambda piece: piece.look):
        own = list(group)
        pair = next(keys) if look != base else None
        if not stop and len(own) < len(pieces) and _is_run_in(own, pieces[len(own)]):
            pieces[len(own)].space = "\n"
        stop += len(own)
        for piece in own:
            parts.append(piece.space)
            # The step to the next box waits for the end of a word that is broken there.
            if piece.box > box and (piece.space or not in_word(piece.text[:1])):
                parts += [Mark("point", step) for step in range(box + 1, piece.box + 1)]
                box = piece.box
            if pair is not None and piece is own[0]:
                parts.append(Mark("open", pair))
            if piece.atom:
                key = next(keys)
                atoms[key] = piece.atom
                parts.append(Mark("point" if piece.is_note else "atom", key))
            else:
                parts.append(piece.text.replace("\xad", "-").replace("‐", "-"))
        if pair is not None:
            links = tuple({link: None for piece in own for link in piece.style.links})
            styles[pair] = replace(next(piece.style for piece in own if not piece.atom), links=links)
            parts.append(Mark("close", pair))
    parts += [Mark("point", step) for step in range(box + 1, boxes)]
    return merge_text(parts), styles, atoms


def _one_style_for_each_word(pieces: Sequence[_Piece]) -> None:
    """That of its end. Small capitals are often made of two sizes."""
    for at in range(len(pieces) - 1, 0, -1):
        piece, before = pieces[at], pieces[at - 1]
        if piece.look != before.look and not piece.space and piece.look.target == before.look.target:
            is_one_word = in_word(piece.text[:1]) and in_word(before.text[-1:])
            if is_one_word:
                before.look, before.style = piece.look, piece.style


def _style_of_neighbours(pieces: Sequence[_Piece], base: Look) -> None:
    """Atoms and lone punctuation get no pair of their own, and do not cut another in two."""
    are_words = [
        not piece.atom and (_is_trimmed(piece.look) or any(map(str.isalnum, piece.text))) for piece in pieces
    ]
    stop = 0
    for is_word, group in itertools.groupby(are_words):
        start, stop = stop, stop + len(list(group))
        if is_word:
            continue
        left = pieces[start - 1].look if start else None
        right = pieces[stop].look if stop < len(pieces) else None
        between = pieces[start:stop]
        if left and left == right and all(piece.atom or piece.look == left for piece in between):
            looks = [left] * len(between)
        else:
            ending = _leading(between, left)
            opening = _leading(between[ending:][::-1], right)
            middle = len(between) - ending - opening
            looks = [left or base] * ending + [base] * middle + [right or base] * opening
        for piece, look in zip(between, looks, strict=True):
            piece.look = look


def _leading(pieces: Sequence[_Piece], look: Look | None) -> int:
    """How many in a row are text that looks so."""
    return next((at for at, piece in enumerate(pieces) if piece.atom or piece.look != look), len(pieces))


def _is_run_in(heading: Sequence[_Piece], after: _Piece) -> bool:
    """A model drops a heading that seems to be the start of the next sentence."""
    face, text = heading[0].look.face, "".join(piece.space + piece.text for piece in heading)
    if not (face.bold or face.italic) or text.count(" ") >= _LONGEST_RUN_IN:
        return False
    if not after.space or not (after.atom or after.text[0].isupper() or after.text[0].isdigit()):
        return False
    return after.gap > (0.45 if face.bold else 0.65) or (face.bold and text.endswith((":", ".")))
