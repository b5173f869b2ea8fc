import gzip
import json
import lzma
import random
import signal
import socket
import subprocess
import sys
import time
import tracemalloc
import warnings

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.models import random_model

from dragoman import DragomanError, Translator, bulk, translate_file
from dragoman.cli.main import main
from dragoman.languages.detection import detect_language
from dragoman.workflows.bulk.job import BulkJob, find_shards
from dragoman.workflows.bulk.shards import JsonLinesShard

pytestmark = pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")
TEXTS = ["The house is red.", "", "Two lines. And two sentences.", "Café at https://example.org/a"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model"
    random_model(path)
    return path


@pytest.fixture(scope="module")
def translator(model):
    return Translator(model, exact=True)


@pytest.fixture
def corpus(tmp_path):
    folder = tmp_path / "corpus"
    folder.mkdir()
    for name in "abc":
        (folder / f"{name}.txt").write_text(f"The shard {name}.\nIts end.\n")
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def skipped(result):
    return [shard.skipped for shard in result.shards]


def test_text_shards_get_the_bytes_that_translate_gives(translator, tmp_path, out):
    text = "\n".join(TEXTS)
    saved = {
        "plain.txt": f"{text}\n".encode(),
        "empty.txt": b"",
        "windows.en": text.replace("\n", "\r\n").encode("utf-8-sig"),
        "deep/utf16.txt": text.encode("utf-16"),
        "deep/latin.txt": text.encode("cp1252"),
    }
    for name, content in (saved | {"_SUCCESS": b"", ".hidden/a.txt": b"No."}).items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_bytes(content)
    result = bulk(translator, tmp_path / "in", out)
    assert [shard.output for shard in result.shards] == sorted(out / name for name in saved)
    for shard in result.shards:
        translate_file(translator, shard.input, tmp_path / "expected.txt")
        assert shard.output.read_bytes() == (tmp_path / "expected.txt").read_bytes()
        assert (shard.rows, shard.words) == ((0, 0) if shard.input.name == "empty.txt" else (4, 12))


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".xz", lzma)])
def test_a_compressed_shard_stays_compressed(translator, tmp_path, out, suffix, module):
    path = tmp_path / f"a.jsonl{suffix}"
    path.write_bytes(module.compress(b'{"text": "Hello."}\n'))
    bulk(translator, path, out)
    row = json.loads(module.decompress((out / path.name).read_bytes()))
    assert row == {"text": translator.translate("Hello.")}


def test_json_lines_change_only_in_the_translated_value(translator, tmp_path, out):
    frame = '{ "n":1.10, "meta": {"text": "no"},"text" : %s ,"big": 1e999, "s": "\\u00e9"}'
    texts = [*TEXTS, "One.\nTwo.", "Half a pair \ud83d here."]
    lines = [*(frame % json.dumps(text) for text in texts), "", frame % "null"]
    (tmp_path / "a.jsonl").write_text("\n".join(lines) + "\n")
    bulk(translator, tmp_path / "a.jsonl", out)
    written = (out / "a.jsonl").read_bytes().decode().split("\n")
    assert written[-3:] == [*lines[-2:], ""]
    before, after = frame.split("%s")
    values = [json.loads(line.removeprefix(before).removesuffix(after)) for line in written[:-3]]
    assert values == translator.translate(texts)


JSON = st.recursive(
    st.none() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.just("text") | st.text(), inner),
    max_leaves=4,
)


@given(st.dictionaries(st.text(max_size=2), JSON), st.text(), st.sampled_from(["text", "new"]), st.randoms())
def test_any_object_keeps_its_other_fields(tmp_path_factory, others, translation, output_column, generator):
    items = [*others.items(), ("text", "source")]
    generator.shuffle(items)
    path = tmp_path_factory.mktemp("json") / "a.jsonl"
    path.write_text(json.dumps(dict(items), separators=generator.choice([(",", ":"), (" , ", "\t: ")])))
    JsonLinesShard(path, "text", output_column, None).write(path.with_name("b"), iter([translation]))
    (line,) = path.with_name("b").read_bytes().decode().splitlines()
    assert json.loads(line) == dict(items) | {output_column: translation}


@pytest.mark.slow
@pytest.mark.parametrize("output_column", [None, "de"])
@pytest.mark.parametrize(
    "kind", [pyarrow.string(), pyarrow.large_string(), pyarrow.dictionary(pyarrow.int32(), pyarrow.string())]
)
def test_parquet_keeps_its_schema_and_other_columns(translator, tmp_path, out, kind, output_column):
    texts = [*TEXTS, None] * 1000
    columns = {"id": range(5000), "en": pyarrow.array(texts, kind), "tags": [[n] for n in range(5000)]}
    table = pyarrow.table(columns, metadata={"licence": "CC0"})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet", row_group_size=1700, compression="zstd")
    pyarrow.parquet.write_table(table[:0], tmp_path / "empty.parquet")
    bulk(translator, tmp_path.glob("*.parquet"), out, column="en", output_column=output_column)
    written = pyarrow.parquet.ParquetFile(out / "a.parquet")
    translations = [*translator.translate(TEXTS), None] * 1000
    assert written.read().to_pydict() == table.to_pydict() | {output_column or "en": translations}
    assert written.schema_arrow.field(output_column or "en").type == getattr(kind, "value_type", kind)
    assert written.schema_arrow.metadata[b"licence"] == b"CC0"
    assert written.metadata.row_group(0).column(0).compression == "ZSTD"
    assert pyarrow.parquet.read_table(out / "empty.parquet").column_names == written.schema_arrow.names


