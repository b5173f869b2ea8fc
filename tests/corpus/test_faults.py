"""Mistakes in naming and aligning corpora."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
from support.resources import data_file
from support.training import toy_corpus

from dragoman.corpus.checks import find_shift
from dragoman.corpus.cleaning import CorpusSettings
from dragoman.corpus.prepare import prepare
from dragoman.corpus.readers import CorpusSpec, language_of, read_pairs
from dragoman.errors import DragomanError, DragomanWarning


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path, name in zip(toy_corpus(tmp_path), ("english", "german"), strict=True):
        for copy in (name, "a.es" if name == "english" else "a.hch"):
            Path(copy).write_text(path.read_text())


def prepared(*corpora, valid=None, languages=(None, None)):
    specs = [CorpusSpec(*each.split()) for each in corpora]
    valid = valid and CorpusSpec(*valid.split())
    return prepare(specs, valid, CorpusSettings(vocab_size=300), Path("out"), languages=languages)


@pytest.mark.parametrize(
    ("name", "language"),
    {
        "train.hch": "hch", "train.deu.gz": "de", "a.pt-BR.txt": "pt", "a.pt_BR": "pt", "dev.yor_Latn": "yo",
        "de.txt": "de", "train.src": None, "train.tgt": None, "a.tok": None, "cat.txt": None, "a.en-de": None,
    }.items(),
)  # fmt: skip
def test_a_files_name_may_end_in_any_language(name, language):
    assert language_of(Path(name)) == language


@pytest.mark.parametrize("first", [{"de": "Hund"}, {"de": "Hund", "id": "1"}, {"de": "Hund", "en": "dog"}])
def test_an_odd_first_record_does_not_turn_the_direction(first):
    records = [first, *[{"en": "cat", "de": "Katze"}] * 3]
    Path("a.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    assert read_pairs(CorpusSpec("a.jsonl")).languages == ("en", "de")


@pytest.mark.parametrize(
    ("corpora", "directions"),
    [
        (["a.es a.hch", "a.hch a.es"], [("es", "hch"), ("hch", "es")]),
        (["toy.en german", "german toy.en"], [("en", None), (None, "en")]),
        (["toy.en toy.de", "a.es toy.de"], [("en", "de"), ("es", "de")]),
    ],
)
def test_each_corpus_has_its_own_direction_and_held_out_pairs(corpora, directions):
    corpus = prepared(*corpora)
    assert corpus.directions == directions and all(each.held_out for each in corpus.counts)
    targets = {corpus.vocabulary.decode(corpus.train.target(i).tolist()) for i in range(len(corpus.train))}
    assert targets.isdisjoint(corpus.valid_sources)


@pytest.mark.parametrize(
    ("corpus", "options"),
    [
        ("toy.de toy.en", {"languages": ("en", "de")}),
        ("toy.de toy.en", {"languages": (None, "de")}),
        ("toy.en toy.de", {"valid": "toy.de toy.en"}),
        ("toy.en toy.de", {"valid": "toy.de english"}),
    ],
)
def test_files_whose_names_show_them_swapped_are_refused(corpus, options):
    with pytest.raises(DragomanError, match="source file first"):
        prepared(corpus, **options)


@pytest.mark.parametrize(
    ("corpora", "options", "message"),
    [
        (["toy.en toy.de"], {"valid": "german english"}, "german \\+ english seems swapped"),
        (["english german", "german english"], {}, "seems swapped"),
        (["toy.en toy.en"], {}, "are the same text"),
        (["toy.en english"], {}, "are the same text"),
        (["toy.en toy.de", "english german"], {}, "only repeats an earlier corpus"),
        (["toy.en toy.de"], {"languages": ("en", "fr")}, "are en to de, not en to fr"),
    ],
)
def test_a_likely_mistake_is_named(corpora, options, message):
    with pytest.warns(DragomanWarning, match=message):
        prepared(*corpora, **options)


def test_a_shift_is_named_with_its_line_and_a_sound_corpus_is_not():
    with warnings.catch_warnings(action="error"):
        prepared("toy.en toy.de")
    lines = Path("toy.de").read_text().splitlines(keepends=True)
    Path("toy.de").write_text("".join(["ein Titel\n", *lines[:-1]]))
    with pytest.warns(DragomanWarning, match="misaligned from about line 1: .* 1 line later"):
        prepared("toy.en toy.de")


@pytest.mark.parametrize("stem", ["multi30k/train.{}", "wmt14/newstest2013.en-de.{}"])
def test_shifts_are_found_in_real_text(stem):
    sides = [data_file(stem.format(side)).read_bytes().split(b"\n")[:-1] for side in ("en", "de")]
    sizes = np.array([list(map(len, side)) for side in sides]).T
    assert find_shift(sizes) is None
    for shift in (1, -1, 3):
        moved = sizes.copy()
        moved[1500:, 1] = np.roll(sizes[1500:, 1], shift)
        place, found = find_shift(moved)
        assert found == shift and 1400 <= place <= 1700
