import string
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragoman.errors import DragomanError
from dragoman.languages.codes import (
    OTHER_SCRIPT,
    best_language,
    is_language,
    is_right_to_left,
    known_language,
    language_fit,
    language_name,
    language_tag,
    normalise_language,
    split_pair,
)


@pytest.mark.parametrize(
    "text", ["de", " DE ", "de-AT", "de_DE.UTF-8", "deu_Latn", "ger", "German (Austria)"]
)
def test_spellings_of_one_language(text):
    assert (normalise_language(text), known_language(text)) == ("de", "de")


@pytest.mark.parametrize(
    ("written", "tag"),
    [
        *[("PT_br", "pt-BR"), ("pb", "pt-BR"), ("pob", "pt-BR"), ("por_Latn", "pt"), ("es-419", "es-419")],
        *[("cmn_hant", "zh-Hant"), ("zt", "zh-Hant"), ("zho_Hans", "zh-Hans"), ("zh_HK", "zh-HK")],
        *[("sr_RS@latin", "sr-Latn-RS"), ("French", "fr"), ("Chinese (Traditional)", "zh-Hant")],
        *[("arb_Arab", "ar"), ("zsm_Latn", "ms"), ("zlm", "ms"), ("nob_Latn", "nb"), ("tgl", "tl")],
        *[("iw", "he"), ("lvs_Latn", "lv"), ("yue_Hant", "yue-Hant"), ("Legalese", "legalese")],
    ],
)
def test_tags_keep_region_and_script(written, tag):
    assert language_tag(written) == tag


@pytest.mark.parametrize(
    ("asked", "ranked", "unfit"),
    [
        ("pt-BR", ["pob", "por", "pt-PT"], ["es", "gl"]),
        ("pt", ["por", "pob"], []),
        ("pt-PT", ["por", "pob"], []),
        ("zh_TW", ["cmn_Hant", "zh-HK", "cmn"], ["cmn_Hans", "zh-CN", "yue"]),
        ("zh-CN", ["cmn_Hans", "cmn"], ["cmn_Hant"]),
        ("es-MX", ["es-419", "es", "es-ES"], []),
        ("no", ["nor", "nob", "nno"], ["da"]),
        ("nb", ["nob", "no"], ["nn"]),
        ("legalese", ["Legalese"], ["en"]),
    ],
)
def test_the_order_of_fits(asked, ranked, unfit):
    fits = [language_fit(asked, offered) for offered in ranked]
    assert fits == sorted(set(fits), reverse=True)
    assert fits[-1] > 0
    assert best_language(asked, [*unfit, *reversed(ranked)]) == ranked[0]
    assert best_language(asked, unfit) is None


def test_a_bare_language_hardly_fits_its_rarer_script():
    assert language_fit("zh-Hant", "zh") == language_fit("sr", "sr-Latn") == OTHER_SCRIPT


def test_names_in_words():
    names = {"de": "German", "pb": "Portuguese (Brazil)", "zt": "Chinese (Traditional)"}
    names |= {"gsw": "Swiss German", "sr@latin": "Serbian (Latin)", "legalese": "legalese", "und": "und"}
    assert {code: language_name(code) for code in names} == names


def test_writing_direction():
    assert all(map(is_right_to_left, ["ar", "he-IL", "fa", "ur", "yi", "dv", "ckb", "az-Arab", "pa-PK"]))
    assert not any(map(is_right_to_left, ["en", "zh", "az", "ar-Latn", "legalese", ""]))


def test_the_direction_of_a_plain_code_is_that_which_langcodes_gives():
    """In capitals, a code is looked up in the library."""
    codes = [a + b for a in string.ascii_lowercase for b in string.ascii_lowercase]
    assert list(filter(is_right_to_left, codes)) == [code for code in codes if is_right_to_left(code.upper())]


def test_headings_are_not_taken_for_rare_languages():
    assert not any(map(known_language, ["notes", "src", "new", "src_text", "gsw"]))
    assert list(map(is_language, ["gsw", "ace_Arab", "notes", "xx", "../de"])) == [True, True] + [False] * 3


def test_pairs_are_split():
    pairs = {"en-de": ("en", "de"), "en-zh_hant": ("en", "zh-Hant"), "pt-BR-de": ("pt-BR", "de")}
    pairs |= {"en-pt-BR": ("en", "pt-BR"), "zh-Hant-en": ("zh-Hant", "en"), "t5-small": None, "en": None}
    assert {text: split_pair(text) for text in pairs} == pairs


@pytest.mark.parametrize("text", ["", "../de", "de\nfr", "x" * 100])
def test_what_is_no_label_is_refused(text):
    with pytest.raises(DragomanError, match="not a language"):
        normalise_language(text)


@given(st.from_regex(r"[a-z]{2,3}([-_]([a-z]{2}|[a-z]{4}|\d{2,3})){0,3}(@latin)?", fullmatch=True))
def test_any_tag_is_stable_and_fits_its_language(text):
    tag = language_tag(text)
    assert language_tag(tag) == tag
    assert language_fit(text, tag) >= language_fit(text, normalise_language(text)) > 0
    assert language_name(text)
    assert is_right_to_left(text) == is_right_to_left(tag)


def test_two_letter_codes_import_no_library():
    code = """from dragoman.languages.codes import *; import sys
language_fit("de", "de"), language_fit("de", "fr"), language_name("DE"), split_pair("en-de")
sys.exit("langcodes" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_locales_code_set_is_no_part_of_its_tag_but_a_files_name_is_no_language():
    locales = ["de_DE.UTF-8", "de_DE.utf8", "de_DE.iso88591", "de_DE.ISO-8859-15@euro", "de_DE.CP1252"]
    assert set(map(language_tag, locales)) == {"de-DE"} and language_tag("ja_JP.eucJP") == "ja-JP"
    assert not any(map(is_language, ["en.txt", "pt_BR.po", "de.json", "en.mp3"]))
