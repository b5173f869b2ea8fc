"""Pages for Jekyll, Hugo, VitePress, Sphinx's MyST and mdBook, and the markup of books."""

import pytest
from support.segments import by_hand, sketches, translated

# In these pages, the prose is whatever holds the letters "qu".
PAGES = {
    "link to a post": "qua [que]({% post_url 2020-01-01-a %}) qui ![quo]({{ 'a b' | relative_url }})\n",
    "link by a shortcode": 'qua [que]({{< ref "a.md" >}}#b) [qui][c]\n\n[c]: {% link a.md %}\n',
    "highlight": "qua\n{% highlight ruby %}\ndef a\n\n  b *c* {d}\nend\n{% endhighlight %}\nque\n",
    "highlight in a line": "qua {% highlight c %}int a{% endhighlight %} que {% include a b='{c}' %}\n",
    "formula": "{{< math >}}\n\\frac{a}{b} + c_d\n\nfor all e\n{{< /math >}}\n\nqua\n",
    "formula in a line": 'qua {{< katex >}}\\sum_{i} a{{< /katex >}} que {{< tex "\\frac{a}{b}" >}} qui\n',
    "prose in a shortcode": "{{% note %}}\nqua\n{{% /note %}}\n\nque {{< em >}}qui{{< /em >}}\n",
    "embedded code": "qua <%= user.name + 'a' %> que\n\nqui <% if a < b then %>quo<% end %>\n",
    "snippet": "qua\n<<< @/snippets/a.js{2} [title]\n\n::: tip que\nqui\n:::\n",
    "hero": "---\nlayout: home\nhero:\n  name: Acme\n  text: qua\n"
    "  actions:\n    - {theme: brand, text: que}\n"
    "features:\n  - title: qui\n    details: quo\n    link: /a\nparams:\n  text: kept\n---\n",
    "parent": "---\ntitle: qua\nparent: que qui\ngrand_parent: setup\n---\n",
    "label": "(options)=\nqua {ref}`que <options>` {math}`a`\n\n% a comment\n",
    "note": "```{note}\n:class: wide\n\nqua\n```\n\n"
    "````{dropdown} que\n```{tip}\nqui\n```\n\n```\ncode\n```\n````\n",
    "figure": "- qua\n\n  :::{figure} a.png\n  :alt: que\n\n  qui\n  :::\n\n"
    "```{note}\n---\nname: a\n---\nquo\n```\n",
    "no prose": ":::{toctree}\nintro\n:::\n\n```{code-block} c\nint a\n```\n\n```{r}\nplot\n```\nqua\n",
    "skip": "qua\n\n<!-- i18n:skip -->\nKept *here*.\n\nque\n\n- qui\n<!-- i18n:skip -->\n- Kept\n- quo\n",
    "skip of code": "<!-- i18n:skip -->\n```\ncode\n```\n\nqua\n\nKept <!-- i18n:skip --> too\n\nque\n",
    "skip of a table": "<!-- mdbook-xgettext: skip -->\n\n| Kept |\n|---|\n| Too |\n\nqua\n",
}


def with_prose_raised(page):
    for word in ("qua", "que", "qui", "quo"):
        page = page.replace(word, word.upper())
    return page


@pytest.mark.parametrize("name", PAGES)
def test_only_a_pages_prose_changes(name):
    assert translated(PAGES[name], "a.md") == with_prose_raised(PAGES[name])


@pytest.mark.parametrize(
    "page",
    [
        "<p>qua <%= name %> que<% if a %>qui<% end %></p>",
        '<p>qua {{< icon name="a" >}}</p>{% highlight html %}<b>bold</b>{% endhighlight %}',
        "<!-- i18n:skip -->\n<p>Kept <b>too</b></p><p>qua</p>",
    ],
)
def test_only_the_prose_of_an_html_template_changes(page):
    assert translated(page, "a.html") == with_prose_raised(page)


def test_a_link_to_a_post_and_a_shortcodes_pair_stay_in_their_sentence():
    page = "See [the post]({% post_url a %}) and {{< em >}}this{{< /em >}} now.\n"
    assert sketches(page, "a.md") == ["See ⟨the post⟩ and ⟨this⟩ now."]


def test_links_on_lines_of_their_own_are_translated_one_by_one():
    assert sketches("[Home](/)\n[About us](/a)\n[Help](/h)\n", "a.md") == ["Home", "About us", "Help"]


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("<i>W</i>hen he came", "Ele, @0quando@1 veio", "<i>E</i>le, quando veio"),
        ("<b><i>“W</i></b>hen?”", "“@0@1Quando@2@3?”", "<b><i>“Q</i></b>uando?”"),
        ('<i class="dropcap">I</i> came', "Vim @0eu@1", '<i class="dropcap">V</i>im eu'),
        ("<i>A</i> is a matrix", "Uma matriz é @0A@1", "Uma matriz é <i>A</i>"),
    ],
)
def test_a_drop_cap_stays_on_the_first_letter(source, output, expected):
    assert translated(f"<p>{source}</p>", "a.html", by_hand(output)) == f"<p>{expected}</p>"


@pytest.mark.parametrize(
    ("source", "read"),
    [
        ('He <span class="pagenum">[Pg 12]</span>ran off', "He ¦ran off"),
        ('<span epub:type="pagebreak">xii</span>He ran', "He ran"),
        ("He <span>12</span>wandered off", "He ¦wandered off"),
        ("He ran <b>12</b>km", "He ran ⟨12⟩km"),
    ],
)
def test_a_pages_number_is_no_part_of_the_next_word(source, read):
    assert sketches(f"<p>{source}</p>", "a.html") == [read]
