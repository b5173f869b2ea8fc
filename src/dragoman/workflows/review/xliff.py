"""A review as XLIFF 1.2, for translators' tools. It may come back in either version."""

from collections.abc import Sequence
from pathlib import Path
from xml.sax.saxutils import quoteattr

from dragoman.documents.catalogues.xliff import XliffFile, XliffUnit
from dragoman.documents.document import Source
from dragoman.documents.formats import MOST_UNPACKED
from dragoman.documents.xml_tree import XmlFile, escape
from dragoman.workflows.inputs import read_whole
from dragoman.workflows.review.rows import ReviewRow, RowId

_APPROVED = ("translated", "reviewed", "signed-off", "final")


def content(rows: Sequence[ReviewRow], source_language: str) -> bytes:
    """Each language is one `file`, since a tool shows the units of several in their order there."""
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">',
    ]
    for language in dict.fromkeys([row.language for row in rows] or ["und"]):
        languages = f"source-language={quoteattr(source_language)} target-language={quoteattr(language)}"
        lines += [
            f'  <file original={quoteattr(f"review-{language}")} datatype="plaintext" {languages}>',
            "    <body>",
        ]
        lines += [_unit(row) for row in rows if row.language == language]
        lines += ["    </body>", "  </file>"]
    return "\n".join([*lines, "</xliff>", ""]).encode()


def _unit(row: ReviewRow) -> str:
    notes = [row.reason, *([f"Earlier translation: {row.earlier}"] if row.earlier else [])]
    parts = [
        f"<source>{escape(row.source)}</source>",
        f'<target state="needs-review-translation">{escape(row.translation)}</target>',
        *(f'<note from="dragoman">{escape(note)}</note>' for note in notes),
    ]
    opening = f'<trans-unit id="{row.id}" resname={quoteattr(row.place)} xml:space="preserve">'
    return f"      {opening}" + "".join(f"\n        {part}" for part in parts) + "\n      </trans-unit>"


def read(path: Path) -> list[ReviewRow]:
    file = XliffFile(Source(read_whole(path), str(path), None, MOST_UNPACKED))
    rows = []
    for key, unit in file.units.items():
        name = next(filter(RowId.parse, key.split("/")), key)
        language = unit.holder.attributes.get(file.languages[1], "")
        place = unit.node.attributes.get("resname", f"line {unit.node.line}")
        translation = unit.target.text() if unit.target else ""
        rows.append(
            ReviewRow(name, language, place, unit.source.text(), translation, is_approved=_is_approved(unit))
        )
    return rows


def holds_notes(path: Path) -> bool:
    """Whether a file that can be read has notes or alternatives that the export did not write."""
    nodes = [XmlFile(Source(read_whole(path), str(path), None, MOST_UNPACKED)).root]
    while nodes:
        node = nodes.pop()
        writer = node.attributes.get("from") or node.attributes.get("category")
        if node.name == "alt-trans" or (node.name == "note" and writer != "dragoman"):
            return True
        nodes += node.elements()
    return False


def _is_approved(unit: XliffUnit) -> bool:
    """Version 2 has no state between untranslated and `translated`, so there that says nothing."""
    return unit.is_settled or (unit.is_first and unit.states.get("state") in _APPROVED)
