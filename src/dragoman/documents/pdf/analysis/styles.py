"""Gives a run its style, with the underlines, highlights and links that the page draws apart from it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from dragoman.documents.pdf.analysis.bands import Bands
from dragoman.documents.pdf.analysis.blocks import Block
from dragoman.documents.pdf.analysis.frames import Frame, TextLine
from dragoman.documents.pdf.analysis.lines import is_hanging
from dragoman.documents.pdf.analysis.paragraph_ends import looks_bold
from dragoman.documents.pdf.analysis.spelling import with_scripts
from dragoman.documents.pdf.geometry import Rect, around
from dragoman.documents.pdf.layout import Atom, Colour, Drawing, Face, Link, Run, Style
from dragoman.documents.pdf.objects import entry, resolved

_REGULAR = 400


class Look(NamedTuple):
    """What tells two styles apart. A link that is broken over two lines has two annotations."""

    face: Face
    size: int
    shade: tuple[float, ...]
    underline: bool
    strike: bool
    highlight: tuple[float, ...] | None
    target: object


class Trimmings(NamedTuple):
    """What lies along a line and belongs to its words, with its place in the line's frame."""

    rules: list[tuple[Rect, Drawing]]
    fills: list[tuple[Rect, Drawing]]
    links: list[tuple[Rect, Link]]


class Styler:
    def __init__(self, links: Sequence[Sequence[Link]]) -> None:
        """`links` has each page's."""
        self._links = links
        self._link_bands: dict[Frame, Bands[tuple[Rect, Link]]] = {}
        self._plain: dict[object, tuple[Style, Look]] = {}
        self.taken: set[Drawing] = set()
        """Those that already belong to a line."""

    def trimmings(self, line: TextLine, block: Block) -> Trimmings:
        """Drawings that end where the line does, or sooner, as no table's do."""
        size = line.size
        bottom, top = line.baseline - 0.42 * size, line.baseline + 1.05 * size
        left = line.label_rect.left if line.label_rect else line.left
        near = {
            drawing: rect
            for rect, drawing in block.frame.drawings.between(bottom, top)
            if drawing.use
            and left - 0.45 * size < rect.left < line.right
            and rect.right < line.right + 0.45 * size
        }
        found = Trimmings([], [], self._links_at(line, block))
        for drawing, rect in near.items():
            if drawing in self.taken:
                continue
            if drawing.kind == "rule" and bottom < (rect.bottom + rect.top) / 2 < top:
                if rect.left > left - 0.15 * size and _is_part_of_line(rect, line, block.frame):
                    found.rules.append((rect, drawing))
            elif _is_highlight(rect, drawing, line):
                found.fills.append((rect, drawing))
        return found

    def _links_at(self, line: TextLine, block: Block) -> list[tuple[Rect, Link]]:
        if block.frame not in self._link_bands:
            bands = self._link_bands[block.frame] = Bands()
            for link in self._links[block.page]:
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

    def plain(self, run: Run, line: TextLine, frame: Frame, weight: int) -> tuple[Style, Look]:
        """`weight` is the lightest in its paragraph. Beside light type, the regular weight is emphasis."""
        show = run.show
        state, font = show.state, show.font
        colour = frame.colours.get(run) or (state.stroke_colour if state.mode == 1 else state.colour)
        is_bold = looks_bold(run, frame) or weight < _REGULAR <= font.weight
        is_raised = run.baseline > line.baseline + 0.1 * line.size
        size = round(line.size if is_raised or abs(run.size - line.size) < 0.06 * line.size else run.size, 2)
        a, b, c, d, _, _ = show.matrix
        is_slanted = a * c + b * d > 0.1 * abs(a * d - b * c)
        key = font.face, is_bold, is_slanted, size, colour.components, id(colour.space), colour.opacity
        if key not in self._plain:
            face = font.face._replace(bold=is_bold, italic=font.face.italic or is_slanted)
            style = Style(face, size, colour)
            self._plain[key] = style, look_of(style)
        return self._plain[key]


def look_of(style: Style) -> Look:
    highlight = style.highlight.components if style.highlight else None
    target = _target(style.links[0]) if style.links else None
    return Look(
        style.face, round(style.size), _shade(style.colour), style.underline, style.strike, highlight, target
    )


def _shade(colour: Colour) -> tuple[float, ...]:
    """Black is black, in whichever space."""
    components = tuple(round(value, 2) for value in colour.components)
    return (0.0,) if components in ((0, 0, 0), (0, 0, 0, 1)) else components