@pytest.mark.parametrize("output_column", [None, "de"])
def test_an_enum_column_gives_plain_strings(translator, tmp_path, out, output_column):
    kind = pyarrow.dictionary(pyarrow.uint8(), pyarrow.string(), ordered=True)
    schema = pyarrow.schema([pyarrow.field("text", kind, metadata={"_PL_ENUM_VALUES2": "3;Red"})])
    pyarrow.parquet.write_table(pyarrow.table({"text": ["Red", None]}, schema), tmp_path / "a.parquet")
    bulk(translator, tmp_path / "a.parquet", out, output_column=output_column)
    written, name = pyarrow.parquet.read_table(out / "a.parquet"), output_column or "text"
    assert written.schema.field(name).equals(pyarrow.field(name, pyarrow.string()), check_metadata=True)
    assert written[name].to_pylist() == [translator.translate("Red"), None]


def test_warnings_name_their_shard_and_line_and_outlast_the_run(translator, corpus, out):
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("always")
        bulk(translator, corpus, out)
    expected = []
    for shard in bulk(translator, corpus, out).shards:
        details = translator.details(shard.input.read_text().splitlines())
        notices = [(row, notice) for row, each in enumerate(details, 1) for notice in each.warnings]
        logged = [json.loads(line) for line in shard.warnings_file.read_text().splitlines()]
        assert logged == [{"row": row, "kind": each.kind, "message": each.message} for row, each in notices]
        assert shard.warnings == len(notices) > 0
        expected += [f"{shard.input}, line {row}: {each.message}" for row, each in notices]
    assert [str(warning.message) for warning in shown] == expected


def test_resuming_does_only_what_is_missing_or_changed(translator, model, corpus, out, caplog):
    assert skipped(bulk(translator, corpus, out)) == [False] * 3
    first = contents(out)
    (out / "a.txt").unlink()
    (corpus / "b.txt").touch()
    (corpus / "c.txt").write_text("The shard d.\nIts end.\n")
    with caplog.at_level("INFO", "dragoman"):
        result = bulk(Translator(model, exact=True, threads=2), corpus, out, batch_size=3)
    assert "c.txt has changed" in caplog.text
    assert skipped(result) == [False, True, False]
    assert contents(out) == first | {"c.txt": translator.translate("The shard d.\nIts end.\n").encode()}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"beam": 2}, "beam"),
        ({"glossary": {"end": "Schluss"}}, "glossary"),
        ({"sample_seed": 1}, "sample_seed"),
    ],
)
def test_other_settings_are_refused_until_overwriting_is_asked_for(translator, corpus, out, change, named):
    settings = {"glossary": {"end": "Ende"}}
    bulk(translator, corpus, out, **settings)
    before = contents(out)
    with pytest.raises(DragomanError, match=rf"a.txt was made with other settings \({named}.*--overwrite"):
        bulk(translator, corpus, out, **settings | change)
    assert contents(out) == before
    assert skipped(bulk(translator, corpus, out, overwrite=True, **settings | change)) == [False] * 3
    assert skipped(bulk(translator, corpus, out, overwrite=True, **settings | change)) == [True] * 3


def test_other_weights_and_another_precision_are_noticed(translator, model, corpus, out, tmp_path):
    bulk(translator, corpus, out)
    random_model(tmp_path / "model", seed=1)
    with pytest.raises(DragomanError, match=r"other settings \(model"):
        bulk(Translator(tmp_path / "model", exact=True), corpus, out)
    with pytest.raises(DragomanError, match=r"other settings \(.*precision"):
        bulk(Translator(model, precision="float32"), corpus, out)


def test_a_memory_is_used_and_a_change_to_it_is_noticed(translator, corpus, out, tmp_path, monkeypatch):
    monkeypatch.setenv("DRAGOMAN_CACHE", str(tmp_path / "cache"))
    memory = tmp_path / "memory.tsv"
    memory.write_text("en\tde\nIts end.\tSein Ende.\n")
    bulk(translator, corpus, out, memory=memory)
    assert (out / "a.txt").read_text().endswith("\nSein Ende.\n")
    memory.write_text("en\tde\nIts end.\tIhr Ende.\n")
    with pytest.raises(DragomanError, match=r"other settings \(memory\)"):
        bulk(translator, corpus, out, memory=memory)


def test_a_persons_file_in_the_output_folder_is_kept(translator, corpus, out):
    bulk(translator, corpus / "a.txt", out)
    for name, reason in (("b.txt", "no bulk job made it"), ("a.txt", "has changed since it was written")):
        (out / name).write_text("Mine.")
        with pytest.raises(DragomanError, match=reason):
            bulk(translator, corpus, out)
        assert (out / name).read_text() == "Mine."


