"""What a Word run inherits from its styles, and how a translation gets its language and direction."""

import functools
import re
from collections.abc import Iterator

from dragoman.documents.office.package import Package, attribute, edited, find_all, inserted
from dragoman.documents.office.proofing import RIGHT_TO_LEFT, Marked, Proofing, applies_to
from dragoman.documents.xml_tree import Node, Replacement, XmlFile, with_attributes
from dragoman.languages.codes import is_right_to_left, known_language

NAMESPACES = (
    "http://schemas.openxmlformats.org/wordprocessingml/2006/main",
    "http://purl.oclc.org/ooxml/wordprocessingml/main",
)
_DEEPEST_STYLES = 20
_LANGUAGE = re.compile(r"""<(\w+:|)lang\s(?:[^<>]*?\s)?\1val=["']([^"']*)[^<>]*>""")
# Word refuses properties that are out of the schema's order. These are the tails of that order.
_ORDERS = {
    "rPr": """bCs i iCs caps smallCaps strike dstrike outline shadow emboss imprint noProof snapToGrid vanish
        webHidden color spacing w kern position sz szCs highlight u effect bdr shd fitText vertAlign rtl cs em
        lang eastAsianLayout specVanish oMath rPrChange""",
    "pPr": """bidi adjustRightInd snapToGrid spacing ind contextualSpacing mirrorIndents suppressOverlap jc
        textDirection textAlignment textboxTightWrap outlineLvl divId cnfStyle rPr sectPr pPrChange""",
    "tblPr": """bidiVisual tblStyleRowBandSize tblStyleColBandSize tblW jc tblCellSpacing tblInd tblBorders
        shd tblLayout tblCellMar tblLook tblCaption tblDescription tblPrChange""",
    "sectPr": "bidi rtlGutter docGrid printerSettings sectPrChange",
}
_DIRECTIONS = {"p": ("pPr", "bidi"), "tbl": ("tblPr", "bidiVisual")}


class Styles:
    """`root` is that of styles.xml, if the document has one."""

    def __init__(self, root: Node | None) -> None:
        styles = root.elements("style") if root else []
        self._styles = {attribute(style, "styleId"): style for style in styles}
        usual = (
            s
            for s in styles
            if attribute(s, "default") in ("1", "true") and attribute(s, "type") == "paragraph"
        )
        self._usual = attribute(next(usual, None), "styleId")
        defaults = next(find_all(root, "rPrDefault"), None) if root else None
        self.default_language = _stated(defaults, "rPr", "lang")
        self._inherited: dict[tuple[str, str], str] = {}

    def setting(self, name: str, run: Node, paragraph: Node | None = None) -> str:
        """The value of a run's property. With its `paragraph`, what that gives counts too."""
        value = _stated(run, "rPr", name) or self._of_style(_stated(run, "rPr", "rStyle"), name)
        if value or paragraph is None:
            return value
        inherited = self._of_style(self.of_paragraph(paragraph), name)
        return inherited or (self.default_language if name == "lang" else "")

    def of_paragraph(self, paragraph: Node) -> str:
        return _stated(paragraph, "pPr", "pStyle") or self._usual

    def marked_texts(self, root: Node) -> Iterator[Marked]:
        for paragraph in find_all(root, "p"):
            for run in find_all(paragraph, "r"):
                text = _text(run)
                yield applies_to(self.setting("lang", run, paragraph), text), text

    def _of_style(self, style: str, name: str) -> str:
        if (style, name) not in self._inherited:
            value, node = "", self._styles.get(style)
            for _ in range(_DEEPEST_STYLES):
                if node and not value:
                    value, node = (
                        _stated(node, "rPr", name),
                        self._styles.get(attribute(node.first("basedOn"), "val")),
                    )
            self._inherited[style, name] = value
        return self._inherited[style, name]


def _stated(node: Node | None, group: str, name: str) -> str:
    properties = node.first(group) if node else None
    return attribute(properties.first(name), "val") if properties else ""


def _text(run: Node) -> str:
    return "".join([node.text() for node in run.elements("t")])


def with_language(xml: str, language: str) -> str:
    return _LANGUAGE.sub(lambda found: _language_element(found[0], found[1], language), xml)


