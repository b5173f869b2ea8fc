"""Markdown and MDX pages. markdown-it finds the text, to be replaced in place."""

import array
import dataclasses
import functools
import itertools
import re
from collections.abc import Iterator, Sequence

from markdown_it.token import Token as Node

from dragoman.documents.blocks import Block, Part, Writer, language_to_mark, passages_in, render
from dragoman.documents.document import Document, Page, Source
from dragoman.documents.markup import html, jsx
from dragoman.documents.markup.anchors import Anchors
from dragoman.documents.markup.markdown_inline import Context, Inline, markup_of
from dragoman.documents.markup.markdown_syntax import DEEPEST, parse_blocks, shared_parser
from dragoman.documents.paragraphs import Paragraph, QuotedValue, whole_block, with_gaps
from dragoman.documents.skeleton import Section, sections_of
from dragoman.documents.tokens import Token, Translations, new_text
from dragoman.errors import DragomanError

LONGEST_PARAGRAPH = 20_000
"""In characters. A longer one is read in chunks, since markdown-it takes hundreds of bytes for each mark."""

_DEEPEST_LINKS = 16
_HASHES = re.compile(r"#+")
_SHAPES = re.compile(r"(?:(?P<heading>#[ \t])|(?P<cell>\|)|(?P<item>(?:[-*+]|\d[.)])[ \t]))[ \t]*\Z")
_GAP = re.compile(r"<[^<>]*+>|`[^`]*+`|\[[^\[\]]*+\]|(?P<gap>\s+)")
_DOCUSAURUS = re.compile(r"<Tabs\b|<TabItem\b|:::+(?:note|tip|info|warning|caution|danger)\b")
_DOCUSAURUS_KEY = re.compile(r"^sidebar_(?:position|label):", re.MULTILINE)
_DELIMITER_ROW = re.compile(r"^[ \t>]*+[-:|][-:| \t]++$", re.MULTILINE)
_TEXTS = ("inline", "html_block", "title", "tab", "tags")
_SKIPPABLE = (*_TEXTS, "code_block", "fence", "list_item_open", "table_open", "blockquote_open")


def read(source: Source, is_mdx: bool = False) -> Document:
    text, layout = source.text()
    parts, values, start = _front_matter(text, source)
    page = _Page(text, start, source, is_mdx)
    parts += page.parts()
    continuations, markup = page.continuations, functools.partial(markup_of, is_mdx=page.is_mdx)

    def assemble(translations: Translations, target: str | None, kept: str = "") -> bytes:
        return layout.encode(render(parts, translations, language_to_mark(translations, target, kept)))

    def cut(language: str) -> list[Paragraph]:
        own = (
            part if isinstance(part, str) else whole_block(part, language, values.get(part)) for part in parts
        )
        return with_gaps(own, _SHAPES, html.SHAPES)

    def skeleton() -> Iterator[Section]:
        """Where a long paragraph is divided depends on its words, so the gaps inside one do not count."""
        pairs = itertools.pairwise([*parts, ""])
        whole = (part for part, following in pairs if following not in continuations)
        return sections_of(whole, markup, html.is_block_tag)

    return Page(passages_in(parts), assemble, cut, skeleton=skeleton)


def read_mdx(source: Source) -> Document:
    return read(source, is_mdx=True)


def _front_matter(text: str, source: Source) -> tuple[list[Part], dict[Block, QuotedValue], int]:
    if not text.startswith(("---", "+++")):
        return [], {}, 0
    from dragoman.documents.markup import front_matter  # Its parsers slow the start.

    return front_matter.split(text, source)


