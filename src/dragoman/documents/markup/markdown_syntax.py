"""The parser: CommonMark, and what GitHub, MDX and the generators of sites add to it.

Nothing is rendered, so a rule only has to say where its text is. Syntax of one dialect that means nothing in
the others is always on.
"""

import functools
import re
from array import array
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from markdown_it import MarkdownIt, helpers, rules_block, rules_inline
from markdown_it.common.utils import normalizeReference
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token as Node
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.dollarmath.index import math_block_dollar
from mdit_py_plugins.footnote.index import footnote_def

from dragoman.documents.markup import jsx
from dragoman.documents.markup.directives import directive_at
from dragoman.documents.markup.templates import CODE_BLOCK, SHORTCODE, TAG, VALUE
from dragoman.text.syntaxes import TEMPLATE_CODE

DEEPEST = 100

BlockRule = Callable[[StateBlock, int, int, bool], bool]
InlineRule = Callable[[StateInline, bool], bool]

# MkDocs' admonitions and tabs. Their bodies are indented.
_INDENTED = re.compile(
    r"""(?:(?:!!!|\?\?\?\+?)[ ]?(?:[\w-]++[ ]*+)*+(?<![!?+])|===[!+]{0,2}[ ]++(?="))
        (?:"(?P<title>.*)"[ \t]*+|[^"]*+)$""",
    re.VERBOSE,
)
# Lines that open or close a block whose body is not indented, or that stand for something else.
_MARKER_LINES = [
    re.compile(pattern)
    for pattern in (
        r":{2,}+[ ]?[\w-]++\[(?P<title>.*)\](?:\{[^{}]*+\})?[ \t]*+$",
        r":{3,}+[ ]?[\w-]++[ ]++(?P<title>[^{\s].*)",
        r"/{3,}+[ ]*+(?!html\b)[\w-]++[ ]*+\|[ ]*+(?P<title>.*)",
        r"\*\[[^\[\]]++\]:[ ]*+(?P<title>.*)",
        r":::|/{3,}+[ ]*+(?:[\w-]++[ ]*+(?:\|.*)?)?$|!!!|;*+-++8<-++[ \t]++\S|\{!.*!\}$",
        rf"{SHORTCODE}[ \t]*+$|<<<[ \t]++\S|\([\w:./ -]++\)=[ \t]*+$|\+\+\+(?:[ \t]*+$|[ ]\{{)",
    )
]
_CODE_BLOCK = re.compile(rf"{CODE_BLOCK}[ \t]*+(?![^\n])")
_MYST = re.compile(r"(?m)^(?:[`:]{3,}+\{[a-z-]{3,}+\}|\([\w:./-]++\)=$)")
_OPTIONS = re.compile(r"(?:handler|options|selection|rendering):")
# Blocks with no prose: how each begins, and what its last line holds.
_KEPT = [
    (re.compile(opening), re.compile(closing))
    for opening, closing in (
        (r"-++8<-++[ \t]*+$", r"^-++8<-++[ \t]*+$"),
        (r"\\\[[ \t]*+$|\\\[(?=[ \\].*\\\][ \t]*+$)", r"\\\][ \t]*+$"),
        (r"\$\$[ \t]*+$", r"^\$\$[ \t]*+$"),  # With empty lines in it, which the plugin does not take.
        (r"\\begin\{", r"\\end\{[\w*]++\}[ \t]*+$"),
    )
]
_LONGEST_KEPT = 200
_LOOK_AHEAD = 2000
_MODULE = re.compile(r"(?:import|export)[ {*]")
_SURELY_MODULE = re.compile(
    r"""import\s(?:[\w$\s,{}*]{1,2000}?\sfrom\s+)?["'][^"'\n]++["'];?[ \t]*+$
      | export[ ](?:(?:const|let)[ ][\w$]++[ ]*+=|(?:default[ ])?function[ ]?[\w$]*+\()""",
    re.VERBOSE | re.MULTILINE,
)
_BRACE_OR_GAP = re.compile(r"\{|\n[ \t]*+(?=\n|\Z)")
_READ_AS_JSX = re.compile(r"</?[A-Z][a-z]|<[^<>]{0,500}?=\{(?![{%] )")
_HOLDS_MARKDOWN = re.compile(r"<[^<>]{0,500}?\smarkdown[\s=>]")
_RAW_HTML = re.compile(r"<(?:!--|(?:script|style|pre|textarea)\b)")
_DEFINITION = re.compile(r"\n\n?[ ]*+:[ ]")
_BLANKS = re.compile(r"[ \t]*")

