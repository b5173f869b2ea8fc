"""A class and a loss of one's own go through training, saving, averaging and translating."""

import dataclasses
import json
import math
import pickle
import re
import warnings

import pytest
import torch
from support.manual import ROOT
from support.models import PIECES, random_model, variant
from support.training import QUICK, logged, model_bytes, toy_corpus
from torch import nn
from torch.nn import functional

import dragoman
from dragoman import DragomanError, DragomanWarning, Tokenizer, Transformer, Translator
from dragoman.architecture import Architecture
from dragoman.decoding.native.backend import engine_settings
from dragoman.model_store.config import SearchDefaults
from dragoman.training import reporting
from dragoman.training.checkpoints import RunFolder
from dragoman.training.loop import Loop

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")]

TEXTS = ["old dog sees", "cat", "red cat"]


class Recurrent(Transformer):
    """It shares nothing with its base class, and z is a tuple."""

    def __init__(self, architecture, dropout=0.0):
        nn.Module.__init__(self)
        size = architecture.d_model
        self.words = nn.Embedding(architecture.vocab_size, size)
        self.encoder, self.decoder = (nn.LSTM(size, size, batch_first=True) for _ in range(2))
        self.blur, self.unused = nn.Conv1d(size, size, 1), nn.Linear(2, 2)
        self.gain = nn.Parameter(torch.tensor(1.0))
        self.register_buffer("hidden", torch.tensor([-math.inf]))

    def encode(self, source, source_mask=None):
        z = self.encoder(self.words(source))[0]
        return z, self.blur(z.mT).mT

    def decode(self, target, z, source_mask=None):
        x = self.decoder(self.words(target))[0]
        context = dragoman.attention(x, *z, None if source_mask is None else source_mask[:, None])
        return self.gain * (x + context) @ self.words.weight.T


class SquaredReLU(nn.Module):
    def forward(self, x):
        return x.relu().square()


class Squared(Transformer):
    def __init__(self, *arguments, **settings):
        super().__init__(*arguments, **settings)
        for layer in (*self.encoder.layers, *self.decoder.layers):
            layer.feed_forward.activation = SquaredReLU()


class Short(Transformer):
    def decode(self, *arguments):
        return super().decode(*arguments)[:, :-1]


def subclass(name, change):
    def __init__(self, *arguments):
        Transformer.__init__(self, *arguments)
        change(self)

    return type(name, (Transformer,), {"__init__": __init__})


def with_activation(name, make):
    return subclass(name, lambda model: setattr(model.encoder.layers[0].feed_forward, "activation", make()))


def dropping(name, rate=0.5):
    return with_activation(name, lambda: nn.Sequential(nn.ReLU(), nn.Dropout(rate)))


@pytest.fixture(autouse=True)
def no_curve(monkeypatch):
    monkeypatch.setattr(reporting, "draw_curve", lambda folder: None)


def train(folder, out="run", settings=None, **keywords):
    settings = {**QUICK, "validate_every": 2, "bleu_sentences": 4, **(settings or {})}
    keywords = {"steps": 4, "progress": False, **keywords}
    return dragoman.train(*toy_corpus(folder), out=folder / out, settings=settings, **keywords)


def terse_model(*arguments):
    """Its outputs are short, since a search without a cache is slow."""
    folder = random_model(*arguments)
    config = dataclasses.replace(folder.config, search=SearchDefaults(extra_length=1))
    (folder.path / "config.json").write_bytes(config.to_json())
    return folder


def log_probs(models, source, written):
    """By plain calls: the mean of the models' predictions after each prefix of `written`."""
    tokenizer = models[0].tokenizer
    inputs = torch.tensor([tokenizer.source_ids(source)]), torch.tensor([[tokenizer.start, *written]])
    with torch.no_grad():
        return torch.stack([each(*inputs)[0, :, :-1].softmax(-1) for each in models]).mean(0).log()


