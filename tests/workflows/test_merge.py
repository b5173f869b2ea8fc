"""What becomes of a person's work when the source changes."""

import json
from pathlib import Path

import docx
import polib
import pytest
from support.syncing import edit, everything, get, put, run


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sync(**settings):
    """And a second time, which must change nothing."""
    result, before = run("en", "{lang}", "de", **settings), everything()
    assert run("en", "{lang}", "de", check=True).stale == []
    run("en", "{lang}", "de")
    assert everything() == before
    return result


def changed(name, source, corrections, changes, encoding="utf-8", at_once=True):
    put(f"en/{name}", source)
    for side, edits in (("de", corrections), ("en", changes)):
        if side == "de" or not at_once:
            sync()
        for old, new in edits.items():
            edit(f"{side}/{name}", old, new)
    if encoding != "utf-8":
        put(f"de/{name}", get(f"de/{name}").encode(encoding))
    return sync(report="r.json")


def earlier():
    return [row["earlier"] for row in json.loads(get("r.json"))["passages"] if row["earlier"]]


def test_a_persons_own_markup_and_order_survive_insertions_deletions_and_moves():
    own = "`b` kommt *vor* `a`,\nsiehe [hier](de.html)."
    result = changed(
        "a.md",
        "First.\n\nUse `a` then `b`.\n\nThird.\n\nLast.\n",
        {"USE `a` THEN `b`.": own, "LAST": "Ende"},
        {"First.": "Last.\n\nNew.", "Third.\n\nLast.": "Other."},
    )
    assert get("de/a.md") == f"Ende.\n\nNEW.\n\n{own}\n\nOTHER.\n"
    assert (result.translated, result.displaced) == (2, 0)


def test_a_correction_whose_source_changes_is_reported_beside_the_new_translation():
    result = changed("a.md", "One.\n\nTwo.\n\nThree.\n", {"TWO": "Zwei"}, {"Two": "Twenty"}, at_once=False)
    row = json.loads(get("r.json"))["passages"][0]
    assert (row["translation"], row["earlier"], row["origin"]) == ("TWENTY.", "Zwei.", "model")
    assert "a person had edited (line 3)" in result.warnings[0]
    assert "Zwei." in get("dragoman.lock")


def test_a_correction_follows_a_heading_to_its_new_anchor():
    source = "## Problems\n\nSee [this](#problems) and [that](b.md).\n"
    own = {"SEE [THIS](#problems) AND [THAT](b.md)": "Siehe [das](b.md) und [dies](#problems)"}
    changed("a.md", source, own, {"## Problems": "## Faults", "#problems": "#faults"})
    assert 'id="faults"' in get("de/a.md")
    assert "problems" not in get("de/a.md")
    assert "Siehe [das](b.md) und [dies](#faults)." in get("de/a.md")


def test_edits_between_passages_stay():
    source = "One.\n\n```\n# count\n```\n\nTwo.\n\nThree.\n\nFour.\n\nFive.\n\nSix.\n"
    own = {"# count": "# zählen", "TWO.": "TWO.\n\nAnmerkung.", "FOUR.\n\n": ""}
    changed("a.md", source, own, {"One.": "Zero.\n\nOne.", "Six": "Seven"})
    expected = (
        "ZERO.\n\nONE.\n\n```\n# zählen\n```\n\nTWO.\n\nAnmerkung.\n\nTHREE.\n\nFOUR.\n\nFIVE.\n\nSEVEN.\n"
    )
    assert get("de/a.md") == expected
    edit("en/a.md", "# count", "# add")
    sync(report="r.json")
    assert "# zählen" in earlier()[0]


def test_a_paragraph_added_on_both_sides_is_a_translation_once_a_person_says_so():
    result = changed("a.md", "One.\n\nThree.\n", {"THREE": "Zwei.\n\nTHREE"}, {"Three": "Two.\n\nThree"})
    assert "line 3, which may translate a new paragraph or be a note" in result.failed["de/a.md"]
    assert sync(accept=["de/a.md"]).ok
    assert get("de/a.md") == "ONE.\n\nZwei.\n\nTHREE.\n"
    assert sync(redo="machine").translated == 2


