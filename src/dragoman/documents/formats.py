"""Which formats there are, and the way into each. A reader is imported only when a file needs it."""

import dataclasses
import importlib
import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

from dragoman.errors import DragomanError, missing_extra
from dragoman.schema import suggest

if TYPE_CHECKING:
    from dragoman.documents.document import Document

MOST_UNPACKED = 1 << 30

# Each format's module and function, and its suffixes.
_FORMATS = {
    "text": ("document", "read_plain", ".txt"),
    "markdown": ("markup.markdown", "read", ".md .markdown .mdown .mkd"),
    "mdx": ("markup.markdown", "read_mdx", ".mdx"),
    "html": ("markup.html", "read", ".html .htm .xhtml"),
    "srt": ("subtitles.cues", "read_srt", ".srt"),
    "vtt": ("subtitles.cues", "read_vtt", ".vtt"),
    "po": ("catalogues.po", "read", ".po .pot"),
    "xliff": ("catalogues.xliff", "read", ".xlf .xliff .sdlxliff .mqxliff"),
    "json": ("catalogues.json_files", "read", ".json .arb"),
    "yaml": ("catalogues.yaml_files", "read", ".yml .yaml"),
    "android": ("catalogues.android", "read", ""),
    "strings": ("catalogues.apple_strings", "read", ".strings"),
    "xcstrings": ("catalogues.xcstrings", "read", ".xcstrings"),
    "properties": ("catalogues.properties", "read", ".properties"),
    "csv": ("catalogues.columns", "read", ""),
    "tsv": ("catalogues.columns", "read", ""),
    "docx": ("office.docx", "read", ".docx .docm .dotx"),
    "pptx": ("office.pptx", "read", ".pptx .pptm .potx .ppsx"),
    "xlsx": ("office.xlsx", "read", ".xlsx .xlsm .xltx"),
    "odt": ("office.odt", "read", ".odt .ott"),
    "epub": ("office.epub", "read", ".epub"),
}
FORMATS = tuple(_FORMATS)
SUFFIXES = {suffix: name for name, (_, _, suffixes) in _FORMATS.items() for suffix in suffixes.split()}
ARCHIVES = ("docx", "pptx", "xlsx", "odt", "epub")
BILINGUAL = ("po", "xliff", "xcstrings")
"""Their files hold each translation beside its source, so an output that exists can keep those it has."""
_ANDROID_NAMES = ("strings.xml", "plurals.xml", "arrays.xml")
_ANDROID_ROOT = rb"(?s)\A(?:[^<]++|<\?.*?\?>|<!--.*?-->)*+<resources[\s>/]"

# None of these is a language's code, since a corpus is often named so: news.pl is Polish, not Perl.
_UNREAD = """adoc asciidoc ass bat bib c cfg conf cpp css dita eml erb go h hbs hpp ics ini ipynb java jinja
js jsonl jsx kt latex less lrc lua mbox ndjson org php plist pod py qmd r rb resx rmd rs rst rtf
sbv scss sh sql ssa stringsdict sub svelte svg swift tbx tex texi textile tmx toml tsx ttml twig typ vcf vue
wiki xaml xml xsl"""


def is_unread_format(name: str, beginning: str) -> bool:
    """Whether a file that would be read as plain text has a syntax of its own."""
    suffix = PurePath(name).suffix.lower()
    return suffix[1:] in _UNREAD.split() or (suffix != ".txt" and beginning.lstrip().startswith("<?xml"))


def format_of(
    name: str, chosen: str | None = None, columns: Sequence[str] = (), beginning: bytes = b""
) -> str:
    """A name with an unknown suffix, such as `news.en`, is plain text. `chosen` may be a suffix too.

    A table is plain text unless `columns` are chosen. XML is Android's by its name, or by its `beginning`.
    """
    if chosen is None:
        path = PurePath(name.lower())
        if path.suffix in (".csv", ".tsv") and columns:
            return path.suffix[1:]
        is_android = path.name in _ANDROID_NAMES or re.search(_ANDROID_ROOT, beginning.replace(b"\0", b""))
        return "android" if path.suffix == ".xml" and is_android else SUFFIXES.get(path.suffix, "text")
    label = chosen.lower().lstrip(".")
    if label not in FORMATS and f".{label}" not in SUFFIXES:
        raise DragomanError(f"Unknown format '{chosen}'. {suggest(label, FORMATS)}")
    return SUFFIXES.get(f".{label}", label)


def parse(
    data: bytes,
    name: str,
    *,
    format: str | None = None,
    encoding: str | None = None,
    most_unpacked: int = MOST_UNPACKED,
    source: str | None = None,
    target: str | None = None,
    columns: Sequence[str] = (),
    redo_fuzzy: bool = False,
    existing: tuple[bytes, str] | None = None,
) -> "Document":
    """`name` tells the format and appears in messages. `most_unpacked` limits a zip archive, in bytes.

    `existing` is the target file's content and name. `Source` describes the other settings.
    """
    from dragoman.documents.document import Source

    module, function, _ = _FORMATS[format_of(name, format, columns, data[:4096])]
    try:
        read = getattr(importlib.import_module(f"dragoman.documents.{module}"), function)
    except ModuleNotFoundError as error:
        raise missing_extra(f"Translating {name}", "documents") from error
    file = Source(data, name, encoding, most_unpacked, source, target, columns, redo_fuzzy)
    if existing:
        present = dataclasses.replace(file, data=existing[0], name=existing[1], encoding=None, warnings=[])
        file = dataclasses.replace(file, existing=present)
    return dataclasses.replace(read(file), warnings=file.warnings)
