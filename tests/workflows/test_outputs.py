"""What a write may replace, who may read it, and what happens when files change under it."""

import json
import os
import stat
from pathlib import Path

import pytest
from support.models import random_model

from dragoman import DragomanError, Translator, bulk, sync, translate_file
from dragoman.cli.main import main
from dragoman.files import atomic

pytestmark = pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")
DOCUMENTS = pytest.mark.parametrize("name", ["a.txt", "a.md"])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return str(random_model(tmp_path_factory.mktemp("model")).path)


@pytest.fixture(scope="module")
def translator(model):
    return Translator(model, threads=1)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp("work"))
    monkeypatch.setenv("DRAGOMAN_CACHE", str(tmp_path_factory.mktemp("cache")))
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def run(model, capfd):
    def run(words, command="translate"):
        status = main([command, "--model", model, "--beam", "1", *words.split()])
        return status, capfd.readouterr().err

    return run


def save(name, text, mode=0o644):
    Path(name).write_text(text)
    Path(name).chmod(mode)


def modes():
    return {str(path): stat.S_IMODE(path.stat().st_mode) for path in Path().rglob("*") if path.is_file()}


def once(action):
    """As `progress`, it acts in the middle of a job."""
    return lambda done, total: action() if done == 1 else None


@pytest.mark.parametrize("words", ["a.txt -o a.txt", "Hello ./a.txt -o a.txt", "a.txt -o link"])
def test_a_file_is_not_replaced_by_its_own_name(run, words):
    save("a.txt", "Mine")
    Path("link").symlink_to("a.txt")
    status, said = run(words)
    assert (status, Path("a.txt").read_text()) == (1, "Mine") and "put -i before it" in said


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("json", '{"a": "The house"}'),
        ("yml", "a: The house\n"),
        ("xml", '<resources><string name="a">The house</string></resources>'),
    ],
)
def test_a_catalogue_is_replaced_only_when_asked(run, translator, suffix, text):
    source, target, corrected = f"en.{suffix}", f"de.{suffix}", text.replace("The house", "Corrected")
    save(source, text)
    save(target, corrected)
    for words in (f"-i {source}", "Hello", "Hello --json"):
        status, said = run(f"{words} -o {target}")
        assert status == 1 and "dragoman sync" in said and "--overwrite" in said
    with pytest.raises(DragomanError, match="dragoman sync"):
        translate_file(translator, source, target)
    assert Path(target).read_text() == corrected
    assert run(f"-i {source} -o {target} --overwrite")[0] == 0 and "Corrected" not in Path(target).read_text()
    save(target, corrected)
    translate_file(translator, source, target, overwrite=True)
    assert "Corrected" not in Path(target).read_text()


def xliff(*units):
    body = "".join(
        f'<trans-unit id="{id}"><source>{text}</source>{target}</trans-unit>' for id, text, target in units
    )
    return f'<xliff version="1.2"><file source-language="en"><body>{body}</body></file></xliff>'


def xliff_2(text, target="", state=""):
    unit = f'<unit id="a"><segment {state}><source>{text}</source>{target}</segment></unit>'
    return f'<xliff version="2.0" srcLang="en" trgLang="de"><file id="f">{unit}</file></xliff>'


def qt(text, translation="", attributes='id="a"'):
    message = f"<message {attributes}><source>{text}</source>{translation}</message>"
    return f'<TS language="de"><context><name>C</name>{message}</context></TS>'


def xcstrings(key, **units):
    languages = {name: {"stringUnit": {"state": state, "value": "Mine"}} for name, state in units.items()}
    return json.dumps({"sourceLanguage": "en", "strings": {key: {"localizations": languages}}})


def outlived(is_finished):
    """A new source, and a target whose translation "Mine" has no place in it."""
    mark = "" if is_finished else 'state="needs-review-translation" state-qualifier="mt-suggestion"'
    state = 'state="final"' if is_finished else 'state="translated" subState="dragoman:needs-review"'
    target = f"<target {mark}>Mine</target>"
    translation = "<translation{}>Mine</translation>".format("" if is_finished else ' type="unfinished"')
    fuzzy, unit = ("", "translated") if is_finished else ("#, fuzzy\n", "needs_review")
    return [
        ("xlf", xliff(("a", "The red house", "")), xliff(("a", "The house", target))),
        ("xlf", xliff(("b", "The tree", "")), xliff(("a", "The house", target))),
        ("xlf", xliff_2("The red house"), xliff_2("The house", "<target>Mine</target>", state)),
        ("ts", qt("The red house"), qt("The house", translation)),
        ("ts", qt("The house", "", 'numerus="yes"'), qt("The house", translation, "")),
        ("xcstrings", xcstrings("The tree"), xcstrings("The house", de=unit)),
        ("xcstrings", xcstrings("The tree"), xcstrings("The house", fr=unit)),
        (
            "po",
            'msgid "A house"\nmsgid_plural "Houses"\nmsgstr[0] ""\n',
            f'{fuzzy}msgid "A house"\nmsgstr "Mine"\n',
        ),
    ]


