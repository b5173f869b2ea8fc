"""Whisper on the native engine: against itself, against the Python search, and against bad arguments."""

import dataclasses
import gc
import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.models import random_model
from support.whisper import END, SUPPRESSED, noise, whisper_checkpoint

from dragoman import DragomanError, _native
from dragoman.decoding.backend import FIRST, SearchRequest
from dragoman.decoding.engine import EngineOptions
from dragoman.decoding.native.backend import NativeBackend
from dragoman.decoding.search import BeamSearch
from dragoman.model_store.locate import locate
from dragoman.speech.model import SpeechModel

PRECISIONS = ("int8", "float32")
TEXT = st.lists(st.integers(8, END - 1), max_size=12)


def imported(tmp_path_factory, d_model):
    path = tmp_path_factory.mktemp("whisper")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DRAGOMAN_CACHE", str(path / "cache"))
        return locate(whisper_checkpoint(path / "theirs", d_model=d_model), kind="speech")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return imported(tmp_path_factory, 48)


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Its heads take more than one block of the int8 kernels."""
    return imported(tmp_path_factory, 192)


def load(folder, precision="int8", threads=1):
    return SpeechModel.load(folder, EngineOptions(precision=precision, threads=threads))


@pytest.fixture(scope="module", params=PRECISIONS)
def model(request, folder):
    return load(folder, request.param, threads=2)


@pytest.fixture(scope="module")
def window(model):
    return model.window(noise(model))


def run(model, job):
    return model.engine.submit(job).result()


def everything(model, seed):
    window = model.window(noise(model, seed, model.positions - 41 * seed))
    identities = yield from model.identify(window, [(0, len(window)), (70, 71), (13, 130)])
    [heard] = yield from model.search(window, "de", beam=1 + 4 * seed, prompt=[9] * seed, max_length=20)
    return identities, heard, heard.attention.tobytes()


@pytest.mark.parametrize("precision", PRECISIONS)
def test_no_batch_thread_or_kernel_set_changes_a_bit(folder, precision, monkeypatch):
    plain = load(folder, precision)
    expected = [run(plain, everything(plain, seed)) for seed in range(3)]
    for index, kernels in enumerate(_native.supported_kernels()):
        monkeypatch.setenv("DRAGOMAN_KERNELS", kernels)
        model = load(folder, precision, threads=2 + index % 3)
        assert list(model.engine.run(everything(model, seed) for seed in range(3))) == expected
        assert run(model, everything(model, 2)) == expected[2]  # Alone, it has a team.


@pytest.mark.parametrize(
    ("shape", "span"),
    [("folder", (0, 300)), ("wide", (13, 130)), ("folder", (64, 128)), ("folder", (299, 300))],
)
def test_int8_is_close_to_float32(request, shape, span):
    folder, found = request.getfixturevalue(shape), []
    for precision in PRECISIONS:
        model = load(folder, precision)
        window = model.window(noise(model))[slice(*span)]
        [heard] = run(model, model.search(window, "pt", beam=1, prefix=range(30, 50), max_length=20))
        assert heard.attention.shape == (20, 300)
        assert heard.attention[..., slice(*span)].sum(axis=-1) == pytest.approx(1, abs=1e-4)
        assert np.count_nonzero(heard.attention.any(axis=0)) == len(window)
        found.append(heard)
    rounded, exact = found
    assert np.abs(np.subtract(rounded.log_probs, exact.log_probs)).mean() < 0.08
    assert np.abs(rounded.attention - exact.attention).sum(axis=-1).mean() < 0.25


def test_a_window_is_encoded_once_however_many_ask_at_once(folder):
    model = load(folder, threads=3)
    take_profile = model.engine.scheduler.backend.engine.take_profile
    take_profile()
    run(model, model.identify(model.window(noise(model))))
    once = take_profile()["encoder products"][1]
    window = model.window(noise(model))
    jobs = [model.search(window, "en", beam=2, max_length=5) for _ in range(20)]
    assert len({each[0] for each in model.engine.run(jobs)}) == 1
    run(model, model.identify(window, [(0, 100), (100, 200)]))
    assert take_profile()["encoder products"][1] == once > 0


@settings(max_examples=10)
@given(st.integers(1, 10), TEXT, TEXT, st.integers(1, 36))
def test_the_search_is_the_python_one(model, window, beam, prompt, prefix, length):
    request = next(model.search(window, "pt", beam=beam, prompt=prompt, prefix=prefix, max_length=length))

    def answer(request):
        return (yield request)

    [whole] = run(model, answer(request))
    assert [whole] == run(model, answer(dataclasses.replace(request, search=BeamSearch)))
    assert sum(whole.token_log_probs) == pytest.approx(whole.log_prob)
    assert all(token < END and token not in SUPPRESSED for token in whole.ids)


def test_a_beam_keeps_the_attention_of_its_best_output(model, window):
    [found] = run(model, model.search(window, "en", beam=5, max_length=40))
    [forced] = run(model, model.search(window, "en", beam=1, prefix=found.ids, max_length=40))
    count = len(found.ids)
    assert count > 16
    assert np.array_equal(found.attention[:count], forced.attention[:count])


def test_ids_that_are_read_at_once_count_as_those_that_are_forced(model, window):
    ids = range(20, 45)
    [forced] = run(model, model.search(window, "en", beam=1, prefix=ids, max_length=25))
    [rest] = run(model, model.search(window, "en", beam=1, after=ids[:19], prefix=ids[19:], max_length=6))
    assert rest.log_probs == forced.log_probs[19:]


def test_no_output_begins_with_a_token_that_is_banned_there(model, window):
    request = next(model.search(window, "en", beam=1, max_length=1))
    assert request.framing.banned_first == tuple(model.encode(" "))

    def first(*banned):
        framing = dataclasses.replace(request.framing, banned_first=banned)
        return (yield dataclasses.replace(request, framing=framing))[0].ids[0]

    best = run(model, first())
    assert run(model, first(best)) != best


def test_identify_gives_the_first_step_s_probabilities(folder):
    model, speech = load(folder, "float32"), folder.config.speech
    backend = NativeBackend(folder, "float32")
    [slot] = backend.encode([backend.window(noise(model))])
    tokens = [speech.no_speech, *(each.token for each in speech.languages)]
    [row] = backend.step([slot], [FIRST], [folder.config.tokens.start], [0], {0: tokens})
    no_speech, *shares = (math.exp(log_prob) for log_prob, _ in row)
    [identity] = run(model, model.identify(model.window(noise(model))))
    assert identity.no_speech == pytest.approx(no_speech)
    assert identity.languages == pytest.approx(
        {code: share / sum(shares) for code, share in zip(["en", "de", "pt", "jv"], shares, strict=True)}
    )


def test_a_cancelled_search_may_outlive_its_window(model):
    futures = [model.engine.submit(everything(model, 1)) for _ in range(6)]
    for future in futures[1:-1]:
        future.cancel()
    gc.collect()
    assert futures[0].result() == futures[-1].result()


@pytest.mark.skipif(sys.platform != "linux", reason="It counts threads as Linux lists them.")
def test_speech_and_text_share_their_threads_unless_they_are_kept_apart(folder, tmp_path):
    program = """
