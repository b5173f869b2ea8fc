"""Which pairs are served, and how their models come and go."""

import dataclasses
import gc
import os
import random
import shutil
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.resources import registry_copy
from support.servers import babbler, pairs_of, running, until

from dragoman import DragomanError, Translator
from dragoman.decoding import engine as engine_module
from dragoman.decoding.engine import EngineOptions
from dragoman.model_store import choosing
from dragoman.model_store.config import Direction, LanguageToken
from dragoman.model_store.folder import CONFIG, ModelFolder
from dragoman.model_store.imports import place_of
from dragoman.server import models

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")]

LANGUAGES = ["de", "fr", "es", "it", "pt", "nl", "pl", "cs", "sv", "zh-Hant"]
TEXT = "the sun is in the east"
THREADS = Path("/proc/self/task")
ONE_MODEL = models.OVERHEAD + (1 << 20)


@pytest.fixture(scope="module")
def twenty(tmp_path_factory):
    cache = tmp_path_factory.mktemp("twenty")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DRAGOMAN_CACHE", str(cache))
        pairs = [pair for code in LANGUAGES for pair in (("en", code), (code, "en"))]
        for seed, pair in enumerate(pairs):
            babbler(place_of(f"firefox:{'-'.join(pair)}"), seed, (Direction(*pair),))
    return cache


@pytest.fixture
def on_disk(twenty, monkeypatch):
    """Twenty default models, and no way to fetch another."""
    monkeypatch.setenv("DRAGOMAN_CACHE", str(twenty))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


def alone(source, target, text=TEXT):
    return Translator(source=source, target=target, threads=1).translate(text)


def test_every_pair_on_disk_is_served_and_none_is_fetched(on_disk, monkeypatch):
    expected = alone("pt", "de")
    monkeypatch.setattr(choosing, "_Chooser", None)
    pairs = pairs_of()
    assert len(pairs.offered) == 11 * 10 and next(iter(pairs.offered)) == ("en", "de")
    with running(pairs) as server:
        assert server.metric("dragoman_models_loaded") == 1
        assert server.translate(TEXT, source="pt-BR", target="de").json()["translatedText"] == expected
        assert server.metric("dragoman_models_loaded") == 2
        statuses = [server.translate(TEXT, target=code).status_code for code in ("zh-TW", "zh-CN", "ja")]
        assert statuses == [200, 400, 400]


def test_languages_narrow_the_pairs(on_disk):
    assert set(pairs_of(targets=["pt-BR"]).offered) == {
        (code, "pt-BR") for code in {"en", *LANGUAGES} - {"pt"}
    }
    assert list(pairs_of(sources=["fr", "en"], targets=["it"]).offered) == [("fr", "it"), ("en", "it")]
    named = [place_of("firefox:fr-en"), place_of("firefox:en-it")]
    assert list(pairs_of(*named).offered) == [("fr", "en"), ("en", "it"), ("fr", "it")]
    assert list(pairs_of(*named, sources=["fr"], targets=["it"]).offered) == [("fr", "it")]


def test_with_nothing_on_disk_the_default_is_fetched_at_the_start(tmp_path, monkeypatch):
    monkeypatch.setenv("DRAGOMAN_CACHE", str(tmp_path))
    monkeypatch.setenv("DRAGOMAN_REGISTRY", str(registry_copy()))
    assert list(pairs_of(targets=["pt"]).offered) == [("en", "pt")]
    assert place_of("firefox:en-pt").is_dir()


def test_a_model_with_language_tokens_serves_the_named_languages(tmp_path):
    folder = ModelFolder.open(babbler(tmp_path))
    tokens = tuple(LanguageToken(code, 300 + at) for at, code in enumerate(["en", "de", "fr", "zh-Hant"]))
    (tmp_path / CONFIG).write_bytes(dataclasses.replace(folder.config, language_tokens=tokens).to_json())
    assert list(pairs_of(tmp_path).offered) == [("en", "de")]
    pairs = pairs_of(tmp_path, sources=["fr", "de"], targets=["de", "zh-TW", "ja"])
    assert list(pairs.offered) == [("fr", "de"), ("fr", "zh-TW"), ("de", "zh-TW")]
    with running(pairs) as server:
        for source, target in pairs.offered:
            expected = Translator(tmp_path, source=source, target=target, threads=1).translate(TEXT)
            assert server.translate(TEXT, source=source, target=target).json()["translatedText"] == expected
        assert server.metric("dragoman_models_loaded") == 1


