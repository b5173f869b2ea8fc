"""Letters that t5-small's vocabulary lacks."""

import re
from collections import Counter

import pytest
from support.resources import data_file

from dragoman.model_store.locate import locate
from dragoman.pipeline.protection.alphabet import Alphabet
from dragoman.pipeline.protection.unknown_tokens import UNKNOWN_CHARACTER, UnknownFiller


@pytest.fixture(scope="module")
def spelling(t5_small):
    folder = locate(t5_small)
    return folder.vocabulary, folder.config.tokens.unknown


def damaged(word, alphabet):
    return "".join(UNKNOWN_CHARACTER if alphabet.unknown_characters(letter) else letter for letter in word)


@pytest.mark.parametrize(
    ("language", "name", "letters"),
    # FLORES played no part in the choice of the stems.
    [("de", "flores/dev.de", "ÄÖ"), ("de", "flores/test.de", "ÄÖ"), ("fr", "multi30k/train.fr", "œëïÀÇÊ")],
)
def test_nearly_every_word_of_a_corpus_is_filled_and_none_wrongly(spelling, language, name, letters):
    alphabet, filler = Alphabet(*spelling), UnknownFiller(*spelling, language)
    words = Counter(re.findall(r"[^\W\d_]+", data_file(name).read_text("utf-8")))
    filled = {
        word: filler.fill("so " + damaged(word, alphabet))[3:] for word in words if set(word) & set(letters)
    }
    assert not [word for word, result in filled.items() if result != word and UNKNOWN_CHARACTER not in result]
    right = sum(words[word] for word, result in filled.items() if result == word)
    assert right > 0.93 * sum(words[word] for word in filled)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("de", "Ölpreise, Älteste, Öko-Äpfel, ÄNDERUNG, PRÄSIDENT"),
        ("fr", "À midi, Ça, Êtes-vous, œuvre, belle-sœur, coïncidence, CŒUR"),
        ("ro", "Și Țările, Ștefan, Ținta, Ăsta"),
        (None, "Öffentlichkeit, Ähnliche, Änderungen"),
    ],
)
def test_the_rest_of_a_word_settles_its_letter(spelling, language, text):
    assert UnknownFiller(*spelling, language).fill(damaged(text, Alphabet(*spelling))) == text


@pytest.mark.parametrize(("language", "text"), [("de", "⁇xyz, Dvo⁇ák, SP⁇"), ("fr", "3 ⁇ 4"), ("en", "⁇ is")])
def test_a_word_that_settles_nothing_is_left(spelling, language, text):
    assert UnknownFiller(*spelling, language).fill(text) == text


@pytest.mark.parametrize(
    ("word", "near"),
    [
        ("Łódź", "Lódz"),
        ("Zoë", "Zoe"),
        ("m²", "m2"),
        ("Acme™", "Acme"),
        ("₹50", "50"),
        ("½", "1/2"),
        ("你好", ""),
    ],
)
def test_a_stand_in_is_the_nearest_spelling(spelling, word, near):
    assert Alphabet(*spelling).fold(word) == near
