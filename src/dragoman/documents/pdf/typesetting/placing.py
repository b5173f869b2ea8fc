"""Places the lines of one or more boxes in a given room, at a given size and tightness."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dragoman.documents.pdf.geometry import Rect
from dragoman.documents.pdf.layout import ASCENT, DESCENT, TextBox
from dragoman.documents.pdf.typesetting.flows import Flow
from dragoman.documents.pdf.typesetting.free_space import Room
from dragoman.documents.pdf.typesetting.furniture import Bullet, Leader

_LEAST_LEADING = 1.08
"""In type sizes, unless the source has less."""


class Setting(NamedTuple):
    scale: float
    width: float
    leading: float


class SetLine(NamedTuple):
    """A flow's words from `start` to `stop`, and the stretch in which they are to be aligned."""

    start: int
    stop: int
    left: float
    right: float
    baseline: float


class SetBox(NamedTuple):
    flow: Flow
    box: TextBox
    setting: Setting
    lines: Sequence[SetLine]

    @property
    def rise(self) -> float:
        """Of its first line, over the source's."""
        return self.lines[0].baseline - self.box.lines[0].baseline if self.lines else 0.0

    @property
    def leader(self) -> Leader | None:
        return self.flow.leader if self.box is self.flow.boxes[-1] else None

    @property
    def moved_bullet(self) -> Bullet | None:
        return self.flow.bullet if self.box is self.flow.boxes[0] and abs(self.rise) > 0.01 else None


@dataclass(eq=False)
class Share:
    """The words of a flow that fall to one of its boxes. Unless it is the last, it may take up to `most`."""

    flow: Flow
    box: TextBox
    start: int
    least: int
    most: int
    next: "Share | None" = None
    is_in_a_row: bool = False
    is_indented: bool = False
    """It is among paragraphs whose first lines are, so a second line would start further left."""


def set_stack(shares: Sequence[Share], room: Room, setting: Setting) -> list[SetBox] | None:
    """It starts on the source's baseline, or as little above it as it must."""
    first = shares[0]
    box, size = first.box, first.box.size * setting.scale
    top = box.lines[0].baseline
    highest = max(top, room.rect.top - ASCENT * size)
    if not room.is_roofed:
        rise = box.leading if first.flow.role == "heading" else 0.25 * box.size
        highest = top if first.is_in_a_row else min(highest, top + rise)
    if first.flow.is_pinned:
        highest = top
    boxes = _set_from(top, shares, room, setting, keeps_places=True)
    if not boxes and len(shares) > 1:
        boxes = _set_from(top, shares, room, setting)
    if boxes and not (room.is_centred and len(shares) == 1):
        return boxes
    if not boxes and highest > top:
        boxes = _set_from(highest, shares, room, setting)
    if not boxes or not boxes[-1].lines or not boxes[0].lines:
        return boxes
    height = boxes[0].lines[0].baseline - boxes[-1].lines[-1].baseline
    wanted = top
    if room.is_centred:
        wanted += (height - top + shares[-1].box.lines[-1].baseline) / 2
    wanted = min(highest, max(wanted, room.rect.bottom + DESCENT * size + height))
    return _set_from(wanted, shares, room, setting) or boxes


def _set_from(
    baseline: float, shares: Sequence[Share], room: Room, setting: Setting, keeps_places: bool = False
) -> list[SetBox] | None:
    boxes: list[SetBox] = []
    for at, share in enumerate(shares):
        own = share.box.lines[0].baseline
        if at:
            before = shares[at - 1].box
            gap = before.lines[-1].baseline - own
            least = min(gap, share.box.size) if share.flow.bullet else 0.0  # A bullet keeps its size.
            baseline -= max(least, _leading(gap, share.box.size, setting))
            if keeps_places:  # Paragraphs with no space between them close up a small hole.
                is_close = gap < 1.15 * max(before.leading, share.box.leading) and not share.next
                baseline = min(baseline, own + 3 * gap * is_close)
        lines = _set_lines(share, baseline, room, setting)
        if lines is None:
            return None
        boxes.append(SetBox(share.flow, share.box, setting, lines))
        baseline = lines[-1].baseline if lines else baseline
    return boxes


