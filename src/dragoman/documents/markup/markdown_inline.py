"""The text of one Markdown block: into tokens, and back.

Whether `*` is emphasis depends on its neighbours, which a translation changes. So the writer parses what it
wrote, and turns to more cautious escapes until the text comes back as it was meant.
"""

import dataclasses
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.token import Token as Node

from dragoman.documents.blocks import Block, Writer, escaping
from dragoman.documents.markup import html
from dragoman.documents.markup.markdown_syntax import parse_blocks
from dragoman.documents.tokens import Holds, Kind, Token, new_text

Context = Literal["paragraph", "heading", "title", "cell", "first cell"]

_LINE_BREAK = re.compile(r" *\\?\n[ \t]*")
_ANCHOR = re.compile(r"""<a id=["'][^"'<>]*["']>|</a>""")
_TICKS = re.compile(r"`+")
_SPECIAL = "\\`*_[]<&~|${}^=+"
_MAY_BE_MARKUP = re.compile(r"[\\`*\[\]~|${^]|<(?!\s)|&(?=[\w#])|(?<![^\W_])_|_(?![^\W_])|=(?==)|\+(?=\+)")
_LIST_NUMBER = re.compile(r"^\d+(?=[.)](?!\S))")
_BLOCK_START = re.compile(r"^(?:[>+*_#:=~`-]|[!?/](?=[!?/]{2})|i(?=mport\b)|e(?=xport\b))")
# Python-Markdown shows the backslash before any other character.
_ESCAPED_BY_BACKSLASH = "\\`*_{}[]()>#+-.!|"
_NAMED = {"<": "&lt;", "&": "&amp;"}
_EMPHASIS = {
    **{"*": "em", "_": "em", "**": "strong", "__": "strong", "~~": "del"},
    **{"==": "mark", "^^": "ins", "^": "sup", "~": "sub"},
}
_SCRIPTS: dict[str, Holds] = {"^": "raised", "~": "lowered"}


@dataclass(frozen=True)
class Inline:
    """Reads and writes the blocks of one file, whose link references and open HTML elements they share."""

    parser: MarkdownIt
    references: dict
    scanner: html.Scanner

    def read(self, content: str, context: Context, line: int) -> tuple[list[Token], Writer]:
        in_table = context in ("cell", "first cell")
        tokens = self.scanner.finished(
            self._tokens(content.replace("\\|", "|") if in_table else content, line)
        )
        self.scanner.end_inline_elements()
        # What the author left bare may be syntax that is unknown here, so it stays bare where that is safe.
        words = "".join([token.raw for token in tokens if token.kind == "text" and token.raw == token.text])
        bare = {character for character in _SPECIAL if character in words}
        if self.parser.options["mdx"]:
            bare -= {"<", "{"}
        if context == "title":
            bare -= {"[", "]"}

        def write(filled: Sequence[Token]) -> str:
            written = self._write(filled, context, bare)
            return written.replace("|", "\\|") if in_table else written

        return tokens, write

    def _nodes(self, content: str) -> list[Node]:
        return self.parser.inline.parse(content, self.parser, self.references, [])

    def _tokens(self, content: str, line: int) -> list[Token]:
        tokens: list[Token] = []
        position, first_definition = 0, content.find("\n: ")
        for node in self._nodes(content):
            start, position = position, _end_of(node, content, position)
            raw = content[start:position]
            if node.type == "html_inline":
                tokens.append(self.scanner.inline_tag(content, start, position, line))
            elif node.type == "jsx":
                tokens.append(self.scanner.jsx_tag(raw, line, is_block=False))
            elif raw and not self.scanner.translating:
                tokens.append(Token("atom", raw, _shown(node), self.scanner.kept_name))
            elif node.type == "softbreak" and start < first_definition:  # Each line is a term.
                tokens.append(Token("cut", raw))
            elif node.type == "attributes":
                _attach(raw, tokens, is_last=position == len(content))
            elif raw:
                tokens.append(self._token(node, raw, content, line))
            line += raw.count("\n")
        return [*tokens, Token("cut", content[position:])] if position < len(content) else tokens

    def _token(self, node: Node, raw: str, content: str, line: int) -> Token:
        if node.type in ("text", "text_special"):
            return Token("text", raw, node.content.replace("\n", " ").replace("\r", " "))
        if node.type == "extension":
            return Token(node.info, raw, raw)  # type: ignore[arg-type]
        if node.type == "image":
            label = node.content
            tail = _with_label(raw[2 + len(label) :], label)
            description = Block(self._tokens(label, line), _write_description, line)
            return Token("figure", raw, inner=("![", description, tail))
        if node.tag == "a":
            if node.nesting < 0:
                raw = _with_label(raw, content[node.meta["start"] + 1 : node.meta["end"] - len(raw)])
            return Token("open" if node.nesting > 0 else "close", raw, name="[", holds="link")
        if node.nesting:
            name = node.info or raw
            return Token(
                "open" if node.nesting > 0 else "close", raw, name=name, holds=_SCRIPTS.get(raw, "text")
            )
        kinds: dict[str, Kind] = {"softbreak": "point", "hardbreak": "break"}
        return Token(kinds.get(node.type, "atom"), raw, is_space=node.type in kinds)

    def _write(self, tokens: Sequence[Token], context: Context, bare: set[str]) -> str:
        tokens = _space_outside_pairs(tokens)
        meant = _squeezed([token.text for token in tokens])
        in_table = context in ("cell", "first cell")
        for attempt, kept in _attempts(tokens, bare):
            written = _serialise(attempt, context, kept | ({"|"} if in_table else set()))
            is_whole = context != "paragraph" or self._is_one_paragraph(written)
            nodes = self._nodes(written)
            has_same_words = _squeezed([_shown(node) for node in nodes]) == meant
            if is_whole and has_same_words and _keeps_syntax(attempt, nodes):
                return written
        if is_whole:
            return written
        # Markup that has moved to the start of a line, such as a comment, would begin another block.
        if self.parser.options["mdx"]:
            return "&#32;" + re.sub(r"\n[ \t]*(?=[<{])", "\n&#32;", written)
        return "&#32;" + re.sub(r"\n[ \t]*", "\n    ", written)

    def _is_one_paragraph(self, text: str) -> bool:
        if text.lstrip("*")[:1].isupper() and "\n" not in text:  # No other block is one such line.
            return True
        nodes = parse_blocks(self.parser, text, {})
        return (
            len(nodes) == 3
            and nodes[0].type == "paragraph_open"
            and nodes[0].map == [0, text.count("\n") + 1]
        )


