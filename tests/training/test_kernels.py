import math
import random

import pytest
import torch
from torch.nn import functional

from dragoman import _native
from dragoman.architecture import Architecture
from dragoman.model.attention import Mask, MultiHeadAttention
from dragoman.model.transformer import label_smoothed_cross_entropy
from dragoman.torch_runtime.packing import pad
from dragoman.training import kernels, precision

CPU = torch.device("cpu")
pytestmark = pytest.mark.skipif(not kernels.run_on(CPU, torch.float32), reason="This PyTorch is too old.")
both_types = pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-5), (torch.bfloat16, 3e-2)])


@pytest.fixture(autouse=True, params=_native.supported_kernels())
def instruction_set(request, monkeypatch):
    monkeypatch.setenv("DRAGOMAN_KERNELS", request.param)
    kernels._kernels.cache_clear()
    torch.manual_seed(0)
    yield
    kernels._kernels.cache_clear()


def assert_near(ours, plain, error):
    assert (ours.float() - plain).norm() <= error * plain.norm()


@pytest.mark.slow
@both_types
@pytest.mark.parametrize("kind", ["encoder", "decoder", "cross"])
def test_attention_and_its_gradients_are_the_plain_ones(kind, dtype, error):
    chance = random.Random(kind)
    for _ in range(8):
        sizes = {name: chance.choice([1, 5, 16, 24, 64]) for name in ("d_k", "d_v")}
        module = MultiHeadAttention(Architecture(d_model=12, heads=chance.randint(1, 3), **sizes))
        lengths = [[chance.choice([1, 2, 15, 16, 17, 70]) for _ in range(4)] for _ in "qk"]
        lengths[1] = lengths[kind == "cross"]
        layouts = [pad([[0] * length for length in each], CPU, 32)[1] for each in lengths]
        x, z = (torch.randn(32 * math.ceil(sum(each) / 32), 12, requires_grad=True) for each in lengths)
        native = kernels.NativeMask(*layouts, causal=kind == "decoder")
        with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
            ours = module(x, z if kind == "cross" else x, native)[: sum(lengths[0])]
        inputs = [x, z if kind == "cross" else x]
        sentences = [rows[: sum(each)].split(each) for rows, each in zip(inputs, lengths, strict=True)]
        parts = []
        for queries, keys in zip(*sentences, strict=True):
            mask = torch.ones(len(queries), len(keys), dtype=torch.bool).tril() if kind == "decoder" else None
            parts.append(module(queries[None], keys[None], Mask(mask, torch.arange(len(queries))[None]))[0])
        plain, wanted = torch.cat(parts), [*inputs, *module.parameters()]
        weights = torch.randn_like(plain)
        gradients = [torch.autograd.grad((each * weights).sum(), wanted) for each in (ours, plain)]
        assert_near(ours, plain, error)
        assert_near(*(torch.cat([part.flatten() for part in each]) for each in gradients), error)


@both_types
@pytest.mark.parametrize("size", [2, 16, 37, 1001])
def test_the_loss_has_the_plain_gradient_and_leaves_out_banned_tokens(size, dtype, error):
    logits, targets = (5 * torch.randn(9, size)).to(dtype).float().requires_grad_(), torch.randint(size, (9,))
    (9 * label_smoothed_cross_entropy(logits, targets, 0.1)).backward()
    ours = functional.pad(logits.detach(), (0, 2), value=-math.inf).to(dtype)
    nll = kernels.cross_entropy_(ours, targets, 0.1, size)
    assert_near(nll, functional.cross_entropy(logits, targets, reduction="none"), 1e-5)
    assert_near(ours, functional.pad(logits.grad, (0, 2)), error)


@pytest.mark.parametrize("fault", [math.nan, math.inf])
def test_a_logit_that_is_not_finite_shows_in_the_gradient(fault):
    logits = torch.randn(1, 40)
    logits[0, 3] = fault
    kernels.cross_entropy_(logits, torch.tensor([7]), 0.1, 40)
    assert logits.isnan().any()


@pytest.mark.parametrize("p", [0.1, 0.3])
def test_dropout_drops_and_scales_as_plain_dropout_does(p):
    x = torch.ones(50_001, 19, requires_grad=True)
    ours, again, plain = (kind(p)(x) for kind in (kernels.Dropout, kernels.Dropout, torch.nn.Dropout))
    torch.testing.assert_close(ours.detach().unique(), plain.detach().unique())
    torch.testing.assert_close(ours.mean(0), plain.mean(0), atol=0.02, rtol=0)
    torch.testing.assert_close(torch.cat([ours, again], 1).T.corrcoef(), torch.eye(38), atol=0.025, rtol=0)
    assert torch.equal(torch.autograd.grad(ours.sum(), x)[0], ours)
    assert torch.equal(kernels.Dropout(p).eval()(ours), ours)


def matrix(chance, rows, columns):
    """Plain or transposed, and cut out of a larger one whose other elements would spoil any sum."""
    flipped, margin = chance.random() < 0.5, chance.choice([0, 3])
    shape = (columns, rows) if flipped else (rows, columns)
    x = functional.pad(torch.randn(shape), (0, margin), value=math.nan)[:, : shape[1]]
    return x.T if flipped else x


def test_a_product_is_pytorchs_and_the_same_on_any_number_of_threads(monkeypatch):
    chance = random.Random(0)
    for _ in range(40):
        rows, inner, columns = (chance.choice([1, 5, 6, 17, 49, 64, 256, 300]) for _ in range(3))
        left, right = matrix(chance, rows, inner), matrix(chance, inner, columns)
        addend = chance.choice([None, torch.randn(columns), torch.randn(rows, columns)])
        products = []
        for threads in (1, 2, 6):
            monkeypatch.setattr(torch, "get_num_threads", lambda count=threads: count)
            products.append(kernels.multiply(left, right, addend))
        plain = left @ right if addend is None else addend + left @ right
        torch.testing.assert_close(products[0], plain, atol=1e-4, rtol=1e-4)
        assert all(torch.equal(each, products[0]) for each in products)


def test_a_product_can_add_to_its_own_output():
    left, right, total = torch.randn(13, 600), torch.randn(600, 70), torch.randn(13, 70)
    plain = total + left @ right
    kernels.multiply(left, right, total, out=total)
    torch.testing.assert_close(total, plain, atol=1e-4, rtol=1e-4)


def test_a_product_of_shapes_that_do_not_fit_is_refused():
    with pytest.raises(ValueError, match="matching shapes"):
        kernels.multiply(torch.zeros(2, 3), torch.zeros(4, 5))


@pytest.mark.parametrize(("inputs", "outputs"), [(20, 50), (50, 20)])
def test_the_native_product_has_the_plain_gradients(inputs, outputs):
    given = [
        torch.randn(shape, requires_grad=True) for shape in ((33, inputs), (outputs, inputs), (outputs,))
    ]
    linears = precision._Product.apply, functional.linear
    ours, plain = (torch.autograd.grad(linear(*given).square().sum(), given) for linear in linears)
    torch.testing.assert_close(ours, plain, atol=1e-3, rtol=1e-4)


def test_a_target_outside_the_vocabulary_is_refused():
    with pytest.raises(ValueError, match="known targets"):
        kernels.cross_entropy_(torch.zeros(1, 4), torch.tensor([4]), 0.1, 4)
