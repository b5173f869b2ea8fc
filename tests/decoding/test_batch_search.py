"""Whole searches in PyTorch, against the Python search over the plain model, which has no cache."""

import copy
import dataclasses
import functools
import math
import random
from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.models import VARIANTS, random_model, random_weights, variant
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from dragoman import DragomanError, Translator
from dragoman.decoding.backend import FIRST, SearchOptions, SearchRequest
from dragoman.decoding.search import BeamSearch
from dragoman.decoding.torch.backend import ON_A_CPU, ON_A_GPU, ModelBackend
from dragoman.decoding.torch.batch_search import BatchSearch
from dragoman.decoding.torch.ensemble import Ensemble
from dragoman.decoding.torch.incremental import IncrementalDecoder
from dragoman.model.transformer import Transformer
from dragoman.model_store.directions import Framing

each_batching = pytest.mark.parametrize("batching", [ON_A_CPU, ON_A_GPU], ids=["as-on-a-cpu", "as-on-a-gpu"])


class Subject:
    """A random model. Where `eager`, its end token is likely enough for outputs of every length."""

    def __init__(self, path, architecture, eager):
        weights = random_weights(architecture)
        weights["output_bias"][0] = 0 if eager else -100
        self.folder = random_model(path, architecture, weights=weights)
        self.model, self.tokens = Transformer.load(path), self.folder.config.tokens
        self.framing = Framing.of(self.folder.config, self.folder.vocabulary, None)
        if eager:
            self._level_the_odds()

    @torch.no_grad()
    def _level_the_odds(self):
        """Untrained, a model favours the same few tokens everywhere, and these are seldom the end."""
        source, target = torch.randint(300, (2, 20, 10), generator=torch.Generator().manual_seed(0))
        logits = self.model(source, target).flatten(0, 1)
        self.model.output_bias -= logits.mean(0)
        self.model.output_bias[0] += 2 * logits.std(0).mean()

    def backend(self, batching=ON_A_CPU):
        return ModelBackend(copy.deepcopy(self.model), self.tokens, batching, pack=batching is ON_A_CPU)

    def searches(self, count, options, seed=0, prefix=()):
        chance = random.Random(seed)
        return [
            SearchRequest(
                chance.choices(range(2, 300), k=chance.randint(1, 14)),
                dataclasses.replace(self.framing, target_prefix=tuple(chance.sample(prefix, len(prefix)))),
                dataclasses.replace(options, max_length=chance.randint(1 + len(prefix), options.max_length)),
            )
            for _ in range(count)
        ]

    @torch.no_grad()
    def reference(self, request):
        search, inputs = BeamSearch(request), []
        z = self.model.encode(torch.tensor([request.source]))
        while search.tokens:
            pairs = zip(search.parents, search.tokens, strict=True)
            inputs = [[*([] if parent == FIRST else inputs[parent]), token] for parent, token in pairs]
            logits = self.model.decode(torch.tensor(inputs), z.expand(len(inputs), -1, -1))[:, -1]
            logits[:, self.tokens.banned] = -math.inf
            rows = []
            for row, log_probs in enumerate(logits.log_softmax(-1)):
                wanted = [*log_probs.topk(search.count).indices.tolist(), *search.scored.get(row, ())]
                rows.append([(log_probs[token].item(), token) for token in wanted])
            search.advance(rows)
        return search.hypotheses

    def check(self, searches, outcomes):
        assert outcomes.keys() == set(range(len(searches)))
        for ticket, search in enumerate(searches):
            found, expected = outcomes[ticket], self.reference(search)
            assert [(each.ids, each.ended) for each in found] == [(each.ids, each.ended) for each in expected]
            for name in ("log_prob", "score"):
                values = [[getattr(each, name) for each in side] for side in (found, expected)]
                assert values[0] == pytest.approx(values[1], abs=1e-3)


@pytest.fixture(scope="module")
def subject(tmp_path_factory):
    @functools.cache
    def make(name="paper", eager=True):
        return Subject(
            tmp_path_factory.mktemp("model"), variant(name, output_bias=True, tied_output=False), eager
        )

    return make


def begin(backend, searches):
    backend.begin([(ticket, search, False) for ticket, search in enumerate(searches)])


