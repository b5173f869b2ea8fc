"""Real models' own mistakes, and what comes out in their place."""

import re

import pytest

from dragoman import DragomanWarning, Translator
from dragoman.decoding.backend import Hypothesis
from dragoman.pipeline.lookup.cache import Query
from dragoman.pipeline.options import Options
from dragoman.pipeline.protection.protector import ProtectedSentence, ProtectedSpan
from dragoman.pipeline.protection.restoration import read, restore
from dragoman.pipeline.searching import Attempt
from dragoman.text.offsets import OffsetMap
from dragoman.translator import session_of

CITY = "The city has 2,000,500 inhabitants."
FLIGHT = "The history of a link that overcomes far more than a distance of 8,733 kilometres."


@pytest.fixture(scope="module")
def into(german, t5_small, firefox_en_pt, firefox_pt_en):
    return {
        "de": german,
        "fr": Translator(t5_small, target="fr", threads=1),
        "pt": Translator(firefox_en_pt, threads=1),
        "en": Translator(firefox_pt_en, threads=1),
    }


def run(translator, text, **options):
    return next(session_of(translator, **options).texts([text]))


@pytest.mark.parametrize(
    ("target", "text", "right"),
    [
        ("de", CITY, r" 2\.000\.500 Einwohner"),
        ("pt", FLIGHT, r" 8\.733 quilômetros"),
        ("de", "The lake is 90 feet deep.", "90 Fuß"),
        ("de", "It weighs 10 kg and costs €5 or £4.50.", "£4,50|4,50 (£|Pfund)"),
        ("pt", "It cost £2,500 last week.", r"£2\.500"),
        ("fr", "No.", r"^Non\.$"),
        ("pt", "John Smith", "^John Smith$"),
        ("de", "Save as new", "(?i)speicher"),
        ("de", "Skip to main content", "Hauptinhalt"),
        ("de", "Please read the SAFETY INSTRUCTIONS before you start.", r"Sie die SICHERHEITS[A-Z]+\W+[a-z]"),
        ("pt", "Please read the SAFETY INSTRUCTIONS before you start.", "as INSTRUÇÕES DE SEGURANÇA antes"),
        ("de", "It weighs 10\u00a0kg.", "10\u00a0kg"),
        ("pt", "It is 2.5\u202fmiles, see Fig.\u00a03.", "2.5\u202fmilhas.*\u00a03"),
        ("de", "Open Settings › Privacy › Cookies.", "Einstellungen › Datenschutz › Cookies"),
        ("pt", "Open Settings › Privacy › Cookies.", "Configurações › Privacidade › Cookies"),
        ("pt", "Read pages 3–5 — they are “good”.", "3–5 — .*“bo[an]s”"),
        ("pt", "He finished in 37th place.", "37º lugar"),
    ],
)
def test_what_the_bare_model_gets_wrong_is_fixed(into, target, text, right):
    result = into[target].details(text)
    assert re.search(right, result.translation) and not result.warnings, result.translation
    assert not re.search(right, run(into[target], text, raw=True).translation)


@pytest.mark.parametrize(
    ("target", "text", "right"),
    [
        ("de", "The train leaves at 7 pm.", "19 Uhr"),
        ("de", "Spaghetti alla carbonara", "^Spaghetti alla carbonara$"),
        ("fr", "Google Chrome", "^Google Chrome$"),
        ("de", "WARNING: the street is LARGE.", "^WARNUNG: .* GROSS.$"),
        ("pt", "DO NOT OPEN the SWIFT file, said NASA.", "^NÃO ABRA o arquivo SWIFT, disse a NASA"),
        ("en", "Ele chegou em 2º lugar na Índia.", "(2nd|second) .*India"),
    ],
)
def test_what_is_right_gives_no_warning(into, target, text, right):
    result = into[target].details(text)
    assert re.search(right, result.translation) and not result.warnings, result.translation


@pytest.mark.parametrize("target", ["de", "fr", "pt"])
def test_a_sentence_full_of_spans_keeps_them_in_order_and_gains_nothing(into, target):
    result = into[target].details("Hi {name}, the “naïve” café in Łódź costs ₹50 — see https://x.org/a.")
    pattern = r"\w+ \{name\}, .*[“„«] ?naïve ?[”“»].* Łódź \w+ ₹50 [—–] \w+ https://x\.org/a\."
    assert re.fullmatch(pattern, result.translation) and not result.warnings, result.translation


def test_a_loop_is_searched_again(german):
    text = "ha " * 40
    assert run(german, text, raw=True).translation.count("ha") > 45
    result = german.details(text)
    assert re.fullmatch(r"(?i)(ha\W*){2,6}", result.translation)
    assert [notice.kind for notice in result.warnings] == ["looping"]


@pytest.mark.parametrize(
    ("worse", "better"),
    [("Das ist gut.", "Das ⁇ X1."), ("Das ⁇ X1.", "X1 ist X1."), ("X1 ist X1.", "X1 ist 77.")],
)
def test_a_missing_span_is_worst_then_a_lost_letter_then_a_repeated_span(german, worse, better):
    route = session_of(german).route
    plan, protected, ids = route.protect(Query("{name} is good.", Options()))
    worse, better = (
        Attempt(plan, protected, ids, Hypothesis((), 0, 0, ended=True), read(text, protected))
        for text in (worse, better)
    )
    for first, second in ((worse, better), (better, worse)):
        assert route.retrier.better(route.checker.check(first), second).attempt == better


