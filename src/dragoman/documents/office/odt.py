"""OpenDocument text: the body, with its notes and frames, and the headers and footers among the styles."""

import functools
import re
from collections.abc import Iterator, Sequence

from dragoman.documents import non_prose
from dragoman.documents.blocks import Part
from dragoman.documents.document import Document, Source
from dragoman.documents.office.package import (
    Package,
    attribute,
    edited,
    find_all,
    inserted,
    plain_content,
    retagged,
)
from dragoman.documents.office.proofing import Marked, Proofing, applies_to
from dragoman.documents.office.runs import Runs, Style, StyledToken
from dragoman.documents.tokens import Holds, Kind, Token
from dragoman.documents.xml_tree import Node, Replacement, XmlFile, escape, with_attributes
from dragoman.languages.codes import is_right_to_left, known_language, language_tag

_TEXT = "urn:oasis:names:tc:opendocument:xmlns:text:1.0"
_FO = "urn:oasis:names:tc:opendocument:xmlns:xsl-fo-compatible:1.0"
_TRANSLATE = "http://www.w3.org/2005/11/its translate"
_DEEPEST_STYLES = 20
# The editor computes these, or keeps them only as a record.
_KEPT = {"tracked-changes", "bibliography", "alphabetical-index"}
_CONTAINERS = {"a", "meta"}
_KINDS: dict[str, Kind] = {"tab": "cut", "line-break": "break", "note": "point", "annotation": "point"}
_CODE_STYLES = {"Preformatted_20_Text", "Source_20_Text", "Teletype"}
_UNSEEN = re.compile(r"rsid|language|country|rfc-|^script|-asian$|-complex$")
_MIRRORED = {"left": "right", "right": "left", "start": "end", "end": "start"}
_SPACES = re.compile("[ \t\r\n]+")


def read(source: Source) -> Document:
    package = Package(source, "odt", "LibreOffice")
    manifest = package.archive.find("META-INF/manifest.xml")
    if manifest and any(find_all(package.xml(manifest).root, "encryption-data")):
        raise package.refusal("it has a password")
    content = package.xml("content.xml")
    if not any(find_all(content.root, "text")):
        raise package.refusal("it holds no text document")
    common = package.xml("styles.xml") if package.archive.find("styles.xml") else None
    files = {"content.xml": content} | ({"styles.xml": common} if common else {})
    styles = {name: _Styles(file, common) for name, file in files.items()}
    proofing = Proofing(source, styles["content.xml"].marked_texts(content.root))
    for name, file in files.items():
        story = _Story(file, styles[name], proofing, "" if file is content else " of the headers and footers")
        label = functools.partial(_labelled, package, proofing)
        package.add_xml(package.archive.find(name) or name, file, story.parts(file.root), label)
    return package.marked_document(proofing)


class _Styles:
    """Those that a member can use: its own automatic ones, and the named ones of styles.xml."""

    def __init__(self, file: XmlFile, common: XmlFile | None) -> None:
        shared = common.root.elements("styles") if common else []
        nodes = [node for root in [*shared, file.root] for node in find_all(root, "style", "default-style")]
        self._styles = {(attribute(node, "family"), attribute(node, "name")): node for node in nodes}
        self._known: dict[tuple[str, str], dict[str, str]] = {}

    def of(self, node: Node) -> dict[str, str]:
        """The text properties of a paragraph or span, by their local names."""
        key = "text" if node.name == "span" else "paragraph", attribute(node, "style-name")
        if key not in self._known:
            family, name = key
            names = [name]
            while names[-1] and len(names) < _DEEPEST_STYLES:
                names.append(attribute(self._styles.get((family, names[-1])), "parent-style-name"))
            found = {"is-code": "yes"} if _CODE_STYLES.intersection(names) else {}
            for style in filter(None, (self._styles.get((family, name)) for name in reversed(names))):
                for properties in style.elements("text-properties"):
                    found |= {name.rpartition(" ")[2]: value for name, value in properties.attributes.items()}
            self._known[key] = found
        return self._known[key]

    def marked_texts(self, node: Node, language: str = "") -> Iterator[Marked]:
        language = self.of(node).get("language", language) if node.name in ("p", "h", "span") else language
        for child in node.children:
            if isinstance(child, Node):
                yield from self.marked_texts(child, language)
            elif node.namespace == _TEXT:
                yield applies_to(language, child), child.strip()


