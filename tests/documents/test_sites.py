"""Pages of documentation sites. Python-Markdown, which MkDocs uses, reads them before and after."""

import re
import tomllib

import html5lib
import markdown
import pytest
import yaml
from hypothesis import given, settings, strategies
from support.resources import data_file
from support.segments import Hostile, by_hand, hostile_texts, sketches, translated, visible

from dragoman.documents.formats import parse

EXTENSIONS = [
    *["abbr", "admonition", "attr_list", "def_list", "footnotes", "md_in_html", "tables", "toc"],
    *(f"pymdownx.{name}" for name in ["arithmatex", "caret", "details", "keys", "mark", "superfences"]),
    *(f"pymdownx.{name}" for name in ["tabbed", "tasklist", "tilde", "blocks.caption", "blocks.details"]),
]
PAGE = """\
# The guide

Read the [known problems](#known-problems){ .md-button } first.[^long] Press ++ctrl+alt+del++ to stop it.

!!! warning

    This is the body,
    on two lines.


    ???+ note inline end "A *fine* title"
        Nested words.

        ``` python
        print("kept")
        ```
After the block.

=== "First tab"

    - One item

        !!! tip "In a list"
            Deep words.

===+ "Second tab"
    | Name | Use |
    |------|-----|
    | Left | Right |

## Known problems { .wide }

Some term
:   Its meaning.

    More of it.

Water is H~2~O, and 10^6^ is ==very large== or ^^quite new^^ for $a_b * c_d$.

$$
x
- y
$$

\\[
a_1
= b_1
\\]

<div class="grid" markdown>
Inside **the grid** here.
</div>

/// details | More words
    type: warning

Hidden words.
///

![A small cat](cat.png){ width="300" }

## Known problems

### Café & `code`

- [x] Done already

[^long]: First paragraph.

    Second paragraph.
"""


def built(text):
    page = markdown.markdown(re.sub(r"(?s)\A---.*?\n---\n", "", text), extensions=EXTENSIONS)
    return html5lib.parseFragment(page, namespaceHTMLElements=False)


def structure(element):
    """Without the words, the added anchors and the ids that come from words."""
    children = [
        structure(child) for child in element if not (child.tag == "a" and list(child.attrib) == ["id"])
    ]
    kept = {
        name: value for name, value in element.items() if name not in ("id", "alt", "title", "placeholder")
    }
    is_code = element.tag in ("code", "kbd", "script", "sub") or "arithmatex" in element.get("class", "")
    return str(element.tag), kept, "".join(element.itertext()) if is_code else "", children


def ids(tree):
    return {element.get("id") for element in tree.iter() if isinstance(element.tag, str)}


def french(segment):
    """With the signs that break a title."""
    return tuple(re.sub(r"[^\W\d_]+", r'«"\g<0>ȩ"»', p) if isinstance(p, str) else p for p in segment)


def marked(segment):
    return tuple(re.sub(r"[^\W\d_]+", r"\g<0>ȩ", p) if isinstance(p, str) else p for p in segment)


@pytest.mark.parametrize("model", [marked, french])
def test_mkdocs_builds_the_same_page_with_all_its_words_translated(model):
    result = translated(PAGE, "a.md", model)
    before, after = built(PAGE), built(result)
    assert structure(after) == structure(before)
    assert ids(after) >= ids(before)
    left = set(re.findall(r"[^\W\dȩ_]{4,}\b", " ".join(after.itertext())))
    assert left == {"Warning", "Ctrl", "print", "kept", "code"}
    assert len(sketches(result, "a.md")) == len(sketches(PAGE, "a.md"))


@pytest.mark.parametrize("name", ["admonitions.md", "content-tabs.md", "data-tables.md"])
def test_real_pages_keep_their_structure_and_read_back_alike(name):
    text = data_file(f"projects/docs/{name}").read_text()
    result = translated(text, name, marked)
    before, after = built(text), built(result)
    assert structure(after) == structure(before)
    assert ids(after) >= ids(before)
    assert [each.replace("ȩ", "") for each in sketches(result, name)] == sketches(text, name)


