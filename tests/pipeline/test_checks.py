"""What the checks find in a given pair of texts. No model is run."""

import random
import re
from decimal import Decimal

import pytest
from babel.numbers import format_decimal

from dragoman.decoding.backend import Hypothesis
from dragoman.languages import table
from dragoman.languages.durations import duration_words, from_cldr
from dragoman.languages.notation import respelt
from dragoman.languages.number_words import spelt_values
from dragoman.pipeline.checks.faults import Checker, loops

LANGUAGES = ["en", "de", "fr", "pt", "es", "it", "nl", "ru", "pl", "zh", "ja", "hi"]


def faults(pair, source, translation):
    checker = Checker(*(code or None for code in pair.split("-")))
    found = checker.text_faults(source, translation, (), Hypothesis((), 0, 0, ended=True))
    return [fault.warning for fault in found if fault.warning]


def kinds(*texts):
    return [fault.kind for fault in faults(*texts)]


def random_value(generator):
    digits = "".join(generator.choices("00123456789", k=generator.randint(1, 10)))
    return Decimal(generator.choice("123456789") + digits).scaleb(-generator.choice([0, 0, 1, 2, 3]))


@pytest.mark.parametrize("seed", range(4))
def test_numbers_pass_in_any_two_notations_if_and_only_if_their_values_are_equal(seed):
    generator = random.Random(seed)
    for _ in range(400):
        languages, value = generator.sample(LANGUAGES, 2), random_value(generator)
        other = generator.choice(
            [value, value, value * 10, value * 1000, value + 1, -value, random_value(generator)]
        )
        source, translation = (
            f"A: {format_decimal(each, locale=language)}."
            for each, language in zip((value, other), languages, strict=True)
        )
        is_small_word = max(value, other) <= 20  # It may be spelt out, in a language that is not listed.
        if not is_small_word:
            found = kinds("-".join(languages), source, translation)
            assert found == ["numbers_differ"] * (value != other), (languages, source, translation)


@pytest.mark.parametrize("language", ["de", "fr", "pt", "it", "nl", "hr", "ru", "lb"])
def test_a_pinned_number_is_written_as_its_language_writes_it(language):
    generator = random.Random(language)
    for value in (random_value(generator) for _ in range(200)):
        english, theirs = (format_decimal(value, locale=each) for each in ("en", language))
        assert respelt(english, ("en", language)) == theirs
        assert respelt(re.sub(r"\s", " ", theirs), (language, "en")) == english


@pytest.mark.parametrize(
    ("language", "words", "value"),
    [
        ("en", "two hundred and forty-five thousand", 245_000),
        ("en", "the twentieth", 20),
        ("de", "dreihundertfünfundzwanzig", 325),
        ("de", "siebzehnjähriger", 17),
        ("fr", "quatre-vingt-dix-sept", 97),
        ("pt", "à meia-noite", 12),
        ("fr", "le XIXe siècle", 19),
        ("pt", "duzentos e trinta e dois mil", 232_000),
        ("es", "veintitrés", 23),
        ("it", "quarantadue", 42),
        ("nl", "tweeëntwintig", 22),
        ("zh", "三万五千", 35_000),
    ],
)
def test_numbers_are_read_from_words(language, words, value):
    assert max(spelt_values(words, language)) == value


@pytest.mark.parametrize(
    ("pair", "source", "translation"),
    [
        ("en-de", "1,168,000.5 in 2012", "2012 waren es 1 168 000,5"),
        ("en-de", "180 bills in 2011", "2011 180 Gesetze"),
        ("en-ar", "on 05 May", "في ٥ مايو"),
        ("en-de", "at 7 pm", "um 19 Uhr"),
        ("en-de", "from 7:30 to 9:00 p.m.", "von 19.30 bis 21 Uhr"),
        ("en-fr", "at 7:45 pm", "à 19h45"),
        ("de-en", "um 19:00 Uhr", "at 7 pm"),
        ("en-de", "3 million cats", "3.000.000 Katzen"),
        ("en-de", "3 to 5 billion", "3 bis 5 Milliarden"),
        ("en-pt", "2.5 billion", "2,5 mil milhões"),
        ("en-de", "$1.7m", "1,7 Mio. Dollar"),
        ("en-zh", "3 million cats", "300万只猫"),
        ("en-ja", "25,000 cats in May", "5月に2万5000匹の猫"),
        ("en-ru", "3 million cats and 2 dogs", "3 миллиона кошек и две собаки"),
        ("en-de", "twenty-five cats, 3 dogs", "25 Katzen, drei Hunde"),
        ("en-pt", "the 1960s", "os anos 60"),
        ("en-de", "version 2.10.3 costs 4.50", "Version 2.10.3 kostet 4.50"),
        ("en-de", "It is -5 now.", "Es sind minus 5."),
        ("en-de", "90 feet by 5 square miles", "90 Fuß mal 5 Quadratmeilen"),
        ("en-fr", "£4 or 5% at 60 mph", "4 livres ou 5 pour cent à 60 milles"),
        ("en-de", "He has cold feet.", "Er hat kalte Füße."),
        ("en-de", "Bank of America", "Bank of America"),
        ("en-de", "Spaghetti alla carbonara", "Spaghetti alla carbonara"),
        (
            "en-zh",
            "The committee met on Monday and agreed to the new rules.",
            "委员会周一开会，同意了新规则。",
        ),
        ("-", "Save it as a new file, and close the window when you are done.", "(S VP)"),
    ],
)
def test_a_faithful_translation_passes(pair, source, translation):
    assert kinds(pair, source, translation) == []