def finish(backend, count):
    outcomes = []
    for _ in range(2000):
        outcomes += backend.collect(True)
        if len(outcomes) >= count:
            break
    assert len(dict(outcomes)) == len(outcomes) == count
    assert not backend.collect(True)
    return dict(outcomes)


def run(backend, searches):
    begin(backend, searches)
    return finish(backend, len(searches))


@pytest.mark.slow
@each_batching
@pytest.mark.parametrize("name", VARIANTS)
def test_every_architecture_gives_the_reference_hypotheses(subject, name, batching):
    searches = subject(name).searches(6, SearchOptions(4, 0.6, 16, n_best=4))
    outcomes = run(subject(name).backend(batching), searches)
    subject(name).check(searches, outcomes)
    found = [each for outcome in outcomes.values() for each in outcome]
    assert {each.ended for each in found} == {True, False}  # Or this would test little.
    assert len({len(each.ids) for each in found if each.ended}) > 1


OPTIONS = st.builds(
    SearchOptions,
    beam=st.integers(1, 6),
    length_penalty=st.sampled_from([0.0, 0.6, 2.0]),
    max_length=st.integers(3, 12),
    n_best=st.integers(1, 4),
    margin=st.sampled_from([math.inf, 0.3, 1.5]),
    banned=st.frozensets(st.integers(1, 300), max_size=30),
)


@given(st.lists(OPTIONS, min_size=1, max_size=2), st.integers(0, 99), st.integers(1, 4), st.booleans())
def test_any_mix_of_options_gives_the_reference_hypotheses(subject, mix, seed, steps_per_sync, forced):
    searches = [s for options in mix for s in subject().searches(3, options, seed, (5, 6) if forced else ())]
    backend = subject().backend(ON_A_CPU._replace(rows=12, steps_per_sync=steps_per_sync))
    subject().check(searches, run(backend, searches))


@pytest.mark.parametrize("name", ["paper", "rotary"])
def test_only_a_learned_table_limits_the_length_of_an_output(tmp_path, name):
    endless = Subject(tmp_path, variant(name, output_bias=True, max_positions=8), eager=False)
    searches = [SearchRequest([5, 6], endless.framing, SearchOptions(2, 0.6, 12))]
    endless.check(searches, run(endless.backend(), searches))


def test_a_bad_sentence_fails_alone_and_a_cancelled_one_is_dropped(subject):
    searches = subject(eager=False).searches(7, SearchOptions(2, 0.6, 12))
    searches[6] = SearchRequest(searches[6].source, searches[6].framing, SearchOptions(2, 0.6, 30))
    searches[5] = dataclasses.replace(searches[5], source=[10_000])
    backend = subject(eager=False).backend()
    begin(backend, searches)
    assert not backend.collect(True)
    backend.cancel(6)
    outcomes = finish(backend, 6)
    assert isinstance(outcomes.pop(5), IndexError)
    subject(eager=False).check(searches[:5], outcomes)


@pytest.mark.parametrize("most_sentences", [2, 0])
def test_a_batch_that_runs_out_of_memory_is_halved(subject, monkeypatch, most_sentences):
    step = IncrementalDecoder.step
    monkeypatch.setattr("dragoman.decoding.torch.ensemble.Member._fastest_equal_way", lambda _: "cached")

    def limited(decoder, inputs):
        if decoder.room.sentences > most_sentences:
            raise torch.OutOfMemoryError
        return step(decoder, inputs)

    monkeypatch.setattr(IncrementalDecoder, "step", limited)
    searches = subject().searches(7, SearchOptions(2, 0.6, 8))
    outcomes = run(subject().backend(), searches)
    if most_sentences:
        subject().check(searches, outcomes)
    else:
        assert all(isinstance(each, DragomanError) and "bfloat16" in str(each) for each in outcomes.values())


def test_an_urgent_request_does_not_wait_for_the_running_batch(subject):
    endless = subject(eager=False)
    backend = endless.backend()
    begin(backend, [SearchRequest([5], endless.framing, SearchOptions(2, 0.6, 30))])
    backend.collect(True)
    backend.begin([(1, SearchRequest([6], endless.framing, SearchOptions(2, 0.6, 3)), True)])
    assert list(finish(backend, 2)) == [1, 0]


