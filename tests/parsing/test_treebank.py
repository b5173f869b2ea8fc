"""Reading, writing, scoring and drawing trees. None of it needs a model."""

import random
import xml.etree.ElementTree as ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PYEVALB import parser as their_parser
from PYEVALB import scorer as their_scorer
from support.resources import data_file

from dragoman import DragomanError, Tree, read_treebank, score_trees, write_treebank
from dragoman.cli.main import main
from dragoman.parsing import notation
from dragoman.parsing.treebank import simplify, trees_in
from dragoman.parsing.trees import DEEPEST

RAW = "( (S-TPC=2 (NP-SBJ-1 (DT The) (NN cat)) (VP (VBD sat) (S (NP (-NONE- *-1)))) (-RRB- -RRB-)))"
BARE = "(S (NP (DT The) (NN cat)) (VP (VBD sat)) (-RRB- -RRB-))"
INDENTED = """\
*x*  A banner (as in some .mrg files  *x*

( (S-TPC=2
    (NP-SBJ-1 (DT The) (NN cat) )
\u00a0\u00a0  (VP (VBD sat)
      (S (NP (-NONE- *-1) )))
    (-RRB- -RRB-) ))
"""

LABELS = st.sampled_from(["S", "SBAR", "NP", "VP", "X"])
LEAVES = st.builds(
    Tree, st.sampled_from(["NN", "PRP$", ",", "-LRB-"]), word=st.sampled_from(["a", "/", "/NN"])
)
TREES = st.recursive(LEAVES, lambda inner: st.builds(Tree, LABELS, st.lists(inner, min_size=1).map(tuple)))


def tree(text):
    [found] = trees_in([text], "text")
    return simplify(found)


def read_back(line):
    return notation.read_tree(line.split()[::2], line.split()[1::2])


@pytest.mark.parametrize(
    "content",
    [
        RAW.encode(),
        f"(ROOT {RAW[2:]}\n( (S (-NONE- *)))\n".encode(),
        BARE.encode(),
        INDENTED.encode(),
        INDENTED.replace("\n", "\r\n").encode("utf-8-sig"),
        INDENTED.encode("utf-16"),
    ],
)
def test_every_way_of_saving_a_tree_gives_the_same_pair(tmp_path, content):
    (tmp_path / "a.mrg").write_bytes(content)
    assert list(map(str, read_treebank(tmp_path / "a.mrg"))) == [BARE]
    assert main(["treebank", *[str(tmp_path / "a.mrg")] * 2, "--out", str(tmp_path / "v1.2")]) == 0
    assert (tmp_path / "v1.2.words").read_text() == "The cat sat -RRB-\n" * 2
    line = "The /DT(NP cat /NN)NP(S sat /VBD(VP)VP -RRB- /-RRB-)S\n"
    assert (tmp_path / "v1.2.trees").read_text() == line * 2


def test_odd_but_real_trees():
    assert tree("(NP (NN Xpd\u200aTTD) (SYM #))").words == ["XpdTTD", "#"]
    assert str(tree("( (NP (NN a)) (. .))")) == "(TOP (NP (NN a)) (. .))"
    assert str(tree("( (CODE <TURN>))")) == "(CODE <TURN>)"
    assert str(tree("(S (`` ') ( (NP (NNS-4 a))))")) == "(S (`` ') (NP (NNS a)))"
    assert tree("(ADVP|PRT (RB up))").label == "ADVP"


@pytest.mark.parametrize("following", ["", f"{RAW}\n", f"{BARE}\n{BARE})\n", INDENTED.split("\n\n")[1]])
@pytest.mark.parametrize(
    "broken",
    [RAW[:-1], RAW[:-3], BARE[:-1], RAW + ")", "(NP (DT a) cat)", "(NP (NN two words))", "(NP)",
     "(NP (DT a (NN cat))", "A plain sentence.", INDENTED.split("\n\n")[1][:-2], "(S " * 100_000],
    ids=range(11),
)  # fmt: skip
def test_a_malformed_tree_is_reported_by_file_and_line(tmp_path, broken, following):
    (tmp_path / "a.mrg").write_text(f"{RAW}\n\n{broken}\n{following}")
    (tmp_path / "out.words").write_text("kept")
    with pytest.raises(DragomanError, match=r"a\.mrg, line 3: "):
        write_treebank(tmp_path / "a.mrg", tmp_path / "out")
    assert (tmp_path / "out.words").read_text() == "kept" and not (tmp_path / "out.trees").exists()


def test_the_treebank_is_never_overwritten_and_must_hold_a_tree(tmp_path):
    (tmp_path / "craft.trees").write_text(RAW)
    with pytest.raises(DragomanError, match="would overwrite"):
        write_treebank(tmp_path / "craft.trees", tmp_path / "craft")
    assert (tmp_path / "craft.trees").read_text() == RAW
    (tmp_path / "empty").write_text("\n")
    with pytest.raises(DragomanError, match="no tree in"):
        write_treebank(tmp_path / "empty", tmp_path / "out")


@given(TREES)
def test_both_ways_of_writing_a_tree_are_lossless(each):
    assert read_back(notation.write_tree(each)) == each == tree(str(each))


