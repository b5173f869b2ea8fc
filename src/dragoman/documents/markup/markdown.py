"""CommonMark with GitHub's tables. markdown-it finds the text, to be replaced in place.

Whether `*` is emphasis depends on its neighbours, which a translation changes. So the writer parses what it
wrote, and turns to more cautious spellings until the text comes back as it was meant.
"""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token as Node

from dragoman.documents.blocks import (
    Block,
    Kind,
    Part,
    Token,
    Writer,
    escaping,
    new_text,
)
from dragoman.documents.document import Document, Source, text_document
from dragoman.documents.markup import html
from dragoman.errors import DragomanError

DEEPEST = 100

Context = Literal["paragraph", "heading", "cell", "first cell", "html"]

# What site generators and GitHub add to CommonMark: formulas, template code, wiki links, emoji, footnotes,
# attributes, task boxes and notices.
_EXTENSION = re.compile(
    r"""(?P<atom> \$\$[^$]{1,5000}+\$\$ | \$(?!\s)[^$\n]{1,200}+(?<![\s\\])\$(?!\d) | \{\{[^{}]{0,500}+\}\}
                | \\\((?:\S{1,200}?|[ ].{1,200}?)\\\)
                | \[\[[^\[\]\n]{1,200}+\]\](?![(\[]) | (?<!\w):[a-z][a-z0-9_+-]{1,40}+:(?!\w) )
      | (?P<cut> \{%[^{}]{0,500}%\} | \{[\#.:][^{}\n]{1,200}+\} | ^\[\^[^\]\s]{1,100}+\]: | ^(?::::|!!!).*$
               | \A\[(?:[ xX]|![A-Za-z]+|TOC)\](?![^\s]) )
      | (?P<point> \[\^[^\]\s]{1,100}+\](?!\() )""",
    re.VERBOSE | re.MULTILINE,
)
_URL_REST = re.compile(r"://[^\s<>\[\]`\\]*[\w/=#](?<!_)")
_SCHEME = re.compile(r"(?:https?|ftp)$")
_LINE_BREAK = re.compile(r" *\\?\n[ \t]*")
_TICKS = re.compile(r"`+")
_SPECIAL = "\\`*_[]<&~|${"
_MAY_BE_MARKUP = re.compile(r"[\\`*\[\]~|${]|<(?!\s)|&(?=[\w#])|(?<![^\W_])_|_(?![^\W_])")
_BEFORE_BLOCK_SIGN = re.compile(r"^(?:(?=[>+*_-]|#+(?!\S)|=+\s*$|~~~|```|:::|!!!)|\d+(?=[.)](?!\S)))")
_EMPHASIS = {"*": "em", "_": "em", "**": "strong", "__": "strong", "~~": "del"}
_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(?=[\w\"#\[]).*?\n(?:\1|\.\.\.)[ \t]*(?=\n|\Z)", re.DOTALL)
_HASHES = re.compile(r"#+")


def read(source: Source) -> Document:
    text, layout = source.text()
    parts = list(_parts(text, source.name))
    return text_document(parts, layout)


def _parts(text: str, name: str) -> Iterator[Part]:
    parser, references = _make_parser(), {}  # type: ignore[var-annotated]
    found = _FRONT_MATTER.match(text)
    front = found[0] if found else ""
    # markdown-it would end a line at a lone CR, and its line numbers must be ours.
    body = re.sub(r"[^\n]", " ", front) + text[len(front) :].replace("\r", " ").replace("\0", " ")
    nodes = parser.parse(body, references)
    starts = [0, *itertools.accumulate(len(line) + 1 for line in body.split("\n"))]
    inline = _Inline(parser, references, html.Scanner())
    done = 0
    for opener, node in itertools.pairwise([Node("", "", 0), *nodes]):
        if node.map and node.level >= DEEPEST - 2:
            raise DragomanError(
                f"{name}, line {node.map[0] + 1}: lists and quotations are nested too deep. Flatten them."
            )
        if node.type not in ("inline", "html_block") or not node.map or not node.content.strip():
            continue
        context = _context(opener, node)
        spans = list(_locate(node, context, body, starts, done))
        content = "\n".join(body[start:end] for start, end in spans)
        line = node.map[0] + 1
        if context == "html":
            tokens, write = inline.scanner.scan(content, line), inline.scanner.write
        else:
            before = body[starts[line - 1] : spans[0][0]]
            context = "first cell" if context == "cell" and "|" not in before else context
            tokens, write = inline.read(content, context, line)
        yield text[done : spans[0][0]]
        done = spans[-1][1]
        joints = [text[end:start] for (_, end), (start, _) in itertools.pairwise(spans)]
        yield Block(tokens, _within_container(write, joints), line, text[spans[0][0] : done])
    yield text[done:]


def _context(opener: Node, node: Node) -> Context:
    if node.type == "html_block":
        return "html"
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


def _within_container(write: Writer, joints: Sequence[str]) -> Writer:
    """Each further line gets back the `>` or the indentation of the quotation or list that it is in."""

    def write_lines(tokens: Sequence[Token]) -> str:
        first, *others = write(tokens).split("\n")
        return first + "".join(joints[number] + line for number, line in enumerate(others))

    return write_lines


def _make_parser() -> MarkdownIt:
    """One that leaves inline text unparsed until asked, and then keeps track of how it was spelled."""
    parser = MarkdownIt("commonmark", {"maxNesting": DEEPEST}).enable(["table", "strikethrough"])
    parser.core.ruler.disable(["inline", "text_join"])
    parser.validateLink = lambda url: True  # type: ignore[method-assign]
    parser.inline.ruler.before("escape", "extension", _extension)
    parser.inline.ruler.at("autolink", _autolink)
    parser.inline.ruler.at("link", _noting_the_end(rules_inline.link))
    parser.inline.ruler.at("image", _noting_the_end(rules_inline.image))
    return parser


def _extension(state: StateInline, silent: bool) -> bool:
    if state.src[state.pos] not in "${[:!\\":
        return False
    if found := _EXTENSION.match(state.src, state.pos, state.posMax):
        kind, scheme = found.lastgroup, None
    else:
        found = None if silent else _URL_REST.match(state.src, state.pos, state.posMax)
        kind, scheme = "atom", found and _SCHEME.search(state.pending[-5:])
        if not (found and scheme):
            return False
        state.pending = state.pending[: -len(scheme[0])]
    if not silent:
        node = state.push("extension", "", 0)
        node.content, node.info = (scheme[0] if scheme else "") + found[0], kind or ""
    state.pos = found.end()
    return True


def _autolink(state: StateInline, silent: bool) -> bool:
    start = state.pos
    matched = rules_inline.autolink(state, True)
    if matched and not silent:
        state.push("autolink", "", 0).content = state.src[start : state.pos]
    return matched


def _noting_the_end(rule: Callable[[StateInline, bool], bool]) -> Callable[[StateInline, bool], bool]:
    def noting(state: StateInline, silent: bool) -> bool:
        start = state.pos
        matched = rule(state, silent)
        if matched and not silent:
            state.tokens[-1].meta.update(start=start, end=state.pos)
        return matched

    return noting


@dataclass(frozen=True)
class _Inline:
    """Reads and writes the blocks of one file, whose link references and open HTML elements they share."""

    parser: MarkdownIt
    references: dict
    scanner: html.Scanner

    def read(self, content: str, context: Context, line: int) -> tuple[list[Token], Writer]:
        in_table = context in ("cell", "first cell")
        tokens = list(self._tokens(content.replace("\\|", "|") if in_table else content, line))
        self.scanner.end_inline_elements()
        # What the author left bare may be syntax that is unknown here, so it stays bare where that is safe.
        bare = {
            sign for t in tokens if t.kind == "text" and t.raw == t.text for sign in _SPECIAL if sign in t.raw
        }

        def write(filled: Sequence[Token]) -> str:
            written = self._write(filled, context, bare)
            return written.replace("|", "\\|") if in_table else written

        return tokens, write

    def _nodes(self, content: str) -> list[Node]:
        return self.parser.inline.parse(content, self.parser, self.references, [])

    def _tokens(self, content: str, line: int) -> Iterator[Token]:
        position = 0
        for node in self._nodes(content):
            raw = content[position : _end_of(node, content, position)]
            position += len(raw)
            if node.type == "html_inline":
                yield from self.scanner.scan(raw, line)
            elif raw:
                token = self._piece(node, raw, content, line)
                if not self.scanner.translating:
                    token = Token("atom", raw, _shown(node))
                yield token
            line += raw.count("\n")
        if position < len(content):
            yield Token("cut", content[position:])

    def _piece(self, node: Node, raw: str, content: str, line: int) -> Token:
        if node.type in ("text", "text_special"):
            return Token("text", raw, node.content.replace("\n", " ").replace("\r", " "))
        if node.type == "extension":
            return Token(node.info, raw, raw)  # type: ignore[arg-type]
        if node.type == "image":
            label = node.content
            tail = _with_label(raw[2 + len(label) :], label)
            description = Block(list(self._tokens(label, line)), _write_description, line)
            return Token("figure", raw, inner=("![", description, tail))
        if node.tag == "a":
            if node.nesting < 0:
                raw = _with_label(raw, content[node.meta["start"] + 1 : node.meta["end"] - len(raw)])
            return Token("open" if node.nesting > 0 else "close", raw, name="[")
        if node.nesting:
            return Token("open" if node.nesting > 0 else "close", raw, name=raw)
        kinds: dict[str, Kind] = {"softbreak": "point", "hardbreak": "break"}
        return Token(kinds.get(node.type, "atom"), raw, is_space=node.type in kinds)

    def _write(self, tokens: Sequence[Token], context: Context, bare: set[str]) -> str:
        tokens = _space_outside_pairs(tokens)
        meant = _squeezed([token.text for token in tokens])
        in_table = context in ("cell", "first cell")
        for spelled, kept in ((tokens, bare), (tokens, set()), (_emphasis_as_html(tokens), set())):
            written = _spell(spelled, context, kept | ({"|"} if in_table else set()))
            is_whole = context != "paragraph" or self._is_one_paragraph(written)
            if is_whole and _squeezed([_shown(node) for node in self._nodes(written)]) == meant:
                return written
        # Markup that has moved to the start of a line, such as a comment, would begin another block.
        return written if is_whole else "&#32;" + re.sub(r"\n[ \t]*", "\n    ", written)

    def _is_one_paragraph(self, text: str) -> bool:
        nodes = self.parser.parse(text, {})
        return (
            len(nodes) == 3
            and nodes[0].type == "paragraph_open"
            and nodes[0].map == [0, text.count("\n") + 1]
        )


def _end_of(node: Node, content: str, position: int) -> int:
    """markdown-it's nodes do not say where they are, but each follows the last."""
    if "end" in node.meta:
        return node.meta["end"]
    if node.type in ("softbreak", "hardbreak"):
        found = _LINE_BREAK.match(content, position)
        return found.end() if found else position
    if node.type == "code_inline":
        closers = _TICKS.finditer(content, position + len(node.markup))
        return next(ticks.end() for ticks in closers if ticks[0] == node.markup)
    if node.type == "link_open":
        return position + 1
    return position + len(node.markup if node.nesting or node.type == "text_special" else node.content)


def _shown(node: Node) -> str:
    return node.content if node.type in ("text", "text_special", "extension") else ""


def _squeezed(texts: Sequence[str]) -> str:
    return "".join("".join(texts).split())


def _with_label(tail: str, label: str) -> str:
    """`[text]` and `[text][]` find their target by their text, which is about to change."""
    return f"][{' '.join(label.split())}]" if tail in ("]", "][]") else tail


def _escape(text: str, bare: set[str]) -> str:
    # A final backslash would escape whatever follows, even the bar of a table.
    body = text.removesuffix("\\")
    escaped = _MAY_BE_MARKUP.sub(lambda sign: sign[0] if sign[0] in bare else f"\\{sign[0]}", body)
    return escaped + "&#92;" * (body != text)


_write_description = escaping(lambda text: _escape(text, {"|"}))


def _space_outside_pairs(tokens: Sequence[Token]) -> list[Token]:
    """`** bold**` is not bold."""
    moved: list[Token] = []
    for whole in tokens:
        lead, words, trail = whole.text.partition(whole.text.strip() or whole.text or " ")
        for token in [new_text(t) for t in (lead, words, trail) if t] if whole.kind == "new" else [whole]:
            place = len(moved)
            if _is_blank(token):
                while place and moved[place - 1].kind == "open":
                    place -= 1
            elif token.kind == "close":
                while place and _is_blank(moved[place - 1]):
                    place -= 1
            moved.insert(place, token)
    return moved


def _is_blank(token: Token) -> bool:
    return token.is_space or (token.kind == "new" and token.text.isspace())


def _emphasis_as_html(tokens: Sequence[Token]) -> list[Token]:
    return [
        dataclasses.replace(token, raw=f"<{'/' * (token.kind == 'close')}{_EMPHASIS[token.raw]}>")
        if token.kind in ("open", "close") and token.raw in _EMPHASIS
        else token
        for token in tokens
    ]


def _spell(tokens: Sequence[Token], context: Context, bare: set[str]) -> str:
    written: list[str] = []
    pending_break = ""
    for token, following in itertools.pairwise([*tokens, Token("cut", "")]):
        if token.is_space:  # An empty line would end the paragraph.
            pending_break = max(pending_break, token.raw, key=len) if written else ""
            while written and written[-1].isspace():
                written.pop()
            continue
        starts_line = bool(pending_break) or not written
        if not (token.raw or token.text) or (starts_line and _is_blank(token)):
            continue
        text = _escape(token.text, bare) if token.kind == "new" else token.raw
        if token.kind == "new" and starts_line and context in ("paragraph", "first cell"):
            text = _BEFORE_BLOCK_SIGN.sub(r"\g<0>\\", text, count=1)
        if token.kind == "new" and context == "heading":
            text = re.sub(r"(?<!\S)#+$", r"\\\g<0>", text)
        if token.kind == "new" and text.endswith("!") and following.raw.startswith("["):
            text = text[:-1] + "&#33;"  # Or the link would become a picture.
        if token.kind == following.kind == "atom" and text.endswith("`") and following.raw.startswith("`"):
            text += " "  # Or two code spans would become one.
        written += [pending_break + text]
        pending_break = ""
    return "".join(written).rstrip(" ")
