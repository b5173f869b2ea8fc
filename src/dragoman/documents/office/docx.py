"""Word's DOCX: a zip archive, of whose members only those with the document's text change."""

import io
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Mapping

from dragoman.documents.blocks import Document, Translations, passages_in, render
from dragoman.documents.office.docx_paragraphs import Story
from dragoman.documents.source import Source
from dragoman.documents.xml_tree import XmlFile
from dragoman.errors import DragomanError

MOST_MEMBERS = 10_000
MOST_XML = 128 << 20
"""In bytes, for all members with text together. Unlike pictures, they are held in memory, as trees."""

_TYPES = "[Content_Types].xml"
_MAIN = ("document.main+xml", "template.main+xml", "macroEnabled.main+xml", "macroEnabledTemplate.main+xml")
_OTHER_STORIES = tuple(
    f"wordprocessingml.{story}+xml" for story in ("header", "footer", "footnotes", "endnotes", "comments")
)
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    NotImplementedError,
    RuntimeError,
    ValueError,
    OverflowError,
)


def read(source: Source) -> Document:
    try:
        archive = zipfile.ZipFile(io.BytesIO(source.data))
        _check_sizes(archive, source)
        if damaged := archive.testzip():  # Now, and not after the whole text has been translated.
            raise zipfile.BadZipFile(f"{damaged} is damaged")
        files = {name: _xml(archive, name, source) for name in _stories(archive, source)}
    except _DAMAGE as error:
        is_old = source.data.startswith(b"\xd0\xcf\x11\xe0")
        raise _not_docx(
            source, "it has a password, or the old .doc format" if is_old else str(error)
        ) from error
    stories = {name: Story(file, name).parts() for name, file in files.items()}
    encoders = {name: file.encode for name, file in files.items()}

    def assemble(translations: Translations, _: str | None) -> bytes:
        changed = {
            name: encoders[name](render(parts, translations))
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
    types = dict(_content_types(_xml(archive, names[_TYPES.lower()], source), names))
    main = [name for name, kind in types.items() if kind.endswith(_MAIN) and "word" in kind]
    main = main or [names[name] for name in ["word/document.xml"] if name in names]
    if not main:
        raise _not_docx(source, "it holds no Word document")
    stories = main + [name for name, kind in types.items() if kind.endswith(_OTHER_STORIES)]
    _check_xml_size(archive, stories, source)
    return stories


def _content_types(types: XmlFile, names: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for node in types.root.elements("Override"):
        if name := names.get(node.attributes.get("PartName", "").lower().lstrip("/")):
            yield name, node.attributes.get("ContentType", "")


def _check_xml_size(archive: zipfile.ZipFile, names: list[str], source: Source) -> None:
    if sum(archive.getinfo(name).file_size for name in names) > MOST_XML:
        raise _too_large(source, f"{MOST_XML >> 20} MiB of text and formatting")


def _xml(archive: zipfile.ZipFile, name: str, source: Source) -> XmlFile:
    _check_xml_size(archive, [name], source)
    with archive.open(name) as member:  # With no size, zipfile would inflate all that there is, then cut it.
        return XmlFile(Source(member.read(archive.getinfo(name).file_size), f"{source.name} ({name})"))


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
