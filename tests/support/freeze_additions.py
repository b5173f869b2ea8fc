"""Has the installed Dragoman write one of each thing that is new in 1.0.0, as `freeze.py` does for the rest.

PYTHONPATH=tests python -m support.freeze_additions FOLDER
"""

import json
import os
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import openpyxl

import dragoman
from support import released
from support.freeze import put, run
from support.whisper import whisper_checkpoint

KEPT = ("project", "in-place", "outputs", "import", "speech", "squared", "results", "expected.json")


def reviews():
    """Each has come back with one row corrected and another approved."""
    messages = {"cat": "The cat sleeps.", "dog": "The dog sees the cat.", "bird": "The bird sings."}
    put("project/en.json", json.dumps(messages, indent=1))
    with chdir("project"):
        run("sync en.json {lang}.json --from en --to de --model ../toy")
        run("review export review.xlf")
        run("review export review.xlsx")
        text = Path("review.xlf").read_text().replace("Das Katze schläft", "Die Katze döst")
        put("review.xlf", text.replace('"needs-review-translation">Das Vogel', '"final">Das Vogel'))
        book = openpyxl.load_workbook("review.xlsx")
        rows = {row[0].value: row for row in book.active.rows}
        rows["The cat sleeps."][1].value, rows["The bird sings."][2].value = "Die Katze döst.", "yes"
        book.save("review.xlsx")


def cache_records():
    put("in-place/a.txt", "The cat sleeps.\n")
    run("translate --model toy -i in-place/a.txt --in-place")
    shutil.copytree("cache/in-place", "in-place/cache/in-place")
    for name in (
        "checksums.json",
        "config.json",
    ):  # Its other files are those of the earlier release's import.
        put(f"import/{name}", Path(dragoman.info("firefox:en-de").path, name).read_bytes())


def output_record():
    put("outputs/a.txt", "The cat sleeps.\n")
    run("translate --model toy -i outputs/a.txt --out outputs/de")
    [record] = Path("cache/outputs").iterdir()
    shutil.copy(record, "outputs/record.json")


def models():
    sizes = {"d_model": 8, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8, "encoder_layers": 1}
    theirs = whisper_checkpoint(Path("whisper"), max_source_positions=50, **sizes)
    unwanted = shutil.ignore_patterns("packed", "checksums.json", "importer-*")
    shutil.copytree(dragoman.info(theirs).path, "speech", ignore=unwanted)
    shutil.copytree(released.FROZEN / "ablation", "ablation", ignore=shutil.ignore_patterns("grid"))
    with chdir("ablation"):
        dragoman.ablate("grid.toml", out="grid", only=["base"], model=released.squared_class())
    shutil.copytree(
        "ablation/grid", "squared", ignore=shutil.ignore_patterns("*.png", "tensorboard", "packed")
    )
    return {
        "speech": released.speech_answers("speech"),
        "squared": released.squared_answers("squared/base-seed1"),
    }


def results():
    Path("results").mkdir()
    put("results/transcript.json", released.transcript().render("json"))
    dragoman.study_costs(**released.COSTS, out="costs")
    shutil.copy("costs/costs.json", "results")


if __name__ == "__main__":
    out = Path(sys.argv[1]).absolute()
    out.mkdir()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["DRAGOMAN_CACHE"] = f"{scratch}/cache"
        os.environ["DRAGOMAN_REGISTRY"] = str(released.FROZEN / "registry")
        released.thawed("toy", Path())
        reviews()
        cache_records()
        output_record()
        results()
        put("expected.json", json.dumps(models(), indent=1) + "\n")
        for name in KEPT:
            shutil.move(name, out)
