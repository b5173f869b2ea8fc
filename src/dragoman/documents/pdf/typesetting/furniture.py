"""What stands beside a text box and must follow its words: an item's bullet, and the dots after an entry."""

import bisect
from collections.abc import Sequence
from typing import NamedTuple

from dragoman.documents.pdf.geometry import Rect, around, holds, meet, rotation
from dragoman.documents.pdf.layout import Drawing, PageLayout, Run, TextBox

_FARTHEST = 5.0
"""From its item, in type sizes."""
_FEWEST_DOTS = 5


class Bullet(NamedTuple):
    """It is either text or a drawing."""

    rect: Rect
    """In page space, as its page lists it."""
    runs: Sequence[Run] = ()
    drawing: Drawing | None = None


class Leader(NamedTuple):
    """The dots that lead from an entry in a table of contents to its page's number, or a form's blank."""

    rect: Rect
    """In its frame."""
    runs: Sequence[Run]
    character: str
    dots: int

    @property
    def end(self) -> float:
        """How far the words before it may reach. A few dots stay, and most of a blank."""
        return self.rect.right - max(2 * self.rect.height, 0.6 * self.rect.width * (self.character == "_"))


class Furniture:
    """That of one page."""

    def __init__(self, page: PageLayout) -> None:
        self._page = page
        runs = (part for show in page.shows for part in show.parts if isinstance(part, Run))
        self._runs = sorted(runs, key=lambda run: run.baseline)

    def bullet(self, box: TextBox) -> Bullet | None:
        """None if it cannot move: it is a picture, say, or is clipped, or a link lies over it."""
        page, (left, _, baseline), size = self._page, box.lines[0], box.size
        near = Rect(
            left - 2 * _FARTHEST * size, baseline - 0.5 * size, left + 0.2 * size, baseline + 1.2 * size
        )
        near, turn = near.through(rotation(box.angle)), rotation(-box.angle)
        found = [Bullet(rect) for rect in page.kept if holds(near, rect, 0)]
        found += [Bullet(each.rect, (), each) for each in page.drawings if holds(near, each.rect, 0)]
        if len(found) != 1 or box.angle % 90:
            return None
        [bullet] = found
        rect = bullet.rect.through(turn)
        if rect.right < left - _FARTHEST * size or any(
            holds(each.rect, bullet.rect, 3) for each in page.links
        ):
            return None
        if bullet.drawing:
            return bullet if bullet.drawing.use else None
        runs = [
            run
            for run in self._within(rect.bottom, rect.top, box)
            if rect.left - 0.1 <= run.left < rect.right - 0.1
        ]
        is_free = all(run.show.state.clip == box.runs[0].show.state.clip for run in runs)
        return bullet._replace(runs=runs) if runs and is_free else None

    def leader(self, box: TextBox) -> Leader | None:
        _, end, baseline = box.lines[-1]
        runs: list[Run] = []
        for run in self._within(baseline - 0.3 * box.size, baseline + 0.3 * box.size, box):
            if run.left > end - 0.1 and run.text.strip():
                if run.text.strip(" .…_") or run.left > end + 2 * box.size:
                    break
                runs.append(run)
                end = run.right
        text = "".join(run.text for run in runs).replace("…", "...").replace(" ", "")
        if len(text) < _FEWEST_DOTS or len(set(text)) > 1 or box.angle % 90 or box.align != "left":
            return None
        rect = around(run.rect for run in runs)
        on_page = rect.through(rotation(box.angle))
        if any(each.kind == "field" and meet(each.rect, on_page) for each in self._page.drawings):
            return None
        return Leader(rect, runs, text[0], len(text))

    def _within(self, bottom: float, top: float, box: TextBox) -> list[Run]:
        """The runs in the box's frame whose baselines lie between the two, from left to right."""
        start, stop = (bisect.bisect(self._runs, y, key=lambda run: run.baseline) for y in (bottom, top))
        runs = (run for run in self._runs[start:stop] if run.show.angle == box.angle)
        return sorted(runs, key=lambda run: run.left)
