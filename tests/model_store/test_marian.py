"""Bergamot's and Marian's models against their formulas, and files that are damaged or lie."""

import gzip
import io
import json
import random
import shutil
import struct
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest
import sentencepiece
import torch
import yaml
from support import marian
from support.checkpoints import BACKENDS
from support.marian import SETTINGS, as_bin, as_npz, random_tensors, reference_logits, write_model
from support.resources import data_file

from dragoman import DragomanError, Transformer, Translator, export
from dragoman.model.positions import marian_sinusoids
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.marian.importing import import_marian, is_marian_folder
from dragoman.model_store.tensors import map_tensors
from dragoman.torch_runtime.masks import decoder_states, packed_masks
from dragoman.torch_runtime.packing import pad

KINDS = {
    "student": {},
    "two-vocabularies": {"tied-embeddings-all": False, "tied-embeddings": True, "dim-vocabs": [70, 64]},
    "untied": {"tied-embeddings-all": False},
    "teacher": {"transformer-decoder-autoreg": "self-attention", "transformer-ffn-activation": "swish"},
}
SOURCE, TARGET = [5, 9, 33, 2, 60, 7, 0], [8, 8, 41, 3, 17, 63, 22, 0]


def imported(source, **languages):
    out = source.with_name(f"{source.name}-imported")
    import_marian(source, "toy", out, **languages)
    return ModelFolder.open(out)


def log_softmax(logits):
    return logits - np.log(np.exp(logits).sum(-1, keepdims=True))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["model.bin", "model.bin.gz", "model.npz", "model.npz.gz"])
@pytest.mark.parametrize("kind", KINDS)
def test_logits_follow_the_formulas(tmp_path, kind, name):
    settings = SETTINGS | KINDS[kind]
    tensors = write_model(tmp_path / "m", settings, name)
    folder = imported(tmp_path / "m")
    inputs = [folder.config.tokens.start, *TARGET[:-1]]
    logits = Transformer.load(folder.path)(torch.tensor([SOURCE]), torch.tensor([inputs]))[0, :, :-1]
    np.testing.assert_allclose(
        logits.detach(), reference_logits(settings, tensors, SOURCE, TARGET), atol=2e-5
    )
    assert folder.config.tokens.banned == (64,)
    assert json.loads((folder.path / "config.json").read_text())["format_version"] == 2


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("kind", KINDS)
def test_rows_that_branch_and_join_late_follow_the_formulas(tmp_path, kind, backend):
    settings, generator = SETTINGS | KINDS[kind], random.Random(0)
    tensors = write_model(tmp_path / "m", settings)
    engine = BACKENDS[backend](imported(tmp_path / "m"))
    (slot,), rows = engine.encode([SOURCE]), []
    for _ in range(6):
        parents = [generator.randrange(-1, len(rows)) for _ in range(4)]
        rows = [[] if parent < 0 else [*rows[parent], generator.randrange(64)] for parent in parents]
        tokens = [row[-1] if row else 64 for row in rows]
        answers = engine.step([slot] * 4, parents, tokens, [1] * 4, dict.fromkeys(range(4), range(64)))
        for row, answer in zip(rows, answers, strict=True):
            expected = log_softmax(reference_logits(settings, tensors, SOURCE, [*row, 0]))[-1]
            np.testing.assert_allclose([log_prob for log_prob, _ in answer[1:]], expected, atol=1e-4)
    scores = engine.force(SOURCE, TARGET, attention=True)
    expected = log_softmax(reference_logits(settings, tensors, SOURCE, TARGET))[range(8), TARGET]
    np.testing.assert_allclose(scores.log_probs, expected, atol=1e-4)
    assert scores.attention.decoder.shape == (2 if kind == "teacher" else 0, 2, 8, 8)


@pytest.mark.parametrize("d_model", [4, 256, 384])
def test_positions_follow_the_formula(d_model):
    expected = marian.positions(302, d_model)
    np.testing.assert_allclose(marian_sinusoids(torch.arange(300), d_model), expected[:300], atol=5e-5)
    np.testing.assert_allclose(marian_sinusoids(torch.arange(300), d_model, 2), expected[2:], atol=5e-5)