@functools.lru_cache(maxsize=64)
def _language_element(tag: str, w: str, language: str) -> str:
    """Word has one setting for East Asian scripts, one for those written from the right, one for the rest."""
    settings = {f"{w}val": language}
    if is_right_to_left(language):
        settings[f"{w}bidi"] = language
    elif known_language(language) in ("ja", "ko", "zh"):
        settings[f"{w}eastAsia"] = language
    return with_attributes(tag, settings)[:-1] + ("/>" if tag.endswith("/>") else ">")


def labelled(package: Package, styles: Styles, proofing: Proofing, text: str, target: str) -> str:
    """A member with the target's language and direction."""
    if proofing.turns(target) or is_right_to_left(target) or not styles.default_language:
        file = package.reparsed(text)
        text = edited(file, _Labeller(file, styles, proofing, target).changes(file.root))
    return _LANGUAGE.sub(
        lambda old: old[0] if proofing.is_foreign(old[2]) else with_language(old[0], target), text
    )


class _Labeller:
    """Sets what no style can give: the direction of each paragraph and run, and a missing language."""

    def __init__(self, file: XmlFile, styles: Styles, proofing: Proofing, target: str) -> None:
        self._file, self._styles, self._target = file, styles, target
        self._turns, self._is_right_to_left = proofing.turns(target), is_right_to_left(target)

    def changes(self, parent: Node, paragraph: Node | None = None) -> Iterator[Replacement]:
        for node in parent.elements():
            if node.namespace in NAMESPACES:
                yield from self._own_changes(node, paragraph)
            if node.children and not node.name.endswith("Change"):  # A record of earlier formatting.
                yield from self.changes(node, node if node.name == "p" else paragraph)

    def _own_changes(self, node: Node, paragraph: Node | None) -> Iterator[Replacement]:
        if node.name == "r" and (text := _text(node)):
            yield from self._grouped(node, "rPr", self._run_settings(node, text, paragraph))
        elif self._turns and node.name in _DIRECTIONS:
            group, name = _DIRECTIONS[node.name]
            yield from self._grouped(node, group, {name: self._direction(node)})
        elif self._turns and node.name == "sectPr":
            yield from self._set(node, {"bidi": self._direction(node)})

    def _direction(self, node: Node) -> str:
        return "" if self._is_right_to_left else f' {self._file.prefix(node)}val="0"'

    def _run_settings(self, run: Node, text: str, paragraph: Node | None) -> dict[str, str]:
        """Each property's name and attributes."""
        w, found, settings = self._file.prefix(run), run.first("rPr"), {}
        if RIGHT_TO_LEFT.search(text):
            for name in ("b", "i", "sz"):  # Such text takes no notice of these, but of their twins.
                if found and (plain := found.first(name)) and not found.first(f"{name}Cs"):
                    settings[f"{name}Cs"] = (
                        self._file.start_tag(plain).removeprefix(f"<{w}{name}").rstrip("/>")
                    )
            settings["rtl"] = ""
        elif found and found.first("rtl") and self._turns:
            settings["rtl"] = f' {w}val="0"'
        if not self._styles.setting("lang", run, paragraph):
            settings["lang"] = _language_element("<>", w, self._target)[1:-1]
        return settings

    def _grouped(self, node: Node, group: str, settings: dict[str, str]) -> Iterator[Replacement]:
        w = self._file.prefix(node)
        if found := node.first(group):
            yield from self._set(found, settings)
        elif settings:
            yield inserted(self._file, node, f"<{w}{group}>{_elements(w, settings)}</{w}{group}>")

    def _set(self, group: Node, settings: dict[str, str]) -> Iterator[Replacement]:
        w, order = self._file.prefix(group), _ORDERS[group.name].split()
        if group.end == group.content_start and settings:
            yield inserted(self._file, group, _elements(w, settings))
            return
        for name, attributes in settings.items():
            later = order[order.index(name) :]
            others = (n for n in group.elements() if n.name in later or n.namespace != group.namespace)
            following = next(others, None)
            start = following.start if following else group.content_end
            end = following.end if following and following.name == name else start
            yield Replacement(start, end, [_elements(w, {name: attributes})])


def _elements(w: str, settings: dict[str, str]) -> str:
    return "".join(f"<{w}{name}{attributes}/>" for name, attributes in settings.items())
