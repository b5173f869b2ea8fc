"""How far a text box may grow before it meets other text, a drawing, or the end of its background or page."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dragoman.documents.pdf.geometry import Rect, around, holds, rotation
from dragoman.documents.pdf.layout import ASCENT, DESCENT, Drawing, TextBox

Width = Literal["own", "column", "free"]
_ART, _KEPT = -1, -2
"""The owners of obstacles that are no text box's."""
_WIDEST_MARGIN = 0.1
"""As a share of the page. Text may grow into the rest of a wider one."""
_NARROWEST_MARGIN = 6.0
_MOST_NOTCHES = 2000
"""A box with more obstacles than this in its room has none."""
_MOST_LAYERS = 60
"""Of the areas under one box, those that are looked at."""


@dataclass(frozen=True)
class Room:
    """Where the lines of some boxes may stand, in their frame."""

    rect: Rect
    notches: Sequence[tuple[Rect, bool]]
    """What juts into it, and whether from the left."""
    below: TextBox | None
    """The box that ends it, if one does."""
    is_roofed: bool
    """A rule or the edge of its background is over it, as in a table's cell."""
    is_centred: bool
    """The source stands midway between two of those."""
    last_fill: int = -1
    """The place in the page's order of the last area that is painted where the source's lines are."""


def line_rects(box: TextBox, above: float = ASCENT, below: float = DESCENT) -> list[Rect]:
    return [Rect(left, y - below * box.size, right, y + above * box.size) for left, right, y in box.lines]


