"""Layer costs, positions and heads."""

import json
import math

import numpy as np
import pytest
from support.models import random_model, variant
from support.training import QUICK, logged, toy_corpus

from dragoman import (
    AttentionView,
    DragomanError,
    DragomanWarning,
    Translator,
    find_links,
    study_costs,
    study_heads,
    study_positions,
)
from dragoman.cli.main import main
from dragoman.studies import costs
from dragoman.studies.heads import word_shares


def test_costs_cover_table_1(tmp_path, monkeypatch):
    monkeypatch.setattr(costs, "_REPEATS", 2)
    found = study_costs(lengths=[64, 32], d_model=8, window=4, threads=1, out=tmp_path)
    kept = {(cost.layer, cost.length): cost.megabytes * 1e6 for cost in found.costs}
    assert len(kept) == 10 and sum(cost.engine_seconds is not None for cost in found.costs) == 4
    assert kept["convolution", 64] == pytest.approx(64 * 8 * 4)  # Its input alone.
    assert kept[costs.RESTRICTED, 64] <= 2 * kept[costs.RESTRICTED, 32]
    assert kept[costs.FULL, 64] > 2.5 * kept[costs.FULL, 32]
    assert (tmp_path / "costs.md").read_text() == f"{found}\n" and (tmp_path / "costs.png").exists()
    assert main(["study", "costs", "--lengths", "100000"]) == 1


def test_a_crossing_is_where_the_formulas_meet():
    times = {costs.FULL: lambda n: n * n, "linear": lambda n: 300 * n, "slow": lambda n: 1e9 * n}
    found = costs.LayerCosts(
        tuple(
            costs.LayerCost(name, n, time(n), 1, None)
            for name, time in times.items()
            for n in (10, 100, 1000)
        )
    )
    assert (found.crossing("linear"), found.crossing("slow")) == (pytest.approx(300), None)


@pytest.mark.slow
def test_positions_train_short_and_test_long(tmp_path):
    (tmp_path / "valid").mkdir()
    train, valid = toy_corpus(tmp_path), toy_corpus(tmp_path / "valid", 12, seed=1)
    settings = QUICK | {"steps": 2, "vocab_size": 400}
    out = tmp_path / "out"
    report = study_positions(train, valid, out=out, longest=4, settings=settings, seeds=[5], progress=False)
    assert report.scores[0].lengths == "1–4" and (out / "positions.png").exists()
    assert json.loads((out / "positions.json").read_text())["scores"] == list(map(vars, report.scores))
    for name in ("sinusoidal", "learned", "rotary", "none", "sinusoidal-all-lengths"):
        run, own = out / name, [each for each in report.scores if each.model == name]
        assert sum(each.sentences for each in own) == 12
        began = logged(run, "start")[0]["settings"]
        assert (began["model.positions"], began["training.seed"]) == (name.partition("-")[0], 5)
        assert np.load(run / "corpus" / "train.target_lengths.npy").max() == (7 if "all" in name else 4)
        if "all" not in name:  # The trainer validated on the short pairs alone, in PyTorch and float32.
            assert math.isclose(own[0].perplexity, logged(run, "end")[0]["perplexity"], rel_tol=1e-5)


def test_heads_are_studied_in_float32_unless_a_precision_is_chosen(tmp_path):
    path = random_model(tmp_path / "model").path
    default, float32, int8 = (
        find_links(Translator(path, threads=1, precision=precision), "the sun is hot", "is", "sun")
        for precision in (None, "float32", "int8")
    )
    assert default == float32 != int8


def test_shares_are_counted_by_word_and_leave_out_the_prompt():
    source = ("▁Go", ":", "▁Ann", "a", "▁b", "▁c", "▁d", "▁e", "▁f", "</s>")
    target = ("▁x", "▁An", "na", "</s>")
    encoder = np.stack([np.eye(10, k=-1), np.eye(10, k=1), np.eye(10)[[3] * 10], np.eye(10)[[0] * 10]])
    cross = np.stack([np.eye(10)[[0, 3, 0, 0]], np.eye(10)[[3, 4, 3, 3]]])
    decoder = np.eye(4, k=-1)[None, None]
    shares = word_shares(AttentionView("", "", source, target, 2, encoder[None], decoder, cross[None]))
    means = {key: values.mean(-1)[0].tolist() for key, values in shares.items() if values.size}
    assert means == {
        ("encoder", "previous"): [1, 0, 0.2, 0],
        ("encoder", "next"): [0, 0.9, 0, 0],  # Half of "Anna" looks at its own other half.
        ("encoder", "far"): [0, 0, 0.5, 0],
        ("decoder", "previous"): [0.5],
        ("cross", "aligned"): [1, 0],
    }
    assert shares["decoder", "far"].shape == (1, 1, 0)


def test_heads_of_a_decoder_without_self_attention(tmp_path):
    translator = Translator(random_model(tmp_path / "model", variant("ssru")).path, threads=1)
    report = study_heads(translator, "the sun is hot and so red", out=tmp_path)
    assert {each.attention for each in report.shares} - {"cross"} == {"encoder"}
    assert "no self-attention heads" in (tmp_path / "heads.md").read_text()


@pytest.mark.slow
def test_heads_of_any_model_and_text(tmp_path):
    translator = Translator(random_model(tmp_path / "model").path, threads=1)
    with pytest.warns(DragomanWarning, match="line 3 is left out"):
        report = study_heads(translator, ["the sun is hot and so red", "", "a " * 999, "a"], out=tmp_path)
    assert report.sentences == 2 and (tmp_path / "heads.png").exists()
    assert sum((each.attention, each.target) == ("encoder", "far") for each in report.shares) == 8
    assert all(0 <= each.share <= 1 for each in report.shares)
    with pytest.raises(DragomanError, match="no sentence"):
        study_heads(translator, " ")
    with pytest.raises(DragomanError, match="no word 'moon'"):
        find_links(translator, "the sun", "the", "moon")


def test_a_head_of_t5_links_it_to_the_animal(t5_small, capsys):
    text = "The animal didn't cross the street because it was too tired"
    assert main(["study", "heads", text, "--link", "it", "animal", "--model", t5_small, "--to", "de"]) == 0
    head, share, favourite = capsys.readouterr().out.splitlines()[2].strip("| ").split(" | ")
    assert (head, favourite) == ("5.2", "animal") and int(share[:-1]) > 90
