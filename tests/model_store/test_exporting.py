"""Exports against Transformers and CTranslate2."""

import dataclasses
import json

import ctranslate2
import numpy as np
import pytest
import torch
import transformers
from support import checkpoints
from support.checkpoints import BACKENDS, SENTENCES, ids_of, relative_error
from support.models import random_model, random_weights, variant

from dragoman import Tokenizer, export
from dragoman.cli.main import main
from dragoman.corpus.cleaning import CorpusSettings
from dragoman.corpus.pieces import learn_pieces, special_tokens
from dragoman.errors import DragomanError, DragomanWarning
from dragoman.model_store.config import Direction, ModelConfig
from dragoman.model_store.folder import write_folder
from dragoman.model_store.locate import locate
from dragoman.model_store.vocabulary import SentencePieceVocabulary

pytestmark = pytest.mark.slow

STEPS = 12
ODD = {"d_model": 33, "heads": 3, "decoder_d_ff": 20, "scale_attention": False, "scale_output": True}
EXPORTABLE = {
    "paper": ("marian", variant("paper")),
    "odd": ("marian", variant("paper", **ODD, tied_output=False, output_bias=True, feed_forward_bias=False)),
    "pre-norm": ("pegasus", variant("paper", norm_place="pre", activation="gelu_tanh", scale_output=True)),
    "bart": ("bart", variant("bart")),
    "t5": ("t5", variant("t5")),
    "scaled-t5": ("t5", variant("t5", scale_embeddings=True, scale_attention=True, scale_output=False)),
    "gated-t5": (
        "t5",
        variant("t5", gated=True, activation="gelu", tied_output=False, scale_embeddings=True),
    ),
}


def trained_like(path, architecture):
    weights = random_weights(architecture)
    weights["embedding.weight"][-1] = 0
    return random_model(path, architecture, weights=weights)


def greedy(folder, source):
    engine, tokens = BACKENDS["native"](folder), folder.config.tokens
    slots, output = engine.encode([source]), [tokens.start]
    while len(output) <= STEPS and (len(output) == 1 or output[-1] != tokens.end):
        best = engine.step(slots, [0 if output[1:] else -1], output[-1:], [1], {})[0][0][1]
        output.append(tokens.target_prefix[0] if tokens.target_prefix and not output[1:] else best)
    return output[1:]


def assert_transformers_agrees(folder, out):
    tokeniser = transformers.AutoTokenizer.from_pretrained(out)
    model, report = transformers.AutoModelForSeq2SeqLM.from_pretrained(out, output_loading_info=True)
    assert not any(report.values())
    source, target = ids_of(folder, *SENTENCES[:2])
    assert tokeniser(folder.config.directions[0].prompt + SENTENCES[0]).input_ids == source
    assert relative_error(folder, "native", model, source, target) < 1e-4
    generated = model.generate(torch.tensor([source]), num_beams=1, max_length=STEPS + 1)
    assert generated[0, 1:].tolist() == greedy(folder, source)
    assert tokeniser.decode(target, skip_special_tokens=True) == SENTENCES[1]
    return tokeniser


def assert_ctranslate2_agrees(folder, out, tokeniser):
    converted = ctranslate2.converters.TransformersConverter(str(out)).convert(str(out.parent / "ct2"))
    engine = ctranslate2.Translator(converted, compute_type="float32", intra_threads=1)
    source, target = ids_of(folder, *SENTENCES[:2])
    pieces = tokeniser.convert_ids_to_tokens
    banned = [["<pad>"]] if '"t5"' in (out / "config.json").read_text() else None
    prefix = [pieces(list(folder.config.tokens.target_prefix))]
    (result,) = engine.translate_batch(
        [pieces(source)], prefix, beam_size=1, max_decoding_length=STEPS, min_decoding_length=0,
        return_end_token=True, suppress_sequences=banned,
    )  # fmt: skip
    assert result.hypotheses[0] == pieces(greedy(folder, source))
    if not banned:  # T5 has no logit bias, so there the banned tokens keep a share of the probability.
        (scored,) = engine.score_batch([pieces(source)], [pieces(target[:-1])])
        ours = BACKENDS["native"](folder).force(source, target).log_probs
        np.testing.assert_allclose(scored.log_probs, ours, atol=2e-3)


@pytest.mark.parametrize("name", EXPORTABLE)
def test_a_trained_model_translates_the_same_elsewhere(tmp_path, cache, name):
    family, architecture = EXPORTABLE[name]
    folder = trained_like(tmp_path / "model", architecture)
    out = export(folder.path, tmp_path / "out")
    assert transformers.AutoConfig.from_pretrained(out).model_type == family
    tokeniser = assert_transformers_agrees(folder, out)
    spelt = "Zoë paid ₹50 🙂"
    assert tokeniser(spelt).input_ids[:-1] == folder.vocabulary.encode(spelt)
    assert_ctranslate2_agrees(folder, out, tokeniser)

    back = locate(out)
    source, target = ids_of(folder, *SENTENCES[:2])
    assert ids_of(back, *SENTENCES[:2]) == (source, target)
    first, second = (BACKENDS["native"](each).force(source, target).log_probs for each in (folder, back))
    np.testing.assert_allclose(second, first, atol=1e-3)
    assert back.config.directions == folder.config.directions


