"""A lexical shortlist, against the full output layer."""

import numpy as np
import pytest
from support.models import PIECES, random_model, variant

from dragoman import DragomanError, Translator, _native
from dragoman.decoding.backend import FIRST
from dragoman.decoding.native.backend import NativeBackend
from dragoman.decoding.native.cache import packed_lexicon
from dragoman.model_store.folder import SHORTLIST
from dragoman.model_store.tensors import write_tensors

SIZE, FREQUENT, EACH = 5000, 20, 30
SOURCES = [np.random.default_rng(n).integers(2, PIECES, 1 + n % 30).tolist() for n in range(140)]


def lexicon(sources=SIZE):
    tensors = {
        "offsets": np.arange(sources + 1) * EACH,
        "targets": np.random.default_rng(0).integers(0, SIZE - 1, sources * EACH),
        "frequent": np.arange(1, FREQUENT),
    }
    return {name: array.astype(np.int32) for name, array in tensors.items()}


@pytest.fixture(scope="module", params=[(256, None), (192, PIECES)], ids=["one vocabulary", "two"])
def folder(request, tmp_path_factory):
    width, source_size = request.param
    architecture = variant("ssru", vocab_size=SIZE, source_vocab_size=source_size, d_model=width)
    folder = random_model(tmp_path_factory.mktemp("model"), architecture)
    write_tensors(folder.path / SHORTLIST, lexicon(source_size or SIZE))
    return folder


def first_step(folder, sources, count, threads=1, listed=True):
    backend = NativeBackend(folder, threads=threads, shortlists=lambda _: listed and packed_lexicon(folder))
    rows = len(sources)
    return backend.step(
        backend.encode(sources), [FIRST] * rows, [folder.config.tokens.start] * rows, [count] * rows, {}
    )


@pytest.mark.slow
def test_it_gives_the_full_layers_ranking_of_the_tokens_that_it_allows(folder):
    sources, source_size = SOURCES[:30], folder.config.architecture.source_vocab_size
    targets = lexicon(source_size or SIZE)["targets"].reshape(-1, EACH)
    answers = (
        first_step(folder, sources, SIZE, listed=False),
        *(first_step(folder, sources, n) for n in (SIZE, 2)),
    )
    for source, full, found, best in zip(sources, *answers, strict=True):
        allowed = {*targets[source].flat, *range(FREQUENT), *(() if source_size else source)}
        expected = {token: log_prob for log_prob, token in full if token in allowed}
        total = np.logaddexp.reduce(list(expected.values()))
        assert {t: p for p, t in found} == pytest.approx(
            {t: p - total for t, p in expected.items()}, abs=1e-4
        )
        np.testing.assert_allclose(best, found[:2], atol=0.02)


def test_neighbours_threads_and_kernels_change_no_bit(folder, monkeypatch):
    alone = [first_step(folder, [source], 3)[0] for source in SOURCES[::10]]
    for threads, kernels in enumerate(_native.supported_kernels(), 1):
        monkeypatch.setenv("DRAGOMAN_KERNELS", kernels)
        assert first_step(folder, SOURCES, 3, threads)[::10] == alone


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("offsets", lambda array: array[:-1]),
        ("offsets", lambda array: array[::-1]),
        ("targets", lambda array: array + 2),
        ("frequent", lambda array: -array),
        ("frequent", lambda array: array.astype(np.float32)),
    ],
)
def test_a_damaged_lexicon_is_named(tmp_path, name, damage):
    folder, tensors = random_model(tmp_path, variant("ssru", vocab_size=SIZE)), lexicon()
    write_tensors(folder.path / SHORTLIST, tensors | {name: damage(tensors[name])})
    with pytest.raises(DragomanError, match=r"shortlist\.safetensors is damaged"):
        Translator(folder.path)
