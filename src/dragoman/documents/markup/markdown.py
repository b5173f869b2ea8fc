"""Markdown's blocks: CommonMark with GitHub's tables. markdown-it finds the text, to be replaced in place."""

import itertools
import re
from collections.abc import Iterator, Sequence

from markdown_it.token import Token

from dragoman.documents.blocks import Block, Document, Part, Writer, passages_in, render
from dragoman.documents.markup import html
from dragoman.documents.markup.markdown_inline import DEEPEST, Context, Inline, make_parser
from dragoman.documents.pieces import Piece
from dragoman.documents.source import Source
from dragoman.errors import DragomanError

_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(?=[\w\"#\[]).*?\n(?:\1|\.\.\.)[ \t]*(?=\n|\Z)", re.DOTALL)
_HASHES = re.compile(r"#+")

Span = tuple[int, int]


def read(source: Source) -> Document:
    text, layout = source.text()
    parts = list(_parts(text, source.name))
    return Document(passages_in(parts), lambda translations, _: layout.encode(render(parts, translations)))


def _parts(text: str, name: str) -> Iterator[Part]:
    parser, references = make_parser(), {}  # type: ignore[var-annotated]
    front = found[0] if (found := _FRONT_MATTER.match(text)) else ""
    # markdown-it would end a line at a lone CR, and its line numbers must be ours.
    body = re.sub(r"[^\n]", " ", front) + text[len(front) :].replace("\r", " ").replace("\0", " ")
    tokens = parser.parse(body, references)
    starts = [0, *itertools.accumulate(len(line) + 1 for line in body.split("\n"))]
    inline = Inline(parser, references, html.Scanner())
    done = 0
    for opener, token in itertools.pairwise([Token("", "", 0), *tokens]):
        if token.map and token.level >= DEEPEST - 2:
            raise DragomanError(
                f"{name}, line {token.map[0] + 1}: lists and quotations are nested too deep. Flatten them."
            )
        if token.type not in ("inline", "html_block") or not token.map or not token.content.strip():
            continue
        context = _context(opener, token)
        spans = list(_locate(token, context, body, starts, done))
        content = "\n".join(body[start:end] for start, end in spans)
        line = token.map[0] + 1
        if context == "html":
            pieces, write = inline.scanner.scan(content, line), html.write
        else:
            before = body[starts[line - 1] : spans[0][0]]
            context = "first cell" if context == "cell" and "|" not in before else context
            pieces, write = inline.read(content, context, line)
        yield text[done : spans[0][0]]
        done = spans[-1][1]
        joints = [text[end:start] for (_, end), (start, _) in itertools.pairwise(spans)]
        yield Block(pieces, _within_container(write, joints), line, text[spans[0][0] : done])
    yield text[done:]


def _context(opener: Token, token: Token) -> Context:
    if token.type == "html_block":
        return "html"
    if opener.type in ("th_open", "td_open"):
        return "cell"
    return "heading" if opener.markup.startswith("#") else "paragraph"


def _locate(token: Token, context: Context, body: str, starts: Sequence[int], done: int) -> Iterator[Span]:
    """Where each line of a token's content is. markdown-it gives only the numbers of the lines."""
    assert token.map
    for number, line in enumerate(token.content.removesuffix("\n").split("\n"), token.map[0]):
        start, end = starts[number], starts[number + 1] - 1
        if context == "cell":
            line = line.replace("|", "\\|")
            found = body.find(line, max(start, done), end)
        elif context == "heading" and (hashes := _HASHES.search(body, start, end)):
            found = body.find(line, hashes.end(), end)
        elif (found := body.rfind(line, start, end)) < 0:  # A tab in the indentation has become spaces.
            line = line.lstrip(" \t")
            found = body.rfind(line, start, end)
        assert found >= 0
        yield found, found + len(line)


def _within_container(write: Writer, joints: Sequence[str]) -> Writer:
    """Each further line gets back the `>` or the indentation of the quotation or list that it is in."""

    def write_lines(pieces: Sequence[Piece]) -> str:
        first, *others = write(pieces).split("\n")
        return first + "".join(joints[number] + line for number, line in enumerate(others))

    return write_lines
