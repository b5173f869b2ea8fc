"""What is new in 1.0.0 opens whole in every later release, and a newer version of it is left untouched.

The release's own code wrote the files, by support/freeze_additions.py, and its page wrote corrections.json.
Never write them again.
"""

import hashlib
import json
import shutil
from pathlib import Path

import openpyxl
import pytest
from support import released
from support.released import ADDITIONS, FROZEN, files_in, thawed

import dragoman
from dragoman import DragomanError

EXPECTED = json.loads((ADDITIONS / "expected.json").read_text())
REVIEWS = ["review.xlf", "review.xlsx"]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DRAGOMAN_CACHE", str(tmp_path / "cache"))


def copy_here(name):
    shutil.copytree(ADDITIONS / name, ".", dirs_exist_ok=True)


def set_version(path, key="version"):
    Path(path).write_text(json.dumps(json.loads(Path(path).read_text()) | {key: 99}))


def begin_ids_with(review, prefix):
    if review.endswith(".xlf"):
        Path(review).write_bytes(Path(review).read_bytes().replace(b"v1-", prefix.encode()))
        return
    book = openpyxl.load_workbook(review)
    for cell in book.active["H"]:
        cell.value = cell.value.replace("v1-", prefix)
    book.save(review)


def key_paths(value):
    if isinstance(value, list):
        return {path for each in value for path in key_paths(each)}
    if isinstance(value, dict):
        return {(key, *path) for key, each in value.items() for path in key_paths(each)}
    return {()}


@pytest.mark.parametrize("review", REVIEWS)
@pytest.mark.parametrize("states_version", [True, False])
def test_a_review_that_was_out_comes_back(review, states_version):
    copy_here("project")
    if not states_version:
        begin_ids_with(review, "")
    result = dragoman.import_review(review)
    assert (result.corrected, result.approved, result.rejected) == (1, 1, [])
    assert json.loads(Path("de.json").read_text("utf-8")) == {
        "cat": "Die Katze döst.",
        "dog": "Das Hund sieht das Katze.",
        "bird": "Das Vogel singt.",
    }
    assert dragoman.export_review("rest.xlf") == 1


@pytest.mark.parametrize("review", REVIEWS)
def test_a_later_release_s_review_is_neither_imported_nor_replaced(review):
    copy_here("project")
    begin_ids_with(review, "v2-")
    before = files_in(Path())
    with pytest.raises(DragomanError, match=f"{review} was exported by a later release"):
        dragoman.import_review(review)
    with pytest.raises(DragomanError, match="another name"):
        dragoman.export_review(review)
    assert files_in(Path()) == before


@pytest.mark.parametrize(
    ("record", "message"),
    [("frozen", "into German"), ("with no version", "into German"), ("later", "later release")],
)
def test_a_file_that_was_translated_in_place_is_known(record, message):
    copy_here("in-place")
    [path] = Path("cache/in-place").iterdir()
    if record == "later":
        set_version(path)
    elif record == "with no version":
        path.write_text('{"": "de"}')
    before = Path("a.txt").read_bytes(), path.read_bytes()
    with pytest.raises(DragomanError, match=message):
        dragoman.translate_file(dragoman.Translator(thawed("toy", Path())), "a.txt", "a.txt", in_place=True)
    assert (Path("a.txt").read_bytes(), path.read_bytes()) == before


@pytest.mark.parametrize("is_later", [False, True])
def test_an_output_in_a_folder_is_known_to_be_up_to_date(is_later):
    copy_here("outputs")
    name = hashlib.sha256(json.dumps(str(Path("de/a.txt").resolve())).encode()).hexdigest()
    Path("cache/outputs").mkdir(parents=True)
    record = Path("record.json").rename(f"cache/outputs/{name}")
    if is_later:
        set_version(record)
    before = files_in(Path("de")), record.read_bytes()
    result = dragoman.translate_files(dragoman.Translator(thawed("toy", Path())), ["a.txt"], "de")
    assert (len(result.written), len(result.kept), len(result.failed)) == (0, not is_later, is_later)
    assert (files_in(Path("de")), record.read_bytes()) == before


