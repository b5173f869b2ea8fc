"""An ordinary sentence skips much of the text handling. Each shortcut must give what the long way does."""

import io
import random
import re

import pytest
import sentencepiece
from hypothesis import example, given
from hypothesis import strategies as st

from dragoman import Glossary
from dragoman.model_store.vocabulary import SentencePieceVocabulary
from dragoman.pipeline import sentences
from dragoman.pipeline.lookup.glossary import find_terms
from dragoman.pipeline.options import Options
from dragoman.pipeline.protection import protector
from dragoman.text.words import word_ranges, words_of
from dragoman.translator import session_of


def texts(*parts):
    return st.lists(st.sampled_from(parts), max_size=8).map("".join)


@pytest.fixture(scope="module")
def route(untrained):
    return session_of(untrained).route


@given(
    text=texts(*" \"'().!?-,:1", "a", "I", "No", "rain", "Mr", " it ", "{x}", ":)", "\t", "é"),
    split=st.booleans(),
)
@example(text="a) rain", split=True)
def test_one_plain_sentence_is_split_as_any_text_is(route, text, split):
    quick = list(route.splitter.split(text, Options(split=split)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sentences, "_ONE_PLAIN_SENTENCE", re.compile("(?!)"))
        assert quick == list(route.splitter.split(text, Options(split=split)))


@given(texts(*" ./-AI1", "Reply ", "STOP", "NO", "THE", "the", "Anna", "É", "ÉTÉ", "ДА", "Ա", "{x}"))
def test_a_sentence_without_capitals_is_protected_as_any_other(route, text):
    def protected():
        found = route._protector.protect(text)
        return found._replace(model_input=found.model_input.text)

    quick = protected()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(protector, "has_word_in_capitals", lambda _: True)
        assert quick == protected()


@given(st.text(st.characters(max_codepoint=127)))
def test_ascii_has_the_same_words_beside_any_script(text):
    assert word_ranges(text) == word_ranges(f"{text} é")[:-1]
    assert words_of(text) == [text[start:end] for start, end in word_ranges(text)]


WORDS = texts(" ", " ", "box", "Box", "BOX", "polic", "y", "ies", "es", "s", "S", "’", "'", "_", "é", "猫")


@given(st.lists(WORDS.filter(str.strip), max_size=4), WORDS)
@example(["policy", "box"], "Policies boxes")
def test_no_term_starts_at_a_word_that_is_passed_over(terms, text):
    glossary, text = Glossary({term: term.upper() for term in terms}), "s ".join([*terms, text])
    quick = find_terms(glossary, text)
    glossary._starts = lambda words: range(len(words))
    assert quick == find_terms(glossary, text)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"byte_fallback": True, "vocab_size": 280},
        {"add_dummy_prefix": False},
        {"remove_extra_whitespaces": False, "allow_whitespace_only_pieces": True},
        {"treat_whitespace_as_suffix": True},
        {"split_by_whitespace": False},
        {"control_symbols": ["[CLS]"], "user_defined_symbols": ["<b>"], "unk_piece": "[UNK]"},
        {"denormalization_rule_tsv": "61 62\t58\n"},
    ],
    ids=str,
)
def test_joined_pieces_read_as_sentencepiece_decodes_them(tmp_path, settings):
    generator, model = random.Random(0), io.BytesIO()
    if rules := settings.get("denormalization_rule_tsv"):
        (tmp_path / "rules.tsv").write_text(rules)
        settings = {"denormalization_rule_tsv": str(tmp_path / "rules.tsv")}
    lines = ("".join(generator.choices("abcé  ", k=20)) for _ in range(200))
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=lines, model_writer=model, model_type="bpe", minloglevel=2,
        **{"vocab_size": 20} | settings,
    )  # fmt: skip
    ours = SentencePieceVocabulary(model.getvalue())
    library = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    for _ in range(1000):
        ids = generator.choices(range(max(ours.size - 30, 0), ours.size), k=generator.randint(0, 5))
        assert ours.decode(ids) == ours.decode([*ids, ours.size]) == library.decode(ids)
