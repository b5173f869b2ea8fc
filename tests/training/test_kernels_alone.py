"""The native training kernels against their formulas. `make sanitize` runs these, and has no PyTorch."""

import ctypes
import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from dragoman import _native

THREADS = 3
Work = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)
both_types = pytest.mark.parametrize(("is_bfloat16", "error"), [(False, 1e-5), (True, 1e-2)])


@ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64, Work, ctypes.c_void_p)
def parallel_for(begin, end, grain, work, context):
    """In place of `torch_parallel_for`. It uses threads however little there is to do."""
    edges = [begin + (end - begin) * part // THREADS for part in range(THREADS + 1)]
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(work, edges, edges[1:], [context] * THREADS))
    return 0


@pytest.fixture(params=_native.supported_kernels())
def kernels(request):
    return _native.Training(request.param, ctypes.cast(parallel_for, ctypes.c_void_p).value)


class Matrix:
    """In float32 or in bfloat16, which NumPy lacks. Its memory ends with its last element."""

    CAPSULE_POINTER = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    TYPE_CODE_OFFSET, BFLOAT = 20, 4  # In DLPack's DLTensor.

    def __init__(self, values, is_bfloat16):
        floats = np.array(values, np.float32)
        self._array = (floats.view(np.uint32) >> 16).astype(np.uint16) if is_bfloat16 else floats
        self._is_bfloat16 = is_bfloat16

    @property
    def values(self):
        floats = (self._array.astype(np.uint32) << 16).view(np.float32) if self._is_bfloat16 else self._array
        return floats.astype(np.float64)

    @property
    def capsule(self):
        capsule = self._array.__dlpack__()
        if self._is_bfloat16:
            address = self.CAPSULE_POINTER(capsule, b"dltensor") + self.TYPE_CODE_OFFSET
            ctypes.c_uint8.from_address(address).value = self.BFLOAT
        return capsule

    def blank(self):
        return Matrix(np.full(self._array.shape, np.nan), self._is_bfloat16)


def assert_near(found, expected, error):
    assert np.linalg.norm(found - expected) <= error * max(np.linalg.norm(expected), 1)


def softmax(scores):
    exponentials = np.exp(scores - scores.max(-1, keepdims=True))
    return exponentials / exponentials.sum(-1, keepdims=True)


def one_head(query, key, value, to_output, causal):
    """The output, and the gradients of the queries, keys and values."""
    scores = 0.3 * query @ key.T
    weights = softmax(np.where(np.tri(*scores.shape), scores, -np.inf) if causal else scores)
    to_weights = to_output @ value.T
    to_scores = 0.3 * weights * (to_weights - (weights * to_weights).sum(-1, keepdims=True))
    return weights @ value, to_scores @ key, to_scores.T @ query, weights.T @ to_output


@both_types
@pytest.mark.parametrize("causal", [False, True])
def test_attention_and_its_gradients(kernels, causal, is_bfloat16, error):
    chance, generator = random.Random(0), np.random.default_rng(0)
    for _ in range(8):
        heads, (d_k, d_v) = chance.randint(1, 3), chance.choices([1, 5, 16, 24, 64], k=2)
        queries, keys = (np.cumsum([0, *chance.choices([1, 2, 15, 16, 17, 70], k=3)]) for _ in "qk")
        keys = queries if causal else keys
        *inputs, to_output = (
            Matrix(generator.standard_normal((starts[-1], heads * size)), is_bfloat16)
            for starts, size in ((queries, d_k), (keys, d_k), (keys, d_v), (queries, d_v))
        )
        output, *gradients = found = [each.blank() for each in (to_output, *inputs)]
        call = queries, keys, heads, causal, 0.3
        kernels.attend([x.capsule for x in inputs], *call, output.capsule, None)
        kernels.attend([x.capsule for x in inputs], *call, to_output.capsule, [x.capsule for x in gradients])
        for sentence, head in itertools.product(range(3), range(heads)):
            q, k = (slice(*starts[sentence : sentence + 2]) for starts in (queries, keys))
            given, results = (
                [np.hsplit(x.values[rows], heads)[head] for x, rows in zip(matrices, places, strict=True)]
                for matrices, places in (([*inputs, to_output], (q, k, k, q)), (found, (q, q, k, k)))
            )
            for result, expected in zip(results, one_head(*given, causal), strict=True):
                assert_near(result, expected, error)


@both_types
@pytest.mark.parametrize("size", [2, 16, 37, 1001])
def test_the_loss_and_its_gradient(kernels, size, is_bfloat16, error):
    generator = np.random.default_rng(0)
    logits = Matrix(5 * generator.standard_normal((9, size)), is_bfloat16)
    targets, predicted = generator.integers(size, size=9), softmax(logits.values)
    nll = np.empty(9, np.float32)
    kernels.cross_entropy(logits.capsule, targets, 0.1, 0.1 / size, nll)
    assert_near(nll, -np.log(predicted[range(9), targets]), 1e-5)
    assert_near(logits.values, predicted - 0.9 * np.eye(size)[targets] - 0.1 / size, error)


@both_types
@pytest.mark.parametrize("width", [1, 16, 19])
def test_dropout(kernels, width, is_bfloat16, error):
    x = Matrix(np.random.default_rng(0).uniform(1, 2, (4000, width)), is_bfloat16)
    y = x.blank()
    kernels.dropout(x.capsule, y.capsule, 0.25, 2**32 - 7)
    is_kept = y.values != 0
    assert is_kept.mean() == pytest.approx(0.75, abs=0.03)
    assert_near(y.values, is_kept * x.values / 0.75, error)


def test_the_product(kernels):
    chance, generator = random.Random(0), np.random.default_rng(0)
    for _ in range(30):
        rows, inner, columns = chance.choices([1, 5, 6, 17, 49, 64, 256, 300], k=3)
        left, right = (
            generator.standard_normal(shape, np.float32).copy(order=chance.choice("CF"))
            for shape in ((rows, inner), (inner, columns))
        )
        output = generator.standard_normal((rows, columns), np.float32)
        addend = chance.choice([None, output.copy(), output])
        expected = left.astype(np.float64) @ right + (0 if addend is None else addend)
        kernels.multiply(left, right, addend, output, chance.choice([1, 2, 6]))
        assert_near(output, expected, 1e-5)
