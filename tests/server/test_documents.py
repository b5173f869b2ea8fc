"""Uploads: DeepL's routes for them, their formats and warnings, and the processes that read them."""

import asyncio
import io
import json
import logging
import operator
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import asynccontextmanager, closing
from functools import partial
from unittest import mock

import deepl
import pytest
import requests
from support.resources import data_file
from support.servers import WAIT, command_here, deepl_client, running, until

from dragoman import DragomanError, DragomanWarning, Translator, translate_file
from dragoman.server import reading, uploads, workers
from dragoman.server.failures import WorkerError, whereabouts
from dragoman.server.workers import Workers

pytestmark = pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")

LONG = "\n".join(f"the line {number} is here" for number in range(20_000)).encode()
PO = r"""msgid ""
msgstr ""
"Language: {}\n"
"Content-Type: text/plain; charset=UTF-8\n"

msgid "the sun"
msgstr "{}"
"""


def begin(server, name, content, **parameters):
    handle = server.post(
        "/v2/document", files={"file": (name, content)}, data={"target_lang": "DE", **parameters}
    )
    assert handle.ok, handle.text
    id, key = handle.json().values()
    address = f"{server.url}/v2/document/{id}"

    def ask(step="", method="post", **more):
        return requests.request(method, address + step, json={"document_key": key, **more}, timeout=WAIT)

    return ask


def finished(ask):
    until(lambda: ask().json()["status"] in ("done", "error"))
    return ask().json()


def test_a_large_upload_needs_no_temporary_folder(toy, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    page = b"<p>the sun</p><!--" + b"." * (2 << 20) + b"-->"
    assert finished(begin(toy, "a.html", page, source_lang="EN"))["status"] == "done"


def test_deepls_client_translates_a_document(toy, toy_model, tmp_path, monkeypatch):
    monkeypatch.setattr(deepl.translator.time, "sleep", partial(lambda sleep, _: sleep(0.01), time.sleep))
    original, client = data_file("formats/par-hyperlinks.docx"), deepl_client(toy)
    glossary = client.create_glossary("documents", "EN", "DE", {"hyperlink": "Verweis"})
    status = client.translate_document_from_filepath(
        original, tmp_path / "a.docx", source_lang="EN", target_lang="DE", glossary=glossary
    )
    translator = Translator(toy_model, threads=1)
    translate_file(translator, original, tmp_path / "b.docx", glossary={"hyperlink": "Verweis"})
    translate_file(translator, original, tmp_path / "c.docx")
    a, b, c = ((tmp_path / f"{name}.docx").read_bytes() for name in "abc")
    assert a == b != c and status.done and status.billed_characters > 20
    with pytest.raises(deepl.DocumentTranslationException, match=r"bad\.docx"):
        client.translate_document(b"PK", io.BytesIO(), target_lang="DE", filename="bad.docx")
    for options, reason in [
        ({"target_lang": "JA"}, "to German"),
        ({"output_format": "pdf"}, "output_format"),
    ]:
        with pytest.raises(deepl.DeepLException, match=reason):
            client.translate_document_upload(b"a", **{"target_lang": "DE", "filename": "a.txt", **options})


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("en.json", '{"a": "the sun is {count}", "b": 1}', {}),
        ("en.yml", "a: the sun\n", {}),
        ("a.properties", "a=the sun\n", {}),
        ("strings.xml", '<resources><string name="a">the sun</string></resources>', {}),
        ("a.csv", "id,text\nthe east,the sun\n", {"columns": ["text"]}),
        ("a.po", PO.format("de", ""), {}),
        ("news.en", "the sun\n", {}),
        ("README", "the sun\n", {}),
    ],
)
def test_formats_come_back_as_from_python(toy, toy_model, tmp_path, name, content, options):
    (tmp_path / name).write_text(content)
    output = tmp_path / f"de-{name}"
    translate_file(
        Translator(toy_model, threads=1), tmp_path / name, output, columns=options.get("columns", ())
    )
    assert toy.download(toy.upload(name, content, **options)) == output.read_bytes() != content.encode()


