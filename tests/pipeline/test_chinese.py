"""Firefox's real Chinese vocabularies under constructed weights, and its real output from other languages."""

import struct

import icu
import pytest
import sentencepiece
from hypothesis import given
from hypothesis import strategies as st
from support import marian
from support.resources import data_file

from dragoman import Translator
from dragoman.decoding.backend import Hypothesis
from dragoman.decoding.native.lexicon import pack_lexicon
from dragoman.languages.codes import is_own_letter
from dragoman.languages.table import LANGUAGES
from dragoman.model_store.folder import SHORTLIST, ModelFolder
from dragoman.model_store.marian.importing import import_marian
from dragoman.model_store.tensors import read_tensors
from dragoman.pipeline.checks.faults import Checker
from dragoman.pipeline.lookup.glossary import Term
from dragoman.pipeline.protection.alphabet import Alphabet
from dragoman.pipeline.protection.full_width import widen_punctuation
from dragoman.pipeline.protection.protector import Pin, Protector
from dragoman.pipeline.protection.restoration import read, restore
from dragoman.pipeline.sentences import find_sentences

pytestmark = pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")
FREQUENT = 50


def lines(name):
    return data_file(f"firefox-real/{name}").read_text("utf-8").splitlines()


def constructed(folder, pair, size, names):
    """With a lexicon that allows only the frequent ids."""
    settings = marian.SETTINGS | {"dim-vocabs": [size, size], "tied-embeddings-all": len(names) == 1}
    files = {name: data_file(f"firefox-real/vocabularies/{name}").read_bytes() for name in names}
    files[f"model.{pair}.npz"] = marian.as_npz(settings, marian.random_tensors(settings))
    files[f"lex.50.50.{pair}.s2t.bin"] = struct.pack("<7Q", 0xF11A48D5013417F5, 0, FREQUENT, 50, 1, 0, 0)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    import_marian(folder, pair, folder / "model")
    return ModelFolder.open(folder / "model")


@pytest.fixture(scope="module")
def zh_en(tmp_path_factory):
    return constructed(tmp_path_factory.mktemp("zh-en"), "zhen", 64_000, ["vocab.zhen.spm"])


@pytest.fixture(scope="module")
def en_zh(tmp_path_factory):
    names = ["srcvocab.enzh.spm", "trgvocab.enzh.spm"]
    return constructed(tmp_path_factory.mktemp("en-zh"), "enzh", 32_000, names)


def protector(folder):
    direction = folder.config.directions[0]
    alphabet = Alphabet(folder.vocabulary, folder.config.tokens.unknown, direction.source)
    return Protector(alphabet, direction.target)


def test_no_chinese_character_is_hidden_from_the_model(zh_en):
    protect = protector(zh_en).protect
    assert zh_en.vocabulary.source_piece(zh_en.vocabulary.encode("钾")[-1]) == "<0xBE>"
    assert protect("香蕉含有钾。").model_input.text == "香蕉含有钾。"
    hidden = "".join(span.text for line in lines("zh-en.zh") for span in protect(line).spans)
    assert not any(map(icu.UnicodeSet("[:Han:]").contains, hidden))
    assert [span.text for span in protect("他去了Москва和Łódź。").spans] == ["Москва", "Łódź"]


def test_chinese_in_an_english_source_is_still_kept(en_zh):
    assert [span.text for span in protector(en_zh).protect("It says 防火墙 here.").spans] == ["防火墙"]


@pytest.mark.parametrize(
    "language",
    [*(code for code, row in LANGUAGES.items() if row.letters), "ja", "ko", "ru", "hi", "th", "kn"],
)
def test_a_language_s_own_letters_are_those_of_icu(language):
    small = {each for each in icu.LocaleData(language).getExemplarSet() if len(each) == 1 and each.isalpha()}
    own = [each for each in small if not (each.isascii() or each.isupper())]
    assert own and all(is_own_letter(each, language) for each in own)
    assert not any(is_own_letter(each, language) for each in "ŵא€")


def test_a_script_s_own_digits_and_marks_count_too():
    assert all(map(is_own_letter, "،۴১׳", ("ar", "fa", "bn", "he"))) and not is_own_letter("১", "ar")


def test_a_term_is_judged_by_the_vocabulary_that_must_write_it(en_zh):
    sentence, terms = "Open the firewall now.", [Term(9, 17, "防火墙", False)]
    protected = protector(en_zh).protect(sentence, terms)
    assert protected.model_input.text == sentence
    assert read("现在打开防火墙。", protected).fulfils(protected)
    # The source's vocabulary cannot read it, so a retry that puts it there needs a placeholder.
    pinned = protector(en_zh).protect(sentence, terms, [Pin(9, 17, "防火墙")])
    assert pinned.model_input.text == "Open the X1 now."
    assert restore(pinned, read("现在打开 X1 。", pinned), None, "zh").text == "现在打开防火墙。"


