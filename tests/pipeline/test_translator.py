"""The public front: its arguments, repeats, streams, threads, forks and pickles."""

import dataclasses
import itertools
import json
import math
import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.resources import WAIT

from dragoman import DragomanError, Translator, attend
from dragoman.cli.main import main
from dragoman.decoding.scheduling.scheduler import Client
from dragoman.pipeline.lookup import cache
from dragoman.text.segment import Mark
from dragoman.translator import session_of

pytestmark = pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")

LINES = ["The sun is out. So it is.", "", "Tell {name} that.", "the end"]


def test_a_repeated_sentence_is_translated_once(untrained, encoded):
    sources = encoded(untrained)
    output = untrained.translate(["It is so. It rains. It is so."] * 50 + ["It rains."] * 50)
    assert len(sources) == len(set(output)) == 2


def test_no_sentence_is_remembered_from_one_call_to_the_next(untrained, encoded):
    sources = encoded(untrained)
    assert untrained.translate("It rains.") == untrained.translate("It rains.")
    assert len(sources) == 2


def test_the_cache_forgets_the_oldest_sentences(untrained, encoded, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 5000)
    lines, sources = [f"line {number}" for number in range(40)], encoded(untrained)
    output = untrained.translate([*lines, lines[-1], lines[0]], batch_size=1)
    assert output[40:] == [output[39], output[0]] and len(sources) == 41


def test_a_pipeline_remembers_its_own_sentences_and_no_other_s(untrained, encoded):
    session, sources = session_of(untrained, {"beam": 1}), encoded(untrained)
    first, second = session.pipeline(), session.pipeline()
    for pipeline, searches in ((first, 1), (first, 1), (second, 2)):
        found = session.route.engine.submit(pipeline.text("It rains.")).result()
        assert len(sources) == searches
    assert found.translation == untrained.translate("It rains.", beam=1)


def test_a_job_takes_over_a_sentence_from_one_that_was_cancelled(endless, monkeypatch):
    session, expected = session_of(endless), endless.translate("the tree " * 9)
    engine, pipeline = session.route.engine, session.pipeline()
    backend, both_queued, steps = engine.scheduler.backend, threading.Event(), itertools.count()
    step = backend.step
    monkeypatch.setattr(backend, "takes", lambda _: False)

    def cancelling_step(*arguments):
        both_queued.wait(WAIT)
        if next(steps) == 3:
            first.cancel()
        return step(*arguments)

    monkeypatch.setattr(backend, "step", cancelling_step)
    first, second = (engine.submit(pipeline.text("the tree " * 9), Client()) for _ in range(2))
    both_queued.set()
    assert second.result(WAIT).translation == expected
    assert first.cancelled()


def test_a_stream_reads_only_a_bounded_way_ahead(untrained):
    read = itertools.count()
    stream = untrained.stream((f"line {next(read)}" for _ in itertools.count()), batch_size=2)
    assert list(itertools.islice(stream, 5)) == untrained.translate([f"line {i}" for i in range(5)])
    stream.close()
    assert next(read) < 40


def test_threads_get_what_one_caller_gets(untrained):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(untrained.translate, LINES * 4)) == untrained.translate(LINES) * 4


def test_a_pickled_or_forked_copy_translates_alike(untrained):
    expected = untrained.translate(LINES)
    assert pickle.loads(pickle.dumps(untrained)).translate(LINES) == expected
    context = multiprocessing.get_context("fork")
    answers = context.Queue()
    child = context.Process(target=lambda: answers.put(untrained.translate(LINES)))
    child.start()
    assert answers.get(timeout=WAIT) == expected
    child.join()


def test_confidence_is_the_mean_token_probability(t5_small):
    translator = Translator(t5_small, target="de", threads=1, exact=True)
    sentence = translator.details("The house is red.").sentences[0]
    tokens = (
        len(session_of(translator).route.engine.folder.vocabulary.encode_target(sentence.translation)) + 1
    )
    (score,) = translator.score([sentence.source], [sentence.translation])
    assert sentence.confidence == pytest.approx(math.exp(score / tokens), abs=0.01)


