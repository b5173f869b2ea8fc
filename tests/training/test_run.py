import dataclasses
import errno
import itertools
import os
import runpy
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from support.models import random_model, variant
from support.training import QUICK, WORDS, as_flags, logged, model_bytes, toy_corpus
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.tensorboard import RecordWriter

import dragoman
from dragoman import DragomanError, DragomanWarning, Translator, Validation
from dragoman.cli.main import main
from dragoman.model_store.config import Direction
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.tensors import map_tensors, write_tensors
from dragoman.training import reporting
from dragoman.training.checkpoints import RunFolder, TrainingState
from dragoman.training.loop import Loop
from dragoman.training.noise import Noise, copying_exercise
from dragoman.training.recipe import Overrides
from dragoman.training.settings import TrainingSettings
from dragoman.training.trainer import Trainer

pytestmark = pytest.mark.slow

SETTINGS = {**QUICK, "steps": 20, "validate_every": 6, "final": "average"}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return toy_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="module")
def whole(corpus, tmp_path_factory):
    """A run that nothing interrupted."""
    return dragoman.train(*corpus, out=tmp_path_factory.mktemp("whole"), settings=SETTINGS)


@pytest.fixture(autouse=True)
def no_curve(monkeypatch):
    """Drawing takes longer than these runs do. `whole` still draws."""
    monkeypatch.setattr(reporting, "draw_curve", lambda folder: None)


def interrupt(corpus, out, step, settings=SETTINGS):
    learn = Trainer.step

    def learn_then_press_control_c(self, examples, number, rate):
        if number == step:
            signal.raise_signal(signal.SIGINT)
        return learn(self, examples, number, rate)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "step", learn_then_press_control_c)
        dragoman.train(*corpus, out=out, settings=settings)


def weights(path):
    return map_tensors(path if path.is_file() else path / "model.safetensors")[0]


def test_a_small_task_is_learnt_and_translated_on_both_back_ends(tmp_path, capsys):
    source, target = toy_corpus(tmp_path, pairs=3000)
    settings = {**QUICK, "d_model": 32, "d_ff": 64, "dropout": 0, "batch_tokens": 256, "validate_every": 200}
    del settings["preset"], settings["precision"]
    command = ["train", str(source), str(target), "--out", str(tmp_path / "run"), "--steps", "400"]
    assert main([*command, *as_flags(settings)]) == 0
    output = capsys.readouterr()
    assert output.out == "" and "Using the preset 'low-resource'" in output.err and " left" in output.err
    sentences = ["old dog sees red cat", "two cat and two dog", "dog sees"]
    for backend in ("native", "torch"):
        translator = Translator(tmp_path / "run", backend=backend)
        assert (translator.source, translator.target) == ("en", "de")
        assert translator.translate(sentences) == [" ".join(map(WORDS.get, s.split())) for s in sentences]


def test_the_example_spells_numbers_rightly():
    script = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "number_words.py"))
    assert script["english"](101_042, True) == "one hundred and one thousand and forty-two"
    assert script["german"](101_042) == "einhunderteintausendzweiundvierzig"
    assert [script["german"](n) for n in (0, 1, 31, 701)] == [
        "null",
        "eins",
        "einunddreißig",
        "siebenhunderteins",
    ]


def test_the_model_is_the_average_of_the_last_checkpoints_with_a_zero_padding_row(whole):
    run, config = RunFolder(whole.path), ModelFolder.open(whole.path).config
    assert [each.step for each in whole.validations] == [6, 12, 18, 20]
    first, second = weights(run.checkpoint(18)), weights(run.checkpoint(20))
    for name, tensor in weights(whole.path).items():
        np.testing.assert_allclose(tensor, (first[name] + second[name]) / 2, atol=1e-7)
    last = config.architecture.vocab_size - 1
    assert (config.tokens.pad, config.tokens.start, config.tokens.banned) == (last, last, (last,))
    assert not weights(whole.path)["embedding.weight"][last].any()


