"""A person's translation belongs to its source text, whatever happens to its key, its place or its file."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import polib
import pytest
from support.syncing import Capitals, edit, everything, get, put, run, standing_in

import dragoman
from dragoman.cli.main import main
from dragoman.pipeline.results import TranslatedSegment
from dragoman.workflows.sync.lock import Lock
from dragoman.workflows.sync.memory import ProjectMemory


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("dragoman.workflows.sync.settled.Settled.holds", lambda *_: False)


def sync(**settings):
    """And a second time, which must change nothing."""
    result, before = run("en", "{lang}", "de", **settings), everything()
    again = run("en", "{lang}", "de", columns=settings.get("columns", ()))
    assert (everything(), again.failed) == (before, result.failed)
    return result


def check(**settings):
    return run("en", "{lang}", "de", check=True, model=None, **settings)


def source(name="a", **messages):
    put(f"en/{name}.json", json.dumps(messages, indent=1))


def target(name="a"):
    return json.loads(get(f"de/{name}.json"))


def corrected(**messages):
    """Each as its source and a person's translation."""
    source(**{key: texts[0] for key, texts in messages.items()})
    put("de/a.json", json.dumps({key: texts[1] for key, texts in messages.items() if texts[1]}, indent=1))
    sync()


def first_row():
    sync(report="r.json")
    return json.loads(get("r.json"))["passages"][0]


def git(*words):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *settings, *words], capture_output=True).returncode


def page(*paragraphs):
    return "\n\n".join(paragraphs) + "\n"


def test_a_message_and_its_translation_change_together():
    corrected(a=("Open", None), b=("Save", "Sichern"))
    source(a="Open", b="Save all")
    edit("de/a.json", "Sichern", "Alles sichern")
    assert sync(model=None).ok
    assert (first_row()["translation"], first_row()["earlier"]) == ("Alles sichern", "Sichern")


@pytest.mark.parametrize("name", ["a.json", "a.md"])
@pytest.mark.parametrize("remedy", ["edit", "accept"])
def test_an_edit_for_the_old_text_fails_until_someone_has_looked(name, remedy):
    put(f"en/{name}", '{"a": "It costs 10 euros."}' if name == "a.json" else "It costs 10 euros.\n")
    sync()
    edit(f"en/{name}", "10", "12")
    edit(f"de/{name}", "IT COSTS", "Es kostet")
    assert "other numbers" in check().failed[f"de/{name}"]
    assert not sync().ok and not check().ok and "Es kostet 10" in get(f"de/{name}")
    if remedy == "edit":
        edit(f"de/{name}", "10", "12")
    assert sync(accept=[f"de/{name}"] * (remedy == "accept")).ok and check().ok


def test_renamed_keys_keep_their_own_translations_and_need_no_model():
    corrected(menu_open=("Open", "Öffnen"), door_open=("Open", "Offen"), quit=("Quit", None))
    source(door_is_open="Open", menu_open_file="Open", leave="Quit")
    result = sync(model=None)
    assert target() == {"door_is_open": "Offen", "menu_open_file": "Öffnen", "leave": "QUIT"}
    assert (result.warnings, result.displaced) == ([], 0)


def test_a_borrowed_translation_is_queued_and_a_fuzzy_one_is_never_lent():
    corrected(a=("Open", "Öffnen"))
    put("en/b.pot", 'msgid "Close"\nmsgstr ""\n')
    put("de/b.po", '#, fuzzy\nmsgid "Close"\nmsgstr "Nah"\n')
    source(a="Open", b="Open", c="Close")
    sync()
    assert target() == {"a": "Öffnen", "b": "Öffnen", "c": "CLOSE"}
    assert polib.pofile("de/b.po")[0].msgstr == "Nah"
    assert "another place" in first_row()["warnings"][0]


def test_an_array_gains_an_item():
    corrected(steps=(["Mix", "Bake"], ["Mischen", "Backen"]))
    source(steps=["Weigh", "Mix", "Bake"])
    assert sync().translated == 1
    assert target() == {"steps": ["WEIGH", "Mischen", "Backen"]}


