"""A real model is steered through every front, by people's work alone, and not at all with --no-steer."""

import json
import pickle
from pathlib import Path

import pytest
from support.servers import command_here, deepl_client

import dragoman
from dragoman.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")

# Model-labelled. The model's own word for a layer is "camada".
PAIR, TEXT = ("Delete the layer", "Eliminar o estrato"), "Delete the layer now"
LANGUAGES = {"source": "en", "target": "pt"}


@pytest.fixture(autouse=True)
def workplace(firefox_en_pt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    Path("model").symlink_to(firefox_en_pt)
    Path("memory.tsv").write_text("en\tpt\n" + "\t".join(PAIR) + "\n")
    Path("en.txt").write_text(f"{TEXT}\n")
    Path("en.html").write_text("<p>Delete the <b>layer</b> now</p>\n")


def run(command, *flags):
    assert main([*command.split(), "--model", "model", "--to", "pt", *flags]) == 0


def read(name):
    return Path(name).read_text("utf-8")


def word_in(text):
    [word] = [each for each in ("estrato", "camada") if each in text]
    return word


def pairs_in(details):
    return [(each["source"], each["translation"]) for each in details["steered_by"]]


def reported(report):
    [row] = [row for row in json.loads(report)["passages"] if row["source"] == TEXT]
    return word_in(row["translation"]), pairs_in(row)


def outcome(steers):
    return ("estrato", [PAIR]) if steers else ("camada", [])


def flags(steers):
    return ["--memory", "memory.tsv"] + ["--no-steer"] * (not steers)


both_ways = pytest.mark.parametrize("steers", [True, False])


@both_ways
@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("translate -i en.txt -o pt.txt --report report.json", "pt.txt"),
        ("translate -i en.txt -o pt.txt --report report.json --from auto", "pt.txt"),
        ("translate -i en.html -o pt.html --report report.json", "pt.html"),
        ("sync en.html {lang}.html --report report.json", "pt.html"),
        ("bulk en.txt --out out", "out/en.txt"),
    ],
)
def test_the_commands(command, output, steers):
    run(command, *flags(steers))
    assert word_in(read(output)) == outcome(steers)[0]
    if "html" in command:
        assert f"<b>{outcome(steers)[0]}</b>" in read(output)
    if "--report" in command:
        assert reported(read("report.json")) == outcome(steers)


@both_ways
def test_json(steers, capfd):
    run("translate -i en.txt --json", *flags(steers))
    [sentence] = json.loads(capfd.readouterr().out)["sentences"]
    assert (word_in(sentence["translation"]), pairs_in(sentence)) == outcome(steers)


@both_ways
@pytest.mark.parametrize("as_object", [True, False])
def test_the_functions(steers, as_object):
    keywords = {"memory": dragoman.Memory([PAIR]) if as_object else "memory.tsv", "steer": steers}
    translator = dragoman.Translator("model")
    dragoman.translate_file(translator, "en.html", "file.html", **keywords)
    dragoman.bulk(translator, "en.txt", "out", **keywords)
    assert dragoman.sync("en.txt", "{lang}.txt", to="pt", model="model", **keywords).ok
    found = [translator.translate(TEXT, **keywords), *translator.stream([TEXT], **keywords)]
    found += map(read, ("file.html", "out/en.txt", "pt.txt"))
    copy, copied_keywords = pickle.loads(
        pickle.dumps((translator, keywords))
    )  # As a cluster's worker has them.
    found.append(copy.translate(TEXT, **copied_keywords))
    assert list(map(word_in, found)) == [outcome(steers)[0]] * 6
    assert word_in(translator.translate(TEXT)) == "camada"


@both_ways
def test_the_server(steers):
    with command_here("--model", "model", *flags(steers)) as (server, _):
        deepl = deepl_client(server).translate_text(TEXT, source_lang="EN", target_lang="PT-BR")
        [sentence] = server.post("/page/sentences", json={"q": TEXT, **LANGUAGES}).json()["sentences"]
        found = [
            server.translate(TEXT, **LANGUAGES).text,
            server.translate(read("en.html"), format="html", **LANGUAGES).text,
            server.download(server.upload("en.html", read("en.html"), **LANGUAGES)).decode(),
            deepl.text,
            sentence["translation"],
        ]
        assert list(map(word_in, found)) == [outcome(steers)[0]] * 5
        assert (sentence["is_steered"], sentence["steered_by"]) == (steers, [])


@both_ways
def test_a_correction_steers_only_the_request_that_carries_it(steers):
    def answer(**parameters):
        asked = {"q": TEXT, **LANGUAGES, **parameters}
        [sentence] = server.post("/page/sentences", json=asked).json()["sentences"]
        best, *_ = server.post("/page/alternatives", json=asked).json()
        assert best["translation"] == sentence["translation"]
        return word_in(sentence["translation"]), pairs_in(sentence)

    with command_here("--model", "model", *flags(steers)[2:]) as (server, _):
        assert [answer(), answer(corrections=[PAIR]), answer()] == list(map(outcome, [False, steers, False]))


def write_messages(name, *entries):
    Path(name).write_text(
        "".join(f'{note}msgid "{one}"\nmsgstr "{other}"\n\n' for note, one, other in entries)
    )


@pytest.mark.parametrize(
    ("note", "option", "steers"), [("", "", True), ("", "--no-steer", False), ("#, fuzzy\n", "", False)]
)
def test_a_project_s_translation_steers_unless_it_is_fuzzy(note, option, steers):
    write_messages("en.pot", ("", PAIR[0], ""), ("", TEXT, ""))
    write_messages("pt.po", (note, *PAIR))
    run(f"sync en.pot {{lang}}.po --report report.json {option}")
    assert reported(read("report.json")) == outcome(steers)


def test_the_machine_s_translation_steers_only_once_a_person_has_changed_it():
    command = "sync en.json {lang}.json --report report.json"
    Path("terms.csv").write_text("layer,estrato\n")
    Path("en.json").write_text(json.dumps({"old": PAIR[0]}))
    run(command, "--glossary", "terms.csv")
    Path("en.json").write_text(json.dumps({"old": PAIR[0], "new": TEXT}))
    run(command)
    written = json.loads(read("pt.json"))
    assert word_in(written["old"]) == "estrato" and reported(read("report.json")) == outcome(False)

    Path("pt.json").write_text(json.dumps(written | {"old": PAIR[1]}))
    run(command, "--redo", "machine")
    assert reported(read("report.json")) == outcome(True)


@pytest.mark.parametrize("source", ["en", "auto"])
def test_a_bulk_job_is_redone_for_a_changed_memory_only_on_request(source, capsys):
    Path("en.txt").write_text("12\n" * 2000 + f"{TEXT}\n")  # Its beginning tells no language.
    command = f"bulk en.txt --out out --memory memory.tsv --from {source}"
    run(command)
    Path("memory.tsv").write_text(read("memory.tsv").replace("estrato", "nível"), "utf-8")
    assert main([*command.split(), "--model", "model", "--to", "pt"]) == 1
    assert "(memory)" in capsys.readouterr().err and "estrato" in read("out/en.txt")
    run(command, "--overwrite")
    assert "nível" in read("out/en.txt")
    Path("terms.csv").write_text("layer,capa\n")
    assert main([*command.split(), "--model", "model", "--to", "pt", "--glossary", "terms.csv"]) == 1
    assert "(glossary" in capsys.readouterr().err
