"""`--from auto` on rows in several languages, and text in another language with no `--from`."""

import csv
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from support.resources import data_file

from dragoman import DragomanError, DragomanWarning, Translator, bulk, sync, translate_file
from dragoman.cli.main import main
from dragoman.languages import detection
from dragoman.pipeline.detection.detecting_session import DetectingSession
from dragoman.pipeline.open_routes import OpenRoutes
from dragoman.pipeline.session import Settings
from dragoman.workflows.bulk.workers import _translate_batch

pytestmark = pytest.mark.slow

ENGLISH = "I do not want a refund for this."
PORTUGUESE = "O produto chegou quebrado e quero o meu dinheiro de volta."
SPANISH = "El gobierno anunció ayer nuevas medidas contra la sequía."
ROWS = [ENGLISH, PORTUGUESE, "no refund", "Bom dia", "as described", "42", PORTUGUESE]


@pytest.fixture(scope="module")
def expected(firefox_pt_en):
    translator = Translator(firefox_pt_en)
    return [translator.translate(row) if row in (PORTUGUESE, "Bom dia") else row for row in ROWS]


@pytest.fixture(scope="module")
def auto(firefox_pt_en):
    return Translator(firefox_pt_en, source="auto")


def test_a_list_and_a_stream(auto, expected):
    assert auto.translate(ROWS) == list(auto.stream(iter(ROWS))) == expected
    assert auto.translate("no refund") == "no refund"


LABELS = ["Tomato soup", "Fatal error", "Save", "Open", "Delete", "Name", "Hi", "Sale", "No problem"]
MENU = ["Grilled chicken with roasted potatoes and green beans", *LABELS, "Chocolate mousse"]
MENU += ["Pasta salad", "No data", "Tuna pasta"]


def test_a_few_words_that_the_identifier_cannot_place_are_settled_by_the_model(firefox_en_pt, auto):
    detecting = Translator(firefox_en_pt, source="auto", target="pt")
    assert list(map(detecting.translate, LABELS)) == Translator(firefox_en_pt).translate(LABELS)
    for text in ("Cancelar", "Bom dia", "Nome", "Sim"):
        assert detecting.translate(text) == text != auto.translate(text)
    for text in ("no refund", "as described", "Do me a favor", "Tomato soup", "Pasta salad", "Hi"):
        assert auto.translate(text) == text


def test_the_rows_of_a_list_or_a_table_vouch_for_each_other(firefox_en_pt, tmp_path):
    detecting = Translator(firefox_en_pt, source="auto", target="pt")
    (tmp_path / "a.csv").write_text("\n".join(["name", *MENU]))
    translate_file(detecting, tmp_path / "a.csv", tmp_path / "b.csv", columns=["name"])
    wanted = Translator(firefox_en_pt).translate(MENU)
    assert detecting.translate(MENU) == wanted == (tmp_path / "b.csv").read_text().splitlines()[1:]


def test_a_pipe_whose_first_line_needs_no_translation(firefox_pt_en, expected):
    command = [sys.executable, "-m", "dragoman", "translate", "--from", "auto", "--model", str(firefox_pt_en)]
    piped = subprocess.run(command, input="\n".join(ROWS), capture_output=True, text=True, check=True)
    assert piped.stdout.splitlines() == expected


def test_text_csv_and_json_lines(auto, expected, tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(ROWS))
    (tmp_path / "a.csv").write_text("id,text\n" + "".join(f"{n},{row}\n" for n, row in enumerate(ROWS)))
    (tmp_path / "a.jsonl").write_text("".join(json.dumps({"text": row}) + "\n" for row in ROWS))
    translate_file(auto, tmp_path / "a.txt", tmp_path / "b.txt")
    translate_file(auto, tmp_path / "a.csv", tmp_path / "b.csv", columns=["text"])
    [shard] = bulk(auto, tmp_path / "a.jsonl", tmp_path / "out").shards
    assert (tmp_path / "b.txt").read_text().splitlines() == expected
    assert [row["text"] for row in csv.DictReader((tmp_path / "b.csv").read_text().splitlines())] == expected
    assert [json.loads(line)["text"] for line in shard.output.read_text().splitlines()] == expected


@pytest.fixture
def worker(monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))  # A worker changes it for its whole process.


def detecting(model, sample):
    routes = OpenRoutes(Settings(model, "auto"))
    return DetectingSession(routes, routes.settings, sample)


