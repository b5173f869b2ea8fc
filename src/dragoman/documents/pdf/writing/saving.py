"""A finished PDF into bytes, with nothing left in it that its pages no longer use."""

import io

from pypdf import PdfWriter


def save(writer: PdfWriter) -> bytes:
    """The source's old streams go here. No date or random identifier is added, so the bytes never vary."""
    # `compress_identical_objects` would do this too, but it first hashes every object.
    reachable = writer._find_reachable_objects()
    writer._objects = [each if at in reachable else None for at, each in enumerate(writer._objects, 1)]
    output = io.BytesIO()
    writer.write(output)
    return output.getvalue()