def _target(link: Link) -> object:
    """Equal for links that lead to the same place."""
    action = entry(link.annotation, "/A")
    place = entry(action, "/URI") or entry(action, "/D") or entry(link.annotation, "/Dest")
    if isinstance(place, list) and place:
        return tuple(getattr(item, "idnum", None) or str(item) for item in place[:6])
    return place if isinstance(place, str | bytes) and place else id(resolved(link.annotation))


def _is_part_of_line(rule: Rect, line: TextLine, frame: Frame) -> bool:
    """Between two lines, it is the bar or root of a formula in the lower, or else underlines the upper."""
    if rule.height >= min(0.15 * line.size, rule.width) or frame.is_border(rule):
        return False
    if rule.bottom >= line.baseline + 0.55 * line.size:
        return _is_bar(rule, line)
    return rule.top > line.baseline or not any(_is_bar(rule, below) for below in frame.neighbours(line, -1))


def _is_bar(rule: Rect, line: TextLine) -> bool:
    edges = (edge for run in line.runs if run.show.font.is_math for edge in (run.left, run.right))
    return rule.bottom < line.baseline + 1.05 * line.size and any(
        abs(rule.left - edge) < 0.5 for edge in edges
    )


def _is_highlight(rect: Rect, drawing: Drawing, line: TextLine) -> bool:
    size = line.size
    is_behind = (
        rect.bottom < line.baseline and rect.top > line.baseline + 0.55 * size and rect.height < 1.7 * size
    )
    is_cell = line.is_in_row and rect.left < line.left - 0.05 * size and rect.right > line.right + 0.05 * size
    return is_behind and not is_cell and drawing.kind != "image" and drawing.order < line.runs[-1].show.order


def trimmed(style: Style, run: Run, line: TextLine, trimmings: Trimmings, drawings: list[Drawing]) -> Style:
    """The drawings that the new style stands for are added to `drawings`."""
    middle = (run.left + run.right) / 2
    margin = 0 if run.text[0].isalnum() else 1  # A link's rectangle is a little wider than its words.
    for rect, link in trimmings.links:
        if rect.left + margin < middle < rect.right - margin and not style.links:
            style = replace(style, links=(link,))
    for rect, drawing in trimmings.rules:
        shared = min(rect.right, run.right) - max(rect.left, run.left)
        height = ((rect.bottom + rect.top) / 2 - line.baseline) / line.size
        if shared > 0.3 * min(run.right - run.left, 2 * rect.width) and height < 0.5:
            style = replace(style, underline=True) if height < 0.1 else replace(style, strike=True)
            drawings.append(drawing)
    for rect, drawing in trimmings.fills:
        if drawing.kind == "fill" and rect.left < middle < rect.right:
            style = style if drawing.is_masked else replace(style, highlight=drawing.colour)
            drawings.append(drawing)
    return style


def _ink(run: Run, line: TextLine) -> Rect:
    """A sign that hangs reaches down from its baseline, and a large one is centred on the line's axis."""
    if not is_hanging(run) or run.baseline < line.baseline + 0.5 * run.size:
        return run.rect
    axis = line.baseline + 0.25 * line.size
    bottom = 2 * axis - run.baseline if run.show.font.has_large_signs else run.baseline - 0.96 * run.size
    return Rect(run.left, bottom, run.right, run.baseline + 0.04 * run.size)


def atom_of(line: TextLine, start: int, stop: int, trimmings: Trimmings) -> Atom:
    runs = line.runs[start:stop]
    left, right = min(run.left for run in runs), max(run.right for run in runs)
    # Accents and overprinted copies, and the glyphs that `ActualText` has put under one run.
    runs += [run for run in line.others if run.text != " " and left <= (run.left + run.right) / 2 <= right]

    def is_within(rect: Rect, reach: float) -> bool:
        is_over = left - 1 < (rect.left + rect.right) / 2 < right + 1
        return is_over and rect.left > left - reach * line.size and rect.right < right + reach * line.size

    own = [each for each in (*trimmings.fills, *trimmings.rules) if is_within(each[0], 0.5)]
    ink = around([_ink(run, line) for run in runs] + [rect for rect, each in own if each.kind == "rule"])
    with_backgrounds = around([ink, *(rect for rect, _ in own)])
    rect = ink._replace(left=with_backgrounds.left, right=with_backgrounds.right)
    links = [link for each, link in trimmings.links if is_within(each, 0.7)]
    return Atom(
        runs, [drawing for _, drawing in own], links, rect, line.baseline, with_scripts(line, start, stop)
    )
