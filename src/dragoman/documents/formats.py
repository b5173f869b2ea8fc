"""Which formats there are, and the way into each. A reader is imported only when a file needs it."""

import dataclasses
import enum
import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast

from dragoman.errors import DragomanError, missing_extra
from dragoman.files.signatures import ZIP, Signature, binary_signature
from dragoman.languages.codes import is_language, known_language, language_fit, language_name
from dragoman.languages.detection import detect_language
from dragoman.schema import suggest
from dragoman.text.garbled import refuse_garbled

if TYPE_CHECKING:
    from dragoman.documents.document import Document, Draft, Source

BEGINNING = 8 << 10
"""How many of a file's first bytes `identify` looks at."""
MOST_UNPACKED = 1 << 30


@dataclass(frozen=True)
class Format:
    """All that the rest of the package may ask about a format. Messages show it by its name."""

    name: str
    kind: Literal["text", "markup", "subtitles", "catalogue", "office", "laid out"]
    reader: str
    """A module of this package, and its function from a `Source` to a `Document` or a `Draft`."""
    suffixes: tuple[str, ...]
    _: KW_ONLY
    signature: Signature | None = None
    """Unless it is an archive's, other files have its suffix too, and one needs this or a known name."""
    file_names: tuple[str, ...] = ()
    template_suffix: str | None = None
    """That of a file whose translations take the first of `suffixes` instead."""
    extra: str | None = None
    """What must be installed to read it."""
    editor: str | None = None
    """For a catalogue: a module of `editing/`, and its class that changes a translated file in place."""
    keeps_encoding: bool = False
    """The program that reads it may expect another than UTF-8, so an edited file keeps its own."""
    omits_untranslated: bool = False
    """Its tools leave out a message that has no translation, so an empty one is meant to be empty."""
    falls_back: bool = False
    """A program takes from the source whatever a translation lacks."""
    hides_fuzzy: bool = False
    """A program never gets the translations that are marked as fuzzy."""
    takes_columns: bool = False
    """Only the columns that the user names are translated."""
    has_sheets: bool = False
    """All of it is translated, unless the user names columns."""
    may_hold_data: bool = False
    """Programs keep their settings in it too, so its suffix does not say that it is for people."""
    is_bare_prose: bool = False
    """Its paragraphs need no syntax, so a file in one such format will do for another."""
    is_bilingual: bool = False
    """A file holds each translation beside its source, so an output that exists can keep those it has."""
    holds_all_languages: bool = False

    def __str__(self) -> str:
        return self.name

    @property
    def notation(self) -> str:
        """How its texts spell markup and escapes. A text can be put as it is into any file of its notation.

        No two formats spell them quite alike, so a notation has the name of its format.
        """
        return self.name

    @property
    def is_plain_text(self) -> bool:
        """It has no syntax, and can be streamed line by line."""
        return self.kind == "text"

    @property
    def is_archive(self) -> bool:
        return self.signature == ZIP

    @property
    def is_laid_out(self) -> bool:
        """Its text stands at fixed places, so a translation does not read back in its source's paragraphs."""
        return self.kind == "laid out"

    @property
    def is_binary(self) -> bool:
        return self.is_archive or self.is_laid_out

    def translated_name(self, path: Path) -> str:
        """The name of a file's translation: its own, unless it is a template."""
        return path.stem + self.suffixes[0] if path.suffix == self.template_suffix else path.name

    def text_format_for(self, output: str) -> str | None:
        """The name of the format that an output's name asks for, if this one can give its text as that."""
        named, doubt, _ = identify(output)
        return named.name if self.is_laid_out and not doubt and named.name in ("text", "markdown") else None

    def depends_on(self, source: str | None) -> bool:
        """Whether a file in this language reads otherwise than one whose language is not known.

        Text that is marked as foreign is kept. A page that says nothing else is taken for English, and an
        office file for the language that most of it is marked with.
        """
        return source is not None and (self.kind == "office" or (self.kind == "markup" and source != "en"))

    def _holds(self, file_name: str, beginning: bytes) -> bool:
        """For a file with one of its suffixes. NULs are dropped, so that UTF-16 reads as ASCII."""
        if not self.signature or self.is_archive:
            return True
        return file_name in self.file_names or self.signature.matches(beginning.replace(b"\0", b""))