@pytest.mark.slow
@settings(max_examples=60)
@given(
    strategies.sampled_from(
        ['!!! note "{}"\n    {}', '??? tip "{}"\n\n    {}', '=== "{}"\n\n    {}', "{}\n:   {}", "## {}\n\n{}"]
    ),
    hostile_texts,
    strategies.randoms(),
)
def test_any_output_stays_text_for_mkdocs(block, texts, random):
    text, model = block.format("One title", "Two words"), Hostile(texts, random)
    after = built(translated(text, "a.md", model))
    assert structure(after) == structure(built(text))
    assert visible("".join(after.itertext())) == "".join(model.words())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('--8<-- "terms.md"\n\n--8<--\none file.md\n\nother.md\n--8<--\nText', ["Text"]),
        ("::: my.module\n  handler: python\n  options:\n    show: true\n\nText", ["Text"]),
        ("*[HTML]: Hyper text\n*[CSS]: Style sheets", ["Hyper text", "Style sheets"]),
        (
            ":::tip My title\nBody\n:::\n\n::::note[Its *own*]{#a}\n\nMore\n\n::::",
            ["My title", "Body", "Its ⟨own⟩", "More"],
        ),
        (":material-clock-fast:{ .lg .middle } Set it up :+1: now", ["Set it up ● now"]),
        ("Use [this](a){: target='_blank' } link.\n{ .note }", ["Use ⟨this⟩ link."]),
        ("It is {++very++} {~~old~>new~~}{>>a remark<<} now.", ["It is ⟨very⟩ ●¦ now."]),
        ("\\begin{align}\nfirst &= a\n\n- second\n\\end{align}\n\nText", ["Text"]),
        ("$$\nfirst\n\nsecond\n$$\n\nText", ["Text"]),
        ("See [the class][my.module.Thing] and [my.Thing][], a[i][j].", ["See ⟨the class⟩ and ●, a[i][j]."]),
        ("See [the guide]\n[home] or [this] [that].\n\n[home]: x", ["See ⟨the guide⟩ or [this] [that]."]),
        ('<div markdown="1">Some *words*</div>\n\n</div>\n!!! note\n    Body', ["Some ⟨words⟩", "Body"]),
        ("One term\nTwo terms\n:   Its meaning", ["One term", "Two terms", "Its meaning"]),
        ("!!! warning Don't!\n    Get [it](a){ download } now.", ["Get ⟨it⟩ now."]),
        ("{{< note >}}\nSome words\n{{< /note >}}", ["Some words"]),
        (":::tip\n<details>\n<summary>Open</summary>\nSee [it](a).\n</details>\n:::", ["Open", "See ⟨it⟩."]),
        ("import duties rose.\n\n!!! is loud", ["import duties rose."]),
        ('import A from "a";\n\n<A title="Tip">\n\n    Deep text\n\n</A>', ["Tip", "Deep text"]),
    ],
)
def test_syntax_is_kept_and_words_are_found(text, expected):
    assert [found.strip() for found in sketches(text, "a.md")] == expected
    assert translated(text, "a.md", marked).replace("ȩ", "") == text


MDX = """\
import Tabs from '@theme/Tabs';
import {
  One,

  Two,
} from './parts';
export const Box = ({children}) => {
  const note = "a } b";

  return <b>Don't touch {children}</b>;
};

{/* A comment

with a gap */}

# Title

<Tabs groupId="os" onChange={(a) => a > 1}>
    <TabItem
      value="apple" label="An apple" attributes={{className: 'red'}} default>
        Sweet fruit:
        - Red one
        ```js
        kept();

        kept();
        ```
    </TabItem>
    <TabItem value="b" label={name}>First line</TabItem>
    <TabItem value="c" {...rest}>Second line</TabItem>
</Tabs>

Hello {user.name}, see <Link to="/a" style={{color: 'red'}}>our site</Link> or <Icon /> here.

<details>
  <summary>Open me</summary>
  Some **bold** words.
</details>

<CodeBlock language="js">
  kept words
</CodeBlock>

<>In a fragment</>

## Own id {#own}

## Other id {/* #other */}
"""