def test_the_fast_form_of_an_ssru_has_the_plain_gradients(tmp_path):
    write_model(tmp_path / "m")
    model, cpu = Transformer.load(imported(tmp_path / "m").path), torch.device("cpu")
    (source, sources), (target, targets) = pad([SOURCE, [4, 0]], cpu), pad([[64, 3], TARGET], cpu)
    states = decoder_states(model, source, target, packed_masks(model, sources, targets))
    quick = torch.nn.functional.linear(states, *model.output_layer())
    plain = model(source, target, sources.is_token)[targets.is_token]
    gradients = [torch.autograd.grad(each.square().mean(), [*model.parameters()]) for each in (quick, plain)]
    torch.testing.assert_close(*gradients)


def test_each_side_has_its_own_vocabulary(tmp_path):
    write_model(tmp_path / "m", SETTINGS | KINDS["two-vocabularies"])
    vocabulary, text = imported(tmp_path / "m").vocabulary, "the red house is near the sea"
    source, target = (sentencepiece.SentencePieceProcessor(model_proto=marian.pieces(n)) for n in (0, 1))
    assert vocabulary.encode(text) == source.encode(text) != target.encode(text)
    assert vocabulary.encode_target(text) == target.encode(text)
    assert vocabulary.decode(target.encode(text)) == text


def test_a_table_of_ids_is_followed_as_in_opus_mt(tmp_path):
    source = tmp_path / "m"
    write_model(source, SETTINGS | KINDS["teacher"], "opus.spm32k.transformer.npz")
    (source / "vocab.ende.spm").rename(source / "source.spm")
    shutil.copy(source / "source.spm", source / "target.spm")
    ids = {"</s>": 0, "<unk>": 1, "no": 2, "▁": 3, "u": 4, ">>fra<<": 5, ">>spa<<": 6}
    (source / "opus.vocab.yml").write_text(yaml.safe_dump(ids).replace("'no'", "no"))
    folder = imported(source)
    assert [folder.vocabulary.target_piece(token) for token in range(7)] == [*ids]
    assert [(each.target, each.prompt) for each in folder.config.directions][1:] == [
        ("fr", ">>fra<<"),
        ("es", ">>spa<<"),
    ]


@pytest.mark.parametrize(
    ("folder", "name", "given", "pair"),
    [
        ("m", "model.enpt.intgemm.alphas.bin.gz", {}, ("en", "pt")),
        ("de-fr", "model.npz", {}, ("de", "fr")),
        ("tiny", "model.base.npz.best-bleu.npz", {}, (None, None)),
        ("m", "model.enzh.bin", {"target_language": "zh-Hant"}, ("en", "zh-Hant")),
    ],
)
def test_languages_come_from_the_caller_or_the_names(tmp_path, folder, name, given, pair):
    write_model(tmp_path / folder, name=name)
    assert is_marian_folder(tmp_path / folder)
    (direction,) = imported(tmp_path / folder, **given).config.directions
    assert (direction.source, direction.target) == pair


def test_files_that_lie_beside_a_model_are_passed_over_and_a_second_model_is_not(tmp_path):
    source = tmp_path / "m"
    write_model(source, name="model.bin")
    write_model(source, name="model.bin.gz")
    for name in ("lex.s2t.gz", "qualityModel.ende.bin", "model.npz.optimizer.npz", "._model.bin"):
        (source / name).write_bytes(b"other")
    assert imported(source).config.architecture.ssru
    write_model(source, name="model.npz")
    with pytest.raises(DragomanError, match=r"more than one file of weights.*model\.bin, model\.npz"):
        imported(source)


def lexicon(offsets=(0, 2, 2, 3), targets=(7, 9, 63)):
    header = struct.pack("<6Q", 0xF11A48D5013417F5, 0, 5, 50, len(offsets), len(targets))
    return header + struct.pack(f"<{len(offsets)}Q{len(targets)}I", *offsets, *targets)