def test_a_doubtful_row_follows_the_others_also_on_a_worker(firefox_pt_en, worker):
    session = detecting(firefox_pt_en, "\n".join([PORTUGUESE] * 10))
    doubtful, english = _translate_batch(pickle.dumps(session), session.identity, 1, ["Cancelar", ENGLISH])
    assert doubtful.translation == Translator(firefox_pt_en).translate("Cancelar") != "Cancelar"
    assert english.translation == ENGLISH


def test_a_workers_batch_may_have_nothing_to_translate(firefox_pt_en, worker):
    session = detecting(firefox_pt_en, f"{ENGLISH}\n{PORTUGUESE}")
    assert _translate_batch(pickle.dumps(session), session.identity, 1, [ENGLISH])[0].translation == ENGLISH


def test_a_row_that_no_model_reads_is_copied_and_named(auto, expected):
    with pytest.warns(DragomanWarning, match="text 2: .* Spanish"):
        assert auto.translate([PORTUGUESE, SPANISH]) == [expected[1], SPANISH]
    with pytest.raises(DragomanError):
        auto.translate(SPANISH)


def test_each_row_and_each_synced_file_gets_its_own_model(firefox_defaults, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    wanted = [
        Translator(source=code, target="de").translate(text)
        for code, text in (("en", ENGLISH), ("pt", PORTUGUESE))
    ]
    assert main(["translate", ENGLISH, PORTUGUESE, "--from", "auto", "--to", "de"]) == 0
    assert capfd.readouterr().out.splitlines() == wanted
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/a.md").write_text(ENGLISH + "\n")
    (tmp_path / "docs/b.md").write_text(PORTUGUESE + "\n")
    assert not sync("docs", "{lang}", to="de", source_language="auto").failed
    assert [(tmp_path / "de" / name).read_text().strip() for name in ("a.md", "b.md")] == wanted


def test_without_a_source_another_language_is_refused_in_python_and_past_a_streams_first_line(firefox_en_pt):
    translator = Translator(firefox_en_pt)
    for texts in (SPANISH, ["Hola", SPANISH]):
        with pytest.raises(DragomanError, match=r"seems to be Spanish.* source='es'"):
            translator.translate(texts)
    with pytest.raises(DragomanError, match="seems to be Spanish"):
        list(translator.stream(iter(["Hi", "Hola", SPANISH, SPANISH])))
    assert Translator(firefox_en_pt, source="en").translate(SPANISH)
    assert translator.translate([ENGLISH] * 9 + ["Hasta la vista"])


DISHES = "Menu\nSpaghetti alla carbonara\nPenne all'arrabbiata\nRisotto ai funghi\nTiramisu\nPanna cotta\n"
LOREM = "Lorem ipsum dolor sit amet, consectetur adipiscing elit, sed do eiusmod tempor incididunt ut labore."


@pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")
@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("menu.txt", DISHES + "{}\nSparkling water\n", "Garlic bread"),
        ("menu.txt", DISHES * 9 + "{}\n", "All dishes are served with fresh bread."),
        ("a.md", f"# Template\n\n{LOREM}\n\n{{}}\n", "Replace the text above."),
        ("a.md", f"# {{}}\n\n{LOREM}\n", "Title"),
        ("a.txt", f"{SPANISH}\n{SPANISH}\n{{}}\n", ENGLISH),
    ],
)
def test_a_text_that_is_only_partly_foreign_is_not_refused(firefox_en_pt, tmp_path, name, text, line):
    translator = Translator(firefox_en_pt)
    (tmp_path / name).write_text(text.format(line), "utf-8")
    translate_file(translator, tmp_path / name, tmp_path / f"pt-{name}")
    assert translator.translate(line) in (tmp_path / f"pt-{name}").read_text("utf-8")
    assert translator.translate(line) in "".join(translator.stream(text.format(line).splitlines()))


def test_a_foreign_sentence_that_the_model_is_sure_of_is_not_half_translated(firefox_en_pt):
    german = "Das Wetter ist heute in Berlin sehr schön."
    with pytest.warns(DragomanWarning, match="not in the source language"):
        assert Translator(firefox_en_pt).translate([ENGLISH] * 5 + [german])[-1] == german


def test_a_foreign_sentence_among_others_is_copied_and_named(firefox_en_pt, tmp_path):
    translator, quoted = (
        Translator(firefox_en_pt),
        "A sua reserva não foi paga e por isso não podemos guardar o quarto.",
    )
    with pytest.warns(DragomanWarning, match="text 2: .* not in the source language"):
        assert translator.translate([ENGLISH, quoted]) == [translator.translate(ENGLISH), quoted]
    marked = quoted.replace("reserva", "<b>reserva</b>").replace("paga", "paga <img src=x>")
    (tmp_path / "a.html").write_text(f"<p>{ENGLISH} {marked}</p>", "utf-8")
    with pytest.warns(DragomanWarning, match="not in the source language"):
        translate_file(translator, tmp_path / "a.html", tmp_path / "b.html")
    assert (tmp_path / "b.html").read_text("utf-8") == f"<p>{translator.translate(ENGLISH)} {marked}</p>"