def test_a_run_leaves_its_records(whole):
    assert logged(whole.path, "train")[-1]["flops"] == whole.flops > 0
    validations = logged(whole.path, "validation")
    assert [each["perplexity"] for each in validations] == [each.perplexity for each in whole.validations]
    assert set(validations[0]["samples"][0]) == {"source", "reference", "output"}
    assert (whole.path / "curve.png").read_bytes().startswith(b"\x89PNG")
    board = EventAccumulator(str(whole.path / "tensorboard")).Reload()
    assert [event.step for event in board.Scalars("validation/bleu")] == [6, 12, 18, 20]
    assert b"    reference: " in board.Tensors("samples/0/text_summary")[0].tensor_proto.string_val[0]


def test_a_run_needs_neither_tensorboard_nor_matplotlib(corpus, whole, tmp_path, monkeypatch):
    monkeypatch.setattr(reporting, "draw_curve", None)
    for name in ("tensorboard", "matplotlib", "matplotlib.figure"):
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, "torch.utils.tensorboard")
    with pytest.warns(DragomanWarning, match="goes on without") as warnings:
        dragoman.train(*corpus, out=tmp_path, settings=SETTINGS)
    assert [str(each.message).split()[-1] for each in warnings] == ["matplotlib", "tensorboard"]
    assert model_bytes(tmp_path) == model_bytes(whole.path)
    assert len(logged(tmp_path, "validation")) == 4


def test_tensorboard_forgets_what_a_crashed_run_repeats(corpus, tmp_path, monkeypatch):
    def crash(loop):
        if loop.state.step == 12:
            raise ZeroDivisionError
        checkpoint(loop)

    checkpoint, threads = Loop._checkpoint, set(threading.enumerate())
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Loop, "_checkpoint", crash)
        dragoman.train(*corpus, out=tmp_path, settings=SETTINGS)
    assert not [each for each in set(threading.enumerate()) - threads if "Writer" in type(each).__name__]
    time.sleep(1)  # TensorBoard reads its files in the order of their names, which count whole seconds.
    dragoman.train(*corpus, out=tmp_path, settings=SETTINGS)
    board = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [event.step for event in board.Scalars("validation/bleu")] == [6, 12, 18, 20]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_disk_that_fills_under_tensorboard_gives_a_clear_error(corpus, tmp_path, monkeypatch):
    def full(writer, data):
        if b"validation/" in data:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(RecordWriter, "write", full)
    with pytest.raises(DragomanError, match=r"Cannot write the logs.*No space left on device"):
        dragoman.train(*corpus, out=tmp_path, settings=SETTINGS)


def test_perplexity_is_that_of_the_translators_own_scores(corpus, tmp_path):
    valid = toy_corpus(tmp_path, pairs=9, seed=5)
    settings = {**QUICK, "drop_duplicates": False}
    result = dragoman.train(*corpus, out=tmp_path / "run", valid=valid, settings=settings, steps=5)
    sources, targets = (path.read_text().splitlines() for path in valid)
    total = sum(Translator(result.path, backend="torch").score(sources, targets))
    tokens = sum(len(ModelFolder.open(result.path).vocabulary.encode(line)) + 1 for line in targets)
    assert result.perplexity == pytest.approx(np.exp(-total / tokens), rel=1e-4)


@pytest.mark.parametrize("step", [7, 12, 20])
def test_control_c_saves_and_the_resumed_run_is_the_same_bit_for_bit(corpus, whole, tmp_path, capsys, step):
    interrupt(corpus, tmp_path, step)
    result = dragoman.train(*corpus, out=tmp_path, settings=SETTINGS)
    assert f"resuming from step {step}\n" in capsys.readouterr().err
    assert model_bytes(tmp_path) == model_bytes(whole.path)
    assert (result.validations, result.flops) == (whole.validations, whole.flops)


