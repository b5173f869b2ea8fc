import math
import os
import random

import pytest
import torch
from support.models import PIECES, VARIANTS, random_weights, variant
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from dragoman.model.transformer import Transformer, label_smoothed_cross_entropy
from dragoman.model_store.config import Tokens
from dragoman.studies.lstm import AttentionLSTM
from dragoman.torch_runtime.devices import find_device
from dragoman.torch_runtime.storage import load_weights
from dragoman.training import kernels
from dragoman.training.flops import flop_counter, training_flops
from dragoman.training.loss import Loss
from dragoman.training.optimiser import Optimiser, learning_rate
from dragoman.training.precision import Precision, tuned_process
from dragoman.training.settings import TrainingSettings
from dragoman.training.trainer import Trainer
from dragoman.training.workers import Workers

TOKENS = Tokens(pad=PIECES, end=0, start=PIECES, unknown=1, banned=(PIECES,))


def build(name):
    model = Transformer(variant(name))
    load_weights(model, random_weights(variant(name)))
    return model


def trainer(name="paper", **settings):
    return Trainer(
        build(name),
        TOKENS,
        TrainingSettings(**{"precision": "float32", **settings}),
        Workers(torch.device("cpu")),
    )


def examples(count=6):
    chance = random.Random(0)
    return [tuple(chance.choices(range(PIECES), k=chance.randint(1, 20)) for _ in "st") for _ in range(count)]


def gradient(model):
    return torch.cat([parameter.grad.flatten() for parameter in model.parameters()])


