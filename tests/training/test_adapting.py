"""Training on from a given model, or from a finished run."""

import dataclasses
import json
import random

import numpy as np
import pytest
from support.models import PIECES, random_model, small_vocabulary, variant
from support.training import QUICK, logged, model_bytes, toy_corpus

import dragoman
from dragoman import DragomanError, DragomanWarning, Translator
from dragoman.corpus.cleaning import CorpusSettings
from dragoman.corpus.extension import extended_files, new_pieces
from dragoman.corpus.prepare import prepare
from dragoman.corpus.readers import CorpusSpec
from dragoman.model_store.config import Direction
from dragoman.model_store.folder import SHORTLIST, ModelFolder, write_folder
from dragoman.model_store.locate import locate
from dragoman.model_store.tensors import write_tensors
from dragoman.model_store.vocabulary import KINDS, read_vocabulary_files
from dragoman.training import presets, reporting
from dragoman.training.shortlists import widened

pytestmark = pytest.mark.slow

RUSSIAN = {"red": "красный", "dog": "пёс", "sees": "видит", "old": "старый", "cat": "кот"}


@pytest.fixture(autouse=True)
def no_curve(monkeypatch):
    monkeypatch.setattr(reporting, "draw_curve", lambda folder: None)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return toy_corpus(tmp_path_factory.mktemp("corpus"), pairs=1500)


@pytest.fixture(scope="module")
def parent(corpus, tmp_path_factory):
    values = {**QUICK, "d_model": 32, "dropout": 0, "batch_tokens": 256, "validate_every": 300}
    return dragoman.train(*corpus, out=tmp_path_factory.mktemp("parent"), settings=values, steps=300).path


def russian_pairs(count=300):
    chance = random.Random(0)
    sentences = [chance.choices(list(RUSSIAN), k=chance.randint(2, 5)) for _ in range(count)]
    return [(" ".join(words), " ".join(map(RUSSIAN.get, words))) for words in sentences]


def write_russian(folder):
    (folder / "pairs.tsv").write_text("en\tru\n" + "".join(f"{a}\t{b}\n" for a, b in russian_pairs()))
    return folder / "pairs.tsv"


@pytest.mark.parametrize("final", ["best", "average"])
def test_a_model_that_training_only_harms_is_kept(corpus, parent, tmp_path, capsys, final):
    values = {"learning_rate": 0.5, "final": final}
    result = dragoman.train(*corpus, out=tmp_path, init=parent, steps=4, settings=values)
    before, after = result.validations
    assert (before.step, result.bleu) == (0, before.bleu) and after.bleu < before.bleu
    assert model_bytes(tmp_path) == model_bytes(parent)
    assert f"Before training: {before}" in (said := capsys.readouterr().err) and "did not beat" in said


@pytest.mark.parametrize(
    ("freeze", "kept"),
    [
        ("embeddings", ("embedding", "source_embedding", "output_bias")),
        ("embeddings, encoder", ("embedding", "source_embedding", "output_bias", "encoder")),
        ("encoder.layers.1,decoder", ("encoder.layers.1", "decoder")),
    ],
)
def test_frozen_parts_keep_their_weights_and_all_others_learn(corpus, tmp_path, freeze, kept):
    start = random_model(tmp_path / "start", variant("marian"))
    values = {"freeze": freeze, "bleu_sentences": 0, "optimiser": "muon", "weight_decay": 0.1}
    dragoman.train(*corpus, out=tmp_path / "run", init=start.path, steps=2, settings=values)
    before, after = start.weights(), ModelFolder.open(tmp_path / "run").weights()
    for name in before:
        if not name.endswith("key.bias"):  # The softmax cancels it, so it has no gradient.
            assert np.array_equal(before[name], after[name]) == name.startswith(kept), name


@pytest.mark.parametrize("freeze", ["encoder.layers.7", "enc", "embeddings,encoder,decoder"])
def test_a_part_that_does_not_exist_or_the_whole_cannot_be_frozen(corpus, parent, tmp_path, freeze):
    with pytest.raises(DragomanError, match=r"training\.freeze"):
        dragoman.train(*corpus, out=tmp_path, init=parent, settings={"freeze": freeze})


def allowed(lexicon, source):
    rows = (lexicon["targets"][lexicon["offsets"][s] : lexicon["offsets"][s + 1]] for s in source)
    return {*lexicon["frequent"].tolist(), *np.concatenate(list(rows)).tolist()}


