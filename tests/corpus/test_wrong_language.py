import csv

import pytest
from support.resources import data_file

from dragoman.corpus.cleaning import CorpusSettings, index_pairs
from dragoman.corpus.familiarity import familiar_shares, known_runs
from dragoman.corpus.prepare import prepare
from dragoman.corpus.readers import CorpusSpec

pytestmark = pytest.mark.slow


def captions(language):
    return data_file(f"multi30k/train.{language}").read_bytes().splitlines()


def dropped(folder, pairs, suffixes=("en", "de"), **settings):
    """The reason for each line number."""
    paths = [folder / f"corpus.{suffix}" for suffix in suffixes]
    for path, side in zip(paths, zip(*pairs, strict=True), strict=True):
        path.write_bytes(b"\n".join(side))
    settings = CorpusSettings(vocab_size=500, max_ratio=0, drop_overlap=False, **settings)
    prepare([CorpusSpec(*map(str, paths))], None, settings, folder / "out")
    with (folder / "out/dropped.tsv").open(encoding="utf-8") as file:
        return {int(row["line"]): row["reason"] for row in csv.DictReader(file, delimiter="\t")}


def test_copies_other_languages_and_an_invalid_byte_cost_only_their_own_pairs(tmp_path):
    en, de, fr = (captions(language)[5000:5700] for language in ("en", "de", "fr"))
    targets = [*de[:600], *en[600:650], *fr[650:]]
    targets[599] = b"Ein \xff Hund."
    pairs = [*zip(en, targets, strict=True), (b"New York Times", b"New York Times")]
    found = dropped(tmp_path, pairs)
    assert (min(found), found[600]) == (600, "garbled") and len(pairs) not in found
    assert [found[line] for line in range(601, 651)] == ["untranslated"] * 50
    assert [found.get(line) for line in range(651, 701)].count("in the wrong language") >= 48
    assert dropped(tmp_path, pairs, drop_untranslated=False, drop_wrong_language=False) == {600: "garbled"}


@pytest.mark.filterwarnings("ignore:.*only learn to copy")
def test_copies_are_kept_where_copying_is_the_task(tmp_path):
    en = captions("en")[:100]
    assert not dropped(tmp_path, [(line, line) for line in en], ("src", "tgt"))
    corrected = [(line.lower() if number % 4 else line, line) for number, line in enumerate(en)]
    assert not dropped(tmp_path, corrected, ("typed.en", "en"))


@pytest.mark.parametrize("suffixes", [("en", "de"), ("src", "tgt")])
def test_foreign_lines_are_found_on_either_side_among_thousands(tmp_path, suffixes):
    en, de, fr = (captions(language)[:3000] for language in ("en", "de", "fr"))
    en[:300], de[1000:1020], de[2000:2020] = fr[:300], fr[1000:1020], en[2500:2520]
    found = dropped(tmp_path, list(zip(en, de, strict=True)), suffixes, drop_duplicates=False)
    wrong = {*range(1, 301), *range(1001, 1021), *range(2001, 2021)}
    assert found.keys() <= wrong and len(found) >= 0.97 * len(wrong)


def test_copies_go_even_if_they_are_most_of_a_translation_but_not_from_unnamed_corrections(tmp_path):
    en, de = captions("en")[:100], captions("de")[:100]
    assert dropped(tmp_path, list(zip(en, [*de[:30], *en[30:]], strict=True))).keys() == {*range(31, 101)}
    corrected = [(line.lower() if number % 4 else line, line) for number, line in enumerate(en)]
    assert not dropped(tmp_path, corrected, ("src", "tgt"))


def test_a_stray_byte_in_ascii_is_not_taken_for_a_code_page(tmp_path):
    en, de = captions("en")[:1500], captions("de")[:1500]
    en[3] += b" \xe9"
    en[-1] += " at the café".encode() * 2
    assert dropped(tmp_path, list(zip(en, de, strict=True))) == {4: "garbled"}


def test_familiar_shares_equal_a_plain_count(tmp_path):
    path = tmp_path / "a.tsv"
    path.write_text("en\tde\nfirst\terste\nThe dog runs\tDer Hund läuft\n\tleer\nno\tnein\n", "utf-8")
    index = index_pairs([CorpusSpec(str(path))], [], (None, None), tmp_path / "pairs", 0)
    samples, text = ("the dog sleeps", "ein hund läuft"), index.text.read_bytes().lower() + bytes(4)
    shares = familiar_shares(index, range(1, 4), [known_runs([sample]) for sample in samples])
    for row, (source, target) in zip(shares, index.texts_at([1, 2, 3]), strict=True):
        start = text.index(f"\n{source}\t{target}\n".lower().encode()) + 1
        for share, side, sample in zip(row, (source, target), samples, strict=True):
            size = len(side.encode()) + 1
            count = sum(text[i : i + 4] in sample.encode() for i in range(start, start + size))
            assert share == pytest.approx(count / size)
            start += size


def test_the_language_that_was_named_stays_even_as_a_minority(tmp_path):
    en, de, fr = (captions(language)[:200] for language in ("en", "de", "fr"))
    found = dropped(tmp_path, list(zip(en, [*de[:80], *fr[80:]], strict=True)))
    assert min(found) > 80 and len(found) > 115
