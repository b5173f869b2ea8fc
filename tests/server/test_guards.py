"""The key, the limits, CORS, and what must stay out of logs and headers."""

import os
import select
import signal
import socket
import urllib.error
import urllib.request

import pytest
import requests
from support.servers import EN_DE, WAIT, answer_on, command, running, until

import dragoman
from dragoman import DragomanError
from dragoman.server import app, launch
from dragoman.server.connection import LONGEST_HEAD
from dragoman.server.service import Service

KEY = "secret-key"
OPEN = {"/languages", "/frontend/settings", "/health", "/download_file/{filename}"}


@pytest.fixture(scope="module")
def guarded(toy_pairs):
    limits = {"max_bytes": 1000, "max_file_bytes": 3000}
    with running(toy_pairs, api_key=KEY, cors_origins=("https://ours.example",), **limits) as server:
        yield server


@pytest.mark.slow
def test_the_key_guards_every_route_that_does_work(guarded):
    paths = guarded.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths.keys() - OPEN for method in paths[path]]
    assert len(routes) >= 28
    for method, path in [
        *routes,
        ("get", "/v2/translate"),
        ("post", "/v2/usage"),
        ("post", "/v2/languages"),
        ("get", "/v2/document/1"),
        ("get", "/v2/document/1/result"),
    ]:
        for wrong in (None, "", "secret-ke", "secret-key ", "sécret", [KEY, KEY]):
            response = requests.request(method, guarded.url + path, params={"api_key": wrong}, timeout=WAIT)
            assert response.status_code == 403, (path, wrong)
    assert all(guarded.get(path).status_code != 403 for path in ["/", "/metrics", *OPEN])


@pytest.mark.parametrize(
    "way",
    [
        {"params": {"api_key": KEY}},
        {"params": {"auth_key": KEY}},
        {"headers": {"Authorization": f"Bearer {KEY}"}},
        {"headers": {"Authorization": f"DeepL-Auth-Key {KEY}"}},
        {"headers": {"X-API-Key": KEY}},
        {"auth": ("anyone", KEY)},
    ],
)
def test_ways_to_give_the_key(guarded, way):
    assert guarded.post("/translate", json={"q": "1", **EN_DE}, **way).json() == {"translatedText": "1"}


@pytest.mark.parametrize(("path", "limit"), [("/translate", 1000), ("/translate_file", 3000)])
def test_a_long_body_is_refused_before_it_is_sent(guarded, path, limit):
    head = f"POST {path} HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: {limit + 1}"
    status, answer = answer_on(guarded.send(head))
    assert status == 413 and f"limit of {limit // 1000} kB" in answer["error"]


def test_the_limit_holds_however_the_body_comes(guarded):
    assert guarded.post("/translate", data=(b"q=" + b"a" * 400 for _ in range(3))).status_code == 413
    assert guarded.upload("a.txt", b"1\n" * 1000, api_key=KEY).ok
    with pytest.raises(urllib.error.HTTPError, match="413"):  # This client reads only once it has sent all.
        urllib.request.urlopen(f"{guarded.url}/translate", b"a" * (8 << 20), WAIT)


def test_a_stalled_body_and_endless_headers_are_cut_off(toy, monkeypatch):
    monkeypatch.setattr(app, "PATIENCE", 0.05)
    assert answer_on(toy.send("POST /translate HTTP/1.1\r\nContent-Length: 9", b"q="))[0] == 408
    with socket.create_connection(("127.0.0.1", toy.port), WAIT) as connection:
        connection.sendall(b"GET /?".ljust(LONGEST_HEAD + 1, b"a"))
        assert connection.recv(12) == b"HTTP/1.1 400"


@pytest.mark.parametrize(
    "beginning",
    [b"POST /translate HTTP/1.1\r\nContent-Length: 900\r\n\r\nq=", b"GET / HTTP/1.1\r\nA: ", b"\n"],
)
def test_a_request_that_drips_has_a_deadline(toy, monkeypatch, beginning):
    monkeypatch.setattr(app, "PATIENCE", 0.2)
    monkeypatch.setattr("dragoman.server.connection.PATIENCE", 0.2)
    with socket.create_connection(("127.0.0.1", toy.port), WAIT) as connection:
        connection.sendall(beginning)
        for _ in range(800):
            if select.select([connection], [], [], 0.02)[0]:
                break
            connection.sendall(beginning[-1:])
        else:
            pytest.fail("The server is still waiting.")
        if beginning.startswith(b"POST"):
            assert connection.recv(12) == b"HTTP/1.1 408"


@pytest.mark.slow
def test_shutdown_has_a_deadline(toy_model):
    with command("--model", toy_model, "--shutdown-timeout", 0.2) as (process, _, server):
        lines = "\n".join(f"the line {number} is here" for number in range(40_000))
        working = server.begin(lines)
        server.post("/v2/document", files={"file": ("a.txt", lines)}, data={"target_lang": "DE"})
        with server.send("POST /translate HTTP/1.1\r\nContent-Length: 900", b"q="):
            until(lambda: server.metric("dragoman_sentences_running"))
            process.send_signal(signal.SIGTERM)
            assert process.wait(app.PATIENCE - 5) == 0
        status, answer = answer_on(working)
        assert status == 503 and "stopping" in answer["error"]
        assert process.stdout.read() == ""


