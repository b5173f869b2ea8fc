"""Edits to content streams. Bytes are spliced, so every operator that is not named here stays as it was."""

import math
import re
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from pypdf import PdfWriter
from pypdf.generic import IndirectObject, NameObject, StreamObject

from dragoman.documents.pdf.geometry import inverse, multiply
from dragoman.documents.pdf.layout import Layout, Run, Show, Use
from dragoman.documents.pdf.objects import entry, resolved, resource, typed_entry

_DO = re.compile(rb"(/[^\s/<>\[\]()]*)\s*Do\b")
_OF_THE_OLD_DATA = ("/Length", "/Filter", "/DecodeParms", "/DL", "/PieceInfo")


def as_operands(values: Iterable[float]) -> bytes:
    """With no exponents, which PDF does not have."""
    finite = (value if math.isfinite(value) else 0.0 for value in values)
    digits = ((b"%.4f" if abs(value) >= 1 else b"%.8f") % (value + 0.0) for value in finite)
    return b" ".join([each.rstrip(b"0").rstrip(b".") for each in digits])


def text_array(items: Iterable[bytes | float]) -> bytes:
    parts = [
        b"<%b>" % each.hex().encode() if isinstance(each, bytes) else as_operands([each]) for each in items
    ]
    return b"[%b]TJ" % b" ".join(parts)


def _without(show: Show, gone: Collection[Run]) -> bytes:
    """It moves the pen as far as before, so what follows stays in its place."""
    items: list[bytes | float] = []
    for part in show.parts:
        if isinstance(part, Run) and part not in gone:
            items += part.items
            continue
        shift = -1000 * part.advance / show.state.font_size if isinstance(part, Run) else part
        if items and not isinstance(items[-1], bytes):
            items[-1] += shift
        else:
            items.append(shift)
    return b"%b %b" % (show.prefix, text_array(items))


def _resumed(show: Show) -> bytes:
    """Sets the text's two matrices as they were when `show` began."""
    *_, across, up = multiply(show.text_matrix, inverse(show.line_matrix))
    is_vertical = abs(up) > abs(across)
    moved = up if is_vertical else across * 100 / (show.state.scaling or 100)
    shift = text_array([-1000 * moved / show.state.font_size]) if abs(moved) > 1e-6 else b""
    return b"%b Tm %b" % (as_operands(show.line_matrix), shift)


class Streams:
    def __init__(self, writer: PdfWriter, layout: Layout) -> None:
        self._writer, self._layout = writer, layout
        self._edits: dict[Use, dict[tuple[int, int], bytes]] = defaultdict(dict)
        self._names: dict[tuple[int, str, object], bytes] = {}
        self._copies: dict[tuple[int, int, bytes], IndirectObject] = {}
        self.copies: dict[tuple[int, int], IndirectObject] = {}
        """By the number of a page and the `id` of a form XObject, the copy that is drawn there instead."""

    def name(self, use: Use, kind: str, value: Any) -> bytes:
        """Under which `use` has the resource from now on."""
        known = value.idnum if isinstance(value, IndirectObject) else repr(value)
        key = id(use.resources), kind, known
        if key not in self._names:
            resources = use.resources.get_object()
            named = typed_entry(resources, kind)
            if not named:
                resources[NameObject(kind)] = named
            names = (NameObject(f"/D{number}") for number in range(len(named), 2 * len(named) + 1))
            name = next(each for each in names if each not in named)
            named[name] = getattr(value, "indirect_reference", None) or value
            self._names[key] = name.encode()
        return self._names[key]

    def replace(self, use: Use, start: int, end: int, operators: bytes) -> None:
        self._edits[use][start, end] = operators

    def rewrite(self, show: Show, gone: Collection[Run], painted: Sequence[bytes]) -> None:
        """Takes runs out of it. What is `painted` comes at this point in the page's order."""
        operators = _without(show, gone)
        if painted:
            rest = operators[len(show.prefix) :]
            operators = b"\n".join([show.prefix, *painted, _resumed(show), rest])
        self.replace(show.use, show.start, show.end, operators)

    def append(self, use: Use, painted: bytes) -> None:
        """After all else in the stream, in the graphics state in which it began."""
        end = len(use.data), len(use.data)
        self.replace(use, 0, 0, b"q")
        self._edits[use][end] = (
            self._edits[use].get(end, b"\nQ" * (use.unclosed + 1)) + b"\nBT %b ET" % painted
        )

    def commit(self) -> None:
        """Gives each changed page a new stream, and each changed use of a form XObject a copy of it."""
        pages = {page.use: number for number, page in enumerate(self._layout.pages)}
        uses = {each for use in self._edits for each in _lineage(use)}
        in_order = [use for use in self._all_uses() if use in uses]
        retired = set()
        final = {}
        for use in sorted(in_order, key=lambda use: -len(list(_lineage(use)))):
            data = final[use] = self._edited(use)
            if use.parent is None:
                page = self._writer.pages[pages[use]]
                page[NameObject("/Contents")] = self._stream(data, {})
                for name in ("/Thumb", "/PieceInfo"):  # A picture of the source, and an editor's copy of it.
                    page.pop(name, None)
                continue
            form = use.form.get_object()
            key = id(form), id(use.resources), data
            if key not in self._copies:
                self._copies[key] = self._stream(data, form)
            self.copies[pages[list(_lineage(use))[-1]], id(form)] = self._copies[key]
            retired.add(id(form))
            self.replace(
                use.parent, use.start, use.end, self.name(use.parent, "/XObject", self._copies[key]) + b" Do"
            )
        if retired:
            self._forget(retired, final)

    def _all_uses(self) -> list[Use]:
        shown = dict.fromkeys(show.use for page in self._layout.pages for show in page.shows)
        starts = [*(page.use for page in self._layout.pages), *shown, *self._edits]
        return list(dict.fromkeys(each for use in starts for each in _lineage(use)))

    def _edited(self, use: Use) -> bytes:
        parts, at = [], 0
        for (start, end), operators in sorted(self._edits[use].items()):
            parts += [use.data[at:start], operators]
            at = end
        return b" ".join([*parts, use.data[at:]])

    def _stream(self, data: bytes, model: Any) -> IndirectObject:
        stream = StreamObject()
        stream.update({key: value for key, value in model.items() if key not in _OF_THE_OLD_DATA})
        stream[NameObject("/Filter")] = NameObject("/FlateDecode")
        stream.set_data(zlib.compress(data))
        return self._writer._add_object(stream)

    def _forget(self, retired: set[int], final: dict[Use, bytes]) -> None:
        """Resources must cease to list a form that is no longer drawn, or its text would stay in the file."""
        listings = {}
        for use in self._all_uses():
            named = typed_entry(use.resources, "/XObject")
            listings[id(named)] = named
            for found in set(_DO.findall(final.get(use, use.data))):
                retired.discard(id(resolved(resource(use.resources, "/XObject", found.decode("latin-1")))))
        inherited = typed_entry(entry(self._writer.root_object, "/Pages", "/Resources"), "/XObject")
        for named in (*listings.values(), inherited):
            for name in [name for name in named if id(named[name]) in retired]:
                del named[name]


def _lineage(use: Use | None) -> Iterator[Use]:
    while use:
        yield use
        use = use.parent
