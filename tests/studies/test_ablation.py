import json
from pathlib import Path

import numpy as np
import pytest
from support.training import QUICK, logged, model_bytes, toy_corpus
from torch.nn import functional

from dragoman import DragomanError, Transformer, ablate
from dragoman.cli.main import main
from dragoman.studies.ablation_report import Ablation, AblationRun
from dragoman.studies.experiment import SMALL_BASE
from dragoman.studies.grid import read_grid
from dragoman.training.recipe import Overrides

RECIPES = Path(__file__).parents[2] / "recipes" / "ablations"
BASE = "[base]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in QUICK.items())
BASE += "steps = 3\nbleu_sentences = 0\n"
ROW = '[[row]]\ngroup = "C"\nname = "wide"\nset = { d_ff = 40 }\n'


@pytest.mark.slow
def test_a_grid_resumes_and_notices_changes(tmp_path, capsys):
    source, target = toy_corpus(tmp_path)
    for path in (source, target):
        path.with_stem("valid").write_text("".join(path.read_text().splitlines(True)[:5]))
    grid, out = tmp_path / "grid.toml", tmp_path / "out"
    header = 'train = ["toy.en", "toy.de"]\nvalid = ["valid.en", "valid.de"]\n'
    grid.write_text(f"{header}seeds = [1, 7]\nfirst_pairs = 60\n{BASE}{ROW}")
    first = ablate(grid, out=out, only=["base"], seeds=[1], progress=False)
    assert [run.name for run in first.runs] == ["base-seed1", "base-seed7", "wide", "wide-seed7"]
    assert [run.bleu is None for run in first.runs] == [False, True, True, True]
    assert "not run" in (out / "table.md").read_text()
    assert 30 < len(np.load(out / "base-seed1" / "corpus" / "train.starts.npy")) <= 60
    before = model_bytes(out / "base-seed1")

    assert main(["ablate", str(grid), "--out", str(out), "--only", "base-seed1", "C"]) == 0
    assert capsys.readouterr().out == (out / "table.md").read_text()
    base, _, wide, again = ablate(grid, out=out, only=[]).runs
    assert base == first.runs[0] and model_bytes(out / "base-seed1") == before
    assert len(logged(out / "base-seed1", "start")) == 1
    assert logged(out / "wide-seed7", "start")[0]["settings"]["training.seed"] == 7
    assert wide.parameters - base.parameters == 2 * (40 - 24) * (2 * 16 + 1)
    # PyTorch's figure for the same text. An int8 model would be further from it.
    end = logged(out / "wide", "end")[0]
    assert again.perplexity != wide.perplexity == pytest.approx(end["perplexity"], rel=1e-5)
    assert (wide.curve[-1].step, wide.curve[-1].flops) == (3, end["flops"])
    results = json.loads((out / "results.json").read_text())
    change = (wide.perplexity + again.perplexity) / 2 - base.perplexity
    assert results["runs"][2]["bleu"] == wide.bleu and results["changes"][0]["value"] == pytest.approx(change)
    assert all((out / name).read_bytes().startswith(b"\x89PNG") for name in ("plot.png", "curves.png"))
    with pytest.raises(DragomanError, match=r"no seed 2\. Its seeds are 1, 7"):
        ablate(grid, out=out, seeds=[2])
    with pytest.raises(DragomanError, match="steps was 3 and is 4"):
        ablate(grid, out=out, settings={"steps": 4}, progress=False)


