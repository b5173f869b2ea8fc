import dataclasses
import math
import runpy
import sys
from pathlib import Path

import pytest
import torch
from support.models import VARIANTS, random_model, random_weights, variant
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from dragoman import Translator
from dragoman.architecture import Architecture
from dragoman.errors import DragomanError
from dragoman.model.attention import attention, attention_weights
from dragoman.model.positions import rotate, rotations, sinusoids
from dragoman.model.transformer import Transformer, label_smoothed_cross_entropy
from dragoman.torch_runtime import masks
from dragoman.torch_runtime.devices import find_device
from dragoman.torch_runtime.packing import pad
from dragoman.torch_runtime.storage import load_weights

CPU = torch.device("cpu")
every_variant = pytest.mark.parametrize("name", VARIANTS)


def build(architecture):
    model = Transformer(architecture).eval()
    load_weights(model, random_weights(architecture))
    return model


def ids(*shape, seed=0):
    return torch.randint(2, 300, shape, generator=torch.Generator().manual_seed(seed))


def test_attention_on_a_case_worked_by_hand():
    query = torch.ones(1, 4)
    keys = torch.tensor([[1.0, 1, 1, 1], [1, 1, 0, 0], [1, 0, 0, 0]])
    values = torch.tensor([[1.0, 0], [0, 1], [1, 1]])
    weights = attention_weights(query, keys)
    assert weights[0].tolist() == pytest.approx([0.63, 0.23, 0.14], abs=0.005)
    assert attention(query, keys, values)[0].tolist() == pytest.approx([0.77, 0.37], abs=0.005)


@pytest.mark.parametrize("kind", ["none", "boolean", "causal", "float"])
def test_attention_and_its_gradient_are_pytorchs(kind):
    torch.manual_seed(0)
    inputs = [torch.randn(2, 3, *shape, requires_grad=True) for shape in ((5, 8), (7, 8), (7, 4))]
    allowed = torch.rand(2, 1, 5, 7) < 0.6
    allowed[0, 0, 2] = False
    mask = {
        "none": None,
        "boolean": allowed,
        "causal": torch.ones(5, 7, dtype=torch.bool).tril(),
        "float": torch.where(allowed, torch.randn(5, 7), -math.inf),
    }[kind]
    ours, theirs = attention(*inputs, mask), functional.scaled_dot_product_attention(*inputs, mask)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(x.square().sum(), inputs) for x in (ours, theirs)))


def test_a_mask_of_integers_is_refused_rather_than_added():
    with pytest.raises(DragomanError, match="bool"):
        attention(*torch.ones(3, 2, 2), torch.eye(2, dtype=torch.int64))


def test_the_plain_loss_is_pytorchs():
    logits, targets = torch.randn(9, 300), ids(9)
    expected = functional.cross_entropy(logits, targets, label_smoothing=0.2)
    torch.testing.assert_close(label_smoothed_cross_entropy(logits, targets, 0.2), expected)


