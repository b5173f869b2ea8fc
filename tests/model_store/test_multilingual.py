"""NLLB and M2M-100, constructed by Transformers and held to it."""

import json
import shutil
import warnings

import pytest
import torch
import transformers
from support import checkpoints
from support.checkpoints import BACKENDS, SENTENCES, relative_error

from dragoman import DragomanError, DragomanWarning, Translator, attend, export, info
from dragoman.model_store.config import Direction
from dragoman.model_store.directions import Framing, choose_direction
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.transformers.checkpoint import Checkpoint
from dragoman.model_store.transformers.importing import import_model
from dragoman.translator import session_of

CODES = {"nllb": ("fra_Latn", "zho_Hant"), "m2m": ("fr", "zh")}


def imported(path):
    import_model(Checkpoint.in_folder(path), "toy", path.with_name("imported"))
    return ModelFolder.open(path.with_name("imported"))


@pytest.fixture(scope="module", params=CODES)
def model(request, tmp_path_factory):
    path = getattr(checkpoints, request.param)(tmp_path_factory.mktemp(request.param) / "original")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DragomanWarning)
        return imported(path), path, request.param


def framed(folder, kind):
    direction = choose_direction(folder, "French", "zh-TW" if kind == "nllb" else "zh-CN")
    framing, vocabulary = Framing.of(folder.config, folder.vocabulary, direction), folder.vocabulary
    return framing.source(vocabulary.encode(SENTENCES[0])), framing.target(
        vocabulary.encode_target(SENTENCES[1])
    )


def test_text_gets_the_ids_that_transformers_gives(model):
    folder, path, kind = model
    tokeniser = transformers.AutoTokenizer.from_pretrained(path)
    tokeniser.src_lang, tokeniser.tgt_lang = CODES[kind]
    theirs = tokeniser(SENTENCES[0], text_target=SENTENCES[1])
    assert framed(folder, kind) == (theirs.input_ids, theirs.labels)
    assert folder.vocabulary.decode(theirs.labels[:-1]) == SENTENCES[1]
    assert not set(folder.vocabulary.encode("fra_Latn __fr__")) & set(folder.config.language_ids.values())


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
def test_logits_match_transformers(model, backend):
    folder, path, kind = model
    assert relative_error(folder, backend, checkpoints.load(path), *framed(folder, kind)) < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_translation_continues_the_token_of_its_target(model, backend):
    folder, path, kind = model
    translator = Translator(folder.path, source="fr", target="ja", backend=backend, precision="float32")
    # The checks would reword a toy's loops, so the search is run bare.
    route, source = session_of(translator).route, framed(folder, kind)[0]
    options = route.engine.search_options(source, route.framing, 1, None)
    [[ours]] = route.engine.run([route.engine.search(source, route.framing, options)])
    theirs = checkpoints.load(path).generate(
        torch.tensor([source]), forced_bos_token_id=folder.config.language_ids["ja"],
        suppress_tokens=folder.config.tokens.banned, max_new_tokens=8,
    )  # fmt: skip
    assert list(ours.ids[:8]) == theirs[0, 1:].tolist()
    first = attend(translator, SENTENCES[0], beam=1).target_pieces[0]
    assert first == {"nllb": "jpn_Jpan", "m2m": "__ja__"}[kind]


def test_any_two_languages_are_a_direction_and_none_is_listed(model):
    folder, _, kind = model
    assert (folder.path / "config.json").stat().st_size < 15_000
    assert len(folder.config.language_ids) == {"nllb": 202, "m2m": 100}[kind]
    for asked, chosen in {
        (None, None): ("en", "de"),
        (None, "pt-BR"): ("en", "pt"),
        ("ko", None): ("ko", "en"),
        ("Zulu", "arb"): ("zu", "ar"),
    }.items():
        assert choose_direction(folder, *asked) == Direction(*chosen)
    with pytest.raises(DragomanError, match="does not have Latin among"):
        choose_direction(folder, "en", "la")
    with pytest.raises(DragomanError, match="both English"):
        choose_direction(folder, None, "en")


def test_a_macrolanguage_gets_the_models_variety(model):
    folder, _, kind = model
    varieties = {"qu": "quy", "ay": "ayr", "ff": "fuv", "din": "dik"} if kind == "nllb" else {"ff": "ff"}
    assert {
        each: choose_direction(folder, "en", each).target.split("-")[0] for each in varieties
    } == varieties


@pytest.mark.filterwarnings("ignore:.*non-commercial")
def test_a_tuned_model_keeps_its_own_pair(model, tmp_path):
    folder, path, kind = model
    path = shutil.copytree(path, tmp_path / "tuned")
    for name, stated in {
        "tokenizer_config.json": {"src_lang": CODES[kind][0]},
        "generation_config.json": {"forced_bos_token_id": folder.config.language_ids["ja"]},
    }.items():
        (path / name).write_text(json.dumps(json.loads((path / name).read_text()) | stated))
    tuned = imported(path)
    assert choose_direction(tuned, None, None) == Direction("fr", "ja")
    assert choose_direction(tuned, "es", None) == Direction("es", "ja")
    assert choose_direction(tuned, "ja", None) == Direction("ja", "fr")


def test_export_is_refused(model, tmp_path):
    with pytest.raises(DragomanError, match="sinusoidal_marian"):
        export(model[0].path, tmp_path / "out")


def test_nllb_shows_its_licence_and_leaves_out_the_saved_language(tmp_path):
    path = checkpoints.nllb(tmp_path / "original", legacy_behaviour=True, src_lang="ron_Latn")
    with pytest.warns(DragomanWarning, match="non-commercial"):
        folder = imported(path)
    assert folder.config.tokens.source_prefix == ()
    found = info(folder.path)
    assert (found.licence, found.format_version, len(found.any_pair_of)) == ("CC-BY-NC-4.0", 2, 202)
