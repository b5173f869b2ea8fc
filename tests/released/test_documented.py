"""A program that follows the documentation of a release keeps working. documented.toml lists what it says."""

import argparse
import inspect
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
import typing
from pathlib import Path

import pytest
from support import released
from support.servers import command
from support.signatures import annotation, keywords_of

import dragoman
from dragoman.cli.main import main

DOCUMENTED = tomllib.loads((released.PINS / "documented.toml").read_text())
PYTHON = DOCUMENTED["python"]


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A working folder with the toy model in it."""
    monkeypatch.chdir(tmp_path)
    released.thawed("toy", tmp_path)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with command("--model", released.thawed("toy", tmp_path_factory.mktemp("served"))) as (_, _, server):
        yield server


def public(name):
    owner, _, member = name.rstrip("+").partition(".")
    return getattr(getattr(dragoman, owner), member) if member else getattr(dragoman, owner)


def lacks(value, path):
    if not path:
        return False
    if isinstance(value, list):
        return all(lacks(each, path) for each in value)
    key, _, rest = path.partition(".")
    return key not in value or lacks(value[key], rest)


def assert_keys(name, value):
    assert [path for path in DOCUMENTED["json"][name].split() if lacks(value, path)] == [], name


def test_names_are_exported():
    assert [name for name in PYTHON["names"].split() if not hasattr(dragoman, name)] == []
    assert issubclass(dragoman.DragomanError, Exception) and issubclass(dragoman.DragomanWarning, Warning)


@pytest.mark.parametrize("name", PYTHON["calls"])
def test_calls_are_taken(name):
    function = public(name)
    positions, _, keywords = (part.split() for part in PYTHON["calls"][name].partition("*"))
    signature = inspect.signature(function)
    if "self" in signature.parameters:
        positions.insert(0, "_")
    needed = {word.rstrip("!"): None for word in keywords if word.endswith("!")}
    signature.bind(*(word for word in positions if not word.endswith("=")), **needed)
    bound = signature.bind(*(word.rstrip("=") for word in positions), **needed).arguments
    assert [word for parameter, word in bound.items() if word not in (parameter, "_", None)] == []
    assert {word.rstrip("=!") for word in positions + keywords} - {"_"} <= keywords_of(function)


@pytest.mark.parametrize("name", PYTHON["members"])
def test_results_have_their_members(name):
    owner = public(name)
    for path in PYTHON["members"][name].split():
        kind = owner if isinstance(owner, type) else annotation(owner, "return")
        *way, last = path.split(".")
        for step in way:
            kind = typing.get_type_hints(kind)[step]
        assert last in {*dir(kind), *getattr(kind, "__dataclass_fields__", ())}


def test_a_transformer_is_built_from_the_settings_of_a_model():
    settings = {name: values[0] for name, values in DOCUMENTED["settings"]["model"].items()}
    model = dragoman.Transformer(dropout=0.1, vocab_size=11, **settings)
    assert model.state_dict()["embedding.weight"].shape == (11, settings["d_model"])


class Parsed(BaseException):
    pass


@pytest.fixture
def parse(monkeypatch):
    """Gives the values that a command would run with, and does not run it."""
    for name in ("parse_args", "parse_intermixed_args"):

        def stop(*arguments, method=getattr(argparse.ArgumentParser, name)):  # noqa: B008
            raise Parsed(method(*arguments))

        monkeypatch.setattr(argparse.ArgumentParser, name, stop)

    def parse(line):
        with pytest.raises(Parsed) as parsed:
            main(shlex.split(line.replace("+", "")))
        return [repr(value) for value in vars(parsed.value.args[0]).values()]

    return parse


@pytest.mark.parametrize("line", DOCUMENTED["commands"])
def test_options_are_taken(parse, line):
    plain = parse(line)
    options = re.sub(
        r"\b[A-Z]{2,}\b", lambda name: DOCUMENTED["options"][name[0]], DOCUMENTED["commands"][line]
    )
    for option in filter(None, map(str.strip, options.split(","))):
        changed = [
            value for value, before in zip(parse(f"{line} {option}"), plain, strict=True) if value != before
        ]
        values = [word for word in re.split("[ =]", option) if not word.startswith("-")]
        places = changed if option.startswith("-") else ["".join(changed)]
        assert any(all(value in place for value in values) for place in places), option


def test_routes_take_their_parameters(served):
    description, found = served.get("/openapi.json").json(), {}
    for path, methods in description["paths"].items():
        for method, route in methods.items():
            names = {each["name"] for each in route.get("parameters", ())}
            for content in route.get("requestBody", {}).get("content", {}).values():
                schema = content["schema"]
                if "$ref" in schema:
                    schema = description["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
                names |= set(schema.get("properties", ()))
            found[f"{method.upper()} {re.sub('{.*?}', '{}', path)}"] = names
    for route, names in DOCUMENTED["routes"].items():
        assert set(names.split()) <= found[route], route


def test_answers_have_their_keys(served):
    text = "The old dog sees the red cat."
    assert_keys("/translate", served.translate(text, source="auto", alternatives=1).json())
    assert_keys("/translate_file", served.upload("a.txt", text).json())
    assert_keys("/detect", served.post("/detect", data={"q": text}).json())
    for path in ("/languages", "/health"):
        assert_keys(path, served.get(path).json())
    asked = {"text": text, "source_lang": "EN", "target_lang": "DE"}
    assert_keys("/v2/translate", served.post("/v2/translate", data=asked).json())
    handle = served.post("/v2/document", files={"file": ("a.txt", asked.pop("text"))}, data=asked).json()
    assert_keys("/v2/document", handle)
    assert served.result(handle).ok
    assert_keys("/v2/document/ID", served.post(f"/v2/document/{handle['document_id']}", data=handle).json())
    assert "error" in served.post("/translate").json() and "message" in served.post("/v2/translate").json()
    assert served.get("/").headers["Content-Type"].startswith("text/html")
    metrics = served.get("/metrics").text
    assert [name for name in DOCUMENTED["metrics"].split() if f"# TYPE {name} " not in metrics] == []
    suffixes = served.get("/frontend/settings").json()["supportedFilesFormat"]
    assert set(DOCUMENTED["suffixes"].split()) <= set(suffixes)


def test_commands_print_their_keys(here, capsys):
    def printed(line):
        assert main([*line.split(), "--model", "toy"]) == 0
        return capsys.readouterr().out

    Path("a.txt").write_text("The old dog goes home.\nThe dog sees 25 birds.\nПривет, мир.\n")
    Path("m.tsv").write_text("en\tde\nThe red dog goes home.\tDer rote Hund geht heim.\n")
    lines = printed("translate -i a.txt --json --n-best 3 --memory m.tsv --report r.json").splitlines()
    assert_keys("translate", [*map(json.loads, lines)])
    for line in ("translate -i a.txt", "sync a.txt {lang}.txt --to de"):
        printed(f"{line} --report r.json")
        report = json.loads(Path("r.json").read_text())
        assert_keys("report", report)
        assert report["version"] == json.loads(lines[0])["version"] == 1
    printed("bulk a.txt --out out")
    warnings = Path("out/.dragoman/warnings/a.txt.jsonl").read_text().splitlines()
    assert_keys("bulk", [*map(json.loads, warnings)])
    scores = printed("evaluate a.txt de.txt --json --baseline de.txt --compound-split --lowercase")
    assert_keys("evaluate", json.loads(scores))
    Path("gold.trees").write_text("(S (NP (DT The) (NN cat)) (VP (VBZ sleeps)))\n")
    assert_keys("parse", json.loads(printed("parse --gold gold.trees --json")))


def test_warnings_keep_their_kinds():
    source = "".join(path.read_text("utf-8") for path in Path(dragoman.__file__).parent.rglob("*.py"))
    assert [kind for kind in DOCUMENTED["warning_kinds"].split() if f'"{kind}"' not in source] == []


def test_variables_are_followed(tmp_path):
    def printed(line, **variables):
        words = [sys.executable, "-m", "dragoman", *line.split(), "--json"]
        return json.loads(subprocess.check_output(words, env=os.environ | variables))

    cache = {"DRAGOMAN_CACHE": str(tmp_path / "dragoman")}
    chosen = {"DRAGOMAN_THREADS": "3", "DRAGOMAN_KERNELS": "portable"}
    found = printed(
        "info firefox:en-de", DRAGOMAN_REGISTRY=str(released.FROZEN / "registry"), **cache, **chosen
    )
    assert_keys("info", found)
    assert Path(found["path"]).is_relative_to(tmp_path / "dragoman")
    assert (found["threads"], found["kernels"]) == (3, "portable")
    [listed] = printed("models", DRAGOMAN_CACHE="", XDG_CACHE_HOME=str(tmp_path))
    assert_keys("models", listed)
    assert listed["path"] == found["path"]


@pytest.mark.slow
def test_the_server_follows_its_variables(here):
    with command("--model", "toy", env=os.environ | {"DRAGOMAN_API_KEY": "k"}, data="kept") as (_, _, server):
        assert [server.translate("Hi", api_key=key).status_code for key in "kx"] == [200, 403]
    assert Path("kept/glossaries.sqlite").exists()


def test_every_key_of_a_project_file_is_followed(here):
    Path("docs/drafts").mkdir(parents=True)
    for name in ("docs/a.md", "docs/as-it-is.md", "docs/drafts/b.md"):
        Path(name).write_text("The cat sleeps.\n\nThe bird sings.\n")
    Path("table.dat").write_bytes("id,text\n1,The dog is in the café.\n".encode("cp850"))
    Path("terms.csv").write_text("cat,Mieze\n")
    Path("approved.tsv").write_text("en\tde\nThe bird sings.\tDer Vogel zwitschert.\n")
    Path("dragoman.toml").write_text("""
        from = "en"
        to = ["de"]
        model = "toy"
        glossary = "terms.csv"
        memory = ["approved.tsv"]

        [[files]]
        source = "docs"
        target = "site/{lang}"
        exclude = ["drafts"]
        copy = ["as-it-is.md"]

        [[files]]
        source = "table.dat"
        target = "values-{lang}/{locale}.dat"
        to = ["de-CH"]
        format = "csv"
        encoding = "cp850"
        columns = ["text"]
    """)
    assert main(["sync"]) == 0
    assert {path.name: path.read_text() for path in Path("site/de").iterdir()} == {
        "a.md": "Das Mieze schläft.\n\nDer Vogel zwitschert.\n",
        "as-it-is.md": "The cat sleeps.\n\nThe bird sings.\n",
    }
    assert Path("values-de-rCH/de_CH.dat").read_text() == "id,text\n1,Das Hund ist im das Café.\n"


def test_training_settings_are_taken(tmp_path):
    """A grid's rows are checked in order before anything is trained, so only the last may be refused."""
    sections = dict(DOCUMENTED["settings"])
    changes = [("preset", name) for name in sections.pop("preset")]
    for section, settings in sections.items():
        for name, values in settings.items():
            changes += [(key, value) for value in values for key in (name, f"{section}.{name}")]
    rows = [
        f'[[row]]\nname = "row{number}"\nset = {{ "{key}" = {json.dumps(value)} }}\n'
        for number, (key, value) in enumerate([*changes, ("the_last_row", 1)])
    ]
    (tmp_path / "grid.toml").write_text("".join(rows))
    with pytest.raises(dragoman.DragomanError, match="the_last_row"):
        dragoman.ablate(tmp_path / "grid.toml", out=tmp_path / "out")


