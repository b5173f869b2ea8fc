import gc
import os

import pytest
from hypothesis import settings
from support.resources import QUICK, firefox_model, hub_model, registry_copy

from dragoman.cache_folder import cache_folder
from dragoman.model_store.imports import place_of

# The tests' models are too small to gain from threads, and PyTorch's crawl when the machine is busy.
# Tests of threading ask for their own number.
for name in ("DRAGOMAN_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(name, "1")

# What is on disk decides which model is the default, so the tests keep a cache apart from the user's.
# It lasts between runs. A test that fetches a default other than t5-small must use a temporary one.
os.environ["DRAGOMAN_CACHE"] = str(cache_folder() / "tests")
os.environ["DRAGOMAN_REGISTRY"] = "none"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=4 if QUICK else 40, database=None
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The tests import millions of objects, which every full garbage collection would otherwise visit."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(scope="session")
def t5_small():
    return hub_model("google-t5/t5-small")


@pytest.fixture(scope="session")
def firefox_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("firefox-cache")


@pytest.fixture(scope="session")
def firefox_en_pt(firefox_cache):
    """The folder of Firefox's real English to Portuguese model."""
    return firefox_model("en-pt", firefox_cache)


@pytest.fixture(scope="session")
def firefox_pt_en(firefox_cache):
    return firefox_model("pt-en", firefox_cache)


@pytest.fixture
def firefox_defaults(firefox_cache, firefox_en_pt, firefox_pt_en, t5_small, monkeypatch):
    """For one test, both of those and t5-small are on disk as defaults: `pt` to `de` goes through English."""
    places = {name: place_of(name) for name in (t5_small, "openai/whisper-base")}
    monkeypatch.setenv("DRAGOMAN_CACHE", str(firefox_cache))
    monkeypatch.setenv("DRAGOMAN_REGISTRY", str(registry_copy()))
    for name, place in places.items():
        if place.exists() and not place_of(name).exists():
            place_of(name).symlink_to(place)