def test_an_array_that_a_person_has_reordered_is_not_guessed_at():
    corrected(plans=(["Small 5", "Large 9"], ["Klein 5", "Gross 9"]))
    put("de/a.json", '{"plans": ["Gross 9", "Klein 5"]}')
    assert sync().ok
    source(plans=["Small 6", "Large 9"])
    assert "other places" in sync().failed["de/a.json"]
    source(plans=["Small 5", "Large 9"])
    put("de/a.json", '{"plans": ["Gross 9"]}')
    assert "other places" in sync().failed["de/a.json"]


@pytest.mark.parametrize("moves_target", [False, True])
def test_a_page_is_renamed_and_edited(moves_target):
    put("en/a.md", page("One.", "Two.", "Three."))
    sync()
    edit("de/a.md", "TWO.", "Zwei.")
    edit("de/a.md", "ONE.", "Hinweis.\n\nONE.")
    Path("en/a.md").unlink()
    if moves_target:
        Path("de/a.md").rename("de/b.md")
    put("en/b.md", page("One.", "Two.", "Four."))
    assert sync().translated == 1
    assert (get("de/b.md"), [each.name for each in Path("de").iterdir()]) == (
        page("Hinweis.", "ONE.", "Zwei.", "FOUR."),
        ["b.md"],
    )


def test_a_page_that_is_moved_with_its_translation_and_wholly_rewritten_is_stale():
    put("en/a.md", "One.\n")
    sync()
    Path("en/a.md").unlink()
    Path("de/a.md").rename("de/b.md")
    put("en/b.md", "Two.\n")
    assert check().stale == ["de/b.md"] and sync().ok and get("de/b.md") == "TWO.\n"


def test_an_array_that_is_first_seen_with_too_few_items_is_doubted_and_null_is_missing():
    source(plans=["Free 0", "Small 5"], quit="Quit")
    put("de/a.json", '{"plans": ["Klein 5"], "quit": null}')
    assert "plans[0]" in sync().failed["de/a.json"] and target()["quit"] == "QUIT"


def test_a_placeholder_that_was_translated_in_a_page_fails_a_check():
    put("en/a.md", "Hello {{ name }}, and welcome.\n")
    put("de/a.md", "Hallo {{ nome }}, und willkommen.\n")
    assert sync().ok and "lacks {{name}}" in check().failed["de/a.md"]
    assert sync(accept=["de/a.md"]).ok and check().ok


def test_the_memory_lists_only_what_people_have_approved():
    corrected(a=("Open", "Öffnen"), b=("Save", "Sichern"), c=("Quit", "Ende"), d=("Stop", None))
    put("en/b.pot", 'msgid "Close"\nmsgstr ""\n')
    put("de/b.po", '#, fuzzy\nmsgid "Close"\nmsgstr "Nah"\n')
    source(a="Open", c="Quit", d="Stop")
    edit("de/a.json", '"c": "Ende",', "")
    sync()
    memory = ProjectMemory()
    for name, record in Lock(Path()).of_language("de").items():
        memory.add(name, record.format, record.passages, ())
    pairs = {each.source_text: each.text for each in memory.approved()}
    assert pairs == {"Open": "Öffnen", "Save": "Sichern"}


def test_a_string_moves_to_another_android_file_with_a_correction_that_no_run_has_seen():
    file = "<resources>{}</resources>".format
    moving, other = '<string name="a">Tap <b>here</b></string>', '<string name="b">Stop</string>'
    put("en/strings.xml", file(moving + other))
    sync()
    edit("de/strings.xml", "TAP <b>HERE</b>", r"<i>Tipp\'</i> <b>hier</b> &amp; da")
    put("en/strings.xml", file(other))
    put("en/errors.xml", file(moving))
    assert sync(model=None).displaced == 0
    assert get("de/errors.xml") == file(r'<string name="a"><i>Tipp\'</i> <b>hier</b> &amp; da</string>')


