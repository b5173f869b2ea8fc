"""A copy with new dates, in which nothing can be written, runs as its original does."""

import shutil
import sys
from pathlib import Path

import pytest
from support.released import FROZEN

from dragoman import DragomanError, Translator, get_models
from dragoman.decoding.native import cache as packed_cache
from dragoman.model_store import checksums

NAME, TEXT = "firefox:en-de", "The old dog sleeps."

pytestmark = pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")


def read_only_copy(original, copy):
    shutil.copytree(original, copy, copy_function=shutil.copy)
    for path in (copy, *copy.rglob("*")):
        path.chmod(0o555)
    return copy


@pytest.mark.parametrize("whole_cache", [False, True])
def test_a_copy_of_a_fetched_model_is_mapped_and_never_packed_again(
    tmp_path, cache, monkeypatch, whole_cache
):
    monkeypatch.setenv("DRAGOMAN_REGISTRY", str(FROZEN / "registry"))
    monkeypatch.setattr(checksums, "_SMALL", 0)
    [listed] = get_models(NAME)
    copy = read_only_copy(cache if whole_cache else listed.path, tmp_path / "copy")
    expected, files = Translator(NAME).translate(TEXT), sorted(copy.rglob("*"))
    monkeypatch.setenv("DRAGOMAN_REGISTRY", "none")
    monkeypatch.setenv("DRAGOMAN_CACHE", str(copy) if whole_cache else "/dev/null/cache")
    monkeypatch.delattr(packed_cache, "pack_model")
    monkeypatch.delattr(packed_cache, "pack_lexicon")
    translator = Translator(NAME if whole_cache else copy)
    assert translator.translate(TEXT) == expected
    assert sorted(copy.rglob("*")) == files
    if sys.platform == "linux":
        assert Path("/proc/self/maps").read_text().count(str(copy)) == 2


def test_a_user_with_no_home_runs_a_folder_and_is_told_to_set_a_cache_for_an_import(tmp_path, monkeypatch):
    copy = read_only_copy(FROZEN / "toy", tmp_path / "toy")
    for name in ("HOME", "XDG_CACHE_HOME", "DRAGOMAN_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    monkeypatch.setenv("DRAGOMAN_REGISTRY", str(FROZEN / "registry"))
    monkeypatch.chdir(tmp_path)
    assert Translator(copy).translate(TEXT)
    with pytest.raises(DragomanError, match="Set DRAGOMAN_CACHE"):
        Translator(NAME)
    assert list(tmp_path.iterdir()) == [copy]
