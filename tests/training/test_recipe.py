import dataclasses
import os
import tomllib
from pathlib import Path

import pytest

from dragoman import DragomanError
from dragoman.architecture import Architecture
from dragoman.cli.main import main
from dragoman.corpus.readers import CorpusSpec
from dragoman.corpus.survey import SmallCorpus, fewer_than
from dragoman.model_store.config import ModelConfig, Tokens
from dragoman.training.presets import PRESETS, choose_preset
from dragoman.training.recipe import NAMES, Overrides, read_recipe_file
from dragoman.training.settings import LENGTHS

ROOT = Path(__file__).parents[2]


def test_base_and_big_are_the_papers():
    base, big = (Overrides().recipe(name, None) for name in ("base", "big"))
    assert base.model == Architecture(37_000, None, 6, 6, d_model=512, d_ff=2048, heads=8)
    assert big.model == Architecture(37_000, None, 6, 6, d_model=1024, d_ff=4096, heads=16)
    for recipe, expected in ((base, (100_000, 0.1, 5)), (big, (300_000, 0.3, 20))):
        t = recipe.training
        assert (t.steps, t.dropout, t.average) == expected
        assert (t.optimiser, t.beta1, t.beta2, t.epsilon, t.warmup_steps) == ("adam", 0.9, 0.98, 1e-9, 4000)
        assert (t.batch_tokens, t.label_smoothing, t.weight_decay, t.clip_norm) == (25_000, 0.1, 0, None)
        assert (t.schedule, t.learning_rate, t.final) == ("inverse_sqrt", None, "average_or_last")
        assert (recipe.corpus.vocab_size, recipe.corpus.pieces) == (37_000, "bpe")


def test_later_layers_win_and_one_length_replaces_another():
    overrides = Overrides(
        {"training": {"dropout": 0.2, "minutes": 5}, "heads": 2}, {"dropout": 0.25}, {"epochs": 3}
    )
    recipe = overrides.recipe("big", None)
    assert (recipe.training.steps, recipe.training.minutes, recipe.training.epochs) == (None, None, 3)
    assert (recipe.training.dropout, recipe.model.heads, recipe.model.d_model) == (0.25, 2, 1024)


def test_every_setting_has_a_short_name_of_its_own_and_is_documented():
    short = [name.partition(".")[2] for name in NAMES]
    manual = (ROOT / "docs/reference/training-settings.md").read_text()
    assert len(set(short)) == len(short)
    assert [name for name in [*short, *PRESETS] if f"`{name}`" not in manual] == []


@pytest.mark.parametrize(
    "path", [*ROOT.glob("recipes/*.toml"), *ROOT.glob("examples/*.toml")], ids=lambda p: p.name
)
def test_all_that_a_shipped_recipe_says_takes_effect(path):
    overrides, written = Overrides(read_recipe_file(path)), tomllib.loads(path.read_text())
    recipe = dataclasses.asdict(overrides.recipe(overrides.inputs.preset, None))
    assert overrides.inputs.preset == written.get("preset")
    assert len(overrides.inputs.train) == len(written.get("train", ()))
    for section, values in recipe.items():
        stated = PRESETS.get(written.get("preset"), {}).get(section, {}) | written.get(section, {})
        if written.get(section, {}).keys() & LENGTHS:  # A recipe's length replaces its preset's.
            stated |= {name: written[section].get(name) for name in LENGTHS}
        assert {name: values[name] for name in stated} == stated


