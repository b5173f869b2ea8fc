"""Pages of text for the tests of reading, and a short way to write what is read from them."""

import io
import re
import textwrap

from pdfminer.fontmetrics import FONT_METRICS
from pypdf import PdfReader

from dragoman.documents.pdf.analysis.pages import read_layout
from dragoman.documents.pdf.layout import KeptText
from support.pdf_files import pdf

_SIMPLE = b"<</Type /Font /Subtype /Type1 /BaseFont /%s /Encoding %s>>"
FONTS = b" ".join(
    [
        b"/I " + _SIMPLE % (b"Helvetica-Oblique", b"/WinAnsiEncoding"),
        b"/C " + _SIMPLE % (b"Courier", b"/WinAnsiEncoding"),
        b"/M " + _SIMPLE % (b"CMMI10", b"<</Differences [32 /psi 120 /x /y]>>"),
        b"/T " + _SIMPLE % (b"Helvetica", b"<</Differences [1 /fi /dieresis /dotlessi /ffl]>>"),
    ]
)


def width(words, size=10):
    return sum(FONT_METRICS["Helvetica"][1][character] for character in words) * size / 1000


def text(x, y, words, font="R", size=10):
    escaped = re.sub(r"([()\\])", r"\\\1", words)
    return f"BT /{font} {size} Tf {x:.2f} {y:.2f} Td ({escaped}) Tj ET\n".encode("cp1252")


def lines(x, y, rows, size=10, leading=1.2):
    return b"".join(text(x, y - number * leading * size, row, size=size) for number, row in enumerate(rows))


def wrapped(words, measure=220):
    """As a word processor breaks them, at 10 points."""
    rows = [""]
    for word in textwrap.dedent(words).split():
        if width(f"{rows[-1]} {word}".strip()) > measure:
            rows.append("")
        rows[-1] = f"{rows[-1]} {word}".strip()
    return rows


def layout_of(*contents, fonts=b"", **options):
    return read_layout(PdfReader(io.BytesIO(pdf(*contents, fonts=FONTS + fonts, **options))).pages, "a.pdf")


def spelt(paragraph):
    """`<b>` and the like around pairs, `{}` around atoms, `^` before a note's mark, and `|` between boxes."""
    parts = [f"[{paragraph.label}] " if paragraph.label else ""]
    for part in paragraph.segment:
        if isinstance(part, str):
            parts.append(part)
        elif part.key in paragraph.atoms:
            parts.append("^" * (part.kind == "point") + f"{{{paragraph.atoms[part.key].text}}}")
        elif part.kind == "open":
            style = paragraph.styles[part.key]
            traits = (
                style.face.bold,
                style.face.italic,
                style.underline,
                style.strike,
                style.highlight,
                style.links,
            )
            parts.append(f"<{''.join(name for name, has in zip('biusha', traits, strict=True) if has)}>")
        else:
            parts.append("</>" if part.kind == "close" else "|")
    return "".join(parts)


def read(*contents, **options):
    """Each paragraph, and in double brackets what is kept."""
    flow = layout_of(*contents, **options).contents
    return [f"(({each.text}))" if isinstance(each, KeptText) else spelt(each) for each in flow]
