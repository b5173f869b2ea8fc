"""Makes a paragraph of its blocks: the words as a segment, with marks for styles, links and atoms."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from dragoman.documents.blocks import merge_text
from dragoman.documents.pdf.atoms import Kind, stretches
from dragoman.documents.pdf.blocks import Block, looks_bold
from dragoman.documents.pdf.boxes import text_box
from dragoman.documents.pdf.drawings import Bands
from dragoman.documents.pdf.hyphens import Vocabulary
from dragoman.documents.pdf.layout import Atom, Drawing, Link, Paragraph, Rect, Run, Style
from dragoman.documents.pdf.lines import Frame, TextLine, with_scripts
from dragoman.documents.pdf.prose import is_monospaced
from dragoman.text.segment import Mark
from dragoman.text.words import in_word

_LONGEST_RUN_IN = 8
"""In words."""


@dataclass(slots=True)
class _Piece:
    """A run of text, or an atom."""

    kind: Kind
    text: str
    space: str
    """What comes before it."""
    style: Style | None = None
    atom: Atom | None = None
    box: int = 0
    gap: float = 0.0


class Segmenter:
    def __init__(
        self, vocabulary: Vocabulary, links: Sequence[Sequence[tuple[Link, object]]], weight: int
    ) -> None:
        """`links` has each page's, with where they lead. `weight` is that of the document's body text."""
        self._vocabulary, self._links, self._weight = vocabulary, links, weight
        self._targets = {link: target for page in links for link, target in page}
        self._link_bands: dict[Frame, Bands[tuple[Rect, Link]]] = {}
        self._styles: dict[object, Style] = {}
        self._taken: set[Drawing] = set()

    def paragraph(self, blocks: Sequence[Block]) -> Paragraph:
        pieces: list[_Piece] = []
        boxes, before = [], ""
        lines = [line for block in blocks for line in block.lines]
        is_typed = 2 * sum(len(line.text) for line in lines if is_monospaced(line)) > sum(
            len(line.text) for line in lines
        )
        for number, block in enumerate(blocks):
            drawings: list[Drawing] = []
            for line in block.lines:
                new = list(self._pieces(line, block, is_typed, drawings))
                if pieces:
                    self._join(pieces[-1], new[0], before, line.text)
                    pieces = pieces[:-1] if pieces[-1].kind == "text" and not pieces[-1].text else pieces
                elif block.initial:
                    is_word = (
                        block.initial.text in "AI" and line.left - block.initial.right > 0.45 * line.size
                    )
                    new[0].text = block.initial.text + " " * is_word + new[0].text
                for piece in new:
                    piece.box = number
                pieces += new
                before = line.text
            boxes.append(text_box(block, drawings))
        return self._marked(
            pieces,
            Paragraph((), boxes, self._base_style(pieces, blocks[0]), {}, {}, blocks[0].role, lines[0].label),
        )

    def _join(self, last: _Piece, first: _Piece, before: str, after: str) -> None:
        drops_hyphen, has_space = self._vocabulary.joint(before, after)
        if drops_hyphen and last.kind == "text":
            last.text = last.text[:-1]
        first.space = " " if has_space else ""

    def _pieces(
        self, line: TextLine, block: Block, is_typed: bool, drawings: list[Drawing]
    ) -> Iterator[_Piece]:
        """The rules that must go with them are added to `drawings`."""
        frame, runs = block.frame, line.runs
        rules = self._rules(line, frame)
        links = self._links_at(line, block)
        for kind, start, stop in stretches(line, rules, is_typed):
            if kind == "text":
                for at in range(start, stop):
                    run = runs[at]
                    style = self._style(run, line, frame)
                    if rules or links:
                        style = _decorated(style, run, line, rules, links, drawings)
                    gap = (run.left - runs[at - 1].right) / line.size if at else 0.0
                    yield _Piece(kind, run.text, " " * line.spaces[at], style, gap=gap)
            else:
                atom = _atom(line, start, stop, rules, links)
                drawings += atom.drawings
                yield _Piece(kind, "", " " * line.spaces[start], atom=atom)
        self._taken.update(drawings)

    def _rules(self, line: TextLine, frame: Frame) -> list[tuple[Rect, Drawing]]:
        """Those that lie along it and end where it does, or sooner, as no table's rule does."""
        size = line.size
        bottom, top = line.baseline - 0.3 * size, line.baseline + 1.05 * size
        left = (line.label_rect.left if line.label_rect else line.left) - 0.15 * size
        found = {
            drawing: rect
            for rect, drawing in frame.drawings.between(bottom, top)
            if drawing.kind == "rule"
            and bottom < (rect.bottom + rect.top) / 2 < top
            and left < rect.left
            and rect.right < line.right + 0.4 * size
            and rect.height < min(0.15 * size, rect.width)
        }
        roots = [run.right for run in line.runs if run.show.font.is_math] if found else []
        return [
            (rect, drawing)
            for drawing, rect in found.items()
            if drawing.use
            and drawing not in self._taken
            and (
                rect.bottom < line.baseline + 0.55 * size
                or (roots and (rect.width < 1.5 * size or any(abs(rect.left - x) < 0.5 for x in roots)))
            )
        ]

    def _links_at(self, line: TextLine, block: Block) -> list[tuple[Rect, Link]]:
        if block.frame not in self._link_bands:
            bands = self._link_bands[block.frame] = Bands()
            for link, _ in self._links[block.page]:
                rect = link.rect.through(block.frame.from_page)
                bands.add((rect, link), rect.bottom, rect.top)
        middle = line.baseline + 0.45 * line.size
        return [
            (rect, link)
            for rect, link in self._link_bands[block.frame].at(middle)
            if rect.bottom < middle < rect.top + 0.15 * line.size
            and rect.left < line.right
            and rect.right > line.left
            and rect.height < 2.2 * line.size  # A taller one is for a whole area, and stays there.
        ]

    def _style(self, run: Run, line: TextLine, frame: Frame) -> Style:
        show = run.show
        state, font = show.state, show.font
        colour = state.stroke_colour if state.mode == 1 else state.colour
        # Beside light type, the regular weight is the emphasis.
        is_bold = looks_bold(run, frame) or self._weight < 400 <= font.weight
        is_raised = run.baseline > line.baseline + 0.1 * line.size
        size = line.size if is_raised or abs(run.size - line.size) < 0.06 * line.size else run.size
        a, b, c, d, _, _ = show.matrix
        is_slanted = (a * c + b * d) > 0.1 * abs(a * d - b * c)
        key = (
            font.face,
            is_bold,
            is_slanted,
            round(size, 2),
            colour.components,
            id(colour.space),
            colour.opacity,
            show.use,
        )
        if key not in self._styles:
            face = font.face._replace(bold=is_bold, italic=font.face.italic or is_slanted)
            self._styles[key] = Style(face, round(size, 2), colour, sample=show)
        return self._styles[key]

    def _key(self, style: Style) -> tuple[object, ...]:
        """What tells two styles apart. A link that is broken over two lines has two annotations."""
        target = self._targets[style.links[0]] if style.links else None
        return style.face, round(style.size), _shade(style), style.underline, style.strike, target

    def _base_style(self, pieces: Sequence[_Piece], first: Block) -> Style:
        weights: Counter[int] = Counter()
        styles = {}
        for piece in pieces:
            if piece.style:
                weights[id(piece.style)] += len(piece.text)
                styles[id(piece.style)] = piece.style
        if not weights:
            return self._style(first.lines[0].runs[0], first.lines[0], first.frame)
        plain = [
            key for key in weights if not (styles[key].links or styles[key].underline or styles[key].strike)
        ]
        return replace(
            styles[max(plain or weights, key=weights.__getitem__)], links=(), underline=False, strike=False
        )

    def _marked(self, pieces: list[_Piece], paragraph: Paragraph) -> Paragraph:
        """Gives it its segment, and what the marks stand for."""
        base = self._key(paragraph.style)
        known: dict[int, tuple[object, ...]] = {}
        keys = [
            known.get(id(piece.style)) or known.setdefault(id(piece.style), self._key(piece.style))
            if piece.style
            else None
            for piece in pieces
        ]
        _even_out(pieces, keys, base)
        styles: dict[int, Style] = {}
        atoms: dict[int, Atom] = {}
        numbers = itertools.count(len(paragraph.boxes))
        parts: list[str | Mark] = []
        box = stop = 0
        for key, group in itertools.groupby(keys):
            start, stop = stop, stop + len(list(group))
            own = pieces[start:stop]
            pair = next(numbers) if key != base else None
            if start == 0 and stop < len(pieces) and _is_run_in(own, pieces[stop]):
                pieces[stop].space = "\n"
            for piece in own:
                parts.append(piece.space)
                # The step to the next box waits for the end of a word that is broken there.
                if piece.box > box and (piece.space or not in_word(piece.text[:1])):
                    parts += [Mark("point", step) for step in range(box + 1, piece.box + 1)]
                    box = piece.box
                if pair is not None and piece is own[0]:
                    parts.append(Mark("open", pair))
                if piece.atom:
                    number = next(numbers)
                    atoms[number] = piece.atom
                    parts.append(Mark("point" if piece.kind == "note" else "atom", number))
                else:
                    parts.append(piece.text.replace("\xad", "-").replace("‐", "-"))
            if pair is not None:
                own_styles = [piece.style for piece in own if piece.style]
                links = tuple({link: None for style in own_styles for link in style.links})
                styles[pair] = replace(
                    next((each for each in own_styles if known[id(each)] == key), own_styles[0]), links=links
                )
                parts.append(Mark("close", pair))
        parts += [Mark("point", step) for step in range(box + 1, len(paragraph.boxes))]
        paragraph.segment, paragraph.styles, paragraph.atoms = merge_text(parts), styles, atoms
        return paragraph


