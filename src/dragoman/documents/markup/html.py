"""HTML. A parser would fix the page as browsers do, so it is only cut into tokens, and never rebuilt."""

import dataclasses
import functools
import html
import html.entities
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

import webencodings

from dragoman.documents import non_prose
from dragoman.documents.blocks import Block, Part, Writer, escaping, language_to_mark
from dragoman.documents.document import Document, Page, Source
from dragoman.documents.markup import elements, jsx, templates
from dragoman.documents.markup.attributes import StartTag, element_name, is_component
from dragoman.documents.paragraphs import Paragraph, between_cuts, with_gaps
from dragoman.documents.skeleton import sections_of
from dragoman.documents.tokens import Kind, Token, Translations
from dragoman.files.lines import Layout
from dragoman.text.offsets import splice
from dragoman.text.syntaxes import TEMPLATE_CODE

SHAPES = re.compile(r"<(?:(?P<heading>h\d)|(?P<cell>t[dh]\b)|(?P<item>li\b))[^<>]*>\s*\Z")
_EMPTY_INLINE: dict[str, Kind] = {"br": "break", "img": "figure", "embed": "figure"}

# Once begun, a comment or a tag always matches, if only at the file's end: the scan never goes back.
_TOKEN = re.compile(
    r"""(?=[<{\[]) (?:  # This halves the time of a search through prose.
        <(?P<slash>/?)(?P<name>[a-zA-Z][^\s/>]*+)(?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+))*+>?
      | (?P<comment><!--(?:-?>|.*?(?:--!?>|\Z)))
      | (?P<value><\?(?:php|=).*?(?:\?>|\Z)|\{\{[^{}<]{0,500}+\}\}|"""
    rf"{templates.CODE_BLOCK}|{templates.SHORTCODE}|(?=<%[=-])(?:{TEMPLATE_CODE}))"
    rf"| <!\[CDATA\[.*?(?:\]\]>|\Z) | <[!?/][^>]*+>? | {templates.TAG} | {TEMPLATE_CODE} )",
    re.VERBOSE | re.DOTALL,
)
_SKIP_MARKER = re.compile(r"<!--\s*+(?:i18n|mdbook-xgettext)\s*+:\s*+skip\s*+-->")
_XHTML = re.compile(r"""\A\s*<\?xml\b|<html\b[^<>]*xmlns=["']http://www.w3.org/1999/xhtml""")
_ENTITY = re.compile(r"(&[^\W\d][\w.-]{0,80}+;)")
_OPTION_TEXT = re.compile(r"[^<]*+(?=</?(?:option|optgroup|select|datalist)\b|\Z)", re.IGNORECASE)
_CHARSET = re.compile(r"""(?:charset|encoding)\s*=\s*["']?([\w:.-]+)""", re.IGNORECASE)
_SPACE = " \t\n\r\f"
_SPACES = re.compile(f"[{_SPACE}]+")
_META = re.compile(r"<meta|<\?xml", re.IGNORECASE)
_HEAD = 1 << 16
_LONGEST_REPEATED = 200
_CUT = Token("cut", "")
_FOREIGN = "foreign text"
_parsed_tag = functools.lru_cache(maxsize=256)(StartTag)


def read(source: Source) -> Document:
    head = source.data[:_HEAD].decode("latin-1")
    declared = next((head[start:end] for start, end in _charsets(head)), None)
    text, layout = source.text(_as_browsers_read(declared))
    is_page = any(tag["name"].lower() in ("html", "head", "body") for tag in _start_tags(text))
    undeclared = is_page and not layout.has_bom and not any(_charsets(text))
    if undeclared and not text.isascii() and not source.is_utf8:
        layout = dataclasses.replace(layout, has_bom=True)  # Nothing else would say that it is now UTF-8.
    is_xml = source.name.lower().rstrip(")").endswith(".xhtml") or bool(_XHTML.search(text, 0, _HEAD))
    block = _scanned(text, (), source.source, is_xml)
    return _document(block, layout, only_ascii=undeclared and text.isascii())


def read_markup(markup: str, ignored: Collection[str] = (), language: str | None = None) -> Document:
    """A page or a fragment that is already text, in `language`. The `ignored` elements are not translated."""
    is_xml = bool(_XHTML.search(markup, 0, _HEAD))
    page = _document(_scanned(markup, ignored, language, is_xml), Layout())
    return dataclasses.replace(
        page, reread=lambda content, target: read_markup(content.decode(), ignored, target or language)
    )