@pytest.mark.parametrize(
    ("name", "content", "warning"),
    [
        ("a.po", PO.format("de", "die Sonne").encode(), "a.po has no text that lacks a translation"),
        ("a.txt", "the café is in the east".encode("cp1252"), "Windows-1252"),
        ("a.txt", "Je ne sais pas où il habite depuis son départ.".encode(), "a.txt seems to be French"),
    ],
)
def test_warnings_reach_the_caller(toy, name, content, warning):
    warnings = toy.upload(name, content).json()["warnings"]
    assert any(warning in each for each in warnings), warnings
    assert finished(begin(toy, name, content, source_lang="EN"))["warnings"] == warnings


@pytest.mark.parametrize(
    ("name", "content", "fault"),
    [
        ("a.po", PO.format("fr", ""), "a.po asks for a translation into French"),
        ("a.csv", "id,text\n1,the sun", "'id', 'text'"),
        ("a.rst", "the sun", "Sphinx"),
        ("a.pl", "use strict;", "have it read as plain text"),
    ],
)
def test_what_would_be_damaged_is_refused(toy, name, content, fault):
    refusal = toy.upload(name, content)
    assert refusal.status_code == 400 and fault in refusal.json()["error"]


def test_warnings_about_passages_are_the_command_lines(toy, toy_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    content = "\n\n".join(f"the sun is {number} feet away" for number in range(120))
    (tmp_path / "a.md").write_text(content)
    with pytest.warns(DragomanWarning) as caught:
        translate_file(Translator(toy_model, threads=1), "a.md", "b.md")
    *listed, rest = toy.upload("a.md", content).json()["warnings"]
    assert listed == [str(each.message) for each in caught][:100]
    assert rest == f"a.md has {len(caught) - 100} more warnings."


def test_status_result_and_report(toy):
    ask = begin(toy, "a b.md", b"# The house is small\n\nWe are going home now, <b>all</b> of us.\n")
    status = finished(ask)
    assert (status["filename"], status["source_lang"]) == ("a b_DE.md", "en")
    assert status["passages_done"] == status["passages_total"] == 2
    result = ask("/result")
    assert result.text.startswith("# ") and ask("/result").content == result.content
    passages = json.loads(ask("/report", format="json").content)["passages"]
    heading = next(each for each in passages if each["source"] == "The house is small")
    assert len(passages) == 2 and heading["translation"].split()[0] in result.text
    page = ask("/report")
    assert "The house is small" in page.text and page.headers["Content-Disposition"].startswith("attachment")
    assert [ask(step, document_key="é").status_code for step in ("", "/result", "/report")] == [404] * 3
    assert (ask(method="delete").status_code, ask().status_code) == (204, 404)


def test_a_file_in_the_target_language_comes_back_with_a_warning(toy):
    content = b"Wir gehen heute nach Hause, weil es regnet."
    ask = begin(toy, "a.txt", content)
    assert finished(ask)["warnings"] == ["a.txt is in German already, so it was not translated."]
    assert ask("/result").content == content


def test_a_document_shows_progress_and_can_be_stopped(toy):
    ask = begin(toy, "a.txt", LONG, source_lang="EN")
    until(lambda: ask().json()["passages_done"])
    status = ask().json()
    assert status["status"] == "translating" and status["seconds_remaining"] > 0
    assert ask("/result").status_code == 503
    ask(method="delete")
    until(lambda: toy.metric("dragoman_files_in_work") == toy.metric("dragoman_sentences_running") == 0)


def test_a_document_that_nobody_asks_after_stops(toy_pairs):
    with running(toy_pairs, keep_files=0.2) as server:
        ask = begin(server, "a.txt", LONG, source_lang="EN")
        until(lambda: server.metric("dragoman_files_in_work") == 0)
        assert ask().status_code == 404 and server.metric("dragoman_characters_total") == 0


@pytest.mark.slow
def test_uploads_whose_clients_hang_up_stop_and_block_nobody(toy_pairs, monkeypatch):
    started, start = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(start(*a, **k)) or started[-1])
    ask = workers._Worker.ask

    def endless_for_markdown(self, message):
        is_markdown = b"a.md" in pickle.dumps(message)
        self.is_endless = is_markdown or getattr(self, "is_endless", False)
        return ask(self, WAIT if is_markdown else time.sleep if self.is_endless else message)

    monkeypatch.setattr(workers._Worker, "ask", endless_for_markdown)
    body = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.md"\r\n\r\n'
    body += b"![" * 50_000 + b"\r\n--b--\r\n"
    head = (
        "POST /translate_file?source=en&target=de HTTP/1.1\r\nContent-Type: multipart/form-data; boundary=b"
    )
    with running(toy_pairs) as server:
        connections = [server.send(f"{head}\r\nContent-Length: {len(body)}", body) for _ in range(6)]
        until(lambda: server.metric("dragoman_files_in_work") == 6 and len(started) == 4)
        assert server.download(server.upload("small.txt", b"1")) == b"1"
        for connection in connections:
            connection.close()
        until(lambda: server.metric("dragoman_files_in_work") == 0)
        until(lambda: all(process.poll() is not None for process in started[:4]))
        assert server.upload("large.txt", b"1\n" + b" " * 100_000).ok
    assert all(process.poll() is not None for process in started)


