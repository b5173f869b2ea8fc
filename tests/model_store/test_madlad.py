"""MADLAD-400's tags, on a T5 that Transformers constructs."""

import shutil
import tracemalloc

import pytest
import sentencepiece
import torch
import transformers
from support import checkpoints
from support.checkpoints import BACKENDS, MADLAD_TAGS, SENTENCES, relative_error

from dragoman import DragomanError, Translator
from dragoman.model_store.config import Direction
from dragoman.model_store.directions import Framing, choose_direction
from dragoman.model_store.folder import WEIGHTS, ModelFolder
from dragoman.model_store.transformers.checkpoint import Checkpoint
from dragoman.model_store.transformers.importing import import_model
from dragoman.server.pairs import find_pairs


def imported(path):
    import_model(Checkpoint.in_folder(path), "toy", path.with_name("imported"))
    return ModelFolder.open(path.with_name("imported"))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return checkpoints.madlad(tmp_path_factory.mktemp("madlad") / "original")


@pytest.fixture(scope="module")
def folder(original):
    return imported(original)


@pytest.fixture(scope="module")
def tokeniser(original):
    pieces = sentencepiece.SentencePieceProcessor(str(original / "spiece.model"))
    vocabulary = [(pieces.id_to_piece(token), pieces.get_score(token)) for token in range(len(pieces))]
    return transformers.T5Tokenizer(vocabulary, pad_token="<s>", extra_ids=0)


def source_ids(folder, target):
    framing = Framing.of(folder.config, folder.vocabulary, choose_direction(folder, None, target))
    return framing.source(folder.vocabulary.encode("the red house"))


@pytest.mark.parametrize(
    ("target", "tag"), [("German", "<2de>"), ("zh-TW", "<2zh_Hant>"), ("zh-CN", "<2zh>"), ("hi", "<2hi>")]
)
def test_the_encoder_reads_what_transformers_gives_it(folder, original, tokeniser, tmp_path, target, tag):
    theirs = tokeniser(f"{tag} the red house").input_ids
    assert tokeniser.convert_tokens_to_ids(tag) in theirs
    assert source_ids(folder, target) == theirs
    # A model that was saved again has only tokenizer.json.
    resaved = shutil.copytree(original, tmp_path / "resaved", ignore=shutil.ignore_patterns("spiece.model"))
    tokeniser.save_pretrained(resaved)
    assert source_ids(imported(resaved), target) == theirs


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
def test_logits_match_transformers(folder, original, backend):
    target = [*folder.vocabulary.encode_target(SENTENCES[1]), folder.config.tokens.end]
    assert (
        relative_error(folder, backend, checkpoints.load(original), source_ids(folder, "de"), target) < 1e-4
    )


@pytest.mark.slow
def test_a_translator_gives_each_target_the_score_that_transformers_does(folder, original, tokeniser):
    model, banned, scores = checkpoints.load(original), list(folder.config.tokens.banned), []
    assert set(tokeniser.convert_tokens_to_ids(list(MADLAD_TAGS))) <= set(banned)
    for target, tag in (("de", "<2de>"), ("zh-Hant", "<2zh_Hant>")):
        source, output = tokeniser([f"{tag} the red house", "ein altes haus"]).input_ids
        logits = checkpoints.their_logits(model, source, output)
        logits[:, banned] = -torch.inf
        theirs = logits.log_softmax(-1)[range(len(output)), output].sum().item()
        translator = Translator(folder.path, target=target, precision="float32")
        scores += translator.score(["the red house"], ["ein altes haus"])
        assert scores[-1] == pytest.approx(theirs, abs=1e-3)
    assert abs(scores[0] - scores[1]) > 0.01


def test_the_languages_are_those_that_have_a_tag(folder):
    assert [each.target for each in folder.config.directions] == [
        "de",
        "en",
        "af",
        "hi",
        "hi-Latn",
        "zh",
        "zh-Hant",
    ]
    assert choose_direction(folder, None, None) == Direction(None, "de", "<2de>")
    assert choose_direction(folder, "French", None) == Direction("fr", "en", "<2en>")
    with pytest.raises(DragomanError, match="does not have Korean among its 7 languages"):
        Translator(folder.path, target="ko")
    routes = find_pairs([folder.path], ["fr"], ["de", "zh", "ko"]).routes
    assert {pair: route[0][1].prompt for pair, route in routes.items()} == {
        ("fr", "de"): "<2de>",
        ("fr", "zh"): "<2zh>",
    }


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_tensors_are_converted_one_by_one(tmp_path, dtype):
    path = checkpoints.madlad(tmp_path / "original", d_model=128, d_ff=512, num_layers=8)
    (model := checkpoints.load(path).to(dtype)).save_pretrained(path)
    tracemalloc.start()
    try:
        folder = imported(path)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < (folder.path / WEIGHTS).stat().st_size / 4
    expected = model.decoder.block[7].layer[2].DenseReluDense.wo.weight.float()
    assert torch.equal(torch.tensor(folder.weights()["decoder.layers.7.feed_forward.outer.weight"]), expected)