def _scanned(text: str, ignored: Collection[str], language: str | None, is_xml: bool) -> Block:
    scanner = Scanner(ignored, language, is_xml)
    block = Block(scanner.scan(text, 1), scanner.write, 1)
    if scanner.first_foreign and not block.passages and not language:  # All of it is in that language.
        return _scanned(text, ignored, scanner.first_foreign, is_xml)
    return block


def _document(block: Block, layout: Layout, only_ascii: bool = False) -> Document:
    def assemble(translations: Translations, target: str | None, kept: str = "") -> bytes:
        page = block.render(translations, language_to_mark(translations, target, kept))
        if only_ascii:  # Nothing says how this page is encoded, so it stays within what all encodings share.
            page = page.encode("ascii", "xmlcharrefreplace").decode()
        if not (page.isascii() and kept.isascii()):
            stale = [(start, end) for start, end in _charsets(page) if page[start:end].lower() != "utf-8"]
            page = "".join(splice(page, [(start, end, "utf-8") for start, end in stale]))
        return layout.encode(page)

    def cut(language: str) -> list[Paragraph]:
        return with_gaps(between_cuts(block, language), SHAPES)

    return Page(block.passages, assemble, cut, skeleton=lambda: sections_of([block], markup_of, is_block_tag))


def is_block_tag(token: Token) -> bool:
    return token.kind == "cut" and token.name in elements.BLOCKS


def markup_of(token: Token, is_jsx: bool = False) -> str | None:
    """For a skeleton. Text in another language may be in the translation's, and then reads as its prose."""
    if token.name == _FOREIGN:
        return None
    # Raised endings of ordinals come and go with the language. Each other pair is known by its start.
    if token.holds == "raised" or (token.kind == "close" and token.raw.startswith("</")):
        return ""
    if token.raw.startswith("<?xml"):  # The encoding that it names may change.
        return "<?xml"
    if token.name and token.raw.startswith("<") and not token.raw.startswith("</"):
        return _fixed_tag(token.raw, is_jsx)
    return token.raw.strip()


@functools.lru_cache(maxsize=1024)
def _fixed_tag(raw: str, is_jsx: bool) -> str:
    """Markup in an attribute's text counts, since a template would run it."""
    tag = StartTag(raw, is_jsx)
    inner = [found[0] for span in tag.shown_values for found in _TOKEN.finditer(raw, *span)]
    return repr((tag.name, tag.fixed_attributes(), inner))


def _as_browsers_read(label: str | None) -> str | None:
    """To a browser, `latin1` means Windows-1252, and `gb2312` its successor. The bytes settle `ascii`."""
    found = webencodings.lookup(label) if label and "ascii" not in label.lower() else None
    if found is None or found.name in ("replacement", "x-user-defined"):
        return label
    return "gb18030" if found.name == "gbk" else found.codec_info.name


@functools.cache
def _writer(is_xml: bool, quote: str = "") -> Writer:
    """XML knows no `&nbsp;`. `quote` is the mark that would end an attribute's value."""
    references = {"\xa0": "&#160;" if is_xml else "&nbsp;", '"': "&quot;", "'": "&#39;"}
    table = {ord(character): references[character] for character in "\xa0" + quote}
    return escaping(lambda text: html.escape(text, quote=False).translate(table))


def text_tokens(raw: str) -> list[Token]:
    """The space at either end is the file's layout, so it is kept apart from the words."""
    words = raw.strip(_SPACE)
    lead, _, trail = raw.partition(words) if words else (raw, "", "")
    return [Token("text", part, _collapsed(html.unescape(part))) for part in (lead, words, trail) if part]


def _collapsed(text: str) -> str:
    return text if text.isprintable() and "  " not in text else _SPACES.sub(" ", text)


class _Element(NamedTuple):
    name: str
    wanted: bool
    """It is not code, and nothing forbids translating it."""
    foreign: bool
    within_atom: bool
    """It is, or is inside, an inline element that is not translated."""
    start_kind: Kind
    block: int
    """Where on the stack the nearest block element is, itself included."""

    @property
    def translating(self) -> bool:
        return self.wanted and not self.foreign


