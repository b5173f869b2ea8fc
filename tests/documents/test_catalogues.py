"""Catalogues of one language. Each is read back by another reader than the one that Dragoman uses."""

import csv
import io
import json
import re
from xml.etree import ElementTree

import dotstrings
import javaproperties
import pytest
from hypothesis import given, strategies
from ruamel.yaml import YAML
from support.resources import data_file
from support.segments import Hostile, by_hand, hostile_texts, upper, visible

from dragoman import DragomanError
from dragoman.documents.formats import parse


def written(text, name, translate=upper, target="de", existing=None, **options):
    old = (existing.encode(), name) if existing else None
    document = parse(text.encode(), name, target=target, existing=old, **options)
    return document.render([translate(segment) for segment in document.segments], target).decode()


def load_yaml(text):
    return YAML(typ="safe", pure=True).load(text)


def load_strings(text):
    return {each.key: each.value for each in dotstrings.loads(text)}


def marked(segment):
    return tuple(re.sub(r"[^\W\d_]+", r"\g<0>ȩ", p) if isinstance(p, str) else p for p in segment)


@pytest.mark.parametrize(
    "name",
    ["strings.xml", "messages.properties", "Localizable.strings", "rails.en.yml", "excalidraw.en.json"],
)
def test_a_real_file_changes_only_in_its_words_and_is_then_up_to_date(name):
    text = data_file(f"projects/app/{name}").read_text()
    assert written(text, name, lambda segment: segment, "en") == text
    result = written(text, name, marked, "en")
    unmarked, count = re.subn(r"ȩ|\\u0229", "", result)
    assert count > 40
    assert unmarked.replace("’", "'") == text.replace("’", "'")
    assert written(text, name, None, "en", existing=result) == result


def test_properties_in_a_code_page_still_read_as_java_reads_those():
    text = "# Café\nsize=Größe\nclé=\\é \\\\é\n"
    document = parse(text.encode("latin-1"), "a.properties", encoding="latin-1")
    content = document.render([("Размер 😀",), document.segments[1]], "ru")
    assert javaproperties.loads(content.decode("latin-1")) == {"size": "Размер 😀", "clé": "é \\é"}


def test_properties_keep_their_layout_and_javas_apostrophes():
    text = "# Note\na = The file {0} is \\\n   unused\nb:Not used\nc=Size 5\n"
    result = written(text, "a.properties", by_hand("@0 n'est pas là", "n'est pas", "= 5"))
    assert result == "# Note\na = {0} n''est pas l\\u00e0\nb:n'est pas\nc=\\= 5\n"


def test_json_keeps_keys_types_nesting_and_comments():
    text = '{"a": {"b": ["One", 1.50, null, true]}, // Note\n "c": "See $t(a.b, {\\"n\\": 1}) {{- x}}",}'
    assert written(text, "a.json") == text.replace("One", "ONE").replace("See", "SEE")


@pytest.mark.parametrize(
    ("language", "forms"),
    [("ja", "other"), ("de", "one other"), ("fr", "one many other"), ("ru", "one few many other"),
     ("ar", "zero one two few many other")],
)  # fmt: skip
def test_every_format_gets_the_targets_plural_forms(language, forms):
    forms = forms.split()
    # In Russian, `one` is also the form of 21.
    expected = [(form, "A FILE" if form == "one" and language != "ru" else "%d FILES") for form in forms]
    for text in ('{"f_one": "A file", "f_other": "%d files"}', '{"f_other": "%d files", "f_one": "A file"}'):
        result = json.loads(written(text, "a.json", target=language))
        assert result == {f"f_{form}": words for form, words in expected}
    for text in (
        'en:\n  f:\n    one: A file\n    other: "%d files"\n',
        'en: {f: {one: A file, other: "%d files"}}',
    ):
        result = load_yaml(written(text, "a.yml", target=language))
        assert list(result[language]["f"].items()) == expected
    items = '<item quantity="one">A file</item> <item quantity="other">%d files</item>'
    result = written(f'<resources><plurals name="f">{items}</plurals></resources>', "a.xml", target=language)
    assert [(item.get("quantity"), item.text) for item in ElementTree.fromstring(result)[0]] == expected
    plural = {"one": {"stringUnit": {"value": "A file"}}, "other": {"stringUnit": {"value": "%d files"}}}
    text = json.dumps({"strings": {"f": {"localizations": {"en": {"variations": {"plural": plural}}}}}})
    result = json.loads(written(text, "a.xcstrings", target=language))["strings"]["f"]["localizations"]
    assert result["en"]["variations"]["plural"] == plural
    assert result[language]["variations"]["plural"] == {
        form: {"stringUnit": {"state": "needs_review", "value": words}} for form, words in expected
    }