@pytest.mark.parametrize("identifier", ["sku", "shelf"])
def test_a_table_follows_the_sources_prices_and_keeps_its_own(identifier):
    put("en/a.csv", f"{identifier},name,price\nA,Chair,40\nB,Desk,90\nC,Lamp,9\n")
    put("de/a.csv", f"{identifier};name;price;note\r\nA;Stuhl;40;x\r\nB;Tisch;85,50;\r\nC;Lampe;9;\r\n")
    sync(columns=["name"])
    put("en/a.csv", f"{identifier},name,price\nA,Chair,45\nB,Desk,90\nC,Lamp,9\nD,Rug,7\n")
    assert sync(columns=["name"]).translated == 1
    rows = "A;Stuhl;45;x", "B;Tisch;85,50;", "C;Lampe;9;", "D;RUG;7;"
    assert get("de/a.csv").split("\r\n")[1:-1] == list(rows)
    edit("en/a.csv", "B,Desk,90\n", "")
    sync(columns=["name"])
    assert "Tisch" not in get("de/a.csv") and "85,50" in get("dragoman.lock")


def test_a_source_is_absent_for_one_run():
    corrected(a=("Open", "Öffnen"), b=("Quit", None))
    put("en/b.md", page("One.", "Two."))
    put("en/c.md", "Stay.\n")
    sync()
    put("de/b.md", page("Eins.", "TWO."))
    sync()
    edit("de/b.md", "TWO", "Hinweis.\n\nTWO")
    before = {name: get(name) for name in ("en/a.json", "en/b.md", "de/b.md")}, target()
    for name in ("en/a.json", "en/b.md"):
        Path(name).unlink()
    assert "is gone" in sync().warnings[0]
    for name in ("en/a.json", "en/b.md"):
        put(name, before[0][name])
    sync()
    assert (get("de/b.md"), target()) == (before[0]["de/b.md"], before[1])
    assert "retired" not in get("dragoman.lock")


def test_a_change_is_reverted():
    corrected(a=("Save", "Sichern"))
    before = get("de/a.json")
    source(a="Save all")
    assert "has changed" in sync().warnings[0]
    assert target() == {"a": "SAVE ALL"}
    source(a="Save")
    sync(model=None)
    assert get("de/a.json") == before and "retired" not in get("dragoman.lock")


@pytest.mark.parametrize("name", ["a.json", "a.md"])
def test_an_old_version_of_the_target_is_put_back(name):
    put(f"en/{name}", '{"a": "One.", "b": "Two."}' if "json" in name else page("One.", "Two."))
    sync()
    old = get(f"de/{name}")
    edit(f"en/{name}", "Two", "Three")
    edit(f"de/{name}", "ONE", "Eins")
    sync()
    put(f"de/{name}", old)
    assert not check().ok
    assert sync().ok and get(f"de/{name}") == old.replace("TWO", "THREE") and "Eins." in get("dragoman.lock")


def texts_in(name, *texts):
    return json.dumps(dict(zip("abc", texts, strict=False))) if "json" in name else page(*texts)


@pytest.mark.parametrize("name", ["a.json", "a.md"])
@pytest.mark.parametrize("is_synced", [True, False])
@pytest.mark.parametrize("is_accepted", [False, True])
def test_the_machines_text_for_any_earlier_source_is_stale(name, is_synced, is_accepted):
    for verb in ("Keep", "Move", "Hide", "Delete"):
        put(f"en/{name}", texts_in(name, f"{verb} the backup.", "Good night."))
        if is_synced or verb != "Delete":
            sync()
    put(f"de/{name}", texts_in(name, "KEEP THE BACKUP.", "Gute Nacht."))
    assert not check().ok
    assert sync(accept=[f"de/{name}"] * is_accepted).ok and check().ok
    assert get(f"de/{name}") == texts_in(name, "DELETE THE BACKUP.", "Gute Nacht.")
    assert sync(redo="machine").translated == 1


@pytest.mark.parametrize("name", ["a.json", "a.md"])
def test_an_old_draft_gives_way_to_a_correction_unless_a_person_insists(name):
    for text in ("Keep it.", "Delete it."):
        put(f"en/{name}", texts_in(name, text))
        sync()
    put(f"de/{name}", texts_in(name, "Weg damit."))
    sync()
    put(f"de/{name}", old := texts_in(name, "KEEP IT."))
    assert sync(model=None).warnings and get(f"de/{name}") == texts_in(name, "Weg damit.")
    put(f"de/{name}", old)
    assert sync().ok and get(f"de/{name}") == old and "an earlier text" in check().failed[f"de/{name}"]
    assert sync(accept=[f"de/{name}"]).ok and check().ok and get(f"de/{name}") == old


