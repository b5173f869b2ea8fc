"""Garbled text, through every way in which a file is read."""

import csv
import gzip
import subprocess
import sys
from pathlib import Path

import pytest
from support.released import thawed
from support.samples import SAMPLES, SHARDS, TABLES
from support.servers import command_here
from support.training import toy_corpus

import dragoman
from dragoman import DragomanError, DragomanWarning, Glossary
from dragoman.corpus.cleaning import CorpusSettings
from dragoman.corpus.prepare import prepare
from dragoman.corpus.readers import CorpusSpec, read_pairs
from dragoman.documents.formats import parse
from dragoman.files.lines import survey

GOOD, GARBLED = "The bird sings.", "The dog is in the cafÃ©."


@pytest.fixture(autouse=True)
def translator(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text(f"{GOOD}\n{GARBLED}\n", "utf-8")
    return dragoman.Translator(thawed("toy", tmp_path), target="de")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")
@pytest.mark.parametrize("kind", SAMPLES)
def test_a_file_is_refused_unless_its_encoding_is_named(translator, kind):
    source, target = (Path(stem + SAMPLES[kind].suffix) for stem in ("source", "target"))
    source.write_bytes(SAMPLES[kind].write([GOOD, GARBLED]))
    columns = ["text"] if kind in TABLES else []
    with pytest.raises(DragomanError, match=f"^{source}, .+ has garbled text, .*cafÃ©"):
        dragoman.translate_file(translator, source, target, columns=columns)
    assert not target.exists()
    dragoman.translate_file(translator, source, target, columns=columns, encoding="utf-8")
    assert SAMPLES[kind].read(target.read_bytes())[0] == "Das Vogel singt."


def test_what_is_not_translated_may_be_garbled():
    assert len(parse("It turns into `Ã¼`.\n\n    fÃ¼r\n".encode(), "a.md").passages) == 1
    assert parse('# JÃ¼rgen\nmsgid "for"\nmsgstr "fÃ¼r"\n'.encode(), "a.po").passages == []


def test_a_page_that_was_saved_as_utf_8_under_its_old_label_is_refused():
    with pytest.raises(DragomanError, match=r"a\.html, line 2 has garbled text"):
        parse('<meta charset="latin1">\n<p>Für dich</p>'.encode(), "a.html")


@pytest.mark.parametrize("before", range(65_531, 65_537))
def test_the_end_of_a_chunk_neither_hides_garbled_text_nor_invents_it(before):
    Path("a.txt").write_text("\n" * before + "fÃ¼r\n", "utf-8")
    with pytest.raises(DragomanError, match=f"line {before + 1} has garbled"):
        survey(Path("a.txt"))
    Path("a.txt").write_text("\n" * (before - 18) + "IRMÃ—ela" + "\n" * 30, "utf-8")
    assert survey(Path("a.txt")).total == before + 12


def test_a_pipe_is_answered_up_to_the_garbled_line():
    command = [sys.executable, "-m", "dragoman", "translate", "--model", "toy", "--to", "de"]
    done = subprocess.run(command, input=Path("a.txt").read_bytes(), capture_output=True)
    assert (done.returncode, done.stdout) == (1, b"Das Vogel singt.\n")
    assert b"standard input, line 2 has garbled text" in done.stderr


@pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")
@pytest.mark.parametrize("kind", ["text", *SHARDS])
def test_bulk_refuses_a_shard_and_keeps_the_others_once_the_encoding_is_named(translator, kind):
    sample = (SAMPLES | SHARDS)[kind]
    good, bad = (Path(stem + sample.suffix) for stem in ("good", "bad"))
    good.write_bytes(sample.write([GOOD]))
    bad.write_bytes(sample.write([GOOD, GARBLED]))
    dragoman.bulk(translator, good, "out")
    with pytest.raises(DragomanError, match=f"{bad}, (line|row) 2 has garbled text"):
        dragoman.bulk(translator, [good, bad], "out")
    result = dragoman.bulk(translator, [good, bad], "out", encoding="utf-8")
    assert {shard.input.name: shard.skipped for shard in result.shards} == {good.name: True, bad.name: False}


@pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")
def test_sync_refuses_a_garbled_source_but_keeps_what_a_person_wrote():
    def sync():
        return dragoman.sync("a.txt", "{lang}.txt", to=["de"], model="toy")

    (failure,) = sync().failed.values()
    assert "a.txt, line 2 has garbled text" in str(failure)
    Path("a.txt").write_text(f"{GOOD}\n")
    assert not sync().failed
    Path("de.txt").write_text("Der Vogel flÃ¶tet.\n", "utf-8")
    Path("a.txt").write_text(f"{GOOD}\nThe old cat sleeps.\n")
    assert not sync().failed
    assert Path("de.txt").read_text("utf-8") == "Der Vogel flÃ¶tet.\nDas alte Katze schläft.\n"


def test_the_server_refuses_an_upload_but_not_a_text():
    with command_here("--model", "toy") as (server, _):
        file = "a.txt", Path("a.txt").read_bytes()
        refusal = server.upload(*file)
        assert refusal.status_code == 400 and "a.txt, line 2 has garbled" in refusal.json()["error"]
        assert server.upload(*file, encoding="utf-8").status_code == 200
        assert server.post("/translate", json={"q": GARBLED, "source": "en", "target": "de"}).ok


def test_a_glossary_is_refused_unless_its_encoding_is_named():
    Path("terms.csv").write_text("cat,Mieze\ndoor,TÃ¼r\n", "utf-8")
    with pytest.raises(DragomanError, match=r"terms\.csv, line 2 has garbled text.*--glossary-encoding"):
        Glossary.read("terms.csv")
    assert len(Glossary.read("terms.csv", encoding="utf-8")) == 2


def test_a_memory_leaves_the_pair_out(translator):
    rows = f"en\tde\n{GOOD}\tDer Vogel flÃ¶tet.\nThe old cat sleeps.\tSie döst.\n"
    Path("memory.tsv").write_text(rows, "utf-8")
    with pytest.warns(DragomanWarning, match=r"memory\.tsv, line 2 has garbled text"):
        found = translator.translate([GOOD, "The old cat sleeps."], memory="memory.tsv")
    assert found == ["Das Vogel singt.", "Sie döst."]


def test_a_corpus_drops_the_pair_and_lists_it(tmp_path):
    paths = toy_corpus(tmp_path)
    for path, lines in zip(paths, ("to Paris\nSISTER…\n", "Ã\xa0 Paris\nIRMÃ…\n"), strict=True):
        path.write_text(lines + path.read_text("utf-8"), "utf-8")
    corpus = prepare([CorpusSpec(*map(str, paths))], None, CorpusSettings(vocab_size=300), Path("out"))
    assert corpus.counts[0].garbled == 1 and "1 garbled" in str(corpus.counts[0])
    with Path("out/dropped.tsv").open(encoding="utf-8") as file:
        listed = [row for row in csv.reader(file, delimiter="\t") if row[0] == "garbled"]
    assert [row[2:4] for row in listed] == [["1", "to Paris"]]


@pytest.mark.parametrize(
    ("content", "called"),
    [
        (b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n", "a PDF"),
        (b"PK\x03\x04\x14\x00\x00\x00", r"binary \(zip\)"),
        (gzip.compress(gzip.compress(b"a,b\n")), r"binary \(gzip\)"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(60)), r"binary \(image/png\)"),
    ],
    ids=["pdf", "zip", "gzip twice", "png"],
)
def test_a_binary_file_is_no_corpus_glossary_or_memory(translator, content, called):
    Path("pairs.csv").write_bytes(content)
    for read in (
        lambda: list(read_pairs(CorpusSpec("pairs.csv")).pairs),
        lambda: Glossary.read("pairs.csv"),
        lambda: translator.translate(GOOD, memory="pairs.csv"),
    ):
        with pytest.raises(DragomanError, match=rf"pairs\.csv is {called}"):
            read()
