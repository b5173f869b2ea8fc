"""Walks a page's content streams, into its form XObjects, and notes all that they paint."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pypdf.generic import ArrayObject, StreamObject, create_string_object

from dragoman.documents.pdf.content.decoders import Decoder, plain_letters
from dragoman.documents.pdf.content.limits import Budget, Census
from dragoman.documents.pdf.content.operators import (
    SHOWING,
    BrokenStreamError,
    named,
    numbers,
    operations,
    tokens,
)
from dragoman.documents.pdf.content.paths import Path
from dragoman.documents.pdf.content.runs import cut_into_runs, replace_text
from dragoman.documents.pdf.geometry import IDENTITY, Matrix, Rect, multiply
from dragoman.documents.pdf.layout import (
    REPEATED_TEXT,
    Colour,
    Drawing,
    DrawingKind,
    Link,
    MarkedText,
    PageLayout,
    Show,
    State,
    Use,
)
from dragoman.documents.pdf.objects import (
    content_streams,
    entry,
    items,
    number,
    rectangle,
    resolved,
    resource,
    stream_data,
    typed_entry,
)

_LETTER = Rect(0, 0, 612, 792)
_UNIT = Rect(0, 0, 1, 1)
_FARTHEST = 1e7
_TEXT_STATE = {
    b"Tc": "char_spacing",
    b"Tw": "word_spacing",
    b"Tz": "scaling",
    b"Ts": "rise",
    b"TL": "leading",
    b"w": "line_width",
}
_BUILDING = frozenset([b"m", b"l", b"c", b"v", b"y", b"h", b"re"])
_FILLING = frozenset([b"f", b"F", b"f*", b"B", b"B*", b"b", b"b*"])
_STROKING = frozenset([b"S", b"s", b"B", b"B*", b"b", b"b*"])
_COLOURING = [b"g", b"rg", b"k", b"cs", b"sc", b"scn"]
_DEVICE_BLACK = {"/DeviceGray": (0.0,), "/DeviceRGB": (0.0,) * 3, "/DeviceCMYK": (0.0, 0.0, 0.0, 1.0)}
_PATTERN_GREY = (0.3,)


@dataclass
class Painted:
    page: PageLayout
    is_broken: bool = False
    has_bilevel_image: bool = False
    switched_off: set[Show] = field(default_factory=set)
    """Those in a layer that is not shown."""


class Walker:
    """For one file, whose pages share their fonts, layers and limits. `pages` are pypdf's."""

    def __init__(self, pages: Sequence[Any], name: str, most_unpacked: int) -> None:
        self._pages = pages
        self._decoders: dict[int, Decoder] = {}
        self.budget = Budget(name, most_unpacked)
        self.census = Census(self.budget)
        self.layers_off = _layers_off(pages[0]) if pages else set()
        self.textless: set[int] = set()
        """The forms that have been seen to show no text."""
        self.order = 0

    def walk(self) -> Iterator[Painted]:
        for index, page in enumerate(self._pages):
            self.budget.turn_to(index)
            self.census.count(page)
        for index, page in enumerate(self._pages):
            self.budget.turn_to(index)
            yield self._walk(page)

    def _walk(self, page: Any) -> Painted:
        self.order = 0
        media = rectangle(entry(page, "/MediaBox")) or _LETTER
        crop = (rectangle(entry(page, "/CropBox")) or media).within(media)
        use = Use(b"\n".join(map(stream_data, content_streams(page))), entry(page, "/Resources"), IDENTITY)
        rotate = int(number(entry(page, "/Rotate"))) // 90 * 90 % 360
        painted = Painted(PageLayout(crop if min(crop.width, crop.height) > 0 else media, rotate, use))
        _Stream(self, painted, use, State(IDENTITY, painted.page.crop), None, []).run()
        for annotation in typed_entry(page, "/Annots", ArrayObject):
            kind, rect = entry(annotation, "/Subtype"), rectangle(entry(annotation, "/Rect"))
            if rect and kind == "/Link":
                painted.page.links.append(Link(annotation, rect))
            elif rect and kind == "/Widget":
                painted.page.drawings.append(Drawing("field", rect, self.order + 1))
        return painted

    def decoder(self, reference: Any) -> Decoder | None:
        font = resolved(reference)
        if not isinstance(font, dict):
            return None
        if id(font) not in self._decoders:
            self.census.count_font(font)
            self._decoders[id(font)] = Decoder(reference)
        return self._decoders[id(font)]