@pytest.mark.parametrize("name", ["a.json", "a.md"])
def test_a_persons_text_is_known_after_several_changes_and_each_time_it_comes_back(name):
    put(f"de/{name}", old := texts_in(name, "Behalten."))
    for text in ("Keep it.", "Move it.", "Delete it."):
        put(f"en/{name}", texts_in(name, text))
        sync()
    for correction in ("Weg damit.", "Fort damit."):
        put(f"de/{name}", old)
        assert sync().ok and "an earlier text" in check().failed[f"de/{name}"]
        put(f"de/{name}", texts_in(name, correction))
        assert sync().ok and check().ok


@pytest.mark.parametrize("name", ["a.json", "a.md"])
def test_an_edit_that_was_made_before_the_source_changed_fails_by_its_numbers(name):
    put(f"de/{name}", texts_in(name, "Der Test dauert 14 Tage."))
    for days in (14, 30):
        put(f"en/{name}", texts_in(name, f"The trial lasts {days} days."))
        sync()
    for noun in ("Die Probe", "Der Versuch"):
        put(f"de/{name}", edited := texts_in(name, f"{noun} dauert 14 Tage."))
        assert "other numbers" in check().failed[f"de/{name}"]
        assert not sync().ok and get(f"de/{name}") == edited
        assert dragoman.export_review(f"{noun}.xlf") and "14 Tage" in get(f"{noun}.xlf")
    put(f"de/{name}", texts_in(name, "Der Versuch dauert 4 Wochen."))
    assert sync(accept=[f"de/{name}"]).ok
    edit(f"de/{name}", "Der Versuch", "Die Probe")
    assert sync().ok and check().ok


@pytest.mark.parametrize("name", ["a.json", "a.md"])
@pytest.mark.parametrize(
    ("first", "edited", "is_doubted"),
    [
        (None, "KEEP THE COPY.", True),
        (None, "DELETE THE COPY.", False),
        (None, "Weg damit.", False),
        ("Die Sicherung behalten.", "Die Kopie behalten.", True),
        ("Die Sicherung behalten.", "Die Sicherung behalten? DELETE.", False),
    ],
)
def test_a_rewording_of_the_translation_of_an_earlier_source_is_not_approved(name, first, edited, is_doubted):
    if first:
        put(f"de/{name}", texts_in(name, first))
    for verb in ("Keep", "Delete"):
        put(f"en/{name}", texts_in(name, f"{verb} the backup."))
        sync()
    put(f"de/{name}", texts_in(name, edited))
    assert sync().ok and get(f"de/{name}") == texts_in(name, edited)
    assert dragoman.export_review("r.xlf") == is_doubted


ENTRIES = {
    "a.json": lambda *words: json.dumps(dict(zip(words, words, strict=True))),
    "a.md": lambda *words: "".join(f"- {word}\n" for word in words),
    "a.po": lambda *words: "".join(f'msgid "{word}"\nmsgstr ""\n\n' for word in words),
}


@pytest.mark.parametrize("name", ENTRIES)
@pytest.mark.parametrize("is_corrected", [False, True])
def test_what_a_merge_brings_back_is_removed_again_unless_that_is_accepted(name, is_corrected):
    put(f"en/{name}", ENTRIES[name]("One", "Two", "Three"))
    sync()
    if is_corrected:
        put(f"de/{name}", get(f"de/{name}").replace("TWO", "Zwei").replace("#, fuzzy\n", ""))
        sync()
    old = get(f"de/{name}")
    put(f"en/{name}", ENTRIES[name]("One", "Three"))
    sync()
    for _ in range(2):
        assert check().ok
        put(f"de/{name}", old)
        assert [each.action for each in check().changes] == ["remove, since its source is gone"]
        assert sync(model=None).ok and "TWO" not in get(f"de/{name}") and "Zwei" not in get(f"de/{name}")
    assert ("Zwei" in get("dragoman.lock")) == is_corrected
    put(f"de/{name}", old)
    assert sync(accept=[f"de/{name}"]).ok and check().ok and get(f"de/{name}") == old