def test_each_plural_form_shows_the_model_a_number_that_takes_it():
    document = parse(b'{"f_one": "{{count}} file", "f_other": "{{count}} files"}', "a.json", target="pl")
    assert [segment[0].count for segment in document.segments] == [1, 23, 25, None]


def test_keys_that_only_look_like_plurals_stay():
    text = '{"gender_other": "A", "why_one": "B", "why_two": "C", "why_other": "D"}'
    assert written(text, "a.json", target="ru") == text


def test_notes_for_translators_stay():
    text = '{"@@locale": "en", "a": "Hi {n}", "@a": {"description": "Greets"}}'
    assert written(text, "a.arb", target="pt-BR") == text.replace('"en"', '"pt_BR"').replace("Hi", "HI")
    text = '{"a": {"message": "Hi $USER$", "description": "Greets"}}'
    assert written(text, "messages.json") == text.replace("Hi", "HI")


def test_yaml_keeps_comments_anchors_types_and_blocks():
    text = (
        "en: # Root\n  a: &x Fine 🙂 # Why\n  b: *x\n  c: true\n  d: | # Block\n    One.\n    Two.\n\n"
        "  e: :short\n  date:\n    order: [year, month]\n  f: Nope\n"
    )
    result = written(text, "a.yml", by_hand("Gut: ja", "Eins.", "Zwei.", "no"), "no")
    expected = text.replace("en:", "'no':").replace("Fine 🙂", "'Gut: ja'").replace("Nope", "'no'")
    assert result == expected.replace("One", "Eins").replace("Two", "Zwei")


def test_android_escapes_references_and_markup():
    text = (
        '<resources xmlns:xliff="urn:x"><string name="é" translatable="false">Brand</string>'
        '<string name="a">Don\\\'t ask <xliff:g id="n">Bob</xliff:g> <b>now</b></string>'
        '<string name="b"><![CDATA[A <b>cat</b>]]></string><string name="c">%s has %d</string>'
        '<string-array name="d"><item>@string/a</item><item>"Two"</item></string-array></resources>'
    )
    root = ElementTree.fromstring(
        written(text, "a.xml", by_hand("l'a & @0 @1ici@2", '"@0x@1"', "@1 5% @0", "?"))
    )
    assert ["".join(each.itertext()) for each in root] == [
        "l\\'a & Bob ici", '\\"<b>x</b>\\"', "%2$d 5%% %1$s", "@string/a\\?",
    ]  # fmt: skip


def test_a_persons_translations_and_forms_are_kept():
    text = '{"a": "Open", "b": "Shut", "f_one": "A file", "f_other": "Files"}'
    existing = '{"gone": "Weg", "a": "\\u00d6ffnen", "f_zero": "Keine"}'
    assert written(text, "a.json", existing=existing) == (
        '{"a": "\\u00d6ffnen", "b": "SHUT", "f_zero": "Keine", "f_one": "A FILE", "f_other": "FILES"}'
    )
    assert parse(text.encode(), "a.json", existing=(existing.encode(), "b")).leftovers == {"gone": "Weg"}


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("title", [[], [["Prices"], []]])
def test_only_chosen_columns_change_and_none_becomes_a_formula(separator, title):
    rows = [*title, ["id", "Name", "note"], ["007", "Cup", 'a "b",\nc'], ["8", "=A1", "x"], ["9", "Pot", ""]]
    saved = io.StringIO()
    csv.writer(saved, delimiter=separator).writerows(rows)
    result = written(saved.getvalue(), "a.csv", by_hand('A;,"b"', "=1+1 x"), columns=["name"])
    rows[-3][1], rows[-1][1] = 'A;,"b"', "'=1+1 x"
    assert list(csv.reader(io.StringIO(result, newline=""), delimiter=separator)) == rows


def test_a_mark_of_a_missing_value_is_no_text():
    table = "id,name\n1,null\n2,nan\n3,NaN\n4,\\N\n5,None\n6,null value\n"
    wanted = table.replace("None", "NONE").replace("null value", "NULL VALUE")
    assert written(table, "a.csv", columns=["name"]) == wanted


