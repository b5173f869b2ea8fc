"""What is set as one text: a translated paragraph, with any that run on in its last line."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from dragoman.documents.pdf.fonts.shaping import Fonts
from dragoman.documents.pdf.geometry import Rect, around, holds, meet, rotation
from dragoman.documents.pdf.layout import Layout, Line, Paragraph, Style, TextBox
from dragoman.documents.pdf.typesetting.free_space import line_rects
from dragoman.documents.pdf.typesetting.furniture import Bullet, Furniture, Leader
from dragoman.documents.pdf.typesetting.words import Fragment, Text, Word, measured_words
from dragoman.text.segment import Segment, plain_text


@dataclass(frozen=True, eq=False)
class Flow:
    paragraphs: Sequence[Paragraph]
    boxes: Sequence[TextBox]
    text: Text
    indent: float
    """Where its first word starts."""
    bullet: Bullet | None
    """If its label can move. The first box then includes it."""
    leader: Leader | None
    """The last box includes it, up to its `end`."""

    @property
    def role(self) -> str:
        role = self.paragraphs[-1].role
        return "body" if role == "item" else role

    @property
    def is_pinned(self) -> bool:
        """Its first line must stay beside its label or its page's number."""
        return bool(self.leader or (self.paragraphs[0].label and not self.bullet))

    def width(self, start: int, stop: int) -> float:
        """Of these words on one line, at the source's size."""
        words = self.text.words[start:stop]
        return sum([word.width for word in words]) + sum(
            [word.space.width for word in words[:-1] if word.space]
        )


def flows_of(layout: Layout, translated: Sequence[Segment | None], fonts: Fonts) -> Iterator[Flow]:
    """A paragraph that has not changed is in none, unless it must make way for the heading in its line."""
    groups: list[list[tuple[Paragraph, Segment]]] = []
    before = None
    for paragraph, segment in zip(layout.paragraphs, translated, strict=True):
        if before and _runs_on(before, paragraph, layout):
            groups[-1].append((paragraph, segment or paragraph.segment))
        elif segment and segment != paragraph.segment:
            groups.append([(paragraph, segment)])
        else:
            before = None
            continue
        before = paragraph
    furniture = functools.lru_cache(2)(lambda page: Furniture(layout.pages[page]))
    for group in groups:
        boxes, words = _run_together(group, fonts)
        if not words:
            continue
        align = max(boxes, key=lambda each: len(each.lines)).align  # A short box tells too little.
        boxes = [each if each.align == align else replace(each, align=align) for each in boxes]
        paragraphs, indent, bullet = [paragraph for paragraph, _ in group], boxes[0].lines[0].left, None
        leader = furniture(boxes[-1].page).leader(boxes[-1])
        if leader:
            last = boxes[-1].lines[-1]
            longer = last._replace(right=max(last.right, leader.end))
            boxes[-1] = _with_lines(boxes[-1], [*boxes[-1].lines[:-1], longer])
        elif paragraphs[0].label and paragraphs[0].role == "item" and align in ("left", "justify"):
            bullet = furniture(boxes[0].page).bullet(boxes[0])
        if bullet:
            longer = boxes[0].lines[0]._replace(left=bullet.rect.through(rotation(-boxes[0].angle)).left)
            boxes[0] = _with_lines(boxes[0], [longer, *boxes[0].lines[1:]])
        yield Flow(paragraphs, boxes, Text(words, boxes[0].size, align == "justify"), indent, bullet, leader)


def _with_lines(box: TextBox, lines: Sequence[Line]) -> TextBox:
    box = replace(box, lines=lines)
    return replace(box, rect=around([box.rect, *line_rects(box)]))


def _run_together(
    group: Sequence[tuple[Paragraph, Segment]], fonts: Fonts
) -> tuple[list[TextBox], list[Word]]:
    boxes: list[TextBox] = []
    words: list[Word] = []
    for paragraph, segment in group:
        own = list(paragraph.boxes)
        if words:
            style = Style(paragraph.style.face, paragraph.style.size, paragraph.style.colour)
            gap = own[0].lines[0].left - boxes[-1].lines[-1].right
            words[-1] = words[-1]._replace(space=Fragment(" ", style, max(gap, 0.25 * style.size)))
        if boxes:
            own[0] = _joined(boxes.pop(), own[0])
        boxes += own
        words += measured_words(paragraph, segment, fonts)
    return boxes, words


def _runs_on(heading: Paragraph, paragraph: Paragraph, layout: Layout) -> bool:
    first, second = heading.boxes[-1], paragraph.boxes[0]
    if (first.page, first.angle) != (second.page, second.angle) or paragraph.label:
        return False
    end, start, size = first.lines[-1], second.lines[0], second.size
    wraps_under = len(second.lines) > 1 and second.lines[1].left < end.right - size
    # Two short cells keep their columns. A label or a whole sentence has more right to the space after it.
    is_cell = "cell" in (heading.role, paragraph.role) and first.rect.width < 25 * size
    is_cell = is_cell and not plain_text(heading.segment).rstrip().endswith(":")
    widest = 2.5 if wraps_under else 0.6 if is_cell else 1.2
    if not (
        abs(end.baseline - start.baseline) < 0.2 * size
        and -0.2 * size < start.left - end.right < widest * size
        and (wraps_under or len(second.lines) == 1)
        and first.runs[-1].show.state.clip == second.runs[0].show.state.clip
    ):
        return False
    page, to_page = layout.pages[first.page], rotation(first.angle)
    gap = Rect(end.right - 0.2 * size, start.baseline, start.left + 0.2 * size, start.baseline + 0.5 * size)
    gap = gap.through(to_page)
    rects = (*page.kept, *(each.rect for each in page.drawings))
    return not any(meet(rect, gap) and not holds(rect, gap, 0) for rect in rects)


def _joined(first: TextBox, second: TextBox) -> TextBox:
    shared = Line(first.lines[-1].left, second.lines[0].right, second.lines[0].baseline)
    longer = first if len(first.lines) > len(second.lines) else second
    lines = [*first.lines[:-1], shared, *second.lines[1:]]
    align = longer.align
    if align == "right" and abs(shared.left - min(line.left for line in lines)) < second.size:
        align = first.align
    return replace(
        longer,
        lines=lines,
        rect=around([first.rect, second.rect]),
        size=max(first.size, second.size),
        align=align,
        runs=[*first.runs, *second.runs],
        drawings=[*first.drawings, *second.drawings],
    )
