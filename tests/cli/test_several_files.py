"""`translate -i FILE… --out DIR`, and `translate_files`. The toy model translates word for word."""

import json
import os
from pathlib import Path

import pytest
from support.released import PINS, thawed
from support.samples import SAMPLES, TABLES

import dragoman
from dragoman.cli.main import main
from dragoman.pipeline.session import Session
from dragoman.workflows.output_records import OutputRecord

BIRD, VOGEL = "The bird sings.\n", "Das Vogel singt.\n"
CAT, KATZE = "The old cat sleeps.\n", "Das alte Katze schläft.\n"


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return thawed("toy", tmp_path_factory.mktemp("model"))


@pytest.fixture
def run(toy, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DRAGOMAN_CACHE", str(tmp_path / "cache"))
    put("a.txt", BIRD)
    put("b.md", CAT)

    def run(words):
        return main(["translate", "--model", str(toy), *words.split()]), capfd.readouterr().err

    return run


def put(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)


def files_in(folder):
    return {path.name: path.read_text() for path in Path(folder).iterdir()}


@pytest.mark.parametrize("inputs", ["-i a.txt b.md", "-i a.txt -i b.md", "-i a.txt b.md ./a.txt"])
def test_each_input_gets_a_file_of_its_name(run, inputs):
    assert run(f"{inputs} --out new/de") == (0, "")
    assert files_in("new/de") == {"a.txt": VOGEL, "b.md": KATZE}


def test_every_format_comes_out_as_it_does_alone(run):
    names = {kind: f"{kind}{sample.suffix}" for kind, sample in SAMPLES.items() if kind != "xlsx"}
    for kind, name in names.items():
        Path(name).write_bytes(SAMPLES[kind].write([BIRD.strip(), CAT.strip()], "utf-8"))
    status, said = run(f"-i {' '.join(names.values())} --out de --columns text")
    assert status == 0, said
    for kind, name in names.items():
        assert run(f"-i {name} -o alone-{name}" + " --columns text" * (kind in TABLES))[0] == 0
        together, alone = (SAMPLES[kind].read(Path(each + name).read_bytes()) for each in ("de/", "alone-"))
        assert together == alone and "Vogel" in "".join(alone), kind


def test_small_files_share_one_stream(run, monkeypatch):
    streams, texts = [], Session.texts
    monkeypatch.setattr(Session, "texts", lambda *a, **k: streams.append(1) or texts(*a, **k))
    contents = {f"{number}.txt": [BIRD, "", CAT + BIRD][number % 3] for number in range(30)}
    for name, text in contents.items():
        put(name, text)
    assert run(f"-i {' '.join(contents)} --out de")[0] == 0
    assert len(streams) == 1
    assert files_in("de") == {
        name: text.replace(BIRD, VOGEL).replace(CAT, KATZE) for name, text in contents.items()
    }


def test_a_failing_file_stops_no_other(run):
    put("broken.json", '{"a": ')
    Path("folder").mkdir()
    status, said = run("-i absent.txt broken.json a.txt folder b.md --out de")
    assert status == 1 and said.endswith("error: 3 of 5 files could not be translated.\n")
    assert "absent.txt" in said and "broken.json" in said and "dragoman sync folder" in said
    assert (Path("de/a.txt").read_text(), Path("de/b.md").read_text()) == (VOGEL, KATZE)


def test_a_file_that_fails_at_its_turn_leaves_no_results_to_the_next(run, toy):
    put("c.txt", CAT)
    edit = lambda done, total: Path("c.txt").write_text(CAT * 2)  # noqa: E731
    put("d.txt", BIRD)
    result = dragoman.translate_files(
        dragoman.Translator(toy), ["a.txt", "c.txt", "d.txt"], "de", progress=edit
    )
    assert "changed while it was being translated" in result.failed[Path("c.txt")]
    assert files_in("de") == {"a.txt": VOGEL, "d.txt": VOGEL}


def test_an_output_that_exists_is_replaced_only_on_request(run):
    put("de/a.txt", "Mine.\n")
    status, said = run("-i a.txt b.md --out de")
    assert status == 1 and "de/a.txt exists" in said
    assert files_in("de") == {"a.txt": "Mine.\n", "b.md": KATZE}
    assert run("-i a.txt --out de --overwrite --strict") == (0, "")
    assert Path("de/a.txt").read_text() == VOGEL


def test_a_rerun_translates_only_the_inputs_that_have_changed(run):
    put("c.json", json.dumps({"a": BIRD.strip()}))
    assert run("-i a.txt b.md c.json --out de") == (0, "")
    before = Path("de/b.md").stat()
    put("a.txt", CAT)
    put("c.json", json.dumps({"a": CAT.strip()}))
    status, said = run("-i a.txt b.md c.json --out de --strict --threads 1")
    assert status == 0 and "Kept 1 file" in said
    assert files_in("de")["a.txt"] == KATZE and json.loads(files_in("de")["c.json"]) == {"a": KATZE.strip()}
    assert Path("de/b.md").stat().st_ino == before.st_ino


def test_an_edited_output_stays_and_fails_once_it_is_stale(run):
    run("-i a.txt --out de")
    put("de/a.txt", "Mine.\n")
    status, said = run("-i a.txt --out de")
    assert status == 0 and "has been edited" in said
    put("a.txt", CAT)
    for _ in range(2):
        status, said = run("-i a.txt --out de")
        assert status == 1 and "a.txt has changed too" in said and files_in("de") == {"a.txt": "Mine.\n"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-i a.txt --glossary terms.csv", "was made with another"),
        ("-i a.txt --unwrap", "was made with another"),
        ("-i sub/a.txt", "was made from another file"),
    ],
)
def test_the_output_of_another_job_is_neither_trusted_nor_replaced(run, words, message):
    put("terms.csv", "bird,Piepmatz\n")
    put("sub/a.txt", CAT)
    run("-i a.txt --out de")
    status, said = run(f"{words} --out de")
    assert status == 1 and message in said and files_in("de") == {"a.txt": VOGEL}


