from pathlib import Path

import pytest
from support.models import SMALL

from dragoman.errors import DragomanError, DragomanWarning
from dragoman.model_store.config import Direction, ModelConfig, Tokens
from dragoman.model_store.directions import choose_direction, marian_directions
from dragoman.model_store.folder import ModelFolder


def offering(*directions):
    return ModelFolder(Path("model"), ModelConfig(SMALL, Tokens(3, 0, 3, 1), directions=directions))


@pytest.mark.parametrize("target", ["fr", "FR", "fr-CA", "fr_FR.UTF-8", "fra", "fre", "French"])
def test_a_language_matches_however_it_is_written(target):
    folder = offering(Direction("en", "de"), Direction("en", "fr"))
    assert choose_direction(folder, "en-US", target) == Direction("en", "fr")


def test_the_first_direction_is_the_default_and_others_are_refused():
    folder = offering(Direction("en", "de"), Direction("en", "fr"))
    assert choose_direction(folder, None, None).target == "de"
    for pair in (("de", None), (None, "es"), ("de", "en")):
        with pytest.raises(DragomanError, match="offers: en to de, en to fr"):
            choose_direction(folder, *pair)


def test_a_model_that_states_no_languages_accepts_any():
    assert choose_direction(offering(Direction()), "fi", "legalese") == Direction()


@pytest.mark.parametrize(
    ("source", "target", "pairs"),
    [
        ("en", "de", [("en", "de")]),
        ("eng", "bcl", [("en", "bcl")]),
        ("ROMANCE", "en", [(None, "en")]),
        ("gmw", "en", [(None, "en")]),
        ("deu_nld", "en", [("de", "en"), ("nl", "en")]),
        ("en", "pt_BR", [("en", "pt-BR")]),
        (None, None, [(None, None)]),
    ],
)
def test_opus_mt_names(source, target, pairs):
    assert [(each.source, each.target) for each in marian_directions(source, target, [])] == pairs


def test_a_named_target_gets_its_tag():
    assert marian_directions("en", "zh", [">>yue<<", ">>cmn<<"])[0] == Direction("en", "zh", ">>cmn<<")


@pytest.mark.parametrize(
    ("named", "asked", "tag"),
    [
        ("zh", None, "cmn"),
        ("zh", "zh-CN", "cmn_Hans"),
        *(("zh", asked, "cmn_Hant") for asked in ("zh-TW", "zh_TW", "zh-HK", "zh-Hant", "zt")),
        ("zh", "yue", "yue"),
        *(("pt", asked, "por") for asked in (None, "pt", "pt-PT")),
        *(("pt", asked, "pob") for asked in ("pt-BR", "pb")),
        ("no", None, "nob"),
        ("gmq", "no", "nob"),
        ("no", "nn", "nno"),
        ("ms", None, "zsm_Latn"),
        ("mul", "ms", "zsm_Latn"),
        ("mul", "id", "ind"),
        ("mul", "sr-Latn", "srp_Latn"),
        ("mul", "sr", "srp_Cyrl"),
    ],
)
def test_scripts_and_regions_choose_the_tag(named, asked, tag):
    tags = "yue cmn_Hant cmn cmn_Hans pob por nno nob ind zsm_Latn srp_Latn srp_Cyrl"
    directions = marian_directions("en", named, [f">>{each}<<" for each in tags.split()])
    assert choose_direction(offering(*directions), "en", asked).prompt == f">>{tag}<<"


def test_another_script_is_warned_of_or_refused():
    with pytest.warns(DragomanWarning, match=r"may not be in the script of Chinese \(Taiwan"):
        choose_direction(offering(Direction("en", "zh")), "en", "zh-TW")
    with pytest.raises(DragomanError, match="offers: en to zh-Hans"):
        choose_direction(offering(Direction("en", "zh-Hans")), "en", "zh-TW")