def greedy(models, source):
    tokenizer, written = models[0].tokenizer, []
    for _ in range(len(tokenizer.source_ids(source)) + tokenizer.config.search.extra_length):
        last = log_probs(models, source, written)[-1]
        last[tokenizer.end] -= math.inf if not written else 0
        written.append(int(last.argmax()))
        if written[-1] == tokenizer.end:
            break
    return tokenizer.decode(written)


def assert_runs(translator, *models):
    target = models[0].tokenizer.target_ids("alt Hund")
    expected = log_probs(models, TEXTS[0], target[:-1])[range(len(target)), target].sum().item()
    assert translator.score(TEXTS[:1], ["alt Hund"]) == pytest.approx([expected], abs=1e-3)
    found = translator.translate(TEXTS, raw=True, beam=1)
    assert [each.split() for each in found] == [greedy(models, text).split() for text in TEXTS]


@pytest.mark.parametrize("kind", [Recurrent, Squared])
def test_a_class_is_trained_resumed_averaged_and_translates(kind, tmp_path, monkeypatch):
    whole = train(tmp_path, model=kind)
    model = kind.load(whole.path)
    assert_runs(Translator(model), model)
    assert Translator(model).details("old dog", n_best=2).sentences
    assert Translator(model).translate("old dog", glossary={"dog": "Katze"})
    assert logged(whole.path, "start")[0]["parameters"] == sum(each.numel() for each in model.parameters())
    assert dragoman.info(whole.path).kernels.startswith("none")
    assert kind.__name__ not in (whole.path / "config.json").read_text()
    assert not any(kind.__module__.encode() in each.read_bytes() for each in whole.path.glob("*.*"))
    for refused in (Translator, Transformer.load):
        with pytest.raises(DragomanError, match=r"YourClass\.load"):
            refused(whole.path)
    with pytest.raises(DragomanError, match="Only PyTorch can run"):
        dragoman.export(whole.path, out=tmp_path / "exported")

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        step = Loop._step
        patch.setattr(Loop, "_step", lambda self, stop: 1 / 0 if self.state.step == 3 else step(self, stop))
        train(tmp_path, "resumed", model=kind)
    with pytest.raises(DragomanError, match="Pass the same model="):
        train(tmp_path, "resumed")
    assert model_bytes(train(tmp_path, "resumed", model=kind).path) == model_bytes(whole.path)

    files = sorted(whole.path.glob("checkpoints/*"))
    mean = kind.load(dragoman.average(files, out=tmp_path / "mean"))
    ends = [kind.load(dragoman.average([file], out=tmp_path / file.stem)).state_dict() for file in files]
    torch.testing.assert_close(
        mean.state_dict(), {name: (ends[0][name] + ends[1][name]) / 2 for name in ends[0]}
    )
    assert all(
        not torch.equal(ends[0][name], ends[1][name]) for name in ends[0] if name.startswith(("gain", "blur"))
    )


def test_a_class_is_asked_for_even_if_only_the_trained_weights_show_its_difference(tmp_path):
    class Capped(Transformer):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.encoder.layers[0].feed_forward.activation = nn.ReLU6()

    model = Capped.load(terse_model(tmp_path / "stock").path)
    model.encoder.layers[0].feed_forward.inner.weight.data *= 20
    model.save(tmp_path / "capped")
    with pytest.raises(DragomanError, match=r"YourClass\.load"):
        Translator(tmp_path / "capped")


def test_a_class_that_changes_nothing_gives_the_stock_model(tmp_path):
    class Same(Transformer):
        pass

    same = train(tmp_path, "same", model=Same, loss=dragoman.label_smoothed_cross_entropy)
    assert model_bytes(same.path) == model_bytes(train(tmp_path).path)
    assert Translator(same.path, backend="native").translate("dog", raw=True)


