"""What is set as one text: a translated paragraph, with any that run on in its last line."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from dragoman.documents.pdf.bullets import Bullet, Bullets
from dragoman.documents.pdf.fonts import Fonts
from dragoman.documents.pdf.free_space import around, holds, meet
from dragoman.documents.pdf.layout import Layout, Line, Paragraph, Rect, TextBox, rotation
from dragoman.documents.pdf.typesetting import Fragment, Text, Word, words_of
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

    @property
    def role(self) -> str:
        role = self.paragraphs[-1].role
        return "body" if role == "item" else role

    @property
    def is_pinned(self) -> bool:
        """Its first line must stay beside its label."""
        return bool(self.paragraphs[0].label) and not self.bullet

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
    bullets = functools.lru_cache(1)(lambda page: Bullets(layout.pages[page]))
    for group in groups:
        boxes: list[TextBox] = []
        words: list[Word] = []
        for paragraph, segment in group:
            own = list(paragraph.boxes)
            if boxes and words:
                style = replace(paragraph.style, underline=False, strike=False, links=())
                gap = own[0].lines[0].left - boxes[-1].lines[-1].right
                words[-1] = words[-1]._replace(space=Fragment(" ", style, max(gap, 0.25 * style.size)))
            if boxes:
                own[0] = _joined(boxes.pop(), own[0])
            boxes += own
            words += words_of(paragraph, segment, fonts)
        if words:
            align = max(boxes, key=lambda each: len(each.lines)).align  # A short box tells too little.
            boxes = [each if each.align == align else replace(each, align=align) for each in boxes]
            first, box, bullet = group[0][0], boxes[0], None
            if first.label and first.role == "item" and box.align in ("left", "justify"):
                bullet = bullets(box.page).of(box)
            if bullet:
                left = bullet.rect.through(rotation(-box.angle)).left
                lines = [box.lines[0]._replace(left=left), *box.lines[1:]]
                boxes[0] = replace(box, lines=lines, rect=box.rect._replace(left=min(left, box.rect.left)))
            text = Text(words, align == "justify")
            yield Flow([paragraph for paragraph, _ in group], boxes, text, box.lines[0].left, bullet)


def _runs_on(heading: Paragraph, paragraph: Paragraph, layout: Layout) -> bool:
    first, second = heading.boxes[-1], paragraph.boxes[0]
    if (first.page, first.angle) != (second.page, second.angle) or paragraph.label:
        return False
    end, start, size = first.lines[-1], second.lines[0], second.size
    wraps_under = len(second.lines) > 1 and second.lines[1].left < end.right - size
    is_cell = "cell" in (heading.role, paragraph.role) and not plain_text(heading.segment).rstrip().endswith(
        ":"
    )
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
