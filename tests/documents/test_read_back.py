"""Every output is read again: its skeleton survives any model, or the file is refused."""

import dataclasses
import io
import json
import random
import re
import string
import zipfile
from collections import Counter

import html5lib
import pytest
from markdown_it import MarkdownIt
from support.samples import SAMPLES, TABLES, replaced
from support.segments import MARKUP, Hostile, by_hand, upper, visible

from dragoman import DragomanError
from dragoman.documents import read_back
from dragoman.documents.formats import FORMAT_NAMES, format_named, parse
from dragoman.documents.read_back import render_sound

SYNTAX = [
    *(each for each in MARKUP if "00:00" not in each),  # pysubs2 takes any two times for a timing.
    "\n\n00:01.000 --> 00:02.000\n",
    *(
        "",
        "{{x}}",
        "{{",
        "}}",
        "{% if x %}",
        "${x}",
        "%(x)s",
        "%1$s",
        "$t(x)",
        "{n, plural, other {x}}",
        " | ",
    ),
    *(
        " :smile: ",
        "$x$",
        "[^1]",
        "{.x}",
        "!!! note",
        ":::",
        "<Tabs>",
        "=1+1",
        "null",
        ": ",
        " #",
        "https://x.org",
    ),
]
ROUNDS = 40
WORDS = [
    "the",
    "house",
    "is",
    "red",
    "and",
    "a",
    "small",
    "bird",
    "sings",
    "near",
    "my",
    "old",
    "garden",
    "door",
]


def translate(content, name, model, target="de", **options):
    document = parse(content, name, target=target, **options)
    translated = {passage: model(passage.segment) for passage in document.passages}
    sound = render_sound(document, name, translated, target)
    return sound.content, [passage in sound.left_out for passage in translated]


def sentence(rng, extras=()):
    words = rng.choices(WORDS, k=rng.randint(3, 7))
    words[1] = rng.choice([words[1], f"*{words[1]}*"])
    words[2:2] = rng.sample(extras, rng.randint(0, min(2, len(extras))))
    return "Then " + " ".join(words) + "."


def bad_model(rng):
    return Hostile(["".join(rng.choices(SYNTAX, k=rng.randint(0, 3))) for _ in range(8)], rng)


def elements(root):
    """Each block in order, with the names of the inline elements in it."""
    inline = {"a", "b", "br", "code", "em", "i", "img", "s", "span", "strong"}
    named = [(re.sub("{.*}", "", str(node.tag)), node) for node in root.iter()]
    return [
        (
            name,
            sorted(set(node.attrib) - {"lang"}),
            sorted(
                (str(each.tag), each.get("href"), each.get("src"))
                for each in node.iter()
                if "id" not in each.attrib
            ),
        )
        for name, node in named
        if name not in inline
    ]


def html_skeleton(content):
    page = content.decode()
    templates = Counter(re.findall(r"\{\{[^{}<]*\}\}|\{%[^{}<]*%\}", page))
    return elements(html5lib.parse(page, namespaceHTMLElements=False)), templates


def markdown_skeleton(content):
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(content.decode())
    page = re.sub("(</?)del>", r"\1s>", page)  # Two names for what is struck out.
    return elements(html5lib.parse(page, namespaceHTMLElements=False))


@pytest.mark.slow
@pytest.mark.parametrize("kind", [each for each in FORMAT_NAMES if each != "pdf"])  # It needs their glyphs.
def test_another_parser_finds_each_text_in_its_place_whatever_the_model_writes(kind):
    sample, rng, outcomes = SAMPLES[kind], random.Random(kind), Counter()
    options = {"format": format_named(kind), "columns": ["text"] * (kind in TABLES)}
    for _ in range(4 if options["format"].is_archive else 25):
        texts, model = [sentence(rng) for _ in range(4)], bad_model(rng)
        content, left_out = translate(sample.write(texts), f"a{sample.suffix}", model, **options)
        found = sample.read(content)
        assert len(found) == len(texts)
        for text, source, said, is_left_out in zip(
            found, sample.shown(texts), model.words(), left_out, strict=True
        ):
            if is_left_out:
                assert text == source
            elif text != source and kind not in ("android", "srt", "vtt"):  # Their readers leave escapes.
                letters = iter(visible(text))
                assert all(letter in letters for letter in said if letter in string.ascii_letters)
        outcomes.update(left_out)
    assert 3 * outcomes[False] > outcomes[True]