@pytest.mark.parametrize("name", ["a.json", "a.md"])
def test_a_translation_with_a_broken_placeholder_is_never_lent(name):
    put(f"en/{name}", texts_in(name, "Hi {{name}}."))
    put(f"de/{name}", texts_in(name, "Hallo {{nome}}."))
    put(f"en/b{name}", texts_in(name, "Hi {{name}}."))
    sync()
    assert get(f"de/b{name}") == texts_in(name, "HI {{name}}.")


def test_a_report_does_not_take_a_fuzzy_entry_for_a_persons():
    put("en/a.pot", 'msgid "Close"\nmsgstr ""\n')
    put("de/a.po", '#, fuzzy\nmsgid "Close"\nmsgstr "Nah"\n')
    assert first_row()["origin"] == "fuzzy"
    edit("de/a.po", "Nah", "Schließen")
    assert first_row()["origin"] == "person"


@pytest.mark.parametrize("name", ["a.json", "a.md"])
def test_accepting_a_file_does_not_vouch_for_the_machines_stale_text(name):
    put(f"en/{name}", texts_in(name, "Hi {{ name }}.", "Keep the file."))
    sync()
    put(f"de/{name}", texts_in(name, "Hallo.", "KEEP THE FILE."))
    edit(f"en/{name}", "Keep", "Delete")
    assert sync(accept=[f"de/{name}"]).translated == 1 and check().ok
    assert get(f"de/{name}") == texts_in(name, "Hallo.", "DELETE THE FILE.")


def steps(heading, text, count):
    return [each for at in range(1, count + 1) for each in (f"## {heading} {at}", f"{text} {at}.")]


@pytest.mark.parametrize(
    ("at", "removed", "added", "place"),
    [
        (6, 0, ["Hinweis."], "line 11 to line 13"),
        (10, 0, ["Hinweis."], "line 19 to line 21"),
        (8, 2, [], "line 15"),
        (5, 1, [], "line 11"),
    ],
)
def test_a_page_that_cannot_be_matched_is_named_where_it_parts_from_its_source(at, removed, added, place):
    put("en/a.md", page(*steps("Step", "Press", 5)))
    own = steps("Schritt", "Taste", 5)
    put("de/a.md", page(*own[:at], *added, *own[at + removed :]))
    assert f"near {place}," in sync().failed["de/a.md"]


@pytest.mark.parametrize("remark", ["<!-- gelesen -->\n", "<!-- gelesen -->\n\n"])
def test_a_comment_in_a_persons_page_is_no_paragraph(remark):
    put("en/a.md", page("Start.", "<!-- draft -->", "One.", "Two."))
    put("de/a.md", own := page("Anfang.", "<!-- draft -->", "Eins.", f"{remark}Zwei."))
    assert sync(model=None).ok and get("de/a.md") == own
    edit("en/a.md", "One", "Three")
    assert sync().ok and get("de/a.md") == own.replace("Eins", "THREE")


def test_a_page_that_was_never_matched_is_not_orphaned_when_its_source_is_renamed():
    put("en/a.md", page("One.", "Two."))
    put("de/a.md", own := page("Eins.", "Zwei.", "Drei."))
    assert not sync().ok
    Path("en/a.md").rename("en/b.md")
    assert "Rename it to de/b.md" in sync().failed["de/b.md"] and not check().ok
    assert get("de/a.md") == own and not Path("de/b.md").exists()
    Path("de/a.md").rename("de/b.md")
    put("en/b.md", page("One.", "Two.", "Three."))
    assert sync(model=None).ok and check().ok and get("de/b.md") == own


def test_a_page_that_was_never_matched_leaves_its_text_when_its_source_is_gone():
    put("en/a.md", page("One.", "Two."))
    put("de/a.md", page("Eins.", "Zwei.", "Drei."))
    sync()
    Path("en/a.md").unlink()
    put("en/b.md", page("Four."))
    assert "de/a.md" in sync().warnings[0]
    assert all(text in get("dragoman.lock") for text in ("Eins.", "Zwei.", "Drei."))