def test_a_class_that_differs_only_in_training_is_known_again(tmp_path):
    def run(model, out="run"):
        return train(tmp_path, out, {"bleu_sentences": 0}, model=model, steps=1)

    def initialised(std):
        return subclass("Mine", lambda model: nn.init.normal_(model.embedding.weight, std=std))

    run(dropping("Drop"))
    with pytest.raises(DragomanError, match="began with Drop, not the stock model"):
        run(None)
    renamed = dropping("Renamed")
    with pytest.raises(DragomanError, match=r'set Renamed\.__name__ = "Drop"'):
        run(renamed)
    renamed.__name__ = "Drop"
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*other first weights")
        run(renamed)
    with pytest.warns(DragomanWarning, match="other first weights or other dropout"):
        run(dropping("Drop", 0.3))
    run(initialised(0.02), "first")
    with pytest.warns(DragomanWarning, match="other first weights or other dropout"):
        run(initialised(0.01), "first")
    run(None, "stock")
    with pytest.raises(DragomanError, match="began with the stock model, not Mine"):
        run(initialised(0.02), "stock")


def test_a_run_without_a_label_resumes_with_a_class_that_computes_the_same(tmp_path):
    folder = RunFolder(train(tmp_path, model=Squared, steps=1).path)
    saved = folder.load()
    del saved.fingerprint.settings["class"], saved.fingerprint.signatures["training"]
    folder.save(saved)
    assert train(tmp_path, model=Squared, steps=2).steps == 2


def test_loading_neither_loses_a_tensor_nor_hides_why_it_cannot(tmp_path):
    def share(model):
        model.decoder.layers[0].feed_forward = model.encoder.layers[0].feed_forward

    def wrap(model):
        model.encoder.layers[0].feed_forward = nn.Sequential(model.encoder.layers[0].feed_forward)

    stock, shared = random_model(tmp_path / "stock").path, subclass("Shared", share)
    with pytest.raises(
        DragomanError, match=r"one tensor for 'encoder\.layers\.0\.feed_forward.* and 'decoder"
    ):
        shared.load(stock)
    with pytest.raises(DragomanError, match=r"feed_forward\.0\.inner\.weight' instead: wrapping"):
        subclass("Wrapped", wrap).load(stock)
    model = Transformer.load(stock)
    share(model)
    model.save(tmp_path / "shared")
    torch.testing.assert_close(shared.load(tmp_path / "shared").state_dict(), model.state_dict())
    with pytest.raises(DragomanError, match="Short must return logits of"):
        Translator(Short.load(stock)).translate("dog")
    Squared.load(stock).save(tmp_path / "squared")
    with pytest.raises(DragomanError, match="in its code: they were made with different classes"):
        dragoman.average([stock, tmp_path / "squared"], out=tmp_path / "mean")


@pytest.mark.parametrize("name", ["attention", "label_smoothed_cross_entropy"])
def test_a_patch_that_would_do_nothing_is_refused(name, tmp_path, monkeypatch):
    model = Transformer.load(terse_model(tmp_path / "stock").path)
    monkeypatch.setitem(vars(dragoman), name, lambda *arguments: 1 / 0)
    for use in (lambda: train(tmp_path), lambda: Translator(model).translate("dog")):
        with pytest.raises(DragomanError, match=rf"Replace dragoman\.model\.\w+\.{name} instead"):
            use()


def test_the_manuals_class_takes_the_constructors_keywords():
    names = {}
    exec(re.search(r"(?s)class SquaredReLU.*?\n(?=dragoman\.train)", (ROOT / "docs/paper.md").read_text())[0],
         {"nn": nn, "dragoman": dragoman, "SquaredReLU": SquaredReLU}, names)  # fmt: skip
    model = names["Squared"](vocab_size=100, d_model=16, d_ff=8, dropout=0.3)
    assert model.embedding.weight.shape == (100, 16) and model.encoder.dropout.p == 0.3


