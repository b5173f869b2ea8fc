"""The text within one Markdown block: reading it as pieces, and writing pieces so that they read the same.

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
from markdown_it.token import Token

from dragoman.documents.blocks import Block, Writer, escaping
from dragoman.documents.markup import html
from dragoman.documents.pieces import Kind, Piece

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


def make_parser() -> MarkdownIt:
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
        token = state.push("extension", "", 0)
        token.content, token.info = (scheme[0] if scheme else "") + found[0], kind or ""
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
class Inline:
    """Reads and writes the blocks of one file, whose link references and open HTML elements they share."""

    parser: MarkdownIt
    references: dict
    scanner: html.Scanner

    def read(self, content: str, context: Context, line: int) -> tuple[list[Piece], Writer]:
        in_table = context in ("cell", "first cell")
        pieces = list(self._pieces(content.replace("\\|", "|") if in_table else content, line))
        self.scanner.end_inline_elements()
        # What the author left bare may be syntax that is unknown here, so it stays bare where that is safe.
        bare = {
            sign for p in pieces if p.kind == "text" and p.raw == p.text for sign in _SPECIAL if sign in p.raw
        }

        def write(filled: Sequence[Piece]) -> str:
            written = self._write(filled, context, bare)
            return written.replace("|", "\\|") if in_table else written

        return pieces, write

    def _tokens(self, content: str) -> list[Token]:
        return self.parser.inline.parse(content, self.parser, self.references, [])

    def _pieces(self, content: str, line: int) -> Iterator[Piece]:
        position = 0
        for token in self._tokens(content):
            raw = content[position : _end_of(token, content, position)]
            position += len(raw)
            if token.type == "html_inline":
                yield from self.scanner.scan(raw, line)
            elif raw:
                piece = self._piece(token, raw, content, line)
                if not self.scanner.translating:
                    piece = Piece("atom", raw, _shown(token))
                yield piece
            line += raw.count("\n")
        if position < len(content):
            yield Piece("cut", content[position:])

    def _piece(self, token: Token, raw: str, content: str, line: int) -> Piece:
        if token.type in ("text", "text_special"):
            return Piece("text", raw, token.content.replace("\n", " ").replace("\r", " "))
        if token.type == "extension":
            return Piece(token.info, raw, raw)  # type: ignore[arg-type]
        if token.type == "image":
            label = token.content
            tail = _with_label(raw[2 + len(label) :], label)
            description = Block(list(self._pieces(label, line)), _write_description, line)
            return Piece("figure", raw, inner=("![", description, tail))
        if token.tag == "a":
            if token.nesting < 0:
                raw = _with_label(raw, content[token.meta["start"] + 1 : token.meta["end"] - len(raw)])
            return Piece("open" if token.nesting > 0 else "close", raw, "[")
        if token.nesting:
            return Piece("open" if token.nesting > 0 else "close", raw, raw)
        kinds: dict[str, Kind] = {"softbreak": "point", "hardbreak": "break"}
        return Piece(kinds.get(token.type, "atom"), raw, " " if token.type in kinds else "")

    def _write(self, pieces: Sequence[Piece], context: Context, bare: set[str]) -> str:
        pieces = _space_outside_pairs(pieces)
        meant = _squeezed([p.text for p in pieces if p.kind not in ("open", "close")])
        in_table = context in ("cell", "first cell")
        for spelled, kept in ((pieces, bare), (pieces, set()), (_emphasis_as_html(pieces), set())):
            written = _spell(spelled, context, kept | ({"|"} if in_table else set()))
            is_whole = context != "paragraph" or self._is_one_paragraph(written)
            if is_whole and _squeezed([_shown(token) for token in self._tokens(written)]) == meant:
                return written
        # Markup that has moved to the start of a line, such as a comment, would begin another block.
        return written if is_whole else "&#32;" + re.sub(r"\n[ \t]*", "\n    ", written)

    def _is_one_paragraph(self, text: str) -> bool:
        tokens = self.parser.parse(text, {})
        return (
            len(tokens) == 3
            and tokens[0].type == "paragraph_open"
            and tokens[0].map == [0, text.count("\n") + 1]
        )


def _end_of(token: Token, content: str, position: int) -> int:
    """Tokens do not say where they are, but each follows the last."""
    if "end" in token.meta:
        return token.meta["end"]
    if token.type in ("softbreak", "hardbreak"):
        found = _LINE_BREAK.match(content, position)
        return found.end() if found else position
    if token.type == "code_inline":
        closers = _TICKS.finditer(content, position + len(token.markup))
        return next(ticks.end() for ticks in closers if ticks[0] == token.markup)
    if token.type == "link_open":
        return position + 1
    return position + len(token.markup if token.nesting or token.type == "text_special" else token.content)


def _shown(token: Token) -> str:
    return token.content if token.type in ("text", "text_special", "extension") else ""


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


def _is_line_break(piece: Piece) -> bool:
    return piece.kind in ("point", "break") and piece.text == " "


def _space_outside_pairs(pieces: Sequence[Piece]) -> list[Piece]:
    """`** bold**` is not bold."""
    moved: list[Piece] = []
    for whole in pieces:
        lead, words, trail = whole.text.partition(whole.text.strip() or whole.text or " ")
        for piece in (
            [Piece("new", "", t) for t in (lead, words, trail) if t] if whole.kind == "new" else [whole]
        ):
            place = len(moved)
            if _is_space(piece):
                while place and moved[place - 1].kind == "open":
                    place -= 1
            elif piece.kind == "close":
                while place and _is_space(moved[place - 1]):
                    place -= 1
            moved.insert(place, piece)
    return moved


def _is_space(piece: Piece) -> bool:
    return _is_line_break(piece) or (piece.kind == "new" and piece.text.isspace())


def _emphasis_as_html(pieces: Sequence[Piece]) -> list[Piece]:
    return [
        dataclasses.replace(piece, raw=f"<{'/' * (piece.kind == 'close')}{_EMPHASIS[piece.raw]}>")
        if piece.kind in ("open", "close") and piece.raw in _EMPHASIS
        else piece
        for piece in pieces
    ]


def _spell(pieces: Sequence[Piece], context: Context, bare: set[str]) -> str:
    written: list[str] = []
    pending_break = ""
    for piece, following in itertools.pairwise([*pieces, Piece("cut", "")]):
        if _is_line_break(piece):  # An empty line would end the paragraph.
            pending_break = max(pending_break, piece.raw, key=len) if written else ""
            while written and written[-1].isspace():
                written.pop()
            continue
        starts_line = bool(pending_break) or not written
        if not (piece.raw or piece.text) or (starts_line and _is_space(piece)):
            continue
        text = _escape(piece.text, bare) if piece.kind == "new" else piece.raw
        if piece.kind == "new" and starts_line and context in ("paragraph", "first cell"):
            text = _BEFORE_BLOCK_SIGN.sub(r"\g<0>\\", text, count=1)
        if piece.kind == "new" and context == "heading":
            text = re.sub(r"(?<!\S)#+$", r"\\\g<0>", text)
        if piece.kind == "new" and text.endswith("!") and following.raw.startswith("["):
            text = text[:-1] + "&#33;"  # Or the link would become a picture.
        if piece.kind == following.kind == "atom" and text.endswith("`") and following.raw.startswith("`"):
            text += " "  # Or two code spans would become one.
        written += [pending_break + text]
        pending_break = ""
    return "".join(written).rstrip(" ")