def test_a_recipe_files_paths_count_from_its_folder_however_it_was_saved(tmp_path):
    text = '[[train]]\r\nsource = "über.tsv"\r\nweight = 2\r\n[training]\r\nclip_norm = "none"\r\n'
    (tmp_path / "r.toml").write_text(text, "utf-16", newline="")
    overrides = Overrides(read_recipe_file(tmp_path / "r.toml"))
    assert [(each.source, each.weight) for each in overrides.inputs.train] == [
        (str(tmp_path / "über.tsv"), 2)
    ]
    assert overrides.recipe("tiny", None).training.clip_norm is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[training]\ndropuot = 0.1", r"r\.toml: Unknown setting 'training.dropuot'.*'training.dropout'"),
        ("[trainig]\ndropout = 0.1", r"r\.toml: Unknown section 'trainig'.*'training'"),
        ("dropout = = 1", r"r\.toml: .*line 1"),
    ],
)
def test_a_fault_in_a_recipe_file_names_the_file(tmp_path, text, message):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(DragomanError, match=message):
        read_recipe_file(tmp_path / "r.toml")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--set dropuot=0.1", "Did you mean 'dropout'?"),
        ("--set model.dropout=0.1", "Did you mean 'training.dropout'?"),
        ("--set model.vocab_size=9", "Did you mean 'corpus.vocab_size'?"),
        ("--set dropout", "KEY=VALUE"),
        ("--set dropout=1", "below 1"),
        ("--set dropout=nan", "below 1"),
        ("--set heads=many", "whole number"),
        ("--set heads=5", "multiple of heads"),
        ("--set optimiser=adamw", "Did you mean 'adam'?"),
        ("--set steps=3 --set epochs=3", "only one of"),
        ("--steps 0", "above 0"),
        ("--seed -1", "at least 0"),
        ("--save-every 0", "1 or more"),
        ("--preset tyni", "Unknown preset"),
        ("--valid a b c", "not 3 files"),
        ("--device cuda:99", "no device 'cuda:99'"),
        ("", "absent.en"),
    ],
)
def test_a_mistake_gives_one_clear_line_and_leaves_nothing_behind(tmp_path, capsys, flags, message):
    assert main(["train", "absent.en", "absent.de", "--out", str(tmp_path / "run"), *flags.split()]) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "run").exists()


def test_the_preset_follows_the_corpus_and_the_device():
    cases = [(4, "cpu"), (4, "cuda"), (100, "cuda"), (1300, "cpu"), (1300, "cuda")]
    assert [choose_preset(*case) for case in cases] == ["tiny", "tiny", "small", "small", "base"]
    assert choose_preset(30, "cpu", SmallCorpus(pairs=9000, characters=100, megabytes=2)) == "low-resource"


@pytest.mark.parametrize(
    ("megabytes", "asked", "expected"),
    [(0.01, {}, (0.3, 0.1)), (1.7, {}, (0.15, 0.05)), (9, {}, (0.1, 0)), (0.01, {"dropout": 0}, (0, 0.1))],
)
def test_less_text_gets_more_dropout_unless_the_user_sets_it(megabytes, asked, expected):
    small = SmallCorpus(pairs=5000, characters=100, megabytes=megabytes)
    settings = Overrides(asked).recipe("low-resource", None, small=small).training
    assert (settings.dropout, settings.subword_dropout) == expected


def test_a_given_model_gets_no_copying_exercises_from_a_preset():
    two_vocabularies = Architecture(source_vocab_size=100)
    init = ModelConfig(two_vocabularies, Tokens(pad=0, end=0, start=0, unknown=0))
    assert [Overrides().recipe("small", each).training.copying for each in (None, init)] == [0.05, 0]


def test_a_table_is_counted_in_the_languages_that_an_earlier_corpus_settled(tmp_path):
    (tmp_path / "a.tsv").write_text("en\tde\n" + "a\tb\n" * 2)
    (tmp_path / "b.tsv").write_text("fr\tde\ten\n" + "xyz\tb\ta\n" * 3)
    corpora = [CorpusSpec(str(tmp_path / name)) for name in ("a.tsv", "b.tsv")]
    assert fewer_than(9, corpora, (None, None)) == SmallCorpus(pairs=5, characters=2, megabytes=10e-6)


def test_pairs_are_counted_over_all_corpora_and_a_pipe_is_left_unread(tmp_path):
    (table := tmp_path / "a.tsv").write_text("en\tde\n" + "ab\tbc\n" * 3)
    corpora, languages = [CorpusSpec(str(table))] * 2, ("en", "de")
    assert fewer_than(7, corpora, languages) == (6, 3, 24e-6)
    assert fewer_than(6, corpora, languages) is None
    os.mkfifo(pipe := tmp_path / "pipe")
    assert fewer_than(7, [CorpusSpec(str(pipe))], languages) is None
