"""Puts translations on a PDF's pages, in place of the source's words."""

import bisect
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pypdf import PdfWriter

from dragoman.documents.pdf.fonts.shaping import Fonts
from dragoman.documents.pdf.geometry import around, holds
from dragoman.documents.pdf.layout import Colour, Layout, PageLayout, Paragraph, Run, Show, TextBox
from dragoman.documents.pdf.typesetting.fitting import fit
from dragoman.documents.pdf.typesetting.flows import flows_of
from dragoman.documents.pdf.writing.links import move_links
from dragoman.documents.pdf.writing.painting import LinkedText, Painter, raised_drawing
from dragoman.documents.pdf.writing.streams import Streams
from dragoman.documents.pdf.writing.tags import clean_structure, unmark
from dragoman.text.segment import Segment


def write_translation(
    writer: PdfWriter, layout: Layout, translated: Sequence[Segment | None], fonts: Fonts
) -> list[Paragraph]:
    """`layout` is that of the writer's pages. The result is the paragraphs that cannot fit, and so stay."""
    flows = list(flows_of(layout, translated, fonts))
    set_boxes = fit(layout, flows)
    streams = Streams(writer, layout)
    gone: dict[Show, set[Run]] = defaultdict(set)
    painted: dict[Show, list[bytes]] = defaultdict(list)
    linked: list[LinkedText] = []
    for set_box in set_boxes:
        box = set_box.box
        bullet = set_box.moved_bullet
        if bullet and bullet.drawing and bullet.drawing.use:
            use, start, end = bullet.drawing.use, bullet.drawing.start, bullet.drawing.end
            streams.replace(use, start, end, raised_drawing(bullet.drawing, use.data[start:end], set_box))
        for run in (run for each in (box, bullet, set_box.leader) if each for run in each.runs):
            gone[run.show].add(run)
        for drawing in box.drawings:
            if drawing.use:
                streams.replace(drawing.use, drawing.start, drawing.end, b"n")
        anchor = _anchor(box, layout.pages[box.page])
        last = box.runs[-1].show
        state = anchor or replace(last, state=last.state._replace(ctm=last.use.matrix, colour=Colour(())))
        painter = Painter(set_box, state, fonts, streams)
        if anchor:
            painted[anchor].append(painter.paint())
        else:
            streams.append(last.use, painter.paint())
        linked += painter.linked
    for show, runs in gone.items():
        streams.rewrite(show, runs, painted.get(show, ()))
    for marked in dict.fromkeys(show.marked for show in gone):
        if marked:
            unmark(marked, streams)
    streams.commit()
    move_links(writer, layout, linked)
    clean_structure(writer, {each.box.page for each in set_boxes}, streams.copies)
    fitted = {set_box.flow for set_box in set_boxes}
    return [paragraph for flow in flows if flow not in fitted for paragraph in flow.paragraphs]


def _anchor(box: TextBox, page: PageLayout) -> Show | None:
    """The operator at which the translation is painted. None if each is clipped to a part of the box.

    The first is the least likely to be tagged as a mere link or span. But a word's or a line's shading is
    painted just before it, and would hide what came earlier.
    """
    clip = around(run.show.state.clip for run in box.runs)
    shows = [
        run.show for run in box.runs if run.show.state.mode < 3 and holds(run.show.state.clip, clip, 0.5)
    ]
    if not shows:
        return None
    orders = [show.order for show in shows]
    start, stop = (
        bisect.bisect(page.drawings, at, key=lambda each: each.order) for at in (min(orders), max(orders))
    )
    latest = max((each.order for each in page.drawings[start:stop] if each.kind != "rule"), default=-1)
    return next(show for show in shows if show.order > latest)
