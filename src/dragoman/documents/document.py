"""A file as a whole: what every reader is given, and what it gives back."""

import functools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import NoReturn, Protocol

from dragoman.documents.blocks import Block, Part, escaping, merge_text, passages_in, render
from dragoman.documents.paragraphs import Paragraph, between_cuts, grouped, with_gaps
from dragoman.documents.skeleton import Section, Skeleton
from dragoman.documents.tokens import Passage, Token, Translations
from dragoman.documents.unwrapping import may_be_wrapped
from dragoman.files.encodings import decode
from dragoman.files.lines import Layout, laid_out
from dragoman.text.forms import Form
from dragoman.text.margins import as_one_line, find_margin, laid_over, paragraphs
from dragoman.text.segment import Mark, Segment

GROWTH = 4
"""A translated archive may unpack to so many times the limit for its source."""

_LINE_ENDS = "\t\n\v\f\r\x1c\x1d\x1e\x85\u2028\u2029"
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


@dataclass(frozen=True)
class Source:
    """A file's bytes, its name for messages, and the encoding if the user chose one."""

    data: bytes
    name: str
    encoding: str | None
    most_unpacked: int
    source: str | None = None
    """The language that the file is in, if it is known."""
    target: str | None = None
    """The language to be written, if it is known. Only a catalogue's plan is given it."""
    columns: Sequence[str] = ()
    """Of a table: those to translate."""
    redo_fuzzy: bool = False
    existing: "Source | None" = None
    """The target file as it stands, from which a catalogue takes the translations that it has."""
    warnings: list[str] = field(default_factory=list)
    unwraps: bool = False
    """Plain text that is wrapped at a margin is read by paragraphs."""
    font: Path | None = None
    """For a format that is laid out: the font to set its translation in."""
    text_format: str | None = None
    """For the same: `text` or `markdown`, if its translation is to be written as that."""

    def warn(self, message: str) -> None:
        """While reading or writing. The message names the file and the place."""
        self.warnings.append(message)

    @property
    def is_utf8(self) -> bool:
        return self.data.decode(errors="ignore").encode() == self.data

    def text(self, declared: str | None = None) -> tuple[str, Layout]:
        """The text with LF for its line ends. `declared` is the encoding that the file itself names."""
        return laid_out(decode(self.data, self.name, self.encoding, declared, self.warn))


class EntryMessage(Protocol):
    """An entry's text, or one of its forms, in the syntax of the program that shows it."""

    @property
    def flags(self) -> Collection[str]: ...

    def render(self, translations: Translations) -> str: ...

    def keeps_syntax(self, translations: Translations, text: str) -> bool: ...

    def is_in(self, text: str, written: str) -> bool: ...


@dataclass(frozen=True, slots=True)
class Entry:
    """One message of a catalogue, whether it has a translation or not."""

    key: str
    """Unique in the file, and the same from one version of it to the next."""
    source: str
    place: str
    passages: Sequence[Passage]
    existing: str | None = None
    """The translation that the target has, as it reads. It is empty if the target has the key and no text."""
    is_fuzzy: bool = False
    """The target marks `existing` as a guess."""
    is_outdated: bool = False
    """The target shows that `existing` was made for another version of the source."""
    _: KW_ONLY
    messages: Sequence[EntryMessage] = ()
    """Those that hold its passages."""
    is_unreviewed: bool = False
    """The target marks `existing` as in need of review, without calling it a guess."""
    approval: str = ""
    """How the target marks a finished `existing`, where the format has several ways."""
    is_elsewhere: bool = False
    """`existing` is not a live entry of the target: it is obsolete there, or the source file has it."""
    forms: Sequence[Form] = ()
    """The target's, if there are several or if some are still empty."""
    category: str = ""
    """If it is a plural's form by itself."""
    fallback: str | None = None
    """For a form that no usual number takes: the key of the one that will do for it."""
    former_key: str | None = None
    """What the target's own text makes its key, where that is another."""

    @property
    def needs_review(self) -> bool:
        return self.is_fuzzy or self.is_unreviewed

    @property
    def all_forms(self) -> list[Form]:
        """With their flags. An entry that has a single text has it as its one form."""
        flags = tuple(self.messages[0].flags) if self.messages else ()
        forms = self.forms or [Form(self.category, self.source, self.existing or "")]
        return [form._replace(flags=flags) for form in forms]

    def reads_back(self, translations: Translations, written: str) -> bool:
        """`written` is what the translated file has for it. A language may not need all of its forms."""
        forms = [(message, message.render(translations)) for message in self.messages]
        if not all(message.keeps_syntax(translations, text) for message, text in forms):
            return False
        return not forms or any(message.is_in(text, written) for message, text in forms)


