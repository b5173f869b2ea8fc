"""PowerPoint's PPTX: each slide in turn, with its charts, notes and comments, and then the templates."""

from collections.abc import Iterator

from dragoman.documents.document import Document, Source
from dragoman.documents.office import drawing
from dragoman.documents.office.charts import add_graphics
from dragoman.documents.office.package import Package, attribute, find_all, plain_content, relation_id
from dragoman.documents.office.proofing import Proofing
from dragoman.documents.xml_tree import Node

_SHOWN_PLACEHOLDERS = ("ftr", "hdr")  # A template's others only prompt the author.


def read(source: Source) -> Document:
    package = Package(source, "pptx", "PowerPoint")
    name = next(iter(package.related("", "officeDocument")), None)
    presentation = package.xml(name) if name else None
    if not (name and presentation and presentation.root.name == "presentation"):
        raise package.refusal("it holds no presentation")
    relations = package.relations(name)
    listed = (relations.get(relation_id(node)) for node in find_all(presentation.root, "sldId"))
    slides = {
        each.member: package.xml(each.member) for each in listed if each and package.is_new(each.member)
    }
    proofing = Proofing(
        source, (text for file in slides.values() for text in drawing.marked_texts(file.root))
    )
    drawing.add_member(package, name, presentation, [], proofing)
    for number, (slide, file) in enumerate(slides.items(), 1):
        place = f"slide {number}"
        drawing.add_member(
            package, slide, file, drawing.replacements(file, file.root, place, proofing), proofing
        )
        add_graphics(package, slide, f"{place}, ", proofing)
        _add_remarks(package, slide, place, proofing)
    for master in package.related(name, "slideMaster", "notesMaster", "handoutMaster"):
        for template in filter(package.is_new, [master, *package.related(master, "slideLayout")]):
            _add_template(package, template, proofing)
    return package.marked_document(proofing)


def _add_remarks(package: Package, slide: str, place: str, proofing: Proofing) -> None:
    for kind, label in (("notesSlide", f"notes of {place}"), ("comments", f"comments on {place}")):
        for name in filter(package.is_new, package.related(slide, kind)):
            file = package.xml(name)
            changes = list(drawing.replacements(file, file.root, label, proofing))
            changes += [plain_content(file, node, label) for node in find_all(file.root, "text")]
            drawing.add_member(package, name, file, changes, proofing)


def _add_template(package: Package, name: str, proofing: Proofing) -> None:
    file = package.xml(name)
    place = name.rpartition("/")[2].removesuffix(".xml")
    changes = [
        new for shape in _shown(file.root) for new in drawing.replacements(file, shape, place, proofing)
    ]
    drawing.add_member(package, name, file, changes, proofing)


def _shown(template: Node) -> Iterator[Node]:
    for shape in find_all(template, "sp", "graphicFrame"):
        if all(attribute(node, "type") in _SHOWN_PLACEHOLDERS for node in find_all(shape, "ph")):
            yield shape
