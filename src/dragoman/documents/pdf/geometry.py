"""Matrices and rectangles.

Lengths are in points. *Page space* is a page's default user space, before any `/Rotate`, with y upwards.
Text stands in a *frame*: page space turned by the text's `angle`, so that its lines run along x.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

Matrix = tuple[float, float, float, float, float, float]
IDENTITY: Matrix = (1.0, 0.0, 0.0, 1.0, 0.0, 0.0)


def multiply(first: Matrix, then: Matrix) -> Matrix:
    a, b, c, d, e, f = first
    g, h, i, j, k, m = then
    return a * g + b * i, a * h + b * j, c * g + d * i, c * h + d * j, e * g + f * i + k, e * h + f * j + m


def inverse(matrix: Matrix) -> Matrix:
    a, b, c, d, e, f = matrix
    det = a * d - b * c or 1.0
    return d / det, -b / det, -c / det, a / det, (c * f - d * e) / det, (b * e - a * f) / det


def rotation(angle: float) -> Matrix:
    """From the frame of `angle`, in degrees anticlockwise, to page space. `rotation(-angle)` leads back."""
    cos, sin = round(math.cos(math.radians(angle)), 12), round(math.sin(math.radians(angle)), 12)
    return cos, sin, -sin, cos, 0.0, 0.0


class Rect(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.top - self.bottom

    def through(self, matrix: Matrix) -> "Rect":
        """The smallest upright rectangle around its image."""
        a, b, c, d, e, f = matrix
        left, bottom, right, top = self
        xs = a * left + c * bottom, a * left + c * top, a * right + c * bottom, a * right + c * top
        ys = b * left + d * bottom, b * left + d * top, b * right + d * bottom, b * right + d * top
        return Rect(min(xs) + e, min(ys) + f, max(xs) + e, max(ys) + f)

    def within(self, other: "Rect") -> "Rect":
        """The part that both share. Its width or height is negative if there is none."""
        return Rect(
            max(self[0], other[0]), max(self[1], other[1]), min(self[2], other[2]), min(self[3], other[3])
        )


def around(rects: Iterable[Rect]) -> Rect:
    lefts, bottoms, rights, tops = zip(*rects, strict=True)
    return Rect(min(lefts), min(bottoms), max(rights), max(tops))


def holds(outer: Rect, inner: Rect, slack: float) -> bool:
    return min(inner[0] - outer[0], inner[1] - outer[1], outer[2] - inner[2], outer[3] - inner[3]) >= -slack


def meet(one: Rect, other: Rect) -> bool:
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]


def lines_up(one: Rect, other: Rect, slack: float = 1.0) -> bool:
    """They share their left edge, their right edge or their middle, as cells of one column do."""
    left, right = one.left - other.left, one.right - other.right
    return min(abs(left), abs(right), abs(left + right) / 2) < slack