def test_an_input_is_never_written_over(translator, corpus, out):
    before = contents(corpus)
    out.mkdir()
    (out / "a.txt").symlink_to(corpus / "c.txt")
    for folder in (corpus, out):
        with pytest.raises(DragomanError, match="would replace the input"):
            bulk(translator, corpus, folder, overwrite=True)
    assert contents(corpus) == before


def test_an_output_folder_within_the_input_is_no_input(translator, corpus):
    bulk(translator, corpus, corpus / "de")
    assert skipped(bulk(translator, corpus, corpus / "de")) == [True] * 3


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("z.jsonl", b'{"text": "a"}\n{"text": \n', "z.jsonl, line 2 is not JSON"),
        ("z.jsonl", b'{"text": "a"}\n{"en": "b"}\n', "line 2 has no column.* from: en"),
        ("z.jsonl", b'{"text": 5}\n', "line 1: 'text' is not a string"),
        ("z.json", b'["a"]\n', "line 1 is not a JSON object"),
        ("z.parquet", b"PAR1 cut off", "Cannot read .*z.parquet as Parquet"),
        ("z.txt.gz", gzip.compress(b"Some text.\n" * 9, mtime=0)[:-9], "Cannot unpack .*z.txt.gz"),
        ("z.txt", "é\n".encode() + b"\xff\n", "z.txt, line 2: the byte 0xFF"),
        ("z.csv.gz", gzip.compress(b"a,b", mtime=0), "z.csv.gz is not plain text"),
        ("z.html", b"<p>Hello.</p>", "z.html is not plain text"),
    ],
)
def test_a_bad_shard_is_found_before_any_work(translator, corpus, out, name, content, message):
    (corpus / name).write_bytes(content)
    with pytest.raises(DragomanError, match=message):
        bulk(translator, corpus, out)
    assert not contents(out)


def test_two_inputs_of_one_name_and_a_missing_one_are_refused(translator, corpus, out):
    with pytest.raises(DragomanError, match="would both be written"):
        bulk(translator, [corpus, corpus / "a.txt"], out)
    with pytest.raises(DragomanError, match=r"Cannot read .*d.txt"):
        bulk(translator, corpus / "d.txt", out)


def test_an_input_that_changes_under_the_job_is_not_recorded_as_done(translator, corpus, out):
    with pytest.raises(DragomanError, match=r"b.txt changed while"):
        bulk(translator, corpus, out, progress=lambda _: (corpus / "b.txt").write_text("Shorter.\n"))
    assert list(contents(out)) == ["a.txt"]


def test_a_second_job_is_kept_out_of_the_folder(translator, corpus, out):
    with pytest.raises(DragomanError, match="Another job"):
        bulk(translator, corpus, out, progress=lambda _: bulk(translator, corpus, out))


def test_a_wrong_cluster_address_is_refused_before_ray_is_loaded(translator, corpus, out, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(DragomanError, match="Cannot join a Ray cluster at 127"):
            bulk(translator, corpus, out, ray=f"127.0.0.1:{deaf.getsockname()[1]}")
    with pytest.raises(DragomanError, match="Give HOST:PORT"):
        bulk(translator, corpus, out, ray="local")


def test_detection_gets_the_texts_of_the_chosen_column(tmp_path, out):
    (tmp_path / "a.jsonl").write_text('{"id": "x", "de": "Eins."}\n{"de": null}\n{"de": "Zwei."}\n')
    job = BulkJob(find_shards([tmp_path / "a.jsonl"], out), "de", None, None, False)
    assert job.sample() == "Eins.\nZwei."


@pytest.mark.slow
def test_memory_does_not_grow_with_a_shard(translator, tmp_path, out):
    (tmp_path / "a.jsonl").write_text((json.dumps({"text": "Hi.", "other": "x" * 10_000}) + "\n") * 2000)
    detect_language("Hi.")  # The identifier is loaded once, whatever the size of a shard.
    tracemalloc.start()
    bulk(translator, tmp_path / "a.jsonl", out)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < (tmp_path / "a.jsonl").stat().st_size / 4


@pytest.mark.slow
def test_a_killed_command_resumes_to_the_same_bytes(translator, model, corpus, out, capsys):
    generator = random.Random(0)
    text = "".join("".join(generator.choices("etaoin ", k=20)) + "\n" for _ in range(600))
    (corpus / "b.txt").write_text(text)
    flags = ["bulk", str(corpus), "--out", str(out), "--model", str(model), "--exact", "--beam", "1"]
    # Nobody reads its warnings, so the command cannot get past the long shard.
    with subprocess.Popen([sys.executable, "-m", "dragoman", *flags], stderr=subprocess.PIPE) as process:
        while not list(out.glob(".b.txt.*")) and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert not (out / "b.txt").exists()
    assert main(flags) == 0
    assert "2 translated, 1 already done" in capsys.readouterr().out
    assert contents(out) == {
        name: translator.translate(content.decode(), beam=1).encode()
        for name, content in contents(corpus).items()
    }
