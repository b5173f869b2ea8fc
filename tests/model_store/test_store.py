import dataclasses
import json

import numpy as np
import pytest
import safetensors.numpy
from support.models import SMALL, random_model, random_weights
from support.released import thawed

from dragoman.errors import DragomanError
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.locate import locate
from dragoman.model_store.tensors import map_tensors, write_tensors

TENSORS = {
    "odd": np.arange(7, dtype=np.int8),
    "matrix": np.arange(48, dtype=np.float32).reshape(3, 16),
    "turned": np.arange(6, dtype=np.float16).reshape(2, 3).T.copy(),
    "scalar": np.array(3, np.int64),
    "empty": np.zeros((0, 4), np.float32),
}


def test_tensor_files_agree_with_the_safetensors_library(tmp_path):
    write_tensors(tmp_path / "ours", TENSORS, {"note": "ü"})
    safetensors.numpy.save_file(TENSORS, tmp_path / "theirs", {"note": "ü"})
    mapped, metadata = map_tensors(tmp_path / "theirs")
    assert metadata == {"note": "ü"}
    for loaded in (mapped, safetensors.numpy.load_file(tmp_path / "ours")):
        for name, tensor in TENSORS.items():
            np.testing.assert_array_equal(loaded[name], tensor, strict=True)
    assert map_tensors(tmp_path / "ours")[0]["matrix"].ctypes.data % 64 == 0


def test_a_tensor_file_cut_anywhere_is_called_truncated(tmp_path):
    write_tensors(tmp_path / "whole", TENSORS)
    whole = (tmp_path / "whole").read_bytes()
    for size in range(len(whole)):
        (tmp_path / "cut").write_bytes(whole[:size])
        with pytest.raises(DragomanError, match="cut is truncated"):
            map_tensors(tmp_path / "cut")


def test_a_folder_reads_back(tmp_path):
    written, opened = random_model(tmp_path), ModelFolder.open(tmp_path)
    assert opened.config == written.config
    np.testing.assert_equal(dict(opened.weights()), random_weights(SMALL))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda config: config.update(format_version=3, novel=1), "version 3.*Upgrade Dragoman"),
        (lambda config: config.update(format_version="1"), "no valid 'format_version'"),
        (lambda config: config["architecture"].update(head=2), "Did you mean 'heads'"),
        (lambda config: config["architecture"].update(d_ff=50), "calls for"),
        (lambda config: config["tokens"].update(end=999), "outside the vocabulary"),
        (lambda config: config["tokens"].update(unknown=-1), "outside the vocabulary"),
        (lambda config: config["tokens"].update(source_prefix=[999]), "outside the vocabulary"),
        (lambda config: config.pop("tokens"), "'tokens' is missing"),
    ],
)
def test_a_faulty_configuration_is_explained(tmp_path, edit, message):
    config = json.loads(random_model(tmp_path).config.to_json())
    edit(config)
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(DragomanError, match=message):
        ModelFolder.open(tmp_path).weights()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_configuration_saved_by_notepad_reads(tmp_path, encoding):
    config = random_model(tmp_path).config
    (tmp_path / "config.json").write_text(config.to_json().decode(), encoding, newline="\r\n")
    assert ModelFolder.open(tmp_path).config == config


def test_weights_that_are_not_finite_are_refused(tmp_path):
    weights = random_weights(SMALL)
    weights["embedding.weight"][3, 3] = np.nan
    with pytest.raises(DragomanError, match="NaN"):
        random_model(tmp_path, weights=weights).weights()["embedding.weight"]


@pytest.mark.parametrize("size", [0, 1000])
def test_a_damaged_vocabulary_is_named(tmp_path, size):
    file = random_model(tmp_path).path / "vocabulary.spm"
    file.write_bytes(file.read_bytes()[:size])
    with pytest.raises(DragomanError, match=r"vocabulary\.spm"):
        _ = ModelFolder.open(tmp_path).vocabulary


def test_a_vocabulary_larger_than_the_model_is_refused(tmp_path):
    with pytest.raises(DragomanError, match="more pieces"):
        locate(random_model(tmp_path, dataclasses.replace(SMALL, vocab_size=100)).path)


def test_a_model_keeps_its_digest_when_it_is_written_in_a_later_format(tmp_path):
    """A cluster's workers may import afresh what the command has had in its cache for long."""
    old = ModelFolder.open(thawed("run-1", tmp_path))
    config = old.path / "config.json"
    assert json.loads(config.read_text())["format_version"] == 1
    config.write_bytes(old.config.to_json())
    assert json.loads(config.read_text())["format_version"] == 2
    assert ModelFolder.open(old.path).digest() == old.digest()
