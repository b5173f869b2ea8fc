import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.resources import data_file

from dragoman.text import garbled
from dragoman.text.garbled import find_garbled


def misread(text, codec="cp1252"):
    """As Windows does it, which reads the five bytes that its code page lacks as Latin-1."""
    return "".join(bytes([byte]).decode(codec, "ignore") or chr(byte) for byte in text.encode())


@pytest.mark.parametrize("codec", ["cp1252", "latin-1"])
@pytest.mark.parametrize(
    "text",
    [
        "für", "Österreich", "GRÜN", "déjà vu", "Il va à Paris", "Ele é alto", "não", "coût", "£5", "It’s",
        "5 €", "się", "Dvořák", "Иван", "σπίτι", "הבית", "这座房子", "この家", "Hi 🙂",
    ],
)  # fmt: skip
def test_garbled_text_is_found(text, codec):
    assert find_garbled(misread(text, codec)) and not find_garbled(text)


@pytest.mark.parametrize(
    "text",
    [
        "NÃO", "IRMÃ…", "“AMANHÃ”", "A IRMÃ—ela mesma", "AMANHÃ\xa0de manhã", "MAÇÃ®", "A, Á, Ã…", "„groß“",
        "Spaß…", "«\xa0ÉTÉ\xa0»", "voilà\xa0»", "NESTLÉ’s", "„PÅ“", "HYVÄ”", "Úžasný", "náš…", "ȘI HOTĂRÂ…",
        "\x84Die Kinder\x93",
    ],
)  # fmt: skip
def test_real_words_that_look_like_utf_8_pass(text):
    assert find_garbled(text) is None


@pytest.mark.parametrize(
    "name",
    [
        "flores/dev.pt", "flores/dev.de", "wmt14/newstest2014.en-fr.fr", "wmt14/newstest2013.en-de.de",
        "firefox-real/lt-en.lt", "firefox-real/zh-en.zh",
    ],
)  # fmt: skip
def test_real_text_passes_even_in_capitals_and_is_found_once_garbled(name):
    lines = [line for line in data_file(name).read_text("utf-8").split("\n") if not line.isascii()]
    assert [line for line in lines if find_garbled(line) or find_garbled(f"“{line.upper()}…”")] == []
    sample = lines[:1000]
    assert sum(bool(find_garbled(misread(line))) for line in sample) > 0.95 * len(sample)


@settings(max_examples=300)
@given(st.text("aA ÂÃÄÅÐßàâïð\x80\x9f\xa0¼©€‚Ÿ…”", max_size=14))
def test_the_quick_look_misses_nothing(text):
    assert bool(find_garbled(text)) == bool(re.search(garbled._GARBLED, text))