class _Page:
    """What follows the front matter, which ends at `start`."""

    def __init__(self, text: str, start: int, source: Source, is_mdx: bool) -> None:
        self._text, self._done, self._name = text, start, source.name
        # Blanks keep every place as it is in the file. A lone CR is no line end here.
        self._body = re.sub(r"[^\n]", " ", text[:start]) + text[start:].replace("\r", " ").replace("\0", " ")
        references: dict = {}
        self._nodes = parse_blocks(shared_parser(is_mdx), self._body, references)
        # Docusaurus reads every page as MDX.
        if not is_mdx and (_DOCUSAURUS_KEY.search(text, 0, start) or any(map(_shows_mdx, self._nodes))):
            references, is_mdx = {}, True
            self._nodes = parse_blocks(shared_parser(is_mdx), self._body, references)
        self._starts = array.array("q", [0])
        self._starts.extend(found.end() for found in re.finditer(r"\n|\Z", self._body + "\n"))
        self._scanner = html.Scanner(language=source.source)
        self._inline = Inline(shared_parser(is_mdx, _DEEPEST_LINKS), references, self._scanner)
        self._anchors = Anchors(text, is_mdx)
        self.is_mdx = is_mdx
        self.continuations: set[Block] = set()
        """The chunks of long paragraphs, but for their first."""
        self._skipped = range(0)

    def parts(self) -> Iterator[Part]:
        for opener, node in itertools.pairwise([Node("", "", 0), *self._nodes]):
            if node.map and node.level >= DEEPEST - 2:
                raise DragomanError(
                    f"{self._name}, line {node.map[0] + 1}: lists and quotations are nested too deep. "
                    "Flatten them."
                )
            if node.type in _SKIPPABLE and node.map and self._scanner.take_skip():
                self._skipped = range(*node.map)
            if node.type in _TEXTS and node.content.strip():
                yield from self._blocks(opener, node)
        yield self._text[self._done :]

    def _blocks(self, opener: Node, node: Node) -> Iterator[Part]:
        assert node.map
        line, context = node.map[0] + 1, _context(opener, node)
        start, content, joints = self._content(node, context)
        if context == "cell" and "|" not in self._body[self._starts[line - 1] : start]:
            context = "first cell"
        taken = 0
        chunks = _chunks(content) if node.type == "inline" else [(content, "")]
        for number, (chunk, gap) in enumerate(chunks):
            own = joints[taken : taken + chunk.count("\n")]
            tokens, write = self._read(chunk, context, line + taken, opener, node)
            next_lines = self._starts[line + taken], self._starts[line + taken + len(own) + 1]
            if context not in ("cell", "first cell") and _DELIMITER_ROW.search(self._body, *next_lines):
                write = _without_bars(write)
            yield self._text[self._done : start]
            self._done = start + _length_in_file(chunk, own)
            block = Block(tokens, _within_container(write, own), line + taken, self._text[start : self._done])
            if number:
                self.continuations.add(block)
            yield block
            taken += len(own)
            start = self._done + _length_in_file(gap, joints[taken : taken + gap.count("\n")])
            taken += gap.count("\n")

    def _content(self, node: Node, context: Context) -> tuple[int, str, list[str]]:
        """Where it starts, its lines, and what the file has between them."""
        if "start" in node.meta:
            return node.meta["start"], node.content, ["\n"] * node.content.count("\n")
        spans = _locate(node, context, self._body, self._starts, self._done)
        first, end = next(spans)
        lines, joints = [self._body[first:end]], []
        for start, stop in spans:
            joints.append(self._text[end:start])
            lines.append(self._body[start:stop])
            end = stop
        return first, "\n".join(lines), joints

    def _read(
        self, content: str, context: Context, line: int, opener: Node, node: Node
    ) -> tuple[list[Token], Writer]:
        if line - 1 in self._skipped:
            return [Token("atom", content)], self._scanner.write
        if node.type == "html_block":
            return self._scanner.scan(content, line), self._scanner.write
        if node.type == "tags":
            return list(self._tags(content, line)), self._scanner.write
        tokens, write = self._inline.read(content, context, line)
        if self._scanner.take_skip():  # The marker stands in the paragraph itself.
            return [Token("atom", content)], self._scanner.write
        if node.type == "tab":
            tokens = self._anchors.tab(tokens)
        elif opener.type == "heading_open":
            tokens = self._anchors.heading(tokens, int(opener.tag[1]))
        elif opener.type == "paragraph_open" and not opener.level:
            tokens = self._anchors.paragraph(tokens)
        return tokens, write

    def _tags(self, content: str, line: int) -> Iterator[Token]:
        start = 0
        while start < len(content):
            end = jsx.syntax_end(content, start, len(content)) or start + 1
            raw = content[start:end]
            yield self._scanner.jsx_tag(raw, line, is_block=True) if raw[0] == "<" else Token("cut", raw)
            start, line = end, line + raw.count("\n")


def _shows_mdx(node: Node) -> bool:
    return node.type == "module" or (
        node.type in ("tags", "marker") and bool(_DOCUSAURUS.match(node.content))
    )


def _chunks(content: str) -> Iterator[tuple[str, str]]:
    """Each with the white space that follows it, if possible after a sentence."""
    start = 0
    for found in _GAP.finditer(content) if len(content) > LONGEST_PARAGRAPH else ():
        size = found.start() - start
        is_due = size > LONGEST_PARAGRAPH or (
            2 * size > LONGEST_PARAGRAPH and content[found.start() - 1] == "."
        )
        if found["gap"] and is_due:
            yield content[start : found.start()], found[0]
            start = found.end()
    yield content[start:], ""


def _length_in_file(content: str, joints: Sequence[str]) -> int:
    return len(content) + sum(map(len, joints)) - len(joints)


def _context(opener: Node, node: Node) -> Context:
    if node.type != "inline":
        return "title" if node.type in ("title", "tab") else "paragraph"
    if opener.type in ("th_open", "td_open"):
        return "cell"
    return "heading" if opener.markup.startswith("#") else "paragraph"


def _locate(
    node: Node, context: Context, body: str, starts: Sequence[int], done: int
) -> Iterator[tuple[int, int]]:
    """Where each line of a node's content is. markdown-it gives only the numbers of the lines."""
    assert node.map
    for number, line in enumerate(node.content.removesuffix("\n").split("\n"), node.map[0]):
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


def _without_bars(write: Writer) -> Writer:
    """Above what could be a table's delimiter row, even `\\|` would make a line that table's header."""

    def as_references(token: Token) -> list[Token]:
        if token.kind == "new":
            parts = filter(None, re.split(r"(\|)", token.text))
            return [Token("text", "&#124;", part) if part == "|" else new_text(part) for part in parts]
        if token.inner and not any(isinstance(part, str) and "|" in part for part in token.inner):
            return [dataclasses.replace(token, raw=token.raw.replace("|", "&#124;"))]
        return [token]

    return lambda tokens: write([each for token in tokens for each in as_references(token)])


def _within_container(write: Writer, joints: Sequence[str]) -> Writer:
    """Each further line gets back the `>` or the indentation of the quotation or list that it is in."""

    def write_lines(tokens: Sequence[Token]) -> str:
        first, *others = write(tokens).split("\n")
        return first + "".join(joints[number] + line for number, line in enumerate(others))

    return write_lines