def not_from_a_file(content: bytes, target: str | None) -> NoReturn:
    raise ValueError("Only a document that `read_draft` has made knows how to read its translation.")


@dataclass(frozen=True)
class Document:
    """A file that has been read. An office file is no more than this; the others are pages or catalogues."""

    passages: Sequence[Passage]
    assemble: Callable[[Translations, str | None], bytes]
    _: KW_ONLY
    source: str | None = None
    target: str | None = None
    """The languages that the file declares, if any."""
    warnings: Sequence[str] = ()
    """The reader's. Rendering may add more."""
    read_as: str = "en"
    """The language that it is taken to be in, where its reader was told none."""
    unfitted: Collection[Passage] = ()
    """Those that kept their text when it was last rendered, since their translations found no room."""
    skeleton: Skeleton = tuple
    """All but its prose. A catalogue has its entries instead."""
    reread: Callable[[bytes, str | None], "Document"] = not_from_a_file
    """Reads a translation of it, given its language. Unless its reader sets this, the reader itself does."""

    @property
    def segments(self) -> list[Segment]:
        return [passage.prose for passage in self.passages]

    def render(self, translated: Iterable[Segment], target: str | None = None) -> bytes:
        """The file with `translated` in place of its segments. `target` is their language."""
        return self.assemble(accepted(self.passages, translated), target)

    def paragraphs(self, language: str) -> list[Paragraph]:
        """The last one only carries the gap at the file's end. `language` is that of the translation."""
        return with_gaps(grouped(self.passages))


class AssemblePage(Protocol):
    def __call__(self, translations: Translations, target: str | None, kept: str = "", /) -> bytes: ...


@dataclass(frozen=True)
class Page(Document):
    """Text in a row: plain, with markup, or in cues. Paragraphs of two translations of it can be joined."""

    assemble: AssemblePage
    cut: Callable[[str], list[Paragraph]]

    def render(self, translated: Iterable[Segment], target: str | None = None, kept: str = "") -> bytes:
        """`kept` is translated text that the caller will put in. The page may have to name its encoding."""
        return self.assemble(accepted(self.passages, translated), target, kept)

    def paragraphs(self, language: str) -> list[Paragraph]:
        return self.cut(language)


Write = Callable[[Translations, Collection[str], str | None], bytes]


@dataclass(frozen=True)
class Catalogue(Document):
    """Messages that are known by their keys. Its passages are those of the entries that lack a translation.

    `write(translations, kept, target)` makes the file. An entry whose key is in `kept` has its existing
    translation, unchanged and with its states and comments. `translations` covers all the others.
    """

    entries: Sequence[Entry]
    write: Write
    leftovers: Mapping[str, str]
    """By key, the target's translations that belong to no entry, and that `write` therefore leaves out."""
    kept: Collection[str]
    """The keys of the entries whose translations stay, unless the caller knows better."""
    reread_strings: Callable[[bytes, str | None], Mapping[str, str]] = field(
        default=not_from_a_file, kw_only=True
    )
    """By key, the translations that a file made by `write` holds, given their language."""
    file: Source = field(kw_only=True)
    leftover_forms: Mapping[str, Mapping[str, str]] = field(default_factory=dict, kw_only=True)
    """For those of `leftovers` that have several."""
    lost: Callable[[], Sequence[str]] = field(default=tuple, kw_only=True)
    """The target's finished translations, as they read, for which `render` has no place.

    Only a format that holds both languages tells them.
    """


@dataclass(frozen=True)
class Draft:
    """A file as far as it can be read before the languages are known, which is enough to find its faults."""

    document: Callable[[str | None, str | None], Document]
    """It takes the source and the target language."""
    source: str | None = None
    target: str | None = None
    """The languages that the file declares, if any."""
    strings: Mapping[str, str] = field(default_factory=dict)
    """By key, the values of a one-language catalogue or the translations in a PO file, as yet unparsed."""


def catalogue_draft(
    file: Source, plan: Callable[[Source], Catalogue], source: str | None = None, target: str | None = None
) -> Draft:
    """`plan` gets the file with its target language, whose plural forms decide which entries there are."""

    @functools.cache
    def catalogue(language: str | None) -> Catalogue:
        own = replace(file, target=language, warnings=list(file.warnings))
        return replace(plan(own), source=source, target=target, warnings=own.warnings)

    return Draft(lambda _, language: catalogue(language), source, target)


