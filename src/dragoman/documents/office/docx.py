"""Word's DOCX: a zip archive, of whose members only those with the document's text change.

Word cuts a sentence into runs wherever its formatting, its language or its editing history changes. The
formatting that most of a paragraph has is its base, and each stretch with another becomes a pair of marks.
"""

import functools
import io
import re
import shutil
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from dragoman.documents.blocks import Block, Kind, Part, Token, Translations, passages_in, render
from dragoman.documents.document import Document, Source
from dragoman.documents.xml_tree import Node, Replacement, XmlFile, escape
from dragoman.errors import DragomanError

MOST_MEMBERS = 10_000
MOST_XML = 128 << 20
"""In bytes, for all members with text together. Unlike pictures, they are held in memory, as trees."""

_TYPES = "[Content_Types].xml"
_MAIN = ("document.main+xml", "template.main+xml", "macroEnabled.main+xml", "macroEnabledTemplate.main+xml")
_OTHER_STORIES = tuple(
    f"wordprocessingml.{story}+xml" for story in ("header", "footer", "footnotes", "endnotes", "comments")
)
# NotImplementedError, for an unknown feature, is a RuntimeError.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError)

_NAMESPACES = (
    "http://schemas.openxmlformats.org/wordprocessingml/2006/main",
    "http://purl.oclc.org/ooxml/wordprocessingml/main",
)
_CONTAINERS = {"hyperlink", "ins", "moveTo", "smartTag", "customXml", "dir", "bdo", "fldSimple", "sdt"}
_PROPERTIES = {"pPr", "smartTagPr", "customXmlPr", "fldData"}
_STALE = {"proofErr", "lastRenderedPageBreak"}  # Notes on the old text, which Word makes anew.
_IN_RUNS: dict[str, Kind] = {
    "tab": "cut", "ptab": "cut", "cr": "break", "br": "break", "sym": "atom", "instrText": "cut",
    "drawing": "figure", "pict": "figure", "object": "figure", "AlternateContent": "figure", "ruby": "figure",
}  # fmt: skip
_HYPHENS = {"noBreakHyphen": "-", "softHyphen": ""}
_UNSEEN_PROPERTIES = {"lang", "noProof"}
_CODE_STYLE = re.compile(
    r"(?i)(?:source|html|inline)?code(?:char|block)?|verbatim.*|htmlpreformatted|macrotext"
)
# Word computes the text of every other field, and of these content controls.
_FIELD_WITH_TEXT = re.compile(r"\s*(?:HYPERLINK|TOC|FORMTEXT)\b", re.IGNORECASE)
_COMPUTED = {"dataBinding", "dropDownList", "date", "checkbox", "citation"}


def read(source: Source) -> Document:
    try:
        archive = zipfile.ZipFile(io.BytesIO(source.data))
        _check_sizes(archive, source)
        if damaged := archive.testzip():  # Now, and not after the whole text has been translated.
            raise zipfile.BadZipFile(f"{damaged} is damaged")
        files = {name: _xml(archive, name, source) for name in _stories(archive, source)}
    except _DAMAGE as error:
        is_old = source.data.startswith(b"\xd0\xcf\x11\xe0")
        reason = "it has a password, or the old .doc format" if is_old else str(error)
        raise _not_docx(source, reason) from error
    stories = {name: Story(file, name).parts(file.root) for name, file in files.items()}

    def assemble(translations: Translations, _: str | None) -> bytes:
        changed = {
            name: files[name].encode(render(parts, translations))
            for name, parts in stories.items()
            if any(translations[passage] != passage.segment for passage in passages_in(parts))
        }
        return _repacked(archive, changed) if changed else source.data

    return Document(passages_in(part for parts in stories.values() for part in parts), assemble)


def _not_docx(source: Source, reason: str) -> DragomanError:
    return DragomanError(
        f"{source.name} cannot be read as DOCX ({reason}). Open it in Word and save it as .docx."
    )


def _too_large(source: Source, what: str) -> DragomanError:
    return DragomanError(f"{source.name} holds more than {what}. Divide it into smaller documents.")


def _check_sizes(archive: zipfile.ZipFile, source: Source) -> None:
    """zipfile inflates no more of a member than its stated size, so these can be trusted."""
    members = archive.infolist()
    if len(members) > MOST_MEMBERS:
        raise _too_large(source, f"{MOST_MEMBERS:,} parts")
    if sum(member.file_size for member in members) > source.most_unpacked:
        raise _too_large(source, f"{source.most_unpacked >> 20:,} MiB when unpacked")
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise _not_docx(source, "it is compressed in a way that Word does not use")
    if len({member.filename for member in members}) < len(members):
        raise _not_docx(source, "two of its parts have one name")


