"""The engine against PyTorch, against itself, and against bad arguments."""

import random

import numpy as np
import pytest
from support.models import PIECES, VARIANTS, random_model, random_weights, variant

from dragoman import _native
from dragoman.decoding.backend import FIRST
from dragoman.decoding.native.backend import NativeBackend, engine_settings
from dragoman.decoding.native.packing import pack_matrix, pack_model
from dragoman.errors import DragomanError

KERNELS = _native.supported_kernels()


@pytest.fixture(scope="module", params=VARIANTS)
def folder(request, tmp_path_factory):
    return random_model(tmp_path_factory.mktemp("model"), variant(request.param))


def sentence(length, seed=0):
    return random.Random(seed).choices(range(2, PIECES), k=length)


def wander(backend, folder, lengths, steps=6):
    """Each sentence's answers along a beam that forks at random, the same whatever its neighbours."""
    slots = backend.encode([sentence(length, length) for length in lengths])
    choosers = [random.Random(length) for length in lengths]
    rows = [(index, FIRST, folder.config.tokens.start) for index in range(len(lengths))]
    seen = {length: [] for length in lengths}
    for _ in range(steps):
        owners, parents, tokens = zip(*rows, strict=True)
        scored = {row: [7] for row in range(len(rows))}
        answers = backend.step([slots[i] for i in owners], parents, tokens, [3] * len(rows), scored)
        rows = []
        for index, length in enumerate(lengths):
            own = [row for row, owner in enumerate(owners) if owner == index]
            seen[length] += [answers[row] for row in own]
            for _ in range(choosers[index].randint(1, 4)):
                rows.append((index, choosers[index].choice(own), choosers[index].randrange(PIECES)))
    for slot in slots:
        backend.release(slot)
    return seen


@pytest.mark.slow
@pytest.mark.torch
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("int8", 0.25)])
def test_matches_torch(folder, precision, tolerance):
    from dragoman.decoding.torch.backend import TorchBackend

    source, target = sentence(37), sentence(29, 1)
    expected = TorchBackend(folder, "cpu", 1).force(source, target, attention=True)
    found = NativeBackend(folder, precision, 2).force(source, target, attention=True)
    np.testing.assert_allclose(found.log_probs, expected.log_probs, atol=tolerance)
    assert np.abs(np.subtract(found.log_probs, expected.log_probs)).mean() < tolerance / 4
    for kind in ("encoder", "decoder", "cross"):
        weights = getattr(found.attention, kind)
        np.testing.assert_allclose(weights, getattr(expected.attention, kind), atol=tolerance)


@pytest.mark.slow
@pytest.mark.torch
def test_forking_beams_match_torch(folder):
    from dragoman.decoding.torch.backend import TorchBackend

    found = wander(NativeBackend(folder, "float32"), folder, [3, 20])
    expected = wander(TorchBackend(folder, "cpu", 1), folder, [3, 20])
    for length in found:
        np.testing.assert_allclose(found[length], expected[length], atol=1e-4)


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_cached_steps_equal_one_pass_exactly(folder, precision):
    backend = NativeBackend(folder, precision)
    source, target = sentence(9), sentence(20, 1)
    slots = backend.encode([source])
    inputs = [folder.config.tokens.start, *target]
    stepped = [
        backend.step(slots, [0 if i else FIRST], [inputs[i]], [0], {0: [token]})[0][0][0]
        for i, token in enumerate(target)
    ]
    assert stepped == backend.force(source, target).log_probs


def test_whole_vocabulary_sums_to_one_without_banned_tokens(folder):
    backend = NativeBackend(folder)
    pad = folder.config.tokens.pad
    (row,) = backend.step(backend.encode([sentence(5)]), [FIRST], [pad], [10**6], {0: [pad]})
    *ranked, banned = row
    assert sorted(token for _, token in ranked) == list(range(PIECES))
    assert ranked == sorted(ranked, key=lambda candidate: -candidate[0])
    assert np.exp([log_prob for log_prob, _ in ranked]).sum() == pytest.approx(1, abs=1e-5)
    assert banned == (-np.inf, pad)


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_neighbours_and_threads_change_no_bit(folder, precision):
    lengths = list(range(1, 34))
    backend = NativeBackend(folder, precision)
    alone = {length: wander(backend, folder, [length], 3)[length] for length in lengths}
    for threads in (1, 2, 3, 4):
        random.Random(threads).shuffle(lengths)
        backend = NativeBackend(folder, precision, threads)
        assert wander(backend, folder, lengths, 3) == alone
        assert wander(backend, folder, [17], 3)[17] == alone[17]


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_every_kernel_set_gives_the_same_bits(folder, precision, monkeypatch):
    results = []
    for kernels in KERNELS:
        monkeypatch.setenv("DRAGOMAN_KERNELS", kernels)
        backend = NativeBackend(folder, precision)
        assert backend.engine.kernels == kernels
        results.append(wander(backend, folder, [2, 19, 40]))
    assert all(result == results[-1] for result in results)


