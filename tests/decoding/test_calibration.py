"""The vocabulary screen, and the packed caches."""

import dataclasses
import itertools
import json
import os
import shutil
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from support.models import random_model, random_weights, variant
from support.resources import data_file

import dragoman
from dragoman.decoding.backend import FIRST
from dragoman.decoding.native.backend import NativeBackend
from dragoman.decoding.native.screen import _sources, calibrate, describe_screen, screen_for, screen_path
from dragoman.model_store.directions import Framing, choose_direction
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.locate import locate
from dragoman.model_store.tensors import map_tensors, write_tensors
from dragoman.model_store.vocabulary import MarianVocabulary

WIDE = variant("gated", vocab_size=8192, d_model=256, encoder_layers=1, decoder_layers=1)
TEXTS = [f"the hen is in shed {n}" for n in range(100)]

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")]


def low_rank_model(path, seed=0):
    weights, generator = random_weights(WIDE, seed), np.random.default_rng(seed)
    weights["output.weight"] = generator.normal(0, 0.1, (8192, 40)) @ generator.normal(0, 0.3, (40, 256))
    return random_model(path, WIDE, weights=weights)


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    folder = low_rank_model(tmp_path_factory.mktemp("model"))
    calibrate(folder, TEXTS)
    return folder


@pytest.fixture
def copy(calibrated, tmp_path):
    return ModelFolder.open(shutil.copytree(calibrated.path, tmp_path / "copy"))


def first_step(folder, screen=None):
    backend = NativeBackend(folder, shortlists=lambda _: screen)
    return backend.step(backend.encode([[5, 9, 0]]), [FIRST], [folder.config.tokens.start], [4], {0: [77]})[0]


def test_a_low_rank_layer_gets_the_cheapest_screen(calibrated):
    direction = calibrated.config.directions[0]
    assert describe_screen(calibrated, direction) == (64, 1.0)
    screened = first_step(calibrated, screen_for(calibrated, direction))
    np.testing.assert_allclose(screened, first_step(calibrated), atol=0.02)


def test_poor_recall_falls_back_to_the_full_layer(tmp_path):
    weights = random_weights(WIDE)
    weights["embedding.weight"] *= 30  # The states follow the tokens, and so fill every direction.
    folder = random_model(tmp_path, WIDE, weights=weights)
    calibrate(folder, None)
    tensors, metadata = map_tensors(screen_path(folder, folder.config.directions[0]))
    assert not tensors
    assert 0 < float(metadata["recall"]) < 0.99
    assert dragoman.info(tmp_path).languages[0].screen_rank is None


def test_exact_and_float32_ignore_the_screen(copy):
    def translations():
        settings = ({}, {"exact": True}, {"precision": "float32"})
        return [dragoman.Translator(copy.path, **each).translate(TEXTS[0], beam=1) for each in settings]

    before = translations()
    path = screen_path(copy, copy.config.directions[0])
    tensors, metadata = map_tensors(path)
    write_tensors(path, tensors | {"reduce": -tensors["reduce"]}, {"output_layer": metadata["output_layer"]})
    after = translations()
    assert before[0] != after[0]
    assert before[1:] == after[1:]


def test_a_screen_for_other_weights_is_not_used(copy):
    direction = copy.config.directions[0]
    assert screen_for(copy, direction)
    assert not screen_for(low_rank_model(copy.path, seed=1), direction)


def test_a_damaged_screen_is_named(copy):
    path = screen_path(copy, copy.config.directions[0])
    tensors, metadata = map_tensors(path)
    write_tensors(path, tensors | {"expand": tensors["expand"][:-1]}, metadata)
    with pytest.raises(dragoman.DragomanError, match=r"screen-de\.safetensors is damaged"):
        dragoman.Translator(copy.path)


def test_an_import_calibrates_itself_once(tmp_path):
    folder = low_rank_model(tmp_path)
    imported = ModelFolder(folder.path, dataclasses.replace(folder.config, imported_from="some/model"))
    direction = folder.config.directions[0]
    assert not screen_for(folder, direction)
    assert screen_for(imported, direction)
    written = screen_path(folder, direction).stat().st_mtime_ns
    assert screen_for(imported, direction)
    assert screen_path(folder, direction).stat().st_mtime_ns == written