def test_resuming_is_exact_with_adam_bfloat16_two_views_and_accumulation(corpus, tmp_path):
    settings = {**QUICK, "epochs": 2, "optimiser": "adam", "precision": "bfloat16", "consistency": 1}
    settings["pass_tokens"] = 100
    dragoman.train(*corpus, out=tmp_path / "whole", settings=settings)
    interrupt(corpus, tmp_path / "cut", 3, settings)
    dragoman.train(*corpus, out=tmp_path / "cut", settings=settings)
    assert model_bytes(tmp_path / "cut") == model_bytes(tmp_path / "whole")


def test_a_disk_that_fills_at_any_write_gives_a_clear_error_and_loses_nothing(corpus, tmp_path, monkeypatch):
    settings = {**QUICK, "steps": 4, "validate_every": 2, "bleu_sentences": 0}
    expected = model_bytes(dragoman.train(*corpus, out=tmp_path / "whole", settings=settings).path)
    for room in itertools.count():
        writes, out = itertools.count(), tmp_path / str(room)

        def fsync(_, writes=writes, room=room):
            if next(writes) >= room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fsync)
            try:
                dragoman.train(*corpus, out=out, settings=settings, save_every=3)
                break
            except DragomanError as error:
                assert "No space left on device" in str(error)
        dragoman.train(*corpus, out=out, settings=settings, save_every=3)
        assert model_bytes(out) == expected
        assert [each["step"] for each in logged(out, "validation")] == [2, 4]
    assert room > 15


def test_a_complete_run_is_left_as_it_is(corpus, whole, capsys):
    before = (whole.path / "model.safetensors").stat().st_mtime_ns
    assert dragoman.train(*corpus, out=whole.path, settings=SETTINGS) == whole
    assert "already complete" in capsys.readouterr().err
    assert (whole.path / "model.safetensors").stat().st_mtime_ns == before


def test_changed_settings_or_data_or_a_second_process_are_refused_and_lose_nothing(whole, tmp_path):
    corpus, out = toy_corpus(tmp_path), tmp_path / "run"
    interrupt(corpus, out, 7)
    with pytest.raises(DragomanError, match=r"training\.dropout was 0\.1 and is 0\.2"):
        dragoman.train(*corpus, out=out, settings={**SETTINGS, "dropout": 0.2})
    with pytest.raises(DragomanError, match="language was de and is fr"), pytest.warns(match="their names"):
        dragoman.train(*corpus, out=out, settings=SETTINGS, target_language="fr")
    with pytest.raises(DragomanError, match=r"training\.freeze was not set and is encoder"):
        dragoman.train(*corpus, out=out, settings={**SETTINGS, "freeze": "encoder"})
    with pytest.raises(DragomanError, match=r"past that length already: training\.steps was 20 and is 6"):
        dragoman.train(*corpus, out=out, settings={**SETTINGS, "steps": 6})
    with RunFolder(out).held(), pytest.raises(DragomanError, match="Another process is training"):
        dragoman.train(*corpus, out=out, settings=SETTINGS)
    with pytest.raises(DragomanError, match=r"The data.* has changed"):
        dragoman.train(*toy_corpus(tmp_path, seed=1), out=out, settings=SETTINGS)
    dragoman.train(*toy_corpus(tmp_path), out=out, settings=SETTINGS)
    assert model_bytes(out) == model_bytes(whole.path)


PAPERS = {
    **QUICK,
    "preset": "base",
    "warmup_steps": 400,
    "validate_every": 4,
    "average": 3,
    "bleu_sentences": 0,
}


def test_a_run_resumes_with_other_settings_of_the_harmless_kind_and_logs_them(corpus, tmp_path, capsys):
    wanted = {**PAPERS, "dropout": 0, "steps": 12}
    unbroken = dragoman.train(*corpus, out=tmp_path / "unbroken", settings=wanted)
    interrupt(corpus, tmp_path / "run", 3, {**wanted, "steps": 50, "validate_every": 9, "average": 1})
    result = dragoman.train(*corpus, out=tmp_path / "run", settings={**wanted, "pass_tokens": 40})
    assert [each.step for each in result.validations] == [4, 8, 12]
    assert result.perplexity == pytest.approx(unbroken.perplexity, rel=1e-3)
    assert "training.pass_tokens was 4096 and is 40" in capsys.readouterr().err
    assert len(logged(result.path, "start")[-1]["changes"]) == 4


