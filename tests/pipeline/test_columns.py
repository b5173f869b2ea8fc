"""Columns of data frames: missing values, positions, failing rows, progress, and candidates for `auto`."""

import asyncio
import json
import math
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import released

from dragoman import DragomanError, DragomanWarning, Translator, bulk, translate_file
from dragoman.cli.main import main

TEXTS = ["The cat sleeps.", None, "The bird sings.", "The dog sleeps."]
GERMAN = ["Das Katze schläft.", None, "Das Vogel singt.", "Das Hund schläft."]
TOO_LONG = "the cat " * 20_000
PORTUGUESE = "A casa é muito bonita e fica perto do rio."
FOREIGN = "Das Wetter ist heute in Berlin sehr schön."


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return Translator(released.thawed("toy", tmp_path_factory.mktemp("toy")))


WAYS = {
    "translate": lambda translator, texts, **more: translator.translate(texts, **more),
    "stream": lambda translator, texts, **more: list(translator.stream(texts, **more)),
    "atranslate": lambda translator, texts, **more: asyncio.run(translator.atranslate(texts, **more)),
}
each_way = pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)


def nones(values):
    return [None if pd.isna(each) else each for each in values]


@each_way
@pytest.mark.parametrize("dtype", [object, "str", "string", "category", pd.ArrowDtype(pa.string())])
def test_a_pandas_column_goes_back_under_any_index(toy, way, dtype):
    frame = pd.DataFrame({"en": pd.Series(TEXTS, dtype=dtype), "expected": GERMAN})
    frame = frame.set_axis([7, 7, 0, 3]).iloc[[3, 1, 0, 2]]
    frame["de"] = way(toy, frame["en"])
    assert nones(frame["de"]) == nones(frame["expected"])


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_a_polars_column_goes_back_row_by_row(toy, dtype):
    frame = pl.DataFrame({"en": pl.Series(TEXTS, dtype=dtype), "expected": GERMAN}).reverse()
    mapped = pl.col("en").map_batches(toy.translate, return_dtype=pl.String)
    frame = frame.with_columns(de=toy.translate(frame["en"]), mapped=mapped)
    assert frame["de"].to_list() == frame["mapped"].to_list() == frame["expected"].to_list()
    assert toy.translate(frame["en"].clear(2)).dtype == pl.String


@each_way
def test_arrays(toy, way):
    for array in (pa.array(TEXTS), pa.chunked_array([TEXTS[:1], TEXTS[1:]]), np.array(TEXTS)):
        assert way(toy, array) == GERMAN
    assert way(toy, np.array(TEXTS[2:])) == GERMAN[2:]


@pytest.mark.slow
def test_datasets(toy):
    import datasets

    data = datasets.Dataset.from_dict({"en": TEXTS})
    assert toy.translate(data["en"]) == GERMAN
    mapped = data.map(lambda batch: {"de": toy.translate(batch["en"])}, batched=True, batch_size=3)
    assert list(mapped["de"]) == GERMAN
    with pytest.raises(DragomanError, match="is a table"):
        toy.translate(data, errors="keep")


@pytest.mark.parametrize(
    "missing", [None, math.nan, np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT")], ids=repr
)
def test_a_missing_value_comes_back_itself(toy, missing, recwarn):
    assert toy.translate(missing) is toy.details(missing) is asyncio.run(toy.atranslate(missing)) is missing
    for way in (*WAYS.values(), Translator.details):
        assert way(toy, [missing, TEXTS[0]])[0] is missing
    assert not recwarn.list


@each_way
@pytest.mark.parametrize(
    ("bad", "message"),
    [(3, "not int"), (TOO_LONG, "over this model's limit"), ("a \udce9", "not UTF-8")],
    ids=["type", "long", "bytes"],
)
def test_a_failing_row_is_named_or_kept(toy, way, bad, message):
    column = pd.Series([*TEXTS[:2], bad, TEXTS[3]], index=list("wxyz"), dtype=object)
    with pytest.raises(DragomanError, match=rf"Text 3 \(index 2, label 'y'\): .*{message}") as raised:
        way(toy, column, raw=True)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.index, error.label) == (2, "y")
    with pytest.warns(DragomanWarning, match=message) as caught:
        assert nones(way(toy, column, raw=True, errors="keep")) == [*GERMAN[:2], bad, GERMAN[3]]
    [warning] = (pickle.loads(pickle.dumps(each.message)) for each in caught)
    assert (warning.kind, warning.index, str(warning)) == ("failed", 2, str(caught[0].message))


def test_a_mistaken_setting_is_not_taken_for_a_failing_row(toy):
    with pytest.raises(DragomanError, match=r"absent\.csv"):
        toy.translate(TEXTS, glossary="absent.csv", errors="keep")