class Scanner:
    """Cuts HTML into tokens. It remembers the open elements between calls, as Markdown needs.

    Text is foreign if it declares a language that is neither `language` nor the root's. With neither of
    these, the source is taken for English.
    """

    def __init__(
        self, ignored: Collection[str] = (), language: str | None = None, is_xml: bool = False
    ) -> None:
        self.write = _writer(is_xml)
        self.first_foreign: str | None = None
        self._ignored = {name.lower() for name in ignored}
        self._is_xml = is_xml
        self._given = language
        self._root_language: str | None = None
        self._stack = [_Element("", True, False, False, "cut", 0)]
        self._counts: Counter[str] = Counter()
        self._short: dict[Token, Token] = {}
        self._skips_next = False

    @property
    def translating(self) -> bool:
        return self._stack[-1].translating

    @property
    def kept_name(self) -> str:
        """The name for a token of text that is not translated here."""
        return _FOREIGN if self._stack[-1].wanted else ""

    def scan(self, text: str, line: int) -> list[Token]:
        return self.finished(self._scan(text, line))

    def finished(self, tokens: Iterable[Token]) -> list[Token]:
        """A block's tokens. One copy serves for short ones that are alike, as a large file has millions."""
        return [
            self._short.setdefault(token, token) if len(token.raw) < 10 else token
            for token in _part_neighbours(tokens)
        ]

    def _scan(self, text: str, line: int) -> Iterator[Token]:
        done = 0
        while match := _TOKEN.search(text, done):
            if done < match.start():
                yield from self._text(text[done : match.start()])
                line += text.count("\n", done, match.start())
            yield self._token(match, line)
            done = match.end()
            name = (match["name"] or "").lower()
            if name in elements.NOT_MARKUP and self._stack[-1].name == name:
                end = re.compile(rf"</{name}[\s/>]|\Z", re.IGNORECASE).search(text, done)
                assert end
                yield Token(self._kept, text[done : end.start()])
                done = end.start()
            line += text.count("\n", match.start(), done)
        yield from self._text(text[done:])

    def inline_tag(self, text: str, start: int, end: int, line: int) -> Token:
        """For a tag or a comment that Markdown's parser has found."""
        match = _TOKEN.fullmatch(text, start, end)
        return self._token(match, line) if match else Token("cut", text[start:end])

    def jsx_tag(self, raw: str, line: int, is_block: bool) -> Token:
        name = jsx.TAG_NAME.match(raw)
        assert name
        if raw.startswith("</"):
            return self._end_tag(element_name(name[1], True) or "Fragment", raw)
        tag = StartTag(raw, is_jsx=True)
        tag.name = tag.name or "Fragment"
        return self._start_tag(tag, line, is_block=is_block)

    def end_inline_elements(self) -> None:
        """As the end of a paragraph does."""
        self._pop_to(self._stack[-1].block + 1)

    def take_skip(self) -> bool:
        """Whether a marker has asked to skip the next block, which the caller then does."""
        asked, self._skips_next = self._skips_next, False
        return asked

    @property
    def _kept(self) -> Kind:
        """The kind for what is not translated here."""
        return "figure" if self._counts["svg"] else "atom"

    @property
    def _language(self) -> str:
        return self._given or self._root_language or "en"

    def _text(self, raw: str) -> Iterator[Token]:
        if self._skips_next and raw.strip():
            self._skips_next = False
            yield Token(self._kept, raw)
            return
        if raw and not self.translating:
            yield Token(self._kept, raw, name=self.kept_name)
            return
        done = 0
        for entity in _ENTITY.finditer(raw) if self._is_xml else ():
            if entity[0][1:] not in html.entities.html5:  # The document defines it.
                yield from (*text_tokens(raw[done : entity.start()]), Token("atom", entity[0]))
                done = entity.end()
        yield from text_tokens(raw[done:])

    def _token(self, match: re.Match[str], line: int) -> Token:
        raw = match[0]
        self._skips_next |= bool(match["comment"] and _SKIP_MARKER.fullmatch(raw))
        if match["comment"] or match["value"]:
            return Token("point" if match["comment"] else "atom", raw)
        if not match["name"] or not raw.endswith(">"):
            return Token("cut", raw)
        if match["slash"]:
            return self._end_tag(match["name"].lower(), raw)
        tag = _parsed_tag(raw) if len(raw) < _LONGEST_REPEATED else StartTag(raw)
        is_bare_option = tag.name == "option" and "value" not in tag and not tag.closes_itself
        shown = _OPTION_TEXT.match(match.string, match.end()) if is_bare_option else None
        return self._start_tag(tag, line, option=shown[0] if shown else "")

    def _start_tag(self, tag: StartTag, line: int, is_block: bool = False, option: str = "") -> Token:
        name, ended = tag.name, False
        while name in elements.ENDED_BY.get(self._stack[self._stack[-1].block].name, ()):
            self._pop_to(self._stack[-1].block)
            ended = True
        parent, holds, is_block = self._stack[-1], tag.holds, is_block or name in elements.BLOCKS
        asked = False if name in self._ignored or self._skips_next else tag.wants_translation
        self._skips_next = False
        allowed = parent.wanted if asked is None else asked
        is_code = name in elements.NOT_MARKUP or (name in elements.CODE and not asked)
        wanted = allowed and not is_code and holds != "icon"
        foreign = self._is_foreign(tag, parent)
        translating = wanted and not foreign
        empty = name in elements.VOID or tag.closes_itself
        if ended or (translating and not parent.translating):
            kind: Kind = "cut"
        elif parent.within_atom:
            kind = self._kept
        elif is_block:
            kind = "cut"
        elif empty:
            kind = "figure" if is_component(name) else _EMPTY_INLINE.get(name, "point")
        else:
            kind = "open"
        inner = tuple(self._tag_parts(tag, line)) if allowed and not foreign else ()
        localise = self._localiser(tag, option) if translating else None
        if not empty:
            block = len(self._stack) if is_block else parent.block
            self._stack.append(
                _Element(name, wanted, foreign, not translating and kind != "cut", kind, block)
            )
            self._counts[name] += 1
        sealed = not translating and name != "svg"
        return Token(kind, tag.raw, name=name, sealed=sealed, inner=inner, holds=holds, localise=localise)

    def _is_root(self, tag: StartTag) -> bool:
        return tag.name == "html" or (tag.name == "body" and not self._counts["html"])

    def _is_foreign(self, tag: StartTag, parent: _Element) -> bool:
        """A menu of languages names each in its own words, the page's own too."""
        language = tag.language
        if not language:
            return parent.foreign
        if self._is_root(tag) or (tag.name == "body" and not self._root_language):
            self._root_language = language
        if tag.name in elements.LANGUAGE_MENUS:
            return True
        foreign = non_prose.is_foreign(language, self._language, self._root_language)
        if foreign and tag.name in elements.BLOCKS:
            self.first_foreign = self.first_foreign or language
        return foreign

    def _localiser(self, tag: StartTag, option: str) -> Callable[[str, str], str] | None:
        """An option with no value submits its text, which is about to change."""
        is_root, source = self._is_root(tag), self._language
        value = _collapsed(option).strip(" ").replace('"', "&quot;")
        has_words = bool(value) and any(map(str.isalpha, _TOKEN.sub("", value)))
        if not (is_root or has_words or tag.language or tag["dir"]):
            return None

        def localise(raw: str, target: str) -> str:
            localised = StartTag(raw, tag.is_jsx).in_language(target, source, is_root)
            return (localised.with_value("value", value) if has_words else localised).raw

        return localise

    def _tag_parts(self, tag: StartTag, line: int) -> Iterator[Part]:
        """The tag with a block for each attribute that a visitor reads, or nothing if it has none."""
        raw, done = tag.raw, 0
        for start, end in tag.shown_values:
            if not _TOKEN.search(raw, start, end):  # Markup or a template's code in a value is left alone.
                yield raw[done:start]
                yield Block(text_tokens(raw[start:end]), self._value_writer(raw[start - 1]), line)
                done = end
        if done:
            yield raw[done:]

    def _value_writer(self, before: str) -> Writer:
        if before in "\"'":
            return _writer(self._is_xml, before)
        write = _writer(self._is_xml, '"')
        return lambda tokens: f'"{write(tokens)}"'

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


