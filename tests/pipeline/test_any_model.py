"""What must hold by construction, however badly a model is trained."""

import re
import unicodedata
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.marked import parse, show
from support.models import random_model, random_weights, variant

from dragoman import Translator
from dragoman.pipeline.alignment import tags
from dragoman.pipeline.alignment.links import WordAlignment
from dragoman.pipeline.checks.retry import MOST_RETRIES
from dragoman.pipeline.results import SentenceResult
from dragoman.pipeline.sentences import LONGEST_SENTENCE, LONGEST_UNSPLIT
from dragoman.text.segment import Mark
from dragoman.text.words import word_ranges
from dragoman.translator import session_of

pytestmark = pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")

BREAKS = "\t\n\v\f\r\x1c\x1d\x1e\x85\u2028\u2029"
SPANS = [
    "https://a.example/x?y=1&z=(2)", "www.b.example/p", "me@c.example", "`rm -rf. Go`", "{name}", "{{dir}}",
    "${home}", "%1$d", "%s", "%(user)s", "🙂", "👩🏽‍🚀", "🇩🇪", "<br>", "&amp;", r"C:\dir\a.txt", "{n}",
]  # fmt: skip
WORDS = [
    "the",
    "Tree",
    "is",
    "here.",
    "So",
    "not,",
    "and",
    "What?",
    "LOUD",
    "7",
    "(it)",
    "Zoë",
    "m²",
    "你好",
    "–",
    "…",
]
AWKWARD = BREAKS + ' ..!?"“”`%{}<>\\-aeTX1ë\u0301\u200b\xa0\x00\ufffc\ufff9\ufffd⁇🙂中。\ud800'
texts = st.lists(st.sampled_from([*AWKWARD, *WORDS, *SPANS]) | st.characters(), max_size=25).map("".join)
few = settings(max_examples=25)
budgets = st.sampled_from([0, 1, MOST_RETRIES])


@st.composite
def notations(draw):
    parts, depth = [], 0
    for part in draw(
        st.lists(st.sampled_from([*"[[[]]]||@@   ", *WORDS, *WORDS, "🙂", "%d", "e\u0301"]), max_size=30)
    ):
        depth += part == "["
        if part != "]" or depth:
            depth -= part == "]"
            parts.append(part + " " * draw(st.booleans()))
    return "".join(parts) + "]" * depth


def parents(segment):
    """Each pair's enclosing pair. Fails unless they are properly nested."""
    found, path = {}, [None]
    for mark in segment:
        if isinstance(mark, Mark) and mark.kind == "open":
            found[mark.key] = path[-1]
            path.append(mark.key)
        elif isinstance(mark, Mark) and mark.kind == "close":
            assert path.pop() == mark.key
    assert path == [None]
    return found


@pytest.mark.slow
@few
@given(texts, st.booleans())
def test_lines_in_equal_lines_out(any_model, text, split):
    output = any_model.translate(text, split=split)
    kept = BREAKS if split else "\n"
    assert [c for c in output if c in kept] == [c for c in text if c in kept]
    assert not Counter(c for c in output if c in BREAKS) - Counter(text)
    assert output.count("⁇") == text.count("⁇")
    assert [bool(line.strip()) for line in output.split("\n")] == [bool(x.strip()) for x in text.split("\n")]


@pytest.mark.slow
@few
@given(
    st.lists(st.sampled_from(WORDS) | st.sampled_from(SPANS), max_size=14), st.sampled_from([1, 3]), budgets
)
def test_every_span_comes_through_as_often_as_it_went_in(any_model, with_budget, parts, beam, retries):
    with with_budget(any_model, retries):
        result = any_model.details(" ".join(parts), beam=beam, n_best=2)
    assert "⁇" not in result.translation
    assert {span: result.translation.count(span) for span in SPANS} == {s: parts.count(s) for s in SPANS}
    for sentence in result.sentences:
        for other in sentence.alternatives:
            assert all(other.translation.count(span) == sentence.source.count(span) for span in SPANS)


@pytest.mark.slow
@few
@given(notations())
def test_marks_come_back_once_nested_and_in_order(any_model, notation):
    session, segment = session_of(any_model), parse(notation)
    output = next(session.segments([segment])).segment
    before, after = ([part for part in each if isinstance(part, Mark)] for each in (segment, output))
    assert Counter(after) == Counter(before)
    assert parents(output) == parents(segment)
    assert [mark for mark in after if mark.kind == "point"] == [
        mark for mark in before if mark.kind == "point"
    ]
    words = "".join(part if isinstance(part, str) else "\ufffc" * (part.kind == "atom") for part in output)
    assert words == any_model.translate(re.sub(r"[\[\]|]", "", notation).replace("@", "\ufffc"))


@pytest.mark.slow
@few
@given(texts)
def test_details_describe_the_same_translation(any_model, text):
    result = any_model.details(text, n_best=3)
    assert result.translation == any_model.translate(text)
    for sentence in result.sentences:
        assert text[sentence.source_start :].startswith(sentence.source)
        assert result.translation[sentence.translation_start :].startswith(sentence.translation)
        assert 0 <= sentence.confidence <= 1
        translations = [sentence.translation, *(other.translation for other in sentence.alternatives)]
        assert len(set(translations)) == len(translations) <= 3
        for link in sentence.alignments:
            assert sentence.source[slice(*link.source)].strip()
            assert sentence.translation[slice(*link.translation)].strip()


