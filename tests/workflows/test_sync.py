"""Which files a sync reads, writes and removes, and its lock file."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from support.syncing import Capitals, edit, everything, get, put, run, standing_in

import dragoman
from dragoman.cli.main import main
from dragoman.errors import DragomanError
from dragoman.workflows.sync.project import filled


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put("en/a.md", "One.\n\nTwo.\n")


def sync(to="de", **settings):
    return run("en", "{lang}", to, **settings)


def no_model(language):
    raise AssertionError("A model was loaded.")


def test_a_folder_is_translated_or_copied_and_a_second_run_changes_nothing():
    copied = {
        "img/a.png": b"\x89PNG\0",
        "b.rst": b"Title\n=====\n",
        "CNAME": b"example.com",
        "empty.css": b"",
        "package.json": b'{"scripts": {"build": "vite build"}}',
    }
    for name, content in (copied | {".git/x.md": b"x", "~$a.docx": b"x", "a.md~": b"x"}).items():
        put(f"en/{name}", content)
    result = sync(["de", "fr"])
    assert (result.written, result.translated, result.ok) == (["de/a.md", "fr/a.md"], 4, True)
    before = everything()
    made = {name[3:]: content for name, content in before.items() if name.startswith("de/")}
    assert made == copied | {"a.md": b"ONE.\n\nTWO.\n"}
    assert len(sync(["de", "fr"], model=no_model).unchanged) == 12
    assert everything() == before


def test_a_check_names_what_is_stale_and_changes_nothing():
    put("en/gone.md", "Old.\n")
    assert sync(check=True, model=no_model).stale == ["de/a.md", "de/gone.md"]
    assert sorted(path.name for path in Path().iterdir()) == ["en"]
    sync()
    edit("de/a.md", "ONE", "Eins")
    assert sync(check=True, model=no_model).ok
    edit("en/a.md", "Two", "Three")
    put("en/new.png", b"\0")
    Path("en/gone.md").unlink()
    before = everything()
    assert sync(check=True, model=no_model).stale == ["de/a.md", "de/new.png", "de/gone.md"]
    assert everything() == before


def test_a_target_inside_the_source_is_never_a_source():
    for language in ("de", "fr", "de"):
        run("en", "en/{lang}", language, report="en/report.html")
    assert set(everything()) == {"dragoman.lock", "en/a.md", "en/de/a.md", "en/fr/a.md", "en/report.html"}


@pytest.mark.parametrize(
    ("source", "target", "to", "message"),
    [
        ("en", "{lang}", "en", "written over"),
        ("en/a.md", "{lang}/a.md", "en", "written over"),
        ("en", "out", "de", "must hold {lang}"),
        ("en", "{lang}", "../x", "not a language"),
        ("en", "{lang}", (), "Name the languages"),
        ("nowhere", "{lang}", "de", "does not exist"),
        (None, None, "de", "no dragoman.toml"),
    ],
)
def test_mistakes_are_refused_before_any_write(source, target, to, message):
    with pytest.raises(DragomanError, match=message):
        run(source, target, to)
    assert list(everything()) == ["en/a.md"]


def test_links_lead_no_write_onto_a_source_or_out_of_the_target():
    for name in ("en/b.md", "en/c.md", "en/img/p.png", "outside.md"):
        put(name, "Words.\n")
    Path("de").mkdir()
    Path("de/b.md").symlink_to("../en/a.md")
    Path("de/c.md").symlink_to("../outside.md")
    Path("de/img").symlink_to("../en/img")
    Path("en/loop").symlink_to(".")
    Path("en/linked.md").symlink_to("../outside.md")
    result = sync()
    assert (list(result.failed), result.written) == (["de/b.md", "de/c.md"], ["de/a.md", "de/linked.md"])
    assert (get("outside.md"), get("en/a.md")) == ("Words.\n", "One.\n\nTwo.\n")
    assert "en/loop is a link" in result.warnings[0]


def test_one_bad_file_is_named_and_the_rest_is_done():
    put("en/0.docx", b"not an archive")
    result = sync()
    assert "en/0.docx" in result.failed["de/0.docx"]
    assert result.written == ["de/a.md"]


def test_a_removed_source_takes_its_target_along_but_not_the_corrections():
    put("en/old/b.md", "Three.\n\nFour.\n")
    sync(["de", "fr"])
    edit("de/old/b.md", "FOUR", "Vier")
    put("de/own.md", "Nur hier.\n")
    Path("en/old/b.md").unlink()
    assert sync(report="r.json").removed == ["de/old/b.md"]
    assert not Path("de/old").exists()
    assert Path("de/own.md").exists()
    assert Path("fr/old/b.md").exists()
    assert "Vier." in get("dragoman.lock")
    assert "THREE" not in get("dragoman.lock")
    sync(report="r.json")
    assert json.loads(get("r.json"))["passages"][0]["earlier"] == "Vier."


def test_an_edited_copy_is_left_alone_until_it_is_accepted():
    put("en/shot.png", b"\0english")
    sync()
    put("de/shot.png", b"\0deutsch")
    assert sync().ok
    put("en/shot.png", b"\0english 2")
    assert "--accept de/shot.png" in sync().failed["de/shot.png"]
    assert sync(accept=["de/shot.png"]).ok
    assert sync(check=True).ok
    assert get("de/shot.png") == "\0deutsch"


def test_an_edit_during_the_translation_is_not_overwritten():
    class Slow(Capitals):
        def segments(self, *arguments):
            edit("de/a.md", "ONE", "Eins")
            return super().segments(*arguments)

    sync()
    edit("en/a.md", "Two", "Three")
    assert "was edited while" in sync(model=Slow).failed["de/a.md"]
    sync()
    assert get("de/a.md") == "Eins.\n\nTHREE.\n"


@pytest.mark.filterwarnings("ignore")
def test_two_syncs_at_once_keep_each_others_records():
    second = threading.Thread(target=lambda: dragoman.sync("en", "{lang}", to="fr"))

    def model(language):
        if language == "de":
            second.start()
            second.join(0.2)
            assert second.is_alive()
        return Capitals(language)

    with standing_in(model):
        dragoman.sync("en", "{lang}", to="de")
        second.join()
    assert {row[0] for row in json.loads(get("dragoman.lock"))["records"] if row} == {"de", "fr"}


@pytest.mark.parametrize(
    ("pattern", "language", "path"),
    [
        ("res/values-{lang}/strings.xml", "pt-BR", "res/values-pt-rBR/strings.xml"),
        ("values-{lang}", "zh-Hant", "values-b+zh+Hant"),
        ("values-{lang}", "es-419", "values-b+es+419"),
        ("values-{lang}", "de", "values-de"),
        ("values-{lang}", "he", "values-iw"),
        ("values-{lang}", "id-ID", "values-in-rID"),
        ("values-{lang}", "fil", "values-fil"),
        ("{lang}/m_{locale}.properties", "pt-BR", "pt-BR/m_pt_BR.properties"),
    ],
)
def test_each_platform_gets_its_spelling_of_a_language(pattern, language, path):
    assert filled(pattern, language) == path


def test_dragoman_toml_lists_the_project():
    for name in ("en/drafts/b.md", "en/robots.txt", "notes.txt"):
        put(name, "Words.\n")
    put(
        "dragoman.toml",
        'from = "en"\nto = ["de"]\n'
        '[[files]]\nsource = "en"\ntarget = "{lang}"\nexclude = ["drafts"]\ncopy = ["robots.txt"]\n'
        '[[files]]\nsource = "notes.txt"\ntarget = "notes.{lang}.txt"\nto = ["fr"]\n',
    )
    assert run(to="fr").written == ["fr/a.md", "notes.fr.txt"]
    result = run()
    assert (result.written, result.copied) == (["de/a.md"], ["de/robots.txt"])
    edit("dragoman.toml", "exclude", "exlude")
    with pytest.raises(DragomanError, match=r"dragoman\.toml.*Did you mean 'exclude'"):
        run()


def test_a_damaged_or_newer_lock_file_is_refused():
    for content, message in [("<<<<<<< HEAD\n", "is damaged"), ('{"format": 3}', "Update Dragoman")]:
        put("dragoman.lock", content)
        with pytest.raises(DragomanError, match=message):
            sync()
        assert get("dragoman.lock") == content


@pytest.mark.slow
def test_the_command_counts_and_a_check_fails_without_a_model(capsys):
    sync()
    command = ["sync", "en", "{lang}", "--to", "de", "--model", "no/such/model"]
    assert main(command) == 0
    assert capsys.readouterr().out == "Files: 1 unchanged. 0 passages translated.\n"
    edit("en/a.md", "Two", "Three")
    done = subprocess.run(
        [sys.executable, "-m", "dragoman", *command, "--check"], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.splitlines()[0]) == (1, "stale: de/a.md")


def test_a_real_model_with_a_memory_and_a_report(t5_small):
    put("en/a.md", "The house is wonderful.\n\nSave your work.\n")
    put("memory.de.tsv", "en\tde\nSave your work.\tSichere deine Arbeit.\n")
    settings = {"model": "google-t5/t5-small", "memory": "memory.{lang}.tsv", "report": "r.json"}
    assert dragoman.sync("en", "{lang}", to="de", **settings).translated == 2
    assert get("de/a.md") == "Das Haus ist wunderbar.\n\nSichere deine Arbeit.\n"
    assert [row["origin"] for row in json.loads(get("r.json"))["passages"]] == ["model", "memory"]


def test_a_renamed_source_takes_its_corrections_along():
    sync()
    edit("de/a.md", "ONE", "Eins")
    Path("en/a.md").rename("en/b.md")
    assert sync(check=True).stale == ["de/b.md", "de/a.md"]
    assert sync(model=no_model).removed == ["de/a.md"]
    edit("en/b.md", "Two", "Three")
    sync()
    assert get("de/b.md") == "Eins.\n\nTHREE.\n"