def test_seeded_sources_are_common_pieces_whatever_the_order_of_the_ids(tmp_path):
    files = data_file("opus-mt-files/tc-big-en-pt")  # Its ids are in alphabetical order.
    ids, pieces = (files / "vocab.json").read_bytes(), (files / "source.spm").read_bytes()
    table = json.loads(ids)
    config = random_model(tmp_path).config
    config = dataclasses.replace(config, architecture=variant("paper", vocab_size=len(table)))
    folder = SimpleNamespace(config=config, vocabulary=MarianVocabulary(pieces, pieces, ids, ids))
    sources = _sources(folder, Framing(start=1, end=table["</s>"]), None, np.random.default_rng(0))
    commonest = {token for token, _ in Counter(itertools.chain(*sources)).most_common(10)}
    assert {table[piece] for piece in ("▁the", "▁of", ",", ".")} <= commonest


@pytest.mark.parametrize("fate", ["deleted", "truncated", "blocked"])
def test_losing_the_packed_cache_changes_nothing(copy, fate, tmp_path, monkeypatch):
    monkeypatch.setenv("DRAGOMAN_CACHE", str(tmp_path / "cache"))
    direction, packed = copy.config.directions[0], copy.path / "packed"
    before = first_step(copy, screen_for(copy, direction))
    if fate == "truncated":
        for path in packed.glob("*.int8"):
            path.write_bytes(path.read_bytes()[:-100])
    else:
        shutil.rmtree(packed)
    if fate == "blocked":
        packed.touch()
    assert first_step(copy, screen_for(copy, direction)) == before
    assert (tmp_path / "cache").exists() == (fate == "blocked")


@pytest.mark.parametrize("name", ["model", "screen-de"])
@pytest.mark.parametrize("damage", ["half zeroed", "half zeroed by the disk", "one byte"])
def test_a_damaged_packed_file_is_rebuilt(copy, name, damage):
    direction = copy.config.directions[0]
    before = first_step(copy, screen_for(copy, direction))
    [path] = (copy.path / "packed").glob(f"{name}.*.int8")
    content, status = path.read_bytes(), path.stat()
    middle = len(content) // 2
    rest = bytes([content[middle] ^ 1]) + content[middle + 1 :] if damage == "one byte" else b""
    path.write_bytes((content[:middle] + rest).ljust(len(content), b"\0"))
    if damage == "half zeroed by the disk":
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert first_step(copy, screen_for(copy, direction)) == before
    assert path.read_bytes() == content


def test_a_read_only_import_gets_the_screen_that_a_writable_one_does(tmp_path, monkeypatch):
    monkeypatch.setenv("DRAGOMAN_CACHE", "/dev/null/cache")
    steps = []
    for mode in (0o755, 0o555):
        made = low_rank_model(tmp_path / str(mode))
        made.path.chmod(mode)
        folder = ModelFolder(made.path, dataclasses.replace(made.config, imported_from="us/model"))
        screen = screen_for(folder, folder.config.directions[0])
        assert screen and any(folder.path.glob("screen-*")) == (mode == 0o755)
        steps.append(first_step(folder, screen))
    assert steps[0] == steps[1]


def test_a_sound_packed_file_is_kept(copy):
    def files():
        first_step(copy, screen_for(copy, copy.config.directions[0]))
        return {path: path.stat().st_ino for path in (copy.path / "packed").glob("*.int8")}

    assert files() == files()


def test_new_weights_replace_the_packed_cache(tmp_path):
    first = first_step(random_model(tmp_path / "a", seed=1))
    second = first_step(random_model(tmp_path / "a", seed=2))
    assert first != second == first_step(random_model(tmp_path / "b", seed=2))


@pytest.mark.parametrize("language", ["de", "fr", "ro"])
def test_t5_keeps_the_best_token_on_real_news(t5_small, language):
    folder = locate(t5_small)
    direction = choose_direction(folder, None, language)
    screen = screen_for(folder, direction)
    assert screen
    lines = data_file("wmt14/newstest2013.en-de.en").read_text(encoding="utf-8").split("\n")[:3000:100]
    sources = [[*folder.vocabulary.encode(f"{direction.prompt} {line}"), 1] for line in lines]
    backends = NativeBackend(folder), NativeBackend(folder, shortlists=lambda _: screen)
    slots = [backend.encode(sources) for backend in backends][0]  # noqa: RUF015 - both must encode.
    parents, tokens, agreements = [FIRST] * len(slots), [0] * len(slots), []
    for _ in range(20):
        full, screened = (np.array(b.step(slots, parents, tokens, [1] * len(slots), {})) for b in backends)
        parents, tokens = list(range(len(slots))), full[:, 0, 1].astype(int).tolist()
        agreements += (full[:, 0, 1] == screened[:, 0, 1]).tolist()
    assert np.mean(agreements) >= 0.99