@pytest.mark.parametrize("name", ["a.json", "a.md"])
def test_a_persons_text_for_the_old_source_stays_if_it_is_put_back_but_fails_a_check(name):
    put(f"en/{name}", '{"a": "Save."}' if "json" in name else "Save.\n")
    put(f"de/{name}", old := get(f"en/{name}").replace("Save", "Sichern"))
    sync()
    edit(f"en/{name}", "Save", "Save it")
    sync()
    put(f"de/{name}", old)
    assert sync().ok and get(f"de/{name}") == old and "an earlier text" in check().failed[f"de/{name}"]
    assert sync(accept=[f"de/{name}"]).ok and check().ok


def test_a_deleted_translation_is_withdrawn_and_a_blank_one_stays():
    corrected(a=("Open", "Offen"), b=("Open", "Offen"), c=("Offer", "Angebot"))
    put("de/a.json", '{"b": "Offen", "c": ""}')
    sync()
    sync(redo="machine")
    assert target() == {"a": "OPEN", "b": "Offen", "c": ""}


@pytest.mark.parametrize("name", ["a.json", "a.md"])
def test_a_copy_of_the_source_counts_as_missing(name):
    texts = ["Save your work.", "Close the window.", "Quit"]
    for side in ("en", "de"):
        put(
            f"{side}/{name}",
            json.dumps(dict(zip("abc", texts, strict=True))) if "json" in name else page(*texts),
        )
    edit(f"de/{name}", "Quit", "Beenden")
    assert ["a copy of its source" in each.action for each in check().changes] == [True, True]
    assert sync().translated == 2
    assert "CLOSE THE WINDOW" in get(f"de/{name}") and "Beenden" in get(f"de/{name}")


def test_a_few_copies_stay_and_a_sentence_among_them_is_queued():
    sentence = "Turn it off and on."
    corrected(a=("Status",) * 2, b=(sentence,) * 2, c=("Yes", "Ja"), d=("No", "Nein"), e=("Or", "Oder"))
    assert (target()["a"], first_row()["translation"], check().ok) == ("Status", sentence, True)


def test_a_note_that_stood_there_is_no_translation_of_a_new_paragraph():
    put("en/a.md", page("One.", "Three."))
    sync()
    edit("de/a.md", "THREE", "Hinweis.\n\nTHREE")
    sync()
    edit("en/a.md", "Three", "Two.\n\nThree")
    sync()
    assert get("de/a.md") == page("ONE.", "TWO.", "Hinweis.", "THREE.")


@pytest.mark.parametrize("order", [(2, 1, 0), (1, 2, 0), (1, 0, 2)])
def test_a_list_keeps_a_persons_order_and_gets_the_new_price(order):
    def listed(*items):
        return page("PLANS.", "\n".join(f"- {items[at]}" for at in order), "END.")

    put("en/a.md", page("Plans.", "- Small 5\n- Medium 7\n- Large 9", "End."))
    sync()
    put("de/a.md", listed("SMALL 5", "MEDIUM 7", "LARGE 9"))
    assert sync().ok
    edit("de/a.md", "LARGE", "Gross")
    edit("de/a.md", "MEDIUM", "Mittel")
    sync()
    edit("en/a.md", "5", "6")
    assert sync().translated == 1
    assert get("de/a.md") == listed("SMALL 6", "Mittel 7", "Gross 9")


def test_a_section_that_is_moved_on_both_sides_stays_as_it_is():
    put("en/a.md", page("Start.", "## A", "One.", "## B", "Two."))
    sync()
    start, *sections = get("de/a.md").rstrip().split("\n\n")
    put("en/a.md", page("Start.", "## B", "Two.", "## A", "One."))
    put("de/a.md", expected := page(start, *sections[2:], *sections[:2]))
    assert sync(model=None).ok and get("de/a.md") == expected


def test_an_edit_is_not_given_to_one_of_several_new_paragraphs():
    put("en/a.md", page("One.", "Two."))
    sync()
    edit("de/a.md", "TWO", "Zwei")
    edit("en/a.md", "Two.", "New.\n\nTwo more.")
    assert "line 3" in sync().failed["de/a.md"] and not check().ok


