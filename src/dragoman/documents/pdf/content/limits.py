"""How much a file may hold. Its pages are counted before any is read, so that a refusal is quick."""

import contextlib
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from pypdf.generic import StreamObject

from dragoman.documents.pdf.content.operators import (
    SHOWING,
    BrokenStreamError,
    named,
    operations,
    string_length,
)
from dragoman.documents.pdf.objects import content_streams, entry, items, resolved, stream_data
from dragoman.errors import DragomanError

MOST_PAGES = 2_000
MOST_OBJECTS = 500_000
MOST_IN_STREAM = 75_000_000
"""In bytes, once it is unpacked. Pictures are copied as they are, and do not count."""
LIMITS = {
    "operators on a page": 1_000_000,
    "glyphs on a page": 100_000,
    "uses of forms on a page": 20_000,
    "megabytes of content on a page": 64,
    "levels of nested forms": 20,
    "levels of saved state or marked content": 1_000,
    "operators in all": 20_000_000,
    "glyphs in all": 5_000_000,
    "fonts in all": 10_000,
    "megabytes of fonts' tables in all": 32,
    "megabytes of Type 1 fonts in all": 128,
}
_LONGEST_OPERANDS = 1 << 20
_ITEM = 4
"""The bytes for which an item of an array counts."""
_MARKER = 16
"""The most operators in a marker: a form with no text, such as a graph draws for each of its points."""


class Budget:
    """What one file has used of each limit. An error names the page that was last turned to."""

    def __init__(self, name: str, most_unpacked: int) -> None:
        self._name, self._page = name, 0
        self._limits = LIMITS | {"megabytes of content in all": most_unpacked // 10**6}
        self._spent = dict.fromkeys(self._limits, 0.0)

    def turn_to(self, index: int) -> None:
        self._page = index + 1
        self._spent |= {what: 0 for what in LIMITS if what.endswith("on a page")}

    def spend(self, what: str, amount: float) -> None:
        """It counts towards the page's limit and the file's, where there is one."""
        for each in (f"{what} on a page", f"{what} in all"):
            if each in self._limits:
                self._spent[each] += amount
                self.check(each, self._spent[each])

    def check(self, what: str, amount: float) -> None:
        limit = self._limits[what]
        if amount > limit:
            remedy = "Split the file" if what.endswith("in all") else "Take this page out"
            raise self.error(f"there are more than {limit:,} {what}, which is the limit. {remedy}")

    def error(self, fault: str) -> DragomanError:
        return DragomanError(f"{self._name}, page {self._page}: {fault}, or print it to a new PDF.")


@dataclass
class _Count:
    """Of one stream, and of the forms that it draws."""

    operators: int = 0
    glyphs: int = 0
    uses: int = 0
    size: int = 0
    levels: int = 0
    is_leaf: bool = True
    """It shows no text and draws no other object."""


class Census:
    """Counts a page's streams without interpreting them, and each form XObject only once."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._forms: dict[tuple[int, int], _Count] = {}
        self._fonts: set[int] = set()
        self._open: list[int] = []
        self.markers: dict[int, int] = {}
        """The operators in each, by its `id`. Most uses are too small to be read, so none is counted here."""

    def count(self, page: Any) -> None:
        streams = []
        for stream in content_streams(page):
            streams.append(stream_data(stream))
            self._budget.spend("megabytes of content", len(streams[-1]) / 1e6)
        found = self._count(b"\n".join(streams), entry(page, "/Resources"))
        self._budget.spend("operators", found.operators)
        self._budget.spend("glyphs", found.glyphs)

    def _count(self, data: bytes, resources: Any) -> _Count:
        found, most = _Count(size=len(data)), LIMITS["operators on a page"]
        shown: defaultdict[bytes, list[bytes]] = defaultdict(list)
        drawn: list[bytes] = []
        font, count = b"", 0
        with contextlib.suppress(BrokenStreamError):
            for count, (operator, operands, _, _) in enumerate(operations(data), 1):
                if len(operands) > _LONGEST_OPERANDS:
                    raise self._budget.error(
                        "an operator has over a megabyte of operands. Take this page out"
                    )
                if operator in SHOWING:
                    shown[font].append(operands)
                elif operator == b"Tf":
                    font = operands
                elif operator == b"Do":
                    drawn.append(operands)
                if count > most:
                    break
        found.operators, found.is_leaf = count, not (shown or drawn)
        self._check(found)
        for font, strings in shown.items():
            found.glyphs += self._glyphs(b" ".join(strings), named(resources, "/Font", font))
        for operands, times in Counter(drawn).items():
            stream = resolved(named(resources, "/XObject", operands))
            if isinstance(stream, StreamObject) and entry(stream, "/Subtype") == "/Form":
                self._add_form(found, stream, entry(stream, "/Resources") or resources, times)
            self._check(found)
        self._check(found)
        return found

    def _add_form(self, found: _Count, stream: Any, resources: Any, times: int) -> None:
        if id(stream) in self._open:
            raise self._budget.error("a form draws itself without end. Take this page out")
        self._budget.check("levels of nested forms", len(self._open) + 1)
        key = id(stream), id(resources)
        if key not in self._forms:
            self._open.append(id(stream))
            self._budget.spend("megabytes of content", len(stream_data(stream)) / 1e6)
            self._forms[key] = self._count(stream_data(stream), resources)
            self._open.pop()
        form = self._forms[key]
        found.levels = max(found.levels, form.levels + 1)
        if form.is_leaf and form.operators <= _MARKER and form.size < 200 * _MARKER:
            self.markers[id(stream)] = form.operators
            return
        found.operators += times * form.operators
        found.glyphs += times * form.glyphs
        found.uses += times * (form.uses + 1)
        found.size += times * form.size

    def _check(self, found: _Count) -> None:
        self._budget.check("levels of nested forms", found.levels)
        self._budget.check("uses of forms on a page", found.uses)
        self._budget.check("operators on a page", found.operators)
        self._budget.check("glyphs on a page", found.glyphs)
        self._budget.check("megabytes of content on a page", found.size / 1e6)

    def _glyphs(self, operands: bytes, font: Any) -> int:
        """A composite font is taken to have two bytes for each, as nearly all have."""
        self.count_font(font)
        return string_length(operands) // (2 if entry(font, "/Subtype") == "/Type0" else 1)

    def count_font(self, reference: Any) -> None:
        """All that its decoder will read. Fonts that share a table each read it."""
        font = resolved(reference)
        if not isinstance(font, dict) or id(font) in self._fonts:
            return
        self._fonts.add(id(font))
        self._budget.spend("fonts", 1)
        for key in ("/ToUnicode", "/Encoding"):
            self._budget.spend("megabytes of fonts' tables", len(stream_data(entry(font, key))) / 1e6)
        descendants = items(entry(font, "/DescendantFonts"))
        widths = items(entry(descendants[0], "/W")) if descendants else items(entry(font, "/Widths"))
        arrays = [descendants, widths, items(entry(font, "/Encoding", "/Differences")), *widths]
        count = sum(len(each) for each in arrays if isinstance(each, list))
        self._budget.spend("megabytes of fonts' tables", _ITEM * count / 1e6)
        program = stream_data(entry(font, "/FontDescriptor", "/FontFile"))
        self._budget.spend("megabytes of Type 1 fonts", len(program) / 1e6)
