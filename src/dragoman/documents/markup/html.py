"""HTML. A parser would mend the page as browsers do, so it is only cut into tokens, and never rebuilt."""

import dataclasses
import html
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from dragoman.documents.blocks import Block, Kind, Part, Token, Translations, escaping
from dragoman.documents.document import Document, Source
from dragoman.files.lines import Layout
from dragoman.languages import known_language


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


BLOCKS = _names("""
    address article aside audio base blockquote body canvas caption center col colgroup datalist dd details
    dialog dir div dl dt fieldset figcaption figure footer form frame frameset h1 h2 h3 h4 h5 h6 head header
    hgroup hr html iframe input legend li link listing main map marquee menu meta nav noembed noframes
    noscript object ol optgroup option p pre script search section select style summary table tbody td
    template textarea tfoot th thead title tr ul video xmp""")
VOID = _names("area base br col embed frame hr img input link meta param source track wbr")
_CODE = _names("code kbd listing math pre rp rt samp svg tt var")
_NOT_MARKUP = _names("iframe noembed script style textarea xmp")
_EMPTY_INLINE: dict[str, Kind] = {"br": "break", "img": "figure", "embed": "figure"}
_STANDALONE = _names("a button label")
# The start tags that end an element whose own end tag may be left out.
_ENDED_BY = {
    "p": BLOCKS
    - _names("audio canvas iframe input link map meta noscript object script select textarea video")
    - _names("style title"),
    "li": _names("li"),
    "option": _names("option optgroup"),
    "head": _names("body"),
    "tr": _names("tr tbody tfoot"),
    **dict.fromkeys(("dt", "dd"), _names("dt dd")),
    **dict.fromkeys(("td", "th"), _names("td th tr tbody tfoot")),
}
_SHOWN_ATTRIBUTES = _names("alt title placeholder label aria-label aria-description")
_SHOWN_META = _names("description og:title og:description twitter:title twitter:description")

# Once begun, a comment or a tag always matches, if only at the file's end: the scan never goes back.
_TOKEN = re.compile(
    r"""<(?P<slash>/?)(?P<name>[a-zA-Z][^\s/>]*+)(?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+))*+>?
      | (?P<comment><!--(?:-?>|.*?(?:--!?>|\Z)))
      | (?P<value><\?(?:php|=).*?(?:\?>|\Z)|\{\{[^{}<]{0,500}+\}\})
      | <!\[CDATA\[.*?(?:\]\]>|\Z) | <[!?/][^>]*+>? | \{%[^{}<]{0,500}%\}""",
    re.VERBOSE | re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""([^\s/>=]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s>]*+)))?""")
_CHARSET = re.compile(r"""(?:charset|encoding)\s*=\s*["']?([\w:.-]+)""", re.IGNORECASE)
_SPACE = " \t\n\r\f"
_SPACES = re.compile(f"[{_SPACE}]+")
_HEAD = 1 << 16
_CUT = Token("cut", "")


def read(source: Source) -> Document:
    head = source.data[:_HEAD].decode("latin-1")
    declared = next((head[start:end] for start, end in _charsets(head)), None)
    # To a browser, both of these labels mean Windows-1252.
    text, layout = source.text("cp1252" if (declared or "").lower() in ("iso-8859-1", "latin1") else declared)
    is_page = any(tag["name"].lower() in ("html", "head", "body") for tag in _start_tags(text))
    undeclared = is_page and not layout.has_bom and not any(_charsets(text))
    if undeclared and not text.isascii() and not _is_utf8(source.data):
        layout = dataclasses.replace(layout, has_bom=True)  # Nothing else would say that it is now UTF-8.
    return _document(text, layout, only_ascii=undeclared and text.isascii())


def read_markup(markup: str, ignored: Collection[str] = ()) -> Document:
    """A page or a fragment that is already text. The `ignored` elements are not translated."""
    return _document(markup, Layout(), ignored)


def _document(text: str, layout: Layout, ignored: Collection[str] = (), only_ascii: bool = False) -> Document:
    block = Block(Scanner(ignored).scan(text, 1), write, 1)

    def assemble(translations: Translations, target: str | None) -> bytes:
        page = _with_language(block.render(translations), target)
        if only_ascii:  # Nothing says how this page is encoded, so it stays within what all encodings share.
            page = page.encode("ascii", "xmlcharrefreplace").decode()
        if not page.isascii():
            for start, end in reversed(list(_charsets(page))):
                page = page if page[start:end].lower() == "utf-8" else f"{page[:start]}utf-8{page[end:]}"
        return layout.encode(page)

    return Document(block.passages, assemble)


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data