def test_mdx_keeps_its_code_and_translates_what_components_show():
    assert [found.strip() for found in sketches(MDX, "a.mdx")] == [
        *("Title", "An apple", "Sweet fruit:", "Red one", "First line", "Second line"),
        *("Hello ●, see ⟨our site⟩ or ● here.", "Open me", "Some ⟨bold⟩ words.", "In a fragment"),
        *("Own id", "Other id"),
    ]
    assert translated(MDX, "a.mdx", marked).replace("ȩ", "") == MDX


@pytest.mark.parametrize(
    ("text", "output", "expected"),
    [
        ("Text", "import {a} <3", "&#105;mport \\{a} &lt;3"),
        ("Go\nto <Icon />\nnow.", "Los @0@1 @2jetzt.", "&#32;Los\n&#32;<Icon />\njetzt."),
        (":::tip[Title]", "a ] b", ":::tip[a \\] b]"),
    ],
)
def test_output_never_becomes_code_in_mdx(text, output, expected):
    assert translated(text, "a.mdx", by_hand(output)) == expected


def test_a_heading_keeps_the_anchors_of_github_and_mkdocs_through_corrections():
    result = translated("## Q&A - día 2\n\n## Use\n\nUse\n---\n", "a.md", by_hand("Eins", "Use", "Drei"))
    assert ids(built(result.replace("Use", "Corrected"))) >= {
        "qa---día-2",
        "qa-dia-2",
        "use",
        "use-1",
        "use_1",
    }
    assert translated(result, "a.md").count('"use"') == 1


def test_a_title_stays_plain_for_menus():
    assert translated("# Guide\n\nText", "a.md") == '# GUIDE\n\n<a id="guide"></a>TEXT'


def test_a_link_to_a_tab_still_reaches_it():
    assert "use-on-linux" in ids(built(translated('## Use\n\n=== "On Linux"\n\n[Go](#use-on-linux)', "a.md")))


@given(
    strategies.sampled_from(
        ["Two words", "'Two words'", '"Two words"', ">-\n  Two\n  words", "|-\n  Two words"]
    ),
    hostile_texts,
    strategies.randoms(),
)
def test_front_matter_stays_yaml(value, texts, random):
    model = Hostile(texts, random)
    result = translated(f"---\nid: a b\ntitle: {value}\n\ntags: [c] # d\n---\n", "a.md", model)
    read = yaml.safe_load(result.removesuffix("---\n"))
    assert {**read, "title": visible(read["title"])} == {
        "id": "a b",
        "title": model.words()[0],
        "tags": ["c"],
    }


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('"Start"', '"Los 🚀"'),
        ("Start", "Los 🚀"),
        (">\n  Start\n  here", ">\n  Los 🚀"),
        ("|- # note\n  Start", "|- # note\n  Los 🚀"),
    ],
)
def test_front_matter_and_catalogues_keep_a_values_style_alike(before, after):
    for name, file in (("a.md", "---\ntitle: {}\nid: 1\n---\n"), ("a.yml", "title: {}\nid: 1\n")):
        assert translated(file.format(before), name, by_hand("Los 🚀")) == file.format(after)


def test_front_matter_in_toml():
    result = translated("+++\ntitle = 'One'\n[menu]\ntitle = 'two'\n+++\n", "a.md", by_hand('L\'"un"'))
    assert tomllib.loads(result.strip("+\n")) == {"title": 'L\'"un"', "menu": {"title": "two"}}


def test_front_matter_that_is_not_valid_is_named():
    document = parse(b"---\ntitle: One: two\n---\nText", "a.md")
    assert document.segments == [("Text",)]
    assert "a.md, line 2: the front matter" in document.warnings[0]