def with_workers(steps):
    """`steps` gets a function that calls `method(kept)` in a worker, and the pool."""

    async def run(method, kept):
        async with pool.keeping(kept, 1) as call:
            return await call(method)

    with closing(Workers()) as pool:
        asyncio.run(steps(run, pool))


def test_a_worker_that_dies_or_takes_too_long_is_replaced(monkeypatch):
    async def steps(run, _):
        first = await run(operator.call, os.getpid)
        with pytest.raises(DragomanError, match="more memory"):
            await run(bytearray, sys.maxsize // 2)
        assert first == await run(operator.call, os.getpid) != os.getpid()
        with pytest.raises(DragomanError, match="more memory"):
            await run(os._exit, 1)
        assert await run(operator.call, os.getpid) != first
        monkeypatch.setattr(workers, "LONGEST", 0.05)
        with pytest.raises(DragomanError, match="seconds to read"):
            await run(time.sleep, WAIT)

    with_workers(steps)


def test_a_worker_outlasts_sigterm_and_tells_its_failures_without_the_text(capfd):
    async def steps(run, pool):
        process = await run(operator.call, os.getpid)
        async with pool.keeping([1, 2], 1) as call:
            assert await call(list.pop) == 2
            os.kill(process, signal.SIGTERM)
            assert await call(list.pop) == 1
        await run(logging.warning, "the private words")
        with pytest.raises(WorkerError, match="ValueError") as failure:
            await run(int, "the private words")
        assert "private" not in whereabouts(failure.value) + capfd.readouterr().err

    with_workers(steps)


def test_a_huge_paragraph_is_refused_by_its_place(toy):
    response = toy.upload("a.txt", b"1\n" + b"a " * (reading.LONGEST_PASSAGE // 2))
    assert response.status_code == 400 and "line 2 is over" in response.json()["error"]


@pytest.mark.slow
def test_large_markup_is_translated_as_small_is(toy):
    texts = [f'<p>the <b>sun</b> is {number} <span lang="fr">ici</span></p>' for number in range(30)]
    alone = [toy.translate(text, format="html").json()["translatedText"] for text in texts]
    assert toy.translate(texts, format="html").json()["translatedText"] == alone != texts


@pytest.mark.slow
@pytest.mark.parametrize("source", ["en", "auto"])
@pytest.mark.parametrize(
    ("name", "content"), [("a.po", PO.format("de", "")), ("a.md", "The sun is in the east.")]
)
def test_an_upload_is_read_once(toy, monkeypatch, name, content, source):
    @asynccontextmanager
    async def keeping_here(_, kept, size):
        async def call(method):
            return method(kept)

        yield call

    parse = mock.Mock(wraps=uploads.parse)
    monkeypatch.setattr(uploads, "parse", parse)
    monkeypatch.setattr(Workers, "keeping", keeping_here)
    assert toy.download(toy.upload(name, content, source=source)) != content.encode()
    assert parse.call_count == 1


@pytest.mark.slow
def test_a_raw_server_takes_only_plain_text(toy_model):
    with command_here("--model", str(toy_model), "--raw") as (server, _):
        assert server.translate("the sun").ok and server.upload("a.txt", "the sun").ok
        xml = {"text": ["the sun"], "target_lang": "DE", "tag_handling": "xml"}
        for refused in (
            server.upload("a.md", "the sun"),
            server.translate("the sun", format="html"),
            server.post("/v2/translate", json=xml),
        ):
            assert refused.status_code == 400 and "is for plain text" in refused.text