@pytest.mark.slow
@few
@given(st.lists(st.sampled_from([*WORDS, "driver", "oil", "{name}"]), max_size=10), budgets)
def test_every_term_appears(any_model, with_budget, parts, retries):
    terms = {"driver": "Treiber", "oil": "Öl und 油", "Tree": "hoher Baum"}
    with with_budget(any_model, retries):
        output = any_model.translate(" ".join(parts), glossary=terms).lower()
    assert all(output.count(translation.lower()) >= parts.count(term) for term, translation in terms.items())


@pytest.mark.parametrize(
    "text", ["", " ", "-", "\u200b", "42", "***", "3.14 + 1,000", "\t\n\r\n", "🙂", "{a} %s"]
)
def test_text_with_no_words_is_unchanged(any_model, text):
    assert any_model.translate(text) == any_model.translate(text, split=False) == text


def test_space_between_sentences_is_kept(any_model):
    result = any_model.details("  It rains.   So there.\u00a0We stay. \r\n\r\n- So it is\n")
    first, second, third, fourth = (sentence.translation for sentence in result.sentences)
    assert result.translation == f"  {first}   {second}\u00a0{third} \r\n\r\n- {fourth}\n"


def test_a_wide_beam_with_no_length_penalty_is_never_empty(any_model):
    assert any_model.translate("the tree", beam=50, length_penalty=0).strip()


@pytest.mark.slow
@pytest.mark.parametrize("split", [True, False])
def test_monstrous_lines_are_bounded_and_spare_their_neighbours(any_model, encoded, split):
    monsters = ["&amp;apos;" * 400, "! " * 5000, "a" * 100_000, "{" * 20_000, "%s " * 3000]
    alone = any_model.translate(["Hello.", "So long."], split=split)
    sources = encoded(any_model)
    output = any_model.translate("\n".join(["Hello.", *monsters, "So long."]), split=split).split("\n")
    assert output == [alone[0], *monsters, alone[1]]
    assert max(map(len, sources)) < 20


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    ["ha " * 1500, "a\u0301b so " * 500, "we go, " * 700, "so-so," * 9 + "so – so" * 600, "so {x}" * 200],
)
def test_a_long_sentence_is_divided_and_all_of_it_is_read(untrained, encoded, text):
    sources = encoded(untrained)
    result = untrained.details(text)
    assert "".join("".join(sentence.source for sentence in result.sentences).split()) == "".join(text.split())
    assert max(map(len, sources)) <= LONGEST_SENTENCE + 1
    assert result.translation.count("{x}") == text.count("{x}")


def test_no_split_keeps_a_line_whole_up_to_its_limit(untrained, encoded):
    assert len(untrained.details("It rains. We stay.\tSo. " * 8, split=False).sentences) == 1
    sources = encoded(untrained)
    assert len(untrained.details("t " * 1100, split=False, beam=1).sentences) == 2
    assert max(map(len, sources)) <= LONGEST_UNSPLIT + 1


def test_a_cut_off_output_is_bounded_and_flagged(endless):
    result = endless.details("the tree")
    assert "cut_off" in [notice.kind for notice in result.warnings]
    assert len(result.translation) < 100


def test_decomposed_accents_give_the_same_translation(any_model):
    text = "Zoë is in the café. 한국 is là."
    assert any_model.translate(unicodedata.normalize("NFD", text)) == any_model.translate(text)


@pytest.mark.slow
def test_a_translation_depends_on_its_sentence_alone(any_model):
    lines = ["It costs €14.30.", "so " * 60, "Tell {name} it is 🙂 here.", "It costs €14.30.", "the end"]
    alone = [any_model.translate(line) for line in lines]
    assert any_model.translate(lines) == any_model.translate(lines, batch_size=1) == alone
    assert any_model.translate("\n".join(reversed(lines))).split("\n") == alone[::-1]


def test_a_pair_around_words_never_lands_on_punctuation_alone():
    source, target = "see this work", "Im X-Ordner"
    shares = np.array([[1, 0, 0], [0.8, 0.2, 0], [0, 0.5, 0.5], [0.6, 0.2, 0.2]])
    outcome = SentenceResult(
        target, 1.0, alignment=WordAlignment(word_ranges(source), word_ranges(target), shares)
    )
    placed = tags.project(
        tags.flatten(parse("see [this work]"))[1],
        source,
        outcome.translation,
        outcome.copied,
        outcome.alignment,
    )
    assert show(tags.unflatten(target, placed)) == "Im X-[Ordner]"


def test_deep_nesting_needs_no_deep_recursion(untrained):
    session, segment = session_of(untrained), parse("So " + "[" * 1500 + "it" + "]" * 1500 + " is.")
    assert parents(next(session.segments([segment])).segment) == parents(segment)


def test_activations_beyond_half_precision_give_finite_scores(tmp_path):
    architecture = variant("t5")
    weights = random_weights(architecture)
    for name in weights:
        if ".feed_forward.outer" in name:
            weights[name] *= 1e6
    translator = Translator(random_model(tmp_path, architecture, weights=weights).path, threads=1)
    assert np.isfinite(translator.score(["the tree"], ["so it is"])).all()
    assert 0 < translator.details("the tree").sentences[0].confidence <= 1