def _shade(style: Style) -> tuple[float, ...]:
    """Black is black, in whichever space."""
    components = tuple(round(value, 2) for value in style.colour.components)
    return (0.0,) if components in ((0, 0, 0), (0, 0, 0, 1)) else components


def _even_out(pieces: list[_Piece], keys: list[tuple[object, ...] | None], base: tuple[object, ...]) -> None:
    """A word has one style. Atoms and lone punctuation take that of their neighbours, which saves pairs."""
    for at in range(len(pieces) - 1, 0, -1):
        piece, before = pieces[at], pieces[at - 1]
        key, other = keys[at], keys[at - 1]
        if (
            key != other
            and key
            and other
            and not piece.space
            and in_word(piece.text[:1])
            and in_word(before.text[-1:])
        ):
            first = at - 1
            while (
                first
                and not pieces[first].space
                and pieces[first - 1].text[-1:].isalnum()
                and at - first < 30
            ):
                first -= 1
            if key[-1] == other[-1]:
                for each in range(first, at):
                    keys[each], pieces[each].style = key, piece.style
    stop = 0
    for is_word, group in itertools.groupby(
        [
            bool(key and (key[-1] or any(map(str.isalnum, piece.text))))
            for key, piece in zip(keys, pieces, strict=True)
        ]
    ):
        start, stop = stop, stop + len(list(group))
        if not is_word:
            left, right = keys[start - 1] if start else None, keys[stop] if stop < len(keys) else None
            for at in range(start, stop):
                is_linked_alike = left and left == right and (keys[at] == left or not left[-1])
                if is_linked_alike and (
                    keys[at] is None
                    or keys[at] == left
                    or (len(pieces[at].text) == 1 and pieces[at].text in "-’'")
                ):
                    keys[at] = left
                elif keys[at] is None or keys[at] not in (left, right):
                    keys[at] = base