def _with_root(name: bytes) -> Signature:
    """That of an XML file."""
    return Signature(rb"(?:[\s\x80-\xff]++|<\?.*?\?>|<!--.*?-->)*+<(?:!DOCTYPE\s+)?%s[\s>/[]" % name)


TEXT = Format("text", "text", "document.read_plain", (".txt",), may_hold_data=True, is_bare_prose=True)
HTML = Format("html", "markup", "markup.html.read", (".html", ".htm", ".xhtml"))
FORMATS = (
    TEXT,
    Format(
        "markdown",
        "markup",
        "markup.markdown.read",
        (".md", ".markdown", ".mdown", ".mkd"),
        extra="documents",
        is_bare_prose=True,
    ),
    Format("mdx", "markup", "markup.markdown.read_mdx", (".mdx",), extra="documents", is_bare_prose=True),
    HTML,
    Format("srt", "subtitles", "subtitles.subrip.read_srt", (".srt",)),
    Format("vtt", "subtitles", "subtitles.subrip.read_vtt", (".vtt",)),
    Format("ass", "subtitles", "subtitles.ass.read", (".ass", ".ssa")),
    Format(
        "po",
        "catalogue",
        "catalogues.po.read",
        (".po", ".pot"),
        editor="po.PoOutline",
        hides_fuzzy=True,
        template_suffix=".pot",
        is_bilingual=True,
    ),
    Format(
        "xliff",
        "catalogue",
        "catalogues.xliff.read",
        (".xlf", ".xliff", ".sdlxliff", ".mqxliff"),
        editor="xliff.XliffOutline",
        is_bilingual=True,
    ),
    Format(
        "qt",
        "catalogue",
        "catalogues.qt.read",
        (".ts",),
        signature=_with_root(b"TS"),
        editor="qt.QtOutline",
        is_bilingual=True,
    ),
    Format(
        "json",
        "catalogue",
        "catalogues.json_files.read",
        (".json", ".arb"),
        editor="json_files.JsonOutline",
        may_hold_data=True,
    ),
    Format(
        "yaml",
        "catalogue",
        "catalogues.yaml_files.read",
        (".yml", ".yaml"),
        editor="yaml_files.YamlOutline",
        may_hold_data=True,
    ),
    Format(
        "android",
        "catalogue",
        "catalogues.android.read",
        (".xml",),
        signature=_with_root(b"resources"),
        file_names=("strings.xml", "plurals.xml", "arrays.xml"),
        editor="android.AndroidOutline",
        falls_back=True,
        omits_untranslated=True,
    ),
    Format(
        "strings",
        "catalogue",
        "catalogues.apple_strings.read",
        (".strings",),
        extra="documents",
        editor="lines.StringsOutline",
        keeps_encoding=True,
        omits_untranslated=True,
    ),
    Format(
        "xcstrings",
        "catalogue",
        "catalogues.xcstrings.read",
        (".xcstrings",),
        editor="xcstrings.XcstringsOutline",
        omits_untranslated=True,
        is_bilingual=True,
        holds_all_languages=True,
    ),
    Format(
        "properties",
        "catalogue",
        "catalogues.properties.read",
        (".properties",),
        editor="lines.PropertiesOutline",
        keeps_encoding=True,
        extra="documents",
        may_hold_data=True,
    ),
    Format(
        "csv",
        "catalogue",
        "catalogues.columns.read",
        (".csv",),
        editor="tables.TableEditor",
        keeps_encoding=True,
        takes_columns=True,
    ),
    Format(
        "tsv",
        "catalogue",
        "catalogues.columns.read",
        (".tsv",),
        editor="tables.TableEditor",
        keeps_encoding=True,
        takes_columns=True,
    ),
    Format("docx", "office", "office.docx.read", (".docx", ".docm", ".dotx"), signature=ZIP),
    Format("pptx", "office", "office.pptx.read", (".pptx", ".pptm", ".potx", ".ppsx"), signature=ZIP),
    Format("xlsx", "office", "office.xlsx.read", (".xlsx", ".xlsm", ".xltx"), signature=ZIP, has_sheets=True),
    Format("odt", "office", "office.odt.read", (".odt", ".ott"), signature=ZIP),
    Format("epub", "office", "office.epub.read", (".epub",), signature=ZIP),
    Format("pdf", "laid out", "pdf.document.read_pdf", (".pdf",), extra="pdf"),
)
FORMAT_NAMES = tuple(format.name for format in FORMATS)
SUFFIXES = tuple(dict.fromkeys(suffix for format in FORMATS for suffix in format.suffixes))

