"""A review goes out in one file, and comes back as a person has saved it."""

import contextlib
import json
import re
import tomllib
import zipfile
from pathlib import Path

import openpyxl
import polib
import pytest
import yaml
from support.samples import EDITABLE, SAMPLES, TABLES
from support.syncing import edit, everything, get, put, run

from dragoman import DragomanError, DragomanWarning, export_review, import_review
from dragoman.cli.main import main


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sync(**settings):
    return run("en", "{lang}", "de", **settings)


def source(**messages):
    put("en/a.json", json.dumps(messages, indent=1))


def rows():
    export_review("r.xlsx")
    headings, *values = openpyxl.load_workbook("r.xlsx").active.values
    return [dict(zip(headings, row, strict=True)) for row in values]


def saved(answers):
    """With the columns in another order, and a title above them."""
    book, names = openpyxl.Workbook(), sorted(answers[0])
    for row in [["Review"], names, *([each[name] for name in names] for each in answers)]:
        book.active.append(row)
    book.save("r.xlsx")


@pytest.mark.slow
@pytest.mark.parametrize("format", EDITABLE)
def test_corrections_and_approvals_come_back_into_every_format(format):
    sample, settings = SAMPLES[format], {"columns": ["text"] * (format in TABLES)}
    put(f"en/a{sample.suffix}", sample.write(["The *red* dog barks.", "The bird sings.", "The cat sleeps."]))
    sync(**settings)
    dog, bird, cat = rows()
    dog["Translation"] = dog["Translation"].replace("RED", "rote").replace("DOG", "Hund & Co")
    saved([bird | {"Approved": "x"}, dog])
    result = import_review("r.xlsx")
    assert (result.corrected, result.approved, result.rejected) == (1, 1, [])
    expected = sample.shown(["THE *rote* Hund & Co BARKS.", "THE BIRD SINGS.", "THE CAT SLEEPS."])
    assert sample.read(Path(f"de/a{sample.suffix}").read_bytes()) == expected
    assert [row["ID"] for row in rows()] == [cat["ID"]]
    before = everything()
    assert sync(redo="machine", **settings).translated == 1 and everything() == before


def test_the_most_doubtful_come_first_with_their_reasons():
    source(a="Open", b="Save", c="Hi {name}", d="Quit", e="Fine")
    put("de/a.json", '{"b": "Sichern", "c": "Hallo {nome}", "d": "Beenden", "e": "Gut"}')
    sync()
    source(a="Open", b="Save all", c="Hi {name}", d="Quit", e="Fine", f="Quit")
    sync()
    found = [(row["Place"], row["Reason"].split(".")[0], row["Earlier translation"]) for row in rows()]
    assert found == [
        ("de/a.json, b", "This has replaced a person's translation", "Sichern"),
        ("de/a.json, c", "This lacks {name}, and has {nome}, unlike its source", None),
        ("de/a.json, f", "This is a person's translation of the same text in another place", None),
        ("de/a.json, a", "A model wrote this", None),
    ]


def test_a_row_that_cannot_be_applied_is_named_and_the_rest_go_in(capsys):
    source(a="Open", b="Save", c="Hi {name}", d="Quit", e="Stop")
    sync()
    own = ["Öffnen", "Sichern", "Hallo {nome}", "Beenden", "Halt"]
    saved([row | {"Translation": text} for row, text in zip(rows(), own, strict=True)])
    edit("en/a.json", "Save", "Save all")
    edit("de/a.json", "QUIT", "Schluss")
    with pytest.raises(DragomanError, match="has not been imported"):
        export_review("r.xlsx")
    assert main(["review", "import", "r.xlsx"]) == 1
    assert sorted(re.findall(r"json, (\w)\): (\w+ \w+ \w+)", capsys.readouterr().err)) == [
        ("b", "its source has"),
        ("c", "its translation lacks"),
        ("d", "someone else has"),
    ]
    assert list(json.loads(get("de/a.json")).values()) == ["Öffnen", "SAVE", "HI {name}", "Schluss", "Halt"]
    assert sync().translated == 1


def test_a_correction_follows_a_key_that_was_renamed_meanwhile():
    source(a="Open")
    sync()
    saved([rows()[0] | {"Translation": "Öffnen"}])
    source(b="Open")
    sync()
    assert import_review("r.xlsx").ok and json.loads(get("de/a.json")) == {"b": "Öffnen"}


def test_a_correction_that_would_break_a_page_is_named():
    put("en/a.md", "See [this](a.md).\n\nOne.\n\nTwo.\n")
    sync()
    own = ["Siehe dies.", "Eins.\n\nMehr.", "Zwei."]
    saved([row | {"Translation": text} for row, text in zip(rows(), own, strict=True)])
    assert len(import_review("r.xlsx").rejected) == 2
    assert get("de/a.md") == "SEE [THIS](a.md).\n\nONE.\n\nZwei.\n"


@pytest.mark.parametrize("name", ["r.xlsx", "r.xlf"])
def test_any_text_stays_text_and_an_untouched_review_changes_nothing(name):
    source(a="=SUM(A1) is it", b="+1 more", c="@all here", d=" Bell\x07 a_x000D_b\r\nnext <b> & ", e="#N/A")
    sync(format="json")
    before = everything()
    assert export_review(name) >= 4
    if name == "r.xlsx":
        assert not re.search(rb'<f[ >]|t="e"', zipfile.ZipFile(name).read("xl/worksheets/sheet1.xml"))
    result = import_review(name)
    assert (result.ok, result.corrected, result.approved) == (True, 0, 0)
    assert everything().items() >= before.items()