def test_a_lengthened_run_is_the_same_as_one_that_never_stopped(corpus, tmp_path):
    unbroken = dragoman.train(*corpus, out=tmp_path / "unbroken", settings=PAPERS, steps=13)
    for steps in (6, 8, 13):
        result = dragoman.train(*corpus, out=tmp_path / "run", settings=PAPERS, steps=steps)
    assert result.validations == unbroken.validations and model_bytes(result.path) == model_bytes(
        unbroken.path
    )
    # In so short a run, the average is worse than the last checkpoint.
    assert result.perplexity == result.validations[-1].perplexity
    assert model_bytes(result.path) == RunFolder(result.path).checkpoint(13).read_bytes()


def test_a_finished_run_without_its_optimiser_goes_on_from_its_last_checkpoint(corpus, tmp_path):
    run = RunFolder(dragoman.train(*corpus, out=tmp_path, settings=PAPERS, steps=8).path)
    run.save(dataclasses.replace(run.load(), tensors={}))
    dragoman.train(*corpus, out=tmp_path, steps=9)
    before, after = (weights(run.checkpoint(step))["embedding.weight"] for step in (8, 9))
    assert 0 < np.abs(after - before).max() <= 1.01 * logged(tmp_path, "train")[-1]["learning_rate"]


def test_a_rate_that_a_post_norm_model_cannot_bear_is_warned_of_before_the_first_step(
    corpus, tmp_path, recwarn
):
    dragoman.train(*corpus, out=tmp_path / "safe", settings=PAPERS, steps=1)
    assert not [each for each in recwarn if "rate" in str(each.message)]
    with pytest.warns(DragomanWarning, match=r"rise to 0\.025.*ignore its source\. A short warm-up"):
        dragoman.train(*corpus, out=tmp_path / "steep", settings={**PAPERS, "warmup_steps": 100}, steps=1)


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_a_model_that_ignores_its_source_is_found_out(is_shuffled, tmp_path, monkeypatch, recwarn):
    monkeypatch.setattr("dragoman.training.validation._STEPS_TO_READ_THE_SOURCE", 150)
    source, target = toy_corpus(tmp_path, pairs=600)
    if is_shuffled:
        target.write_text("".join(sorted(target.read_text().splitlines(keepends=True))))
    settings = {**QUICK, "d_model": 32, "dropout": 0, "held_out": 30, "bleu_sentences": 0}
    dragoman.train(source, target, out=tmp_path / "run", settings=settings, steps=150)
    assert sum("ignores its source" in str(each.message) for each in recwarn) == is_shuffled


def test_a_newer_or_damaged_state_is_refused(corpus, tmp_path):
    state = RunFolder(tmp_path).state_file
    write_tensors(state, {}, {"format_version": "99"})
    with pytest.raises(DragomanError, match=r"format version 99.*Upgrade"):
        dragoman.train(*corpus, out=tmp_path, settings=SETTINGS)
    state.write_bytes(state.read_bytes()[:20])
    with pytest.raises(DragomanError, match=r"state\.safetensors is truncated"):
        dragoman.train(*corpus, out=tmp_path, settings=SETTINGS)


def test_another_model_is_never_overwritten(corpus, tmp_path):
    random_model(tmp_path)
    before = model_bytes(tmp_path)
    with pytest.raises(DragomanError, match="already holds a model"):
        dragoman.train(*corpus, out=tmp_path, settings=SETTINGS)
    assert model_bytes(tmp_path) == before


def test_a_loss_that_is_not_finite_stops_with_advice(corpus, tmp_path):
    with pytest.raises(DragomanError, match=r"not finite at step .*lower training\.learning_rate"):
        dragoman.train(*corpus, out=tmp_path, settings={**SETTINGS, "learning_rate": 2e9})
    assert not (tmp_path / "model.safetensors").exists()