class FreeSpace:
    """One page, as text at one angle sees it.

    `boxes` are those to be set anew. Each holds its old place until it `claim`s a new one, so whatever
    grows first, the others can still stay as they are. `fixed` is all other text, in page space.
    """

    def __init__(
        self,
        crop: Rect,
        angle: float,
        boxes: Sequence[TextBox],
        fixed: Iterable[Rect],
        drawings: Sequence[Drawing],
    ) -> None:
        self._angle, self._turn, self._drawings = angle, rotation(-angle), drawings
        self._boxes, self._numbers = boxes, {box: number for number, box in enumerate(boxes)}
        rows = [(*each.rect.through(self._turn), _ART) for each in self._drawings]
        texts = [(*rect.through(self._turn), _KEPT) for rect in fixed]
        for number, box in enumerate(boxes):
            rects = line_rects(box)
            if len(rects) > 2:  # Nothing is to grow into the gaps at the ends of its lines.
                rects.append(around(rects[1:]))
            texts += [(*rect, number) for rect in rects]
        table = np.array(rows + texts, float).T.copy()
        self._sides, self._owners = table[:4], table[4].astype(int)
        self._count = len(self._owners)
        self._is_area = np.array([each.kind != "rule" for each in self._drawings], bool)
        self._claimed: set[int] = set()
        share = DESCENT / (ASCENT + DESCENT)
        kept = [bottom + share * (top - bottom) for _, bottom, _, top, owner in texts if owner == _KEPT]
        self._starts = np.array([box.lines[0].baseline for box in boxes] + kept)
        self._limits = _margins(crop.through(self._turn), around(Rect(*row[:4]) for row in texts))

    def claim(self, box: TextBox, rects: Sequence[Rect]) -> None:
        """Its old place is free from now on."""
        number = self._numbers[box]
        self._sides[:, np.flatnonzero(self._owners == number)] = np.nan  # It then meets nothing.
        start, self._count = self._count, self._count + len(rects)
        if self._count > len(self._owners):
            more = len(rects) + len(self._boxes)
            self._sides = np.concatenate([self._sides, np.full((4, more), np.nan)], axis=1)
            self._owners = np.concatenate([self._owners, np.full(more, _KEPT)])
        self._sides[:, start : self._count] = np.array(rects, float).reshape(-1, 4).T
        self._owners[start : self._count] = number
        self._claimed.add(number)

    def is_in_a_row(self, box: TextBox) -> bool:
        """Other text, an icon or a blank to fill in is level with its first line, and may belong with it."""
        baseline, size = box.lines[0].baseline, box.size
        _, bottoms, _, tops = self._sides[:, : len(self._drawings)]
        is_level = (
            (tops > baseline - 0.3 * size) & (bottoms < baseline + 0.6 * size) & (tops - bottoms < 5 * size)
        )
        return bool(is_level.any() or (abs(self._starts - baseline) < 0.15 * size).sum() > 1)

    def room(self, boxes: Sequence[TextBox], width: Width) -> Room:
        """For boxes that stand one below the other."""
        size, align = boxes[0].size, boxes[-1].align
        own = around(rect for box in boxes for rect in (box.rect, *line_rects(box)))
        if self._angle % 90:  # Upright rectangles say too little about what lies beside slanting text.
            return Room(own, (), None, False, False)
        cores = [rect for box in boxes for rect in line_rects(box, 0.5, -0.05)]
        cores = [Rect(r.left + 0.15 * size, r.bottom, r.right - 0.15 * size, r.top) for r in cores]
        core = around(cores)
        lefts, bottoms, rights, tops = self._sides
        counts = np.ones(len(lefts), bool)
        for box in boxes:
            counts &= self._owners != self._numbers[box]
        is_level = (bottoms < core.top) & (tops > core.bottom)
        is_across = (lefts < core.right) & (rights > core.left)
        met = np.flatnonzero(counts & is_level & is_across)
        under = self._touching(met, cores)
        # What the source's lines already overlap is no obstacle, but for a stray character among them.
        is_stray = (rights[under] - lefts[under] < 2 * size) & (tops[under] - bottoms[under] < 1.2 * size)
        counts[under[~is_stray | (self._owners[under] == _ART)]] = False
        drawn = under[under < len(self._drawings)]
        areas = drawn[self._is_area[drawn]][-_MOST_LAYERS:].tolist()
        ground = self._background(areas, core, size, counts)
        clip = around(run.show.state.clip for box in boxes for run in box.runs).through(self._turn)
        frame = ground.within(clip) if ground else clip

        def nearest(chosen: np.ndarray, gaps: np.ndarray, to_frame: float) -> tuple[float, int]:
            among = np.flatnonzero(counts & chosen)
            if len(among):
                at = among[gaps[among].argmin()]
                if gaps[at] < to_frame:
                    return max(0.0, float(gaps[at])), int(self._owners[at])
            return max(0.0, to_frame), _ART

        to_left = nearest(is_level & (rights <= core.left), own.left - rights, own.left - frame.left)
        to_right = nearest(is_level & (lefts >= core.right), lefts - own.right, frame.right - own.right)
        up, roof = nearest(is_across & (bottoms >= core.top), bottoms - own.top, frame.top - own.top)
        down, floor = nearest(is_across & (tops <= core.bottom), own.bottom - tops, own.bottom - frame.bottom)
        limits = self._limits.within(Rect(boxes[0].sides[0], -np.inf, boxes[0].sides[1], np.inf))
        if width != "free":
            columns = [box.column or (box.rect.left, box.rect.right) for box in boxes if width == "column"]
            sides = [(own.left, own.right), *columns]
            limits = limits.within(
                Rect(
                    min(each[0] for each in sides), limits.bottom, max(each[1] for each in sides), limits.top
                )
            )
        leftwards = min(self._sideways(*to_left, size, "right"), max(0.0, own.left - limits.left))
        rightwards = min(self._sideways(*to_right, size, "left"), max(0.0, limits.right - own.right))
        if align == "centre":
            leftwards = rightwards = min(leftwards, rightwards)
        rect = Rect(
            max(own.left - leftwards * (align in ("right", "centre")), clip.left),
            min(own.bottom, max(own.bottom - _upright(down, floor, size), limits.bottom)),
            min(own.right + rightwards * (align != "right"), clip.right),
            max(own.top, min(own.top + _upright(up, roof, size), limits.top)),
        )
        is_inside = (lefts < rect.right) & (rights > rect.left) & (bottoms < rect.top) & (tops > rect.bottom)
        jutting = np.flatnonzero(is_inside & counts & (is_level == is_across)).tolist()
        if len(jutting) > _MOST_NOTCHES:
            return Room(own._replace(right=own.left), (), None, False, False)
        notches = [_notch(self._rect(at), own, cores, size) for at in jutting]
        is_roofed = roof == _ART and up < 4 * size
        is_centred = is_roofed and floor == _ART and abs(up - down) < 0.3 * size + 0.1 * up
        below = self._boxes[floor] if floor >= 0 else None
        last_fill = max((self._drawings[at].order for at in areas), default=-1)
        return Room(rect, notches, below, is_roofed, is_centred, last_fill)

    def _touching(self, among: np.ndarray, rects: Sequence[Rect]) -> np.ndarray:
        lefts, bottoms, rights, tops = self._sides[:, among]
        touches = np.zeros(len(among), bool)
        for left, bottom, right, top in rects if len(among) else ():
            touches |= (lefts < right) & (rights > left) & (bottoms < top) & (tops > bottom)
        return among[touches]

    def _rect(self, at: int) -> Rect:
        return Rect(*self._sides[:, at].tolist())

    def _background(self, areas: Sequence[int], core: Rect, size: float, counts: np.ndarray) -> Rect | None:
        """The coloured area or picture on which the text stands. Fills of its colour cease to count."""
        drawings = self._drawings
        ground, shown = None, None

        def blends(drawing: Drawing) -> bool:
            if drawing.kind != "fill":
                return False
            return (
                shown.kind == "fill" and shown.colour == drawing.colour if shown else drawing.colour.is_white
            )

        for at in sorted(areas, key=lambda at: drawings[at].order):
            drawing = drawings[at]
            if not blends(drawing):
                # Word processors shade a paragraph line by line.
                alike = [
                    each
                    for each in areas
                    if drawing.kind == "fill" and drawings[each].colour == drawing.colour
                ]
                rect = around(self._rect(each) for each in (at, *alike))
                if holds(rect, core, 0.2 * size):
                    ground, shown = rect.within(ground or rect), drawing
        last = max((drawings[at].order for at in areas), default=-1)
        for at in np.flatnonzero(self._is_area).tolist() if len(drawings) < 200 else ():
            if drawings[at].order <= last and blends(drawings[at]):
                counts[at] = False
        return ground

    def _sideways(self, gap: float, owner: int, size: float, growing: str) -> float:
        """A neighbour that has yet to grow this way is left half of the gap."""
        if owner == _ART:
            return max(0.0, gap - min(0.6 * size, max(0.2 * size, 0.15 * gap)))
        free = max(0.0, gap - min(1.2 * size, max(0.5 * size, 0.3 * gap)))
        is_rival = owner >= 0 and owner not in self._claimed
        towards = ("right", "centre") if growing == "left" else ("left", "centre")
        return free / 2 if is_rival and self._boxes[owner].align in towards else free


