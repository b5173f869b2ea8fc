"""A file as a whole: what every reader is given, and what it gives back."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from dragoman.documents.blocks import (
    Block,
    Part,
    Passage,
    Token,
    Translations,
    escaping,
    merge_text,
    passages_in,
    render,
)
from dragoman.files.encodings import decode
from dragoman.files.lines import Layout, laid_out
from dragoman.pipeline.segment import Mark, Segment

_LINE_ENDS = "\t\n\v\f\r\x1c\x1d\x1e\x85\u2028\u2029"
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


@dataclass(frozen=True)
class Source:
    """A file's bytes, its name for messages, and the encoding if the user chose one."""

    data: bytes
    name: str
    encoding: str | None
    most_unpacked: int

    def text(self, declared: str | None = None) -> tuple[str, Layout]:
        """The text with LF for its line ends. `declared` is the encoding that the file itself names."""
        return laid_out(decode(self.data, self.name, self.encoding, declared))


@dataclass(frozen=True)
class Document:
    """A file that has been read. `source` and `target` are the languages that it declares, if any."""

    passages: Sequence[Passage]
    assemble: Callable[[Translations, str | None], bytes]
    source: str | None = None
    target: str | None = None

    @property
    def segments(self) -> list[Segment]:
        return [passage.segment for passage in self.passages]

    def render(self, translated: Iterable[Segment], target: str | None = None) -> bytes:
        """The file with `translated` in place of its segments. `target` is their language."""
        pairs = zip(self.passages, translated, strict=True)
        return self.assemble({passage: _accepted(passage.segment, new) for passage, new in pairs}, target)


def text_document(parts: Sequence[Part], layout: Layout) -> Document:
    """One that is its parts in a row, and nothing more."""
    return Document(passages_in(parts), lambda translations, _: layout.encode(render(parts, translations)))


def read_plain(source: Source) -> Document:
    """Each line is translated by itself."""
    text, layout = source.text()
    tokens = [token for line in text.split("\n") for token in (Token("text", line, line), Token("cut", "\n"))]
    return text_document([Block(tokens[:-1], escaping(str), 1)], layout)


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
        merge_text(_CONTROL.sub(tame, part) if isinstance(part, str) else part for part in translation)
    )
    if not any(isinstance(part, str) and part.strip() for part in parts):
        return source
    if isinstance(parts[0], str):
        parts[0] = parts[0].lstrip()
    if isinstance(parts[-1], str):
        parts[-1] = parts[-1].rstrip()
    first, last = (part if isinstance(part, str) else "" for part in (source[0], source[-1]))
    return merge_text([first[: len(first) - len(first.lstrip())], *parts, last[len(last.rstrip()) :]])


def _marks(segment: Segment) -> Counter[Mark]:
    return Counter(part for part in segment if isinstance(part, Mark))
