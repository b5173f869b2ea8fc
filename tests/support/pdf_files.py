"""Small PDFs, written out by hand, and their text as another program reads it."""

import io
import re
import zlib

PICTURE = b"q 612 0 0 792 0 0 cm /Picture Do Q\n"
"""It covers a page, as a scan does."""


def paragraphs(*texts, mode=0):
    """A page's content, with the texts far apart. `*Stars*` stand for bold."""
    lines = []
    for number, text in enumerate(texts):
        parts = re.sub(r"([()\\])", r"\\\1", text).split("*")
        shown = (f"/{'RB'[at % 2]} 11 Tf ({part}) Tj" for at, part in enumerate(parts) if part)
        lines.append(f"BT {mode} Tr 72 {720 - 60 * number} Td {' '.join(shown)} ET\n")
    return "".join(lines).encode("cp1252")


def stream(data, entries=b""):
    packed = zlib.compress(data)
    return b"<<%s /Filter /FlateDecode /Length %d>>\nstream\n%s\nendstream" % (entries, len(packed), packed)


def pdf(*contents, root=b"", page=b"", info=b"", objects=(), fonts=b"", forms=b"", resources=b""):
    """A page for each content. `objects` are numbered from 4, and the others are entries for dictionaries."""
    first = 5 + len(objects)
    kids = b" ".join(b"%d 0 R" % (first + 2 * number) for number in range(len(contents)))
    font = b"<</Type /Font /Subtype /Type1 /BaseFont /%s /Encoding /WinAnsiEncoding>>"
    resources = b"<</Font <</R %s /B %s %s>> /XObject <</Picture %d 0 R %s>> %s>>" % (
        font % b"Helvetica",
        font % b"Helvetica-Bold",
        fonts,
        first - 1,
        forms,
        resources,
    )
    bodies = [
        b"<</Type /Catalog /Pages 2 0 R %s>>" % root,
        b"<</Type /Pages /Kids [%s] /Count %d>>" % (kids, len(contents)),
        b"<<%s>>" % info,
        *objects,
        stream(b"\xee", b"/Subtype /Image /Width 1 /Height 1 /ColorSpace /DeviceGray /BitsPerComponent 8"),
    ]
    for content in contents:
        entries = b"/MediaBox [0 0 612 792] /Resources %s /Contents %d 0 R" % (resources, len(bodies) + 2)
        bodies += [b"<</Type /Page /Parent 2 0 R %s %s>>" % (entries, page), stream(content)]
    data, table = bytearray(b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n"), [b"0000000000 65535 f \n"]
    for number, body in enumerate(bodies, 1):
        table.append(b"%010d 00000 n \n" % len(data))
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    trailer = b"trailer\n<</Size %d /Root 1 0 R /Info 3 0 R>>\nstartxref\n%d\n%%%%EOF\n"
    return bytes(data) + b"xref\n0 %d\n%s" % (len(table), b"".join(table)) + trailer % (len(table), len(data))


def texts_of(content):
    """Each block of text that pdfminer finds, from the top of the first page down."""
    from pdfminer.high_level import extract_pages
    from pdfminer.layout import LAParams, LTTextBox

    pages = extract_pages(io.BytesIO(content), laparams=LAParams(boxes_flow=None))
    return [" ".join(box.get_text().split()) for page in pages for box in page if isinstance(box, LTTextBox)]