def test_a_write_that_did_not_take_effect_is_made_again(run, monkeypatch):
    run("-i a.txt b.md --out de")
    put("a.txt", CAT)
    put("de/b.md", "")  # As after a power cut.

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", interrupt)
        assert run("-i a.txt --out de")[0] == 130
    assert run("-i a.txt b.md --out de") == (0, "")
    assert files_in("de") == {"a.txt": KATZE, "b.md": KATZE}


def test_only_a_file_that_replaces_another_waits_for_the_disk(run, monkeypatch):
    run("-i a.txt --out de")
    waits = []
    monkeypatch.setattr("os.fsync", waits.append)
    assert run("-i a.txt b.md --out de --overwrite")[0] == 0
    assert len(waits) == 1


def test_a_template_becomes_a_catalogue_whose_translations_are_never_lost(run):
    put("app.pot", f'msgid "Old"\nmsgstr ""\n\nmsgid "{BIRD.strip()}"\nmsgstr ""\n')
    put("de/app.po", 'msgid "Old"\nmsgstr "Von Hand"\n')
    assert run("-i app.pot --out de --overwrite")[0] == 0
    assert "Von Hand" in (written := files_in("de")["app.po"]) and VOGEL.strip() in written
    put("app.pot", f'msgid "Old"\nmsgstr ""\n\nmsgid "{CAT.strip()}"\nmsgstr ""\n')
    assert run("-i app.pot --out de")[0] == 1 and files_in("de")["app.po"] == written


def test_a_catalogue_takes_over_no_stale_translation_of_the_machines(run):
    for text, translation in ((BIRD, VOGEL), (CAT, KATZE)):
        entry = {"localizations": {"en": {"stringUnit": {"state": "translated", "value": text.strip()}}}}
        put("a.xcstrings", json.dumps({"sourceLanguage": "en", "strings": {"key": entry}, "version": "1.0"}))
        assert run("-i a.xcstrings --out de") == (0, "")
        assert translation.strip() in files_in("de")["a.xcstrings"]


