"""Finds each translation its lines: it grows into free space, then tightens, and only then shrinks.

Paragraphs and items that follow each other in a column form a *stack*, in which a short translation leaves
its room to a long one. Every other box is a stack by itself.
"""

import bisect
import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from dragoman.documents.pdf.geometry import Rect, meet, rotation
from dragoman.documents.pdf.layout import Layout, TextBox, is_watermark
from dragoman.documents.pdf.typesetting.flows import Flow
from dragoman.documents.pdf.typesetting.free_space import FreeSpace, Room, Width, line_rects
from dragoman.documents.pdf.typesetting.furniture import Leader
from dragoman.documents.pdf.typesetting.placing import SetBox, Setting, Share, claimed, evened, set_stack

_SCALES = tuple(percent / 100 for percent in range(100, 53, -2))
"""Of the source's type size. A passage that needs less than the last stays as it was."""
_TIGHTENINGS = ((1.0, 1.0), (0.98, 1.0), (0.96, 0.98), (0.94, 0.96), (0.93, 0.93), (0.92, 0.9))
"""Shares of the letters' width, and of the leading."""
_LEAST_SHARED_SCALE = 0.86
"""No text is made smaller than this only to match its neighbours."""
_WIDEST_LABEL = 10
"""In type sizes. A form's labels share one size, which is not that of its running text."""
_COST_OF_ODD_SIZE = 1.5
"""What a letter costs that is smaller than its like, where shrinking one by a tenth costs 0.1."""


@dataclass(eq=False)
class _Stack:
    shares: Sequence[Share]
    space: FreeSpace
    measured: dict[Width, Room] = field(default_factory=dict)

    @property
    def length(self) -> float:
        return sum(share.flow.width(share.start, share.least) for share in self.shares)

    @property
    def is_running_text(self) -> bool:
        return self.shares[0].flow.role == "body" and any(len(share.box.lines) > 1 for share in self.shares)

    @property
    def pressed_below(self) -> float:
        """Rather than shrink further than this, a box leaves its column."""
        return 0.94 if all(len(share.box.lines) == 1 for share in self.shares) else 0.8

    def rooms(self, scale: float) -> list[Room]:
        """The better first."""
        boxes = [share.box for share in self.shares]
        wrapped = [box for box in boxes if len(box.lines) > 1]
        widths: list[Width] = ["free"]
        if any(box.align == "justify" for box in wrapped):
            widths = ["own"]
        elif any(box.column for box in boxes) and self.shares[0].flow.role not in ("cell", "margin"):
            widths = ["column"]
        elif wrapped:
            widths = ["own", "free"]
        if scale < self.pressed_below and "free" not in widths:
            widths.append("free")
        for width in widths:
            if width not in self.measured:
                self.measured[width] = self.space.room(boxes, width)
        return [self.measured[width] for width in widths]

    def largest_scale(self) -> float | None:
        def fits(scale: float) -> bool:
            setting = Setting(scale, *_TIGHTENINGS[-1])
            return any(set_stack(self.shares, room, setting) for room in self.rooms(scale))

        at = 0 if fits(1.0) else bisect.bisect_left(_SCALES, True, 1, key=fits)
        return _SCALES[at] if at < len(_SCALES) else None

    def set(self, largest: float, widest: float = 1.0) -> list[SetBox] | None:
        """As loosely as it can be at the largest scale that fits, in the space that is still free."""
        self.measured.clear()
        for scale in _SCALES[_SCALES.index(largest) :]:
            attempts = (
                set_stack(self.shares, room, Setting(scale, min(width, widest), leading))
                for width, leading in _TIGHTENINGS
                for room in self.rooms(scale)
            )
            fitting = filter(None, attempts)
            boxes = next(fitting, None)
            if boxes:
                # A heading or a label looks better a little narrower than with a stray word under it.
                had = len(boxes[0].box.lines)
                if len(boxes) == 1 and had < 3 and len(boxes[0].lines) > had:
                    return next((each for each in fitting if len(each[0].lines) <= had), boxes)
                return boxes
        return None


def fit(layout: Layout, flows: Sequence[Flow]) -> list[SetBox]:
    """The boxes of all flows that fit. No line in them meets another, nor anything that stays on its page."""
    while True:
        boxes, failed = _fit_pages(layout, flows)
        # Text on an earlier page may have moved to where the start of such a flow must now stay.
        if not any(each.flow in failed for each in boxes):
            return boxes
        flows = [flow for flow in flows if flow not in failed]