_TEMPLATE = re.compile(
    rf"(?P<atom>{CODE_BLOCK}|{VALUE}|{SHORTCODE}|(?=<%[=-]|<\?(?:=|php\s++echo))(?:{TEMPLATE_CODE}))"
    rf"|(?P<cut>{TAG}|{TEMPLATE_CODE})"
)
_SHORTCODE_NAME = re.compile(r"\{\{[<%]\s*+(/?)\s*+([\w/.-]++)")
_DESTINATION = re.compile(rf"(?:{SHORTCODE}|{VALUE}|{TAG}|{TEMPLATE_CODE}|[^\s(){{<])*+")
# Formulas, wiki links, keys, edits, icons, attribute lists, task boxes, notices and footnotes.
_EXTENSION = re.compile(
    r"""(?P<atom> \$\$[^$]{1,5000}+\$\$ | \$(?!\s)[^$\n]{1,200}+(?<![\s\\])\$(?!\d)
                | \\\((?:\S{1,200}?|[ ].{1,200}?|(?=[^()]{0,200}?[=^_\\][^()]).{1,200}?)\\\)
                | \[\[[^\[\]\n]{1,200}+\]\](?![(\[]) | \{~~[^{}]{1,500}~~\} | \{[\w:-]{1,40}+\}`[^`]{1,500}+`
                | (?<![\w+])\+\+(?:[\w-]++|"[^"\n]{1,40}+")(?:\+(?:[\w-]++|"[^"\n]{1,40}+")){0,9}+\+\+ )
      | (?P<figure> (?<!\w):(?:[a-z][a-z0-9_+-]{0,80}+|[+-]1|100):(?!\w) )
      | (?P<cut> (?<=\n):[ ]++ | \A\[(?:[ xX]|![A-Za-z]+|TOC)\](?![^\s]) )
      | (?P<point> \[\^[^\]\s]{1,100}+\](?!\() | \{>>[^{}]{1,500}<<\} | \{\#[^{}]{0,500}\#\} )
      | (?P<attributes> \{(?::|[ ]*+(?:[\#.][\w-]|[\w-]++=(?!=)))[^{}\n]{0,500}+\}
                      | (?<=[)\]])\{[^{}\n]{1,500}+\} )""",
    re.VERBOSE,
)
_WORDS = r"(?:`[^`]{1,200}+`|<[^<>]{1,200}+>|\[[^\[\]]{0,200}+\]|[^`<\[\]{}]){1,500}?"
_SCRIPT_TEXT = r"[^\s^~`<\[\]\\]{1,40}+"
# Marked, inserted, raised and lowered text, edits, and MyST's links. The group is what the pair holds.
_PAIR = re.compile(
    rf"""(?<![\w=])==(?![\s=])({_WORDS})(?<![\s=])==(?![\w=])
       | (?<!\w)\^\^(?![\s^])({_WORDS})(?<!\s)\^\^(?!\w)
       | \^({_SCRIPT_TEXT})\^ | (?<!~)~({_SCRIPT_TEXT})~(?!~)
       | \{{\+\+({_WORDS})\+\+\}} | \{{--({_WORDS})--\}} | \{{==({_WORDS})==\}}
       | \{{(?!code|file|kbd|math|samp)[\w:-]{{1,40}}+\}}`([^`<>\n]{{1,500}}?)[ ]<[^`<>\n]{{1,500}}+>`""",
    re.VERBOSE,
)
# Not `a[i][j]`, though one may touch a word in a script that has no spaces.
_REFERENCE = re.compile(
    rf"(?<![^\W\u0e00-\u0eff\u3040-\ud7ff])(?<![\]!])"
    rf"\[(?!\[)({_WORDS})\](\s?)\[(?!\d+\]|\^)([^\[\]]{{0,200}}+)\](?![(\[])"
)
_URL_REST = re.compile(r"://[^\s<>\[\]`\\]*[\w/=#](?<!_)")
_SCHEME = re.compile(r"(?:https?|ftp)$")
_LABEL_ENDS = re.compile(r"!?(?:\[[^\[\]]*+){1,8}+\]")