def test_the_lexical_shortlist_is_kept(tmp_path):
    write_model(tmp_path / "m")
    (tmp_path / "m" / "lex.50.50.ende.s2t.bin").write_bytes(lexicon())
    kept, _ = map_tensors(imported(tmp_path / "m").path / "shortlist.safetensors")
    assert {name: array.tolist() for name, array in kept.items()} == {
        "offsets": [0, 2, 2, *[3] * 63],
        "targets": [7, 9, 63],
        "frequent": [0, 1, 2, 3, 4],
    }


@pytest.mark.parametrize(
    "content", [b"", lexicon()[:-1], lexicon((0, 2, 1, 3)), lexicon((0, 9)), lexicon(targets=(7, 9, 65))]
)
def test_a_damaged_shortlist_is_refused(tmp_path, content):
    write_model(tmp_path / "m")
    (tmp_path / "m" / "lex.50.50.ende.s2t.bin").write_bytes(content)
    with pytest.raises(DragomanError, match=r"s2t\.bin is truncated or damaged"):
        imported(tmp_path / "m")


def test_every_released_shape_imports(tmp_path):
    lines = data_file("bergamot/released-configs.jsonl").read_text().splitlines()
    seen = set()
    for released in map(json.loads, lines):
        full = released["modelConfig"]
        # At a 32nd of the width, which keeps every setting and the ratios between the sizes.
        sizes = {name: full[name] // 32 for name in ("dim-emb", "transformer-dim-ffn")}
        settings = (
            full | sizes | {"dim-vocabs": [n // 250 for n in full["dim-vocabs"]], "transformer-heads": 2}
        )
        if (key := json.dumps(settings, sort_keys=True)) in seen:
            continue
        seen.add(key)
        tensors = write_model(tmp_path / str(len(seen)), settings)
        folder = imported(tmp_path / str(len(seen)))
        allowed = log_softmax(reference_logits(settings, tensors, SOURCE, TARGET)[:, :64])
        found = BACKENDS["torch"](folder).force(SOURCE, TARGET).log_probs
        np.testing.assert_allclose(found, allowed[range(8), TARGET], atol=1e-4, err_msg=released["folder"])
    assert len(seen) > 10


def test_the_real_model_stays_small_and_translates_as_for_its_makers(tmp_path):
    source = data_file("bergamot/models/en-pt/exported")
    program = (
        "import sys; from pathlib import Path;"
        "from dragoman.model_store.marian.importing import import_marian;"
        "import_marian(Path(sys.argv[1]), 'real', Path(sys.argv[2])); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, source, tmp_path], check=True)
    assert (tmp_path / "model.safetensors").stat().st_size < 17_500_000
    translator = Translator(tmp_path, backend="torch")
    assert translator.translate("The dog did not want to go home.") == "O cão não queria ir para casa."


def test_export_names_what_transformers_lacks(tmp_path):
    write_model(tmp_path / "m")
    with pytest.raises(DragomanError, match="SSRU decoder"):
        export(imported(tmp_path / "m").path, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"type": "s2s"}, "type is 's2s'"),
        ({"dec-cell": "gru"}, "dec-cell is 'gru'"),
        ({"transformer-preprocess": "n"}, "transformer-preprocess"),
        ({"transformer-ffn-activation": "gelu"}, "activation is 'gelu'"),
        ({"transformer-decoder-autoreg": "average-attention"}, "autoreg"),
        ({"transformer-tied-layers": [1, 1]}, "tied-layers"),
        ({"right-left": True}, "right-left"),
        ({"dec-depth": 1}, "no place for the tensor 'decoder_l2"),
        ({"enc-depth": 3}, "lacks the tensor 'encoder_l3"),
        ({"enc-depth": 10**8}, "at most 1024 layers"),
        ({"dim-vocabs": [10**8, 10**8]}, r"'Wemb' is \(64, 16\)"),
        ({"dim-emb": "wide"}, "not a whole number"),
        ({"transformer-heads": 0}, "positive"),
    ],
)
def test_settings_that_would_be_computed_wrongly_are_refused(tmp_path, changes, message):
    write_model(tmp_path / "m", SETTINGS | changes, tensors=random_tensors(SETTINGS))
    with pytest.raises(DragomanError, match=message):
        imported(tmp_path / "m")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("vocab.ende.spm", None, "more pieces than"),
        ("vocab.ende.spm", gzip.compress(b"", mtime=0), "not a SentencePiece model"),
        ("srcvocab.ende.spm", None, "no target vocabulary"),
        ("vocab.yml", b"</s>: 0\n<unk>: one", "not a table"),
        ("vocab.yml", b"</s>: 0\n\xff", "not a table"),
        ("vocab.yml", b"</s>: 0\n<unk>: 1\na: 9999999999", "more pieces than"),
    ],
)
def test_a_vocabulary_that_is_damaged_or_of_another_model_is_refused(tmp_path, name, content, message):
    write_model(tmp_path / "m")
    (tmp_path / "m" / name).write_bytes(content or marian.pieces(size=65))
    with pytest.raises(DragomanError, match=message):
        imported(tmp_path / "m")