class _Pages:
    """Where the text of each page stands, as its boxes are set one by one."""

    def __init__(self, layout: Layout, flows: Sequence[Flow]) -> None:
        self._layout = layout
        self._bullets = {(flow.boxes[0].page, flow.bullet.rect) for flow in flows if flow.bullet}
        self._fixed = [
            [rect for rect in page.kept if (number, rect) not in self._bullets]
            for number, page in enumerate(layout.pages)
        ]
        for flow in flows:
            if flow.leader:
                box = flow.boxes[-1]
                self._fixed[box.page] = list(_beyond(flow.leader, box.angle, self._fixed[box.page]))
        changing = {paragraph for flow in flows for paragraph in flow.paragraphs}
        for box in (box for each in layout.paragraphs if each not in changing for box in each.boxes):
            if not is_watermark(box.runs):
                self._fixed[box.page] += [rect.through(rotation(box.angle)) for rect in line_rects(box)]
        self.places: dict[int, dict[TextBox, list[Rect]]] = defaultdict(dict)
        for box in (box for flow in flows for box in flow.boxes):
            self.places[box.page][box] = line_rects(box)

    def space(self, page: int, angle: float) -> FreeSpace:
        places = self.places[page]
        turned = (box for box in places if box.angle != angle and not is_watermark(box.runs))
        others = [rect.through(rotation(box.angle)) for box in turned for rect in places[box]]
        own = [box for box in places if box.angle == angle]
        going = {drawing for box in own for drawing in box.drawings}
        crop, drawings = self._layout.pages[page].crop, self._layout.pages[page].drawings
        staying = [each for each in drawings if each not in going and (page, each.rect) not in self._bullets]
        return FreeSpace(crop, angle, own, self._fixed[page] + others, staying)


def _beyond(leader: Leader, angle: float, rects: Sequence[Rect]) -> Iterator[Rect]:
    """The text without the free part of the leader, which may share a rectangle with the number after it."""
    middle = leader.rect.bottom + 0.4 * leader.rect.height
    dots = leader.rect._replace(bottom=middle, top=middle).through(rotation(angle))
    for rect in rects:
        if not meet(rect, dots):
            yield rect
            continue
        own = rect.through(rotation(-angle))
        yield own._replace(left=min(own.right, max(own.left, leader.end))).through(rotation(angle))


def _fit_pages(layout: Layout, flows: Sequence[Flow]) -> tuple[list[SetBox], set[Flow]]:
    pages = _Pages(layout, flows)
    space_at_first = functools.lru_cache(2)(pages.space)
    shares: dict[tuple[int, float], list[Share]] = defaultdict(list)
    for flow in flows:
        last, spare = flow.boxes[-1], 0.0
        if len(flow.boxes) > 1:
            room = space_at_first(last.page, last.angle).room([last], "own").rect
            spare = (last.rect.bottom - room.bottom) // last.leading * room.width
        for share in _shares(flow, max(0.0, spare)):
            shares[share.box.page, share.box.angle].append(share)
    done: list[SetBox] = []
    failed: set[Flow] = set()
    for page, angle in sorted(shares, key=lambda key: key[0]):
        for set_box in _fit_page(shares[page, angle], pages.space(page, angle), failed):
            pages.places[page][set_box.box] = claimed(set_box)
            done.append(set_box)
    return done, failed


def _fit_page(shares: Sequence[Share], space: FreeSpace, failed: set[Flow]) -> Iterator[SetBox]:
    largest = dict(each for stack in _stacks(shares, space) for each in _together_or_apart(stack))
    scales = _shared_scales(largest)
    widest = _shared_width({stack: scale for stack, scale in scales.items() if stack.is_running_text})
    waiting = [(stack, scales.get(stack, _SCALES[-1])) for stack in reversed(largest)]
    while waiting:
        stack, scale = waiting.pop()
        boxes = stack.set(scale, widest if stack.is_running_text else 1.0)
        if not boxes and len(stack.shares) > 1:
            waiting += [(_Stack([share], space), 1.0) for share in reversed(stack.shares)]
        elif not boxes:
            failed.add(stack.shares[0].flow)
        else:
            for share, set_box in zip(stack.shares, boxes, strict=True):
                if share.next:
                    share.next.start = set_box.lines[-1].stop if set_box.lines else share.start
                space.claim(share.box, claimed(set_box))
                yield evened(set_box)


def _together_or_apart(stack: _Stack) -> list[tuple[_Stack, float | None]]:
    """With the largest scale of each. One word that is wider than its column must not shrink the column."""
    scale = stack.largest_scale()
    if len(stack.shares) > 1 and scale != 1:
        singles = [_Stack([share], stack.space) for share in stack.shares]
        apart = [(single, single.largest_scale()) for single in singles]
        mean = sum(single.length * (own or 0.0) for single, own in apart) / max(stack.length, 1.0)
        if mean > (scale or 0.0) + 0.03:
            return apart
    return [(stack, scale)]


