import csv

import pytest
from support.resources import data_file

from dragoman.corpus.cleaning import CorpusSettings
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
