"""Every benchmark runs to its end at a toy size, and prints the rows that it promises."""

import gzip
import os
import re
import subprocess
import sys
import wave
from pathlib import Path
from xml.etree import ElementTree

import polib
import pytest
from support.models import random_model
from support.resources import data_file, hub_model
from support.samples import SAMPLES
from support.servers import babbler
from support.training import toy_corpus
from support.whisper import whisper_checkpoint

from dragoman import Translator, export
from dragoman.model_store.locate import locate

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
BENCHMARKS = ROOT / "benchmarks"
BERGAMOT = Path(os.environ.get("DRAGOMAN_BERGAMOT_PYTHON", ROOT / ".venv-bergamot/bin/python"))


def run(name, *arguments):
    done = subprocess.run(
        [sys.executable, BENCHMARKS / f"{name}.py", *map(str, arguments)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def table(output):
    """The rows of the last table, by their first cell."""
    body = output.rpartition("|---|\n")[2]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in body.splitlines() if line[:1] == "|"]
    return {first: rest for first, *rest in rows}


def number(cell):
    return float(re.match(r"[\d,.]+", cell)[0].replace(",", ""))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return "--model", babbler(tmp_path_factory.mktemp("model")), "--threads", 1


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    """A source and its reference."""
    return toy_corpus(tmp_path_factory.mktemp("text"), pairs=60)


@pytest.fixture(scope="module")
def exportable(tmp_path_factory):
    return random_model(tmp_path_factory.mktemp("exportable")).path


def test_every_benchmark_is_listed_and_run():
    scripts = {path.stem for path in BENCHMARKS.glob("*.py") if "__main__" in path.read_text("utf-8")}
    scripts -= {"translation_worker", "paper_gpu_parts"}  # Another script starts each.
    assert scripts == set(
        re.findall(r"python benchmarks/(\w+)\.py", (BENCHMARKS / "README.md").read_text("utf-8"))
    )
    assert scripts == set(re.findall(r'\brun\(\s*"(\w+)"', Path(__file__).read_text("utf-8")))


def test_translation_against_ctranslate2(exportable, text):
    sizes = "--lines", 4, "--rounds", 1, "--threads", 1, "--peer-batches", 4, "--peer-length-limit", 8
    rows = table(run("translation", *text, "--model", exportable, *sizes, "--rows", "file-4", "float32"))
    assert list(rows) == ["a file, beam 4: tokens/s", "a file, beam 4: BLEU", "float32, beam 4: BLEU"]
    ours, theirs, ratio = map(number, rows["a file, beam 4: tokens/s"][:3])
    assert ratio == pytest.approx(ours / theirs, rel=0.05, abs=0.01)


def test_translation_against_another_dragoman(model, text):
    names = "single-1", "memory", "start", "command", "gil"
    sizes = "--lines", 4, "--rounds", 1, "--starts", 1
    rows = table(run("translation", text[0], *model, *sizes, "--dragoman", sys.executable, "--rows", *names))
    assert len(rows) == 6
    assert all(number(ours) > 0 and number(theirs) > 0 for ours, theirs, *_ in rows.values())
    assert number(rows["peak MB, beam 4"][2]) == pytest.approx(1, abs=0.1)


@pytest.mark.skipif(not BERGAMOT.exists(), reason="benchmarks/README.md says how to install Bergamot")
def test_translation_against_bergamot(firefox_en_pt):
    texts = data_file("flores/dev.en"), data_file("flores/dev.pt")
    peer = "--bergamot", BERGAMOT, data_file("bergamot/models/en-pt/exported"), "--peer-batches", 512
    sizes = "--lines", 20, "--rounds", 1, "--threads", 1, "--rows", "file-1"
    rows = table(run("translation", *texts, "--model", firefox_en_pt, *peer, *sizes))
    ours, theirs = map(number, rows["a file, beam 1: BLEU"][:2])
    assert theirs > 35 and ours == pytest.approx(theirs, abs=5)


@pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")
def test_torch_backend(exportable, text, tmp_path):
    export(exportable, tmp_path / "exported")
    output = run(
        "torch_backend", *text, "--model", tmp_path / "exported", "--lines", 2, "--rounds", 1, "--threads", 1
    )
    assert [line.split()[0] for line in output.splitlines()] == ["2", "dragoman", "transformers", "median"]


def test_engine_profile(model, text):
    rows = table(run("engine_profile", text[0], *model, "--lines", 10, "--products", 2))
    assert number(rows["encoder products"][0]) >= 0 and "share of the int8 peak, end to end" in rows


def test_speech(tmp_path):
    model = whisper_checkpoint(tmp_path / "toy", max_source_positions=1500)
    with wave.open(str(tmp_path / "silence.wav"), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(bytes(32_000))
    rows = table(run("speech", tmp_path / "silence.wav", "--models", model, "--beams", 2, "--threads", 1))
    *costs, words = map(number, rows["toy, silence, beam 2"])
    assert min(costs) > 0 and words == 0


def test_marian_shaped(text, tmp_path):
    run("marian_shaped", *text, "--out", tmp_path, "--pieces", 320, "--layers", 1)
    assert Translator(tmp_path, precision="float32", exact=True).translate("red dog", raw=True, beam=1)


def test_the_base_memory_shape_translates_as_the_tiny_model_does(tmp_path):
    run("base_memory_shaped", data_file("bergamot/models/en-pt/exported"), "--out", tmp_path)
    assert Translator(tmp_path).translate("The house is wonderful.") == "A casa é maravilhosa."
    architecture = locate(tmp_path).config.architecture
    assert (architecture.d_model, architecture.decoder_layers) == (384, 4)


def test_speed(model, tmp_path):
    (tmp_path / "en").write_text("the garden is old\nthe window is red\n")
    sizes = "--sizes", 2, "--rounds", 1, "--others"
    parts = "--parts", "commands", "calls", "threads"
    rows = table(run("speed", tmp_path / "en", *model, *parts, *sizes))
    assert len(rows) == 16 and all(number(cell) > 0 for [cell] in rows.values())


def test_speed_of_each_interface(model, tmp_path):
    (tmp_path / "en").write_text("The garden is old.\nThe window is red.\n")
    sizes = "--sizes", 2, "--rounds", 1, "--others", "--features", "a glossary", "PDF"
    rows = table(run("speed", tmp_path / "en", *model, "--parts", "interfaces", *sizes))
    assert list(rows) == ["plain text", "a glossary", "PDF"]
    assert all(number(cell) > 0 for cell in rows["a glossary"]) and rows["PDF"].count("") == 1


def test_detection(tmp_path):
    catalogue = polib.POFile()
    catalogue.metadata = {"Content-Type": "text/plain; charset=UTF-8"}
    catalogue.append(polib.POEntry(msgid="I need a doctor.", msgstr="Necesito un médico."))
    (tmp_path / "es/LC_MESSAGES").mkdir(parents=True)
    catalogue.save_as_mofile(tmp_path / "es/LC_MESSAGES/app.mo")
    assert "es, 1 texts: 0% taken for pt, 0% taken for en" in run("detection", tmp_path, "app")


@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        ("news", r"bare: .* BLEU .*\nhandled: .* BLEU .*\n\d+ warnings\n"),
        ("paragraphs", r"line by line: BLEU .*\nas paragraphs of 5 lines: BLEU .*\n"),
        ("accents", r"with accents: BLEU .* handled\nwithout: BLEU .* handled\n"),
        ("glossary", r"2 terms in 2 sentences\nnone: 0.0% of terms .*\nglossary: 100.0% of terms .*\n"),
        ("scale", r"(lines, [12] sentences: .* MB\n){2}(one paragraph, [12] sentences: .* MB\n){2}"),
    ],
)
def test_text_handling(model, tmp_path, measure, expected):
    (tmp_path / "en").write_text("the house is old\na house is red\nno house is new\n")
    (tmp_path / "de").write_text("das Gebäude ist alt\nein Gebäude ist rot\nkein Gebäude ist neu\n", "utf-8")
    assert re.fullmatch(
        expected, run("text_handling", measure, tmp_path / "en", tmp_path / "de", *model, "--skip", 1)
    )


