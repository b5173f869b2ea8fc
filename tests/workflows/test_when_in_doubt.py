"""Only what is known to be prose, or a format that is read, is translated."""

import json
from pathlib import Path

import pytest
from support.models import random_model
from support.syncing import edit, get, put, run

from dragoman import DragomanError, Translator, translate_file
from dragoman.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")

UNKNOWN = {
    "a.rst": "Title\n=====\n",
    "a.PY": "print(1)\n",
    "a.ts": "let a = 1\n",
    "a.ftl": "hello = Hello\n",
    "a.lua": "local a = 1\n",
    "a.pl": "use strict;\n",
    "a.resx": "<root/>\n",
    "a.never-seen": "Words.\n",
    "feed": '<?xml version="1.0"?><feed/>\n',
    "build": "#!/bin/sh\necho done\n",
}
DATA = {
    "LICENSE": "You may use this as you like.\n",
    "requirements.txt": "# What the site needs to be built.\nsphinx>=7\nfuro\nmyst-parser==2.0\n",
    "plain/requirements.txt": "flask\nnumpy\n",
    "robots.txt": "# Keep robots out of the drafts.\nUser-agent: *\nDisallow: /drafts/\n",
    "open/robots.txt": "User-agent: *\nAllow: /\nSitemap: https://example.org/sitemap.xml\n",
    "CMakeLists.txt": "project(demo)\nadd_executable(demo main.c)\n",
    "openapi.yaml": "openapi: 3.0.0\ninfo:\n  title: Pet shop\n  description: All about the pets.\npaths:\n"
    "  /pets:\n    get:\n      summary: List the pets\n      description: Gives every pet.\n",
    "site.webmanifest.json": '{"name": "My Site", "start_url": "/", "display": "standalone"}',
    "_category_.json": '{"label": "Guides", "position": 2}',
    "package.json": '{"type": "module"}',
    "mkdocs.yml": "site_name: My Site\nnav:\n  - Home: index.md\n  - About us: about.md\n",
    "gradle.properties": "org.gradle.jvmargs=-Xmx2g\nandroid.useAndroidX=true\n",
}
TEXTS = {
    "notes.txt": "Dear Ann,\n\n- See https://example.org/a_b for the 2 files.\n- Run setup.py now.\n",
    "chat.txt": "see you at the station\nok\n",
    "labels.json": '{"save": "Save", "or": "or", "mail": "E-mail", "site": "https://example.org"}',
    "lower.json": '{"yes": "yes", "files": "{{count}} files", "unit": "miles"}',
    "package.yml": "title: Your package\nsent: It has been sent.\n",
    "rails.yml": "en:\n  precision: 2\n  strip: true\n  hello: Hello\n",
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return str(random_model(tmp_path_factory.mktemp("model")).path)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(model, capfd):
    def command(*words):
        status = main(["translate", "--model", model, "--beam", "1", *words])
        return status, *capfd.readouterr()

    return command


@pytest.mark.parametrize("name", UNKNOWN)
def test_a_named_file_of_no_known_format_is_refused_on_every_front(command, model, name):
    put(name, UNKNOWN[name])
    status, output, said = command("-i", name)
    assert (status, output) == (1, "") and name in said and "--format text" in said
    assert ("Sphinx" in said) == (name == "a.rst")
    with pytest.raises(DragomanError, match="not in a format"):
        translate_file(Translator(model), name, "out")
    assert "not in a format" in run(name, "out.{lang}", "de").failed["out.de"]
    assert not list(Path().glob("out*"))
    assert command("-i", name, "--format", "text")[0] == 0
    assert run(name, "out.{lang}", "de", format="text").written == ["out.de"]


@pytest.mark.parametrize("name", ["talk.mp3", "film.MKV"])
def test_a_recording_is_sent_to_the_command_that_hears_it(command, name):
    put(name, "Sound.")
    status, _, said = command("-i", name)
    assert status == 1 and "dragoman transcribe" in said


@pytest.mark.parametrize("name", ["a.txt", "README", "news.en", "news.eng"])
def test_a_named_file_is_prose_by_its_suffix(command, name):
    put(name, "1\n")
    assert command("-i", name) == (0, "1\n", "")
    assert run(name, "out.{lang}", "de").ok


def test_a_languages_suffix_is_prose_in_that_language():
    put("news.pl", "Pociąg odjeżdża o dziesiątej wieczorem.\n")
    put("news.lua", "Muoyo.\n")
    assert run("news.pl", "a.{lang}", "de").written == ["a.de"]
    assert run("news.lua", "b.{lang}", "de", source_language="lua").written == ["b.de"]
    assert "--from pl" in run("news.pl", "c.{lang}", "de", source_language="en").failed["c.de"]


def test_an_android_file_with_a_doctype_is_read_as_one():
    file = '<?xml version="1.0"?>\n<!DOCTYPE resources>\n<resources><string name="a">{}</string></resources>'
    put("errors.xml", file.format("Stop"))
    run("errors.xml", "{lang}.xml", "de")
    assert get("de.xml") == file.format("STOP")


def test_a_table_needs_its_columns(command):
    put("a.csv", "id,name\n1,Chair\n")
    status, output, said = command("-i", "a.csv")
    assert (status, output) == (1, "") and "--columns" in said and "'id', 'name'" in said
    assert "'id', 'name'" in run("a.csv", "{lang}.csv", "de").failed["de.csv"]


@pytest.mark.parametrize("columns", [["name"], ["2"]])
@pytest.mark.parametrize("row", ["2,Desk, oak,90", "Desk,90", "2,Desk, oak,"])
def test_a_ragged_row_is_refused_with_its_line(row, columns):
    put("a.csv", f"id,name,price\n1,Chair,40\n{row}\n3,Lamp,9\n")
    assert "a.csv, line 3 has" in run("a.csv", "{lang}.csv", "de", columns=columns).failed["de.csv"]


def test_titles_notes_and_spare_separators_make_no_table_ragged():
    put("a.csv", "Prices\nid,name,price\n1,Chair,40,\n\n2,Desk,,\nend\n")
    run("a.csv", "{lang}.csv", "de", columns=["name"])
    assert get("de.csv") == "Prices\nid,name,price\n1,CHAIR,40,\n\n2,DESK,,\nend\n"


def test_in_a_folder_only_what_plainly_holds_text_is_translated():
    for name, content in (DATA | TEXTS).items():
        put(f"en/{name}", content)
    result = run("en", "{lang}", ["de", "fr"])
    assert {name[3:] for name in result.written} == set(TEXTS)
    for name, content in DATA.items():
        assert get(f"de/{name}") == content
        [note] = [each for each in result.warnings if each.startswith(f"en/{name} ")]
        assert f'translate = ["{name}"]' in note
    assert run("en", "{lang}", ["de", "fr"]).warnings == []


def configure(names):
    put("dragoman.toml", f'[[files]]\nsource = "en"\ntarget = "{{lang}}"\ntranslate = {json.dumps(names)}')


def test_the_setting_has_a_doubtful_file_translated():
    put("en/LICENSE", "Use it.\n")
    put("en/a.css", "a {}\n")
    run("en", "{lang}", "de")
    configure(["*"])
    assert run(to="de").written == ["de/LICENSE"]
    assert (get("de/LICENSE"), get("de/a.css")) == ("USE IT.\n", "a {}\n")


def test_no_copy_replaces_a_persons_edits_to_what_used_to_be_translated():
    for name in "ab":
        put(f"en/{name}.json", DATA["_category_.json"])
    configure(["*"])
    run(to="de")
    edit("de/a.json", "GUIDES", "Anleitungen")
    configure([])
    result = run(to="de")
    assert (result.ok, result.copied, result.unchanged) == (True, ["de/b.json"], ["de/a.json"])
    edit("en/a.json", "2", "3")
    assert list(run(to="de").failed) == ["de/a.json"]
    configure(["a.json"])
    assert run(to="de").ok
    assert json.loads(get("de/a.json")) == {"label": "Anleitungen", "position": 3}


def test_a_damaged_catalogue_is_reported_and_not_copied():
    put("en/a.json", '{"a": "One."}')
    run("en", "{lang}", "de")
    put("en/a.json", '{"a": "One."')
    assert "not valid JSON" in run("en", "{lang}", "de").failed["de/a.json"]
    assert get("de/a.json") == '{"a": "ONE."}'


def test_repeated_columns_all_count(t5_small, capfd):
    put("a.csv", "a,b,c\nThe cat,The cat,The cat\n")
    columns = ["--model", t5_small, "--to", "de", "--columns", "a", "--columns", "c"]
    assert main(["translate", "-i", "a.csv", "-o", "b.csv", *columns]) == 0
    assert main(["sync", "a.csv", "{lang}.csv", *columns]) == 0
    assert get("b.csv") == get("de.csv") == "a,b,c\nDie Katze,The cat,Die Katze\n"


def test_a_table_in_memory_is_refused_and_its_column_is_not(model):
    class DataFrame(list):
        columns = ("text",)

    translator = Translator(model)
    with pytest.raises(DragomanError, match=r"DataFrame is a table.*one column"):
        translator.translate(DataFrame(["text"]))
    assert translator.translate(iter(["1"])) == ["1"]


@pytest.mark.parametrize("language", ["pt", "pt-BR", "German"])
def test_a_language_is_not_taken_for_a_model(language):
    with pytest.raises(DragomanError, match=f"target='{language}'"):
        Translator(language)


SPANISH = "El gobierno anunció ayer nuevas medidas contra la sequía."


@pytest.mark.parametrize(
    "words",
    [
        ["translate", SPANISH],
        ["translate", "-i", "a.txt", "-o", "de.txt"],
        ["translate", "-i", "a.html", "-o", "de.html"],
        ["sync", "a.html", "{lang}.html"],
        ["bulk", "a.txt", "--out", "de"],
    ],
)
def test_text_in_another_language_is_refused_unless_its_language_is_stated(t5_small, capfd, words):
    put("a.txt", SPANISH)
    put("a.html", SPANISH)
    words = [*words, "--model", t5_small, "--to", "de", "--beam", "1"]
    assert main(words) == 1
    output, said = capfd.readouterr()
    assert "seems to be Spanish" in said and "--from es" in said
    assert "gobierno" not in output and not list(Path().rglob("de.*")) + list(Path().glob("de/a.txt"))
    assert main([*words, "--from", "en"]) == 0


def test_an_xliff_file_gets_no_language_but_the_one_it_asks_for():
    unit = '<trans-unit id="1"><source>Yes</source></trans-unit>'
    put("a.xlf", f'<xliff version="1.2"><file target-language="de"><body>{unit}</body></file></xliff>')
    result = run("a.xlf", "{lang}.xlf", ["de-AT", "pt"])
    assert result.written == ["de-AT.xlf"] and "German" in result.failed["pt.xlf"]