@pytest.mark.parametrize(("suffix", "source", "target"), outlived(is_finished=True), ids=range(8))
def test_a_finished_translation_is_given_up_only_when_asked(run, translator, suffix, source, target):
    save(f"en.{suffix}", source)
    save(f"de.{suffix}", target)
    words = f"-i en.{suffix} -o de.{suffix} --to de"
    status, said = run(words)
    assert status == 1 and "'Mine'" in said and "dragoman sync" in said and "--overwrite" in said
    with pytest.raises(DragomanError, match="would lose 1 finished translation "):
        translate_file(translator, f"en.{suffix}", f"de.{suffix}")
    assert Path(f"de.{suffix}").read_text() == target
    assert run(f"{words} --overwrite")[0] == 0 and "Mine" not in Path(f"de.{suffix}").read_text()


@pytest.mark.parametrize(("suffix", "source", "target"), outlived(is_finished=False), ids=range(8))
def test_the_machines_own_translation_gives_way_unasked(run, suffix, source, target):
    save(f"en.{suffix}", source)
    save(f"de.{suffix}", target)
    assert run(f"-i en.{suffix} -o de.{suffix} --to de")[0] == 0
    assert "Mine" not in Path(f"de.{suffix}").read_text()


@pytest.mark.parametrize(
    ("suffix", "source", "target"),
    [
        (
            "xlf",
            xliff(("a", "A house", ""), ("b", "A tree", "")),
            xliff(("a", "A house", "<target>Mine</target>")),
        ),
        ("ts", qt("The tree", "", ""), qt("The house", "<translation>Mine</translation>", "")),
        ("po", 'msgid "A tree"\nmsgstr ""\n', 'msgid "A house"\nmsgstr "Mine"\n'),
        (
            "po",
            'msgid "A tree"\nmsgstr ""\n\n#~ msgid "A house"\n#~ msgstr "Mine"\n',
            'msgid "A house"\nmsgstr "Mine"\n',
        ),
    ],
    ids=range(4),
)
def test_a_translation_that_has_a_place_in_the_new_file_stops_nothing(run, suffix, source, target):
    save(f"en.{suffix}", source)
    save(f"de.{suffix}", target)
    for _ in range(2):
        assert run(f"-i en.{suffix} -o de.{suffix} --to de")[0] == 0
        assert "Mine" in Path(f"de.{suffix}").read_text()


def test_an_empty_catalogue_and_the_json_of_an_earlier_run_are_replaced(run):
    save("en.json", '{"a": "The house"}')
    save("de.json", "{}\n")
    assert run("-i en.json -o de.json")[0] == 0
    for _ in range(2):
        assert run("Hello --json -o lines.json --report report.json")[0] == 0
    assert "is not a report" in run("Hello --report de.json")[1]


@pytest.mark.parametrize(
    ("mode", "derived"), [(0o600, 0o600), (0o400, 0o600), (0o640, 0o640), (0o666, 0o644)]
)
def test_nothing_is_more_readable_than_its_source(run, translator, model, mode, derived):
    save("a.txt", "One\nTwo\n", mode)
    save("a.md", "One\n", mode)
    partial = {}
    translate_file(
        translator, "a.txt", "b.txt", report="r.html", progress=once(lambda: partial.update(modes()))
    )
    assert [found for name, found in partial.items() if name.endswith(".partial")] == [0o600]
    assert run("-i a.md -o b.md --report r.json")[0] == 0
    assert run("a.txt a.txt -o scored.txt --to de", "evaluate")[0] == 0
    bulk(translator, "a.txt", "out")
    sync("a.md", "{lang}.md", to="de", model=model, report="sync.html")
    written = {name: found for name, found in modes().items() if not name.startswith("a.")}
    written.pop("out/.dragoman/lock", None)  # It is empty.
    assert len(written) == 11 and set(written.values()) == {derived}


def test_a_group_that_cannot_read_the_source_cannot_read_the_output(translator, monkeypatch):
    save("a.txt", "One\n", 0o640)
    status = Path("a.txt").stat()
    foreign = os.stat_result([*status[:5], status.st_gid + 1, *status[6:]])
    monkeypatch.setattr(atomic, "regular_file", lambda place: foreign if place == Path("a.txt") else None)
    atomic.write_bytes(Path("b.txt"), b"Eins", [Path("a.txt")])
    assert modes()["b.txt"] == 0o600


def test_a_file_that_exists_keeps_its_mode(translator, model):
    save("a.md", "One\n")
    save("b.md", "Old\n", 0o664)
    translate_file(translator, "a.md", "b.md")
    sync("a.md", "{lang}.md", to="de", model=model)
    for name in ("de.md", "dragoman.lock"):
        Path(name).chmod(0o664)
    save("a.md", "One\n\nTwo\n")
    sync("a.md", "{lang}.md", to="de", model=model)
    assert modes() == {"a.md": 0o644, "b.md": 0o664, "de.md": 0o664, "dragoman.lock": 0o664}


