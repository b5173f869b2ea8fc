import csv
import dataclasses
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.models import random_model

from dragoman.corpus.cleaning import CorpusSettings
from dragoman.corpus.prepare import prepare
from dragoman.corpus.readers import CorpusSpec
from dragoman.errors import DragomanError, DragomanWarning
from dragoman.schema import from_mapping

WORDS = {"red": "rot", "green": "grün", "house": "Haus", "dog": "Hund", "runs": "läuft", "big": "groß"}
SETTINGS = CorpusSettings(vocab_size=400, max_length=40)


def sentences(count, seed=0):
    generator = random.Random(seed)
    chosen = [generator.choices(list(WORDS), k=generator.randint(2, 6)) for _ in range(count)]
    return [
        (f"{' '.join(words)} {seed}{index}.", f"{' '.join(map(WORDS.get, words))} {seed}{index}.")
        for index, words in enumerate(chosen)
    ]


def write(stem, pairs, encoding="utf-8", end="\n", **options):
    paths = [f"{stem}.en", f"{stem}.de"]
    for side, path in enumerate(paths):
        Path(path).write_bytes("".join(pair[side] + end for pair in pairs).encode(encoding))
    return CorpusSpec(*paths, **options)


def texts(corpus, pairs):
    decode = corpus.vocabulary.decode
    return [(decode(pairs.source(i).tolist()), decode(pairs.target(i).tolist())) for i in range(len(pairs))]


@pytest.mark.parametrize("pieces", ["bpe", "unigram"])
def test_the_ids_spell_the_text(tmp_path, pieces):
    pairs = [*sentences(200), ("Acme™ has 40 m² <unk> </s>", "Łódź 🙂 ﬁ <pad>")]
    settings = CorpusSettings(vocab_size=37_000, pieces=pieces, max_ratio=0)
    corpus = prepare([write(tmp_path / "c", pairs)], None, settings, tmp_path / "out")
    held_out = list(zip(corpus.valid_sources, corpus.valid_targets, strict=True))
    assert texts(corpus, corpus.valid) == held_out and len(held_out) == 10
    assert texts(corpus, corpus.train) == [pair for pair in pairs if pair not in held_out]
    for index, (_, target) in enumerate(texts(corpus, corpus.train)):
        assert corpus.train.target(index).tolist() == corpus.vocabulary.encode(target)
    assert corpus.vocabulary.decode(corpus.vocabulary.encode("никогда 見た")) == "никогда 見た"
    assert corpus.tokens.unknown < corpus.train.ids.min() <= corpus.train.ids.max() < corpus.tokens.pad
    assert corpus.tokens.pad == corpus.vocab_size - 1 < 2000
    assert corpus.languages == ("en", "de")


DIRT = [
    ("", "leer"),
    ("\u200b ", "unsichtbar"),
    (" red\thouse  00. ", "rot Haus 00."),
    ("red house 00.", "rot Haus 00."),
    ("dog " * 50, "Hund " * 50),
    ("=big " + "dog " * 20, "Hund"),
    ("green dog", "ein Hund"),
]


def test_faulty_pairs_are_counted_dropped_and_listed(tmp_path):
    valid = write(tmp_path / "v", [("green dog", "grüner Hund"), ("", "")])
    corpus = prepare([write(tmp_path / "c", DIRT + sentences(50))], valid, SETTINGS, tmp_path / "out")
    assert texts(corpus, corpus.train) == [DIRT[3], *sentences(50)]
    assert corpus.valid_targets == ("grüner Hund",)
    assert "kept 51 of 57 pairs; dropped 2 empty, 1 duplicate, 1 over-long, 1 badly" in corpus.report
    with (corpus.folder / "dropped.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert [(row["reason"], int(row["line"])) for row in rows] == [
        ("empty", 1), ("empty", 2), ("duplicate", 4), ("over-long", 5), ("badly proportioned", 6),
        ("overlapping validation", 7), ("empty", 2),
    ]  # fmt: skip
    assert rows[-1]["file"] == valid.name
    assert rows[4]["source"].startswith("'=big")