def test_short_texts(model, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/en.json").write_text('{"menu": {"open": "Open file", "count": "%d files"}}')
    (tmp_path / "app/pt-br.json").write_text('{"menu": {"open": "Abrir arquivo", "count": "%d arquivos"}}')
    assert re.fullmatch(r"(\w+: 1 labels .* chrF .*\n){2}", run("short_texts", "labels", tmp_path, *model))
    (tmp_path / "text").write_text("we saw Lisbon and Oslo\n")
    assert "of 2 names change" in run("short_texts", "names", tmp_path / "text", tmp_path / "text", *model)


def test_documents(model, text):
    rows = table(run("documents", text[0], *model, "--sentences", 3, "--different", 2))
    assert list(rows) == ["text", "markdown", "html", "srt", "vtt", "po", "xliff", "docx"]


def test_documents_counts_what_reading_back_costs(model, tmp_path):
    (tmp_path / "a.json").write_text('["The dog sleeps.", "The cat sleeps."]')
    (tmp_path / "b.md").write_text("The bird sings.")
    rows = table(run("documents", "--samples", tmp_path, *model, "--most", 1))
    assert list(rows) == ["catalogue", "markup", "all"]


def test_pdf(model, tmp_path):
    (tmp_path / "a.pdf").write_bytes(SAMPLES["pdf"].write(["The dog sleeps."]))
    rows = table(run("pdf", tmp_path / "a.pdf", *model, "--copies", 2, "--rounds", 1))
    assert list(rows) == ["2"] and number(rows["2"][0]) > 0


def test_sync(model):
    (costs,) = table(run("sync", *model, "--pages", 2, "--projects", "repeats")).values()
    assert [cost.count(",") for cost in costs] == [1, 1, 1, 1, 0]


def test_bulk(model, text):
    rows = table(run("bulk", text[0], *model, "--lines", 4))
    assert [name.split()[-1] for name in rows] == ["job", ".jsonl", ".parquet", ".txt"]


def test_memory(model):
    rows = table(run("memory", *model, "--units", 50, "--look-ups", 3))
    assert [row[2:] for row in rows.values()] == [
        ["3 of 3", "0 of 3"],
        ["0 of 3", "0 of 3"],
        ["0 of 3", "3 of 3"],
    ]


def test_steering(firefox_en_pt, tmp_path):
    data = data_file("apps/gimp/pt_BR.mo").parents[2]
    sizes = (
        "--pairs",
        30,
        "--hidden",
        5,
        "--sizes",
        10,
        "--lines",
        5,
        "--misses",
        8,
        "--units",
        50,
        "--rounds",
        1,
    )
    output = run("steering", data, "--tuning", "--model", firefox_en_pt, "--write-splits", tmp_path, *sizes)
    assert all(row in output for row in ("| gimp |", "| TICO-19 dev", "| an opposite |", "| 5 messages |"))
    assert len((tmp_path / "gimp/hidden.pt").read_text("utf-8").splitlines()) == 5


@pytest.mark.parametrize(
    ("measure", "scale", "expected"),
    [
        ("throughput", 1, r"file: .*\n2 clients: .*\np50 .*\n0 of 6 answers differ from the file's\n"),
        ("turns", 1, r"one client alone: .*\nbeside 6,000 lines: .*\nslots free .*\n"),
        ("memory", 1, r" +6 requests: .* MB\n"),
        ("stress", 0.0001, r"(.*: /health \d+ ms, one line \d+ ms\n){6}"),
        ("models", 1, r".* lines/s, .* 4 models, .*\n"),
    ],
)
def test_server(model, text, measure, scale, expected):
    sizes = "--lines", 6, "--clients", 2, "--rounds", 1, "--languages", 2, "--scale", scale, "--seconds", 0.1
    assert re.fullmatch(expected, run("server", measure, text[0], *model, *sizes))


def test_server_beside_a_recording(model, text):
    recording = (
        "--recording",
        data_file("speech/video/late-audio.mkv"),
        "--speech-model",
        "openai/whisper-tiny",
    )
    printed = run("server", "speech", text[0], *model, *recording, "--lines", 2, "--seconds", 0.1)
    assert re.search(r"lines beside it: p50 \d+ ms.*\nwork stopped", printed)


def test_training(text):
    shape = "--layers", 1, "--d-model", 16, "--d-ff", 16, "--heads", 2, "--pieces", 320, "--batch-tokens", 64
    rows = table(run("training", *text, *shape, "--threads", 1))
    assert list(rows) == ["Dragoman", "Transformers' Marian"]
    ours, theirs = (number(row[1]) for row in rows.values())
    assert number(rows["Transformers' Marian"][2]) == pytest.approx(ours / theirs, rel=0.05, abs=0.01)


def test_what_the_checks_win_and_cost(firefox_en_pt, text, tmp_path):
    firefox = "--model", firefox_en_pt, "--to", "pt"
    output = run("checks", "numbers", *firefox, "--lines", 30)
    won = int(re.search(r"numbers_differ, pin_quantities: \d+ tried, (\d+) won", output)[1])
    assert f"'wrong, with a warning': {won}" in output and "with them: {'right': 30}" in output
    (tmp_path / "a.en").write_text("He finished in 37th place.\nIt rains.\n")
    output = run("checks", "corpus", tmp_path / "a.en", tmp_path / "a.en", *firefox, "--raw", "--show")
    assert re.search(r"rule ordinals: 1 sentences\n.*\n.*37º", output) and "raw: BLEU" in output
    output = run("checks", "time", text[0], *firefox, "--lines", 5, "--turns", 1)
    assert output.count("times raw") == 4


def test_the_checks_of_make_test_gpu_pass_on_the_cpu():
    output = run("device_check", "--device", "cpu", "--quick")
    assert [line.split()[0] for line in output.splitlines()[1:]] == ["ok"] * 9 + ["speed"] * 5


def test_paper_gpu_runs_a_part_from_its_bundle_once(text, tmp_path):
    (tmp_path / "data/multi30k").mkdir(parents=True)
    for name in ("train", "val", "test2016"):
        for side in text:
            (tmp_path / "data/multi30k" / f"{name}{side.suffix}").write_bytes(side.read_bytes())
    with pytest.raises(AssertionError, match=r"lacks treebank/craft.train.trees, treebank/craft.dev.trees"):
        run("paper_gpu", "--data", tmp_path / "data", "--out", tmp_path, "--parts", "multi30k", "parser")
    run(
        "paper_gpu",
        "--pack",
        "--data",
        tmp_path / "data",
        "--out",
        tmp_path / "bundle",
        "--parts",
        "multi30k",
    )
    flags = "--out", tmp_path, "--work", tmp_path / "work", "--parts", "multi30k", "--device", "cpu", "--toy"
    output = run("paper_gpu", "--data", tmp_path / "bundle", *flags)
    assert list(table(output)) == ["3", "final model"] and "Lower-cased tokenised BLEU" in output
    report = (tmp_path / "toy/report.md").read_text("utf-8")
    assert output == f"Running multi30k\n{report}\n" and report.count("Not run.") == 4
    assert run("paper_gpu", "--data", tmp_path / "absent", *flags) == f"{report}\n"


def test_corpus_scale():
    output = run("corpus_scale", "--pairs", 300, "--vocab-size", 400)
    assert re.search(r"Tokenising 300 pairs\n.*Done: .*\n.*Found again\n", output)


def test_split_tico19(tmp_path):
    units = "".join(f'<tu tuid="{document}:{line}"/>' for document in range(10) for line in range(2))
    (tmp_path / "all.tmx.gz").write_bytes(gzip.compress(f"<tmx><header/><body>{units}</body></tmx>".encode()))
    run("split_tico19", tmp_path / "all.tmx.gz", tmp_path)
    parts = {
        name: ElementTree.parse(tmp_path / f"{name}.tmx").iter("tu") for name in ("train", "dev", "test")
    }
    documents = {name: "".join(unit.get("tuid")[0] for unit in units) for name, units in parts.items()}
    assert documents == {"train": "00223355668899", "dev": "44", "test": "1177"}


def test_speech_accuracy():
    data, model = data_file("speech/manifest.jsonl").parent, hub_model("openai/whisper-tiny")
    sizes = "--sets", "words", "nothing", "--files", 1, "--systems", "ours", "--beam", 1, "--threads", 1
    rows = table(run("speech_accuracy", data, "--model", model, *sizes))
    assert rows["nothing: words"] == ["0"]
    assert 0 < number(rows["words: WER"][0]) < 50
    assert number(rows["words: median error of starts"][0]) < 150
