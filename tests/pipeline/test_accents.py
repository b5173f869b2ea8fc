import io
import random

import pytest
import sentencepiece
from support.resources import data_file

from dragoman import Translator
from dragoman.model_store.vocabulary import SentencePieceVocabulary
from dragoman.pipeline.protection.accents import AccentRestorer, without_accents
from dragoman.text.offsets import OffsetMap
from dragoman.translator import session_of


@pytest.fixture(scope="module")
def portuguese(firefox_pt_en):
    return Translator(firefox_pt_en, threads=1)


def as_read(translator, sentence):
    return session_of(translator).route.searcher._protector.protect(sentence).model_input.text


@pytest.mark.parametrize(
    "written",
    ["ainda não recebi o reembolso", "Não quero.", "Você já pagou?", "NÃO FUNCIONA", "meu endereço mudou"],
)
def test_text_without_its_accents_is_translated_as_with_them(portuguese, written):
    assert portuguese.translate(without_accents(written)) == portuguese.translate(written)


def test_a_common_word_gets_its_accent_among_words_that_have_theirs(portuguese):
    assert as_read(portuguese, "nao sei se ele duvida, é urgente") == "não sei se ele duvida, é urgente"


@pytest.mark.parametrize(
    "sentence", ["Analise o documento.", "Eu negocio o contrato.", "A empresa fabrica carros."]
)
def test_a_verb_is_not_taken_for_its_noun(portuguese, sentence):
    assert portuguese.translate(sentence) == portuguese.translate(sentence, raw=True)


@pytest.mark.parametrize(
    ("written", "word"),
    [
        ("nossos pais já chegaram", "parents"),
        ("a faca não corta", "knife"),
        ("Você tem uma faca?", "knife"),
        ("ele não bebe café", "drink"),
        ("a empresa não fabrica carros", "manufacture"),
        ("o país não está bem", "country"),
        ("não faça isso", "do "),
        ("o bebê não dorme", "baby"),
        ("o cartão não passou", "card"),
    ],
)
def test_the_context_settles_a_spelling_that_is_a_word_both_ways(portuguese, written, word):
    assert word in portuguese.translate(without_accents(written)).lower()


def test_names_spans_terms_and_offsets_stay_as_typed(portuguese):
    text = "Jose nao viu o codigo em `nao` e no site nao.example.com/voce de Sao Paulo."
    result = portuguese.details(text, glossary={"codigo": "voucher"})
    for part in ("Jose ", " not ", "`nao`", "nao.example.com/voce", "Sao Paulo", "voucher"):
        assert part in result.translation
    [sentence] = result.sentences
    links = {
        (text[slice(*each.source)], sentence.translation[slice(*each.translation)])
        for each in sentence.alignments
    }
    assert sentence.source == text and ("Paulo", "Paulo") in links


def test_english_gets_none_from_a_vocabulary_that_it_shares(firefox_en_pt):
    sentence = "The nao voce tambem cafe in Sao Paulo."
    assert as_read(Translator(firefox_en_pt, threads=1), sentence) == sentence


def test_clean_text_is_read_as_it_is(portuguese):
    restorer = AccentRestorer(session_of(portuguese).route.engine.folder.vocabulary)
    lines = data_file("flores/dev.pt").read_text("utf-8").splitlines()
    assert [line for line in lines if restorer.restore(line).edits] == []


@pytest.mark.parametrize("kind", ["unigram", "bpe"])
@pytest.mark.parametrize("common", ["může", "był", "için", "είναι"])
def test_any_language_and_kind_of_vocabulary_will_do(kind, common):
    generator = random.Random(0)
    letters = without_accents(common) + "aeiostn"
    words = ["".join(generator.choices(letters, k=generator.randint(2, 6))) for _ in range(300)]
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(words + [f"{word} {common}" for word in words]), model_writer=model,
        vocab_size=100, hard_vocab_limit=False, model_type=kind, minloglevel=2, num_threads=1,
    )  # fmt: skip
    typed = f"{words[0]} {without_accents(common)}"
    edits = AccentRestorer(SentencePieceVocabulary(model.getvalue())).restore(typed).edits
    assert OffsetMap(typed, edits).text == f"{words[0]} {common}"
