"""Word's DOCX: the body, headers, notes and comments, paragraph by paragraph."""

import functools
import re
from collections.abc import Iterable, Iterator

from dragoman.documents import non_prose
from dragoman.documents.blocks import Part
from dragoman.documents.document import Document, Source
from dragoman.documents.office import docx_styles
from dragoman.documents.office.charts import add_graphics
from dragoman.documents.office.docx_styles import NAMESPACES, Styles
from dragoman.documents.office.package import Package, attribute, find_all, plain_attribute
from dragoman.documents.office.proofing import Proofing, applies_to
from dragoman.documents.office.runs import SCRIPTS, Runs, Style, StyledToken
from dragoman.documents.tokens import Kind, Token
from dragoman.documents.xml_tree import Node, Replacement, XmlFile, escape

_MAIN = ("document.main+xml", "template.main+xml", "macroEnabled.main+xml", "macroEnabledTemplate.main+xml")
_OTHER_STORIES = tuple(
    f"wordprocessingml.{story}+xml" for story in ("header", "footer", "footnotes", "endnotes", "comments")
)
_CONTAINERS = {"hyperlink", "ins", "moveTo", "smartTag", "customXml", "dir", "bdo", "fldSimple", "sdt"}
_PROPERTIES = {"pPr", "smartTagPr", "customXmlPr", "fldData"}
_STALE = {"proofErr", "lastRenderedPageBreak"}  # Notes on the old text, which Word makes anew.
_IN_RUNS: dict[str, Kind] = {
    "tab": "cut", "ptab": "cut", "cr": "break", "br": "break", "sym": "atom", "instrText": "cut",
    "drawing": "figure", "pict": "figure", "object": "figure", "AlternateContent": "figure", "ruby": "figure",
}  # fmt: skip
_HYPHENS = {"noBreakHyphen": "-", "softHyphen": ""}
_UNSEEN_PROPERTIES = {"lang", "noProof", "rtl", "cs", "bCs", "iCs", "szCs"}
_CODE_STYLE = re.compile(
    r"(?i)(?:source|html|inline)?code(?:char|block)?|verbatim.*|htmlpreformatted|macrotext"
)
# Word computes the text of every other field, and of these content controls.
_FIELD_WITH_TEXT = re.compile(r"\s*(?:HYPERLINK|TOC|FORMTEXT)\b", re.IGNORECASE)
_COMPUTED = {"dataBinding", "dropDownList", "date", "checkbox", "citation", "bibliography"}

_Found = tuple[StyledToken, Node | None]
"""An item, and the element of a run that it came from."""


def read(source: Source) -> Document:
    package = Package(source, "docx", "Word")
    types = package.content_types()
    files = {name: package.xml(name) for name in _stories(package, types)}
    sheet = next((name for name, kind in types.items() if kind.endswith("wordprocessingml.styles+xml")), None)
    style_file = package.xml(sheet) if sheet else None
    styles = Styles(style_file.root if style_file else None)
    proofing = Proofing(source, (text for file in files.values() for text in styles.marked_texts(file.root)))
    label = functools.partial(docx_styles.labelled, package, styles, proofing)
    for name, file in files.items():
        package.add_xml(name, file, _Story(file, name, styles, proofing).parts(file.root), label)
    for name in files:
        add_graphics(package, name, "", proofing)
    if sheet and style_file:
        package.add_xml(sheet, style_file, style_file.spliced([]), label)
    return package.marked_document(proofing)


def _stories(package: Package, types: dict[str, str]) -> list[str]:
    """The names of the members that hold text, the main one first."""
    main = [name for name, kind in types.items() if kind.endswith(_MAIN) and "word" in kind]
    main = main or list(filter(None, [package.archive.find("word/document.xml")]))
    if not main:
        raise package.refusal("it holds no Word document")
    return main + [name for name, kind in types.items() if kind.endswith(_OTHER_STORIES)]


