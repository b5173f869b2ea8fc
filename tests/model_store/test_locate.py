"""The cache, and the hub as played by a server that the test starts."""

import hashlib
import http.server
import json
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from support import checkpoints
from support.models import random_model

from dragoman.cache_folder import cache_folder
from dragoman.errors import DragomanError
from dragoman.model_store.locate import locate

LOCATE = """
import sys
from dragoman.errors import DragomanError
from dragoman.model_store.locate import locate
for name in sys.argv[1:]:
    try:
        print(locate(name).config.architecture.d_model)
    except DragomanError as error:
        print(error)
print(sorted({"huggingface_hub", "torch", "transformers"} & set(sys.modules)))
"""


class Hub(http.server.SimpleHTTPRequestHandler):
    def translate_path(self, path):
        return super().translate_path(path.replace("/resolve/main", ""))

    def end_headers(self):
        file = Path(self.translate_path(self.path))
        self.send_header("X-Repo-Commit", "1" * 40)
        if file.is_file():
            self.send_header("ETag", hashlib.sha256(file.read_bytes()).hexdigest())
        else:
            self.send_header("X-Error-Code", "EntryNotFound" if file.parent.exists() else "RepoNotFound")
        super().end_headers()

    def log_message(self, *_):
        self.server.requests.append((self.command, Path(self.path).name))


@pytest.fixture
def hub(tmp_path):
    checkpoints.marian(tmp_path / "hub/lab/opus-mt-fi-sv")
    server = http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), lambda *arguments: Hub(*arguments, directory=tmp_path / "hub")
    )
    server.requests = []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def dead_port():
    with socket.socket() as reserved:  # Bound but not listening, so it refuses connections.
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.fixture
def start(tmp_path, cache):
    def start(port, *names):
        kept = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
        own = {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HOME": str(tmp_path / "hf"), "no_proxy": "*"}
        command = [sys.executable, "-c", LOCATE, *names]
        return subprocess.Popen(command, env=kept | own, stdout=subprocess.PIPE, text=True)

    return start


def answers(process):
    return process.communicate(timeout=300)[0].splitlines()


@pytest.mark.slow
def test_a_hub_model_is_fetched_once_and_then_needs_no_network(tmp_path, hub, start, dead_port, cache):
    name = "lab/opus-mt-fi-sv"
    for unneeded in ("pytorch_model.bin", "tf_model.h5"):
        (tmp_path / "hub" / name / unneeded).write_text("large")
    racing = [start(hub.server_port, name) for _ in range(2)]
    assert [answers(each)[0] for each in racing] == ["24", "24"]
    downloads = [file for method, file in hub.requests if method == "GET"]
    assert downloads.count("model.safetensors") == 1
    assert not {"pytorch_model.bin", "tf_model.h5"} & set(downloads)
    assert answers(start(dead_port, name)) == ["24", "[]"]
    assert (locate(name).config.directions[0].source, locate(name).config.imported_from) == ("fi", name)

    (locate(name).path / "model.safetensors").write_text("damaged")
    assert answers(start(dead_port, name)) == ["24", "['huggingface_hub']"]


@pytest.mark.slow
def test_an_unknown_model_and_no_network_are_told_apart(tmp_path, hub, start, dead_port):
    random_model(tmp_path / "hub/lab/own")
    unknown, own, _ = answers(start(hub.server_port, "lab/absent", "lab/own"))
    assert unknown.startswith("Unknown model 'lab/absent'")
    assert own == "32"
    assert "cannot be reached" in answers(start(dead_port, "lab/absent"))[0]


@pytest.mark.parametrize(
    "name", ["", "./absent", "/absent/model", "a/b/c", "a b", "a--b", "x" * 5000, Path("m")]
)
def test_what_cannot_be_a_hub_name_is_refused_without_asking_the_hub(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "dragoman.model_store.transformers.hub", None)
    with pytest.raises(DragomanError, match="no such folder"):
        locate(name)


def test_a_path_that_is_no_model_is_explained(tmp_path):
    with pytest.raises(DragomanError, match=r"has no config\.json"):
        locate(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"colour": "red"}))
    with pytest.raises(DragomanError, match="format_version"):
        locate(tmp_path)
    with pytest.raises(DragomanError, match="is a file"):
        locate(tmp_path / "config.json")


def test_a_dragoman_folder_is_used_in_place(tmp_path, cache):
    assert locate(str(random_model(tmp_path / "model").path)).path == tmp_path / "model"
    assert not cache.exists()


def test_an_unwritable_cache_names_the_setting(tmp_path, cache):
    cache.write_text("a file in the way")
    with pytest.raises(DragomanError, match="DRAGOMAN_CACHE"):
        locate(checkpoints.t5(tmp_path / "t5"))


def test_the_cache_follows_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("DRAGOMAN_CACHE", str(tmp_path / "mine"))
    assert cache_folder() == tmp_path / "mine"
    monkeypatch.setenv("DRAGOMAN_CACHE", "")
    assert cache_folder() == tmp_path / "dragoman"