@pytest.mark.parametrize("build", [checkpoints.bart, checkpoints.t5])
def test_an_imported_model_goes_back(tmp_path, cache, build):
    original = build(tmp_path / "original")
    folder, out = locate(original), export(original, tmp_path / "out")
    assert_ctranslate2_agrees(folder, out, assert_transformers_agrees(folder, out))


@pytest.mark.parametrize("separate", [False, True])
def test_a_marian_whose_start_is_not_zero_suits_only_transformers(tmp_path, cache, separate):
    original = checkpoints.marian(tmp_path / "original", separate=separate)
    with pytest.warns(DragomanWarning, match="CTranslate2"):
        out = export(original, tmp_path / "out")
    assert_transformers_agrees(locate(original), out)


@pytest.mark.parametrize(
    ("name", "obstacle"),
    [
        ("rotary", "rotary positions, or RMSNorm"),
        ("window", "an attention window"),
        ("gated", "Pegasus, cannot have a gated feed-forward"),
        ("odd-sizes", "d_k or d_v"),
        ("relative-window", "T5, cannot have LayerNorm"),
    ],
)
def test_the_obstacle_is_named(tmp_path, name, obstacle):
    folder = random_model(tmp_path / "model", variant(name))
    with pytest.raises(DragomanError, match=obstacle):
        export(folder.path, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_only_an_earlier_export_is_overwritten(tmp_path, capsys):
    model = trained_like(tmp_path / "model", variant("paper")).path
    before = {file: file.read_bytes() for file in model.iterdir()}
    assert [main(["export", str(model), "--out", str(tmp_path / "out")]) for _ in range(2)] == [0, 0]
    assert main(["export", str(model), "--out", str(model)]) == 1
    assert "already holds other files" in capsys.readouterr().err
    assert {file: file.read_bytes() for file in model.iterdir()} == before


def tagged_model(path, name, learnt_tags):
    pieces = learn_pieces(SENTENCES, CorpusSettings(vocab_size=340), learnt_tags)
    size = SentencePieceVocabulary(pieces).size + 1
    architecture = dataclasses.replace(EXPORTABLE[name][1], vocab_size=size)
    weights = random_weights(architecture)
    weights["embedding.weight"][-1] = 0
    directions = tuple(Direction("en", target, f">>{target}<<") for target in ("de", "zh-Hant"))
    config = ModelConfig(architecture, special_tokens(size), directions=directions)
    return write_folder(path, config, weights, {"vocabulary.spm": pieces})


@pytest.mark.parametrize("name", ["paper", "pre-norm", "t5"])
def test_each_target_of_a_model_can_be_asked_for_elsewhere(tmp_path, cache, name):
    folder = tagged_model(tmp_path / "model", name, [">>de<<", ">>zh-Hant<<"])
    out = export(folder.path, tmp_path / "out")
    tokeniser = transformers.AutoTokenizer.from_pretrained(out)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(out)
    engine = ctranslate2.Translator(
        ctranslate2.converters.TransformersConverter(str(out)).convert(str(tmp_path / "ct2"))
    )
    for target in ("de", "zh-Hant"):
        source = Tokenizer.load(folder.path, target=target).source_ids(SENTENCES[0])
        assert tokeniser(f">>{target}<< {SENTENCES[0]}").input_ids == source
        assert Tokenizer.load(out, target=target).source_ids(SENTENCES[0]) == source
        wanted, pieces = greedy(folder, source), tokeniser.convert_ids_to_tokens
        assert (
            model.generate(torch.tensor([source]), num_beams=1, max_length=STEPS + 1)[0, 1:].tolist()
            == wanted
        )
        (result,) = engine.translate_batch(
            [pieces(source)], beam_size=1, max_decoding_length=STEPS, min_decoding_length=0,
            return_end_token=True, suppress_sequences=[["<pad>"]] if name == "t5" else None,
        )  # fmt: skip
        assert result.hypotheses[0] == pieces(wanted)


def test_a_tag_that_was_added_by_fine_tuning_gets_a_prefix_that_works(tmp_path, cache):
    folder = tagged_model(tmp_path / "model", "paper", [">>de<<"])
    with pytest.warns(DragomanWarning, match="Put a space before it: ' >>zh-Hant<<"):
        out = export(folder.path, tmp_path / "out")
    tasks = json.loads((out / "config.json").read_text())["task_specific_params"]
    for target in ("de", "zh-Hant"):
        text = tasks[f"translation_en_to_{target}"]["prefix"] + SENTENCES[0]
        wanted = Tokenizer.load(folder.path, target=target).source_ids(SENTENCES[0])
        assert transformers.AutoTokenizer.from_pretrained(out)(text).input_ids == wanted
