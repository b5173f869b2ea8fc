import math
import random

import pytest
import torch
from support.models import VARIANTS, random_model, variant

from dragoman.decoding.backend import FIRST
from dragoman.decoding.torch.backend import TorchBackend
from dragoman.decoding.torch.ensemble import Member
from dragoman.model.transformer import Transformer


def uncached(folder):
    model = Transformer.load(folder.path)

    @torch.no_grad()
    def log_probs(source, inputs):
        logits = model(torch.tensor([source]), torch.tensor([inputs]))[0]
        logits[:, folder.config.tokens.banned] = -math.inf
        return logits.log_softmax(-1)

    return log_probs


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "way"),
    [*((name, "cached") for name in VARIANTS), ("paper", "keeping z"), ("paper", "whole calls")],
)
def test_steps_equal_plain_calls_while_rows_fork_end_and_start(name, way, tmp_path, monkeypatch):
    monkeypatch.setattr(Member, "_fastest_equal_way", lambda _: way)
    folder = random_model(tmp_path, variant(name))
    backend, reference, chance = TorchBackend(folder, "cpu"), uncached(folder), random.Random(0)
    sources, rows = {}, []
    for step in range(15):
        parents = [0, *chance.choices(range(len(rows)), k=2)] if rows else []
        rows = [(rows[parent][0], [*rows[parent][1], chance.randrange(300)]) for parent in parents]
        for slot in sources.keys() - {slot for slot, _ in rows}:
            backend.release(slot)
            del sources[slot]
        if step % 3 == 0:
            new = [chance.choices(range(300), k=chance.randint(1, 20)) for _ in range(2)]
            for slot, source in zip(backend.encode(new), new, strict=True):
                sources[slot] = source
                rows.append((slot, [folder.config.tokens.start]))
                parents.append(FIRST)
        slots, tokens = [slot for slot, _ in rows], [inputs[-1] for _, inputs in rows]
        answers = backend.step(slots, parents, tokens, [3] * len(rows), {1: [7, 0]})
        for row, (slot, inputs) in enumerate(rows):
            expected = reference(sources[slot], inputs)[-1]
            wanted = expected.topk(3).indices.tolist() + ([7, 0] if row == 1 else [])
            assert [token for _, token in answers[row]] == wanted
            assert [value for value, _ in answers[row]] == pytest.approx(expected[wanted].tolist(), abs=1e-4)


def test_a_slot_that_is_filled_again_before_any_step_holds_the_later_source(tmp_path):
    folder, source = random_model(tmp_path), [9, 8, 0]
    backend, start = TorchBackend(folder, "cpu"), folder.config.tokens.start
    _, dropped = backend.encode([[4, 0], [5, 6, 7, 5, 0]])
    backend.release(dropped)
    assert backend.encode([source]) == [dropped]
    [[(value, token)]] = backend.step([dropped], [FIRST], [start], [1], {})
    assert value == pytest.approx(uncached(folder)(source, [start])[0, token].item(), abs=1e-4)


def test_banned_tokens_have_no_share(tmp_path):
    folder = random_model(tmp_path)
    backend, tokens = TorchBackend(folder, "cpu"), folder.config.tokens
    [answer] = backend.step(backend.encode([[5, 0]]), [FIRST], [tokens.start], [10_000], {})
    assert {token for _, token in answer} == set(range(tokens.pad))
    assert sum(math.exp(value) for value, _ in answer) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("target", [[9, 8, 0], []])
def test_forcing_gives_log_probabilities_and_attention(tmp_path, target):
    folder, source, n = random_model(tmp_path), [5, 6, 7, 0], len(target)
    forced = TorchBackend(folder, "cpu").force(source, target, attention=True)
    expected = uncached(folder)(source, [folder.config.tokens.start, *target[:-1]])
    assert forced.log_probs == pytest.approx([expected[i, t].item() for i, t in enumerate(target)], abs=1e-5)
    weights = forced.attention.encoder, forced.attention.decoder, forced.attention.cross
    assert [each.shape for each in weights] == [(2, 4, 4, 4), (2, 4, n, n), (2, 4, n, 4)]
    assert all(each.sum(-1) == pytest.approx(1, abs=1e-5) for each in weights)
