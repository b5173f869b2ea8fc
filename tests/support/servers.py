"""Servers of the tests' own, always on 127.0.0.1 and on a free port."""

import atexit
import dataclasses
import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock

import requests
import uvicorn
from prometheus_client.parser import text_string_to_metric_families

from dragoman.cli.main import main
from dragoman.decoding.engine import EngineOptions
from dragoman.model_store.folder import write_folder
from dragoman.pipeline.session import Settings
from dragoman.server.app import build_server
from dragoman.server.pairs import find_pairs
from dragoman.server.service import Service
from dragoman.server.settings import ServerSettings
from support.models import random_model, random_weights, small_vocabulary, variant
from support.resources import WAIT

EN_DE = {"source": "en", "target": "de"}
_DATA = tempfile.TemporaryDirectory()  # So that no test touches the user's own glossaries.
atexit.register(_DATA.cleanup)


@dataclasses.dataclass
class Server:
    port: int
    service: Service | None = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def request(self, method, path, **options):
        return requests.request(method, self.url + path, timeout=WAIT, **options)

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, **options):
        return self.request("POST", path, **options)

    def translate(self, q, **parameters):
        return self.post("/translate", json={"q": q, **EN_DE, **parameters})

    def upload(self, name, content, **parameters):
        return self.post("/translate_file", files={"file": (name, content)}, data={**EN_DE, **parameters})

    def download(self, uploaded):
        """The file that an answer of `upload` points to."""
        return self.get(uploaded.json()["translatedFileUrl"].removeprefix(self.url)).content

    def result(self, handle):
        """The answer to a request for a document of DeepL's protocol, once its work is over."""
        path = f"/v2/document/{handle['document_id']}"
        until(lambda: self.post(path, data=handle).json()["status"] in ("done", "error"))
        return self.post(f"{path}/result", data=handle)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def send(self, head, body=b""):
        """A connection on which these bytes have been sent, for tests that hang up or stop half-way."""
        connection = socket.create_connection(("127.0.0.1", self.port), WAIT)
        connection.sendall(f"{head}\r\nHost: 127.0.0.1\r\n\r\n".encode() + body)
        return connection

    def begin(self, q, **parameters):
        body = json.dumps({"q": q, **EN_DE, **parameters}, ensure_ascii=False).encode()
        return self.send(
            f"POST /translate HTTP/1.1\r\nConnection: close\r\nContent-Length: {len(body)}", body
        )


def deepl_client(server, key="any key"):
    import deepl

    deepl.http_client.min_connection_timeout = WAIT
    return deepl.DeepLClient(key, server_url=server.url)


def answer_on(connection):
    """The status and the JSON body that arrive on a connection."""
    with connection:
        response = http.client.HTTPResponse(connection)
        response.begin()
        return response.status, json.loads(response.read())


def babbler(path, seed=0, directions=None):
    """An untrained model that writes a few words, which depend on the source."""
    architecture = variant("paper", tied_output=False, output_bias=True)
    weights = random_weights(architecture, seed)
    weights["output_bias"][1:258] = -30  # Single bytes, which seldom make text.
    weights["output_bias"][0] = 0
    folder = random_model(path, architecture, weights=weights)
    search = dataclasses.replace(folder.config.search, extra_length=4)
    config = dataclasses.replace(
        folder.config, search=search, directions=directions or folder.config.directions
    )
    return write_folder(path, config, weights, {"vocabulary.spm": small_vocabulary()}).path


def pairs_of(*models, sources=(), targets=()):
    return find_pairs(models, sources, targets)


@contextmanager
def running(pairs, engine=None, glossary=None, memory=None, **settings):
    """A server on a thread of this process."""
    settings = ServerSettings(**{"port": 0, "data": Path(_DATA.name), **settings})
    service = Service(
        pairs, settings, Settings(engine=engine or EngineOptions(threads=1), glossary=glossary, memory=memory)
    )
    service.models.start()
    server = build_server(service)
    with closing(service), socket.create_server(("127.0.0.1", settings.port)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield Server(listener.getsockname()[1], service)
        finally:
            server.should_exit = True
            thread.join(WAIT)


@contextmanager
def command_here(*arguments):
    """`dragoman serve` on a thread of this process: the server, or None, and the future of its status."""
    started, run = Future(), uvicorn.Server.run

    def announce(server, sockets):
        started.set_result((server, sockets[0].getsockname()[1]))
        run(server, sockets)

    with ThreadPoolExecutor(1) as thread:
        with mock.patch.object(uvicorn.Server, "run", announce):
            status = thread.submit(main, ["serve", "--port", "0", "--data", _DATA.name, *map(str, arguments)])
            wait([started, status], WAIT, FIRST_COMPLETED)
        if status.done():
            yield None, status
            return
        server, port = started.result(0)
        try:
            yield Server(port), status
        finally:
            server.should_exit = True


@contextmanager
def command(*arguments, env=None, data=_DATA.name):
    """`dragoman serve` as a process, its first line of output, and the server."""
    words = [sys.executable, "-m", "dragoman", "serve", "--port", "0", "--threads", "1", *map(str, arguments)]
    env = {**(env or os.environ), "DRAGOMAN_DATA": data}
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=env
    ) as process:
        try:
            banner = process.stdout.readline()
            assert banner.startswith("Serving"), banner + process.stdout.read()
            yield process, banner, Server(int(banner.rsplit(":", 1)[1]))
        finally:
            process.kill()


def until(condition):
    deadline = time.monotonic() + WAIT
    while not condition():
        assert time.monotonic() < deadline, "the server never reached the expected state"
        time.sleep(0.01)