@pytest.fixture
def searches(monkeypatch):
    """Call it with a translator, to get the list of the plans that it will search."""

    def watch(translator):
        searcher, plans = session_of(translator).route.searcher, []
        search = searcher.search
        monkeypatch.setattr(searcher, "search", lambda given: plans.append(given.plan) or search(given))
        return plans

    return watch


def test_a_model_that_guesses_is_searched_once_and_the_user_is_told(untrained, searches):
    plans = searches(untrained)
    result = untrained.details("Tell {name} that the 4,711 trees are here.")
    assert len(plans) == 1 and result.translation.count("{name}") == 1
    assert {"numbers_differ", "span_placed"} <= {notice.kind for notice in result.warnings}


@pytest.mark.parametrize("retries", [1, 2, 3])
def test_no_plan_is_searched_twice_and_none_beyond_the_budget(untrained, searches, with_budget, retries):
    plans = searches(untrained)
    with with_budget(untrained, retries):
        untrained.details("The 4,711 trees are here.")
    assert len(set(plans)) == len(plans) == 1 + retries


@pytest.mark.parametrize("retries", [0, 1])
def test_no_number_changes_in_silence_whatever_the_budget(into, with_budget, retries):
    numbers = [f"{7919 * seed**5:,}" for seed in range(2, 32)]
    with with_budget(into["pt"], retries):
        results = into["pt"].details([f"We need {number} tonnes before we begin." for number in numbers])
    for number, result in zip(numbers, results, strict=True):
        assert re.sub(r"\D", "", result.translation) == number.replace(",", "") or result.warnings
    assert any(result.warnings for result in results) == (retries == 0)


def test_a_letter_that_no_retry_replaced_is_left_out_and_warned_of(into, with_budget):
    with with_budget(into["fr"], 0):
        result = into["fr"].details("Isaiah sings in the church at Christmas.")  # Isaïe
    assert "⁇" not in result.translation and "left out" in result.warnings[0].message


def test_what_cannot_be_fixed_is_kept_and_told_with_its_place(german):
    text = "The hotel was clean and the staff were friendly, but our room was noisy and the bed was hard."
    with pytest.warns(DragomanWarning, match="line 2: The translation is far shorter"):
        output = german.translate(f"Hello.\n{text}")
    assert output.endswith(run(german, text, raw=True).translation)


def test_a_prefix_is_kept_even_if_it_is_what_fails(german):
    assert re.match(r"In der Stadt .*\b2\.000\.500", german.translate(CITY, prefix="In der Stadt "))
    with pytest.warns(DragomanWarning, match="numbers differ"):
        assert german.translate(CITY, prefix="Die 77 Städte ").startswith("Die 77 Städte ")


def test_samples_are_drawn_again_and_stay_samples(into):
    drawn = [run(into["pt"], FLIGHT, sample_seed=seed) for seed in range(6)]
    assert all("8.733" in each.translation or each.warnings for each in drawn)
    assert len({each.translation for each in drawn if not each.warnings}) > 2
    assert drawn[0] == run(into["pt"], FLIGHT, sample_seed=0)


def test_no_alternative_changes_a_number(german):
    [sentence] = german.details(CITY, n_best=6).sentences
    assert sentence.alternatives and sentence.translation == german.translate(CITY)
    assert {re.sub(r"\D", "", each.translation) for each in sentence.alternatives} == {"2000500"}


def test_a_fixed_sentence_does_not_depend_on_its_neighbours(german):
    lines = [CITY, "Save as new", "It rains.", "The lake is 90 feet deep."]
    assert german.translate(lines) == [german.translate(line) for line in lines]


def test_both_halves_are_checked_through_english(firefox_defaults):
    translator = Translator(source="pt", target="de", threads=1)
    assert " 2.000.500 " in translator.translate("A cidade tem 2.000.500 habitantes.")
    assert "90 Fuß" in translator.translate("O lago tem 90 pés de profundidade.")


def test_the_models_own_word_order_counts_for_a_term(german):
    output = german.translate("The virus can spread quickly.", glossary={"spread": "sich ausbreiten"})
    assert "sich schnell ausbreiten" in output


@pytest.mark.parametrize(
    ("term", "text", "counts"),
    [
        ("sich ausbreiten", "Es breitet sich schnell aus.", True),
        ("sich ausbreiten", "Es hat sich schnell ausgebreitet.", True),
        ("sich ausbreiten", "Es beginnt, sich auszubreiten.", True),
        ("sich ausbreiten", "Wir wollen die Decke ausbreiten.", False),
        ("sich ausbreiten", "Es verbreitet sich.", False),
        ("sich ausbreiten", "Es kann sich schnell ausbreiten.", True),
    ],
)
def test_a_term_may_be_parted_by_grammar(term, text, counts):
    protected = ProtectedSentence(
        "x", OffsetMap("x"), (ProtectedSpan((0, 1), term, term, term=True, ending=2),)
    )
    draft = read(text, protected)
    assert draft.fulfils(protected) == counts
    assert not counts or restore(protected, draft, None, None).text == text
