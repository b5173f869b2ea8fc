"""A target is edited, never rebuilt. A case is a source, a target, the next source and the next target."""

# ruff: noqa: E501 - Each file is one string.

import json
import os
import random
from pathlib import Path

import pytest
import yaml
from support.syncing import get, put, run

from dragoman.workflows.sync.sequences import common_pairs

UNIT = '<trans-unit id="{}"><source>{}</source>{}</trans-unit>\n'.format
XLIFF = '<xliff version="1.2"><file{}><body>\n{}</body></file></xliff>'.format
XLIFF_2 = '<xliff version="2.0" trgLang="de"><file id="f"><unit id="a">{}</unit></file></xliff>'.format
REVIEW = '<target state="needs-review-translation" state-qualifier="mt-suggestion">{}</target>'.format
ARRAY = '<resources>\n<string-array name="s">\n{}</string-array>\n</resources>\n'.format
PLURAL = '<resources>\n{}<plurals name="{}">\n<item quantity="one">{}</item>\n<item quantity="other">{}</item>\n</plurals>\n</resources>'.format
CONTEXT = '<TS language="{}">\n<context>\n<name>{}</name>\n<message><source>One</source><translation>{}</translation></message>\n</context>\n</TS>'.format
HEADER = '# By Ana.\nmsgid ""\nmsgstr "Language: de\\nContent-Type: text/plain; charset=UTF-8\\n"\n\n'
CASES = {
    "a.json": (
        '{\n  "a": "One",\n  "b": "Two",\n  "c": "Three"\n}\n',
        '{\n\t// By Ana.\n\t"c": "Dr\\u0065i", // Sure?\n\t"own": 1,\n\t"a": "Eins",\n\t"b": "Zwei"\n}',
        '{\n  "a": "One",\n  "c": "Three",\n  "d": {\n    "e": "Five"\n  }\n}\n',
        '{\n\t// By Ana.\n\t"c": "Dr\\u0065i", // Sure?\n\t"d": {\n\t\t"e": "FIVE"\n\t},\n\t"own": 1,\n\t"a": "Eins"\n}',
    ),
    "empty.json": (
        '{"a": {}}',
        "{}\n",
        '{\n  "a": {\n    "b": "One"\n  }\n}',
        '{\n  "a": {\n    "b": "ONE"\n  }\n}\n',
    ),
    "a.arb": (
        '{"@@locale": "en", "a": "One", "@a": {}, "b": "Two", "@b": {}}',
        '{"@@locale": "de_DE", "a": "Eins", "@a": {}, "b": "Zwei"}',
        '{"@@locale": "en", "b": "Two", "@b": {}, "c": "Three", "@c": {}}',
        '{"@@locale": "de_DE", "b": "Zwei", "c": "THREE"}',
    ),
    "a.yml": (
        "en:\n  a: One\n  b:\n    - Two\n  c: Three\n",
        "# By Ana.\nde:\n    a: 'Eins'  # Sure?\n\n    b:\n    - Zwei\n    # Third.\n    c: Drei\n",
        "en:\n  a: Once\n  b:\n    - Two\n    - More\n  d: Three\n  e:\n    f: |\n      Six\n",
        "# By Ana.\nde:\n    a: 'ONCE'  # Sure?\n\n    b:\n    - Zwei\n    - MORE\n    # Third.\n    d: Drei\n"
        "    e:\n      f: |\n        SIX\n",
    ),
    "null.yml": ("en:\n  a: 1\n", "de:\n", "en:\n  a: 2\n  b: One\n", "de:\n  a: 2\n  b: ONE\n"),
    "strings.xml": (
        '<resources>\n  <string name="a">One</string>\n  <string name="b">Two</string>\n</resources>\n',
        '<resources>\r\n\t<!-- By Ana. -->\r\n\t<color name="c">#f00</color>\r\n\t<string name="a" x="y">Eins</string>'
        '\r\n\t<string name="b"/>\r\n</resources>',
        '<resources>\n  <string name="a">Once</string>\n  <string name="b">Two</string>\n'
        '  <string name="r">@string/a</string>\n  <string-array name="d">\n    <item>Four</item>\n'
        "  </string-array>\n</resources>\n",
        '<resources>\r\n\t<!-- By Ana. -->\r\n\t<color name="c">#f00</color>\r\n\t<string name="a" x="y">ONCE</string>'
        '\r\n\t<string name="b"/>\r\n\t<string-array name="d">\r\n\t\t<item>FOUR</item>\r\n\t</string-array>'
        "\r\n</resources>",
    ),
    "a.strings": (
        '/* A. */\n"a" = "One";\n\n/* B. */\n"b" = "Two";\n',
        '/* Eigen. */\n"a" = "Eins";\n\n/* B. */\n"b"="Zwei";\n',
        '/* A. */\n"b" = "Two";\n\n/* C. */\n"c" = "Three";\n',
        '/* B. */\n"b"="Zwei";\n\n/* C. */\n"c" = "THREE";\n',
    ),
    "a.properties": (
        "a=One here\nb=Two here\n",
        "# By Ana.\nb : Zwei \\\n   größer\na=Eins",
        "a=One here\nc=Caf\\u00e9 here\nb=Two here\n",
        "# By Ana.\nb : Zwei \\\n   größer\na=Eins\nc=CAFÉ HERE",
    ),
    "a.po": (
        'msgid "A"\nmsgstr ""\n\nmsgid "B"\nmsgstr ""\n',
        HEADER
        + '# Sure?\n#: old.c:1\nmsgid "B"\nmsgstr "Be"\n\nmsgid "A"\nmsgstr ""\n"Ah"\n\n#~ msgid "Dee"\n#~ msgstr "De"\n',
        '#: new.c:1\nmsgid "A"\nmsgstr ""\n\nmsgid "Cee"\nmsgstr ""\n\nmsgid "Dee"\nmsgstr ""\n',
        HEADER
        + '# Sure?\n#~ msgid "B"\n#~ msgstr "Be"\n\nmsgid "A"\nmsgstr ""\n"Ah"\n\n#, fuzzy\nmsgid "Cee"\nmsgstr "CEE"\n\n'
        'msgid "Dee"\nmsgstr "De"\n',
    ),
    "a.xlf": (
        XLIFF("", UNIT("a", "One", "") + UNIT("b", "Two", "")),
        XLIFF(
            "",
            UNIT("b", "Two", "<target>Zwei</target><note>Sure?</note>")
            + UNIT("a", "One", "<target>Eins</target>"),
        ),
        XLIFF("", UNIT("c", "One", "") + UNIT("b", "Twice", "")),
        XLIFF(
            ' target-language="de"',
            UNIT("c", "One", "<target>Eins</target>")
            + UNIT("b", "Twice", REVIEW("TWICE") + "<note>Sure?</note>"),
        ),
    ),
    "b.xlf": (
        XLIFF_2("<segment><source>One</source></segment>"),
        XLIFF_2(
            '<notes><note>Sure?</note></notes><segment state="final"><source>One</source><target>Eins</target></segment>'
        ),
        XLIFF_2("<segment><source>Once</source></segment>"),
        XLIFF_2(
            '<notes><note>Sure?</note></notes><segment state="translated" subState="dragoman:needs-review">'
            "<source>Once</source><target>ONCE</target></segment>"
        ),
    ),
    "renamed.strings": (
        '/* Button. */\n"a" = "One";\n"b" = "Two";\n',
        '// Kurz!\n"a" = "Eins"; // Gut.\n"b" = "Zwei";\n',
        '/* Button. */\n"c" = "One";\n"b" = "Two";\n',
        '// Kurz!\n"c" = "Eins"; // Gut.\n"b" = "Zwei";\n',
    ),
    "inserted.xml": (
        ARRAY("<item>One</item>\n<item>Two</item>\n"),
        ARRAY("<item>Eins</item> <!-- 1 -->\n<!-- 2 -->\n<item>Zwei</item>\n"),
        ARRAY("<item>None</item>\n<item>One</item>\n<item>Two</item>\n"),
        ARRAY("<item>NONE</item>\n<item>Eins</item> <!-- 1 -->\n<!-- 2 -->\n<item>Zwei</item>\n"),
    ),
    "deleted.yml": (
        "a:\n- One\n- Two\n- Three\n",
        "a:\n- Eins # 1\n- Zwei # 2\n# 3\n- Drei\n",
        "a:\n- Two\n- Three\n",
        "a:\n- Zwei # 2\n# 3\n- Drei\n",
    ),
    "moved.properties": (
        "a=One\nb=Two\n\n# Menu\nc=Three\nd=Four\n",
        "# Kurz!\na=Eins\n# Gut.\nb=Zwei\n\n# Menu\nc=Drei\nd=Vier\n",
        "# Menu\nd=Four\ne=Two\n",
        "# Menu\nd=Vier\n# Gut.\ne=Zwei\n",
    ),
    "header.properties": ("a=One\nb=Two\n", "# By Ana.\na=Eins\nb=Zwei\n", "b=Two\n", "# By Ana.\nb=Zwei\n"),
    "first.json": (
        '{\n "b": "Two",\n "c": {\n  "d": "Four"\n }\n}',
        '{\n // Kurz!\n "b": "Zwei", // Gut.\n // Alle.\n "c": {\n  "d": "Vier" // 4\n }\n}',
        '{\n "a": "One",\n "b": "Two",\n "e": {\n  "d": "Four",\n  "f": "Six"\n }\n}',
        '{\n "a": "ONE",\n // Kurz!\n "b": "Zwei", // Gut.\n // Alle.\n "e": {\n  "d": "Vier", // 4\n  "f": "SIX"\n }\n}',
    ),
    "shifted.yml": (
        "a:\n- One\n- Two\n- Three\n",
        "a:\n- Eins # 1\n- Zwei # 2\n- Drei # 3\n",
        "a:\n- Two\n- Four\n- Five\n",
        "a:\n- Zwei # 2\n- FOUR\n- FIVE\n",
    ),
    "group.yml": (
        "a: One\nb:\n  c: Two\n  d: Three\n",
        "a: Eins\n# Alle.\n# Kurz!\nb:\n  # 2\n  c: Zwei\n  d: Drei  # 3\n",
        "a: One\n",
        "a: Eins\n",
    ),
    "gone.strings": (
        '"a" = "One";\n\n/* Button. */\n"b" = "Two";\n',
        '"a" = "Eins";\n// Kurz!\n// Eva\n"b" = "Zwei"; // Gut.\n',
        '"a" = "One";\n',
        '"a" = "Eins";\n',
    ),
    "styles.yml": (
        "a: [One, Two]\nb:\n  c: Three\n",
        "a:\n- Eins\n- Zwei\nb: {c: Drei}\n",
        "a: [One, More, Two]\nb:\n  c: Three\n  d:\n  - Yes, or no\n  - 7\n",
        'a:\n- Eins\n- MORE\n- Zwei\nb: {c: Drei, d: ["YES, OR NO", 7]}\n',
    ),
    "a.ts": (
        CONTEXT("en", "A", ""),
        CONTEXT("de", "A", "Eins"),
        CONTEXT("en", "B", ""),
        CONTEXT("de", "B", "Eins"),
    ),
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sync(name, language="de"):
    result = run(f"en/{name}", f"{{lang}}/{name}", language)
    assert result.ok, result.failed


@pytest.mark.parametrize("name", CASES)
def test_only_the_entries_that_change_are_touched(name):
    source, target, next_source, expected = CASES[name]
    put(f"en/{name}", source)
    put(f"de/{name}", target)
    sync(name)
    put(f"en/{name}", next_source)
    sync(name)
    assert get(f"de/{name}") == expected


@pytest.mark.parametrize(
    ("name", "source", "target"),
    [
        (
            "a.xml",
            PLURAL("", "key", "%d song", "%d songs"),
            PLURAL("<!-- Ok? -->\n", "key", "%d som", "%d sons"),
        ),
        ("a.yml", "key: {one: A song, other: Some songs}\n", "key: {one: Um som, other: Uns sons}\n"),
        (
            "a.json",
            '{"key_one": "A song", "key_other": "Some songs"}',
            '{"key_one": "Som", "key_other": "Sons"}',
        ),
        *(
            (
                "a.xlf",
                XLIFF("", UNIT("key", "Some songs", "")),
                XLIFF(
                    ' target-language="pt"', UNIT("key", "Some songs", f"<target{state}>Sons</target>")
                ).replace('"key"', f'"key"{approved}'),
            )
            for state, approved in [
                (' state="final"', ""),
                ("", ""),
                (' state="signed-off"', ' approved="yes"'),
            ]
        ),
        (
            "a.xlf",
            XLIFF_2('<segment id="key"><source>Some songs</source></segment>').replace('"de"', '"pt"'),
            XLIFF_2(
                '<segment id="key" state="final"><source>Some songs</source><target>Sons</target></segment>'
            ).replace('"de"', '"pt"'),
        ),
    ],
)
def test_a_revert_or_a_renaming_adds_no_form_and_changes_no_state(name, source, target):
    put(f"pt/{name}", target)
    for version in (source, source.replace("songs", "tracks"), source):
        put(f"en/{name}", version)
        sync(name, "pt")
    assert get(f"pt/{name}") == target
    put(f"en/{name}", source.replace("key", "new"))
    for _ in range(2):
        sync(name, "pt")
        assert get(f"pt/{name}").replace("new", "key") == target


@pytest.mark.parametrize(
    "name",
    [
        "renamed.strings",
        "inserted.xml",
        "deleted.yml",
        "shifted.yml",
        "first.json",
        "group.yml",
        "gone.strings",
    ],
)
def test_a_revert_brings_comments_back(name):
    test_only_the_entries_that_change_are_touched(name)
    source, target, *_ = CASES[name]
    put(f"en/{name}", source)
    sync(name)
    assert get(f"de/{name}") == target
    assert '"note"' not in get("dragoman.lock")


def test_a_comment_that_goes_with_its_entry_is_kept_in_the_lock_file():
    test_only_the_entries_that_change_are_touched("a.strings")
    assert "/* Eigen. */" in get("dragoman.lock")


@pytest.mark.parametrize(("name", "encoding"), [("a.strings", "utf-16"), ("a.properties", "latin-1")])
def test_a_target_keeps_its_encoding(name, encoding):
    line = '"{}" = "{}";\n' if name == "a.strings" else "{}={}\n"
    own = line.format("a", "Die Größe wählen")
    put(f"en/{name}", line.format("a", "Choose the size") + line.format("b", "Café"))
    put(f"de/{name}", own.encode(encoding))
    sync(name)
    assert Path("de", name).read_bytes() == (own + line.format("b", "CAFÉ")).encode(encoding)


def test_a_table_of_numbers_is_one_entry():
    put("en/a.json", json.dumps({"a": "One", "b": [[[1, 2.5e3], []], [None]] * 50, "c": [[[[[1]]]], "Two"]}))
    sync("a.json")
    assert get("de/a.json") == get("en/a.json").replace("One", "ONE").replace("Two", "TWO")
    assert get("dragoman.lock").count('"passage"') == 4


def tree(generator, depth=0):
    kind = generator.random()
    if depth and (kind < 0.55 or depth > 2):
        return generator.choice(["One", "Two more", "It's: here", "A\nline", "Yes, or no", 7])
    children = {
        key: tree(generator, depth + 1) for key in generator.sample("abcdef", generator.randint(1, 4))
    }
    return list(children.values()) if depth and kind > 0.85 else children


def capitals(node):
    if isinstance(node, dict):
        return {key: capitals(child) for key, child in node.items()}
    return (
        list(map(capitals, node))
        if isinstance(node, list)
        else node.upper()
        if isinstance(node, str)
        else node
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.json", "a.yml"])
def test_any_tree_becomes_any_other_in_any_layout(name):
    def saved(value):
        if name == "a.json":
            return json.dumps(value, indent=generator.choice([None, 1, 4, "\t"]))
        indent, flow = generator.choice([2, 4]), generator.choice([False, False, None, True])
        return yaml.safe_dump(
            value, indent=indent, default_flow_style=flow, sort_keys=generator.random() < 0.5
        )

    generator = random.Random(0)
    for _ in range(int(os.environ.get("SYNC_TREES", 12))):
        source = tree(generator)
        put(f"en/{name}", saved(source))
        sync(name)
        found = (json.loads if name == "a.json" else yaml.safe_load)(get(f"de/{name}"))
        assert found == capitals(source)
        put(f"de/{name}", saved(found))


def test_a_diff_pairs_equal_items_in_order_and_finds_scattered_edits_among_repeats():
    generator = random.Random(0)
    for kinds in (1, 2, 5, 50, 5000):
        old = [generator.randrange(kinds) for _ in range(600)]
        new = list(old)
        for number in range(12):
            at = generator.randrange(len(new))
            new[at : at + number % 2] = [-1 - number] * (number % 3)
        pairs = common_pairs(old, new)
        assert all(old[i] == new[j] for i, j in pairs) and len(pairs) >= len(old) - 6
        assert all(sorted(set(side)) == list(side) for side in zip(*pairs, strict=True))


def test_an_entry_added_further_down_leaves_the_first_one_and_its_comment_alone():
    first = '<resources>\n    <!--Titel-->\n  <string name="a">Eins</string>\n'
    put("values/s.xml", '<resources><string name="a">One</string><string name="b">Two</string></resources>')
    put("values-de/s.xml", first + "</resources>\n")
    assert run("values/s.xml", "values-{lang}/s.xml", "de").ok
    assert get("values-de/s.xml").startswith(first) and "TWO" in get("values-de/s.xml")
