"""Silenced and redirected heads."""

import copy

import pytest
import torch
from support.models import random_model, variant

from dragoman import DragomanError, Transformer, Translator, redirect_heads, silence_heads, study_pronouns
from dragoman.cli.main import main
from dragoman.model.attention import Mask
from dragoman.studies import pronouns
from dragoman.studies.head_edits import _places

TEXTS = ["the sun is hot and it shines", "hot", "so it is the Sun"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return Transformer.load(random_model(tmp_path_factory.mktemp("edits") / "model").path)


def scores(model):
    return Translator(model, threads=1).score(TEXTS, ["a rose"] * len(TEXTS))


@pytest.mark.parametrize(
    ("head", "module"),
    [
        ("2.3", "encoder.layers.1.self_attention"),
        ("decoder:1.3", "decoder.layers.0.self_attention"),
        ("cross:2.3", "decoder.layers.1.cross_attention"),
    ],
)
def test_a_silent_head_is_one_whose_values_are_zero(model, head, module):
    zeroed, before = copy.deepcopy(model), scores(model)
    zeroed.get_submodule(module).value.weight.data[16:24] = 0
    with silence_heads(model, head):
        assert scores(model) == pytest.approx(scores(zeroed), abs=1e-4) != before
    assert scores(model) == before


def test_a_redirected_head_is_one_whose_mask_allows_only_the_other_word(model):
    tokenizer, before = model.tokenizer, scores(model)
    target = torch.tensor([tokenizer.start, *tokenizer.target_ids("a rose")])

    def places(text, word):
        start = text.lower().index(word)
        return slice(len(tokenizer.encode(text[:start])), len(tokenizer.encode(text[: start + len(word)])))

    def expected(text):
        source = torch.tensor([tokenizer.source_ids(text)])
        allowed = torch.ones(1, 4, source.shape[1], source.shape[1], dtype=torch.bool)
        masked = copy.deepcopy(model)
        if "it" in text:
            allowed[0, 1, places(text, "it")] = False
            allowed[0, 1, places(text, "it"), places(text, "sun")] = True
        attention = masked.encoder.layers[1].self_attention
        attention.register_forward_pre_hook(lambda _, x: (*x[:2], Mask(allowed, x[2].positions)))

        def evenly(_, inputs, query):  # A query of zeros weighs the allowed keys alike.
            query[0, ~allowed[0, 1].all(-1), 8:16] = 0

        attention.query.register_forward_hook(evenly)
        with torch.no_grad():
            logits = masked(source, target[None, :-1])[0]
        logits[:, tokenizer.pad] = -torch.inf
        return logits.log_softmax(-1).gather(1, target[1:, None]).sum().item()

    wanted = list(map(expected, TEXTS))
    with redirect_heads(model, ["2.2"], "it", "sun"):
        assert scores(model) == pytest.approx(wanted, abs=1e-4)
    assert [abs(a - b) > 1e-3 for a, b in zip(wanted, before, strict=True)] == [True, False, True]
    assert scores(model) == before


def test_a_redirection_that_met_no_sentence_is_an_error(model):
    with (
        pytest.raises(DragomanError, match="both 'it' and 'moon'"),
        redirect_heads(model, "2.2", "it", "moon"),
    ):
        scores(model)


def test_an_attention_without_the_papers_parts_is_refused(model):
    own = copy.deepcopy(model)
    del own.encoder.layers[0].self_attention.value, own.decoder
    with (
        pytest.raises(DragomanError, match=r"self_attention\.value"),
        redirect_heads(own, "1.1", "it", "sun"),
    ):
        pass
    with pytest.raises(DragomanError, match=r"cross_attention\.output"), silence_heads(own, "cross:1.1"):
        pass


def test_a_word_of_the_prompt_is_not_the_texts(model):
    tokenizer = model.tokenizer
    prompt, text = tokenizer.encode("turn it in"), tokenizer.encode("it is hot")
    ids = [tokenizer.pad, *prompt, *text, tokenizer.end]
    [(queries, _)] = _places(tokenizer, [(), prompt], ids, "it", "hot")
    assert queries[0] == 1 + len(prompt)


def test_one_translator_follows_the_edits(model):
    translator = Translator(model, threads=1)
    before = translator.translate("the sun", beam=1, raw=True)
    with silence_heads(model, [f"cross:{layer}.{head}" for layer in (1, 2) for head in (1, 2, 3, 4)]):
        edited = translator.translate("the sun", beam=1, raw=True)
    assert edited != before == translator.translate("the sun", beam=1, raw=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--silence", "3.1"], "run from 1.1 to 2.4"),
        (["--silence", "0.1"], "run from 1.1 to 2.4"),
        (["--silence", "first"], "is no head"),
        (["--silence", "decoder:1.1"], "recurrent unit"),
        (["--redirect", "1.1"], "with --link"),
        (["--redirect", "cross:1.1", "--link", "it", "sun"], "Only the encoder's"),
        (["--redirect", "1.1", "--link", "it", "moon"], "no word 'moon'"),
    ],
    ids=range(7),
)
def test_mistakes_are_named(tmp_path, capsys, options, message):
    path = random_model(tmp_path / "model", variant("ssru")).path
    assert main(["study", "edit", TEXTS[0], "--model", str(path), *options]) == 1
    assert message in capsys.readouterr().err


def test_a_pronoun_is_read_by_the_nouns_genders():
    text = "Der Tisch neben der Lampe wurde verkauft, weil {} zu alt war."
    found = [pronouns.outcome(text.format(each), "table", "lamp") for each in ("er", "sie", "es", "man")]
    assert found == ["subject", "other", "neither", "unreadable"]
    assert pronouns.outcome(text.format("er"), "table", "door") == "unreadable"


@pytest.mark.slow
def test_the_study_counts_every_sentence_under_every_edit(tmp_path, monkeypatch):
    monkeypatch.setattr(pronouns, "NOUNS", {noun: pronouns.NOUNS[noun] for noun in ("table", "lamp")})
    report = study_pronouns(random_model(tmp_path / "model").path, out=tmp_path, threads=1, progress=False)
    assert [each.unreadable for each in report.counts] == [2] * 5 and len(set(report.heads)) == 2
    assert (tmp_path / "pronouns.md").read_text() == f"{report}\n"


@pytest.mark.slow
def test_two_heads_of_t5_carry_a_pronouns_gender(t5_small, capsys):
    text = "The table next to the lamp was sold because it was too old."
    edit = ["--redirect", "5.2", "5.5", "--link", "it", "lamp"]
    assert main(["study", "edit", text, "--model", t5_small, "--to", "de", *edit]) == 0
    before, after = capsys.readouterr().out.splitlines()[2:]
    assert "weil er" in before and "weil sie" in after
