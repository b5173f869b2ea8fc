"""A real model into English, which has forgotten its languages."""

import dataclasses
import pickle
import shutil
from pathlib import Path

import pytest
from support.servers import running

from dragoman import DragomanError, Translator, sync, translate_file
from dragoman.model_store.config import Direction, read_config
from dragoman.model_store.folder import CONFIG
from dragoman.pipeline.checks.unstated_target import TargetCheck
from dragoman.pipeline.results import TranslatedSegment
from dragoman.server.pairs import find_pairs

pytestmark = pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")
TEXT = "A casa é muito grande, e o jardim fica atrás dela."


@pytest.fixture(scope="module")
def model(firefox_pt_en, tmp_path_factory):
    path = shutil.copytree(firefox_pt_en, tmp_path_factory.mktemp("unstated") / "model")
    config = dataclasses.replace(read_config(path / CONFIG), directions=(Direction(),), imported_from=None)
    (path / CONFIG).write_bytes(config.to_json())
    return path


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pt.md").write_text(TEXT + "\n")


def test_several_targets_are_refused(model):
    result = sync("pt.md", "{lang}.md", to=["ko", "ru"], model=model)
    assert len(result.failed) == 2 and all(
        "same for Korean and Russian" in each for each in result.failed.values()
    )
    assert [path.name for path in Path().glob("*.md")] == ["pt.md"]
    with pytest.raises(DragomanError, match="same for Korean and Russian"):
        find_pairs([model], ["pt"], ["ko", "ru"])


@pytest.mark.slow
def test_the_language_that_it_writes_is_taken_in_any_region(model):
    assert not sync("pt.md", "{lang}.md", to=["en-GB", "en-US"], model=model).failed
    assert "garden" in Path("en-GB.md").read_text()
    assert list(find_pairs([model], ["pt"], ["en"]).routes) == [("pt", "en")]


@pytest.mark.slow
@pytest.mark.parametrize("target", ["ko", "de"])
def test_output_in_another_language_is_refused(model, target):
    translator = pickle.loads(pickle.dumps(Translator(model, target=target)))
    with pytest.raises(DragomanError, match="writes English, not"):
        translator.translate(TEXT)
    with pytest.raises(DragomanError, match="writes English, not"):
        translate_file(translator, "pt.md", "out.md")
    assert not Path("out.md").exists()


@pytest.mark.slow
def test_a_server_answers_only_for_the_language_that_the_model_writes(model):
    with running(find_pairs([model], [], [])) as server:
        assert "garden" in server.translate(TEXT, source="pt", target="en").json()["translatedText"]
        for answer in (
            server.translate(TEXT, source="pt", target="ko"),
            server.upload("a.txt", TEXT, source="pt", target="ko"),
        ):
            assert answer.status_code == 400 and "writes English, not Korean" in answer.json()["error"]


@pytest.mark.parametrize(
    ("target", "text", "confidence"),
    [
        (
            "sr",
            "Vlada Republike Hrvatske u siječnju je usvojila proračun za sljedeću godinu tijekom sjednice.",
            0.9,
        ),
        ("ko", "the the house of the and the house of the and", 0.1),
        ("yo", "OK", 0.9),
    ],
)
def test_a_doubt_is_no_reason_to_refuse(target, text, confidence):
    results = [TranslatedSegment((text,), confidence=confidence)]
    assert list(TargetCheck("toy", target).checked(each for each in results)) == results