def test_a_target_that_cannot_be_matched_is_left_alone_and_named():
    result = changed("a.md", "One.\n\nTwo.\n\nThree.\n", {"TWO.": "Zwei.\n\nMehr."}, {"One": "Zero"})
    assert "near line 3" in result.failed["de/a.md"]
    assert get("de/a.md") == "ONE.\n\nZwei.\n\nMehr.\n\nTHREE.\n"


def test_a_translation_that_was_there_first_is_a_persons():
    put("en/a.md", "## Title\n\nOne.\n\nTwo.\n")
    put("de/a.md", "## Titel\r\n\r\nEins.\r\n\r\nZwei.\r\n")
    assert sync().unchanged == ["de/a.md"]
    edit("en/a.md", "Two", "Three")
    sync(report="r.json")
    assert (get("de/a.md").split(), earlier()) == (["##", "Titel", "Eins.", "THREE."], ["Zwei."])


def test_html_keeps_corrections_in_text_and_attributes_and_states_its_encoding():
    source = '<html><meta charset="iso-8859-1"><p>One <b>two</b></p><img alt="A cat"><p>Last</p></html>'
    own = {"ONE <b>TWO</b>": "<i>Schön</i><br>Zwei", "A CAT": "Katze"}
    changed("a.html", source, own, {"<p>Last": "<ul><li>New</li></ul><p>Last"}, "latin-1")
    page = get("de/a.html")
    assert '<p><i>Schön</i><br>Zwei</p><img alt="Katze"><ul><li>NEW</li></ul><p>LAST</p>' in page
    assert 'charset="utf-8"' in page


def test_subtitles_can_be_timed_anew():
    cue = "{0}\n00:00:0{0},000 --> 00:00:0{0},900\n{1}\n\n".format
    source = cue(1, "We went to") + cue(2, "the old town.") + cue(3, "Good night.")
    changed("a.srt", source, {"THE OLD TOWN": "Altstadt"}, {"02,900": "02,950", "night": "day"})
    expected = cue(1, "WE WENT TO") + cue(2, "Altstadt.") + cue(3, "GOOD DAY.")
    assert get("de/a.srt") == expected.replace("02,900", "02,950")


@pytest.mark.slow
def test_word_keeps_a_correction_with_its_formatting_in_a_new_order():
    def save(name, *paragraphs):
        document = docx.Document()
        for runs in paragraphs:
            paragraph = document.add_paragraph()
            for text, look in zip(runs.split("|"), runs.split("|"), strict=True):
                made = paragraph.add_run(text.strip("*/"))
                made.bold, made.italic = look[0] == "*" or None, look[0] == "/" or None
        Path(name).parent.mkdir(exist_ok=True)
        document.save(name)

    save("en/a.docx", "This is the |*red*| and the |/big/| one", "Second")
    sync()
    save("de/a.docx", "Das ist das |/große/| und das |*rote*| hier", "SECOND")
    edited = Path("de/a.docx").read_bytes()
    save("en/a.docx", "New", "This is the |*red*| and the |/big/| one", "Second")
    assert sync().translated == 1
    paragraphs = docx.Document("de/a.docx").paragraphs
    assert [each.text for each in paragraphs] == ["NEW", "Das ist das große und das rote hier", "SECOND"]
    assert [(r.text, bool(r.bold)) for r in paragraphs[1].runs if r.bold or r.italic] == [
        ("große", False),
        ("rote", True),
    ]
    assert [path.read_bytes() for path in Path("de").glob(".edited-*")] == [edited]


