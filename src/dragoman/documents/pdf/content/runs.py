"""Cuts what a text operator shows into runs, and finds where each of them stands."""

import math
from collections.abc import Sequence

from dragoman.documents.pdf.content.decoders import BLANK, Decoder
from dragoman.documents.pdf.content.operators import Token
from dragoman.documents.pdf.layout import UNKNOWN, Run, Show

_WIDEST_KERN = 0.11


def cut_into_runs(show: Show, shown: list[Token], decoder: Decoder) -> float:
    """Gives it its parts and its angle. Returns how far it moves the pen."""
    state, parts = show.state, show.parts
    font_size, char_spacing, word_spacing = state.font_size, state.char_spacing, state.word_spacing
    a, b, c, d, e, f = show.matrix
    step = -font_size if decoder.is_vertical else font_size
    if decoder.is_vertical:
        a, b, c, d = c, d, a, b
    scale = math.copysign(math.hypot(a, b), step) or 1.0
    cos, sin = a / scale, b / scale
    size = (cos * d - sin * c) * font_size * decoder.em  # Mirrored text has a negative one.
    show.angle = round(math.degrees(math.atan2(sin, cos)), 1) % 360 if b or cos < 0 else 0.0
    if show.angle % 90:  # The frame is that of the rounded angle.
        cos, sin = math.cos(math.radians(show.angle)), math.sin(math.radians(show.angle))
    left, baseline = e * cos + f * sin, f * cos - e * sin
    if decoder.is_vertical:
        baseline -= 0.27 * size  # Its glyphs are centred on the line.
    # Wide character spacing is one way to get from one word, or one cell, to the next.
    is_spread = abs(char_spacing / font_size) > _WIDEST_KERN * decoder.em
    cut, widest = decoder.each if is_spread else decoder.grouped, 1000 * _WIDEST_KERN * decoder.em
    pen, run, kind, kern = 0.0, None, None, 0.0
    for token in shown:
        if isinstance(token, float):
            kern += token
            continue
        if isinstance(token, str):
            continue
        for codes, text, new_kind, width, glyphs, spaces in cut(token):
            pen -= kern * font_size / 1000
            start = pen
            pen += width * step + glyphs * char_spacing + spaces * word_spacing
            right = left + (pen - char_spacing) * scale
            if run and new_kind == kind and -widest < kern < widest and not is_spread:
                run.items += (kern, codes) if kern else (codes,)
                run.text += text if kind != BLANK else ""
                run.advance, run.right = pen - run.offset, right
            else:
                if kern:
                    parts.append(kern)
                run = Run(
                    show, [codes], start, pen - start, text, left + start * scale, right, baseline, size
                )
                parts.append(run)
                kind = new_kind
            kern = 0.0
    if kern:
        parts.append(kern)
    return pen - kern * font_size / 1000


def replace_text(shows: Sequence[Show], actual: str) -> None:
    """The first run takes `actual`, and the room of all. Over several words, the glyphs' own text is kept."""
    runs = [part for show in shows for part in show.parts if isinstance(part, Run)]
    own = "".join(run.text for run in runs)
    if not runs or (UNKNOWN not in own and own.split() == actual.split()):
        return
    first = runs[0]
    if all(abs(run.baseline - first.baseline) < 0.8 * first.size for run in runs):
        first.left, first.right = min(run.left for run in runs), max(run.right for run in runs)
        for run in runs:
            run.text = ""
        first.text = " ".join(actual.split()) or " "
