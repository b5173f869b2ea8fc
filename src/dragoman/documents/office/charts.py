"""The charts and diagrams in a presentation or a Word document."""

import dataclasses
import functools
from collections.abc import Iterator

from dragoman.documents.blocks import Part, passages_in
from dragoman.documents.office import drawing
from dragoman.documents.office.package import Package, find_all, plain_content
from dragoman.documents.office.proofing import Proofing
from dragoman.documents.tokens import Translations
from dragoman.documents.xml_tree import Node
from dragoman.errors import DragomanError

_LARGEST_WORKBOOK = 16 << 20


def add_graphics(package: Package, owner: str, place: str, proofing: Proofing) -> None:
    """Those of the member `owner`. A diagram holds its text twice: as data, and as last drawn."""
    for kind, members in (("chart", ["chart", "chartEx"]), ("diagram", ["diagramData", "diagramDrawing"])):
        names = filter(package.is_new, sorted(package.related(owner, *members)))
        for number, name in enumerate(names, 1):
            _add(package, name, f"{place}{kind} {number}", proofing)


def _add(package: Package, name: str, place: str, proofing: Proofing) -> None:
    file = package.xml(name)
    labels = [
        plain_content(file, node, f"{place}, label {number}")
        for number, node in enumerate(_labels(file.root), 1)
    ]
    changes = [*drawing.replacements(file, file.root, place, proofing), *labels]
    drawing.add_member(package, name, file, changes, proofing)
    for workbook in package.related(name, "package"):
        if workbook.lower().endswith((".xlsx", ".xlsm")) and package.is_new(workbook):
            parts = [part for label in labels for part in label.parts]
            package.add([], functools.partial(_write_data, package, workbook, parts))


def _labels(chart: Node) -> Iterator[Node]:
    """The names of its series and categories."""
    for texts in find_all(chart, "strCache", "strLit", "multiLvlStrCache", "strDim", "tx"):
        yield from find_all(texts, "pt" if texts.name == "strDim" else "v")


def _write_data(
    package: Package, name: str, labels: list[Part], translations: Translations, _: str | None
) -> dict[str, bytes]:
    """A chart takes its labels from its workbook again as soon as someone edits it."""
    from dragoman.documents.office import xlsx  # Few files need it, and it slows the start.

    translated = {passage.segment: translations[passage] for passage in passages_in(labels)}
    limit = min(package.source.most_unpacked, _LARGEST_WORKBOOK)
    try:
        source = dataclasses.replace(package.member(name), most_unpacked=limit, columns=())
        workbook = xlsx.read(source)
    except DragomanError as error:
        package.source.warn(f"A chart's data is not translated, though its labels are. {error}")
        return {}
    return {name: workbook.render(translated.get(each.segment, each.segment) for each in workbook.passages)}