def escape(text: str) -> str:
    return html.escape(text, quote=False).replace("\xa0", "&nbsp;")


write = escaping(escape)


def text_tokens(raw: str) -> list[Token]:
    """The space at either end is the file's layout, so it is kept apart from the words."""
    words = raw.strip(_SPACE)
    lead, _, trail = raw.partition(words) if words else (raw, "", "")
    return [
        Token("text", part, _SPACES.sub(" ", html.unescape(part))) for part in (lead, words, trail) if part
    ]


@dataclass(frozen=True, slots=True)
class _Element:
    name: str
    translating: bool
    within_atom: bool
    """It is, or is inside, an inline element that is not translated."""
    start_kind: Kind
    block: int
    """Where on the stack the nearest block element is, itself included."""


class Scanner:
    """Cuts HTML into tokens. It remembers the open elements between calls, as Markdown needs."""

    def __init__(self, ignored: Collection[str] = ()) -> None:
        self._ignored = {name.lower() for name in ignored}
        self._stack = [_Element("", True, False, "cut", 0)]
        self._counts: Counter[str] = Counter()

    @property
    def translating(self) -> bool:
        return self._stack[-1].translating

    def scan(self, text: str, line: int) -> list[Token]:
        tokens: list[Token] = []
        done = 0
        while match := _TOKEN.search(text, done):
            tokens += self._text(text[done : match.start()])
            line += text.count("\n", done, match.start())
            tokens.append(self._token(match, line))
            done = match.end()
            name = (match["name"] or "").lower()
            if name in _NOT_MARKUP and self._stack[-1].name == name:
                end = re.compile(rf"</{name}[\s/>]|\Z", re.IGNORECASE).search(text, done)
                assert end
                tokens.append(Token(self._kept, text[done : end.start()]))
                done = end.start()
            line += text.count("\n", match.start(), done)
        return list(_part_neighbours(tokens + self._text(text[done:])))

    def end_inline_elements(self) -> None:
        """As the end of a paragraph does."""
        self._pop_to(self._stack[-1].block + 1)

    @property
    def _kept(self) -> Kind:
        """The kind for what is not translated here."""
        return "figure" if self._counts["svg"] else "atom"

    def _text(self, raw: str) -> list[Token]:
        return text_tokens(raw) if self.translating or not raw else [Token(self._kept, raw)]

    def _token(self, match: re.Match[str], line: int) -> Token:
        raw = match[0]
        if match["comment"] or match["value"]:
            return Token("point" if match["comment"] else "atom", raw)
        if not match["name"] or not raw.endswith(">"):
            return Token("cut", raw)
        name = match["name"].lower()
        return self._end_tag(name, raw) if match["slash"] else self._start_tag(name, raw, line)

    def _start_tag(self, name: str, raw: str, line: int) -> Token:
        ended = False
        while name in _ENDED_BY.get(self._stack[self._stack[-1].block].name, ()):
            self._pop_to(self._stack[-1].block)
            ended = True
        parent = self._stack[-1]
        attributes = _attributes(raw, name)
        wanted = False if name in self._ignored else _translate_attribute(attributes)
        shown = parent.translating if wanted is None else wanted
        translating = shown and (bool(wanted) or name not in _CODE) and name not in _NOT_MARKUP
        inner = tuple(_tag_parts(raw, name, attributes, line)) if shown else ()
        empty = name in VOID or raw.endswith("/>")
        if ended or (translating and not parent.translating):
            kind: Kind = "cut"
        elif parent.within_atom:
            kind = self._kept
        elif name in BLOCKS:
            kind = "cut"
        else:
            kind = _EMPTY_INLINE.get(name, "point" if empty else "open")
        if not empty:
            block = len(self._stack) if name in BLOCKS else parent.block
            self._stack.append(_Element(name, translating, not translating and kind != "cut", kind, block))
            self._counts[name] += 1
        return Token(kind, raw, name=name, sealed=not translating and name != "svg", inner=inner)

    def _end_tag(self, name: str, raw: str) -> Token:
        if not self._counts[name]:
            return Token("atom" if self._stack[-1].within_atom else "cut", raw)
        depth = len(self._stack) - 1
        while self._stack[depth].name != name:
            depth -= 1
        kind = self._stack[depth].start_kind
        self._pop_to(depth)
        return Token("close" if kind == "open" else kind, raw, name=name)

    def _pop_to(self, size: int) -> None:
        while len(self._stack) > size:
            self._counts[self._stack.pop().name] -= 1


