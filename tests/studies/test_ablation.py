import json
from pathlib import Path

import pytest
from support.training import QUICK, logged, model_bytes, toy_corpus

from dragoman import DragomanError, ablate
from dragoman.cli.main import main
from dragoman.studies.ablation import Ablation, AblationRun
from dragoman.studies.grid import read_grid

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
    grid.write_text(f'train = ["toy.en", "toy.de"]\nvalid = ["valid.en", "valid.de"]\n{BASE}{ROW}')
    first = ablate(grid, out=out, only=["base"], progress=False)
    assert [run.bleu is None for run in first.runs] == [False, True]
    assert "not run" in (out / "table.md").read_text()
    before = model_bytes(out / "base-seed1")

    assert main(["ablate", str(grid), "--out", str(out)]) == 0
    assert capsys.readouterr().out == (out / "table.md").read_text()
    base, wide = ablate(grid, out=out, only=[]).runs
    assert base == first.runs[0] and model_bytes(out / "base-seed1") == before
    assert len(logged(out / "base-seed1", "start")) == 1
    assert wide.parameters - base.parameters == 2 * (40 - 24) * (2 * 16 + 1)
    assert wide.perplexity == logged(out / "wide", "end")[0]["perplexity"]
    assert (out / "plot.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(DragomanError, match="steps was 3 and is 4"):
        ablate(grid, out=out, settings={"steps": 4}, progress=False)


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
        ("seeds = [1", "grid.toml"),
        (BASE, "--train SOURCE TARGET"),
    ],
    ids=range(10),
)
def test_mistakes_are_found_before_anything_runs(tmp_path, text, message):
    (tmp_path / "grid.toml").write_text(text)
    with pytest.raises(DragomanError, match=message):
        ablate(tmp_path / "grid.toml", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_differences_are_judged_against_the_seeds():
    def run(name, perplexity, bleu):
        return AblationRun(name, "a|<b>", name == "base", 1, perplexity, bleu, 1.0, None)

    seeds = [run("base", 9 + shift / 10, 30 + shift) for shift in (-1, 0, 1)]
    table = Ablation((*seeds, run("near", 9.4, 34.9), run("mixed", 8.4, 24.9)))
    assert table.noise("bleu") == pytest.approx((25.03, 34.97), abs=0.01)  # 30 ± 4.303 · √(4/3)
    assert "| 9.40 noise | 34.9 noise |" in str(table) and "| 8.40 better | 24.9 worse |" in str(table)
    assert r"| a\|\<b> |" in str(table)
    assert Ablation((seeds[0],)).noise("bleu") is None


def test_the_shipped_grids_are_table_3():
    full, scaled = (read_grid(RECIPES / name, {}).runs for name in ("paper.toml", "multi30k.toml"))
    assert "".join(run.group for run in full) == "AAAABBCCCCCCCDDDDE"
    assert [run.paper for run in scaled[2:-1]] == [run.paper for run in full]
    assert [run.recipe.training.seed for run in scaled[:4]] == [1, 2, 3, 1]
    assert not scaled[-1].recipe.model.scale_attention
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
