import base64
import json
import re
import runpy
import sys

import pytest
import torch
from support.manual import ROOT
from support.resources import data_file

import dragoman
from dragoman import DragomanError, Tokenizer, Transformer, Translator, attend, learn_tokenizer
from dragoman.training import reporting

pytestmark = pytest.mark.slow


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs an example on a few short captions, and gives its names and what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(reporting, "draw_curve", lambda folder: None)
    sides = [data_file(f"multi30k/val.{side}").read_text("utf-8").splitlines() for side in ("en", "de")]
    pairs = sorted(zip(*sides, strict=True), key=lambda pair: len(pair[0]))
    for index, side in enumerate(("en", "de")):
        for name, part in (("train", pairs[:60]), ("valid", pairs[60:63])):
            (tmp_path / f"{name}.{side}").write_text("".join(f"{pair[index]}\n" for pair in part), "utf-8")

    def run(name, arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments.split()])
        return runpy.run_path(str(ROOT / "examples" / name)), capsys.readouterr().out

    return run


def test_the_new_attention_is_trained_and_compared_with_the_baseline(run):
    names, printed = run("new_attention.py", "train.en train.de valid.en valid.de out 3")
    assert re.search(r"chrF [+-][\d.]+ from [\d.]+, .*significant", printed)
    model = names["CosineTransformer"].load("out/cosine")
    assert attend(Translator(model), "A dog.", beam=1).cross.shape[:2] == (2, 4)
    sharpness = model.decoder.layers[1].cross_attention.sharpness
    assert not torch.equal(sharpness, torch.full_like(sharpness, 8))
    with pytest.raises(DragomanError, match="sharpness"):
        Transformer.load("out/cosine")

    def score():
        return Translator(model).score(["A dog runs."], ["Ein Hund."])

    before = score()
    with dragoman.redirect_heads(model, "1.2", "runs", "dog"):
        assert score() != before
    with dragoman.silence_heads(model, "cross:1.2"):
        silenced = score()
    model.decoder.layers[0].cross_attention.value.weight.data[32:64] = 0
    assert score() == pytest.approx(silenced, abs=1e-4) != before

    html = dragoman.draw_paper("A dog.", model=model).html
    assert f"a model of {sum(each.numel() for each in model.parameters()):,}" in html
    arrays = json.loads(re.search(r'id="data">(.*?)</script>', html)[1])["arrays"]
    query, key, weights = (
        torch.frombuffer(bytearray(base64.b64decode(each["values"])), dtype=torch.float32).view(each["shape"])
        for each in (arrays["query"], arrays["key"], arrays["encoder"])
    )
    torch.testing.assert_close((torch.einsum("lqhd,lkhd->lhqk", query, key) / 32**0.5).softmax(-1), weights)


def test_the_plain_loop_learns_and_saves_a_model_for_the_native_engine(run):
    names, printed = run("training_loop.py", "train.en train.de out 8")
    first, last = map(float, re.findall(r"loss ([\d.]+)", printed))
    assert last < first and "→" in printed
    assert Tokenizer.load("out").config.torch_only is None
    torch.testing.assert_close(Transformer.load("out").state_dict(), names["model"].state_dict())


def test_a_learnt_tokenizer_spells_any_text():
    tokenizer = learn_tokenizer(["the old dog", "der alte Hund"] * 5, source="en", target="de")
    assert tokenizer.pieces("the dog") == ["▁the", "▁dog"]
    assert tokenizer.decode(tokenizer.target_ids("你好, Ẹ ṣé")) == "你好, Ẹ ṣé"
    for texts in ("train.en", []):
        with pytest.raises(DragomanError):
            learn_tokenizer(texts)