import os, sys
from dragoman import Translator
from dragoman.decoding.engine import EngineOptions
from dragoman.speech.model import SpeechModel
translator = Translator(sys.argv[1], threads=3)
before = len(os.listdir("/proc/self/task"))
for is_separate in (False, True):
    model = SpeechModel.load(sys.argv[2], EngineOptions(threads=3), separate_pool=is_separate)
    print(len(os.listdir("/proc/self/task")) - before)
"""
    command = [sys.executable, "-c", program, random_model(tmp_path).path, folder.path]
    assert subprocess.check_output(command, text=True).split() == ["0", "3"]


def test_a_long_prompt_is_cut_to_leave_room(model, window):
    long, short = (
        run(model, model.search(window, "en", beam=1, prompt=prompt, max_length=500))
        for prompt in (range(10, 200), range(169, 200))
    )
    assert long == short


def test_text_goes_to_bytes_and_back(model):
    ids = model.encode(" Olá, 世界 <|en|>")
    assert b"".join(map(model.token_bytes, ids)).decode() == " Olá, 世界 <|en|>"
    assert model.engine.folder.vocabulary.decode(ids) == "Olá, 世界 <|en|>"


def test_bad_requests_are_refused(model, window, folder, tmp_path):
    for shape in ((81, 600), (80, 602), (80, 599), (80, 0)):
        with pytest.raises(DragomanError, match="80 mel bins"):
            model.window(np.zeros(shape, np.float32))
        with pytest.raises(DragomanError, match="shape"):
            model.engine.scheduler.backend.window(np.zeros(shape, np.float32))
    with pytest.raises(DragomanError, match="shape"):
        NativeBackend(random_model(tmp_path)).window(noise(model))
    with pytest.raises(DragomanError, match="not numbers"):
        model.window(noise(model) * np.nan)
    good = next(model.search(window, "en", beam=1))

    def ask(source=window, framing=good.framing, **options):
        yield SearchRequest(source, framing, dataclasses.replace(good.options, **options))

    head = dataclasses.replace(good.options.heads[0], layer=2)
    for job, message in (
        (ask(window[400:500]), "span is empty"),
        (ask(dataclasses.replace(window, positions=range(0, 301))), "outside its audio"),
        (ask(load(folder).window(noise(model))), "another engine"),
        (ask([5, 6]), "reads audio"),
        (ask(max_length=62), "takes 1 to 64"),
        (ask(heads=(head,)), "does not exist"),
        (ask(scored=(5,)), "no prefix"),
        (ask(framing=dataclasses.replace(good.framing, context=(999,))), "outside the model's vocabulary"),
        (model.search(window, "fr", beam=1), "does not know French"),
    ):
        with pytest.raises(DragomanError, match=message):
            run(model, job)


@pytest.mark.parametrize(
    ("name", "size"), [("small", "small"), ("whisper-base.en", "base.en"), ("turbo", "large-v3-turbo")]
)
def test_a_size_alone_gets_the_whole_name_unless_it_is_a_folder(name, size, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DRAGOMAN_CACHE", str(tmp_path / "cache"))
    with pytest.raises(DragomanError, match=f"whole name, openai/whisper-{size}"):
        SpeechModel.load(name)
    whisper_checkpoint(tmp_path / name)
    assert SpeechModel.load(name).languages
