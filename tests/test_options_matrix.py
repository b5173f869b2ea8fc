"""Every option, through every front, on every kind of file: the right result, or a clear refusal.

The toy model translates word for word, and was trained so that each way of searching gives another
translation. So a front that drops an option fails too.
"""

import contextlib
import functools
import io
import json
import re
import shutil
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from support.released import thawed
from support.samples import ARCHIVES, SAMPLES, SHARDS, TABLES
from support.servers import command_here
from support.signatures import keywords_of

import dragoman
from dragoman.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")

TEXTS = {
    "The *red* dog sees the cat.": "Das *rote* Hund sieht das Katze.",
    "The old cat sleeps. The dog goes home.": "Das alte Katze schläft. Das Hund geht heim.",
    "The bird sings.": "Das Vogel singt.",
    "The dog is with %s in the café.": "Das Hund ist mit %s im das Café.",
}
AIDS = {
    "terms.csv": b"cat,Mieze\n",
    "wide.csv": "one,two,three\nVogel,cat,Mieze\n".encode("cp500"),  # No program would guess EBCDIC.
    "approved.tsv": b"en\tde\nThe bird sings.\tDer Vogel zwitschert.\n",
    "near.tsv": b"en\tde\nThe cat goes home.\tDas Katze geht zu das Haus.\n",
}
KINDS = SAMPLES | SHARDS
LINES = ("text", *SHARDS)
ENGINE = ("threads", "backend", "device", "precision", "exact")
UPLOAD = {"format": "file_format", "encoding": "encoding", "columns": "columns", "redo_fuzzy": "redo_fuzzy"}


@dataclass(frozen=True)
class Option:
    flags: str | None
    """None if only Python has it."""
    keywords: dict
    changes: dict = field(default_factory=dict)
    """What it does to the translations: patterns and their replacements."""
    works_on: tuple = tuple(KINDS)
    """Any other kind of file may be refused."""
    refused_on: tuple = ()


def mistake(flags, **keywords):
    return Option(flags, keywords, works_on=(), refused_on=tuple(KINDS))


TERM, JOINED = {"Katze": "Mieze"}, {r"\. Das": ", und das"}
DOCUMENTS = tuple(kind for kind in KINDS if kind not in LINES)
# Options that cannot hide each other's absence share a row, which saves time.
ON_EVERY_KIND = {
    "none": Option("", {}),
    "beam": Option("--beam 1", {"beam": 1}, {"heim": "zu das Haus"}),
    "length penalty": Option("--length-penalty 5", {"length_penalty": 5.0}, {"heim": "zu das Haus"}),
    "no split": Option("--no-split", {"split": False}, JOINED),
    "raw": Option("--raw", {"raw": True}, JOINED | {"%s": "X1"}, LINES, DOCUMENTS),
    "seed": Option("--sample --seed 3", {"sample_seed": 3}, {"heim": "zu das Haus"}),
    "glossary and memory": Option(
        "--glossary ../wide.csv --glossary-columns two three --glossary-encoding cp500 "
        "--memory ../approved.tsv",
        {
            "glossary": "../wide.csv",
            "glossary_columns": ("two", "three"),
            "glossary_encoding": "cp500",
            "memory": "../approved.tsv",
        },
        TERM | {"Das Vogel singt": "Der Vogel zwitschert"},
    ),
    "report": Option("--report report.json", {"report": "report.json"}),
    "n-best": Option("--json --n-best 3", {"n_best": 3}, works_on=("text",)),
    "unwrap": Option("--unwrap", {"unwrap": True}, works_on=("text",)),
    "columns": Option("--columns text", {"columns": ["text"]}, works_on=TABLES),
    "redo fuzzy": Option("--redo-fuzzy", {"redo_fuzzy": True}, works_on=("po", "xliff", "qt")),
    "encoding": Option(
        "--encoding cp850", {"encoding": "cp850"}, works_on=tuple(KINDS.keys() - {*ARCHIVES, "parquet"})
    ),
    "format": Option("--format KIND", {"format": "KIND"}),
    "native": Option(
        "--precision float32 --exact --threads 2 --device cpu --batch-size 1",
        {"precision": "float32", "exact": True, "threads": 2, "device": "cpu", "batch_size": 1},
    ),
    "from auto": Option("--from auto", {"source": "auto"}),
}
# These others are tried on plain text and on HTML.
OPTIONS = ON_EVERY_KIND | {
    "torch": Option("--backend torch", {"backend": "torch"}),
    "sample": Option("--sample", {"sample_seed": 0}, {"heim": "zu das Café"}),
    "prefix": Option(None, {"prefix": "Das "}),
    "glossary": Option("--glossary ../terms.csv", {"glossary": "../terms.csv"}, TERM),
    "no steer": Option("--memory ../near.tsv --no-steer", {"memory": "../near.tsv", "steer": False}),
    "json": Option("--json", {"n_best": 1}, works_on=("text",)),
    # These also show that an option which changes no translation arrives all the same.
    "no beam": mistake("--beam 0", beam=0),
    "no batch": mistake("--batch-size 0", batch_size=0),
    "no threads": mistake("--threads 0", threads=0),
    "native bfloat16": mistake(
        "--backend native --precision bfloat16", backend="native", precision="bfloat16"
    ),
    "unknown device": mistake("--device abacus", device="abacus"),
    "unknown format": mistake("--format papyrus", format="papyrus"),
    "absent glossary": mistake("--glossary absent.csv", glossary="absent.csv"),
    "absent memory": mistake("--memory absent.tmx", memory="absent.tmx"),
    "raw with a glossary": mistake("--raw --glossary ../terms.csv", raw=True, glossary="../terms.csv"),
}