def test_cors_is_for_named_origins_only(guarded, toy):
    def allowed(server, origin):
        keys = "authorization, x-api-key"
        asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": keys}
        preflight = requests.options(
            f"{server.url}/translate", headers={"Origin": origin, **asking}, timeout=WAIT
        )
        refusal = server.post("/translate", headers={"Origin": origin}, data="a" * 2000)
        assert preflight.ok == ("Access-Control-Allow-Origin" in preflight.headers)
        return [each.headers.get("Access-Control-Allow-Origin") for each in (preflight, refusal)]

    assert allowed(guarded, "https://ours.example") == ["https://ours.example"] * 2
    assert allowed(guarded, "https://theirs.example") == allowed(toy, "https://ours.example") == [None] * 2


def test_a_request_names_no_model_and_no_path(toy, toy_model, tmp_path):
    private = tmp_path / "private.txt"
    private.write_text("the private words")
    assert toy.translate("1", model=str(toy_model / "absent"), glossary=str(private)).ok
    assert toy.translate("1", target=str(toy_model)).status_code == 400
    assert toy.post("/translate_file", data={"file": str(private), **EN_DE}).status_code == 400
    assert toy.get("/download_file/" + str(private).replace("/", "%2F")).status_code == 404
    address = toy.upload(str(private), b"1").json()["translatedFileUrl"]
    assert requests.get(address, timeout=WAIT).content == b"1"
    assert private.read_text() == "the private words"


@pytest.mark.parametrize(
    ("headers", "base"),
    [
        ({"Host": "ours:8443", "X-Forwarded-Proto": "https"}, "https://ours:8443"),
        ({"Host": "ours", "X-Forwarded-Prefix": "/translate/"}, "http://ours/translate"),
        ({"X-Forwarded-Host": "ours, inner", "X-Forwarded-Proto": "https, http"}, "https://ours"),
    ],
)
def test_a_download_has_the_address_that_a_proxy_gives_the_server(toy, headers, base):
    answer = toy.post("/translate_file", files={"file": ("a.txt", "1")}, data=EN_DE, headers=headers).json()
    assert toy.get(answer["translatedFileUrl"].removeprefix(base)).text == "1"


def test_a_files_name_and_content_stay_inert(toy):
    address = toy.upload('C:\\docs\\Grüße; x="1" #?.html', b"<script>go()</script>").json()[
        "translatedFileUrl"
    ]
    headers = requests.get(address, timeout=WAIT).headers
    assert headers["Content-Disposition"].startswith('attachment; filename="Gr__e_ x_')
    assert (
        headers["Content-Disposition"].count(";") == 2 and "Gr%C3%BC%C3%9Fe" in headers["Content-Disposition"]
    )
    assert (headers["Content-Type"], headers["X-Content-Type-Options"]) == (
        "application/octet-stream",
        "nosniff",
    )


def test_a_failure_is_logged_without_the_text(toy, monkeypatch, caplog):
    def fail(self, texts, *_):
        raise KeyError(texts[0])

    monkeypatch.setattr(Service, "choose", fail)
    response = toy.translate("the private words")
    log = caplog.text
    assert response.status_code == 500 and "error" in response.json()
    assert "KeyError" in log and "private" not in log


@pytest.mark.slow
def test_the_command_is_local_and_discreet_and_finishes_its_work_on_sigterm(toy_model, toy):
    with command("--model", toy_model, env={**os.environ, "DRAGOMAN_API_KEY": KEY}) as (
        process,
        banner,
        server,
    ):
        assert banner == f"Serving en to de at http://127.0.0.1:{server.port}\n"
        assert server.translate("private").status_code == 403
        assert server.post("/translate", params={"q": "private", "api_key": KEY, **EN_DE}).ok
        assert server.upload("private.txt", "privé".encode("cp1252"), api_key=KEY).ok
        server.post("/translate", data="private", headers={"Content-Type": "multipart/form-data; boundary=b"})
        server.send("private nonsense").close()
        texts = [f"the line {number} is here" for number in range(150)]
        connection = server.begin(texts, api_key=KEY)
        until(lambda: server.metric("dragoman_queue_length") == 1)
        process.send_signal(signal.SIGTERM)
        status, answer = answer_on(connection)
        assert (status, len(answer["translatedText"])) == (200, len(texts))
        assert answer["translatedText"][-1] == toy.translate(texts[-1]).json()["translatedText"]
        assert process.wait(WAIT) == 0
        assert process.stdout.read() == ""


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"api_key": ""}, "API key"),
        ({"host": ""}, "host"),
        ({"port": 70000}, "port"),
        ({"queue": 0}, "--queue"),
        ({"keep_files": float("nan")}, "--keep-files"),
        ({"cors_origins": "example.org"}, "not an origin"),
        ({"allow_hosts": "https://example.org"}, "not a host name"),
        ({"model_memory": 0}, "--model-memory"),
        ({"glossary": "absent.csv"}, "absent.csv"),
        ({"memory": "absent.tmx"}, "absent.tmx"),
        ({"beam": 0}, "beam"),
    ],
)
def test_bad_settings_are_refused(toy_model, settings, reason):
    with pytest.raises(DragomanError, match=reason):
        dragoman.serve(toy_model, **{"port": 0, **settings})


def test_a_taken_port_and_a_missing_extra_are_explained(toy, toy_model, monkeypatch):
    with pytest.raises(DragomanError, match=f"port {toy.port}.*--port"):
        dragoman.serve(toy_model, port=toy.port)
    monkeypatch.setattr(launch, "_EXTRA", ("a_package_that_is_absent",))
    with pytest.raises(DragomanError, match=r"\.\[serve\]"):
        dragoman.serve(toy_model, port=0)
