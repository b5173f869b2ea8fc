"""Mistakes in naming and aligning corpora."""

import json
import random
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
from dragoman.files.tmx import read_tmx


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
        "train.hch": "hch", "train.deu.gz": "de", "a.pt-BR.txt": "pt-BR", "a.pt_BR": "pt-BR",
        "dev.yor_Latn": "yo-Latn", "a.zh-Hant": "zh-Hant",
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


def write_corpus(name, number):
    """The toy corpus as two files, a table or a memory, with one word that no other corpus has."""
    sides = (Path(side).read_text().splitlines() for side in ("english", "german"))
    pairs = [(f"{a} w{number}", f"{b} v{number}") for a, b in zip(*sides, strict=True)]
    tag, _, kind = name.partition(".")
    if kind == "tsv":
        Path(name).write_text(
            "".join(f"{a}\t{b}\n" for a, b in [("source" if tag == "target" else "en", tag), *pairs])
        )
    elif kind == "tmx":
        unit = f'<tu><tuv xml:lang="en"><seg>%s</seg></tuv><tuv xml:lang="{tag}"><seg>%s</seg></tuv></tu>'
        Path(name).write_text(f"<tmx><body>{''.join(unit % pair for pair in pairs)}</body></tmx>")
    else:
        for side, suffix in enumerate(("en", tag)):
            Path(f"c{number}.{suffix}").write_text("".join(f"{pair[side]}\n" for pair in pairs))
        return f"c{number}.en c{number}.{tag}"
    return name


@pytest.mark.parametrize(
    ("names", "asked", "targets"),
    [
        ("zh-Hans zh-Hant", None, "zh-Hans zh-Hant"),
        ("zh_CN zh_TW", "zh", "zh-Hans zh-Hant"),
        ("zh-CN.tsv zh-TW.tsv", None, "zh-Hans zh-Hant"),
        ("zh-TW.tmx zh.tmx", None, "zh-Hant zh-Hans"),
        ("sr sr-Latn.tsv", None, "sr-Cyrl sr-Latn"),
        ("pt-BR.tmx pt-PT", None, "pt-BR pt-PT"),
        ("pt-BR.tmx pt-PT", "pt", "pt pt"),
        ("pt pt-BR.tsv", None, "pt pt"),
        ("zh-Hans zh-CN.tmx", None, "zh zh"),
        ("zh-Hant target.tsv", None, "zh-Hant zh-Hant"),
        ("zh zh.tsv", "zh-TW", "zh-Hant zh-Hant"),
    ],
)
def test_scripts_and_regions_are_directions_of_their_own(names, asked, targets):
    corpora = [write_corpus(name, number) for number, name in enumerate(names.split())]
    corpus, targets = prepared(*corpora, valid=corpora[1], languages=(None, asked)), targets.split()
    assert corpus.directions == [("en", target) for target in (*targets, targets[1])]
    assert (len(corpus.vocabulary.encode(f">>{targets[1]}<<")) == 1) == (targets[0] != targets[1])


def test_a_unit_that_lacks_a_script_does_not_give_the_other():
    unit = '<tu><tuv xml:lang="en"><seg>net</seg></tuv>%s</tu>'
    hans, hant = (
        f'<tuv xml:lang="zh-{tag}"><seg>{text}</seg></tuv>' for tag, text in [("CN", "网"), ("TW", "網")]
    )
    Path("a.tmx").write_text(f"<tmx>{unit % (hans + hant)}{unit % hans}</tmx>", "utf-8")
    Path("a.csv").write_text("en,zh-CN,zh-TW\nnet,网,網\nnet,网,\n", "utf-8")
    for name in ("a.tmx", "a.csv"):
        assert [pair.target for pair in read_pairs(CorpusSpec(name), ("en", "zh-Hant")).pairs] == ["網", ""]


def test_a_joiner_at_the_end_of_a_line_is_part_of_the_spelling():
    targets = [f"{number} അവന്\u200d" for number in range(30)]
    Path("a.tsv").write_text("".join(f"he {t[:2]}\t{t}\u200b\n" for t in targets) + "no\t\u200d\n", "utf-8")
    corpus = prepared("a.tsv")
    kept = [corpus.vocabulary.decode(corpus.train.target(i).tolist()) for i in range(len(corpus.train))]
    assert {*kept, *corpus.valid_targets} == {*targets} and corpus.counts[0].empty == 1


@pytest.mark.parametrize("vocab_size", [300, 900])
def test_the_vocabulary_grows_with_the_characters_and_the_pairs_stay(vocab_size):
    chance = random.Random(0)
    words = {chr(0x4E00 + i): "".join(chance.choices("abcdefghijklmnop", k=6)) for i in range(700)}
    lines = [chance.choices(list(words), k=chance.randint(6, 14)) for _ in range(600)]
    Path("a.tsv").write_text(
        "".join(f"{' '.join(map(words.get, a))}\t{''.join(a)}\n" for a in lines), "utf-8"
    )
    with warnings.catch_warnings(action="error"):
        corpus = prepare([CorpusSpec("a.tsv")], None, CorpusSettings(vocab_size=vocab_size), Path("out"))
    assert corpus.counts[0].dropped == 0
    assert all(len(corpus.vocabulary.encode(character)) <= 2 for character in lines[0])


@pytest.mark.parametrize(
    "character", ["&#xB;", "&#11;", "&#0;", "&#x001f;", "&#xD83D;", "&#xFFFE;", "\x0b", "\x1a"]
)
@pytest.mark.filterwarnings("ignore:.*So much garbled text")
def test_a_character_that_xml_forbids_costs_only_its_unit(character):
    unit = '<tu><tuv lang="en"><seg>a&#x20;%d &amp;#xB;</seg></tuv><tuv lang="de"><seg>%s</seg></tuv></tu>\n'
    units = (unit % (number, f"b{character}" if number == 2 else "&#228;") for number in range(1, 6))
    data = f"<tmx>{''.join(units)}</tmx>".encode()
    for size in (1, 7, len(data)):
        chunks = (data[start : start + size] for start in range(0, len(data), size))
        with pytest.warns(DragomanWarning, match="a.tmx, line 2: a unit has an invalid character"):
            pairs = list(read_tmx(chunks, "a.tmx", (None, None)).pairs)
        assert [pair[:3] for pair in pairs] == [(line, f"a {line} &#xB;", "ä") for line in (1, 3, 4, 5)]
    Path("a.tmx").write_bytes(data)
    prepared("a.tmx")
    assert Path("out/dropped.tsv").read_text("utf-8").splitlines()[1].startswith("garbled\ta.tmx\t2\t")