def test_an_import_s_checksums_are_followed_unless_they_are_a_later_release_s(monkeypatch):
    monkeypatch.setenv("DRAGOMAN_REGISTRY", "none")
    place = shutil.copytree(FROZEN / "bergamot", Path("cache/models-1/+firefox+en-de"))
    shutil.copytree(ADDITIONS / "import", place, dirs_exist_ok=True)
    assert dragoman.Translator("firefox:en-de").target == "de"
    with (place / "config.json").open("a") as file:
        file.write("\n")
    with pytest.raises(DragomanError):
        dragoman.Translator("firefox:en-de")
    set_version(place / "checksums.json")
    before = (place / "checksums.json").read_bytes()
    assert dragoman.Translator("firefox:en-de").target == "de"
    assert (place / "checksums.json").read_bytes() == before


def test_a_model_of_speech_hears_what_it_heard():
    copy_here("speech")
    languages, tokens = EXPECTED["speech"]
    assert released.speech_answers(Path()) == (pytest.approx(languages, rel=1e-4), tokens)


def test_a_model_with_its_own_code_opens_with_that_code_alone():
    copy_here("squared")
    assert released.squared_answers("base-seed1") == pytest.approx(EXPECTED["squared"], rel=1e-4)
    with pytest.raises(DragomanError, match="class"):
        dragoman.Transformer.load("base-seed1")


@pytest.fixture
def grid():
    """Its baseline is done, with a class of the user's, and its row is not."""
    shutil.copytree(FROZEN / "ablation", ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("grid"))
    return shutil.copytree(ADDITIONS / "squared", Path("grid"))


@pytest.mark.slow
def test_an_ablation_of_format_2_keeps_its_results(grid):
    run = grid / "base-seed1"
    before, results = files_in(run), json.loads((grid / "results.json").read_text())
    scores = json.loads(before["ablation.json"])
    base, wide = dragoman.ablate("grid.toml", out=grid, model=released.squared_class()).runs
    assert (base.perplexity, base.bleu, base.precision) == (scores["perplexity"], scores["bleu"], "float32")
    assert wide.perplexity > 1
    after = files_in(run)
    assert [name for name in ("ablation.json", "model.safetensors") if after[name] != before[name]] == []
    assert key_paths(results) <= key_paths(json.loads((grid / "results.json").read_text()))


def test_a_later_release_s_ablation_results_are_left(grid):
    set_version(grid / "base-seed1/ablation.json", "format_version")
    before = files_in(grid)
    with pytest.raises(DragomanError, match=r"ablation\.json.*Upgrade Dragoman"):
        dragoman.ablate("grid.toml", out=grid, model=released.squared_class())
    assert files_in(grid) == before


def test_json_for_programs_keeps_its_keys():
    dragoman.study_costs(**released.COSTS, out=".")
    Path("transcript.json").write_text(released.transcript().render("json"))
    for name, key in (("costs.json", "format_version"), ("transcript.json", "version")):
        then, now = (json.loads((folder / name).read_text()) for folder in (ADDITIONS / "results", Path()))
        assert now[key] == then[key] and key_paths(then) <= key_paths(now)


def test_a_later_release_s_bulk_job_is_left():
    out = shutil.copytree(released.PINS / "bulk-2", Path("out"))
    record = out / ".dragoman/finished/1.jsonl.json"
    set_version(record)
    before = record.read_bytes(), (out / "1.jsonl").read_bytes()
    with pytest.raises(DragomanError, match="later release"):
        dragoman.bulk(dragoman.Translator(thawed("toy", Path())), FROZEN / "bulk/shards", out)
    assert (record.read_bytes(), (out / "1.jsonl").read_bytes()) == before