@pytest.mark.slow
def test_a_recipe_gives_a_run_folder(here):
    pairs = [(f"The {animal} sleeps.", f"Das {released.WORDS[animal]} schläft.") for animal in ("cat", "dog")]
    Path("pairs.csv").write_bytes("".join(f"{a};{b};\n" for a, b in [("x", "y"), *pairs]).encode("cp850"))
    Path("one.en").write_text("The bird sings.\n")
    Path("one.de").write_text("Das Vogel singt.\n")
    Path("two.tsv").write_text("The dog sings.\tDas Hund singt.\n")
    Path("recipe.toml").write_text("""
        init = "toy"
        source_language = "en"
        target_language = "de"
        valid = { source = "one.en", target = "one.de" }

        [[train]]
        source = "pairs.csv"
        columns = ["x", "y"]
        encoding = "cp850"
        weight = 3

        [[train]]
        source = "two.tsv"
        source_language = "en"
        target_language = "de"
        synthetic = true

        [training]
        steps = 2
    """)
    dragoman.train(config="recipe.toml", out="run", progress=False)
    names = (
        "config.json model.safetensors log.jsonl curve.png tensorboard checkpoints corpus state.safetensors"
    )
    assert [name for name in [*names.split(), "corpus/dropped.tsv"] if not Path("run", name).exists()] == []
    records = {
        each["event"]: each for each in map(json.loads, Path("run/log.jsonl").read_text().splitlines())
    }
    assert records.keys() >= {"start", "train", "validation", "end"}
    for event in ("train", "validation"):
        assert_keys(f"log: {event}", records[event])
