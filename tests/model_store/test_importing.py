"""Imported models against Transformers itself."""

import json
import os
import pickle
import shutil

import numpy as np
import pytest
import torch
import transformers
from support import checkpoints
from support.checkpoints import BACKENDS, SENTENCES, ids_of, relative_error
from support.resources import hub_model

from dragoman.errors import DragomanError, DragomanWarning
from dragoman.model_store.config import SearchDefaults
from dragoman.model_store.directions import choose_direction
from dragoman.model_store.locate import locate

BUILDERS = {
    "marian": checkpoints.marian,
    "marian-separate": lambda path: checkpoints.marian(path, separate=True),
    "bart": checkpoints.bart,
    "t5": checkpoints.t5,
    "t5-gated": lambda path: checkpoints.t5(path, feed_forward_proj="gated-gelu", tie_word_embeddings=False),
}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    root = tmp_path_factory.mktemp("checkpoints")
    return {name: build(root / name) for name, build in BUILDERS.items()}


@pytest.fixture
def copy(originals, tmp_path, cache):
    return lambda name: shutil.copytree(originals[name], tmp_path / name)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def assert_same_weights(first, second, tolerance=0.0):
    assert first.config.architecture == second.config.architecture
    others = second.weights()
    for name, tensor in first.weights().items():
        np.testing.assert_allclose(others[name], tensor, rtol=tolerance, atol=tolerance / 100, err_msg=name)


@pytest.mark.parametrize("name", ["google-t5/t5-small", "google/flan-t5-small"])
def test_real_models_match_transformers(name):
    folder, model = locate(hub_model(name)), checkpoints.load(name)
    tokeniser = transformers.AutoTokenizer.from_pretrained(name)
    english, german = "The café by the old bridge opens at 9.", "Das Café an der Brücke öffnet um 9."
    source, target = ids_of(folder, english, german)
    assert source == tokeniser(f"translate English to German: {english}").input_ids
    assert target == tokeniser(german).input_ids
    for backend in BACKENDS:
        assert relative_error(folder, backend, model, source, target) < 1e-4
    assert folder.config.tokens.banned == (0, *range(32000, 32128))
    assert [each.target for each in folder.config.directions] == ["de", "fr", "ro"]
    assert folder.config.search == SearchDefaults(4, 0.6, 50)


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", BUILDERS)
def test_constructed_models_match_transformers(originals, cache, name, backend):
    folder, model = locate(originals[name]), checkpoints.load(originals[name])
    assert relative_error(folder, backend, model, *ids_of(folder, *SENTENCES[:2])) < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILDERS)
def test_text_gets_the_ids_that_transformers_gives(originals, cache, name):
    folder, tokeniser = locate(originals[name]), transformers.AutoTokenizer.from_pretrained(originals[name])
    source, target = ids_of(folder, *SENTENCES[:2])
    theirs = tokeniser(SENTENCES[0], text_target=SENTENCES[1])
    assert (source, target) == (theirs.input_ids, theirs.labels)
    assert folder.vocabulary.decode(target[:-1]) == SENTENCES[1]
    assert folder.config.tokens.pad in folder.config.tokens.banned
    assert folder.config.tokens.unknown not in folder.config.tokens.banned


def test_a_t5_with_only_tokenizer_json_and_added_words(copy):
    path = copy("t5")
    tokeniser = transformers.T5Tokenizer.from_pretrained(path, extra_ids=0)
    tokeniser.add_tokens(["Ö"])
    tokeniser.save_pretrained(path)
    for _ in ("beside spiece.model", "alone"):
        folder = locate(path)
        assert ids_of(folder, "the Ö sea", "")[0] == tokeniser("the Ö sea").input_ids
        assert folder.config.tokens.banned == (0, 61, 62, 63)
        (path / "spiece.model").unlink(missing_ok=True)