def _upright(gap: float, owner: int, size: float) -> float:
    """Enough of a gap stays to keep two paragraphs apart."""
    least, share, most = (0.08, 0.35, 0.6) if owner == _ART else (0.2, 0.55, 1.3)
    return max(0.0, gap - min(most * size, max(least * size, share * gap)))


def _notch(rect: Rect, own: Rect, cores: Sequence[Rect], size: float) -> tuple[Rect, bool]:
    middle = (rect.bottom + rect.top) / 2
    line = min(cores, key=lambda each: abs(each.bottom + each.top - 2 * middle))
    is_left = rect.left + rect.right < line.left + line.right
    is_beside = rect.right <= own.left + 0.15 * size or rect.left >= own.right - 0.15 * size
    gap = line.left - rect.right if is_left else rect.left - line.right
    across = 0.5 * size if is_beside else min(0.5 * size, max(0.0, gap - 0.15 * size))
    up = 0.3 * size * is_beside  # So that no rule slips between two lines.
    return Rect(rect.left - across, rect.bottom - up, rect.right + across, rect.top + up), is_left


def _margins(page: Rect, text: Rect) -> Rect:
    """A wide margin may shrink to the width of the opposite one. The foot of a full page stays level."""
    across = min(text.left - page.left, page.right - text.right, _WIDEST_MARGIN * page.width)
    up = min(text.bottom - page.bottom, page.top - text.top, _WIDEST_MARGIN * page.height)
    across, up = max(across, _NARROWEST_MARGIN), max(up, _NARROWEST_MARGIN)
    is_full = text.bottom - page.bottom < 1.3 * _WIDEST_MARGIN * page.height
    bottom = max(page.bottom + up, text.bottom) if is_full else page.bottom + up
    return Rect(page.left + across, bottom, page.right - across, page.top - up)