def zipped(content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("Wemb.npy", content)
    return file.getvalue()


def claimed(shape, descr="<f4"):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": descr, "fortran_order": False, "shape": shape})
    return zipped(file.getvalue())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: gzip.compress(bytes(2**24)) * 64, "unpacks to over"),
        (lambda: zipped(bytes(2**25)), "unpacks to over"),
        (lambda: claimed((2**20, 2**20)), "smaller than its shape"),
        (lambda: claimed((1,), "|O"), "does not hold numbers"),
        (lambda: (1).to_bytes(8, "little") + (2**60).to_bytes(8, "little"), "does not begin as"),
        (lambda: b"", "shorter than"),
    ],
)
def test_a_lying_file_is_refused_in_little_memory(tmp_path, content, message):
    write_model(tmp_path / "m", name="model.bin")
    (tmp_path / "m" / "model.bin").write_bytes(content())
    tracemalloc.start()
    try:
        with pytest.raises(DragomanError, match=message):
            imported(tmp_path / "m")
        assert tracemalloc.get_traced_memory()[1] < 2**26
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["bin", "gzip", "npz", "deflated", "vocabulary"])
def test_a_damaged_file_gives_an_error_or_a_model_that_loads(tmp_path, kind):
    settings = SETTINGS | {"enc-depth": 1, "dec-depth": 1}
    tensors = write_model(tmp_path / "m", settings, "model.bin")
    path = tmp_path / "m" / ("vocab.ende.spm" if kind == "vocabulary" else "model.bin")
    whole = {
        "gzip": gzip.compress(as_bin(settings, tensors)),
        "npz": as_npz(settings, tensors),
        "deflated": as_npz(settings, tensors, np.savez_compressed),
    }.get(kind, path.read_bytes())
    generator, refused = random.Random(kind), 0
    for _ in range(80):
        content = bytearray(whole)
        for _ in range(generator.randint(1, 3)):
            # Headers are at the front, and the settings or the archive's index at the back.
            near = generator.randrange(min(generator.choice([400, 4000, len(whole)]), len(whole)))
            at = generator.choice([near, len(whole) - 1 - near])
            junk = generator.choice([b"\xff" * 8, b"\0" * 4, b"\x7f", generator.randbytes(1)])
            content[at : at + len(junk)] = junk
        path.write_bytes(content[: generator.randrange(len(whole))] if generator.random() < 0.1 else content)
        try:
            folder = imported(tmp_path / "m")
        except DragomanError:
            refused += 1
        else:
            assert all(np.isfinite(tensor).all() for tensor in folder.weights().values())
            assert max(folder.vocabulary.encode("the sea")) < 64
    assert refused > 5
