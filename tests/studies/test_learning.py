"""Copying, dependencies by distance, and the Transformer beside an LSTM."""

import json

import pytest
import torch
from support.training import QUICK, logged, toy_corpus

from dragoman import DragomanError, study_copying, study_distance, study_efficiency
from dragoman.architecture import Architecture
from dragoman.cli.main import main
from dragoman.studies import toy_models
from dragoman.studies.curves import CurvePoint, learning_curve
from dragoman.studies.distance import LAYERS
from dragoman.studies.efficiency import Efficiency, EfficiencyRun
from dragoman.studies.experiment import SMALL_BASE
from dragoman.studies.lstm import AttentionLSTM


def test_reversed_pairs_keep_their_end_and_padding():
    source, target = (each.tolist() for each in toy_models.copying_pairs(torch.tensor([2, 5]), reverse=True))
    assert target == [[*source[0][1::-1], 12, 10, 10, 10], [*source[1][4::-1], 12]]


def test_copies_are_scored_by_symbol_and_as_a_whole():
    class Copier:
        """It gets the third symbol wrong."""

        def encode(self, source):
            return source

        def decode(self, written, z):
            place = written.shape[1] - 1
            return torch.nn.functional.one_hot(z[:, place : place + 1] + (place == 2), 14)

    assert toy_models._copied(Copier(), 4, reverse=False) == (0.75, 0)
    assert toy_models._copied(Copier(), 1, reverse=False) == (1, 1)


@pytest.mark.slow
def test_copying_runs_every_kind_and_repeats_exactly(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(toy_models, "_TESTED", 4)
    monkeypatch.setattr("dragoman.studies.copying.TESTED", (3, 4))
    state = torch.random.get_rng_state()
    assert main(["study", "copying", "--steps", "2", "--seeds", "3", "--out", str(tmp_path)]) == 0
    again = study_copying(steps=2, seeds=[3], progress=False)
    assert capsys.readouterr().out == f"{again}\n" and torch.equal(state, torch.random.get_rng_state())
    assert json.loads((tmp_path / "copying.json").read_text())["scores"] == list(map(vars, again.scores))
    assert len(again.scores) == 2 * 4 * 2 and "| reverse: none |" in str(again)


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("distance", [8, 9, 16, 17])
def test_each_model_is_just_deep_enough_to_reach_the_symbol(layer, distance):
    def reaches(model):
        tokens = torch.zeros(2, distance + 1, dtype=torch.int64)
        tokens[1, 0] = 1
        first, second = model.double()(tokens)
        return bool((first - second).abs().max() > 1e-12)

    model = toy_models.Recaller(layer, distance)
    assert reaches(model)
    del model.stack.layers[-1]
    assert not reaches(model)


@pytest.mark.slow
def test_a_near_symbol_is_soon_recalled(tmp_path):
    report = study_distance(distances=[2], steps=130, seeds=[1], out=tmp_path, progress=False)
    assert [run.path for run in report.runs] == [1, 1, 2, 1]
    assert all((run.steps is None) == (run.accuracy < 0.95) for run in report.runs) and report.runs[0].steps
    assert (tmp_path / "distance.md").read_text() == f"{report}\n"


@pytest.mark.parametrize("keywords", [{"steps": 0}, {"seeds": []}, {"seeds": [-1]}, {"distances": [0]}])
def test_bad_sizes_are_refused(tmp_path, keywords):
    with pytest.raises(DragomanError):
        study_distance(out=tmp_path / "out", **keywords)
    assert not (tmp_path / "out").exists()


def test_the_lstm_ignores_padding_and_the_future_and_has_the_transformers_size():
    sizes = {key: value for key, value in SMALL_BASE.items() if hasattr(Architecture, key)}
    architecture = Architecture(vocab_size=2001, **sizes)
    model = AttentionLSTM(architecture)
    assert sum(each.numel() for each in model.parameters()) == pytest.approx(
        architecture.parameters, rel=0.05
    )
    source, target = torch.tensor([[5, 6, 7, 0, 0]]), torch.tensor([[1, 2, 3]])
    alone = model(source[:, :3], target[:, :2])
    torch.testing.assert_close(model(source, target, source != 0)[:, :2], alone)
    other = model.encode(torch.tensor([[5, 6, 8]]))
    assert not torch.allclose(other[:, 0], model.encode(source[:, :3])[:, 0])  # It reads both ways.


def test_costs_are_compared_at_a_score_that_every_run_reached():
    def run(model, *scores):
        curve = [CurvePoint(n, n * 10**12, 10.0 * n, 1, 1, bleu) for n, bleu in enumerate(scores, 1)]
        return EfficiencyRun(model, 1, 10**6, 7.0, scores[-1], tuple(curve))

    report = str(Efficiency((run("transformer", 5, 21, 25, 30), run("lstm", 5, 10, 20, 19))))
    assert "TFLOPs to greedy BLEU 20.0" in report and "is +11.0, with one seed" in report
    assert "| 30.0 | 4.0 | 40 | 2.0 | 20 |" in report and "| 19.0 | 4.0 | 40 | 3.0 | 30 |" in report


def test_a_curves_time_leaves_out_validation(tmp_path):
    def step(number, seconds):
        spent = {"tokens": 10 * number, "flops": 7 * number, "cpu_seconds": seconds}
        return {"event": "train", "step": number, "loss": 0.0, **spent}

    checks = [{"event": "validation", "step": n, "perplexity": 3.0, "bleu": None} for n in (40, 90)]
    records = [step(20, 2), step(40, 4), checks[0], step(60, 56), step(80, 58), checks[1]]
    (tmp_path / "log.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in records))
    assert learning_curve(tmp_path) == (
        CurvePoint(40, 280, 4, 1, 3, None),
        CurvePoint(90, 630, 9, 1, 3, None),
    )


@pytest.mark.slow
def test_the_lstm_trains_on_the_transformers_batches(tmp_path):
    (tmp_path / "valid").mkdir()
    train, valid, out = toy_corpus(tmp_path), toy_corpus(tmp_path / "valid", 4, seed=1), tmp_path / "out"
    settings = QUICK | {"steps": 2}
    report = study_efficiency(train, valid, out=out, settings=settings, seeds=[1], progress=False)
    ends = [logged(out / run.model, "end")[0] for run in report.runs]
    assert ends[0]["tokens"] == ends[1]["tokens"] and ends[0]["flops"] != ends[1]["flops"]
    for run, end in zip(report.runs, ends, strict=True):
        assert run.perplexity == pytest.approx(end["perplexity"], rel=1e-5)
        assert run.parameters == logged(out / run.model, "start")[0]["parameters"]
    assert (out / "efficiency.md").read_text() == f"{report}\n"
