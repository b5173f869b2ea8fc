"""One model for several directions, and synthetic pairs."""

import shutil
from pathlib import Path

import pytest
from support.training import QUICK, WORDS, as_flags, logged, toy_corpus

import dragoman
from dragoman import Translator
from dragoman.cli.main import main
from dragoman.model_store.folder import ModelFolder
from dragoman.training import reporting
from dragoman.training.trainer import Trainer

FRENCH = dict(zip(WORDS, ["rouge", "chien", "voit", "vieux", "chat", "et", "deux"], strict=True))
LEARNS = {**QUICK, "d_model": 32, "d_ff": 64, "dropout": 0, "batch_tokens": 256, "vocab_size": 360}


@pytest.fixture(autouse=True)
def no_curve(monkeypatch):
    monkeypatch.setattr(reporting, "draw_curve", lambda folder: None)


def spoken(sentence, words):
    return " ".join(map(words.get, sentence.split()))


def corpus(source, target, **more):
    return {"source": str(source), "target": str(target), **more}


@pytest.fixture
def seen(monkeypatch):
    """The pairs that training is given."""
    pairs, learn = [], Trainer.step
    monkeypatch.setattr(
        Trainer, "step", lambda self, new, *rest: pairs.extend(new) or learn(self, new, *rest)
    )
    return pairs


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    english, german = toy_corpus(tmp_path_factory.mktemp("corpus"), pairs=1500)
    french = english.with_suffix(".fr")
    french.write_text("".join(spoken(line, FRENCH) + "\n" for line in english.read_text().splitlines()))
    return english, german, french


@pytest.fixture(scope="module")
def several(files, tmp_path_factory):
    english, german, french = files
    corpora = [corpus(english, german), corpus(english, french), corpus(german, english)]
    settings = {**LEARNS, "train": corpora, "validate_every": 999}
    return dragoman.train(out=tmp_path_factory.mktemp("several"), settings=settings, steps=600)


@pytest.mark.slow
def test_each_direction_is_learnt_validated_and_chosen_by_its_languages_alone(several):
    english = "old dog sees red cat"
    texts = {"en": english, "de": spoken(english, WORDS), "fr": spoken(english, FRENCH)}
    for source, target in ("en", "de"), ("en", "fr"), ("de", "en"):
        assert (
            Translator(several.path, source=source, target=target).translate(texts[source]) == texts[target]
        )
    scores = logged(several.path, "validation")[-1]["directions"]
    assert [each["direction"] for each in scores] == ["en to de", "en to fr", "de to en"]
    assert several.bleu == pytest.approx(sum(each["bleu"] for each in scores) / 3)
    model = ModelFolder.open(several.path)
    assert [len(model.vocabulary.encode(each.prompt)) for each in model.config.directions] == [1, 1, 1]


@pytest.mark.slow
@pytest.mark.parametrize(("temperature", "share"), [(1, 1 / 10), (2, 1 / 4), (1000, 1 / 2)])
def test_temperature_evens_the_directions_shares(files, tmp_path, seen, temperature, share):
    english, german, french = files
    corpora = [corpus(english, german), corpus(english, french, weight=1 / 9)]
    settings = {**QUICK, "train": corpora, "temperature": temperature, "batch_tokens": 4096}
    dragoman.train(out=tmp_path, settings={**settings, "bleu_sentences": 0}, epochs=1)
    [tag] = ModelFolder.open(tmp_path).vocabulary.encode(">>fr<<")
    assert sum(source[0] == tag for source, _ in seen) / len(seen) == pytest.approx(share, abs=0.03)


@pytest.mark.slow
def test_the_back_translation_recipe_tags_what_it_sampled(several, files, tmp_path, monkeypatch, seen):
    monkeypatch.chdir(tmp_path)
    recipe = shutil.copy(Path(__file__).parents[2] / "recipes" / "back-translation.toml", tmp_path)
    (data := tmp_path / "data").mkdir()
    for name, pairs, seed in (("train", 100, 1), ("dev", 5, 2), ("monolingual", 60, 3)):
        for path in toy_corpus(data, pairs, seed):
            path.rename(path.with_stem(name))
    sample = ["--model", str(several.path), "--from", "de", "--to", "en", "--sample", "--raw"]
    assert main(["bulk", "data/monolingual.de", "--out", "data/sampled", *sample]) == 0
    flags = as_flags({**QUICK, "drop_duplicates": False, "drop_overlap": False, "max_ratio": 0})
    assert main(["train", "--config", str(recipe), "--out", "run", "--epochs", "1", *flags]) == 0
    model = ModelFolder.open(tmp_path / "run")
    [tag] = model.vocabulary.encode(">>synthetic<<")
    tagged = [model.vocabulary.decode(target) for source, target in seen if source[0] == tag]
    assert sorted(tagged) == sorted((data / "monolingual.de").read_text().splitlines())
    assert len(seen) == 160 and [(each.target, each.prompt) for each in model.config.directions] == [
        ("de", "")
    ]