def _stories(archive: zipfile.ZipFile, source: Source) -> list[str]:
    """The names of the members that hold text, the main one first."""
    names = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
    if _TYPES.lower() not in names:
        raise _not_docx(source, f"it has no {_TYPES}")
    types = {}
    for node in _xml(archive, names[_TYPES.lower()], source).root.elements("Override"):
        if name := names.get(node.attributes.get("PartName", "").lower().lstrip("/")):
            types[name] = node.attributes.get("ContentType", "")
    main = [name for name, kind in types.items() if kind.endswith(_MAIN) and "word" in kind]
    main = main or [names[name] for name in ["word/document.xml"] if name in names]
    if not main:
        raise _not_docx(source, "it holds no Word document")
    stories = main + [name for name, kind in types.items() if kind.endswith(_OTHER_STORIES)]
    _check_xml_size(archive, stories, source)
    return stories


def _check_xml_size(archive: zipfile.ZipFile, names: list[str], source: Source) -> None:
    if sum(archive.getinfo(name).file_size for name in names) > MOST_XML:
        raise _too_large(source, f"{MOST_XML >> 20} MiB of text and formatting")


def _xml(archive: zipfile.ZipFile, name: str, source: Source) -> XmlFile:
    _check_xml_size(archive, [name], source)
    with archive.open(name) as member:  # With no size, zipfile would inflate all that there is, then cut it.
        data = member.read(archive.getinfo(name).file_size)
    return XmlFile(Source(data, f"{source.name} ({name})", None, source.most_unpacked))


