"""Chinese, Japanese, Thai and Armenian: sentences, the spaces between them, and letters under NFKC."""

import io
import random

import pytest
import sentencepiece
from hypothesis import given
from hypothesis import strategies as st

from dragoman.model_store.vocabulary import SentencePieceVocabulary
from dragoman.pipeline import sentences as splitting
from dragoman.pipeline.protection.alphabet import Alphabet
from dragoman.pipeline.protection.protector import Protector
from dragoman.pipeline.protection.restoration import decode
from dragoman.pipeline.sentences import Joiner, find_sentences


def sentences(text, language):
    return [text[start:end] for start, end in find_sentences(text, [], language)]


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("ja", ["「今日は晴れです。」と彼は言った。", "明日は雨？", "はい！"]),
        ("zh", ["他说：“今天很好。”", "价格是3.5元。"]),
        ("th", ["วันนี้อากาศดีมาก ฉันจะไปตลาด"]),
    ],
)
def test_sentences_without_spaces(language, expected):
    assert sentences("".join(expected), language) == expected


@pytest.mark.parametrize(("language", "sentence"), [("zh", "今天天气很好。"), ("en", "Mr. Smith is here. ")])
def test_a_huge_line_is_split_a_window_at_a_time(language, sentence, monkeypatch):
    segment, seen = splitting.sentencex.segment, []
    monkeypatch.setattr(
        splitting.sentencex, "segment", lambda *given: seen.append(len(given[1])) or segment(*given)
    )
    assert sentences(sentence * 5000, language) == [sentence.strip()] * 5000
    assert max(seen) <= 2000 and sum(seen) < 1.1 * len(sentence) * 5000


@given(st.text("ab Z\"'.!?,:;-)1", max_size=12))
def test_the_short_way_for_one_plain_sentence_agrees_with_the_long(tail):
    for line in (f"So{tail}", f'"So{tail}'):
        if splitting._ONE_PLAIN_SENTENCE.fullmatch(line):
            assert sentences(line, "en") == [line]


@pytest.mark.parametrize(
    ("source", "language", "translations", "expected"),
    [
        ("Yes. No.", "zh-Hant", ["是。", "不。"], "是。不。"),
        ("Yes. No.", "ja", ["はい。", "OKです。"], "はい。OKです。"),
        ("Yes. No.", "th", ["ใช่", "ไม่"], "ใช่ ไม่"),
        ("Yes. No.", "ko", ["네.", "아니요."], "네. 아니요."),
        ("是的呀。不是的。", "en", ["Yes.", '"No."'], 'Yes. "No."'),
        ("是的呀。不是的。", "th", ["ใช่", "ไม่"], "ใช่ ไม่"),
        ("Yes.\nNo.", "zh", ["是。", "不。"], "是。\n不。"),
    ],
)
def test_the_space_between_sentences_is_the_targets(source, language, translations, expected):
    output = Joiner(source, language)
    output.add((0, 4), translations[0])
    output.add((len(source) - 4 + source.isascii(), len(source)), translations[1])
    assert output.finish() == expected


@pytest.mark.parametrize("text", ["คำนี้สำคัญ", "ես և դու", "ｶﾀｶﾅ"])
def test_a_languages_own_letters_reach_the_model(text):
    chance, model = random.Random(0), io.BytesIO()
    lines = ["".join(chance.choices(text + "m2 gμ", k=20)) for _ in range(300)]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        vocab_size=30,
        character_coverage=1.0,
        minloglevel=2,
    )
    vocabulary = SentencePieceVocabulary(model.getvalue())
    protector = Protector(Alphabet(vocabulary, 0))
    assert protector.protect(text).model_input.text == text
    assert [each.text for each in protector.protect(f"{text} m² µg").spans] == ["m²", "µg"]
    if text.startswith("ค"):
        assert decode(vocabulary, vocabulary.encode(text), 0) == text