MARKDOWN_BLOCKS = [
    *("{}", "# {}", "## {} ##", "{}\n===", "- {}\n- {}", "1. {}\n   {}", "> {}\n> {}", "{}  \n{}", "- > {}"),
    *("| {} | b |\n|---|---|\n| {} | {} |", "{} | b\n---|---\n{} | c", "```\ncode\n```"),
]
MARKDOWN_INLINE = ["`code`", "[a link](x.md)", "![a picture](x.png)", "**very**", "<b>so</b>", "~~not~~"]
HTML_BLOCKS = [
    *("<p>{}</p>", "<p>{}<br>{}", "<ul><li>{}<li>{}</ul>", "<table><tr><td>{}<td>{}</table>", "<h1>{}</h1>"),
    *(
        '<img alt="The dog" src=x>',
        "<input placeholder=Name>",
        "<script>a < b</script>",
        "<div>{}<p>{}</p></div>",
    ),
]
HTML_INLINE = [
    "<code>x</code>",
    '<a href="x" title="The door">a link</a>',
    "<i>so</i>",
    "{{ name }}",
    "<!-- c -->",
]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "blocks", "inline", "skeleton"),
    [
        ("a.md", [*MARKDOWN_BLOCKS, "<div>\n{}\n</div>"], MARKDOWN_INLINE, markdown_skeleton),
        ("a.mdx", MARKDOWN_BLOCKS, MARKDOWN_INLINE, markdown_skeleton),
        ("a.html", HTML_BLOCKS, HTML_INLINE, html_skeleton),
    ],
)
def test_a_generated_page_keeps_its_elements(name, blocks, inline, skeleton):
    rng, outcomes = random.Random(name), Counter()
    for _ in range(ROUNDS):
        chosen = rng.choices(blocks, k=4)
        page = "\n\n".join(
            block.format(*(sentence(rng, inline) for _ in range(3))) for block in chosen
        ).encode()
        content, left_out = translate(page, name, bad_model(rng))
        assert skeleton(content) == skeleton(page), (page, content)
        outcomes.update(left_out)
    assert outcomes[False] > outcomes[True] > 0


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["json", "po", "yaml", "strings", "xcstrings", "properties", "xliff"])
@pytest.mark.parametrize(
    ("fields", "pattern"),
    [(["%s", "%d"], r"%%|%(?:\d\$)?[sd]"), (["{name}", "{{count}}", "{0}"], r"\{\{\w+\}\}|\{\w+\}")],
)
def test_a_generated_message_keeps_its_placeholders_and_gains_none(kind, fields, pattern):
    def placeholders(text):
        found = [each for each in re.findall(pattern, text) if each != "%%"]
        if any("$" in each for each in found):
            return [re.sub(r"\d\$", "", each) for each in sorted(found)]
        return found if "%" in pattern else sorted(found)

    sample, rng = SAMPLES[kind], random.Random(kind)
    for _ in range(ROUNDS // 4):
        texts = [sentence(rng, fields).replace("*", "") for _ in range(4)]
        content, _ = translate(sample.write(texts), f"a{sample.suffix}", bad_model(rng))
        for source, text in zip(texts, sample.read(content), strict=True):
            assert placeholders(text) == placeholders(source), (source, text)


def counting(document):
    """The document, and a list that grows with each reading of a translation."""
    readings = []
    reread = document.reread
    return dataclasses.replace(document, reread=lambda *given: readings.append(1) or reread(*given)), readings


@pytest.mark.parametrize(("said", "most"), [("Gut.", 1), ("Gut {{x}}.", 2), ("Gut {% x %} so.", 2)])
@pytest.mark.parametrize(
    ("name", "line"), [("a.html", "<p>Line {}.</p>\n"), ("a.html", "<img alt='Line {}'><hr>")]
)
def test_the_readings_do_not_grow_with_the_passages_that_break(name, line, said, most):
    document, readings = counting(parse("".join(map(line.format, range(300))).encode(), name))
    sound = render_sound(document, name, dict.fromkeys(document.passages, (said,)), "de")
    assert (len(readings), len(sound.left_out)) == (most, 300 * (most - 1))


def careless(document, spoil):
    """A writer with a fault: `spoil` changes what it wrote."""
    return dataclasses.replace(document, assemble=lambda *given: spoil(document.assemble(*given)))


def test_a_passage_that_swallows_the_rest_is_the_only_one_left_out():
    page = "".join(f"<p>Line {word}.</p>" for word in WORDS)
    document = careless(parse(page.encode(), "a.html"), lambda content: content.replace(b"RED", b"<!--"))
    sound = render_sound(document, "a.html", {each: upper(each.segment) for each in document.passages}, "de")
    assert sound.content.decode() == page.upper().replace("P>", "p>").replace("LINE RED", "Line red")


@pytest.mark.parametrize(
    ("kind", "spoilt"), [("text", b"\n"), ("srt", b"\n\n9\n00:09:00,000 --> 00:09:01,000\nx")]
)
def test_a_fault_that_points_to_no_passage_is_found_by_bisection(kind, spoilt):
    sample, texts = SAMPLES[kind], [f"Line {word}." for word in WORDS[:8]]
    document = careless(
        parse(sample.write(texts), f"a{sample.suffix}"), lambda data: data.replace(b"RED", spoilt)
    )
    sound = render_sound(document, "a", {each: upper(each.segment) for each in document.passages}, "de")
    assert sample.read(sound.content) == [text if "red" in text else text.upper() for text in texts]


@pytest.mark.parametrize("spoilt", [b'", "more": "', b'"', b"\\u0041"])
def test_a_catalogues_slip_in_escaping_is_caught(spoilt):
    document = parse(b'{"a": "One", "b": "Red", "c": "Two"}', "a.json")
    write = document.write
    document = dataclasses.replace(document, write=lambda *given: write(*given).replace(b"RED", spoilt))
    sound = render_sound(document, "a.json", {each: upper(each.segment) for each in document.passages}, "de")
    assert json.loads(sound.content) == {"a": "ONE", "b": "Red", "c": "TWO"}


@pytest.mark.parametrize("spoilt", ["<", "</w:t></w:r></w:p><w:p><w:r><w:t>"])
def test_an_office_files_slip_in_escaping_is_caught(spoilt):
    def spoil(content):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            is_there = b"RED" in archive.read("word/document.xml")
        return replaced(content, "RED", spoilt) if is_there else content

    sample = SAMPLES["docx"]
    document = careless(parse(sample.write(["One", "Red", "Two"]), "a.docx"), spoil)
    sound = render_sound(document, "a.docx", {each: upper(each.segment) for each in document.passages}, "de")
    assert sample.read(sound.content) == ["ONE", "Red", "TWO"]


@pytest.mark.parametrize(
    "spoil", [lambda content: content + b"\n", lambda content: content.replace(b"X", b"\n")]
)
def test_a_file_is_refused_if_its_fault_cannot_be_laid_to_a_few_passages(spoil):
    document, readings = counting(careless(parse(b"A box.\n" * 200, "a.txt"), spoil))
    with pytest.raises(DragomanError, match=r"a\.txt would not have the file's structure"):
        render_sound(document, "a.txt", {each: upper(each.segment) for each in document.passages}, "de")
    assert len(readings) <= read_back.MOST_READINGS


@pytest.mark.parametrize(
    ("name", "source", "said", "expected"),
    [
        ("a.md", "See https://x.org/a now.", "见@0的文件", "见https://x.org/a 的文件"),
        ("a.md", "Press ++ctrl+c++ or :tada: now.", "按@0或@1吧", "按 ++ctrl+c++ 或 :tada: 吧"),
        ("a.md", "Pay $5 or $10.", "Zahle 5$, nicht 10$.", "Zahle 5&#36;, nicht 10&#36;."),
        ("a.md", "See [the list][x] now.", "见@0列表@1。", "见[列表][x]。"),
        ("a.json", '{"a": "%s of %d files"}', "@0个中@1个", '{"a": "%s个中%d个"}'),
        ("a.html", "<p>On the 5<sup>th</sup> day</p>", "Am 5. Tag", "<p>Am 5. Tag</p>"),
        ("a.md", "On the 5^th^ day", "Le 5e ou 6e jour", "Le 5^e^ ou 6^e^ jour"),
        ("a.yml", "en:\n  a: Good\n", "Mabuti", "fil:\n  a: Mabuti\n"),
        (
            "a.html",
            '<div lang="en"><p>So <b>good</b></p></div>',
            "@0Tama@1",
            '<div lang="tl"><p><b>Tama</b></p></div>',
        ),
    ],
)
def test_an_ordinary_translation_is_not_left_out(name, source, said, expected):
    assert translate(source.encode(), name, by_hand(said), "fil") == (expected.encode(), [False])


@pytest.mark.parametrize(
    ("kind", "source", "expected"),
    [
        ("json", "Delete %s from %s now.", None),
        ("json", "Delete {} from {} now.", None),
        ("json", "Delete {a} from {b} now.", "Aus {b} nun {a} löschen."),
        ("strings", "Delete %@ from %@ now.", "Aus %2$@ nun %1$@ löschen."),
    ],
)
def test_placeholders_change_places_only_if_the_program_can_follow(kind, source, expected):
    sample = SAMPLES[kind]
    content, left_out = translate(
        sample.write([source]), f"a{sample.suffix}", by_hand("Aus @1 nun @0 löschen.")
    )
    assert (sample.read(content), left_out) == ([expected or source], [expected is None])