def test_news_never_waits_for_the_identifier(firefox_en_pt, monkeypatch):
    monkeypatch.setattr(detection, "_identifier", None)
    lines = data_file("flores/dev.en").read_text("utf-8").splitlines()[:60]
    assert len(Translator(firefox_en_pt).translate(lines)) == len(lines)


IN_PORTUGUESE = (
    "Gostei muito do hotel e o café da manhã estava ótimo. Os quartos são limpos e a equipe é simpática."
)
IN_ENGLISH = "The air conditioning was broken and nobody came to fix it."


@pytest.mark.filterwarnings("error::dragoman.DragomanWarning")
@pytest.mark.parametrize("kept", [IN_PORTUGUESE, "Gostei muito.", "Ótimo produto, sem problemas."])
def test_of_a_row_in_two_languages_only_the_part_that_needs_it_is_translated(firefox_en_pt, kept):
    alone = Translator(firefox_en_pt).translate(IN_ENGLISH)
    detecting = Translator(firefox_en_pt, source="auto", target="pt")
    rows = [f"{kept} {IN_ENGLISH}", f"{IN_ENGLISH} {kept}"]
    assert alone != IN_ENGLISH and detecting.translate(rows) == [f"{kept} {alone}", f"{alone} {kept}"]


@pytest.mark.filterwarnings("error::dragoman.DragomanWarning")
def test_a_sentence_that_no_model_reads_does_not_make_a_row_foreign(firefox_en_pt):
    row = f"{IN_PORTUGUESE} Die Lieferung ist leider viel zu spät angekommen."
    assert Translator(firefox_en_pt, source="auto", target="pt").translate(row) == row


def test_a_short_quotation_does_not_make_a_row_foreign(firefox_en_pt):
    row = f"{IN_PORTUGUESE} " * 4 + IN_ENGLISH
    assert Translator(firefox_en_pt, source="auto", target="pt").translate(row) == row


@pytest.mark.parametrize("command", ["translate -i a.md -o pt.md", "sync a.md {lang}.md"])
def test_a_detected_document_keeps_what_is_in_the_target_language(
    firefox_en_pt, tmp_path, monkeypatch, command
):
    monkeypatch.chdir(tmp_path)
    Path("a.md").write_text(f"{IN_ENGLISH}\n\n" * 5 + "Ótimo produto, sem problemas.\n")
    assert main([*command.split(), "--model", str(firefox_en_pt), "-f", "auto", "-t", "pt", "--strict"]) == 0
    assert "ar condicionado" in Path("pt.md").read_text()
    assert Path("pt.md").read_text().endswith("\n\nÓtimo produto, sem problemas.\n")


@pytest.mark.parametrize("source", ["auto", "pt,en"])
def test_a_stray_row_stops_nothing_whether_or_not_another_needs_translating(firefox_pt_en, source, capfd):
    translator, rows = Translator(firefox_pt_en, source=source), [ENGLISH, ENGLISH, SPANISH]
    with pytest.warns(DragomanWarning, match="Spanish") as caught:
        assert translator.translate(rows) == rows
    assert [each.message.index for each in caught] == [2]
    command = ["translate", "--model", str(firefox_pt_en), "--from", source]
    assert main([*command, *rows]) == 0 and capfd.readouterr().out.splitlines() == rows
    with pytest.raises(DragomanError, match="Text 2"):
        translator.translate([ENGLISH, SPANISH, SPANISH])
    assert main([*command, ENGLISH, SPANISH, SPANISH]) == 1


def test_a_table_that_needs_no_translating_is_copied(auto, tmp_path):
    (tmp_path / "a.csv").write_text(table := f"id,text\n1,{ENGLISH}\n2,The delivery was late.\n")
    translate_file(auto, tmp_path / "a.csv", tmp_path / "b.csv", columns=["text"])
    assert (tmp_path / "b.csv").read_text() == table


def test_a_model_that_cannot_run_is_not_taken_for_a_language_without_one(firefox_pt_en):
    translator = Translator(firefox_pt_en, source="auto", backend="torch", device="nowhere")
    with pytest.raises(DragomanError, match="nowhere"):
        translator.translate([ENGLISH, ENGLISH, PORTUGUESE], errors="keep")