def test_early_stopping_keeps_the_best_checkpoint(corpus, tmp_path):
    (tmp_path / "valid.tsv").write_text(
        "en\tde\nold dog\tQQQ ZZZ\n"
    )  # Training can only make this less likely.
    settings = {**QUICK, "steps": 500, "validate_every": 10, "patience": 2, "bleu_sentences": 0}
    result = dragoman.train(*corpus, out=tmp_path / "run", valid=tmp_path / "valid.tsv", settings=settings)
    best = min(result.validations, key=lambda each: each.perplexity)
    assert result.steps == best.step + 20 < 500
    assert model_bytes(result.path) == RunFolder(result.path).checkpoint(best.step).read_bytes()


def test_a_run_can_be_measured_in_minutes(corpus, tmp_path):
    result = dragoman.train(*corpus, out=tmp_path, settings=QUICK, minutes=0.005)
    assert result.seconds >= 0.3 and result.validations[-1].step == result.steps


def test_an_epoch_shows_each_corpus_as_often_as_its_weight(tmp_path):
    for name, word in (("a", "dog"), ("b", "cat")):
        (tmp_path / f"{name}.csv").write_text("".join(f"{word} {i},x\n" for i in range(10)))
    corpora = [{"source": str(tmp_path / "a.csv"), "weight": 3}, {"source": str(tmp_path / "b.csv")}]
    settings = {**QUICK, "train": corpora, "pieces": "bpe", "valid": {"source": str(toy_corpus(tmp_path)[0])}}
    settings["valid"]["target"] = str(tmp_path / "toy.de")
    result = dragoman.train(out=tmp_path / "run", settings={**settings, "bleu_sentences": 0}, epochs=2)
    target_tokens = len(ModelFolder.open(result.path).vocabulary.encode("x")) + 1
    assert result.tokens == 2 * (3 * 10 + 10) * target_tokens


def test_fine_tuning_reads_the_models_prompt_and_prefixes(corpus, tmp_path, monkeypatch):
    start = random_model(tmp_path / "start", variant("bart"))
    tokens = dataclasses.replace(start.config.tokens, source_prefix=(7,), target_prefix=(8,), start=0)
    directions = (Direction("en", "fr", "to french:"), Direction("en", "de", "to german:"))
    config = dataclasses.replace(start.config, tokens=tokens, directions=directions)
    (start.path / "config.json").write_bytes(config.to_json())
    seen, learn = [], Trainer.step
    monkeypatch.setattr(
        Trainer, "step", lambda self, pairs, *rest: seen.extend(pairs) or learn(self, pairs, *rest)
    )
    settings = {"bleu_sentences": 2, "learning_rate": 1e-4}
    tuned = ModelFolder.open(
        dragoman.train(*corpus, out=tmp_path / "run", init=start.path, steps=2, settings=settings).path
    )
    lead = [7, *start.vocabulary.encode("to german:")]
    assert seen and all(s[: len(lead)] == lead and (s[-1], t[0], t[-1]) == (0, 8, 0) for s, t in seen)
    assert tuned.config == dataclasses.replace(config, directions=directions[::-1])
    change = np.abs(tuned.weights()["embedding.weight"] - start.weights()["embedding.weight"]).max()
    assert 0 < change < 1e-3
    with pytest.raises(DragomanError, match=r"'model\.heads' is fixed by the model"):
        dragoman.train(*corpus, out=tmp_path / "other", init=start.path, settings={"heads": 2})


def test_average_takes_a_run_or_checkpoints_or_models(whole, tmp_path):
    run = RunFolder(whole.path)
    assert main(["average", str(whole.path), "--last", "2", "--out", str(tmp_path / "run")]) == 0
    dragoman.average([run.checkpoint(18), run.checkpoint(20)], out=tmp_path / "files")
    dragoman.average([tmp_path / "run", whole.path], out=tmp_path / "models")
    assert {model_bytes(tmp_path / name) for name in ("run", "files", "models")} == {model_bytes(whole.path)}
    assert Translator(tmp_path / "files").translate("old dog") == Translator(whole.path).translate("old dog")


