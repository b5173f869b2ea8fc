"""Lines that have been set, as the operators that paint them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pypdf.generic import DictionaryObject, FloatObject, NameObject

from dragoman.documents.pdf.fonts.shaping import Fonts
from dragoman.documents.pdf.geometry import Matrix, Rect, around, inverse, multiply, rotation
from dragoman.documents.pdf.layout import ASCENT, DESCENT, Atom, Colour, Drawing, Link, Run, Show, Style
from dragoman.documents.pdf.typesetting.furniture import Leader
from dragoman.documents.pdf.typesetting.placing import SetBox, SetLine
from dragoman.documents.pdf.typesetting.words import Fragment
from dragoman.documents.pdf.writing.streams import Streams, as_operands, text_array

_WIDEST_GAP = 1.1
"""In type sizes, what justifying may add to a space. A line that needs more stays short."""
_UNDERLINE, _STRIKE, _HIGHLIGHT = (-0.15, -0.095), (0.25, 0.305), (-0.24, 0.88)
"""From bottom to top, in type sizes above the baseline."""
_DEVICE_COLOURS = {1: (b"g", b"G"), 3: (b"rg", b"RG"), 4: (b"k", b"K")}


class LinkedText(NamedTuple):
    """Where a link's words now are on one line, in page space."""

    links: tuple[Link, ...]
    page: int
    rect: Rect
    text: str


class _Placed(NamedTuple):
    fragment: Fragment
    left: float
    right: float


