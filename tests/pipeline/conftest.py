import contextlib
import dataclasses
import io
import random

import pytest
import sentencepiece
from support.models import PIECES, random_model, random_weights, small_vocabulary, variant

from dragoman import Translator
from dragoman.decoding.backend import SearchRequest
from dragoman.model_store.folder import write_folder
from dragoman.translator import session_of


def narrow_vocabulary(letters):
    """With no bytes to fall back on, so every other character is unknown."""
    generator = random.Random(0)
    words = ["".join(generator.choices(letters, k=generator.randint(1, 6))) for _ in range(3000)]
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(words), model_writer=model, vocab_size=PIECES, model_type="bpe",
        eos_id=0, unk_id=1, bos_id=-1, character_coverage=1.0, minloglevel=2,
    )  # fmt: skip
    return model.getvalue()


LETTERS = "abcdefghijklmnopqrstuvwxyz"
# (architecture, the vocabulary's letters, biases of some tokens)
BAD_MODELS = {
    "writes random bytes": ("paper", None, {0: 2.0}),
    "never ends": ("t5", None, {0: -30.0}),
    "writes line breaks": ("paper", None, {0: 3.0, 2 + 0x0A: 6.0, 2 + 0x0D: 6.0}),
    "loves the unknown token": ("paper", LETTERS + LETTERS.upper() + "0123456789.,", {0: 3.0, 1: 5.0}),
    "cannot spell a placeholder": ("paper", LETTERS + "THSW.,", {0: 3.0}),
    "has few positions": ("bart", None, {0: 1.0}),
}


def bad_model(path, name):
    kind, letters, biases = BAD_MODELS[name]
    architecture = variant(kind, output_bias=True, encoder_layers=1)
    weights = random_weights(architecture)
    for token, bias in biases.items():
        weights["output_bias"][token] = bias
    config = random_model(path, architecture, weights=weights).config
    config = dataclasses.replace(config, search=dataclasses.replace(config.search, extra_length=4, beam=2))
    vocabulary = narrow_vocabulary(letters) if letters else small_vocabulary()
    folder = write_folder(path, config, weights, {"vocabulary.spm": vocabulary})
    return Translator(folder.path, source="en", threads=1)  # Generated text must not be refused as foreign.


@pytest.fixture(scope="session", params=BAD_MODELS)
def any_model(request, tmp_path_factory):
    return bad_model(tmp_path_factory.mktemp("model"), request.param)


@pytest.fixture(scope="session")
def with_budget():
    """A context in which a translator searches each sentence again at most so many times."""

    @contextlib.contextmanager
    def context(translator, retries):
        route = session_of(translator).route
        usual, route.retrier = route.retrier, route.retrier._replace(budget=lambda _: retries)
        try:
            yield
        finally:
            route.retrier = usual

    return context


@pytest.fixture(scope="session")
def untrained(tmp_path_factory):
    return bad_model(tmp_path_factory.mktemp("model"), "writes random bytes")


@pytest.fixture(scope="session")
def endless(tmp_path_factory):
    return bad_model(tmp_path_factory.mktemp("model"), "never ends")


@pytest.fixture(scope="session")
def german(t5_small):
    return Translator(t5_small, target="de", threads=1)


@pytest.fixture
def encoded(monkeypatch):
    """Call it with a translator, to get the list of all the sources that its engine will search from."""

    def watch(translator):
        backend, sources = session_of(translator).route.engine.scheduler.backend, []
        begin, encode = backend.begin, backend.encode

        def begin_whole(requests):
            sources.extend(request.source for _, request, _ in requests if isinstance(request, SearchRequest))
            begin(requests)

        def encode_for_stepping(batch, *rest):
            sources.extend(batch)
            return encode(batch, *rest)

        monkeypatch.setattr(backend, "begin", begin_whole)
        monkeypatch.setattr(backend, "encode", encode_for_stepping)
        return sources

    return watch