def test_a_deleted_paragraph_comes_back_unless_that_is_accepted():
    put("en/a.html", "<ul><li>One</li><li>Two</li><li>Three</li></ul>")
    sync()
    whole = get("de/a.html")
    edit("de/a.html", "<li>ONE</li>", "")
    assert not check().ok and sync().translated == 1 and get("de/a.html") == whole
    edit("de/a.html", "<li>TWO</li>", "")
    sync(accept=["de/a.html"])
    edit("en/a.html", "Three", "Four")
    sync()
    assert get("de/a.html") == "<ul><li>ONE</li><li>FOUR</li></ul>"


def test_a_persons_plural_needs_no_form_for_millions():
    source(n_one="{{count}} file", n_other="{{count}} files")
    put("pt/a.json", own := '{"n_one": "um arquivo", "n_other": "{{count}} arquivos"}')
    assert run("en", "{lang}", "pt").unchanged == ["pt/a.json"]
    source(m_one="{{count}} file", m_other="{{count}} files")
    run("en", "{lang}", "pt", model=None)
    assert json.loads(get("pt/a.json")) == json.loads(own.replace('"n_', '"m_'))


def test_a_po_plural_comes_back_and_an_approval_is_a_persons_work():
    entry = 'msgctxt "{}"\nmsgid "%d file"\nmsgid_plural "%d files"\nmsgstr[0] "{}"\nmsgstr[1] "{}"\n'.format
    put("en/a.pot", entry("old", "", ""))
    sync()
    edit("de/a.po", "#, fuzzy\n", "# Checked.\n")
    sync()
    put("en/a.pot", entry("new", "", ""))
    sync(model=None, redo="machine")
    assert get("de/a.po").endswith("\n\n# Checked.\n" + entry("new", "%d FILE", "%d FILES"))


@pytest.mark.parametrize("name", ["a.json", "a.md"])
def test_redo_machine_never_touches_a_persons_text(name):
    class Better(Capitals):
        def segments(self, segments, journal=None):
            return (TranslatedSegment(("Besser.",)) for _ in segments)

    put(f"en/{name}", '{"a": "One.", "b": "Two."}' if "json" in name else page("One.", "Two."))
    sync()
    edit(f"de/{name}", "ONE", "Eins")
    expected = get(f"de/{name}").replace("TWO", "Besser")
    assert (sync(model=Better, redo="machine").translated, get(f"de/{name}")) == (1, expected)


@pytest.mark.parametrize(
    ("text", "translation", "fault"),
    [
        ("Hi {name}", "Hallo {nome}", "lacks {name}, and has {nome}"),
        ("%1$s of %2$d", "%2$d von %1$s", None),
        ("%s of %s", "von %s", "lacks %s"),
        ("100% done, {{n}} left", "100%ig, {{ n }} offen", None),
        ("{n, plural, one {item} other {# items}}", "{n, plural, one {Ding} other {# Dinge}}", None),
        (
            "{n, plural, one {item} other {# items}}",
            "{n, plural, eins {Ding} andere {# Dinge}}",
            "not a valid",
        ),
    ],
)
def test_a_check_names_a_broken_placeholder_until_it_is_accepted(text, translation, fault):
    corrected(key=(text, translation))
    assert sync().ok and check().ok == (fault is None)
    if fault:
        source(key=text, new="New")
        assert (
            check().failed["de/a.json"].startswith("de/a.json, key: ")
            and fault in check().failed["de/a.json"]
        )
        sync(accept=["de/a.json"])
        assert check().ok and target()["key"] == translation


def test_a_check_fails_on_what_it_cannot_read_or_match(monkeypatch):
    def scandir(path, real=os.scandir):
        if str(path) == "en/private":
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    put("en/private/a.md", "One.\n")
    put("en/b.md", page("One.", "Two."))
    put("de/b.md", page("Eins.", "Zwei.", "Drei."))
    monkeypatch.setattr(os, "scandir", scandir)
    assert list(check().failed) == list(sync().failed) == ["en/private", "de/b.md"]
    assert list(sync(accept=["de/b.md"]).failed) == ["en/private"]
    edit("en/b.md", "Two", "Three")
    assert "de/b.md" in check().failed