@pytest.mark.slow
@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("way", ["pytorch", "kernels", "native products"])
def test_accumulated_passes_give_the_gradient_of_the_mean_loss_over_real_tokens(name, way, monkeypatch):
    if way == "pytorch":
        monkeypatch.setattr(kernels, "_PARALLEL_FOR", None)
    monkeypatch.setattr("dragoman.training.precision._MKL_IS_SLOW", way == "native products")
    plain, pairs = build(name), examples()
    logits = torch.cat([plain(torch.tensor([s]), torch.tensor([[PIECES, *t[:-1]]]))[0] for s, t in pairs])
    targets = torch.tensor([token for _, target in pairs for token in target])
    label_smoothed_cross_entropy(logits[:, :PIECES], targets, 0.1).backward()
    ours = trainer(name, pass_tokens=30)
    nll = ours.step(pairs, 1, rate=0.0)
    torch.testing.assert_close(gradient(ours.model), gradient(plain), atol=1e-5, rtol=1e-3)
    expected = functional.cross_entropy(logits[:, :PIECES], targets, reduction="sum").item()
    assert [nll, ours.nll(pairs)] == pytest.approx([expected] * 2, rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
@pytest.mark.parametrize("name", ["paper", "t5"])
def test_half_precision_gives_nearly_the_same_gradient(name, precision):
    exact, half = trainer(name), trainer(name, precision=precision)
    for step in range(1, 4):  # float16 may first have to lower its loss scale.
        for each in (exact, half):
            each.step(examples(), step, rate=0.0)
    assert (gradient(half.model) - gradient(exact.model)).norm() < 0.2 * gradient(exact.model).norm()


def test_float16_skips_a_step_that_overflows_and_lowers_its_scale():
    half = trainer(precision="float16")
    half.restore({**half.state(), "loss_scale": [2.0**40]})
    before = half.model.embedding.weight.clone()
    half.step(examples(), 1, rate=0.1)
    assert torch.equal(half.model.embedding.weight, before)
    assert half.state()["loss_scale"] == 2.0**39


def test_a_runs_environment_variables_end_with_it_and_the_callers_stay(monkeypatch):
    monkeypatch.delenv("ONEDNN_PRIMITIVE_CACHE_CAPACITY", raising=False)
    monkeypatch.setenv("LRU_CACHE_CAPACITY", "99")
    with tuned_process():
        trainer(precision="bfloat16")
        assert "ONEDNN_PRIMITIVE_CACHE_CAPACITY" in os.environ
    assert "ONEDNN_PRIMITIVE_CACHE_CAPACITY" not in os.environ
    assert os.environ["LRU_CACHE_CAPACITY"] == "99"


def test_clipping_limits_the_gradients_norm():
    clipped = trainer(clip_norm=0.01)
    clipped.step(examples(), 1, rate=0.0)
    assert gradient(clipped.model).norm().item() == pytest.approx(0.01, rel=1e-3)


def test_the_consistency_loss_draws_two_views_together_across_chunks():
    torch.manual_seed(0)
    states, weight, bias = (torch.randn(shape, requires_grad=True) for shape in ((2, 300, 8), (11, 8), (11,)))
    targets = torch.randint(10, (300,))
    Loss(torch.tensor([10]), 0.2, 1.5, torch.float32).backward(states, weight, bias, targets, 0.01)
    logits = functional.linear(states, weight, bias)[..., :10]
    own = functional.cross_entropy(
        logits.flatten(0, 1), targets.repeat(2), label_smoothing=0.2, reduction="sum"
    )
    mutual = -(logits.flip(0).softmax(-1).detach() * logits.log_softmax(-1)).sum()
    expected = torch.autograd.grad(0.01 * (own + 1.5 * mutual) / 2, (states, weight, bias))
    torch.testing.assert_close((states.grad, weight.grad, bias.grad), expected)


@pytest.mark.parametrize("native", [True, False])
def test_tailr_weighs_each_token_by_its_targets_probability_but_never_by_nothing(native, monkeypatch):
    if not native:
        monkeypatch.setattr(kernels, "_PARALLEL_FOR", None)
    torch.manual_seed(0)
    states, weight = (torch.randn(shape, requires_grad=True) for shape in ((1, 300, 8), (11, 8)))
    targets = torch.randint(10, (300,))
    nll = Loss(torch.tensor([10]), 0, 0, torch.float32, tailr=0.3).backward(states, weight, None, targets, 1)
    each = functional.cross_entropy(functional.linear(states[0], weight)[:, :10], targets, reduction="none")
    p = (-each).exp().detach()
    weights = (p / (0.3 + 0.7 * p)).clamp(min=0.1)
    expected = torch.autograd.grad((weights * each).sum(), (states, weight))
    torch.testing.assert_close((nll, states.grad, weight.grad), (each.sum(), *expected), atol=1e-4, rtol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize(("freeze", "divisor"), [(None, 2), ("decoder", 1)])
def test_a_temperature_divides_every_logit_and_leaves_frozen_parts_alone(name, freeze, divisor):
    ours, pair = trainer(name, freeze=freeze), (torch.tensor([[4, 5, 6]]), torch.tensor([[PIECES, 7]]))
    ours.divide_logits(2)
    torch.testing.assert_close(ours.model(*pair), build(name)(*pair) / divisor, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("step", [1, 100, 3999, 4000, 4001, 100_000])
def test_the_default_schedule_is_equation_3(step):
    expected = 512**-0.5 * min(step**-0.5, step * 4000**-1.5)
    assert learning_rate(TrainingSettings(), 512, step, progress=0.5) == pytest.approx(expected)


def test_the_linear_schedule_rises_and_falls_to_zero():
    settings = TrainingSettings(schedule="linear", learning_rate=2.0, warmup_share=0.2)
    rates = [learning_rate(settings, 8, 1, progress) for progress in (0.1, 0.2, 0.6, 1.0, 1.1)]
    assert rates == pytest.approx([1, 2, 1, 0, 0])


@pytest.mark.parametrize("kind", ["adam", "muon"])
def test_optimisers_move_as_pytorchs_do(kind):
    if kind == "muon" and not hasattr(torch.optim, "Muon"):
        pytest.skip("This PyTorch has no Muon to compare with.")
    ours, theirs, start = build("paper"), build("paper"), build("paper")
    matrices = [name for name, each in ours.named_parameters() if each.ndim == 2 and ".layers." in name]
    chosen = [theirs.get_parameter(name) for name in matrices]
    if kind == "adam":
        optimiser = Optimiser(ours, TrainingSettings(), torch.float32)
        reference = torch.optim.Adam(chosen, 0.01, betas=(0.9, 0.98), eps=1e-9)
    else:
        optimiser = Optimiser(ours, TrainingSettings(optimiser="muon", weight_decay=0.1), torch.float32)
        reference = torch.optim.Muon(chosen, 0.01, weight_decay=0.1, adjust_lr_fn="match_rms_adamw")
    torch.manual_seed(0)
    for _ in range(3):
        for left, right in zip(ours.parameters(), theirs.parameters(), strict=True):
            left.grad = right.grad = torch.randn_like(left)
        optimiser.step(0.01)
        reference.step()
    for name in matrices:
        left, right, origin = (model.get_parameter(name) for model in (ours, theirs, start))
        # PyTorch's Muon works in bfloat16.
        assert (left - right).norm() < (0.05 if kind == "muon" else 1e-4) * (right - origin).norm()


@pytest.mark.parametrize("name", ["paper", "odd-sizes", "gated"])
def test_the_flops_are_those_that_pytorch_counts(name):
    with FlopCounterMode(display=False) as counter:
        build(name)(torch.ones(1, 9, dtype=torch.int64), torch.ones(1, 5, dtype=torch.int64)).sum().backward()
    assert math.isclose(training_flops(variant(name), [([1] * 9, [1] * 5)]), counter.get_total_flops())


@pytest.mark.parametrize("name", ["paper", "t5", "bart"])
def test_what_a_class_adds_is_counted_on_top_of_the_stock_flops(name):
    model, pair = build(name), [([1] * 9, [1] * 5)]
    model.gain = torch.nn.Parameter(torch.ones(()))
    assert flop_counter(model)(pair) == training_flops(variant(name), pair)
    size = model.architecture.d_model
    for layer in (model.encoder.layers[0], model.decoder.layers[1]):
        layer.feed_forward = torch.nn.Sequential(layer.feed_forward, torch.nn.Linear(size, size))
    with FlopCounterMode(display=False) as counter:
        model(torch.ones(1, 9, dtype=torch.int64), torch.ones(1, 5, dtype=torch.int64)).sum().backward()
    assert flop_counter(model)(pair) == counter.get_total_flops()


def test_a_model_without_our_stacks_is_counted_by_its_matrices():
    a = variant("paper", encoder_layers=1, decoder_layers=1)
    lstm = 8 * a.d_model**2
    encoder, decoder = 2 * lstm + 2 * a.d_model**2, lstm + 2 * a.d_model**2 + a.d_model * a.vocab_size
    assert flop_counter(AttentionLSTM(a))([([1] * 9, [1] * 5)]) == 6 * (9 * encoder + 5 * decoder)


def test_no_gradient_is_added_up_by_index():
    with torch.profiler.profile() as profile:
        trainer(attention_dropout=0.1).step(examples(), 1, 1e-3)  # It takes a GPU's way.
    names = {event.key for event in profile.key_averages()}
    assert "aten::index_select" in names and not any("index_add" in name for name in names)


@pytest.mark.parametrize(
    ("capability", "pretrained", "dtype"),
    [(7, False, torch.float16), (7, True, torch.float32), (8, True, torch.bfloat16)],
)
def test_a_given_model_is_never_narrowed_to_float16_unasked(monkeypatch, capability, pretrained, dtype):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (capability, 0))
    assert Precision.choose(torch.device("cuda"), "auto", pretrained).dtype == dtype


def test_a_mac_uses_its_cpu_unless_asked(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert (find_device(None).type, find_device("mps").type) == ("cpu", "mps")