def test_a_record_of_format_1_is_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DRAGOMAN_CACHE", "cache")
    put("a.txt", BIRD)
    put("de/a.txt", VOGEL)
    OutputRecord(Path("a.txt"), Path("de/a.txt")).write("anything", Path("a.txt"))
    (record,) = Path("cache/outputs").iterdir()
    record.write_bytes((PINS / "output-record-1.json").read_bytes())
    assert not OutputRecord(Path("a.txt"), Path("de/a.txt")).is_due(["de"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-i a.txt sub/A.txt --out de", "would both become de/A.txt"),
        ("-i a.txt b.md --out . --overwrite", "would replace the input a.txt"),
        ("-i a.txt b.md --out sub --overwrite", "sub/b.md would replace the input a.txt"),
        ("-i terms.csv --out sub --glossary sub/terms.csv --overwrite", "would replace the input sub/terms"),
        ("-i a.txt b.md", "--out"),
        ("-i a.txt b.md -o de", "--out"),
        ("-i a.txt b.md --in-place -o c.txt", "--out"),
        ("-i a.txt --out de -o c.txt", "not both"),
        ("-i a.txt --out de --in-place", "Either name a folder"),
        ("-i a.txt --out b.md", "b.md is a file"),
        ("-i a.txt --out c.txt", "Use -o"),
        ("-i a.txt --out {lang}", "Only `dragoman sync`"),
        ("-i a.txt -o sub", "use --out"),
        ("a.txt b.md --out de", "Put -i before them"),
        ("-i - a.txt --out de", "--out needs files"),
        ("-i sub --out de", "dragoman sync sub"),
        ("-i a.txt b.md --out sub --memory broken.tmx", "broken.tmx"),
    ],
)
def test_a_mistake_writes_nothing(run, words, message):
    put("sub/A.txt", CAT)
    put("sub/terms.csv", "cat,Mieze\n")
    put("broken.tmx", "<tmx>")
    put("terms.csv", "name\ncat\n")
    Path("sub/b.md").symlink_to("../a.txt" if "sub/b.md" in message else "absent")
    everything = lambda: {path: path.is_file() and path.read_bytes() for path in Path().rglob("*.*")}  # noqa: E731
    before = everything()
    status, said = run(words)
    assert status == 1 and message in said and said.count("error:") == 1
    assert everything() == before


def test_in_place_translates_each_file_once(run):
    Path("link.txt").symlink_to("a.txt")
    assert run("-i a.txt link.txt b.md --in-place") == (0, "")
    assert run("-i a.txt b.md --in-place")[0] == 1
    assert (Path("a.txt").read_text(), Path("b.md").read_text()) == (VOGEL, KATZE)


def test_one_report_covers_all_files(run):
    assert run("-i a.txt b.md --out de --report de/report.json")[0] == 0
    passages = json.loads(Path("de/report.json").read_text())["passages"]
    assert {each["file"]: each["translation"] + "\n" for each in passages} == {"a.txt": VOGEL, "b.md": KATZE}


@pytest.mark.parametrize("name", ["c.txt", "c.md"])
def test_a_rerun_does_not_pass_where_the_first_run_failed(run, name):
    put(name, "The cat sleeps 4711.\n")
    words = f"-i a.txt {name} --out de --strict"
    assert run(words)[0] == 1
    status, said = run(words)
    assert status == 1 and f"{name} is kept, and was made with 1 warning" in said and "a.txt is" not in said
    put(name, CAT)
    assert run(words)[0] == run(words)[0] == 0


def test_a_reruns_report_covers_the_files_that_have_not_changed(run):
    run("-i a.txt b.md --out de --report r.json")
    first = Path("r.json").read_text()
    assert run("-i a.txt b.md --out de --report r.json")[0] == 0
    assert Path("r.json").read_text() == first and len(json.loads(first)["passages"]) == 2
    put("de/a.txt", "Mine\n")
    assert run("-i a.txt b.md --out de --report r.json")[0] == 0 and files_in("de")["a.txt"] == "Mine\n"


@pytest.fixture
def read_only_cache(run, tmp_path, monkeypatch):
    """By `access`, since no mode stops root."""
    run("Hello")
    cache, access = tmp_path / "cache", os.access
    cache.mkdir(exist_ok=True)
    monkeypatch.setattr(os, "access", lambda path, mode: path != cache and access(path, mode))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


def test_records_are_kept_beside_a_read_only_cache(run, read_only_cache):
    assert run("-i b.md --out de") == (0, "") and "Kept 1 file" in run("-i b.md --out de")[1]
    assert run("-i a.txt --in-place") == (0, "") and run("-i a.txt --in-place")[0] == 1
    assert Path("a.txt").read_text() == VOGEL
    assert sorted(path.name for path in Path("state/dragoman").iterdir()) == ["in-place", "outputs"]


