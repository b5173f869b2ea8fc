"""Text with XML tags of any name, as DeepL's `tag_handling=xml` takes it. Tags come back byte for byte.

It is a fragment, not a document: no root is needed, and no entity is ever defined or fetched.
"""

import html
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from dragoman.errors import DragomanError
from dragoman.pipeline.segment import Mark, Segment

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

    def written(self) -> Iterator[str]:
        yield self.opening
        for child in self.children:
            yield from [child] if isinstance(child, str) else child.written()
        yield self.closing


class TaggedText:
    def __init__(self, markup: str, rules: TagRules) -> None:
        self.segments: list[Segment] = []
        self._rules = rules
        self._marks: dict[Mark, str] = {}
        self._between = [[""]]  # The markup before, between and after the segments.
        self._parts: list[str | Mark] = []
        self._add_block(_read(markup, rules.splitting))

    def render(self, translated: Sequence[Segment], target: str | None = None) -> bytes:
        written = [*self._between[0]]
        for segment, after in zip(translated, self._between[1:], strict=True):
            written += [
                html.escape(p, quote=False) if isinstance(p, str) else self._marks[p] for p in segment
            ]
            written += after
        return "".join(written).encode()

    def _add_block(self, block: _Element) -> None:
        self._add_markup(block.opening)
        outline = self._rules.outline and not any(isinstance(c, str) and c.strip() for c in block.children)
        for child in block.children:
            if isinstance(child, str) or (
                not child.splits and (not outline or child.name in self._rules.inline)
            ):
                self._add_inline(child)
            elif child.name in self._rules.ignored:
                self._add_markup("".join(child.written()))
            else:
                self._add_block(child)
        self._add_markup(block.closing)

    def _add_inline(self, node: _Element | str) -> None:
        key = len(self._marks)
        if isinstance(node, str):
            text = _REFERENCE.sub(lambda reference: html.unescape(reference[0]), node)
            self._parts.append(unwrap(text) if self._rules.wrapped else text)
        elif node.name in self._rules.ignored or not node.children:
            self._add_mark(Mark("atom", key), "".join(node.written()))
        else:
            self._add_mark(Mark("open", key), node.opening)
            for child in node.children:
                self._add_inline(child)
            self._add_mark(Mark("close", key), node.closing)

    def _add_mark(self, mark: Mark, markup: str) -> None:
        self._marks[mark] = markup
        self._parts.append(mark)

    def _add_markup(self, markup: str) -> None:
        if self._parts:
            self.segments.append(tuple(self._parts))
            self._between.append([])
            self._parts = []
        self._between[-1].append(markup)


def _read(markup: str, splitting: Collection[str]) -> _Element:
    path, end = [_Element("", "")], 0
    for token in _TOKEN.finditer(markup):
        if token.start() > end:
            path[-1].children.append(markup[end : token.start()])
        end, name = token.end(), token["name"] or ""
        if token["closing"]:
            if name != path[-1].name:
                raise _malformed(f"the tag at character {token.start() + 1} closes nothing that is open")
            element = path.pop()
            element.closing = token[0]
            path[-1].splits |= element.splits
            continue
        element = _Element(name, token[0], splits=bool(name) and name in splitting)
        path[-1].children.append(element)
        path[-1].splits |= element.splits
        if name and not token[0].endswith("/>"):
            path.append(element)
        if len(path) > DEEPEST:
            raise _malformed(f"tags are nested over {DEEPEST} deep")
    if len(path) > 1:
        raise _malformed(f"<{path[-1].name[:40]}> is never closed")
    if end < len(markup):
        path[0].children.append(markup[end:])
    return path[0]


def _malformed(reason: str) -> DragomanError:
    return DragomanError(f"The text is not XML: {reason}. Mend it, or use tag_handling=html.")
