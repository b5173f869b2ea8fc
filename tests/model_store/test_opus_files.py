"""OPUS-MT's real settings and vocabularies, around constructed weights."""

import json

import numpy as np
import pytest
import transformers
from support import checkpoints
from support.resources import data_file

from dragoman import Translator, attend
from dragoman.model_store.directions import Framing, choose_direction
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.tensors import map_tensors, write_tensors
from dragoman.model_store.transformers.checkpoint import Checkpoint
from dragoman.model_store.transformers.importing import import_model


def imported(path, label="toy"):
    import_model(Checkpoint.in_folder(path), label, path.with_name("imported"))
    return ModelFolder.open(path.with_name("imported"))


@pytest.fixture(scope="module")
def en_pt(tmp_path_factory):
    path = tmp_path_factory.mktemp("opus") / "original"
    checkpoints.marian_with_real_files(path, data_file("opus-mt-files/tc-big-en-pt"))
    return imported(path, "Helsinki-NLP/opus-mt-tc-big-en-pt@main"), path


@pytest.mark.parametrize(("target", "tag"), [(None, ">>por<<"), ("pt", ">>por<<"), ("pt_BR", ">>pob<<")])
def test_the_source_is_that_of_transformers_with_the_tag(en_pt, target, tag):
    (folder, path), text = en_pt, "The café by the old bridge opens at 9."
    framing = Framing.of(folder.config, folder.vocabulary, choose_direction(folder, "en", target))
    theirs = transformers.AutoTokenizer.from_pretrained(path)(f"{tag} {text}").input_ids
    assert framing.source(folder.vocabulary.encode(text)) == theirs


@pytest.mark.parametrize("files", ["tc-big-en-pt", "zh-en"])
def test_a_character_is_known_only_if_the_source_gets_it(tmp_path, files):
    path = checkpoints.marian_with_real_files(tmp_path / "original", data_file(f"opus-mt-files/{files}"))
    folder = imported(path)
    vocabulary, unknown = folder.vocabulary, folder.config.tokens.unknown
    characters = [piece for piece in json.loads((path / "vocab.json").read_text()) if len(piece) == 1]
    known = [each for each in characters if unknown not in vocabulary.encode(each)]
    assert 50 < len(known) < len(characters)
    assert not [each for each in known if unknown in vocabulary.encode(each * 3)]


def test_a_name_that_only_the_target_side_knows_is_kept(tmp_path):
    path = checkpoints.marian_with_real_files(tmp_path / "original", data_file("opus-mt-files/zh-en"))
    # The same joint table, as a model from English into Chinese has it.
    source, target = ((path / name).read_bytes() for name in ("source.spm", "target.spm"))
    (path / "source.spm").write_bytes(target)
    (path / "target.spm").write_bytes(source)
    translator = Translator(imported(path, "opus-mt-en-zh").path, threads=1, precision="float32")
    assert "<unk>" not in attend(translator, "Her name is 王小明.", beam=1).source_pieces
    assert "王小明" in translator.translate("Her name is 王小明.", beam=1)


@pytest.mark.parametrize("tied", [True, None, False])
def test_a_stray_output_layer_counts_only_if_the_settings_untie_it(tmp_path, tied):
    path = checkpoints.marian(tmp_path / "original")
    tensors, metadata = map_tensors(path / "model.safetensors")
    stray = np.ones_like(tensors["model.shared.weight"])
    write_tensors(path / "model.safetensors", tensors | {"lm_head.weight": stray}, metadata)
    settings = json.loads((path / "config.json").read_text()) | {"tie_word_embeddings": tied}
    stated = {name: value for name, value in settings.items() if value is not None}
    (path / "config.json").write_text(json.dumps(stated))
    weights = imported(path).weights()
    assert ("output.weight" in weights) == (tied is False)
    np.testing.assert_array_equal(weights["embedding.weight"], tensors["model.shared.weight"])