@pytest.mark.slow
def test_a_row_can_have_a_model_and_a_loss_of_its_own(tmp_path):
    class Sharper(Transformer):
        def decode(self, *arguments):
            return 2 * super().decode(*arguments)

    (tmp_path / "grid.toml").write_text(BASE + '[[row]]\nname = "own"\nset = {}')
    (tmp_path / "valid").mkdir()
    text = {"train": toy_corpus(tmp_path), "valid": toy_corpus(tmp_path / "valid", 4, seed=1)}
    grid, out, calls = tmp_path / "grid.toml", tmp_path / "out", []

    def loss(logits, targets):
        calls.append(len(targets))
        return functional.cross_entropy(logits, targets)

    base, own = ablate(grid, out=out, model={"own": Sharper}, loss=loss, progress=False, **text).runs
    assert calls and own.parameters == base.parameters and own.perplexity != base.perplexity
    assert own.perplexity == pytest.approx(logged(out / "own", "end")[0]["perplexity"], rel=1e-5)
    with pytest.raises(DragomanError, match="no row 'onw'"):
        ablate(grid, out=out, model={"onw": Sharper}, **text)
    grid.write_text(f"seeds = [1, 2]\n{grid.read_text()}")
    same = {"model": {"own": Sharper}, "loss": loss, "only": ["own"], "seeds": [2], "progress": False, **text}
    for change in ({"model": None}, {"loss": None}, {"settings": {"dropout": 0.3}}):
        with pytest.raises(DragomanError, match=r"run in \S+own began"):
            ablate(grid, out=out, **same | change)
    assert not (out / "own-seed2").exists()
    assert ablate(grid, out=out, **same).runs[-1].perplexity
    grid.write_text(BASE + '[[row]]\nname = "sure"\nset = { label_smoothing = 0 }')
    with pytest.raises(DragomanError, match="'sure' varies label_smoothing"):
        ablate(grid, out=out, loss=loss, **text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + ROW.replace("d_ff", "d_fff"), "wide: Unknown setting 'd_fff'. Did you mean 'd_ff'"),
        (BASE + ROW.replace("d_ff = 40", "heads = 3"), "wide: d_model"),
        (BASE + ROW.replace("wide", "../wide"), "cannot be named"),
        (BASE + ROW + ROW.replace("wide", "WIDE"), "Two runs are named"),
        (BASE + ROW.replace("[[row]]", "[row]"), "double brackets"),
        (BASE + '[[row]]\nname = "a"', "'set' in row 1"),
        (BASE + 'init = "model"', "starts afresh"),
        ("seeds = []", "at least one seed"),
        ("first_pairs = 0", "1 or more"),
        ("seeds = [1", "grid.toml"),
        (BASE, "--train SOURCE TARGET"),
    ],
    ids=range(11),
)
def test_mistakes_are_found_before_anything_runs(tmp_path, text, message):
    (tmp_path / "grid.toml").write_text(text)
    with pytest.raises(DragomanError, match=message):
        ablate(tmp_path / "grid.toml", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_differences_are_judged_against_the_seeds():
    def runs(row, *scores):
        return [AblationRun(row, row, 1, "a|<b>", None, 1, *each, 1.0, "float32") for each in scores]

    seeds = runs("base", (8.9, 29), (9, 30), (9.1, 31))
    three = runs("three", (9, 31), (9.1, 33), (9.2, 35))
    table = Ablation((*seeds, *runs("near", (9.4, 34.9)), *runs("mixed", (8.4, 24.9)), *three))
    assert table.noise("bleu") == pytest.approx((25.03, 34.97), abs=0.01)  # 30 ± 4.303 · √(4/3)
    assert "| 9.40 | +0.40 ± 0.50 noise | 34.9 | +4.9 ± 5.0 noise |" in str(table)
    assert "| 8.40 | -0.60 ± 0.50 better | 24.9 | -5.1 ± 5.0 worse |" in str(table)
    assert "| 33.0 ± 2.0 | +3.0 ± 3.6 noise |" in str(table)  # 2.776 · √((1 + 4) / 2 · 2/3)
    assert r"| a\|\<b> |" in str(table)
    assert Ablation((seeds[0],)).noise("bleu") is None
    assert Ablation((seeds[0], three[0])).difference("three", "bleu").margin is None


@pytest.mark.parametrize("name", ["multi30k.toml", "multi30k-sample.toml"])
def test_the_small_grids_follow_the_papers_recipe(name):
    runs = read_grid(RECIPES / name, {}).runs
    published = {run.paper for run in read_grid(RECIPES / "paper.toml", {}).runs}
    assert {run.paper for run in runs} <= published | {None}
    assert [run.seed for run in runs] == [1, 2, 3] * (len(runs) // 3)
    for run in runs:
        training = run.recipe.training
        assert (run.recipe.model.norm_place, training.optimiser) == ("post", "adam")
        assert (training.schedule, training.learning_rate, training.clip_norm) == ("inverse_sqrt", None, None)
        assert (training.average, training.final) == (5, "average")


def test_the_studies_train_the_small_grids_baseline():
    baseline = read_grid(RECIPES / "multi30k.toml", {}).runs[0]
    assert Overrides(SMALL_BASE).recipe("base", None) == baseline.recipe


def test_the_full_grid_is_table_3():
    full = read_grid(RECIPES / "paper.toml", {}).runs
    assert "".join(run.group for run in full) == "AAAABBCCCCCCCDDDDE"
    # Table 3's last column, in millions. Its counts run a few per cent above the formulas'.
    printed = {
        "heads=1": 65,
        "d_k=16": 58,
        "layers=2": 36,
        "layers=8": 80,
        "d_model=256": 28,
        "d_ff=4096": 90,
    }
    counts = {run.name: run.recipe.model.parameters / 1e6 for run in full if run.name in printed}
    assert counts == pytest.approx(printed, rel=0.07)