def _shares(flow: Flow, spare: float) -> list[Share]:
    """In proportion to the source's, but that a small box is never asked to hold more than it can.

    `spare` is the length of the lines that are free under the last box.
    """
    starts, count = flow.text.starts, len(flow.text.words)
    lengths = [sum(line.right - line.left for line in box.lines) for box in flow.boxes]
    shares, start = [], 0
    for at, box in enumerate(flow.boxes[:-1]):
        own, later, left = lengths[at], sum(lengths[at + 1 :]), starts[-1] - starts[start]
        fair = left * own / max(own + later, 1.0)
        wanted = min(fair, 0.9 * own)
        if own > later:
            wanted = max(wanted, left - 0.9 * (later + spare))
        least = max(start, bisect.bisect(starts, starts[start] + wanted) - 1)
        most = max(least, bisect.bisect(starts, starts[-1] - 0.6 * (left - fair)) - 1)
        shares.append(Share(flow, box, start, least, most))
        start = least
    shares.append(Share(flow, flow.boxes[-1], start, count, count))
    for share, following in itertools.pairwise(shares):
        share.next = following
    return shares


def _stacks(shares: Sequence[Share], space: FreeSpace) -> Iterator[_Stack]:
    stack: list[Share] = []
    for share in shares:
        share.is_in_a_row = space.is_in_a_row(share.box)
        if stack and not _follows(share, stack, space):
            yield _Stack(stack, space)
            stack = []
        if stack and not share.flow.paragraphs[0].label and not stack[-1].flow.paragraphs[0].label:
            above = stack[-1].box
            share.is_indented = (
                stack[-1].is_indented or above.lines[0].left > above.rect.left + 0.5 * above.size
            )
        stack.append(share)
    yield _Stack(stack, space)


def _follows(share: Share, stack: Sequence[Share], space: FreeSpace) -> bool:
    last, box, size = stack[-1], share.box, share.box.size
    if last.next or share.flow.is_pinned or box is not share.flow.boxes[0]:
        return False
    if share.is_in_a_row and (len(box.lines) < 3 or box.rect.width < 18 * size):
        return False
    # Justified text is stacked only with text of its own width.
    stack_right = max(each.box.rect.right for each in stack)
    is_wider = box.rect.right > stack_right + 0.5 * size and any(
        each.box.align == "justify" for each in stack
    )
    is_narrower = box.rect.right < stack_right - 0.5 * size and box.align == "justify"
    if not (
        all(each.flow.role == "body" and each.box.align in ("left", "justify") for each in (last, share))
        and not (is_wider or is_narrower)
        and abs(size - last.box.size) < 0.02 * size
        and 0 < last.box.lines[-1].baseline - box.lines[0].baseline < 2.6 * box.leading
        and abs(box.rect.left - last.box.rect.left) < 4 * size
        and space.room([last.box], "own").below is box
    ):
        return False
    room = space.room([last.box, box], "own")
    # Shading that is painted for this box would hide any earlier text that had moved down into it.
    return not room.notches and room.last_fill < stack[0].box.runs[0].show.order


def _shared_scales(largest: dict[_Stack, float | None]) -> dict[_Stack, float]:
    """Text of one kind and size gets one scale, but for any that would drag all the rest down with it."""
    groups: dict[tuple[str, int, bool], list[tuple[_Stack, float, float]]] = defaultdict(list)
    for stack, scale in largest.items():
        if scale:
            first = stack.shares[0]
            flow, box = first.flow, first.box
            is_label = flow.role == "body" and first.is_in_a_row and len(box.lines) == len(stack.shares) == 1
            is_label = is_label and not flow.bullet and box.rect.width < _WIDEST_LABEL * box.size
            groups[flow.role, round(2 * box.size), is_label].append((stack, scale, stack.length))
    scales = {}
    for group in groups.values():
        costs = {
            shared: sum(n * (own - shared if own >= shared else _COST_OF_ODD_SIZE) for _, own, n in group)
            for shared in _SCALES
            if shared >= _LEAST_SHARED_SCALE
        }
        shared = min(costs, key=costs.__getitem__)
        scales.update({stack: min(own, shared) for stack, own, _ in group})
    return scales


def _shared_width(scales: dict[_Stack, float]) -> float:
    """Narrowed letters look smaller, so no running text is much wider than a third of it has to be."""
    settings = [(stack.set(scale), stack.length) for stack, scale in scales.items() if len(scales) > 1]
    widths = sorted((boxes[0].setting.width, length) for boxes, length in settings if boxes)
    totals = list(itertools.accumulate(length for _, length in widths))
    return widths[bisect.bisect_left(totals, totals[-1] / 3)][0] + 0.01 if widths else 1.0
