"""DrawingML: the text of slides, and of the shapes, charts and diagrams in any Office file."""

import functools
import re
from collections.abc import Iterable, Iterator

from dragoman.documents import non_prose
from dragoman.documents.office.package import (
    Package,
    attribute,
    edited,
    find_all,
    inserted,
    plain_attribute,
    retagged,
)
from dragoman.documents.office.proofing import Marked, Proofing, applies_to
from dragoman.documents.office.runs import Runs, Style, StyledToken
from dragoman.documents.tokens import Holds, Kind, Token
from dragoman.documents.xml_tree import Node, Replacement, XmlFile, escape
from dragoman.languages.codes import is_right_to_left

_UNSEEN = {"lang", "altLang", "dirty", "err", "noProof", "smtClean", "smtId", "bmk"}
_NOT_RUNS: dict[str, Kind] = {"br": "break", "fld": "atom", "m": "atom"}
_RUN_PROPERTIES = ("rPr", "endParaRPr", "defRPr")
_PARAGRAPH_PROPERTIES = re.compile(r"pPr|defPPr|lvl\dpPr")
_LANGUAGE = re.compile(r"""(?<=\slang=["'])[^"']*""")
_MIRRORED = {"l": "r", "r": "l"}


def marked_texts(node: Node) -> Iterator[Marked]:
    for run in find_all(node, "r"):
        text = run.text()
        yield applies_to(attribute(run.first("rPr"), "lang"), text), text


def replacements(file: XmlFile, node: Node, place: str, proofing: Proofing) -> Iterator[Replacement]:
    """For the paragraphs and the pictures' descriptions within `node`."""
    shape, count = place, 0
    for found in find_all(node, "cNvPr", "p"):
        if found.name == "cNvPr":
            shape, count = f"{place}, {attribute(found, 'name') or 'shape ' + attribute(found, 'id')}", 0
            if attribute(found, "descr"):
                yield plain_attribute(file, found, "descr", f"{shape}, description")
        elif "drawingml" in found.namespace:
            count += 1
            yield _paragraph(file, found, f"{shape}, paragraph {count}", proofing)


def add_member(
    package: Package, name: str, file: XmlFile, changes: Iterable[Replacement], proofing: Proofing
) -> None:
    package.add_xml(name, file, file.spliced(changes), functools.partial(labelled, package, proofing))


def _paragraph(file: XmlFile, node: Node, place: str, proofing: Proofing) -> Replacement:
    children = [child for child in node.elements() if child.name not in ("pPr", "endParaRPr")]
    if not children:
        return Replacement(node.start, node.end, [file.whole(node)])
    runs = Runs(
        functools.partial(_serialise, file.prefix(node)), proofing, lambda old, tag: _LANGUAGE.sub(tag, old)
    )
    items = [item for child in children for item in _items(file, child, runs)]
    start, end = file.raw(node.start, children[0].start), file.raw(children[-1].end, node.end)
    return Replacement(node.start, node.end, [runs.block(items, start, end, place, file.whole(node))])


def _serialise(a: str, properties: str, text: str) -> str:
    """`a` is the prefix of DrawingML's namespace."""
    return f"<{a}r>{properties}<{a}t>{escape(text)}</{a}t></{a}r>"


def _items(file: XmlFile, node: Node, runs: Runs) -> Iterator[StyledToken]:
    content, found = node.first("t"), node.first("rPr")
    if node.name != "r" or content is None:
        yield StyledToken(Token(_NOT_RUNS.get(node.name, "figure"), file.whole(node)))
        return
    style = _style(file, found, content.text()) if found else Style()
    for text in filter(None, re.split("([\t\n])", content.text())):
        raw = runs.serialise(style.properties, text)
        yield (
            StyledToken(Token("cut", raw)) if text in "\t\n" else StyledToken(Token("text", raw, text), style)
        )


def _style(file: XmlFile, node: Node, text: str) -> Style:
    seen = sorted(
        pair for pair in node.attributes.items() if pair[0] not in _UNSEEN and pair != ("baseline", "0")
    )
    look = "".join([*map(str, seen), *map(file.whole, node.elements())])
    holds: Holds = "link" if node.first("hlinkClick") else "text"
    if attribute(node, "baseline").strip("0.%"):
        holds = "lowered" if attribute(node, "baseline").startswith("-") else "raised"
    elif non_prose.is_icon_font(attribute(node.first("latin"), "typeface")):
        holds = "icon"
    return Style(file.whole(node), look, holds, applies_to(attribute(node, "lang"), text))


def labelled(package: Package, proofing: Proofing, text: str, target: str) -> str:
    """A member with the target's language and direction."""
    file = package.reparsed(text)
    turns, direction = proofing.turns(target), str(int(is_right_to_left(target)))
    changes = []
    for node in file.root.descendants():
        if "drawingml" not in node.namespace:
            continue
        if node.name in _RUN_PROPERTIES and not proofing.is_foreign(attribute(node, "lang")):
            if node.name == "rPr" or "lang" in node.attributes:
                changes.append(retagged(file, node, {"lang": target}))
        elif node.name == "r" and not node.first("rPr"):
            changes.append(inserted(file, node, f'<{file.prefix(node)}rPr lang="{target}"/>'))
        elif turns and node.name == "p" and node.first("r") and not node.first("pPr"):
            changes.append(inserted(file, node, f'<{file.prefix(node)}pPr rtl="{direction}"/>'))
        elif turns and _PARAGRAPH_PROPERTIES.fullmatch(node.name):
            side = _MIRRORED.get(attribute(node, "algn"))
            changes.append(retagged(file, node, {"rtl": direction} | ({"algn": side} if side else {})))
        elif turns and node.name == "tblPr":
            changes.append(retagged(file, node, {"rtl": direction}))
    return edited(file, changes)