def _is_run_in(heading: Sequence[_Piece], after: _Piece) -> bool:
    """A model drops a heading that seems to be the start of the next sentence."""
    style, text = heading[0].style, "".join(piece.space + piece.text for piece in heading)
    if not style or not (style.face.bold or style.face.italic) or text.count(" ") >= _LONGEST_RUN_IN:
        return False
    if not after.space or not (after.atom or after.text[0].isupper() or after.text[0].isdigit()):
        return False
    is_closed = text.endswith((":", ".")) and style.face.bold
    return is_closed or after.gap > 0.65 or (style.face.bold and after.text.istitle() and text.count(" ") > 0)


def _decorated(
    style: Style,
    run: Run,
    line: TextLine,
    rules: Sequence[tuple[Rect, Drawing]],
    links: Sequence[tuple[Rect, Link]],
    drawings: list[Drawing],
) -> Style:
    middle = (run.left + run.right) / 2
    own = tuple(link for rect, link in links if rect.left < middle < rect.right)[:1]
    if own and not run.text[0].isalnum():  # A link's rectangle is a little wider than its words.
        own = tuple(link for rect, link in links if rect.left + 1 < middle < rect.right - 1 and link in own)
    underline = strike = False
    for rect, drawing in rules:
        if min(rect.right, run.right) - max(rect.left, run.left) > 0.3 * min(
            run.right - run.left, rect.width * 2
        ):
            height = (rect.bottom + rect.top) / 2 - line.baseline
            if height < 0.5 * line.size:
                underline, strike = underline or height < 0.1 * line.size, strike or height >= 0.1 * line.size
                drawings.append(drawing)
    return (
        replace(style, links=own, underline=underline, strike=strike) if own or underline or strike else style
    )


def _atom(
    line: TextLine,
    start: int,
    stop: int,
    rules: Sequence[tuple[Rect, Drawing]],
    links: Sequence[tuple[Rect, Link]],
) -> Atom:
    runs = line.runs[start:stop]
    left, right = min(run.left for run in runs), max(run.right for run in runs)
    # Accents and overprinted copies, and the glyphs that `ActualText` has put under one run.
    runs += [run for run in line.others if run.text != " " and left <= (run.left + run.right) / 2 <= right]
    reach = 0.3 * line.size
    own = [
        (rect, drawing) for rect, drawing in rules if rect.left > left - reach and rect.right < right + reach
    ]
    rects = [run.rect for run in runs] + [rect for rect, _ in own]
    lefts, bottoms, rights, tops = zip(*rects, strict=True)
    rect = Rect(min(lefts), min(bottoms), max(rights), max(tops))
    linked = [
        link
        for each, link in links
        if left - 1 < (each.left + each.right) / 2 < right + 1 and each.width < right - left + line.size
    ]
    text = with_scripts(line, start, stop)
    return Atom(runs, [drawing for _, drawing in own], linked, rect, line.baseline, text)
