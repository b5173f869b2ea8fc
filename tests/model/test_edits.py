"""An edit to the model takes effect in training and in PyTorch's search, as it does in a plain call."""

import inspect
import math
import textwrap
from collections import Counter

import pytest
import torch
from support.models import PIECES, VARIANTS, random_model, variant
from support.training import QUICK, toy_corpus
from torch import nn
from torch.nn import functional

import dragoman
from dragoman.decoding.backend import FIRST, SearchOptions, SearchRequest
from dragoman.decoding.torch.backend import ModelBackend
from dragoman.decoding.torch.ensemble import Member
from dragoman.model import attention, transformer
from dragoman.model.attention import MultiHeadAttention
from dragoman.model.ssru import SSRU
from dragoman.model.transformer import DecoderLayer, EncoderLayer, FeedForward, Stack, Transformer
from dragoman.model_store.directions import Framing
from dragoman.training import kernels, precision
from dragoman.training.settings import TrainingSettings
from dragoman.training.trainer import Trainer
from dragoman.training.workers import Workers

PAIRS = [([5, 6, 7, 8, 0], [9, 10, 0]), ([11, 0], [12, 13, 14, 15, 16, 0])]


def as_a_plain_call(model):
    """Each pair's logits, without the banned start token."""
    calls = (model(torch.tensor([s]), torch.tensor([[PIECES, *t[:-1]]])) for s, t in PAIRS)
    return [logits[0, :, :PIECES] for logits in calls]


def plain_loss(model):
    targets = torch.tensor([token for _, target in PAIRS for token in target])
    return functional.cross_entropy(torch.cat(as_a_plain_call(model)), targets)


def patched(kind):
    def edit(model, monkeypatch):
        forward = kind.forward
        monkeypatch.setattr(kind, "forward", lambda *arguments: forward(*arguments).tanh())

    return edit


def one_head_silenced(model, monkeypatch):
    def silence(_, arguments):
        return arguments[0].index_fill(-1, torch.arange(model.architecture.key_size), 0)

    model.decoder.layers[0].cross_attention.output.register_forward_pre_hook(silence)


def keys_hooked(model, monkeypatch):
    for name, module in model.named_modules():
        if name.endswith(".key"):
            module.register_forward_hook(lambda _, inputs, keys: 3 * keys)


class Adapter(nn.Linear):
    def forward(self, x):
        return super().forward(x) + x.flip(-1)


def linear_subclassed(model, monkeypatch):
    model.decoder.layers[1].self_attention.value.__class__ = Adapter


def weight_read_directly(model, monkeypatch):
    monkeypatch.setattr(FeedForward, "forward", lambda self, x: self.inner(x).relu() @ self.inner.weight)


class SharedKeys(MultiHeadAttention):
    def forward(self, x, context, mask):
        query, value = self.split_heads(self.query(x)), self.split_heads(self.value(context))
        key = self.split_heads(self.key(context)).mean(-2, keepdim=True).expand_as(value)
        return self.output(mask.attend(query, key, value).flatten(-2))


def attention_subclassed(model, monkeypatch):
    for module in model.modules():
        if isinstance(module, MultiHeadAttention):
            module.__class__ = SharedKeys


class Twice(DecoderLayer):
    """It needs twice the caches, and shows each pass another z."""

    def forward(self, x, mask, z, z_mask):
        return super().forward(super().forward(x, mask, z, z_mask), mask, z.tanh(), z_mask)


def layer_subclassed(model, monkeypatch):
    model.decoder.layers[0].__class__ = Twice


def equation_1_patched(model, monkeypatch):
    plain = attention.attention
    monkeypatch.setattr(attention, "attention", lambda query, *others: plain(3 * query, *others))


def edit_source(monkeypatch, owner, name, old, new):
    """As if the file had been edited: the function's globals stay those of its module."""
    function = getattr(owner, name)
    source, found = textwrap.dedent(inspect.getsource(function)), {}
    assert old in source
    exec(source.replace(old, new), function.__globals__, found)
    monkeypatch.setattr(owner, name, found[name])


def source_edited(*change):
    return lambda model, monkeypatch: edit_source(monkeypatch, *change)


def model_hooked(model, monkeypatch):
    model.register_forward_hook(lambda _, inputs, logits: 2 * logits)


class Blurred(FeedForward):
    """It needs to know which position comes before which."""

    def forward(self, x):
        return super().forward(x + functional.pad(x, (0, 0, 1, 0))[:, :-1])


def positions_mixed(model, monkeypatch):
    model.decoder.layers[0].feed_forward.__class__ = Blurred


