"""What users stored with a release opens whole in every later one, and work goes on from it.

Each release's own code wrote the files, by support/freeze.py. Never write them again.
"""

import json
import shutil
import tomllib
from pathlib import Path

import pytest
from support import released
from support.released import files_in, thawed, word_for_word
from support.samples import SAMPLES, replaced
from support.servers import command
from support.training import WORDS, logged, toy_corpus

import dragoman
from dragoman.cli.main import main

EXPECTED = json.loads((released.FROZEN / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_a_model_folder_means_what_it_meant(tmp_path, name):
    folder, before = thawed(name, tmp_path), EXPECTED["models"][name]
    now = released.model_answers(folder, EXPECTED["sources"])
    assert now == before | {"scores": pytest.approx(before["scores"], rel=1e-4)}
    assert dragoman.info(folder).format_version == (1 if name == "run-1" else 2)


def test_an_import_keeps_what_it_states(tmp_path):
    assert dragoman.info(thawed("bergamot", tmp_path)).licence == "MPL-2.0"
    assert len(dragoman.info(thawed("multilingual", tmp_path)).any_pair_of) == 100


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_pytorch_opens_a_model_folder_and_saves_it_whole(tmp_path, name):
    dragoman.Transformer.load(thawed(name, tmp_path)).save(tmp_path / "saved")
    sources, saved = EXPECTED["sources"], dragoman.Translator(tmp_path / "saved", backend="torch")
    assert saved.score(sources, sources[::-1]) == pytest.approx(EXPECTED["models"][name]["scores"], rel=1e-4)


@pytest.mark.slow
def test_the_first_release_s_run_resumes_and_finishes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = thawed("run-1", tmp_path)
    [earlier] = logged(run, "validation")
    files = [path.name for path in toy_corpus(tmp_path, pairs=1500)]
    result = dragoman.train(*files, out=run, settings=released.RUN_SETTINGS)
    assert result.steps == 400 and [each.step for each in result.validations] == [150, 300, 400]
    assert result.validations[0].perplexity == pytest.approx(earlier["perplexity"], rel=1e-3)
    assert [each["step"] for each in logged(run, "validation")] == [150, 300, 400]
    sentences = ["old dog sees red cat", "dog sees"]
    expected = [" ".join(map(WORDS.get, sentence.split())) for sentence in sentences]
    assert dragoman.Translator(run).translate(sentences) == expected


@pytest.mark.slow
def test_a_stopped_run_ends_as_it_would_have(tmp_path, monkeypatch):
    monkeypatch.chdir(thawed("training", tmp_path))
    log = logged(Path("run"), "validation")
    result = dragoman.train(config="recipe.toml", out="run")
    assert [each.step for each in result.validations] == [100, 200, 240]
    assert [each.perplexity for each in result.validations] == pytest.approx(
        EXPECTED["perplexities"], rel=5e-3
    )
    assert logged(Path("run"), "validation")[:2] == log
    assert all(len(each.directions) == 2 for each in result.validations)
    assert dragoman.Translator("run", source="de", target="en").target == "en"


@pytest.mark.slow
def test_an_ablation_keeps_its_results_and_trains_the_rest(tmp_path, monkeypatch):
    monkeypatch.chdir(thawed("ablation", tmp_path))
    done = files_in(Path("grid/base-seed1"))
    scores = json.loads(done["ablation.json"])
    base, wide = dragoman.ablate("grid.toml", out="grid", only=[]).runs
    assert (base.perplexity, base.bleu, wide.bleu) == (scores["perplexity"], scores["bleu"], None)
    assert "int8 model's for base-seed1" in Path("grid/table.md").read_text() and len(base.curve) == 1
    assert files_in(Path("grid/base-seed1")) == done
    again, wide = dragoman.ablate("grid.toml", out="grid").runs
    assert (again.precision, again.cpu_seconds) == ("float32", scores["cpu_seconds"]) and wide.perplexity > 1
    assert (again.perplexity, again.bleu) == pytest.approx((base.perplexity, base.bleu), rel=1e-4)
    after = files_in(Path("grid/base-seed1"))
    assert [name for name in ("model.safetensors", "log.jsonl") if after[name] != done[name]] == []


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The source and the target of each format."""
    thawed("toy", tmp_path)
    monkeypatch.chdir(thawed("project", tmp_path))
    listed = tomllib.loads(Path("dragoman.toml").read_text())["files"]
    return {
        Path(each["source"]).stem: (Path(each["source"]), Path(each["target"].format(lang="de")))
        for each in listed
    }


def passages(report):
    return json.loads(Path(report).read_text())["passages"]


def test_a_project_is_up_to_date(project):
    before = files_in(Path())
    assert main(["sync", "--check"]) == 0
    assert files_in(Path()) == before
    assert main(["sync", "--report", "../report.json"]) == 0
    assert [name for name, content in files_in(Path()).items() if content != before[name]] == [
        "dragoman.lock"
    ]
    for _, target in project.values():
        own = [each for each in passages("../report.json") if each["file"] == str(target)]
        origins = {each["source"]: each["origin"] for each in own}
        assert (origins["The bird sings."], origins["The old cat sleeps."]) == ("person", "model"), target
        assert "Die Katze sitzt im Café." in str([each["earlier"] for each in own]), target


@pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")
def test_a_project_s_corrections_outlast_an_edit_of_its_sources(project):
    """One of them is in the lock file, and one was made since."""
    for source, target in project.values():
        target.write_bytes(replaced(target.read_bytes(), "Das Hund hört das", "Der Hund hört den"))
        source.write_bytes(replaced(source.read_bytes(), "The old cat sleeps", "The red bird sleeps"))
    assert dragoman.sync().translated == len(project)
    for format, (_, target) in project.items():
        texts = [
            word_for_word("The *red* dog sees the cat."),
            "Der Vogel zwitschert.",
            word_for_word("The red bird sleeps."),
            "Der Hund hört den Vogel.",
            word_for_word("The old cat is in the café."),
        ]
        assert SAMPLES[format].read(target.read_bytes()) == SAMPLES[format].shown(texts), format
    assert '# Checked.\nmsgid "The bird sings."' in project["po"][1].read_text()
    assert Path("dragoman.lock").read_text().count("Die Katze sitzt im Café.") == len(project)
    assert main(["sync", "--check"]) == 0


@pytest.mark.slow
def test_the_server_s_glossaries_are_listed_used_and_edited(tmp_path):
    with command("--model", thawed("toy", tmp_path), "--data", thawed("data", tmp_path)) as (_, _, server):
        assert server.get("/v3/glossaries").json()["glossaries"] == EXPECTED["glossaries"]
        pets, larger, page = (each["glossary_id"] for each in EXPECTED["glossaries"])
        assert server.get(f"/v2/glossaries/{pets}/entries").text == "cat\tMieze\ncafé\tKaffeehaus"
        french = server.get(f"/v3/glossaries/{larger}/entries?source_lang=fr&target_lang=pt-BR").json()
        assert french["dictionaries"][0]["entries"] == "été\tverão"

        english = {"source_lang": "en", "target_lang": "de"}
        for glossary, animal in ((pets, "cat"), (larger, "dog"), (page, "bird")):
            asked = {"text": f"The {animal} sleeps.", "glossary_id": glossary, **english}
            [answer] = server.post("/v2/translate", data=asked).json()["translations"]
            assert answer["text"] == "Das Mieze schläft."
        files = {"file": ("a.txt", "The bird sleeps.")}
        handle = server.post("/v2/document", files=files, data={"page_terms": True, **english}).json()
        assert server.result(handle).text.strip() == "Das Mieze schläft."

        more = {"dictionaries": [{"entries": "bird\tPiepmatz", **english}]}
        assert server.request("PATCH", f"/v3/glossaries/{pets}", json=more).ok
        assert server.get(f"/v2/glossaries/{pets}").json()["entry_count"] == 3


@pytest.mark.parametrize("name", released.BULK_JOBS)
def test_a_bulk_job_resumes_and_redoes_nothing(tmp_path, monkeypatch, capsys, name):
    monkeypatch.setenv("DRAGOMAN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("DRAGOMAN_REGISTRY", str(released.FROZEN / "registry"))
    monkeypatch.chdir(thawed("bulk", tmp_path))
    for model in ("toy", "run-1"):
        thawed(model, Path())
    words = ["bulk", "shards", *released.BULK_JOBS[name].split(), "--out"]
    finished = {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in Path(name).glob("*.jsonl")}
    assert len(finished) == 2

    shutil.copytree(name, "other")
    assert main([*words, "other", "--length-penalty", "0.1"]) == 1
    assert "other settings" in capsys.readouterr().err

    assert main([*words, name]) == 0
    assert {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in finished} == finished
    assert main([*words, "anew"]) == 0
    assert Path(name, "3.jsonl").read_text() == Path("anew/3.jsonl").read_text() != ""