def test_a_dry_run_shows_the_plan(capsys):
    corrected(a=("Open", "Öffnen"), b=("Save", None), c=("Quit", None))
    source(z="Open", b="Save all")
    before = everything()
    with standing_in(None):
        assert main(["sync", "en", "{lang}", "--to", "de", "--dry-run"]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "de/a.json, z: take a person's earlier translation, since it is new",
        "de/a.json, b: translate, since its source has changed",
        "de/a.json, a: remove, since its source is gone",
        "de/a.json, c: remove, since its source is gone",
        "Files: 1 stale. 0 passages translated.",
    ]
    assert everything() == before


@pytest.mark.parametrize("arguments", [(), ("../en", "../{lang}", "de")])
def test_the_lock_file_is_found_from_a_subfolder(arguments, monkeypatch):
    put("dragoman.toml", 'to = ["de"]\n[[files]]\nsource = "en"\ntarget = "{lang}"\n')
    corrected(a=("Save", None))
    source(a="Quit")
    monkeypatch.chdir("de")
    assert run(*arguments).written == ["a.json"]
    monkeypatch.chdir("..")
    assert (target(), run(check=True).ok, [each.name for each in Path("de").iterdir()]) == (
        {"a": "QUIT"},
        True,
        ["a.json"],
    )


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("git"), reason="git merges the branches.")
@pytest.mark.parametrize("is_adjacent", [False, True])
def test_two_branches_change_different_keys(is_adjacent):
    def change(text, new, translation):
        edit("en/a.json", text, new)
        sync()
        edit("de/a.json", new.upper(), translation)
        sync()
        git("commit", "-qam", "Change")

    corrected(a=("One", "Eins"), b=("Two", "Zwei"), c=("Three", "Drei"))
    (
        git("init", "-qb", "main"),
        git("add", "-A"),
        git("commit", "-qm", "Start"),
        git("checkout", "-qb", "other"),
    )
    change("One", "First", "Erstens")
    git("checkout", "-q", "main")
    change(*(("Two", "Second", "Zweitens") if is_adjacent else ("Three", "Third", "Drittens")))
    assert git("merge", "other") == is_adjacent
    assert "<<<" not in get("dragoman.lock")
    if is_adjacent:  # Someone takes one side of the target, and both changes of the source.
        git("checkout", "--ours", "de/a.json")
        source(a="First", b="Second", c="Three")
    sync(model=None)
    if is_adjacent:
        assert (first_row()["translation"], first_row()["earlier"], target()["b"]) == (
            "Eins",
            "Erstens",
            "Zweitens",
        )
    else:
        assert target() == {"a": "Erstens", "b": "Zwei", "c": "Drittens"}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("git"), reason="git merges the branches.")
@pytest.mark.parametrize("lock", ["markers", "union", "--ours", "--theirs"])
@pytest.mark.parametrize("name", ["a.md", "a.properties"])
def test_two_branches_add_at_one_place(name, lock):
    def add(text, translation=None):
        put(f"en/{name}", get(f"en/{name}") + (f"\n{text}\n" if name == "a.md" else f"{text[:3]}={text}\n"))
        sync()
        if translation:
            edit(f"de/{name}", text.upper(), translation)
            sync()
        git("add", "-A")
        git("commit", "-qm", "Add")

    put(
        ".gitattributes",
        "/en/* merge=union\n/de/* merge=union\n" + "*.lock merge=union\n" * (lock == "union"),
    )
    put(f"en/{name}", "")
    git("init", "-qb", "main")
    add("First of all.")
    git("checkout", "-qb", "other")
    add("Then this.", "Dann dies.")
    git("checkout", "-q", "main")
    add("And that.")
    assert git("merge", "other") == (lock != "union")
    if lock.startswith("--"):
        git("checkout", lock, "dragoman.lock")
    for side in ("en", "de") if name == "a.md" else ():  # git takes the two blank lines for one.
        put(f"{side}/{name}", page(*filter(None, get(f"{side}/{name}").split("\n"))))
    merged, result = get(f"de/{name}"), sync(model=None)
    assert get(f"de/{name}") == merged and "<<<" not in get("dragoman.lock")
    assert result.ok == (name != "a.md" or not lock.startswith("--"))  # Or a paragraph is of unknown origin.
    if not lock.startswith("--"):
        assert sync(redo="machine").translated == 2