class Traffic(TorchFunctionMode):
    """Counts the calls that on a GPU would wait for it, or send it data."""

    WAITS = ("tolist", "item", "cpu", "numpy", "nonzero", "__bool__", "__int__", "__float__", "__index__")
    UPLOADS = ("tensor", "new_tensor", "as_tensor")

    def __init__(self):
        super().__init__()
        self.calls = Counter()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.calls[function.__name__] += 1
        return function(*args, **kwargs or {})

    def count(self, names):
        return sum(self.calls[name] for name in names)


class Copies(TorchDispatchMode):
    """Counts the bytes that are moved rather than computed."""

    MOVES = ("copy_", "clone", "index", "index_select", "gather", "cat", "stack", "constant_pad_nd")
    bytes = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **kwargs or {})
        name = operator.overloadpacket.__name__
        if name in self.MOVES or name == "index_put_":
            self.bytes += (args[2] if name == "index_put_" else result).nbytes
        return result


def endless_batch(subject, model, steps_per_sync):
    options = SearchOptions(4, 0.6, 80)
    searches = {n: SearchRequest([n + 2] * 60, subject.framing, options) for n in range(3)}
    return BatchSearch(Ensemble([model], subject.tokens), searches, steps_per_sync)


@pytest.mark.slow
@pytest.mark.parametrize("name", VARIANTS)
def test_a_gpu_is_waited_for_once_in_four_steps_and_is_sent_nothing(subject, name):
    endless = subject(name, eager=False)
    with torch.no_grad():
        batch = endless_batch(endless, endless.model, ON_A_GPU.steps_per_sync)
        batch.advance()  # The first step makes the caches and the tables of positions.
        with Traffic() as traffic:
            for _ in range(3):
                assert not batch.advance()
    assert traffic.calls["log_softmax"] == 12
    assert (traffic.count(Traffic.WAITS), traffic.count(Traffic.UPLOADS)) == (3, 0)


@pytest.mark.slow
@pytest.mark.parametrize("name", VARIANTS)
def test_a_step_runs_on_a_device_whose_values_cannot_be_read(subject, name):
    """On PyTorch's meta device, reading a value is an error, and so is mixing in a tensor of the CPU's."""
    endless = subject(name, eager=False)
    with torch.no_grad():
        model = Transformer.load(endless.folder.path)
        batch = endless_batch(endless, model, ON_A_GPU.steps_per_sync)
        batch._step()
        model.to("meta")
        [(_, decoder, output)] = batch._decoder._parts
        vars(output).update(vars(type(output)(model)))
        for owner in (batch, batch._state, batch._decoder._ensemble, decoder._caches, batch._rows):
            vars(owner).update(tree_map_only(torch.Tensor, lambda tensor: tensor.to("meta"), vars(owner)))
        batch._step()
        batch._step()
    assert batch._state.totals.is_meta


@pytest.mark.slow
def test_a_step_copies_neither_the_cache_nor_the_sources_keys(tmp_path):
    endless = Subject(tmp_path, variant("paper", output_bias=True, d_k=128, d_v=128), eager=False)
    with torch.no_grad():
        batch = endless_batch(endless, endless.model, 1)
        for _ in range(70):
            batch.advance()
        with Copies() as copies:
            batch.advance()
    one_position = 3 * 4 * 2 * 4 * 256 * 4  # Sentences, beams, layers, heads, d_k + d_v, bytes.
    assert one_position < copies.bytes < 5 * one_position  # The cache holds 70, and the sources' keys 15.


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")
@pytest.mark.parametrize("name", ["paper", "t5", "rotary", "ssru"])
def test_bfloat16_scores_its_outputs_nearly_as_float32_does(subject, name):
    full = subject(name)
    backend = ModelBackend(copy.deepcopy(full.model).bfloat16(), full.tokens)
    searches = full.searches(4, SearchOptions(4, 0.6, 10))
    for ticket, (best,) in run(backend, searches).items():
        target = [*best.ids, *[full.tokens.end] * best.ended]
        exact = sum(full.backend().force(searches[ticket].source, target).log_probs)
        assert best.log_prob == pytest.approx(exact, rel=0.02)
        assert best.log_prob != pytest.approx(exact, rel=1e-6)
    translator = Translator(full.folder.path, backend="torch", precision="bfloat16")
    assert "{name}" in translator.details("the end of {name} is here").translation
