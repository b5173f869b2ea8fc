"""The real client libraries, each given this server's address."""

import urllib.error

import deepl
import pytest
from deep_translator import LibreTranslator
from deep_translator.exceptions import AuthorizationException
from libretranslatepy import LibreTranslateAPI
from support.servers import WAIT, running

KEY = "right-key"
TEXT = "The house is small & old. It costs 5 €."


@pytest.fixture(scope="module")
def url(real_pairs):
    with running(real_pairs, api_key=KEY) as server:
        yield server.url


@pytest.fixture
def client(url, monkeypatch):
    monkeypatch.setattr(deepl.http_client, "min_connection_timeout", WAIT)
    return deepl.DeepLClient(KEY, server_url=url)


def test_libretranslatepy(url, german):
    api = LibreTranslateAPI(url, api_key=KEY)
    assert api.translate(TEXT, "en", "de") == api.translate(TEXT, "auto", "de") == german.translate(TEXT)
    assert "maison" in api.translate(TEXT, "en", "fr")
    assert api.detect("Das Haus ist klein.")[0]["language"] == "de"
    assert api.languages() == [
        {"code": "en", "name": "English", "targets": ["de", "fr"]},
        {"code": "de", "name": "German", "targets": []},
        {"code": "fr", "name": "French", "targets": []},
    ]
    with pytest.raises(urllib.error.HTTPError, match="403"):
        LibreTranslateAPI(url, api_key="wrong").translate(TEXT, "en", "de")


def test_deep_translator(url, german):
    def translator(key):
        return LibreTranslator(source="en", target="de", api_key=key, custom_url=f"{url}/")

    assert translator(KEY).translate_batch([TEXT, "Thank you."]) == german.translate([TEXT, "Thank you."])
    longest = "…" * 4998  # Nine bytes each in the query string.
    assert translator(KEY).translate(longest) == longest
    with pytest.raises(AuthorizationException):
        translator("wrong").translate(TEXT)


def test_deepl_translates_and_counts(client, german):
    before = client.get_usage().character.count
    one = client.translate_text(
        TEXT, target_lang="DE", formality="prefer_more", model_type="quality_optimized"
    )
    assert (one.text, one.detected_source_lang, one.billed_characters) == (
        german.translate(TEXT),
        "EN",
        len(TEXT),
    )
    assert one.model_type_used == "latency_optimized"
    several = client.translate_text(["Thank you.", "", "🙂"], source_lang="en", target_lang="de")
    assert [each.text for each in several] == [german.translate("Thank you."), "", "🙂"]
    usage = client.get_usage()
    assert usage.character.count == before + len(TEXT) + 11
    assert not usage.any_limit_reached


def test_deepl_lists_languages(client):
    assert [(each.code, each.name) for each in client.get_source_languages()] == [("EN", "English")]
    targets = [(each.code, each.supports_formality) for each in client.get_target_languages()]
    assert targets == [("DE", False), ("FR", False)]


def test_deepl_splitting(client, german):
    def translate(text, how):
        return client.translate_text(text, target_lang="DE", split_sentences=how).text

    assert translate("The house\nis small.", "1") == german.translate("The house\nis small.")
    assert translate("The house\nis small.", "nonewlines") == german.translate("The house is small.")
    assert translate(TEXT, "0") == german.translate(TEXT, split=False)


@pytest.mark.parametrize("kind", ["xml", "html"])
def test_deepl_tags(client, kind):
    text = "<p>The <b id='1'>house</b> of <x>Little River</x> is old.</p><p>Cats &amp; dogs.</p>"
    result = client.translate_text(text, target_lang="DE", tag_handling=kind, ignore_tags=["x"]).text
    assert result.startswith("<p>Das <b id='1'>Haus</b> ")
    assert "<x>Little River</x>" in result
    assert result.count("</p><p>") == 1 and "Hunde" in result and " & " not in result


def test_deepl_errors_say_why(client, url):
    with pytest.raises(deepl.AuthorizationException):
        deepl.DeepLClient("wrong", server_url=url).get_usage()
    for options, reason in [
        ({"target_lang": "JA"}, "English to German, English to French"),
        ({"target_lang": "DE", "formality": "more"}, "formality"),
        ({"target_lang": "DE", "source_lang": "EN", "glossary": "1"}, "no such glossary"),
    ]:
        with pytest.raises(deepl.DeepLException, match=reason):
            client.translate_text(TEXT, **options)
