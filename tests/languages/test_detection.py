import lzma
import os
import tempfile

import pytest
from py3langid.langid import MODEL_FILE, LanguageIdentifier
from support.resources import data_file

from dragoman.languages.detection import Odds, can_detect, detect_language, rank_languages
from dragoman.languages.identifier import load_identifier


@pytest.mark.parametrize("language", ["en", "de", "pt"])
def test_news_sentences_are_recognised(language):
    lines = data_file(f"flores/dev.{language}").read_text("utf-8").splitlines()[:50]
    assert {detect_language(line).language for line in lines} == {language}


def test_the_two_scripts_of_chinese_are_told_apart():
    assert detect_language("这个问题我们已经讨论过很多次了，但是还没有结论。").language == "zh-Hans"
    assert detect_language("這個問題我們已經討論過很多次了，但是還沒有結論。").language == "zh-Hant"


def test_a_text_without_letters_has_no_language():
    assert detect_language("12:30 https://example.org/page …") is None


def test_what_can_be_detected():
    assert list(map(can_detect, ["nb", "zh-TW", "pt-BR", "legalese"])) == [True, True, True, False]


@pytest.mark.slow
def test_the_identifier_equals_the_library_s_whatever_the_cache_holds(monkeypatch, tmp_path):
    def check(cache):
        monkeypatch.setenv("DRAGOMAN_CACHE", str(cache))
        ours = load_identifier()
        theirs.set_languages(ours.labels)
        for text in ("Necesito un médico.", "这个问题还没有结论。", "Where is the station?"):
            assert ours.rank(text) == theirs.rank(text)

    theirs = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    (tmp_path / "file").touch()
    check(tmp_path / "file" / "unwritable")
    check(tmp_path)
    [saved] = tmp_path.glob("identifier-*/*")
    os.truncate(saved, 1_000_000)
    check(tmp_path)
    monkeypatch.delattr(lzma, "decompress")
    check(tmp_path)
    saved.unlink()


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Necesito un médico.", "es"),
        ("No entiendo.", "es"),
        ("Do me a favor", "en"),
        ("no refund", "en"),
        ("as described", "en"),
        ("Bom dia", "pt"),
        ("Olá", "pt"),
        ("chegou quebrado", "pt"),
    ],
)
def test_a_served_language_wins_only_a_near_tie_and_the_target_wins_one_with_it(text, language):
    assert rank_languages(text, Odds.of_sources(["pt"], target="en"))[0].language == language