def test_average_refuses_what_cannot_be_averaged(whole, tmp_path):
    other = random_model(tmp_path / "other").path
    for models, options, message in (
        ([whole.path, other], {}, "differs from .* in its architecture"),
        (whole.path, {"last": 9}, "--last must be from 1 to"),
        (other, {}, "has no checkpoints"),
        (whole.path, {"out": other}, "already holds a model"),
    ):
        with pytest.raises(DragomanError, match=message):
            dragoman.average(models, **{"out": tmp_path / "new", **options})


def test_averaging_two_seeds_is_warned_of(corpus, whole, tmp_path):
    other = dragoman.train(*corpus, out=tmp_path / "other", settings=SETTINGS, seed=2)
    with pytest.warns(DragomanWarning, match="not come from the same first weights"):
        dragoman.average([whole.path, other.path], out=tmp_path / "mean")


def test_resuming_is_exact_with_every_kind_of_dropout_and_each_has_an_effect(corpus, tmp_path):
    plain = {**QUICK, "steps": 6, "bleu_sentences": 0}
    noises = {"attention_dropout": 0.2, "word_dropout": 0.2, "subword_dropout": 0.2, "copying": 0.2}
    variants = [plain, *({**plain, name: rate} for name, rate in noises.items()), plain | noises]
    models = [
        model_bytes(dragoman.train(*corpus, out=tmp_path / str(number), settings=settings).path)
        for number, settings in enumerate(variants)
    ]
    interrupt(corpus, tmp_path / "cut", 3, variants[-1])
    dragoman.train(*corpus, out=tmp_path / "cut", settings=variants[-1])
    assert model_bytes(tmp_path / "cut") == models[-1] and len(set(models)) == len(models)


def test_a_run_begins_with_copying_and_keeps_a_little_of_it(whole):
    model = ModelFolder.open(whole.path)
    noise = Noise(model.vocabulary, model.config, TrainingSettings(copying=0.1))
    places = [(1, 0), (10, 0.1), (20, 0.2), (120, 0.001), (5000, 0.05)]
    assert [noise.exercise_chance(*each) for each in places] == pytest.approx([1, 0.55, 0.1, 0.55, 0.1])
    assert Noise(model.vocabulary, model.config, TrainingSettings()).exercise_chance(1, 0) == 0


@pytest.mark.parametrize("length", [1, 2, 40])
def test_an_exercise_is_never_empty_and_its_source_is_its_target_with_gaps(length):
    generator, target = np.random.default_rng(0), list(range(100, 100 + length))
    exercises = [copying_exercise([7, 8], target, generator) for _ in range(100)]
    for read, written in exercises:
        left = iter(written)
        assert read and len(written) == length and all(token in left for token in read)
    assert any(7 in written for _, written in exercises)


def test_little_text_in_a_large_script_gets_a_vocabulary_that_holds_it_and_resumes_with_it(tmp_path):
    signs = [chr(0x4E00 + number) for number in range(1500)]
    rows = (f"line {n} of the text\t{''.join(signs[5 * n : 5 * n + 5])}\n" for n in range(300))
    (table := tmp_path / "few.tsv").write_text("en\tzh\n" + "".join(rows))
    settings = {name: QUICK[name] for name in QUICK.keys() - {"preset", "vocab_size"}}
    settings |= {"steps": 4, "bleu_sentences": 0}
    interrupt([table], tmp_path / "run", 2, settings)
    config = ModelFolder.open(dragoman.train(table, out=tmp_path / "run", settings=settings).path).config
    assert (
        256 + 1500 < config.architecture.vocab_size < 259 + 1.5 * (1500 + 25)
    )  # Half again for longer pieces.
    assert config.search.length_penalty == 1.5


def test_sampled_subwords_spell_the_same_text(whole):
    model, generator = ModelFolder.open(whole.path), np.random.default_rng(0)
    noise = Noise(model.vocabulary, model.config, TrainingSettings(subword_dropout=0.5))
    ids = model.vocabulary.encode(text := "old dog sees 2 rote Kätzchen")
    draws = [side for _ in range(20) for side in noise.apply(ids, ids, 100, generator)]
    assert {model.vocabulary.decode(each) for each in draws} == {text} and len(set(map(tuple, draws))) > 10
    assert noise.apply(ids, ids, len(ids), generator) == (ids, ids)