@pytest.mark.parametrize(
    ("name", "text", "read"),
    [
        ("a.json", '{"k": "Some text"}', lambda text: json.loads(text)["k"]),
        ("a.yml", "k: Some text", lambda text: load_yaml(text)["k"]),
        ("a.yml", "k: ['Some text']", lambda text: "".join(load_yaml(text)["k"])),
        ("a.yml", "k: >\n  Some text\nz: 1", lambda text: load_yaml(text)["k"]),
        ("a.properties", "k Some text", lambda text: javaproperties.loads(text)["k"]),
    ],
)
@given(hostile_texts, strategies.randoms())
def test_any_output_stays_one_string(name, text, read, texts, random):
    model = Hostile(texts, random)
    assert visible(read(written(text, name, model))) == model.words()[0]


def test_apple_strings():
    text = '/* "x" = "Note"; */\n"a" = "Open %@";\n\n"b" = "Shut";\n'
    result = written(text, "a.strings", by_hand("@0 öffnen", 'Zu "5"'))
    assert result.startswith('/* "x" = "Note"; */\n')
    assert load_strings(result) == {"a": "%@ öffnen", "b": 'Zu \\"5\\"'}


def test_an_alias_bomb_is_not_expanded():
    text = "a0: &a0 [Word]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(80))
    assert written(text, "a.yml") == text.replace("Word", "WORD")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '{\n"a" "b"}', "line 2: not valid JSON"),
        ("a.json", "[" * 201 + "]" * 201, "over 200 deep"),
        ("a.json", "[" * 100_000, "over 200 deep"),
        ("a.yml", "[" * 100_000, "over 200 deep|nesting depth"),
        ("a.yml", "a: b\n c: d", "line 2: not valid YAML"),
        ("a.strings", '"a" = "b"\n"c" = "d";', "line 2"),
        ("a.strings", '"a" = "b";\n= "c";', "broken entry on line 1"),
        ("a.strings", '"a" = "b";\n“c” = “d”;', "'“' on line 2"),
        ("a.strings", "(" * 100_000, "not a valid strings file"),
        ("a.properties", "a=b\nc=C:\\users", "line 2"),
        ("a.xcstrings", '{"strings": {"a": 1}}', "not a string catalogue"),
        ("a.xcstrings", '{"sourceLanguage": 5, "strings": {}}', "not a string catalogue"),
        ("a.csv", "", "no header with the columns 'name'. It has no text at all"),
        ("strings.xml", "<project/>", "not Android's"),
        ("a.csv", "id,title\n1,Cup\n", "Choose among .*title"),
    ],
    ids=range(15),
)
def test_bad_files_are_refused(name, text, message):
    with pytest.raises(DragomanError, match=message):
        parse(text.encode(), name, target="de", columns=["name"])


def test_a_string_catalogue_keeps_its_other_languages_and_finished_strings():
    def unit(value):
        return {"stringUnit": {"state": "translated", "value": value}}

    strings = {
        "Open": {},
        "Shut": {"localizations": {"de": unit("Zu"), "fr": unit("Fermer")}},
        "Brand": {"shouldTranslate": False},
    }
    text = json.dumps({"sourceLanguage": "en", "strings": strings})
    result = written(text, "a.xcstrings")
    added = {"localizations": {"de": {"stringUnit": {"state": "needs_review", "value": "OPEN"}}}}
    assert json.loads(result)["strings"] == strings | {"Open": added}
    assert written(text, "a.xcstrings", None, existing=result) == result


def test_a_string_catalogue_translates_its_own_guess_again_when_the_source_changes():
    def catalogue(value):
        english = {"localizations": {"en": {"stringUnit": {"state": "translated", "value": value}}}}
        return json.dumps({"sourceLanguage": "en", "strings": {"key": english}})

    earlier = written(catalogue("Open"), "a.xcstrings")
    assert written(catalogue("Shut"), "a.xcstrings", existing=earlier) == written(
        catalogue("Shut"), "a.xcstrings"
    )
    approved = earlier.replace("needs_review", "translated")
    kept = parse(catalogue("Shut").encode(), "a.xcstrings", target="de", existing=(approved.encode(), "b"))
    assert b"OPEN" in kept.render([], "de") and "changed since a person translated it" in kept.warnings[-1]


def test_rails_gets_the_targets_names_of_days_and_months():
    text = "en:\n  date:\n    abbr_day_names: [Sun, Mon]\n    month_names:\n    -\n    - January\n"
    assert load_yaml(written(text, "a.yml", None, "fr")) == {
        "fr": {"date": {"abbr_day_names": ["dim.", "lun."], "month_names": [None, "janvier"]}}
    }