def test_twenty_models_under_mixed_load(on_disk, monkeypatch):
    chooser = random.Random(0)
    asked = [(*chooser.sample(["en", *LANGUAGES], 2), f"{TEXT} {number}") for number in range(40)]
    expected = [alone(*each) for each in asked]
    engines, most_loaded, make = [], [], engine_module.Engine

    def watched(folder, options):
        engines.append(weakref.ref(engine := make(folder, options)))
        most_loaded.append(len(server.service.models.engines) + 1 if len(engines) > 1 else 1)
        return engine

    def translate(source, target, text):
        if text.endswith("0"):
            return server.download(server.upload("a.txt", text, source=source, target=target)).decode()
        return server.translate(text, source=source, target=target).json()["translatedText"]

    monkeypatch.setattr(engine_module, "Engine", watched)
    with running(pairs_of(), model_memory=8 * ONE_MODEL) as server, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(translate, *zip(*asked, strict=True))) == expected
        assert len(engines) > 20 and max(most_loaded) == 8
        assert server.metric("dragoman_model_bytes") <= 8 * ONE_MODEL
        gc.disable()  # A model's memory must not wait for a collection.
        try:
            until(lambda: sum(engine() is not None for engine in engines) <= 8)
        finally:
            gc.enable()


@pytest.mark.skipif(not THREADS.is_dir(), reason="It counts threads as Linux shows them.")
def test_models_share_their_threads(on_disk):
    def native_threads():
        return len(list(THREADS.iterdir())) - threading.active_count()

    with running(pairs_of(), engine=EngineOptions(threads=3)) as server:
        server.translate([f"{TEXT} {number}" for number in range(9)])
        with_one = native_threads()
        for code in LANGUAGES:
            assert (
                server.translate(TEXT, target=code).ok and server.translate(TEXT, source=code, target="en").ok
            )
        assert server.metric("dragoman_models_loaded") == 20 and native_threads() <= with_one + 2


def test_a_model_in_use_stays_and_holds_up_no_other(on_disk):
    long = "\n".join(f"the line {number} is here" for number in range(40_000))
    with running(pairs_of(), model_memory=1) as server:
        with server.begin(long):
            until(lambda: server.metric("dragoman_sentences_running"))
            assert server.translate(TEXT, source="fr", target="it").json()["translatedText"] == alone(
                "fr", "it"
            )
            assert server.metric("dragoman_models_loaded") == 3
        until(lambda: server.metric("dragoman_models_loaded") == 1)


def test_a_model_that_has_gone_fails_only_its_own_pairs(toy_model, tmp_path, caplog):
    other = babbler(tmp_path / "other", directions=(Direction("en", "fr"),))
    with running(pairs_of(toy_model, other)) as server:
        shutil.rmtree(other)
        refusal = server.translate(TEXT, target="fr")
        assert refusal.status_code == 503 and str(tmp_path) not in refusal.text
        assert server.translate(TEXT).ok
    assert str(other) in caplog.text


def test_a_named_model_that_is_damaged_is_reported_at_the_start(toy_model, tmp_path):
    other = babbler(tmp_path, directions=(Direction("en", "fr"),))
    os.truncate(other / "model.safetensors", 1000)
    with pytest.raises(DragomanError, match=r"model\.safetensors"):
        pairs_of(toy_model, other)


def test_the_stated_source_tells_what_is_foreign_in_html(on_disk):
    with running(pairs_of()) as server:
        html = '<p lang="de">die Welt</p><p lang="fr">le monde</p>'
        answer = server.translate(html, source="de", target="en", format="html").json()["translatedText"]
    assert "die Welt" not in answer and "le monde" in answer


def test_a_detected_language_decides_what_is_foreign_as_a_named_one_does(on_disk):
    page = '<p>Je ne sais pas où il habite depuis son départ.</p><p lang="fr">Oui</p><p lang="en">Yes</p>'
    with running(pairs_of()) as server:
        named, detected = (
            server.download(server.upload("a.html", page, source=each)) for each in ("fr", "auto")
        )
        assert server.translate(page, source="auto", format="html").json()["translatedText"] == named.decode()
    assert detected == named and b">Oui<" not in named and b">Yes<" in named