@pytest.mark.parametrize(
    ("best_by", "scale", "step"), [("auto", 1, 2), ("auto", 10, 1), ("bleu", 1, 1), ("chrf", 10, 2)]
)
def test_chrf_ranks_the_checkpoints_where_bleu_is_too_low_to(best_by, scale, step):
    validations = Validation(1, 9.0, 2.0 * scale, 20.0), Validation(2, 9.0, 1.5 * scale, 25.0)
    assert TrainingState(validations=validations, best_by=best_by).best.step == step


def test_overfitting_is_said(corpus, tmp_path, capsys):
    (tmp_path / "valid.tsv").write_text("en\tde\nold dog\tQQQ ZZZ\n")
    settings = {**QUICK, "steps": 40, "validate_every": 10, "bleu_sentences": 0}
    dragoman.train(*corpus, out=tmp_path / "run", valid=tmp_path / "valid.tsv", settings=settings)
    assert "The model overfits" in capsys.readouterr().err
    dragoman.train(*corpus, out=tmp_path / "sound", settings=settings)
    assert "overfits" not in capsys.readouterr().err


def test_unnamed_files_in_the_wrong_order_are_told_by_their_text(tmp_path):
    (tmp_path / "a").write_text(
        "".join(f"Der alte Hund schläft seit {n} Tagen im Garten.\n" for n in range(40))
    )
    (tmp_path / "b").write_text(
        "".join(f"The old dog has slept in the garden for {n} days.\n" for n in range(40))
    )
    options = {"source_language": "en", "target_language": "de", "settings": QUICK, "steps": 1}
    with pytest.warns(DragomanWarning, match="sources read like German and the targets like English"):
        dragoman.train(tmp_path / "a", tmp_path / "b", out=tmp_path / "run", **options)


def test_the_student_has_firefoxs_shape_but_for_the_place_of_its_norms(firefox_en_pt):
    theirs = ModelFolder.open(Path(getattr(firefox_en_pt, "path", firefox_en_pt))).config.architecture
    student = Overrides().recipe("student", None).model
    ours = dataclasses.replace(student, vocab_size=theirs.vocab_size, norm_place="post")
    assert ours.tensor_shapes() == theirs.tensor_shapes() and ours.positions == theirs.positions


def test_a_narrow_student_learns_a_small_task(tmp_path):
    settings = {**QUICK, "preset": "student", "d_model": 32, "batch_tokens": 256, "learning_rate": 8e-3}
    result = dragoman.train(*toy_corpus(tmp_path, 1500), out=tmp_path / "run", settings=settings, steps=400)
    assert Translator(result.path).translate("old dog sees cat") == "alt Hund sieht Katze"


def test_progress_shows_unless_it_is_turned_off_and_advice_then_goes_to_the_log(
    corpus, tmp_path, capsys, caplog, monkeypatch
):
    monkeypatch.setattr("dragoman.training.loop._advice", lambda *_: "Try more text.")
    dragoman.train(*corpus, out=tmp_path / "shown", settings=QUICK, steps=1)
    dragoman.study_distance(distances=[1], steps=1, seeds=[1])
    shown = capsys.readouterr().err
    assert "Trained for 1 step" in shown and "Try more text." in shown and "Run 4 of 4" in shown
    with caplog.at_level("INFO", "dragoman"):
        dragoman.train(*corpus, out=tmp_path / "logged", settings=QUICK, steps=1, progress=False)
    assert caplog.messages == ["Try more text."]
    options = [f"--set={name}={value}" for name, value in QUICK.items() if name != "preset"]
    assert (
        main(["train", *map(str, corpus), "--out", str(tmp_path / "quiet"), *options, "--steps=1", "-q"]) == 0
    )
    assert capsys.readouterr() == ("", "")
