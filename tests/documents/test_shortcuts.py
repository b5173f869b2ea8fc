"""What the readers skip for speed changes nothing of what they find."""

import re

import pytest
from hypothesis import given, strategies

from dragoman.documents.catalogues import escapes, messages
from dragoman.documents.formats import parse
from dragoman.documents.markup import html
from dragoman.documents.markup.markdown_syntax import parse_blocks, shared_parser
from dragoman.documents.subtitles import subrip

SYNTAX = [
    "%s", "%1$d", "%name%", "{0}", "{a}", "{{a}}", "{0,choice,1#a|2#b}", "{n, plural, other {#}}", "$a", "$1",
    ":name", "@:a.b", "<b>", "</b>", "<!-- a -->", "<% a %>", "[% a %]", "{% a %}", "{{< a >}}", "<?php ?>",
    "[a](b)", "*a*", "_a_", "~~a~~", "`a`_", "dd/MM/yyyy", "h:mm", "--all", "|[1,2] ", " && ", "(*.a);;",
    "^1a", "&aGreen", "§a", "{\\an8}", "\\N", "''", "\x1b[0m",
]  # fmt: skip
PROSE = ["word", "Day", "é", "7", "_", " ", " ", "\t", "\n", ".", "|", ":", "#", "=", "-", "]: a"]
texts = strategies.lists(strategies.sampled_from(SYNTAX) | strategies.sampled_from(PROSE), max_size=8).map(
    "".join
)


@pytest.mark.parametrize(
    ("pattern", "guard"),
    [
        (messages._scanner((), False), messages._MAY_START),
        (messages._scanner(tuple(escapes.SYNTAXES.values()), True), messages._MAY_START),
        (html._TOKEN, r"(?=[<{\[])"),
        (subrip._SRT_TOKEN, r"(?=[<{\\])"),
    ],
    ids=["message", "message in every syntax", "html", "srt"],
)
@given(text=texts)
def test_a_scanner_finds_the_same_without_its_guard(pattern, guard, text):
    assert pattern.pattern.startswith(guard)
    plain = re.compile(pattern.pattern.removeprefix(guard), pattern.flags)
    assert [each.regs for each in pattern.finditer(text)] == [each.regs for each in plain.finditer(text)]


def test_the_evidence_of_every_syntax_is_looked_at():
    for name, syntax in escapes.SYNTAXES.items():
        shown = [text for text in SYNTAX if escapes._shows(text, syntax)]
        assert shown or not syntax.evidence, f"SYNTAX needs an example of {name}."
        assert all(escapes._IN_ALL_EVIDENCE.search(text) for text in shown)


@pytest.mark.parametrize("parser", [shared_parser(False), shared_parser(True)], ids=["markdown", "mdx"])
@given(first=strategies.sampled_from([*"AIÉⅣ", "*A", "**A", "***I"]), rest=texts)
def test_a_line_that_begins_with_a_capital_is_a_paragraph(parser, first, rest):
    nodes = parse_blocks(parser, first + rest.replace("\n", " "), {})
    assert [node.type for node in nodes] == ["paragraph_open", "inline", "paragraph_close"]


def test_a_page_is_read_alike_whatever_the_shared_parser_has_read_before():
    deep = b"".join(b"  " * depth + b"- An [item][x] here\n" for depth in range(20))
    shared_parser.cache_clear()
    first = parse(deep, "a.md").segments
    parse(b"import A from 'a'\n\n[x]: a.html\n\n<Tabs>\n", "b.md")
    assert parse(deep, "a.md").segments == first and len(first) == 20