SOURCE_EDITS = {
    "scores": (attention, "attention_weights", "math.sqrt(d_k)", "1"),
    "heads": (attention.Mask, "attend", "heads.transpose", "heads.tanh().transpose"),
    "mask": (Stack, "allowed", "self.architecture.window", "1"),
    "forward": (Transformer, "forward", "target, z,", "target, 2 * z,"),
    "encode": (Transformer, "encode", "self.embed_source(source)", "-self.embed_source(source)"),
    "decode": (Transformer, "decode", "linear(x,", "linear(x.tanh(),"),
}
EDITS = {
    **{f"source of {name}": ("paper", source_edited(*change)) for name, change in SOURCE_EDITS.items()},
    **{kind.__name__: ("paper", patched(kind)) for kind in (Stack, EncoderLayer, DecoderLayer, FeedForward)},
    "Transformer": ("paper", patched(Transformer)),
    "MultiHeadAttention": ("rotary", patched(MultiHeadAttention)),
    "Residual": ("t5", patched(transformer.Residual)),
    "SSRU": ("ssru", patched(SSRU)),
    "SSRUDecoderLayer": ("ssru", patched(transformer.SSRUDecoderLayer)),
    **{
        edit.__name__: ("paper", edit)
        for edit in (
            one_head_silenced, keys_hooked, linear_subclassed, weight_read_directly, attention_subclassed,
            layer_subclassed, equation_1_patched, model_hooked, positions_mixed,
        )
    },
}  # fmt: skip


@pytest.fixture(params=EDITS)
def edited(request, tmp_path, monkeypatch):
    name, edit = EDITS[request.param]
    folder = random_model(tmp_path, variant(name))
    model = Transformer.load(tmp_path)
    before = plain_loss(model).item()
    edit(model, monkeypatch)
    assert plain_loss(model).item() != pytest.approx(before, abs=1e-3)
    return model, folder


@pytest.fixture(params=["pytorch", "kernels", "native products"])
def trainer(request, monkeypatch):
    if request.param == "pytorch":
        monkeypatch.setattr(kernels, "_PARALLEL_FOR", None)
    monkeypatch.setattr(precision, "_MKL_IS_SLOW", request.param == "native products")
    settings = TrainingSettings(precision="float32", label_smoothing=0)
    return lambda model, folder: Trainer(model, folder.config.tokens, settings, Workers(torch.device("cpu")))


def search(backend, folder):
    """The best hypothesis for each source."""
    framing = Framing.of(folder.config, folder.vocabulary, None)
    requests = [SearchRequest(source, framing, SearchOptions(3, 0.6, 5)) for source, _ in PAIRS]
    backend.begin([(ticket, request, False) for ticket, request in enumerate(requests)])
    found = dict(outcome for _ in range(5) for outcome in backend.collect(True))
    return [found[ticket][0] for ticket in range(len(PAIRS))]


@pytest.mark.slow
def test_training_follows_the_edited_models_gradient(edited, trainer):
    model, folder = edited
    plain_loss(model).backward()
    expected = {name: each.grad for name, each in model.named_parameters()}
    trainer(model, folder).step(PAIRS, 1, rate=0.0)
    found = {name: each.grad for name, each in model.named_parameters()}
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-3)


@pytest.mark.slow
def test_a_whole_search_scores_as_the_edited_model_does(edited):
    model, folder = edited
    found = search(ModelBackend(model, folder.config.tokens), folder)
    for (source, _), best in zip(PAIRS, found, strict=True):
        output = torch.tensor([PIECES, *best.ids, *[0] * best.ended])
        logits = model(torch.tensor([source]), output[None, :-1])[0, :, :PIECES]
        expected = -functional.cross_entropy(logits, output[1:], reduction="sum").item()
        assert best.log_prob == pytest.approx(expected, abs=1e-4)


@pytest.mark.slow
def test_steps_and_scores_on_packed_weights_are_the_edited_models(edited):
    model, folder = edited
    source, target = PAIRS[1]
    expected = as_a_plain_call(model)[1].log_softmax(-1)[range(len(target)), target].tolist()
    backend = ModelBackend(model, folder.config.tokens, pack=True)
    assert backend.force(source, target).log_probs == pytest.approx(expected, abs=1e-4)
    slots, stepped = backend.encode([source]), []
    for read, written in zip([PIECES, *target], target, strict=False):
        [[_, (log_prob, _)]] = backend.step(slots, [0 if stepped else FIRST], [read], [1], {0: [written]})
        stepped.append(log_prob)
    assert stepped == pytest.approx(expected, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["paper", "bart", "t5", "ssru"])
