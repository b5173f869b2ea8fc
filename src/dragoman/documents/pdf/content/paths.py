"""Turns painted paths into the rules, fills and shapes that divide text and stand in its way."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

from dragoman.documents.pdf.geometry import Matrix, Rect
from dragoman.documents.pdf.layout import DrawingKind, State

Point = tuple[float, float]

_THICKEST_RULE = 3.0
_SLANT = 0.3
_MOST_SIDES = 12
"""Of a stroked line that is given side by side, like a box with round corners. A longer one is a graph."""


class Path:
    """As it is being built, in page space."""

    def __init__(self, start: int) -> None:
        self.start = start
        self.subpaths: list[list[Point]] = []
        self.is_curved = False
        self.clips = False

    def add(self, operator: bytes, values: Sequence[float], ctm: Matrix) -> None:
        if operator == b"h":
            if self.subpaths:
                self.subpaths[-1].append(self.subpaths[-1][0])
            return
        if operator == b"re" and len(values) == 4:
            x, y, width, height = values
            values = x, y, x + width, y, x + width, y + height, x, y + height, x, y
        a, b, c, d, e, f = ctm
        pairs = zip(values[:10:2], values[1:10:2], strict=False)
        points = [(a * x + c * y + e, b * x + d * y + f) for x, y in pairs]
        if operator in (b"m", b"re") or not self.subpaths:
            self.subpaths += [points] if points else []
        else:
            self.subpaths[-1] += points
            self.is_curved = self.is_curved or operator != b"l"

    def bounds(self) -> Rect:
        return _around(itertools.chain.from_iterable(self.subpaths))

    def filled(self) -> Iterator[tuple[DrawingKind, Rect]]:
        for points in self.subpaths:
            if len(points) > 2:
                rect = _around(points)
                if min(rect.width, rect.height) <= _THICKEST_RULE < max(rect.width, rect.height) * 1.2:
                    yield "rule", rect
                elif len(points) <= 6 and all(
                    itertools.starmap(_is_upright, itertools.pairwise([*points, points[0]]))
                ):
                    yield "fill", rect
                else:
                    yield "shape", rect

    def stroked(self, state: State) -> Iterator[tuple[DrawingKind, Rect]]:
        a, b, c, d, _, _ = state.ctm
        half = max(abs(state.line_width) * math.sqrt(abs(a * d - b * c)), 0.1) / 2
        for points in self.subpaths:
            whole = _around(points)
            is_box = sum(itertools.starmap(_is_upright, itertools.pairwise(points))) >= 0.6 * (
                len(points) - 1
            )
            if not is_box or (self.is_curved and max(whole.width, whole.height) < 2 * _MOST_SIDES):
                yield "shape", whole
                continue
            for side in itertools.pairwise(points):
                left, bottom, right, top = rect = _around(side)
                if not _is_upright(*side):
                    yield "shape", rect
                elif rect.width > rect.height:
                    yield "rule", Rect(left, bottom - half, right, top + half)
                elif rect.height:
                    yield "rule", Rect(left - half, bottom, right + half, top)


def _is_upright(start: Point, end: Point) -> bool:
    return abs(start[0] - end[0]) < _SLANT or abs(start[1] - end[1]) < _SLANT


def _around(points: Iterable[Point]) -> Rect:
    xs, ys = zip(*points, strict=True)
    return Rect(min(xs), min(ys), max(xs), max(ys))