@functools.cache
def shared_parser(is_mdx: bool, deepest: int = DEEPEST) -> MarkdownIt:
    """One that keeps track of how inline text was written. Making it takes longer than reading a page."""
    parser = MarkdownIt("commonmark", {"maxNesting": deepest, "mdx": is_mdx})
    parser.enable(["table", "strikethrough"]).use(deflist_plugin)
    parser.validateLink = lambda url: True  # type: ignore[method-assign]
    parser.helpers = SimpleNamespace(**vars(helpers) | {"parseLinkDestination": _destination})  # type: ignore[assignment]
    blocks, inline = parser.block.ruler, parser.inline.ruler
    interrupted = ["paragraph", "reference", "blockquote", "list"]
    rule: BlockRule
    for rule in (_indented, _directive, _code_block, _comment, _marker_line, _tag_line, footnote_def):
        blocks.before("table", rule.__name__, rule, {"alt": interrupted})
    for rule in (_module, math_block_dollar(), _kept):
        blocks.before("table", rule.__name__, rule)
    blocks.at("html_block", _html_block, {"alt": ["paragraph", "reference", "blockquote"]})
    if is_mdx:
        blocks.disable("code")
        blocks.at("paragraph", _at_any_indentation)
    inline.before("escape", "template", _template)
    inline.before("escape", "pair", _pair)
    inline.before("escape", "extension", _extension)
    inline.at("autolink", _autolink)
    inline.after("autolink", "jsx", _inline_jsx)
    inline.at("link", _noting_the_end(rules_inline.link))
    inline.at("image", _noting_the_end(rules_inline.image))
    inline.after("image", "loose_reference", _loose_reference)
    for ruler in (blocks, inline, parser.inline.ruler2):
        ruler.getRules("")  # It fills a table at its first use, which another thread could find half full.
    return parser


def parse_blocks(parser: MarkdownIt, text: str, references: dict) -> list[Node]:
    """Inline text is left unparsed. Lines are counted by LF alone."""
    state = StateBlock(text, parser, references, [])
    # As lists, these take 80 bytes for each line.
    state.bMarks, state.eMarks = array("q", state.bMarks), array("q", state.eMarks)  # type: ignore[assignment]
    parser.block.tokenize(state, 0, state.lineMax)
    return state.tokens


def _bounds(state: StateBlock, line: int) -> tuple[int, int]:
    """Of a line without its indentation. They are empty for indented code, which no rule may take."""
    end = state.eMarks[line]
    return (end if state.is_code_block(line) else state.bMarks[line] + state.tShift[line]), end


def _push(state: StateBlock, kind: str, start: int, end: int, line: int) -> None:
    node = state.push(kind, "", 0)
    node.content, node.map, node.meta = state.src[start:end].rstrip(), [line, line + 1], {"start": start}


def _line_after(state: StateBlock, line: int, position: int) -> int:
    while state.eMarks[line] < position:
        line += 1
    return line + 1