class RefusedError(Exception):
    """With the message that the user got."""


@dataclass(frozen=True)
class Cell:
    """One file, in the working folder, and the options for it."""

    kind: str
    option: Option

    @property
    def source(self):
        """With --format its name tells nothing, unless `sync` must write into the source itself."""
        is_unnamed = "format" in self.option.keywords and self.kind != "xcstrings"
        return "source.data" if is_unnamed else self.named("source")

    def named(self, stem):
        return stem + KINDS[self.kind].suffix

    def flags(self, columns=True):
        flags = self.option.flags.replace("KIND", self.kind).split()
        return flags + ["--columns", "text"] * (columns and self.kind in TABLES and "--columns" not in flags)

    def keywords(self, columns=True):
        keywords = {
            key: self.kind if value == "KIND" else value for key, value in self.option.keywords.items()
        }
        return keywords | ({"columns": ["text"]} if columns and self.kind in TABLES else {})

    @property
    def sync_target(self):
        return self.source if self.kind == "xcstrings" else self.named("{lang}")

    def read(self, content):
        return KINDS[self.kind].read(content if isinstance(content, bytes) else Path(content).read_bytes())


def run(*words):
    messages = io.StringIO()
    with contextlib.redirect_stderr(messages), contextlib.redirect_stdout(io.StringIO()):
        try:
            status = main([*words, "--model", "../toy", "--to", "de"])
        except SystemExit as usage:
            status = usage.code
    if status:
        assert status in (1, 2) and "error: " in messages.getvalue()
        raise RefusedError(messages.getvalue())


def translator_and_rest(keywords):
    own = {key: keywords.pop(key) for key in (*ENGINE, "source") if key in keywords}
    return dragoman.Translator("../toy", target="de", **own), keywords


def translate_command(cell):
    run("translate", "-i", cell.source, "-o", cell.named("de"), *cell.flags())
    if "--json" in cell.flags():
        return [json.loads(line)["translation"] for line in Path(cell.named("de")).read_text().splitlines()]
    return cell.read(cell.named("de"))


def translate_into_a_folder(cell):
    run("translate", "-i", cell.source, "--out", "out", *cell.flags())
    if "--json" in cell.flags():
        lines = Path(f"out/{cell.source}.jsonl").read_text().splitlines()
        return [json.loads(line)["translation"] for line in lines]
    return cell.read(f"out/{cell.source}")


def translate_files(cell):
    translator, rest = translator_and_rest(cell.keywords())
    if failed := dragoman.translate_files(translator, cell.source, "out", **rest).failed:
        raise RefusedError(*failed.values())
    return cell.read(f"out/{cell.source}")


def translate_file(cell):
    translator, rest = translator_and_rest(cell.keywords())
    dragoman.translate_file(translator, cell.source, cell.named("de"), **rest)
    return cell.read(cell.named("de"))


def translate(cell):
    translator, rest = translator_and_rest(cell.keywords())
    return translator.translate(cell.read(cell.source), **rest)


def stream(cell):
    translator, rest = translator_and_rest(cell.keywords())
    return list(translator.stream(cell.read(cell.source), **rest))


def details(cell):
    translator, rest = translator_and_rest(cell.keywords())
    return [each.translation for each in translator.details(cell.read(cell.source), **rest)]