def _repacked(archive: zipfile.ZipFile, changed: Mapping[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as output:
        for old in archive.infolist():
            new = zipfile.ZipInfo(old.filename, old.date_time)
            new.compress_type, new.external_attr = old.compress_type, old.external_attr
            with output.open(new, "w") as written, archive.open(old) as original:
                content = io.BytesIO(changed[old.filename]) if old.filename in changed else original
                shutil.copyfileobj(content, written)
    return packed.getvalue()


@dataclass(frozen=True, slots=True)
class _Scope(Token):
    """One end of a pair inside which new text gets these run properties."""

    properties: str = ""


@dataclass(frozen=True, slots=True)
class _Item:
    """A token, with the formatting of its run if it is text, and the element that it came from."""

    token: Token
    node: Node | None = None
    properties: str = ""
    look: str = ""
    """`properties` without what cannot be seen."""


class Story:
    """One member of the archive: the body, a header, the footnotes…"""

    def __init__(self, file: XmlFile, name: str) -> None:
        self._file = file
        self._name = name.rpartition("/")[2].removesuffix(".xml")
        self._count = 0

    def parts(self, node: Node, start: int = 0, end: int | None = None) -> list[Part]:
        blocks = [Replacement(each.start, each.end, [self._block(each)]) for each in _paragraphs(node)]
        return self._file.spliced(blocks, start, end)

    def _block(self, paragraph: Node) -> Part:
        self._count += 1
        place = f"paragraph {self._count}" + ("" if self._name == "document" else f" of {self._name}")
        if _has_code_style(paragraph.first("pPr"), "pStyle"):
            return self._file.whole(paragraph)
        writer = functools.partial(_write, self._file.prefix(paragraph))
        block = Block(list(self._container(paragraph)), writer, place, self._file.whole(paragraph))
        return block if block.passages else self._file.whole(paragraph)

    def _container(self, node: Node) -> Iterator[Token]:
        content = node.first("sdtContent") or node
        children = content.elements()
        start = max([content.content_start, *(child.end for child in children if child.name in _PROPERTIES)])
        items = [item for child in children if child.start >= start for item in self._items(child)]
        sizes: Counter[str] = Counter()
        for item in items:
            sizes[item.look] += len(item.token.text.strip()) if item.node and item.node.name == "t" else 0
        look = max(sizes, key=sizes.__getitem__, default="")
        properties = next((item.properties for item in items if item.look == look), "")
        yield _Scope("open", self._file.raw(node.start, start), name=node.name, properties=properties)
        yield from _with_formatting(_with_fields(items), look)
        yield _Scope("close", self._file.raw(content.content_end, node.end), name=node.name)

    def _items(self, node: Node) -> Iterator[_Item]:
        if node.name == "r" and node.namespace in _NAMESPACES:
            yield from self._run(node)
        elif node.name in _CONTAINERS and not _is_computed(node):
            yield from map(_Item, self._container(node))
        elif node.name not in _STALE:
            kind: Kind = "atom" if node.name in ("oMath", "sdt", "fldSimple") else "point"
            yield _Item(Token("cut" if node.name == "oMathPara" else kind, self._file.whole(node)), node)

    def _run(self, run: Node) -> Iterator[_Item]:
        file, found = self._file, run.first("rPr")
        properties = file.whole(found) if found else ""
        look = "".join(file.whole(n) for n in (found.elements() if found else []) if not _is_unseen(n))
        before, after = file.start_tag(run) + properties, file.end_tag(run)
        for node in run.elements():
            if node is found or node.name in _STALE:
                continue
            raw = before + file.whole(node) + after
            if node.name == "t" or node.name in _HYPHENS:
                text = _HYPHENS.get(node.name, re.sub("[\r\n]", " ", node.text()))
                kind: Kind = "atom" if _has_code_style(found, "rStyle") else "text"
                yield _Item(Token(kind, raw, text if kind == "text" else ""), node, properties, look)
            else:
                inner = self.parts(node, node.start, node.end)
                parts = (before, *inner, after) if len(inner) > 1 else ()
                yield _Item(Token(_kind_in_run(node), raw, inner=parts), node)


def _write(w: str, tokens: Sequence[Token]) -> str:
    """`w` is the prefix of Word's namespace."""
    written: list[str] = []
    properties: list[str] = []
    for token in tokens:
        if token.kind == "new":
            text = f'<{w}t xml:space="preserve">{escape(token.text)}</{w}t>'
            written.append(f"<{w}r>{properties[-1]}{text}</{w}r>")
        else:
            written.append(token.raw)
        if isinstance(token, _Scope):
            properties = [*properties, token.properties] if token.kind == "open" else properties[:-1]
    return "".join(written)


def _paragraphs(node: Node) -> Iterator[Node]:
    """The outermost ones. Those of a text box are found through the run that holds it."""
    for child in node.elements():
        if child.name == "p" and child.namespace in _NAMESPACES:
            yield child
        else:
            yield from _paragraphs(child)


def _attribute(node: Node, name: str) -> str:
    return node.attributes.get(f"{node.namespace} {name}", "")


def _has_code_style(properties: Node | None, name: str) -> bool:
    style = properties.first(name) if properties else None
    return bool(style and _CODE_STYLE.fullmatch(_attribute(style, "val")))


def _is_unseen(node: Node) -> bool:
    only_hints = node.name == "rFonts" and all(name.endswith(" hint") for name in node.attributes)
    return only_hints or node.name in _UNSEEN_PROPERTIES


def _is_computed(node: Node) -> bool:
    if node.name == "fldSimple":
        return not _FIELD_WITH_TEXT.match(_attribute(node, "instr"))
    if node.name != "sdt":
        return False
    properties = node.first("sdtPr")
    settings = properties.elements() if properties else []
    return not node.first("sdtContent") or any(setting.name in _COMPUTED for setting in settings)


def _kind_in_run(node: Node) -> Kind:
    kind = _IN_RUNS.get(node.name, "point")
    if kind == "figure" and any(inner.name == "anchor" for inner in node.descendants()):
        return "point"  # It floats, and is no word of the sentence.
    return "cut" if kind == "break" and _attribute(node, "type") in ("page", "column") else kind


def _with_fields(items: Iterable[_Item]) -> Iterator[_Item]:
    """A field is a row of runs: begin, its instruction, separate, the text that it shows, end."""
    held: list[_Item] = []
    depth = 0
    for item in items:
        stage = _attribute(item.node, "fldCharType") if item.node else ""
        depth = max(0, depth + {"begin": 1, "end": -1}.get(stage, 0))
        if not held and not depth:
            ends = Token("close" if stage == "end" else "cut", item.token.raw, name="field")
            yield _Item(ends) if stage else item
            continue
        held.append(item)
        if depth == 0 or (depth == 1 and stage == "separate"):
            code = "".join(i.node.text() for i in held if i.node and i.node.name == "instrText")
            raw = "".join(i.token.raw for i in held)
            sealed = not _FIELD_WITH_TEXT.match(code)
            yield _Item(Token("open", raw, name="field", sealed=sealed) if depth else Token("point", raw))
            held, depth = [], 0
    if held:
        yield _Item(Token("cut", "".join(item.token.raw for item in held)))


def _with_formatting(items: Iterable[_Item], base: str) -> Iterator[Token]:
    """Spaces and points take no side, so that they neither begin a pair nor divide one."""
    look = base
    waiting: list[Token] = []
    for item in [*items, _Item(Token("text", "", ""))]:
        token = item.token
        if item.node and (token.kind == "point" or (token.kind == "text" and not token.text.strip())):
            waiting.append(token)
            continue
        wanted = item.look if item.node and token.kind == "text" else base
        if wanted != look and look != base:
            yield _Scope("close", "", name="format")
        yield from waiting
        waiting.clear()
        if wanted != look and wanted != base:
            yield _Scope("open", "", name="format", properties=item.properties)
        look = wanted
        yield token