def _layers_off(page: Any) -> set[int]:
    """The optional content that a viewer does not show when it opens the file."""
    root = getattr(getattr(page, "pdf", None), "root_object", None)
    return {id(layer) for layer in items(entry(root, "/OCProperties", "/D", "/OFF")) if layer is not None}


@dataclass
class _Marked:
    """Marked content that is open."""

    text: MarkedText | None
    is_off: bool
    actual: str | None = None
    first_show: int = 0


class _Stream:
    """Interprets one use of a stream. As in a viewer, an operator with wrong operands does nothing."""

    def __init__(
        self,
        walker: Walker,
        painted: Painted,
        use: Use,
        state: State,
        decoder: Decoder | None,
        outer: list[_Marked],
    ) -> None:
        self._walker, self._painted, self._use = walker, painted, use
        self._page, self._budget = painted.page, walker.budget
        self._state, self._decoder = state, decoder
        self._saved: list[tuple[State, Decoder | None]] = []
        self._marked = [_Marked(outer[-1].text, outer[-1].is_off) if outer else _Marked(None, False)]
        self._line = self._text = IDENTITY
        self._path: Path | None = None
        self._start = self._end = 0

    def run(self) -> None:
        try:
            for operator, operands, self._start, self._end in operations(self._use.data):  # noqa: B020
                if handler := _HANDLERS.get(operator):
                    handler(self, operator, operands)
        except BrokenStreamError:
            self._painted.is_broken = True
        self._use.unclosed = len(self._saved)

    def _save(self, operator: bytes, operands: bytes) -> None:
        self._saved.append((self._state, self._decoder))
        self._budget.check("levels of saved state or marked content", len(self._saved))

    def _restore(self, operator: bytes, operands: bytes) -> None:
        if self._saved:
            self._state, self._decoder = self._saved.pop()

    def _transform(self, operator: bytes, operands: bytes) -> None:
        if matrix := _matrix(numbers(operands)):
            self._state = self._state._replace(ctm=_tamed(multiply(matrix, self._state.ctm)))

    def _set_number(self, operator: bytes, operands: bytes) -> None:
        if values := numbers(operands):
            change: Any = (
                {"mode": int(values[-1])} if operator == b"Tr" else {_TEXT_STATE[operator]: values[-1]}
            )
            self._state = self._state._replace(**change)

    def _set_font(self, operator: bytes, operands: bytes) -> None:
        match tokens(operands)[-2:]:
            case [str(name), float(size)]:
                self._use_font(resource(self._use.resources, "/Font", name), name.encode("latin-1"), size)

    def _use_font(self, reference: Any, name: bytes, size: float) -> None:
        self._decoder = self._walker.decoder(reference)
        font = self._decoder.font if self._decoder else None
        self._state = self._state._replace(font=font, font_name=name, font_size=size)

    def _set_several(self, operator: bytes, operands: bytes) -> None:
        settings = named(self._use.resources, "/ExtGState", operands)
        state = self._state
        blend, mask = entry(settings, "/BM"), entry(settings, "/SMask")
        is_blended = state.is_blended if blend is None else blend not in ("/Normal", "/Compatible")
        self._state = state._replace(
            colour=state.colour._replace(opacity=number(entry(settings, "/ca"), state.colour.opacity)),
            line_width=number(entry(settings, "/LW"), state.line_width),
            is_blended=is_blended or isinstance(mask, dict),
            is_masked=state.is_masked if mask is None else isinstance(mask, dict),
        )
        match entry(settings, "/Font"):
            case [font, size]:
                self._use_font(font, b"", number(size))

    def _set_colour(self, operator: bytes, operands: bytes) -> None:
        state, fills, action = self._state, operator.islower(), operator.lower()
        old, spelt = (state.colour, state.fill) if fills else (state.stroke_colour, state.stroke)
        source = self._use.data[self._start : self._end].strip()
        components, space = tuple(numbers(operands)[:32]), None
        if action == b"cs":
            space = named(self._use.resources, "/ColorSpace", operands)
            components = _DEVICE_BLACK.get(operands.strip().decode("latin-1"), ())
        elif action in (b"sc", b"scn"):
            space = old.space
            chosen, marker, _ = spelt.rpartition(b" cs " if fills else b" CS ")
            source = (chosen + marker if marker else spelt[:200] + b" " if b"/" in spelt else b"") + source
            if b"/" not in source:  # The space is still that of a `g`, `rg` or `k`.
                device = {1: b"g", 3: b"rg", 4: b"k"}.get(len(components), b"g")
                source = operands.strip() + b" " + (device if fills else device.upper())
            if b"/" in operands:
                components, space = _PATTERN_GREY, None
        if not components or (space is None and len(components) not in (1, 3, 4)):
            components, space = ((), space) if space is not None else ((0.0,), None)
        colour = Colour(components, space, old.opacity)
        if fills:
            self._state = state._replace(colour=colour, fill=source)
        else:
            self._state = state._replace(stroke_colour=colour, stroke=source)

    def _begin_text(self, operator: bytes, operands: bytes) -> None:
        self._line = self._text = IDENTITY

    def _set_text_matrix(self, operator: bytes, operands: bytes) -> None:
        if matrix := _matrix(numbers(operands)):
            self._line = self._text = matrix

    def _move(self, operator: bytes, operands: bytes) -> None:
        values = [0.0, -self._state.leading] if operator == b"T*" else numbers(operands)
        if len(values) >= 2:
            x, y = values[-2:]
            a, b, c, d, e, f = self._line
            self._line = self._text = a, b, c, d, x * a + y * c + e, x * b + y * d + f
            if operator == b"TD":
                self._state = self._state._replace(leading=-y)

    def _show(self, operator: bytes, operands: bytes) -> None:
        shown, prefix = tokens(operands), b""
        if operator == b'"':
            match shown[-3:]:
                case [float(word), float(character), bytes()]:
                    self._state = self._state._replace(word_spacing=word, char_spacing=character)
                    prefix = b"%.5f Tw %.5f Tc " % (word, character)
        if operator in b"'\"":
            self._move(b"T*", b"")
            prefix += b"T* "
        if operator != b"TJ":
            shown = [token for token in shown[-1:] if isinstance(token, bytes)]
        state, decoder = self._state, self._decoder
        if not decoder or not shown or abs(state.font_size) < 1e-6:
            return
        scaling = state.scaling / 100
        matrix = multiply(self._text, state.ctm)
        if scaling != 1 or state.rise:
            matrix = multiply((scaling, 0.0, 0.0, 1.0, 0.0, state.rise), matrix)
        self._walker.order += 1
        marked = self._marked[-1]
        show = Show(
            self._use, self._start, self._end, prefix, state, decoder.font, self._line, self._text, matrix,
            0.0, self._walker.order, marked.text, [],
        )  # fmt: skip
        advance = cut_into_runs(show, shown, decoder)
        a, b, c, d, e, f = self._text
        x, y = (0.0, advance) if decoder.is_vertical else (advance * scaling, 0.0)
        self._text = a, b, c, d, e + x * a + y * c, f + x * b + y * d
        self._page.shows.append(show)
        if marked.is_off:
            self._painted.switched_off.add(show)

    def _build(self, operator: bytes, operands: bytes) -> None:
        self._path = self._path or Path(self._start)
        self._path.add(operator, numbers(operands), self._state.ctm)

    def _clip(self, operator: bytes, operands: bytes) -> None:
        if self._path:
            self._path.clips = True

    def _paint(self, operator: bytes, operands: bytes) -> None:
        path, self._path, state = self._path, None, self._state
        if not path or not path.subpaths:
            return
        if operator in (b"s", b"b", b"b*"):
            path.add(b"h", (), state.ctm)
        found = [(*each, state.colour) for each in path.filled()] if operator in _FILLING else []
        if operator in _STROKING:
            found += [(*each, state.stroke_colour) for each in path.stroked(state)]
        is_alone = len(path.subpaths) == 1 and not path.clips
        for kind, rect, colour in found:
            if drawing := self._draw(kind, rect, colour):
                drawing.is_opaque = kind == "fill" and is_alone and self._covers() and b"/P" not in state.fill
                drawing.is_masked = state.is_masked
                if is_alone and len(found) == 1:
                    drawing.use, drawing.start, drawing.end = self._use, path.start, self._end
        if path.clips:
            self._state = state._replace(
                clip=state.clip.within(path.bounds()),
                is_blended=state.is_blended or path.is_curved or len(path.subpaths) > 1,
            )

    def _covers(self) -> bool:
        return self._state.colour.opacity == 1 and not self._state.is_blended

    def _draw(self, kind: DrawingKind, rect: Rect, colour: Colour) -> Drawing | None:
        rect = rect.within(self._state.clip)
        if not (rect.width >= 0 and rect.height >= 0) or self._marked[-1].is_off:
            return None
        self._walker.order += 1
        self._page.drawings.append(Drawing(kind, rect, self._walker.order, colour, ctm=self._state.ctm))
        return self._page.drawings[-1]

    def _shade(self, operator: bytes, operands: bytes) -> None:
        self._draw("fill", self._state.clip, Colour(_PATTERN_GREY))

    def _inline_image(self, operator: bytes, operands: bytes) -> None:
        rect = _UNIT.through(self._state.ctm)
        is_rule = min(rect.width, rect.height) < 2 and b"/IM" in operands  # As dvips draws them.
        drawing = self._draw("rule" if is_rule else "image", rect, self._state.colour)
        begin = self._use.data.rfind(b"BI", max(self._start - 2, 0), self._start)
        if drawing and is_rule and begin >= 0:
            drawing.use, drawing.start, drawing.end = self._use, begin, self._end

    def _do(self, operator: bytes, operands: bytes) -> None:
        stream = resolved(named(self._use.resources, "/XObject", operands))
        if not isinstance(stream, StreamObject) or id(entry(stream, "/OC")) in self._walker.layers_off:
            return
        if entry(stream, "/Subtype") == "/Form":
            self._enter(stream)
        elif drawing := self._draw("image", _UNIT.through(self._state.ctm), self._state.colour):
            is_masked = any(key in stream for key in ("/SMask", "/Mask", "/SMaskInData"))
            is_stencil = getattr(entry(stream, "/ImageMask"), "value", False)
            is_upright = not any(self._state.ctm[1:3]) or not any(self._state.ctm[0:4:3])
            drawing.is_opaque = self._covers() and is_upright and not is_masked and not is_stencil
            is_large = drawing.rect.width > self._page.crop.width / 2
            self._painted.has_bilevel_image |= is_large and (
                is_stencil or entry(stream, "/BitsPerComponent") == 1
            )

    def _enter(self, stream: Any) -> None:
        state = self._state
        own = _matrix([number(item) for item in items(entry(stream, "/Matrix"))]) or IDENTITY
        ctm = _tamed(multiply(own, state.ctm))
        box = rectangle(entry(stream, "/BBox"))
        clip = state.clip.within(box.through(ctm)) if box else state.clip
        if id(stream) in self._walker.textless and max(clip.width, clip.height) < 20:
            self._draw("shape", clip, state.colour)  # One of a graph's thousands of markers.
            return
        if id(stream) in self._walker.census.markers:
            self._budget.spend("uses of forms", 1)
            self._budget.spend("operators", self._walker.census.markers[id(stream)])
        resources = entry(stream, "/Resources") or self._use.resources
        use = Use(stream_data(stream), resources, ctm, self._use, stream, self._start, self._end)
        is_blended = state.is_blended or state.colour.opacity < 1
        state = state._replace(ctm=ctm, clip=clip, font_name=b"", is_blended=is_blended)
        shows = len(self._page.shows)
        _Stream(self._walker, self._painted, use, state, self._decoder, self._marked).run()
        if len(self._page.shows) == shows:
            self._walker.textless.add(id(stream))

    def _open_marked(self, operator: bytes, operands: bytes) -> None:
        outer = self._marked[-1]
        marked = _Marked(outer.text, outer.is_off, None, len(self._page.shows))
        self._marked.append(marked)
        self._budget.check("levels of saved state or marked content", len(self._marked))
        found = tokens(operands) if operator == b"BDC" else []
        properties: Any = dict(itertools.pairwise(found[1:]))
        if len(found) == 2:
            properties = resolved(named(self._use.resources, "/Properties", operands))
            marked.is_off |= id(properties) in self._walker.layers_off
        if any(entry(properties, key) is not None for key in REPEATED_TEXT):
            mcid = int(number(entry(properties, "/MCID"), -1))
            tag = str(found[0]).encode("latin-1", "replace")
            marked.text = MarkedText(self._use, self._start, self._end, tag, mcid if mcid >= 0 else None)
            actual = entry(properties, "/ActualText")
            actual = create_string_object(actual) if isinstance(actual, bytes) else actual
            marked.actual = str(actual) if isinstance(actual, str) else None

    def _close_marked(self, operator: bytes, operands: bytes) -> None:
        if len(self._marked) > 1:
            marked = self._marked.pop()
            if marked.actual and len(self._page.shows) - marked.first_show < 1000:
                self._budget.spend("glyphs", len(marked.actual))
                shows = self._page.shows[marked.first_show :]
                self._budget.spend("operators", sum(len(show.parts) for show in shows))
                replace_text(shows, plain_letters(marked.actual))


