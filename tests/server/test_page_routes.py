"""The routes behind the page's corrections, without a browser."""

import gc

import pytest
from support.servers import EN_DE, until

from dragoman.pipeline.next_words import NextWord, _parted

SMALL = "The house is small."


def ask(server, route, **parameters):
    return server.post(f"/page/{route}", json={"q": SMALL, **EN_DE, **parameters})


def test_other_words_are_whole_and_distinct_with_the_likeliest_first(real, german):
    offers = ask(real, "words", prefix="Das Haus ist ").json()
    words = [each["word"] for each in offers]
    assert words[0] == "klein" and len(set(words)) == len(words) >= 5
    assert all(word.isalpha() for word in words)
    scores = german.score([SMALL] * len(words), [f"Das Haus ist {word}." for word in words])
    assert scores[0] == max(scores)


def test_other_words_show_a_protected_span_and_never_its_placeholder(real):
    offers = ask(real, "words", q="Please visit https://example.org today.", prefix="Besuchen Sie ").json()
    texts = [each["word"] + each["following"] for each in offers]
    assert any("https://example.org" in text for text in texts)
    assert not any("X1" in text.upper() for text in texts)


@pytest.mark.parametrize(
    ("text", "piece", "ended", "offer"),
    [
        ("klein, aber fe", "klein", False, ("klein", ", aber")),
        ("E-Mail.", "E", True, ("E-Mail", ".")),
        ("房子很小。", "房子", True, ("房子", "很小。")),
    ],
)
def test_an_offer_is_parted_into_its_word_and_what_follows(text, piece, ended, offer):
    assert _parted(text, piece, ended) == NextWord(*offer)


def test_other_words_hold_no_wrong_number(real):
    offers = ask(real, "words", q="The house has 15 rooms.", prefix="Das Haus verfügt über ").json()
    assert [each["word"] for each in offers if each["word"].isdigit()] == ["15"]


def test_other_words_never_lengthen_the_word_before(real):
    assert ask(real, "words", prefix="Das Ha").json() == ask(real, "words", prefix="Das Ha ").json()


def test_a_corrected_word_is_complete(real, german):
    assert not german.translate(SMALL, prefix="Das Ha").startswith("Das Ha ")
    assert ask(real, "correction", prefix="Das Ha").json()["translation"].startswith("Das Ha ")


@pytest.mark.parametrize(
    "correction", ["Das Haus", "Ein <b>Gebäude</b>, sagt Łukasz", "Das Haus ist winzig."]
)
def test_a_whole_correction_is_kept_to_the_letter_with_links_and_attention(real, correction):
    sentence = ask(real, "correction", prefix=correction, whole=True).json()
    assert sentence["translation"] == correction
    linked = {index for link in sentence["alignments"] for index in range(*link["translation"])}
    assert linked == {index for index, character in enumerate(correction) if character != " "}
    written = ask(real, "attention", translation=correction).json()["written"]
    assert (written[0]["text"], written[-1]["text"]) == (correction.split()[0], "<end>")
    assert correction.endswith(written[-2]["text"])


@pytest.mark.parametrize(
    ("source", "correction", "kinds"),
    [
        ("It costs 1,500.50 dollars.", "Es kostet 1.500,50 Dollar.", []),
        ("It costs 15 dollars.", "Es kostet fünfzehn Dollar.", []),
        ("It costs 15 dollars.", "Es kostet 51 Dollar.", ["numbers_differ"]),
        ("It is 15 miles away.", "Es ist 15 Kilometer entfernt.", ["units_differ"]),
        ("Hello {name}, see `a1`.", "Siehe `a1`, {name}.", []),
        ("Hello {name}, see `a1`.", "Siehe `a1`, {Name}.", ["text_dropped"]),
        ("Give %s to %s.", "Gib %s weiter.", ["text_dropped"]),
        ("See https://example.com now.", "Siehe jetzt https://example.com.br.", ["text_dropped"]),
        ("The meeting was put off until the end of the following month.", "Vertagt.", ["text_dropped"]),
    ],
)
def test_a_whole_correction_is_checked_as_it_stands(toy, source, correction, kinds):
    sentence = ask(toy, "correction", q=source, prefix=correction, whole=True).json()
    assert [each["kind"] for each in sentence["warnings"]] == kinds