class _Story:
    """One member of the archive: the body, a header, the footnotes…"""

    def __init__(self, file: XmlFile, name: str, styles: Styles, proofing: Proofing) -> None:
        self._file, self._styles, self._proofing = file, styles, proofing
        self._name = name.rpartition("/")[2].removesuffix(".xml")
        self._count = 0
        self._known_styles: dict[tuple[str, str], Style] = {}
        self._computed = _in_long_fields(file.root) if b"fldChar" in file.data else set()

    def parts(self, node: Node, start: int = 0, end: int | None = None) -> list[Part]:
        return self._file.spliced(list(self._replacements(node)), start, end)

    def _replacements(self, node: Node) -> Iterator[Replacement]:
        """For the outermost paragraphs. Those of a text box are found through the run that holds it."""
        for child in node.elements():
            if child.name == "p" and child.namespace in NAMESPACES:
                yield Replacement(child.start, child.end, [self._block(child)])
            elif child.name == "docPr" and child.attributes.get("descr"):
                yield plain_attribute(self._file, child, "descr", f"picture in {self._place()}")
            elif not (child.name == "sdt" and any(find_all(child.first("sdtPr") or child, "bibliography"))):
                yield from self._replacements(child)

    def _place(self) -> str:
        return f"paragraph {self._count}" + ("" if self._name == "document" else f" of {self._name}")

    def _block(self, paragraph: Node) -> Part:
        self._count += 1
        place, raw = self._place(), self._file.whole(paragraph)
        if _has_code_style(paragraph.first("pPr"), "pStyle"):
            return raw
        serialise = functools.partial(_serialise, self._file.prefix(paragraph))
        runs = Runs(serialise, self._proofing, docx_styles.with_language)
        return runs.block(*self._content(paragraph, paragraph, runs), place, raw)

    def _content(self, node: Node, paragraph: Node, runs: Runs) -> tuple[list[StyledToken], str, str]:
        """The items of an element, and the XML before and after them."""
        content = node.first("sdtContent") or node
        children = content.elements()
        start = max([content.content_start, *(child.end for child in children if child.name in _PROPERTIES)])
        found = (
            each for child in children if child.start >= start for each in self._items(child, paragraph, runs)
        )
        items = list(_with_fields(found))
        return items, self._file.raw(node.start, start), self._file.raw(content.content_end, node.end)

    def _items(self, node: Node, paragraph: Node, runs: Runs) -> Iterator[_Found]:
        if node in self._computed:
            yield StyledToken(Token("cut", self._file.whole(node))), None
        elif node.name == "r" and node.namespace in NAMESPACES:
            yield from self._run(node, paragraph)
        elif node.name in _CONTAINERS and not _is_computed(node):
            items = runs.inner(*self._content(node, paragraph, runs), self._place(), node.name == "hyperlink")
            yield from ((item, None) for item in items)
        elif node.name not in _STALE:
            kind: Kind = "atom" if node.name in ("oMath", "sdt", "fldSimple") else "point"
            yield (
                StyledToken(Token("cut" if node.name == "oMathPara" else kind, self._file.whole(node))),
                None,
            )

    def _run(self, run: Node, paragraph: Node) -> Iterator[_Found]:
        file, found = self._file, run.first("rPr")
        before, after = file.start_tag(run) + (file.whole(found) if found else ""), file.end_tag(run)
        for node in run.elements():
            if node is found or node.name in _STALE:
                continue
            raw = before + file.whole(node) + after
            if node.name != "t" and node.name not in _HYPHENS:
                inner = self.parts(node, node.start, node.end)
                parts = (before, *inner, after) if len(inner) > 1 else ()
                yield StyledToken(Token(_kind_in_run(node), raw, inner=parts)), node
            elif _has_code_style(found, "rStyle"):
                yield StyledToken(Token("atom", raw)), node
            else:
                text = _HYPHENS.get(node.name, node.text().replace("\r", " ").replace("\n", " "))
                yield StyledToken(Token("text", raw, text), self._style(run, paragraph, text)), node

    def _style(self, run: Node, paragraph: Node, text: str) -> Style:
        """A document has many runs and few ways to format them."""
        found = run.first("rPr")
        key = self._file.whole(found) if found else "", self._styles.of_paragraph(paragraph)
        if key not in self._known_styles:
            self._known_styles[key] = self._new_style(run, paragraph)
        style = self._known_styles[key]
        return style if applies_to(style.language, text) == style.language else style._replace(language="")

    def _new_style(self, run: Node, paragraph: Node) -> Style:
        found = run.first("rPr")
        look = "".join(self._file.whole(n) for n in (found.elements() if found else []) if not _is_unseen(n))
        holds = SCRIPTS.get(self._styles.setting("vertAlign", run), "text")
        if found and non_prose.is_icon_font(attribute(found.first("rFonts"), "ascii")):
            holds = "icon"
        language = self._styles.setting("lang", run, paragraph)
        return Style(self._file.whole(found) if found else "", look, holds, language)