@pytest.mark.slow
def test_a_whole_translation_has_the_term_and_wide_marks(en_zh):
    translation = Translator(en_zh.path).translate("Open the firewall.", glossary={"firewall": "防火墙"})
    assert "防火墙" in translation and "X1" not in translation and not set(",:;?") & set(translation)


def test_the_lexicon_allows_the_tokens_that_really_are_frequent(en_zh):
    pieces = sentencepiece.SentencePieceProcessor(str(en_zh.path / "target.spm"))
    scored = [token for token in range(len(pieces)) if pieces.get_score(token) < 0]
    commonest = set(sorted(scored, key=pieces.get_score)[-FREQUENT:])
    stored, _ = read_tensors(en_zh.path / SHORTLIST)
    assert set(stored["frequent"]) == commonest
    assert set(pack_lexicon(en_zh)["lexicon.targets"]) == {*commonest, pieces.eos_id()}


@pytest.mark.parametrize(
    "expected",
    [
        ["这是第一句话。", "“这是第二句话。”"],
        ["“这是第一句话。”", "“这是第二句话？”", "他没有回答。"],
        ["这是第一句话。", '"这是第二句话。"', '"这是第三句话。"', "完了。"],
        ["他说：“她问：‘好吗？’”", "‘好。’"],
    ],
)
def test_a_quotation_mark_goes_with_its_own_sentence(expected):
    text = "".join(expected)
    assert [text[start:end] for start, end in find_sentences(text, [], "zh")] == expected


@pytest.mark.parametrize(
    ("language", "written", "expected"),
    [
        ("zh", "去年,他说:“你好吗?” 好!", "去年，他说：“你好吗？” 好！"),
        ("zh", "价格是1,000元, 时间是7:30;别迟到.", "价格是1,000元，时间是7:30；别迟到。"),
        (
            "zh",
            "美国航天局 (NASA) 成立于1958年(大约,是吗?)",
            "美国航天局（NASA）成立于1958年（大约，是吗？）",
        ),
        ("zh", "这是NASA,对吗?", "这是NASA，对吗？"),
        ("zh", "他写了Hello, world和f(x) :-)", "他写了Hello, world和f(x) :-)"),
        ("zh", "Hello, world!", "Hello, world!"),
        ("ja", "本当ですか?(はい)", "本当ですか？（はい）"),
        ("ko", "정말요? 네, 漢字.", "정말요? 네, 漢字."),
    ],
)
def test_marks_are_as_wide_as_the_language_writes_them(en_zh, language, written, expected):
    protected = protector(en_zh).protect("Some text.")
    assert restore(protected, read(written, protected), None, language).text == expected


def test_a_protected_span_keeps_its_own_marks(en_zh):
    protected = protector(en_zh).protect("See https://example.org/a?b=1,2 now, please.")
    restored = restore(protected, read("请查看X1,谢谢。", protected), None, "zh")
    assert restored.text == "请查看https://example.org/a?b=1,2，谢谢。"


@given(st.text("好a1 ,:;!?().-", max_size=14))
def test_widening_keeps_every_place(text):
    assert len(widen_punctuation(text, LANGUAGES["zh"].full_width)) == len(text)


def flags(source, translation, language):
    faults = Checker(language, "en").text_faults(source, translation, [], Hypothesis((), 0, 0, ended=True))
    return [fault.name for fault in faults if fault.warning]


@pytest.mark.parametrize(
    ("language", "source", "translation", "expected"),
    [
        ("lt", "Jis gimė 2016 m. Vilniuje.", "He was born in Vilnius in 2016.", []),
        ("lt", "Bokštas yra 326 m aukščio.", "The tower is 326 feet high.", ["units_differ"]),
        ("lt", "Bokšto aukštis yra 326 m.", "The tower is 326 metres high.", []),
        ("zh", "它建于 19 世纪 30 年代。", "It was built in the 1830s.", []),
        ("zh", "它建于 19 世纪 30 年代。", "It was built in the 1930s.", ["numbers_differ"]),
    ],
)
def test_years_are_read_as_years(language, source, translation, expected):
    assert flags(source, translation, language) == expected


@pytest.mark.parametrize(("language", "output"), [("zh", "bergamot-base"), ("lt", "bergamot-tiny")])
def test_the_checks_pass_nearly_all_of_firefox_s_own_output(language, output):
    pairs = list(zip(lines(f"{language}-en.{language}"), lines(f"{language}-en.{output}.en"), strict=True))
    assert sum(bool(flags(*pair, language)) for pair in pairs) < 0.015 * len(pairs)
