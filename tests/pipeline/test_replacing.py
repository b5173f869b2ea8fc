"""A term takes the place of the model's own word only where that cannot harm the rest."""

import numpy as np
import pytest

from dragoman import Glossary, Translator
from dragoman.decoding.backend import Hypothesis
from dragoman.pipeline.alignment.links import WordAlignment
from dragoman.pipeline.checks.replacing import lacks_only_terms, with_terms_in_place
from dragoman.pipeline.checks.retry import hide_missing
from dragoman.pipeline.lookup.cache import Query
from dragoman.pipeline.options import Options
from dragoman.pipeline.protection.restoration import read, restore
from dragoman.pipeline.searching import Attempt
from dragoman.text.words import word_ranges, words_of
from dragoman.translator import session_of


@pytest.fixture(scope="module")
def portuguese(firefox_en_pt):
    return Translator(firefox_en_pt, threads=1)


def attempt_at(translator, source, text):
    query = Query(source, Options(), Glossary({"area": "setor"}))
    plan, protected, ids = session_of(translator).route.protect(query)
    return Attempt(plan, protected, ids, Hypothesis((), 0, 0, ended=True), read(text, protected))


@pytest.mark.parametrize(
    ("source", "text", "shares", "expected"),
    [
        ("Change area", "Mudar de área.", {"área": 0.9}, "Mudar de setor."),
        ("Change areas", "Mudar de áreas", {"áreas": 0.9}, "Mudar de setores"),
        ("Change area", "Mudar de zona grande", {"zona": 0.9, "grande": 0.8}, "Mudar de setor"),
        ("Change area", "Mudar a área", {"área": 0.9}, "Mudar a setor"),
        ("Change area", "Mudar a área", {"a": 0.8, "área": 0.9}, "Mudar a setor"),
        ("Change area", "A área é nova", {"área": 0.9}, None),
        ("Change areas", "Mudar de áreas ásperas", {"áreas": 0.9}, None),
        ("Change area", "Mudar de subárea", {"subárea": 0.6}, None),
        ("Change area", "Mudar de área-chave", {"área": 0.9}, None),
        ("Change area", "Zona de área", {"Zona": 0.9, "área": 0.9}, "Setor"),
        ("Change area", "Zona muda área", {"Zona": 0.9, "área": 0.9}, None),
        ("Change area", "Mudar", {}, None),
    ],
)
def test_only_whole_sure_words_whose_neighbours_can_be_fitted_are_replaced_for_good(
    portuguese, source, text, shares, expected
):
    on_term = np.array([shares.get(word, 0.0) for word in words_of(text)])
    alignment = WordAlignment(word_ranges(source), word_ranges(text), np.stack([1 - on_term, on_term], 1))
    replaced = with_terms_in_place(attempt_at(portuguese, source, text), alignment)
    assert (replaced.text if replaced.is_sure and replaced.text != text else None) == expected


def test_a_missing_placeholder_takes_a_search(portuguese):
    assert lacks_only_terms(attempt_at(portuguese, "Change {name} area", "Mudar X1 de área"))
    assert not lacks_only_terms(attempt_at(portuguese, "Change {name} area", "Mudar de área"))


def test_a_term_that_the_model_will_not_copy_leaves_the_rest_as_it_was(portuguese):
    text = "This is made to ensure that the image covers the whole screen."
    plain = portuguese.translate(text)
    [sentence] = portuguese.details(text, glossary={"covers": "cobre"}).sentences
    assert sentence.translation == plain.replace("cubra", "cobre") != plain
    assert sentence.alignments and not sentence.warnings


TERMS = {
    "workspace": "ateliê",
    "ticket": "chamado",
    "board": "mural",
    "card": "ficha",
    "guest": "convidado",
    "file": "ficheiro",
    "label": "marcador",
    "notification": "alerta",
}


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("Move the card.", "Mova a ficha."),
        ("Add three labels to the card.", "Adicione três marcadores à ficha."),
        ("The guest said that the file was in the workspace.", "que o ficheiro estava no ateliê."),
        ("Guests can open tickets, cards and files.", "abrir chamados, fichas e ficheiros."),
        (
            "The old card was deleted, but the new cards were kept.",
            "excluída, mas as novas fichas foram mantidas.",
        ),
        (
            "The guest's file is in {workspace} and in the workspace.",
            "do convidado está em {workspace} e no ateliê.",
        ),
        ("Drag a card onto a card to link the cards.", "uma ficha para uma ficha para vincular as fichas."),
        ("Workspace Notification Settings", "Configurações de alerta do ateliê"),
        ("This label is red and that notification is new.", "vermelho e esse alerta é novo."),
        (
            "Cards, boards, tickets, labels, files, guests and notifications are stored in Zorbo.",
            "Fichas, murais, chamados, marcadores, ficheiros, convidados e alertas são armazenados no Zorbo.",
        ),
    ],
)
def test_each_term_stands_where_the_models_own_word_did(portuguese, text, right):
    result = portuguese.details(text, glossary=TERMS)
    assert result.translation.endswith(right) and not result.warnings, result.translation


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("It took three days.", "Es dauerte drei Tage."),
        ("Add two eggs at the end of the day.", "Fügen Sie am Ende des Tages zwei Eier hinzu."),
    ],
)
def test_a_short_term_keeps_the_ending_that_the_model_gave_it(german, text, right):
    assert german.translate(text, glossary={"day": "Tag", "egg": "Ei"}) == right


def test_a_compound_is_not_replaced_by_one_of_its_halves(portuguese):
    source, text = "Change area", "Mudarzona"
    alignment = WordAlignment(word_ranges(source), word_ranges(text), np.array([[0.4, 0.6]]))
    assert with_terms_in_place(attempt_at(portuguese, source, text), alignment).text == text


def test_a_terms_placeholder_that_is_written_twice_never_reaches_the_translation(portuguese):
    attempt = attempt_at(portuguese, "Change area", "Mudar de área")
    plan = hide_missing(attempt.plan, attempt)
    protected = session_of(portuguese).route.searcher.input_for(plan).protected
    assert protected.model_input.text == "Change X1"
    assert restore(protected, read("Mudar de X1 X1", protected), None, "pt").text == "Mudar de setor"


def test_a_sentence_with_dozens_of_terms_keeps_its_clauses(portuguese):
    text = ", and ".join(f"the guest moved card {number} to the board" for number in range(101, 113))
    translation = portuguese.details(text, glossary=TERMS).translation
    assert [translation.count(word) for word in ("convidado", "ficha", "mural")] == [12] * 3