@pytest.mark.parametrize("words", ["--out de", "--in-place"])
def test_a_record_that_has_no_place_is_pointed_out(run, read_only_cache, words):
    put("state", "A file, in which no folder can be made.")
    status, said = run(f"-i a.txt {words}")
    assert status == 0 and "Cannot keep a record" in said and "XDG_STATE_HOME" in said


def test_json_lines_get_a_suffix_of_their_own(run):
    put("c.txt", CAT)
    assert run("-i a.txt c.txt --out de --json")[0] == 0
    found = {name: json.loads(text)["translation"] + "\n" for name, text in files_in("de").items()}
    assert found == {"a.txt.jsonl": VOGEL, "c.txt.jsonl": KATZE}


def test_python_tells_what_became_of_each_file(run, toy):
    run("-i b.md --out de")
    put("de/b.md", "Mine.\n")
    steps = []
    with pytest.warns(dragoman.DragomanWarning, match="de/b.md has been edited"):
        result = dragoman.translate_files(
            dragoman.Translator(toy), ["a.txt", "b.md", "c.txt"], "de", progress=lambda *at: steps.append(at)
        )
    assert (result.written, result.kept) == (
        {Path("a.txt"): Path("de/a.txt")},
        {Path("b.md"): Path("de/b.md")},
    )
    assert list(result.failed) == [Path("c.txt")]
    assert steps == sorted(steps) and steps[-1] == (len(BIRD + CAT),) * 2


def test_each_file_has_its_own_language(firefox_defaults, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    put("en.md", "The house is wonderful, and we like to live there.\n")
    put("pt.md", "A casa é maravilhosa, e nós gostamos de viver lá.\n")
    put("pt.txt", "O cão dorme no jardim da minha casa.\n")
    put("de.md", "Das Haus ist wunderbar, und wir wohnen sehr gerne dort.\n")
    assert main(["translate", "-f", "auto", "-t", "de", "-i", *files_in("."), "--out", "de"]) == 1
    assert "de.md: The text seems to be German already" in capfd.readouterr().err
    found = files_in("de")
    assert "Haus" in found["en.md"] and "Haus" in found["pt.md"] and "Hund" in found["pt.txt"]
    for language in ("de", "pt"):
        put(f"{language}.po", f'msgid ""\nmsgstr "Language: {language}\\n"\n\nmsgid "The house"\nmsgstr ""\n')
    assert main(["translate", "-i", "de.po", "pt.po", "--in-place"]) == 0
    assert "Haus" in Path("de.po").read_text() and "casa" in Path("pt.po").read_text()


def test_with_no_target_a_folder_of_detected_files_is_all_in_english(firefox_defaults, run):
    put("pt.md", "A casa é maravilhosa, e nós gostamos de viver lá.\n")
    put("en.md", "The house is wonderful, and we like to live there.\n")
    assert main(["translate", "-f", "auto", "-i", "pt.md", "en.md", "--out", "out"]) == 1
    assert list(files_in("out")) == ["pt.md"] and "house" in files_in("out")["pt.md"]


def test_all_files_get_a_glossary_that_can_be_read_only_once(run):
    put("c.txt", CAT)
    reading, writing = os.pipe()
    with os.fdopen(writing, "w") as pipe:
        pipe.write("cat,Mieze\n")
    with os.fdopen(reading):
        assert run(f"-i b.md c.txt --out de --glossary /dev/fd/{reading}")[0] == 0
    assert ["Mieze" in text for text in files_in("de").values()] == [True, True]


def test_a_faulty_glossary_ends_the_job_and_is_no_files_fault(run):
    put("terms.csv", "cat,Mieze,extra\ndog,Hund\n")
    status, said = run("-i a.txt b.md --out de --glossary terms.csv")
    assert status == 1 and said.count("error:") == 1 and "terms.csv" in said and not files_in("de")


def test_the_glossary_is_never_translated_in_place(run, toy):
    put("terms.csv", terms := "en,de\ncat,Mieze\n")
    status, said = run("-i terms.csv b.md --in-place --glossary terms.csv --columns en")
    assert status == 1 and "terms.csv is the glossary" in said and "Mieze" in Path("b.md").read_text()
    with pytest.raises(dragoman.DragomanError, match="is the glossary"):
        dragoman.translate_file(dragoman.Translator(toy), "a.txt", "terms.csv", glossary="terms.csv")
    assert Path("terms.csv").read_text() == terms