def _part_neighbours(tokens: Iterable[Token]) -> Iterator[Token]:
    """Links, buttons and custom elements side by side are a menu's entries, not the words of a sentence."""
    gap: list[Token] | None = None
    for token in tokens:
        is_separator = token.is_space or (token.kind == "text" and not token.text.strip(" \xa0|·•/»›>-–"))
        if gap is not None and is_separator:
            gap.append(token)
            continue
        standalone = token.name in elements.STANDALONE or "-" in token.name or token.name[:1].isupper()
        if gap is not None:
            yield from [_CUT, *gap, _CUT] if standalone and token.kind == "open" else gap
        gap = [] if standalone and token.kind == "close" else None
        yield token
    yield from gap or []


def _start_tags(page: str) -> Iterator[re.Match[str]]:
    return (match for match in _TOKEN.finditer(page, 0, _HEAD) if match["name"] and not match["slash"])


def _charsets(page: str) -> Iterator[tuple[int, int]]:
    """Where the page names its encoding."""
    last = max((found.start() for found in _META.finditer(page, 0, _HEAD)), default=-1)
    for match in _TOKEN.finditer(page, 0, _HEAD):
        if match.start() > last:
            return
        declares = match[0].startswith("<?xml")
        if (match["name"] or "").lower() == "meta":
            tag = StartTag(match[0])
            declares = "charset" in tag or tag["http-equiv"] == "content-type"
        if declares and (found := _CHARSET.search(page, *match.span())):
            yield found.span(1)
