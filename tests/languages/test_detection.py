import pytest
from support.resources import data_file

from dragoman.languages.detection import can_detect, detect_language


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