def test_a_bart_with_only_merges(originals, copy):
    path = copy("bart")
    (path / "tokenizer.json").unlink()
    text = "Zoë said </s> twice."
    assert ids_of(locate(path), text, text) == ids_of(locate(originals["bart"]), text, text)
    assert locate(path).config.tokens == locate(originals["bart"]).config.tokens


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["safetensors", "sharded", "zip", "legacy", "sharded-zip"])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 0), ("float16", 1e-3), ("bfloat16", 8e-3)])
def test_every_weight_file_gives_the_same_model(originals, copy, layout, dtype, tolerance):
    path = copy("marian")
    model = checkpoints.load(originals["marian"]).to(getattr(torch, dtype))
    (path / "model.safetensors").unlink()
    state = model.state_dict()
    # A view with an offset and strides of its own, as fused layers leave behind.
    name = "model.encoder.layers.0.fc1.weight"
    state[name] = torch.cat([state[name].T, state[name].T])[24:].T
    if layout in ("safetensors", "sharded"):
        model.save_pretrained(path, max_shard_size="20KB" if layout == "sharded" else "1GB")
    elif layout == "sharded-zip":
        shards = {key: f"part-{index % 2}.bin" for index, key in enumerate(state)}
        (path / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": shards}))
        for shard in set(shards.values()):
            torch.save({key: state[key] for key in state if shards[key] == shard}, path / shard)
    else:
        torch.save(state, path / "pytorch_model.bin", _use_new_zipfile_serialization=layout == "zip")
    assert_same_weights(locate(originals["marian"]), locate(path), tolerance)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_truncated_pickle_is_named(copy, zipped):
    path = copy("marian")
    state = checkpoints.load(path).state_dict()
    file = path / "pytorch_model.bin"
    torch.save(state, file, _use_new_zipfile_serialization=zipped)
    (path / "model.safetensors").unlink()
    whole = file.read_bytes()
    for size in (0, 1, 100, len(whole) // 2, len(whole) - 30):
        file.write_bytes(whole[:size])
        with pytest.raises(DragomanError, match=r"pytorch_model\.bin is truncated"):
            locate(path)


def test_a_pickle_cannot_run_code(copy, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    path = copy("marian")
    (path / "model.safetensors").unlink()
    (path / "pytorch_model.bin").write_bytes(pickle.dumps(MakesAFolder()))
    with pytest.raises(DragomanError, match=r"mkdir.*refused"):
        locate(path)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "bert"}, "model_type is 'bert'"),
        ({"activation_function": "mish"}, "activation 'mish'"),
        ({"decoder_attention_heads": 4}, "numbers of heads"),
        ({"d_model": "wide"}, "'d_model' must be a whole number"),
        ({"encoder_ffn_dim": 41}, "calls for"),
        ({"encoder_layers": 1}, "more encoder layers"),
        ({"encoder_layers": 3}, "lacks the tensor"),
        ({"task_specific_params": 7}, "malformed"),
    ],
)
def test_a_configuration_that_does_not_fit_is_refused(copy, cache, change, message):
    path = copy("marian")
    edit(path / "config.json", **change)
    with pytest.raises(DragomanError, match=message):
        locate(path)
    assert not list(cache.rglob("config.json"))


@pytest.mark.parametrize(
    ("name", "file"),
    [
        *(("marian", file) for file in ("model.safetensors", "source.spm", "vocab.json", "config.json")),
        ("t5", "spiece.model"),
        ("bart", "tokenizer.json"),
    ],
)
def test_a_truncated_file_is_reported_with_its_folder(copy, name, file):
    path = copy(name)
    (path / file).write_bytes((path / file).read_bytes()[:-41])
    with pytest.raises(DragomanError, match=str(path)):
        locate(path)


@pytest.mark.parametrize("file", ["model.safetensors", "source.spm", "target.spm", "vocab.json"])
def test_a_missing_file_is_named(copy, file):
    path = copy("marian")
    (path / file).unlink()
    with pytest.raises(DragomanError, match=file):
        locate(path)


def test_a_changed_folder_is_converted_again_and_the_old_copy_goes(copy, cache):
    path = copy("t5")
    first = locate(path)
    assert locate(path).path == first.path
    edit(path / "config.json", layer_norm_epsilon=1e-3)
    assert locate(path).config.architecture.norm_epsilon == 1e-3
    assert len(list(cache.rglob("model.safetensors"))) == 1


def test_language_tags_become_directions(tmp_path, cache):
    tags = [">>fra<<", ">>pt_BR<<", ">>pt<<", ">>lad_Latn<<"]
    path = checkpoints.marian(tmp_path / "opus-mt-tc-big-en-roa", tags, languages=(None, None))
    folder, tokeniser = locate(path), transformers.AutoTokenizer.from_pretrained(path)
    asked = {"fr": ">>fra<<", "pt-br": ">>pt_BR<<", "pt-PT": ">>pt<<", "por": ">>pt<<", "lad": ">>lad_Latn<<"}
    for language, tag in asked.items():
        assert choose_direction(folder, "EN", language).prompt == tag
        ids = folder.vocabulary.encode(tag) + folder.vocabulary.encode(SENTENCES[0])
        assert ids == tokeniser(f"{tag} {SENTENCES[0]}").input_ids[:-1]
    with pytest.warns(DragomanWarning, match="--to"):
        assert choose_direction(folder, None, None).prompt == ""
    with pytest.raises(DragomanError, match="offers: en to fr, en to pt-BR"):
        choose_direction(folder, None, "de")
