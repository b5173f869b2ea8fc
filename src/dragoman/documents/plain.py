"""Plain text held in memory. Each line is translated by itself."""

from collections.abc import Iterable, Iterator

from dragoman.documents.blocks import Block, Document, escaping
from dragoman.documents.pieces import Piece
from dragoman.documents.source import Source


def read(source: Source) -> Document:
    text, layout = source.text()
    block = Block(list(_pieces(text.split("\n")))[:-1], escaping(str), 1)
    return Document(block.passages, lambda translations, _: layout.encode(block.render(translations)))


def _pieces(lines: Iterable[str]) -> Iterator[Piece]:
    for line in lines:
        yield from (Piece("text", line, line), Piece("cut", "\n"))