def sync_command(cell):
    run("sync", cell.source, cell.sync_target, *cell.flags())
    return cell.read(cell.sync_target.format(lang="de"))


def sync(cell):
    keywords = {
        "source_language" if key == "source" else key: value for key, value in cell.keywords().items()
    }
    result = dragoman.sync(cell.source, cell.sync_target, to=["de"], model="../toy", **keywords)
    if result.failed:
        raise RefusedError(*result.failed.values())
    return cell.read(cell.sync_target.format(lang="de"))


def bulk_command(cell):
    run("bulk", cell.source, "--out", "out", *cell.flags(columns=False))
    return cell.read(f"out/{cell.source}")


def bulk(cell):
    translator, rest = translator_and_rest(cell.keywords(columns=False))
    dragoman.bulk(translator, cell.source, "out", **rest)
    return cell.read(f"out/{cell.source}")


def upload(server, cell):
    keywords = cell.keywords()
    asked = {UPLOAD[key]: value for key, value in keywords.items() if key in UPLOAD}
    source, file = keywords.get("source", "en"), (cell.source, Path(cell.source).read_bytes())
    if "report" in keywords:
        asked |= {"source_lang": source, "target_lang": "de"}
        handle = server.post("/v2/document", files={"file": file}, data=asked).json()
        content = server.result(handle).content
        report = server.post(f"/v2/document/{handle['document_id']}/report", data=handle | {"format": "json"})
        Path("report.json").write_bytes(report.content)
        return cell.read(content)
    answer = server.upload(*file, source=source, **asked)
    if 400 <= answer.status_code < 500:
        raise RefusedError(answer.json()["error"])
    answer.raise_for_status()
    return cell.read(server.download(answer))


COMMANDS = {
    translate_command: "translate",
    translate_into_a_folder: "translate",
    sync_command: "sync",
    bulk_command: "bulk",
}
FUNCTIONS = {
    translate_file: dragoman.translate_file,
    translate_files: dragoman.translate_files,
    translate: dragoman.Translator.translate,
    stream: dragoman.Translator.stream,
    details: dragoman.Translator.details,
    sync: dragoman.sync,
    bulk: dragoman.bulk,
}


@functools.cache
def flags_of(command):
    with contextlib.redirect_stdout(io.StringIO()) as manual, pytest.raises(SystemExit):
        main([command, "--help"])
    return set(re.findall(r"^  (?:-\w[^,]*, )?(--[\w-]+)", manual.getvalue(), re.M))


def command_has(command, option):
    return option.flags is not None and set(re.findall(r"--[\w-]+", option.flags)) <= flags_of(command)


def function_has(function, option):
    known = keywords_of(function)
    if function is not dragoman.sync and function is not dragoman.serve:
        known |= keywords_of(dragoman.Translator)
    return option.keywords.keys() <= known | {"source"}


@functools.cache
def content_of(kind, encoding):
    return KINDS[kind].write(TEXTS, encoding)


def files_here():
    """But for a bulk job's lock."""
    found = (path for path in Path().rglob("*") if path.is_file() and path.parent.name != ".dragoman")
    return {path: path.read_bytes() for path in found}


def words_of(texts):
    return Counter(re.sub(r"<.*?>|\{\\b[01]\}|\*", "", " ".join(texts)).split())


def check_cell(front, cell, may_refuse, must_refuse):
    Path(cell.source).write_bytes(content_of(cell.kind, cell.option.keywords.get("encoding", "utf-8")))
    before = files_here()
    try:
        found = front(cell)
    except (RefusedError, dragoman.DragomanError) as refusal:
        assert may_refuse or must_refuse, f"refused: {refusal}"
        assert len(str(refusal).split()) > 3 and files_here() == before
        return
    assert not must_refuse, "not refused"
    expected = KINDS[cell.kind].shown(TEXTS.values())
    for pattern, replacement in cell.option.changes.items():
        expected = [re.sub(pattern, replacement, text) for text in expected]
    assert found == expected
    if "report" in cell.option.keywords:
        passages = json.loads(Path("report.json").read_text())["passages"]
        assert words_of(each["translation"] for each in passages) >= words_of(expected)


def check_row(front, option, kinds, unread=()):
    """A front refuses the kinds in `unread`, whatever the option."""
    if option not in ON_EVERY_KIND.values():
        kinds = [kind for kind in kinds if kind in ("text", "html")]
    faults = {}
    for kind in kinds:
        shutil.rmtree("../cell", ignore_errors=True)
        Path("../cell").mkdir()
        with contextlib.chdir("../cell"):
            try:
                check_cell(
                    front,
                    Cell(kind, option),
                    kind not in option.works_on,
                    kind in (*option.refused_on, *unread),
                )
            except Exception as fault:
                faults[kind] = f"{type(fault).__name__}: {fault}"
    if faults:
        pytest.fail("\n".join(f"{kind}: {fault}" for kind, fault in faults.items()))


