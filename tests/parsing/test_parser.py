import json
import random
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.models import random_model, variant
from support.training import QUICK

from dragoman import DragomanError, DragomanWarning, Parser, read_treebank, train, write_treebank
from dragoman.cli.main import main
from dragoman.decoding.backend import SearchOptions, SearchRequest
from dragoman.model_store.directions import Framing
from dragoman.model_store.locate import locate
from dragoman.parsing.parser import Spelling, TreeSearch
from dragoman.parsing.treebank import trees_in
from dragoman.parsing.trees import escape
from dragoman.training.recipe import Overrides, read_recipe_file

CAT = "(S (NP (DT the) (NN cat)) (VP (VBD saw) (NP (DT a) (NN dog))) (. .))"


def toy_tree(chance):
    def phrase(depth):
        plain = (
            f"(NP (DT {chance.choice(['the', 'a'])}) (NN {chance.choice(['cat', 'dog', 'hill', 'bird'])}))"
        )
        return f"(NP {plain} (PP (IN on) {phrase(0)}))" if depth and chance.random() < 0.4 else plain

    verb = chance.choice(["(VBD slept)", f"(VBD saw) {phrase(1)}", f"(VBD met) {phrase(1)}"])
    return f"( (S {phrase(1)} (VP {verb}) (. .)))\n"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, chance = tmp_path_factory.mktemp("parser"), random.Random(0)
    (folder / "train.mrg").write_text("".join(toy_tree(chance) for _ in range(500)))
    (folder / "test.mrg").write_text("".join(toy_tree(chance) for _ in range(30)))
    files = write_treebank(folder / "train.mrg", folder / "toy")
    settings = QUICK | {"preset": "parser-tiny", "d_model": 32, "vocab_size": 400, "batch_tokens": 256}
    settings |= {"learning_rate": 0.015, "validate_every": 1000, "dropout": 0}
    return train(
        files.words, files.trees, out=folder / "model", settings=settings, steps=250, progress=False
    ).path


@pytest.fixture(scope="module")
def untrained(tmp_path_factory):
    with pytest.warns(DragomanWarning, match="may not be a parser"):
        return Parser(random_model(tmp_path_factory.mktemp("random"), variant("bart")).path, threads=1)


@pytest.mark.slow
def test_a_small_grammar_is_learnt(trained, capsys):
    assert main(["parse", "--model", str(trained), "--gold", str(trained.parent / "test.mrg"), "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)["all_lengths"]
    assert scores["sentences"] == 30 and scores["f1"] > 90


@pytest.mark.slow
def test_a_line_for_each_line_without_torch(trained):
    script = "import sys; from dragoman.cli.main import main; main(); assert 'torch' not in sys.modules"
    done = subprocess.run(
        [sys.executable, "-c", script, "parse", "--model", str(trained)],
        input="the cat saw a dog .\r\n \nZoë\u2028(🙂)".encode(), capture_output=True, check=True,
    )  # fmt: skip
    first, blank, last = done.stdout.decode().splitlines()
    assert (first, blank) == (CAT, "")
    assert next(trees_in([last], "output")).words == ["Zoë", "-LRB-🙂-RRB-"]


@pytest.mark.slow
def test_files_drawings_and_tokenising(trained, tmp_path):
    (tmp_path / "in.txt").write_text("the cat saw a dog.\nAnn's cat didn't weigh 4.5 kg!\n")
    for name in ("out.svg", "out.mrg"):
        files = ["-i", str(tmp_path / "in.txt"), "-o", str(tmp_path / name)]
        assert main(["parse", "--model", str(trained), "--tokenise", *files]) == 0
    first, second = read_treebank(tmp_path / "out.mrg")
    assert (str(first), " ".join(second.words)) == (CAT, "Ann 's cat did n't weigh 4.5 kg !")
    assert ">weigh</text>" in (tmp_path / "out.svg").read_text()
    assert main(["parse", "--model", str(trained), "-i", files[1], "-o", files[1]]) == 1


@pytest.mark.slow
def test_back_ends_and_batches_agree(trained):
    lines = [" ".join(tree.words) for tree in read_treebank(trained.parent / "test.mrg")[:5]]
    native = Parser(trained, precision="float32")
    assert (
        native.parse(lines) == list(map(native.parse, lines)) == Parser(trained, backend="torch").parse(lines)
    )


@given(text=st.text() | st.text("()/ a▁", max_size=30), beam=st.integers(1, 3))
def test_any_model_gives_a_well_formed_tree_over_exactly_the_words(untrained, text, beam):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DragomanWarning)
        tree = untrained.parse(text, beam=beam)
    assert (tree.words if tree else []) == text.split()
    if tree:
        [again] = trees_in([str(tree)], "output")
        assert again.words == [escape(word) for word in text.split()] and str(again) == str(tree)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("wanted", "allowed"),
    [
        ("/N" + "(A)A" * 500, "/N" + "(A)A" * 4),
        ("/" + "N" * 2000, "/" + "N" * 32),
        ("/N(" + "A" * 2000, "/N(" + "A" * 32),
    ],
    ids=["chain", "tag", "label"],
)
def test_a_model_that_loops_is_stopped_long_before_the_length_limit(trained, wanted, allowed):
    folder = locate(trained)
    spelling = Spelling(folder)
    script = iter([0, *map(spelling.first_token, f" {wanted}")])
    request = SearchRequest([], Framing.of(folder.config, folder.vocabulary), SearchOptions(1, 0.3, 300))
    search = TreeSearch([[spelling.first_token("a")]], spelling, request)
    while search.tokens:
        search.advance([[(0.0, next(script)), *((-20.0, token) for token in search.scored.get(0, ()))]])
    [best] = search.hypotheses
    assert best.ended and best.notes[0].startswith(allowed)
    assert len(best.notes[0]) <= len(allowed) + 2


@pytest.mark.slow
def test_an_endless_line_gets_a_flat_tree_and_spares_its_neighbours(trained):
    with pytest.warns(DragomanWarning, match="sentence 2: .* flat tree"):
        before, long, after = Parser(trained).parse(
            ["the cat saw a dog .", "a " * 5000, "the cat saw a dog ."]
        )
    assert (str(before), str(after), long.words) == (CAT, CAT, ["a"] * 5000)


@pytest.mark.slow
def test_mistakes_are_named(trained, t5_small):
    with pytest.raises(DragomanError, match=r"is not a parser.* make one\.$"):
        Parser(t5_small)
    for text, beam, message in (("a", 0, "beam"), ([3], 1, "Only strings"), ("\udcff", 1, "UTF-8")):
        with pytest.raises(DragomanError, match=message):
            Parser(trained).parse(text, beam=beam)


def test_the_papers_preset_and_its_recipe():
    overrides = Overrides(
        read_recipe_file(Path(__file__).parents[2] / "recipes/parsing/semi-supervised.toml")
    )
    recipe = overrides.recipe(overrides.inputs.preset, None)
    assert (recipe.model.encoder_layers, recipe.model.decoder_layers, recipe.model.d_model) == (4, 4, 1024)
    assert (recipe.search.beam, recipe.search.length_penalty, recipe.search.extra_length) == (21, 0.3, 300)
    assert len(overrides.inputs.train) == 2
    assert [Overrides().recipe(name, None).corpus.max_ratio for name in ("parser", "parser-tiny")] == [0, 0]