@pytest.mark.parametrize(
    ("route", "parameters", "reason"),
    [
        ("correction", {"prefix": "a\rb"}, "one line"),
        ("correction", {"prefix": "a" * 3000}, "2,000"),
        ("correction", {"q": "42", "prefix": "a"}, "one sentence"),
        ("words", {"target": "en"}, "target language already"),
        ("attention", {"translation": "a " * 3000}, "too long"),
        ("terms", {"add": {"": "a"}}, "glossary"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_reason(toy, route, parameters, reason):
    response = ask(toy, route, **parameters)
    assert response.status_code == 400 and reason in response.text


@pytest.mark.slow
def test_a_pasted_letter_is_translated_whole_and_can_be_corrected(real, german):
    text = "> We are sorry that we are unable\n> to refund your order, because the\n> parcel was opened."
    asked = {"source": "en", "target": "de"}
    shown = real.post("/page/sentences", json={**asked, "q": text}).json()
    [sentence] = shown["sentences"]
    assert shown["translation"] == real.translate(text).json()["translatedText"]
    assert shown["translation"].count("\n> ") == 2
    assert sentence["translation"].replace("\n> ", " ") == german.translate(text[2:].replace("\n> ", " "))
    asked |= {"q": sentence["source"], "prefix": "Leider\n> können"}
    corrected = real.post("/page/correction", json=asked).json()
    assert corrected["source"] == sentence["source"] and corrected["translation"].count("\n> ") == 2
    assert corrected["translation"].startswith("Leider können")
    assert real.post("/page/alternatives", json=asked).json()[0]["translation"] == sentence["translation"]
    assert real.post("/page/words", json=asked).json() and real.post("/page/attention", json=asked).ok


SUN, OWN = "the sun is red", "Zaunkönig 15"


def test_a_correction_counts_for_its_request_alone_and_nothing_of_it_stays(toy, capfd):
    def sentences(**parameters):
        return ask(toy, "sentences", q=f"{SUN}\nthe sun is old", **parameters).json()["sentences"]

    before, secret = sentences(), OWN + " sagt das Wintergoldhähnchen"
    own, _ = sentences(corrections=[[SUN, "x"], [SUN, secret]])
    assert (own["translation"], own["origin"], own["pair"]) == (secret, "person", [SUN, secret])
    assert "numbers_differ" in [each["kind"] for each in own["warnings"]]
    assert sentences() == before and secret not in "".join(capfd.readouterr())
    others = ask(toy, "alternatives", q=SUN, corrections=[[SUN, secret]]).json()
    assert others == ask(toy, "alternatives", q=SUN).json()

    def holders():
        gc.collect()
        held = (each for holder in gc.get_objects() for each in contents(holder))
        return [each for each in held if "Wintergoldhähnchen" in each and each is not secret]

    def contents(holder):
        """The collector does not list a container that holds only strings."""
        for each in gc.get_referents(holder):
            if type(each) is str and each.startswith(OWN):
                yield each
            elif type(each) in (dict, tuple) and not gc.is_tracked(each):
                yield from contents(each)

    assert holders()
    del own
    until(lambda: not holders())


@pytest.mark.parametrize(
    ("corrections", "reason"),
    [
        ([["a", "b"]] * 201, "at most 200 items"),
        ([["a" * 2001, "b"]], "at most 2000 characters"),
        ([["a" * 2000, "b" * 2000]] * 11, "40,000 characters in all"),
        ([["a", 1]], "valid string"),
        ([["a"]], "corrections"),
        ("ab", "valid list"),
    ],
)
def test_corrections_past_the_limits_are_refused(toy, corrections, reason):
    for route in ("sentences", "alternatives", "correction"):
        answer = ask(toy, route, corrections=corrections)
        assert answer.status_code == 400 and reason in answer.json()["error"]