_HANDLERS: dict[bytes, Callable[[_Stream, bytes, bytes], None]] = {
    b"q": _Stream._save,
    b"Q": _Stream._restore,
    b"cm": _Stream._transform,
    b"gs": _Stream._set_several,
    b"Tf": _Stream._set_font,
    b"BT": _Stream._begin_text,
    b"Tm": _Stream._set_text_matrix,
    b"sh": _Stream._shade,
    b"ID": _Stream._inline_image,
    b"Do": _Stream._do,
    b"EMC": _Stream._close_marked,
    **dict.fromkeys([b"BMC", b"BDC"], _Stream._open_marked),
    **dict.fromkeys([*_TEXT_STATE, b"Tr"], _Stream._set_number),
    **dict.fromkeys([*_COLOURING, *map(bytes.upper, _COLOURING)], _Stream._set_colour),
    **dict.fromkeys([b"Td", b"TD", b"T*"], _Stream._move),
    **dict.fromkeys(SHOWING, _Stream._show),
    **dict.fromkeys(_BUILDING, _Stream._build),
    **dict.fromkeys([b"W", b"W*"], _Stream._clip),
    **dict.fromkeys([*_FILLING, *_STROKING, b"n"], _Stream._paint),
}


def _matrix(values: Sequence[float]) -> Matrix | None:
    if len(values) < 6:
        return None
    a, b, c, d, e, f = values[-6:]
    return a, b, c, d, e, f


def _tamed(matrix: Matrix) -> Matrix:
    """One that has grown out of all bounds shows nothing, and would soon overflow."""
    return matrix if sum(map(abs, matrix)) < _FARTHEST**2 else (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