@each_way
@pytest.mark.parametrize(("keyword", "name"), [("glossary", "terms.tbx"), ("memory", "pairs.tmx")])
@pytest.mark.parametrize("exists", [False, True], ids=["absent", "broken"])
def test_nor_is_it_taken_for_a_language_with_no_model(firefox_pt_en, tmp_path, way, keyword, name, exists):
    if exists:
        (tmp_path / name).write_text("<body></head>")
    translator = Translator(firefox_pt_en, source="auto")
    with pytest.raises(DragomanError, match=name) as raised, warnings.catch_warnings(action="ignore"):
        way(translator, [PORTUGUESE], errors="keep", **{keyword: tmp_path / name})
    assert raised.value.index is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target": "klingon"}, "Unknown language"),
        ({"target": ["pt", "de"]}, "one language's code"),
        ({"source": ["pt", math.nan]}, "a list of codes"),
        ({"source": math.nan}, "a list of codes"),
        ({"threads": 0}, "from 1 to"),
        ({"threads": "2"}, "whole number"),
        ({"threads": 8 / 2}, "whole number"),
        ({"model": "./absent"}, "no such folder"),
    ],
    ids=str,
)
def test_a_translator_that_detects_refuses_mistaken_settings_as_it_is_made(settings, message):
    with pytest.raises(DragomanError, match=message):
        Translator(**{"source": "auto"} | settings)


def test_a_row_that_cannot_be_scored_is_named(toy):
    with pytest.raises(DragomanError, match=r"Target 2 \(index 1, label 'x'\): .*missing value") as raised:
        toy.score(["The cat sleeps."] * 4, pd.Series(GERMAN, index=list("wxyz")))
    assert (raised.value.index, raised.value.label) == (1, "x")


@each_way
@pytest.mark.parametrize("source", [None, "auto"])
def test_a_row_in_a_language_with_no_model_can_be_kept(firefox_en_pt, way, source):
    translator = Translator(firefox_en_pt, source=source, target="pt")
    with pytest.raises(DragomanError, match="de") as raised, warnings.catch_warnings(action="ignore"):
        way(translator, [None, FOREIGN])
    assert raised.value.index == (1 if source else None)
    with pytest.warns(DragomanWarning, match="German") as caught:
        assert way(translator, [None, FOREIGN], errors="keep") == [None, FOREIGN]
    assert [each.message.index for each in caught] == [1]


@each_way
def test_progress(toy, way, capsys):
    calls = []
    way(toy, TEXTS, progress=lambda *arguments: calls.append(arguments))
    assert calls == [(done, 4) for done in (1, 2, 3, 4)] and not capsys.readouterr().err
    way(toy, TEXTS, progress=True)
    assert "4/4" in capsys.readouterr().err


def test_the_functions_for_files_show_a_bar_too(toy, tmp_path, capsys):
    (tmp_path / "a.txt").write_text(f"{TEXTS[0]}\n")
    translate_file(toy, tmp_path / "a.txt", tmp_path / "b.txt", progress=True)
    assert "1/1" in capsys.readouterr().err
    bulk(toy, tmp_path / "a.txt", tmp_path / "out", progress=True)
    assert "1/1" in capsys.readouterr().err


def test_no_library_of_data_frames_is_imported(tmp_path):
    program = (
        "import sys, dragoman; dragoman.Translator(sys.argv[1]).translate(['The cat sleeps.', None]);"
        "print({'pandas', 'polars', 'pyarrow', 'datasets', 'asyncio', 'tqdm'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", program, released.thawed("toy", tmp_path)]
    assert subprocess.check_output(command, text=True) == "set()\n"


def test_details_give_the_language(firefox_pt_en, toy, capsys):
    texts = [PORTUGUESE, "This one is in English already, as you see.", "42", FOREIGN]
    found = Translator(firefox_pt_en, source="auto").details(texts)
    assert [each.language for each in found] == ["pt", "en", None, "de"]
    assert toy.details(TEXTS[0]).language == "en"
    assert main(["translate", *texts, "--model", str(firefox_pt_en), "--from", "pt,es", "--json"]) == 0
    printed = map(json.loads, capsys.readouterr().out.splitlines())
    assert [each["language"] for each in printed] == ["pt", "en", None, "de"]


def test_candidates_settle_what_the_identifier_would_not(firefox_pt_en):
    galician = "Isto é unha casa moi bonita na praia."
    assert Translator(firefox_pt_en, source="auto").details([galician, PORTUGUESE])[0].language == "gl"
    translator = Translator(firefox_pt_en, source=["pt-BR", "it"])
    near, far = translator.details([galician, FOREIGN])
    assert near.language == "pt" and "beach" in near.translation
    assert far.translation == FOREIGN and "not among the candidates" in far.warnings[0].message


@pytest.mark.parametrize("candidates", [[], ["pt", "klingon"], "pt,,es"], ids=str)
def test_mistaken_candidates_are_refused(candidates):
    with pytest.raises(DragomanError, match="language"):
        Translator(source=candidates)
