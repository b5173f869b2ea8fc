"""What Flutter, Xcode and Android demand of their catalogues."""

import json
from xml.etree import ElementTree

import pytest
from support.segments import by_hand, translated, upper

from dragoman.documents.formats import parse
from dragoman.workflows.sync.project import filled


def written(text, name, translate=upper, target="pt"):
    document = parse(text.encode(), name, target=target)
    return document.render(map(translate, document.segments), target).decode()


def arb(message, target):
    return json.loads(written(json.dumps({"a": message}), "a.arb", target=target))["a"]


@pytest.mark.parametrize(
    ("options", "target", "expected"),
    [
        ("=1{One} other{{n} new}", "de", "=1 {ONE} other {{n} NEW}"),
        ("=0{None} one{One} other{{n} new}", "de", "=0 {NONE} one {ONE} other {{n} NEW}"),
        ("zero{None} two{Both} other{{n} a}", "de", "zero {NONE} two {BOTH} one {{n} A} other {{n} A}"),
        # Flutter takes the singular for 0 in French, and for 21 in Russian.
        ("=1{One} other{{n} a}", "fr", "=0 {{n} A} =1 {ONE} many {{n} A} other {{n} A}"),
        ("=1{One} other{{n} a}", "ru", "=1 {{n} A} few {{n} A} many {{n} A} other {{n} A}"),
        ("=0{No} =2{Two} other{A}", "ar", "=0 {NO} =2 {TWO} one {A} few {A} many {A} other {A}"),
    ],
)
def test_flutter_never_gets_a_number_beside_its_category(options, target, expected):
    assert arb(f"{{n, plural, {options}}}", target) == f"{{n, plural, {expected}}}"


def test_flutter_reads_no_hash_and_no_quotation():
    result = arb("Order #{id} of '{name}' has {n, plural, other{{n} items}}", "ja")
    assert result == "{n, plural, other {ORDER #{id} OF '{name}' HAS {n} ITEMS}}"


def test_an_app_shortcuts_phrases_are_translated():
    def phrases(state, *values):
        return {"stringSet": {"state": state, "values": list(values)}}

    strings = {
        "Open": {"localizations": {"en": phrases("new", "Open ${applicationName}", "Start it")}},
        "Shut": {"localizations": {"fr": phrases("translated", "Fermer")}},
        "Done": {"localizations": {"pt": phrases("translated", "Feito")}},
    }
    result = json.loads(written(json.dumps({"strings": strings}), "a.xcstrings"))["strings"]
    assert [each["localizations"]["pt"] for each in result.values()] == [
        phrases("needs_review", "OPEN ${applicationName}", "START IT"),
        phrases("needs_review", "SHUT"),
        phrases("translated", "Feito"),
    ]


def array(name, *items, kind="string-array"):
    return f'<{kind} name="{name}">{"".join(f"<item>{item}</item>" for item in items)}</{kind}>'


def resources(*members):
    return "<resources>" + "".join(f"\n  {member}" for member in members) + "\n</resources>"


def test_android_keeps_the_values_that_an_app_stores():
    stored = [
        array("theme_values", "light", "dark"),
        array("sortEntryValues", "Name", "Date"),
        array("updates", "feed_refresh", "images"),
        '<string name="pref_key_theme">theme</string>',
    ]
    shown = [array("colours", "red"), array("our_values", "Hard work"), '<string name="key">Key</string>']
    result = written(resources(*stored, *shown), "a.xml")
    changed = (each.replace("red", "RED").replace("Hard work", "HARD WORK") for each in shown)
    assert result == resources(*stored, *changed).replace(">Key<", ">KEY<")


def test_android_leaves_out_what_is_the_same_in_every_language():
    text = resources(
        '<string name="é" translatable="false">Brand</string>',
        '<dimen name="b">4dp</dimen>',
        array("c", "Day", "@drawable/sun", "16dp", kind="array"),
        array("d", "#fff", "@color/a", kind="array"),
        '<style name="e"><item name="f">bold</item></style>',
    )
    assert written(text, "a.xml") == resources(array("c", "DAY", "@drawable/sun", "16dp", kind="array"))
    assert written(text, "values/donottranslate.xml") == resources()


@pytest.mark.parametrize(
    ("source", "output", "formatted"),
    [("Half off, a fifth more", "50% menos, 20% mais", "false"), ("Half off", "50% menos", None),
     ("%1$s has half of %2$s", "@0 tem 50% de @1", None)],
)  # fmt: skip
def test_android_is_told_when_per_cent_signs_are_no_arguments(source, output, formatted):
    result = translated(resources(f'<string name="a">{source}</string>'), "a.xml", by_hand(output))
    assert ElementTree.fromstring(result)[0].get("formatted") == formatted


def test_an_android_folder_that_the_app_already_has_is_used(tmp_path):
    (tmp_path / "values-he").mkdir()
    assert filled(f"{tmp_path}/values-{{lang}}", "he") == str(tmp_path / "values-he")
