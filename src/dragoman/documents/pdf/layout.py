"""What reading a PDF finds, as plain values: runs of glyphs, drawings, text boxes and paragraphs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from dragoman.documents.pdf.geometry import IDENTITY, Matrix, Rect, multiply
from dragoman.text.segment import Segment

Align = Literal["left", "right", "centre", "justify"]
Role = Literal["body", "heading", "item", "cell", "margin"]
DrawingKind = Literal["rule", "fill", "shape", "image", "field"]
"""A `fill` is a rectangle, a `shape` any other path, and a `field` a form's widget."""
UNKNOWN = "\ufffd"
"""The text of a glyph whose font does not say what it is."""
REPEATED_TEXT = ("/ActualText", "/Alt", "/E")
"""The entries in which marked content, or an element of the structure tree, repeats its words."""
ASCENT, DESCENT = 0.75, 0.22
"""How far text is taken to reach above and below its baseline, in type sizes."""


class Face(NamedTuple):
    family: Literal["serif", "sans", "mono"]
    bold: bool
    italic: bool


class Colour(NamedTuple):
    components: tuple[float, ...]
    """Grey, RGB or CMYK by their number, unless there is a `space`."""
    space: Any = None
    """The PDF object of a colour space that is no device's. A pattern is given as plain grey."""
    opacity: float = 1.0

    @property
    def is_white(self) -> bool:
        """In a space of inks, a lone 1 is the full colour."""
        values = self.components
        if self.space is not None and len(values) not in (3, 4):
            return False
        return not any(values) if len(values) == 4 else min(values, default=0.0) > 0.995

    @property
    def is_pale(self) -> bool:
        """Type in it is hard to read on white."""
        match self.components:
            case red, green, blue:
                ink = 1 - 0.3 * red - 0.59 * green - 0.11 * blue
            case cyan, magenta, yellow, black:
                ink = 0.3 * cyan + 0.59 * magenta + 0.11 * yellow + black
            case values:
                ink = 1 - min(values, default=0.0) if self.space is None else 1.0
        return ink * self.opacity < 0.25


BLACK = Colour((0.0,))


@dataclass(frozen=True, eq=False, slots=True)
class SourceFont:
    name: str
    face: Face
    reference: Any
    """The font as its resources give it, which can stand in other resources too."""
    weight: int = 400
    is_math: bool = False
    """It holds mathematics or pictographs, and no prose."""
    has_large_signs: bool = False
    """It is TeX's for sums, integrals and tall brackets, which hang below their baseline."""


@dataclass(eq=False, slots=True)
class Use:
    """One drawing of a content stream: a page's own streams joined, or a form XObject at one `Do`."""

    data: bytes
    resources: Any
    matrix: Matrix
    """From the space in which the stream starts to page space."""
    parent: "Use | None" = None
    form: Any = None
    """The XObject's stream object."""
    start: int = 0
    end: int = 0
    """`parent.data[start:end]` is `/Name Do`."""
    unclosed: int = 0
    """How many more `q` than `Q` it has, not counting a `Q` that had nothing to restore."""


@dataclass(eq=False, slots=True)
class MarkedText:
    """Marked content that has some `REPEATED_TEXT`."""

    use: Use
    start: int
    end: int
    """`use.data[start:end]` is the `BDC` with its operands."""
    tag: bytes
    mcid: int | None


class State(NamedTuple):
    """The graphics state, as far as text depends on it."""

    ctm: Matrix
    clip: Rect
    """In page space. It lies within the crop box."""
    font: SourceFont | None = None
    font_name: bytes = b""
    """With its slash, as the stream spells it. It is empty if the font was not set in this stream."""
    font_size: float = 0.0
    char_spacing: float = 0.0
    word_spacing: float = 0.0
    scaling: float = 100.0
    rise: float = 0.0
    leading: float = 0.0
    mode: int = 0
    """These seven are the operands of `Tf`, `Tc`, `Tw`, `Tz`, `Ts`, `TL` and `Tr`."""
    colour: Colour = BLACK
    fill: bytes = b"0 g"
    """The operators that set `colour`. They may name resources of the stream in which they stood."""
    stroke_colour: Colour = BLACK
    stroke: bytes = b"0 G"
    line_width: float = 1.0
    is_blended: bool = False
    """A blend mode or a soft mask lets what lies below show through."""
    is_masked: bool = False
    """It is a soft mask that does."""


@dataclass(eq=False, slots=True)
class Show:
    """One operator that shows text. `prefix`, and then a `TJ` of its `parts`, would do the same."""

    use: Use
    start: int
    end: int
    """`use.data[start:end]` is the operator with its operands, and with the white space before them."""
    prefix: bytes
    """What `'` and `"` do before they show, as operators."""
    state: State
    font: SourceFont
    line_matrix: Matrix
    text_matrix: Matrix
    """Both as they are after `prefix`."""
    matrix: Matrix
    """From text space at its start to page space, with `Tz` and `Ts` worked in."""
    angle: float
    order: int
    """Its place among all that the page paints."""
    marked: MarkedText | None
    parts: list["Run | float"]


