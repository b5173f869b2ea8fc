"""Turns painted paths into the rules, fills and shapes that divide text and stand in its way."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, Literal, TypeVar

from dragoman.documents.pdf.layout import Matrix, Rect, State

Point = tuple[float, float]
Kind = Literal["rule", "fill", "shape"]
T = TypeVar("T")

_THICKEST_RULE = 3.0
_SLANT = 0.3
_MOST_SIDES = 12
"""Of a stroked line that is given side by side, like a box with round corners. A longer one is a graph."""
_BAND, _MOST_BANDS, _MOST_IN_BAND = 12.0, 400, 600
_MOST_WORK = 12_000_000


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

    def filled(self) -> Iterator[tuple[Kind, Rect]]:
        for points in self.subpaths:
            if len(points) > 2:
                rect = _around(points)
                if min(rect.width, rect.height) <= _THICKEST_RULE < max(rect.width, rect.height) * 1.2:
                    yield "rule", rect
                elif len(points) <= 6 and all(itertools.starmap(_is_upright, _sides([*points, points[0]]))):
                    yield "fill", rect
                else:
                    yield "shape", rect

    def stroked(self, state: State) -> Iterator[tuple[Kind, Rect]]:
        a, b, c, d, _, _ = state.ctm
        half = max(abs(state.line_width) * math.sqrt(abs(a * d - b * c)), 0.1) / 2
        for points in self.subpaths:
            whole = _around(points)
            is_box = sum(itertools.starmap(_is_upright, _sides(points))) >= 0.6 * (len(points) - 1)
            if not is_box or (self.is_curved and max(whole.width, whole.height) < 2 * _MOST_SIDES):
                yield "shape", whole
                continue
            for side in _sides(points):
                left, bottom, right, top = rect = _around(side)
                if not _is_upright(*side):
                    yield "shape", rect
                elif rect.width > rect.height:
                    yield "rule", Rect(left, bottom - half, right, top + half)
                elif rect.height:
                    yield "rule", Rect(left - half, bottom, right + half, top)


def _sides(points: Sequence[Point]) -> Iterator[tuple[Point, Point]]:
    return itertools.pairwise(points)


def _is_upright(start: Point, end: Point) -> bool:
    return abs(start[0] - end[0]) < _SLANT or abs(start[1] - end[1]) < _SLANT


def _around(points: Iterable[Point]) -> Rect:
    xs, ys = zip(*points, strict=True)
    return Rect(min(xs), min(ys), max(xs), max(ys))


class CrowdedError(Exception):
    """A page has so much in one place that sorting it out would take very long."""


class Bands(Generic[T]):
    """Finds things by their height on the page. A crowded band forgets some, to keep searches short."""

    def __init__(self) -> None:
        self._bands: defaultdict[int, list[T]] = defaultdict(list)
        self._work = 0

    def add(self, thing: T, bottom: float, top: float) -> None:
        bands = _bands(bottom, top)
        self._count(len(bands))
        for band in bands:
            if len(self._bands[band]) < _MOST_IN_BAND:
                self._bands[band].append(thing)

    def at(self, height: float) -> Sequence[T]:
        """Those that reach this height, and some more."""
        found = self._bands.get(int(height // _BAND), ())
        self._count(len(found))
        return found

    def between(self, bottom: float, top: float) -> list[T]:
        """Those that reach between these heights, and some more. One may come several times."""
        bands = _bands(bottom, top)
        found = [thing for band in bands for thing in self._bands.get(band, ())]
        self._count(len(bands) + len(found))
        return found

    def _count(self, steps: int) -> None:
        self._work += steps
        if self._work > _MOST_WORK:
            raise CrowdedError


def _bands(bottom: float, top: float) -> range:
    return range(int(bottom // _BAND), int(top // _BAND) + 1)[:_MOST_BANDS]
