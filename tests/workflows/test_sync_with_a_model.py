"""The main stories of `sync`, from the command line to the engine, with a model that goes word for word."""

import json
from pathlib import Path
from unittest import mock

import pytest
from support.released import thawed, word_for_word
from support.samples import EDITABLE, SAMPLES, TABLES, replaced
from support.syncing import everything, get, put

import dragoman
from dragoman.cli.main import main
from dragoman.pipeline.direct import Direct
from dragoman.workflows.sync.lock import Lock

TEXTS = ["The *red* dog sees the cat.", "The bird sings.", "The old cat sleeps."]


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return str(thawed("toy", tmp_path_factory.mktemp("model")))


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def edit(path, old, new):
    path.write_bytes(replaced(path.read_bytes(), old, new))


@pytest.mark.slow
@pytest.mark.parametrize("format", EDITABLE)
def test_a_correction_stays_until_its_own_source_changes(format, toy, capsys):
    def sync(*flags, model=toy):
        columns = ["--columns", "text"] if format in TABLES else []
        status = main(["sync", "en", "{lang}", "--to", "de", "--model", model, *flags, *columns])
        return status, capsys.readouterr().out.splitlines()

    def check():
        before = everything()
        said = sync("--check", model="no/such/model")
        assert everything() == before
        return said

    def holds(*texts):
        return sample.read(target.read_bytes()) == sample.shown(map(word_for_word, texts))

    sample = SAMPLES[format]
    source, target = (Path(side, f"a{sample.suffix}") for side in ("en", "de"))
    stale = (1, [f"stale: {target}", "Files: 1 stale. 0 passages translated."])
    up_to_date = (0, ["Files: 1 unchanged. 0 passages translated."])
    put(source, sample.write(TEXTS))
    assert check() == stale
    assert sync() == (0, ["Files: 1 written. 3 passages translated."])
    assert holds(*TEXTS)

    edit(target, "Das Vogel singt", "Der Vogel zwitschert")
    assert check() == up_to_date
    edit(source, "The old cat sleeps", "The red bird sleeps")
    assert check() == stale
    assert sync() == (0, ["Files: 1 written. 1 passage translated."])
    assert holds(TEXTS[0], "Der Vogel zwitschert.", "The red bird sleeps.")

    edit(source, "The bird sings", "The dog sings")
    assert sync() == (0, ["Files: 1 written. 1 passage translated. 1 correction set aside."])
    assert holds(TEXTS[0], "The dog sings.", "The red bird sleeps.")
    assert "Der Vogel zwitschert." in get("dragoman.lock")
    assert check() == up_to_date


@pytest.mark.parametrize("front", ["command", "python", "dragoman.toml"])
def test_the_language_s_glossary_and_memory_are_used_and_reported(front, toy):
    put("en/a.md", "The old cat sleeps.\n\nThe bird sings.\n")
    put("terms.de.csv", "en,de\ncat,Mieze\n")
    put("memory.de.tsv", "en\tde\nThe bird sings.\tDer Vogel zwitschert.\n")
    terms, memory = "terms.{lang}.csv", "memory.{lang}.tsv"
    if front == "command":
        flags = ["--model", toy, "--glossary", terms, "--memory", memory, "--report", "r.json"]
        assert main(["sync", "en", "{lang}", "--to", "de", *flags]) == 0
    elif front == "python":
        assert dragoman.sync(
            "en", "{lang}", to="de", model=toy, glossary=terms, memory=memory, report="r.json"
        ).ok
    else:
        settings = f'to = ["de"]\nmodel = "{toy}"\nglossary = "{terms}"\nmemory = ["{memory}"]\n'
        put("dragoman.toml", settings + '[[files]]\nsource = "en"\ntarget = "{lang}"\n')
        assert dragoman.sync(report="r.json").ok
    assert get("de/a.md") == "Das alte Mieze schläft.\n\nDer Vogel zwitschert.\n"
    rows = json.loads(get("r.json"))["passages"]
    assert [(row["origin"], row["confidence"] is None) for row in rows] == [
        ("model", False),
        ("memory", True),
    ]


@pytest.mark.parametrize("kind", ["glossary", "memory"])
def test_a_file_that_names_no_languages_is_not_applied_to_several(toy, kind):
    put("en/a.md", "The old cat sleeps.\n")
    put("pairs.csv", "cat,Mieze\n")
    with pytest.raises(dragoman.DragomanError, match=r"pairs\.csv does not name its languages"):
        dragoman.sync("en", "{lang}", to=["de", "fr"], model=toy, **{kind: "pairs.csv"})
    assert dragoman.sync("en", "{lang}", to="de", model=toy, **{kind: "pairs.csv"}).written == ["de/a.md"]


def test_a_memory_may_be_an_object_for_one_language(toy):
    put("en/a.md", "The bird sings.\n")
    memory = dragoman.Memory({"The bird sings.": "Der Vogel zwitschert."})
    with pytest.raises(dragoman.DragomanError, match="does not name its languages"):
        dragoman.sync("en", "{lang}", to=["de", "fr"], model=toy, memory=memory)
    assert dragoman.sync("en", "{lang}", to="de", model=toy, memory=memory).ok
    assert get("de/a.md") == "Der Vogel zwitschert.\n"


def test_a_language_that_the_model_lacks_fails_alone(toy):
    for name in "ab":
        put(f"en/{name}.md", "The bird sings.\n")
    result = dragoman.sync("en", "{lang}", to=["fr", "de"], model=toy)
    assert (list(result.failed), result.written) == (["fr/a.md", "fr/b.md"], ["de/a.md", "de/b.md"])
    assert not Path("fr").exists()


def test_an_interrupted_file_goes_on_from_its_journal(toy, monkeypatch):
    def searched(self, queries, original=Direct.translate):
        asked.extend(each.sentence for each in queries)
        return original(self, queries)

    def interrupt(*_):
        raise KeyboardInterrupt

    asked = []
    put("en/a.md", "The bird sings.\n")
    monkeypatch.setattr("dragoman.pipeline.lookup.journal.SECONDS_BETWEEN_WRITES", 0)
    with mock.patch.object(Lock, "commit", interrupt), pytest.raises(KeyboardInterrupt):
        dragoman.sync("en", "{lang}", to="de", model=toy)
    put("en/b.md", "The old cat sleeps.\n")
    monkeypatch.setattr(Direct, "translate", searched)
    assert dragoman.sync("en", "{lang}", to="de", model=toy).written == ["de/a.md", "de/b.md"]
    assert asked == ["The old cat sleeps."]
    assert sorted(each.name for each in Path("de").iterdir()) == ["a.md", "b.md"]