class Painter:
    """Paints one box in the graphics state of `anchor`, whose layer, clip and blending it thus shares."""

    def __init__(self, set_box: SetBox, anchor: Show, fonts: Fonts, streams: Streams) -> None:
        self._set_box, self._anchor, self._fonts, self._streams = set_box, anchor, fonts, streams
        self._scale = set_box.setting.scale
        self._stretch = self._scale * set_box.setting.width
        self._to_page = rotation(set_box.box.angle)
        self._from_page = inverse(anchor.state.ctm)
        self._from_frame = multiply(self._to_page, self._from_page)
        self._operators: list[bytes] = []
        self._backgrounds: list[tuple[Rect, Colour]] = []
        self._rules: list[tuple[Rect, Colour]] = []
        self._colour, self._font = anchor.state.colour, b""
        self._colours: list[Colour] = []
        self._mode = 1 if anchor.state.mode == 1 else 0
        self.linked: list[LinkedText] = []

    def paint(self) -> bytes:
        """Operators for inside a text object, which leave all but the text's matrices as they were."""
        self._operators.append(b"0 Tc 0 Tw 100 Tz 0 Ts %d Tr" % self._mode)
        bullet = self._set_box.moved_bullet
        if bullet and bullet.runs:
            self._redraw(bullet.runs, _raising(self._set_box))
        for line in self._set_box.lines:
            self._line(list(self._placed(line)), line.baseline)
        if self._set_box.leader:
            self._lead(self._set_box.leader)
        restoring = None if self._rules or self._backgrounds else self._restoring()
        if restoring:  # Marked content that began in this text object then also ends in it.
            return b"\n".join([*self._operators, restoring])
        text, self._operators = [b"q BT", *self._operators, b"ET"], []
        self._fill(self._rules)
        text, self._operators, self._colour = [*text, *self._operators, b"Q"], [], self._anchor.state.colour
        self._fill(self._backgrounds)
        return b"\n".join([b"ET", *self._operators, *text, b"BT"])

    def _restoring(self) -> bytes | None:
        """What `Q` would do, which a text object may not hold. None if only `Q` can do it."""
        use, state = self._anchor.use, self._anchor.state
        colours = b" %b %b" % (state.fill, state.stroke) if self._colours else b""
        if any(each.opacity != state.colour.opacity for each in self._colours) or (
            use.parent and b"/" in colours
        ):
            return None
        font = self._streams.name(use, "/Font", self._anchor.font.reference)
        values = (
            state.font_size,
            state.char_spacing,
            state.word_spacing,
            state.scaling,
            state.rise,
            state.mode,
        )
        return b"%b %b Tf %b Tc %b Tw %b Tz %b Ts %b Tr%b" % (font, *as_operands(values).split(), colours)

    def _fill(self, rects: Sequence[tuple[Rect, Colour]]) -> None:
        if rects:
            self._operators.append(b"q %b cm" % as_operands(self._from_frame))
            for (left, bottom, right, top), colour in rects:
                self._set_colour(colour)
                self._operators.append(as_operands((left, bottom, right - left, top - bottom)) + b" re f")
            self._operators.append(b"Q")

    def _placed(self, line: SetLine) -> Iterator[_Placed]:
        flow, box, stretch = self._set_box.flow, self._set_box.box, self._stretch
        words = flow.text.words[line.start : line.stop]
        spare = line.right - line.left - flow.width(line.start, line.stop) * stretch
        spaces = sum(word.space.width for word in words[:-1] if word.space) * stretch
        at, squeeze, extra = line.left, 1.0, 0.0
        # Chinese and Japanese have no spaces to stretch, so there every gap takes its share.
        is_spaced = 2 * sum(bool(word.space) for word in words) > len(words)
        gaps = sum(bool(word.space) or not is_spaced for word in words[:-1])
        if spare < 0 and spaces:
            squeeze += spare / spaces
        elif box.align == "justify" and line.stop < len(flow.text.words):
            if gaps and spare / gaps < _WIDEST_GAP * box.size * self._scale:
                extra = spare / gaps
        else:
            at += {"right": spare, "centre": spare / 2}.get(box.align, 0.0)
        for number, word in enumerate(words, 1):
            for fragment in word.fragments:
                yield _Placed(fragment, at, at + fragment.width * stretch)
                at += fragment.width * stretch
            if word.space and number < len(words):
                width = word.space.width * stretch * squeeze + extra
                yield _Placed(word.space, at, at + width)
                at += width
            elif not is_spaced:
                at += extra

    def _line(self, placed: Sequence[_Placed], baseline: float) -> None:
        operators, fonts = self._operators, self._fonts
        style, pen = None, 0.0
        for (content, own, _), left, _ in placed:
            if isinstance(content, Atom):
                self._atom(content, left, baseline)
                style = None
                continue
            if own is not style:
                style, pen = own, left
                self._set_colour(style.colour)
                # The size is in the matrix, so that a glyph's thousandths are those of `TJ`.
                across, up = style.size * self._stretch, style.size * self._scale
                matrix = (across, 0.0, 0.0, up, left, baseline)
                operators.append(as_operands(multiply(matrix, self._from_frame)) + b" Tm")
            shift = round(1000 * (pen - left) / across)
            if shift:
                operators.append(b"[%d]TJ" % shift)
                pen -= shift * across / 1000
            for shaped in fonts.shape(content, style.face):
                name = self._streams.name(self._anchor.use, "/Font", fonts.resource(shaped))
                self._set_font(name + b" 1 Tf")
                operators.append(fonts.show(shaped))
                pen += shaped.width * across
        self._decorate(placed, baseline)

    def _lead(self, leader: Leader) -> None:
        """Dots as far apart as the source's, back from where those ended to the words."""
        sample, (_, _, right, _) = leader.runs[0], leader.rect
        style = Style(sample.show.font.face, sample.size, sample.show.state.colour)
        width = self._fonts.width(leader.character, style.face) * style.size * self._stretch
        apart = (leader.rect.width - width) / (leader.dots - 1) if leader.character == "." else 0.0
        step = max(apart, width, 1.0)
        level = (line for line in self._set_box.lines if abs(line.baseline - sample.baseline) < sample.size)
        start = max((each.right for line in level for each in self._placed(line)), default=leader.rect.left)
        count = int((right - width - start - 0.2 * style.size) // step) + 1
        lefts = (right - width - step * at for at in reversed(range(count)))
        self._line(
            [_Placed(Fragment(leader.character, style, width), left, left + width) for left in lefts],
            sample.baseline,
        )

    def _atom(self, atom: Atom, left: float, baseline: float) -> None:
        across, up = self._stretch, self._scale
        move = (across, 0.0, 0.0, up, left - atom.rect.left * across, baseline - atom.baseline * up)
        # It may come from a box with another frame than this one.
        from_page = multiply(rotation(-atom.runs[0].show.angle if atom.runs else 0.0), move)
        self._redraw(atom.runs, multiply(from_page, self._to_page))
        for drawing in atom.drawings:
            layer = self._rules if drawing.kind == "rule" else self._backgrounds
            layer.append((drawing.rect.through(from_page), drawing.colour))

    def _redraw(self, runs: Sequence[Run], move: Matrix) -> None:
        """With their own fonts and bytes. `move` is in page space."""
        whole = multiply(move, self._from_page)
        for run in runs:
            own = run.show.state
            self._set_colour(own.colour)
            name = self._streams.name(self._anchor.use, "/Font", run.show.font.reference)
            self._set_font(b"%b %b Tf" % (name, as_operands([own.font_size])))
            state = as_operands([own.char_spacing]), as_operands([own.word_spacing]), own.mode % 4
            matrix = as_operands(multiply(run.matrix, whole))
            self._operators.append(b"%b Tc %b Tw %d Tr %b Tm %b" % (*state, matrix, text_array(run.items)))
        self._operators.append(b"0 Tc 0 Tw %d Tr" % self._mode)

    def _decorate(self, placed: Sequence[_Placed], baseline: float) -> None:
        """Underlines, strokes, highlights and links each run on for as long as their words do."""
        ends: dict[tuple[float, float], int] = {}
        before: tuple[Link, ...] = ()
        for (content, style, _), left, right in placed:
            links = style.links if isinstance(content, str) else tuple(content.links) or style.links
            size = style.size * self._scale
            if links:
                rect = Rect(left, baseline - DESCENT * size, right, baseline + ASCENT * size).through(
                    self._to_page
                )
                text = content if isinstance(content, str) else content.text
                if links == before:
                    last = self.linked.pop()
                    rect = around([rect, last.rect])
                    text = last.text + text
                self.linked.append(LinkedText(links, self._set_box.box.page, rect, text))
            before = links
            bands = [(self._rules, style.colour, *_UNDERLINE)] * style.underline
            bands += [(self._rules, style.colour, *_STRIKE)] * style.strike
            bands += [(self._backgrounds, style.highlight, *_HIGHLIGHT)] if style.highlight else []
            for layer, colour, low, high in bands:
                rect = Rect(left, baseline + low * size, right, baseline + high * size)
                at = ends.get((low * size, left), len(layer))
                if at < len(layer) and layer[at][1] == colour:
                    layer[at] = layer[at][0]._replace(right=right), colour
                else:
                    at = len(layer)
                    layer.append((rect, colour))
                ends[low * size, right] = at

    def _set_font(self, operator: bytes) -> None:
        if operator != self._font:
            self._operators.append(operator)
            self._font = operator

    def _set_colour(self, colour: Colour) -> None:
        """The anchor's own is left in force for as long as it can be, since it may be a pattern."""
        if colour == self._colour:
            return
        use, values = self._anchor.use, as_operands(colour.components)
        if colour.space is not None:
            name = self._streams.name(use, "/ColorSpace", colour.space)
            self._operators.append(b"%b cs %b scn %b CS %b SCN" % (name, values, name, values))
        elif len(colour.components) in _DEVICE_COLOURS:
            self._operators += [b"%b %b" % (values, each) for each in _DEVICE_COLOURS[len(colour.components)]]
        if colour.opacity != self._colour.opacity:
            state: Any = DictionaryObject(
                {NameObject(key): FloatObject(colour.opacity) for key in ("/ca", "/CA")}
            )
            self._operators.append(self._streams.name(use, "/ExtGState", state) + b" gs")
        self._colour = colour
        self._colours.append(colour)


def raised_drawing(drawing: Drawing, operators: bytes, set_box: SetBox) -> bytes:
    """The `operators` of a drawn bullet, moved to the item's new first line."""
    matrix = multiply(multiply(drawing.ctm, _raising(set_box)), inverse(drawing.ctm))
    return b"q %b cm %b Q" % (as_operands(matrix), operators)


def _raising(set_box: SetBox) -> Matrix:
    _, _, across, up, _, _ = rotation(set_box.box.angle)
    return 1.0, 0.0, 0.0, 1.0, across * set_box.rise, up * set_box.rise