def test_every_hook_below_the_model_itself_fires_as_in_a_plain_call(name, trainer, tmp_path):
    folder, calls = random_model(tmp_path, variant(name)), Counter()

    def hooked():
        model = Transformer.load(tmp_path, dropout=0.1)
        for path, module in [*model.named_modules()][1:]:
            module.register_forward_hook(lambda *_, path=path: calls.update([path]))
        calls.clear()
        return model

    hooked()(torch.tensor([[5, 0]]), torch.tensor([[PIECES]]))
    plain = calls.copy()
    assert plain["decoder.layers.1"] == plain["encoder.layers.0.self_attention.key"] == 1
    trainer(hooked(), folder).step(PAIRS, 1, rate=0.0)
    assert calls == plain
    search(ModelBackend(hooked(), folder.config.tokens, pack=True), folder)
    assert calls.keys() == plain.keys()


@pytest.mark.slow
def test_an_edited_model_is_saved_for_pytorch_and_refused_without_its_edit(edited, tmp_path, monkeypatch):
    model, _ = edited
    model.save(tmp_path / "saved")
    with pytest.raises(dragoman.DragomanError, match="Only PyTorch can run"):
        dragoman.Translator(tmp_path / "saved", backend="native")
    monkeypatch.undo()
    with pytest.raises(dragoman.DragomanError, match="load it with the class"):
        dragoman.Translator(tmp_path / "saved")


@pytest.mark.slow
@pytest.mark.parametrize("name", VARIANTS)
def test_a_stock_model_takes_every_fast_way(name, trainer, tmp_path):
    folder = random_model(tmp_path, variant(name))
    model = Transformer.load(tmp_path, dropout=0.1)
    stock = trainer(model, folder)
    has_kernel = stock.precision.has_kernels and not {"t5", "window", "relative-window"} & {name}
    assert (stock.way, stock.loss.function) == ("kernels" if has_kernel else "packed", None)
    assert Member(model, folder.config.tokens, pack=False).way() == "cached"
    model.bfloat16().save(tmp_path / "saved")
    assert "torch_only" not in (tmp_path / "saved/config.json").read_text()


@pytest.mark.slow
def test_an_edit_that_only_large_scores_would_show_is_trained(trainer, tmp_path, monkeypatch):
    folder = random_model(tmp_path)
    edit_source(
        monkeypatch,
        attention,
        "attention_weights",
        "    if mask is None",
        "    scores = scores.clamp(-30, 30)\n    if mask is None",
    )
    assert trainer(Transformer.load(tmp_path), folder).way == "plain"


@pytest.mark.slow
@pytest.mark.parametrize("how", ["source", "patch"])
def test_an_edited_loss_is_trained(how, trainer, tmp_path, monkeypatch):
    folder, name = random_model(tmp_path), "label_smoothed_cross_entropy"
    model, written = Transformer.load(tmp_path), getattr(transformer, name)
    (3 * plain_loss(model)).backward()
    expected = {name: each.grad for name, each in model.named_parameters()}
    if how == "source":
        edit_source(monkeypatch, transformer, name, ".mean()", ".mean() * 3")
    else:
        monkeypatch.setattr(transformer, name, lambda *arguments: 3 * written(*arguments))
    trainer(model, folder).step(PAIRS, 1, rate=0.0)
    found = {name: each.grad for name, each in model.named_parameters()}
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-3)


def test_the_plain_mask_drops_attention_weights():
    torch.manual_seed(0)
    query, key = torch.randn(2, 1, 40, 1, 8)
    identity = torch.eye(40)[None, :, None]
    weights, dropped = (attention.Mask(None, None, rate).attend(query, key, identity) for rate in (0, 0.5))
    is_kept = dropped > weights
    assert 0.4 < is_kept.float().mean() < 0.6
    torch.testing.assert_close(dropped, 2 * weights * is_kept)


@pytest.mark.slow
def test_a_patched_layer_is_trained_and_translates(tmp_path, monkeypatch):
    corpus = toy_corpus(tmp_path)
    stock = dragoman.train(*corpus, out=tmp_path / "stock", settings=QUICK, steps=3)

    def score():
        return dragoman.Translator(stock.path, backend="torch").score(["old dog"], ["alt Hund"])[0]

    before = score()
    patched(DecoderLayer)(None, monkeypatch)
    edited = dragoman.train(*corpus, out=tmp_path / "edited", settings=QUICK, steps=3)
    first, second = (Transformer.load(run.path).embedding.weight for run in (stock, edited))
    assert not torch.allclose(first, second)
    assert not math.isclose(score(), before, abs_tol=1e-2)