def _part_neighbours(tokens: Sequence[Token]) -> Iterator[Token]:
    """Links, buttons and custom elements side by side are a menu's entries, not the words of a sentence."""
    gap: list[Token] | None = None
    for token in tokens:
        if gap is not None and token.kind == "text" and not token.text.strip(" \xa0|·•/»›>-–"):
            gap.append(token)
            continue
        standalone = token.name in _STANDALONE or "-" in token.name
        if gap is not None:
            yield from [_CUT, *gap, _CUT] if standalone and token.kind == "open" else gap
        gap = [] if standalone and token.kind == "close" else None
        yield token
    yield from gap or []


def _attributes(tag: str, name: str) -> dict[str, re.Match[str]]:
    """A match's last group is the value. Of two attributes with one name, the first counts."""
    found = list(_ATTRIBUTE.finditer(tag, 1 + len(name)))
    return {match[1].lower(): match for match in reversed(found)}


def _value(attributes: dict[str, re.Match[str]], name: str) -> str:
    match = attributes.get(name)
    return match[match.lastindex].strip().lower() if match and match.lastindex and match.lastindex > 1 else ""


def _translate_attribute(attributes: dict[str, re.Match[str]]) -> bool | None:
    """Whether the element asks to be translated, if it says."""
    if _value(attributes, "translate") == "no" or "notranslate" in _value(attributes, "class").split():
        return False
    return True if "translate" in attributes and _value(attributes, "translate") in ("", "yes") else None


def _tag_parts(tag: str, name: str, attributes: dict[str, re.Match[str]], line: int) -> Iterator[Part]:
    """The tag with a block for each attribute that a visitor reads, or nothing if it has none."""
    shown = attributes.keys() & _SHOWN_ATTRIBUTES
    if name == "meta" and {_value(attributes, "name"), _value(attributes, "property")} & _SHOWN_META:
        shown.add("content")
    # A named button sends its value to the server.
    if (
        name == "input"
        and _value(attributes, "type") in ("button", "reset", "submit")
        and "name" not in attributes
    ):
        shown.add("value")
    done = 0
    for match in sorted((attributes[key] for key in shown if _value(attributes, key)), key=re.Match.start):
        assert match.lastindex
        start, end = match.span(match.lastindex)
        if not _TOKEN.search(tag, start, end):  # Markup or a template's code in a value is left alone.
            yield tag[done:start]
            yield Block(text_tokens(tag[start:end]), _VALUE_WRITERS[match.lastindex], line)
            done = end
    if done:
        yield tag[done:]


_in_double_quotes = escaping(lambda text: escape(text).replace('"', "&quot;"))
_VALUE_WRITERS = {
    2: _in_double_quotes,
    3: escaping(lambda text: escape(text).replace("'", "&#39;")),
    4: lambda tokens: f'"{_in_double_quotes(tokens)}"',
}


def _start_tags(page: str) -> Iterator[re.Match[str]]:
    return (match for match in _TOKEN.finditer(page, 0, _HEAD) if match["name"] and not match["slash"])


def _charsets(page: str) -> Iterator[tuple[int, int]]:
    """Where the page names its encoding."""
    for match in _TOKEN.finditer(page, 0, _HEAD):
        declares = match[0].startswith("<?xml")
        if (match["name"] or "").lower() == "meta":
            attributes = _attributes(match[0], "meta")
            declares = "charset" in attributes or _value(attributes, "http-equiv") == "content-type"
        if declares and (found := _CHARSET.search(page, *match.span())):
            yield found.span(1)


def _with_language(page: str, language: str | None) -> str:
    """Screen readers and hyphenation go by the root's `lang`."""
    root = next((tag for tag in _start_tags(page) if tag["name"].lower() == "html"), None)
    if root is None or not (code := known_language(language or "")):
        return page
    attributes = _attributes(root[0], "html")
    stated = [attributes[name] for name in ("lang", "xml:lang") if known_language(_value(attributes, name))]
    for match in sorted(stated, key=re.Match.start, reverse=True):
        start, end = (root.start() + offset for offset in match.span(match.lastindex or 0))
        page = page if known_language(page[start:end]) == code else page[:start] + code + page[end:]
    return page