class _Story:
    def __init__(self, file: XmlFile, styles: _Styles, proofing: Proofing, suffix: str) -> None:
        self._file, self._styles, self._proofing, self._suffix = file, styles, proofing, suffix
        self._count = 0

    def parts(self, node: Node, start: int = 0, end: int | None = None) -> list[Part]:
        return self._file.spliced(list(self._replacements(node)), start, end)

    def _place(self) -> str:
        return f"paragraph {self._count}{self._suffix}"

    def _replacements(self, node: Node) -> Iterator[Replacement]:
        for child in filter(_is_wanted, node.elements()):
            if child.name in ("p", "h") and child.namespace == _TEXT:
                yield Replacement(child.start, child.end, [self._block(child)])
            elif child.name in ("title", "desc") and "svg" in child.namespace:
                yield plain_content(self._file, child, f"picture in {self._place()}")
            elif child.name not in _KEPT and attribute(child, "value-type") in ("", "string"):
                yield from self._replacements(child)

    def _block(self, paragraph: Node) -> Part:
        self._count += 1
        file, place = self._file, self._place()
        if "is-code" in self._styles.of(paragraph):
            return file.whole(paragraph)
        runs = Runs(functools.partial(_serialise, file.prefix(paragraph)), self._proofing)
        items = list(self._items(paragraph, paragraph, [], runs))
        return runs.block(
            items, file.start_tag(paragraph), file.end_tag(paragraph), place, file.whole(paragraph)
        )

    def _items(self, node: Node, paragraph: Node, spans: list[Node], runs: Runs) -> Iterator[StyledToken]:
        """Spans nest, so each stretch of text is wrapped anew in all of those around it."""
        file = self._file
        before, after = "".join(map(file.start_tag, spans)), "".join(map(file.end_tag, reversed(spans)))
        is_code = any("is-code" in self._styles.of(span) for span in spans)
        for child in node.children:
            if isinstance(child, str) or child.name == "s":
                text = _SPACES.sub(" ", child) if isinstance(child, str) else " "
                raw = before + (escape(child) if isinstance(child, str) else file.whole(child)) + after
                style = self._style(paragraph, spans, before, text)
                yield (
                    StyledToken(Token("atom", raw))
                    if is_code
                    else StyledToken(Token("text", raw, text), style)
                )
            elif not _is_wanted(child):
                yield StyledToken(Token("atom", before + file.whole(child) + after))
            elif child.name == "span":
                yield from self._items(child, paragraph, [*spans, child], runs)
            elif child.name in _CONTAINERS and child.namespace == _TEXT:
                items = list(self._items(child, paragraph, spans, runs))
                ends = file.start_tag(child), file.end_tag(child)
                yield from runs.inner(items, *ends, self._place(), child.name == "a")
            else:
                inner = self.parts(child, child.start, child.end)
                parts = (before, *inner, after) if len(inner) > 1 else ()
                yield StyledToken(Token(_kind(child), before + file.whole(child) + after, inner=parts))

    def _style(self, paragraph: Node, spans: Sequence[Node], tags: str, text: str) -> Style:
        own = {name: value for span in spans for name, value in self._styles.of(span).items()}
        language = own.get("language") or self._styles.of(paragraph).get("language", "")
        look = "".join(f"{name}={value};" for name, value in sorted(own.items()) if not _UNSEEN.search(name))
        position = own.get("text-position", "0").partition(" ")[0]
        holds: Holds = "icon" if non_prose.is_icon_font(own.get("font-name", "")) else "text"
        if position.strip("0.%"):
            holds = "lowered" if position.startswith(("sub", "-")) else "raised"
        return Style(tags, look, holds, applies_to(language, text))


def _serialise(prefix: str, spans: str, text: str) -> str:
    """`spans` are start tags. A reader takes several spaces for one, unless they are elements."""
    return spans + re.sub("(?<= ) ", f"<{prefix}s/>", escape(text)) + f"</{prefix}span>" * spans.count("<")


def _is_wanted(node: Node) -> bool:
    return node.attributes.get(_TRANSLATE) != "no"


def _kind(node: Node) -> Kind:
    if node.name in _KINDS:
        return _KINDS[node.name]
    if "drawing" in node.namespace:
        return "figure" if attribute(node, "anchor-type") == "as-char" else "point"
    return "atom" if node.children else "point"  # A field shows its value; a bookmark shows nothing.


def _labelled(package: Package, proofing: Proofing, text: str, target: str) -> str:
    """Language and direction are properties of styles, so only the styles change."""
    file = package.reparsed(text)
    groups = [node for node in file.root.elements() if node.name.endswith("styles")]
    changes = [retagged(file, file.root, {"xmlns:fo": _FO})]
    for style in (
        node for group in groups for node in find_all(group, "style", "default-style", "page-layout")
    ):
        changes += _style_changes(file, style, proofing, target)
    return edited(file, changes)


def _style_changes(file: XmlFile, style: Node, proofing: Proofing, target: str) -> Iterator[Replacement]:
    prefix, turns = file.prefix(style), proofing.turns(target)
    is_default = style.name == "default-style" and attribute(style, "family") == "paragraph"
    mode = {f"{prefix}writing-mode": "rl-tb" if is_right_to_left(target) else "lr-tb"}
    # LibreOffice takes "start" for the left, whatever the direction.
    default = mode | {"fo:text-align": "end" if is_right_to_left(target) else "start"}
    if is_default and turns and not style.first("paragraph-properties"):
        tag = with_attributes(f"<{prefix}paragraph-properties>", default)
        yield inserted(file, style, tag[:-1] + "/>")
    for node in style.elements():
        attributes = {}
        if node.name == "text-properties":
            stated = attribute(node, "language")
            if (stated or is_default) and stated not in ("zxx", "none") and not proofing.is_foreign(stated):
                attributes = _language_attributes(prefix, target)
        elif turns:
            if node.name == "page-layout-properties" or attribute(node, "writing-mode").startswith(
                ("lr", "rl")
            ):
                attributes |= mode
            if node.name == "paragraph-properties":
                side = _MIRRORED.get(attribute(node, "text-align"))
                attributes |= default if is_default else {}
                attributes |= {"fo:text-align": side} if side else {}
        if attributes:
            yield retagged(file, node, attributes)


def _language_attributes(prefix: str, target: str) -> dict[str, str]:
    language, *rest = language_tag(target).split("-")
    country = next((part for part in rest if len(part) == 2), "none")
    attributes = {"fo:language": language, "fo:country": country}
    if is_right_to_left(target) or known_language(target) in ("ja", "ko", "zh"):
        script = "complex" if is_right_to_left(target) else "asian"
        attributes |= {f"{prefix}language-{script}": language, f"{prefix}country-{script}": country}
    return attributes
