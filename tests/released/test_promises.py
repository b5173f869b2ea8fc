"""The two promises: what was released keeps working, and what it saved still opens.

support/released.py wrote the pins beside this file, from the released code.
"""

import json
import shutil

import pytest
from support import released
from support.resources import data_file
from support.servers import babbler, command
from support.training import WORDS, logged, toy_corpus

import dragoman

SURFACE = json.loads((released.PINS / "surface.json").read_text())
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def pinned(part):
    return {name.partition(": ")[2]: value for name, value in SURFACE.items() if name.startswith(f"{part}: ")}


def test_every_python_name_takes_the_calls_that_it_took():
    today = released.python_names()
    assert not pinned("python").keys() - today.keys()
    for name, before in pinned("python").items():
        if before is None:
            continue
        now = today[name]
        positional = [each["name"] for each in before if each["kind"] in POSITIONAL]
        assert [each["name"] for each in now[: len(positional)]] == positional, name
        assert [each for each in before if each not in now] == [], name
        assert all("default" in each for each in now if each not in before), name


def test_every_flag_takes_the_values_that_it_took():
    today, before = released.flags(), pinned("flags")
    assert not before.keys() - today.keys()
    commands = {name.split()[0] for name in before}
    for name, now in today.items():
        if name not in before:
            assert not (now["required"] and name.split()[0] in commands), name
            continue
        was = before[name]
        assert now["values"] == was["values"] and now["required"] <= was["required"], name
        assert now["choices"] is None or set(was["choices"]) <= set(now["choices"]), name


def test_every_route_takes_the_parameters_that_it_took(tmp_path):
    with command("--model", babbler(tmp_path)) as (_, _, server):
        today = released.routes(server.get("/openapi.json").json())
        assert [server.get(path).status_code for path in ("/", "/metrics")] == [200, 200]
    for route, names in pinned("routes").items():
        assert set(names) <= set(today[route]), route


def test_a_stopped_run_resumes_and_finishes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = shutil.copytree(released.PINS / "run-1", tmp_path / "run")
    [earlier] = logged(run, "validation")
    files = [path.name for path in toy_corpus(tmp_path, pairs=1500)]
    result = dragoman.train(*files, out="run", settings=released.RUN_SETTINGS)
    assert result.steps == 400 and [each.step for each in result.validations] == [150, 300, 400]
    assert result.validations[0].perplexity == pytest.approx(earlier["perplexity"], rel=1e-3)
    assert [each["step"] for each in logged(run, "validation")] == [150, 300, 400]
    sentences = ["old dog sees red cat", "dog sees"]
    expected = [" ".join(map(WORDS.get, sentence.split())) for sentence in sentences]
    assert dragoman.Translator(run).translate(sentences) == expected


@pytest.mark.parametrize("sample", released.SAMPLES)
def test_translations_are_those_released(t5_small, sample):
    lines = data_file("wmt14/newstest2013.en-de.en").read_text().splitlines()
    before = json.loads((released.PINS / "translations.json").read_text())[sample].split()
    now = released.translation_digests(lines, sample)
    chosen = lines[released.SAMPLES[sample][1]]
    assert [line for line, was, is_now in zip(chosen, before, now, strict=True) if was != is_now] == []
