import pytest

from dragoman.errors import DragomanError
from dragoman.languages import known_language, language_name, language_tag, normalise_language


@pytest.mark.parametrize(
    "text", ["de", " DE ", "de-AT", "de_DE.UTF-8", "deu_Latn", "ger", "German (Austria)"]
)
def test_spellings_of_one_language(text):
    assert (normalise_language(text), language_name(text)) == ("de", "German")


def test_tags_keep_region_and_script():
    written = ["PT_br", "cmn_hant", "es-419", "sr_RS@latin", "French"]
    assert list(map(language_tag, written)) == ["pt-BR", "zh-Hant", "es-419", "sr-RS", "fr"]


def test_other_labels_pass_but_are_not_known():
    assert [normalise_language(text) for text in ("gsw-CH", "Legalese")] == ["gsw", "legalese"]
    assert (known_language("notes"), language_name("gsw")) == (None, "gsw")


@pytest.mark.parametrize("text", ["", "../de", "de\nfr", "x" * 100])
def test_what_is_no_label_is_refused(text):
    with pytest.raises(DragomanError, match="not a language"):
        normalise_language(text)