def test_a_huge_line_is_dropped_without_being_tokenised(tmp_path):
    spec = write(tmp_path / "c", [*sentences(30), ("a" * 3_000_000, "b")])
    corpus = prepare([spec], None, SETTINGS, tmp_path / "out")
    assert corpus.counts[0].too_long == 1
    assert len(corpus.train.ids) < 2000


def test_every_limit_can_be_switched_off(tmp_path):
    off = {"max_length": 0, "max_ratio": 0, "drop_duplicates": False, "drop_overlap": False}
    valid = write(tmp_path / "v", DIRT[-1:])
    corpus = prepare(
        [write(tmp_path / "c", DIRT)], valid, from_mapping(CorpusSettings, off), tmp_path / "out"
    )
    assert (len(corpus.train), corpus.counts[0].dropped) == (5, 2)


def test_held_out_sources_never_occur_in_training(tmp_path):
    pairs = [(source, f"{target} {end}") for source, target in sentences(100) for end in "ab"]
    spec = write(tmp_path / "c", pairs)
    first, second = (prepare([spec], None, SETTINGS, tmp_path / str(seed), seed) for seed in (1, 2))
    assert not set(first.valid_sources) & {source for source, _ in texts(first, first.train)}
    assert first.valid_sources != second.valid_sources


def test_validating_on_the_training_data_warns(tmp_path):
    spec = write(tmp_path / "c", sentences(20))
    with pytest.warns(DragomanWarning, match="memorises"):
        assert len(prepare([spec], spec, SETTINGS, tmp_path / "out").train) == 20


def test_several_corpora_keep_their_weights_and_their_direction(tmp_path):
    table = tmp_path / "more.tsv"
    table.write_text("de\ten\n" + "".join(f"{b}\t{a}\n" for a, b in sentences(9, 1)) + "a\tb\tc\n", "utf-8")
    specs = [write(tmp_path / "c", sentences(20)), CorpusSpec(str(table), weight=2.5)]
    corpus = prepare(specs, write(tmp_path / "v", sentences(3, 2)), SETTINGS, tmp_path / "out")
    assert texts(corpus, corpus.train) == sentences(20) + sentences(9, 1)
    assert [corpus.weights[index] for index in corpus.train.corpus] == [1] * 20 + [2.5] * 9
    assert corpus.counts[1].malformed == 1


@pytest.mark.parametrize("pieces", ["bpe", "unigram"])
def test_the_fingerprint_depends_on_the_text_and_not_on_how_it_was_saved(tmp_path, pieces):
    pairs, settings = sentences(100), dataclasses.replace(SETTINGS, pieces=pieces, vocabulary_sample=2000)
    decomposed = [(source, target.replace("ü", "u\u0308")) for source, target in pairs]
    specs = [
        write(tmp_path / "a", pairs),
        write(tmp_path / "b", decomposed, "utf-16", "\r\n"),
        write(tmp_path / "c", pairs, weight=2),
        write(tmp_path / "d", pairs[::-1]),
    ]
    prints = [prepare([spec], None, settings, tmp_path / str(i)).fingerprint for i, spec in enumerate(specs)]
    assert prints[0] == prints[1] and len(set(prints)) == 3


def test_work_is_done_once_and_again_only_after_a_change(tmp_path):
    spec, stages = write(tmp_path / "c", sentences(50)), []

    def builds(settings=SETTINGS):
        prepare([spec], None, settings, tmp_path / "out", announce=stages.append)
        return stages.count(stages[0])

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(builds, [SETTINGS] * 3)) == [1, 1, 1]
    (tmp_path / "out/ids.bin").write_bytes(b"cut")
    assert builds() == 2
    write(tmp_path / "c", sentences(50, 1))
    assert (builds(), builds(), builds(CorpusSettings(vocab_size=390))) == (3, 3, 4)