@pytest.mark.parametrize(
    ("pair", "source", "translation", "kind"),
    [
        ("en-de", "1,168,000 crimes", "168.000 Verbrechen", "numbers_differ"),
        ("en-de", "2,500 cats", "2,500 Katzen", "numbers_differ"),
        ("en-de", "1.234 times", "1.234 Mal", "numbers_differ"),
        ("en-de", "3 and 3", "3", "numbers_differ"),
        ("en-de", "at 7 am", "um 19 Uhr", "numbers_differ"),
        ("en-de", "3 billion", "3 Billionen", "numbers_differ"),
        ("en-de", "3 million cats", "3 Katzen", "numbers_differ"),
        ("en-de", "three million cats", "drei Milliarden Katzen", "numbers_differ"),
        ("en-zh", "3 million cats", "3万只猫", "numbers_differ"),
        ("en-de", "It is -5 now.", "Es sind jetzt 5.", "numbers_differ"),
        ("en-fr", "Yes.", "Oui 2000", "numbers_differ"),
        ("en-de", "90 feet deep", "90 Meter tief", "units_differ"),
        ("en-de", "a 90-foot wall", "eine 90 hohe Wand", "units_differ"),
        ("en-de", "six feet tall", "sechs Meter hoch", "units_differ"),
        ("en-de", "It costs £4.", "Es kostet 4 €.", "units_differ"),
        ("en-de", "It costs 40.", "Es kostet 40 Euro.", "units_differ"),
        ("en-fr", "at 70 °F", "à 70 °C", "units_differ"),
        ("en-de", "a 5 l jug of 20 oz", "ein 5-l-Krug mit 20 g", "units_differ"),
        ("en-de", "It holds 5 gal.", "Es fasst 5 l.", "units_differ"),
        ("en-de", "It weighs 5 mg.", "Es wiegt 5 g.", "units_differ"),
        ("en-de", "Save as new", "Save as new", "untranslated"),
        ("en-de", "Skip to main content", "Skip to principal content", "untranslated"),
        ("en-pt", "John Smith", "John Smith (em inglês)", "text_added"),
        ("en-de", "Yes.", "Ja, ich hoffe, dass es soweit ist.", "text_added"),
        ("en-de", "It rained all day, so we stayed at home and read.", "Es regnete.", "text_dropped"),
    ],
)
def test_an_unfaithful_one_fails(pair, source, translation, kind):
    assert set(kinds(pair, source, translation)) == {kind}


@pytest.mark.parametrize(
    ("pair", "source", "translation", "differs"),
    [
        ("en-pt", "The trial lasts 3 weeks from today.", "O teste dura 3 meses a partir de hoje.", True),
        ("en-de", "We waited for two hours at the gate.", "Wir warteten zwei Minuten am Tor.", True),
        ("en-ro", "He has lived here for 20 years.", "Locuiește aici de 20 de luni.", True),
        ("en-ru", "It will be ready in 5 days or so.", "Будет готово примерно через 5 недель.", True),
        ("zh-en", "我们在门口等了3小时。", "We waited at the door for 3 days.", True),
        ("en-pt", "Pixels per second", "Pixels por mês", True),
        ("en-pt", "The trial lasts 3 weeks from today.", "O teste dura 3 semanas a partir de hoje.", False),
        ("en-fr", "It will be ready in two weeks.", "Ce sera prêt dans quinze jours.", False),
        ("en-pt", "These days, it takes 3 years.", "Segundo eles, hoje leva 3 anos.", False),
        ("en-pt", "On Mondays we open at this hour.", "Nesse dia abrimos a essa altura.", False),
        ("en-pt", "Meeting minutes", "Ata da reunião", False),
    ],
)
def test_one_unit_of_time_is_not_written_for_another(pair, source, translation, differs):
    assert kinds(pair, source, translation) == ["units_differ"] * differs


@pytest.mark.parametrize("language", [code for code, row in table.LANGUAGES.items() if row.durations])
def test_the_listed_units_of_time_are_those_of_cldr(language):
    for listed, theirs in zip(duration_words(language).values(), from_cldr(language).values(), strict=True):
        assert (listed[0], listed[-1]) == (theirs[0], theirs[-1])


def test_a_warning_names_the_unit_and_quotes_nothing():
    [fault] = faults("en-de", "The lake is 90 ft deep.", "Der See ist 90 Meter tief.")
    assert "feet" in fault.message and "90" not in fault.message


@pytest.mark.slow
def test_no_text_breaks_the_checks():
    generator = random.Random(0)
    parts = [*"0123456789.,:- '万٣²$%°İ\ud800", "million", "feet", "pm", "9" * 5000, "de", "h", "m", "m "]
    for _ in range(1500):
        source = "".join(generator.choices(parts, k=generator.randint(1, 12)))
        assert kinds("en-en", source, source) == [], ascii(source[:80])
        assert "numbers_differ" in kinds("en-de", source, f"{source}; 86421357")


def test_a_loop_counts_only_if_the_source_has_none():
    assert loops([1, 2, 3], [4, *[5, 6] * 5])
    assert loops([1, 2, 3], [5, 6] * 3)
    assert not loops([7, 8] * 5, [4, *[5, 6] * 5])
    assert not loops([1, 2, 3], [4, 5, 6, 9, 4, 5, 6, 8, 4, 5, 6])