@pytest.mark.parametrize(
    ("freeze", "learns"),
    [("embeddings,encoder,decoder", True), ("encoder,encoder.layers.0.feed_forward.activation", False)],
)
def test_a_tensor_added_inside_a_layer_is_frozen_only_by_its_own_name(freeze, learns, tmp_path):
    stock, kind = terse_model(tmp_path / "stock").path, with_activation("Leaky", nn.PReLU)
    settings = {"held_out": 8, "bleu_sentences": 0, "freeze": freeze}
    out = tmp_path / "tuned"
    dragoman.train(*toy_corpus(tmp_path), out=out, init=stock, settings=settings, model=kind, steps=2)
    before, after = kind.load(stock).state_dict(), RunFolder(out).load().tensors
    changed = [name for name in before if (before[name].numpy() != after[f"model/{name}"]).any()]
    assert [name for name in changed if name.startswith("encoder")] == learns * [
        "encoder.layers.0.feed_forward.activation.weight"
    ]
    assert (len(changed) == 1) == learns


@pytest.mark.parametrize("settings", [{}, {"consistency": 1.0}])
def test_a_loss_of_ones_own_that_equals_the_papers_trains_alike(settings, tmp_path):
    def loss(logits, targets):
        assert logits.shape == (len(targets), logits.shape[1])
        return functional.cross_entropy(logits, targets)

    settings = {**settings, "label_smoothing": 0.0, "bleu_sentences": 0}
    own, stock = train(tmp_path, "own", settings, loss=loss), train(tmp_path, "stock", settings)
    assert own.perplexity == pytest.approx(stock.perplexity, rel=1e-3)
    reversed_run = train(tmp_path, "reversed", settings, loss=lambda *arguments: -loss(*arguments))
    assert reversed_run.perplexity > 1.2 * stock.perplexity
    with pytest.raises(DragomanError, match="Pass the same loss="):
        train(tmp_path, "own", settings)


def test_a_subclass_adds_to_a_trained_model(tmp_path):
    class Tempered(Transformer):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.temperature = nn.Parameter(torch.ones(()))

        def forward(self, *inputs):
            return super().forward(*inputs) / self.temperature

    stock = train(tmp_path)
    with pytest.warns(DragomanWarning, match="temperature"):
        Tempered.load(stock.path)
    settings = {
        "held_out": 8,
        "bleu_sentences": 0,
        "freeze": "encoder decoder embeddings",
        "learning_rate": 0.05,
    }
    corpus = toy_corpus(tmp_path)
    tuned = dragoman.train(
        *corpus, out=tmp_path / "tuned", init=stock.path, settings=settings, model=Tempered, steps=3
    )
    model = Tempered.load(tuned.path)
    assert tuned.validations[0].perplexity == pytest.approx(stock.perplexity, rel=1e-2)
    assert model.temperature != 1
    assert_runs(Translator(model), model)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"model": Transformer(variant("paper"))}, "takes a subclass"),
        ({"model": nn.Linear}, "takes a subclass"),
        ({"loss": "focal"}, "takes a function"),
        ({"loss": lambda logits, targets: logits.sum(1)}, "one number"),
        ({"loss": nn.PReLU()}, "The loss has the parameter 'weight'"),
        ({"loss": functional.cross_entropy, "settings": {"label_smoothing": 0.1}}, "no effect on a loss"),
        ({"model": Short}, "Short must return logits of"),
    ],
)
def test_wrong_code_is_explained(keywords, message, tmp_path):
    with pytest.raises(DragomanError, match=message):
        train(tmp_path, **keywords)


def test_a_hook_sees_plain_shapes_for_just_as_long_as_it_is_there(tmp_path):
    model = Transformer.load(terse_model(tmp_path).path, dropout=0.5)
    translator = Translator(model)
    assert_runs(translator, model)

    def silence(_, arguments):
        heads = arguments[0].clone()
        heads[:, 1:, :16] = 0
        return heads

    before = translator.score(["dog"], ["Hund"])
    with model.decoder.layers[1].cross_attention.output.register_forward_pre_hook(silence):
        assert_runs(translator, model)
        assert translator.score(["dog"], ["Hund"]) != pytest.approx(before, abs=1e-2)
    model.train()
    assert translator.score(["dog"], ["Hund"]) == before
    assert model.training
    assert pickle.loads(pickle.dumps(translator)).score(["dog"], ["Hund"]) == pytest.approx(before)