@pytest.fixture(scope="module", autouse=True)
def workplace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("matrix")
    thawed("toy", folder)
    for name, content in AIDS.items():
        (folder / name).write_bytes(content)
    (folder / "start").mkdir()
    with contextlib.chdir(folder / "start"):
        yield


def rows(names):
    return [pytest.param(name, marks=[] if name == "none" else pytest.mark.slow) for name in names]


@pytest.mark.parametrize("name", rows(OPTIONS))
@pytest.mark.parametrize("front", [*COMMANDS, *FUNCTIONS], ids=lambda front: front.__name__)
def test_commands_and_functions(front, name):
    option = OPTIONS[name]
    if front in COMMANDS and not command_has(COMMANDS[front], option):
        if option.flags:
            check_row(front, option, ["text"], unread=["text"])
    elif front in FUNCTIONS and not function_has(FUNCTIONS[front], option):
        cell = Cell("text", option)
        Path(cell.source).write_text("The bird sings.\n")
        with pytest.raises((TypeError, dragoman.DragomanError), match="|".join(option.keywords)):
            front(cell)
    elif front is details and "raw" in option.keywords:
        check_row(front, option, ["text"], unread=["text"])
    elif front in (translate_into_a_folder, translate_files):
        check_row(front, option, ["text", "html"])
    elif front in (bulk_command, bulk):
        check_row(front, option, KINDS, unread=DOCUMENTS)
    else:
        check_row(front, option, ["text"] if front in (translate, stream, details) else SAMPLES)


PER_UPLOAD = [name for name, each in OPTIONS.items() if each.keywords.keys() <= {*UPLOAD, "source", "report"}]


@pytest.fixture(scope="module")
def plain_server(workplace):
    with command_here("--model", "../toy") as (server, _):
        yield server


@pytest.mark.parametrize("name", rows(PER_UPLOAD))
def test_an_upload(plain_server, name):
    check_row(functools.partial(upload, plain_server), OPTIONS[name], SAMPLES)


@pytest.mark.parametrize(
    "name", rows(name for name in OPTIONS if OPTIONS[name].flags and name not in PER_UPLOAD)
)
def test_the_server(capsys, name):
    option = OPTIONS[name]
    with command_here("--model", "../toy", *option.flags.split()) as (server, status):
        if server:
            check_row(functools.partial(upload, server), option, SAMPLES)
        elif command_has("serve", option):
            assert not option.works_on and status.result() == 1 and "error: " in capsys.readouterr().err
        else:
            assert status.exception().code == 2


@pytest.mark.parametrize(
    ("command", "function"),
    [
        ("translate", dragoman.translate_file),
        ("sync", dragoman.sync),
        ("bulk", dragoman.bulk),
        ("serve", dragoman.serve),
    ],
)
def test_a_function_has_the_options_of_its_command(command, function):
    def twin(option):
        return dragoman.Translator.details if "n_best" in option.keywords else function

    own = {name: option for name, option in OPTIONS.items() if command_has(command, option)}
    assert "beam" in own
    assert [name for name, option in own.items() if not function_has(twin(option), option)] == []


def test_json_lines_are_the_details():
    text = "The old bird sings. The dog goes home."
    Path("../close.tsv").write_text("en\tde\nThe red bird sings.\tDer rote Vogel singt.\n")
    run("translate", text, "--json", "--n-best", "3", "--memory", "../close.tsv", "-o", "../details.txt")
    found = dragoman.Translator("../toy").details(text, n_best=3, memory="../close.tsv")
    assert found.sentences[0].near_matches and found.sentences[1].alternatives
    assert json.loads(Path("../details.txt").read_text()) == json.loads(found.to_json())


def test_a_string_catalogue_is_not_translated_into_its_own_language(tmp_path):
    source = tmp_path / "a.xcstrings"
    source.write_bytes(content_of("xcstrings", "utf-8").replace(b'"en"', b'"de"'))
    with pytest.raises(dragoman.DragomanError, match="other than German"):
        dragoman.translate_file(dragoman.Translator("../toy"), source, tmp_path / "b.xcstrings")
    assert not (tmp_path / "b.xcstrings").exists()