@pytest.mark.parametrize("name", ["paper", "odd-sizes", "t5"])
def test_int8_attention_over_a_long_source(tmp_path, name, monkeypatch):
    folder = random_model(tmp_path, variant(name))
    source, target = sentence(333), sentence(9, 1)
    backend = NativeBackend(folder)
    found = backend.force(source, target, attention=True)
    expected = NativeBackend(folder, "float32").force(source, target, attention=True)
    np.testing.assert_allclose(found.log_probs, expected.log_probs, atol=0.1)
    # The second layer's weights show each position's result in the first.
    assert np.abs(found.attention.encoder - expected.attention.encoder).sum(axis=-1).mean() < 0.1
    alone = wander(backend, folder, [333], 2)[333]
    for threads, kernels in enumerate(KERNELS, 2):
        monkeypatch.setenv("DRAGOMAN_KERNELS", kernels)
        backend = NativeBackend(folder, "int8", threads)
        assert backend.force(source, target).log_probs == found.log_probs
        assert wander(backend, folder, [5, 333, 257], 2)[333] == alone


def test_the_fastest_kernels_pass_their_self_check():
    assert _native.choose_kernels("") == KERNELS[0]


def test_unknown_kernels_are_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("DRAGOMAN_KERNELS", "mmx")
    with pytest.raises(DragomanError, match=r"DRAGOMAN_KERNELS.*portable"):
        NativeBackend(random_model(tmp_path))


@pytest.mark.parametrize("kernels", KERNELS)
@pytest.mark.parametrize("rows", [1, 2, 5, 6, 7, 23, 130])
@pytest.mark.parametrize("density", [1, 0.3, 0.03])
@pytest.mark.parametrize("sparse", [False, True])
def test_integer_sums_are_exact(kernels, rows, density, sparse):
    generator = np.random.default_rng(rows)
    x, weight = generator.integers(0, 255, (rows, 512)), generator.integers(-63, 64, (128, 512))
    # These extremes make both scales 1, and would saturate a careless 16-bit sum.
    x[:, :128], weight[::2, :128], weight[1::2, :128] = 254, 63, -63
    x[:, 1:] *= generator.random((rows, 511)) < density
    y = np.empty((rows, 128), np.float32)
    matrix = pack_matrix("matrix", weight, np.zeros(128), True, sparse=sparse)
    _native.multiply(kernels, matrix, x.astype(np.float32), y)
    assert (y == x @ weight.T).all()


@pytest.mark.parametrize("kernels", KERNELS)
@pytest.mark.parametrize("zero", [0, 100, 254])
def test_sums_stay_exact_on_both_sides_of_what_16_bits_hold(kernels, zero):
    generator = np.random.default_rng(0)
    weight = generator.normal(0, 25, (64, 256)).round().clip(-63, 63)
    weight[:, 0] = 63
    weight[16:32] = weight[48:, 32:64] = 0
    # An output's worst inputs are multiples of its own weights.
    x = np.concatenate([factor * weight for factor in np.linspace(-4, 4, 41)])
    x = x.round().clip(-zero, 254 - zero)
    x[:, :2] = -zero, 254 - zero
    matrix, y = pack_matrix("matrix", weight, np.zeros(64), True), np.empty((len(x), 64), np.float32)
    _native.multiply(kernels, matrix, x.astype(np.float32), y)
    assert (y == x @ weight.T).all()