@dataclass(eq=False, slots=True)
class Run:
    """Glyphs of one `Show` that stand together: a word, a part of one, or a space."""

    show: Show
    items: list[bytes | float]
    """Its strings and kerns, for a `TJ`."""
    offset: float
    """How far from the start of its `Show` it begins, in text space."""
    advance: float
    """How far it moves the pen, in text space. The number `-1000 * advance / font_size` does the same."""
    text: str
    left: float
    right: float
    baseline: float
    size: float
    """These four are as it appears, in its frame."""

    @property
    def rect(self) -> Rect:
        """In its frame."""
        return Rect(
            self.left, self.baseline - DESCENT * self.size, self.right, self.baseline + ASCENT * self.size
        )

    @property
    def matrix(self) -> Matrix:
        """The `Tm` that draws its `items` where they are, in page space."""
        return multiply((1.0, 0.0, 0.0, 1.0, self.offset, 0.0), self.show.matrix)


def is_watermark(runs: Sequence[Run]) -> bool:
    """Faint, slanting words, which lie across the page's text and are not in its way."""
    colours = (run.show.state.colour for run in runs)
    return bool(runs[0].show.angle % 90) and all(each.is_pale or each.opacity <= 0.5 for each in colours)


@dataclass(eq=False, slots=True)
class Drawing:
    """Something painted that is not text. A stroked path of straight sides gives a rule for each side."""

    kind: DrawingKind
    rect: Rect
    """In page space."""
    order: int
    colour: Colour = BLACK
    use: Use | None = None
    start: int = 0
    end: int = 0
    """If `use` is given, `use.data[start:end]` builds and paints this alone, and can be cut out."""
    ctm: Matrix = IDENTITY
    is_opaque: bool = False
    """It hides all that was painted in `rect` before."""
    is_masked: bool = False
    """A soft mask gives it its shape, as it does to a blurred shadow."""


@dataclass(frozen=True, eq=False, slots=True)
class Link:
    annotation: Any
    """As the page's `/Annots` gives it."""
    rect: Rect
    """In page space."""


@dataclass(frozen=True, slots=True)
class Style:
    face: Face
    size: float
    colour: Colour
    underline: bool = False
    strike: bool = False
    highlight: Colour | None = None
    links: tuple[Link, ...] = ()
    """The annotations over these words. They all lead to one place."""


@dataclass(frozen=True, eq=False, slots=True)
class Atom:
    """A formula, raised sign or piece of code in a sentence, to be drawn with its own fonts and bytes."""

    runs: Sequence[Run]
    drawings: Sequence[Drawing]
    """Its fraction bars and the like, and any background of its own."""
    links: Sequence[Link]
    rect: Rect
    baseline: float
    """That of the line in which it stood. Both are in its frame."""
    text: str


class Line(NamedTuple):
    left: float
    right: float
    baseline: float


@dataclass(eq=False, slots=True)
class TextBox:
    """The lines of a paragraph that stand together, without any bullet. All places are in its frame."""

    page: int
    """Counted from 0."""
    angle: float
    lines: Sequence[Line]
    rect: Rect
    """Around its lines. The first one's indent, or how far it hangs out, is in `lines[0].left`."""
    size: float
    leading: float
    """From one baseline to the next. It is 1.2 sizes for a single line."""
    align: Align
    runs: Sequence[Run]
    """All that goes when it is translated: also its spaces, its atoms' runs and overprinted copies."""
    drawings: Sequence[Drawing] = ()
    """Those that go with them: underlines, highlights, and those of its atoms."""
    column: tuple[float, float] | None = None
    """The left and right edge of the column of text in which it stands, if there is one."""
    sides: tuple[float, float] = (-math.inf, math.inf)
    """How far a table's cell may reach to the left and right, where no rules tell that."""


@dataclass(eq=False, slots=True)
class Paragraph:
    """One passage, over one box or several.

    A `point` in its segment is a note's mark if its key is in `atoms`. Any other is the step to the next box,
    and has that box's index as its key. A line feed follows a run-in heading, and stands for a space.
    """

    segment: Segment
    boxes: Sequence[TextBox]
    style: Style
    """Of the words outside any pair."""
    styles: Mapping[int, Style]
    """By a pair's key, the whole style of its words. Pairs are never nested."""
    atoms: Mapping[int, Atom]
    role: Role = "body"
    label: str = ""
    """An item's bullet or number, which stays on the page as it is."""
    cell: Rect | None = None
    """Around the paragraphs of its cell, if it stands in a table whose rows are known."""


@dataclass(eq=False, slots=True)
class PageLayout:
    crop: Rect
    rotate: int
    use: Use
    shows: list[Show] = field(default_factory=list)
    drawings: list[Drawing] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    kept: list[Rect] = field(default_factory=list)
    """In page space, the visible text that is in no paragraph: formulas, code, numbers and bullets."""
    is_scan: bool = False
    """It is a picture of a page, with or without an OCR layer. It has no paragraphs."""


class KeptText(NamedTuple):
    """Text that stays as it is, for the output in reading order."""

    text: str
    role: Literal["text", "code", "cell", "margin"]
    page: int
    rect: Rect
    cell: Rect | None = None


@dataclass(eq=False, slots=True)
class Layout:
    pages: Sequence[PageLayout]
    paragraphs: Sequence[Paragraph]
    """In reading order."""
    contents: Sequence[Paragraph | KeptText] = ()
    """The paragraphs, with all else that is read between them."""
    warnings: Sequence[str] = ()
    """Each names a page, and text on it that had to be kept."""