def catalogue_of(
    file: Source, entries: Sequence[Entry], write: Write, leftovers: Mapping[str, str]
) -> Catalogue:
    kept = {
        entry.key
        for entry in entries
        if entry.existing is not None and not (entry.is_outdated or (entry.is_fuzzy and file.redo_fuzzy))
    }
    passages = [passage for entry in entries if entry.key not in kept for passage in entry.passages]

    def assemble(translations: Translations, language: str | None) -> bytes:
        return write(translations, kept, language)

    return Catalogue(passages, assemble, entries, write, leftovers, kept, file=file)


def text_document(
    parts: Sequence[Part], layout: Layout, cut: Callable[[str], list[Paragraph]], skeleton: Skeleton
) -> Page:
    """One that is its parts in a row, and nothing more."""

    def assemble(translations: Translations, *_: str | None) -> bytes:
        return layout.encode(render(parts, translations))

    return Page(passages_in(parts), assemble, cut, skeleton=skeleton)


def one_block(block: Block, layout: Layout, skeleton: Skeleton) -> Page:
    return text_document([block], layout, lambda language: with_gaps(between_cuts(block, language)), skeleton)


def read_plain(source: Source) -> Document:
    """Each line is translated by itself, unless the source `unwraps`."""
    text, layout = source.text()
    lines = text.split("\n")
    skeleton = [Section(len(lines))]
    if source.unwraps and may_be_wrapped(source.name) and (margin := find_margin(lines)):
        parts = [part for each in paragraphs(lines, margin) for part in (_wrapped_block(*each), "\n")][:-1]
        return text_document(parts, layout, lambda _: with_gaps(_wrapped_lines(parts)), lambda: skeleton)
    if len(lines) > max(10_000, len(text) // 16):  # A passage for each would take too much memory.
        lines = ["\n".join(lines[at : at + 50]) for at in range(0, len(lines), 50)]
    tokens = [token for line in lines for token in (Token("text", line, line), Token("cut", "\n"))]
    return one_block(Block(tokens[:-1], escaping(str), 1), layout, lambda: skeleton)


def _wrapped_block(number: int, lines: Sequence[str]) -> Block:
    def write(tokens: Sequence[Token]) -> str:
        return "\n".join(laid_over(escaping(str)(tokens), lines))

    return Block([Token("text", "\n".join(lines), as_one_line(lines))], write, number)


def _wrapped_lines(parts: Sequence[Part]) -> Iterator[str | Paragraph]:
    """Each line is cut as a cue is, since a translation has the same lines but need not look wrapped."""
    for part in parts:
        if isinstance(part, str):
            yield part
            continue
        lines = part.tokens[0].raw.split("\n")
        for number, line in enumerate(lines):
            yield "\n" * bool(number)
            yield Paragraph(line, part.passages, is_cue=len(lines) > 1) if line.strip() else line


def accepted(passages: Sequence[Passage], translated: Iterable[Segment]) -> Translations:
    pairs = zip(passages, translated, strict=True)
    return {passage: _accepted(passage.segment, new) for passage, new in pairs}


def _accepted(source: Segment, translation: Segment) -> Segment:
    """`translation` with no line ends or control characters of the model's making, and with the source's
    white space at both ends. If that leaves no words, the source stays."""
    if translation == source:
        return source
    if _marks(translation) != _marks(source):
        raise ValueError("A translated segment must hold each mark of its source exactly once.")

    def tame(found: re.Match[str]) -> str:
        if any(isinstance(part, str) and found[0] in part for part in source):
            return found[0]
        return " " if found[0] in _LINE_ENDS else ""

    parts = list(
        merge_text([_CONTROL.sub(tame, part) if isinstance(part, str) else part for part in translation])
    )
    if not any(isinstance(part, str) and part.strip() for part in parts):
        return source
    if isinstance(parts[0], str):
        parts[0] = parts[0].lstrip()
    if isinstance(parts[-1], str):
        parts[-1] = parts[-1].rstrip()
    first, last = (part if isinstance(part, str) else "" for part in (source[0], source[-1]))
    return merge_text([first[: len(first) - len(first.lstrip())], *parts, last[len(last.rstrip()) :]])


def _marks(segment: Segment) -> list[tuple[int, str]]:
    return sorted([(part.key, part.kind) for part in segment if isinstance(part, Mark)])