def _serialise(w: str, properties: str, text: str) -> str:
    """`w` is the prefix of Word's namespace."""
    return f'<{w}r>{properties}<{w}t xml:space="preserve">{escape(text)}</{w}t></{w}r>'


def _has_code_style(properties: Node | None, name: str) -> bool:
    return bool(properties and _CODE_STYLE.fullmatch(attribute(properties.first(name), "val")))


def _is_unseen(node: Node) -> bool:
    only_hints = node.name == "rFonts" and all(name.endswith(" hint") for name in node.attributes)
    return only_hints or node.name in _UNSEEN_PROPERTIES


def _is_computed(node: Node) -> bool:
    if node.name == "fldSimple":
        return not _FIELD_WITH_TEXT.match(attribute(node, "instr"))
    if node.name != "sdt":
        return False
    properties = node.first("sdtPr")
    settings = properties.elements() if properties else []
    return not node.first("sdtContent") or any(setting.name in _COMPUTED for setting in settings)


def _kind_in_run(node: Node) -> Kind:
    kind = _IN_RUNS.get(node.name, "point")
    if kind == "figure" and any(inner.name == "anchor" for inner in node.descendants()):
        return "point"  # It floats, and is no word of the sentence.
    return "cut" if kind == "break" and attribute(node, "type") in ("page", "column") else kind


def _in_long_fields(root: Node) -> set[Node]:
    """The runs of the computed fields that go over several paragraphs, as a bibliography or an index does."""
    runs = [(paragraph, run) for paragraph in find_all(root, "p") for run in find_all(paragraph, "r")]
    opened: list[tuple[int, list[str]]] = []
    stretches: list[tuple[int, int]] = []
    for index, (paragraph, run) in enumerate(runs):
        for node in run.elements():
            stage = attribute(node, "fldCharType")
            if stage == "begin":
                opened.append((index, []))
            elif opened and node.name == "instrText":
                opened[-1][1].append(node.text())
            elif opened and stage == "end":
                first, code = opened.pop()
                if runs[first][0] is not paragraph and not _FIELD_WITH_TEXT.match("".join(code)):
                    while stretches and stretches[-1][0] >= first:
                        stretches.pop()
                    stretches.append((first, index + 1))
    return {run for first, stop in stretches for _, run in runs[first:stop]}


def _with_fields(found: Iterable[_Found]) -> Iterator[StyledToken]:
    """A field is a row of runs: begin, its instruction, separate, the text that it shows, end."""
    held: list[_Found] = []
    depth = 0
    for item, node in found:
        stage = attribute(node, "fldCharType")
        depth = max(0, depth + {"begin": 1, "end": -1}.get(stage, 0))
        if not held and not depth:
            ends = Token("close" if stage == "end" else "cut", item.token.raw, name="field")
            yield StyledToken(ends, is_inner=True) if stage else item
            continue
        held.append((item, node))
        if depth == 0 or (depth == 1 and stage == "separate"):
            code = "".join(each.text() for _, each in held if each and each.name == "instrText")
            raw = "".join(each.token.raw for each, _ in held)
            opening = Token("open", raw, name="field", sealed=not _FIELD_WITH_TEXT.match(code))
            yield StyledToken(opening if depth else Token("point", raw), is_inner=True)
            held, depth = [], 0
    if held:
        yield StyledToken(Token("cut", "".join(item.token.raw for item, _ in held)))