def test_json_is_one_line_with_the_fields_of_the_classes(untrained):
    result = untrained.details("It is so.\u2028It rains.\n", n_best=2)
    (line,) = result.to_json().splitlines()
    values = json.loads(line)
    assert values == json.loads(json.dumps({"version": 1, **dataclasses.asdict(result)}))
    assert (values["version"], values["source"], values["translation"]) == (
        1,
        result.source,
        result.translation,
    )
    second = values["sentences"][1]
    assert set(second) == {
        "source", "translation", "source_start", "translation_start", "confidence", "alternatives",
        "alignments", "warnings", "origin", "near_matches", "steered_by",
    }  # fmt: skip
    assert (second["source"], second["source_start"]) == ("It rains.", 10)
    assert set(second["alignments"][0]) == {"source", "translation"}


def test_attention_belongs_to_the_translation(untrained):
    found = attend(untrained, "Tell {name} that.")
    assert found.translation == untrained.translate("Tell {name} that.")
    assert found.cross.shape[2:] == (len(found.target_pieces), len(found.source_pieces))
    for text, message in ((" ", "nothing"), ("so it is " * 300, "up to 256 tokens")):
        with pytest.raises(DragomanError, match=message):
            attend(untrained, text)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.translate("", beam=0), "beam must be"),
        (lambda t: t.translate("so", beam=2.5), "whole number"),
        (lambda t: t.translate("so", length_penalty=math.nan), "length penalty"),
        (lambda t: t.translate("so", batch_size=0), "batch size"),
        (lambda t: t.details("so", n_best=0), "n-best"),
        (lambda t: t.translate(["so", 3]), "Text 2 .index 1.: .* not int"),
        (lambda t: t.translate(b"so"), "not bytes"),
        (lambda t: t.translate("so", errors="skip"), "'raise' or 'keep'"),
        (lambda t: t.translate("so", glossary=[("a", "b")]), "glossary"),
        (lambda t: t.translate("so", glossary="absent.csv"), "absent.csv"),
        (lambda t: t.stream("so"), "iterable of lines"),
        (lambda t: t.score(["so"], []), "equal length"),
    ],
)
def test_a_mistaken_argument_is_named(untrained, call, message):
    with pytest.raises(DragomanError, match=message):
        call(untrained)


def test_unbalanced_marks_are_the_callers_fault(untrained):
    session = session_of(untrained)
    with pytest.raises(ValueError, match="never closed"):
        next(session.segments([(Mark("open", 1), "so")]))


def test_the_command_line_gives_what_python_gives(untrained, tmp_path, capfd):
    (tmp_path / "terms.csv").write_text("note;a;b\nnoun;sun;Sonne\n")
    text = "See the sun. It is out."
    command = ["translate", text, "--model", str(session_of(untrained).route.engine.folder.path)]
    words = f"--no-split --length-penalty 1 --json --n-best 3 --glossary {tmp_path}/terms.csv"
    assert main([*command, *words.split(), "--glossary-columns", "a", "b"]) == 0
    expected = untrained.details(text, split=False, length_penalty=1, n_best=3, glossary={"sun": "Sonne"})
    assert capfd.readouterr().out == expected.to_json() + "\n" and "Sonne" in expected.translation
    for words in ("--n-best 2", "--glossary-columns a b"):
        assert main([*command, *words.split()]) == 1 and "Add --" in capfd.readouterr().err


def test_a_text_that_is_refused_is_not_also_said_to_be_copied(firefox_en_pt, recwarn):
    translator = Translator(firefox_en_pt, source="auto", target="pt")
    with pytest.raises(DragomanError):
        translator.translate("Das Wetter ist heute in Berlin sehr schön.")
    assert not recwarn.list
