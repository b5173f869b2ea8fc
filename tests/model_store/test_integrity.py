"""Damaged or replaced weights give a new download or an error, and never other translations."""

import json
import os
import pickle
import shutil
import subprocess
import sys

import pytest
from support.models import random_model
from support.resources import registry_copy

from dragoman import DragomanError, Translator, get_models, remove_model
from dragoman.model_store.imports import packed_place
from dragoman.model_store.locate import locate
from dragoman.model_store.tensors import write_tensors

NAME = "firefox:en-pt"
TEXT = "The committee will publish its report on Tuesday."


@pytest.fixture
def fetched(cache, monkeypatch):
    monkeypatch.setenv("DRAGOMAN_REGISTRY", str(registry_copy()))
    return locate(NAME).path


def overwrite(path, content=bytes(1 << 20)):
    """As a failing disk does it, which leaves the file's times alone."""
    status = path.stat()
    with path.open("r+b") as file:
        file.seek(status.st_size // 3)
        file.write(content[: status.st_size // 2])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("name", ["model.safetensors", "shortlist.safetensors", "vocabulary.spm"])
def test_a_damaged_import_is_fetched_again(fetched, name):
    sound = (fetched / name).read_bytes()
    overwrite(fetched / name)
    with pytest.raises(DragomanError, match=f"{name} has changed"):
        locate(fetched)
    assert (locate(NAME).path / name).read_bytes() == sound


def test_damaged_packed_files_are_packed_again_and_go_with_their_model(fetched):
    expected = Translator(NAME).translate(TEXT)
    sound = {path: path.read_bytes() for path in packed_place(fetched).glob("*.int8")}
    assert len(sound) == 2
    for path in sound:
        overwrite(path)
    assert Translator(NAME).translate(TEXT) == expected
    assert all(path.read_bytes() == content for path, content in sound.items())
    remove_model(NAME)
    assert not packed_place(fetched).exists()


def test_a_pin_decides_whether_a_model_is_removed(fetched):
    for pin, fault in (("0" * 12, "has the digest"), ("123", "not a digest")):
        with pytest.raises(DragomanError, match=fault):
            remove_model(f"{NAME}@{pin}")
    assert fetched.exists()
    remove_model(f"{NAME}@{locate(NAME).digest()[:12]}")
    assert not fetched.exists()


def test_a_model_that_is_opened_again_is_repaired_too(fetched):
    translator = Translator(NAME)
    pickled, expected = pickle.dumps(translator), translator.translate(TEXT)
    overwrite(fetched / "model.safetensors")
    assert pickle.loads(pickled).translate(TEXT) == expected


def test_getting_a_model_checks_every_byte(fetched):
    sound = (fetched / "model.safetensors").read_bytes()
    overwrite(fetched / "model.safetensors", b"abc")
    get_models("en-pt")
    assert (fetched / "model.safetensors").read_bytes() == sound


@pytest.mark.parametrize("has_checksums", [True, False])
def test_offline_a_copied_cache_opens_and_a_damaged_one_is_refused(
    fetched, cache, has_checksums, monkeypatch
):
    if not has_checksums:
        (fetched / "checksums.json").unlink()
    monkeypatch.setenv("DRAGOMAN_REGISTRY", "none")
    copy = shutil.copytree(cache, cache.with_name("copy"), copy_function=shutil.copy)
    overwrite(fetched / "model.safetensors")
    with pytest.raises(DragomanError, match="is damaged"):
        locate(NAME)
    monkeypatch.setenv("DRAGOMAN_CACHE", str(copy))
    assert json.loads((locate(NAME).path / "checksums.json").read_text())["sha256"]


_COPY_WHILE_IN_USE = """
import pathlib, shutil, sys
from dragoman import Translator
from dragoman.model_store.locate import locate

used, other = sys.argv[1:]
Translator(other)
translator, folder = Translator(used), locate(used).path
before = translator.translate("The house is small.")
for file in folder.rglob("*.*"):
    file.write_bytes(b"")  # As cp begins.
assert translator.translate("The house is small.") == before
shutil.copytree(locate(other).path, folder, dirs_exist_ok=True)
assert translator.translate("The house is small.") == before
"""


def test_a_loaded_model_goes_on_when_another_is_copied_over_it(tmp_path):
    folders = [random_model(tmp_path / str(seed), seed=seed).path for seed in (0, 1)]
    subprocess.run([sys.executable, "-c", _COPY_WHILE_IN_USE, *folders], check=True)


def test_so_does_an_import_which_is_then_fetched_again(fetched):
    subprocess.run([sys.executable, "-c", _COPY_WHILE_IN_USE, NAME, "firefox:pt-en"], check=True)
    assert locate(NAME).config.imported_from == NAME


def test_weights_that_change_while_they_are_read_are_refused(tmp_path):
    weights = random_model(tmp_path).weights()
    (tmp_path / "model.safetensors").write_bytes(b"")
    with pytest.raises(DragomanError, match="changed while it was read"):
        weights["embedding.weight"]


def test_a_forked_or_pickled_copy_never_takes_the_new_weights(tmp_path, monkeypatch):
    translator = Translator(random_model(tmp_path).path)
    random_model(tmp_path, seed=1)
    with pytest.raises(DragomanError, match="replaced while in use"):
        pickle.dumps(translator)
    monkeypatch.setattr(os, "getpid", lambda: 0)
    with pytest.raises(DragomanError, match="replaced while in use"):
        translator.translate(TEXT)


def test_a_pickle_follows_every_weight_and_nothing_else(tmp_path):
    def pickled(weights):
        write_tensors(tmp_path / "model.safetensors", weights)
        return pickle.dumps(Translator(tmp_path))

    weights = dict(random_model(tmp_path).weights())
    first = pickled(weights)
    assert pickled(weights) == first
    pickle.loads(first)
    weights["embedding.weight"][7, 3] += 1
    assert pickled(weights) != first
    with pytest.raises(DragomanError, match="no longer holds the model that was pickled"):
        pickle.loads(first)