def test_an_ensemble_averages_probabilities(tmp_path):
    folders = [
        terse_model(tmp_path / name, variant(name), seed).path for seed, name in enumerate(("paper", "ssru"))
    ]
    models = [Transformer.load(each) for each in folders]
    assert_runs(Translator(folders), *models)
    recurrent = Recurrent(models[0].architecture).eval()
    recurrent.tokenizer = models[0].tokenizer
    with pytest.raises(DragomanError, match="no attention to show"):
        dragoman.attend(Translator(recurrent), "dog", beam=1)
    assert_runs(Translator([folders[1], recurrent]), models[1], recurrent)
    assert Translator(folders[:1] * 2).translate(TEXTS) == Translator(folders[0], backend="torch").translate(
        TEXTS
    )
    with pytest.raises(DragomanError, match="share a vocabulary"):
        Translator(
            [folders[0], terse_model(tmp_path / "other", variant("paper", vocab_size=PIECES + 5)).path]
        )


def test_any_module_with_encode_and_decode_is_searched_as_with_a_cache(tmp_path):
    class Wrapper(nn.Module):
        def __init__(self, inner):
            super().__init__()
            self.inner, self.encode, self.decode, self.tokenizer = (
                inner,
                inner.encode,
                inner.decode,
                inner.tokenizer,
            )

    model = Transformer.load(terse_model(tmp_path).path)
    for keywords in ({"raw": True}, {"prefix": "tea ", "split": False}, {"sample_seed": 1}):
        assert Translator(Wrapper(model)).translate(TEXTS, **keywords) == Translator(model).translate(
            TEXTS, **keywords
        )


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ([], "at least one"),
        (3, "cannot be a int"),
        (Transformer, "not its class"),
        (Transformer(variant("paper")), "no vocabulary"),
    ],
)
def test_what_cannot_translate_is_explained(model, message):
    with pytest.raises(DragomanError, match=message):
        Translator(model)


def test_the_native_engine_refuses_a_new_setting_that_is_in_use():
    @dataclasses.dataclass(frozen=True)
    class Extended(Architecture):
        squared: bool = False

    assert engine_settings(Extended(), quantised=True)
    with pytest.raises(DragomanError, match="does not know the setting 'squared'"):
        engine_settings(Extended(squared=True), quantised=True)


def test_attention_takes_the_worked_case_as_integers():
    query, keys = [[1, 1, 1, 1]], [[1, 1, 1, 1], [1, 1, 0, 0], [1, 0, 0, 0]]
    output = dragoman.attention(*map(torch.tensor, (query, keys, [[1, 0], [0, 1], [1, 1]])))
    assert output[0].tolist() == pytest.approx([0.77, 0.37], abs=0.005)


def test_a_tokenizer_gives_what_the_model_reads(t5_small):
    from transformers import AutoTokenizer

    ours, theirs = Tokenizer.load(t5_small, target="fr"), AutoTokenizer.from_pretrained(t5_small)
    text = "The law will never be perfect."
    assert ours.source_ids(text) == theirs(f"translate English to French: {text}").input_ids
    assert ours.source_ids(text) == [*ours.prompt, *ours.encode(text), ours.end]
    assert ours.pieces(text) == theirs.tokenize(text)
    assert ours.decode(torch.tensor([ours.start, *ours.target_ids(text), ours.pad])) == text


def test_no_positions_is_a_setting_under_which_order_is_lost(tmp_path):
    run = train(tmp_path, settings={"positions": "none"})
    assert json.loads((run.path / "config.json").read_text())["architecture"]["positions"] == "none"
    for backend in ("native", "torch"):
        translator = Translator(run.path, backend=backend, precision="float32")
        first, second = translator.score(["old dog sees", "sees dog old"], ["alt Hund"] * 2)
        assert first == pytest.approx(second, abs=1e-4)