def _leading(source: float, size: float, setting: Setting) -> float:
    return setting.scale * max(source * setting.leading, min(source, _LEAST_LEADING * size))


def _set_lines(share: Share, baseline: float, room: Room, setting: Setting) -> list[SetLine] | None:
    box, text, scale = share.box, share.flow.text, setting.scale
    size, leading = box.size * scale, _leading(box.leading, box.size, setting)
    first_left = rest_left = room.rect.left
    if box.align in ("left", "justify"):
        indent = share.flow.indent if box is share.flow.boxes[0] else box.lines[0].left
        rest = min((line.left for line in box.lines[1:]), default=indent)
        if len(box.lines) == 1 and share.is_indented:
            rest = room.rect.left
        first_left, rest_left = max(first_left, indent), max(rest_left, rest)
    lines: list[SetLine] = []
    start, depth = share.start, 0.0
    while start < share.most:
        if start >= share.least and baseline < box.lines[-1].baseline - 0.3 * leading:
            break
        left, right = rest_left if lines else first_left, room.rect.right
        drop, up, down = 0.0, 0.65 * size, 0.12 * size
        if room.notches:
            above, below = text.reach(start, text.line_end(start, (right - left) / (scale * setting.width)))
            up, down = max(up, above * scale - 0.1 * size), max(down, below * scale - 0.1 * size)
        for _ in range(2):  # A tall atom lowers its line, which may then have another length.
            for notch, is_left in room.notches:
                if notch.bottom < baseline + up and notch.top > baseline - down:
                    left = max(left, notch.right) if is_left else left
                    right = right if is_left else min(right, notch.left)
            stop = text.line_end(start, (right - left) / (scale * setting.width))
            above, below = text.reach(start, stop)
            if drop or not lines or not (above or depth):
                break
            drop = max(depth, DESCENT * size) + max(above * scale, ASCENT * size) - 0.1 * size - leading
            if drop <= 0:
                break
            baseline -= drop
        if share.next and stop == len(text.words):  # The next box is not to be left empty.
            stop = share.most
        foot = baseline - max(DESCENT * size, below * scale - 0.15 * size)
        if stop == start or foot < room.rect.bottom - 0.01:
            return lines if start >= share.least else None
        lines.append(SetLine(start, stop, left, right, baseline))
        start, depth, baseline = stop, below * scale, baseline - leading
    return lines


def evened(set_box: SetBox) -> SetBox:
    """Justified text is broken anew into the same lines, unless a tall atom has lowered one of them."""
    flow, box, setting, lines = set_box
    if box.align != "justify" or len(lines) < 3:
        return set_box
    above, below = flow.text.reach(lines[0].start, lines[-1].stop)
    if max(above - ASCENT * box.size, below - DESCENT * box.size) > 0.15 * box.size:
        return set_box
    widths = [(line.right - line.left) / (setting.scale * setting.width) for line in lines]
    ends = flow.text.even_ends(lines[0].start, lines[-1].stop, widths)
    spans = zip(lines, itertools.pairwise([lines[0].start, *ends]), strict=False)
    return set_box._replace(lines=[line._replace(start=a, stop=b) for line, (a, b) in spans] or lines)


def claimed(set_box: SetBox) -> list[Rect]:
    box, text, (scale, width, _) = set_box.box, set_box.flow.text, set_box.setting
    rects: list[Rect] = []
    for start, stop, left, right, baseline in set_box.lines:
        if len(set_box.lines) == 1:
            spare = max(0.0, right - left - set_box.flow.width(start, stop) * scale * width)
            before = {"right": spare, "centre": spare / 2}.get(box.align, 0.0)
            if box.align != "justify" or stop == len(text.words):
                left, right = left + before, right - spare + before
        if not rects and set_box.flow.bullet and box is set_box.flow.boxes[0]:
            left = box.lines[0].left
        above, below = text.reach(start, stop)
        above, below = max(above, ASCENT * box.size) * scale, max(below, DESCENT * box.size) * scale
        rects.append(Rect(left, baseline - below, right, baseline + above))
    return rects