def test_po_keeps_a_persons_states_and_comments_and_a_fuzzy_entry_until_it_is_redone():
    entry = 'msgid "{}"\nmsgstr "{}"\n\n'.format
    put("en/a.pot", entry("Yes", "") + entry("Not changed", "") + entry("No", ""))
    reviewed = "# Checked.\n" + entry("Yes", "Ja")
    put("de/a.po", reviewed + "#, fuzzy\n" + entry("Not changed", "Geändert"))
    assert sync().translated == 1
    assert "Geändert" in get("de/a.po")
    assert sync(report="r.json", redo="fuzzy").translated == 2
    assert earlier() == ["Geändert"]
    edit("de/a.po", '"NO"', '"Nein"')  # Corrected, and still marked as fuzzy.
    edit("en/a.pot", entry("No", ""), entry("No", "") + entry("Maybe", ""))
    assert sync().translated == 1
    assert reviewed in get("de/a.po")
    assert [each.msgstr for each in polib.pofile("de/a.po")] == ["Ja", "NOT CHANGED", "Nein", "MAYBE"]


def test_xliff_keeps_a_persons_state_and_note():
    unit = '<trans-unit id="{}"><source>{}</source></trans-unit>'.format
    source = f'<xliff version="1.2"><file><body>{unit(1, "Yes")}{unit(2, "No")}</body></file></xliff>'
    target = '<target state="needs-review-translation" state-qualifier="mt-suggestion">YES</target>'
    own = '<target state="final">Ja</target><note>Checked</note>'
    changed("a.xlf", source, {target: own}, {">No<": ">Never<"})
    assert own in get("de/a.xlf")
    assert ">NEVER</target>" in get("de/a.xlf")


def test_a_plural_form_that_only_the_target_has_stays_and_so_does_a_key_of_its_own():
    source = '{"n_one": "one file", "n_other": "many files", "x": "Yes"}'
    changed("a.json", source, {'"n_one"': '"n_zero": "keine", "own": "eigen", "n_one"'}, {"Yes": "No"})
    expected = {"n_zero": "keine", "own": "eigen", "n_one": "ONE FILE", "n_other": "MANY FILES", "x": "NO"}
    assert (json.loads(get("de/a.json")), earlier()) == (expected, [])


def test_xcstrings_holds_all_languages_in_its_own_file():
    def wordings(key):
        found = json.loads(get("a.xcstrings"))["strings"][key]["localizations"]
        return {language: each["stringUnit"]["value"] for language, each in found.items()}

    english = {"localizations": {"en": {"stringUnit": {"state": "translated", "value": "Hello"}}}}
    put("a.xcstrings", json.dumps({"sourceLanguage": "en", "strings": {"hi": english, "Yes": {}}}))
    arguments = "a.xcstrings", "a.xcstrings", ["de", "fr"]
    run(*arguments)
    edit("a.xcstrings", '"YES"', '"Ja"')
    edit("a.xcstrings", "Hello", "Hi")
    assert run(*arguments).translated == 2
    assert (wordings("hi"), wordings("Yes")) == (
        {"en": "Hi", "de": "HI", "fr": "HI"},
        {"de": "Ja", "fr": "YES"},
    )
    before = everything()
    assert run(*arguments).written == []
    assert everything() == before


def test_a_table_is_copied_until_its_columns_are_named():
    put("en/a.csv", "id,name,note\n1,Chair,Soft\n2,Table,Hard\n")
    assert sync().copied == ["de/a.csv"]
    run("en", "{lang}", "de", columns=["name"])
    edit("de/a.csv", "CHAIR", "Stuhl")
    edit("en/a.csv", "1,", "0,Lamp,Warm\n1,")
    run("en", "{lang}", "de", columns=["name"])
    assert get("de/a.csv") == "id,name,note\n0,LAMP,Warm\n1,Stuhl,Soft\n2,TABLE,Hard\n"


def test_a_page_keeps_its_language_and_encoding_when_nothing_is_translated():
    source = '<html lang="en"><meta charset="iso-8859-1"><p>One</p><p>Two</p><p>Three</p></html>'
    changed("a.html", source, {"<p>TWO": "<hr class=schön><p>TWO"}, {"<p>Three</p>": ""}, "latin-1")
    expected = '<html lang="de"><meta charset="utf-8"><p>ONE</p><hr class=schön><p>TWO</p></html>'
    assert get("de/a.html") == expected