def _indented(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """The admonition plugin knows no tabs, and unlike MkDocs ends a body at two empty lines."""
    found = _INDENTED.match(state.src, *_bounds(state, line))
    if not found or silent:
        return bool(found)
    if found["title"]:
        _push(state, "tab" if found[0].startswith("=") else "title", *found.span("title"), line)
    first = stop = state.skipEmptyLines(line + 1)
    indent = max(min(state.sCount[line] + 4, state.sCount[first]), state.sCount[line] + 1)
    while stop < end and (state.isEmpty(stop) or state.sCount[stop] >= indent):
        stop += 1
    outer = state.blkIndent, state.lineMax
    state.blkIndent, state.lineMax = indent, stop
    state.push("indented_open", "", 1).map = [line, stop]
    state.md.block.tokenize(state, first, stop)
    state.push("indented_close", "", -1)
    state.blkIndent, state.lineMax = outer
    state.line = min(stop, end)
    return True


def _directive(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    found = directive_at(state, line, end)
    if not found or silent:
        return bool(found)
    for title in found.titles:
        _push(state, "title", *title)
    outer, state.lineMax = state.lineMax, found.body.stop
    state.push("directive_open", "", 1).map = [line, found.stop]
    state.md.block.tokenize(state, found.body.start, found.body.stop)
    state.push("directive_close", "", -1)
    state.lineMax, state.line = outer, found.stop
    return True


def _code_block(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Code or a formula between a template's tags. It may have empty lines."""
    found = _CODE_BLOCK.match(state.src, _bounds(state, line)[0], state.eMarks[end - 1])
    if found and not silent:
        state.push("marker", "", 0)
        state.line = _line_after(state, line, found.end())
    return bool(found)


def _comment(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """MyST's. On any other page, a line may start with a per cent sign."""
    if not state.src.startswith("%", *_bounds(state, line)):
        return False
    if "myst" not in state.env:
        state.env["myst"] = bool(_MYST.search(state.src))
    if state.env["myst"] and not silent:
        state.line = line + 1
    return state.env["myst"]


def _marker_line(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    bounds = _bounds(state, line)
    if state.src[bounds[0] : bounds[0] + 1].isalnum():
        return False
    found = next(filter(None, (pattern.match(state.src, *bounds) for pattern in _MARKER_LINES)), None)
    if not found or silent:
        return bool(found)
    state.push("marker", "", 0).content = state.src[slice(*bounds)]
    if found.lastgroup:
        _push(state, "title", *found.span("title"), line)
    state.line = line + 1
    if state.line < end and _OPTIONS.match(state.src, *_bounds(state, state.line)):  # Of mkdocstrings.
        while state.line < end and state.sCount[state.line] > state.sCount[line]:
            state.line += 1
    return True


def _kept(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    start, stop = _bounds(state, line)
    for opening, closing in _KEPT:
        if found := opening.match(state.src, start, stop):
            for last in range(line, min(end, line + _LONGEST_KEPT)):
                rest = max(found.end(), state.bMarks[last] + state.tShift[last])
                if closing.search(state.src[rest : state.eMarks[last]]):
                    state.line = last + 1
                    return True
    return False


def _module(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """MDX's imports and exports, which end at the first empty line outside braces."""
    pattern = _MODULE if state.md.options["mdx"] else _SURELY_MODULE
    if state.level or not pattern.match(state.src, state.bMarks[line]):
        return False
    position = state.bMarks[line]
    while (found := _BRACE_OR_GAP.search(state.src, position)) and found[0] == "{":
        position = jsx.expression_end(state.src, found.start(), len(state.src)) or found.end()
    state.push("module", "", 0)
    state.line = _line_after(state, line, found.start()) if found else end
    return True


def _tag_line(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Only tags and expressions, up to a line's end. Unlike after other HTML, Markdown goes on below."""
    text, (start, _), limit = state.src, _bounds(state, line), state.eMarks[end - 1]
    if not text.startswith(("<", "{"), start):
        return False
    holds_markdown = _HOLDS_MARKDOWN.match(text, start)
    if holds_markdown:
        state.env["markdown in html"] = True
    ends_markdown = text.startswith("</", start) and "markdown in html" in state.env
    if not (state.md.options["mdx"] or holds_markdown or ends_markdown or _READ_AS_JSX.match(text, start)):
        return False
    position = start
    while position < limit and text[position] != "\n":
        after = jsx.syntax_end(text, position, limit)
        if after is None or (text.startswith(("<style", "<script", "<pre"), position)):
            return False
        position = _BLANKS.match(text, after).end()  # type: ignore[union-attr]
    if not silent:
        _push(state, "tags", start, position, line)
        state.line = _line_after(state, line, position)
    return True


def _html_block(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """In MDX, other tags are JSX. A line of HTML may also be the term of a definition, or hold Markdown."""
    start, stop = _bounds(state, line)
    if state.md.options["mdx"] and not _RAW_HTML.match(state.src, start, stop):
        return False
    if _DEFINITION.match(state.src, stop) or _HOLDS_MARKDOWN.match(state.src, start, stop):
        return False
    return rules_block.html_block(state, line, end, silent)


def _at_any_indentation(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """MDX has no indented code, so a list or a fence ends a paragraph however deep both are."""
    outer, state.blkIndent = state.blkIndent, state.sCount[line]
    rules_block.paragraph(state, line, end, silent)
    state.blkIndent = outer
    return True


def _destination(text: str, start: int, stop: int) -> Any:
    """A template fills in an address before Markdown sees it, so there its code may hold spaces."""
    found = _DESTINATION.match(text, start, min(stop, start + _LOOK_AHEAD))
    if found and re.search(r"[\s()]", found[0]):
        return SimpleNamespace(ok=True, pos=found.end(), lines=0, str=found[0])
    return helpers.parseLinkDestination(text, start, stop)


def _template(state: StateInline, silent: bool) -> bool:
    found = _TEMPLATE.match(state.src, state.pos, state.posMax) if state.src[state.pos] in "{<[" else None
    if found and not silent:
        node = state.push("extension", "", 0)
        node.content, node.info = found[0], _shortcode_end(found, state.posMax) or found.lastgroup or ""
    state.pos = found.end() if found else state.pos
    return bool(found)


def _shortcode_end(found: re.Match[str], stop: int) -> str | None:
    """`open` or `close`, for a shortcode that surrounds some of its paragraph's words."""
    own = None if found["code_name"] else _SHORTCODE_NAME.match(found[0])
    if not own or own[1]:
        return "close" if own else None
    later = _SHORTCODE_NAME.finditer(found.string, found.end(), min(stop, found.end() + _LOOK_AHEAD))
    return "open" if next((each[1] for each in later if each[2] == own[2]), "") else None


def _extension(state: StateInline, silent: bool) -> bool:
    if state.src[state.pos] not in "${[:+\\":
        return False
    if found := _EXTENSION.match(state.src, state.pos, state.posMax):
        kind, scheme = found.lastgroup, None
    else:
        kind, scheme = "atom", None if silent else _SCHEME.search(state.pending[-5:])
        found = _URL_REST.match(state.src, state.pos, state.posMax) if scheme else None
        if not (found and scheme):
            return False
        state.pending = state.pending[: -len(scheme[0])]
    if not silent:
        node = state.push("attributes" if kind == "attributes" else "extension", "", 0)
        node.content, node.info = (scheme[0] if scheme else "") + found[0], kind or ""
    state.pos = found.end()
    return True


def _pair(state: StateInline, silent: bool) -> bool:
    found = _PAIR.match(state.src, state.pos, state.posMax) if state.src[state.pos] in "=^~{" else None
    return found is not None and _take_pair(state, found, silent)


def _loose_reference(state: StateInline, silent: bool) -> bool:
    """MkDocs finds labels in other files too, and allows a space before one."""
    found = None if silent else _REFERENCE.match(state.src, state.pos, state.posMax)
    if not found or (found[2] and normalizeReference(found[3]) not in state.env.get("references", ())):
        return False
    if not found[3]:  # Its text is its label.
        node = state.push("extension", "", 0)
        node.content, node.info, state.pos = found[0], "atom", found.end()
        return True
    return _take_pair(state, found, silent)


def _take_pair(state: StateInline, found: re.Match[str], silent: bool) -> bool:
    """The first group that matched is what the pair holds."""
    if not silent:
        start, stop = next(span for span in found.regs[1:] if span[0] >= 0)
        opening, limit = state.src[state.pos : start], state.posMax
        node = state.push("pair_open", "", 1)
        node.markup = node.info = opening
        # markdown-it's rule for text runs past `posMax`, up to the next character of any syntax.
        state.src, state.pos, state.posMax = found.string[:stop], start, stop
        state.md.inline.tokenize(state)
        state.src = found.string
        node = state.push("pair_close", "", -1)
        node.markup, node.info, state.posMax = state.src[stop : found.end()], opening, limit
    state.pos = found.end()
    return True


def _inline_jsx(state: StateInline, silent: bool) -> bool:
    text, start = state.src, state.pos
    if text[start] not in "<{" or not (state.md.options["mdx"] or _READ_AS_JSX.match(text, start)):
        return False
    end = jsx.syntax_end(text, start, state.posMax)
    if end is None:
        return False
    if not silent:
        node = state.push("jsx" if text[start] == "<" else "extension", "", 0)
        node.content = text[start:end]
        node.info = "point" if node.content.startswith("{/*") else "atom"
    state.pos = end
    return True


def _autolink(state: StateInline, silent: bool) -> bool:
    start = state.pos
    matched = rules_inline.autolink(state, True)
    if matched and not silent:
        state.push("autolink", "", 0).content = state.src[start : state.pos]
    return matched


def _noting_the_end(rule: InlineRule) -> InlineRule:
    """A label that no bracket ends soon is none: markdown-it would search on from each `[` of a long run."""

    def noting(state: StateInline, silent: bool) -> bool:
        start = state.pos
        matched = bool(_LABEL_ENDS.match(state.src, start, state.posMax)) and rule(state, silent)
        if matched and not silent:
            state.tokens[-1].meta.update(start=start, end=state.pos)
        return matched

    return noting