@pytest.mark.parametrize(("name", "count"), [("craft.dev.trees", 2780), ("masc.trees", 5859)])
def test_real_treebanks_survive_the_notation(name, count):
    trees = read_treebank(data_file(f"treebank/{name}"))
    assert len(trees) == count
    assert all(read_back(notation.write_tree(each)) == each for each in trees[::10])


def test_forgotten_brackets_are_implied_and_impossible_ones_refused():
    found = read_back("in /IN(PP a /DT(NP cat /NN)PP(S sat /VBD(VP")
    assert str(found) == "(S (PP (IN in) (NP (DT a) (NN cat))) (VP (VBD sat)))"
    for note in ("NN", "/(NP", "/NN(NP(S", "/NN)VP", "/NN)N(S", "/NN()NP"):
        assert notation.read_note(note, ("NP",), False) is None


def test_a_looping_model_cannot_exhaust_the_stack():
    found = read_back("a /NN" + "(NP)NP" * 20 * DEEPEST)
    assert tree(str(found)) == found and "<svg" in found.to_svg()


GOLD = "(S (NP (NP (NN a))) (VP (VB b) (PRT (RP c)) (PRN (, ,))) (. .))"


@pytest.mark.parametrize(
    ("found", "precision", "recall"),
    [
        (GOLD, 100, 100),
        # Punctuation has no place, whatever its tag here; PRT is ADVP; TOP is no bracket.
        ("(TOP (S (NP (NP (NN a))) (VP (VB b) (ADVP (RP c) (NN ,) (. .)))))", 100, 100),
        ("(S (NP (NN a)) (VP (VB b) (PRT (RP c))) (, ,) (. .))", 100, 80),  # A repeated bracket counts twice.
        ("(S (NP (NP (NP (NN a)))) (NP (VB b) (RP c)) (, ,) (. .))", 60, 60),
    ],
)
def test_evalbs_conventions(found, precision, recall):
    scores = score_trees([tree(GOLD)], [tree(found)]).all_lengths
    assert (scores.precision, scores.recall) == (precision, recall)
    assert scores.f1 == pytest.approx(2 * precision * recall / (precision + recall))
    assert scores.exact == (100 if recall == 100 else 0)


def test_forty_words_include_punctuation_and_words_must_match():
    trees = [tree(f"(S {'(NN a) ' * length}(. .))") for length in (39, 40)]
    scores = score_trees(trees, trees)
    assert (scores.up_to_40_words.sentences, scores.all_lengths.sentences) == (1, 2)
    with pytest.raises(DragomanError, match="Tree 1"):
        score_trees(trees, trees[::-1])


def damaged(each, chance):
    if each.word:
        return each
    children = [damaged(child, chance) for child in each.children]
    children = [
        part for c in children for part in (c.children if not c.word and chance.random() < 0.2 else [c])
    ]
    if len(children) > 2 and chance.random() < 0.3:
        children[-2:] = [Tree("NML", tuple(children[-2:]))]
    return Tree("UCP" if chance.random() < 0.1 else each.label, tuple(children))


def for_pyevalb(each):
    """It keeps punctuation, and counts a repeated bracket once; so delete the one, and number the other."""
    if each.word:
        return None if each.label in {",", ":", "``", "''", "."} else each
    children = tuple(filter(None, map(for_pyevalb, each.children)))
    label, below, repeats = each.label.replace("PRT", "ADVP"), children, 0
    while len(below) == 1:
        repeats, below = (
            repeats + (below[0].label.rstrip("+") == label and not below[0].word),
            below[0].children,
        )
    return Tree(label + "+" * repeats, children) if children else None


def test_scores_agree_with_pyevalb():
    chance = random.Random(0)
    gold = read_treebank(data_file("treebank/craft.dev.trees"))[:200]
    found = [damaged(each, chance) for each in gold]
    theirs = [
        their_scorer.Scorer().score_trees(
            *(their_parser.create_from_bracket_string(str(for_pyevalb(each))) for each in pair)
        )
        for pair in zip(gold, found, strict=True)
    ]
    matched = sum(each.matched_brackets for each in theirs)
    ours = score_trees(gold, found).all_lengths
    assert 50 < ours.f1 < 90
    assert ours.recall == pytest.approx(100 * matched / sum(each.gold_brackets for each in theirs))
    assert ours.precision == pytest.approx(100 * matched / sum(each.test_brackets for each in theirs))


def test_a_drawing_keeps_words_as_text_and_in_order():
    words = ["<script>", "&amp;", '"(', "\x01", "猫"]
    drawn = ElementTree.fromstring(Tree("<S>", tuple(Tree("NN", word=word) for word in words)).to_svg())
    assert {element.tag.rpartition("}")[2] for element in drawn} == {"rect", "path", "text"}
    bottom = max(int(element.get("y", 0)) for element in drawn)
    row = sorted((int(each.get("x")), each.text) for each in drawn if each.get("y") == str(bottom))
    assert [text for _, text in row] == [word.replace("\x01", "\ufffd") for word in words]
    assert row[-1][0] < int(drawn.get("width")) and bottom < int(drawn.get("height"))