def test_a_widened_lexicon_allows_all_that_it_did_and_each_pairs_target_and_little_else():
    chance = random.Random(0)
    lexicon = {"offsets": np.arange(51), "targets": np.arange(50), "frequent": np.arange(3)}
    sources = [set(chance.sample(range(60), 6)) for _ in range(300)]
    pairs = [(source, {token + 100 for token in source}) for source in sources]
    wider = widened(lexicon, pairs, 60)
    assert all(target <= allowed(wider, source) for source, target in pairs)
    assert all({token, token + 100} <= allowed(wider, [token]) for token in range(50))
    assert len(wider["targets"]) < 0.25 * 60 * 60


def test_a_new_word_is_written_though_the_parents_lexicon_and_vocabulary_lacked_it(parent, tmp_path):
    start = ModelFolder.open(parent)
    files = read_vocabulary_files("sentencepiece", parent)
    config = dataclasses.replace(start.config, directions=(Direction("en", "ru"),))
    start = write_folder(tmp_path / "start", config, dict(start.weights()), files)
    size = config.architecture.vocab_size
    lexicon = {"offsets": np.zeros(size + 1), "targets": np.zeros(0), "frequent": np.arange(size - 1)}
    write_tensors(start.path / SHORTLIST, {name: array.astype(np.int32) for name, array in lexicon.items()})
    values = {"new_pieces": 100, "learning_rate": 1e-2, "batch_tokens": 256, "validate_every": 999}
    run = tmp_path / "run"
    dragoman.train(write_russian(tmp_path), out=run, init=start.path, steps=200, settings=values)
    assert (run / SHORTLIST).exists() and len(ModelFolder.open(run).vocabulary.encode("пёс")) == 1
    assert Translator(run).translate("old dog sees cat") == "старый пёс видит кот"


def with_two_vocabularies(folder, kind):
    start = random_model(folder, variant("marian"))
    table = json.dumps({start.vocabulary.source_piece(i): i for i in range(PIECES)}).encode()
    files = dict(zip(KINDS[kind].FILES, [small_vocabulary()] * 2 + [table] * 2, strict=False))
    config = dataclasses.replace(start.config, vocabulary=kind)
    return write_folder(folder, config, dict(start.weights()), files)


@pytest.mark.parametrize("kind", ["t5_small", "firefox_en_pt", "sentencepiece_pair", "marian"])
def test_an_extended_vocabulary_writes_the_new_language_and_cuts_the_old_as_before(kind, request, tmp_path):
    if kind in KINDS:
        model = with_two_vocabularies(tmp_path, kind)
    else:
        given = request.getfixturevalue(kind)
        model = locate(getattr(given, "path", given))
    pairs = [*russian_pairs(), ("thanks", "Ẹ ṣé ọ̀rẹ́ 你好")]
    pieces = new_pieces(model, pairs, CorpusSettings(new_pieces=60))
    before, after = model.vocabulary, KINDS[model.config.vocabulary](*extended_files(model, pieces).values())
    for _, text in pairs:
        ids = after.encode_target(text)
        assert after.decode(ids) == text and model.config.tokens.unknown not in ids
        assert max(ids) < model.config.architecture.vocab_size + len(pieces)
    new = set(after.encode_target("你好")) - set(before.encode_target("你好"))
    assert min(new) >= model.config.architecture.vocab_size
    for text in ("the old house stands alone", "the <extra_id_0> rests </s>"):
        assert (after.encode(text), after.encode_target(text)) == (
            before.encode(text),
            before.encode_target(text),
        )


def test_what_the_vocabulary_cannot_write_is_named_with_the_remedy(t5_small, tmp_path):
    corpora, model = [CorpusSpec(str(write_russian(tmp_path)))], locate(t5_small)
    with pytest.raises(DragomanError, match=r"cannot write .*ё.* of the targets .*new_pieces=1000"):
        prepare(corpora, None, CorpusSettings(), tmp_path / "out", vocabulary=model)
    extended = prepare(corpora, None, CorpusSettings(new_pieces=1000), tmp_path / "out", vocabulary=model)
    assert extended.counts[0].bad_ratio == 0 and model.config.tokens.unknown not in extended.train.ids


def test_a_script_that_would_be_spelt_in_bytes_is_named_with_the_remedy(parent, tmp_path):
    corpora, keep_all = [CorpusSpec(str(write_russian(tmp_path)))], CorpusSettings(max_ratio=0)
    with pytest.warns(DragomanWarning, match=r"spells .*ы.* in bytes, in 100% of the targets.*new_pieces"):
        prepare(corpora, None, keep_all, tmp_path / "out", vocabulary=locate(parent))