_XML_OR_SCRIPT = Signature(rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)*\s*(?:<\?xml|<\?php|#! ?/)")
_INSTEAD = {
    (".rst",): "For Sphinx, translate the PO files that `sphinx-build -b gettext` makes.",
    (".tex", ".adoc", ".ipynb", ".org", ".rtf"): "Convert it to Markdown or Word, as pandoc does.",
    (".sub", ".sbv", ".ttml"): "Convert it to SubRip or WebVTT, as ffmpeg does.",
    (".mp3", ".m4a", ".wav", ".flac", ".ogg", ".opus"): "For a recording, use `dragoman transcribe`.",
    (".aac", ".aif", ".aiff", ".wma", ".amr", ".oga"): "For a recording, use `dragoman transcribe`.",
    (".mp4", ".m4v", ".mkv", ".webm", ".mov", ".avi"): "For a video's speech, use `dragoman transcribe`.",
}
"""Only advice. A file is refused because its suffix is unknown, whether or not it is here."""


class Doubt(enum.Enum):
    """Why a file that falls to plain text may be no prose."""

    BARE = "no suffix"
    SUFFIX = "a suffix of no format, which may be a language's, as in news.en"
    SYNTAX = "it begins as XML or a script does"


class Identity(NamedTuple):
    format: Format
    doubt: Doubt | None = None
    binary: Signature | None = None
    """That of a file which falls to plain text, and is surely none."""


def identify(name: str, beginning: bytes = b"", *, chosen: str | None = None) -> Identity:
    """What a file is. `chosen` is the user's word for it: a format's name, or a suffix."""
    path, beginning = PurePath(name.lower()), beginning[:BEGINNING]
    if chosen is None:
        suited = (each for each in FORMATS if path.suffix in each.suffixes)
        format = next((each for each in suited if each._holds(path.name, beginning)), None)
    else:
        format = format_named(chosen)
    if format and not format.is_plain_text:
        return Identity(format)
    return Identity(TEXT, None if format else _doubt(path.suffix, beginning), binary_signature(beginning))


def _doubt(suffix: str, beginning: bytes) -> Doubt:
    if _XML_OR_SCRIPT.matches(beginning.replace(b"\0", b"")):
        return Doubt.SYNTAX
    is_suffix = suffix[1:] and not suffix[1:].isdecimal() and " " not in suffix  # Not in "Notes 12.03.2026".
    return Doubt.SUFFIX if is_suffix else Doubt.BARE


def refuse_unknown(name: str, doubt: Doubt | None, beginning: bytes, source: str | None) -> None:
    """For a file that the user has named. With no suffix it is prose, and so with its source language's.

    Where that language is not known, the text must bear its suffix out: news.pl may be Polish or Perl.
    """
    suffix = PurePath(name).suffix.lower()
    if doubt in (None, Doubt.BARE) or (doubt is Doubt.SUFFIX and _is_in(suffix[1:], beginning, source)):
        return
    instead = next(
        (advice for suffixes, advice in _INSTEAD.items() if suffix in suffixes),
        "Export its text as .po, .xlf, .json, .html, .md or .docx, and translate that.",
    )
    if doubt is Doubt.SUFFIX and known_language(suffix[1:]):
        instead += f" If it is text in {language_name(suffix[1:])}, add --from {suffix[1:]}."
    raise DragomanError(
        f"{name} is not in a format that Dragoman reads, and would be damaged as prose. {instead} "
        "If it is plain prose, add --format text."
    )


def _is_in(language: str, beginning: bytes, source: str | None) -> bool:
    if source is None and known_language(language) == "en":
        return True
    if source is None and known_language(language):
        guess = detect_language(beginning.decode(errors="ignore"))
        source = guess.language if guess else None
    if source is None:
        return False
    return language == source.lower() or (is_language(language) and language_fit(source, language) > 0)


def format_named(chosen: str) -> Format:
    """A suffix will do, unless other formats use it too."""
    label = chosen.lower().lstrip(".")
    for format in FORMATS:
        if label == format.name or (f".{label}" in format.suffixes and not format.file_names):
            return format
    raise DragomanError(f"Unknown format '{chosen}'. {suggest(label, FORMAT_NAMES)}")


def parse(
    data: bytes, name: str, *, source: str | None = None, target: str | None = None, **options: Any
) -> "Document":
    """For a caller that knows the languages already. The `options` are those of `read_draft`."""
    return read_draft(data, name, source=source, **options).document(source, target)


def read_draft(
    data: bytes,
    name: str,
    *,
    format: Format | None = None,
    encoding: str | None = None,
    most_unpacked: int = MOST_UNPACKED,
    source: str | None = None,
    columns: Sequence[str] = (),
    redo_fuzzy: bool = False,
    existing: tuple[bytes, str] | None = None,
    is_translation: bool = False,
    unwraps: bool = False,
    font: Path | None = None,
    text_format: str | None = None,
) -> "Draft":
    """`name` appears in messages, and tells the format if none is given.

    `existing` is the target file's content and name. A file that `is_translation` is only read to be kept,
    so its text may be garbled. `Source` describes the other settings.
    """
    from dragoman.documents.document import GROWTH, Catalogue, Draft, Source, not_from_a_file

    chosen = format or identify(name, data).format
    read = _reader(chosen, name)
    file = Source(
        data,
        name,
        encoding,
        most_unpacked,
        source,
        columns=columns,
        redo_fuzzy=redo_fuzzy,
        unwraps=unwraps,
        font=font,
        text_format=text_format,
    )
    if existing:
        present = dataclasses.replace(file, data=existing[0], name=existing[1], encoding=None)
        file = dataclasses.replace(file, existing=present)
    found = read(file)

    def checked(language: str | None, target: str | None) -> "Document":
        whole = found.document(language, target) if isinstance(found, Draft) else document(language)
        if not (encoding or is_translation):
            _refuse_garbled(whole, name)
        if isinstance(whole, Catalogue):
            return dataclasses.replace(whole, reread_strings=reread_strings)
        if whole.reread is not not_from_a_file:
            return whole
        return dataclasses.replace(whole, reread=lambda content, into: reread(content, into or language))

    def reread(content: bytes, language: str | None) -> Any:
        """All that is written is in UTF-8."""
        encoding = None if chosen.is_archive else "utf-8"
        return read(Source(content, name, encoding, GROWTH * most_unpacked, language, columns=columns))

    def reread_strings(content: bytes, language: str | None) -> Mapping[str, str]:
        draft: Draft = reread(content, language)
        if draft.strings or not chosen.is_bilingual:
            return draft.strings
        catalogue = cast(Catalogue, draft.document(None, language))
        return {entry.key: entry.existing or "" for entry in catalogue.entries}

    def document(language: str | None) -> "Document":
        is_as_read = language == (source or found.read_as)
        if is_as_read or not chosen.depends_on(language):
            return dataclasses.replace(found, warnings=file.warnings)
        again = dataclasses.replace(file, source=language, warnings=[])
        return dataclasses.replace(read(again), warnings=again.warnings)

    return dataclasses.replace(found, document=checked) if isinstance(found, Draft) else Draft(checked)


def _refuse_garbled(document: "Document", name: str) -> None:
    """Only what is to be translated counts: code, comments and finished entries are copied as they are."""
    for passage in document.passages:
        for part in passage.segment:
            if isinstance(part, str):
                refuse_garbled(part, f"{name}, {passage.place}")


def _reader(format: Format, name: str) -> Callable[["Source"], Any]:
    module, _, function = format.reader.rpartition(".")
    try:
        return getattr(importlib.import_module(f"dragoman.documents.{module}"), function)
    except ModuleNotFoundError as error:
        if not format.extra:
            raise
        raise missing_extra(f"Translating {name}", format.extra) from error
