"""Prefixes, raw output and sampling."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dragoman import DragomanError, Translator
from dragoman.translator import session_of

pytestmark = pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")


@pytest.fixture(scope="module")
def portuguese(firefox_en_pt):
    return Translator(firefox_en_pt, threads=1)


@pytest.mark.slow
@settings(max_examples=12)
@given(
    st.lists(st.sampled_from(["the", "so", "Łódź", "{name}", "5", "王"]), min_size=1, max_size=4, unique=True)
)
def test_any_model_begins_with_the_prefix_and_keeps_each_span_once(any_model, words):
    prefix = " ".join(words)
    found = any_model.translate("Tell {name} that it rains.", prefix=prefix)
    assert found.startswith(prefix) and found.count("{name}") == 1


def test_the_rest_of_the_sentence_follows_the_prefix(portuguese):
    assert portuguese.translate("The car is red.").endswith("vermelho.")
    found = portuguese.details("The car is red. The car is red.", prefix="A viatura ")
    assert [each.translation for each in found.sentences] == ["A viatura é vermelha.", "O carro é vermelho."]
    first = found.sentences[0]
    links = {
        (first.source[slice(*a.source)], first.translation[slice(*a.translation)]) for a in first.alignments
    }
    assert ("car", "viatura") in links


def test_a_prefix_may_be_half_a_word_or_the_whole_sentence(german):
    assert german.translate("The house is red.", prefix="Das Geb").startswith(("Das Gebäude", "Das Gebaeude"))
    assert german.translate("The house is red.", prefix="Das Geb ").startswith("Das Geb ")
    assert german.translate("The house is red.", prefix="Rot ist das Haus.") == "Rot ist das Haus."


def test_raw_output_is_the_models_own(german):
    route, line = session_of(german).route, "Oil costs {price}. It rises."
    engine, vocabulary = route.engine, route.engine.folder.vocabulary
    [[best]] = engine.run([engine.search(route.framing.source(vocabulary.encode(line)), route.framing)])
    assert german.translate(line, raw=True) == vocabulary.decode(best.ids) != german.translate(line)
    with pytest.raises(DragomanError, match="no glossary"):
        german.translate(line, raw=True, glossary={"oil": "Öl"})


def test_samples_depend_on_the_seed_and_the_sentence_alone(portuguese):
    lines = [f"The committee will look at proposal {number} again next week." for number in range(12)]
    first = portuguese.translate(lines, sample_seed=1)
    assert portuguese.translate(lines[::-1], sample_seed=1, batch_size=1) == first[::-1]
    assert portuguese.translate(lines) != first != portuguese.translate(lines, sample_seed=2)