def test_xliff_comes_back_with_its_states_and_a_plural_loses_its_fuzzy_mark(monkeypatch):
    plural = 'msgid "One file"\nmsgid_plural "%d files"\nmsgstr[0] ""\nmsgstr[1] ""\n\n'
    put("en/a.pot", plural + 'msgid "Yes"\nmsgstr ""\n\nmsgid "No"\nmsgstr ""\n')
    run("en", "{lang}", ["de", "fr"])
    assert main(["review", "export", "r.xlf", "--to", "de"]) == 0
    edit("r.xlf", ">%d FILES<", '><mrk mtype="seg" mid="1">%d Dateien</mrk><')
    edit("r.xlf", 'needs-review-translation">YES', 'final">YES')
    monkeypatch.chdir("en")
    assert main(["review", "import", "../r.xlf"]) == 0
    found = [(each.msgstr or each.msgstr_plural, each.fuzzy) for each in polib.pofile("../de/a.po")]
    assert found == [({0: "ONE FILE", 1: "%d Dateien"}, False), ("YES", False), ("NO", True)]
    assert export_review("../r.xlf") == 1 + 4


def test_an_approval_settles_a_translation_that_failed_its_check():
    source(a="At 7 pm")
    sync()
    source(a="At 8 pm")
    edit("de/a.json", "AT 7 PM", "Um 9")
    assert not sync().ok
    saved([rows()[0] | {"Approved": "yes"}])
    assert import_review("r.xlsx").approved == 1 and sync(check=True).ok


def test_a_review_replaces_no_other_file():
    put("en/a.xlf", SAMPLES["xliff"].write(["One."]))
    sync()
    put("notes.xlsx", "mine")
    for name in ("de/a.xlf", "notes.xlsx"):
        with pytest.raises(DragomanError, match="not a review"):
            export_review(name)


@pytest.mark.parametrize(
    "change",
    [
        {"Translation": "Hallo {nome}"},
        {"Source": "Hallo {name}"},
        {"ID": "x", "Translation": "Hallo"},
        {"Mine": "Du?"},
    ],
)
def test_an_export_never_replaces_words_that_the_project_lacks(change):
    source(a="Hi {name}")
    sync()
    saved([rows()[0] | change])
    for _ in range(2):
        before = Path("r.xlsx").read_bytes()
        with pytest.raises(DragomanError, match=r"another (file|name)"):
            export_review("r.xlsx")
        assert Path("r.xlsx").read_bytes() == before
        import_review("r.xlsx")


@pytest.mark.parametrize("is_imported", [False, True])
def test_a_correction_of_an_old_source_is_replaced_only_once_it_is_in_the_lock_file(is_imported):
    source(a="Open")
    sync()
    export_review("r.xlf")
    edit("r.xlf", ">OPEN<", ">Öffnen<")
    assert not is_imported or import_review("r.xlf").corrected
    source(a="Open all")
    sync()
    with contextlib.nullcontext() if is_imported else pytest.raises(DragomanError, match="not been imported"):
        export_review("r.xlf")
    assert "Öffnen" in get("dragoman.lock" if is_imported else "r.xlf")


@pytest.mark.parametrize("column", ["Reason", "Earlier translation"])
def test_a_remark_over_dragomans_own_words_is_shown_and_never_replaced(column):
    source(a="Open", b="Save")
    sync()
    first, second = rows()
    saved([first | {column: "A verb?", "Translation": "Öffnen"}, second | {column: None}])
    with pytest.warns(DragomanWarning, match=r"a\.json, a\) has a remark.*A verb\?") as caught:
        assert import_review("r.xlsx").corrected == 1
    assert len(caught) == 1
    with pytest.raises(DragomanError, match="notes"):
        export_review("r.xlsx")


def test_an_export_keeps_a_translators_note():
    source(a="Open")
    sync()
    export_review("r.xlf")
    edit("r.xlf", "</target>", "</target><note>A verb?</note>")
    with pytest.raises(DragomanError, match="notes"):
        export_review("r.xlf")


@pytest.mark.parametrize("title", ["Guia: primeiros passos", 'O "guia" #1', "2024", "[Novo] d'água"])
@pytest.mark.parametrize(
    "front",
    [
        "---\ntitle: Start\n---",
        "---\ntitle: 'Start'\n---",
        "---\ntitle: >-\n  Start\n---",
        '+++\ntitle = "Start"\n+++',
    ],
)
def test_a_value_of_front_matter_is_reviewed_as_plain_text(front, title):
    put("en/a.md", front + "\n")
    sync()
    export_review("r.xlf")
    edit("r.xlf", ">START<", f">{title}<")
    assert import_review("r.xlf").corrected == 1
    parse = yaml.safe_load if front.startswith("-") else tomllib.loads
    assert parse(get("de/a.md")[4:-4]) == {"title": title}
    assert sync(check=True).ok and export_review("r.xlf") == 0


def test_the_syntax_of_a_format_holds_in_a_review_and_in_a_check():
    put("en/a.properties", "a=Water from {0}\n")
    message = '<message numerus="yes"><source>%n layer(s)</source><translation type="unfinished"/></message>'
    put("en/a.ts", f'<TS version="2.1"><context><name>M</name>{message}</context></TS>')
    sync()
    saved([row | {"Translation": "Lagen" if "%n" in row["Source"] else "Gibt's {0}"} for row in rows()])
    java, qt = sorted(import_review("r.xlsx").rejected, key=lambda each: "a.ts" in each)
    assert "apostrophe" in java and "lacks %n" in qt
    put("de/a.properties", "a=Gibt's {0}\n")
    put("de/a.ts", get("de/a.ts").replace("%n LAYER", "Lage").replace(' type="unfinished"', ""))
    failed = sync(check=True).failed
    assert "apostrophe" in failed["de/a.properties"] and "lacks %n" in failed["de/a.ts"]
