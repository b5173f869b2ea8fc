"""Importing Whisper: its logits against Transformers', its special tokens, and its stored form."""

import json

import numpy as np
import pytest
from support.models import random_model
from support.resources import hub_model
from support.whisper import ALIGNMENT_HEADS, END, SUPPRESSED, noise, tokeniser, whisper_checkpoint

import dragoman
from dragoman import DragomanError
from dragoman.cli.main import main
from dragoman.decoding.backend import FIRST
from dragoman.decoding.engine import EngineOptions
from dragoman.decoding.native.backend import NativeBackend
from dragoman.model_store.config import read_config
from dragoman.model_store.locate import locate
from dragoman.speech.model import SpeechModel

FROZEN = """{
 "format_version": 2,
 "architecture": {
  "vocab_size": 288, "encoder_layers": 3, "decoder_layers": 2, "d_model": 48, "d_ff": 70, "decoder_d_ff": 40,
  "heads": 2, "norm_place": "pre", "positions": "learned", "max_positions": 64, "activation": "gelu",
  "attention_bias": true, "scale_embeddings": false, "mel_bins": 80, "max_source_positions": 300
 },
 "tokens": {"pad": 256, "end": 256, "start": 257, "unknown": 256, "banned": [1, 2, 7]},
 "vocabulary": "tokenizers",
 "search": {"beam": 5, "length_penalty": 1.0},
 "imported_from": "theirs",
 "speech": {
  "languages": [
   {"language": "en", "token": 258}, {"language": "de", "token": 259}, {"language": "pt", "token": 260},
   {"language": "jv", "token": 261}
  ],
  "transcribe": 263, "translate": 262, "previous": 265, "no_speech": 266, "no_timestamps": 267, "blank": 220,
  "alignment_heads": [{"layer": 1, "head": 1}, {"layer": 0, "head": 0}]
 }
}"""