@pytest.mark.parametrize("d_model", [16, 7])
def test_sinusoids_follow_the_formula(d_model):
    positions = [0, 1, 17, 5000]
    expected = torch.tensor(
        [
            [(math.cos if j % 2 else math.sin)(p / 10000 ** (j // 2 * 2 / d_model)) for j in range(d_model)]
            for p in positions
        ]
    )
    torch.testing.assert_close(sinusoids(torch.tensor(positions), d_model), expected, atol=2e-4, rtol=0)
    halves = torch.cat([expected[:, 0::2], expected[:, 1::2]], 1)
    torch.testing.assert_close(sinusoids(torch.tensor(positions), d_model, True), halves, atol=2e-4, rtol=0)


def test_a_fixed_offset_is_a_rotation_of_each_pair():
    table = sinusoids(torch.arange(30), 16)
    turned = rotate(table[:23, None], rotations(torch.tensor(-7), 16))[:, 0]
    torch.testing.assert_close(turned, table[7:])


@pytest.mark.slow
@pytest.mark.parametrize(("d", "d_ff", "heads", "millions"), [(512, 2048, 8, 63), (1024, 4096, 16, 214)])
def test_the_papers_models_have_the_parameters_that_the_formulas_give(d, d_ff, heads, millions):
    attend, feed, norm = 4 * d * d, 2 * d * d_ff + d_ff + d, 2 * d
    expected = 37_000 * d + 6 * (attend + feed + 2 * norm) + 6 * (2 * attend + feed + 3 * norm)
    with torch.device("meta"):
        model = Transformer(Architecture(d_model=d, d_ff=d_ff, heads=heads))
    assert sum(parameter.numel() for parameter in model.parameters()) == expected
    assert round(expected / 1e6) == millions


def test_the_papers_layers_match_pytorchs_own():
    architecture = variant("paper", encoder_layers=1, decoder_layers=1)
    model, d = build(architecture), architecture.d_model
    encoder = torch.nn.TransformerEncoderLayer(d, 4, 48, dropout=0.0, batch_first=True)
    decoder = torch.nn.TransformerDecoderLayer(d, 4, 48, dropout=0.0, batch_first=True)
    for theirs, ours in ((encoder, model.encoder.layers[0]), (decoder, model.decoder.layers[0])):
        theirs.linear1, theirs.linear2 = ours.feed_forward.inner, ours.feed_forward.outer
        pairs = [(theirs.self_attn, ours.self_attention)]
        theirs.norm1, theirs.norm2 = ours.self_attention_norm, ours.feed_forward_norm
        if theirs is decoder:
            pairs.append((theirs.multihead_attn, ours.cross_attention))
            theirs.norm2, theirs.norm3 = ours.cross_attention_norm, ours.feed_forward_norm
        for their, our in pairs:
            their.in_proj_weight.data = torch.cat([our.query.weight, our.key.weight, our.value.weight])
            their.out_proj.weight = our.output.weight
    source, target = ids(2, 7), ids(2, 5, seed=1)
    x, y = (model.embedding(t) * d**0.5 + sinusoids(torch.arange(t.shape[1]), d) for t in (source, target))
    future = torch.ones(5, 5, dtype=torch.bool).triu(1)
    expected = decoder(y, encoder(x), future) @ model.embedding.weight.T
    torch.testing.assert_close(model.encode(source), encoder(x), atol=2e-5, rtol=0)
    torch.testing.assert_close(model(source, target), expected, atol=2e-5, rtol=0)


@every_variant
def test_tensors_are_those_of_the_architecture(name):
    found = {key: tuple(tensor.shape) for key, tensor in Transformer(variant(name)).state_dict().items()}
    assert found == variant(name).tensor_shapes()


@every_variant
def test_no_position_sees_the_future(name):
    model, source, target = build(variant(name)), ids(2, 9), ids(2, 20, seed=1)
    changed = torch.cat([target[:, :11], ids(2, 9, seed=2)], 1)
    before, after = model(source, target), model(source, changed)
    assert torch.equal(before[:, :11], after[:, :11])
    assert not torch.allclose(before[:, 11], after[:, 11])


@every_variant
def test_no_position_sees_padding(name):
    model, source, target = build(variant(name)), ids(3, 19), ids(3, 17, seed=1)
    source_lengths, target_lengths = [19, 2, 7], [3, 17, 1]
    together = model(source, target, torch.arange(19) < torch.tensor(source_lengths)[:, None])
    for row, (s, t) in enumerate(zip(source_lengths, target_lengths, strict=True)):
        alone = model(source[row : row + 1, :s], target[row : row + 1, :t])
        torch.testing.assert_close(together[row, :t], alone[0], atol=5e-5, rtol=0)


@pytest.mark.slow
@every_variant
@pytest.mark.parametrize("fused", [False, True])
def test_packed_masks_agree_with_the_plain_one(name, fused, monkeypatch):
    if fused:
        monkeypatch.setattr(masks, "_MOST_UNFUSED_KEYS", 0)
    model = build(variant(name))
    source, sources = pad([ids(31).tolist(), [5, 6, 7]], CPU, multiple=8)
    target, targets = pad([[9], ids(22, seed=1).tolist()], CPU, multiple=8)
    states = masks.decoder_states(model, source, target, masks.packed_masks(model, sources, targets))
    logits = functional.linear(states, *model.output_layer())
    plain = model(source, target, sources.is_token)[targets.is_token]
    torch.testing.assert_close(logits, plain, atol=5e-5, rtol=0)


def test_attention_weights_are_zero_just_where_they_are_masked():
    model, source_mask = build(variant("window")), torch.arange(9) < torch.tensor([[9], [7]])
    weights = model.attention_weights(ids(2, 9), ids(2, 6), source_mask)
    near, keys = (torch.arange(9) - torch.arange(9)[:, None]).abs() <= 3, source_mask[:, None, None]
    allowed = {"encoder": near & keys, "decoder": near[:6, :6].tril(), "cross": keys.expand(-1, -1, 6, -1)}
    for kind, mask in allowed.items():
        assert len(weights[kind]) == 2
        for layer in weights[kind]:
            assert torch.equal(layer > 0, mask.expand(2, 4, *mask.shape[-2:]))
            assert layer.sum(-1).numpy() == pytest.approx(1, abs=1e-5)


def test_a_model_built_by_hand_is_saved_and_loaded(tmp_path):
    model = Transformer(vocab_size=300, d_model=16, d_ff=8, heads=2, decoder_layers=1, dropout=0.1).eval()
    for _ in range(2):
        model.save(tmp_path / "new")
    random_state = torch.get_rng_state()
    assert torch.equal(Transformer.load(tmp_path / "new")(ids(1, 4), ids(1, 3)), model(ids(1, 4), ids(1, 3)))
    assert torch.equal(torch.get_rng_state(), random_state)


def test_a_loaded_and_saved_model_translates_as_before(t5_small, tmp_path):
    Transformer.load(t5_small).save(tmp_path)
    old, new = (Translator(model, source="en", target="fr") for model in (t5_small, tmp_path))
    text = "The house is small."
    assert new.translate(text) == old.translate(text) != text


def test_saving_leaves_a_different_model_alone(tmp_path):
    random_model(tmp_path)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(DragomanError, match="different model"):
        Transformer(variant("paper")).save(tmp_path)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_misspelt_setting_is_named():
    with pytest.raises(DragomanError, match="Did you mean 'heads'"):
        Transformer(n_heads=2)


@pytest.mark.slow
def test_the_example_learns_to_copy_by_attending_to_the_diagonal(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["copy_task.py", str(tmp_path / "attention.png")])
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "copy_task.py"))
    assert (example["output"][:, 1:] == example["source"]).all(1).float().mean() > 0.9
    assert example["cross"].mean(0).argmax(-1).tolist() == list(range(example["LENGTH"]))
    assert (tmp_path / "attention.png").read_bytes().startswith(b"\x89PNG")


def encode_packed(model, length):
    source, layout = pad(ids(1, length).tolist(), CPU)
    return masks.encoder_states(model, source, masks.stack_mask(model.encoder, layout))


def test_a_windows_work_grows_with_the_length_and_not_its_square():
    model = build(variant("window", window=8))

    def work(length):
        with FlopCounterMode(display=False) as counter, torch.no_grad():
            encode_packed(model, length)
        return counter.get_total_flops()

    assert work(2048) == 16 * work(128)


def test_a_window_makes_nothing_square_on_16000_tokens():
    model = Transformer(vocab_size=300, d_model=8, d_ff=8, heads=1, window=8, encoder_layers=1)
    with torch.profiler.profile(profile_memory=True) as profiler:
        encode_packed(model, 16_000).sum().backward()
    largest = max(event.self_cpu_memory_usage for event in profiler.events())
    assert 16_000 * 8 * torch.float32.itemsize <= largest < 16_000**2 / 50


def test_a_learned_table_refuses_a_longer_input():
    model = build(dataclasses.replace(variant("bart"), max_positions=8))
    with pytest.raises(DragomanError, match="at most 8 tokens"):
        model(ids(1, 9), ids(1, 2))


@pytest.mark.parametrize("name", ["cuda:99", "gpu", "cuda:x", "cpu:3"])
def test_an_absent_device_is_an_error(name):
    with pytest.raises(DragomanError, match=name):
        find_device(name)