def test_the_copy_of_an_edited_target_is_as_private_as_the_target(model):
    Path("en").mkdir()
    save("en/a.css", "p {}\n", 0o600)
    save("en/b.md", "Two\n", 0o600)
    sync("en", "{lang}", to="de", model=model)
    save("de/a.css", "b {}\n", 0o600)
    Path("en/a.css").unlink()
    sync("en", "{lang}", to="de", model=model)
    assert any(".edited-" in name for name in modes()) and set(modes().values()) == {0o600}


@DOCUMENTS
@pytest.mark.parametrize(("output", "saved"), [("b", "a"), ("a", "a"), ("b", "b")])
def test_a_file_that_is_saved_meanwhile_is_kept(translator, name, output, saved):
    save(name, "One\n\nTwo\n")
    output, saved = output + name[1:], saved + name[1:]
    with pytest.raises(DragomanError, match=f"{saved} changed while"):
        translate_file(translator, name, output, in_place=True, progress=once(lambda: save(saved, "Mine")))
    assert Path(saved).read_text() == "Mine"
    assert {each for each in modes() if not each.endswith(".journal")} == {name, saved}


@DOCUMENTS
def test_a_second_run_is_refused_and_the_first_ends_well(translator, name):
    def second():
        atomic.remove_partials_in(Path())
        with pytest.raises(DragomanError, match="Another run is writing"):
            translate_file(translator, name, f"b-{name}")

    save(name, "One\n\nTwo\n")
    atomic.scratch_beside(Path(f"b-{name}"), exclusive=True).write_text("What a killed run left")
    translate_file(translator, name, f"b-{name}", progress=once(second))
    translate_file(translator, name, f"c-{name}")
    assert Path(f"b-{name}").read_text() == Path(f"c-{name}").read_text() and len(modes()) == 3


def test_bulk_resumes_if_it_dies_just_before_it_replaces_an_output(translator, monkeypatch):
    def replace(scratch, target, replace=Path.replace):
        if target.name == "a.txt":
            raise KeyboardInterrupt
        replace(scratch, target)

    save("a.txt", "1\n")
    bulk(translator, "a.txt", "out")
    save("a.txt", "22\n")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", replace)
        bulk(translator, "a.txt", "out")
    assert Path("out/a.txt").read_text() == "1\n"
    assert [bulk(translator, "a.txt", "out").shards[0].skipped for _ in range(2)] == [False, True]
    assert Path("out/a.txt").read_text() == "22\n"


@DOCUMENTS
def test_a_file_is_translated_in_place_only_once(run, translator, name):
    save(name, "One\n\nTwo\n")
    assert run(f"-i {name} --in-place")[0] == 0
    translated = Path(name).read_bytes()
    Path(f"copy-{name}").write_bytes(translated)
    status, message = run(f"-i {name} --in-place")
    assert status == 1 and f"{name} has already been translated" in message
    with pytest.raises(DragomanError, match="already been translated"):
        translate_file(translator, f"copy-{name}", f"copy-{name}", in_place=True)
    assert Path(name).read_bytes() == Path(f"copy-{name}").read_bytes() == translated
    assert run(f"-i {name} -o other-{name}")[0] == 0
    save(name, "One\n\nTwo\n")
    assert run(f"-i {name} --in-place")[0] == 0 and Path(name).read_bytes() == translated


def test_each_column_is_translated_in_place_once(firefox_en_pt):
    save("a.csv", "name,note\nThe chair,The house\n")
    command = ["translate", "--model", str(firefox_en_pt), "-i", "a.csv", "--in-place", "--columns"]
    assert [main([*command, each]) for each in ("name", "note", "name", "note")] == [0, 0, 1, 1]
    assert Path("a.csv").read_text() == "name,note\nA cadeira,A casa\n"


def test_a_po_file_is_filled_in_place_again_and_again(run):
    save("a.po", 'msgid "One"\nmsgstr ""\n')
    assert [run("-i a.po --in-place")[0] for _ in range(2)] == [0, 0]


def test_a_translation_in_place_can_be_translated_onward(firefox_en_pt, firefox_pt_en):
    save("a.txt", "The house is blue.\n")
    for model, status in ((firefox_en_pt, 0), (firefox_en_pt, 1), (firefox_pt_en, 0)):
        assert main(["translate", "--model", str(model), "-i", "a.txt", "--in-place"]) == status
    assert Path("a.txt").read_text() == "The house is blue.\n"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it needs /dev/full")
def test_a_full_device_is_named(run):
    assert run("-o /dev/full One") == (1, "error: /dev/full: No space left on device.\n")


def test_an_error_over_another_file_does_not_blame_the_output():
    with pytest.raises(DragomanError, match=r"absent\.txt: No such file"), atomic.replacing(Path("out.txt")):
        Path("absent.txt").read_bytes()
