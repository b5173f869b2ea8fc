import re

import pytest

from dragoman import Translator
from dragoman.pipeline.protection.keywords import find_keywords


@pytest.mark.parametrize(
    ("language", "marked"),
    [
        ("en", "To opt out, reply [STOP]."),
        ("en", "Text [JOIN] to 55555, or reply [STOP], [HELP] or [INFO] anytime."),
        ("en", "Reply [YES] to confirm or [NO] to cancel."),
        ("en", 'Type the word "[DELETE]" below.'),
        ("en", "Your discount code is [WINTER]."),
        ("en", "Use coupon [BLACK FRIDAY] today."),
        ("en", "USE CODE [SUMMER] FOR 10% OFF"),
        ("en", "TEXT [WIN] TO 80085"),
        ("pt", "Responda [SAIR] para cancelar."),
        ("de", "Senden Sie [STOPP] an 12345."),
        ("fr", "Tapez [SUPPRIMER] pour confirmer."),
        ("en", "Do NOT open, and please STOP calling me."),
        ("en", "Please reply IMMEDIATELY, or reply RIGHT NOW."),
        ("en", "Send MONEY now."),
        ("en", "The promo code is WRONG, and the text MUST be short."),
        ("en", "Enter the PASSWORD to continue."),
        ("en", "ENTER PASSWORD TO CONTINUE"),
        ("en", "DO NOT REPLY TO THIS EMAIL"),
        ("pt", "Responda AGORA para ganhar."),
    ],
)
def test_keywords_are_told_from_emphasis(language, marked):
    text = re.sub(r"[\[\]]", "", marked)
    found = [text[start:end] for start, end, _ in find_keywords(text, language)]
    assert found == re.findall(r"\[(.*?)\]", marked)


@pytest.fixture(scope="module")
def portuguese(firefox_en_pt):
    return Translator(firefox_en_pt, threads=1)


@pytest.mark.parametrize("text", ["Reply STOP to unsubscribe.", "Use code SUMMER for 10% off.", "ASAP."])
def test_what_the_bare_model_gets_right_stays_right(portuguese, text):
    assert portuguese.translate(text) == portuguese.translate(text, raw=True)


def test_a_keyword_stays_where_the_model_would_translate_it_and_emphasis_is_translated(portuguese):
    output = portuguese.translate("This is URGENT: reply YES to confirm or NO to cancel.")
    assert re.findall(r"\b[A-Z]{2,}\b", output) == ["URGENTE", "YES", "NO"]
