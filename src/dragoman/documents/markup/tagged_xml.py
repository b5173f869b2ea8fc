"""Text with XML tags of any name, as DeepL's `tag_handling=xml` takes it. Tags come back byte for byte.

It is a fragment, not a document: no root is needed, and no entity is ever defined or fetched.
"""

import html
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

from dragoman.documents.blocks import Block, escaping
from dragoman.documents.document import Document, one_block
from dragoman.documents.skeleton import Section
from dragoman.documents.tokens import Token
from dragoman.errors import DragomanError
from dragoman.files.lines import Layout

DEEPEST = 100

# Each alternative either matches or fails at the next "<", or runs to the end, so scanning stays linear.
_TOKEN = re.compile(
    r"""(?P<opaque><!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:]]>|\Z)|<[?!][^<>]*+>)
    |<(?P<closing>/?)(?P<name>[^\W\d][\w:.-]*+)(?:"[^"<]*+"|'[^'<]*+'|[^"'<>])*+>
    |(?P<entity>&(?!(?:amp|lt|gt|quot|apos);)[^\W\d][\w.-]*+;)""",
    re.DOTALL | re.VERBOSE,
)
_REFERENCE = re.compile(r"&(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});")
_SOFT_BREAK = re.compile(r"(?<=\S)[ \t]*+(?:\r\n?|\n)[ \t]*+(?=\S)")


def unwrap(text: str) -> str:
    """Join the lines of each paragraph."""
    return _SOFT_BREAK.sub(" ", text)


@dataclass(frozen=True)
class TagRules:
    splitting: Collection[str] = ()
    inline: Collection[str] = ()
    ignored: Collection[str] = ()
    outline: bool = True
    """Whether an element that has no text beside it is a unit of its own."""
    wrapped: bool = False
    """Whether a sentence may run over a line break."""


@dataclass
class _Element:
    name: str
    opening: str
    closing: str = ""
    children: list["_Element | str"] = field(default_factory=list)
    splits: bool = False
    """Whether it is or holds a splitting tag."""

    def written(self) -> str:
        content = "".join(child if isinstance(child, str) else child.written() for child in self.children)
        return self.opening + content + self.closing


def read_markup(markup: str, rules: TagRules) -> Document:
    tokens = list(_block_tokens(_read(markup, rules.splitting), rules))
    block = Block(tokens, escaping(lambda text: html.escape(text, quote=False)), 1)
    page = one_block(block, Layout(), lambda: [Section("", tuple(sorted(_tags(markup))))])
    return replace(page, reread=lambda content, _: read_markup(content.decode(), rules))


def _tags(markup: str) -> Iterator[str]:
    return (match[0] for match in _TOKEN.finditer(markup))


def _block_tokens(block: _Element, rules: TagRules) -> Iterator[Token]:
    outline = rules.outline and not any(isinstance(c, str) and c.strip() for c in block.children)
    yield Token("cut", block.opening)
    for child in block.children:
        if isinstance(child, str) or (not child.splits and (not outline or child.name in rules.inline)):
            yield from _inline_tokens(child, rules)
        elif child.name in rules.ignored:
            yield Token("cut", child.written())
        else:
            yield from _block_tokens(child, rules)
    yield Token("cut", block.closing)


def _inline_tokens(node: _Element | str, rules: TagRules) -> Iterator[Token]:
    if isinstance(node, str):
        text = _REFERENCE.sub(lambda reference: html.unescape(reference[0]), node)
        yield Token("text", node, unwrap(text) if rules.wrapped else text)
    elif node.name in rules.ignored or not node.children:
        yield Token("atom", node.written())
    else:
        yield Token("open", node.opening, name=node.name)
        for child in node.children:
            yield from _inline_tokens(child, rules)
        yield Token("close", node.closing, name=node.name)


def _read(markup: str, splitting: Collection[str]) -> _Element:
    path, end = [_Element("", "")], 0
    for match in _TOKEN.finditer(markup):
        if match.start() > end:
            path[-1].children.append(markup[end : match.start()])
        end, name = match.end(), match["name"] or ""
        if match["closing"]:
            if name != path[-1].name:
                raise _malformed(f"the tag at character {match.start() + 1} closes nothing that is open")
            element = path.pop()
            element.closing = match[0]
            path[-1].splits |= element.splits
            continue
        element = _Element(name, match[0], splits=bool(name) and name in splitting)
        path[-1].children.append(element)
        path[-1].splits |= element.splits
        if name and not match[0].endswith("/>"):
            path.append(element)
        if len(path) > DEEPEST:
            raise _malformed(f"tags are nested over {DEEPEST} deep")
    if len(path) > 1:
        raise _malformed(f"<{path[-1].name[:40]}> is never closed")
    if end < len(markup):
        path[0].children.append(markup[end:])
    return path[0]


def _malformed(reason: str) -> DragomanError:
    return DragomanError(f"The text is not XML: {reason}. Fix it, or use tag_handling=html.")