@pytest.mark.parametrize("kernels", KERNELS)
def test_sparse_sums_stay_exact_on_both_sides_of_what_16_bits_hold(kernels):
    generator = np.random.default_rng(0)
    x = generator.integers(1, 4, (100, 128)) + np.arange(40, 140)[:, None]
    x[:, 0] = 254
    weight = np.repeat([[63], [-63]] * 32, 128, axis=1)
    y = np.empty((100, 64), np.float32)
    matrix = pack_matrix("matrix", weight, np.zeros(64), True, sparse=True)
    _native.multiply(kernels, matrix, x.astype(np.float32), y)
    assert (y == x @ weight.T).all()


def test_activations_beyond_float16_stay_finite(tmp_path):
    architecture = variant("t5")
    weights = random_weights(architecture)
    for name in weights:
        weights[name] *= 1e6 if "outer" in name else 1
    folder = random_model(tmp_path, architecture, weights=weights)
    found, expected = (NativeBackend(folder, p).force(sentence(9), sentence(9)) for p in ("int8", "float32"))
    np.testing.assert_allclose(found.log_probs, expected.log_probs, atol=0.1)


def test_the_cache_is_reused(tmp_path):
    folder = random_model(tmp_path)
    backend = NativeBackend(folder)
    for _ in range(2):
        wander(backend, folder, [5, 9])
    settled = backend.engine.cached_tokens
    for _ in range(10):
        wander(backend, folder, [5, 9])
    assert backend.engine.cached_tokens == settled


@pytest.mark.parametrize(
    "call",
    [
        lambda b: b.encode([[]]),
        lambda b: b.encode([[3], [-1]]),
        lambda b: b.encode([[PIECES + 1]]),
        lambda b: b.encode([[3] * 97]),
        lambda b: b.step([1], [FIRST], [3], [1], {}),
        lambda b: b.step([-1], [FIRST], [3], [1], {}),
        lambda b: b.step([0], [1], [3], [1], {}),
        lambda b: b.step([0], [-2], [3], [1], {}),
        lambda b: b.step([0], [0], [PIECES + 1], [1], {}),
        lambda b: b.step([0], [0], [3], [-1], {}),
        lambda b: b.step([0], [0], [3, 3], [1], {}),
        lambda b: b.step([0], [0], [3], [1], {1: [3]}),
        lambda b: b.step([0], [0], [3], [1], {0: [-3]}),
        lambda b: b.step([0], [0], [3], [1], {}, np.empty((1, 5), np.float32)),
        lambda b: b.force([3], []),
        lambda b: b.force([], [3]),
        lambda b: b.force([3], [PIECES + 1]),
        lambda b: b.force([3], [3] * 97),
    ],
)
def test_bad_arguments_are_refused_and_harm_nothing(tmp_path, call):
    backend = NativeBackend(random_model(tmp_path, variant("bart")))
    backend.step(backend.encode([[4, 5]]), [FIRST], [6], [1], {})
    with pytest.raises(DragomanError):
        call(backend)
    assert backend.step([0], [0], [7], [0], {0: [8]})[0][0][0] < 0


@pytest.mark.slow
def test_every_missing_or_misshapen_tensor_is_refused(folder):
    settings = engine_settings(folder.config.architecture, True)
    tensors = pack_model(folder.config, folder.weights(), True)
    for name, tensor in tensors.items():
        without = {key: value for key, value in tensors.items() if key != name}
        for damaged in (without, tensors | {name: tensor[:-1]}):
            with pytest.raises(ValueError, match=name):
                _native.Engine(settings, damaged, "portable", 1)


@pytest.mark.slow
def test_random_bytes_in_any_tensor_never_crash(folder):
    settings = engine_settings(folder.config.architecture, True)
    tensors = pack_model(folder.config, folder.weights(), True)
    generator = np.random.default_rng(0)
    for name, tensor in tensors.items():
        noise = np.frombuffer(generator.bytes(tensor.nbytes), tensor.dtype).reshape(tensor.shape)
        engine = _native.Engine(settings, tensors | {name: noise}, KERNELS[0], 1)
        try:
            (row,) = engine.step(engine.encode([sentence(5)], [-1]), [FIRST], [3], [4], {})
        except ValueError as error:
            assert "not finite" in str(error)
        else:
            assert all(log_prob <= 0 and 0 <= token <= PIECES for log_prob, token in row)