def markup_of(token: Token, is_mdx: bool) -> str | None:
    """For a skeleton. The writer may add anchors, spell emphasis as HTML, and drop an empty line's break."""
    if token.is_space or _ANCHOR.fullmatch(token.raw):
        return ""
    if token.raw.startswith("![") and token.inner:
        return "".join(part for part in token.inner if isinstance(part, str))
    return html.markup_of(_emphasis_as_html(token), is_mdx)


def _attempts(tokens: Sequence[Token], bare: set[str]) -> Iterator[tuple[Sequence[Token], set[str]]]:
    """Ever more cautious ways to write them, each with the characters that it leaves unescaped."""
    yield tokens, bare
    yield tokens, set()
    yield [_emphasis_as_html(token) for token in tokens], set()


def _attach(attributes: str, tokens: list[Token], is_last: bool) -> None:
    """An attribute list belongs to the element that it touches, or else to the block that it ends."""
    if tokens and tokens[-1].kind in ("close", "atom", "figure"):
        last = tokens[-1]
        inner = (*last.inner, attributes) if last.inner else ()
        tokens[-1] = dataclasses.replace(last, raw=last.raw + attributes, inner=inner)
    else:
        tokens.append(Token("cut" if is_last else "atom", attributes))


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


def _keeps_syntax(tokens: Sequence[Token], nodes: Sequence[Node]) -> bool:
    """No new words have become an extension's syntax, and no emphasis is lost."""
    extensions = [node.content for node in nodes if node.type == "extension"]
    if extensions and Counter(extensions) - Counter(token.text for token in tokens if token.kind != "new"):
        return False
    # In `*a**b**c*`, three pairs in a row read as one inside another, though with the same words.
    meant = sum(token.kind == "open" and token.raw in _EMPHASIS for token in tokens)
    return meant <= sum(node.nesting > 0 and node.tag != "a" for node in nodes)


def _squeezed(texts: Sequence[str]) -> str:
    return "".join("".join(texts).split())


def _with_label(tail: str, label: str) -> str:
    """`[text]` and `[text][]` find their target by their text, which is about to change."""
    return f"][{' '.join(label.split())}]" if tail in ("]", "][]") else tail


def _escaped(character: str) -> str:
    return (
        f"\\{character}"
        if character in _ESCAPED_BY_BACKSLASH
        else _NAMED.get(character, f"&#{ord(character)};")
    )


def _escape(text: str, bare: set[str]) -> str:
    # A final backslash would escape whatever follows, even the bar of a table.
    body = text.removesuffix("\\")
    escaped = _MAY_BE_MARKUP.sub(lambda found: found[0] if found[0] in bare else _escaped(found[0]), body)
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


def _emphasis_as_html(token: Token) -> Token:
    if token.kind not in ("open", "close") or token.name not in _EMPHASIS:
        return token
    tag = f"<{'/' * (token.kind == 'close')}{_EMPHASIS[token.name]}>"
    return Token(token.kind, token.raw.replace(token.name, tag, 1), name=token.name, holds=token.holds)


def _would_fuse(token: Token, following: Token) -> bool:
    """Icons, keys and bare addresses end only where a word does, and Chinese puts no space there."""
    if token.kind == "new" and following.kind in ("atom", "figure"):
        return following.raw.startswith((":", "++")) and token.text[-1:].isalnum()
    if token.kind in ("atom", "figure") and following.kind == "new":
        if token.raw.startswith(("http://", "https://", "ftp://")):
            return bool(re.match(r"\S*[\w/=#]", following.text))
        return token.raw.startswith((":", "++")) and following.text[:1].isalnum()
    return False


def _serialise(tokens: Sequence[Token], context: Context, bare: set[str]) -> str:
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
            text = _LIST_NUMBER.sub(r"\g<0>\\", _BLOCK_START.sub(lambda found: _escaped(found[0]), text))
        if token.kind == "new" and context == "title":
            text = text.replace('"', "&quot;")
        if token.kind == "new" and context == "heading":
            text = re.sub(r"(?<!\S)#+$", r"\\\g<0>", text)
        if token.kind == "new" and text.endswith("!") and following.raw.startswith("["):
            text = text[:-1] + "&#33;"  # Or the link would become a picture.
        if token.kind == following.kind == "atom" and text.endswith("`") and following.raw.startswith("`"):
            text += " "  # Or two code spans would become one.
        if _would_fuse(token, following):
            text += " "
        written += [pending_break + text]
        pending_break = ""
    return "".join(written).rstrip(" ")