def test_a_finished_run_trains_on_to_a_greater_length(corpus, tmp_path):
    values = {**QUICK, "validate_every": 20, "bleu_sentences": 0}
    first = dragoman.train(*corpus, out=tmp_path, settings=values, steps=20)
    with pytest.raises(DragomanError, match="steps was 20 and is 10"):
        dragoman.train(*corpus, out=tmp_path, steps=10)
    second = dragoman.train(*corpus, out=tmp_path, steps=80)
    assert [each.step for each in second.validations] == [20, 40, 60, 80]
    assert second.perplexity < first.perplexity
    rates = [each["learning_rate"] for each in logged(tmp_path, "train")[-3:]]
    assert rates == pytest.approx([8e-3 * (80.5 - step) / 72 for step in (40, 60, 80)])
    assert dragoman.train(*corpus, out=tmp_path, steps=80) == second


def test_a_run_keeps_its_settings_when_the_defaults_change(corpus, parent, tmp_path, monkeypatch):
    first = dragoman.train(*corpus, out=tmp_path, init=parent, steps=1)
    monkeypatch.setitem(presets.FINE_TUNING["training"], "learning_rate", 1e-6)
    assert dragoman.train(*corpus, out=tmp_path, init=parent, steps=1) == first
    with pytest.raises(DragomanError, match=r"learning_rate was .* and is 1e-06"):
        dragoman.train(*corpus, out=tmp_path, init=parent, steps=1, settings={"learning_rate": 1e-6})


def test_a_blend_lies_between_the_given_and_the_trained_weights_and_is_what_validates(corpus, tmp_path):
    start = random_model(tmp_path / "start", variant("ssru"))
    values = {"bleu_sentences": 0, "validate_every": 2, "average": 1, "learning_rate": 1e-2, "held_out": 9}
    values["blend"] = 0.5
    options = {"init": start.path, "steps": 4}
    whole = dragoman.train(*corpus, out=tmp_path / "whole", settings=values | {"blend": 1}, **options)
    half = dragoman.train(*corpus, out=tmp_path / "half", settings=values, **options)
    ends = start.weights(), ModelFolder.open(whole.path).weights()
    for name, tensor in ModelFolder.open(half.path).weights().items():
        np.testing.assert_allclose(tensor, (ends[0][name] + ends[1][name]) / 2, atol=1e-6)
    again = dragoman.train(*corpus, out=tmp_path / "again", init=half.path, steps=1, settings=values)
    assert again.validations[0].perplexity == half.perplexity != whole.perplexity
    assert dragoman.train(*corpus, out=half.path, init=start.path, steps=8).perplexity < half.perplexity


@pytest.mark.parametrize("setting", [{"blend": 0.5}, {"output_temperature": 2}, {"tailr": 0.3}])
def test_the_settings_for_adapting_are_refused_with_no_model_to_adapt(setting, corpus, parent, tmp_path):
    with pytest.raises(DragomanError, match="is for adapting a model"):
        dragoman.train(*corpus, out=tmp_path / "new", settings=QUICK | setting)
    with pytest.raises(DragomanError, match="is for adapting a model"):
        dragoman.train(
            write_russian(tmp_path), out=tmp_path / "ru", init=parent, settings={"new_pieces": 50, **setting}
        )


def test_the_defaults_follow_where_a_model_came_from(corpus, tmp_path):
    def begun(init, name, text=corpus, **values):
        values |= {"bleu_sentences": 0, "held_out": 4}
        run = dragoman.train(*text, out=tmp_path / name, init=init, steps=1, settings=values)
        found = logged(run.path, "start")[0]["settings"]
        return found["training.output_temperature"], found["training.tailr"]

    start = random_model(tmp_path / "start", variant("ssru"))
    assert begun(start.path, "own") == (1, 0)
    imported = dataclasses.replace(start.config, imported_from="firefox:en-de")
    (start.path / "config.json").write_bytes(imported.to_json())
    assert begun(start.path, "once") == (2.2, 0.3)
    assert begun(tmp_path / "once", "twice") == (1, 0.3)
    assert begun(start.path, "russian", [write_russian(tmp_path)], new_pieces=50) == (1, 0)


def test_the_given_model_never_wins_in_a_new_direction_and_no_checkpoint_is_replaced(
    corpus, parent, tmp_path
):
    """The text is the parent's, under another language's name, so that training can only harm it."""
    options = {"out": tmp_path, "init": parent, "target_language": "yo", "settings": {"learning_rate": 0.1}}
    result = dragoman.train(*corpus, steps=4, **options)
    before, after = result.validations
    assert result.perplexity == after.perplexity > before.perplexity
    trained = (checkpoint := tmp_path / "checkpoints/step-0000004.safetensors").read_bytes()
    assert model_bytes(tmp_path) == trained
    dragoman.train(*corpus, steps=6, **options)
    assert checkpoint.read_bytes() == trained
