"""Heads against a treebank's links."""

import json

import numpy as np
import pytest
from support.models import random_model

from dragoman import DragomanError, Translator, study_syntax
from dragoman.cli.main import main
from dragoman.parsing.treebank import trees_in
from dragoman.studies.dependencies import SUBJECT, Link, Sentence
from dragoman.studies.syntax import Outcome, score_links
from dragoman.studies.uncertainty import percentage
from dragoman.studies.words import Words

TREE = """( (S (NP-TMP (NN Today)) (NP-SBJ-1 (NP (DT the) (NN ship) (NNS owners))
    (SBAR (WHNP-2 (WP who)) (S (NP-SBJ (-NONE- *T*-2)) (VP (VBD sang) (PP (IN in) (NP (NNP Rome)))))))
    (VP (VBD did) (RB n't) (VP (VB sell) (NP (NP (NNP Ann) (POS 's)) ('' ") (NN car) ('' "))))
    (. .) (SU /)))"""
SIMPLE = "(S (NP-SBJ (DT the) (NN sun)) (VP (VBZ is) (ADJP (JJ hot))))\n"


def sentence(text):
    return Sentence.of(next(trees_in(text.splitlines(), "test")))


def test_links_follow_the_tree_and_rules_only_the_tags():
    found = sentence(TREE)
    assert found.text == """Today the ship owners who sang in Rome didn't sell Ann's "car"."""
    links = {
        found.words[link.dependent]: (
            link.relation,
            found.words[link.governor],
            found.words[found.guess(link)],
        )
        for link in found.links
    }
    assert links == {
        "owners": ("subject → verb", "did", "sang"),
        "the": ("determiner → noun", "owners", "owners"),
        "Rome": ("noun → preposition", "in", "in"),
        "car": ("object → verb", "sell", "sell"),
    }


def test_a_coordination_and_a_predicate_give_no_link():
    tree = "(S (NP-SBJ (NNS cats) (CC and) (NNS dogs)) (VP (VBP are) (NP-PRD (NNS pets))))"
    assert sentence(tree).links == ()


def test_pieces_go_to_the_treebanks_words():
    words = Words.given(["did", "n't", "go"], ["▁Say", "▁didn", "'", "t", "▁", "go", "</s>"], prefix_length=1)
    assert [row.nonzero()[0].tolist() for row in words.members] == [[1], [2, 3], [4, 5]]
    assert Words.given(["can", "not"], ["▁cannot"]) is None and Words.given(["é"], ["<unk>"]) is None


def test_heads_and_offsets_are_chosen_without_the_held_out_links():
    def outcomes(count, offset, held_out, heads, rule):
        return [Outcome(Link(SUBJECT, 0, offset), held_out, np.array([heads]), rule, 0.1)] * count

    [score] = score_links(
        outcomes(20, 1, False, [False, True], True)
        + outcomes(10, 1, True, [True, True], True)
        + outcomes(24, 2, True, [True, False], False)
        + outcomes(6, 2, True, [True, True], False)
    )
    assert (score.links, score.head, score.head_share) == (40, "1.2", 0.4)
    assert (score.offset, score.offset_share, score.rule_share) == (1, 0.25, 0.25)
    assert (score.rule_failures, score.head_share_where_rule_fails) == (30, 0.2)
    assert percentage(0.5, 96) == "50% ± 10" and percentage(0, 16) == "0% ± 13"


@pytest.mark.slow
def test_the_study_runs_on_any_model_and_refuses_too_few_links(tmp_path, capsys):
    model, trees = str(random_model(tmp_path / "model").path), tmp_path / "gold.trees"
    trees.write_text(SIMPLE * 40)
    assert main(["study", "syntax", str(trees), "--model", model, "--out", str(tmp_path)]) == 0
    assert capsys.readouterr().out == (tmp_path / "syntax.md").read_text()
    scores = json.loads((tmp_path / "syntax.json").read_text())["scores"]
    assert [(each["links"], each["offset"], each["rule_share"]) for each in scores] == [(20, 1, 1)] * 2
    trees.write_text(SIMPLE * 39)
    with pytest.raises(DragomanError, match="too few links"):
        study_syntax(Translator(model, threads=1), trees)
