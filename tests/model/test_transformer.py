import dataclasses
import math

import pytest
import torch
from support.models import VARIANTS, random_weights, variant
from torch.utils.flop_counter import FlopCounterMode

from dragoman.architecture import Architecture
from dragoman.errors import DragomanError
from dragoman.model import attention as attention_module
from dragoman.model.attention import attention, attention_weights
from dragoman.model.devices import find_device
from dragoman.model.packing import Packing
from dragoman.model.positions import rotate, sinusoids
from dragoman.model.sublayers import Dropout
from dragoman.model.transformer import Record, Transformer

CPU = torch.device("cpu")
every_variant = pytest.mark.parametrize("name", VARIANTS)


def build(architecture):
    model = Transformer(architecture).eval()
    model.load(random_weights(architecture))
    return model


def ids(*shape, seed=0):
    return torch.randint(2, 300, shape, generator=torch.Generator().manual_seed(seed))


def test_attention_on_a_case_worked_by_hand():
    query = torch.ones(1, 4)
    keys = torch.tensor([[1.0, 1, 1, 1], [1, 1, 0, 0], [1, 0, 0, 0]])
    values = torch.tensor([[1.0, 0], [0, 1], [1, 1]])
    mask, scale = torch.zeros(1, 3), 4**-0.5
    weights = attention_weights(query, keys, mask, scale)
    assert weights[0].tolist() == pytest.approx([0.63, 0.23, 0.14], abs=0.005)
    assert attention(query, keys, values, mask, scale)[0].tolist() == pytest.approx([0.77, 0.37], abs=0.005)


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
    turned = rotate(table[None, None, :23], torch.full((1, 23), -7))[0, 0]
    torch.testing.assert_close(turned, table[7:])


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
    together = model(
        source, target, Packing.of(source_lengths, CPU).real, Packing.of(target_lengths, CPU).real
    )
    for row, (s, t) in enumerate(zip(source_lengths, target_lengths, strict=True)):
        alone = model(source[row : row + 1, :s], target[row : row + 1, :t])
        torch.testing.assert_close(together[row, :t], alone[0], atol=5e-5, rtol=0)


@every_variant
def test_the_fused_kernel_agrees_with_equation_1(name, monkeypatch):
    model, real = build(variant(name)), Packing.of([21, 3], CPU).real
    plain = model(ids(2, 21), ids(2, 21, seed=1), real, real)
    monkeypatch.setattr(attention_module, "_MOST_UNFUSED_KEYS", 0)
    torch.testing.assert_close(model(ids(2, 21), ids(2, 21, seed=1), real, real), plain, atol=5e-5, rtol=0)


@pytest.mark.parametrize("name", ["window", "relative-window"])
def test_a_window_in_blocks_equals_a_mask_over_the_whole_matrix(name):
    model, tokens, packing = build(variant(name)), ids(2, 31), Packing.of([31, 14], CPU)
    record = Record()  # Recording the weights takes the whole matrix.
    masked = model.decode(tokens, packing, model.encode(tokens, packing, record), record)
    torch.testing.assert_close(model.decode(tokens, packing, model.encode(tokens, packing)), masked)
    distance = (torch.arange(31) - torch.arange(31)[:, None]).abs()
    assert torch.equal(record.encoder[0][0, 0] > 0, distance <= model.architecture.window)


def test_a_windows_work_grows_with_the_length_and_not_its_square():
    model = build(variant("window", window=8))

    def work(length):
        with FlopCounterMode(display=False) as counter, torch.no_grad():
            model.encode(ids(1, length), Packing.of([length], CPU))
        return counter.get_total_flops()

    assert work(2048) == 16 * work(128)


def test_a_learned_table_refuses_a_longer_input():
    model = build(dataclasses.replace(variant("bart"), max_positions=8))
    with pytest.raises(DragomanError, match="at most 8 tokens"):
        model(ids(1, 9), ids(1, 2))


@pytest.mark.parametrize("p", [0.1, 0.3])
def test_dropout_drops_its_share_and_keeps_the_mean(p):
    torch.manual_seed(0)
    kept = Dropout(p)(torch.ones(50_001, 4))
    assert (kept == 0).float().mean(0).tolist() == pytest.approx([p] * 4, abs=0.01)
    assert kept.max().item() == pytest.approx(1 / (1 - p))
    assert torch.equal(Dropout(p).eval()(kept), kept)


@pytest.mark.parametrize("name", ["cuda:99", "gpu", "cuda:x", "cpu:3"])
def test_an_absent_device_is_an_error(name):
    with pytest.raises(DragomanError, match=name):
        find_device(name)
