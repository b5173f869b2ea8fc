"""A term takes the place of the model's own word only where that cannot harm the rest."""

import numpy as np
import pytest

from dragoman import Glossary, Translator
from dragoman.decoding.backend import Hypothesis
from dragoman.pipeline.alignment.links import WordAlignment
from dragoman.pipeline.checks.replacing import may_replace, with_terms_in_place
from dragoman.pipeline.lookup.cache import Query
from dragoman.pipeline.options import Options
from dragoman.pipeline.protection.restoration import read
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
        ("Change area", "Mudar a área", {"área": 0.9}, None),
        ("Change area", "Mudar a área", {"a": 0.8, "área": 0.9}, None),
        ("Change areas", "Mudar de áreas ásperas", {"áreas": 0.9}, None),
        ("Change area", "Mudar de subárea", {"subárea": 0.6}, None),
        ("Change area", "Mudar de área-chave", {"área": 0.9}, None),
        ("Change area", "Zona de área", {"Zona": 0.9, "área": 0.9}, None),
        ("Change area", "Mudar", {}, None),
    ],
)
def test_only_whole_sure_words_with_which_nothing_agrees_are_replaced(
    portuguese, source, text, shares, expected
):
    on_term = np.array([shares.get(word, 0.0) for word in words_of(text)])
    alignment = WordAlignment(word_ranges(source), word_ranges(text), np.stack([1 - on_term, on_term], 1))
    assert with_terms_in_place(attempt_at(portuguese, source, text), alignment) == expected


def test_a_missing_placeholder_takes_a_search(portuguese):
    assert may_replace(attempt_at(portuguese, "Change {name} area", "Mudar X1 de área"))
    assert not may_replace(attempt_at(portuguese, "Change {name} area", "Mudar de área"))


def test_a_term_that_the_model_will_not_copy_leaves_the_rest_as_it_was(portuguese):
    text = "This is made to ensure that the image covers the whole screen."
    plain = portuguese.translate(text)
    [sentence] = portuguese.details(text, glossary={"covers": "cobre"}).sentences
    assert sentence.translation == plain.replace("cubra", "cobre") != plain
    assert sentence.alignments and not sentence.warnings