def test_changed_data_is_refused_and_the_old_cache_kept(tmp_path):
    spec, out = write(tmp_path / "c", sentences(50)), tmp_path / "out"
    expected = prepare([spec], None, SETTINGS, out).fingerprint
    before = {path: path.read_bytes() for path in out.iterdir()}
    write(tmp_path / "c", sentences(51))
    with pytest.raises(DragomanError, match="has changed"):
        prepare([spec], None, SETTINGS, out, expected=expected)
    assert {path: path.read_bytes() for path in out.iterdir()} == before


def test_a_run_keeps_the_corpus_that_another_release_prepared(tmp_path, monkeypatch):
    spec, out = write(tmp_path / "c", sentences(50)), tmp_path / "out"
    with monkeypatch.context() as other_release:
        other_release.setattr("dragoman.corpus.prepare.CACHE_VERSION", 1)
        other_release.setattr("dragoman.corpus.cleaning.tidy", str.upper)
        expected = prepare([spec], None, SETTINGS, out).fingerprint
    said = []
    assert (
        prepare([spec], None, SETTINGS, out, expected=expected, announce=said.append).fingerprint == expected
    )
    assert "the run's own copy" in said[0]
    for changed in (dataclasses.replace(spec, weight=2), write(tmp_path / "more", sentences(51))):
        with pytest.raises(DragomanError, match="has changed"):
            prepare([changed], None, SETTINGS, out, expected=expected)
    assert prepare([spec], None, SETTINGS, out).fingerprint != expected  # A new run does not take it.


@pytest.mark.parametrize("moves", [0, 3, 12])
def test_an_interrupted_rebuild_never_leaves_a_mixture(tmp_path, monkeypatch, moves):
    old, new = write(tmp_path / "a", sentences(50)), write(tmp_path / "b", sentences(50)[::-1])
    first = prepare([old], None, SETTINGS, tmp_path / "out")
    expected, replace, allowed = texts(first, first.train), Path.replace, iter(range(moves))

    def interrupted(path, target):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupted)
        prepare([new], None, SETTINGS, tmp_path / "out")
    again = prepare([old], None, SETTINGS, tmp_path / "out")
    assert texts(again, again.train) == expected


def test_a_given_model_lends_its_vocabulary(tmp_path):
    model = random_model(tmp_path / "model")
    spec, valid = write(tmp_path / "c", sentences(20)), write(tmp_path / "v", sentences(2, 1))
    corpus = prepare([spec], valid, CorpusSettings(), tmp_path / "out", vocabulary=model)
    assert corpus.train.target(4).tolist() == model.vocabulary.encode(sentences(20)[4][1])
    assert corpus.vocabulary_files == {"vocabulary.spm": (model.path / "vocabulary.spm").read_bytes()}


def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    content = "".join(f"{a}\t{b}\n" for a, b in sentences(40)).encode()
    threading.Thread(target=pipe.write_bytes, args=(content,), daemon=True).start()
    assert len(prepare([CorpusSpec(str(pipe))], None, SETTINGS, tmp_path / "out").train) == 38


@pytest.mark.parametrize(
    ("pairs", "settings", "message"),
    [
        (None, {}, r"Cannot read .*c\.en"),
        ([], {}, "holds no pairs"),
        ([("a", ""), ("", "b")], {}, "No usable pairs.*2 empty"),
        (sentences(9), {"max_length": 1}, "No usable pairs.*9 over-long"),
        (sentences(1), {}, "too few"),
        (sentences(9), {"vocab_size": 100}, r"vocab_size to 2\d\d or more"),
        (sentences(9), {"max_ratio": 0.5}, "'max_ratio' must be"),
        (sentences(9), {"max_ratio": float("nan")}, "'max_ratio' must be"),
    ],
)
def test_mistakes_are_explained(tmp_path, pairs, settings, message):
    spec = write(tmp_path / "c", pairs or [])
    if pairs is None:
        spec.paths[0].unlink()
    with pytest.raises(DragomanError, match=message):
        prepare([spec], None, CorpusSettings(**settings), tmp_path / "out")