@pytest.fixture(autouse=True)
def own_cache(request, tmp_path, monkeypatch):
    if "real" not in request.node.name:
        monkeypatch.setenv("DRAGOMAN_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def theirs(tmp_path):
    return whisper_checkpoint(tmp_path / "theirs")


def compare_with_transformers(name):
    import torch
    from transformers import WhisperForConditionalGeneration

    model = SpeechModel.load(name, EngineOptions(precision="float32"))
    folder, features = model.engine.folder, noise(model)
    tokens, speech = folder.config.tokens, folder.config.speech
    context = [tokens.start, speech.languages[1].token, speech.transcribe, speech.no_timestamps]
    text = model.encode(" Guten Tag")
    inputs = torch.tensor(features)[None], torch.tensor([context + text])
    with torch.no_grad():
        reference = WhisperForConditionalGeneration.from_pretrained(name, attn_implementation="eager")
        output = reference(input_features=inputs[0], decoder_input_ids=inputs[1], output_attentions=True)
        logits, tolerance = output.logits[0], 1e-4 * output.logits.abs().max().item()
        torch.testing.assert_close(
            dragoman.Transformer.load(name)(*inputs)[0], logits, atol=tolerance, rtol=0
        )

    logits[:, list(tokens.banned)] = -torch.inf
    backend = NativeBackend(folder, "float32")
    [slot] = backend.encode([backend.window(features)])
    for step, (token, expected) in enumerate(zip(context + text, logits.log_softmax(-1), strict=True)):
        [row] = backend.step([slot], [0 if step else FIRST], [token], [0], {0: range(len(expected))})
        np.testing.assert_allclose([log_prob for log_prob, _ in row], expected, atol=tolerance)

    job = model.search(
        model.window(features), speech.languages[1].language, beam=1, prefix=text, max_length=len(text)
    )
    [heard] = model.engine.submit(job).result()
    cross = [output.cross_attentions[each.layer][0, each.head, 3:-1] for each in speech.alignment_heads]
    np.testing.assert_allclose(heard.attention, torch.stack(cross).mean(0), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("changes", [{}, {"num_mel_bins": 128, "no_speech": "nospeech", "d_model": 64}])
def test_logits_and_attention_match_transformers(tmp_path, changes):
    compare_with_transformers(whisper_checkpoint(tmp_path / "theirs", **changes))


@pytest.mark.slow
def test_the_real_tiny_model_matches_transformers():
    name = hub_model("openai/whisper-tiny")
    compare_with_transformers(name)
    model = SpeechModel.load(name)
    assert len(set(model.languages)) == 99
    assert [model.own_language(each) for each in ("pt-BR", "nb", "Javanese")] == ["pt", "no", "jv"]


def test_the_stored_form_stays(theirs, tmp_path):
    """Never edit `FROZEN`, nor the names of the tensors."""
    (tmp_path / "frozen.json").write_text(FROZEN)
    folder = locate(theirs, kind="speech")
    assert folder.config == read_config(tmp_path / "frozen.json")
    assert list(folder.config.tokens.banned) == SUPPRESSED
    assert [[each.layer, each.head] for each in folder.config.speech.alignment_heads] == ALIGNMENT_HEADS
    shapes = folder.weights().shapes
    assert {name: shapes[name] for name in shapes if "front" in name or "positions" in name} == {
        "front.first.weight": (48, 80, 3), "front.first.bias": (48,),
        "front.second.weight": (48, 48, 3), "front.second.bias": (48,),
        "encoder.positions.weight": (300, 48), "decoder.positions.weight": (64, 48),
    }  # fmt: skip


def test_a_text_model_s_settings_do_not_mention_speech(tmp_path):
    config = random_model(tmp_path).config
    for content in (config.to_json(), config.canonical()):
        assert not any(key in content for key in (b"speech", b"mel_bins", b"max_source_positions"))


def test_an_english_model_is_told_no_language_or_task(tmp_path):
    model = SpeechModel.load(whisper_checkpoint(tmp_path / "english", multilingual=False))
    window = model.window(noise(model))
    framing = next(model.search(window, "en-GB", beam=1, translate=True)).framing
    assert (*framing.context, framing.start) == (END + 1, tokeniser().token_to_id("<|notimestamps|>"))
    [identity] = model.engine.submit(model.identify(window)).result()
    assert identity.languages == {"en": 1.0}
    with pytest.raises(DragomanError, match="does not know German"):
        model.own_language("de")


def test_a_tuned_model_needs_no_tokenizer_json_or_generation_settings(theirs):
    tokenizer = tokeniser()
    tokenizer.model.save(str(theirs))
    added = {each.content: token for token, each in tokenizer.get_added_tokens_decoder().items()}
    (theirs / "added_tokens.json").write_text(json.dumps(added))
    (theirs / "tokenizer.json").unlink()
    (theirs / "generation_config.json").unlink()
    model = SpeechModel.load(theirs)
    speech = model.engine.folder.config.speech
    assert speech.no_timestamps == added["<|notimestamps|>"]
    assert [(each.layer, each.head) for each in speech.alignment_heads] == [(1, 0), (1, 1)]
    assert model.encode(" Olá") == tokenizer.encode(" Olá").ids


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("tokenizer.json", "{}", "missing or malformed"),
        ("generation_config.json", '{"alignment_heads": [[2, 0]]}', "alignment head 0 of layer 2"),
    ],
)
def test_damaged_settings_are_refused(theirs, file, content, message):
    (theirs / file).write_text(content)
    with pytest.raises(DragomanError, match=message):
        SpeechModel.load(theirs)


def test_info_lists_the_languages_that_it_hears(theirs, capsys):
    main(["info", str(theirs)])
    assert "hears         en de pt jv" in capsys.readouterr().out


@pytest.mark.slow
def test_each_kind_of_model_is_refused_where_the_other_is_needed(theirs, tmp_path):
    text = tmp_path / "text.txt"
    text.write_text("Hello\n" * 50)
    for use in (
        lambda: dragoman.Translator(theirs),
        lambda: dragoman.Translator([theirs, theirs]),
        lambda: dragoman.Translator(dragoman.Transformer.load(theirs)),
        lambda: dragoman.Transformer.load(theirs).save(tmp_path / "out"),
        lambda: dragoman.export(theirs, tmp_path / "out"),
        lambda: dragoman.train(text, text, out=tmp_path / "run", init=theirs),
    ):
        with pytest.raises(DragomanError, match="model of speech"):
            use()
    with pytest.raises(DragomanError, match="cannot hear speech"):
        SpeechModel.load(random_model(tmp_path / "text").path)
    with pytest.raises(DragomanError, match="only on the native engine"):
        SpeechModel.load(theirs, EngineOptions(backend="torch"))
