"""A page as the text of one direction sees it: its lines and drawings, found by their place."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from dragoman.documents.pdf.analysis.bands import Bands
from dragoman.documents.pdf.geometry import Rect, rotation
from dragoman.documents.pdf.layout import ASCENT, DESCENT, Colour, Drawing, Run

_NEXT_LINE = 2.6
_JOINT = 0.2
"""In points, the widest gap between two rules that meet."""


@dataclass(eq=False, slots=True)
class TextLine:
    runs: list[Run]
    """Those that have text, in the order in which they are read."""
    others: list[Run]
    """Spaces, accents that have been composed, and overprinted copies."""
    left: float
    right: float
    baseline: float
    size: float
    order: int
    is_leader: bool = False
    spaces: list[bool] = field(default_factory=list)
    """For each run, whether a space comes before it."""
    text: str = ""
    label: str = ""
    label_rect: Rect | None = None
    """Of a bullet or a number that has been taken off its start."""
    is_in_row: bool = False
    """It was painted just before or after another at its height, as cells are."""

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def middle(self) -> float:
        """The height that runs through all its letters."""
        return self.baseline + 0.3 * self.size

    @property
    def rect(self) -> Rect:
        return Rect(
            self.left, self.baseline - DESCENT * self.size, self.right, self.baseline + ASCENT * self.size
        )


class Frame:
    """A page as it is seen by the text of one direction."""

    def __init__(self, angle: float, crop: Rect, drawings: Iterable[Drawing]) -> None:
        self.angle = angle
        self.from_page, self.to_page = rotation(-angle), rotation(angle)
        self.crop = crop.through(self.from_page)
        self.drawings: Bands[tuple[Rect, Drawing]] = Bands()
        self.lines: Bands[TextLine] = Bands()
        self.bold: set[Run] = set()
        """Those that are overprinted to look so."""
        self.colours: dict[Run, Colour] = {}
        """That of its outline or shadow, for a run that would be too pale to read without it."""
        for drawing in drawings:
            rect = drawing.rect.through(self.from_page) if angle else drawing.rect
            self.drawings.add((rect, drawing), rect.bottom, rect.top)

    def walls(self, height: float) -> list[float]:
        """Where upright rules cross this height."""
        return [
            (rect.left + rect.right) / 2
            for rect, drawing in self.drawings.at(height)
            if drawing.kind == "rule" and rect.bottom < height < rect.top and rect.height > rect.width
        ]

    def cell_around(self, line: TextLine) -> tuple[float, float] | None:
        """The nearest upright rules on its left and right, if it has both."""
        walls = self.walls(line.middle)
        before, after = [x for x in walls if x < line.left + 1], [x for x in walls if x > line.right - 1]
        return (max(before), min(after)) if before and after else None

    def is_border(self, rule: Rect) -> bool:
        """Whether a level rule ends at an upright one, as a cell's does and no underline does."""
        bottom, top = rule.bottom - _JOINT, rule.top + _JOINT
        return any(
            drawing.kind == "rule"
            and rect.height > 3 * rect.width
            and rect.bottom < top
            and rect.top > bottom
            and any(rect.left - _JOINT < end < rect.right + _JOINT for end in (rule.left, rule.right))
            for rect, drawing in self.drawings.between(bottom, top)
        )

    def neighbours(self, line: TextLine, side: int) -> list[TextLine]:
        """Those of the nearest row above it (1) or below it (-1) that reach over it."""
        near, far = (line.baseline + side * step * line.size for step in (0.7, _NEXT_LINE))
        low, high = min(near, far), max(near, far)
        found = [
            other
            for other in self.lines.between(low, high)
            if low < other.baseline < high and other.left < line.right and other.right > line.left
        ]
        nearest = min((abs(other.baseline - line.baseline) for other in found), default=0)
        return [other for other in found if abs(other.baseline - line.baseline) < nearest + 0.3 * line.size]

    def index(self, lines: Iterable[TextLine]) -> None:
        self.lines = Bands()
        for line in lines:
            self.lines.add(line, line.baseline, line.baseline)
